use choir_rt::prelude::*;
use choir_rt::{Backend, ErrorKind, Queue, Result};

/// Launches `square` of `kernels/pipes.pto`.
fn square(on: impl Queue, x: &View<i8>, out: &mut View<i32>, pushes: usize, pops: usize) -> Result<()> {
    // SAFETY: the model checks every access.
    unsafe { include_kernel!("kernels/pipes.pto", square).launch(on, x, out, -7, pushes, pops) }
}

#[test]
fn a_pto_kernel_runs_in_streams_and_graphs() -> Result<()> {
    let (dev, cpu) = (Device::open("ascend-sim")?, Device::open("cpu")?);
    assert_eq!((dev.name(), dev.backend()), ("ascend-sim", Backend::AscendSim));
    let values: Vec<i8> = (0..1024).map(|index| (index * 37) as i8).collect();
    let product = |at: usize| {
        (0..32).map(|k| i32::from(values[at / 32 * 32 + k]) * i32::from(values[k * 32 + at % 32])).sum::<i32>()
    };
    let expected: Vec<i32> = (0..64).map(|at| product(at) - 7).collect();

    let (x, mut out) = (cpu.upload(&values)?.to_device(&dev)?, dev.zeros::<i32>(64)?);
    square(&dev.stream()?, &x, &mut out, 20, 20)?;
    assert_eq!(out.to_device(&cpu)?.to_vec()?, expected);
    let graph = dev.record(|graph| square(graph, &x, &mut out, 1, 1))?;
    out.fill(0)?;
    graph.replay(&dev)?;
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

#[test]
fn a_deadlock_spoils_the_output_as_a_panic_does() -> Result<()> {
    let dev = Device::open("ascend-sim")?;
    let (x, mut out) = (dev.zeros::<i8>(1024)?, dev.zeros::<i32>(64)?);
    square(&dev, &x, &mut out, 2, 3)?;
    let error = dev.synchronize().unwrap_err();
    let waiting = "vector core 1 waits at kernels/pipes.pto:52:15 to pop entry 2 from the pipe `rows`";
    assert!(error.kind() == ErrorKind::Panic && error.to_string().contains(waiting), "{error}");
    assert!(out.to_vec().is_err() && x.to_vec().is_ok());

    out.fill(0)?;
    square(&dev, &x, &mut out, 3, 3)?;
    assert_eq!(out.to_vec()?, [-7; 64]);
    Ok(())
}

#[test]
fn kernels_and_devices_that_do_not_go_together_are_refused() -> Result<()> {
    let (dev, cpu) = (Device::open("ascend-sim")?, Device::open("cpu")?);
    let error = square(&cpu, &cpu.zeros(1024)?, &mut cpu.zeros(64)?, 1, 1).unwrap_err();
    assert!(error.to_string().contains("runs only on `ascend-sim`"), "{error}");
    let error = square(&dev, &cpu.zeros(1024)?, &mut dev.zeros(64)?, 1, 1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    let error = include_kernel!(crate::double).launch(&dev, &mut dev.zeros(4)?).unwrap_err();
    assert!(error.to_string().contains("only kernels from `.pto` files"), "{error}");
    Ok(())
}

#[test]
fn a_dependency_has_pto_kernels_of_its_own() -> Result<()> {
    let dev = Device::open("ascend-sim")?;
    let mut out = dev.zeros::<i32>(16)?;
    choir_mlir_dependency::fill_on_ascend(&dev, -21, &mut out)?;
    assert_eq!(out.to_vec()?, [-21; 16]);
    Ok(())
}
