//! Stores each number that one thread computes, so that later launches load it and need not join that thread.

use crate::gpu::passes::sink_into_launches::can_sink;
use crate::gpu::types::scalar;
use crate::ir::{Builder, Op, Symbols, ValueLike, memref_of, uses};

pub(super) fn run<'c>(symbols: &Symbols<'c>, function: Op<'c>) {
    for op in function.children().into_iter().filter(|op| op.dialect() != "choir" && !can_sink(symbols, *op)) {
        let numbers: Vec<_> = op.results().into_iter().filter(|result| scalar(result.r#type()).is_some()).collect();
        if numbers.is_empty() {
            continue;
        }
        let (before, after) = (Builder::before(op), Builder::located(op.follower(), op.location()));
        let cells: Vec<_> = numbers
            .iter()
            .map(|number| before.allocate("memref.alloc", memref_of(number.r#type(), &[], None), &[]))
            .collect();
        let users: Vec<_> = numbers.iter().map(|number| uses(*number)).collect();
        numbers.iter().zip(&cells).for_each(|(number, cell)| after.write(*number, *cell, &[]));
        for (cell, users) in cells.into_iter().zip(users) {
            let loaded = after.read(cell, &[]);
            users.into_iter().for_each(|(user, index)| user.set_operand(index, loaded));
        }
    }
}
