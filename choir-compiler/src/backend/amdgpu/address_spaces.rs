//! Puts locals and constants in the address spaces that AMD's GPUs keep them in.

use crate::ir::{Builder, Linkage, Module, Opcode};

pub(super) const GLOBAL: u32 = 1;
pub(super) const CONSTANT: u32 = 4;

/// The module must have AMD's data layout, which gives new `alloca`s their address space.
pub(crate) fn assign(module: &Module<'_>) {
    module.remove_lifetimes();
    for local in module.instructions().filter(|it| it.is(Opcode::LLVMAlloca) && it.ty().address_space() == Some(0)) {
        let builder = Builder::before(local);
        let private = builder.alloca(local.allocated_type()).aligned(local.alignment().into());
        private.set_operand(0, local.operand(0));
        local.replace(builder.pointer_cast(private, local.ty()));
    }
    for variable in module.variables().into_iter().filter(|it| it.ty().address_space() == Some(0) && it.is_read_only())
    {
        let Some(content) = variable.initializer() else { continue };
        let moved = module.add_variable(&variable.name(), content.ty(), CONSTANT).aligned(variable.alignment().into());
        moved.set_initializer(content);
        moved.set_read_only();
        moved.set_linkage(Linkage::LLVMPrivateLinkage);
        variable.replace_uses(moved.constant_cast(variable.ty()));
        variable.delete();
    }
}
