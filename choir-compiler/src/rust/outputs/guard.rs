//! Makes a thread panic if it ends with a loop over an output unfinished. It is for kernels that the audit cannot decide.

use super::markers::Marker;
use crate::ir::{Builder, Module, Opcode, Predicate, Value};
use crate::rust::flatten::panics;
use crate::symbols::{self, PANIC};
use choir_abi::{MAX_PARAMS, Piece, Site};

const MESSAGE: &str = "a loop over an output ended early; to pass over one element, write `continue`";

/// `kernel` still has its markers.
pub(in crate::rust) fn add(module: &Module<'_>, kernel: Value, sites: &mut Vec<Site>) {
    let is_advance = |call: &Value| matches!(Marker::of(*call), Some(Marker::Advance { .. }));
    let advances: Vec<Value> = kernel.instructions().into_iter().filter(is_advance).collect();
    let Some(&first) = advances.first() else { return };

    // A bit for each parameter's loop, and then one for each parameter's current row.
    let b = Builder::before(kernel.entry_block().start());
    let [running, abandoned] = [(); 2].map(|()| b.alloca(module.int(64)));
    b.store(b.i64(0), running);
    b.store(b.i64(0), abandoned);
    for call in advances {
        let Some(Marker::Advance { param, is_in_row, has_item }) = Marker::of(call) else { continue };
        let b = Builder::before(call);
        let whole = b.shl(b.i64(1), b.widen(param));
        let row = b.shl(whole, b.i64(MAX_PARAMS as i64));
        let before = b.load(module.int(64), running);
        let left_row = b.select(is_in_row, b.i64(0), b.and(before, row));
        b.store(b.or(b.load(module.int(64), abandoned), left_row), abandoned);
        let bit = b.select(is_in_row, row, whole);
        b.store(b.select(has_item, b.or(before, bit), b.and(before, b.not(bit))), running);
    }

    for call in kernel.instructions() {
        let Some(Marker::Walk { param, .. }) = Marker::of(call) else { continue };
        let b = Builder::before(call);
        let row = b.shl(b.i64(1 << MAX_PARAMS), b.widen(param));
        let unfinished = b.and(b.load(module.int(64), running), row);
        b.store(b.or(b.load(module.int(64), abandoned), unfinished), abandoned);
    }

    let site = panics::add_site(sites, panics::users_line(first), vec![Piece::Text(MESSAGE.into())]);
    for block in kernel.blocks() {
        if block.instructions().iter().any(|it| it.callee_name() == PANIC) {
            block.return_instead(None);
        } else if block.terminator().is(Opcode::LLVMRet) {
            let [failure, success] = [(); 2].map(|()| kernel.append_block());
            block.terminator().erase();
            let b = Builder::at_end(block);
            let unfinished = b.or(b.load(module.int(64), running), b.load(module.int(64), abandoned));
            b.branch(b.compare(Predicate::LLVMIntNE, unfinished, b.i64(0)), failure, success);
            b.move_to(failure);
            let arguments = [b.i32(site), b.i64(0), b.i64(0), b.i64(0), b.i64(0)];
            symbols::describe(b.call_named(PANIC, module.void(), &arguments).called());
            b.ret(None);
            Builder::at_end(success).ret(None);
        }
    }
}
