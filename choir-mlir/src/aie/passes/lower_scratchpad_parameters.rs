//! Gives each parameter a word of the firmware's scratchpad, and brings it from there to the cores that read it.
//!
//! The firmware can only add a word to an address of 48 bits, whose lowest two it clears. So a core gets a buffer of
//! two words for each parameter, the host shifts the value left by two, and a lock holds the core until it has come.

use crate::aie::design::Design;
use crate::aie::program::Action;
use crate::aie::registers::SCRATCHPAD_WORDS;
use crate::ir::{Builder, New, Op, TypeExt, Value, ValueLike};
use choir_compiler::Result;
use std::collections::HashMap;

const READ: &str = "aiex.read_scratchpad_parameter";
const SYNC: &str = "aiex.sync_scratchpad_parameters_from_host";
const PREAMBLE: &str = "emit_parameter_sync_preamble";

/// A parameter's `kind`.
#[derive(Clone, Copy)]
enum Use {
    Core,
    Address,
}

/// Each parameter's word, by its name.
type Words = HashMap<String, u8>;

/// What a device's sequences do to hand the parameters over.
#[derive(Default)]
struct Handover<'c> {
    /// A parameter's word, and the name of a buffer that gets it.
    copies: Vec<(u8, String)>,
    locks: Vec<Op<'c>>,
}

pub fn run(root: Op<'_>) -> Result<()> {
    let words = number(root.ancestors().last().unwrap_or(root))?;
    for mut design in Design::all(root)? {
        let ops = design.op.walk();
        let is_needed = ops.iter().any(|op| op.is(READ) || op.has("offset_parameter"));
        for op in ops {
            let Some(name) = op.reference("offset_parameter") else { continue };
            let word = words.get(&name).ok_or_else(|| op.fault(format!("names @{name}, which is no parameter")))?;
            op.set("offset_state_table_idx", &format!("{word} : ui8"));
            op.unset("offset_parameter");
        }
        let mut handover = Handover::default();
        for core in design.op.children_named("aie.core") {
            handover.serve(&mut design, core, &words)?;
        }
        for sequence in design.sequences() {
            if sequence.number(PREAMBLE).map_or(is_needed && sequence.find(SYNC).is_empty(), |wanted| wanted != 0) {
                add_sync(sequence);
            }
            sequence.find(SYNC).into_iter().for_each(|sync| handover.replace(sync, words.len()));
        }
    }
    Ok(())
}

/// All the devices of a file share one scratchpad.
fn number(file: Op<'_>) -> Result<Words> {
    let ops = file.walk();
    let mut words = Words::new();
    for (word, parameter) in (0..).zip(file.find("aiex.scratchpad_parameter")) {
        parameter.require(i64::from(word) < SCRATCHPAD_WORDS, || {
            format!("is one too many: the scratchpad supports at most {SCRATCHPAD_WORDS} parameters")
        })?;
        let name = parameter.symbol();
        let is_read = ops.iter().any(|op| op.is(READ) && op.reference("parameter") == name);
        let moves = ops.iter().any(|op| op.reference("offset_parameter") == name);
        parameter.require(!(is_read && moves), || {
            "is used both by a core and as an `offset_parameter`; declare one for each".into()
        })?;
        if is_read || moves || !parameter.has("kind") {
            parameter.set_i32("kind", if moves { Use::Address } else { Use::Core } as i64);
        }
        parameter.set("state_table_idx", &format!("{word} : ui8"));
        words.insert(name.unwrap_or_default(), word);
    }
    Ok(words)
}

/// A load of a device would undo it, so it follows those with which the sequence begins.
fn add_sync(sequence: Op<'_>) {
    let sync = New::like(sequence, SYNC);
    let is_early = |op: &Op<'_>| op.is("aiex.npu.load_pdi") || op.is("arith.constant");
    match sequence.children().into_iter().find(|op| !is_early(op)) {
        Some(first) => sync.before(first),
        None => sync.append(sequence.blocks()[0]),
    };
    sequence.set(PREAMBLE, "false");
}

impl<'c> Handover<'c> {
    fn serve(&mut self, design: &mut Design<'c>, core: Op<'c>, words: &Words) -> Result<()> {
        let reads = core.find(READ);
        let on_tile = |name| New::like(core, name).operands(&[core.input(0)]);
        let declare = |new: New<'c>| new.after(Op::defining(core.input(0)).unwrap_or(core));
        if core.number(PREAMBLE).map_or(!reads.is_empty(), |wanted| wanted != 0) {
            let lock = declare(on_tile("aie.lock").i32("init", 0).gives_handle());
            Action::Acquire.on(lock, 1, core).before(core.children()[0]);
            core.set(PREAMBLE, "false");
            self.locks.push(lock);
        }
        let mut buffers = HashMap::new();
        for read in reads {
            let name = read.reference("parameter").unwrap_or_default();
            let word = *words.get(&name).ok_or_else(|| read.fault(format!("names @{name}, which is no parameter")))?;
            let buffer = buffers.entry(word).or_insert_with(|| {
                let name = design.names.fresh(&format!("__param_{name}"));
                let buffer = declare(on_tile("aie.buffer").string("sym_name", &name).gives("memref<2xi32>"));
                self.copies.push((word, name));
                design.names.insert(buffer)
            });
            read.replace(&[decode(read, buffer.output())]);
        }
        Ok(())
    }

    fn replace(&self, sync: Op<'c>, parameters: usize) {
        let new = |name| New::like(sync, name);
        if parameters > 0 {
            new("aiex.npu.create_scratchpad").u32("size", 4 * parameters as u32).before(sync);
        }
        for (word, buffer) in &self.copies {
            let at_buffer = |name| new(name).reference("buffer", buffer).u32("address", 0);
            at_buffer("aiex.npu.write32").u32("value", 0).before(sync);
            at_buffer("aiex.npu.update_from_scratchpad").u8("state_table_idx", *word).before(sync);
        }
        for lock in &self.locks {
            new("aiex.set_lock").operands(&[lock.output()]).i32("value", 1).before(sync);
        }
        sync.erase();
    }
}

fn decode<'c>(read: Op<'c>, buffer: Value<'c>) -> Value<'c> {
    let code = Builder::before(read);
    let wanted = read.output().r#type();
    let shifted = code.read(buffer, &[code.int("index", 0)]);
    let bits = code.resize(code.arith_by("shrui", shifted, 2), &format!("i{}", wanted.bits()));
    code.cast("arith.bitcast", bits, wanted)
}
