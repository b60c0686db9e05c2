//! Asks for the full unrolling of loops that index a small local array, so that it can live in registers, and of
//! loops that call `gpu::unroll()`, as far as the code stays small enough to compile quickly. It passes on what
//! `gpu::unroll_by` asks for, too.

use crate::analysis::{Flow, Loop, base_object, closure, is_arithmetic, unrolled_size, weight};
use crate::ir::{Block, Module, Opcode, Value};
use crate::symbols::{UNROLL, UNROLL_BY};
use std::collections::HashSet;

/// A GPU thread has no more registers than this.
const MOST_BYTES: u64 = 1024;
/// The weight that unrolling may add to one loop, and to all of a function's loops of that kind.
struct Budget {
    each: u64,
    all: u64,
}

const ASKED: Budget = Budget { each: 17_000, all: 32_000 };
const UNASKED: Budget = Budget { each: 8_000, all: 12_000 };

/// LLVM's properties of a loop: unroll it fully, to so many rounds a trip, or not at all.
pub(crate) const FULL: &str = "llvm.loop.unroll.full";
pub(crate) const COUNT: &str = "llvm.loop.unroll.count";
pub(crate) const NEVER: &str = "llvm.loop.unroll.disable";

/// Unrolls the loops that are marked, and no others.
pub(crate) const MARKED: &str =
    "loop-unroll<O2;full-unroll-max=0;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>";

pub(crate) fn is_marked(this: &Loop) -> bool {
    this.latches.iter().any(|latch| latch.terminator().has_loop_property(FULL))
}

/// Gives whether it marked any loop.
pub(crate) fn mark(module: &Module<'_>, function: Value) -> bool {
    let flow = Flow::of(function);
    let loops = flow.loops();
    let mut asked: HashSet<Block> = loops.iter().filter(|it| is_marked(it)).map(|it| it.header).collect();
    let mut headers = HashSet::new();
    let mut partial = HashSet::new();
    let in_memory = indexed_by_data(function);
    for instruction in flow.order.iter().flat_map(|block| block.instructions()) {
        if instruction.callee_name() == UNROLL {
            asked.extend(loops.iter().rfind(|it| it.defines(instruction)).map(|it| it.header));
            instruction.erase();
        } else if instruction.callee_name() == UNROLL_BY {
            partial.extend(loops.iter().rfind(|it| it.defines(instruction)).map(|it| it.header));
        } else if instruction.is(Opcode::LLVMGetElementPtr) && !in_memory.contains(&base_object(instruction)) {
            headers.extend(deciding_blocks(module, instruction).into_iter().flatten());
        }
    }
    headers.extend(&asked);
    headers.retain(|header| !partial.contains(header));
    let affordable = within_budget(module, &loops, headers.clone(), &asked);
    for this in loops.iter().filter(|it| headers.contains(&it.header)) {
        for back_edge in this.latches.iter().map(|latch| latch.terminator()) {
            let full = affordable.contains(&this.header).then(|| back_edge.named_node(FULL, &[]));
            back_edge.set_loop_properties(full.as_slice());
        }
    }
    !affordable.is_empty()
}

/// Marks the loops that call `gpu::unroll_by`. It follows the last early unrolling, which would copy their checks.
pub(crate) fn mark_partial(function: Value) {
    let mut requests = function.instructions();
    requests.retain(|call| call.callee_name() == UNROLL_BY);
    let loops = if requests.is_empty() { Vec::new() } else { Flow::of(function).loops() };
    let mut weights: Vec<u64> = loops.iter().map(|it| it.instructions().map(weight).sum()).collect();
    // Inner loops have the first claim.
    for (index, this) in loops.iter().enumerate().rev() {
        let is_own =
            |&&call: &&Value| this.defines(call) && !loops.iter().any(|it| this.encloses(it) && it.defines(call));
        let Some(wanted) = requests.iter().filter(is_own).find_map(|call| call.operand(0).as_int()) else { continue };
        let rounds = (wanted as u64).min(ASKED.each / weights[index]).max(1);
        let gain = (rounds - 1) * weights[index];
        loops.iter().zip(&mut weights).filter(|(outer, _)| outer.encloses(this)).for_each(|(_, it)| *it += gain);
        for edge in this.latches.iter().map(|latch| latch.terminator()) {
            let wish = if rounds == 1 { edge.named_node(NEVER, &[]) } else { edge.numbered_node(COUNT, rounds as u32) };
            edge.set_loop_properties(&[wish]);
        }
    }
    requests.into_iter().for_each(Value::erase);
}

/// Takes from `headers` the loops that would grow too large. Inner loops have the first claim.
fn within_budget(
    module: &Module<'_>,
    loops: &[Loop],
    mut headers: HashSet<Block>,
    asked: &HashSet<Block>,
) -> HashSet<Block> {
    let is_asked = |this: &Loop| asked.contains(&this.header);
    let gain_within = |this: &Loop, headers: &HashSet<Block>, spent: u64| {
        let budget = if is_asked(this) { ASKED } else { UNASKED };
        let allowed = budget.each.min(budget.all.saturating_sub(spent));
        let now: u64 = this.instructions().map(weight).sum();
        let gain = unrolled_size(module, loops, this, headers, now + allowed).saturating_sub(now);
        (gain <= allowed).then_some(gain)
    };
    // An inner loop's count may be known only in the rounds of an outer one, so a nest that fits is taken whole.
    let mut whole: Vec<&Loop> = loops.iter().filter(|it| headers.contains(&it.header)).collect();
    whole.retain(|this| gain_within(this, &headers, 0).is_some());

    let mut granted: Vec<(&Loop, u64)> = Vec::new();
    for this in loops.iter().rev() {
        let is_in_whole = whole.iter().any(|outer| outer.encloses(this));
        if !headers.contains(&this.header) || is_in_whole {
            continue;
        }
        let competes = |other: &Loop| is_asked(other) == is_asked(this) && !this.contains(other.header);
        let spent: u64 = granted.iter().filter(|(other, _)| competes(other)).map(|it| it.1).sum();
        if let Some(gain) = gain_within(this, &headers, spent) {
            granted.retain(|(other, _)| !this.contains(other.header));
            granted.push((this, gain));
        } else if whole.iter().any(|it| it.header == this.header) {
            headers.retain(|&header| !this.contains(header));
        } else {
            headers.remove(&this.header);
        }
    }
    headers
}

/// The local arrays that stay in memory however far loops are unrolled, since an index comes from a buffer.
fn indexed_by_data(function: Value) -> HashSet<Value> {
    let buffers: Vec<Value> = function.params().into_iter().filter(|it| it.ty().address_space().is_some()).collect();
    let is_followed = |value: Value| is_arithmetic(value) || value.is_phi() || value.is(Opcode::LLVMLoad);
    let sources = |value: Value| if is_followed(value) { value.operands() } else { Vec::new() };
    let comes_from_data =
        |address: Value| closure(address.operands().split_off(1), sources).iter().any(|it| buffers.contains(it));
    let addresses = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMGetElementPtr));
    let local = addresses.filter(|&address| base_object(address).is(Opcode::LLVMAlloca));
    local.filter(|&address| comes_from_data(address)).map(base_object).collect()
}

/// The blocks of the phis that an address in a small local array depends on, if it depends on nothing else.
fn deciding_blocks(module: &Module<'_>, address: Value) -> Option<Vec<Block>> {
    let base = base_object(address);
    if !base.is(Opcode::LLVMAlloca) && !base.is_phi() {
        return None;
    }
    let is_followed = |value: Value| !value.is_constant() && (value.is_phi() || is_arithmetic(value));
    let is_small = |value: Value| value.is(Opcode::LLVMAlloca) && module.size_of(value.allocated_type()) <= MOST_BYTES;
    let sources = closure([address], |value| if is_followed(value) { value.operands() } else { Vec::new() });
    let is_decided = sources.iter().all(|&it| it.is_constant() || is_small(it) || is_followed(it));
    let blocks = sources.iter().filter(|it| it.is_phi()).map(|phi| phi.block());
    (is_decided && sources.iter().copied().any(is_small)).then(|| blocks.collect())
}
