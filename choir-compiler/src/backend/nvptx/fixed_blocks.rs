//! Tells the device operations the size of an entry's block, where that is fixed. They read it for themselves.

use crate::ir::Module;
use crate::optimise::entry::EntryPoint;

/// The operations must have been inlined.
pub(super) fn run(module: &Module<'_>, EntryPoint { function, shape, .. }: EntryPoint) {
    for (register, index) in [("ntid", "block_dim"), ("tid", "thread_idx")] {
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (least, greatest) = shape.bounds(index, axis);
            if least == greatest {
                let reads = module.calls_in(function, &format!("llvm.nvvm.read.ptx.sreg.{register}.{name}"));
                reads.into_iter().for_each(|read| read.replace(read.ty().constant(least.into())));
            }
        }
    }
}
