//! What a user sees of `cargo build`. Each test copies a folder of `projects` out of the repository, and runs cargo
//! there. All share the workspace's target directory, so that the dependencies are built once.

mod builds;
mod caching;
mod commands;
mod errors;
mod features;
mod generics;
mod light_command;
mod prebuilt;
mod project;
mod tables;
