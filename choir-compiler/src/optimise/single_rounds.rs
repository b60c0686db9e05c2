//! Removes the back edge of a loop that can go round only once, as one over an `Option` does, or over an `Out` that has
//! a thread for each element. LLVM would do so only after its checks had been taken out of it at needless cost.

use crate::analysis::{Flow, Loop};
use crate::ir::{Builder, Value, clone_blocks};

/// The loops must be in simplified and LCSSA form. Gives whether it changed any.
pub(crate) fn run(function: Value) -> bool {
    let mut changed = false;
    while Flow::of(function).loops().iter().any(|it| straighten(it).is_some()) {
        changed = true;
    }
    changed
}

/// Each `continue` brings its own copy of the constant to the latch.
fn constant(value: Value) -> Option<i64> {
    let copies = if value.is_phi() { value.operands() } else { vec![value] };
    copies.first()?.as_int().filter(|_| copies.iter().all(|&copy| copy == copies[0]))
}

/// Sends the latch to a copy of the header, which leaves.
fn straighten(this: &Loop) -> Option<()> {
    let (header, &[latch]) = (this.header, &this.latches[..]) else { return None };
    let (flag, then, otherwise) = header.terminator().as_branch().filter(|it| header.phis().contains(&it.0))?;
    let exit = if constant(flag.coming_from(latch)?)? == 0 { otherwise } else { then };
    if this.contains(exit) || latch == header || header.instructions().into_iter().any(Value::is_convergent) {
        return None;
    }
    let copy = clone_blocks(&[header], |from| from == latch);
    let last = copy.block(header);
    // The copy's phis take the values of the round that has ended, not its own.
    for phi in header.phis() {
        copy.value(phi).set_operand(0, phi.coming_from(latch)?);
    }
    for phi in exit.phis() {
        phi.add_incoming(copy.value(phi.coming_from(header)?), last);
    }
    last.terminator().erase();
    Builder::at_end(last).jump(exit);
    latch.redirect(header, last);
    header.forget_edge(latch);
    Some(())
}
