//! The device operations that `choir_rt::gpu` calls, each written once as an MLIR function.
//!
//! They are lowered ahead of time, so that Rust kernels need no MLIR: after a change here, run `./x operations`.

mod approximate;
mod atomics;
mod catalogue;
mod copies;
mod float8;
mod grid;
mod halves;
mod hopper;
mod matrix;
mod mma;
#[cfg(test)]
mod tests;
mod time;
mod warp;

pub use catalogue::{catalogue, wide_operations};

use crate::ir::{Builder, New, Op, Value};
use choir_abi::Target;
use choir_compiler::operations::Requirement;

/// A function as it is being written. Its body comes first, and its parameters as the body asks for them.
struct Function<'c> {
    op: Op<'c>,
    code: Builder<'c>,
    target: Target,
    result: Option<Value<'c>>,
    /// What the function needs of a target, and the name that users know it by.
    requirement: Option<(Requirement, &'static str)>,
}

impl<'c> Function<'c> {
    fn new(module: Op<'c>, symbol: &str, target: Target) -> Self {
        let op = New::like(module, "func.func").string("sym_name", symbol).region(&[], "func.return");
        let op = op.append(module.blocks()[0]);
        Self { op, code: Builder::before(op.children()[0]), target, result: None, requirement: None }
    }

    fn takes<const N: usize>(&self, types: [&str; N]) -> [Value<'c>; N] {
        types.map(|ty| self.op.add_argument(ty))
    }

    fn finish(self) {
        self.code.place().set_operands(self.result.as_slice());
        self.op.set_signature(self.result.as_slice());
    }
}

/// The operations of one file. A name says what its operation does.
struct Group {
    /// In these, `a|b` stands for either word.
    names: &'static [&'static str],
    /// Writes the function whose name is cut into these words.
    define: fn(&mut Function<'_>, &[&str]) -> Option<()>,
}

const GROUPS: [Group; 11] = [
    grid::GROUP,
    atomics::GROUP,
    approximate::GROUP,
    halves::GROUP,
    float8::GROUP,
    time::GROUP,
    warp::GROUP,
    copies::GROUP,
    matrix::GROUP,
    mma::GROUP,
    hopper::GROUP,
];
