//! Brings the checks of straight-line code together, ahead of its loads and stores. A GPU then starts all the loads at
//! once, where a branch between each two would make it wait for each in turn.
//!
//! The checks keep their order, so the same one fails. The stores that a panic now skips go to memory that it leaves
//! unspecified, and the thread stops where an earlier check could have stopped it, so no value is left half written.

use super::check::Check;
use crate::analysis::{Flow, is_arithmetic};
use crate::ir::{Block, Builder, Opcode, Value};
use crate::symbols::{is_failing, straight_ahead};
use std::collections::HashSet;

/// Each access that waits for the checks holds its address in registers.
const MOST_ACCESSES: usize = 8;

pub(crate) fn run(function: Value) {
    let flow = Flow::of(function);
    let onwards = |block: Block| {
        Check::ending(block).map(|check| check.passing).filter(|&next| flow.predecessors(next) == [block])
    };
    for (block, next) in flow.order.iter().filter_map(|&block| onwards(block)).filter_map(|it| Some((it, onwards(it)?)))
    {
        if let Some(delayed) = delayable(block).filter(|_| next.phis().is_empty()) {
            let builder = Builder::before(next.start());
            delayed.into_iter().for_each(|instruction| builder.take(instruction));
        }
    }
}

/// What the block's check and its panic do not need, if that is all of its accesses and it has no other effect.
fn delayable(block: Block) -> Option<Vec<Value>> {
    let failing = block.successors().into_iter().filter(|&side| is_failing(side));
    let mut needed: HashSet<Value> = failing.flat_map(straight_ahead).flat_map(Value::operands).collect();
    let (mut delayed, mut accesses) = (Vec::new(), 0);
    for instruction in block.instructions().into_iter().rev() {
        let is_access =
            (instruction.is(Opcode::LLVMLoad) || instruction.is(Opcode::LLVMStore)) && instruction.is_plain_access();
        if instruction == block.terminator() || needed.contains(&instruction) && is_arithmetic(instruction) {
            needed.extend(instruction.operands());
        } else if !needed.contains(&instruction) && (is_access || is_arithmetic(instruction)) {
            accesses += usize::from(is_access);
            delayed.push(instruction);
        } else {
            return None;
        }
    }
    delayed.reverse();
    (accesses < MOST_ACCESSES).then_some(delayed)
}
