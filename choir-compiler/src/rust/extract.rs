//! Cuts one kernel out of its crate's module.

use crate::ir::{Attribute, Context, Module, Place, Value};
use crate::passes::llvm::panics;
use crate::passes::llvm::shared_memory::SHARED;
use crate::symbols::{self, BODY, MISMATCH, OP, PURE_OP, SITE_ATTRIBUTE};
use crate::{Result, Unit};
use choir_abi::{Piece, Site};

/// Gives each call of a device operation a site: a target may refuse it, and the CPU may find threads stuck at it.
pub(super) fn note_operations(kernel: Value, sites: &mut Vec<Site>) {
    for call in kernel.instructions() {
        let name = call.callee_name();
        if name.starts_with(OP) && !name.starts_with(PURE_OP) {
            let (file, line, column) = panics::users_line(call);
            let number =
                panics::number(sites, Site { file, line, column, message: vec![Piece::Text(MISMATCH.into())] });
            call.add_attribute(Place::Function, Attribute::Text(SITE_ATTRIBUTE, &number.to_string()));
        }
    }
}

/// Completes `unit` with the function `name` of the bitcode `all`, and what that refers to.
pub(super) fn fill(mut unit: Unit, all: &[u8], name: &str) -> Result<Unit> {
    let context = Context::create();
    let module = Module::new(&context);
    module.add_function(name, module.void().function(&[module.pointer(0), module.int(32), module.int(64)]));
    module.link_needed(all)?;
    module.function(name).inspect(|body| body.set_name(BODY));
    module.internalise(|name| name == BODY);
    // Plain names suit every assembler, and do not change when other kernels do.
    let variables: Vec<Value> = module.variables().into_iter().filter(|it| !it.is_declaration()).collect();
    for (index, variable) in variables.into_iter().enumerate() {
        let kind = if variable.ty().address_space() == Some(SHARED) { "shared" } else { "constant" };
        variable.set_name(&format!("{}_{kind}_{index}", unit.symbol));
    }
    let shares = module.variables().iter().any(|it| it.ty().address_space() == Some(SHARED));
    unit.observes_grid = shares || module.declarations().into_iter().any(|it| observes_grid(&it.name()));
    unit.prints = module.function("__choir_print").is_some();
    module.declarations().into_iter().for_each(symbols::describe);
    unit.bitcode = module.to_bitcode();
    Ok(unit)
}

fn observes_grid(name: &str) -> bool {
    let blind = ["pure_math_", "pure_target_", "atomic_"];
    name.strip_prefix(OP).is_some_and(|op| !blind.iter().any(|kind| op.starts_with(kind)))
}
