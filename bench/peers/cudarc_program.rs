//! The program of the `build` suite's peer. Like ours, it embeds all the kernels and launches one. It is never run.

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/all.ptx"));

fn main() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let saxpy = context.load_module(PTX.into())?.load_function("saxpy")?;
    let (x, mut y) = (stream.alloc_zeros::<f32>(3)?, stream.alloc_zeros::<f32>(3)?);
    let mut launch = stream.launch_builder(&saxpy);
    launch.arg(&3).arg(&2.0f32).arg(&x).arg(&mut y);
    // SAFETY: the arguments are those of the kernel, and both buffers have that many elements.
    unsafe { launch.launch(LaunchConfig::for_num_elems(3)) }.map(drop)
}
