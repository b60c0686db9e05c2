//! Conditions: the facts that follow from one, and the proof that one holds.

use super::atoms::{Fact, Needs, Role};
use super::expected::Aim;
use super::polynomial::Polynomial;
use super::{LaunchProver, Reading, Scope, Term, bits_of};
use crate::analysis::flow::edge_condition;
use crate::analysis::{Comparison, Literal, conjuncts};
use crate::ir::{Block, Opcode, Predicate, Value};
use crate::symbols::is_failing;
use Predicate::*;
use std::rc::Rc;

/// Of a switch, for its default.
const MOST_CASES: usize = 40;

/// `left + gap ≤ right`.
pub(super) struct Order {
    pub left: Value,
    pub right: Value,
    pub gap: i128,
    pub reading: Reading,
}

impl Order {
    pub fn of(comparison: Comparison) -> Option<Self> {
        let Comparison { predicate, left, right } = match comparison.predicate {
            LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => comparison.swapped(),
            LLVMIntEQ | LLVMIntNE => return None,
            _ => comparison,
        };
        let reading = if matches!(predicate, LLVMIntULT | LLVMIntULE) { Reading::Unsigned } else { Reading::Signed };
        Some(Self { left, right, gap: matches!(predicate, LLVMIntULT | LLVMIntSLT).into(), reading })
    }
}

/// The condition of the edge from `from` to `to`, unless the other side panics.
pub(super) fn guard_on(from: Block, to: Block) -> Option<Literal> {
    edge_condition(from, to).filter(|_| from.successors().into_iter().all(|side| side == to || !is_failing(side)))
}

impl LaunchProver<'_> {
    pub(super) fn scope(&mut self, block: Block) -> Scope {
        let flow = self.flow;
        let mut scope = Scope::default();
        let mut unknown = Vec::new();
        for above in flow.dominators(block) {
            if let Some(known) = self.known.scopes.get(&above) {
                scope = known.clone();
                break;
            }
            unknown.push(above);
        }
        for block in unknown.into_iter().rev() {
            let facts = if let [from] = flow.predecessors(block)[..] { self.facts_on(from, block) } else { Vec::new() };
            if !facts.is_empty() {
                scope = scope.iter().cloned().chain(facts).collect();
            }
            self.known.scopes.insert(block, scope.clone());
        }
        scope
    }

    /// What holds on the way from one block to the next.
    pub(super) fn facts_on(&mut self, from: Block, to: Block) -> Vec<Rc<Fact>> {
        match guard_on(from, to) {
            Some(guard) => self.facts_of(from, guard),
            None if from.terminator().is(Opcode::LLVMSwitch) => self.facts_of_switch(from, to).unwrap_or_default(),
            None => Vec::new(),
        }
    }

    fn facts_of_switch(&mut self, from: Block, to: Block) -> Option<Vec<Rc<Fact>>> {
        let switch = from.terminator();
        let number = self.number(from, switch.operand(0), Reading::Unsigned)?;
        let mut cases = Vec::new();
        for (case, target) in switch.cases() {
            cases.push((self.number(from, case, Reading::Unsigned)?.value.as_constant()?, target));
        }
        let less = |case: i128| Term { value: number.value.plus(-case), ..number.clone() };
        if from.successors()[0] == to {
            let others = cases.iter().filter(|case| case.1 != to).take(MOST_CASES);
            return Some(others.flat_map(|case| self.differs_from_zero(&less(case.0))).collect());
        }
        let own = || cases.iter().filter(|case| case.1 == to).map(|case| case.0);
        let margins = [less(own().min()?).value, -&less(own().max()?).value];
        Some(margins.map(|margin| Fact::new(margin, &number.needs, Role::Bound)).into())
    }

    /// What follows from a literal whose condition is there in `block`.
    pub(super) fn facts_of(&mut self, block: Block, literal: Literal) -> Vec<Rc<Fact>> {
        let facts = conjuncts(literal).into_iter().flat_map(|part| self.facts_of_one(block, part)).flatten();
        facts.filter(|fact| !fact.holds.is_lost()).collect()
    }

    fn facts_of_one(&mut self, block: Block, literal @ (condition, holds): Literal) -> Option<Vec<Rc<Fact>>> {
        let fact = |term: Term| Fact::new(term.value, &term.needs, Role::Bound);
        let is_zero = |term: Term| vec![fact(Term { value: -&term.value, ..term.clone() }), fact(term)];
        if condition.is_instruction() && condition.is(Opcode::LLVMTrunc) {
            let bit = self.lowest_bit(condition, condition.operand(0))?;
            return Some(is_zero(Term { value: bit.value.plus(-i128::from(holds)), ..bit }));
        } else if let Some(left) = self.known.rounds_left.get(&(self.home(condition), condition)) {
            let goes_on = (condition.predicate() == LLVMIntNE) == holds;
            return goes_on.then(|| vec![fact(Term { value: left.value.plus(-1), ..left.clone() })]);
        }
        let comparison @ Comparison { predicate, left, right } = Comparison::of(literal)?;
        let Some(Order { left, right, gap, reading }) = Order::of(comparison) else {
            let difference = self.term(left)?.combine(&self.term(right)?, |a, b| a - b);
            if predicate == LLVMIntNE {
                return Some(self.differs_from_zero(&difference));
            }
            let modulus = 1 << bits_of(left)?;
            let is_near = self.is_below(block, &difference.value, modulus)?;
            let is_near = is_near.and(&self.is_below(block, &-&difference.value, modulus)?);
            return Some(is_zero(Term { needs: difference.needs.and(&is_near), ..difference }));
        };
        let upper = self.number(block, right, reading)?;
        let below = |lower: &Term| fact(upper.combine(lower, |upper, lower| (upper - lower).plus(-gap)));
        // One unsigned comparison tests both ends of a range, as a negative number is huge.
        if reading == Reading::Unsigned
            && let Some(term) = self.term(left).filter(|term| !self.atoms.is_plainly_natural(&term.value))
            && let Some(is_small) = self.is_small(block, &term.value, bits_of(left)?)
            && let Some(has_no_sign) = self.is_below(block, &upper.value, 1 << (bits_of(left)? - 1))
        {
            let lower = Term { needs: term.needs.and(&is_small).and(&has_no_sign).and(&upper.needs), ..term };
            return Some(vec![below(&lower), fact(lower)]);
        }
        Some(vec![below(&self.number(block, left, reading)?)])
    }

    /// A number that is not zero is at least one wherever it is not negative, and so on the other side.
    fn differs_from_zero(&self, term: &Term) -> Vec<Rc<Fact>> {
        let sides = [term.value.clone(), -&term.value].into_iter().filter(|side| *self.atoms.range(side).end() > 0);
        let fact = |side: Polynomial| {
            let provided = Vec::from_iter((!self.atoms.is_plainly_natural(&side)).then(|| side.clone()));
            Rc::new(Fact { holds: side.plus(-1), needs: term.needs.clone(), provided, role: Role::Bound })
        };
        sides.map(fact).collect()
    }

    pub(super) fn literal_holds(&mut self, block: Block, literal: Literal) -> Option<Needs> {
        let mut parts = conjuncts(literal).into_iter();
        parts.try_fold(Needs::default(), |needs, part| Some(needs.and(&self.part_holds(block, part)?)))
    }

    fn part_holds(&mut self, block: Block, literal @ (condition, holds): Literal) -> Option<Needs> {
        let Some(comparison) = Comparison::of(literal) else {
            // It holds if any one part of its opposite does not.
            let opposites = conjuncts((condition, !holds));
            let parts = opposites.iter().filter(|_| opposites.len() > 1);
            let ways = parts.filter_map(|&(part, holds)| self.literal_holds(block, (part, !holds))).collect();
            return self.tests.either(&self.atoms, ways);
        };
        let bits = bits_of(comparison.left)?;
        let Some(Order { left, right, gap, reading }) = Order::of(comparison) else {
            let difference = self.term(comparison.left)?.combine(&self.term(comparison.right)?, |a, b| a - b);
            let sides = [difference.value.clone(), -&difference.value];
            let needs = if comparison.predicate == LLVMIntEQ {
                self.prove(block, &sides[0], Aim::Exact)?.and(&self.prove(block, &sides[1], Aim::Exact)?)
            } else {
                let is_positive = |side: &Polynomial| {
                    Some(self.prove(block, &side.plus(-1), Aim::Exact)?.and(&self.is_below(block, side, 1 << bits)?))
                };
                let ways = sides.iter().filter_map(is_positive).collect();
                self.tests.either(&self.atoms, ways)?
            };
            return Some(needs.and(&difference.needs));
        };
        // A term that lies between the type's least value and another number is a number itself.
        let (lower, upper) = (self.term(left)?, self.number(block, right, reading)?);
        let least = *reading.range(bits).start();
        let lower = if lower.value.as_constant().is_some() { self.number(block, left, reading)? } else { lower };
        let is_in_range = match reading {
            Reading::Unsigned => self.prove(block, &lower.value, Aim::Exact)?,
            Reading::Signed => self.is_below(block, &-&lower.value, 1 - least)?,
        };
        let room = upper.combine(&lower, |upper, lower| (upper - lower).plus(-gap));
        Some(self.prove(block, &room.value, Aim::Exact)?.and(&room.needs).and(&is_in_range))
    }
}
