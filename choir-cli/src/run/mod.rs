//! `choir run`.

mod arguments;
mod descriptor;
mod dtypes;
mod helpers;
mod images;
mod kernel;
mod mgpu;
mod npz;
mod ranks;
mod session;
mod tensor_map;

pub use session::flush_c_output;

use crate::failure::{Failure, Result, bail, failure, print};
use crate::input::Input;
use choir_abi::check;
use choir_mlir::{FileKind, Options, Program, Source};
use choir_rt::__private::ranks::{MAX_LOCAL_RANKS, device};
use choir_rt::{Backend, Device};
use ranks::launcher::is_rank;
use session::Session;

/// Lists C functions, each with the names that programs call it by.
macro_rules! table {
    ($($function:ident: $($name:expr),+;)*) => { vec![$($(($name, $function as *const () as usize)),+),*] };
}
use table;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// cpu, cuda:N, hip:N, npu:N, aie-sim or ascend-sim; or cuda or hip, for a GPU for each rank [default:
    /// CHOIR_DEVICE, else the first GPU, else the CPU; for an aie.device the first NPU, else aie-sim]
    #[arg(long)]
    device: Option<String>,
    /// Run @main in this many processes, which share a symmetric heap
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_LOCAL_RANKS as i64))]
    ranks: Option<u16>,
    /// The size of each rank's heap in an AIR program [default: 268435456]
    #[arg(long, value_name = "BYTES")]
    heap_size: Option<u64>,
    #[command(flatten, next_help_heading = "Launching a model or one kernel instead of a program")]
    launch: kernel::LaunchFlags,
    #[cfg(feature = "aie")]
    #[command(flatten, next_help_heading = "On aie-sim")]
    orders: crate::npu::OrderFlags,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let mut options = self.input.options()?;
        options.air.heap_size = self.heap_size;
        let asked = std::env::var(check::VARIABLE).unwrap_or_default();
        options.check = check::Mode::parse(&asked).map_err(|why| failure!("in {}: {why}", check::VARIABLE))?;
        // The command that started this rank has read the file, which may have been a pipe.
        let source = if is_rank() { self.input.receive() } else { self.input.read() }?;
        if let Some(count) = self.ranks.filter(|_| !is_rank()) {
            if self.launch.is_wanted() {
                bail!("`--ranks` runs a program's `@main`, and cannot launch one kernel");
            }
            // A fault in the file is reported once, and not by every rank.
            Program::load(&source, &options).map_err(Failure::within(&source))?;
            return ranks::launcher::run(count.into(), source.bytes());
        }
        let device = self.device(&source, &options)?;
        if device.backend() != Backend::Npu {
            options.peano = None;
        }
        #[cfg(feature = "aie")]
        {
            self.orders.apply(&device)?;
            options.sequence = crate::npu::values_in(self.launch.kernel.as_deref(), &self.launch.arguments);
        }
        if self.launch.is_wanted() || images::kind_for(&device) != FileKind::Gpu {
            self.launch.run(&source, &options, &device)
        } else {
            run_main(&source, &options, device)
        }
    }

    #[cfg_attr(not(feature = "aie"), expect(unused_variables))]
    fn device(&self, source: &Source, options: &Options) -> Result<Device> {
        let name = self.device.as_deref();
        #[cfg(feature = "aie")]
        if choir_mlir::aie::DesignFile::is_one(source, options).map_err(Failure::within(source))? {
            let device = name.map_or_else(Device::best_npu, Device::open)?;
            if images::kind_for(&device) != FileKind::Design {
                bail!("an `aie.device` runs on npu:N or aie-sim, and not on {}", device.name());
            }
            return Ok(device);
        }
        Ok(device(name)?)
    }
}

fn run_main(source: &Source, options: &Options, device: Device) -> Result<()> {
    let program = Program::load(source, options).map_err(Failure::within(source))?;
    let images = images::load(&program.kernels, |kernel, codegen| codegen.bundle(kernel, options), &device, source)?;
    let session = Session::start(device, &program, images);
    let functions = [mgpu::functions(), ranks::functions(source.name(), options.air.heap_size), helpers::functions()];
    crate::crashes::blame_user_code();
    // SAFETY: the functions have MLIR's signatures, and running the program unchecked is what the user asked for.
    let result = unsafe { program.run(&functions.concat()) }.map_err(Failure::within(source))?;
    session.finish_launches()?;
    ranks::finish()?;
    result.map_or(Ok(()), |result| print(&(result + "\n")))
}
