//! Runs the prover on a loop of one block, and has the solver look for values at which it is wrong.

use super::solver::Formula;
use crate::analysis::Flow;
use crate::analysis::interval::rules::Interval;
use crate::analysis::interval::{Proof, Prover};
use crate::ir::{Builder, Context, Module, Opcode, Predicate, Value};
use Predicate::*;

/// The bits of an interval's ends, and those of the type `T` in a case's text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Widths {
    pub word: u32,
    pub bits: u32,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The prover has no rule for it.
    Declined,
    /// Its test never passes.
    Useless,
    Sound,
    /// The arguments at which it is wrong.
    Wrong(String),
}

/// `body` is the block, whose predecessors are `%entry` and `%loop`. It may use these values of type `T`:
///
/// - `%x` and `%y`, each anywhere in any interval;
/// - `%fixed` and `%fixed2`, which the test may use as they are, as it may all else whose name starts so;
/// - `%data`, of which nothing is known.
///
/// It defines `%value`, which must lie in its interval, or else `%goal`, which must be true. It may define `%guard`,
/// which the prover is told is true; `%valid`, which it is not told; and `%again`, by which the loop goes round.
pub(super) fn judge(widths: Widths, body: &str) -> Verdict {
    let context = Context::create();
    let module = Module::parse_text(&context, &source(widths, body)).unwrap_or_else(|error| panic!("{body}: {error}"));
    let function = module.function("case").unwrap();
    let values = [function.params(), function.instructions()].concat();
    let find = |name: &str| values.iter().copied().find(|value| value.name() == name);
    let given = |name: &str| {
        let [low, high] = ["low", "high"].map(|end| find(&format!("{name}.{end}")).unwrap());
        (find(name).unwrap(), Interval { low, high })
    };
    let flow = Flow::of(function);
    let loops = flow.loops();
    let within = &loops[0];
    let front = Builder::before(function.entry_block().terminator());
    let inside = Builder::before(within.header.terminator());

    let is_fixed = |value: Value| value.is_constant() || value.name().starts_with("fixed");
    let prover = Prover { builder: &front, flow: &flow, loops: &loops, within, is_fixed: &is_fixed };
    let guards: Vec<_> = find("guard").map(|guard| (guard, true)).into_iter().collect();
    let goal = (find("goal").unwrap_or(front.bool(true)), true);
    let mut proof = Proof::new(prover, &guards, goal, widths.word);
    let givens = ["x", "y"].map(given);
    proof.known.extend(givens.map(|(value, interval)| (value, Some(interval))));
    let outcome = match find("value") {
        Some(value) => proof.interval(value).map(|found| (proof.rules.are_met(), holds(&inside, found, value))),
        None => proof.of(goal).map(|test| (test, goal.0)),
    };
    let Some((test, claim)) = outcome else { return Verdict::Declined };
    module.verify().unwrap();

    let mut formula = Formula::new(within);
    let premises = givens.map(|(value, interval)| formula.is_true(holds(&front, interval, value), 0)).join(" ");
    let passes = format!("(and {premises} {})", formula.is_true(test, 0));
    let mut reached = passes.clone();
    let mut faults = Vec::new();
    // That is enough for every counter to wrap.
    let rounds = if find("again").is_some() { (1 << widths.bits) + 2 } else { 1 };
    for round in 0..rounds {
        let conditions = ["guard", "valid"].into_iter().filter_map(find);
        let conditions: Vec<String> = conditions.map(|condition| formula.is_true(condition, round)).collect();
        faults.push(format!("(and {reached} {} (not {}))", conditions.join(" "), formula.is_true(claim, round)));
        reached = format!("(and {reached} {})", formula.is_true(find("again").unwrap_or(front.bool(false)), round));
    }
    // The test runs even where the block does not, and must then not divide by zero.
    for division in function.entry_block().instructions().into_iter().filter(|it| it.is(Opcode::LLVMUDiv)) {
        let divisor = division.operand(1);
        faults.push(formula.is_true(front.compare(LLVMIntEQ, divisor, divisor.ty().zero()), 0));
    }
    match formula.solve(&format!("(or false {})", faults.join(" "))) {
        Some(arguments) => Verdict::Wrong(arguments),
        None if formula.solve(&passes).is_none() => Verdict::Useless,
        None => Verdict::Sound,
    }
}

fn source(Widths { word, bits }: Widths, body: &str) -> String {
    let again = if body.contains("%again") { "%again" } else { "false" };
    let text = format!(
        "define void @case(T %x, T %y, T %fixed, T %fixed2, T %data, W %x.low, W %x.high, W %y.low, W %y.high) {{
         entry:
           br label %loop
         loop:
           {body}
           br i1 {again}, label %loop, label %done
         done:
           ret void
         }}"
    );
    text.replace('T', &format!("i{bits}")).replace('W', &format!("i{word}"))
}

/// Whether a number in the interval equals `value` modulo its width.
fn holds(b: &Builder, Interval { low, high }: Interval, value: Value) -> Value {
    let past_low = b.resize(b.sub(value, b.resize(low, value.ty(), false)), low.ty(), false);
    b.and(b.compare(LLVMIntSLE, low, high), b.compare(LLVMIntULE, past_low, b.sub(high, low)))
}
