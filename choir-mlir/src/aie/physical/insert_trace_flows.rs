//! Sends each trace as packets to one channel of a shim, which writes them to a buffer of the host.
//!
//! A sequence sets the trace units up, starts that channel, and has the shim broadcast the start and the stop. The
//! channel is left running, since nothing says how much will come.

use super::fifos::taken_channels;
use crate::aie::descriptor::Descriptor;
use crate::aie::design::Design;
use crate::aie::host::HostAddress;
use crate::aie::model::{Channel, Direction, Tile};
use crate::aie::ports::Bundle;
use crate::aie::read::{At, bits, element_bytes, shape};
use crate::aie::trace::{BROADCAST_SOURCES, GENERATE_EVENT, Moment, TIMER_CONTROL, Trace, Unit};
use crate::aie::write::{insert_in_tile, queue_push};
use crate::ir::{New, Op, TypeExt, TypeLike, Value, ValueLike, memref_of, set_type};
use choir_compiler::Result;
use std::collections::{BTreeSet, HashMap};

const HOST_CONFIG: &str = "aie.trace.host_config";
const START_CONFIG: &str = "aie.trace.start_config";
/// Short bursts leave little behind in the shim when the sequence ends.
const BURST_BYTES: i64 = 64;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    let traces = design.op.children_named("aie.trace").into_iter().map(Trace::read).collect::<Result<Vec<_>>>()?;
    let hosts = design.op.find(HOST_CONFIG);
    if let Some(first) = traces.first() {
        design.require_registers(first.op)?;
        let missing = || first.op.fault_with("has nowhere to go", format!("put an `{HOST_CONFIG}` in a sequence"));
        let channel = choose_channel(design, *hosts.first().ok_or_else(missing)?)?;
        let ids = packet_ids(&traces)?;
        for (trace, id) in traces.iter().zip(&ids) {
            add_flow(design, trace, *id, channel);
        }
        for sequence in design.sequences() {
            instrument(design, sequence, &traces, &ids, channel)?;
        }
    }
    if let Some(start) = design.op.find(START_CONFIG).first() {
        return Err(start.fault("names no `aie.trace` of this device"));
    }
    hosts.into_iter().for_each(Op::erase);
    traces.into_iter().for_each(|trace| design.names.erase(trace.op));
    Ok(())
}

/// On the shim that the design names, or else on the nearest that has one free.
fn choose_channel<'c>(design: &Design<'c>, host: Op<'c>) -> Result<Channel> {
    let model = design.model;
    let wanted = model.tile(host.int("egress_shim_col"), 0).at(host)?;
    let mut shims: Vec<_> = model.tiles().filter(|tile| tile.row == 0 && model.has_dma(*tile)).collect();
    shims.sort_by_key(|shim| shim.column.abs_diff(wanted.column));
    let taken = taken_channels(design)?;
    let channels = |tile| [1, 0].map(|number| Channel { tile, direction: Direction::S2mm, number });
    shims.into_iter().flat_map(channels).find(|channel| !taken.contains(channel)).ok_or_else(|| {
        host.fault_with("finds no S2MM channels available on any shim", "join two outputs, or use a larger device")
    })
}

/// Those that are not given go by the tiles' order, so that they do not depend on the text's.
fn packet_ids(traces: &[Trace<'_>]) -> Result<Vec<i64>> {
    let mut ids: Vec<_> = traces.iter().map(|trace| trace.packet.and_then(|packet| packet.number("id"))).collect();
    let mut units = HashMap::new();
    let mut owners = HashMap::new();
    for (trace, id) in traces.iter().zip(&ids) {
        if let Some(other) = units.insert((trace.tile, trace.unit), trace.op) {
            let error = trace.op.error(format!("{} is traced more than once on the same trace unit", trace.tile), "");
            return Err(error.with(other.note("the other")));
        } else if let Some(id) = id
            && let Some(other) = owners.insert(*id, trace.op)
        {
            let error = trace.op.error(format!("trace packet id {id} is already used by another trace"), "");
            return Err(error.with(other.note("the other")));
        }
    }
    let mut open: Vec<_> = (0..traces.len()).filter(|index| ids[*index].is_none()).collect();
    open.sort_by_key(|index| traces[*index].tile);
    let mut free = (1..32).filter(|id| !owners.contains_key(id));
    for index in open {
        ids[index] =
            Some(free.next().ok_or_else(|| traces[index].op.fault("needs a packet id, and all 31 are taken"))?);
    }
    Ok(ids.into_iter().flatten().collect())
}

fn add_flow<'c>(design: &mut Design<'c>, trace: &Trace<'c>, id: i64, channel: Channel) {
    let new = |name| New::like(trace.op, name);
    let flow = new("aie.packet_flow").signless("ID", 8, id).flag("keep_pkt_header", true).body().into_body(design.op);
    let source = ("aie.packet_source", trace.tile, Bundle::Trace.port((trace.unit == Unit::CoreMemory).into()));
    for (name, tile, port) in [source, ("aie.packet_dest", channel.tile, Bundle::Dma.port(channel.number))] {
        new(name).operands(&[design.tile(tile, trace.op).output()]).port("bundle", "channel", port).into_body(flow);
    }
}

fn instrument<'c>(
    design: &Design<'c>,
    sequence: Op<'c>,
    traces: &[Trace<'c>],
    ids: &[i64],
    channel: Channel,
) -> Result<()> {
    let starts = sequence.find(START_CONFIG);
    let host = match (&sequence.find(HOST_CONFIG)[..], starts.first()) {
        ([], None) => return Ok(()),
        ([], Some(start)) => return Err(start.fault(format!("needs an `{HOST_CONFIG}` in its sequence"))),
        ([host], _) => *host,
        ([_, second, ..], _) => return Err(second.fault("is the second of its sequence")),
    };
    let mut started = Vec::new();
    for &start in &starts {
        let index = traces.iter().position(|trace| trace.op.symbol() == start.reference("trace_config"));
        let index = index.ok_or_else(|| start.fault("names no `aie.trace` of this device"))?;
        for (address, value) in traces[index].writes(design.model, ids[index], channel.tile)? {
            insert_in_tile(traces[index].tile, address, value, start);
        }
        started.push(&traces[index]);
    }
    let last = starts.last().and_then(|start| start.ancestors().find(|op| op.parent() == Some(sequence)));
    let anchor = || New::like(host, "aie.end");
    let begin = anchor().after(last.unwrap_or(host));
    let end = anchor().append(sequence.blocks()[0]);
    receive(design, sequence, host, channel, begin)?;
    for (moment, place) in [(Moment::Start, begin), (Moment::Stop, end)] {
        broadcast(&started, moment, channel.tile, place)?;
        place.erase();
    }
    starts.into_iter().for_each(Op::erase);
    Ok(())
}

/// Starts the channel, before `place`, on the highest descriptor that the sequence does not name.
fn receive<'c>(design: &Design<'c>, sequence: Op<'c>, host: Op<'c>, channel: Channel, place: Op<'c>) -> Result<()> {
    let model = design.model;
    let on_shim = |op: &Op<'c>| match op.name() {
        "aiex.npu.dma_memcpy_nd" => design.allocation(*op, "metadata").is_ok_and(|(_, its)| its.tile == channel.tile),
        "aiex.npu.writebd" => (op.int("column"), op.int("row")) == (channel.tile.column.into(), 0),
        name => name == "aie.dma_bd" && op.inside("aie.mem").or(op.inside("aie.memtile_dma")).is_none(),
    };
    let named = design.op.walk().into_iter().filter(on_shim).filter_map(|op| op.number("bd_id").or(op.number("id")));
    let named: BTreeSet<_> = named.collect();
    let id = model.descriptors_of(channel).rfind(|id| !named.contains(&i64::from(*id)));
    let id =
        id.ok_or_else(|| host.fault(format!("needs a BD on {}, and the sequence names them all", channel.tile)))?;

    let mut descriptor = Descriptor::new(model, channel.tile);
    descriptor.set("buffer_length", host.int("buffer_size") / 4);
    descriptor.burst = BURST_BYTES;
    descriptor.to_op(host, id).before(place);
    buffer(sequence, host)?.patch(0, model.descriptor_register(channel.tile, id), host)?.before(place);
    queue_push(channel, id.into(), 0, false, host).before(place);
    Ok(())
}

/// A new last argument, or more room at the end of the last.
fn buffer<'c>(sequence: Op<'c>, host: Op<'c>) -> Result<HostAddress> {
    let size = host.int("buffer_size");
    let buffers: Vec<_> = sequence.arguments().into_iter().filter(|value| value.r#type().is_shaped()).collect();
    if !host.flag("reuse_output_buffer") {
        sequence.add_argument(&format!("memref<{size}xi8>"));
        return Ok(HostAddress { argument: buffers.len(), bytes: 0 });
    }
    let last = buffers.last().and_then(|last| Some((*last, bits(last.r#type())? / 8)));
    let (last, bytes) = last.ok_or_else(|| host.fault("has `reuse_output_buffer`, but no buffer of a fixed size"))?;
    let width = element_bytes(last).at(host)?;
    lengthen(last, (bytes.saturating_add(size) - 1) / width + 1, sequence.children()[0]);
    Ok(HostAddress { argument: buffers.len() - 1, bytes })
}

/// Makes an argument a row of so many elements, so that a launch must give room for the trace too.
fn lengthen<'c>(argument: Value<'c>, elements: i64, top: Op<'c>) {
    let old = argument.r#type();
    let sizes = shape(old).and_then(|(_, sizes)| sizes).unwrap_or_default();
    let strides: Vec<i64> = (1..=sizes.len()).map(|inner| sizes[inner..].iter().product()).collect();
    set_type(argument, memref_of(old.element(), &[elements], old.space()), |old| {
        let view = New::like(top, "memref.reinterpret_cast").segments(&[&[argument], &[], &[], &[]]);
        let view = view.i64s("static_offsets", &[0]).i64s("static_sizes", &sizes).i64s("static_strides", &strides);
        view.gives(old).before(top).output()
    });
}

/// Raises the shim's event for this moment, and sends it on each broadcast channel that a trace listens to.
fn broadcast<'c>(traces: &[&Trace<'c>], moment: Moment, shim: Tile, place: Op<'c>) -> Result<()> {
    let triggers = traces.iter().map(|trace| trace.trigger(moment)).collect::<Result<Vec<_>>>()?;
    let channels: BTreeSet<_> = triggers.iter().filter_map(|trigger| trigger.number("broadcast")).collect();
    if channels.is_empty() {
        return Ok(());
    }
    let write = |offset, value| insert_in_tile(shim, Unit::Shim.register(shim, offset), value, place);
    let event = moment.shim_event();
    if moment == Moment::Start {
        write(TIMER_CONTROL, event << 8);
    }
    channels.into_iter().for_each(|channel| write(BROADCAST_SOURCES + 4 * channel as u32, event));
    write(GENERATE_EVENT, event);
    Ok(())
}
