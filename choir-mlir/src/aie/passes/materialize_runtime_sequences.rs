//! Inlines each `aiex.run`, and replaces each `aiex.configure` by a load of its device, followed by its body.

use crate::aie::build::bind_arguments;
use crate::aie::design::Design;
use crate::aie::program::{extent, lock_id};
use crate::aie::read::{check_arguments, coordinates};
use crate::ir::{New, Op, Value};
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};

/// Calls that each repeat the next double a sequence at every level.
const MAX_OPERATIONS: usize = 2_000_000;
/// The attributes by which an operation in a sequence names something in its device.
const REFERENCES: [&str; 6] = ["alloc", "buffer", "metadata", "name", "objfifo", "symbol"];

/// A sequence, and the index of its device.
type Sequence<'c> = (usize, Op<'c>);

struct Inliner<'c> {
    designs: Vec<Design<'c>>,
    /// Each device's index, by its module's id and its name.
    devices: HashMap<(Option<usize>, Option<String>), usize>,
    /// The copy in a device of what another device declares, by the first's index and the original's id.
    copies: HashMap<(usize, usize), Op<'c>>,
}

pub fn run(root: Op<'_>) -> Result<()> {
    let designs = Design::all(root)?;
    let key = |design: &Design<'_>| (design.op.parent().map(Op::id), design.op.symbol());
    let devices = designs.iter().map(key).zip(0..).collect();
    let mut inliner = Inliner { designs, devices, copies: HashMap::new() };
    inliner.callees_first()?.into_iter().try_for_each(|sequence| inliner.flatten(sequence))
}

impl<'c> Inliner<'c> {
    fn callee(&self, run: Op<'c>) -> Result<Sequence<'c>> {
        let module = run.inside("aie.device").and_then(Op::parent).map(Op::id);
        let index = self.devices.get(&(module, run.parent().and_then(|configure| configure.reference("symbol"))));
        let find = |&index: &usize| {
            Some((index, self.designs[index].names.find(run, "runtime_sequence_symbol", "aie.runtime_sequence")?))
        };
        index
            .and_then(find)
            .ok_or_else(|| run.fault_with("calls outside what this pass was given", "run it on the module"))
    }

    /// Every sequence, after those that it calls.
    fn callees_first(&self) -> Result<Vec<Sequence<'c>>> {
        let (mut order, mut sizes, mut open, mut total) = (Vec::new(), HashMap::new(), HashSet::new(), 0_usize);
        let roots = self
            .designs
            .iter()
            .enumerate()
            .flat_map(|(index, design)| design.sequences().into_iter().map(move |op| (index, op)));
        for root in roots {
            let mut pending = vec![(root, false)];
            while let Some((sequence @ (_, op), returning)) = pending.pop() {
                if sizes.contains_key(&op.id()) {
                    continue;
                }
                let callees =
                    op.find("aiex.run").into_iter().map(|run| self.callee(run)).collect::<Result<Vec<_>>>()?;
                if returning {
                    let inlined = callees.iter().map(|callee| sizes[&callee.1.id()]).fold(0, usize::saturating_add);
                    total = total.saturating_add(inlined);
                    op.require(total <= MAX_OPERATIONS, || {
                        format!("would inline more than {MAX_OPERATIONS} operations")
                    })?;
                    sizes.insert(op.id(), inlined + op.walk().len());
                    order.push(sequence);
                } else if open.insert(op.id()) {
                    pending.push((sequence, true));
                    pending.extend(callees.into_iter().map(|callee| (callee, false)));
                } else {
                    let help = format!("@{} comes to call itself", op.symbol().unwrap_or_default());
                    return Err(root.1.error("Runtime sequence call graph contains a cycle", help));
                }
            }
        }
        Ok(order)
    }

    fn flatten(&mut self, (caller, sequence): Sequence<'c>) -> Result<()> {
        for configure in sequence.children_named("aiex.configure") {
            New::like(configure, "aiex.npu.load_pdi")
                .set_some("device_ref", configure.attribute("symbol"))
                .copy(configure, &["expand_mode"])
                .before(configure);
            for op in configure.children() {
                if op.is("aiex.run") {
                    self.inline(caller, op, configure)?;
                } else if !op.is("aie.end") {
                    op.move_before(configure);
                }
            }
            configure.erase();
        }
        Ok(())
    }

    fn inline(&mut self, caller: usize, run: Op<'c>, place: Op<'c>) -> Result<()> {
        let (owner, callee) = self.callee(run)?;
        check_arguments(run, &run.operands(), callee)?;
        let copy = callee.clone_before(place);
        bind_arguments(copy, &run.operands());
        if owner != caller {
            let top = place.parent().expect("it is in a sequence");
            copy.children().into_iter().try_for_each(|op| self.rehome(op, owner, caller, top))?;
        }
        copy.children().into_iter().filter(|op| !op.is("aie.end")).for_each(|op| op.move_before(place));
        copy.erase();
        Ok(())
    }

    /// Makes `root` use copies, declared before `top` in the caller's device, of all that it uses from the owner's.
    fn rehome(&mut self, root: Op<'c>, owner: usize, caller: usize, top: Op<'c>) -> Result<()> {
        let device = Some(self.designs[owner].op);
        let declaration = |value: Value<'c>| Op::defining(value).filter(|op| op.parent() == device);
        for op in root.walk() {
            for (index, value) in op.operands().into_iter().enumerate() {
                let Some(original) = declaration(value) else { continue };
                let position = original.results().iter().position(|result| *result == value).unwrap_or_default();
                let copy = self.import(original, op, owner, caller, top)?;
                op.set_operand(index, copy.results()[position]);
            }
            for name in REFERENCES {
                let Some(original) = op.reference(name).and_then(|name| self.designs[owner].names.get(&name)) else {
                    continue;
                };
                op.set_reference(name, &self.import(original, op, owner, caller, top)?.symbol().unwrap_or_default());
            }
        }
        Ok(())
    }

    fn import(&mut self, original: Op<'c>, user: Op<'c>, owner: usize, caller: usize, top: Op<'c>) -> Result<Op<'c>> {
        match original.name() {
            "aie.tile" => {
                let tile = self.designs[caller].tile(coordinates(original), original);
                if let (Some(id), None) = (original.attribute("controller_id"), tile.attribute("controller_id")) {
                    tile.set("controller_id", id);
                }
                let first = self.designs[caller].first_op();
                if tile != first {
                    tile.move_before(first);
                }
                return Ok(tile);
            }
            "aie.objectfifo" => return Err(user.fault_with("names an object FIFO", "lower object FIFOs first")),
            // The copy must stand for the same memory or lock.
            "aie.buffer" => _ = extent(original, user)?,
            "aie.lock" => _ = lock_id(original, user)?,
            _ => {}
        }
        // Sequences are flattened in any order, so a copy made for one may come after another.
        let known = self.copies.get(&(caller, original.id()));
        if let Some(copy) = known.filter(|copy| copy.results().is_empty() || copy.is_before(top)) {
            return Ok(*copy);
        }
        let copy = original.clone_before(top);
        if copy.is("aie.buffer") || copy.is("aie.lock") {
            // It is the other device that sets them up.
            ["initial_value", "init"].into_iter().for_each(|name| copy.unset(name));
        }
        if let Some(name) = copy.symbol() {
            copy.set_string("sym_name", &self.designs[caller].names.unique(&name));
        }
        self.copies.insert((caller, original.id()), self.designs[caller].names.insert(copy));
        self.rehome(copy, owner, caller, copy)?;
        Ok(copy)
    }
}
