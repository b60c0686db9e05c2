//! The loop over groups of threads. It lies around the loop over threads, which keeps those that no whole group takes.

use super::control::{self, GroupEdges};
use super::forms::Plan;
use super::nest::{Nest, on_edge};
use crate::backend::cpu::loop_marks;
use crate::ir::{Builder, Module, Predicate::*, Value};
use std::collections::HashMap;

/// Each of `plans` takes over where the one before it gives up, or finds too few threads left.
pub(super) fn emit(module: &Module<'_>, nest: &Nest<'_>, plans: &[Plan<'_>]) {
    let function = nest.latch.function();
    let setup = Builder::before(function.entry_block().start());
    let results: HashMap<Value, Value> =
        nest.exit.phis().into_iter().map(|phi| (phi, setup.alloca(phi.ty()))).collect();
    let [group, onwards, done] = [(); 3].map(|()| function.append_block());
    let next = Builder::at_end(onwards).phi(nest.index.ty());
    let b = Builder::at_end(group);
    let first = b.phi(nest.index.ty());
    let mut end = first;
    for (at, plan) in plans.iter().enumerate() {
        let count = i64::from(plan.strides.lanes);
        let [whole, giving_up] = [(); 2].map(|()| function.append_block());
        end = b.add_exact(first, first.ty().constant(count));
        let mut fits = b.compare(LLVMIntULE, end, nest.width);
        if at + 1 < plans.len() {
            // Strides count on each group's starting at a multiple of its lanes.
            fits = b.and(fits, b.compare(LLVMIntEQ, b.and(first, first.ty().constant(count - 1)), first.ty().zero()));
        } else if nest.known_width.is_some_and(|width| width % count == 0) {
            fits = b.bool(true);
        }
        b.branch(fits, whole, giving_up);
        let edges = GroupEdges { start: whole, giving_up, finished: onwards };
        next.add_incoming(end, control::emit(module, plan, first, &results, edges));
        b.move_to(giving_up);
    }

    let last = b.intrinsic("llvm.umin", &[end.ty()], &[end, nest.width]);
    nest.index.add_incoming(first, b.block());
    b.jump(nest.threads.header);
    let back_edge = nest.latch.terminator();
    let following = nest.index.coming_from(nest.latch).expect("the index is a phi of the loop's header");
    back_edge.set_condition(Builder::before(back_edge).compare(LLVMIntULT, following, last));
    loop_marks::set_fallback(back_edge);
    b.move_to(function.append_block());
    on_edge(nest.latch, nest.exit).for_each(|(phi, value)| _ = b.store(value, results[&phi]));
    nest.latch.redirect(nest.exit, b.block());
    next.add_incoming(end, b.block());
    b.jump(onwards);

    b.move_to(onwards);
    loop_marks::set_in_lanes(b.branch(b.compare(LLVMIntULT, next, nest.width), group, done));
    first.add_incoming(first.ty().zero(), nest.preheader);
    first.add_incoming(next, onwards);
    b.move_to(done);
    nest.exit.phis().into_iter().for_each(|phi| phi.add_incoming(b.load(phi.ty(), results[&phi]), done));
    b.jump(nest.exit);
    nest.preheader.redirect(nest.threads.header, group);
    nest.threads.header.forget_edge(nest.preheader);
    nest.exit.forget_edge(nest.latch);
}
