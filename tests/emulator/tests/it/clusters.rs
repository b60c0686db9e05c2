//! Clusters: their launches, their registers, their barrier and each other's shared memory.

use crate::harness::{Gpu, alone_with, edited, module};

const MEET: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Runs a body in clusters, and gives each block's `%r1`.
fn run(body: &str, blocks: usize, cluster: u32) -> Result<Vec<u32>, String> {
    let gpu = Gpu::emulated(0);
    let ptx = module(&format!("{body} mov.u32 %r7, %ctaid.x; mad.wide.u32 %d0, %r7, 4, %d0; st.u32 [%d0], %r1;"));
    let buffer = gpu.upload(&vec![0u32; blocks]);
    assert_eq!(gpu.launch_clusters(gpu.kernel(&ptx, "k"), [blocks, 48, 0], cluster, &[buffer]), 0);
    gpu.finish().map(|()| gpu.download(buffer, blocks))
}

/// Each block reads the number of the other in its pair.
fn swap() -> String {
    format!(
        "mov.u32 %r1, %ctaid.x; st.shared.u32 [tile], %r1; /* written */ {MEET}
        mov.u32 %r2, %cluster_ctarank; xor.b32 %r2, %r2, 1; mapa.shared::cluster.u32 %r3, tile, %r2;
        ld.shared::cluster.u32 %r1, [%r3]; /* read */ {MEET}"
    )
}

#[test]
fn special_registers() {
    for (register, values) in [
        ("%clusterid.x", [0, 0, 0, 1, 1, 1]),
        ("%nclusterid.x", [2; 6]),
        ("%cluster_ctaid.x", [0, 1, 2, 0, 1, 2]),
        ("%cluster_nctaid.x", [3; 6]),
        ("%cluster_ctarank", [0, 1, 2, 0, 1, 2]),
        ("%cluster_nctarank", [3; 6]),
        ("%nctaid.x", [6; 6]),
    ] {
        assert_eq!(run(&format!("mov.u32 %r1, {register};"), 6, 3).unwrap(), values, "{register}");
    }
}

#[test]
fn blocks_reach_each_others_memory() {
    assert_eq!(run(&swap(), 4, 2).unwrap(), [1, 0, 3, 2]);
    let generic_sum = format!(
        "st.shared.u32 [tile], 0; {MEET} cvta.shared.u64 %d1, tile; mapa.u64 %d1, %d1, 2; red.add.u32 [%d1], 1; {MEET}
        ld.shared.u32 %r1, [tile];"
    );
    assert_eq!(run(&generic_sum, 3, 3).unwrap(), [0, 0, 3 * 48]);
    let is_own = "cvta.shared.u64 %d1, tile; mapa.u64 %d1, %d1, 1; isspacep.shared %p1, %d1; getctarank.u64 %r2, %d1;
        selp.u32 %r1, 10, %r2, %p1;";
    assert_eq!(run(is_own, 2, 2).unwrap(), [1, 10]);
}

#[test]
fn the_barrier_waits_for_no_thread_that_has_exited() {
    assert_eq!(run(&format!("@!%p0 exit; {MEET} mov.u32 %r1, 5;"), 2, 2).unwrap(), [5, 5]);
}

#[test]
fn mistakes() {
    if !alone_with(&[]) {
        return;
    }
    for (body, cause) in [
        (edited(&swap(), &format!("/* written */ {MEET}"), ""), "block 1 of the cluster may not have started"),
        (edited(&swap(), &format!("/* read */ {MEET}"), ""), "of the cluster has ended"),
        (edited(&swap(), "ld.shared::cluster", "ld.shared"), "is not this block's"),
        (edited(&swap(), "%r2, 1;", "%r2, 2;"), "in a cluster of 2"),
        ("barrier.cluster.wait;".into(), "no arrival before it"),
        ("barrier.cluster.arrive; barrier.cluster.arrive;".into(), "no wait between"),
        (format!("setp.lt.u32 %p1, %r0, 32; @%p1 bra skip; {MEET} skip: bar.sync 0;"), "deadlock"),
    ] {
        let text = run(&body, 2, 2).unwrap_err();
        assert!(text.contains(cause), "{text}");
    }
}

#[test]
fn launches_fit_their_clusters() {
    const INVALID_CLUSTER_SIZE: u32 = 912;
    let gpu = Gpu::emulated(0);
    let with = |directives: &str| gpu.kernel(&edited(&module(""), ") {", &format!(") {directives} {{")), "k");
    let (free, pairs) = (with(""), with(".explicitcluster .reqnctapercluster 2"));
    for (kernel, blocks, cluster) in
        [(free, 3, 2), (free, 16, 16), (free, 1, 0), (pairs, 4, 4), (with(".maxclusterrank 2"), 4, 4)]
    {
        assert_eq!(
            gpu.launch_clusters(kernel, [blocks, 1, 0], cluster, &[0]),
            INVALID_CLUSTER_SIZE,
            "{blocks} in {cluster}"
        );
    }
    assert_eq!(gpu.launch(with(".explicitcluster"), [2, 1, 0], 0, &[0]), INVALID_CLUSTER_SIZE);
    assert_eq!(gpu.launch(pairs, [3, 1, 0], 0, &[0]), INVALID_CLUSTER_SIZE);
    assert_eq!(gpu.launch(pairs, [4, 1, 0], 0, &[0]), 0);
    ok!(gpu, cuFuncSetAttribute(free, 14, 1));
    assert_eq!(gpu.launch_clusters(free, [16, 1, 0], 16, &[0]), 0);
    assert_eq!(gpu.finish(), Ok(()));
}
