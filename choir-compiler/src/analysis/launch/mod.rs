//! Derives a condition on a launch under which a kernel's checks pass, and its indices are small.
//!
//! Each integer is a polynomial, modulo two to its width ([`terms`]). The variables, or atoms, are the launch's
//! numbers, a thread's place, loop counters ([`counters`]), and the results of whatever else it computes ([`divisions`],
//! [`choices`]). The branches on the way to a block give facts about them ([`guards`]). From those, [`search`] bounds the
//! atoms that vary until only the launch's numbers are left, which the host can test.
//!
//! An atom stands for the value that an instruction gave last when a block runs. All that is looked at dominates that
//! block, so those values belong together. No rule trusts a flag such as `nuw`, but for `disjoint`. A check is never a
//! fact: one buffer's length says nothing of how much of another is used.

mod atoms;
mod choices;
mod counters;
mod divisions;
mod expected;
mod guards;
mod host_tests;
mod inputs;
mod polynomial;
mod search;
mod terms;

pub(crate) use atoms::Needs;
pub(crate) use inputs::Launches;

use super::{Flow, Literal, Loop};
use crate::ir::{Block, Value};
use atoms::{Atoms, Fact};
use choir_abi::condition::{Condition, Input};
use expected::Aim;
use host_tests::Tests;
use polynomial::{Atom, Polynomial};
use search::Search;
use std::collections::HashMap;
use std::rc::Rc;

/// The steps of all searches in one function. It bounds the time that a huge kernel takes.
const MOST_STEPS: u32 = 60_000;

/// No size is near this, and the host's numbers have room for its multiples.
const MOST_LIMIT: i128 = 1 << 52;

/// An integer's value, if the launch meets `needs`.
#[derive(Clone, Debug)]
struct Term {
    value: Polynomial,
    needs: Needs,
}

impl<T: Into<Polynomial>> From<T> for Term {
    fn from(value: T) -> Self {
        Self { value: value.into(), needs: Needs::default() }
    }
}

/// The facts that hold in a block, outermost first.
type Scope = Rc<[Rc<Fact>]>;

/// The search for a proof in one scope.
struct Attempt {
    scope: Scope,
    proof: Option<Needs>,
}

/// How the bits of an integer are read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reading {
    Unsigned,
    Signed,
}

/// What has been worked out. Each entry is for a place in the function, which is given first.
#[derive(Default)]
struct Known {
    /// Right only modulo two to the width.
    terms: HashMap<(Block, Value), Term>,
    numbers: HashMap<(Block, Value, Reading), Option<Term>>,
    opaque: HashMap<(Block, Value, Reading), Term>,
    divisions: HashMap<(Block, Polynomial, Needs, Polynomial), divisions::Division>,
    scopes: HashMap<Block, Scope>,
    /// For a comparison that ends a loop over a slice: how many rounds are left.
    rounds_left: HashMap<(Block, Value), Term>,
}

/// The proofs about one entry.
pub(crate) struct LaunchProver<'a> {
    launches: &'a Launches<'a>,
    flow: &'a Flow,
    loops: &'a [Loop],
    /// The rank of each instruction's atoms, and of each block's start.
    ranks: HashMap<Value, u32>,
    atoms: Atoms,
    tests: Tests,
    known: Known,
    /// The atoms of a thread's place, by the operation that reads each.
    places: HashMap<String, Term>,
    /// What came of each goal, in each scope where it was tried.
    proofs: HashMap<(Polynomial, Aim), Vec<Attempt>>,
    steps: u32,
    depth: u32,
}

/// Why a check stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unproved {
    DependsOnData,
    /// It would seem to fail in most launches, so the code must avoid it in a way that the prover cannot see.
    SeemsToFail,
}

impl<'a> LaunchProver<'a> {
    /// The loops must be in simplified form, with their invariants hoisted.
    pub fn new(launches: &'a Launches<'a>, flow: &'a Flow, loops: &'a [Loop]) -> Self {
        let places = flow.order.iter().flat_map(|&block| [block.as_value()].into_iter().chain(block.instructions()));
        let ranks = places.zip((inputs::FIRST_RANK..).step_by(RANKS_EACH)).collect();
        let (atoms, tests, known, places, proofs) = Default::default();
        let mut prover = Self { launches, flow, loops, ranks, atoms, tests, known, places, proofs, steps: 0, depth: 0 };
        loops.iter().for_each(|each| prover.add_counters(each));
        prover
    }

    /// What a launch must meet for `goal` to hold each time that `block` runs.
    pub fn passes(&mut self, block: Block, goal: Literal) -> Result<Needs, Unproved> {
        // The guards go first, since they choose how data is read.
        let scope = self.scope(block);
        let needs = self.literal_holds(block, goal).ok_or_else(|| match self.depends_on_data(goal.0) {
            true => Unproved::DependsOnData,
            false => Unproved::SeemsToFail,
        })?;
        // A block that never runs passes too, as one that reads an optional buffer does.
        let mut ways = vec![needs];
        ways.extend(scope.iter().filter_map(|guard| self.search().never(guard)));
        self.tests.either(&self.atoms, ways).ok_or(Unproved::SeemsToFail)
    }

    /// What a launch must meet for `value`, as a signed number, to fit `bits` whenever `block` runs.
    pub fn fits(&mut self, block: Block, value: Value, bits: u32) -> Option<Needs> {
        let term = self.term(value)?;
        Some(term.needs.and(&self.is_small(block, &term.value, bits)?))
    }

    /// The same, for it to be no less than zero as well.
    pub fn fits_without_sign(&mut self, block: Block, value: Value, bits: u32) -> Option<Needs> {
        let term = self.term(value)?;
        Some(self.fits(block, value, bits)?.and(&self.prove(block, &term.value, Aim::Sign)?))
    }

    /// Whether `value` is not negative, in any launch in which it [`Self::fits`].
    pub fn has_no_sign(&mut self, value: Value) -> bool {
        self.term(value).is_some_and(|term| self.atoms.is_plainly_natural(&term.value))
    }

    /// The arguments and the sizes that the host would look at.
    pub fn inputs(&self, needs: &Needs) -> Vec<Input> {
        let numbers = self.tests.numbers(&self.atoms, needs).into_iter();
        numbers.filter_map(|atom| host_tests::input(&self.atoms, atom)).collect()
    }

    pub fn condition(&mut self, needs: &Needs) -> Condition {
        self.tests.condition(&self.atoms, needs)
    }

    fn search(&mut self) -> Search<'_> {
        Search {
            atoms: &mut self.atoms,
            tests: &mut self.tests,
            moderate: self.launches.moderate,
            steps: 0,
            refuting_steps: 0,
        }
    }

    /// What a launch must meet for `goal` not to be negative whenever `block` runs.
    fn prove(&mut self, block: Block, goal: &Polynomial, aim: Aim) -> Option<Needs> {
        if self.atoms.is_plainly_natural(goal) {
            return Some(Needs::default());
        }
        let scope = self.scope(block);
        self.prove_in(scope, goal, aim)
    }

    fn prove_in(&mut self, scope: Scope, goal: &Polynomial, aim: Aim) -> Option<Needs> {
        let key = (goal.clone(), aim);
        for Attempt { scope: tried, proof } in self.proofs.get(&key).into_iter().flatten() {
            let is_outer = tried.len() <= scope.len() && tried.iter().zip(&*scope).all(|(a, b)| Rc::ptr_eq(a, b));
            if is_outer && (tried.len() == scope.len() || !aim.keeps_each_proof() && proof.is_some()) {
                return proof.clone();
            }
        }
        if self.steps > MOST_STEPS {
            return None;
        }
        let mut search = self.search();
        let proof = search.prove(goal, scope.clone(), aim);
        self.steps += search.steps;
        self.proofs.entry(key).or_default().push(Attempt { scope, proof: proof.clone() });
        proof
    }

    /// The same, for `value` to be less than `limit`, which is large.
    fn is_below(&mut self, block: Block, value: &Polynomial, limit: i128) -> Option<Needs> {
        if self.atoms.is_plainly_natural(&(-value).plus(limit - 1)) {
            return Some(Needs::default());
        }
        let limit = limit.min(MOST_LIMIT);
        // Neighbouring indices then have the same proof.
        let (offset, margin) = (value.constant_term(), limit >> 12);
        let slack = if offset.abs() <= margin { margin - offset } else { 0 };
        self.prove(block, &(-value).plus(limit - 1 - slack), Aim::Size)
    }

    /// The same, for `value` to be a signed number of `bits`.
    fn is_small(&mut self, block: Block, value: &Polynomial, bits: u32) -> Option<Needs> {
        let half = 1 << (bits - 1);
        Some(self.is_below(block, value, half)?.and(&self.is_below(block, &-value, half + 1)?))
    }

    /// A new atom that is made of `parts`, at an instruction or at a block's start.
    fn new_atom(&mut self, at: Value, parts: &[&Polynomial], range: std::ops::RangeInclusive<i128>) -> Option<Atom> {
        let of_parts = parts.iter().flat_map(|part| part.atoms()).map(|atom| self.atoms[atom].rank + 1).max();
        let atom = self.atoms.add(self.rank(at).max(of_parts.unwrap_or(0)), range)?;
        self.atoms[atom].is_data = parts.iter().any(|part| self.atoms.has_data(part));
        Some(atom)
    }

    fn rank(&self, at: Value) -> u32 {
        self.ranks.get(&at).copied().unwrap_or(inputs::FIRST_RANK)
    }

    /// The block in which a value is made.
    fn home(&self, value: Value) -> Block {
        if value.is_instruction() { value.block() } else { self.flow.order[0] }
    }
}

/// Room for the atoms that one instruction makes.
const RANKS_EACH: usize = 8;

fn bits_of(value: Value) -> Option<u32> {
    value.ty().int_bits().filter(|&bits| bits <= 64)
}

impl Reading {
    fn range(self, bits: u32) -> std::ops::RangeInclusive<i128> {
        match self {
            Self::Unsigned => 0..=(1 << bits) - 1,
            Self::Signed => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        }
    }
}
