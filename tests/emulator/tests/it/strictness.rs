//! Each rule that a kernel or a module can break.

use crate::harness::{Gpu, module};

const POISON: u32 = 0xCDCD_CDCD;

/// Runs a body on 16 bytes of zeros, and gives their first word or the launch's code.
fn run(body: &str, threads: usize) -> Result<u32, u32> {
    let gpu = Gpu::emulated(0);
    let buffer = gpu.upload(&[0u32; 4]);
    assert_eq!(gpu.launch(gpu.kernel(&module(body), "k"), [1, threads, 8], 0, &[buffer]), 0);
    match call!(gpu, cuCtxSynchronize()) {
        0 => Ok(gpu.download(buffer, 1)[0]),
        code => {
            assert_eq!(call!(gpu, cuMemsetD8_v2(buffer, 0, 1)), code, "a fault is permanent");
            Err(code)
        }
    }
}

#[test]
fn faults() {
    for (body, code) in [
        ("ld.global.u32 %r1, [%d0+16];", 700),
        ("st.u8 [%d0+-1], %r0;", 700),
        ("ld.u32 %r1, [0];", 700),
        ("ld.global.v2.u32 {%r1, %r2}, [%d0+4];", 716),
        ("st.shared.u32 [tile+16], %r0;", 700),
        ("st.shared.u32 [tile+2], %r0;", 716),
        ("ld.local.u32 %r1, [own+8];", 700),
        ("ld.param.u32 %r1, [address+8];", 700),
        ("mov.u64 %d1, tile; ld.u32 %r1, [%d1];", 700),
        ("cvta.shared.u64 %d1, tile; ld.global.u32 %r1, [%d1];", 700),
        ("cvta.local.u64 %d1, own; atom.add.u32 %r1, [%d1], 1;", 717),
        ("@%p0 bra other; bar.sync 0; ret; other: bar.sync 0;", 715),
        ("@%p0 bar.sync 0; @!%p0 barrier.sync 0;", 715),
        ("selp.u32 %r1, 0, 1, %p0; barrier.sync %r1;", 719),
        ("bar.sync 0, 96;", 719),
        ("bar.warp.sync 0xffff;", 715),
        ("@%p0 bar.warp.sync -1; barrier.sync 0;", 719),
        ("@%p0 ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [tile];", 715),
        ("cp.async.cg.shared.global [tile], [%d0+4], 16;", 716),
        ("list: .branchtargets end; brx.idx %r0, list; end:", 718),
        ("call %d0;", 718),
        ("trap;", 719),
    ] {
        assert_eq!(run(body, 64), Err(code), "{body}");
    }
}

#[test]
fn undefined_values_are_poison() {
    let copy = "cp.async.ca.shared.global [tile], [%d0], 4; cp.async.commit_group;";
    for (body, value) in [
        ("", POISON),
        ("ld.shared.u32 %r1, [tile];", POISON),
        ("ld.local.u32 %r1, [own];", POISON),
        ("shfl.sync.idx.b32 %r1, %r0, 5, 31, -1;", POISON),
        (&format!("st.shared.u32 [tile], 1; {copy} cp.async.wait_group 1; ld.shared.u32 %r1, [tile];"), POISON),
        (&format!("{copy} cp.async.wait_group 0; ld.shared.u32 %r1, [tile];"), 0),
    ] {
        assert_eq!(run(&format!("{body} st.u32 [%d0], %r1;"), 1), Ok(value), "{body}");
    }
}

#[test]
fn legal_divergence_is_accepted() {
    for (body, value) in [
        ("@!%p0 exit; bar.sync 0; vote.sync.ballot.b32 %r1, %p0, -1;", 0xFFFF),
        ("@%p0 bra other; barrier.sync 0; ret; other: barrier.sync 0; activemask.b32 %r1;", 0xFFFF),
        // Lanes meet again after a block that is laid out last, and after a loop whose exit is laid out first.
        ("@%p0 bra cold; back: activemask.b32 %r1; bra end; cold: bra back; end:", u32::MAX),
        (
            "bra top; out: activemask.b32 %r1; bra end;
            top: setp.eq.u32 %p1, %r0, 0; @%p1 bra out; sub.u32 %r0, %r0, 1; bra top; end:",
            u32::MAX,
        ),
    ] {
        assert_eq!(run(&format!("{body} st.u32 [%d0], %r1;"), 32), Ok(value), "{body}");
    }
}

#[test]
fn bad_modules_are_refused_with_a_log() {
    let (gpu, valid) = (Gpu::emulated(0), module("ret;"));
    for (ptx, code, log) in [
        (module("frobnicate.b32 %r1;"), 218, "line 7: `frobnicate.b32`: the emulator does not know this instruction"),
        (module("add.odd.s32 %r1, %r1, 1;"), 218, "does not know `.odd`"),
        (module("add.s32 %r1, %r1;"), 218, "expected 3 operands"),
        (module("add.s64 %r1, %d1, 1;"), 218, "`%r1` has 32 bits"),
        (module("mov.b32 %r8, 0;"), 218, "`%r8` is not a declared register"),
        (module("bra nowhere;"), 218, "no label `nowhere`"),
        (module("call expf;"), 218, "unresolved symbol `expf`"),
        (module(".shared .b8 big[49153]; st.shared.u8 [big], 0;"), 218, "49153 bytes of static shared memory"),
        (module("redux.sync.add.s32 %r1, %r0, -1;").replace("sm_90", "sm_75"), 218, "sm_80 or later"),
        (valid.replace(".entry k", ".entry WARP_SZ"), 218, "a name that is not reserved"),
        (module(".shared .b8 A7[4];"), 218, "a name that is not reserved"),
        (
            format!("{valid} .global .u8 g; .global .u8 low = 0xFF(g);")
                .replace("8.0", "7.0")
                .replace("sm_90", "sm_80"),
            218,
            "needs PTX 7.1",
        ),
        (valid.replace("8.0", "9.9"), 222, "Unsupported .version 9.9"),
        (valid.replace("8.0", "7.0"), 218, "does not support .target sm_90"),
        (valid.replace("8.0", "8.6").replace("sm_90", "sm_100"), 218, "does not run on sm_90"),
    ] {
        let (found, text) = gpu.load(&ptx).unwrap_err();
        assert!(found == code && text.contains(log), "{found}: {text}");
    }
    for len in 0..valid.len() {
        assert!(gpu.load(&valid[..len]).is_err() || !valid[..len].contains(".e"), "cut at {len}");
    }
}

#[test]
fn launches_stay_within_the_limits() {
    let gpu = Gpu::emulated(0);
    let kernel = gpu.kernel(&module("st.shared.u32 [tile], 0;"), "k");
    let bounded = gpu.kernel(&module("").replace(") {", ") .reqntid 64 {"), "k");
    for (kernel, shape) in
        [(kernel, [0, 1, 0]), (kernel, [1 << 31, 1, 0]), (kernel, [1, 1025, 0]), (bounded, [1, 32, 0])]
    {
        assert_eq!(gpu.launch(kernel, shape, 0, &[0]), 1, "{shape:?}");
    }
    assert_eq!(call!(gpu, cuLaunchKernel(kernel, 1, 65536, 1, 1, 1, 1, 0, 0, [&0u64].as_ptr(), 0)), 1);
    assert_eq!(gpu.launch(kernel, [1, 1, 48 << 10], 0, &[0]), 1, "static and dynamic shared memory count together");
    assert_eq!(call!(gpu, cuFuncSetAttribute(kernel, 8, 227 << 10)), 1);
    ok!(gpu, cuFuncSetAttribute(kernel, 8, 100 << 10));
    assert_eq!(gpu.launch(kernel, [1, 1, 100 << 10], 0, &[0]), 0);
    assert_eq!(make!(gpu, cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 256, 100 << 10)), 2);
    assert_eq!(make!(gpu, cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 256, 0)), 8);
}
