//! Gives each descriptor of a tile's DMA program the lowest free id that its channel can run.

use crate::aie::design::Design;
use crate::aie::fifo::Rearming;
use crate::aie::program::{Chain, HOLDERS, Transfer};
use crate::ir::Op;
use choir_compiler::Result;
use melior::ir::attribute::DenseI32ArrayAttribute;
use std::collections::HashSet;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    let (model, mut chains) = (design.model, Vec::new());
    for holder in design.op.children().into_iter().filter(|op| HOLDERS.contains(&op.name())) {
        chains.extend(Chain::all(model, holder)?);
    }
    let all = || chains.iter().flat_map(|chain| chain.transfers.iter().map(|transfer| (chain.channel, transfer)));
    let mut taken: HashSet<_> =
        all().filter_map(|(channel, transfer)| Some((channel.tile, transfer.op.number("bd_id")? as u32))).collect();
    for (channel, &Transfer { op, .. }) in all().filter(|(_, transfer)| transfer.op.number("bd_id").is_none()) {
        let ids = model.descriptors_of(channel);
        let id = ids.clone().find(|id| taken.insert((channel.tile, *id))).ok_or_else(|| {
            let rivals = all().filter(|(other, _)| other.tile == channel.tile && model.descriptors_of(*other) == ids);
            let (need, limit) = (rivals.count(), ids.len());
            let message = format!("finds no BD: {channel} and those that share its BDs need {need}, and have {limit}");
            op.fault_with(message, "lower the depth or the repeat count of an object FIFO")
        })?;
        op.set_i32("bd_id", id);
    }
    for (_, &Transfer { op, next, .. }) in all() {
        if let (Some(next), None) = (next, op.number("next_bd_id")) {
            op.set_i32("next_bd_id", next.int("bd_id"));
        }
    }
    design.op.children_named(Rearming::NAME).into_iter().try_for_each(|binding| note_starts(binding, &chains))
}

/// Tells a FIFO's binding how each of its channels is started, unless it says so itself.
fn note_starts<'c>(binding: Op<'c>, chains: &[Chain<'c>]) -> Result<()> {
    let chain_of = |channel| chains.iter().find(|chain| chain.channel == channel && !chain.transfers.is_empty());
    let found: Option<Vec<_>> = Rearming::read(binding)?.channels.into_iter().map(chain_of).collect();
    let Some(found) = found.filter(|_| !binding.has("head_bd_ids")) else { return Ok(()) };
    let ids: Vec<_> = found.iter().map(|chain| chain.transfers[0].op.int("bd_id") as i32).collect();
    let repeats: Vec<_> = found.iter().map(|chain| chain.start.int("repeat_count") as i32).collect();
    for (name, numbers) in [("head_bd_ids", ids), ("repeat_counts", repeats)] {
        binding.set(name, binding.context().attribute(|context| DenseI32ArrayAttribute::new(context, &numbers).into()));
    }
    Ok(())
}
