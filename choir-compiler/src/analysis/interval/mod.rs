//! Builds a test, in front of a loop, that implies that a condition inside it always goes one way.
//!
//! Each integer gets an interval whose ends are computed at run time. This file finds the rule for each value, and
//! [`rules`] has their arithmetic.
//!
//! An interval is about the value that an instruction gave last when the check's block runs, and no earlier one. Every
//! value that is looked at dominates that block, so the latest values of an instruction, of its operands and of the
//! guards belong together, and those from outside the loop are there when the test runs. A guard says nothing of
//! earlier rounds: only [`counters`] may speak of those.
//!
//! The guards include checks that are themselves removed. That is sound, as the first check to fail had passed them.

mod counters;
pub(super) mod facts;
mod poison;
mod rules;
#[cfg(test)]
mod tests;

use super::{Flow, Loop};
use crate::ir::{Block, Builder, Opcode, Predicate, Value};
use crate::symbols;
use Opcode::*;
use Predicate::*;
use counters::Counter;
use facts::{Comparison, Literal};
use poison::PoisonFree;
use rules::{ExitTest, Extreme, Interval, Rules};
use std::collections::{HashMap, HashSet};

/// Bounds the work for one condition.
const MOST_DEPTH: u32 = 24;
/// An integer this narrow is taken to have any value: a byte that is widened is mostly data.
const MOST_BITS_OF_DATA: u32 = 16;

/// Where a test is built, and from what.
#[derive(Clone, Copy)]
pub(crate) struct Prover<'a> {
    /// It stands in front of `within`.
    pub builder: &'a Builder,
    pub flow: &'a Flow,
    pub loops: &'a [Loop],
    pub within: &'a Loop,
    /// Whether the test may use a value as it is. It accepts none that `within` defines.
    pub is_fixed: &'a dyn Fn(Value) -> bool,
}

impl Prover<'_> {
    /// Builds a test that implies that `goal`, the condition of the branch that ends `block`, holds each time that
    /// the block runs. What it builds on the way to `None` is dead. The test may be poison if the block never runs.
    pub fn prove(self, block: Block, goal: Literal) -> Option<Value> {
        let b = self.builder;
        let guards = self.flow.guards(block);
        let mut proof = Proof::new(self, &guards, goal, 64);
        let proved = proof.of(goal)?;

        // A block that never runs passes too: the top row of a stencil never looks at the row above.
        let outer = self.flow.guards(self.within.header);
        let inner = guards.iter().copied().filter(|guard| !outer.contains(guard)).flat_map(facts::conjuncts);
        let fixed = inner.filter(|&(guard, _)| (self.is_fixed)(guard));
        let never_runs = fixed.map(|(guard, holds)| if holds { b.not(guard) } else { guard });
        Some(never_runs.fold(proved, |others, never| b.select(never, b.bool(true), others)))
    }
}

/// The work on one condition.
struct Proof<'a> {
    prover: Prover<'a>,
    rules: Rules<'a>,
    /// What is known where the condition is evaluated.
    facts: Vec<Comparison>,
    poison_free: PoisonFree,
    known: HashMap<Value, Option<Interval>>,
    /// The counters whose interval also shows that they have never wrapped.
    unwrapped: HashSet<Value>,
    depth: u32,
}

fn bits_of(value: Value) -> Option<u32> {
    value.ty().int_bits().filter(|&bits| bits <= 64)
}

impl<'a> Proof<'a> {
    fn new(prover: Prover<'a>, guards: &[Literal], goal: Literal, word_bits: u32) -> Self {
        let branched_on = guards.iter().copied().flat_map(facts::conjuncts).chain([goal]).map(|literal| literal.0);
        Self {
            prover,
            rules: Rules::new(prover.builder, word_bits),
            facts: facts::implied_by(guards),
            poison_free: PoisonFree::new(branched_on, prover.loops),
            known: HashMap::new(),
            unwrapped: HashSet::new(),
            depth: 0,
        }
    }

    fn is_fixed(&self, value: Value) -> bool {
        (self.prover.is_fixed)(value)
    }

    /// A fixed value, as the test may use it.
    fn fixed(&mut self, value: Value) -> Value {
        self.poison_free.stand_in(self.prover.builder, value)
    }

    fn of(&mut self, goal: Literal) -> Option<Value> {
        for part @ (condition, holds) in facts::conjuncts(goal) {
            let test = if self.is_fixed(condition) {
                let condition = self.fixed(condition);
                if holds { condition } else { self.prover.builder.not(condition) }
            } else {
                self.always(Comparison::of(part)?)?
            };
            self.rules.need(test);
        }
        Some(self.rules.are_met())
    }

    fn always(&mut self, comparison: Comparison) -> Option<Value> {
        let Comparison { predicate, left, right } = match comparison.predicate {
            LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => comparison.swapped(),
            _ => comparison,
        };
        let bits = bits_of(left)?;
        Some(match (predicate, self.is_fixed(left), self.is_fixed(right)) {
            // Intervals forget that two values move together, so only `x <= x + n` is worth a try.
            (LLVMIntULT | LLVMIntULE, false, false) => {
                let (x, offset) = self.intervals(left, counters::added_to(left, right)?)?;
                self.rules.grows(x, predicate, offset, bits)
            }
            (_, false, false) => return None,
            (LLVMIntULT | LLVMIntULE, _, true) => {
                let (x, bound) = (self.interval(left)?, self.fixed(right));
                self.rules.is_below_number(x, predicate, bound, bits)
            }
            (LLVMIntULT | LLVMIntULE, true, false) => {
                let (bound, x) = (self.fixed(left), self.interval(right)?);
                self.rules.is_above_number(bound, predicate, x, bits)
            }
            (LLVMIntSLT | LLVMIntSLE, ..) => {
                let (x, y) = self.intervals(left, right)?;
                self.rules.is_less(x, predicate, y, bits)
            }
            (LLVMIntNE, ..) => {
                let (x, y) = self.intervals(left, right)?;
                self.rules.differ(x, y, bits)
            }
            _ => return None,
        })
    }

    fn intervals(&mut self, first: Value, second: Value) -> Option<(Interval, Interval)> {
        Some((self.interval(first)?, self.interval(second)?))
    }

    fn natural(&mut self, value: Value) -> Option<Interval> {
        let interval = self.interval(value)?;
        Some(self.rules.natural(interval, bits_of(value)?))
    }

    fn signed(&mut self, value: Value) -> Option<Interval> {
        let interval = self.interval(value)?;
        Some(self.rules.signed(interval, bits_of(value)?))
    }

    fn interval(&mut self, value: Value) -> Option<Interval> {
        let bits = bits_of(value)?;
        if self.is_fixed(value) {
            let value = self.fixed(value);
            return Some(self.rules.point(value));
        } else if let Some(&known) = self.known.get(&value) {
            return known;
        } else if self.depth == MOST_DEPTH {
            return None;
        }
        // A value that depends on itself has no interval.
        self.known.insert(value, None);
        self.depth += 1;
        let found = match Counter::of(value, self.prover.loops) {
            Some(counter) => self.counter(&counter, bits),
            None => self.result(value, bits).map(|interval| self.narrowed(value, interval, bits)),
        };
        let found = found.or_else(|| self.bounded_by_a_fact(value, bits));
        self.depth -= 1;
        self.known.insert(value, found);
        found
    }

    /// No rule trusts a flag such as `nuw`, but for `disjoint`: where that is untrue, the value is poison.
    fn result(&mut self, value: Value, bits: u32) -> Option<Interval> {
        let operand = |index| value.operand(index);
        let shift = || operand(1).as_int().and_then(|shift| u32::try_from(shift).ok()).filter(|&shift| shift < bits);
        Some(match value.opcode()? {
            opcode @ (LLVMAdd | LLVMOr) if opcode == LLVMAdd || value.is_disjoint() => {
                let (x, y) = self.intervals(operand(0), operand(1))?;
                self.rules.sum(x, y)
            }
            LLVMSub => {
                let (x, y) = self.intervals(operand(0), operand(1))?;
                self.rules.difference(x, y)
            }
            // As the optimiser writes `n - 1 - x`.
            LLVMXor if operand(1).as_int() == Some(-1) => {
                let (all_ones, x) = self.intervals(operand(1), operand(0))?;
                self.rules.difference(all_ones, x)
            }
            LLVMMul => {
                let (x, y) = self.intervals(operand(0), operand(1))?;
                self.rules.product(x, y, bits)
            }
            LLVMUDiv => {
                let (x, y) = self.intervals(operand(0), operand(1))?;
                self.rules.quotient(x, y, bits)
            }
            LLVMURem => {
                let divisor = self.interval(operand(1))?;
                self.rules.remainder(divisor, bits)
            }
            LLVMShl => {
                let (shift, x) = (shift()?, self.interval(operand(0))?);
                self.rules.shifted_left(x, shift, bits)
            }
            LLVMLShr => {
                let (shift, x) = (shift()?, self.interval(operand(0))?);
                self.rules.shifted_right(x, shift, bits)
            }
            LLVMAnd => {
                let (mask, x) = (operand(1).as_int()?, self.interval(operand(0)));
                self.rules.masked(x, mask, bits)?
            }
            LLVMZExt => match bits_of(operand(0))? {
                narrow @ ..=MOST_BITS_OF_DATA => self.rules.up_to(self.rules.number((1 << narrow) - 1)),
                _ => self.natural(operand(0))?,
            },
            LLVMSExt => self.signed(operand(0))?,
            // The optimiser freezes a value only where any number would do for poison, so the wrapped one does.
            LLVMTrunc | LLVMFreeze => self.interval(operand(0))?,
            LLVMSelect => {
                let (x, y) = self.intervals(operand(1), operand(2))?;
                self.rules.either(x, y)
            }
            LLVMCall => self.call(value, bits)?,
            _ => return None,
        })
    }

    fn call(&mut self, call: Value, bits: u32) -> Option<Interval> {
        if let Some(count) = symbols::thread_count_at(call) {
            return Some(self.rules.up_to(self.rules.number(count as i64 - 1)));
        }
        let [first, second] = call.arguments()[..] else { return None };
        let (which, x, y) = match call.callee_name().strip_prefix("llvm.")?.rsplit_once('.')?.0 {
            "umin" => match (self.interval(first), self.interval(second)) {
                (Some(bound), None) | (None, Some(bound)) => return Some(self.rules.not_above(bound, bits)),
                _ => (Extreme::Least, self.natural(first)?, self.natural(second)?),
            },
            "umax" => (Extreme::Greatest, self.natural(first)?, self.natural(second)?),
            "smin" => (Extreme::Least, self.signed(first)?, self.signed(second)?),
            "smax" => (Extreme::Greatest, self.signed(first)?, self.signed(second)?),
            "usub.sat" => {
                let (x, y) = self.intervals(first, second)?;
                return Some(self.rules.saturating_difference(x, y, bits));
            }
            _ => return None,
        };
        Some(self.rules.extreme(which, x, y))
    }

    /// Any value at all lies below what a guard compared it with. A counter may have wrapped on its way there.
    fn bounded_by_a_fact(&mut self, value: Value, bits: u32) -> Option<Interval> {
        let is_bound = |fact: &&Comparison| fact.predicate == LLVMIntULT && self.is_fixed(fact.right);
        let bound = self.facts.iter().filter(|fact| fact.left == value).find(is_bound)?.right;
        let bound = self.interval(bound)?;
        Some(self.rules.not_above(bound, bits))
    }

    /// Cuts off what the guards rule out.
    fn narrowed(&mut self, value: Value, mut interval: Interval, bits: u32) -> Interval {
        for fact in self.facts.clone().into_iter().filter(|fact| fact.left == value) {
            let can_help = match fact.predicate {
                LLVMIntEQ => false,
                LLVMIntNE => self.is_fixed(fact.right),
                _ => true,
            };
            if can_help && let Some(limit) = self.interval(fact.right) {
                interval = self.rules.narrowed(interval, fact.predicate, limit, bits);
            }
        }
        interval
    }

    fn counter(&mut self, counter: &Counter<'_>, bits: u32) -> Option<Interval> {
        let start = self.natural(counter.start)?;
        let step = self.natural(counter.step)?;
        let exit_test = counter.exit_tests(self.prover.flow).into_iter().find_map(|test| {
            let bound = self.interval(test.right)?;
            Some(ExitTest { predicate: test.predicate, is_on_next: test.left == counter.next, bound })
        });
        let interval = match exit_test {
            Some(test) => self.rules.tested_counter(start, step, test, bits),
            None => {
                let rounds = self.rounds(counter.own_loop)?;
                self.rules.following_counter(start, step, rounds, bits)
            }
        };
        self.unwrapped.insert(counter.phi);
        let interval = self.narrowed(counter.phi, interval, bits);
        Some(match counter.constant_step() {
            Some(step @ 2..) if self.is_fixed(counter.start) => self.rules.on_steps(interval, start.low, step),
            _ => interval,
        })
    }

    /// The most rounds that a loop has ended. Only a counter that has never wrapped can tell.
    fn rounds(&mut self, of: &Loop) -> Option<Value> {
        let loops = self.prover.loops;
        of.header.phis().into_iter().filter_map(|phi| Counter::of(phi, loops)).find_map(|witness| {
            let step = witness.constant_step()?;
            let reached = self.interval(witness.phi).filter(|_| self.unwrapped.contains(&witness.phi))?;
            let start = self.natural(witness.start)?;
            Some(self.rules.rounds(reached, start, step))
        })
    }
}
