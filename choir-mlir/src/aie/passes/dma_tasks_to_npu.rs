//! Turns a task into writes of its descriptors, a start into a push to its channel's queue, and an await into a sync.

use crate::aie::descriptor::Descriptor;
use crate::aie::design::Design;
use crate::aie::host::{HostAddress, move_by_parameter};
use crate::aie::model::{Channel, Direction, Kind, Model};
use crate::aie::program::{Chain, Transfer, descriptor_id, layout, span};
use crate::aie::read::At;
use crate::aie::write::{insert_sync, queue_push};
use crate::ir::{Block, Op, ops_in, uses};
use choir_compiler::Result;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    let (model, mut tasks) = (design.model, Vec::new());
    for op in design.op.walk() {
        match op.name() {
            "aiex.dma_configure_task" => {
                design.require_registers(op)?;
                op.require_settled()?;
                op.blocks().into_iter().enumerate().try_for_each(|(index, block)| check_block(op, index, block))?;
                let chain = Chain::of_task(model, op)?;
                chain.transfers.iter().try_for_each(|transfer| write_descriptor(model, &chain, transfer))?;
                tasks.push(op);
                continue;
            }
            "aiex.dma_start_task" => push(model, op)?,
            "aiex.dma_await_task" => {
                let task = task_of(op)?;
                if !task.flag("issue_token") {
                    let error = op.fault("would wait for ever, since its task issues no token");
                    return Err(error.with(task.note("add `{issue_token = true}` here")));
                }
                insert_sync(task.channel(model)?, op);
            }
            "aiex.dma_free_task" => _ = task_of(op)?,
            _ => continue,
        }
        op.erase();
    }
    for task in tasks {
        if let Some((user, _)) = uses(task.output()).pop() {
            return Err(user.fault("uses a task, which can only be started, awaited or freed"));
        }
        task.erase();
    }
    Ok(())
}

/// The `aiex.dma_configure_task` that `user` starts, awaits or frees.
pub fn task_of(user: Op<'_>) -> Result<Op<'_>> {
    user.made_by(0, "aiex.dma_configure_task").map_err(|error| {
        let pass = match Op::defining(user.input(0)).map(Op::name) {
            Some("aiex.dma_configure_task_for") => "aie-substitute-shim-dma-allocations",
            Some("aiex.dma_start_bd_chain" | "aiex.dma_start_bd_chain_for") => "aie-materialize-bd-chains",
            None | Some("scf.for" | "scf.if" | "scf.index_switch") => "aie-unroll-runtime-sequence-loops",
            _ => return error,
        };
        user.fault_with("needs a task that has its tile and its descriptors", format!("run `{pass}` first"))
    })
}

fn check_block<'c>(task: Op<'c>, index: usize, block: Block<'c>) -> Result<()> {
    let mut ops = ops_in(block);
    ops.retain(|op| op.dialect() != "arith");
    let known = ["aie.dma_bd", "aie.dma_bd_packet", "aie.use_lock", "aie.next_bd", "aie.end"];
    if let Some(stray) = ops.iter().find(|op| !known.contains(&op.name())) {
        return Err(stray.fault_with("cannot be in a task", format!("a task holds {}", known.join(", "))));
    }
    let Some(&last) = ops.last() else { return Ok(()) };
    let transfers: Vec<_> = ops.iter().filter(|op| op.is("aie.dma_bd")).collect();
    match &transfers[..] {
        [_] => Ok(()),
        // A block that is branched to cannot be the first, so a ring needs one that only leads into it.
        [] if index == 0 && ops.len() == 1 && last.is("aie.next_bd") => Ok(()),
        [] => {
            let message = "Block ending in this terminator does not contain a required aie.dma_bd operation.";
            let error = last.error(message, "give the block a descriptor, or end the one before it with `aie.end`");
            Err(error.with(task.note("Error encountered while lowering this task")))
        }
        [_, extras @ ..] => {
            let error = last
                .fault_with("This block contains multiple BDs", "give each a block, and join them with `aie.next_bd`");
            Err(extras.iter().fold(error, |error, extra| error.with(extra.note("Extra `aie.dma_bd`"))))
        }
    }
}

fn write_descriptor<'c>(model: Model, chain: &Chain<'c>, transfer: &Transfer<'c>) -> Result<()> {
    let (task, channel, op) = (chain.start, chain.channel, transfer.op);
    let (id, (offset, length)) = (descriptor_id(model, channel, op)?, span(op)?);
    op.require(length >= 4, || {
        format!("Transfer size of {length} bytes falls below minimum hardware transfer unit of 4 bytes.")
    })?;
    let mut descriptor = transfer.descriptor(model, channel)?;
    if op.attribute("packet").is_none() && !transfer.block.iter().any(|op| op.is("aie.dma_bd_packet")) {
        descriptor.set_packet(task.packet("packet"));
    }
    lay_out(op, channel, length, &mut descriptor)?;
    let register = model.descriptor_register(channel.tile, id);
    let update = move_by_parameter(op, register)?;
    let patch = if let Ok(buffer) = op.made_by(0, "aie.buffer") {
        op.require(update.is_none(), || "has an `offset_parameter`, which moves only the host's addresses".into())?;
        transfer.aim(model, channel, buffer, &mut descriptor)?;
        None
    } else {
        let address = HostAddress::of(op.input(0), op)?;
        op.require(descriptor.kind() == Kind::Shim, || {
            format!("uses the host's memory, which {} cannot reach", channel.tile)
        })?;
        descriptor.set("buffer_offset", offset);
        Some(address.patch(offset, register, op)?)
    };
    descriptor.encode(0).at(op)?;
    descriptor.to_op(op, id).before(task);
    for step in patch.into_iter().chain(update) {
        step.before(task);
    }
    Ok(())
}

fn lay_out(op: Op<'_>, channel: Channel, length: i64, descriptor: &mut Descriptor) -> Result<()> {
    let layout = layout(op)?;
    op.require(layout.dimensions.len() <= 4, || {
        "At most four data layout transformation dimensions may be provided.".into()
    })?;
    if !layout.padding.is_empty() {
        op.require(descriptor.kind() == Kind::Memory, || "Padding is supported only on MemTiles.".into())?;
        op.require(channel.direction == Direction::Mm2s, || {
            "supports padding only for MM2S direction on MemTiles.".into()
        })?;
        let mismatch = "Mismatch number of dimensions between padding(s) and wrap(s) and stride(s).";
        op.require(layout.padding.len() <= layout.dimensions.len(), || mismatch.into())?;
    }
    if layout.dimensions.is_empty() {
        return Ok(());
    }
    layout.fill_for_sequence(descriptor, !layout.is_one_run() || !layout.padding.is_empty()).at(op)?;
    let walked = layout.elements(3).saturating_mul(layout.element_bytes);
    if walked != length {
        let message =
            format!("Buffer descriptor length does not match length of transfer: {length} bytes against {walked}");
        let note =
            op.note("the length is the product of the three inner sizes, with their padding; a fourth counts runs");
        return Err(op.fault(message).with(note));
    }
    Ok(())
}

fn push(model: Model, start: Op<'_>) -> Result<()> {
    let task = task_of(start)?;
    let Chain { channel, transfers, .. } = Chain::of_task(model, task)?;
    let first = transfers.first().ok_or_else(|| start.fault("starts a task that has no `aie.dma_bd`"))?;
    let id = descriptor_id(model, channel, first.op)?;
    queue_push(channel, id.into(), task.int("repeat_count"), task.flag("issue_token"), start).before(start);
    Ok(())
}
