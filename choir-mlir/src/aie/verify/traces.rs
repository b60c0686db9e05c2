//! Traces. An event with no family in its name is looked up only when the trace is lowered, as in mlir-aie.

use crate::aie::model::{Architecture, Kind, Model};
use crate::aie::trace::Trace;
use crate::ir::Op;
use choir_compiler::Result;
use std::collections::HashSet;

const MAX_EVENTS: usize = 8;

pub fn trace(model: Model, op: Op<'_>) -> Result<()> {
    let trace = Trace::read(op)?;
    let events = op.children_named("aie.trace.event").len();
    op.require(events <= MAX_EVENTS, || format!("trace unit supports maximum {MAX_EVENTS} events, got {events}"))?;
    let mut slots = HashSet::new();
    for member in op.children() {
        let slot = member.int("slot");
        let is_new = member.is("aie.trace.event") || slots.insert((member.name(), slot));
        member.require(is_new, || match member.name() {
            "aie.trace.port" => format!("duplicate port slot {slot} in this trace"),
            "aie.trace.combo_event" => format!("combo event slot {slot} already in use in this trace"),
            "aie.trace.edge_event" => format!("edge detection slot {slot} already in use in this trace"),
            _ => "is the second of its trace".into(),
        })?;
        ["event", "eventA", "eventB"].iter().try_for_each(|name| family(model, &trace, member, name))?;
        setting(model, &trace, member)?;
    }
    Ok(())
}

fn family<'c>(model: Model, trace: &Trace<'c>, op: Op<'c>, attribute: &str) -> Result<()> {
    let Some(event) = op.string(attribute) else { return Ok(()) };
    op.require(!event.is_empty(), || "event name cannot be empty".into())?;
    let Some((family, _)) = event.split_once("::") else { return Ok(()) };
    let (tile, stems): (_, &[_]) = match model.kind(trace.tile) {
        Kind::Shim => ("shim", &["ShimTile"]),
        Kind::Memory => ("mem", &["MemTile"]),
        Kind::Core => ("core", &["Core", "Mem"]),
    };
    let generation = match model.architecture {
        Architecture::Aie1 => "AIE",
        Architecture::Aie2 => "AIE2",
        Architecture::Aie2p => "AIE2P",
    };
    op.require(stems.iter().any(|stem| family == format!("{stem}Event{generation}")), || {
        format!("event '{event}' is not valid for {tile} tile ({})", model.architecture)
    })
}

fn setting<'c>(model: Model, trace: &Trace<'c>, op: Op<'c>) -> Result<()> {
    let slot = op.int("slot");
    let mentions = |attribute, word| op.string(attribute).is_some_and(|event| event.contains(word));
    match op.name() {
        "aie.trace.packet" => {
            let id = op.number("id").unwrap_or(1);
            op.require((1..32).contains(&id), || format!("packet ID must be in range [1, 31], got {id}"))
        }
        "aie.trace.start" | "aie.trace.stop" => {
            op.require(op.has("broadcast") || op.has("event"), || "must specify either broadcast or event".into())?;
            op.require(!op.has("broadcast") || !op.has("event"), || "cannot specify both broadcast and event".into())
        }
        "aie.trace.port" => {
            let (end, port) = Trace::port(op);
            let exists = port.channel < model.built_ports(model.kind(trace.tile), end, port.bundle);
            op.require(exists, || format!("invalid stream switch port configuration for {}: {port}", trace.tile))
        }
        "aie.trace.combo_event" if slot == 2 => {
            let combines = mentions("eventA", "COMBO_EVENT_0") && mentions("eventB", "COMBO_EVENT_1");
            op.require(combines, || "combo slot 2 combines COMBO_EVENT_0 and COMBO_EVENT_1, and no others".into())
        }
        "aie.trace.combo_event" => {
            op.require((0..2).contains(&slot), || format!("combo event slot must be 0, 1, or 2, got {slot}"))?;
            let is_derived = mentions("eventA", "COMBO_EVENT") || mentions("eventB", "COMBO_EVENT");
            op.require(!is_derived, || format!("combo slot {slot} should use regular events"))
        }
        "aie.trace.edge_event" => {
            op.require((0..2).contains(&slot), || format!("edge detection slot must be 0 or 1, got {slot}"))?;
            let is_derived = mentions("event", "COMBO_EVENT") || mentions("event", "EDGE_DETECTION_EVENT");
            op.require(!is_derived, || "edge detection source should be a regular event".into())
        }
        _ => Ok(()),
    }
}

pub fn host(op: Op<'_>) -> Result<()> {
    let size = op.int("buffer_size");
    op.require(size > 0 && size % 4 == 0, || format!("buffer_size must be positive, and whole words. It is {size}"))?;
    op.require(op.int("egress_shim_col") >= 0, || "egress_shim_col must be >= 0".into())
}
