//! Joins pools by streams: a DMA channel and a chain of descriptors at each end, and the flows between.

use super::plan::{EndId, Plan, Share};
use super::pool::{Pool, Turn};
use crate::aie::build::{block_before, layout_attribute, packet_header};
use crate::aie::design::Design;
use crate::aie::fifo::{Fifo, FifoEnd};
use crate::aie::model::{Channel, Direction, Kind, Tile};
use crate::aie::ports::{Bundle, Port};
use crate::aie::program::{Chain, HOLDERS};
use crate::aie::read::{At, elements};
use crate::ir::{New, Op, ValueLike};
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// A memory tile's channels from this one on cannot reach its neighbours.
const LOCAL_CHANNELS: u32 = 4;
const PACKET_IDS: i64 = 32;

/// One end of a stream.
struct Mouth<'a, 'c> {
    fifo: &'a Fifo<'c>,
    end: &'a FifoEnd<'c>,
    channel: Channel,
    packet: Option<i64>,
}

/// It gives the channel of each end that has a stream.
pub fn connect<'c>(
    design: &mut Design<'c>,
    fifos: &[Fifo<'c>],
    plan: &Plan<'c>,
    pools: &[Pool<'c>],
    in_packets: bool,
) -> Result<HashMap<EndId, Channel>> {
    let streamed: Vec<_> = fifos.iter().filter(|fifo| !plan.shared.contains(&fifo.op.id())).collect();
    let spills = |end| plan.shares.get(&end).is_some_and(|it| pools[it.pool].spills);
    let descriptors = |end: EndId| {
        let (share, sends) = (plan.shares.get(&end)?, end.1 == 0);
        let wanted = &plan.pools[share.pool];
        let each = share.segment.map_or(wanted.segments.len(), |_| 1) * if sends { wanted.repeats as usize } else { 1 };
        Some(pools[share.pool].buffers.len() * each)
    };
    let channels = choose_channels(design, &streamed, spills, |end| descriptors(end).unwrap_or(0))?;
    let used_ids: HashSet<i64> = design.op.find("aie.packet_flow").into_iter().map(|flow| flow.int("ID")).collect();
    let (mut free_ids, mut allocations) = ((0..PACKET_IDS).filter(|id| !used_ids.contains(id)), HashMap::new());
    let mut chains = Vec::new();
    for fifo in streamed {
        let no_id = || fifo.op.fault(format!("needs a packet id, and all {PACKET_IDS} are taken"));
        let packet = in_packets.then(|| free_ids.next().ok_or_else(no_id)).transpose()?;
        let mouth = |(index, end)| Mouth { fifo, end, channel: channels[&(fifo.op.id(), index)], packet };
        let mouths: Vec<_> = fifo.ends().enumerate().map(mouth).collect();
        add_flows(design, &mouths);
        for (index, mouth) in mouths.into_iter().enumerate() {
            if design.model.kind(mouth.end.tile) == Kind::Shim {
                let allocation = add_allocation(design, &mouth);
                allocations.entry(fifo.op.symbol().unwrap_or_default()).or_insert(allocation);
            }
            chains.extend(plan.shares.get(&(fifo.op.id(), index)).map(|share| (mouth, *share)));
        }
    }
    // Each chain goes before those that its tile has.
    for (mouth, share) in chains.iter().rev() {
        add_chain(design, mouth, *share, plan, &pools[share.pool])?;
    }
    for op in design.sequences().into_iter().flat_map(Op::walk).filter(|op| !op.is("aiex.configure")) {
        for attribute in ["metadata", "symbol", "alloc"] {
            if let Some(allocation) = op.reference(attribute).and_then(|name| allocations.get(&name)) {
                op.set_reference(attribute, allocation);
            }
        }
    }
    Ok(channels)
}

/// The channels that the design names itself.
pub fn taken_channels(design: &Design<'_>) -> Result<HashSet<Channel>> {
    let mut taken = HashSet::new();
    for op in design.op.walk() {
        let mut note = |tile: Tile, direction, port: Port| {
            taken.extend((port.bundle == Bundle::Dma).then_some(Channel { tile, direction, number: port.channel }));
        };
        match op.name() {
            "aie.flow" => {
                note(op.tile_at(0)?, Direction::Mm2s, op.source());
                note(op.tile_at(1)?, Direction::S2mm, op.destination());
            }
            "aie.packet_source" => note(op.tile()?, Direction::Mm2s, op.port("bundle", "channel")),
            "aie.packet_dest" => note(op.tile()?, Direction::S2mm, op.port("bundle", "channel")),
            "aie.shim_dma_allocation" | "aiex.dma_configure_task" => taken.extend(op.channel(design.model).ok()),
            name if HOLDERS.contains(&name) => taken.extend(Chain::all(design.model, op)?.iter().map(|it| it.channel)),
            _ => {}
        }
    }
    Ok(taken)
}

/// The lowest free channel for each end in order, but first for those that reach a neighbour's memory. A memory
/// tile's even and odd channels each have half of its descriptors, so a channel whose half is full comes last.
fn choose_channels<'c>(
    design: &Design<'c>,
    fifos: &[&Fifo<'c>],
    spills: impl Fn(EndId) -> bool,
    descriptors: impl Fn(EndId) -> usize,
) -> Result<HashMap<EndId, Channel>> {
    let (mut taken, mut chosen, mut ends) = (taken_channels(design)?, HashMap::new(), Vec::new());
    for fifo in fifos {
        for (index, end) in fifo.ends().enumerate() {
            let direction = if index == 0 { Direction::Mm2s } else { Direction::S2mm };
            let channel = match (end.core_port, end.channel) {
                (Some(number), _) => Channel { tile: end.tile, direction, number },
                (None, Some(number)) => {
                    let channel = design.model.channel(end.tile, direction as i64, number).at(fifo.op)?;
                    fifo.op.require(taken.insert(channel), || format!("asks for {channel}, which is in use"))?;
                    channel
                }
                (None, None) => {
                    ends.push((fifo.op, index, end.tile));
                    continue;
                }
            };
            chosen.insert((fifo.op.id(), index), channel);
        }
    }
    ends.sort_by_key(|&(fifo, index, _)| !spills((fifo.id(), index)));
    let mut used: HashMap<_, usize> = HashMap::new();
    for (position, &(fifo, index, tile)) in ends.iter().enumerate() {
        let direction = if index == 0 { Direction::Mm2s } else { Direction::S2mm };
        let limit = if spills((fifo.id(), index)) { LOCAL_CHANNELS } else { design.model.channels(tile) };
        let mut channels: Vec<_> = (0..limit).map(|number| Channel { tile, direction, number }).collect();
        let (need, half) = (descriptors((fifo.id(), index)), |channel| (tile, design.model.descriptors_of(channel)));
        channels.sort_by_key(|&channel| used.get(&half(channel)).unwrap_or(&0) + need > half(channel).1.len());
        let channel = channels.into_iter().find(|channel| taken.insert(*channel)).ok_or_else(|| {
            let later = ends[position..].iter().filter(|other| other.2 == tile && (other.1 == 0) == (index == 0));
            let (need, way) = (limit as usize + later.count(), if index == 0 { "output" } else { "input" });
            let message = format!("number of {way} DMA channel exceeded! {tile} needs {need}, and has {limit} for it");
            fifo.fault_with(message, "join or distribute in a memory tile, or move an end to another tile")
        })?;
        *used.entry(half(channel)).or_default() += need;
        chosen.insert((fifo.id(), index), channel);
    }
    Ok(chosen)
}

fn add_flows<'c>(design: &mut Design<'c>, mouths: &[Mouth<'_, 'c>]) {
    let (fifo, model) = (mouths[0].fifo.op, design.model);
    let end = |mouth: &Mouth<'_, 'c>| {
        let Channel { tile, number, .. } = mouth.channel;
        let bundle = match mouth.end.core_port {
            Some(_) => Bundle::Core,
            None if fifo.flag("plio") && model.kind(tile) == Kind::Shim => Bundle::Plio,
            None => Bundle::Dma,
        };
        (design.tile(tile, fifo).output(), bundle.port(number))
    };
    let ends: Vec<_> = mouths.iter().map(end).collect();
    let Some(id) = mouths[0].packet else {
        for &(tile, port) in &ends[1..] {
            New::like(fifo, "aie.flow").operands(&[ends[0].0, tile]).source(ends[0].1).destination(port).before(fifo);
        }
        return;
    };
    let flow = New::like(fifo, "aie.packet_flow").signless("ID", 8, id).body().before(fifo);
    for (index, (tile, port)) in ends.into_iter().enumerate() {
        let name = if index == 0 { "aie.packet_source" } else { "aie.packet_dest" };
        New::like(fifo, name).operands(&[tile]).port("bundle", "channel", port).into_body(flow);
    }
}

impl<'c> Mouth<'_, 'c> {
    fn sends(&self) -> bool {
        self.channel.direction == Direction::Mm2s
    }

    /// The dimension that repeats this end's layout for each of its objects in one of a link's larger ones.
    fn repetition(&self, segments: &[Range<i64>]) -> Option<[i64; 2]> {
        let ([whole], layout, own) = (segments, &self.end.layout, elements(self.end.object)?) else { return None };
        let reach = layout.iter().map(|[size, stride]| (size - 1) * stride).sum::<i64>();
        let is_own = layout.iter().fold(1, |count: i64, [size, _]| count.saturating_mul(*size)) == own && reach < own;
        // The hardware's outermost dimension has no end.
        let runs_on = layout.first().is_none_or(|[size, stride]| size * stride == own);
        (is_own && !runs_on && own < whole.end).then(|| [(whole.end + own - 1) / own, own])
    }

    fn with_header(&self, new: New<'c>) -> New<'c> {
        new.set_some("packet", self.packet.filter(|_| self.sends()).map(|id| packet_header(self.fifo.op, [0, id])))
    }
}

/// It gives the name by which sequences reach the channel.
fn add_allocation<'c>(design: &mut Design<'c>, mouth: &Mouth<'_, 'c>) -> String {
    let (fifo, channel) = (mouth.fifo.op, mouth.channel);
    let name = design.names.unique(&format!("{}_shim_alloc", fifo.symbol().unwrap_or_default()));
    let allocation = New::like(fifo, "aie.shim_dma_allocation")
        .operands(&[design.tile(channel.tile, fifo).output()])
        .string("sym_name", &name)
        .i32("channel_dir", channel.direction as i64)
        .i64("channel_index", channel.number)
        .copy(fifo, &["plio"]);
    design.names.insert(mouth.with_header(allocation).before(fifo));
    name
}

/// The tile's DMA program. One in the compact form cannot take an `aie.dma_start`, so it gets another beside it.
fn holder<'c>(design: &mut Design<'c>, tile: Tile, source: Op<'c>) -> Op<'c> {
    let name = HOLDERS[design.model.kind(tile) as usize];
    let suits = |op: &Op<'c>| op.tile().is_ok_and(|its| its == tile) && op.children_named("aie.dma").is_empty();
    let (found, tile) = (design.op.children_named(name).into_iter().find(suits), design.tile(tile, source).output());
    found.unwrap_or_else(|| New::like(source, name).operands(&[tile]).gives_handle().body().into_body(design.op))
}

fn add_chain<'c>(
    design: &mut Design<'c>,
    mouth: &Mouth<'_, 'c>,
    share: Share,
    plan: &Plan<'c>,
    pool: &Pool<'c>,
) -> Result<()> {
    let (fifo, wanted, tile, sends) = (mouth.fifo.op, &plan.pools[share.pool], mouth.channel.tile, mouth.sends());
    let in_memory_tile = design.model.kind(tile) == Kind::Memory;
    let rounds = fifo.number("iter_count").filter(|_| in_memory_tile);
    let segments = share.segment.map_or(0..wanted.segments.len(), |segment| segment..segment + 1);
    // A ring of one descriptor repeats it anyway.
    let alone = pool.buffers.len() * segments.len() == 1 && rounds.is_none();
    let repeats = if sends && !alone { wanted.repeats } else { 1 };
    let first = if sends { 0 } else { wanted.initial.len() };
    let objects = (0..pool.buffers.len()).map(|index| (first + index) % pool.buffers.len());
    let objects = objects.flat_map(|object| (0..repeats).map(move |_| object));
    let turn = |object| segments.clone().map(move |segment| Turn { writes: !sends, object, segment, count: 1 });
    let turns: Vec<Turn> = objects.flat_map(turn).collect();

    let padding = fifo.attribute("padDimensions").filter(|_| sends && !fifo.pairs("padDimensions").is_empty());
    let refusal = || format!("pads, which {tile} cannot do; only a memory tile can, and not in a join");
    fifo.require(padding.is_none() || in_memory_tile && segments.len() == 1, refusal)?;
    let outer = (share.linked && padding.is_none()).then(|| mouth.repetition(&wanted.segments)).flatten();
    let layout = layout_attribute(fifo, &[outer.as_slice(), &mouth.end.layout].concat());

    let others = holder(design, tile, fifo).blocks()[0];
    let start = block_before(others);
    let blocks: Vec<_> = turns.iter().map(|_| block_before(others)).collect();
    let last = match rounds {
        Some(_) => Some(block_before(others)).inspect(|end| _ = New::like(fifo, "aie.end").append(*end)),
        None => blocks.first().copied(),
    };
    New::like(fifo, "aie.dma_start")
        .i32("channel_dir", mouth.channel.direction as i64)
        .i32("channel_index", mouth.channel.number)
        .i32("repeat_count", rounds.map_or(0, |rounds| rounds - 1))
        .set_some("pad_value", fifo.attribute("padValue").filter(|_| padding.is_some()))
        .successors(&[blocks[0], others])
        .gives("i1")
        .append(start);
    for ((turn, &block), next) in turns.into_iter().zip(&blocks).zip(blocks[1..].iter().copied().chain(last)) {
        let (buffer, segment) = (pool.buffers[turn.object].output(), &wanted.segments[turn.segment]);
        let length = match padding {
            Some(_) => elements(mouth.fifo.object),
            None if wanted.external.is_empty() => Some(segment.end - segment.start),
            None => elements(buffer.r#type()),
        };
        let length = length.filter(|length| i32::try_from(*length).is_ok());
        let length = length.ok_or_else(|| fifo.fault("needs objects of a fixed size below 2^31 elements"))?;
        let transfer =
            New::like(fifo, "aie.dma_bd").operands(&[buffer]).i32("offset", segment.start).i32("len", length);
        let transfer = mouth.with_header(transfer.set_some("dimensions", layout).set_some("pad_dimensions", padding));
        let mut guards = pool.guards(turn, fifo).into_iter().flatten();
        for step in [guards.next(), Some(transfer), guards.next()].into_iter().flatten() {
            step.append(block);
        }
        New::like(fifo, "aie.next_bd").successors(&[next]).append(block);
    }
    Ok(())
}
