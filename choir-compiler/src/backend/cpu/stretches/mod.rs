//! Cuts an innermost loop into stretches of rounds in which its guards, clamps and bounds checks do not change.
//!
//! Such are the inside of an image's row, one row of `i / n`, or the threads below `t < step`. In a copy of the loop
//! that runs one stretch, the conditions are fixed, the checks are gone and the indices step evenly, so LLVM's vector
//! loop has no masks or gathers. The original takes the rounds between stretches, and panics where it always would.
//!
//! The copy needs each [`super::pieces`] rule to hold from the stretch's first round to its last.

mod conversions;
mod early_loads;
mod motion;
mod start;

use super::buffers::Buffers;
use super::loop_marks;
use crate::Unit;
use crate::analysis::{Flow, Loop, check_condition};
use crate::ir::{Block, Builder, Cloned, Module, Opcode, Predicate, Value, clone_blocks};
use crate::optimise::version_loops::{self, ProvedChecks};
use crate::symbols::is_failing;
use Predicate::*;
use early_loads::{EarlyLoad, is_narrow_load};
use motion::Motion;
use start::{Decided, Start};

/// A shorter stretch would not fill a vector.
const FEWEST_ROUNDS: i64 = 8;
const MOST_INSTRUCTIONS: usize = 2000;
/// LLVM makes a version of a loop for each way that fewer fixed conditions than this can go.
const FEWEST_TO_PREDICT: usize = 3;

/// A loop that counts up by ones, and tests its counter last.
struct Counted<'a> {
    this: &'a Loop,
    preheader: Block,
    latch: Block,
    exit: Block,
    counter: Value,
    /// The loop goes round again while `counter + ahead` is below `end`, or else while it differs from it.
    ahead: i64,
    end: Value,
    tests_order: bool,
}

/// The loops must be in simplified and LCSSA form. Gives whether it changed any.
pub(super) fn run(module: &Module<'_>, unit: &Unit, function: Value) -> bool {
    let buffers = Buffers::of(unit, function);
    let headers: Vec<Block> = Flow::of(function).loops().iter().map(|it| it.header).collect();
    let mut known = None;
    let mut changed = false;
    for header in headers {
        let (flow, loops): &(Flow, Vec<Loop>) = known.get_or_insert_with(|| {
            let flow = Flow::of(function);
            let loops = flow.loops();
            (flow, loops)
        });
        let is_open = |it: &&Loop| !loops.iter().any(|other| it.encloses(other)) && !loop_marks::is_finished(loops, it);
        let this = loops.iter().find(|it| it.header == header).filter(is_open);
        let Some(counted) = this.and_then(|this| Counted::of(module, flow, this)) else { continue };
        let motion = Motion::of(module, counted.this, counted.latch);
        let early_loads = early_loads::find(module, flow, counted.this, &motion, &buffers);
        if motion.gains() || !early_loads.is_empty() || !conversions::find(&motion).is_empty() {
            counted.cut(flow, &motion, &early_loads, unit.proved_checks);
            (known, changed) = (None, true);
        }
    }
    changed
}

impl<'a> Counted<'a> {
    fn of(module: &Module<'_>, flow: &Flow, this: &'a Loop) -> Option<Self> {
        let &[latch] = &this.latches[..] else { return None };
        let (test, then, otherwise) = latch.terminator().as_branch().filter(|branch| branch.0.is(Opcode::LLVMICmp))?;
        let exit = if then == this.header { otherwise } else { then };
        let tests_order = match (test.predicate(), then == this.header) {
            (LLVMIntULT, true) | (LLVMIntUGE, false) => true,
            (LLVMIntNE, true) | (LLVMIntEQ, false) => false,
            _ => return None,
        };
        let (tested, end) = (test.operand(0), test.operand(1));
        let is_tested = |&phi: &Value| phi == tested || phi.coming_from(latch) == Some(tested);
        let counter = this.header.phis().into_iter().find(is_tested)?;
        let [first, second] = counter.incoming()[..] else { return None };
        let (start, preheader) = if first.1 == latch { second } else { first };
        let is_short = start.as_int().zip(end.as_int()).is_some_and(|(start, end)| end.abs_diff(start) < 15);
        let is_possible = super::stride::of_counter(module, this, counter) == Some(1)
            && matches!(counter.ty().int_bits(), Some(32 | 64))
            && !this.defines(end)
            && flow.predecessors(exit) == [latch]
            && this.instructions().count() <= MOST_INSTRUCTIONS
            && version_loops::is_closed(this);
        let ahead = i64::from(counter != tested);
        (is_possible && !is_short).then_some(Self { this, preheader, latch, exit, counter, ahead, end, tests_order })
    }

    /// The checks pass. So do the many guards of narrow loads, which no CPU before AVX-512 can mask.
    fn decided(&self, flow: &Flow, motion: &Motion<'_>) -> Vec<Decided> {
        let loading = self.this.blocks.iter().filter(|block| block.instructions().into_iter().any(is_narrow_load));
        let wanted: Vec<(Value, bool)> = loading.flat_map(|&block| flow.guards(block)).collect();
        let (mut checks, mut guards) = (Vec::new(), Vec::new());
        for &block in self.this.blocks.iter().filter(|&&block| block != self.latch) {
            let Some((condition, then, otherwise)) = block.terminator().as_branch() else { continue };
            let [if_true, if_false] = [true, false].map(|holds| wanted.contains(&(condition, holds)));
            if !motion.is_still(condition) {
                continue;
            } else if check_condition(block.terminator()).is_some() {
                let stays = [then, otherwise].map(|side| self.this.contains(side));
                checks.extend((stays[0] != stays[1]).then_some(Decided { block, condition, holds: stays[0] }));
            } else if if_true != if_false {
                guards.push(Decided { block, condition, holds: if_true });
            }
        }
        if guards.len() >= FEWEST_TO_PREDICT {
            checks.append(&mut guards);
        }
        checks
    }

    fn cut(&self, flow: &Flow, motion: &Motion<'_>, early_loads: &[EarlyLoad], proved_checks: ProvedChecks) {
        let Self { this, latch, exit, .. } = *self;
        let decided = &self.decided(flow, motion);
        let copy = clone_blocks(&this.blocks, |_| false);
        version_loops::share_exits(this, &copy);
        let [choose, measure, original, resume, done] = [(); 5].map(|()| latch.function().append_block());
        let b = Builder::at_end(choose);
        let long = b.int_type(64);
        let phis = this.header.phis();
        let current: Vec<Value> = phis.iter().map(|phi| b.phi(phi.ty())).collect();
        // After each stretch that is too short, the original runs for twice as long before the next look.
        let patience = b.phi(long);
        let mut start = Start::new(&b, motion, phis.iter().copied().zip(current.iter().copied()));

        let end = b.freeze(self.end);
        let tested = b.add(start.first(self.counter), self.end.ty().constant(self.ahead));
        let left = if self.tests_order {
            b.intrinsic("llvm.usub.sat", &[tested.ty()], &[end, tested])
        } else {
            b.sub(end, tested)
        };
        let last = b.widen(left);
        let least = |x: Value, y: Value| b.intrinsic("llvm.umin", &[long], &[x, y]);
        let last_by_original = least(last, patience);
        let more_patience = b.or(b.shl(patience, b.i64(1)), b.i64(1));
        let is_long = |last: Value| b.compare(LLVMIntUGE, last, b.i64(FEWEST_ROUNDS - 1));
        // Those who list the checks that remain take such a test to pass.
        let settled = |test| if decided.is_empty() { test } else { version_loops::unmovable(&b, test) };

        // The guards alone show most stretches to be too short.
        let guards = this.blocks.iter().flat_map(|&block| motion.still_guards(flow, block));
        guards.for_each(|(guard, _)| _ = start.first(guard));
        let last_in_guards = start.rooms.drain(..).fold(last, least);
        b.branch(settled(is_long(last_in_guards)), measure, original);

        b.move_to(measure);
        let replaced: Vec<(Value, Value, i64)> =
            motion.replaced().map(|(value, stride)| (value, start.first(value), stride)).collect();
        start.decide(flow, decided);
        let offsets: Vec<Value> = early_loads.iter().map(|load| load.first_offset(&b, &mut start)).collect();
        let conversions = conversions::find(motion);
        let indices: Vec<Value> = conversions.iter().map(|it| it.first_index(&b, &mut start)).collect();
        let is_regular = start.are_needs_met(flow);
        let last_in_stretch = start.rooms.drain(..).fold(last_in_guards, least);
        b.branch(settled(b.and(is_long(last_in_stretch), is_regular)), copy.block(this.header), original);
        Builder::at_end(original).jump(this.header);

        let round = count_rounds(copy.block(this.header), copy.block(latch), measure, last_in_stretch);
        count_rounds(this.header, latch, original, last_by_original);
        loop_marks::set_fallback(latch.terminator());
        self.simplify(&copy, decided, proved_checks);

        b.move_to(resume);
        let from_either = |in_copy: Value, in_original: Value| {
            let merged = b.phi(in_copy.ty());
            merged.add_incoming(in_copy, copy.block(latch));
            merged.add_incoming(in_original, latch);
            merged
        };
        let at_end = |phi: Value| phi.coming_from(latch).map(|value| from_either(copy.value(value), value));
        for (&phi, &current) in phis.iter().zip(&current) {
            phi.coming_from(self.preheader).inspect(|&initial| current.add_incoming(initial, self.preheader));
            at_end(phi).inspect(|&next| current.add_incoming(next, resume));
            phi.add_incoming(current, original);
            copy.value(phi).add_incoming(current, measure);
        }
        exit.phis().into_iter().for_each(|phi| _ = at_end(phi).inspect(|&value| phi.add_incoming(value, done)));
        patience.add_incoming(b.i64(0), self.preheader);
        patience.add_incoming(from_either(b.i64(0), more_patience), resume);
        let last_done = from_either(last_in_stretch, last_by_original);
        b.branch(b.compare(LLVMIntEQ, last_done, last), done, choose);
        b.move_to(done);
        b.jump(exit);

        for (value, first, stride) in replaced {
            let (old, b) = (copy.value(value), Builder::before(copy.value(value)));
            let moved = || b.mul(b.resize(round, first.ty(), false), first.ty().constant(stride));
            old.replace_uses(if stride == 0 { first } else { b.add(first, moved()) });
        }
        for (early, offset) in early_loads.iter().zip(offsets) {
            let b = Builder::before(copy.block(early.place).terminator());
            copy.value(early.load).replace(early.make(&b, offset, round));
        }
        for (conversion, index) in conversions.iter().zip(indices) {
            let old = copy.value(conversion.instruction);
            old.replace(conversion.make(&Builder::before(old), index, round));
        }
        for latch in [latch, copy.block(latch)] {
            latch.redirect(exit, resume);
            exit.forget_edge(latch);
        }
        self.preheader.redirect(this.header, choose);
        this.header.forget_edge(self.preheader);
    }

    fn simplify(&self, copy: &Cloned, decided: &[Decided], proved_checks: ProvedChecks) {
        for &Decided { block, holds, .. } in decided {
            let is_check = block.successors().into_iter().any(is_failing);
            version_loops::decide(
                copy.block(block),
                holds,
                if is_check { proved_checks } else { ProvedChecks::Removed },
            );
        }
    }
}

/// Makes a loop end after the round `last`, counted from zero. Gives that counter.
fn count_rounds(header: Block, latch: Block, before: Block, last: Value) -> Value {
    let round = Builder::before(header.instructions()[0]).phi(last.ty());
    let b = Builder::before(latch.terminator());
    round.add_incoming(b.i64(0), before);
    round.add_incoming(b.add(round, b.i64(1)), latch);
    let goes_round_if_true = latch.successors()[0] == header;
    latch.terminator().set_condition(b.compare(if goes_round_if_true { LLVMIntNE } else { LLVMIntEQ }, round, last));
    round
}
