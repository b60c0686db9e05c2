//! Removes the checks of indices and ranges from a kernel whose author has promised that they pass.

use super::flatten::panics::is_out_of_bounds;
use crate::analysis::is_arithmetic;
use crate::ir::{Block, Builder, Module, Value};
use crate::symbols::{FAIL, PANIC, straight_ahead};

pub(super) fn run(module: &Module<'_>) {
    // LLVM would keep the condition of a branch to `unreachable` as an assumption, which weighs on its choices.
    for branch in module.definitions().into_iter().flat_map(Value::blocks).map(Block::terminator) {
        if let Some((condition, then, otherwise)) = branch.as_branch()
            && only_fails(then) != only_fails(otherwise)
        {
            branch.set_condition(condition.ty().constant(only_fails(otherwise).into()));
        }
    }
    for panic in [PANIC, FAIL].into_iter().flat_map(|name| module.calls(name)).filter(|&it| is_out_of_bounds(it)) {
        let block = panic.block();
        panic.erase();
        block.return_instead(None);
        block.terminator().erase();
        Builder::at_end(block).unreachable();
    }
}

/// Whether the block leads to such a panic, with no call before it that might end in another.
fn only_fails(block: Block) -> bool {
    straight_ahead(block).find(|&it| it.is_call() && !is_arithmetic(it)).is_some_and(is_out_of_bounds)
}
