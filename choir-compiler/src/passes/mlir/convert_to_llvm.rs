//! Converts what remains to the `llvm` dialect, with upstream's passes.

use crate::{Result, mlir};
use choir_abi::{Gfx, Target};
use melior::ir::OperationRef;
use std::collections::HashSet;

pub(super) fn convert_to_llvm(module: OperationRef<'_, '_>, target: Target) -> Result<()> {
    let names: HashSet<String> = mlir::descendants(module).into_iter().map(mlir::name).collect();
    let uses = |prefixes: &[&str]| names.iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    let gpu = match target {
        Target::Amdgpu(gfx) => format!("convert-gpu-to-rocdl{{chipset={}}}", chipset(gfx)),
        // For a CPU nothing of NVIDIA's is left to make. This pass alone maps `#gpu.address_space` as we need it.
        Target::Nvptx(_) | Target::Cpu(_) => "convert-gpu-to-nvvm".into(),
    };
    // Loading a pass's dialects costs more than running it, so each runs only where it has work.
    let before = [
        (uses(&["vector."]), "convert-vector-to-scf{full-unroll=true}"),
        (uses(&["memref.", "vector."]), "memref-expand,expand-strided-metadata"),
        (uses(&["affine.", "memref.", "vector."]), "lower-affine"),
        (uses(&["arith.ceildiv", "arith.floordiv", "affine."]), "arith-expand"),
        (uses(&["scf.", "affine.", "vector."]), "convert-scf-to-cf"),
        // The `gpu` conversions would turn these into calls of libdevice or OCML.
        (uses(&["math."]), "convert-math-to-llvm"),
        (uses(&["arith.remf", "arith.maxnumf", "arith.minnumf"]), "convert-arith-to-llvm"),
    ];
    let after = [
        (true, &*gpu),
        (uses(&["vector."]), "convert-vector-to-llvm,convert-arith-to-llvm,convert-ub-to-llvm"),
        (uses(&["nvvm."]), "convert-nvvm-to-llvm"),
        (true, "reconcile-unrealized-casts"),
    ];
    let run = |passes: &[(bool, &str)]| {
        let wanted: Vec<&str> = passes.iter().filter(|(needed, _)| *needed).map(|(_, pass)| *pass).collect();
        if wanted.is_empty() { Ok(()) } else { mlir::run(module, &wanted.join(",")) }
    };
    run(&before)?;
    super::keep_intrinsics::keep_intrinsics(module)?;
    run(&after)
}

/// The lowering takes no family, so each is stood for by its first chip.
fn chipset(gfx: Gfx) -> &'static str {
    match gfx {
        Gfx::Gfx90a => "gfx90a",
        Gfx::Gfx942 => "gfx942",
        Gfx::Gfx11 => "gfx1100",
        Gfx::Gfx12 => "gfx1200",
    }
}
