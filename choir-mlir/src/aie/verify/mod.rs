//! Checks that a design says only what its device can do. MLIR has checked the syntax by then.
//!
//! Messages begin with the words that mlir-aie's users match in their tests.

mod array;
mod dma;
mod fifos;
mod instructions;
mod scratchpad;
mod sequences;
mod streams;
mod traces;

use super::design::{Design, Names};
use super::fifo::Rearming;
use super::physical::place_tiles;
use super::program::HOLDERS;
use super::spelling;
use crate::ir::Op;
use choir_compiler::{Error, Result};
use std::collections::HashMap;

/// The first fault of each device, and of each module's other operations.
pub fn faults(root: Op<'_>) -> Vec<Error> {
    let (mut scopes, mut pending) = (Vec::new(), vec![root]);
    while let Some(scope) = pending.pop() {
        pending.extend(scope.children().into_iter().filter(|op| is_scope(*op)).rev());
        scopes.push(Design::new(scope));
    }
    let designs: HashMap<_, _> = scopes.iter().map(|design| (design.op.id(), design)).collect();
    scopes.iter().filter_map(|design| check_scope(design, &designs).err()).collect()
}

/// Ours, but for those of the scopes inside it.
fn operations(scope: Op<'_>) -> Vec<Op<'_>> {
    let own = scope.children().into_iter().filter(|op| !is_scope(*op));
    own.flat_map(Op::walk).filter(|op| matches!(op.dialect(), "aie" | "aiex")).collect()
}

fn check_scope<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>) -> Result<()> {
    let ops = operations(design.op);
    ops.iter().try_for_each(|op| spelling::check(*op))?;
    if !ops.iter().any(|op| op.is("aie.logical_tile")) {
        return ops.into_iter().try_for_each(|op| check(design, scopes, op));
    }
    for op in ops {
        check_place(op)?;
        match op.name() {
            "aie.logical_tile" => array::logical_tile(design.model, op)?,
            "aie.tile" => array::tile(design.model, op)?,
            _ => {}
        }
    }
    // The rest is checked on a copy whose tiles are placed. If they cannot be, `aie-place-tiles` will say so.
    let mut placed = Design::new(design.op.clone_before(design.op));
    let outcome = match place_tiles::run(&mut placed, Default::default()) {
        Ok(()) => operations(placed.op).into_iter().try_for_each(|op| check(&placed, scopes, op)),
        Err(_) => Ok(()),
    };
    placed.op.erase();
    outcome
}

fn is_scope(op: Op<'_>) -> bool {
    op.is("builtin.module") || op.is("aie.device")
}

/// Every device and module, by its operation's id.
type Scopes<'a, 'c> = HashMap<usize, &'a Design<'c>>;

/// The names beside a device, among which are the other devices.
fn siblings<'a, 'c>(design: &'a Design<'c>, scopes: &Scopes<'a, 'c>) -> Option<&'a Names<'c>> {
    scopes.get(&design.op.parent()?.id()).map(|module| &module.names)
}

fn check<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, op: Op<'c>) -> Result<()> {
    check_place(op)?;
    let model = design.model;
    if op.has("offset_parameter") || op.has("offset_state_table_idx") {
        scratchpad::offset(design, scopes, op)?;
    }
    match op.name() {
        // Its numbers are checked once they are known.
        name if (name == "aie.dma_bd" || name.starts_with("aiex.npu.")) && !op.is_settled() => Ok(()),
        "aie.tile" => array::tile(model, op),
        "aie.core" => array::core(model, op),
        "aie.buffer" => array::buffer(model, op),
        "aie.lock" => array::lock(model, op),
        "aie.use_lock" => array::use_lock(model, op),
        "aie.cascade_flow" | "aie.configure_cascade" => array::cascade(model, op),
        "aie.get_cascade" | "aie.put_cascade" => array::cascade_word(model, op),
        name if HOLDERS.contains(&name) => dma::holder(model, op),
        "aie.dma" => dma::compact_chain(op),
        "aie.dma_bd" => dma::transfer(model, op),
        "aie.dma_bd_packet" => array::header(op, [op.int("packet_type"), op.int("packet_id")]),
        "aie.shim_dma_allocation" => dma::allocation(model, op),
        "aie.switchbox" | "aie.shim_mux" | "aie.shim_switchbox" => streams::switch(model, op),
        "aie.packet_rules" => streams::rules(op),
        "aie.flow" => streams::flow(op),
        "aie.packet_flow" | "aiex.bp_id" => op.at_most("ID", 31),
        "aie.packet_source" | "aie.packet_dest" | "aiex.multicast" | "aiex.multi_dest" => op.tile().map(drop),
        "aiex.broadcast_packet" | "aiex.bp_dest" => op.tile().map(drop),
        "aie.trace" => traces::trace(model, op),
        "aie.trace.host_config" => traces::host(op),
        "aiex.read_scratchpad_parameter" => scratchpad::read(design, scopes, op),
        "aiex.npu.create_scratchpad" => scratchpad::create(op),
        "aiex.npu.update_from_scratchpad" => scratchpad::update(op).and_then(|()| instructions::check(design, op)),
        Rearming::NAME => fifos::rearming(model, op),
        name if name.starts_with("aie.objectfifo") => fifos::check(design, op),
        name if name.starts_with("aiex.npu.") || name == "aiex.control_packet" => instructions::check(design, op),
        _ => sequences::check(design, scopes, op),
    }
}

/// Each listing, and all that it may hold besides `aie.end`.
const LISTINGS: [(&str, &[&str]); 9] = [
    (
        "aie.trace",
        &[
            "aie.trace.mode",
            "aie.trace.event",
            "aie.trace.packet",
            "aie.trace.port",
            "aie.trace.start",
            "aie.trace.stop",
            "aie.trace.combo_event",
            "aie.trace.edge_event",
        ],
    ),
    ("aie.switchbox", &["aie.connect", "aie.amsel", "aie.masterset", "aie.packet_rules"]),
    ("aie.shim_mux", &["aie.connect"]),
    ("aie.shim_switchbox", &["aie.connect"]),
    ("aie.packet_rules", &["aie.rule"]),
    ("aie.packet_flow", &["aie.packet_source", "aie.packet_dest"]),
    ("aiex.multicast", &["aiex.multi_dest"]),
    ("aiex.broadcast_packet", &["aiex.bp_id"]),
    ("aiex.bp_id", &["aiex.bp_dest"]),
];

fn check_place(op: Op<'_>) -> Result<()> {
    let (name, parent) = (op.name(), op.parent().map(Op::name).unwrap_or_default());
    if let Some((_, members)) = LISTINGS.iter().find(|listing| listing.0 == name)
        && let Some(stray) = op.children().into_iter().find(|op| !op.is("aie.end") && !members.contains(&op.name()))
    {
        return Err(stray.fault_with(format!("cannot be in an `{name}`"), format!("it holds {}", members.join(", "))));
    }
    let listings: Vec<_> =
        LISTINGS.iter().filter(|listing| listing.1.contains(&name)).map(|listing| listing.0).collect();
    let parents: &[_] = match name {
        "aie.device" | "aiex.scratchpad_parameter" => &["builtin.module"],
        "aie.dma" => &HOLDERS,
        "aie.dma_start" => &["aie.mem", "aie.memtile_dma", "aie.shim_dma", "func.func"],
        "aiex.run" => &["aiex.configure"],
        "aiex.configure" | "aie.trace.host_config" => &["aie.runtime_sequence"],
        "aie.runtime_sequence"
        | "aie.shim_dma_allocation"
        | "aie.logical_tile"
        | "aie.trace"
        | Rearming::NAME
        | "aie.configure_cascade"
        | "aie.objectfifo"
        | "aie.objectfifo.link"
        | "aie.objectfifo.allocate"
        | "aie.objectfifo.register_external_buffers" => &["aie.device"],
        _ => &listings,
    };
    op.require(parents.is_empty() || parents.contains(&parent), || {
        format!("must be directly in {}", parents.join(" or "))
    })?;
    let in_sequence = name.starts_with("aiex.dma_")
        || matches!(
            name,
            "aiex.set_lock" | "aiex.arg_slice" | "aiex.core_reset" | "aiex.sync_scratchpad_parameters_from_host"
        );
    op.require(!in_sequence || op.inside("aie.runtime_sequence").is_some(), || "must be in a runtime sequence".into())?;
    let in_core = matches!(name, "aie.get_stream" | "aie.put_stream");
    op.require(!in_core || op.inside("aie.core").is_some(), || "must be in an `aie.core`".into())
}
