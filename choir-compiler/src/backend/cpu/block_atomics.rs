//! Makes the CPU's atomic updates of shared memory plain ones, since one worker runs the whole block.

use super::block_function;
use crate::analysis::base_object;
use crate::ir::{Builder, Opcode, Value};

/// The new accesses belong to no parallel loop's group, so the vectoriser keeps their order.
pub(crate) fn lower(function: Value) {
    let scratch = block_function::scratch(function);
    let atomics = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAtomicRMW));
    for atomic in atomics.filter(|atomic| base_object(atomic.operand(0)) == scratch) {
        let b = Builder::before(atomic);
        let address = atomic.operand(0);
        let align = atomic.alignment().into();
        let old = b.freeze(b.load(atomic.ty(), address).aligned(align));
        if let Some(new) = b.updated(atomic, old) {
            b.store(new, address).aligned(align);
            atomic.replace(old);
        }
    }
}
