//! Asks for the full unrolling of short loops of a constant count, as nvcc does it. LLVM stops at a few hundred
//! instructions. A nest is taken whole or not at all.

use super::trips::tests_data;
use crate::analysis::{Flow, Loop, base_object, check_condition, closure, constant_rounds, is_arithmetic};
use crate::ir::{Module, Opcode, Value};
use crate::optimise::unroll::{COUNT, FULL, NEVER};
use crate::symbols::UNROLL_BY;

/// The rounds of one nest. More gain nothing that partial unrolling does not.
const MOST_ROUNDS: u32 = 160;
/// Up to this many, their checks cost less than a test in front of the nest. Each loop ends with a round that only leaves.
const MOST_TINY_ROUNDS: u32 = 10;
/// The weight of one nest: with its checks, and without.
const MOST_IRREGULAR: u64 = 6_000;
const MOST_UNCHECKED: u64 = 1_600;
/// A loop that carries this much, such as a tile of sums, leaves few registers.
const CROWDED_BYTES: u64 = 256;
/// The nests of one function.
const MOST_NESTS: usize = 16;
/// The address space of buffers, on both kinds of GPU.
const GLOBAL: u32 = 1;

/// Marks the loops that count by shifts or to an inclusive end, shift by their counters or read a table: a constant, or
/// an argument. Each round then has its own constants, and its indices are sums and products. Gives whether there are any.
pub(super) fn mark_irregular(module: &Module<'_>, function: Value) -> bool {
    mark(module, function, MOST_IRREGULAR, MOST_ROUNDS, is_irregular)
}

/// Marks those of very few rounds that still have checks, unless they gather, which is for `trips`.
pub(super) fn mark_tiny(module: &Module<'_>, function: Value) -> bool {
    mark(module, function, MOST_UNCHECKED, MOST_TINY_ROUNDS, |this| {
        let conditions: Vec<Value> = this.instructions().filter_map(check_condition).collect();
        !conditions.is_empty() && !conditions.iter().any(|&it| tests_data(this, it))
    })
}

/// Marks those that have no check. One that has is the slow copy of another, or gathers, and is for `trips`.
pub(super) fn mark_unchecked(module: &Module<'_>, function: Value) {
    mark(module, function, MOST_UNCHECKED, MOST_ROUNDS, |this| {
        this.instructions().all(|it| check_condition(it).is_none())
    });
}

fn mark(module: &Module<'_>, function: Value, limit: u64, most_rounds: u32, is_wanted: fn(&Loop) -> bool) -> bool {
    let loops = Flow::of(function).loops();
    let is_users_choice =
        |it: Value| it.callee_name() == UNROLL_BY || it.has_loop_property(COUNT) || it.has_loop_property(NEVER);
    let is_short = |this: &Loop| constant_rounds(module, &loops, this, limit).is_some_and(|it| it.all <= most_rounds);
    // Each round's address would be computed ahead, in two registers.
    let carried = |this: &Loop| this.header.phis().iter().map(|phi| module.size_of(phi.ty())).sum::<u64>();
    let is_crowded = loops.iter().any(|it| carried(it) >= CROWDED_BYTES);
    let would_spill = |this: &Loop| is_crowded && this.instructions().any(|it| it.ty().address_space() == Some(GLOBAL));
    let mut nests: Vec<&Loop> = Vec::new();
    for this in &loops {
        let is_open = nests.len() < MOST_NESTS && !nests.iter().any(|outer| outer.encloses(this));
        if is_open
            && is_short(this)
            && is_wanted(this)
            && !would_spill(this)
            && !this.instructions().any(is_users_choice)
        {
            nests.push(this);
        }
    }
    for this in loops.iter().filter(|it| nests.iter().any(|nest| nest.contains(it.header))) {
        // LLVM may not find the count of a loop with a flag. Given as many copies, it finds that the last one leaves.
        let needs_count = this.ends_by_flag() && !this.instructions().any(Value::is_convergent);
        let count = needs_count.then(|| constant_rounds(module, &loops, this, limit)).flatten().filter(|it| it.own > 1);
        for edge in this.latches.iter().map(|latch| latch.terminator()) {
            let wish = count.map_or_else(|| edge.named_node(FULL, &[]), |count| edge.numbered_node(COUNT, count.own));
            edge.set_loop_properties(&[wish]);
        }
    }
    !nests.is_empty()
}

fn is_irregular(this: &Loop) -> bool {
    use Opcode::*;
    if this.ends_by_flag() {
        return true;
    }
    let phis = this.header.phis();
    let counts = |phi: &Value| phi.incoming().iter().any(|(start, from)| !this.contains(*from) && start.is_constant());
    let onwards = |value: Value| value.users().into_iter().filter(|&it| this.defines(it) && is_arithmetic(it));
    let counted = closure(phis.iter().copied().filter(counts), onwards);
    let is_step = |it: Value| phis.contains(&it.operand(0)) && it.operand(0).operands().contains(&it);
    let function = this.header.function();
    let is_by_value = |param| ["byval", "byref"].iter().any(|name| function.has_attribute(param, name));
    let is_table = |object: Value| match function.position_of(object) {
        Some(param) => is_by_value(param),
        None => object.is_variable() && object.is_read_only(),
    };
    this.instructions().filter(|it| it.operands().iter().any(|operand| counted.contains(operand))).any(|it| {
        match it.opcode() {
            Some(LLVMShl | LLVMLShr | LLVMAShr) => counted.contains(&it.operand(1)) || is_step(it),
            Some(LLVMMul | LLVMUDiv | LLVMSDiv) => is_step(it),
            Some(LLVMLoad) => is_table(base_object(it.operand(0))),
            _ => false,
        }
    })
}
