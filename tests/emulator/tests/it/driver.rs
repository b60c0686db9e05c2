//! Contexts, memory, streams and graphs.

use crate::harness::{Gpu, module};

const NON_BLOCKING: u32 = 1;

fn increment(gpu: &Gpu) -> u64 {
    gpu.kernel(&module("red.add.u32 [%d0], 1;"), "k")
}

#[test]
fn a_missing_dependency_shows() {
    for (waits, expected) in [(false, 0), (true, 1)] {
        let gpu = Gpu::emulated(0);
        let [first, second] = [(); 2].map(|()| make!(gpu, cuStreamCreate(NON_BLOCKING)));
        let (buffer, event) = (gpu.upload(&[0u32; 2]), make!(gpu, cuEventCreate(0)));
        assert_eq!(gpu.launch(increment(&gpu), [1, 1, 0], first, &[buffer]), 0);
        ok!(gpu, cuEventRecord(event, first));
        ok!(gpu, cuStreamDestroy_v2(first));
        if waits {
            ok!(gpu, cuStreamWaitEvent(second, event, 0));
        }
        ok!(gpu, cuMemcpyDtoDAsync_v2(buffer + 4, buffer, 4, second));
        ok!(gpu, cuCtxSynchronize());
        assert_eq!(gpu.download::<u32>(buffer, 2), [1, expected]);
    }
}

#[test]
fn the_null_stream_waits_only_for_blocking_streams() {
    for (flags, expected) in [(0, 1), (NON_BLOCKING, 0)] {
        let gpu = Gpu::emulated(0);
        let (stream, buffer) = (make!(gpu, cuStreamCreate(flags)), gpu.upload(&[0u32]));
        assert_eq!(gpu.launch(increment(&gpu), [1, 1, 0], stream, &[buffer]), 0);
        assert_eq!(gpu.download::<u32>(buffer, 1), [expected]);
    }
}

#[test]
fn pinned_memory_changes_late_and_polling_ends() {
    let gpu = Gpu::emulated(0);
    let (host, [start, end]) = (make!(gpu, cuMemHostAlloc(4, 3)), [(); 2].map(|()| make!(gpu, cuEventCreate(0))));
    // SAFETY: the four bytes stay allocated, and no work runs during the read.
    let read = || unsafe { *(host as *const u32) };
    ok!(gpu, cuMemsetD32_v2(host, 7, 1));
    ok!(gpu, cuEventRecord(start, 0));
    assert_eq!(gpu.launch(increment(&gpu), [2, 3, 0], 0, &[make!(gpu, cuMemHostGetDevicePointer_v2(host, 0))]), 0);
    ok!(gpu, cuEventRecord(end, 0));
    let mut milliseconds = -1.0f32;
    assert_eq!((read(), call!(gpu, cuEventElapsedTime(&raw mut milliseconds, start, end))), (7, 600));
    assert_eq!([(); 4].map(|()| call!(gpu, cuEventQuery(end))), [600, 600, 600, 0]);
    ok!(gpu, cuEventElapsedTime(&raw mut milliseconds, start, end));
    assert!(read() == 13 && milliseconds >= 0.0);
}

#[test]
fn kernels_in_two_streams_can_wait_for_each_other() {
    let gpu = Gpu::emulated(0);
    let body = "red.add.u32 [%d0], 1; again: ld.volatile.u32 %r1, [%d0]; setp.lt.u32 %p1, %r1, 2; @%p1 bra again;";
    let (kernel, buffer) = (gpu.kernel(&module(body), "k"), gpu.upload(&[0u32]));
    for _ in 0..2 {
        assert_eq!(gpu.launch(kernel, [1, 1, 0], make!(gpu, cuStreamCreate(0)), &[buffer]), 0);
    }
    assert_eq!(gpu.download::<u32>(buffer, 1), [2]);
}

#[test]
fn memory_must_outlive_its_use() {
    let gpu = Gpu::emulated(0);
    let buffer = gpu.upload(&[0u32]);
    assert_eq!(gpu.launch(increment(&gpu), [1, 1, 0], 0, &[buffer]), 0);
    ok!(gpu, cuMemFree_v2(buffer));
    assert_eq!(call!(gpu, cuMemFree_v2(buffer)), 1);
    assert_eq!(call!(gpu, cuCtxSynchronize()), 700);
}

#[test]
fn pooled_memory_exists_only_in_stream_order() {
    for (same_stream, code) in [(true, 0), (false, 700)] {
        let gpu = Gpu::emulated(0);
        let [own, other] = [(); 2].map(|()| make!(gpu, cuStreamCreate(NON_BLOCKING)));
        let buffer = make!(gpu, cuMemAllocAsync(4, own));
        assert_eq!(gpu.launch(increment(&gpu), [1, 1, 0], if same_stream { own } else { other }, &[buffer]), 0);
        ok!(gpu, cuMemFreeAsync(buffer, own));
        assert_eq!(call!(gpu, cuCtxSynchronize()), code);
    }
}

#[test]
fn copies_and_fills_are_checked() {
    let (gpu, mut host) = (Gpu::emulated(0), [0u64; 2]);
    let buffer = gpu.upload(&host);
    assert_eq!(call!(gpu, cuMemAlloc_v2(host.as_mut_ptr(), 0)), 1);
    assert_eq!(call!(gpu, cuMemAlloc_v2(host.as_mut_ptr(), u64::MAX)), 2);
    assert_eq!(call!(gpu, cuMemcpyHtoD_v2(buffer + 1, host.as_ptr(), 16)), 1);
    assert_eq!(call!(gpu, cuMemcpyHtoD_v2(host.as_mut_ptr(), buffer, 16)), 1);
    assert_eq!(call!(gpu, cuMemsetD32_v2(buffer + 2, 0, 1)), 1);
    assert_eq!(call!(gpu, cuMemFree_v2(buffer + 8)), 1);
    assert_eq!(gpu.download::<u8>(make!(gpu, cuMemAlloc_v2(2)), 2), [0xCD; 2]);
}

#[test]
fn a_fill_past_four_gibibytes_needs_no_memory() {
    let (gpu, len) = (Gpu::emulated(0), (1u64 << 32) + 6);
    let buffer = make!(gpu, cuMemAlloc_v2(len));
    ok!(gpu, cuMemsetD16_v2(buffer + 2, 0x0201, len / 2 - 1));
    assert_eq!(gpu.launch(increment(&gpu), [1, 1, 0], 0, &[buffer + (1 << 31)]), 0);
    assert_eq!(gpu.download::<u8>(buffer, 4), [0xCD, 0xCD, 1, 2]);
    assert_eq!(gpu.download::<u8>(buffer + (1 << 31) - 2, 4), [1, 2, 2, 2]);
    assert_eq!(gpu.download::<u8>(buffer + len - 2, 2), [1, 2]);
}

#[test]
fn the_right_context_must_be_current() {
    let first = Gpu::emulated(0);
    let (kernel, stream, buffer) = (increment(&first), make!(first, cuStreamCreate(0)), first.upload(&[5u32]));
    let from_another_thread = std::thread::scope(|scope| scope.spawn(|| call!(first, cuMemFree_v2(buffer))).join());
    assert_eq!(from_another_thread.unwrap(), 201);
    for (is_peer, code) in [(true, 0), (false, 700)] {
        let second = Gpu::emulated(1);
        assert_eq!(second.launch(kernel, [1, 1, 0], 0, &[buffer]), 201);
        assert_eq!(second.launch(increment(&second), [1, 1, 0], stream, &[buffer]), 201);
        if is_peer {
            ok!(second, cuCtxEnablePeerAccess(first.context, 0));
        }
        assert_eq!(second.launch(increment(&second), [1, 1, 0], 0, &[buffer]), 0);
        assert_eq!(call!(second, cuCtxSynchronize()), code);
    }
    let second = Gpu::emulated(1);
    let copy = second.upload(&[0u32]);
    assert_eq!(call!(second, cuMemcpyPeer(copy, first.context, buffer, second.context, 4)), 1);
    ok!(second, cuMemcpyPeer(copy, second.context, buffer, first.context, 4));
    assert_eq!(second.download::<u32>(copy, 1), [6]);
}

#[test]
fn a_graph_replays_what_was_captured() {
    const THREAD_LOCAL: u32 = 1;
    let gpu = Gpu::emulated(0);
    let [stream, side] = [(); 2].map(|()| make!(gpu, cuStreamCreate(NON_BLOCKING)));
    let (kernel, buffer, event, mut graph) = (increment(&gpu), gpu.upload(&[0u32]), make!(gpu, cuEventCreate(2)), 0u64);
    let order = |earlier: u64, later: u64| {
        ok!(gpu, cuEventRecord(event, earlier));
        ok!(gpu, cuStreamWaitEvent(later, event, 0));
    };
    ok!(gpu, cuStreamBeginCapture_v2(stream, THREAD_LOCAL));
    assert_eq!(call!(gpu, cuMemAlloc_v2(&raw mut graph, 4)), 900);
    assert_eq!(call!(gpu, cuStreamEndCapture(stream, &raw mut graph)), 901);
    for (joins, code) in [(false, 904), (true, 0)] {
        ok!(gpu, cuStreamBeginCapture_v2(stream, THREAD_LOCAL));
        order(stream, side);
        assert_eq!([stream, side].map(|stream| gpu.launch(kernel, [1, 1, 0], stream, &[buffer])), [0; 2]);
        if joins {
            order(side, stream);
        }
        assert_eq!(call!(gpu, cuStreamEndCapture(stream, &raw mut graph)), code);
    }
    let executable = make!(gpu, cuGraphInstantiateWithFlags(graph, 0));
    assert_eq!(call!(gpu, cuGraphLaunch(graph, stream)), 400);
    ok!(gpu, cuGraphDestroy(graph));
    (0..3).for_each(|_| ok!(gpu, cuGraphLaunch(executable, stream)));
    ok!(gpu, cuStreamSynchronize(stream));
    assert_eq!(gpu.download::<u32>(buffer, 1), [6]);
}

#[test]
fn a_graph_of_nodes_keeps_only_the_order_that_it_is_given() {
    let gpu = Gpu::emulated(0);
    let buffer = gpu.upload(&[0u32]);
    // `CUDA_MEMSET_NODE_PARAMS`, whose third word has the value and the element's size.
    let add_fill = |graph: u64, after: &[u64], value: u64, size: u64| {
        let (params, mut node) = ([buffer, 0, value | size << 32, 1, 1], 0u64);
        let (first, count) = (after.as_ptr(), after.len());
        (call!(gpu, cuGraphAddMemsetNode(&raw mut node, graph, first, count, params.as_ptr(), gpu.context)), node)
    };
    for (dependencies, last_value) in [(0, 1), (1, 2)] {
        let graph = make!(gpu, cuGraphCreate(0));
        let (_, first) = add_fill(graph, &[], 1, 4);
        assert_eq!(add_fill(graph, &[first][..dependencies], 2, 4).0, 0);
        for (after, value, size) in [(&[first, first][..], 3, 4), (&[graph], 3, 4), (&[], 3, 3), (&[], 256, 1)] {
            assert_eq!(add_fill(graph, after, value, size).0, 1);
        }
        let executable = make!(gpu, cuGraphInstantiateWithFlags(graph, 0));
        assert_eq!(add_fill(executable, &[], 3, 4).0, 400);
        ok!(gpu, cuGraphLaunch(executable, 0));
        assert_eq!(gpu.download::<u32>(buffer, 1), [last_value]);
    }
}

#[test]
fn tensor_maps_are_checked() {
    #[repr(align(64))]
    struct Map([u64; 16]);
    let (gpu, mut map) = (Gpu::emulated(0), Map([0; 16]));
    let (buffer, map) = (gpu.upload(&[0u8; 16]), map.0.as_mut_ptr());
    for (offset, stride, width, code) in [(0, 256u64, 64u32, 0), (8, 256, 64, 1), (0, 260, 64, 1), (0, 256, 128, 1)] {
        let (sizes, strides, tile, steps) = ([128u64; 2], [stride], [width, 8], [1u32; 2]);
        let [sizes, strides] = [sizes.as_ptr(), strides.as_ptr()];
        let [tile, steps] = [tile.as_ptr(), steps.as_ptr()];
        let found =
            call!(gpu, cuTensorMapEncodeTiled(map, 6, 2, buffer + offset, sizes, strides, tile, steps, 0, 3, 0, 0));
        assert_eq!(found, code);
    }
}
