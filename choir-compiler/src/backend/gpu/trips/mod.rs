//! Unrolls counted loops, to several rounds a trip. Unlike LLVM it takes loops that gather, and checks a trip's indices
//! together, with one branch.
//!
//! The trips stand in front of the loop, which stays as it is. It makes the rounds that are left over. It also takes over
//! at the start of a trip whose checks do not all pass, before that has had any effect, and so panics as it would have.

mod addresses;
mod counter;
mod limits;
mod look_ahead;

use super::byte_dots;
use super::check::Check;
use crate::analysis::{Flow, Loop, check_condition};
use crate::ir::{Block, Builder, Cloned, Opcode, Predicate, Value, clone_blocks};
use crate::optimise::unroll::{COUNT, FULL, NEVER};
use addresses::Stepping;
use choir_abi::Target;
use counter::Counter;
use limits::Test;
use look_ahead::Stages;
pub(super) use look_ahead::tests_data;
use std::collections::HashSet;

/// The property of a loop that gathers, while LLVM is kept from it: the rounds that the user asks for, or zero.
const RESERVED: &str = "choir.trips";
const NOT_AT_RUN_TIME: &str = "llvm.loop.unroll.runtime.disable";
/// The instructions that unrolling may add to a function, unasked.
const MOST_GROWTH: usize = 3_000;
/// A constant count up to this is one trip.
const MOST_IN_ONE_TRIP: u32 = 16;

/// A small loop that multiplies bytes makes two words of each side a trip, on any GPU.
const ROUNDS_OF_BYTES: u32 = 8;

/// The rounds that a trip may have, unasked.
#[derive(Clone, Copy)]
pub(super) struct MostRounds {
    plain: u32,
    gathering: u32,
}

impl MostRounds {
    pub fn on(target: Target) -> Self {
        match target {
            // Each load in flight has an address in two registers, so a trip saves little but its branches on checks.
            Target::Amdgpu(_) => Self { plain: 1, gathering: 2 },
            Target::Nvptx(_) | Target::Cpu(_) => Self { plain: u32::MAX, gathering: u32::MAX },
        }
    }
}

fn innermost(flow: &Flow) -> Vec<Loop> {
    let mut loops = flow.loops();
    let headers: Vec<Block> = loops.iter().map(|it| it.header).collect();
    loops.retain(|it| it.latches.len() == 1 && headers.iter().filter(|&&header| it.contains(header)).count() == 1);
    loops
}

fn back_edge(this: &Loop) -> Value {
    this.latches[0].terminator()
}

/// Keeps LLVM from unrolling what this pass does better.
pub(super) fn reserve(function: Value) {
    for this in innermost(&Flow::of(function)) {
        let edge = back_edge(&this);
        if edge.has_loop_property(FULL)
            || edge.has_loop_property(NEVER)
            || this.instructions().any(Value::is_convergent)
        {
            continue;
        }
        let asked = edge.loop_number(COUNT);
        let conditions: Vec<Value> = this.instructions().filter_map(check_condition).collect();
        if conditions.iter().any(|&it| tests_data(&this, it)) {
            edge.set_loop_properties(&[edge.named_node(NEVER, &[]), edge.numbered_node(RESERVED, asked.unwrap_or(0))]);
        } else if asked.is_none() {
            edge.set_loop_properties(&[edge.named_node(NOT_AT_RUN_TIME, &[])]);
        }
    }
}

/// Gives LLVM back the loops that were reserved in vain. Gives whether the user asks for one of them to be unrolled.
pub(super) fn release(function: Value) -> bool {
    let mut is_asked = false;
    for edge in function.blocks().into_iter().map(Block::terminator) {
        if let Some(rounds) = edge.loop_number(RESERVED) {
            edge.set_loop_properties((rounds > 0).then(|| edge.numbered_node(COUNT, rounds)).as_slice());
            is_asked |= rounds > 0;
        }
    }
    is_asked
}

/// Keeps all loops as they are, in the assembler too.
pub(super) fn spare(function: Value) {
    for edge in innermost(&Flow::of(function)).iter().map(back_edge) {
        edge.set_loop_properties(&[edge.named_node(NEVER, &[])]);
    }
}

/// The loops must be in simplified and LCSSA form. Gives whether it changed any.
pub(super) fn run(function: Value, most: MostRounds) -> bool {
    let flow = Flow::of(function);
    let (mut room, mut changed) = (MOST_GROWTH, false);
    for this in innermost(&flow) {
        let Some(candidate) = Candidate::of(&flow, &this) else { continue };
        let Some(rounds) =
            candidate.counter.rounds(&Builder::before(candidate.preheader.terminator()), candidate.preheader)
        else {
            continue;
        };
        let asked = back_edge(&this).loop_number(RESERVED).filter(|&rounds| rounds > 0);
        let most = if candidate.stages.is_empty() { most.plain } else { most.gathering };
        let fills_words = size(&this) <= 24
            && size(&this) * ROUNDS_OF_BYTES as usize <= room
            && rounds.as_int().is_none_or(|rounds| rounds as u32 >= ROUNDS_OF_BYTES)
            && byte_dots::is_in(&this);
        let asked = asked.or(fills_words.then_some(ROUNDS_OF_BYTES));
        let factor = asked.unwrap_or_else(|| candidate.factor(rounds.as_int().map(|it| it as u32), room).min(most));
        if factor > 1 {
            room = room.saturating_sub(size(&this) * factor as usize);
            candidate.unroll(&flow, rounds, factor);
            changed = true;
        }
    }
    changed
}

/// Roughly the instructions of a round, once its addresses and casts have folded into others.
fn size(this: &Loop) -> usize {
    this.instructions().filter(|it| !it.is_phi() && !it.is_cast() && !it.is(Opcode::LLVMGetElementPtr)).count()
}

struct Candidate<'a> {
    this: &'a Loop,
    preheader: Block,
    counter: Counter,
    stages: Stages,
    has_checks: bool,
}

impl<'a> Candidate<'a> {
    fn of(flow: &Flow, this: &'a Loop) -> Option<Self> {
        let edge = back_edge(this);
        let is_barred = edge.has_loop_property(NEVER) && !edge.has_loop_property(RESERVED);
        // Atomic and volatile loads keep their order, so unrolling puts no more of them in flight.
        let is_unsuited = |it: Value| it.is_convergent() || (it.is(Opcode::LLVMLoad) && !it.is_plain_access());
        if is_barred || this.instructions().any(is_unsuited) {
            return None;
        }
        let preheader = flow.predecessors(this.header).into_iter().find(|&block| !this.contains(block))?;
        if flow.predecessors(this.header).len() != 2 || preheader.successors().len() != 1 {
            return None;
        }
        let leaves =
            |block: &&Block| **block != edge.block() && block.successors().iter().any(|&to| !this.contains(to));
        let checks =
            this.blocks.iter().filter(leaves).map(|&block| Check::ending(block)).collect::<Option<Vec<_>>>()?;
        let stages = look_ahead::plan(flow, this, &checks)?;
        Some(Self { this, preheader, counter: Counter::of(this)?, stages, has_checks: !checks.is_empty() })
    }

    /// The rounds of a trip.
    fn factor(&self, constant_rounds: Option<u32>, room: usize) -> u32 {
        let size = size(self.this);
        let gathers = !self.stages.is_empty();
        let loads = self.this.instructions().any(|it| it.is(Opcode::LLVMLoad));
        let factor = match (size, constant_rounds) {
            (..=48, Some(rounds @ ..=MOST_IN_ONE_TRIP)) if gathers => rounds,
            // LLVM has unrolled it as far as that pays.
            (17.., Some(_)) if !gathers => 1,
            // Any other loop NVIDIA's assembler unrolls further, if it is small.
            (..=16, _) if gathers => 8,
            (..=48, _) => 4,
            (..=96, _) if loads => 2,
            _ => 1,
        };
        if size * factor as usize <= room && constant_rounds.is_none_or(|rounds| rounds >= factor) { factor } else { 1 }
    }

    fn unroll(&self, flow: &Flow, rounds: Value, factor: u32) {
        let Self { this, preheader, .. } = *self;
        let function = preheader.function();
        let [ready, trip, after, rest] = [(); 4].map(|()| function.append_block());
        let phis = this.header.phis();
        let from = |block: Block| -> Vec<Value> { phis.iter().filter_map(|phi| phi.coming_from(block)).collect() };
        let (firsts, nexts) = (from(preheader), from(this.latches[0]));
        let phis_in =
            |block: Block| -> Vec<Value> { phis.iter().map(|phi| Builder::at_end(block).phi(phi.ty())).collect() };
        let (in_trip, in_rest) = (phis_in(trip), phis_in(rest));
        let pass = |to: &[Value], values: &[Value], from: Block| {
            to.iter().zip(values).for_each(|(phi, &value)| phi.add_incoming(value, from))
        };

        let jump = preheader.terminator();
        let before = Builder::before(jump);
        // The end may be poison, if the first round is sure to panic.
        let rounds = if self.has_checks { before.freeze(rounds) } else { rounds };
        let trips = before.udiv(rounds, before.i32(factor));
        before.branch(before.compare(Predicate::LLVMIntNE, trips, before.i32(0)), ready, rest);
        jump.erase();
        pass(&in_rest, &firsts, preheader);

        let builder = Builder::at_end(ready);
        let tests: Vec<Vec<Test>> = self.stages.iter().map(|stage| Test::all_for(this, stage, &builder)).collect();
        let stepping = if factor > 2 { Stepping::all_in(flow, this, preheader, &builder) } else { Vec::new() };
        builder.jump(trip);
        pass(&in_trip, &firsts, ready);

        builder.move_to(trip);
        let left = builder.phi(trips.ty());
        let address_phis: Vec<Value> = stepping.iter().map(|it| builder.phi(it.first.ty())).collect();
        let mut addresses = address_phis.clone();
        let mut copies: Vec<Round> = Vec::new();
        let mut carried = in_trip.clone();
        for _ in 0..factor {
            let round = self.copy_round(&carried);
            for (stepping, address) in stepping.iter().zip(&mut addresses) {
                round.value(stepping.address).replace_uses(*address);
                *address = stepping.next(&builder, *address);
            }
            carried = nexts.iter().map(|&next| round.value(next)).collect();
            copies.push(round);
        }

        let mut unmoved: HashSet<Value> = copies
            .iter()
            .flat_map(|round| this.instructions().filter(|it| !it.is_phi()).map(|it| round.cloned.value(it)))
            .collect();
        for stage in &tests {
            let each_round =
                copies.iter().flat_map(|round| stage.iter().map(|test| (test, round.value(test.subject()))));
            let subjects: Vec<(&Test, Value)> = each_round.collect();
            subjects.iter().for_each(|&(_, subject)| bring(&builder, subject, &mut unmoved));
            let passed = function.append_block();
            builder.branch(Test::all_hold(&builder, &subjects), passed, rest);
            pass(&in_rest, &in_trip, builder.block());
            builder.move_to(passed);
            for round in &copies {
                stage.iter().for_each(|test| test.narrow(&builder, |it| round.value(it), |it| unmoved.contains(&it)));
            }
        }

        for round in &copies {
            builder.jump(round.cloned.block(this.header));
            let latch = round.cloned.block(this.latches[0]);
            latch.terminator().erase();
            builder.move_to(latch);
        }
        let latch = builder.block();
        let fewer = builder.sub(left, builder.i32(1));
        builder
            .branch(builder.compare(Predicate::LLVMIntNE, fewer, builder.i32(0)), trip, after)
            .set_loop_properties(&[]);
        left.add_incoming(trips, ready);
        left.add_incoming(fewer, latch);
        pass(&in_trip, &carried, latch);
        pass(&address_phis, &Vec::from_iter(stepping.iter().map(|it| it.first)), ready);
        pass(&address_phis, &addresses, latch);

        // The last round's own test tells whether any are left.
        let last = &copies[copies.len() - 1];
        let edge = back_edge(this);
        let test = Builder::at_end(after).copy(edge);
        test.remove_metadata("llvm.loop");
        edge.as_branch().inspect(|(condition, ..)| test.set_condition(last.value(*condition)));
        after.redirect(this.header, rest);
        pass(&in_rest, &carried, after);
        self.tell_exits(edge.block(), after, last);

        Builder::at_end(rest).jump(this.header);
        phis.iter().zip(in_rest).for_each(|(phi, value)| phi.add_incoming(value, rest));
        this.header.forget_edge(preheader);
        edge.set_loop_properties(&[edge.named_node(NEVER, &[])]);
    }

    /// A copy of the loop's blocks that starts from these values, without the checks that are made ahead.
    fn copy_round(&self, carried: &[Value]) -> Round {
        let this = self.this;
        let cloned = clone_blocks(&this.blocks, |_| false);
        let starts: Vec<(Value, Value)> = this.header.phis().into_iter().zip(carried.iter().copied()).collect();
        starts.iter().for_each(|&(phi, value)| cloned.value(phi).replace(value));
        let round = Round { cloned, starts };
        for &block in this.blocks.iter().filter(|&&block| block != this.latches[0]) {
            let copy = round.cloned.block(block);
            match self.stages.iter().flatten().find(|check| check.block == block) {
                Some(check) => {
                    copy.terminator().erase();
                    Builder::at_end(copy).jump(round.cloned.block(check.passing));
                }
                None => self.tell_exits(block, copy, &round),
            }
        }
        round
    }

    /// Gives the phis that `original` leaves the loop for their values from `copy`.
    fn tell_exits(&self, original: Block, copy: Block, round: &Round) {
        for phi in original.successors().into_iter().filter(|&to| !self.this.contains(to)).flat_map(Block::phis) {
            phi.coming_from(original).inspect(|&value| phi.add_incoming(round.value(value), copy));
        }
    }
}

/// One round of a trip.
struct Round {
    cloned: Cloned,
    /// The header's phis, each with the value that it has in this round.
    starts: Vec<(Value, Value)>,
}

impl Round {
    fn value(&self, original: Value) -> Value {
        self.starts
            .iter()
            .find(|start| start.0 == original)
            .map_or_else(|| self.cloned.value(original), |start| start.1)
    }
}

/// Moves `value` to the builder, after all that it needs of the `unmoved`.
fn bring(builder: &Builder, value: Value, unmoved: &mut HashSet<Value>) {
    if unmoved.remove(&value) {
        value.operands().into_iter().for_each(|operand| bring(builder, operand, unmoved));
        builder.take(value);
    }
}
