//! `choir run`.

mod arguments;
mod images;
mod kernel;
mod mgpu;
mod session;
mod tensor_map;

pub use session::flush_c_output;

use crate::compile::Input;
use crate::failure::{Failure, Result, print};
use choir_compiler::frontend::{Options, Program, Source};
use choir_rt::Device;
use session::Session;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// cpu, cuda:N or hip:N [default: CHOIR_DEVICE, else the first GPU, else the CPU]
    #[arg(long)]
    device: Option<String>,
    #[command(flatten, next_help_heading = "Launching one kernel instead of @main")]
    launch: kernel::Launch,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let (source, options) = self.input.read()?;
        let device = self.device.as_deref().map_or_else(Device::best, Device::open)?;
        if self.launch.is_wanted() {
            self.launch.run(&source, &options, &device)
        } else {
            run_main(&source, &options, device)
        }
    }
}

fn run_main(source: &Source, options: &Options, device: Device) -> Result<()> {
    let program = Program::load(source, options).map_err(Failure::within(source))?;
    let images = images::load(&program.kernels.iter().collect::<Vec<_>>(), &device, source, options)?;
    let session = Session::start(device, &program, images);
    crate::crashes::blame_user_code();
    // SAFETY: the functions have MLIR's signatures, and running the program unchecked is what the user asked for.
    let result = unsafe { program.run(&mgpu::functions()) }.map_err(Failure::within(source))?;
    session.finish_launches()?;
    result.map_or(Ok(()), |result| print(&(result + "\n")))
}
