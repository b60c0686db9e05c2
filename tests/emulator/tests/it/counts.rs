//! The counts of sectors, bank conflicts and instructions.

use crate::harness::{Gpu, alone_with, module, rerun};

/// What one warp adds to the counters. `%d1` is in global memory and `%r1` in shared, both `stride` bytes a lane on.
fn counted<const N: usize>(stride: usize, body: &str, names: [&str; N]) -> [i32; N] {
    let gpu = Gpu::emulated(0);
    let ptx = module(&format!(
        ".shared .align 128 .b8 big[8192]; mad.wide.u32 %d1, %r0, {stride}, %d0;
        mov.u32 %r1, big; mad.lo.u32 %r1, %r0, {stride}, %r1; {body}"
    ));
    let before = names.map(|name| gpu.count(name));
    assert_eq!(gpu.launch(gpu.kernel(&ptx, "k"), [1, 32, 0], 0, &[gpu.upload(&[0u8; 8192])]), 0);
    gpu.finish().unwrap();
    std::array::from_fn(|index| gpu.count(names[index]) - before[index])
}

#[test]
fn accesses() {
    if !alone_with(&[]) {
        return;
    }
    let wide_load = "ld.shared.v4.u32 {%r2, %r3, %r4, %r5}, [%r1];";
    let matrix = "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r2, %r3}, [%r1];";
    let bulk_store = "cp.async.bulk.global.shared::cta.bulk_group [%d1], [%r1], 64;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    for (stride, body, expected) in [
        (4, "ld.global.u32 %r2, [%d1];", [4, 0, 0]),
        (4, "st.u32 [%d1+4], 0;", [5, 0, 0]),
        (0, "atom.add.u32 %r2, [%d1], 1;", [1, 0, 0]),
        (64, "@%p0 ld.global.u8 %r2, [%d1];", [16, 0, 0]),
        (4, "ld.shared.u32 %r2, [%r1];", [0, 1, 0]),
        (1, "ld.shared.u8 %r2, [%r1];", [0, 1, 0]),
        (8, "st.shared.u32 [%r1], 0;", [0, 2, 1]),
        (128, "ld.shared.u32 %r2, [%r1];", [0, 32, 31]),
        (132, "ld.shared.u32 %r2, [%r1];", [0, 1, 0]),
        (8, "ld.shared.u64 %d2, [%r1];", [0, 2, 0]),
        (16, wide_load, [0, 4, 0]),
        (32, wide_load, [0, 8, 4]),
        (128, matrix, [0, 16, 14]),
        (144, matrix, [0, 2, 0]),
        (0, bulk_store, [2, 0, 0]),
        (16, "cp.async.cg.shared.global [%r1], [%d1], 16;", [16, 4, 0]),
    ] {
        assert_eq!(counted(stride, body, ["sectors", "wavefronts", "bank_conflicts"]), expected, "{stride}: {body}");
    }
}

#[test]
fn instructions() {
    if !alone_with(&[]) {
        return;
    }
    let names = ["instructions", "fma_instructions", "tensor_instructions"];
    let [start, ..] = counted(0, "", names);
    assert_eq!(start, 3, "a `setp` and two `mad`s");
    let mma = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r2, %r3}, {%r0, %r0}, {%r0}, {%r0, %r0};";
    for (body, [more, fmas, products]) in [
        (
            "mov.u32 %r2, 5; top: fma.rn.f32 %r3, %r0, %r0, %r0; sub.u32 %r2, %r2, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra top;",
            [20, 5, 0],
        ),
        ("@%p0 bra other; not.b32 %r2, %r0; bra end; other: not.b32 %r2, %r1; end: not.b32 %r2, %r2;", [5, 0, 0]),
        (mma, [1, 0, 1]),
    ] {
        assert_eq!(counted(0, body, names), [start + more, fmas, products], "{body}");
    }
}

#[test]
fn each_launch_can_be_printed() {
    let Some(output) = rerun(&[("CHOIR_EMULATOR_COUNTS", "1")]) else {
        counted(4, "ld.global.u32 %r2, [%d1];", []);
        return;
    };
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(text.contains("`k` instructions=4 ") && text.contains(" sectors=4 "), "{text}");
}
