//! The operations that become instructions or control packets.

use crate::aie::control_packet::{ControlPacket, READ};
use crate::aie::descriptor::{Descriptor, burst_code};
use crate::aie::design::Design;
use crate::aie::host::HostCopy;
use crate::aie::model::MAX_REPEATS;
use crate::aie::passes::decompose_large_dma_bd::recast_copy;
use crate::aie::read::{At, elements};
use crate::aie::registers::OFFSET_MASK;
use crate::aie::spelling;
use crate::aie::write::{Write, named_tile};
use crate::ir::{Op, ValueLike};
use choir_compiler::Result;

pub fn check<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    let model = design.model;
    let tile = || model.tile(op.int("column"), op.int("row")).at(op);
    match op.name() {
        "aiex.npu.dma_memcpy_nd" => copy(design, op),
        "aiex.npu.dma_wait" => {
            let known = design.names.get(&op.reference("symbol").unwrap_or_default()).is_some();
            op.require(known, || "couldn't find symbol in parent device".into())
        }
        "aiex.npu.writebd" => {
            Descriptor::from_op(model, op).and_then(|(descriptor, _)| descriptor.encode(0)).map(drop).at(op)
        }
        "aiex.npu.push_queue" => {
            let channel = model.channel(tile()?, op.int("direction"), op.int("channel")).at(op)?;
            model.check_descriptor(channel, op.int("bd_id")).at(op)?;
            op.at_most("repeat_count", MAX_REPEATS)
        }
        "aiex.npu.sync" => {
            tile()?;
            op.at_most("direction", 1)?;
            ["channel", "column_num", "row_num"].iter().try_for_each(|name| op.at_most(name, 255))
        }
        "aiex.npu.load_pdi" => op.at_most("id", u16::MAX.into()),
        "aiex.control_packet" => control_packet(design, op),
        name if Write::is_op(op) || name == "aiex.npu.update_from_scratchpad" => {
            let both = named_tile(design, op)?.is_some() && op.has("buffer");
            op.require(!both, || "names both a buffer and a tile".into())
        }
        _ => Ok(()),
    }
}

fn copy<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    let copy = HostCopy::read(op)?;
    let width = copy.layout.element_bytes;
    op.require(width <= 4, || "Maximum element bit width allowed is 32bits.".into())?;
    let tiny = elements(op.input(0).r#type()).is_some_and(|count| count.saturating_mul(width) < 4);
    op.require(!tiny, || "Minimum data transfer size required is 32bits.".into())?;
    burst_code(design.model, op.int("burst_length")).at(op)?;
    if design.model.is_first_generation() {
        return Ok(());
    }
    op.require(copy.offset % 4 == 0, || format!("Offset must be 4-byte-aligned. It is {} bytes", copy.offset))?;
    op.packet("packet").map_or(Ok(()), |packet| super::array::header(op, packet))?;
    // Until object FIFOs are lowered, the name is a FIFO's.
    let Some(allocation) = design.names.find(op, "metadata", "aie.shim_dma_allocation") else { return Ok(()) };
    let channel = allocation.channel(design.model)?;
    design.model.check_descriptor(channel, op.int("id")).at(op)?;
    let fits = copy.descriptor(design.model, channel).and_then(|descriptor| descriptor.encode(0).at(op));
    // mlir-aie has recast what is too large only since it has had the newer spelling.
    if fits.is_err() && recast_copy(design.model, &copy).is_some() && spelling::is_newer(design.op) {
        return Ok(());
    }
    fits.map(drop)
}

fn control_packet<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    let packet = ControlPacket::read(op);
    design.model.tile(packet.tile().column.into(), packet.tile().row.into()).at(op)?;
    op.at_most("opcode", 2)?;
    op.at_most("stream_id", 31)?;
    if op.int("opcode") == READ {
        op.require(packet.length > 0 && packet.data.is_empty(), || {
            "reads, so it needs a `length` and no `data`".into()
        })?;
    } else {
        let agrees = op.number("length").is_none_or(|length| length == packet.length as i64);
        op.require(packet.length > 0 && agrees, || "writes, so it needs `data`, as long as any `length`".into())?;
    }
    let last = (packet.address & OFFSET_MASK) as usize + 4 * (packet.length - 1);
    op.require(last <= OFFSET_MASK as usize, || format!("goes past {OFFSET_MASK:#x}, the last offset in a tile"))
}
