//! Object FIFOs.

use super::array::on_tile;
use crate::aie::design::Design;
use crate::aie::fifo::{Fifo, Link, Rearming};
use crate::aie::model::{Direction, Kind, Model};
use crate::aie::read::elements;
use crate::ir::{Op, TypeExt, ValueLike, constant};
use choir_compiler::Result;
use melior::ir::AttributeLike;

pub fn check<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    match op.name() {
        "aie.objectfifo" => declaration(design, &Fifo::read(op)?),
        "aie.objectfifo.link" => link(design, &Link::read(design, op)?),
        "aie.objectfifo.allocate" => allocate(&Fifo::named_by(design, op)?, op),
        "aie.objectfifo.register_external_buffers" => {
            let tile = op.tile()?;
            on_tile(
                op,
                design.model.kind(tile) == Kind::Shim && design.model.has_dma(tile),
                "shim tile with NOC connection",
            )
        }
        "aie.objectfifo.register_process" => Fifo::named_by(design, op).and_then(|_| process(op)),
        _ => access(design, op),
    }
}

fn declaration(design: &Design<'_>, fifo: &Fifo<'_>) -> Result<()> {
    let (op, kind) = (fifo.op, |tile| design.model.kind(tile));
    if kind(fifo.producer.tile) == Kind::Shim {
        let refusal = "`dimensionsToStream` data layout transformations are not supported on shim tile producers";
        op.require(fifo.producer.layout.is_empty(), || refusal.into())?;
        for (attribute, name) in [("repeat_count", "repeat_count"), ("initValues", "init_values")] {
            op.require(op.attribute(attribute).is_none(), || format!("`{name}` unavailable for shim tiles"))?;
        }
    }
    if op.flag("padValue") {
        op.require(!op.pairs("padDimensions").is_empty(), || "`padValue` requires `padDimensions`".into())?;
        super::dma::pad_value(design.model, op, "padValue", fifo.producer.tile, Direction::Mm2s)?;
    }
    core_streams(design.model, fifo)?;
    consumed_objects(fifo)?;
    let fits = op.array("initValues").iter().all(|values| elements(values.r#type()) == elements(fifo.object));
    op.require(fits, || format!("needs initial values of the size of {}", fifo.object))?;
    let Some(count) = op.number("iter_count") else { return Ok(()) };
    op.require((1..=256).contains(&count), || "`iter_count` must be between 1 and 256".into())?;
    let stored = fifo.ends().any(|end| kind(end.tile) == Kind::Memory);
    op.require(stored, || "`iter_count` is currently only supported on MemTiles".into())
}

/// The ends at which a core uses the stream itself.
fn core_streams(model: Model, fifo: &Fifo<'_>) -> Result<()> {
    let op = fifo.op;
    let [has_stream, has_port] = ["aie_stream", "aie_stream_port"].map(|name| op.has(name));
    op.require(has_stream || !has_port, || "`aie_stream` must be defined".into())?;
    op.require(has_port || !has_stream, || "`aie_stream_port` must be defined".into())?;
    let is_pair = fifo.consumers.len() == 1;
    op.require(is_pair || !has_stream, || "`aie_stream` can only be used in 1-to-1 object FIFOs".into())?;
    for end in fifo.ends().filter(|end| end.core_port.is_some()) {
        op.require(model.kind(end.tile) == Kind::Core, || {
            "`aie_stream` is not available for shim and mem tiles".into()
        })?;
        op.require(end.layout.is_empty(), || "data layout transformations are unavailable on stream end".into())?;
        op.require(end.channel.is_none(), || "cannot pin a DMA channel on a stream end, which has none".into())?;
    }
    let of_objects = ["repeat_count", "initValues", "iter_count"].into_iter().find(|name| op.has(name));
    let unavailable = of_objects.filter(|_| fifo.producer.core_port.is_some());
    unavailable.map_or(Ok(()), |name| Err(op.fault(format!("`{name}` unavailable on stream end"))))
}

fn consumed_objects(fifo: &Fifo<'_>) -> Result<()> {
    let [made, taken] = [0, 1].map(|end| fifo.end(end).object);
    fifo.op.require(made.element() == taken.element(), || {
        format!("producer and consumer must have the same scalar element type, unlike {made} and {taken}")
    })?;
    let [whole, part] = [made, taken].map(|object| elements(object).unwrap_or(0));
    fifo.op.require(made == taken || part > 0 && whole % part == 0, || {
        format!("producer element size ({whole}) must be an integer multiple of consumer element size ({part})")
    })
}

pub fn rearming(model: Model, op: Op<'_>) -> Result<()> {
    let channels = Rearming::read(op)?.channels;
    channels.into_iter().try_for_each(|channel| super::sequences::can_reset(model, op, channel.tile))
}

fn link(design: &Design<'_>, link: &Link<'_>) -> Result<()> {
    let (op, joins, splits) = (link.op, link.inputs.len() > 1, link.outputs.len() > 1);
    op.require(!(joins && splits), || "cannot both join and distribute".into())?;
    if (joins || splits) && design.model.kind(link.tile) != Kind::Memory {
        return Err(op.error("ObjectFifoLinkOp join and distribute are unavailable on compute or shim tiles", ""));
    }
    for (many, fifos, name) in [(joins, &link.inputs, "src_offsets"), (splits, &link.outputs, "dst_offsets")] {
        let given = op.array(name).len();
        let fits = if many { given == fifos.len() } else { given == 0 || given == 1 && !joins && !splits };
        op.require(fits, || format!("has {given} offsets for {} object FIFOs on that side", fifos.len()))?;
    }
    let repeats: Vec<_> = link.outputs.iter().map(|fifo| fifo.op.number("repeat_count")).collect();
    op.require(repeats.iter().all(|count| *count == repeats[0]), || "has outputs whose repeat counts differ".into())
}

fn allocate<'c>(fifo: &Fifo<'c>, op: Op<'c>) -> Result<()> {
    op.tile()?;
    op.require(fifo.consumers.len() == 1, || "can place only an object FIFO that has one consumer".into())?;
    let streams =
        fifo.op.flag("via_DMA") || fifo.op.number("repeat_count").is_some() || !fifo.producer.layout.is_empty();
    op.require(!streams, || "cannot share an object FIFO that has `via_DMA`, `repeat_count` or a layout".into())
}

fn process(op: Op<'_>) -> Result<()> {
    let length = constant(op.input(2)).filter(|length| *length >= 1);
    let length = length.ok_or_else(|| op.fault("needs a constant length of 1 or more"))?;
    let [takes, gives] = [0, 1].map(|index| elements(op.input(index).r#type()).unwrap_or(0));
    op.require(takes == gives || takes == length || gives == length, || {
        format!("has patterns of {takes} and {gives} steps; make them equal, or give one all {length} steps")
    })
}

fn access<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    let core = op.inside("aie.core").ok_or_else(|| op.fault("must be called from inside a CoreOp"))?;
    if op.is("aie.objectfifo.subview.access") {
        let acquire = op.made_by(0, "aie.objectfifo.acquire")?;
        let refusal = || format!("accessed farther than number of acquired elements, which is {}", acquire.int("size"));
        op.require(op.int("index") < acquire.int("size"), refusal)?;
        let object = Fifo::named_by(design, acquire)?.end(acquire.int("port") as usize).object;
        return op.require(op.output().r#type() == object, || format!("must give {object}"));
    }
    let (fifo, tile) = (Fifo::named_by(design, op)?, core.tile()?);
    let (role, here) = match op.int("port") {
        0 => ("producer", fifo.producer.tile == tile),
        _ => ("consumer", fifo.consumers.iter().any(|end| end.tile == tile)),
    };
    if !here {
        let error = core.fault(format!("{role} port of objectFifo accessed by core running on non-{role} tile"));
        return Err(error.with(op.note("here")));
    }
    let end = fifo.end(op.int("port") as usize);
    op.require(end.core_port.is_none(), || "cannot use an objectfifo stream port, which has no objects".into())?;
    let expected = format!("!aie.objectfifosubview<{}>", end.object);
    let same = op.results().iter().all(|window| window.r#type().is(&expected));
    op.require(same, || "ObjectFifo element and ObjectFifoSubview element must match.".into())
}
