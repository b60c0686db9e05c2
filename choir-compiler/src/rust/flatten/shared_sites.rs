//! Gives each `shared!` call site, and the shared memory that is sized at launch, a variable.

use crate::ir::{Linkage, Module};
use crate::symbols::{SHARED, SHARED_SITE};

/// Runs after inlining, when each call's arguments are constants.
pub(crate) fn allocate(module: &Module<'_>) {
    for call in module.calls(SHARED_SITE) {
        let [site, size, align] = call.arguments()[..] else { continue };
        let (true, Some(size), Some(align)) = (site.is_function(), size.as_int(), align.as_int()) else { continue };
        // With the crates' hashes, which tell two versions of one crate apart.
        let name = format!("shared {}", rustc_demangle::demangle(&site.name()));
        let variable = module.variable(&name).unwrap_or_else(|| {
            // Anything this large is refused later, with its line.
            let ty = module.bytes((size as u64).clamp(1, 1 << 31));
            let variable =
                module.add_variable(&name, ty, SHARED).aligned((align as u64).min(1 << 16).next_power_of_two());
            variable.set_initializer(ty.undef());
            variable.set_linkage(Linkage::LLVMInternalLinkage);
            variable
        });
        call.replace(variable.constant_cast(call.ty()));
    }
    for call in module.calls("__choir_dynamic_shared") {
        let name = "choir_dynamic_shared";
        let variable = module.variable(name).unwrap_or_else(|| module.add_variable(name, module.bytes(0), SHARED));
        call.replace(variable.aligned(128).constant_cast(call.ty()));
    }
}
