//! Keeps the widening of a gathered index beside the address that it goes into, where both become one `mad.wide`.
//!
//! The code generator looks at one block at a time, and first moves each widening up to its load. A check parts the two.

use crate::ir::{Builder, Opcode, Value};

pub(super) fn run(function: Value) {
    let is_wide = |it: &Value| (it.is(Opcode::LLVMZExt) || it.is(Opcode::LLVMSExt)) && it.ty().int_bits() == Some(64);
    for widening in function.instructions().into_iter().filter(is_wide) {
        let index = widening.operand(0);
        if !index.is(Opcode::LLVMLoad) || index.ty().int_bits() != Some(32) {
            continue;
        }
        let scales =
            |it: &Value| matches!(it.opcode(), Some(Opcode::LLVMGetElementPtr | Opcode::LLVMMul | Opcode::LLVMShl));
        for user in widening.users().into_iter().filter(|it| scales(it) && it.block() != index.block()) {
            // It is not moved past a `freeze`, which would be folded away if the index were known to be defined.
            index.remove_metadata("noundef");
            let builder = Builder::before(user);
            let own = builder.resize(builder.freeze(index), widening.ty(), widening.is(Opcode::LLVMSExt));
            let places = user.operands().into_iter().enumerate().filter(|&(_, operand)| operand == widening);
            places.for_each(|(place, _)| user.set_operand(place, own));
        }
    }
}
