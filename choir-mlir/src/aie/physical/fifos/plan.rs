//! Decides which pools there are, and which of them each end of each FIFO uses.

use crate::aie::design::Design;
use crate::aie::fifo::{Fifo, Link, needs_stream};
use crate::aie::layout::Layout;
use crate::aie::model::{Kind, Tile};
use crate::aie::read::{bits, elements, shape};
use crate::ir::{Attribute, Op, Type, number};
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// A FIFO's id, and 0 for its producer or from 1 for a consumer.
pub type EndId = (usize, usize);

pub struct Wanted<'c> {
    pub fifo: Op<'c>,
    /// What the names of its buffers and locks start with.
    pub stem: String,
    pub tile: Tile,
    pub object: Type<'c>,
    pub depth: i64,
    /// The parts of an object that have locks of their own, in elements.
    pub segments: Vec<Range<i64>>,
    /// How often each object is read.
    pub repeats: i64,
    pub initial: Vec<Attribute<'c>>,
    /// On a shim, the buffers in the host's memory.
    pub external: Vec<Op<'c>>,
    pub has_locks: bool,
}

#[derive(Clone, Copy)]
pub struct Share {
    pub pool: usize,
    /// The one segment that it moves, unless it moves them all.
    pub segment: Option<usize>,
    pub linked: bool,
}

#[derive(Default)]
pub struct Plan<'c> {
    pub pools: Vec<Wanted<'c>>,
    /// An end on a shim has none if a sequence serves it.
    pub shares: HashMap<EndId, Share>,
    /// The FIFOs that need no stream.
    pub shared: HashSet<usize>,
}

/// The end that a core's acquire or release uses.
pub fn end_of<'c>(design: &Design<'c>, access: Op<'c>) -> Result<EndId> {
    let fifo = Fifo::named_by(design, access)?;
    let tile = access.inside("aie.core").ok_or_else(|| access.fault("must be in a core"))?.tile()?;
    Ok((fifo.op.id(), if access.flag("port") { consumer_on(&fifo, tile) } else { 0 }))
}

fn consumer_on(fifo: &Fifo<'_>, tile: Tile) -> usize {
    fifo.consumers.iter().position(|end| end.tile == tile).unwrap_or(0) + 1
}

fn declared_depth(fifo: &Fifo<'_>, end: usize) -> i64 {
    fifo.op.number("elemNumber").or_else(|| number(*fifo.op.array("elemNumber").get(end)?)).unwrap_or(0)
}

fn repeats(fifo: &Fifo<'_>) -> i64 {
    fifo.op.number("repeat_count").unwrap_or(1)
}

impl<'c> Wanted<'c> {
    fn of(fifo: &Fifo<'c>, end: usize, tile: Tile) -> Self {
        let name = fifo.op.symbol().unwrap_or_default();
        Self {
            fifo: fifo.op,
            stem: if end == 0 {
                name
            } else if fifo.consumers.len() == 1 {
                format!("{name}_cons")
            } else {
                format!("{name}_{}_cons", end - 1)
            },
            tile,
            object: fifo.end(end).object,
            depth: declared_depth(fifo, end),
            segments: Vec::from_iter(Some(0..elements(fifo.end(end).object).unwrap_or(0))),
            repeats: if end == 0 { repeats(fifo) } else { 1 },
            initial: if end == 0 { fifo.op.array("initValues") } else { Vec::new() },
            external: Vec::new(),
            has_locks: !fifo.op.flag("disable_synchronization"),
        }
    }
}

impl<'c> Plan<'c> {
    pub fn new(design: &Design<'c>, fifos: &[Fifo<'c>]) -> Result<Self> {
        let (mut plan, mut most) = (Self::default(), HashMap::new());
        for acquire in design.op.find("aie.objectfifo.acquire") {
            let most: &mut i64 = most.entry(end_of(design, acquire)?).or_default();
            *most = acquire.int("size").max(*most);
        }
        for link in design.op.children_named("aie.objectfifo.link") {
            plan.link(design, &Link::read(design, link)?)?;
        }
        let naming = |kind: &str, fifo: &Fifo<'c>| {
            let mut ops = design.op.children_named(kind);
            ops.retain(|op| op.reference("objFifo_name") == fifo.op.symbol());
            ops
        };
        for fifo in fifos {
            let id = fifo.op.id();
            let tiles: HashSet<_> = fifo.consumers.iter().map(|end| end.tile).collect();
            fifo.op.require(tiles.len() == fifo.consumers.len(), || "names one consumer twice".into())?;
            // A link has placed the objects of its FIFOs already.
            let is_linked = (0..2).any(|end| plan.shares.contains_key(&(id, end)));
            if !is_linked && let Some(tile) = shared_home(design, fifo, &naming("aie.objectfifo.allocate", fifo))? {
                let depth = declared_depth(fifo, 0).max(declared_depth(fifo, 1));
                let share = plan.add(Wanted { depth, ..Wanted::of(fifo, 0, tile) });
                plan.shares.extend([((id, 0), share), ((id, 1), share)]);
                plan.shared.insert(id);
                continue;
            }
            for (end, tile) in fifo.ends().map(|end| end.tile).enumerate() {
                if fifo.end(end).core_port.is_some() {
                    fifo.op.require(!plan.shares.contains_key(&(id, end)), || "links a core's own stream".into())?;
                    continue;
                }
                let mut wanted = Wanted::of(fifo, end, tile);
                if design.model.kind(tile) == Kind::Shim {
                    for list in naming("aie.objectfifo.register_external_buffers", fifo) {
                        for index in (1..list.operands().len()).filter(|_| list.tile().is_ok_and(|its| its == tile)) {
                            wanted.external.push(list.made_by(index, "aie.external_buffer")?);
                        }
                    }
                    wanted.depth = wanted.external.len() as i64;
                } else if let (Some(&most), Some(depth)) = (most.get(&(id, end)), fifo.op.number("elemNumber"))
                    && wanted.initial.is_empty()
                {
                    // One depth for all ends is a hint. A core gets what it holds at once, and one more for its DMA.
                    wanted.depth = if (most, depth) == (1, 1) { 1 } else { most + 1 };
                }
                // Nothing refills initial objects that a memory tile sends again and again.
                let is_resent = !wanted.initial.is_empty() && fifo.op.int("iter_count") > 1;
                wanted.has_locks &= !is_resent || design.model.kind(tile) != Kind::Memory;
                let by_sequence = design.model.kind(tile) == Kind::Shim && wanted.external.is_empty();
                fifo.op.require(!by_sequence || fifo.end(end).layout.is_empty(), || {
                    "lays out its objects on a shim, where the sequence's own transfer does that".into()
                })?;
                if !by_sequence && !plan.shares.contains_key(&(id, end)) {
                    let share = plan.add(wanted);
                    plan.shares.insert((id, end), share);
                }
            }
        }
        Ok(plan)
    }

    fn add(&mut self, wanted: Wanted<'c>) -> Share {
        self.pools.push(wanted);
        Share { pool: self.pools.len() - 1, segment: None, linked: false }
    }

    fn link(&mut self, design: &Design<'c>, link: &Link<'c>) -> Result<()> {
        let Link { op, tile, inputs, outputs } = link;
        op.require(design.model.kind(*tile) != Kind::Shim, || format!("is on {tile}, which has no memory"))?;
        let (input, output, joins, splits) = (&inputs[0], &outputs[0], inputs.len() > 1, outputs.len() > 1);
        let entry = consumer_on(input, *tile);
        // The side with the larger objects keeps them. Padding is added on the way out.
        let grows = bits(output.object) > bits(input.end(entry).object) && output.op.pairs("padDimensions").is_empty();
        let mut wanted = match joins || !splits && grows {
            true => Wanted::of(output, 0, *tile),
            false => Wanted { repeats: repeats(output), ..Wanted::of(input, entry, *tile) },
        };
        for fifo in inputs.iter().chain(outputs) {
            let width = |object| shape(object).and_then(|(element, _)| bits(element));
            let laid_out = fifo.ends().any(|end| end.tile == *tile && !end.layout.is_empty());
            let refusal = || "lays out elements of another width than those of the link's larger objects".into();
            fifo.op.require(!laid_out || width(fifo.object) == width(wanted.object), refusal)?;
        }
        if let Some(fifo) = outputs.iter().find(|fifo| !fifo.op.array("initValues").is_empty()) {
            let refusal = || "has initial values, so it must be its link's only output, with the same objects".into();
            fifo.op.require(!splits && fifo.object == wanted.object, refusal)?;
            wanted.initial = fifo.op.array("initValues");
            wanted.depth = declared_depth(fifo, 0);
        }
        if joins || splits {
            let offsets = op.array(if joins { "src_offsets" } else { "dst_offsets" });
            let (mut bounds, size) = (offsets.into_iter().flat_map(number).collect::<Vec<_>>(), wanted.segments[0].end);
            bounds.push(size);
            let rising = bounds[0] >= 0 && bounds.is_sorted_by(|a, b| a < b);
            op.require(rising, || format!("needs offsets that rise, within the {size} elements of {}", wanted.object))?;
            wanted.segments = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
            // The layout of the one side applies to each part on its own.
            let layout = &input.end(entry).layout;
            let reach = Layout::new(layout, &[], 1).reach();
            op.require(!splits || wanted.segments.iter().all(|part| reach < part.end - part.start), || {
                format!(
                    "currently does not support objectFifos with dimensionsFromStreamPerConsumer. This one reaches \
                     element {reach}, beyond the part of one output; lay out each output"
                )
            })?;
        }
        let pool = self.add(wanted).pool;
        let ins = inputs.iter().enumerate().map(|(at, fifo)| (fifo, consumer_on(fifo, *tile), joins.then_some(at)));
        let outs = outputs.iter().enumerate().map(|(at, fifo)| (fifo, 0, splits.then_some(at)));
        for (fifo, end, segment) in ins.chain(outs) {
            let earlier = self.shares.insert((fifo.op.id(), end), Share { pool, segment, linked: true });
            op.require(earlier.is_none(), || format!("links @{} a second time", fifo.op.symbol().unwrap_or_default()))?;
        }
        Ok(())
    }
}

/// The tile whose memory both ends of a FIFO can use, if it needs nothing that only a DMA does.
fn shared_home<'c>(design: &Design<'c>, fifo: &Fifo<'c>, placed: &[Op<'c>]) -> Result<Option<Tile>> {
    let model = design.model;
    let sees = |user: Tile, home| model.kind(user) == Kind::Core && model.window(user, home).is_some();
    let suits = |home: &Tile| fifo.ends().all(|end| sees(end.tile, *home));
    let streams = needs_stream(fifo.op);
    match *placed {
        [] => Ok(fifo.ends().map(|end| end.tile).find(suits).filter(|_| !streams)),
        [allocate] => {
            let refusal = || "objectfifo has no shared memory access to delegate tile's memory module".into();
            allocate.require(suits(&allocate.tile()?), refusal)?;
            allocate.require(!streams, || "cannot share an object FIFO that has a layout".into())?;
            allocate.tile().map(Some)
        }
        _ => Err(fifo.op.fault("has more than one allocate operation")),
    }
}
