//! Gives a counted loop one back edge, where `continue` or a last `if` has left it several.
//!
//! An iterator advances before the body, so the arms of such an `if` go straight to the header. LLVM would take them for
//! a loop inside a loop, and neither of those has a counter.

use crate::analysis::{Flow, Loop};
use crate::ir::{Builder, Value};

pub(crate) fn run(function: Value) {
    while let Some(forked) = Flow::of(function).loops().into_iter().find(is_counted_with_several_latches) {
        join_latches(&forked);
    }
}

/// Loops that really are nested, and only share their header, advance nothing on all of their back edges.
fn is_counted_with_several_latches(this: &Loop) -> bool {
    let advances = |phi: Value| {
        let next = phi.coming_from(this.latches[0]).filter(|&next| next != phi && this.defines(next));
        next.is_some() && this.latches.iter().all(|&latch| phi.coming_from(latch) == next)
    };
    this.latches.len() > 1 && (this.ends_by_flag() || this.header.phis().into_iter().any(advances))
}

fn join_latches(this: &Loop) {
    let joined = this.header.function().append_block();
    let b = Builder::at_end(joined);
    for phi in this.header.phis() {
        let next = b.phi(phi.ty());
        for (value, from) in phi.incoming().into_iter().filter(|edge| this.contains(edge.1)) {
            next.add_incoming(value, from);
        }
        phi.add_incoming(next, joined);
    }
    b.jump(this.header);
    for &latch in &this.latches {
        latch.redirect(this.header, joined);
        this.header.forget_edge(latch);
    }
}
