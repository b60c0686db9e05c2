//! Bulk copies, `mbarrier` and `wgmma`: right programs, and each with one mistake. `tests/peers` has others' programs.

use crate::harness::{Gpu, alone_with, edited};

/// The parameters are `%map`, `%data` and `%out`. `%first` is thread 0, and `full` is initialised for one arrival.
fn kernel(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90a\n.address_size 64
        .visible .entry k(.param .u64 map, .param .u64 data, .param .u64 out) .maxntid 512 {{
        .reg .pred %first, %p; .reg .b32 %t, %r<4>, %s<4>; .reg .b64 %map, %data, %out, %d<2>;
        .shared .align 1024 .b8 tile[4096]; .shared .align 8 .b64 full;
        ld.param.u64 %map, [map]; ld.param.u64 %data, [data]; ld.param.u64 %out, [out];
        mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0;
        @%first mbarrier.init.shared.b64 [full], 1; barrier.cluster.arrive; barrier.cluster.wait;\n{body}\n}}"
    )
}

const WAIT: &str = "wait: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra wait;";
const ROWS: usize = 6;
const COLUMNS: usize = 36;

/// Runs one cluster, with a map of `data` as 6 rows of 36 words, in tiles of 8 rows that are a swizzle's width.
fn run(body: &str, [blocks, threads]: [usize; 2], swizzle: u32, data: &[u32]) -> Result<Vec<u32>, String> {
    let gpu = Gpu::emulated(0);
    let (data, out) = (gpu.upload(data), gpu.upload(&[0u32; 512]));
    #[repr(align(64))]
    struct Map([u64; 16]);
    let mut map = Map([0; 16]);
    let (sizes, strides) = ([COLUMNS as u64, ROWS as u64], [4 * COLUMNS as u64]);
    let (tile, steps) = ([4u32 << swizzle, 8], [1u32; 2]);
    let [sizes, strides] = [sizes.as_ptr(), strides.as_ptr()];
    ok!(
        gpu,
        cuTensorMapEncodeTiled(
            map.0.as_mut_ptr(),
            2,
            2,
            data,
            sizes,
            strides,
            tile.as_ptr(),
            steps.as_ptr(),
            0,
            swizzle,
            0,
            0
        )
    );
    let arguments = [gpu.upload(&map.0), data, out];
    assert_eq!(gpu.launch_clusters(gpu.kernel(&kernel(body), "k"), [blocks, threads, 0], blocks as u32, &arguments), 0);
    gpu.finish().map(|()| gpu.download(out, 512))
}

fn numbered() -> Vec<u32> {
    (1..=(ROWS * COLUMNS) as u32).collect()
}

/// Block 0 loads the tile at row -1 and column 28 for both blocks. Each then stores its shared memory as it is.
fn multicast(bytes: usize) -> String {
    format!(
        "@!%first exit; mov.u32 %r0, %cluster_ctarank; setp.eq.u32 %p, %r0, 0;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], {bytes};
        @%p cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [tile], [%map, {{28, -1}}], [full], 3;
        {WAIT}
        mad.wide.u32 %out, %r0, 1024, %out; cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], {bytes};
        cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
    )
}

#[test]
fn tiles_are_swizzled_filled_and_multicast() {
    for swizzle in 0..4 {
        let width = 4 << swizzle;
        let out = run(&multicast(8 * 4 * width), [2, 1], swizzle, &numbered()).unwrap();
        for at in 0..8 * width {
            let (row, column) = ((at / width).wrapping_sub(1), at % width + 28);
            let expected = if row < ROWS && column < COLUMNS { (row * COLUMNS + column + 1) as u32 } else { 0 };
            let place = at ^ (at / 32 % (width / 4) * 4);
            assert_eq!([out[place], out[256 + place]], [expected; 2], "word {at} with swizzle {swizzle}");
        }
    }
}

#[test]
fn mistakes_in_copies() {
    if !alone_with(&[]) {
        return;
    }
    let store = "mad.wide.u32 %out";
    for (old, new, cause) in [
        ("[full], 128;", "[full], 256;", "no thread can end the wait"),
        ("[full], 3;", "[full], 1;", "no thread can end the wait"),
        ("[full], 3;", "[full], 1; exit;", "before the wait for a bulk copy into"),
        ("cp.async.bulk.commit_group;", "", "before the wait for a bulk store"),
        ("cp.async.bulk.commit_group;", "st.shared.u32 [tile+4], 0;", "it writes Shared address"),
        (store, &format!("st.shared.u32 [tile], 0; {store}"), "no `fence.proxy.async`"),
        ("{28, -1}", "{29, -1}", "no multiple of 16"),
        ("[tile], [%map", "[tile+16], [%map", "misaligned"),
        ("[%map,", "[%data,", "are no tensor map"),
        ("@!%first exit;", "@!%first exit; st.shared.u64 [full], 0;", "not initialised"),
        ("@!%first exit;", "@!%first exit; mbarrier.arrive.shared.b64 _, [full], 2;", "too many arrivals"),
    ] {
        let text = run(&edited(&multicast(128), old, new), [2, 1], 0, &numbered()).unwrap_err();
        assert!(text.contains(cause), "{new}: {text}");
    }
}

#[test]
fn a_copy_is_poison_until_its_phase_ends() {
    let copy = "mbarrier.arrive.expect_tx.shared.b64 %d0, [full], 16;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data], 16, [full];
        mbarrier.try_wait.parity.shared.b64 %p, [full], 1; ld.shared.u32 %r0, [tile];
        mbarrier.test_wait.shared.b64 %p, [full], %d0; ld.shared.u32 %r1, [tile]; st.v2.u32 [%out], {%r0, %r1};";
    assert_eq!(run(copy, [1, 1], 0, &numbered()).unwrap()[..2], [0xCDCD_CDCD, 1]);
}

#[test]
fn a_block_copies_to_its_neighbour_which_adds_to_global_memory() {
    let body = format!(
        "mov.u32 %r0, %cluster_ctarank; xor.b32 %r1, %r0, 1; add.u32 %r0, %r0, 5;
        st.shared.v4.u32 [tile+16], {{%r0, %r0, %r0, %r0}}; fence.proxy.async;
        mapa.shared::cluster.u32 %r2, tile, %r1; mapa.shared::cluster.u32 %r3, full, %r1;
        mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%r3], 16;
        cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%r2], [tile+16], 16, [%r3];
        {WAIT} barrier.cluster.arrive; barrier.cluster.wait;
        cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%out], [tile], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    );
    assert_eq!(run(&body, [2, 1], 0, &numbered()).unwrap()[..5], [11, 11, 11, 11, 0]);
}

#[test]
fn a_phase_counts_arrivals_of_every_kind() {
    let body = "mbarrier.inval.shared.b64 [full]; mbarrier.init.shared.b64 [full], 4;
        mbarrier.arrive_drop.shared.b64 _, [full];
        mbarrier.arrive.noComplete.shared.b64 %d0, [full], 2; mbarrier.pending_count.b64 %r0, %d0;
        mbarrier.test_wait.shared.b64 %p, [full], %d0; selp.u32 %r1, 1, 0, %p;
        cp.async.ca.shared.global [tile], [%data+4], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [full];
        mbarrier.test_wait.shared.b64 %p, [full], %d0; @%p ld.shared.u32 %r2, [tile];
        mbarrier.arrive.noComplete.shared.b64 %d0, [full], 1; mbarrier.pending_count.b64 %r3, %d0;
        st.v4.u32 [%out], {%r0, %r1, %r2, %r3};";
    assert_eq!(run(body, [1, 1], 0, &numbered()).unwrap()[..4], [3, 0, 2, 3]);
}

const MULTIPLY: &str =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%s0, %s1, %s2, %s3}, %d0, %d1, 1, 1, 1, 0, 0;";
const FENCE: &str = "wgmma.fence.sync.aligned;";
const COMMIT: &str = "wgmma.commit_group.sync.aligned;";
const COMPLETE: &str = "wgmma.wait_group.sync.aligned 0;";

/// Adds twice the product of A by B to sums of 1. Neither is swizzled, and B follows A.
fn product() -> String {
    format!(
        "@%first mbarrier.arrive.expect_tx.shared.b64 _, [full], 2304;
        @%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data], 2304, [full];
        {WAIT}
        mov.u64 %d0, tile; shr.u64 %d0, %d0, 4; or.b64 %d0, %d0, 0x1000080000; add.u64 %d1, %d0, 128;
        mov.b32 %s0, 0f3F800000; mov.b32 %s1, %s0; mov.b32 %s2, %s0; mov.b32 %s3, %s0;
        {FENCE} {MULTIPLY} /* again */ {MULTIPLY} {COMMIT} mov.b32 %r0, %s0; {COMPLETE}
        mad.wide.u32 %out, %t, 16, %out; st.v4.b32 [%out], {{%r0, %s1, %s2, %s3}};"
    )
}

/// Element `k` of line `line`: A's 64 rows, and then B's 8 columns.
fn factor(line: usize, k: usize) -> f32 {
    ((line * 7 + k * k) % 11) as f32 - 5.0
}

fn multiply(body: &str, threads: usize) -> Result<Vec<f32>, String> {
    // Each 128 bytes are 8 lines by 8 elements. The rest of those lines comes next.
    let half = |at: usize| factor(at / 128 * 8 + at / 8 % 8, at / 64 % 2 * 8 + at % 8).to_bits() >> 16;
    let data: Vec<u32> = (0..72 * 8).map(|word| half(2 * word) | half(2 * word + 1) << 16).collect();
    Ok(run(body, [1, threads], 0, &data)?.into_iter().map(f32::from_bits).collect())
}

#[test]
fn a_warpgroup_multiplies() {
    for (at, sum) in multiply(&product(), 128).unwrap().into_iter().enumerate() {
        let (thread, register) = (at / 4, at % 4);
        let (row, column) = (thread / 32 * 16 + thread % 32 / 4 + register / 2 * 8, thread % 4 * 2 + register % 2);
        let dot: f32 = (0..16).map(|k| factor(row, k) * factor(64 + column, k)).sum();
        assert_eq!(sum, 1.0 + 2.0 * dot, "row {row}, column {column}");
    }
}

#[test]
fn sums_are_nan_until_the_wait() {
    for (old, new) in [(COMPLETE, ""), (COMMIT, ""), (COMPLETE, "wgmma.wait_group.sync.aligned 1;")] {
        assert!(multiply(&edited(&product(), old, new), 128).unwrap().iter().all(|sum| sum.is_nan()), "{old}");
    }
}

#[test]
fn mistakes_in_products() {
    if !alone_with(&[]) {
        return;
    }
    let again = "/* again */";
    let from_registers =
        format!("{} mov.b32 %r1, 0;", MULTIPLY.replace("%d0", "{%r1, %r1, %r1, %r1}").replace("0, 0;", "0;"));
    for (old, new, threads, cause) in [
        (FENCE, "", 128, "no `wgmma.fence`"),
        (FENCE, &format!("{FENCE} add.f32 %s1, %s1, %s1;"), 128, "no `wgmma.fence`"),
        (again, &format!("{COMMIT} {COMPLETE} add.f32 %s1, %s1, %s1;"), 128, "no `wgmma.fence`"),
        (again, "st.shared.u32 [tile+2048], 0;", 128, "before the wait for a `wgmma`"),
        (again, &from_registers, 128, "factor were written before this wait"),
        (FENCE, &format!("st.shared.u32 [tile], 0; {FENCE}"), 128, "no `fence.proxy.async`"),
        ("%d0, 128;", "%d0, 250;", 128, "out of bounds"),
        (again, "", 96, "deadlock"),
        (again, "setmaxnreg.inc.sync.aligned.u32 160;", 128, "deadlock"),
        (again, "setmaxnreg.dec.sync.aligned.u32 160;", 128, "each thread has 128 registers"),
    ] {
        let text = multiply(&edited(&product(), old, new), threads).unwrap_err();
        assert!(text.contains(cause), "{new}: {text}");
    }
}
