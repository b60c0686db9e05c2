//! Converts what remains to the `llvm` dialect, with upstream's passes.

use crate::ir::Op;
use choir_abi::{Gfx, Target};
use choir_compiler::Result;
use std::collections::HashSet;

pub(super) fn convert_to_llvm(module: Op<'_>, target: Target) -> Result<()> {
    let names: HashSet<&str> = module.descendants().into_iter().map(Op::name).collect();
    let uses = |prefixes: &[&str]| names.iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    let gpu = match target {
        Target::Amdgpu(gfx) => format!("convert-gpu-to-rocdl{{chipset={}}}", chipset(gfx)),
        // For a CPU nothing of NVIDIA's is left to make. This pass alone maps `#gpu.address_space` as we need it.
        Target::Nvptx(_) | Target::Cpu(_) => "convert-gpu-to-nvvm".into(),
    };
    if uses(&["vector."]) {
        // This complains of `#gpu.address_space`, and leaves those accesses in a form that the next pass converts.
        // It runs apart so that its complaints cannot hide a real error.
        module.run_passes("convert-vector-to-scf{full-unroll=true},convert-vector-to-llvm")?;
    }
    // Loading a pass's dialects costs more than running it, so each runs only where it has work.
    let passes = [
        (uses(&["memref.", "vector."]), "memref-expand,expand-strided-metadata"),
        (uses(&["affine.", "memref.", "vector."]), "lower-affine"),
        (uses(&["arith.ceildiv", "arith.floordiv", "affine."]), "arith-expand"),
        (uses(&["scf.", "affine.", "vector."]), "convert-scf-to-cf"),
        (true, &gpu),
        (uses(&["nvvm."]), "convert-nvvm-to-llvm"),
        (true, "reconcile-unrealized-casts"),
    ];
    let wanted: Vec<&str> = passes.iter().filter(|(needed, _)| *needed).map(|(_, pass)| *pass).collect();
    module.run_passes(&wanted.join(","))
}

/// The lowering takes no family, so each is stood for by its first chip.
fn chipset(gfx: Gfx) -> &'static str {
    match gfx {
        Gfx::Gfx90a => "gfx90a",
        Gfx::Gfx942 => "gfx942",
        Gfx::Gfx950 => "gfx950",
        Gfx::Gfx10_3 => "gfx1030",
        Gfx::Gfx11 => "gfx1100",
        Gfx::Gfx12 => "gfx1200",
    }
}
