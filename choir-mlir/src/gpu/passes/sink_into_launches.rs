//! Repeats inside each `gpu.launch` the arithmetic and the views that it takes from its function, so that the
//! outlined kernel needs nothing but the function's arguments and allocations.

use crate::gpu::MODEL;
use crate::gpu::effects::{is_load, is_memref, is_pure, roots, writers};
use crate::gpu::steps::is_known_to_host;
use crate::ir::{Op, Symbols, Value, id};
use std::collections::HashMap;

pub(crate) fn run<'c>(symbols: &Symbols<'c>, function: Op<'c>) {
    for launch in function.children().into_iter().filter(|op| op.is("gpu.launch")) {
        let leaves_divisions = function.has(MODEL);
        let mut sinker =
            Sinker { symbols, function, leaves_divisions, start: launch.children()[0], copies: HashMap::new() };
        launch.walk().into_iter().skip(1).for_each(|op| sinker.sink_operands(op));
    }
}

/// Whether `op`, a child of a function, gives the same results at any later point of that function.
pub(crate) fn can_sink<'c>(symbols: &Symbols<'c>, op: Op<'c>) -> bool {
    let later = |writer: Op<'c>| {
        let outermost = writer.ancestors().find(|ancestor| ancestor.parent() == op.parent());
        outermost.is_none_or(|writer| op.is_before(writer))
    };
    let mut buffers = op.operands().into_iter().filter(|value| is_memref(*value)).flat_map(roots);
    is_pure(op) || (is_load(op) && !buffers.any(|buffer| writers(symbols, buffer).into_iter().any(later)))
}

/// The host does that once, and not each thread.
fn is_division_of_sizes(op: Op<'_>) -> bool {
    matches!(op.name(), "arith.divsi" | "arith.divui" | "arith.remsi" | "arith.remui") && is_known_to_host(op.output())
}

struct Sinker<'a, 'c> {
    symbols: &'a Symbols<'c>,
    function: Op<'c>,
    /// Whether the kernel's parameters are ours to choose.
    leaves_divisions: bool,
    /// The first operation that the launch had.
    start: Op<'c>,
    copies: HashMap<usize, Value<'c>>,
}

impl<'c> Sinker<'_, 'c> {
    fn sink_operands(&mut self, op: Op<'c>) {
        let operands: Vec<_> = op.operands().into_iter().map(|operand| self.sink(operand)).collect();
        operands.into_iter().enumerate().for_each(|(index, operand)| op.set_operand(index, operand));
    }

    fn sink(&mut self, value: Value<'c>) -> Value<'c> {
        let outside = Op::defining(value).filter(|op| op.parent() == Some(self.function));
        let outside = outside.filter(|op| !(self.leaves_divisions && is_division_of_sizes(*op)));
        if let Some(op) = outside.filter(|op| !self.copies.contains_key(&id(value)) && can_sink(self.symbols, *op)) {
            let copy = op.clone_before(self.start);
            self.sink_operands(copy);
            copy.move_before(self.start);
            self.copies.extend(op.results().into_iter().map(id).zip(copy.results()));
        }
        self.copies.get(&id(value)).copied().unwrap_or(value)
    }
}
