//! Gives each task that names a shim allocation that allocation's tile, channel and packet header.

use crate::aie::design::Design;
use crate::ir::{New, Op, replace_uses};
use choir_compiler::Result;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    for named in design.op.find("aiex.dma_configure_task_for") {
        let task = task_on_allocation(design, named)?.operands(&named.operands()).body_of(named).before(named);
        replace_uses(named.output(), task.output());
        named.erase();
    }
    Ok(())
}

/// A task, still without a body, on the allocation that `user` names.
pub fn task_on_allocation<'c>(design: &Design<'c>, user: Op<'c>) -> Result<New<'c>> {
    let (allocation, channel) = design.allocation(user, "alloc")?;
    let (tile, sequence) = (allocation.made_by(0, "aie.tile")?, user.inside("aie.runtime_sequence"));
    // An allocation, and so its tile, may be declared after the sequence.
    if let Some(sequence) = sequence.filter(|sequence| sequence.is_before(tile)) {
        tile.move_before(sequence);
    }
    let task = New::like(user, "aiex.dma_configure_task").operands(&[tile.output()]).gives_handle();
    let task = task.i32("direction", channel.direction as i64).i32("channel", channel.number);
    Ok(task.copy(allocation, &["packet"]).copy(user, &["issue_token", "repeat_count"]))
}
