//! Which loops may be waiting for another thread.
//!
//! A loop that is taken for a wait in error only runs a little slower on the CPU, while one that is missed may hang.

use super::{Flow, Loop, base_object, closure, is_unchanging};
use crate::ir::{Block, Module, Opcode, Predicate, Value};
use crate::symbols::{self, ATOMIC, CPU_PAUSE, CPU_PEEK, SPIN};
use std::collections::HashSet;

/// What a module's instructions do to memory that other threads see.
pub(crate) struct Waits {
    /// The functions that poll, and those that write, by themselves or through what they call.
    polling: HashSet<Value>,
    writing: HashSet<Value>,
}

impl Waits {
    pub fn of(module: &Module<'_>) -> Self {
        let holding =
            |wanted: fn(Value) -> bool| functions_with(module, |it| it.instructions().into_iter().any(wanted));
        Self { polling: holding(is_poll), writing: holding(is_write) }
    }

    /// Whether the instruction can bring news from another thread.
    pub fn polls(&self, instruction: Value) -> bool {
        is_poll(instruction) || instruction.callee().is_some_and(|callee| self.polling.contains(&callee))
    }

    pub fn writes(&self, instruction: Value) -> bool {
        is_write(instruction) || instruction.callee().is_some_and(|callee| self.writing.contains(&callee))
    }

    /// Whether only another thread may be able to end the loop.
    pub fn is_wait(&self, flow: &Flow, this: &Loop) -> bool {
        let is_fixed = |causes: &HashSet<Value>| !this.header.phis().iter().any(|phi| causes.contains(phi));
        if !this.instructions().any(|it| self.polls(it)) {
            let acts = this.instructions().any(|it| self.writes(it) || it.is_convergent());
            return !acts && is_fixed(&causes(flow, this, &exits(this, |_| true)));
        }
        let exits = exits(this, |to| !symbols::is_failing(to) && !to.start().is(Opcode::LLVMUnreachable));
        let causes = causes(flow, this, &exits);
        (is_fixed(&causes) || causes.iter().any(|&it| self.polls(it) || reads_changing_memory(it))) && !is_retry(this)
    }

    pub fn is_any_in(&self, function: Value) -> bool {
        let flow = Flow::of(function);
        flow.loops().iter().any(|it| self.is_wait(&flow, it))
    }
}

/// The functions that `wanted` accepts, and those that call them.
pub(crate) fn functions_with(module: &Module<'_>, wanted: impl Fn(Value) -> bool) -> HashSet<Value> {
    closure(module.definitions().into_iter().filter(|&function| wanted(function)), Value::callers)
}

/// An atomic or volatile access, whether it is an instruction or still a device operation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AtomicKind {
    Load,
    Store,
    CompareAndSwap,
    Update,
    Fence,
}

impl AtomicKind {
    pub fn of(instruction: Value) -> Option<Self> {
        Some(match instruction.opcode()? {
            Opcode::LLVMLoad if !instruction.is_plain_access() => Self::Load,
            Opcode::LLVMStore if !instruction.is_plain_access() => Self::Store,
            Opcode::LLVMAtomicCmpXchg => Self::CompareAndSwap,
            Opcode::LLVMAtomicRMW => Self::Update,
            Opcode::LLVMFence => Self::Fence,
            _ => match instruction.callee_name().strip_prefix(ATOMIC)?.split('_').next()? {
                "load" => Self::Load,
                "store" => Self::Store,
                "cas" => Self::CompareAndSwap,
                "fence" => Self::Fence,
                _ => Self::Update,
            },
        })
    }
}

fn is_poll(instruction: Value) -> bool {
    match AtomicKind::of(instruction) {
        Some(AtomicKind::Store) => false,
        // A fence keeps the plain loads of its loop from being hoisted.
        Some(AtomicKind::Fence) => true,
        Some(_) => !instruction.users().is_empty(),
        None => [SPIN, CPU_PAUSE].contains(&&*instruction.callee_name()),
    }
}

fn is_write(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMStore)
        || instruction.callee_name().starts_with("llvm.mem")
        || AtomicKind::of(instruction).is_some_and(|kind| !matches!(kind, AtomicKind::Load | AtomicKind::Fence))
}

/// What a thread polled may come to the others through memory.
fn reads_changing_memory(instruction: Value) -> bool {
    if instruction.is(Opcode::LLVMLoad) {
        return !is_unchanging(base_object(instruction.operand(0)), instruction.block().function());
    }
    instruction.callee().is_some_and(|callee| !callee.is_declaration() || callee.name().starts_with(CPU_PEEK))
}

/// The branches that leave the loop for a block that `counts` accepts.
pub(crate) fn exits(this: &Loop, counts: impl Fn(Block) -> bool) -> Vec<Value> {
    let leaves = |block: &Block| block.successors().into_iter().any(|to| !this.contains(to) && counts(to));
    this.blocks.iter().copied().filter(leaves).map(Block::terminator).collect()
}

/// The instructions of the loop that bear on whether one of `effects` runs, or on what it does.
pub(crate) fn causes(flow: &Flow, this: &Loop, effects: &[Value]) -> HashSet<Value> {
    // The branches among `blocks` that choose between two ways through the loop.
    let forks = |blocks: HashSet<Block>| {
        let is_fork = |block: &Block| block.successors().into_iter().filter(|&to| this.contains(to)).count() > 1;
        blocks.into_iter().filter(is_fork).map(Block::terminator).collect::<Vec<_>>()
    };
    let forks_between = |start: Block, end: Block| {
        let mut between = flow.reaching(flow.predecessors(end), |block| block == start || !this.contains(block));
        between.insert(start);
        forks(between)
    };
    let mut starts = effects.to_vec();
    for block in effects.iter().map(|effect| effect.block()).collect::<HashSet<_>>() {
        if !this.latches.iter().all(|&latch| flow.dominators(latch).any(|it| it == block)) {
            starts.extend(forks_between(this.header, block));
        }
    }
    closure(starts.into_iter().filter(|&it| this.defines(it)), |value| {
        let mut sources = value.operands();
        if value.is_phi() {
            let block = value.block();
            let inside = value.incoming().into_iter().filter(|&(_, from)| this.contains(from));
            if inside.map(|(incoming, _)| incoming).collect::<HashSet<_>>().len() > 1 {
                let parent = flow.dominators(block).nth(1).filter(|&parent| this.contains(parent));
                sources.extend(forks_between(parent.unwrap_or(this.header), block));
            }
        }
        sources.into_iter().filter(|&it| this.defines(it))
    })
}

/// Whether the loop goes round only when a compare-and-swap has lost a race, so that some thread has got on.
fn is_retry(this: &Loop) -> bool {
    let without_losing = |block: Block| {
        let mut onwards = block.successors();
        if let Some((condition, then, _)) = block.terminator().as_branch() {
            onwards.retain(|&to| !shows_lost_race(this, condition, to == then));
        }
        onwards.into_iter().filter(|&to| this.contains(to))
    };
    !closure(without_losing(this.header), without_losing).contains(&this.header)
}

/// Whether `condition` has the value `holds` only if a compare-and-swap has not found what was last read there.
fn shows_lost_race(this: &Loop, condition: Value, holds: bool) -> bool {
    let operand = |index: usize| same_bits(condition.operand(index));
    let either =
        |first: usize, second: usize| [first, second].iter().any(|&it| shows_lost_race(this, operand(it), holds));
    let expects_last_read = |swap: Value| {
        AtomicKind::of(swap) == Some(AtomicKind::CompareAndSwap)
            && is_last_read(this, swap.operand(1), swap.operand(0), 0)
    };
    let is_old_value = |old: Value, expected: Value| {
        let swap = if old.is(Opcode::LLVMExtractValue) { old.operand(0) } else { old };
        expects_last_read(swap) && same_bits(swap.operand(1)) == expected
    };
    match condition.opcode() {
        Some(Opcode::LLVMExtractValue) => !holds && expects_last_read(operand(0)),
        Some(Opcode::LLVMICmp) => {
            let differ = if holds { Predicate::LLVMIntNE } else { Predicate::LLVMIntEQ };
            condition.predicate() == differ
                && (is_old_value(operand(0), operand(1)) || is_old_value(operand(1), operand(0)))
        }
        Some(Opcode::LLVMXor) if operand(1).as_int() == Some(-1) => shows_lost_race(this, operand(0), !holds),
        Some(Opcode::LLVMAnd) if holds => either(0, 1),
        Some(Opcode::LLVMOr) if !holds => either(0, 1),
        Some(Opcode::LLVMSelect) if holds && operand(2).as_int() == Some(0) => either(0, 1),
        Some(Opcode::LLVMSelect) if !holds && operand(1).as_int() == Some(-1) => either(0, 2),
        _ => false,
    }
}

/// How many phis a value is followed through; they may form a cycle.
const MOST_PHIS: u32 = 4;

/// Whether `value` was read from `address` in this round of the loop or in the one before.
fn is_last_read(this: &Loop, value: Value, address: Value, depth: u32) -> bool {
    let value = same_bits(value);
    if !this.defines(value) {
        false
    } else if value.is_phi() {
        let mut inside = value.incoming().into_iter().filter(|&(_, from)| this.contains(from));
        depth < MOST_PHIS && inside.all(|(incoming, _)| is_last_read(this, incoming, address, depth + 1))
    } else if value.is(Opcode::LLVMExtractValue) {
        is_last_read(this, value.operand(0), address, depth)
    } else {
        let reads = value.is(Opcode::LLVMLoad) || AtomicKind::of(value).is_some();
        reads && same_bits(value.operand(0)) == same_bits(address)
    }
}

fn same_bits(mut value: Value) -> Value {
    while matches!(value.opcode(), Some(Opcode::LLVMBitCast | Opcode::LLVMFreeze | Opcode::LLVMAddrSpaceCast)) {
        value = value.operand(0);
    }
    value
}
