//! A lowered runtime sequence, as a launch: the devices that it loads, and its instruction stream.

use super::configuration::{Configuration, Part, clear_locks, hold_channels};
use super::design::Design;
use super::model::{Kind, Tile};
use super::registers::{CORE_CONTROL, RESET};
use super::translate::instructions;
use super::write::Write;
use crate::ir::Op;
use choir_compiler::Result;
use std::collections::BTreeSet;

/// The device that an `aiex.npu.load_pdi` names.
fn loaded<'c>(design: &Design<'c>, load: Op<'c>) -> Result<Op<'c>> {
    let help = "name an `aie.device` of this module in `device_ref`";
    let devices = design.op.parent().map(|module| module.children_named("aie.device")).unwrap_or_default();
    let name = load.reference("device_ref");
    let device = devices.into_iter().find(|device| name.is_some() && device.symbol() == name);
    let device = device.ok_or_else(|| load.fault_with("loads an image that is not in this file", help))?;
    let (ours, theirs) = (design.model, device.model());
    let fits = ours.architecture == theirs.architecture && ours.columns >= theirs.columns;
    load.require(fits, || format!("loads a design for {} on {}", theirs.name, ours.name)).map(|()| device)
}

/// The devices that it runs on: its own, and then each that it loads.
pub fn devices<'c>(design: &Design<'c>, sequence: Op<'c>) -> Result<Vec<Op<'c>>> {
    let loads = sequence.children_named("aiex.npu.load_pdi").into_iter().map(|load| loaded(design, load));
    [Ok(design.op)].into_iter().chain(loads).collect()
}

/// An instruction stream.
pub struct Encoded<'c> {
    pub words: Vec<u32>,
    /// For each instruction, the operation of the sequence that it comes from.
    pub origins: Vec<Op<'c>>,
}

/// `configurations` has one for each of its [`devices`].
///
/// The driver holds one image for a context, so a load becomes the writes that undo one device and set up the next.
pub fn encode<'c>(design: &mut Design<'c>, sequence: Op<'c>, configurations: &[&Configuration]) -> Result<Encoded<'c>> {
    let copy = sequence.clone_before(sequence);
    let (mut changes, mut untouched) = (configurations.windows(2), true);
    let mut origins = Vec::new();
    for (op, original) in copy.children().into_iter().zip(sequence.children()) {
        let is_instruction = op.name().starts_with("aiex.npu.");
        origins.extend((is_instruction && !op.is("aiex.npu.load_pdi")).then_some(original));
        if op.is("aiex.npu.load_pdi") {
            let Some(&[old, new]) = changes.next() else { unreachable!("each load has a configuration") };
            if !untouched || !std::ptr::eq(old, new) {
                for write in undo(old).iter().chain(new.steps.iter().map(|step| &step.write)) {
                    write.insert(design, op);
                    origins.push(original);
                }
            }
            op.erase();
        } else if op.is("aiex.npu.address_patch") {
            instructions::add_aperture(op)?;
        }
        untouched &= !is_instruction;
    }
    let words = instructions::encode(design, copy);
    copy.erase();
    Ok(Encoded { words: words?, origins })
}

/// Stops a configuration's cores and DMAs, and clears its locks and switches.
fn undo(old: &Configuration) -> Vec<Write> {
    let (model, of) = (old.model, |part| old.steps.iter().filter(move |step| step.part == part));
    let stop = |tile: Tile| Write::Word { address: tile.address(CORE_CONTROL), value: RESET };
    let mut writes: Vec<_> = of(Part::CoreEnable).map(|step| stop(step.tile)).collect();
    let tiles: BTreeSet<Tile> = old.steps.iter().map(|step| step.tile).collect();
    let resettable = || tiles.iter().copied().filter(|tile| model.kind(*tile) != Kind::Shim);
    writes.extend(resettable().flat_map(|tile| hold_channels(model, tile, true)));
    writes.extend(of(Part::Switch).chain(of(Part::PadValue)).map(|step| match step.write {
        Write::Masked { address, mask, .. } => Write::Masked { address, mask, value: 0 },
        ref write => Write::Word { address: write.address(), value: 0 },
    }));
    writes.extend(tiles.iter().flat_map(|tile| clear_locks(model, *tile)));
    writes.extend(resettable().flat_map(|tile| hold_channels(model, tile, false)));
    writes
}
