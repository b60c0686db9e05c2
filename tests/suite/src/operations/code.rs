//! The instructions that the operations become, in PTX and in SASS.

use super::{atomics, collectives, copies, hopper, matrix, tiles};
use crate::ptx;
use choir_rt::include_kernel;
use std::path::PathBuf;
use std::process::Command;

/// Assembles `ptx`, which must draw no warning and no spill, and disassembles the result.
fn sass(ptx: &str, target: &str) -> String {
    let tools = PathBuf::from(std::env::var_os("CHOIR_CUDA_TOOLS").expect("CHOIR_CUDA_TOOLS is unset: run ./x test"));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    let run = |tool: &str, arguments: &[&str]| {
        let output = Command::new(tools.join("bin").join(tool)).args(arguments).current_dir(&folder).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run("ptxas", &["--warn-on-spills", "-arch", target, "kernel.ptx", "-o", "kernel.cubin"]);
    run("nvdisasm", &["--print-code", "kernel.cubin"])
}

#[track_caller]
fn check(code: &str, present: &[&str], absent: &[&str]) {
    for text in present {
        assert!(code.contains(text), "`{text}` is missing from\n{code}");
    }
    for text in absent {
        assert!(!code.contains(text), "`{text}` is in\n{code}");
    }
}

#[test]
fn reductions_use_redux() {
    let code = ptx(include_kernel!(collectives::warp_collectives), "sm_90");
    check(code, &["redux.sync.add.s32", "redux.sync.max.u32", "redux.sync.xor.b32", "shfl.sync.bfly"], &[]);
}

#[test]
fn atomics_name_their_memory_and_scope() {
    let code = ptx(include_kernel!(atomics::updates), "sm_90");
    // LLVM 23 spells out the ordering and the scope, which LLVM 22 leaves to the defaults.
    let code = &code.replace("atom.relaxed.gpu.", "atom.").replace("atom.relaxed.cta.shared", "atom.shared");
    let atomics = ["atom.global.add.u32", "atom.shared.add.u32", "atom.global.add.f32", "atom.relaxed.sys.add.u64"];
    check(code, &atomics, &["atom.add", ".local"]);
    check(code, &["fence.sc.gpu", "fence.sc.cta"], &[]);
}

#[test]
fn copies_are_asynchronous() {
    let code = sass(ptx(include_kernel!(copies::staged), "sm_90"), "sm_90");
    check(&code, &["LDGSTS.E.BYPASS.128", "LDGSTS.E.64", "LDGDEPBAR"], &[]);
}

#[test]
fn unchecked_products_are_bare_instructions() {
    let code = sass(ptx(include_kernel!(matrix::pipelined), "sm_90"), "sm_90");
    let bare = ["HMMA.16816.F32.BF16", "LDSM.16.M88.4", "LDSM.16.MT88.4", "LDGSTS.E.BYPASS.128"];
    check(&code, &bare, &["VOTE.", "STL", "LDL", "QSPC", " STS"]);
}

#[test]
fn tiles_use_the_tensor_cores_from_sm_75() {
    for (target, product) in [("sm_75", "HMMA.1688.F32"), ("sm_90", "HMMA.16816.F32")] {
        let code = sass(ptx(include_kernel!(tiles::tiled), target), target);
        check(&code, &[product, "LDSM.16.M88.4"], &["SHFL", " LDS ", " LDS.", "STL"]);
    }
}

#[test]
fn sums_become_a_factor_with_packed_conversions() {
    check(ptx(include_kernel!(matrix::half_products), "sm_90"), &["cvt.rn.bf16x2.f32", "cvt.rn.f16x2.f32"], &[]);
}

#[test]
fn warpgroup_products_keep_their_sums_in_registers() {
    let code = sass(ptx(include_kernel!(hopper::bf16_warpgroup), "sm_90a"), "sm_90a");
    let products = ["HGMMA.64x256x16.F32.BF16", "HGMMA.64x128x16.F32.BF16", "HGMMA.64x64x16.F32.BF16"];
    check(&code, &products, &["STL", "LDL"]);
    check(&code, &["UTMALDG.2D", "SYNCS.ARRIVE.TRANS64", "SYNCS.PHASECHK.TRANS64.TRYWAIT", "USETMAXREG", "ELECT"], &[]);
    // Were `ptxas` to serialise the products, it would wait after each. There are two entries.
    assert_eq!((code.matches("HGMMA").count(), code.matches("WARPGROUP.DEPBAR").count()), (2 * 12, 2 * 3));
}

#[test]
fn tiles_move_by_tensor_copies() {
    let code = sass(ptx(include_kernel!(hopper::doubled_tile), "sm_90"), "sm_90");
    check(&code, &["UTMALDG.3D", "UTMASTG.2D", "STSM.16.M88.4", "BAR.ARV"], &[]);
}
