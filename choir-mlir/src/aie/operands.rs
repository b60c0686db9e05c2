//! The numbers that mlir-aie once gave as attributes, and now gives as values. Both go by the attribute's name.

use crate::ir::{DYNAMIC, Op, Value, constant};
use std::collections::HashSet;

/// How an operation takes numbers as values.
#[derive(Clone, Copy)]
pub struct Numbers {
    /// How many other operands come before them.
    pub first: usize,
    pub names: &'static [&'static str],
    /// Whether the attributes are `ui32`.
    pub unsigned: bool,
}

impl Numbers {
    pub fn of(op: Op<'_>) -> Option<Self> {
        let signed = |first, names| Self { first, names, unsigned: false };
        let unsigned = |names| Self { first: 0, names, unsigned: true };
        Some(match op.name() {
            "aie.use_lock" => signed(1, &["value"]),
            "aiex.dma_configure_task" => signed(1, &["repeat_count"]),
            "aiex.dma_configure_task_for" => signed(0, &["repeat_count"]),
            "aiex.npu.rtp_write" => signed(0, &["value"]),
            "aiex.npu.push_queue" => signed(0, &["repeat_count", "bd_id"]),
            "aiex.npu.sync" => signed(0, &["column", "row", "direction", "channel", "column_num", "row_num"]),
            "aiex.npu.address_patch" => signed(0, &["arg_plus"]),
            "aiex.npu.write32" => unsigned(&["address", "value"]),
            "aiex.npu.maskwrite32" => unsigned(&["address", "value", "mask"]),
            _ => return None,
        })
    }

    pub fn value<'c>(self, op: Op<'c>, name: &str) -> Option<Value<'c>> {
        let position = self.names.iter().position(|known| *known == name)?;
        op.operands().get(self.first + position).copied()
    }
}

/// The groups of operands of an `aie.dma_bd`, after its buffer. Each has an attribute `static_...` too.
pub const TRANSFER_GROUPS: [&str; 4] = ["offset", "len", "sizes", "strides"];

/// One of [`TRANSFER_GROUPS`].
pub fn transfer_group<'c>(transfer: Op<'c>, name: &str) -> Vec<Value<'c>> {
    let position = TRANSFER_GROUPS.iter().position(|known| *known == name);
    position.and_then(|position| transfer.segments().into_iter().nth(1 + position)).unwrap_or_default()
}

/// The operands that stand for numbers.
pub fn number_operands(op: Op<'_>) -> Vec<Value<'_>> {
    let first = match op.name() {
        "aie.dma_bd" | "aiex.npu.dma_memcpy_nd" => Some(1),
        _ => Numbers::of(op).map(|numbers| numbers.first),
    };
    first.map(|first| op.operands().split_off(first)).unwrap_or_default()
}

/// The list `static_{name}`, with `values` in its gaps. Nothing unless those are constants.
pub fn filled_list(op: Op<'_>, name: &str, values: &[Value<'_>]) -> Option<Vec<i64>> {
    let mut values = values.iter();
    let numbers = op.integers(&format!("static_{name}")).unwrap_or_default();
    numbers.into_iter().map(|number| if number == DYNAMIC { constant(*values.next()?) } else { Some(number) }).collect()
}

/// An operation that `values` depend on, and that `aie-unroll-runtime-sequence-loops` does not work out.
pub fn opaque_source(mut values: Vec<Value<'_>>) -> Option<Op<'_>> {
    const FOLLOWED: [&str; 4] = ["aie.runtime_sequence", "scf.for", "scf.if", "scf.index_switch"];
    let mut seen = HashSet::new();
    while let Some(value) = values.pop() {
        let source = Op::owning(value);
        if !matches!(source.dialect(), "arith" | "affine") && !FOLLOWED.contains(&source.name()) {
            return Some(source);
        } else if seen.insert(source.id()) {
            values.extend(source.operands());
        }
    }
    None
}
