//! The arithmetic of intervals. Each rule says what it needs, and `tests` gives each to an SMT solver.
//!
//! An interval *holds* a value of `bits` bits if some number from `low` to `high` equals it modulo 2^`bits`. So sums
//! and truncations need no care about wrapping. A rule that reads a value as signed or unsigned needs the interval to
//! lie where that number is the value itself.

use crate::ir::{Builder, Predicate, Type, Value};
use Predicate::*;

/// Its ends are signed words, which are computed at run time. It may be empty in a block that never runs.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: Value,
    pub high: Value,
}

#[derive(Clone, Copy)]
pub(super) enum Extreme {
    Least,
    Greatest,
}

/// What holds of a counter each time that its loop goes round again.
#[derive(Clone, Copy)]
pub(super) struct ExitTest {
    /// `ult`, `slt`, `ule` or `sle`; or `ne`, if the counter steps by one.
    pub predicate: Predicate,
    /// Whether the counter is tested after its step.
    pub is_on_next: bool,
    pub bound: Interval,
}

pub(super) struct Rules<'a> {
    b: &'a Builder,
    /// 64 bits, but for the tests of rules that are too hard for a solver at that width.
    word: Type,
    word_bits: u32,
    /// What must hold at run time for the intervals so far to be right.
    needs: Vec<Value>,
}

impl<'a> Rules<'a> {
    pub fn new(builder: &'a Builder, word_bits: u32) -> Self {
        Self { b: builder, word: builder.int_type(word_bits), word_bits, needs: Vec::new() }
    }

    pub fn need(&mut self, condition: Value) {
        self.needs.push(condition);
    }

    /// Whether all needs are met.
    pub fn are_met(&self) -> Value {
        self.needs.iter().fold(self.b.bool(true), |all, &need| self.b.and(all, need))
    }

    fn need_that(&mut self, left: Value, predicate: Predicate, right: Value) {
        self.need(self.b.compare(predicate, left, right));
    }

    pub fn number(&self, number: i64) -> Value {
        self.word.constant(number)
    }

    /// Does one of LLVM's `*.with.overflow`, and needs it not to overflow.
    fn exact(&mut self, operation: &str, left: Value, right: Value) -> Value {
        let result = self.b.intrinsic(&format!("llvm.{operation}.with.overflow"), &[self.word], &[left, right]);
        self.need(self.b.not(self.b.field(result, 1)));
        self.b.field(result, 0)
    }

    fn min(&self, left: Value, right: Value) -> Value {
        self.b.intrinsic("llvm.smin", &[self.word], &[left, right])
    }

    fn max(&self, left: Value, right: Value) -> Value {
        self.b.intrinsic("llvm.smax", &[self.word], &[left, right])
    }

    fn choose(&self, condition: Value, then: Interval, otherwise: Interval) -> Interval {
        Interval {
            low: self.b.select(condition, then.low, otherwise.low),
            high: self.b.select(condition, then.high, otherwise.high),
        }
    }

    pub fn point(&self, value: Value) -> Interval {
        let point = self.b.resize(value, self.word, true);
        Interval { low: point, high: point }
    }

    pub fn up_to(&self, high: Value) -> Interval {
        Interval { low: self.number(0), high }
    }

    /// Needs the interval to lie among the signed numbers of `bits` bits.
    pub fn signed(&mut self, x: Interval, bits: u32) -> Interval {
        if bits < self.word_bits {
            self.need_that(x.low, LLVMIntSGE, self.number(-1 << (bits - 1)));
            self.need_that(x.high, LLVMIntSLT, self.number(1 << (bits - 1)));
        }
        x
    }

    /// Needs the interval to lie where a value of `bits` bits reads the same as signed and as unsigned.
    pub fn natural(&mut self, x: Interval, bits: u32) -> Interval {
        self.signed(x, bits);
        self.need_that(x.low, LLVMIntSGE, self.number(0));
        x
    }
}

/// Operations.
impl Rules<'_> {
    /// Needs the ends not to overflow.
    pub fn sum(&mut self, x: Interval, y: Interval) -> Interval {
        Interval { low: self.exact("sadd", x.low, y.low), high: self.exact("sadd", x.high, y.high) }
    }

    /// Needs the ends not to overflow.
    pub fn difference(&mut self, x: Interval, y: Interval) -> Interval {
        Interval { low: self.exact("ssub", x.low, y.high), high: self.exact("ssub", x.high, y.low) }
    }

    /// Needs natural factors, and the high end not to overflow. Then the low one cannot.
    pub fn product(&mut self, x: Interval, y: Interval, bits: u32) -> Interval {
        self.natural(x, bits);
        self.natural(y, bits);
        Interval { low: self.b.mul(x.low, y.low), high: self.exact("smul", x.high, y.high) }
    }

    /// Needs a natural value, and no bit of the high end to be lost. `shift` is less than `bits`.
    pub fn shifted_left(&mut self, x: Interval, shift: u32, bits: u32) -> Interval {
        self.natural(x, bits);
        let most = i64::MAX >> (64 - self.word_bits) >> shift;
        self.need_that(x.high, LLVMIntSLE, self.number(most));
        let shift = self.number(shift.into());
        Interval { low: self.b.shl(x.low, shift), high: self.b.shl(x.high, shift) }
    }

    /// Needs a natural value. `shift` is less than `bits`.
    pub fn shifted_right(&mut self, x: Interval, shift: u32, bits: u32) -> Interval {
        self.natural(x, bits);
        let shift = self.number(shift.into());
        Interval { low: self.b.lshr(x.low, shift), high: self.b.lshr(x.high, shift) }
    }

    /// Needs natural operands. The division itself never has a divisor of zero, and the test must not either.
    pub fn quotient(&mut self, x: Interval, y: Interval, bits: u32) -> Interval {
        self.natural(x, bits);
        self.natural(y, bits);
        let [least, most] = [y.low, y.high].map(|divisor| self.max(self.b.freeze(divisor), self.number(1)));
        Interval { low: self.b.udiv(x.low, most), high: self.b.udiv(x.high, least) }
    }

    /// Of any number. Needs a natural divisor.
    pub fn remainder(&mut self, divisor: Interval, bits: u32) -> Interval {
        self.natural(divisor, bits);
        self.up_to(self.b.sub(divisor.high, self.number(1)))
    }

    /// `x & mask`. A mask with the sign bit needs a natural `x`; any other needs nothing, not even an interval.
    pub fn masked(&mut self, x: Option<Interval>, mask: i64, bits: u32) -> Option<Interval> {
        if mask < 0 {
            return Some(self.not_above(x?, bits));
        }
        let mask = self.number(mask);
        let Some(x) = x else { return Some(self.up_to(mask)) };
        let is_positive = self.b.compare(LLVMIntSGE, x.low, self.number(0));
        Some(self.up_to(self.b.select(is_positive, self.min(x.high, mask), mask)))
    }

    /// Any value that is at most `bound`, as unsigned. Needs a natural bound.
    pub fn not_above(&mut self, bound: Interval, bits: u32) -> Interval {
        self.natural(bound, bits);
        self.up_to(bound.high)
    }

    /// Needs nothing.
    pub fn either(&self, x: Interval, y: Interval) -> Interval {
        Interval { low: self.min(x.low, y.low), high: self.max(x.high, y.high) }
    }

    /// The caller reads the operands as signed or as natural, as the operation does.
    pub fn extreme(&self, which: Extreme, x: Interval, y: Interval) -> Interval {
        match which {
            Extreme::Least => Interval { low: self.min(x.low, y.low), high: self.min(x.high, y.high) },
            Extreme::Greatest => Interval { low: self.max(x.low, y.low), high: self.max(x.high, y.high) },
        }
    }

    /// Needs natural operands, whose difference cannot overflow.
    pub fn saturating_difference(&mut self, x: Interval, y: Interval, bits: u32) -> Interval {
        self.natural(x, bits);
        self.natural(y, bits);
        let difference = Interval { low: self.b.sub(x.low, y.high), high: self.b.sub(x.high, y.low) };
        self.extreme(Extreme::Greatest, difference, self.up_to(self.number(0)))
    }

    /// Cuts off what `x PREDICATE limit` rules out. For `ne`, the limit is a point.
    ///
    /// It needs nothing. A fact helps only while both sides are small and not negative, and else `x` stays as it was.
    pub fn narrowed(&self, mut x: Interval, predicate: Predicate, limit: Interval, bits: u32) -> Interval {
        let b = self.b;
        let zero = self.number(0);
        let one = self.number(1);
        let most = self.number(i64::MAX >> (65 - bits.max(2)));
        let is_small = |it: Interval| b.and(b.compare(LLVMIntSGE, it.low, zero), b.compare(LLVMIntSLE, it.high, most));
        if predicate == LLVMIntULT {
            // `x - 1 < width` is how unsigned code tests both borders at once.
            let has_wrapped = b.and(b.not(is_small(x)), is_small(limit));
            x = self.choose(has_wrapped, self.up_to(b.sub(limit.high, one)), x);
        }
        let narrow = match predicate {
            LLVMIntULT | LLVMIntSLT => Interval { high: self.min(x.high, b.sub(limit.high, one)), ..x },
            LLVMIntULE | LLVMIntSLE => Interval { high: self.min(x.high, limit.high), ..x },
            LLVMIntUGT | LLVMIntSGT => Interval { low: self.max(x.low, b.add(limit.low, one)), ..x },
            LLVMIntUGE | LLVMIntSGE => Interval { low: self.max(x.low, limit.low), ..x },
            LLVMIntNE => {
                let is_excluded = |end| b.resize(b.compare(LLVMIntEQ, end, limit.low), self.word, false);
                Interval { low: b.add(x.low, is_excluded(x.low)), high: b.sub(x.high, is_excluded(x.high)) }
            }
            LLVMIntEQ => return x,
        };
        self.choose(b.and(is_small(x), is_small(limit)), narrow, x)
    }
}

/// Counters. Their start and step stay the same while their loop runs, and the caller has read both as natural. These
/// rules say more than the others: the counter has never wrapped, so it is `start + rounds × step` as a plain number.
impl Rules<'_> {
    /// A counter that its loop tests. Needs a natural bound, which `ne` must also be able to reach.
    pub fn tested_counter(&mut self, start: Interval, step: Interval, test: ExitTest, bits: u32) -> Interval {
        self.natural(test.bound, bits);
        if test.predicate == LLVMIntNE {
            self.need_that(start.high, if test.is_on_next { LLVMIntSLT } else { LLVMIntSLE }, test.bound.low);
        }
        let is_strict = !matches!(test.predicate, LLVMIntULE | LLVMIntSLE);
        let last_to_pass = self.b.sub(test.bound.high, self.number(is_strict.into()));
        let high = if test.is_on_next { last_to_pass } else { self.exact("sadd", last_to_pass, step.high) };
        self.unwrapped(Interval { low: start.low, high: self.max(high, start.high) }, step, bits)
    }

    /// The most rounds that have ended, by the interval of a counter that has never wrapped. `step` is positive.
    pub fn rounds(&self, counter: Interval, start: Interval, step: i64) -> Value {
        let distance = self.max(self.b.sub(counter.high, start.low), self.number(0));
        self.b.udiv(distance, self.number(step))
    }

    /// A counter that has gone at most `rounds` times round.
    pub fn following_counter(&mut self, start: Interval, step: Interval, rounds: Value, bits: u32) -> Interval {
        let distance = self.exact("smul", rounds, step.high);
        let high = self.exact("sadd", start.high, distance);
        self.unwrapped(Interval { low: start.low, high }, step, bits)
    }

    /// Needs one more step to fit: a test of the next value means what it seems to only then.
    fn unwrapped(&mut self, counter: Interval, step: Interval, bits: u32) -> Interval {
        let beyond = self.exact("sadd", counter.high, step.high);
        self.signed(self.up_to(beyond), bits);
        counter
    }

    /// A counter that has never wrapped reaches only multiples of its step past `start`. `step` is positive.
    pub fn on_steps(&self, counter: Interval, start: Value, step: i64) -> Interval {
        let b = self.b;
        let step = self.number(step);
        let last = b.add(start, b.mul(b.udiv(b.sub(counter.high, start), step), step));
        Interval { high: b.select(b.compare(LLVMIntSGE, counter.high, start), last, counter.high), ..counter }
    }
}

/// Comparisons. Each gives a test that implies it for all values that the intervals hold.
impl Rules<'_> {
    /// `x < bound` or `x <= bound`, as unsigned. The bound may be any number, such as that of an overflow check.
    pub fn is_below_number(&mut self, x: Interval, predicate: Predicate, bound: Value, bits: u32) -> Value {
        self.natural(x, bits);
        self.b.compare(predicate, x.high, self.b.resize(bound, self.word, false))
    }

    /// `bound < x` or `bound <= x`, as unsigned.
    pub fn is_above_number(&mut self, bound: Value, predicate: Predicate, x: Interval, bits: u32) -> Value {
        self.natural(x, bits);
        self.b.compare(predicate, self.b.resize(bound, self.word, false), x.low)
    }

    /// `x < y` or `x <= y`, as signed.
    pub fn is_less(&mut self, x: Interval, predicate: Predicate, y: Interval, bits: u32) -> Value {
        self.signed(x, bits);
        self.signed(y, bits);
        self.b.compare(predicate, x.high, y.low)
    }

    pub fn differ(&mut self, x: Interval, y: Interval, bits: u32) -> Value {
        let is_less = self.is_less(x, LLVMIntSLT, y, bits);
        self.b.or(is_less, self.b.compare(LLVMIntSGT, x.low, y.high))
    }

    /// `x < x + offset` or `x <= x + offset`, as unsigned. The sum of two natural numbers does not wrap.
    pub fn grows(&mut self, x: Interval, predicate: Predicate, offset: Interval, bits: u32) -> Value {
        self.natural(x, bits);
        self.natural(offset, bits);
        self.b.compare(predicate, self.number(0), offset.low)
    }
}
