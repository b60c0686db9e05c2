//! The `choir` command.

#[cfg(feature = "pto")]
mod ascend;
mod compile;
mod crashes;
mod doctor;
mod failure;
mod inspect;
#[cfg(feature = "aie")]
mod npu;
mod opt;
mod run;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// Transforms, compiles, runs and inspects GPU kernels written in MLIR.
#[derive(Parser)]
#[command(name = "choir", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run passes and print the IR, as mlir-opt does
    #[command(after_help = opt::help_for_passes())]
    Opt(opt::Opt),
    /// Turn IR into another format
    #[command(after_help = opt::help_for_translations())]
    Translate(opt::Translate),
    /// Write plain PTX, an HSACO, a CPU object, an xclbin or Ascend C++, for other loaders
    Compile(compile::Compile),
    /// Run a file's @main, or launch one kernel on .npy files
    Run(run::Run),
    /// List the kernels in a built program, a bundle or an MLIR file
    Inspect(inspect::Inspect),
    /// Show the toolchain and the devices, and how to mend what is missing
    Doctor,
}

fn main() -> ExitCode {
    crashes::report_from_now();
    let result = match Arguments::parse_from(opt::normalise(std::env::args_os().collect())).command {
        Command::Opt(command) => command.run(),
        Command::Translate(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Doctor => doctor::run(),
    };
    result.map(|()| ExitCode::SUCCESS).unwrap_or_else(|failure| {
        failure::report(&failure.0);
        ExitCode::FAILURE
    })
}
