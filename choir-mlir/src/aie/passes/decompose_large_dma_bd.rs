//! Recasts each transfer of a sequence whose sizes no descriptor holds, as one that visits the same elements in order.
//!
//! Dimensions that run on from one another are joined, and one that is too long is split by a factor. A task that
//! still needs too many becomes a chain, with a descriptor for each piece of its outermost dimension.

use crate::aie::build::{block_after, layout_attribute};
use crate::aie::descriptor::Descriptor;
use crate::aie::design::Design;
use crate::aie::host::HostCopy;
use crate::aie::layout::{Dimension, Layout};
use crate::aie::model::{Model, Tile};
use crate::aie::program::{layout, span};
use crate::aie::spelling;
use crate::ir::{New, Op, last_in};
use choir_compiler::Result;

/// Every shim has the same limits.
const ANY_SHIM: Tile = Tile { column: 0, row: 0 };
/// A chain leaves the other half of a shim's descriptors to other tasks.
const MAX_PIECES: i64 = 8;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    let model = design.model;
    for op in design.sequences().into_iter().flat_map(Op::walk).filter(|op| op.is_settled()) {
        match op.name() {
            "aiex.npu.dma_memcpy_nd" => copy(model, op)?,
            "aiex.dma_configure_task" => task(&Descriptor::new(model, op.tile()?), op)?,
            "aiex.dma_configure_task_for" => task(&Descriptor::new(model, ANY_SHIM), op)?,
            _ => {}
        }
    }
    Ok(())
}

/// Another layout for a copy whose own does not fit.
pub fn recast_copy(model: Model, copy: &HostCopy<'_>) -> Option<Layout> {
    let blank = Descriptor::new(model, ANY_SHIM);
    let layout = &copy.layout;
    is_too_large(layout, &blank).then(|| recast_inner(layout, &blank).or_else(|| recast_all(layout, &blank)))?
}

fn copy(model: Model, op: Op<'_>) -> Result<()> {
    let copy = HostCopy::read(op)?;
    let Some(layout) = recast_copy(model, &copy) else { return Ok(()) };
    let dimensions = [3, 2, 1, 0].map(|index| layout.dimension(index));
    let start = copy.offset / layout.element_bytes;
    let Some(offsets) = offsets_for(start, &dimensions) else { return Ok(()) };
    let new = New::like(op, op.name()).segments(&[&[op.input(0)], &[], &[], &[]]);
    let is_kept = |name: &&str| !name.starts_with("static_") && *name != "operandSegmentSizes";
    let kept: Vec<_> = op.attributes().map(|(name, _)| name).filter(is_kept).collect();
    new.copy(op, &kept)
        .i64s("static_offsets", &offsets)
        .i64s("static_sizes", &dimensions.map(|dimension| dimension.size))
        .i64s("static_strides", &dimensions.map(|dimension| dimension.stride))
        .before(op);
    op.erase();
    Ok(())
}

/// An offset for each dimension, such that together they come to `start`.
fn offsets_for(start: i64, dimensions: &[Dimension; 4]) -> Option<[i64; 4]> {
    let mut offsets = [0; 4];
    let index = dimensions.iter().rposition(|dimension| dimension.stride > 0 && start % dimension.stride == 0)?;
    offsets[index] = start / dimensions[index].stride;
    Some(offsets)
}

fn task(blank: &Descriptor, task: Op<'_>) -> Result<()> {
    let transfers = task.find("aie.dma_bd");
    for &transfer in transfers.iter().filter(|transfer| transfer.is_settled()) {
        let given = layout(transfer)?;
        let is_consistent = given.elements(3).saturating_mul(given.element_bytes) == span(transfer)?.1;
        if !is_consistent || !is_too_large(&given, blank) {
            continue;
        }
        // The task's repeats step through the fourth dimension, and each runs all of its chain and its locks.
        let is_alone = transfers.len() == 1 && task.find("aie.use_lock").is_empty();
        let runs_once = is_alone && task.int("repeat_count") + 1 == given.dimension(3).size;
        // Each run of a descriptor would send a header of its own.
        let is_bare = !task.has("packet") && !transfer.has("packet") && task.find("aie.dma_bd_packet").is_empty();
        if let Some(layout) = recast_inner(&given, blank) {
            set_layout(transfer, &layout);
        } else if let Some(layout) = recast_all(&given, blank).filter(|_| runs_once && is_bare) {
            set_layout(transfer, &layout);
            spelling::fold(task);
            task.set_i32("repeat_count", layout.dimension(3).size - 1);
        } else if runs_once && is_bare && !transfer.has("bd_id") {
            chain(task, transfer, &given, blank);
        }
    }
    Ok(())
}

fn set_layout(transfer: Op<'_>, layout: &Layout) {
    spelling::fold(transfer);
    let dimensions: Vec<_> = layout.dimensions.iter().rev().map(|it| [it.size, it.stride]).collect();
    layout_attribute(transfer, &dimensions).inspect(|attribute| transfer.set("dimensions", *attribute));
    transfer.set_i32("len", layout.elements(3));
}

/// Leaves the task as it is unless a few pieces of three dimensions each will do.
fn chain<'c>(task: Op<'c>, transfer: Op<'c>, given: &Layout, blank: &Descriptor) {
    let mut inner = joined(&given.dimensions);
    let Some(outer) = inner.pop().filter(|outer| outer.stride > 0) else { return };
    let piece = |first: i64, size: i64| {
        let dimensions = [&inner[..], &[Dimension { size, ..outer }]].concat();
        let layout = with_dimensions(given, split(&dimensions, given.element_bytes, blank)?);
        let offset = i32::try_from(first.checked_mul(outer.stride)?.checked_add(transfer.int("offset"))?).ok()?;
        (layout.dimensions.len() <= 3 && fits(&layout, blank)).then_some((offset, layout))
    };
    let cut = |count: i64| {
        let size = (outer.size + count - 1) / count;
        let firsts = (0..outer.size).step_by(size as usize);
        firsts.map(|first| piece(first, size.min(outer.size - first))).collect::<Option<Vec<_>>>()
    };
    let Some(pieces) = (2..=MAX_PIECES).find_map(cut) else { return };
    spelling::fold(task);
    spelling::fold(transfer);
    task.unset("repeat_count");
    let mut last = transfer;
    for (index, (offset, layout)) in pieces.into_iter().enumerate() {
        if index > 0 {
            let block = block_after(last.block());
            let end = last_in(last.block());
            New::like(transfer, "aie.next_bd").successors(&[block]).before(end);
            let anchor = New::like(transfer, "aie.end").append(block);
            end.move_before(anchor);
            anchor.erase();
            last = transfer.clone_before(end);
        }
        set_layout(last, &layout);
        last.set_i32("offset", offset);
    }
}

fn fits(layout: &Layout, blank: &Descriptor) -> bool {
    let has_length = layout.elements(3) <= i32::MAX.into();
    has_length && layout.fill_for_sequence(&mut blank.clone(), !layout.is_one_run()).is_ok()
}

/// Whether only its sizes or its strides can be why it does not fit.
fn is_too_large(layout: &Layout, blank: &Descriptor) -> bool {
    let is_plain = layout.padding.is_empty() && (1..=4).contains(&layout.dimensions.len());
    is_plain && layout.check_words(true).is_ok() && !fits(layout, blank)
}

fn with_dimensions(layout: &Layout, dimensions: Vec<Dimension>) -> Layout {
    Layout { dimensions, padding: Vec::new(), element_bytes: layout.element_bytes }
}

/// Keeps the fourth dimension.
fn recast_inner(layout: &Layout, blank: &Descriptor) -> Option<Layout> {
    let inner = [0, 1, 2].map(|index| layout.dimension(index));
    let mut dimensions = split(&joined(&inner), layout.element_bytes, blank).filter(|all| all.len() <= 3)?;
    dimensions.resize(3, Dimension { size: 1, stride: 0 });
    dimensions.push(layout.dimension(3));
    Some(with_dimensions(layout, dimensions)).filter(|layout| fits(layout, blank))
}

fn recast_all(layout: &Layout, blank: &Descriptor) -> Option<Layout> {
    let mut dimensions = split(&joined(&layout.dimensions), layout.element_bytes, blank)?;
    dimensions.resize(dimensions.len().max(4), Dimension { size: 1, stride: 0 });
    Some(with_dimensions(layout, dimensions)).filter(|layout| layout.dimensions.len() == 4 && fits(layout, blank))
}

/// Without the dimensions of size 1, and with each that only goes on from the last made part of that.
fn joined(dimensions: &[Dimension]) -> Vec<Dimension> {
    let mut joined: Vec<Dimension> = Vec::new();
    for &next in dimensions.iter().filter(|dimension| dimension.size > 1) {
        match joined.last_mut() {
            Some(last) if last.size.checked_mul(last.stride) == Some(next.stride) => {
                last.size = last.size.saturating_mul(next.size);
            }
            _ => joined.push(next),
        }
    }
    joined
}

/// Splits the two inner dimensions, whose sizes are limited, by their largest factors that fit.
fn split(dimensions: &[Dimension], element_bytes: i64, blank: &Descriptor) -> Option<Vec<Dimension>> {
    let mut all = dimensions.to_vec();
    if let [Dimension { stride: 1, .. }] = all[..] {
        return Some(all);
    }
    for index in 0..2 {
        let Some(&Dimension { size, stride }) = all.get(index) else { break };
        // The innermost size is held in words.
        let bytes = if index == 0 { element_bytes } else { 4 };
        let most = blank.limit("d0_size") * 4 / bytes;
        if size > most {
            let factor = (1..=most).rfind(|factor| size % factor == 0 && factor * bytes % 4 == 0)?;
            all[index].size = factor;
            all.insert(index + 1, Dimension { size: size / factor, stride: stride.checked_mul(factor)? });
        }
    }
    Some(all)
}
