//! The two spellings of the dialects: the older has attributes where the newer has values, and an `aie.dma_bd` with
//! fields in a fixed order where the newer names them.
//!
//! Passes read both, and make operations in the older. [`keep`] then gives a file in the newer its own spelling back.

use super::build::{layout_attribute, set_word};
use super::operands::{Numbers, TRANSFER_GROUPS, number_operands, transfer_group};
use super::read::is_used;
use crate::ir::{Builder, DYNAMIC, Op, TypeExt, ValueLike};
use choir_compiler::Result;
use melior::ir::attribute::DenseI64ArrayAttribute;
use std::collections::HashMap;

const IN_ORDER: [&str; 4] = ["offset", "len", "dimensions", "pad_value"];
const NAMED: [&str; 5] = ["static_offset", "static_len", "static_sizes", "static_strides", "operandSegmentSizes"];
/// How the names begin of the operations that are younger than the older spelling.
const RECENT: [&str; 5] =
    ["aie.logical_tile", "aie.trace", "aiex.core_reset", "aiex.dma_channel_reset", "aiex.scratchpad_parameter"];

/// Whether anything in `root` is spelled in the newer way, and need not be.
pub fn is_newer(root: Op<'_>) -> bool {
    let is_recent = |op: Op<'_>| RECENT.iter().any(|start| op.name().starts_with(start));
    root.walk().into_iter().any(|op| is_recent(op) || has_values(op) && op.is_settled())
}

fn has_values(op: Op<'_>) -> bool {
    match op.name() {
        "aie.dma_bd" => NAMED.iter().any(|name| op.has(name)),
        _ => Numbers::of(op).is_some_and(|numbers| op.operands().len() > numbers.first),
    }
}

/// Runs a pass, and leaves its work in the spelling that `root` had.
pub fn keep(root: Op<'_>, pass: impl FnOnce() -> Result<()>) -> Result<()> {
    let was_newer = is_newer(root);
    pass()?;
    if was_newer {
        to_values(root);
    }
    Ok(())
}

/// Checks what the syntax leaves open: that the operation has each of its numbers, and in one way.
pub fn check(op: Op<'_>) -> Result<()> {
    if op.is("aie.dma_bd") {
        return check_transfer(op);
    }
    let Some(Numbers { names, .. }) = Numbers::of(op) else { return Ok(()) };
    let count = number_operands(op).len();
    let is_optional = !op.name().starts_with("aiex.npu.");
    op.require(count == 0 || count == names.len(), || {
        format!("takes {} values, for {}, and has {count}", names.len(), names.join(", "))
    })?;
    for name in names {
        op.require(count > 0 || is_optional || op.has(name), || format!("requires attribute '{name}', or a value"))?;
        let is_overridden = *name == "repeat_count" && op.integer(name) == Some(0);
        op.require(count == 0 || !op.has(name) || is_overridden, || {
            format!("has `{name}` both as a value and as an attribute")
        })?;
    }
    Ok(())
}

fn check_transfer(op: Op<'_>) -> Result<()> {
    let is_mixed = has_values(op) && IN_ORDER.iter().any(|name| op.has(name));
    op.require(!is_mixed, || "mixes fields that are named with the older ones in a fixed order".into())?;
    let mut expected = 0;
    for name in TRANSFER_GROUPS {
        let fixed = format!("static_{name}");
        let values = transfer_group(op, name);
        let (gaps, bits) = match name {
            "offset" | "len" => (values.len().min(usize::from(!op.has(&fixed))), 32),
            _ => (op.integers(&fixed).into_iter().flatten().filter(|number| *number == DYNAMIC).count(), 64),
        };
        let fits = values.len() == gaps && values.iter().all(|value| value.r#type().bits() == bits);
        op.require(fits, || format!("needs {gaps} values of type i{bits} for `{name}`"))?;
        expected += gaps;
    }
    let has_buffer = op.segments().first().is_none_or(|buffers| buffers.len() == 1);
    op.require(has_buffer && number_operands(op).len() == expected, || "has operands that no field takes".into())?;
    let [sizes, strides] = ["static_sizes", "static_strides"].map(|name| op.integers(name).unwrap_or_default().len());
    op.require(sizes == strides, || format!("expected the same number of sizes ({sizes}) and strides ({strides})"))
}

/// Spells all in `root` in the older way, but for values that are not constants.
pub fn to_attributes(root: Op<'_>) {
    let mut constants = HashMap::new();
    for op in root.walk().into_iter().filter(|op| has_values(*op) && op.is_settled()) {
        constants.extend(number_operands(op).into_iter().filter_map(Op::defining).map(|maker| (maker.id(), maker)));
        fold(op);
    }
    constants.into_values().filter(|constant| !is_used(constant.output())).for_each(Op::erase);
}

/// Spells one operation in the older way, so that its numbers can be set. Its values must be constants.
pub fn fold(op: Op<'_>) {
    if !has_values(op) {
        return;
    }
    let Some(numbers) = Numbers::of(op) else { return fold_transfer(op) };
    for name in numbers.names {
        let number = op.int(name);
        if numbers.unsigned { set_word(op, name, number as u32) } else { op.set_i32(name, number) }
    }
    op.set_operands(&op.operands()[..numbers.first]);
}

fn fold_transfer(op: Op<'_>) {
    let dimensions = op.dimensions();
    for name in ["offset", "len"] {
        op.number(name).inspect(|number| op.set_i32(name, *number));
    }
    layout_attribute(op, &dimensions).inspect(|layout| op.set("dimensions", *layout));
    NAMED.into_iter().for_each(|name| op.unset(name));
    op.set_operands(&[op.input(0)]);
}

/// Spells all in `root` in the newer way.
pub fn to_values(root: Op<'_>) {
    for op in root.walk().into_iter().filter(|op| !has_values(*op)) {
        match Numbers::of(op) {
            None if op.is("aie.dma_bd") => name_fields(op),
            // A task may still count its repeats in an attribute.
            Some(numbers) if op.blocks().is_empty() && op.results().is_empty() => {
                let code = Builder::before(op);
                // Only a lock's count may be left out.
                let value = |name: &&str| code.int("i32", (op.number(name).unwrap_or(1) as i32).into());
                let operands: Vec<_> = op.operands().into_iter().chain(numbers.names.iter().map(value)).collect();
                op.set_operands(&operands);
                numbers.names.iter().for_each(|name| op.unset(name));
            }
            _ => {}
        }
    }
}

fn name_fields(op: Op<'_>) {
    let dimensions = op.dimensions();
    for name in ["offset", "len"] {
        op.attribute(name).inspect(|number| op.set(&format!("static_{name}"), *number));
    }
    for (side, name) in ["static_sizes", "static_strides"].into_iter().enumerate().filter(|_| !dimensions.is_empty()) {
        let numbers: Vec<_> = dimensions.iter().map(|dimension| dimension[side]).collect();
        op.set(name, op.context().attribute(|context| DenseI64ArrayAttribute::new(context, &numbers).into()));
    }
    IN_ORDER.into_iter().for_each(|name| op.unset(name));
}
