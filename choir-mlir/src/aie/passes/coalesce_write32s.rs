//! Drops writes that are overwritten, and joins writes to neighbouring words into block writes.
//!
//! It works on stretches of writes that only store words, whose order cannot be seen. Anything else ends a stretch,
//! and stays where it is: a write to a register that acts, one that names a buffer or a tile, and any other operation.

use crate::aie::design::Design;
use crate::aie::read::is_used;
use crate::aie::write::Write;
use crate::ir::{Op, ops_in, symbol_path};
use choir_compiler::Result;
use std::collections::{BTreeMap, HashSet};

/// What a stretch leaves in one word.
#[derive(Clone, Copy, Default)]
struct Word {
    /// The bits that were written.
    mask: u32,
    value: u32,
    /// To break up a block write would make the stream longer.
    in_block: bool,
}

pub fn run(design: &mut Design<'_>, shortest: usize) -> Result<()> {
    let mut globals = HashSet::new();
    for block in design.sequences().into_iter().flat_map(Op::walk).flat_map(Op::blocks).collect::<Vec<_>>() {
        let mut stretch = Vec::new();
        for op in ops_in(block)
            .into_iter()
            .filter(|op| !op.is("memref.get_global") && !op.is("arith.constant"))
            .collect::<Vec<_>>()
        {
            match movable(design, op)? {
                Some(write) => stretch.push((op, write)),
                None => rewrite(design, std::mem::take(&mut stretch), shortest, &mut globals),
            }
        }
        rewrite(design, stretch, shortest, &mut globals);
    }
    for op in design.op.walk().into_iter().filter(|op| !Write::is_op(*op)) {
        op.attributes().flat_map(|(_, attribute)| symbol_path(attribute)).for_each(|name| _ = globals.remove(&name));
    }
    let unused: Vec<_> = globals.iter().filter_map(|name| design.names.get(name)).collect();
    let private = |global: &Op<'_>| global.string("sym_visibility").is_some_and(|visibility| visibility == "private");
    unused.into_iter().filter(private).for_each(|global| design.names.erase(global));
    Ok(())
}

fn movable<'c>(design: &Design<'c>, op: Op<'c>) -> Result<Option<Write>> {
    if !Write::is_op(op) || op.has("buffer") || op.has("column") || !op.is_settled() {
        return Ok(None);
    }
    design.require_registers(op)?;
    let write = Write::from_op(design, op)?;
    Ok(stores(&write).iter().all(|(address, _)| design.model.only_stores(*address)).then_some(write))
}

fn stores(write: &Write) -> Vec<(u32, Word)> {
    match *write {
        Write::Word { address, value } => vec![(address, Word { mask: !0, value, in_block: false })],
        Write::Masked { address, mask, value } => vec![(address, Word { mask, value, in_block: false })],
        Write::Block { address, ref words } => {
            let store =
                |(index, value): (u32, &u32)| (address + 4 * index, Word { mask: !0, value: *value, in_block: true });
            (0..).zip(words).map(store).collect()
        }
    }
}

/// The fewest writes that leave the same words.
fn coalesce<'a>(writes: impl Iterator<Item = &'a Write>, shortest: usize) -> Vec<Write> {
    let mut words = BTreeMap::<u32, Word>::new();
    for (address, new) in writes.flat_map(stores) {
        let word = words.entry(address).or_default();
        let value = word.value & !new.mask | new.value & new.mask;
        *word = Word { mask: word.mask | new.mask, value, in_block: word.in_block || new.in_block };
    }
    let (words, mut joined): (Vec<_>, _) = (words.into_iter().collect(), Vec::new());
    for run in words.chunk_by(|(address, word), (next, after)| address + 4 == *next && word.mask & after.mask == !0) {
        if run.len() > 1 && (run.len() >= shortest || run.iter().any(|(_, word)| word.in_block)) {
            joined.push(Write::Block { address: run[0].0, words: run.iter().map(|(_, word)| word.value).collect() });
        } else {
            joined.extend(run.iter().map(|&(address, Word { mask, value, .. })| match mask {
                u32::MAX => Write::Word { address, value },
                _ => Write::Masked { address, mask, value },
            }));
        }
    }
    joined
}

/// Replaces a stretch, and notes the globals that may have lost their last use.
fn rewrite<'c>(design: &mut Design<'c>, stretch: Vec<(Op<'c>, Write)>, shortest: usize, globals: &mut HashSet<String>) {
    let joined = coalesce(stretch.iter().map(|(_, write)| write), shortest);
    if joined.len() >= stretch.len() {
        return;
    }
    joined.iter().for_each(|write| write.insert(design, stretch[0].0));
    for (op, _) in stretch {
        let data = op.operands().pop().and_then(Op::defining).filter(|data| data.is("memref.get_global"));
        op.erase();
        if let Some(data) = data.filter(|data| !is_used(data.output())) {
            globals.extend(data.reference("name"));
            data.erase();
        }
    }
}
