//! What a lowered runtime sequence does with its memrefs.

use super::design::Design;
use super::model::{Channel, Direction, Tile};
use super::write::Write;
use crate::ir::Op;
use choir_abi::mlir::Type;
use choir_compiler::{Error, Result};
use std::collections::HashMap;

#[derive(Clone, Copy, Default)]
struct ArgumentUse<'c> {
    /// Whether it reaches a descriptor that a shim's S2MM channel runs.
    is_written: bool,
    /// It is read or written up to this byte at least, by this operation.
    reach: Option<(u64, Op<'c>)>,
}

/// Marks the parameters that are written. mlir-aie ignores the sizes of a sequence's memrefs, so designs declare some
/// too small. Each such gets a free size, and a warning.
pub fn mark<'c>(design: &Design<'c>, sequence: Op<'c>, params: &mut [Type]) -> Result<Vec<Error>> {
    let buffers = params.iter_mut().enumerate().filter(|(_, param)| param.layout.is_some());
    let mut warnings = Vec::new();
    for ((index, param), ArgumentUse { is_written, reach }) in buffers.zip(uses(design, sequence)?) {
        param.writes = is_written;
        let declared = fixed_bytes(param);
        let Some(sizes) = param.layout.as_mut().map(|layout| &mut layout.sizes) else { continue };
        let is_fixed = !sizes.is_empty() && sizes.iter().all(Option::is_some);
        if let Some((bytes, op)) = reach.filter(|(bytes, _)| is_fixed && *bytes > declared) {
            let message =
                format!("this reaches {bytes} bytes into argument {index}, which is declared as {}", param.text);
            warnings.push(
                op.error(message, "a launch must give an array that long; declare it so, or shorten the transfer"),
            );
            sizes[0] = None;
            let rest = param.text.split_once('x').map_or("", |(_, rest)| rest);
            param.text = format!("memref<?x{rest}");
        }
    }
    Ok(warnings)
}

/// Its bytes, with any size that is not fixed taken as 1.
pub fn fixed_bytes(param: &Type) -> u64 {
    let sizes = param.layout.iter().flat_map(|layout| layout.sizes.iter().flatten());
    sizes.fold(param.element.size(), |bytes, size| bytes.saturating_mul(*size as u64))
}

fn uses<'c>(design: &Design<'c>, sequence: Op<'c>) -> Result<Vec<ArgumentUse<'c>>> {
    let (model, count) = (design.model, sequence.arguments().len());
    let (mut registers, mut patches, mut uses) = (HashMap::new(), HashMap::new(), vec![ArgumentUse::default(); count]);
    for op in sequence.children() {
        if op.is("aiex.npu.address_patch") {
            let (argument, address) = (op.int("arg_idx") as usize, op.int("addr") as u32);
            op.require(argument < count, || format!("uses argument {argument}, but the sequence has {count}"))?;
            patches.insert(address, argument);
            // The address is the descriptor's second word.
            let word =
                |index: u32| registers.get(&address.wrapping_add(4 * index).wrapping_sub(4)).copied().unwrap_or(0);
            let bytes = u64::from(op.int("arg_plus") as u32) + 4 * span(word);
            if uses[argument].reach.is_none_or(|(most, _)| bytes > most) {
                uses[argument].reach = Some((bytes, op));
            }
        }
        let Some(write) = Write::is_op(op).then(|| Write::from_op(design, op)).transpose()? else { continue };
        let (start, tile) = (write.address(), Tile::holding(write.address()));
        let words = match write {
            _ if tile.row > 0 => continue,
            Write::Word { value, .. } => vec![value],
            Write::Masked { mask, value, .. } => vec![registers.get(&start).unwrap_or(&0) & !mask | value & mask],
            Write::Block { words, .. } => words,
        };
        for (address, word) in (start..).step_by(4).zip(words) {
            registers.insert(address, word);
            let queue = |number| model.queue_register(Channel { tile, direction: Direction::S2mm, number });
            let first = (0..model.channels(tile)).any(|number| queue(number) == address).then_some(word & 0xF);
            // A descriptor's last word says whether another follows, and which.
            let last_word = |id: u32| registers.get(&(model.descriptor_register(tile, id) + 28)).copied();
            let next = |id: &u32| last_word(*id).filter(|word| word >> 26 & 1 == 1).map(|word| word >> 27 & 0xF);
            let chain = std::iter::successors(first, next).take(model.descriptors(tile) as usize);
            let written = chain.filter_map(|id| patches.get(&(model.descriptor_register(tile, id) + 4)));
            written.for_each(|argument| uses[*argument].is_written = true);
        }
    }
    Ok(uses)
}

/// How many words there are from a shim descriptor's first to its last.
fn span(word: impl Fn(u32) -> u32) -> u64 {
    let Some(mut rest) = u64::from(word(0)).checked_sub(1) else { return 0 };
    let mut last = 0;
    for dimension in 3..6 {
        let step = u64::from(word(dimension) & 0xF_FFFF) + 1;
        let wrap = if dimension < 5 { u64::from(word(dimension) >> 20 & 0x3FF) } else { 0 };
        last += step * rest.checked_rem(wrap).unwrap_or(rest);
        rest = rest.checked_div(wrap).unwrap_or(0);
    }
    last + 1
}
