//! Lets a GPU's code find its [`Table`]s. Each is a constant like any other until the optimiser is done, and then lies
//! at the address that the loader has written to a variable.

use crate::analysis::base_object;
use crate::ir::{Attribute, Builder, Module, Opcode, Position, Value};
use crate::{Error, Result};
use choir_abi::Table;
use inkwell::llvm_sys::LLVMVisibility;
use std::collections::HashMap;

/// Moves the declarations to the target's address space for such memory.
pub(in crate::backend) fn place(module: &Module<'_>, tables: &[Table], space: u32) {
    for table in tables {
        let Some(old) = module.variable(&table.symbol) else { continue };
        let moved = module.add_variable("", old.content_type(), space).aligned(table.align);
        moved.set_read_only();
        old.replace_uses(moved.constant_cast(old.ty()));
        old.delete();
        moved.set_name(&table.symbol);
        // A `switch` among addresses would become a constant that holds them.
        let forbid = |it: Value| it.add_attribute(Position::Function, Attribute::Text("no-jump-tables", "true"));
        module.definitions().into_iter().for_each(forbid);
    }
}

/// Defines the variable of each table, in the address space `space`, and makes the code read it.
pub(in crate::backend) fn load_addresses(module: &Module<'_>, tables: &[Table], space: u32) -> Result<()> {
    for table in tables {
        let declaration = module.variable(&table.symbol);
        let ty = declaration.map_or(module.pointer(0), Value::ty);
        // The loader sets it whether or not this target's code still reads it.
        let variable = module.add_variable(&table.address_variable(), ty, space).aligned(8);
        variable.set_initializer(ty.zero());
        variable.set_externally_initialised();
        variable.set_visibility(LLVMVisibility::LLVMProtectedVisibility);
        if let Some(declaration) = declaration {
            module.definitions().into_iter().for_each(|function| redirect(function, declaration, variable));
        }
    }
    module.run("function(dce),globaldce", None)?;
    match tables.iter().find(|table| module.variable(&table.symbol).is_some()) {
        Some(table) => Err(Error::internal(format!("a constant holds the address of `{}`", table.symbol))),
        None => Ok(()),
    }
}

fn redirect(function: Value, declaration: Value, variable: Value) {
    let (instructions, start) = (function.instructions(), function.entry_block().start());
    let address = Builder::before(start).load(declaration.ty(), variable).aligned(8).invariant();
    let values = HashMap::from([(declaration, address)]);
    for &instruction in &instructions {
        let is_read = instruction.is(Opcode::LLVMLoad) && instruction.is_plain_access();
        if is_read && base_object(instruction.operand(0)) == declaration {
            instruction.invariant();
        }
    }
    instructions.into_iter().for_each(|instruction| instruction.substitute_globals(&values, start));
}
