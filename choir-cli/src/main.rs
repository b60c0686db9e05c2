//! The `choir` command.

#[cfg(feature = "mlir")]
mod codegen;
#[cfg(feature = "mlir")]
mod compile;
#[cfg(feature = "mlir")]
mod crashes;
mod doctor;
mod failure;
#[cfg(feature = "mlir")]
mod input;
mod inspect;
#[cfg(not(feature = "mlir"))]
mod no_mlir;
#[cfg(feature = "aie")]
mod npu;
#[cfg(feature = "mlir")]
mod opt;
#[cfg(feature = "mlir")]
mod run;
mod tools;

use clap::{Parser, Subcommand};
#[cfg(not(feature = "mlir"))]
use no_mlir::{Absent as Compile, Absent as Opt, Absent as Run, Absent as Translate};
use std::process::ExitCode;
#[cfg(feature = "mlir")]
use {compile::Compile, opt::Opt, opt::Translate, run::Run};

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
    Opt(Opt),
    /// Turn IR into another format
    Translate(Translate),
    /// Write plain PTX, an HSACO, a CPU object, an xclbin or Ascend C++, for other loaders
    Compile(Compile),
    /// Run a file's @main, or launch one kernel on .npy files
    Run(Run),
    /// List the kernels in a built program, a bundle or an MLIR file, or print their code
    Inspect(inspect::Inspect),
    /// Show the toolchain and the devices, and how to mend what is missing
    Doctor,
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    #[cfg(feature = "mlir")]
    let words = opt::normalise(<Arguments as clap::CommandFactory>::command(), words);
    #[cfg(feature = "mlir")]
    crashes::report_from_now();
    let result = match Arguments::parse_from(words).command {
        Command::Opt(command) => command.run(),
        Command::Translate(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Doctor => doctor::run(),
    };
    result.map(|()| ExitCode::SUCCESS).unwrap_or_else(|failure| {
        failure.report();
        ExitCode::FAILURE
    })
}
