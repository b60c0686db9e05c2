//! The calls around a launch. What they share with the PTX emulator is tested there.

use crate::harness::{Gpu, Shape, c_file, code_object};
use std::sync::LazyLock;

static CDNA: LazyLock<Vec<u8>> = LazyLock::new(|| code_object(&c_file("store.c"), "gfx942", &["-O2"]));
static RDNA: LazyLock<Vec<u8>> = LazyLock::new(|| code_object(&c_file("store.c"), "gfx11-generic", &["-O2"]));

fn shape(grid: u32, block: u32, dynamic_shared: u32) -> Shape {
    Shape { grid: [grid, 1, 1], block: [block, 1, 1], dynamic_shared }
}

fn store(gpu: &Gpu) -> u64 {
    gpu.kernel(make!(gpu, hipModuleLoadData(CDNA.as_ptr())), "store")
}

#[test]
fn a_module_must_suit_the_device() {
    let gpu = Gpu::new("gfx942");
    let mut handle = 0u64;
    assert_eq!(call!(gpu, hipModuleLoadData(&raw mut handle, c"not a code object".as_ptr())), 200);
    assert_eq!(call!(gpu, hipModuleLoadData(&raw mut handle, RDNA.as_ptr())), 209);
    let module = make!(gpu, hipModuleLoadData(CDNA.as_ptr()));
    assert_eq!(call!(gpu, hipModuleGetFunction(&raw mut handle, module, c"load".as_ptr())), 500);

    let kernel = gpu.kernel(module, "store");
    ok!(gpu, hipSetDevice(4));
    assert_eq!(gpu.launch(kernel, shape(1, 1, 0), &[0, 0]), 201, "another device's function");
    let module = make!(gpu, hipModuleLoadData(RDNA.as_ptr()));
    ok!(gpu, hipModuleUnload(module));
    ok!(gpu, hipSetDevice(1));
}

#[test]
fn launches_are_checked_against_the_metadata() {
    let gpu = Gpu::new("gfx942");
    let kernel = store(&gpu);
    let memory = gpu.upload(&[0u16]);
    let launch = |shape| gpu.launch(kernel, shape, &[0xBEEF, memory]);
    assert_eq!(launch(shape(3, 256, 16)), 0);
    assert_eq!(gpu.download::<u16>(memory, 1), [0xBEEF]);
    assert_eq!(launch(shape(1, 257, 0)), 719, "past the kernel's own limit");
    assert_eq!(launch(shape(1 << 24, 256, 0)), 9, "2^32 threads along x");
    assert_eq!(launch(shape(0, 1, 0)), 9);
    assert_eq!(launch(shape(1, 1, 65537)), 1);
    for (size, end, code) in [(16usize, 3, 0), (16, 0, 1), (10, 3, 1)] {
        let buffer = [7, memory];
        let extra = [1, buffer.as_ptr().addr(), 2, (&raw const size).addr(), end];
        assert_eq!(call!(gpu, hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, extra.as_ptr())), code);
    }
    assert_eq!(gpu.download::<u16>(memory, 1), [7]);
}

#[test]
fn the_host_can_set_a_variable_that_a_kernel_reads() {
    let gpu = Gpu::new("gfx942");
    let module = make!(gpu, hipModuleLoadData(CDNA.as_ptr()));
    let mut size = 0u64;
    let variable = make!(gpu, hipModuleGetGlobal(&raw mut size, module, c"addend".as_ptr()));
    assert_eq!(size, 2);
    ok!(gpu, hipMemsetD16Async(variable, 5, 1, 0));
    let memory = gpu.upload(&[0u16]);
    gpu.run(gpu.kernel(module, "store"), shape(1, 1, 0), &[2, memory]).unwrap();
    assert_eq!(gpu.download::<u16>(memory, 1), [7]);
}

#[test]
fn a_kernel_reaches_only_live_memory_of_its_device() {
    let on_host = [0u16];
    for mistake in ["neither device memory nor pinned", "is freed", "without peer access"] {
        let gpu = Gpu::new("gfx90a");
        let of_peer = gpu.upload(&on_host);
        ok!(gpu, hipSetDevice(1));
        let kernel = store(&gpu);
        let address = match mistake {
            "without peer access" => of_peer,
            "is freed" => {
                // It keeps the address from being taken for an overrun of the allocation before.
                make!(gpu, hipMalloc(1 << 16));
                let freed = make!(gpu, hipMalloc(2));
                ok!(gpu, hipFree(freed));
                freed
            }
            _ => on_host.as_ptr().addr() as u64,
        };
        let message = gpu.run(kernel, shape(1, 1, 0), &[1, address]).unwrap_err();
        assert!(
            message.contains(mistake) && message.contains("kernel `store`") && message.ends_with("(700)"),
            "{message}"
        );
        assert_eq!(call!(gpu, hipDeviceSynchronize()), 700, "the device stays ruined");
    }
}

#[test]
fn streams_run_late_and_graphs_replay() {
    let gpu = Gpu::new("gfx942");
    let memory = make!(gpu, hipMalloc(8));
    let stream = make!(gpu, hipStreamCreateWithFlags(1));
    let mut graph = 0u64;
    ok!(gpu, hipStreamBeginCapture(stream, 2));
    ok!(gpu, hipMemsetD16Async(memory + 2, 0x0201, 2, stream));
    ok!(gpu, hipStreamEndCapture(stream, &raw mut graph));
    let executable = make!(gpu, hipGraphInstantiateWithFlags(graph, 0));
    ok!(gpu, hipGraphLaunch(executable, stream));
    assert_eq!(gpu.download::<u8>(memory, 8), [0xCD; 8], "nothing has waited for the stream");
    ok!(gpu, hipStreamSynchronize(stream));
    assert_eq!(gpu.download::<u8>(memory, 8), [0xCD, 0xCD, 1, 2, 1, 2, 0xCD, 0xCD]);
    assert_eq!(call!(gpu, hipMemsetD8Async(memory + 4, 0, 5, 0)), 1, "out of bounds");

    let graph = make!(gpu, hipGraphCreate(0));
    let mut node = 0u64;
    let mut add_copy = |len: usize, kind: u32| {
        call!(gpu, hipGraphAddMemcpyNode1D(&raw mut node, graph, 0, 0, memory, memory + 4, len, kind))
    };
    assert_eq!([add_copy(0, 3), add_copy(4, 5), add_copy(4, 3)], [1, 1, 0]);

    ok!(gpu, hipFree(memory));
    ok!(gpu, hipGraphLaunch(executable, stream));
    assert_eq!(call!(gpu, hipStreamSynchronize(stream)), 700, "a graph that outlived its memory");
}

#[test]
fn failures_can_be_injected_and_are_counted() {
    let gpu = Gpu::new("gfx942");
    let count = |what: &std::ffi::CStr| call!(gpu, choir_hip_count(what.as_ptr()));
    let allocations = count(c"allocations");
    let violations = count(c"violations");
    let memory = make!(gpu, hipMalloc(8));
    call!(gpu, choir_hip_fail(c"hipFree".as_ptr(), 1, 999));
    assert_eq!(call!(gpu, hipFree(memory)), 999);
    assert_eq!(count(c"allocations"), allocations + 1);
    ok!(gpu, hipFree(memory));
    assert_eq!(call!(gpu, hipFree(memory)), 1);
    assert_eq!([count(c"allocations"), count(c"violations")], [allocations, violations + 1]);
}
