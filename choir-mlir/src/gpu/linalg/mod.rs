//! Makes fast kernels of `linalg.generic` ops on memrefs.
//!
//! A function's launches are the same on every device, but a GPU and a CPU want different code in them. So this has
//! three steps. [`gather`] turns each op into a `choir.spread`. [`launch`] puts that into launches, with the grids that
//! suit a GPU. [`expand`] writes a kernel's code once the target is known. On the CPU a block is then one thread, which
//! takes its share of the work in pieces of the CPU's own shape.

mod body;
mod combiner;
mod cpu;
mod fold;
mod gpu;
mod launches;
mod mapping;
mod nest;
mod num;
mod parallel_reductions;
mod product;
mod selection;
mod softmax;
mod space;
mod spread;
mod tree;

pub(crate) use launches::launch;
pub(crate) use parallel_reductions::gather_parallel_reductions;
pub(crate) use softmax::split_softmax;
pub(crate) use spread::{fold_fills, gather};

use crate::ir::{Builder, Op};
use choir_abi::Target;
use choir_compiler::Result;
use fold::Fold;
use mapping::Mapping;
use nest::Nest;
use space::Space;
use tree::Tree;

pub(crate) const SPREAD: &str = "choir.spread";

/// Whether the CPU runs each block of this kernel as one thread.
pub(crate) fn ignores_threads_on_cpu(kernel: Op<'_>) -> bool {
    kernel.find(SPREAD).iter().any(|op| op.has("stage"))
}

/// Writes the code of each `choir.spread` under `root`. With no target, it is a GPU's, which every device can run.
pub(crate) fn expand(root: Op<'_>, target: Option<Target>) -> Result<()> {
    root.find(SPREAD).into_iter().try_for_each(|op| expand_one(op, target))
}

fn expand_one(op: Op<'_>, target: Option<Target>) -> Result<()> {
    let malformed = || op.error("this `choir.spread` is not as choir makes it", "write a `linalg.generic`");
    let nest = Nest::of_spread(op).ok_or_else(malformed)?;
    let code = Builder::before(op);
    let space = Space::new(&code, &nest);
    let isa = match target {
        Some(Target::Cpu(isa)) => Some(isa),
        Some(Target::Nvptx(_) | Target::Amdgpu(_)) | None => None,
    };
    if !op.has("stage") {
        cpu::points::in_order(&Fold::as_written(&space));
        op.erase();
        return Ok(());
    }
    match (Mapping::choose(&nest), isa) {
        (Mapping::Points(points), Some(_)) => cpu::points::emit(&Fold::in_order(&space), &points),
        (Mapping::Points(points), None) => gpu::points::emit(&Fold::in_order(&space), &points),
        (Mapping::Tiles(tiles), Some(_)) => cpu::points::emit_tiles(&Fold::as_written(&space), &tiles),
        (Mapping::Tiles(tiles), None) => gpu::points::emit_tiles(&Fold::as_written(&space), &tiles),
        (Mapping::Product(product), Some(isa)) => cpu::product::emit(&space, &product, isa),
        (Mapping::Product(product), None) => gpu::product::emit(&space, &product),
        (Mapping::Reduction(reduction), Some(_)) => {
            cpu::tree::emit(&Tree::new(&space, reduction).ok_or_else(malformed)?);
        }
        (Mapping::Reduction(reduction), None) => gpu::tree::emit(&Tree::new(&space, reduction).ok_or_else(malformed)?),
    }
    op.erase();
    Ok(())
}
