//! Fuses element-wise work, with upstream's pass.
//!
//! That pass fuses wherever a producer has one user. So what costs little is first repeated for each user, and fences
//! stand where fusing would do harm.

use super::fold_transposes;
use super::generics::{self, inputs, reduces, reuses_inputs};
use crate::ir::{Builder, Op, TypeLike, Value, ValueLike, id, uses};
use choir_compiler::Result;
use std::collections::{HashMap, HashSet};

const TO_GENERICS: &str = "convert-elementwise-to-linalg,canonicalize,linalg-generalize-named-ops";
/// A `tensor.dim` of a result would count as a second user.
const TIDY: &str = "resolve-ranked-shaped-type-result-dims,canonicalize,cse";
/// A kernel has 32 parameters at most, and also needs its outputs and its sizes.
const MOST_INPUTS: usize = 16;
/// The operations in a body that is worth repeating, with its `linalg.yield`.
const MOST_CHEAP: usize = 4;
const FENCE: &str = "choir.fence";

pub(super) fn run(function: Op<'_>) -> Result<()> {
    function.run_passes(TO_GENERICS)?;
    function.run_passes(TIDY)?;
    fold_transposes::run(function);
    erase_unused(function);
    fence_contractions(function);
    let mut count = usize::MAX;
    // Each round leaves producers with fewer users.
    while std::mem::replace(&mut count, generics::all_in(function).len()) > count {
        repeat_cheap_producers(function);
        fence_wide_kernels(function);
        function.run_passes("linalg-fuse-elementwise-ops")?;
        function.run_passes(TIDY)?;
        erase_unused(function);
    }
    function.walk().into_iter().filter(|op| op.has(FENCE)).for_each(|fence| fence.replace(&[fence.input(0)]));
    function.run_passes(TIDY)
}

/// Upstream keeps a producer that holds a `cf.assert`, though its consumer now has that too.
fn erase_unused(function: Op<'_>) {
    for op in generics::all_in(function).into_iter().rev() {
        if op.results().into_iter().all(|result| uses(result).is_empty()) {
            op.erase();
        }
    }
}

/// The same tensor, in a form that no pattern sees through.
fn fence<'c>(code: &Builder<'c>, tensor: Value<'c>) -> Value<'c> {
    let copy = code.op("bufferization.alloc_tensor", &[]).segments(&[&[], &[tensor], &[]]);
    copy.set(FENCE, "unit").value(tensor.r#type())
}

/// A producer inside one would run for each use of an element, and a reshape would split its loops.
fn fence_contractions(function: Op<'_>) {
    for op in generics::all_in(function).into_iter().filter(|op| reuses_inputs(*op)) {
        for (index, input) in inputs(op).into_iter().enumerate().filter(|(_, input)| input.r#type().is_tensor()) {
            op.set_operand(index, fence(&Builder::before(op), input));
        }
        for result in op.results() {
            let users = uses(result);
            let fenced = fence(&Builder::before(op.follower()), result);
            users.into_iter().for_each(|(user, index)| user.set_operand(index, fenced));
        }
    }
}

/// Copies that do not fuse become one again in [`TIDY`].
fn repeat_cheap_producers(function: Op<'_>) {
    for op in generics::all_in(function).into_iter().rev().filter(|op| is_cheap(*op)) {
        for (user, index) in uses(op.output()).into_iter().skip(1) {
            user.set_operand(index, op.clone_before(op).output());
        }
    }
}

/// Whether computing an element takes about as long as loading it.
fn is_cheap(op: Op<'_>) -> bool {
    let body = op.children();
    let is_quick = |step: &Op<'_>| {
        matches!(step.dialect(), "arith" | "linalg")
            && !["arith.div", "arith.rem"].iter().any(|it| step.name().starts_with(it))
    };
    op.results().len() == 1
        && !reduces(op)
        && inputs(op).len() <= 1
        && body.len() <= MOST_CHEAP
        && body.iter().all(is_quick)
}

/// Fences the inputs that could bring too many others into one kernel.
fn fence_wide_kernels(function: Op<'_>) {
    // For each tensor whose producer may be fused, the values that its consumer would then read.
    let mut sources: HashMap<usize, HashSet<usize>> = HashMap::new();
    for op in function.walk() {
        let sources_of = |value| sources.get(&id(value)).cloned().unwrap_or_else(|| HashSet::from([id(value)]));
        let all = match op.name() {
            "tensor.cast" | "tensor.collapse_shape" | "tensor.expand_shape" => sources_of(op.input(0)),
            "linalg.generic" => {
                let mut all: HashSet<_> = op.find("tensor.extract").into_iter().map(|it| id(it.input(0))).collect();
                for (index, input) in inputs(op).into_iter().enumerate() {
                    let own = sources_of(input);
                    if own.len() > 1 && all.union(&own).count() > MOST_INPUTS {
                        op.set_operand(index, fence(&Builder::before(op), input));
                        all.insert(id(input));
                    } else {
                        all.extend(own);
                    }
                }
                all
            }
            _ => continue,
        };
        let fusable = op.results().into_iter().filter(|result| !reduces(op) && !is_reduced_and_reused(*result));
        sources.extend(fusable.map(|result| (id(result), all.clone())));
    }
}

/// If so, it stays in memory, as what a layer normalises does.
fn is_reduced_and_reused(tensor: Value<'_>) -> bool {
    let users: Vec<_> = uses(tensor).into_iter().map(|(user, _)| user).collect();
    users.iter().any(|user| reduces(*user)) && users.iter().any(|user| *user != users[0])
}
