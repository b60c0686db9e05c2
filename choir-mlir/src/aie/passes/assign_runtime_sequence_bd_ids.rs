//! Numbers the descriptors of tasks, in one walk through each sequence. An await or a free gives a task's ids back.

use super::dma_tasks_to_npu::task_of;
use crate::aie::design::Design;
use crate::aie::model::{Model, Tile};
use crate::aie::program::HOLDERS;
use crate::aie::read::At;
use crate::ir::Op;
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};

/// For each descriptor, the task or the DMA program that set it last.
#[derive(Clone, Default)]
struct Owners<'c> {
    last: HashMap<(Tile, i64), Op<'c>>,
    /// The ids of the tasks that have given theirs back.
    finished: HashSet<usize>,
    /// When each task was freed with no wait, if it was. Its transfers may still be running.
    freed: HashMap<usize, usize>,
    /// What the sequence sets without a task. Nothing says when those are free again, so they are handed out last.
    set_directly: HashSet<(Tile, i64)>,
}

/// With `rests_freed`, the ids of a task that was freed with no wait are handed out as late as can be.
pub fn run(design: &mut Design<'_>, rests_freed: bool) -> Result<()> {
    let mut at_start = Owners::default();
    for holder in design.op.children().into_iter().filter(|op| HOLDERS.contains(&op.name())) {
        let tile = holder.tile()?;
        at_start.last.extend(ids(holder).map(|id| ((tile, id), holder)));
    }
    for sequence in design.sequences() {
        let set_directly = sequence.walk().into_iter().filter_map(|op| descriptor_set_by(design, op)).collect();
        let mut owners = Owners { set_directly, ..at_start.clone() };
        for (time, op) in sequence.walk().into_iter().enumerate() {
            match op.name() {
                "aiex.dma_configure_task" => owners.assign(design.model, op)?,
                "aiex.dma_start_task" => owners.start(op)?,
                "aiex.dma_await_task" => _ = owners.finished.insert(task_of(op)?.id()),
                "aiex.dma_free_task" => {
                    let task = task_of(op)?.id();
                    if owners.finished.insert(task) && rests_freed {
                        owners.freed.insert(task, time);
                    }
                    op.erase();
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn descriptor_set_by<'c>(design: &Design<'c>, op: Op<'c>) -> Option<(Tile, i64)> {
    match op.name() {
        "aiex.npu.dma_memcpy_nd" => Some((design.allocation(op, "metadata").ok()?.1.tile, op.int("id"))),
        "aiex.npu.writebd" => Some((design.model.tile(op.int("column"), op.int("row")).ok()?, op.int("bd_id"))),
        _ => None,
    }
}

fn ids(owner: Op<'_>) -> impl Iterator<Item = i64> {
    owner.find("aie.dma_bd").into_iter().filter_map(|transfer| transfer.number("bd_id"))
}

impl<'c> Owners<'c> {
    fn user(&self, tile: Tile, id: i64) -> Option<Op<'c>> {
        self.last.get(&(tile, id)).copied().filter(|owner| !self.finished.contains(&owner.id()))
    }

    fn assign(&mut self, model: Model, task: Op<'c>) -> Result<()> {
        let channel = task.channel(model)?;
        let tile = channel.tile;
        let (given, open): (Vec<_>, _) =
            task.find("aie.dma_bd").into_iter().partition(|op| op.number("bd_id").is_some());
        let help = "await or free an earlier task, with `aiex.dma_await_task` or `aiex.dma_free_task`";
        for transfer in given {
            let id = model.check_descriptor(channel, transfer.int("bd_id")).at(transfer)?.into();
            // An id that is given may replace one of the device's own descriptors.
            if self.user(tile, id).is_some_and(|user| user.is("aiex.dma_configure_task")) {
                return Err(task.fault_with(format!("Specified buffer descriptor ID {id} is already in use."), help));
            }
            self.last.insert((tile, id), task);
        }
        for transfer in open {
            let all = model.descriptors_of(channel);
            let exhausted = format!("Allocator exhausted available buffer descriptor IDs: {channel} has {}", all.len());
            let free = all.map(i64::from).filter(|id| self.user(tile, *id).is_none());
            let freed_at = |id| self.freed.get(&self.last.get(&(tile, id))?.id());
            let id = free.min_by_key(|id| (self.set_directly.contains(&(tile, *id)), freed_at(*id)));
            let id = id.ok_or_else(|| task.fault_with(exhausted, help))?;
            transfer.set_i32("bd_id", id);
            self.last.insert((tile, id), task);
        }
        Ok(())
    }

    /// A task can run again as long as no other has taken its descriptors.
    fn start(&mut self, start: Op<'c>) -> Result<()> {
        let task = task_of(start)?;
        let tile = task.tile()?;
        if let Some((id, other)) =
            ids(task).filter_map(|id| Some((id, *self.last.get(&(tile, id))?))).find(|(_, last)| *last != task)
        {
            let error = start
                .fault_with(format!("starts a task whose BD {id} was given back and reused"), "configure it again");
            return Err(error.with(other.note("reused here")));
        }
        self.finished.remove(&task.id());
        Ok(())
    }
}
