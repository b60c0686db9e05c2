//! Operations that keep a stride only piece by piece: comparisons, clamps, remainders, masks and widenings.
//!
//! `x < n` stays true, and `(x + 1) % n` steps by one, for long stretches of `x`. From the operands at the start of a
//! stretch, each rule here gives the result there, and how far the stretch reaches.

#[cfg(test)]
mod tests;

use crate::ir::{Builder, Opcode::*, Predicate, Value};
use Predicate::*;

/// A constant mask or divisor must leave pieces of this many steps. Shorter ones cost more to find than they save.
const SHORTEST: u64 = 16;
/// A number that takes longer steps into a mask or a division is being hashed.
const LONGEST_STEP: u64 = 64;

/// How an instruction goes on while one operand moves by a stride, and the others stand still.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    instruction: Value,
    /// Which operand moves.
    moving: usize,
    is_rising: bool,
    rule: Rule,
    /// That of the result.
    pub stride: i64,
}

#[derive(Clone, Copy)]
enum Rule {
    /// The operands that move do not wrap.
    Unwrapped { is_signed: bool },
    /// `moving PREDICATE other` does not change.
    Compares(Predicate),
    /// `moving PREDICATE other` holds, so that a clamp does not act.
    Unclamped(Predicate),
    /// A select takes the arm that moves.
    Selected,
    /// The quotient does not change.
    Divides { is_signed: bool },
    /// Nothing is carried out of these low bits.
    NoCarry(LowBits),
}

#[derive(Clone, Copy)]
enum LowBits {
    Constant(i64),
    /// The other operand's trailing ones.
    Ones,
    /// Its trailing zeros.
    Zeros,
    /// Those that a shift drops.
    Dropped,
}

/// Where a piece starts and ends.
pub(super) struct Extent {
    pub first: Value,
    /// The rest is right only if this holds.
    pub need: Value,
    /// How far, as an unsigned number, the operand that moves may go.
    pub reach: Value,
}

impl Piece {
    /// `stride` gives that of each operand, of which one at least must move.
    pub fn of(instruction: Value, stride: impl Fn(Value) -> Option<i64>) -> Option<Self> {
        let operands = if instruction.is_call() { instruction.arguments() } else { instruction.operands() };
        let strides: Vec<i64> = operands.iter().map(|&operand| stride(operand)).collect::<Option<_>>()?;
        let moving = strides.iter().position(|&stride| stride != 0)?;
        let (step, bits) = (strides[moving], operands[moving].ty().int_bits().filter(|bits| (2..=64).contains(bits))?);
        let piece = |rule, stride| Some(Self { instruction, moving, is_rising: step > 0, rule, stride });
        let is_alone = strides[moving + 1..].iter().all(|&stride| stride == 0);
        let opcode = instruction.opcode()?;
        if opcode == LLVMICmp && strides[0] == strides[1] {
            return piece(Rule::Unwrapped { is_signed: is_signed(instruction.predicate()) }, 0);
        } else if !is_alone {
            return None;
        }

        let other = *operands.get(usize::from(moving == 0)).unwrap_or(&operands[0]);
        let is_long = |period: u64| period / SHORTEST >= step.unsigned_abs();
        let is_index = step.unsigned_abs() <= LONGEST_STEP;
        let no_carry = |low: i64, stride| {
            piece(Rule::NoCarry(LowBits::Constant(low)), stride).filter(|_| is_long((low as u64).saturating_add(1)))
        };
        match (opcode, other.as_int()) {
            (LLVMZExt | LLVMSExt, _) => piece(Rule::Unwrapped { is_signed: opcode == LLVMSExt }, step),
            (LLVMICmp, _) if moving == 0 => piece(Rule::Compares(instruction.predicate()), 0),
            (LLVMICmp, _) => piece(Rule::Compares(mirrored(instruction.predicate())), 0),
            (LLVMSelect, _) => piece(Rule::Selected, step),
            (LLVMCall, _) => match (intrinsic(instruction)?.as_str(), moving) {
                ("umin", _) => piece(Rule::Unclamped(LLVMIntULE), step),
                ("smin", _) => piece(Rule::Unclamped(LLVMIntSLE), step),
                ("umax", _) | ("usub.sat", 0) => piece(Rule::Unclamped(LLVMIntUGE), step),
                ("smax", _) | ("abs", 0) => piece(Rule::Unclamped(LLVMIntSGE), step),
                ("usub.sat", _) => piece(Rule::Unclamped(LLVMIntULE), step.checked_neg()?),
                _ => None,
            },
            (LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem, divisor) if moving == 0 && is_index => {
                let rule = Rule::Divides { is_signed: matches!(opcode, LLVMSDiv | LLVMSRem) };
                let stride = if matches!(opcode, LLVMURem | LLVMSRem) { step } else { 0 };
                piece(rule, stride).filter(|_| divisor.is_none_or(|divisor| divisor > 0 && is_long(divisor as u64)))
            }
            (LLVMLShr | LLVMAShr, Some(shift)) if moving == 0 && (0..i64::from(bits)).contains(&shift) => {
                if step.trailing_zeros() >= shift as u32 {
                    piece(Rule::Unwrapped { is_signed: opcode == LLVMAShr }, step >> shift)
                } else {
                    no_carry(!(-1 << shift), 0)
                }
            }
            (LLVMLShr | LLVMAShr, None) if moving == 0 && is_index => piece(Rule::NoCarry(LowBits::Dropped), 0),
            (LLVMAnd, Some(mask)) if mask != 0 => {
                // The bits below the step's lowest never change, whatever the mask does with them.
                let filled = mask | !(-1 << step.trailing_zeros());
                let ones = filled & !filled.wrapping_add(1);
                if ones as u64 >= step.unsigned_abs() { no_carry(ones, step) } else { no_carry(zeros_of(mask), 0) }
            }
            (LLVMAnd, None) if is_index && is_mask(other) => piece(Rule::NoCarry(LowBits::Ones), step),
            (LLVMAnd, None) if is_index => piece(Rule::NoCarry(LowBits::Zeros), 0),
            (LLVMOr, Some(pattern)) if pattern & 1 == 1 => no_carry(zeros_of(!pattern), 0),
            (LLVMXor | LLVMOr, Some(pattern)) if pattern != 0 => no_carry(zeros_of(pattern), step),
            (LLVMXor | LLVMOr, None) if is_index => piece(Rule::NoCarry(LowBits::Zeros), step),
            _ => None,
        }
    }

    /// The operand that moves.
    pub fn moving(&self) -> Value {
        self.instruction.operand(self.moving)
    }

    /// Whether it holds for any stride of the same sign.
    pub fn suits_any_step(&self) -> bool {
        matches!(self.instruction.opcode(), Some(LLVMZExt | LLVMSExt)) || matches!(self.rule, Rule::Compares(_))
    }

    /// `first` gives each operand at the start. What this builds never traps, whatever they are.
    pub fn extent(&self, b: &Builder, first: impl Fn(Value) -> Value) -> Extent {
        let instruction = self.instruction;
        let operands = if instruction.is_call() { instruction.arguments() } else { instruction.operands() };
        let operands: Vec<Value> = operands.into_iter().map(first).collect();
        let (start, ty) = (operands[self.moving], operands[self.moving].ty());
        let other = *operands.get(usize::from(self.moving == 0)).unwrap_or(&start);
        let (ruler, one) = (Ruler { b, is_rising: self.is_rising }, ty.constant(1));
        let as_it_is = |reach| Extent { first: b.redo(instruction, &operands), need: b.bool(true), reach };
        match self.rule {
            Rule::Unwrapped { is_signed } if instruction.is(LLVMICmp) => {
                as_it_is(ruler.least(ruler.to_wrap(start, is_signed), ruler.to_wrap(other, is_signed)))
            }
            Rule::Unwrapped { is_signed } => as_it_is(ruler.to_wrap(start, is_signed)),
            Rule::Compares(predicate) => as_it_is(ruler.to_change(start, predicate, other)),
            Rule::Unclamped(predicate) => {
                let name = intrinsic(instruction).unwrap_or_default();
                let bound = if name == "abs" { ty.zero() } else { other };
                let first = if name == "usub.sat" { b.sub(operands[0], operands[1]) } else { start };
                let need = b.compare(predicate, start, bound);
                Extent { first, need, reach: ruler.to_change(start, predicate, bound) }
            }
            Rule::Selected => {
                let need = if self.moving == 1 { operands[0] } else { b.not(operands[0]) };
                Extent { first: start, need, reach: ty.constant(-1) }
            }
            Rule::Divides { is_signed } => {
                let divisor = b.select(b.compare(LLVMIntEQ, other, ty.zero()), one, other);
                let remainder = b.urem(start, divisor);
                let first = if self.stride == 0 { b.udiv(start, divisor) } else { remainder };
                let need = if is_signed { b.compare(LLVMIntSGE, b.or(start, other), ty.zero()) } else { b.bool(true) };
                let in_round = ruler.within(remainder, ty.zero(), b.sub(divisor, one));
                Extent { first, need, reach: ruler.least(in_round, ruler.to_wrap(start, is_signed)) }
            }
            Rule::NoCarry(bits) => {
                let low = match bits {
                    LowBits::Constant(low) => ty.constant(low),
                    LowBits::Ones => b.and(other, b.not(b.add(other, one))),
                    LowBits::Zeros => b.and(b.sub(other, one), b.not(other)),
                    LowBits::Dropped => b.sub(b.shl(one, other), one),
                };
                as_it_is(ruler.within(b.and(start, low), ty.zero(), low))
            }
        }
    }
}

/// Measures how far a number may move in one direction.
struct Ruler<'b> {
    b: &'b Builder,
    is_rising: bool,
}

impl Ruler<'_> {
    fn least(&self, x: Value, y: Value) -> Value {
        self.b.select(self.b.compare(LLVMIntULT, x, y), x, y)
    }

    /// The numbers from `low` to `high` may wrap round.
    fn within(&self, start: Value, low: Value, high: Value) -> Value {
        if self.is_rising { self.b.sub(high, start) } else { self.b.sub(start, low) }
    }

    /// It must not step between `edge - 1` and `edge`.
    fn to_edge(&self, start: Value, edge: Value) -> Value {
        self.within(start, edge, self.b.sub(edge, edge.ty().constant(1)))
    }

    fn to_wrap(&self, start: Value, is_signed: bool) -> Value {
        let ty = start.ty();
        self.to_edge(start, ty.constant(if is_signed { -1 << (ty.int_bits().unwrap_or(64) - 1) } else { 0 }))
    }

    fn to_change(&self, start: Value, predicate: Predicate, bound: Value) -> Value {
        let past = self.b.add(bound, bound.ty().constant(1));
        match predicate {
            LLVMIntEQ | LLVMIntNE => self.least(self.to_edge(start, bound), self.to_edge(start, past)),
            _ => {
                let edge =
                    if matches!(predicate, LLVMIntULT | LLVMIntUGE | LLVMIntSLT | LLVMIntSGE) { bound } else { past };
                self.least(self.to_edge(start, edge), self.to_wrap(start, is_signed(predicate)))
            }
        }
    }
}

fn is_signed(predicate: Predicate) -> bool {
    matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
}

/// The index and the length, if `condition` is `holds` just when the one is below the other, as unsigned.
pub(super) fn as_upper_bound(condition: Value, holds: bool) -> Option<(Value, Value)> {
    match (condition.is(LLVMICmp).then(|| condition.predicate())?, holds) {
        (LLVMIntULT, true) | (LLVMIntUGE, false) => Some((condition.operand(0), condition.operand(1))),
        (LLVMIntUGT, true) | (LLVMIntULE, false) => Some((condition.operand(1), condition.operand(0))),
        _ => None,
    }
}

/// The same comparison, with its sides changed round.
fn mirrored(predicate: Predicate) -> Predicate {
    let pairs =
        [(LLVMIntULT, LLVMIntUGT), (LLVMIntULE, LLVMIntUGE), (LLVMIntSLT, LLVMIntSGT), (LLVMIntSLE, LLVMIntSGE)];
    let both_ways = pairs.into_iter().flat_map(|(less, greater)| [(less, greater), (greater, less)]);
    both_ways.into_iter().find(|pair| pair.0 == predicate).map_or(predicate, |pair| pair.1)
}

/// An intrinsic's name, without `llvm.` and its type.
fn intrinsic(call: Value) -> Option<String> {
    Some(call.callee_name().strip_prefix("llvm.")?.rsplit_once('.')?.0.to_owned())
}

fn zeros_of(pattern: i64) -> i64 {
    pattern.wrapping_sub(1) & !pattern
}

/// Whether it is written as `n - 1` or `!(!0 << n)`.
fn is_mask(value: Value) -> bool {
    (value.is(LLVMAdd) || value.is(LLVMXor)) && value.operand(1).as_int() == Some(-1)
}
