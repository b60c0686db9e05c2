//! Lets lanes go round a loop without a mask for as long as all of them stay, as those of a grid-stride loop do until
//! their last round.
//!
//! The loop goes round only on a test that [`super::forms::Form::Unanimous`] makes the same for all lanes. Those that
//! would have stayed then go on in a copy. For one thread alone, nothing changes.

use super::forms::{Form, Plan};
use crate::analysis::Loop;
use crate::ir::{Builder, Value, clone_blocks};
use crate::optimise::version_loops;
use crate::symbols::SETTLE;

/// The masks of a longer loop are a small part of its cost.
const MOST_INSTRUCTIONS: usize = 80;

/// Gives whether it has changed a loop. The plan is then out of date.
pub(super) fn run(plan: &Plan<'_>) -> bool {
    let Plan { nest, strides, .. } = plan;
    let gains = |this: &&&Loop| {
        let leaving = this.blocks.iter().filter(|&&it| nest.successors(it).into_iter().any(|to| !this.contains(to)));
        let entering = nest.blocks.iter().filter(|it| !this.contains(**it) && it.successors().contains(&this.header));
        leaving.eq(&this.latches)
            && this.latches[0].terminator().as_branch().is_some_and(|branch| branch.0.callee_name() != SETTLE)
            && !strides.is_full(this.header)
            && entering.map(|&it| strides.is_full(it) && it.successors().len() == 1).eq([true])
            && !nest.inner.iter().any(|other| this.encloses(other))
            && this.instructions().count() <= MOST_INSTRUCTIONS
            && this.instructions().any(|it| matches!(plan.forms[&it], Form::Consecutive { .. }))
            && version_loops::is_closed(this)
    };
    nest.inner.iter().find(gains).and_then(|this| peel(this)).is_some()
}

fn peel(this: &Loop) -> Option<()> {
    let (latch, header) = (this.latches[0], this.header);
    let back_edge = latch.terminator();
    let (test, then, otherwise) = back_edge.as_branch()?;
    let exit = if then == header { otherwise } else { then };
    let copy = clone_blocks(&this.blocks, |_| false);
    version_loops::share_exits(this, &copy);
    let [parting, going_on] = [(); 2].map(|()| latch.function().append_block());

    let b = Builder::before(back_edge);
    let stays = if then == header { test } else { b.not(test) };
    b.branch(version_loops::unmovable(&b, stays), header, parting);
    back_edge.erase();

    b.move_to(parting);
    let as_left = |value: Value| {
        let phi = b.phi(value.ty());
        phi.add_incoming(value, latch);
        phi
    };
    for phi in header.phis() {
        copy.value(phi).add_incoming(as_left(phi.coming_from(latch)?), going_on);
    }
    for phi in exit.phis() {
        phi.add_incoming(as_left(phi.coming_from(latch)?), parting);
    }
    b.branch(as_left(stays), going_on, exit);
    b.move_to(going_on);
    b.jump(copy.block(header));
    exit.forget_edge(latch);
    Some(())
}
