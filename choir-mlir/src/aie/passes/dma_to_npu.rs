//! Reduces transfers, descriptors, queue pushes, waits and writes to named buffers to what the instruction stream has.

use crate::aie::build::set_word;
use crate::aie::descriptor::Descriptor;
use crate::aie::design::Design;
use crate::aie::host::{HostAddress, HostCopy, move_by_parameter};
use crate::aie::model::{Channel, Direction};
use crate::aie::read::At;
use crate::aie::registers::{CONTROLLER_ID_MASK, task};
use crate::aie::spelling;
use crate::aie::write::{Write, insert_in_tile, insert_sync};
use crate::ir::Op;
use choir_compiler::Result;

/// The AXI cache setting of transfers to and from the host's buffers.
const HOST_CACHE: u32 = 2;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    for op in design.op.walk() {
        // MLIR's conversions follow a cause with these words, and users' tests expect them.
        let illegal = || {
            op.consequence(format!("failed to legalize operation '{}' that was explicitly marked illegal", op.name()))
        };
        lower(design, op).map_err(|cause| cause.with(illegal()))?;
    }
    Ok(())
}

fn lower<'c>(design: &mut Design<'c>, op: Op<'c>) -> Result<()> {
    let model = design.model;
    match op.name() {
        "aiex.npu.dma_memcpy_nd" => copy(design, op)?,
        "aiex.npu.dma_wait" => insert_sync(design.allocation(op, "symbol")?.1, op),
        "aiex.npu.writebd" => {
            let (descriptor, id) = Descriptor::from_op(model, op).at(op)?;
            write_descriptor(design, &descriptor, id, op)?;
        }
        "aiex.npu.push_queue" => {
            design.require_registers(op)?;
            op.require_settled()?;
            let tile = model.tile(op.int("column"), op.int("row")).at(op)?;
            let channel = model.channel(tile, op.int("direction"), op.int("channel")).at(op)?;
            push(design, channel, op.int("bd_id") as u32, op.int("repeat_count") as u32, op.flag("issue_token"), op);
        }
        "aiex.npu.rtp_write" => {
            op.require_settled()?;
            let (tile, offset) = design.buffer_word(op, op.int("index"), 1)?;
            insert_in_tile(tile, offset, op.int("value") as u32, op);
        }
        _ if Write::is_op(op) && op.has("buffer") => {
            let address = Write::from_op(design, op)?.address();
            op.unset("buffer");
            spelling::fold(op);
            // As with the other cases, nothing is kept that the instruction has no use for.
            let undeclared: Vec<_> =
                op.attributes().map(|(name, _)| name).filter(|name| op.has_undeclared(name)).collect();
            undeclared.into_iter().for_each(|name| op.unset(name));
            set_word(op, "address", address);
            return Ok(());
        }
        _ => return Ok(()),
    }
    op.erase();
    Ok(())
}

fn copy<'c>(design: &mut Design<'c>, op: Op<'c>) -> Result<()> {
    let (model, copy, (allocation, channel)) = (design.model, HostCopy::read(op)?, design.allocation(op, "metadata")?);
    let (id, sends) = (model.check_descriptor(channel, op.int("id")).at(op)?, channel.direction == Direction::Mm2s);
    let mut descriptor = copy.descriptor(model, channel)?;
    if sends && op.attribute("packet").is_none() {
        descriptor.set_packet(allocation.packet("packet"));
    }
    write_descriptor(design, &descriptor, id, op)?;
    let register = model.descriptor_register(channel.tile, id);
    HostAddress::of(op.input(0), op)?.patch(copy.offset, register, op)?.before(op);
    if let Some(update) = move_by_parameter(op, register)? {
        update.before(op);
    }
    // The host needs to know when its results have arrived.
    push(design, channel, id, copy.layout.dimension(3).size as u32 - 1, op.flag("issue_token") || !sends, op);
    Ok(())
}

fn write_descriptor<'c>(design: &mut Design<'c>, descriptor: &Descriptor, id: u32, place: Op<'c>) -> Result<()> {
    let address = design.model.descriptor_register(descriptor.tile, id);
    Write::Block { address, words: descriptor.encode(HOST_CACHE).at(place)? }.insert(design, place);
    Ok(())
}

fn push<'c>(design: &mut Design<'c>, channel: Channel, id: u32, repeats: u32, token: bool, place: Op<'c>) {
    let model = design.model;
    if let Some([_, controller]) = design.controller(channel.tile).filter(|_| token) {
        let (address, value) = (model.control_register(channel), (controller as u32) << 8);
        Write::Masked { address, mask: CONTROLLER_ID_MASK, value }.insert(design, place);
    }
    Write::Word { address: model.queue_register(channel), value: task(id, repeats, token) }.insert(design, place);
}
