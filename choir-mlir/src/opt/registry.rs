//! The passes and translations that `choir opt`, `choir translate` and users' pipelines can name.

use super::pass::{Pass, PassOptions, Translation};
use crate::gpu::{linalg, passes};
use crate::ir::{Op, to_bitcode};
use choir_abi::Target;
use choir_compiler::{Error, Result};

const PASSES: &[Pass] = &[
    Pass {
        name: "choir-map-to-grid",
        summary: "Turn functions of linalg ops and parallel loops into launches",
        options: &[],
        run: |module, _| passes::map_to_grid::run(module).and_then(|_| linalg::expand(module, None)),
    },
    Pass {
        name: "choir-lower-gpu",
        summary: "Lower each gpu.module to the llvm dialect for a target",
        options: &["target"],
        run: lower_gpu,
    },
    Pass {
        name: "choir-lower-host",
        summary: "Lower a program's host side to the llvm dialect, as `choir run` does",
        options: &[],
        run: |module, _| passes::lower_host::run(module).map(drop),
    },
];

const TRANSLATIONS: &[Translation] = &[
    Translation {
        name: "mlir-to-llvmir",
        summary: "A module in the llvm dialect, as LLVM IR",
        options: &[],
        run: |module, _| crate::gpu::body::llvm_text(&to_bitcode(module)?).map(String::into_bytes),
    },
    #[cfg(feature = "pto")]
    crate::ascend::TO_CPP,
];

pub fn all_passes() -> impl Iterator<Item = &'static Pass> {
    let tables = [
        PASSES,
        #[cfg(feature = "air")]
        crate::air::PASSES,
        #[cfg(feature = "pto")]
        crate::ascend::PASSES,
        #[cfg(feature = "aie")]
        crate::aie::PHYSICAL_PASSES,
        #[cfg(feature = "aie")]
        crate::aie::PASSES,
    ];
    tables.into_iter().flatten()
}

pub fn all_translations() -> impl Iterator<Item = &'static Translation> {
    let tables = [
        TRANSLATIONS,
        #[cfg(feature = "aie")]
        crate::aie::TRANSLATIONS,
    ];
    tables.into_iter().flatten()
}

pub(crate) fn pass(name: &str) -> Option<&'static Pass> {
    all_passes().find(|pass| pass.name == name)
}

fn lower_gpu<'c>(root: Op<'c>, options: &PassOptions) -> Result<()> {
    let name: String = options.get("target")?.unwrap_or_else(|| "cpu".into());
    let targets = Target::named(&name, std::env::consts::ARCH).map_err(|why| Error::kernel(why, "", Vec::new()))?;
    root.find("gpu.module")
        .into_iter()
        .try_for_each(|module| passes::lower_device(module, targets[0], &mut Vec::new()).map(drop))
}
