//! The terms of values that are one of several: selects, phis where branches join, minima and maxima.

use super::atoms::{Case, Fact, Needs, Role};
use super::polynomial::Polynomial;
use super::{LaunchProver, Reading, Term};
use crate::ir::{Opcode, Value};
use std::rc::Rc;

const MOST_CASES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extreme {
    Least,
    Greatest,
}

impl LaunchProver<'_> {
    pub(super) fn select(&mut self, select: Value) -> Option<Term> {
        let arms = [self.term(select.operand(1))?, self.term(select.operand(2))?];
        self.by_condition(select, arms)
    }

    /// A `bool` that is extended.
    pub(super) fn flag(&mut self, cast: Value) -> Option<Term> {
        let set = if cast.is(Opcode::LLVMSExt) { -1 } else { 1 };
        self.by_condition(cast, [set.into(), 0.into()])
    }

    /// The first arm if the instruction's first operand is true, and else the second.
    fn by_condition(&mut self, at: Value, [then, otherwise]: [Term; 2]) -> Option<Term> {
        let [if_true, if_false] = [true, false].map(|holds| self.facts_of(at.block(), (at.operand(0), holds)));
        self.choice(at, vec![(then, if_true), (otherwise, if_false)])
    }

    /// A phi that no cycle leads back to. Its values cannot have been made again since it took one.
    pub(super) fn join(&mut self, phi: Value) -> Option<Term> {
        let (block, edges) = (phi.block(), phi.incoming());
        let comes_first = |from: Value| self.ranks.get(&from).is_some_and(|&rank| rank < self.rank(block.as_value()));
        if edges.len() > MOST_CASES || !edges.iter().all(|edge| comes_first(edge.1.as_value())) {
            return None;
        } else if let [(only, _)] = edges[..] {
            return self.term(only);
        }
        let shared = self.scope(block).len();
        let case = |(value, from)| {
            let mut facts = self.scope(from).get(shared..)?.to_vec();
            facts.extend(self.facts_on(from, block));
            Some((self.term(value)?, facts))
        };
        let cases = edges.into_iter().map(case).collect::<Option<_>>()?;
        self.choice(phi, cases)
    }

    /// A call of an intrinsic that takes the least or the greatest of two numbers.
    pub(super) fn extreme(&mut self, call: Value) -> Option<Term> {
        let name = call.callee_name();
        let name = name.strip_prefix("llvm.")?.rsplit_once('.')?.0;
        let (which, reading) = match name {
            "umin" => (Extreme::Least, Reading::Unsigned),
            "smin" => (Extreme::Least, Reading::Signed),
            "umax" | "usub.sat" => (Extreme::Greatest, Reading::Unsigned),
            "smax" | "abs" => (Extreme::Greatest, Reading::Signed),
            _ => return None,
        };
        let first = self.number(call.block(), call.operand(0), reading)?;
        if name == "abs" {
            let negated = Term { value: -&first.value, ..first.clone() };
            let size = self.extreme_of(call, which, [first, negated])?;
            let atom = self.new_atom(call, &[&size.value], 0..=*self.atoms.range(&size.value).end())?;
            self.atoms[atom].cases = [Case { value: size.value, facts: Vec::new() }].into();
            return Some(Term { value: atom.into(), needs: size.needs });
        }
        let second = self.number(call.block(), call.operand(1), reading)?;
        let pair = if name == "usub.sat" { [first.combine(&second, |a, b| a - b), 0.into()] } else { [first, second] };
        self.extreme_of(call, which, pair)
    }

    pub(super) fn extreme_of(&mut self, at: Value, which: Extreme, [first, second]: [Term; 2]) -> Option<Term> {
        let sign = if which == Extreme::Greatest { 1 } else { -1 };
        let beyond = |a: &Polynomial, b: &Polynomial| (a - b).scaled(sign);
        let fact = |holds: Polynomial| Fact::new(holds, &Needs::default(), Role::Bound);
        let lead = first.combine(&second, beyond);
        if self.atoms.is_plainly_natural(&lead.value) {
            return Some(Term { needs: lead.needs, ..first });
        } else if self.atoms.is_plainly_natural(&-&lead.value) {
            return Some(Term { needs: lead.needs, ..second });
        }
        let [a, b] = [&first, &second].map(|term| self.atoms.range(&term.value));
        let pick = |a: &i128, b: &i128| if which == Extreme::Greatest { *a.max(b) } else { *a.min(b) };
        let atom =
            self.new_atom(at, &[&first.value, &second.value], pick(a.start(), b.start())..=pick(a.end(), b.end()))?;
        self.atoms[atom].facts = [&second, &first].map(|term| fact(beyond(&atom.into(), &term.value))).into();
        let cases = [(first, (lead.value).plus(-1)), (second, -&lead.value)];
        self.atoms[atom].cases = cases.map(|(term, wins)| Case { value: term.value, facts: vec![fact(wins)] }).into();
        Some(Term { value: atom.into(), needs: lead.needs })
    }

    /// An atom that is one of the terms, where the facts beside that one hold.
    fn choice(&mut self, at: Value, cases: Vec<(Term, Vec<Rc<Fact>>)>) -> Option<Term> {
        let values: Vec<&Polynomial> = cases.iter().map(|case| &case.0.value).collect();
        let ranges: Vec<_> = values.iter().map(|value| self.atoms.range(value)).collect();
        let least = ranges.iter().map(|range| *range.start()).min()?;
        let atom = self.new_atom(at, &values, least..=ranges.iter().map(|range| *range.end()).max()?)?;
        let needs = cases.iter().fold(Needs::default(), |all, case| all.and(&case.0.needs));
        self.atoms[atom].cases = cases.into_iter().map(|(term, facts)| Case { value: term.value, facts }).collect();
        Some(Term { value: atom.into(), needs })
    }
}
