//! Runs the neighbouring blocks of a row as one wide block, if the threads cannot tell.
//!
//! A block of 16 by 16 gives a vector loop one round, and a call for every 256 threads. But threads that share nothing
//! and know only `block * width + thread` along x get the same number from the row's first block and a larger `thread`.

use super::block_function::{self, THREAD_ID};
use crate::analysis::{Flow, closure, is_arithmetic};
use crate::ir::{Attribute, Builder, Module, Opcode::*, Position, Predicate, Value};
use crate::optimise::entry::EntryPoint;
use crate::optimise::shared_memory;
use crate::symbols::{CPU, RECORD};
use std::collections::HashMap;

/// On a block's function: it runs as many blocks as it is told.
const JOINS: &str = "choir-joins";
/// Beside that: a block's rows may share lines of the cache, so they are best kept short.
const IN_TILES: &str = "choir-in-tiles";
/// The most threads along x of joined blocks.
const LONGEST_ROW: u32 = 1 << 16;
const LONGEST_IN_TILE: u32 = 64;

/// A value's multiples of the two indices along x.
#[derive(Clone, Copy, Default, PartialEq)]
struct Terms {
    thread: i64,
    block: i64,
    /// Of the block's index times a width that only the launch knows.
    block_times_width: i64,
}

impl Terms {
    /// `self + factor * other`.
    fn plus(self, factor: i64, other: Self) -> Option<Self> {
        let sum = |own: i64, other: i64| own.checked_add(factor.checked_mul(other)?);
        Some(Self {
            thread: sum(self.thread, other.thread)?,
            block: sum(self.block, other.block)?,
            block_times_width: sum(self.block_times_width, other.block_times_width)?,
        })
    }

    /// Whether the indices count only as `block * width + thread`.
    fn is_global(self, width: Value) -> bool {
        match width.as_int() {
            Some(width) => self.thread.checked_mul(width) == Some(self.block),
            None => self.block == 0 && self.thread == self.block_times_width,
        }
    }
}

/// The values that tell a thread's place within its block along x, or that block's.
struct LocalValues {
    block: Value,
    width: Value,
    threads: Vec<Value>,
    terms: HashMap<Value, Terms>,
    /// The instructions that compute with them.
    sums: Vec<Value>,
}

/// The threads along x that one call of the function runs, if a block has `width`.
pub(super) fn joined_width(b: &Builder, function: Value, width: Value) -> Option<Value> {
    joins(function).then(|| {
        let joined = b.mul(width, block_function::block_count(function));
        b.assume(b.compare(Predicate::LLVMIntULT, b.sub(joined, b.i32(1)), b.i32(LONGEST_ROW)));
        joined
    })
}

fn joins(function: Value) -> bool {
    function.has_text_attribute(Position::Function, JOINS)
}

/// How many blocks of this size one call of the function may run, if it joins them.
pub(super) fn most_blocks(b: &Builder, function: Value, [width, height, depth]: [Value; 3]) -> Option<Value> {
    let mut threads = b.i32(LONGEST_ROW);
    if function.has_text_attribute(Position::Function, IN_TILES) {
        let is_flat = b.compare(Predicate::LLVMIntEQ, b.mul(height, depth), b.i32(1));
        threads = b.select(is_flat, threads, b.i32(LONGEST_IN_TILE));
    }
    joins(function).then(|| b.intrinsic("llvm.umax", &[width.ty()], &[b.udiv(threads, width), b.i32(1)]))
}

/// The device operations must have been inlined.
pub(super) fn run(module: &Module<'_>, entry: EntryPoint) {
    let function = entry.function;
    let cooperates = |it: Value| it.callee_name().starts_with(CPU) && it.callee_name() != THREAD_ID;
    let shares = [true, false].into_iter().any(|fixed| !shared_memory::variables(module, fixed).is_empty());
    if shares || function.instructions().into_iter().any(cooperates) {
        return;
    }
    let flow = Flow::of(function);
    let local = LocalValues::find(module, entry, &flow);
    if local.threads.is_empty() || !local.stay_hidden() {
        return;
    }
    function.add_attribute(Position::Function, Attribute::Text(JOINS, ""));
    module.calls_in(function, RECORD).into_iter().for_each(|panic| local.restore_place(panic));
    local.widen();
}

/// Notes whether threads have loops, as in a product of matrices, or lie a row apart, as in a transposition. It follows
/// the unrolling of short loops.
pub(super) fn note_tiles(module: &Module<'_>, function: Value) {
    let is_integer = |it: &Value| is_arithmetic(*it) && it.ty().int_bits().is_some();
    let following = closure(indices_along_x(module, function), |value| value.users().into_iter().filter(is_integer));
    let is_scaled = following.into_iter().any(|it| it.is(LLVMMul) && !it.operand(1).is_constant());
    if joins(function) && (is_scaled || !Flow::of(function).loops().is_empty()) {
        function.add_attribute(Position::Function, Attribute::Text(IN_TILES, ""));
    }
}

fn indices_along_x(module: &Module<'_>, function: Value) -> Vec<Value> {
    module.calls_in(function, THREAD_ID).into_iter().filter(|call| call.operand(0).as_int() == Some(0)).collect()
}

impl LocalValues {
    fn find(module: &Module<'_>, entry: EntryPoint, flow: &Flow) -> Self {
        let [[block, ..], [width, ..], _] = block_function::block_values(module, entry);
        let threads = indices_along_x(module, entry.function);
        let mut terms: HashMap<Value, Terms> =
            threads.iter().map(|&call| (call, Terms { thread: 1, ..Terms::default() })).collect();
        terms.insert(block, Terms { block: 1, ..Terms::default() });
        let mut this = Self { block, width, threads, terms, sums: Vec::new() };
        for instruction in flow.order.iter().flat_map(|block| block.instructions()) {
            let is_local = instruction.operands().iter().any(|operand| this.terms.contains_key(operand));
            if is_local && let Some(terms) = this.terms_of(instruction) {
                this.sums.push(instruction);
                this.terms.extend((!terms.is_global(width)).then_some((instruction, terms)));
            }
        }
        this
    }

    fn is_index(&self, value: Value) -> bool {
        value == self.block || self.threads.contains(&value)
    }

    fn is_width(&self, value: Value) -> bool {
        value == self.width || value.is(LLVMZExt) && value.operand(0) == self.width
    }

    /// The terms hold modulo the value's own width, so only the indices themselves may be widened.
    fn terms_of(&self, instruction: Value) -> Option<Terms> {
        let operand = |at| instruction.operand(at);
        let of = |at| self.terms.get(&operand(at)).copied().unwrap_or_default();
        let times = |factor| Terms::default().plus(factor, of(0));
        match instruction.opcode()? {
            LLVMZExt if self.is_index(operand(0)) => Some(of(0)),
            LLVMTrunc => Some(of(0)),
            LLVMAdd => of(0).plus(1, of(1)),
            LLVMOr if instruction.is_disjoint() => of(0).plus(1, of(1)),
            LLVMSub => of(0).plus(-1, of(1)),
            LLVMShl => times(1 << operand(1).as_int().filter(|shift| (0..32).contains(shift))?),
            LLVMMul if operand(1).is_constant() => times(operand(1).as_int()?),
            LLVMMul => {
                let scaled = of((0..2).find(|&at| self.is_width(operand(1 - at)))?);
                let is_of_block = scaled.thread == 0 && scaled.block_times_width == 0;
                is_of_block.then_some(Terms { block_times_width: scaled.block, ..Terms::default() })
            }
            _ => None,
        }
    }

    /// Whether all that the kernel does with them is to sum them to its place in the grid, or to report a panic.
    fn stay_hidden(&self) -> bool {
        let hides = |value: Value, user: Value| {
            self.sums.contains(&user) || self.is_index(value) && user.callee_name() == RECORD
        };
        self.terms.keys().all(|&value| value.users().into_iter().all(|user| hides(value, user)))
    }

    /// Makes a panic name the block and the thread that the launch has.
    fn restore_place(&self, panic: Value) {
        let b = Builder::before(panic);
        let wide = b.call(self.threads[0].called(), &[b.i32(0)]);
        for (at, argument) in panic.arguments().into_iter().enumerate() {
            if argument == self.block {
                panic.set_operand(at, b.add(self.block, b.udiv(wide, self.width)));
            } else if self.threads.contains(&argument) {
                panic.set_operand(at, b.urem(wide, self.width));
            }
        }
    }

    /// Takes back what was inferred from the thread's index being below the block's width.
    fn widen(&self) {
        for thread in &self.threads {
            thread.add_attribute(Position::Result, Attribute::Range { bits: 32, start: 0, end: LONGEST_ROW.into() });
        }
        for &sum in &self.sums {
            let (b, operands) = (Builder::before(sum), sum.operands());
            sum.replace(if sum.is(LLVMOr) { b.add(operands[0], operands[1]) } else { b.redo(sum, &operands) });
        }
    }
}
