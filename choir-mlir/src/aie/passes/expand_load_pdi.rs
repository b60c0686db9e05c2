//! Replaces each load of a device by a load of an empty one, which resets the array, and the writes that set it up.

use super::resets::{Loaded, Resets};
use crate::aie::configuration::Configuration;
use crate::aie::design::{Design, Names};
use crate::ir::{New, Op};
use choir_compiler::Result;
use std::collections::hash_map::{Entry, HashMap};

/// The firmware skips a load of the image that it loaded last, so each load gets an empty device of its own.
const EMPTY: &str = "empty";

/// Values of a load's `expand_mode`.
const KEEP_LOAD: i64 = 0;
const BY_PACKETS: i64 = 2;

pub fn run(root: Op<'_>, resets: &Resets) -> Result<()> {
    root.require(!root.is("aie.device"), || {
        "cannot load other devices; run `aie-expand-load-pdi` on its module".into()
    })?;
    let (mut modules, mut devices) = (HashMap::new(), HashMap::new());
    for mut design in Design::all(root)? {
        let module = design.op.parent().expect("a device is in a module");
        let (names, top) = modules.entry(module.id()).or_insert_with(|| (Names::new(module), module.children()[0]));
        for sequence in design.sequences() {
            let mut previous = None;
            for load in sequence.find("aiex.npu.load_pdi") {
                let Some(device) = device_to_expand(names, load)? else { continue };
                if let Entry::Vacant(slot) = devices.entry(device.id()) {
                    let failed = || load.consequence("Failed to generate configuration operations for this load");
                    let configuration =
                        Configuration::of(&Design::new(device)).map_err(|cause| cause.with(failed()))?;
                    slot.insert(Loaded::new(device, configuration)?);
                }
                let name = names.fresh(EMPTY);
                *top = New::like(load, "aie.device")
                    .copy(device, &["device"])
                    .string("sym_name", &name)
                    .body()
                    .before(*top);
                names.insert(*top);
                // Any id, size or address is that of the design's own image, which is no longer loaded.
                New::like(load, "aiex.npu.load_pdi").reference("device_ref", &name).before(load);

                let next = &devices[&device.id()];
                let cleared = previous.map(|previous| resets.writes(&devices[&previous], next)).unwrap_or_default();
                let writes = cleared.iter().chain(next.configuration.steps.iter().map(|step| &step.write));
                writes.for_each(|write| write.insert(&mut design, load));
                previous = Some(device.id());
                load.erase();
            }
        }
    }
    Ok(())
}

/// Nothing for a load of an image by its id, or for one that this pass has made.
fn device_to_expand<'c>(names: &Names<'c>, load: Op<'c>) -> Result<Option<Op<'c>>> {
    let Some(name) = load.reference("device_ref") else { return Ok(None) };
    match load.number("expand_mode") {
        Some(KEEP_LOAD) => return Ok(None),
        Some(BY_PACKETS) => {
            let help = "set `expand_mode` to 1, which configures by writes";
            return Err(
                load.fault_with("has the `expand_mode` of control packets, which choir does not implement", help)
            );
        }
        _ => {}
    }
    let device = names.find(load, "device_ref", "aie.device");
    let device = device.ok_or_else(|| load.fault(format!("names @{name}, which is no device")))?;
    let (ours, theirs) = (load.model(), device.model());
    let fits = ours.architecture == theirs.architecture && ours.rows == theirs.rows && ours.columns >= theirs.columns;
    load.require(fits, || format!("loads a design for {} on {}", theirs.name, ours.name))?;
    Ok(Some(device).filter(|device| !name.starts_with(EMPTY) || device.children().len() > 1))
}
