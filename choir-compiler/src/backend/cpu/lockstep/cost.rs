//! Whether lanes beat what LLVM would make of the threads one at a time, which may be to vectorise their own loops.
//!
//! The unit is an instruction that a core issues, of which it does about three in a cycle.

use super::forms::{Form, Plan, accessed_type};
use super::nest::address;
use crate::analysis::{Loop, closure, is_arithmetic};
use crate::backend::cpu::stride;
use crate::ir::{Block, Module, Opcode::*, Type, Value};

/// How often a thread's own loop is taken to go round.
const ROUNDS: f32 = 16.0;
const REGISTER_BITS: f32 = 256.0;
/// What a round costs at least if it waits for a sum of floats from the round before.
const CHAIN: f32 = 9.0;
/// A round of lanes that costs no more than this is over about as soon as its sum is.
const SHORT_ROUND: f32 = 24.0;
const MOST_INSTRUCTIONS_TWICE: usize = 200;
/// What a load costs beyond itself if its line is not in the first cache.
const MISS: f32 = 4.0;
const LINE_BYTES: i64 = 64;
/// LLVM may unroll a loop over so few threads before it thinks of vectors, and then leave it as it is.
const LONGEST_SHORT_ROW: i64 = 32;
/// How much faster a loop is once LLVM has vectorised it.
const OWN_VECTORS: f32 = 8.0;
/// The share of the lanes that run where some may be idle.
const OCCUPANCY: f32 = 0.7;
/// Lanes must be this much cheaper to be worth their code.
const MARGIN: f32 = 1.25;
/// As many sums side by side are vectorised as they stand.
const FEWEST_PARALLEL_SUMS: usize = 8;

pub(super) fn is_worthwhile(module: &Module<'_>, plan: &Plan<'_>) -> bool {
    let Plan { nest, strides, .. } = plan;
    let is_gathered =
        |check: Value| check.is_instruction() && check.operands().into_iter().any(|it| !strides.is_scalar(it));
    let is_short = nest.known_width.is_some_and(|width| width <= LONGEST_SHORT_ROW);
    if nest.inner.is_empty() && !is_short && !nest.checks.values().any(|check| is_gathered(check.condition)) {
        return false;
    }
    let rounds = |block: Block| ROUNDS.powi(nest.inner.iter().filter(|it| it.contains(block)).count() as i32);
    let busy = |block: Block| if strides.is_full(block) { 1.0 } else { OCCUPANCY };
    let alone = |block: Block| block.instructions().into_iter().map(scalar_cost).sum::<f32>();
    let innermost: Vec<&Loop> =
        nest.inner.iter().copied().filter(|it| !nest.inner.iter().any(|other| it.encloses(other))).collect();

    let outside = nest.blocks.iter().filter(|&&block| !innermost.iter().any(|it| it.contains(block)));
    let mut one_by_one: f32 = outside.map(|&block| alone(block) * rounds(block) * busy(block)).sum();
    for this in innermost {
        let round: f32 = this.blocks.iter().map(|&block| alone(block)).sum();
        let round = round + MISS * this.instructions().filter(|&it| leaps_alone(module, plan, this, it)).count() as f32;
        let float_sums = this.header.phis().into_iter().filter(|phi| phi.ty().float_bits().is_some()).count();
        // Lanes that need not gather do as well as the loop's own vectors, and however few rounds it has.
        let round =
            if gathers(plan, this) && (vectorises_alone(module, plan, this) || float_sums >= FEWEST_PARALLEL_SUMS) {
                round / OWN_VECTORS
            } else {
                round.max(if float_sums > 0 { CHAIN } else { 0.0 })
            };
        one_by_one += round * rounds(this.header) * busy(this.header);
    }
    let together: f32 = nest.instructions().map(|it| group_cost(plan, it) * rounds(it.block())).sum();
    together * MARGIN < one_by_one * strides.lanes as f32
}

/// Whether a loop does so little in a round that it would mostly wait: for the round before, or for memory.
pub(super) fn mostly_waits(module: &Module<'_>, plan: &Plan<'_>) -> bool {
    let Plan { nest, strides, .. } = plan;
    let waits = |this: &&Loop| {
        let is_sum = |phi: &Value| phi.ty().float_bits().is_some() && !strides.is_scalar(*phi);
        let sums = this.header.phis().into_iter().filter(is_sum).count();
        let leaps = this.instructions().any(|it| leaps_alone(module, plan, this, it));
        let round: f32 = this.instructions().map(|it| group_cost(plan, it)).sum();
        this.blocks.iter().all(|&block| strides.is_full(block))
            && (leaps || sums > 0)
            && sums <= 2
            && round <= SHORT_ROUND
    };
    is_small(plan) && plan.piecemeal() == 0 && nest.inner.iter().any(waits)
}

/// Whether it is cheap to compile for two plans.
pub(super) fn is_small(plan: &Plan<'_>) -> bool {
    plan.forms.values().filter(|form| !matches!(form, Form::Nothing | Form::Uniform)).count() <= MOST_INSTRUCTIONS_TWICE
}

/// Whether lanes gather in their loops. Then there is enough to overlap, and fewer lanes spill fewer registers.
pub(super) fn is_crowded(plan: &Plan<'_>) -> bool {
    let mut in_loops = plan.nest.inner.iter().flat_map(|it| it.instructions());
    in_loops.any(|it| matches!(plan.forms[&it], Form::Scattered | Form::Field(_)))
}

fn scalar_cost(instruction: Value) -> f32 {
    match instruction.opcode() {
        Some(LLVMPHI | LLVMGetElementPtr | LLVMZExt | LLVMSExt | LLVMTrunc | LLVMFreeze | LLVMBitCast | LLVMBr) => 0.0,
        Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMFDiv) => 8.0,
        Some(LLVMAtomicRMW) => 2.0,
        _ => 1.0,
    }
}

fn group_cost(plan: &Plan<'_>, instruction: Value) -> f32 {
    let lanes = plan.strides.lanes as f32;
    let widest =
        instruction.operands().into_iter().chain([instruction]).map(|it| scalar_bits(it.ty())).max().unwrap_or(0);
    let registers = (widest as f32 * lanes / REGISTER_BITS).max(1.0);
    let (Plan { nest, strides, .. }, block) = (plan, instruction.block());
    let is_blended = instruction.is_phi() && !strides.is_scalar(instruction) && !strides.is_full(block);
    let parts_lanes =
        instruction == block.terminator() && nest.condition(block).is_some_and(|it| !strides.is_uniform(it));
    let is_checked =
        || instruction.users().iter().all(|user| user.is(LLVMBr) && nest.checks.contains_key(&user.block()));
    let is_put_to_all = || instruction.users().iter().any(|user| matches!(plan.forms.get(user), Some(Form::Unanimous)));
    match plan.forms[&instruction] {
        Form::Nothing if is_blended => registers,
        Form::Nothing if parts_lanes => 4.0,
        Form::Nothing => 0.0,
        Form::Uniform | Form::Strided => scalar_cost(instruction),
        Form::Hoped | Form::Alike | Form::Unanimous | Form::Repeated => 4.0 + scalar_cost(instruction),
        Form::Vector
            if instruction.is(LLVMICmp)
                && (is_checked() || is_put_to_all())
                && strides.of_piece(instruction).is_some() =>
        {
            1.0
        }
        Form::Vector if matches!(instruction.opcode(), Some(LLVMGetElementPtr | LLVMFreeze | LLVMBitCast)) => 0.0,
        // `Widener::addresses` widens each lane's index for nothing.
        Form::Vector if instruction.is(LLVMZExt) && widest == 64 => 1.0,
        // AVX2 neither multiplies nor converts integers of 64 bits.
        Form::Vector if instruction.is(LLVMMul) && widest == 64 => 5.0 * registers,
        Form::Vector | Form::Intrinsic if widest == 64 && converts_a_long(instruction) => 3.0 * lanes,
        Form::Vector | Form::Intrinsic => scalar_cost(instruction).max(1.0) * registers,
        Form::Consecutive { .. } if plan.lacks_mask(instruction) => lanes,
        Form::Consecutive { .. } => (scalar_bits(accessed_type(instruction)) as f32 * lanes / REGISTER_BITS).max(1.0),
        Form::Tiled(_) => 0.75 * lanes,
        Form::Field(field) if field.leader == instruction => 4.0 * lanes,
        Form::Field(_) => 0.0,
        Form::Scattered if strides.is_scalar(address(instruction)) && strides.is_full(block) => 2.0 * lanes,
        Form::Scattered => 3.5 * lanes,
        Form::Atomic => 3.0 * lanes,
        Form::Division => 10.0 * lanes,
        Form::Call => 4.0 * lanes,
    }
}

fn scalar_bits(ty: Type) -> u32 {
    ty.int_bits().or(ty.float_bits()).unwrap_or(0)
}

fn converts_a_long(instruction: Value) -> bool {
    let (to, from) = (instruction.ty(), instruction.operand(0).ty());
    to.int_bits() == Some(64) && from.float_bits().is_some() || from.int_bits() == Some(64) && to.float_bits().is_some()
}

/// Whether one thread takes a new line of the cache for this access in each round, which the lanes would share.
fn leaps_alone(module: &Module<'_>, plan: &Plan<'_>, this: &Loop, access: Value) -> bool {
    matches!(plan.forms[&access], Form::Consecutive { .. })
        && stride::guess_per_round(module, this, address(access)).is_none_or(|step| step.abs() >= LINE_BYTES)
}

fn gathers(plan: &Plan<'_>, this: &Loop) -> bool {
    this.instructions().any(|it| matches!(plan.forms[&it], Form::Scattered | Form::Tiled(_) | Form::Field(_)))
}

/// Whether the loop walks its arrays element by element, and carries nothing but counters and sums that may be regrouped.
fn vectorises_alone(module: &Module<'_>, plan: &Plan<'_>, this: &Loop) -> bool {
    let leaves = |&&block: &&Block| plan.nest.successors(block).into_iter().any(|to| !this.contains(to));
    let is_regular = |instruction: Value| {
        let step = || stride::guess_per_round(module, this, address(instruction));
        let size = || module.size_of(accessed_type(instruction)) as i64;
        !(instruction.is(LLVMLoad) || instruction.is(LLVMStore)) || step().is_some_and(|step| step.abs() <= size())
    };
    let is_counter_or_sum = |phi: Value| {
        let is_followed = |it: &Value| this.defines(*it) && !it.is_phi();
        let following = closure([phi], |value| value.users().into_iter().filter(is_followed));
        let regroups = |it: Value| match it.opcode() {
            Some(LLVMFAdd | LLVMFSub | LLVMFMul) => it.allows_regrouping(),
            Some(LLVMCall) => it.ty().float_bits().is_none() && is_arithmetic(it) || it.allows_regrouping(),
            _ => matches!(it.opcode(), Some(LLVMPHI | LLVMAdd | LLVMSub | LLVMAnd | LLVMOr | LLVMXor)),
        };
        stride::of_counter(module, this, phi).is_some() || following.into_iter().all(regroups)
    };
    this.blocks.iter().filter(leaves).eq(&this.latches)
        && this.instructions().all(is_regular)
        && this.header.phis().into_iter().all(is_counter_or_sum)
}
