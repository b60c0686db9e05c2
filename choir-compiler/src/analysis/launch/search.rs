//! Proves that a polynomial is not negative, by taking its varying atoms out one at a time.
//!
//! Each step gives a goal that implies the one before. What is left at the end is a test for the host. The steps are:
//!
//! - With a fact `f ≥ 0` and `m ≥ 0`, the goal `g − m·f` implies `g`.
//! - With `b ≥ 0` too, so does `b·g + b − 1 − m·f`, since all are integers.
//! - With `d ≥ 1`, the goal `⌊r / d⌋ + v` is the same as `r + d·v`.
//! - An atom that has one of several values is replaced by each in turn. A case that cannot arise needs no proof.
//!
//! All else here chooses among those steps, and so bears only on whether a proof is found.

use super::atoms::{Atoms, ENDLESS, Fact, Needs, Role};
use super::expected::{Aim, is_expected};
use super::host_tests::Tests;
use super::polynomial::{Atom, Monomial, Polynomial};
use std::rc::Rc;

const MOST_DEPTH: u32 = 40;
/// The steps for one goal.
const MOST_STEPS: u32 = 2000;
/// The steps for a second proof of something, or for showing that a case cannot arise.
const MOST_SPARE_STEPS: u32 = 60;
/// How often one branch of the search may be such a second proof.
const MOST_DETOURS: u32 = 2;
const MOST_ROUNDINGS: u32 = 2;

pub(super) struct Search<'a> {
    pub atoms: &'a mut Atoms,
    pub tests: &'a mut Tests,
    /// How large a product of the launch's numbers may be taken to get.
    pub moderate: i128,
    pub steps: u32,
    /// Those of the steps that went into showing that cases cannot arise.
    pub refuting_steps: u32,
}

/// What one branch of the search has done so far.
#[derive(Clone)]
struct Trail {
    aim: Aim,
    depth: u32,
    detours: u32,
    /// The count of steps at which it gives up.
    deadline: u32,
    /// What holds here, besides the atoms' own facts.
    guards: Rc<[Rc<Fact>]>,
    used: Vec<Rc<Fact>>,
    /// The equations that were used since the goal was last rounded.
    equations: Vec<Atom>,
    /// Atoms that wait until the others are gone, and the goal can be rounded.
    postponed: Vec<Atom>,
    roundings: u32,
    chosen: Vec<(Atom, Polynomial)>,
}

impl Trail {
    fn has_used(&self, fact: &Rc<Fact>) -> bool {
        self.used.iter().any(|used| Rc::ptr_eq(used, fact))
    }

    fn deeper(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    /// For a goal that a step depends on.
    fn aside(&self, aim: Aim) -> Self {
        let aim = if self.aim == Aim::Certain { Aim::Certain } else { aim };
        let mut aside = Self { aim, equations: Vec::new(), postponed: Vec::new(), ..self.deeper() };
        aside.used.retain(|fact| !fact.provided.is_empty());
        aside
    }
}

/// An atom to take out of a goal, in which it has the coefficient `sign × size`.
struct Pivot<'a> {
    goal: &'a Polynomial,
    atom: Atom,
    sign: i128,
    /// Not negative.
    size: Polynomial,
}

/// A fact that bounds a pivot.
struct Bound {
    fact: Rc<Fact>,
    /// The size of the pivot's coefficient in it. Not negative.
    factor: Polynomial,
    stage: Stage,
    is_own: bool,
    /// Whether it would be tighter once the goal is rounded.
    loses_remainder: bool,
}

/// How likely a bound is to be the one that the code reaches. The last two are tried only if the others fail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// It leaves no other varying atom behind.
    Plain,
    /// It has another of the goal's atoms, or is part of what the pivot is.
    Related,
    /// It leads to a later atom.
    Linked,
    /// It bounds a sum of the pivot and of other atoms that are not negative, as a guard on a thread's whole index does.
    Shared,
    /// It brings in atoms that the goal has nothing to do with.
    Stray,
    LastResort,
}

impl Search<'_> {
    pub fn prove(&mut self, goal: &Polynomial, guards: Rc<[Rc<Fact>]>, aim: Aim) -> Option<Needs> {
        let (used, equations, postponed, chosen) = Default::default();
        self.reduce(
            goal,
            &Trail {
                aim,
                depth: 0,
                detours: 0,
                deadline: MOST_STEPS,
                guards,
                used,
                equations,
                postponed,
                roundings: 0,
                chosen,
            },
        )
    }

    fn reduce(&mut self, goal: &Polynomial, trail: &Trail) -> Option<Needs> {
        let range = self.atoms.range(goal);
        self.steps += 1;
        if *range.start() >= 0 {
            return Some(Needs::default());
        } else if *range.end() < 0
            || goal.is_lost()
            || trail.depth > MOST_DEPTH
            || self.counted_steps() > trail.deadline
        {
            return None;
        }
        let is_next = |atom: &Atom| self.atoms[*atom].rank > 0 && !trail.postponed.contains(atom);
        let Some(atom) = goal.atoms().filter(is_next).max_by_key(|&atom| (self.atoms[atom].rank, atom)) else {
            return if self.atoms.is_of_launch(goal) { self.leave(goal, trail.aim) } else { self.round(goal, trail) };
        };
        self.take_out(goal, atom, trail).or_else(|| self.take_out(goal, self.data_below(goal, atom, trail)?, trail))
    }

    /// Data in the goal that a guard bounds by `atom`, as `low < high` does. It may have to go first.
    fn data_below(&self, goal: &Polynomial, atom: Atom, trail: &Trail) -> Option<Atom> {
        let is_data =
            |other: &Atom| *other != atom && self.atoms[*other].is_data && self.atoms[*other].facts.is_empty();
        let mut guards = trail.guards.iter().filter(|guard| !trail.has_used(guard) && guard.holds.mentions(atom));
        let only_takes =
            |polynomial: &Polynomial, other: Atom| polynomial.mentions(other) && self.only_takes(polynomial, other);
        guards.find_map(|guard| {
            goal.atoms().filter(is_data).find(|&it| only_takes(goal, it) && only_takes(&guard.holds, it))
        })
    }

    fn take_out(&mut self, goal: &Polynomial, atom: Atom, trail: &Trail) -> Option<Needs> {
        if let Some((_, value)) = trail.chosen.iter().find(|chosen| chosen.0 == atom) {
            return self.reduce(&goal.substitute(atom, value), &trail.deeper());
        }
        let coefficient = goal.coefficient(atom);
        let range = self.atoms.range(&coefficient);
        let signs: &[i128] = match () {
            () if *range.start() >= 0 => &[1],
            () if *range.end() <= 0 => &[-1],
            () => &[-1, 1],
        };
        let mut ways = Vec::new();
        for &sign in signs {
            let pivot = Pivot { goal, atom, sign, size: coefficient.scaled(sign) };
            self.add_way(&mut ways, trail, |search, trail| {
                let has_sign = search.reduce(&pivot.size, &trail.aside(Aim::Sign))?;
                Some(search.eliminate(&pivot, trail)?.and(&has_sign))
            });
        }
        // A choice between two values needs no sign.
        if ways.is_empty() && signs.len() > 1 {
            return self.split(goal, atom, trail);
        }
        self.tests.either(self.atoms, ways)
    }

    /// Looks for a proof, if there is none yet or another is worth having. Gives whether it found one.
    fn add_way(
        &mut self,
        ways: &mut Vec<Needs>,
        trail: &Trail,
        look: impl FnOnce(&mut Self, &Trail) -> Option<Needs>,
    ) -> bool {
        let before = ways.len();
        if ways.is_empty() {
            ways.extend(look(self, trail));
        } else if trail.aim.keeps_each_proof() && trail.detours < MOST_DETOURS && !ways.iter().any(Needs::is_nothing) {
            let deadline = trail.deadline.min(self.counted_steps() + MOST_SPARE_STEPS);
            ways.extend(look(self, &Trail { detours: trail.detours + 1, deadline, ..trail.clone() }));
        }
        ways.len() > before
    }

    /// Leaves a goal to the host, if ordinary launches can be expected to meet it.
    fn leave(&mut self, goal: &Polynomial, aim: Aim) -> Option<Needs> {
        is_expected(self.atoms, goal, aim, self.moderate).then(|| self.tests.at_least_zero(goal))?
    }

    fn eliminate(&mut self, pivot: &Pivot<'_>, trail: &Trail) -> Option<Needs> {
        let bounds = self.bounds(pivot, trail);
        let mut ways = Vec::new();
        // Gives whether one of the atom's own facts served.
        let try_stage = |search: &mut Self, ways: &mut Vec<Needs>, stage: Stage| {
            let of_stage = bounds.iter().filter(|bound| bound.stage == stage);
            of_stage
                .filter(|bound| {
                    search.add_way(ways, trail, |search, trail| search.combine(pivot, bound, trail)) && bound.is_own
                })
                .count()
                > 0
        };
        let has_own_bound = try_stage(self, &mut ways, Stage::Plain) | try_stage(self, &mut ways, Stage::Related);
        // A lower bound of zero is one that the code does reach.
        let starts_at_zero = pivot.sign > 0 && *self.atoms[pivot.atom].range.start() == 0;
        if starts_at_zero {
            self.add_way(&mut ways, trail, |search, trail| search.by_range(pivot, trail));
        }
        let tries_strays = ways.is_empty() || starts_at_zero;
        let would_be_tried =
            |bound: &&Bound| bound.stage < Stage::Shared || bound.stage <= Stage::Stray && tries_strays;
        if trail.roundings < MOST_ROUNDINGS && bounds.iter().filter(would_be_tried).any(|bound| bound.loses_remainder) {
            self.add_way(&mut ways, trail, |search, trail| {
                let mut later = trail.deeper();
                later.postponed.push(pivot.atom);
                search.reduce(pivot.goal, &later)
            });
        }
        if !has_own_bound {
            self.add_way(&mut ways, trail, |search, trail| search.split(pivot.goal, pivot.atom, trail));
        }
        try_stage(self, &mut ways, Stage::Shared);
        if tries_strays {
            try_stage(self, &mut ways, Stage::Stray);
        }
        try_stage(self, &mut ways, Stage::Linked);
        // A guard that holds only on a premise may have asked the launch for that.
        if ways.is_empty() || bounds.iter().any(|bound| !bound.fact.provided.is_empty()) {
            try_stage(self, &mut ways, Stage::LastResort);
        }
        if ways.is_empty() && !starts_at_zero {
            ways.extend(self.by_range(pivot, trail));
        }
        self.tests.either(self.atoms, ways)
    }

    /// The facts that bound the pivot on the side that the goal needs.
    fn bounds(&self, pivot: &Pivot<'_>, trail: &Trail) -> Vec<Bound> {
        let guards = trail.guards.iter().rev().filter(|fact| fact.holds.mentions(pivot.atom));
        let own = &self.atoms[pivot.atom].facts;
        let links = self.links(pivot.atom, trail);
        let bound = |fact: &Rc<Fact>| {
            let factor = fact.holds.coefficient(pivot.atom).scaled(pivot.sign);
            if factor.terms().is_empty() || factor.mentions(pivot.atom) || !self.atoms.is_plainly_natural(&factor) {
                return None;
            }
            let is_among = |facts: &[Rc<Fact>]| facts.iter().any(|it| Rc::ptr_eq(it, fact));
            let others: Vec<Atom> =
                fact.holds.atoms().filter(|&it| it != pivot.atom && self.atoms[it].rank > 0).collect();
            let cancels = !others.is_empty() && self.cancels(pivot, fact, &factor, &others);
            let stage = match fact.role {
                Role::LastResort => Stage::LastResort,
                _ if is_among(&links) || matches!(fact.role, Role::Stride(_)) => Stage::Linked,
                _ if others.is_empty() || cancels => Stage::Plain,
                _ if others.iter().any(|&other| pivot.goal.mentions(other)) => Stage::Related,
                Role::Bound if is_among(own) => Stage::Related,
                _ if pivot.sign < 0 && others.iter().all(|&other| self.only_takes(&fact.holds, other)) => Stage::Shared,
                _ => Stage::Stray,
            };
            let loses_remainder = !factor.is_unit() && !pivot.size.is_unit() && !cancels;
            Some(Bound { fact: fact.clone(), factor, stage, is_own: is_among(own), loses_remainder })
        };
        let mut bounds: Vec<Bound> = guards.chain(own).chain(&links).filter_map(bound).collect();
        bounds.sort_by_key(|bound| !self.only_descends(pivot.atom, &bound.fact));
        bounds
    }

    /// Whether the polynomial would be no less with zero for the atom.
    fn only_takes(&self, polynomial: &Polynomial, atom: Atom) -> bool {
        *self.atoms[atom].range.start() >= 0 && self.atoms.is_plainly_natural(&-&polynomial.coefficient(atom))
    }

    /// Whether the fact has no later atom. A search that takes only such steps must end.
    fn only_descends(&self, atom: Atom, fact: &Fact) -> bool {
        fact.holds.atoms().all(|other| self.atoms[other].rank <= self.atoms[atom].rank)
    }

    /// The facts that tie `atom` to a later one which a guard bounds, unless the goal has come from there.
    fn links(&self, atom: Atom, trail: &Trail) -> Vec<Rc<Fact>> {
        if trail.used.iter().any(|fact| matches!(fact.role, Role::Link | Role::Equation(_))) {
            return Vec::new();
        }
        let mut later: Vec<Atom> = trail.guards.iter().flat_map(|guard| guard.holds.atoms()).collect();
        later.retain(|&other| self.atoms[other].rank > self.atoms[atom].rank);
        later.sort_unstable();
        later.dedup();
        let facts = later.into_iter().flat_map(|other| &self.atoms[other].facts);
        let is_link = |fact: &&Rc<Fact>| matches!(fact.role, Role::Link | Role::Equation(_));
        facts.filter(is_link).filter(|fact| fact.holds.mentions(atom)).cloned().collect()
    }

    /// Whether the fact takes its `others` out with the pivot, as a guard on a thread's whole index does.
    fn cancels(&self, pivot: &Pivot<'_>, fact: &Fact, factor: &Polynomial, others: &[Atom]) -> bool {
        let Some(multiple) = pivot.size.exactly_over(factor) else { return false };
        let rest = pivot.goal - &(&multiple * &fact.holds);
        others.iter().all(|&atom| !rest.mentions(atom))
    }

    fn combine(&mut self, pivot: &Pivot<'_>, Bound { fact, factor, .. }: &Bound, trail: &Trail) -> Option<Needs> {
        let only_descends = fact.provided.is_empty() && self.only_descends(pivot.atom, fact);
        let equation = match fact.role {
            Role::Equation(atom) | Role::Stride(atom) => Some(atom),
            Role::Bound | Role::LastResort | Role::Link => None,
        };
        let is_undoing = equation.is_some_and(|atom| trail.equations.contains(&atom));
        if is_undoing || trail.has_used(fact) && !only_descends {
            return None;
        }
        let mut onwards = trail.deeper();
        onwards.used.push(fact.clone());
        onwards.equations.extend(equation);
        let multiple = pivot.size.exactly_over(factor);
        let goal = match multiple.filter(|it| factor.as_constant().is_some() || self.atoms.is_plainly_natural(it)) {
            Some(multiple) => pivot.goal - &(&multiple * &fact.holds),
            None => (&(factor * &pivot.goal.plus(1)) - &(&pivot.size * &fact.holds)).plus(-1),
        };
        let mut needs = fact.needs.clone();
        for premise in &fact.provided {
            let aim = if premise.constant_term() > self.moderate { Aim::Size } else { Aim::Premise };
            needs = needs.and(&self.reduce(premise, &onwards.aside(aim))?);
        }
        Some(needs.and(&self.reduce(&goal, &onwards)?))
    }

    /// Puts the end of its range for the atom. Data may well stay short of that, so no length is held to it.
    fn by_range(&mut self, pivot: &Pivot<'_>, trail: &Trail) -> Option<Needs> {
        let range = &self.atoms[pivot.atom].range;
        let end = if pivot.sign > 0 { *range.start() } else { *range.end() };
        let aim = if end == 0 { trail.aim } else { Aim::Certain };
        let goal = (end.abs() < ENDLESS).then(|| pivot.goal.substitute(pivot.atom, &end.into()))?;
        self.reduce(&goal, &Trail { aim, ..trail.deeper() })
    }

    /// Proves the goal for each of the atom's cases, if it has any.
    fn split(&mut self, goal: &Polynomial, atom: Atom, trail: &Trail) -> Option<Needs> {
        let cases = self.atoms[atom].cases.clone();
        let mut needs = (!cases.is_empty()).then(Needs::default)?;
        for case in cases.iter() {
            let mut within = trail.deeper();
            within.guards = trail.guards.iter().chain(&case.facts).cloned().collect();
            within.chosen.push((atom, case.value.clone()));
            let mut ways = Vec::from_iter(self.reduce(goal, &within));
            let has_proof = !ways.is_empty();
            let used_guards = trail.used.iter().filter(|it| trail.guards.iter().any(|guard| Rc::ptr_eq(guard, it)));
            for fact in case.facts.iter().chain(used_guards) {
                self.add_way(&mut ways, &Trail { detours: 0, ..within.clone() }, |search, within| {
                    search.refute(fact, has_proof, within)
                });
            }
            needs = needs.and(&self.tests.either(self.atoms, ways)?);
        }
        Some(needs)
    }

    /// Shows that a fact which holds in this case does not, so that the case never arises.
    fn refute(&mut self, fact: &Rc<Fact>, has_proof: bool, trail: &Trail) -> Option<Needs> {
        if self.atoms.is_of_launch(&fact.holds) {
            return has_proof.then(|| self.never(fact))?;
        }
        let mut aside = trail.aside(Aim::Certain);
        aside.used.push(fact.clone());
        // Without this, a proof would hold the launch to what never happens. So it has steps of its own.
        let has_own_steps = trail.aim != Aim::Certain && self.steps < MOST_STEPS;
        let (start, end) = (self.steps, self.counted_steps() + MOST_SPARE_STEPS);
        aside.deadline = if has_own_steps { end } else { end.min(trail.deadline) };
        let opposite = (-&fact.holds).plus(-1);
        let mut goals = [&opposite].into_iter().chain(&fact.provided);
        let needs = goals.try_fold(fact.needs.clone(), |needs, goal| Some(needs.and(&self.reduce(goal, &aside)?)));
        self.refuting_steps += if has_own_steps { self.steps - start } else { 0 };
        needs
    }

    fn counted_steps(&self) -> u32 {
        self.steps - self.refuting_steps
    }

    /// The test that a fact about the launch alone is false.
    pub fn never(&mut self, fact: &Fact) -> Option<Needs> {
        let opposite = (-&fact.holds).plus(-1);
        let mut needs = fact.needs.clone();
        for goal in fact.provided.iter().chain([&opposite]) {
            if !self.atoms.is_of_launch(goal) || *self.atoms.range(goal).end() < 0 {
                return None;
            } else if !self.atoms.is_plainly_natural(goal) {
                needs = needs.and(&self.tests.at_least_zero(goal)?);
            }
        }
        Some(needs)
    }

    /// Divides the goal by what its varying terms share. They are multiples of that, so the rest can be rounded down.
    fn round(&mut self, goal: &Polynomial, trail: &Trail) -> Option<Needs> {
        let is_fixed = |atom: Atom| self.atoms[atom].rank == 0;
        let varying = goal.filter(|monomial| !monomial.atoms().all(is_fixed));
        let shared = |(a, m): (Monomial, i128), (b, n): (Monomial, i128)| (a.shared_with(b, is_fixed), gcd(m, n));
        let (monomial, amount) = varying.terms().iter().copied().fold(*varying.terms().first()?, shared);
        let mut divisors = vec![Polynomial::term(monomial, amount)];
        if let [atom] = trail.postponed[..] {
            let coefficient = varying.coefficient(atom);
            divisors.splice(..0, [-&coefficient, coefficient]);
        }
        divisors.retain(|divisor| self.atoms.is_of_launch(divisor) && divisor.as_constant().is_none_or(|it| it > 1));
        divisors.into_iter().find_map(|divisor| {
            let multiples = varying.exactly_over(&divisor)?;
            let is_positive = self.reduce(&divisor.plus(-1), &trail.aside(Aim::Sign))?;
            let rounded = &self.atoms.quotient(&(goal - &varying), &divisor)? + &multiples;
            let afresh = Trail {
                equations: Vec::new(),
                postponed: Vec::new(),
                roundings: trail.roundings + 1,
                ..trail.deeper()
            };
            Some(is_positive.and(&self.reduce(&rounded, &afresh)?))
        })
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
