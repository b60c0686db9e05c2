//! Takes bounds checks out of loops. A test in front of the loop shows that they would all pass, and then a copy
//! without them runs. If the test fails, the original runs, and panics exactly where it would have.
//!
//! The copy needs the test to be right, and not poison, whenever a check's block runs. Where the loop synchronises, all
//! threads must also get the same answer.

use crate::analysis::{Flow, Loop, Prover, Uniformity};
use crate::ir::{Block, Builder, Cloned, Module, Opcode, Predicate, Value, clone_blocks};
use crate::symbols::{self, RECORD, SETTLE, panic_ahead};
use choir_abi::Fault;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A longer loop gains little, and its copy costs compile time and instruction cache.
const MOST_INSTRUCTIONS: usize = 5000;
/// Bounds the growth of one function.
const MOST_COPIES: usize = 48;
/// Each check takes its own test, and the optimiser's time grows with the square of their number.
const MOST_CHECKS: usize = 64;

/// What becomes of a check that was proved to pass.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProvedChecks {
    #[default]
    Removed,
    /// It stays, and says that the compiler was wrong if it fails. This is for testing the prover.
    Trapped,
}

/// The loops must be in simplified and LCSSA form.
pub(crate) fn run(function: Value, proved_checks: ProvedChecks) {
    run_on(function, proved_checks, &|_, _| true);
}

/// As [`run`], for the loops that `is_wanted` picks from among all.
pub(crate) fn run_on(function: Value, proved_checks: ProvedChecks, is_wanted: &dyn Fn(&[Loop], &Loop) -> bool) {
    let mut tried = HashSet::new();
    for _ in 0..MOST_COPIES {
        let flow = Flow::of(function);
        let loops = flow.loops();
        let uniformity = Uniformity::of(function, &flow);
        let changed = loops.iter().any(|candidate| {
            let changed = tried.insert(candidate.header)
                && is_wanted(&loops, candidate)
                && version(&flow, &loops, &uniformity, candidate, proved_checks);
            // What remains of this loop is the slow path.
            tried.extend(changed.then_some(&candidate.blocks).into_iter().flatten());
            changed
        });
        if !changed {
            return;
        }
    }
}

/// A test, frozen by a stand-in that [`settle`] replaces.
pub(crate) fn unmovable(builder: &Builder, test: Value) -> Value {
    let settled = builder.call_named(SETTLE, test.ty(), &[test]);
    symbols::describe(settled.called());
    settled
}

/// Replaces the stand-ins for `freeze`: all of them, or only those whose test has become a constant. The optimiser
/// would push a real one back to the indices, and then forget their ranges and alignment.
pub(crate) fn settle(module: &Module<'_>, all: bool) {
    for call in module.calls(SETTLE) {
        let test = call.operand(0);
        if test.as_int().is_some() {
            call.replace(test);
        } else if all {
            call.replace(Builder::before(call).freeze(test));
        }
    }
}

/// The test for the commonest check of all, `i < length` in a loop while `i < end`. The prover's would be far longer.
fn by_own_end(
    builder: &Builder,
    this: &Loop,
    is_fixed: &dyn Fn(Value) -> bool,
    block: Block,
    check: (Value, bool),
) -> Option<Value> {
    let less_than = |(test, holds): (Value, bool)| {
        let is_less = holds && test.is(Opcode::LLVMICmp) && test.predicate() == Predicate::LLVMIntULT;
        is_less.then(|| (test.operand(0), test.operand(1))).filter(|&(_, limit)| is_fixed(limit))
    };
    let (goes_on, then, otherwise) = this.header.terminator().as_branch().filter(|_| block != this.header)?;
    // Any other block of the loop then runs only in a round whose header has found this.
    let (counter, end) = less_than((goes_on, this.contains(then) && !this.contains(otherwise)))?;
    let (index, length) = less_than(check)?;
    let is_counter = index == counter || (index.is(Opcode::LLVMZExt) && index.operand(0) == counter);
    is_counter.then(|| builder.compare(Predicate::LLVMIntULE, builder.resize(end, length.ty(), false), length))
}

fn version(flow: &Flow, loops: &[Loop], uniformity: &Uniformity, this: &Loop, proved_checks: ProvedChecks) -> bool {
    let mut entries = flow.predecessors(this.header);
    entries.retain(|&block| !this.contains(block));
    let &[preheader] = &entries[..] else { return false };
    if preheader.successors().len() != 1 || this.instructions().count() > MOST_INSTRUCTIONS || !is_closed(this) {
        return false;
    }
    // Threads that synchronise in the loop must all take the same copy.
    let synchronises = this.instructions().any(Value::is_convergent);
    let is_fixed = |value: Value| !this.defines(value) && (!synchronises || uniformity.is_uniform(value));

    let builder = Builder::before(preheader.terminator());
    let prover = Prover { builder: &builder, flow, loops, within: this, is_fixed: &is_fixed };
    let (mut all_pass, mut proved) = (builder.bool(true), Vec::new());
    let checks = this.blocks.iter().filter_map(|&block| Some((block, check_in(block, this)?)));
    for (block, check) in checks.take(MOST_CHECKS) {
        if let Some(passes) = by_own_end(&builder, this, &is_fixed, block, check).or_else(|| prover.prove(block, check))
            && passes.as_int() != Some(0)
        {
            all_pass = builder.and(all_pass, unmovable(&builder, passes));
            proved.push((block, check.1));
        }
    }
    if proved.is_empty() {
        return false;
    }

    let copy = clone_blocks(&this.blocks, |from| from == preheader);
    share_exits(this, &copy);
    proved.into_iter().for_each(|(block, passing)| decide(copy.block(block), passing, proved_checks));
    let jump = preheader.terminator();
    let likely = builder.intrinsic("llvm.expect", &[all_pass.ty()], &[all_pass, builder.bool(true)]);
    builder.branch(likely, copy.block(this.header), this.header);
    jump.erase();
    true
}

/// Tells the phis on a loop's exits of its copy.
pub(crate) fn share_exits(this: &Loop, copy: &Cloned) {
    let mut seen = HashSet::new();
    let exits =
        this.blocks.iter().flat_map(|block| block.successors()).filter(|&it| !this.contains(it) && seen.insert(it));
    for phi in exits.flat_map(Block::phis) {
        for (value, from) in phi.incoming().into_iter().filter(|(_, from)| this.contains(*from)) {
            phi.add_incoming(copy.value(value), copy.block(from));
        }
    }
}

/// Deals with the block's check, whose condition has been shown to be `passing`.
pub(crate) fn decide(block: Block, passing: bool, proved_checks: ProvedChecks) {
    match proved_checks {
        ProvedChecks::Removed => block.terminator().set_condition(Builder::at_end(block).bool(passing)),
        ProvedChecks::Trapped => trap(block, passing),
    }
}

/// Sends the failing side of the block's check to a panic of its own, at the same site.
fn trap(block: Block, passing: bool) {
    let failing = block.successors()[usize::from(passing)];
    let Some(panic) = panic_ahead(failing) else { return };
    let trap = block.function().append_block();
    let builder = Builder::at_end(trap);
    // What the panic's own blocks compute is not there.
    let known = |argument: Value| if argument.is_instruction() { argument.ty().zero() } else { argument };
    let mut arguments: Vec<Value> = panic.arguments().into_iter().map(known).collect();
    let site = &mut arguments[site_index(panic)];
    *site = builder.or(*site, builder.i32(Fault::WRONGLY_PROVED));
    builder.call(panic.called(), &arguments);
    builder.ret(None);
    block.redirect(failing, trap);
    failing.forget_edge(block);
}

fn site_index(panic: Value) -> usize {
    usize::from(panic.callee_name() == RECORD)
}

fn is_trap(panic: Value) -> bool {
    panic.operand(site_index(panic)).as_int().is_some_and(|site| site as u32 & Fault::WRONGLY_PROVED != 0)
}

/// The condition of the block's branch to a panic, with the value that avoids it.
fn check_in(block: Block, this: &Loop) -> Option<(Value, bool)> {
    let (condition, then, otherwise) = block.terminator().as_branch().filter(|branch| !branch.0.is_constant())?;
    let fails = |to: Block| !this.contains(to) && panic_ahead(to).is_some_and(|panic| !is_trap(panic));
    (fails(then) != fails(otherwise)).then(|| (condition, fails(otherwise)))
}

/// Whether the loop's values leave it only through phis on its exits.
pub(crate) fn is_closed(this: &Loop) -> bool {
    this.instructions().all(|value| {
        let on_exit = |user: Value| {
            user.is_phi() && user.incoming().iter().all(|&(used, from)| used != value || this.contains(from))
        };
        value.users().into_iter().all(|user| this.defines(user) || on_exit(user))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Context;
    use crate::ir::interpreter::Program;

    const FILL: &str = r#"
        declare void @__choir_panic(i32, i64, i64, i64, i64)
        define void @fill(ptr %x, i64 %len, i64 %count) {
        entry:
          br label %top
        top:
          %i = phi i64 [0, %entry], [%next, %store]
          %fits = icmp ult i64 %i, %len
          br i1 %fits, label %store, label %fail
        store:
          %at = getelementptr i8, ptr %x, i64 %i
          store i8 0, ptr %at
          %next = add i64 %i, 1
          %again = icmp ult i64 %next, %count
          br i1 %again, label %top, label %done
        fail:
          %index = phi i64 [%i, %top]
          call void @__choir_panic(i32 7, i64 %len, i64 %index, i64 0, i64 0)
          ret void
        done:
          ret void
        }"#;

    /// For each check that can still fail, its site.
    fn sites_after(proved_checks: ProvedChecks) -> Vec<u32> {
        let context = Context::create();
        let module = Module::parse_text(&context, FILL).unwrap();
        let function = module.function("fill").unwrap();
        run(function, proved_checks);
        module.verify().unwrap();
        let branches = function.blocks().into_iter().filter_map(|block| block.terminator().as_branch());
        let panics = branches.filter(|branch| !branch.0.is_constant()).filter_map(|branch| panic_ahead(branch.2));
        panics.map(|panic| panic.operand(0).as_int().unwrap() as u32).collect()
    }

    #[test]
    fn a_loop_that_is_checked_by_its_own_end_does_the_same_for_all_numbers() {
        let source = "
            declare void @__choir_panic(i32, i64, i64, i64, i64)
            define void @walk(i4 %start, i4 %end, i4 %step, i5 %len) {
            entry:
              br label %top
            top:
              %i = phi i4 [%start, %entry], [%next, %load]
              %goes_on = icmp ult i4 %i, %end
              br i1 %goes_on, label %check, label %done
            check:
              %at = zext i4 %i to i5
              %fits = icmp ult i5 %at, %len
              br i1 %fits, label %load, label %fail
            load:
              getelementptr i8, ptr null, i5 %at
              %next = add i4 %i, %step
              br label %top
            fail:
              call void @__choir_panic(i32 7, i64 0, i64 0, i64 0, i64 0)
              ret void
            done:
              ret void
            }";
        let context = Context::create();
        let module = Module::parse_text(&context, source).unwrap();
        let function = module.function("walk").unwrap();
        let before = Program::of(function);
        run(function, ProvedChecks::Removed);
        assert_eq!(module.calls(SETTLE).len(), 1);
        let after = Program::of(function);
        for (numbers, step) in (0..1 << 13).flat_map(|numbers: u64| [1, 3, 15].map(|step| (numbers, step))) {
            let arguments = [numbers & 15, numbers >> 4 & 15, step, numbers >> 8];
            assert_eq!(after.run(&arguments, &|_| 0), before.run(&arguments, &|_| 0), "{arguments:?}");
        }
    }

    #[test]
    fn a_proved_check_goes_or_becomes_a_trap() {
        assert_eq!(sites_after(ProvedChecks::Removed), [7]);
        assert_eq!(sites_after(ProvedChecks::Trapped), [7, 7 | Fault::WRONGLY_PROVED]);
    }
}
