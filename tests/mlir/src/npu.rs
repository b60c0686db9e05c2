use choir_rt::prelude::*;
use choir_rt::{Backend, ErrorKind, Queue, Result};

fn scan(on: impl Queue, x: &View<i32>, y: &mut View<i32>) -> Result<()> {
    // SAFETY: the simulator checks every access.
    unsafe { include_kernel!("kernels/design.mlir", scan).launch(on, x, y) }
}

#[test]
fn each_launch_of_a_design_starts_from_its_configuration() -> Result<()> {
    let dev = Device::open("aie-sim")?;
    assert_eq!((dev.name(), dev.backend()), ("aie-sim", Backend::AieSim));
    let (x, mut y) = (dev.upload(&(1..=12).collect::<Vec<i32>>())?, dev.zeros::<i32>(12)?);
    let expected: Vec<i32> = (1..=12).map(|n| n * (n + 1) / 2).collect();
    scan(&dev.stream()?, &x, &mut y)?;
    assert_eq!(y.to_vec()?, expected);
    let graph = dev.record(|graph| scan(graph, &x, &mut y))?;
    y.fill(0)?;
    graph.replay(&dev)?;
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}

#[test]
fn a_failure_spoils_the_output_as_a_panic_does() -> Result<()> {
    let dev = Device::open("aie-sim")?;
    let (x, mut y) = (dev.zeros::<i32>(11)?, dev.zeros::<i32>(12)?);
    scan(&dev, &x, &mut y)?;
    let error = dev.synchronize().unwrap_err();
    assert!(error.to_string().contains("reaches byte 47 of argument 0, and that has 44 bytes"), "{error}");
    assert!(y.to_vec().is_err() && x.to_vec().is_ok());

    // SAFETY: as above.
    unsafe { include_kernel!("kernels/design.mlir", main::starve).launch(&dev, &mut y) }?;
    let error = dev.synchronize().unwrap_err();
    assert!(error.kind() == ErrorKind::Panic && error.to_string().contains("design.mlir:37:3"), "{error}");
    assert!(error.to_string().contains("deadlock"), "{error}");
    Ok(())
}

#[test]
fn designs_and_devices_that_do_not_go_together_are_refused() -> Result<()> {
    let (dev, cpu) = (Device::open("aie-sim")?, Device::open("cpu")?);
    let error = scan(&cpu, &cpu.zeros(12)?, &mut cpu.zeros(12)?).unwrap_err();
    assert!(error.to_string().contains("runs only on npu:N or aie-sim"), "{error}");
    let error = include_kernel!(crate::double).launch(&dev, &mut dev.zeros(4)?).unwrap_err();
    assert!(error.to_string().contains("only `aie.device` designs"), "{error}");
    Ok(())
}
