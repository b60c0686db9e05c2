//! Reads the declarations of object FIFOs and of their links.

use super::design::Design;
use super::model::{Channel, Tile};
use super::read::{At, elements, list, pairs};
use crate::ir::{Op, Type, TypeExt, TypeLike, number, symbol_path};
use choir_compiler::Result;

/// A tile that fills or drains a FIFO.
pub struct FifoEnd<'c> {
    pub tile: Tile,
    /// The memref type of its objects. A consumer's may be a fraction of the producer's.
    pub object: Type<'c>,
    /// The DMA channel that the design asks for.
    pub channel: Option<i64>,
    /// The port, if the core uses the stream itself, and has no objects.
    pub core_port: Option<u32>,
    /// Outermost first.
    pub layout: Vec<[i64; 2]>,
}

pub struct Fifo<'c> {
    pub op: Op<'c>,
    /// The memref type of the producer's objects.
    pub object: Type<'c>,
    pub producer: FifoEnd<'c>,
    pub consumers: Vec<FifoEnd<'c>>,
}

fn object_type<'c>(op: Op<'c>, attribute: &str) -> Result<Type<'c>> {
    let fifo = op.type_attribute(attribute);
    let is_held = |object: &Type<'c>| fifo.is_some_and(|fifo| fifo.is(&format!("!aie.objectfifo<{object}>")));
    let object = fifo.and_then(TypeExt::inner).filter(|it| it.is_mem_ref() && elements(*it).is_some() && is_held(it));
    object.ok_or_else(|| op.fault("needs a type `!aie.objectfifo<memref<...>>` of fixed size"))
}

/// Whether an end of an `aie.objectfifo` is a core's own stream. Its `aie_stream` is the end, or 2 for both.
pub fn is_core_stream(fifo: Op<'_>, end: usize) -> bool {
    fifo.number("aie_stream").is_some_and(|ends| ends == 2 || ends == end as i64)
}

/// Whether an `aie.objectfifo` asks for something that shared memory cannot do.
pub fn needs_stream(fifo: Op<'_>) -> bool {
    let layouts = fifo.attribute("dimensionsFromStreamPerConsumer").into_iter().flat_map(list);
    fifo.operands().len() > 2
        || fifo.flag("via_DMA")
        || ["repeat_count", "aie_stream", "consumerElemType"].iter().any(|name| fifo.has(name))
        || ["padDimensions", "dimensionsToStream"].iter().any(|name| !fifo.pairs(name).is_empty())
        || layouts.flat_map(pairs).next().is_some()
}

impl<'c> Fifo<'c> {
    pub fn read(op: Op<'c>) -> Result<Self> {
        let object = object_type(op, "elemType")?;
        let consumed = if op.has("consumerElemType") { object_type(op, "consumerElemType")? } else { object };

        let count = op.operands().len();
        op.require(count > 1, || "needs a consumer".into())?;
        let depths = match op.number("elemNumber") {
            Some(depth) => vec![depth; count],
            None => op.array("elemNumber").into_iter().map(|depth| number(depth).unwrap_or(-1)).collect(),
        };
        let refusal = "does not have enough depths specified for producer and for each consumer.";
        op.require(depths.len() == count, || refusal.into())?;
        op.require(depths.iter().all(|depth| *depth >= 0), || "needs depths that are whole numbers".into())?;

        let layouts = op.attribute("dimensionsFromStreamPerConsumer").into_iter().flat_map(list);
        let mut layouts = [op.pairs("dimensionsToStream")].into_iter().chain(layouts.map(pairs));
        let pinned = op.integers("cons_dma_channels").unwrap_or_else(|| vec![-1; count - 1]);
        op.require(pinned.len() == count - 1, || "needs one of `cons_dma_channels` for each consumer".into())?;
        let pinned = [vec![op.number("prod_dma_channel").unwrap_or(-1)], pinned].concat();
        let end = |index| {
            Ok(FifoEnd {
                tile: op.tile_at(index)?,
                object: if index == 0 { object } else { consumed },
                channel: Some(pinned[index]).filter(|channel| *channel >= 0),
                core_port: is_core_stream(op, index).then(|| op.int("aie_stream_port") as u32),
                layout: layouts.next().unwrap_or_default(),
            })
        };
        let mut consumers = (0..count).map(end).collect::<Result<Vec<_>>>()?;
        Ok(Self { op, object, producer: consumers.remove(0), consumers })
    }

    fn named(design: &Design<'c>, name: &str, user: Op<'c>) -> Result<Self> {
        let op = design.names.get(name).filter(|op| op.is("aie.objectfifo"));
        Self::read(op.ok_or_else(|| user.fault(format!("names @{name}, which is no object FIFO of this device")))?)
    }

    pub fn named_by(design: &Design<'c>, user: Op<'c>) -> Result<Self> {
        Self::named(design, &user.reference("objFifo_name").unwrap_or_default(), user)
    }

    pub fn ends(&self) -> impl Iterator<Item = &FifoEnd<'c>> {
        [&self.producer].into_iter().chain(&self.consumers)
    }

    /// The producer for 0, and from 1 the consumers.
    pub fn end(&self, index: usize) -> &FifoEnd<'c> {
        index.checked_sub(1).map_or(&self.producer, |index| &self.consumers[index])
    }
}

/// An `aie.objectfifo.link`: what its inputs deliver to a tile, its outputs send on.
pub struct Link<'c> {
    pub op: Op<'c>,
    pub tile: Tile,
    pub inputs: Vec<Fifo<'c>>,
    pub outputs: Vec<Fifo<'c>>,
}

impl<'c> Link<'c> {
    pub fn read(design: &Design<'c>, op: Op<'c>) -> Result<Self> {
        let side = |name| {
            let names = op.array(name).into_iter().flat_map(symbol_path);
            names.map(|name| Fifo::named(design, &name, op)).collect::<Result<Vec<_>>>()
        };
        let (inputs, outputs) = (side("fifoIns")?, side("fifoOuts")?);
        op.require(!inputs.is_empty() && !outputs.is_empty(), || "needs an input and an output".into())?;
        let tile = outputs[0].producer.tile;
        let meet = outputs.iter().all(|fifo| fifo.producer.tile == tile)
            && inputs.iter().all(|fifo| fifo.consumers.iter().any(|end| end.tile == tile));
        op.require(meet, || "needs one tile that consumes each input and produces each output".into())?;
        Ok(Self { op, tile, inputs, outputs })
    }
}

/// What is left of a FIFO for `aiex.dma_channel_reset_for` to start again.
pub struct Rearming<'c> {
    pub channels: Vec<Channel>,
    /// Each with its first value.
    pub locks: Vec<(Op<'c>, i64)>,
}

impl<'c> Rearming<'c> {
    pub const NAME: &'static str = "aie.objectfifo_rearm_binding";

    pub fn read(op: Op<'c>) -> Result<Self> {
        let tiles = op.segments()[0].len();
        let locks = op.operands().len() - tiles;
        let list = |name: &str, count: usize| {
            let numbers = op.integers(name).unwrap_or_else(|| vec![0; count]);
            op.require(numbers.len() == count, || format!("expected {count} numbers in `{name}`")).map(|()| numbers)
        };
        list("head_bd_ids", tiles)?;
        list("repeat_counts", tiles)?;
        let directions = list("channel_dirs", tiles)?;
        let is_direction = |direction: &i64| (0..=1).contains(direction);
        op.require(directions.iter().all(is_direction), || "needs `channel_dirs` of 0 (S2MM) or 1 (MM2S)".into())?;
        let channel = |(index, number)| op.model().channel(op.tile_at(index)?, directions[index], number).at(op);
        let lock = |(index, value)| Ok((op.made_by(index, "aie.lock")?, value));
        Ok(Self {
            channels: (0..).zip(list("channel_indices", tiles)?).map(channel).collect::<Result<_>>()?,
            locks: (tiles..).zip(list("lock_inits", locks)?).map(lock).collect::<Result<_>>()?,
        })
    }
}
