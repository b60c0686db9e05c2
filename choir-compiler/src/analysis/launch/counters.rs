//! The terms of a loop's counters.
//!
//! Bounds for one counter are guessed from the tests that end the loop, and then proved by induction: the start lies
//! within them, and the next value does if this one did. So it never wraps, and tells how many rounds have passed. The
//! other counters that take a fixed step follow from that number.

use super::atoms::{Fact, Needs, Role};
use super::choices::Extreme;
use super::expected::Aim;
use super::guards::{Order, guard_on};
use super::polynomial::{Atom, Polynomial};
use super::{LaunchProver, Reading, Term, bits_of};
use crate::analysis::{Comparison, Literal, Loop, closure, conjuncts};
use crate::ir::{Block, Opcode, Predicate, Value};

/// A phi of a loop's header.
#[derive(Clone, Copy)]
struct Counter<'a> {
    phi: Value,
    start: Value,
    next: Value,
    own_loop: &'a Loop,
    preheader: Block,
    latch: Block,
}

impl Counter<'_> {
    /// What may decide whether it takes a step. An inclusive range stays at its end, and a flag then ends the loop.
    fn tests_of_step(&self) -> Vec<Literal> {
        let parts = if self.next.is(Opcode::LLVMAdd) { self.next.operands() } else { vec![self.next] };
        let choices = parts.into_iter().filter(|part| part.is(Opcode::LLVMSelect) || part.is_cast());
        choices.flat_map(|choice| [true, false].map(|holds| (choice.operand(0), holds))).collect()
    }
}

struct Bounds {
    least: Term,
    most: Term,
}

/// A limit on a counter whenever its loop goes round again.
struct Limit {
    /// 1 if the counter is at most `value`, and -1 if it is at least that.
    side: i128,
    value: Term,
    /// Whether the loop ends by meeting the value next to it, and so must not start beyond that.
    is_met: bool,
}

impl<'a> LaunchProver<'a> {
    /// Loops before this one, and around it, have been added. Until then its phis are opaque.
    pub(super) fn add_counters(&mut self, own_loop: &'a Loop) {
        let (header, mut entries) = (own_loop.header, self.flow.predecessors(own_loop.header));
        entries.retain(|&block| !own_loop.contains(block));
        let (&[preheader], &[latch]) = (&entries[..], &own_loop.latches[..]) else { return };
        let counter = |phi: Value| {
            let (start, next) = (phi.coming_from(preheader)?, phi.coming_from(latch)?);
            Some(Counter { phi, start, next, own_loop, preheader, latch })
        };
        let counters: Vec<Counter<'_>> = header.phis().into_iter().filter_map(counter).collect();
        let tests = self.exit_tests(own_loop, latch);

        let mut rounds = counters.iter().find_map(|counter| self.rounds_over_slice(counter, &tests));
        let mut terms = Vec::new();
        let mut followers = Vec::new();
        for counter in counters.iter().filter(|it| bits_of(it.phi).is_some_and(|bits| bits > 1)) {
            let Some(start) = self.term(counter.start) else { continue };
            let step = self.step(counter);
            let bounded = (rounds.is_none() || step.is_none()).then(|| self.bounded(counter, &start, &tests)).flatten();
            match (bounded, step) {
                (Some((atom, needs)), step) => {
                    terms.push((counter.phi, Term { value: atom.into(), needs: needs.clone() }));
                    rounds = rounds.or_else(|| self.rounds(counter, atom, &start, &step?, &needs));
                }
                (None, Some(step)) => followers.push((counter, step)),
                (None, None) => {}
            }
        }
        for (counter, step) in followers {
            if let (Some(rounds), Some(start)) = (&rounds, self.term(counter.start)) {
                terms.push((counter.phi, start.combine(&step.combine(rounds, |a, b| a * b), |a, b| a + b)));
            }
        }
        terms.retain(|(_, term)| !term.value.is_lost());
        self.known.terms.extend(terms.into_iter().map(|(phi, term)| ((header, phi), term)));
    }

    /// The conditions in the loop that hold whenever it goes round again.
    fn exit_tests(&self, own_loop: &Loop, latch: Block) -> Vec<Literal> {
        let on_the_way = self.flow.dominators(latch).take_while(|&block| block != own_loop.header);
        let guard = |block: Block| match self.flow.predecessors(block)[..] {
            [from] => guard_on(from, block),
            _ => None,
        };
        let guards = guard_on(latch, own_loop.header).into_iter().chain(on_the_way.filter_map(guard));
        let mut tests: Vec<Literal> = guards.flat_map(conjuncts).collect();
        tests.reverse();
        tests
    }

    /// What each round adds to a counter, if that is always the same.
    fn step(&mut self, counter: &Counter<'_>) -> Option<Term> {
        let operands = counter.next.is_instruction().then(|| counter.next.operands())?;
        let (step, sign) = match (counter.next.opcode()?, &operands[..]) {
            (Opcode::LLVMAdd, &[phi, step] | &[step, phi]) if phi == counter.phi => (step, 1),
            (Opcode::LLVMSub, &[phi, step]) if phi == counter.phi => (step, -1),
            _ => return None,
        };
        let step = (!counter.own_loop.defines(step)).then(|| self.term(step))??;
        Some(Term { value: step.value.scaled(sign), ..step })
    }

    /// The rounds that have passed, from a counter that is an atom, and that never wraps.
    fn rounds(&mut self, counter: &Counter<'_>, atom: Atom, start: &Term, step: &Term, needs: &Needs) -> Option<Term> {
        // The induction may have read data otherwise, which is the same only modulo two to the width.
        if self.atoms.has_data(&step.value) {
            return None;
        }
        let distance = &Polynomial::from(atom) - &start.value;
        if step.value.is_unit() {
            return Some(Term { value: &distance * &step.value, needs: needs.and(&step.needs) });
        }
        let rounds = self.new_atom(counter.phi, &[&atom.into(), &step.value], 0..=super::atoms::ENDLESS)?;
        let equation =
            Fact::equation(Role::Stride(rounds), &(&distance - &(&step.value * &rounds.into())), &step.needs);
        self.atoms[atom].facts.extend(equation.clone());
        self.atoms[rounds].facts.extend(equation);
        Some(Term { value: rounds.into(), needs: needs.clone() })
    }

    /// The rounds that have passed, if the counter is a pointer that goes on until it meets an end of its slice.
    fn rounds_over_slice(&mut self, counter: &Counter<'_>, tests: &[Literal]) -> Option<Term> {
        let &Counter { phi, start, next, own_loop, preheader, .. } = counter;
        let (test, end) = tests.iter().find_map(|&(test, holds)| {
            let goes_on = test.is(Opcode::LLVMICmp)
                && test.predicate() == if holds { Predicate::LLVMIntNE } else { Predicate::LLVMIntEQ };
            match goes_on.then(|| test.operands())?[..] {
                [pointer, end] | [end, pointer] if pointer == phi && !own_loop.defines(end) => Some((test, end)),
                _ => None,
            }
        })?;
        let is_constant_step =
            next.is(Opcode::LLVMGetElementPtr) && next.operands()[1..].iter().all(|it| it.is_constant());
        let step = (is_constant_step && next.operand(0) == phi).then(|| self.bytes_between(phi, next))??;
        let backwards = |bytes: Term| Term { value: -&bytes.value, ..bytes };
        let bytes = self.bytes_between(start, end).or_else(|| self.bytes_between(end, start).map(backwards))?;
        let count = bytes.value.exactly_over(&step.value)?;
        let needs = bytes.needs.and(&self.prove(preheader, &count, Aim::Sign)?);

        let rounds = self.new_atom(phi, &[&count], 0..=super::atoms::ENDLESS)?;
        let left = Term { value: &count - &rounds.into(), needs: needs.clone() };
        self.atoms[rounds].facts.push(Fact::new(left.value.clone(), &needs, Role::LastResort));
        self.known.rounds_left.insert((test.block(), test), left);
        Some(Term { value: rounds.into(), needs })
    }

    /// An atom for the counter as a signed number, and what its bounds need.
    fn bounded(&mut self, counter: &Counter<'_>, start: &Term, tests: &[Literal]) -> Option<(Atom, Needs)> {
        let mut guesses = self.guesses(counter, tests, start);
        // One that is halved, or that saturates, needs no test to stay within its start.
        if start.value.as_constant().is_none_or(|start| start > 0) {
            guesses.push(Bounds { least: 0.into(), most: start.clone() });
        }
        guesses.into_iter().find_map(|bounds| self.by_induction(counter, start, &bounds))
    }

    fn guesses(&mut self, counter: &Counter<'_>, tests: &[Literal], start: &Term) -> Vec<Bounds> {
        let Some(bits) = bits_of(counter.phi) else { return Vec::new() };
        // With such values nothing near it wraps.
        let Some(atom) = self.new_atom(counter.phi, &[], 1 << (bits / 4)..=2 << (bits / 4)) else { return Vec::new() };
        let (limits, next) = self.supposing(counter, atom, |prover| {
            let tests = tests.iter().copied().chain(counter.tests_of_step());
            let sides = tests.flat_map(|test| [(test, 1), (test, -1)]);
            let limits: Vec<Limit> = sides.filter_map(|(test, side)| prover.limit(counter, atom, test, side)).collect();
            (limits, prover.term(counter.next))
        });
        let guess = |limit: Limit| {
            let reached =
                next.as_ref().map(|next| next.combine(&limit.value, |next, last| next.substitute(atom, last)));
            let reached = reached.filter(|it| self.is_invariant(counter, &it.value));
            let far = reached.unwrap_or_else(|| Term { value: limit.value.value.plus(limit.side), ..limit.value });
            let which = if limit.side > 0 { Extreme::Greatest } else { Extreme::Least };
            let at = counter.preheader.terminator();
            let far = if limit.is_met { far } else { self.extreme_of(at, which, [start.clone(), far])? };
            let [least, most] = if limit.side > 0 { [start.clone(), far] } else { [far, start.clone()] };
            Some(Bounds { least, most })
        };
        limits.into_iter().filter_map(guess).collect()
    }

    /// What a test would say of one side of the counter, which is `atom`, if nothing wrapped.
    fn limit(&mut self, counter: &Counter<'_>, atom: Atom, test: Literal, side: i128) -> Option<Limit> {
        let comparison = Comparison::of(test).filter(|it| it.predicate != Predicate::LLVMIntEQ)?;
        let order = Order::of(comparison);
        let (left, right) = order.as_ref().map_or((comparison.left, comparison.right), |it| (it.left, it.right));
        let Term { value: mut room, needs } = self.term(right)?.combine(&self.term(left)?, |a, b| a - b);
        if order.is_none() {
            room = room.scaled(-side * room.coefficient(atom).as_constant()?);
        }
        room = room.plus(-order.as_ref().map_or(1, |order| order.gap));
        room.coefficient(atom).as_constant().filter(|&factor| factor == -side)?;
        let value = room.substitute(atom, &0.into()).scaled(side);
        self.is_invariant(counter, &value).then(|| Limit {
            side,
            value: Term { value, needs },
            is_met: order.is_none(),
        })
    }

    fn is_invariant(&self, counter: &Counter<'_>, polynomial: &Polynomial) -> bool {
        let header = self.rank(counter.own_loop.header.as_value());
        !polynomial.is_lost() && polynomial.atoms().all(|atom| self.atoms[atom].rank < header)
    }

    fn by_induction(&mut self, counter: &Counter<'_>, start: &Term, bounds: &Bounds) -> Option<(Atom, Needs)> {
        let (least, most, bits) = (&bounds.least.value, &bounds.most.value, bits_of(counter.phi)?);
        let margins = |value: &Polynomial| [value - least, most - value];
        let mut needs = start.needs.and(&bounds.least.needs).and(&bounds.most.needs);
        needs = needs.and(&self.is_below(counter.preheader, most, 1 << (bits - 1))?);
        needs = needs.and(&self.is_below(counter.preheader, &-least, (1 << (bits - 1)) + 1)?);
        for margin in margins(&start.value) {
            needs = needs.and(&self.prove(counter.preheader, &margin, Aim::Sign)?);
        }

        let all = Reading::Signed.range(bits);
        let range = *self.atoms.range(least).start().max(all.start())..=*self.atoms.range(most).end().min(all.end());
        let atom = self.new_atom(counter.phi, &[least, most], range)?;
        let fact = |margin: Polynomial, end: &Polynomial| {
            Fact::new(margin, &Needs::default(), if *end == start.value { Role::Bound } else { Role::LastResort })
        };
        let [above, below] = margins(&atom.into());
        self.atoms[atom].facts = vec![fact(above, least), fact(below, most)];

        let stays_within = self.supposing(counter, atom, |prover| {
            prover.add_inner_counters(counter);
            let next = prover.term(counter.next)?;
            let mut guards = prover.scope(counter.latch).to_vec();
            let last = guard_on(counter.latch, counter.own_loop.header);
            guards.extend(last.into_iter().flat_map(|test| prover.facts_of(counter.latch, test)));
            let [above, below] =
                margins(&next.value).map(|margin| prover.prove_in(guards.clone().into(), &margin, Aim::Certain));
            Some(next.needs.and(&above?).and(&below?))
        })?;
        Some((atom, needs.and(&stays_within)))
    }

    /// Adds the loops within, if they make the counter's next value, as they do the ends of a bisection.
    fn add_inner_counters(&mut self, &Counter { next, own_loop, .. }: &Counter<'_>) {
        let is_inner = |it: &&Loop| it.header != own_loop.header && own_loop.contains(it.header);
        let inner: Vec<&'a Loop> = self.loops.iter().filter(is_inner).collect();
        let is_followed = |it: Value| own_loop.defines(it) && !(it.is_phi() && it.block() == own_loop.header);
        let sources = closure([next], |it| if is_followed(it) { it.operands() } else { Vec::new() });
        if inner.iter().flat_map(|it| it.header.phis()).any(|phi| sources.contains(&phi)) {
            inner.into_iter().for_each(|each| self.add_counters(each));
        }
    }

    /// Does `work` with `atom` for the counter, and then forgets all that may rest on that.
    fn supposing<T>(&mut self, counter: &Counter<'_>, atom: Atom, work: impl FnOnce(&mut Self) -> T) -> T {
        let header = counter.own_loop.header;
        self.known.terms.insert((header, counter.phi), atom.into());
        let rounds_left = self.known.rounds_left.clone();
        let result = work(self);
        let (ranks, known) = (&self.ranks, &mut self.known);
        known.rounds_left = rounds_left;
        let is_before = |block: Block| ranks.get(&block.as_value()) < ranks.get(&header.as_value());
        known.terms.retain(|key, _| is_before(key.0));
        known.numbers.retain(|key, _| is_before(key.0));
        known.opaque.retain(|key, _| is_before(key.0));
        known.scopes.retain(|&block, _| is_before(block));
        known.divisions.retain(|key, division| is_before(key.0) && is_before(division.block));
        result
    }
}
