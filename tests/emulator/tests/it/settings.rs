//! The environment variables and the control functions. Their state is the process's, so each test gets its own.

use crate::harness::{EMULATOR, Gpu, alone_with, module, rerun};

#[test]
fn no_device() {
    if alone_with(&[("CHOIR_EMULATOR_DEVICES", "")]) {
        let (gpu, mut count) = (Gpu { library: &EMULATOR, context: 0 }, 0);
        assert_eq!([call!(gpu, cuInit(0)), call!(gpu, cuDeviceGetCount(&raw mut count))], [100, 3]);
        assert_eq!(make!(gpu, cuDriverGetVersion()), 13000);
    }
}

#[test]
fn older_devices_and_driver() {
    if alone_with(&[
        ("CHOIR_EMULATOR_DEVICES", "75,86"),
        ("CHOIR_EMULATOR_DRIVER", "11040"),
        ("CHOIR_EMULATOR_MEMORY", "64"),
    ]) {
        let (gpu, ptx) = (Gpu::emulated(1), module("").replace("sm_90", "sm_86"));
        assert_eq!([75, 76, 97].map(|which| make!(gpu, cuDeviceGetAttribute(which, 1))), [8, 6, 99 << 10]);
        assert_eq!(gpu.load(&ptx.replace("8.0", "7.5")).unwrap_err().0, 222);
        assert!(gpu.load(&ptx.replace("8.0", "7.4")).is_ok());
        let mut address = gpu.upload(&[0u8; 64]);
        assert_eq!(call!(gpu, cuMemAlloc_v2(&raw mut address, 1)), 2);
    }
}

#[test]
fn injected_errors_and_counters() {
    if alone_with(&[("CHOIR_EMULATOR_FAIL", "cuMemAlloc_v2:2:999")]) {
        let (gpu, mut address) = (Gpu::emulated(0), 0u64);
        assert_eq!([(); 3].map(|()| call!(gpu, cuMemAlloc_v2(&raw mut address, 8))), [0, 999, 0]);
        call!(gpu, choir_emulator_fail(c"*".as_ptr(), 1, 2));
        assert_eq!([(); 3].map(|()| call!(gpu, cuMemFree_v2(address))), [2, 0, 1]);
        make!(gpu, cuStreamCreate(0));
        let counts = ["allocations", "bytes", "streams", "events", "injected", "violations", "cuMemFree_v2", "typo"];
        assert_eq!(counts.map(|what| gpu.count(what)), [1, 8, 1, 0, 2, 1, 3, -1]);
        ok!(gpu, cuCtxDestroy_v2(gpu.context));
        assert_eq!(["allocations", "abandoned"].map(|what| gpu.count(what)), [0, 2]);
    }
}

#[test]
fn skipped_launches_and_eager_streams() {
    if alone_with(&[("CHOIR_EMULATOR_LAUNCH", "skip"), ("CHOIR_EMULATOR_STREAMS", "eager")]) {
        let gpu = Gpu::emulated(0);
        let kernel = gpu.kernel(&module("trap;"), "k");
        assert_eq!([gpu.launch(kernel, [1, 1, 0], 0, &[0]), call!(gpu, cuStreamQuery(0))], [0, 0]);
        call!(gpu, choir_emulator_skip_launches(0));
        assert_eq!([gpu.launch(kernel, [1, 1, 0], 0, &[0]), call!(gpu, cuStreamQuery(0))], [0, 719]);
    }
}

#[test]
fn a_violation_names_its_place_and_can_abort() {
    let Some(output) = rerun(&[("CHOIR_EMULATOR_STRICT", "abort"), ("CHOIR_EMULATOR_TIMEOUT", "0.01")]) else {
        let gpu = Gpu::emulated(0);
        gpu.launch(gpu.kernel(&module("@%p0 exit;\nforever: bra forever;"), "k"), [1, 32, 0], 0, &[0]);
        call!(gpu, cuCtxSynchronize());
        return;
    };
    let expected = "kernel `k`, block [0, 0, 0], thread [16, 0, 0], line 8 `forever: bra forever;`: still running";
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code().is_none() && printed.contains(expected), "{printed}");
}
