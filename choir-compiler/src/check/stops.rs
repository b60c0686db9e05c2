//! Marks each warp operation, and the places at which a lane that skips it would rejoin the others.
//!
//! A lane that has finished is left out of a warp operation. So on the CPU, one that skips the operation and goes on with
//! its work would be too, and nothing would show that the others waited for it.

use super::marks::{self, Access, PASSED, STOP};
use crate::analysis::Flow;
use crate::ir::{Block, Builder, Value};
use crate::symbols::{CPU_WARP_SYNC, OP, SYNC_WARP};
use std::collections::HashMap;

const WARP_OPERATIONS: [&str; 11] = [
    "ballot",
    "block_",
    "ldmatrix_",
    "match_any_",
    "matrix_offer_",
    "matrix_round_",
    "mma_",
    "shuffle_",
    "sync_warp",
    "warp_",
    "whole_warp",
];

fn is_warp_operation(instruction: Value) -> bool {
    let name = instruction.callee_name();
    name == CPU_WARP_SYNC || name.strip_prefix(OP).is_some_and(|op| WARP_OPERATIONS.iter().any(|it| op.starts_with(it)))
}

/// It runs once the accesses are marked.
pub(crate) fn mark(kernel: Value) {
    let flow = Flow::of(kernel);
    let first_work = |block: Block| block.instructions().into_iter().find(|&it| is_work(it));
    let work: HashMap<Block, Value> = flow.order.iter().filter_map(|&it| Some((it, first_work(it)?))).collect();
    let busy = flow.reaching(work.keys().copied(), |_| false);
    let mut passed: HashMap<Block, u64> = HashMap::new();
    let mut bits = (0..u64::BITS).map(|place| 1u64 << place);
    for &block in &flow.order {
        let operations = Vec::from_iter(block.instructions().into_iter().filter(|&it| is_warp_operation(it)));
        if operations.is_empty() {
            continue;
        }
        let mut joins = rejoinings(&flow, block);
        joins.retain(|join| busy.contains(join));
        let bit = if joins.is_empty() { 0 } else { bits.next().unwrap_or(0) };
        joins.into_iter().for_each(|join| *passed.entry(join).or_default() |= bit);
        for operation in operations {
            let b = Builder::before(operation);
            marks::add(&b, STOP, b.void(), &[b.i64(bit as i64), b.i32((operation.callee_name() == SYNC_WARP).into())]);
        }
    }
    for (join, bits) in flow.order.iter().filter_map(|&join| Some((join, *passed.get(&join)?))) {
        let b = Builder::before(join.start());
        let mark = marks::add(&b, PASSED, b.void(), &[b.i64(bits as i64)]);
        flow.order_from(join, |_| false).iter().find_map(|it| work.get(it)).inspect(|&&next| mark.copy_location(next));
    }
}

fn is_work(instruction: Value) -> bool {
    instruction.is_convergent() || Access::of(instruction).is_some_and(Access::may_write)
}

/// The first blocks after `block` that a lane can come to while others are yet to run it.
fn rejoinings(flow: &Flow, block: Block) -> Vec<Block> {
    let before = flow.reaching([block], |_| false);
    let mut past = flow.after([block], |_| false);
    let is_in_loop = past.contains(&block);
    past.retain(|it| !before.contains(it));
    let is_way_round = |from: &Block| !past.contains(from) && (is_in_loop || *from != block);
    past.iter().copied().filter(|&it| flow.predecessors(it).iter().any(is_way_round)).collect()
}
