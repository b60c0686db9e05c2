//! Keeps a FIFO's channels and locks together for the sequences that reset it, since the FIFO itself goes.

use super::plan::{EndId, Plan};
use super::pool::{Locks, Pool};
use crate::aie::design::Design;
use crate::aie::fifo::{Fifo, Rearming};
use crate::aie::model::{Channel, Kind};
use crate::ir::{New, Op};
use choir_compiler::Result;
use std::collections::HashMap;

pub fn bind<'c>(
    design: &mut Design<'c>,
    fifo: &Fifo<'c>,
    plan: &Plan<'c>,
    pools: &[Pool<'c>],
    streams: &HashMap<EndId, Channel>,
) -> Result<()> {
    let mut resets = design.op.find("aiex.dma_channel_reset_for");
    resets.retain(|reset| reset.reference("objfifo") == fifo.op.symbol());
    let Some(first) = resets.first() else { return Ok(()) };
    let mut channels = Vec::new();
    let mut locks: Vec<Op<'c>> = Vec::new();
    // A shim's channel cannot be reset, and the sequence starts it anyway.
    for (index, _) in fifo.ends().enumerate().filter(|(_, end)| design.model.kind(end.tile) != Kind::Shim) {
        let Some(share) = plan.shares.get(&(fifo.op.id(), index)) else { continue };
        channels.extend(streams.get(&(fifo.op.id(), index)).copied());
        if let Locks::Counts(pairs) = &pools[share.pool].locks {
            let own = share.segment.map_or(&pairs[..], |segment| &pairs[segment..=segment]);
            let new: Vec<_> = own.iter().flatten().filter(|lock| !locks.contains(lock)).collect();
            locks.extend(new);
        }
    }
    first.require(!channels.is_empty() || !locks.is_empty(), || {
        "names a FIFO with no channel or lock to reset".into()
    })?;

    let name = design.names.unique(&format!("{}_rearm", fifo.op.symbol().unwrap_or_default()));
    let tiles: Vec<_> = channels.iter().map(|channel| design.tile(channel.tile, fifo.op).output()).collect();
    let handles: Vec<_> = locks.iter().map(|lock| lock.output()).collect();
    let binding = New::like(fifo.op, Rearming::NAME)
        .segments(&[&tiles, &handles])
        .string("sym_name", &name)
        .i32s("channel_dirs", &Vec::from_iter(channels.iter().map(|channel| channel.direction as i32)))
        .i32s("channel_indices", &Vec::from_iter(channels.iter().map(|channel| channel.number as i32)))
        .i32s("lock_inits", &Vec::from_iter(locks.iter().map(|lock| lock.int("init") as i32)));
    design.names.insert(binding.into_body(design.op));
    resets.iter().for_each(|reset| reset.set_reference("objfifo", &name));
    Ok(())
}
