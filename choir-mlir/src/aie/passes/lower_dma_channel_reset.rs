//! Turns each reset of a DMA channel into a pulse of its reset bit. That of an object FIFO also starts the FIFO again.

use crate::aie::design::Design;
use crate::aie::fifo::Rearming;
use crate::aie::write::{insert_reset, queue_push};
use crate::ir::{New, Op};
use choir_compiler::Result;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    let model = design.model;
    for op in design.op.find("aiex.dma_channel_reset") {
        insert_reset(model.control_register(op.channel(model)?), op);
        op.erase();
    }
    for op in design.op.find("aiex.dma_channel_reset_for") {
        rearm(design, op)?;
        op.erase();
    }
    design.op.children_named(Rearming::NAME).into_iter().for_each(|binding| design.names.erase(binding));
    Ok(())
}

/// The locks are set while the channels stand still.
fn rearm<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    let binding = design.names.find(op, "objfifo", Rearming::NAME);
    let binding = binding.ok_or_else(|| op.fault_with("names an object FIFO", "lower object FIFOs first"))?;
    let Rearming { channels, locks } = Rearming::read(binding)?;
    let (Some(ids), Some(repeats)) = (binding.integers("head_bd_ids"), binding.integers("repeat_counts")) else {
        return Err(op.fault_with("names a binding that has no head_bd_ids/repeat_counts", "run `aie-assign-bd-ids`"));
    };
    for channel in &channels {
        insert_reset(design.model.control_register(*channel), op);
    }
    for (lock, value) in locks {
        New::like(op, "aiex.set_lock").operands(&[lock.output()]).i32("value", value).before(op);
    }
    for ((channel, id), repeats) in channels.into_iter().zip(ids).zip(repeats) {
        queue_push(channel, id, repeats, false, op).before(op);
    }
    Ok(())
}
