//! Builds a test, in front of a loop, that implies that a condition inside it always goes one way.
//!
//! Each integer gets an interval whose ends are computed at run time, in 64 bits. The interval holds a number that
//! equals the value modulo its width, so sums and products need no care about wrapping; an operation that reads the
//! value as signed or unsigned adds to the test that the interval lies in that range.

use super::flow::edge_condition;
use super::{Flow, Loop};
use crate::ir::{Block, Builder, Opcode, Predicate, Value};
use crate::symbols;
use Opcode::*;
use Predicate::*;
use std::collections::HashMap;

/// Bounds the work for one condition.
const MAX_DEPTH: u32 = 24;

#[derive(Clone, Copy)]
struct Interval {
    low: Value,
    high: Value,
}

/// `left PREDICATE right`.
type Comparison = (Predicate, Value, Value);

/// A value that a loop adds the same step to each time round.
struct Counter {
    start: Value,
    step: Value,
    next: Value,
}

pub(crate) struct Prover<'a> {
    builder: &'a Builder,
    flow: &'a Flow,
    loops: &'a [Loop],
    /// Whether the test may use a value as it is.
    is_fixed: &'a dyn Fn(Value) -> bool,
    /// What is known where the condition is evaluated.
    facts: Vec<Comparison>,
    known: HashMap<Value, Option<Interval>>,
    /// What must hold for the intervals to be right.
    needs: Vec<Value>,
    depth: u32,
}

fn inverse(predicate: Predicate) -> Predicate {
    let pairs = [(LLVMIntEQ, LLVMIntNE), (LLVMIntULT, LLVMIntUGE), (LLVMIntUGT, LLVMIntULE)];
    let pairs = pairs.into_iter().chain([(LLVMIntSLT, LLVMIntSGE), (LLVMIntSGT, LLVMIntSLE)]);
    pairs.flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == predicate).map_or(predicate, |pair| pair.1)
}

fn swapped((predicate, left, right): Comparison) -> Comparison {
    let pairs =
        [(LLVMIntULT, LLVMIntUGT), (LLVMIntULE, LLVMIntUGE), (LLVMIntSLT, LLVMIntSGT), (LLVMIntSLE, LLVMIntSGE)];
    let pair = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == predicate);
    (pair.map_or(predicate, |pair| pair.1), right, left)
}

/// The conditions, each with its value, that together say that `condition` is `value`.
fn conjuncts(condition: Value, value: bool) -> Vec<(Value, bool)> {
    let operand = |index| condition.operand(index);
    let (first, second) = match (condition.opcode(), value) {
        (Some(LLVMAnd), true) | (Some(LLVMOr), false) => (operand(0), operand(1)),
        (Some(LLVMSelect), true) if operand(2).as_int() == Some(0) => (operand(0), operand(1)),
        (Some(LLVMSelect), false) if operand(1).as_int() == Some(-1) => (operand(0), operand(2)),
        (Some(LLVMXor), _) if operand(1).as_int() == Some(-1) => return conjuncts(operand(0), !value),
        _ => return vec![(condition, value)],
    };
    [conjuncts(first, value), conjuncts(second, value)].concat()
}

fn comparison((condition, value): (Value, bool)) -> Option<Comparison> {
    (condition.is(LLVMICmp) && condition.operand(0).ty().int_bits().is_some_and(|bits| bits <= 64)).then(|| {
        let predicate = if value { condition.predicate() } else { inverse(condition.predicate()) };
        (predicate, condition.operand(0), condition.operand(1))
    })
}

/// Each comparison among `guards`, both ways round.
fn facts(guards: &[(Value, bool)]) -> Vec<Comparison> {
    let all = guards.iter().flat_map(|&(condition, value)| conjuncts(condition, value));
    all.filter_map(comparison).flat_map(|fact| [fact, swapped(fact)]).collect()
}

impl<'a> Prover<'a> {
    /// Builds a test that implies that `condition` is `value` each time that `block` runs inside `within`.
    /// What it builds on the way to `None` is dead. The test may be poison where the block would not have run.
    pub fn prove(
        builder: &'a Builder,
        (flow, loops, within): (&'a Flow, &'a [Loop], &Loop),
        is_fixed: &'a dyn Fn(Value) -> bool,
        block: Block,
        (condition, value): (Value, bool),
    ) -> Option<Value> {
        let guards = flow.guards(block);
        let mut this = Self {
            builder,
            flow,
            loops,
            is_fixed,
            facts: facts(&guards),
            known: HashMap::new(),
            needs: Vec::new(),
            depth: 0,
        };
        for part in conjuncts(condition, value) {
            let holds = if is_fixed(part.0) { this.literal(part) } else { this.always(comparison(part)?)? };
            this.needs.push(holds);
        }
        let proved = this.needs.iter().fold(builder.bool(true), |all, &need| builder.and(all, need));

        // A block that never runs passes too: the top row of a stencil never looks at the row above.
        let outer = flow.guards(within.header);
        let inner = guards.iter().filter(|guard| !outer.contains(guard)).flat_map(|guard| conjuncts(guard.0, guard.1));
        let never_runs = inner.filter(|guard| is_fixed(guard.0)).map(|(guard, value)| this.literal((guard, !value)));
        Some(never_runs.fold(proved, |others, never| builder.select(never, builder.bool(true), others)))
    }

    fn literal(&self, (condition, value): (Value, bool)) -> Value {
        if value { condition } else { self.builder.not(condition) }
    }

    fn always(&mut self, comparison: Comparison) -> Option<Value> {
        let b = self.builder;
        let (predicate, left, right) = match comparison.0 {
            LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => swapped(comparison),
            _ => comparison,
        };
        if !(self.is_fixed)(left) && !(self.is_fixed)(right) {
            // Intervals forget that two values move together, so only `x <= x + n` is worth a try.
            let offset = right.is(LLVMAdd).then(|| right.operands())?;
            let offset = offset[1 - offset.iter().position(|&term| term == left)?];
            let (_, _, offset) = (self.unsigned(left)?, self.unsigned(right)?, self.unsigned(offset)?);
            return matches!(predicate, LLVMIntULT | LLVMIntULE).then(|| b.compare(predicate, b.i64(0), offset.low));
        }
        Some(match predicate {
            // A fixed side may be any unsigned number, such as the bound of an overflow check.
            LLVMIntULT | LLVMIntULE if (self.is_fixed)(right) => {
                b.compare(predicate, self.unsigned(left)?.high, b.widen(right))
            }
            LLVMIntULT | LLVMIntULE => b.compare(predicate, b.widen(left), self.unsigned(right)?.low),
            LLVMIntSLT | LLVMIntSLE => b.compare(predicate, self.signed(left)?.high, self.signed(right)?.low),
            LLVMIntNE => {
                let (left, right) = (self.signed(left)?, self.signed(right)?);
                b.or(b.compare(LLVMIntSLT, left.high, right.low), b.compare(LLVMIntSGT, left.low, right.high))
            }
            _ => return None,
        })
    }

    fn need(&mut self, predicate: Predicate, left: Value, right: Value) {
        self.needs.push(self.builder.compare(predicate, left, right));
    }

    /// The interval, which must lie where the value reads the same as signed and as unsigned.
    fn unsigned(&mut self, value: Value) -> Option<Interval> {
        let interval = self.signed(value)?;
        self.need(LLVMIntSGE, interval.low, self.builder.i64(0));
        Some(interval)
    }

    fn signed(&mut self, value: Value) -> Option<Interval> {
        let interval = self.interval(value)?;
        self.need_to_fit(interval, value.ty().int_bits()?);
        Some(interval)
    }

    fn need_to_fit(&mut self, interval: Interval, bits: u32) {
        if bits < 64 {
            self.need(LLVMIntSGE, interval.low, self.builder.i64(-1 << (bits - 1)));
            self.need(LLVMIntSLT, interval.high, self.builder.i64(1 << (bits - 1)));
        }
    }

    fn checked(&mut self, operation: &str, left: Value, right: Value) -> Value {
        let b = self.builder;
        let result = b.intrinsic(&format!("llvm.{operation}.with.overflow"), &[left.ty()], &[left, right]);
        self.needs.push(b.not(b.field(result, 1)));
        b.field(result, 0)
    }

    fn pick(&self, which: &str, left: Value, right: Value) -> Value {
        self.builder.intrinsic(&format!("llvm.{which}"), &[left.ty()], &[left, right])
    }

    fn up_to(&self, high: Value) -> Interval {
        Interval { low: self.builder.i64(0), high }
    }

    fn interval(&mut self, value: Value) -> Option<Interval> {
        value.ty().int_bits().filter(|&bits| bits <= 64)?;
        if (self.is_fixed)(value) {
            let point = self.builder.resize(value, self.builder.int_type(64), true);
            return Some(Interval { low: point, high: point });
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        if self.depth == MAX_DEPTH {
            return None;
        }
        // A value that depends on itself has no interval.
        self.known.insert(value, None);
        self.depth += 1;
        let found = match self.compute(value) {
            Some(computed) => Some(self.narrowed(value, computed)).map(|narrow| self.on_steps(value, narrow)),
            None => self.bounded_by_a_fact(value),
        };
        self.depth -= 1;
        self.known.insert(value, found);
        found
    }

    fn compute(&mut self, value: Value) -> Option<Interval> {
        let b = self.builder;
        let operand = |index| value.operand(index);
        Some(match value.opcode()? {
            LLVMAdd => self.sum(operand(0), operand(1))?,
            LLVMOr if value.is_disjoint() => self.sum(operand(0), operand(1))?,
            LLVMSub => {
                let (x, y) = (self.interval(operand(0))?, self.interval(operand(1))?);
                Interval { low: self.checked("ssub", x.low, y.high), high: self.checked("ssub", x.high, y.low) }
            }
            LLVMMul => {
                let (x, y) = (self.unsigned(operand(0))?, self.unsigned(operand(1))?);
                Interval { low: b.mul(x.low, y.low), high: self.checked("smul", x.high, y.high) }
            }
            LLVMShl => {
                let (shift, x) =
                    (operand(1).as_int().filter(|shift| (0..62).contains(shift))?, self.unsigned(operand(0))?);
                self.need(LLVMIntSLE, x.high, b.i64(i64::MAX >> shift));
                Interval { low: b.shl(x.low, b.i64(shift)), high: b.shl(x.high, b.i64(shift)) }
            }
            LLVMLShr => {
                let (shift, x) =
                    (operand(1).as_int().filter(|shift| (0..64).contains(shift))?, self.unsigned(operand(0))?);
                Interval { low: b.lshr(x.low, b.i64(shift)), high: b.lshr(x.high, b.i64(shift)) }
            }
            LLVMUDiv => {
                let (x, y) = (self.unsigned(operand(0))?, self.unsigned(operand(1))?);
                let [least, most] = [y.low, y.high].map(|divisor| self.pick("smax", b.freeze(divisor), b.i64(1)));
                Interval { low: b.udiv(x.low, most), high: b.udiv(x.high, least) }
            }
            LLVMURem => {
                let divisor = self.unsigned(operand(1))?;
                self.up_to(b.sub(divisor.high, b.i64(1)))
            }
            LLVMAnd => {
                let mask = b.i64(operand(1).as_int()?);
                let high = match (self.interval(operand(0)), mask.as_int()? >= 0) {
                    (None, true) => mask,
                    (Some(x), true) => {
                        b.select(b.compare(LLVMIntSGE, x.low, b.i64(0)), self.pick("smin", x.high, mask), mask)
                    }
                    (_, false) => self.unsigned(operand(0))?.high,
                };
                self.up_to(high)
            }
            LLVMZExt => match operand(0).ty().int_bits()? {
                bits @ ..=16 => self.up_to(b.i64((1 << bits) - 1)),
                _ => self.unsigned(operand(0))?,
            },
            LLVMSExt => self.signed(operand(0))?,
            LLVMTrunc | LLVMFreeze => self.interval(operand(0))?,
            LLVMSelect => {
                let (x, y) = (self.interval(operand(1))?, self.interval(operand(2))?);
                Interval { low: self.pick("smin", x.low, y.low), high: self.pick("smax", x.high, y.high) }
            }
            LLVMCall => self.call(value)?,
            LLVMPHI => self.counter_interval(value)?,
            _ => return None,
        })
    }

    fn sum(&mut self, left: Value, right: Value) -> Option<Interval> {
        let (x, y) = (self.interval(left)?, self.interval(right)?);
        Some(Interval { low: self.checked("sadd", x.low, y.low), high: self.checked("sadd", x.high, y.high) })
    }

    fn call(&mut self, call: Value) -> Option<Interval> {
        let (b, name) = (self.builder, call.callee_name());
        if let Some(count) = symbols::thread_count_at(call) {
            return Some(self.up_to(b.i64(count as i64 - 1)));
        }
        let operand = |index| call.operand(index);
        let (which, x, y) = match name.strip_prefix("llvm.")?.rsplit_once('.')?.0 {
            "umin" if self.interval(operand(0)).is_none() => {
                return self.unsigned(operand(1)).map(|y| self.up_to(y.high));
            }
            "umin" if self.interval(operand(1)).is_none() => {
                return self.unsigned(operand(0)).map(|x| self.up_to(x.high));
            }
            "umin" => ("smin", self.unsigned(operand(0))?, self.unsigned(operand(1))?),
            "umax" => ("smax", self.unsigned(operand(0))?, self.unsigned(operand(1))?),
            "smin" => ("smin", self.signed(operand(0))?, self.signed(operand(1))?),
            "smax" => ("smax", self.signed(operand(0))?, self.signed(operand(1))?),
            "usub.sat" => {
                let (x, y) = (self.unsigned(operand(0))?, self.unsigned(operand(1))?);
                ("smax", Interval { low: b.sub(x.low, y.high), high: b.sub(x.high, y.low) }, self.up_to(b.i64(0)))
            }
            _ => return None,
        };
        Some(Interval { low: self.pick(which, x.low, y.low), high: self.pick(which, x.high, y.high) })
    }

    /// Any value at all lies below what a guard compared it with.
    fn bounded_by_a_fact(&mut self, value: Value) -> Option<Interval> {
        let is_bound = |fact: &&Comparison| fact.0 == LLVMIntULT && fact.1 == value && (self.is_fixed)(fact.2);
        let bound = self.facts.iter().find(is_bound)?.2;
        self.unsigned(bound).map(|bound| self.up_to(bound.high))
    }

    /// Cuts off what the guards rule out.
    fn narrowed(&mut self, value: Value, mut interval: Interval) -> Interval {
        let b = self.builder;
        let (zero, one) = (b.i64(0), b.i64(1));
        for (predicate, _, bound) in self.facts.clone().into_iter().filter(|fact| fact.1 == value) {
            let Some(limit) = self.interval(bound) else { continue };
            let bits = value.ty().int_bits().unwrap_or(64);
            // A fact helps only while both sides are small and not negative; else the interval stays as it was.
            let most = b.i64(i64::MAX >> (65 - bits.max(2)));
            let small = |it: Interval| b.and(b.compare(LLVMIntSGE, it.low, zero), b.compare(LLVMIntSLE, it.high, most));
            let mut narrow = interval;
            match predicate {
                LLVMIntULT | LLVMIntSLT => narrow.high = self.pick("smin", interval.high, b.sub(limit.high, one)),
                LLVMIntULE | LLVMIntSLE => narrow.high = self.pick("smin", interval.high, limit.high),
                LLVMIntUGT | LLVMIntSGT => narrow.low = self.pick("smax", interval.low, b.add(limit.low, one)),
                LLVMIntUGE | LLVMIntSGE => narrow.low = self.pick("smax", interval.low, limit.low),
                LLVMIntNE if (self.is_fixed)(bound) => {
                    narrow.low = b.add(interval.low, b.widen(b.compare(LLVMIntEQ, interval.low, limit.low)));
                    narrow.high = b.sub(interval.high, b.widen(b.compare(LLVMIntEQ, interval.high, limit.low)));
                }
                _ => continue,
            }
            if predicate == LLVMIntULT {
                // `x - 1 < width` is how unsigned code tests both borders at once.
                let below = b.and(b.not(small(interval)), small(limit));
                let high = b.sub(limit.high, one);
                interval =
                    Interval { low: b.select(below, zero, interval.low), high: b.select(below, high, interval.high) };
                narrow = Interval { low: interval.low, high: self.pick("smin", interval.high, high) };
            }
            let helps = b.and(small(interval), small(limit));
            interval = Interval {
                low: b.select(helps, narrow.low, interval.low),
                high: b.select(helps, narrow.high, interval.high),
            };
        }
        interval
    }

    /// A counter reaches only multiples of its step.
    fn on_steps(&self, value: Value, mut interval: Interval) -> Interval {
        let b = self.builder;
        if let Some((counter, _)) = self.counter(value).filter(|(counter, _)| (self.is_fixed)(counter.start))
            && let Some(step) = counter.step.as_int().filter(|&step| step > 1).map(|step| b.i64(step))
        {
            let start = b.resize(counter.start, b.int_type(64), true);
            let last = b.add(start, b.mul(b.udiv(b.sub(interval.high, start), step), step));
            interval.high = b.select(b.compare(LLVMIntSGE, interval.high, start), last, interval.high);
        }
        interval
    }

    fn counter(&self, phi: Value) -> Option<(Counter, &'a Loop)> {
        let own = self.loops.iter().find(|it| phi.is_phi() && it.header == phi.block())?;
        let [first, second] = phi.incoming()[..] else { return None };
        let (start, next) = if own.contains(first.1) { (second.0, first.0) } else { (first.0, second.0) };
        let terms = next.is(LLVMAdd).then(|| next.operands())?;
        let step = terms[1 - terms.iter().position(|&term| term == phi)?];
        (self.is_fixed)(step).then_some((Counter { start, step, next }, own))
    }

    fn counter_interval(&mut self, phi: Value) -> Option<Interval> {
        let b = self.builder;
        let (counter, own) = self.counter(phi)?;
        let (start, step) = (self.unsigned(counter.start)?, self.unsigned(counter.step)?);
        let high = match self.tested_limit(phi, &counter, own, start, step.high) {
            Some(high) => high,
            None => {
                // It goes round as often as a counter that the loop does test.
                let rounds = own.header.phis().into_iter().filter(|&other| other != phi).find_map(|other| {
                    let (tested, _) = self.counter(other)?;
                    let stride = tested.step.as_int().filter(|&step| step > 0)?;
                    let (first, reached) = (self.unsigned(tested.start)?.low, self.interval(other)?.high);
                    Some(b.udiv(self.pick("smax", b.sub(reached, first), b.i64(0)), b.i64(stride)))
                })?;
                let distance = self.checked("smul", rounds, step.high);
                self.checked("sadd", start.high, distance)
            }
        };
        // The comparison at the back edge means what it seems to only if the last step does not wrap.
        let beyond = self.checked("sadd", high, step.high);
        self.need_to_fit(self.up_to(beyond), phi.ty().int_bits()?);
        Some(Interval { low: start.low, high })
    }

    /// The most that a counter can be at the top of its loop, by what held on the way back there.
    fn tested_limit(
        &mut self,
        phi: Value,
        counter: &Counter,
        own: &Loop,
        start: Interval,
        step: Value,
    ) -> Option<Value> {
        let b = self.builder;
        let &[latch] = &own.latches[..] else { return None };
        let mut guards = self.flow.guards(latch);
        guards.extend(edge_condition(latch, own.header));
        // A bounds check would bound the counter too, but only by letting it reach the length.
        let is_check = |condition: Value| {
            let branches = condition.users().into_iter().filter_map(Value::as_branch);
            branches.into_iter().any(|(_, then, otherwise)| symbols::is_failing(then) || symbols::is_failing(otherwise))
        };
        guards.retain(|guard| own.defines(guard.0) && !is_check(guard.0));
        facts(&guards).into_iter().rev().find_map(|(predicate, tested, bound)| {
            if (tested != phi && tested != counter.next) || own.defines(bound) {
                return None;
            }
            let strict = matches!(predicate, LLVMIntULT | LLVMIntSLT | LLVMIntNE);
            let by_ones = predicate == LLVMIntNE && counter.step.as_int() == Some(1);
            if !by_ones && !matches!(predicate, LLVMIntULT | LLVMIntSLT | LLVMIntULE | LLVMIntSLE) {
                return None;
            }
            let limit = self.unsigned(bound)?;
            if by_ones {
                self.need(if tested == phi { LLVMIntSLE } else { LLVMIntSLT }, start.high, limit.low);
            }
            let last = b.sub(limit.high, b.i64(strict.into()));
            let high = if tested == phi { self.checked("sadd", last, step) } else { last };
            Some(self.pick("smax", high, start.high))
        })
    }
}
