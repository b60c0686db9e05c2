//! Every call of the driver fails in turn. The result is right or a clear error, and nothing is lost.

use crate::support::{StandIn, emulated, fails};
use choir_rt::__private::raw::driver_symbols;
use choir_rt::ErrorKind::{Driver, Panic};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{gather, mix, through_shared};

const UNKNOWN_ERROR: u32 = 999;
const OUT_OF_MEMORY: u32 = 2;
const ILLEGAL_ADDRESS: u32 = 700;

/// A little of everything. It panics on a wrong value, and passes errors on.
fn workout() -> Result<()> {
    let dev = Device::open("cuda:0")?;
    let (first, second) = (dev.stream()?, dev.stream()?);
    let (x, mut y, mut pinned) = (first.upload(&[1; 1100])?, second.filled(2, 2)?, dev.pinned(2)?);
    let start = first.event()?;
    include_kernel!(mix).block(2).launch(&first, 1, &x, &mut y)?;
    let graph = dev.record(|recorder| include_kernel!(mix).block(2).launch(recorder, 0, &x, &mut y))?;
    graph.replay(&second)?;
    graph.replay(&first)?;
    drop((graph, x));
    second.copy(&y, &mut pinned)?;
    drop(second);
    first.event()?.elapsed_since(&start)?;
    assert_eq!(pinned.as_slice()?, [76; 2]);
    assert_eq!(y.to_device(&Device::open("cuda:1")?)?.to_vec()?, [76; 2]);

    let mut triples = first.filled(400, [1u64, 2, 3])?;
    include_kernel!(through_shared).grid(1).launch(&dev, 1, 8000, triples.as_flattened_mut()?)?;
    assert!(triples.to_vec()? == [[1, 2, 3]; 400]);
    include_kernel!(gather).block(2).launch(&first, &dev.zeros(0)?, &pinned, &mut y)?;
    match dev.synchronize() {
        Err(error) if error.kind() == Panic => dev.trim(),
        other => Err(other.expect_err("the panic was lost")),
    }
}

/// Runs the workout with one failure, and tells whether the call was reached.
fn survives(driver: &StandIn, function: &str, nth: u64, code: u32) -> bool {
    let (injected, held) = (driver.count("injected"), driver.held());
    driver.fail(function, nth, code);
    let outcome = workout();
    driver.fail(function, 0, 0);
    let case = format!("call {nth} of {function}");
    if let Err(error) = outcome {
        let text = error.to_string();
        assert!(text.starts_with("cannot ") && text.contains("cuda:") && text.contains(function), "{case}: {text}");
    }
    // What a failure kept from being freed goes when the device is next closed.
    for name in ["cuda:0", "cuda:1"].into_iter().filter(|_| driver.held() != held) {
        drop(Device::open(name).unwrap());
    }
    // An object is lost only if freeing it was the very call that failed.
    let may_lose = ["Free", "Destroy", "SetCurrent"].iter().any(|word| function.contains(word));
    let lost: i64 = driver.held().iter().zip(held).map(|(now, before)| now.1 - before.1).sum();
    assert!(lost == 0 || (may_lose && lost == 1), "{case}: {held:?} became {:?}", driver.held());
    assert_eq!(driver.count("violations"), 0, "{case}");
    driver.count("injected") > injected
}

#[test]
fn any_call_may_fail() -> Result<()> {
    emulated(Backend::Cuda, &[], |driver| {
        // These are made once in a process, in this order. A failure must not be remembered.
        let opening = ["cuInit", "cuDeviceGet", "cuDeviceGetAttribute", "cuDeviceGetName", "cuDevicePrimaryCtxRetain"];
        let loading = ["cuModuleLoadDataEx", "cuModuleGetFunction", "cuFuncGetAttribute"];
        for function in opening.into_iter().chain(loading).chain(["cuCtxEnablePeerAccess"]) {
            assert!(survives(driver, function, 1, UNKNOWN_ERROR), "{function} was not called");
        }
        let mut cases = 0;
        for (function, _) in driver_symbols(Backend::Cuda)? {
            let code = if function.contains("Alloc") { OUT_OF_MEMORY } else { UNKNOWN_ERROR };
            cases += (1..).take_while(|&nth| survives(driver, function, nth, code)).count();
        }
        assert!(cases > 100, "only {cases} calls were reached");
        workout()
    })
}

#[test]
fn a_crash_names_the_kernel_and_drops_stay_quiet() -> Result<()> {
    emulated(Backend::Cuda, &[], |driver| {
        let dev = Device::open("cuda:0")?;
        let (stream, mut y) = (dev.stream()?, dev.zeros(4)?);
        // SAFETY: this breaks the contract on purpose. The emulator checks every address, as a GPU does.
        let wild = unsafe { Buffer::<u32>::from_raw(&dev, 0x1000, 4, ())? };
        let graph = dev.record(|recorder| recorder.fill(&mut y, 1))?;
        include_kernel!(mix).launch(&stream, 0, &wild, &mut y)?;
        let event = stream.event()?;
        graph.replay(&stream)?;
        let code = ILLEGAL_ADDRESS.to_string();
        fails(stream.synchronize(), Driver, &["cuda:0", "mix", &code, "restarts"]);
        fails(y.to_vec(), Driver, &["cuda:0", &code]);
        drop((graph, event, stream, wild, y, dev));
        assert_eq!(Device::open("cpu")?.upload(&[1])?.to_vec()?, [1]);
        assert_eq!(driver.count("injected"), 0);
        Ok(())
    })
}
