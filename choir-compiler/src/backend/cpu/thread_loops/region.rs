//! The loop over a block's threads that one region runs in.

use super::own_order::ORDERED;
use super::{BlockParams, LINEAR_ID, THREAD_ID};
use crate::analysis::Flow;
use crate::backend::cpu::loop_marks;
use crate::ir::{Block, Builder, Opcode, Predicate, Value, clone_blocks};
use std::collections::HashSet;

/// The blocks that run from `start` until a thread waits or ends, `start` first. `starts` are where regions begin.
pub(super) fn blocks(flow: &Flow, start: Block, starts: &[Block]) -> Vec<Block> {
    let found: HashSet<Block> = flow.order_from(start, |block| starts.contains(&block)).into_iter().collect();
    // Inside a loop the region wraps round to the header, which the flow's order puts before `start`.
    [start].into_iter().chain(flow.order.iter().copied().filter(|&it| it != start && found.contains(&it))).collect()
}

pub(super) struct ThreadLoop {
    /// Runs once, before the threads.
    pub before: Block,
    /// Runs first for each thread. It has no terminator yet.
    pub body: Block,
    /// Runs once, after the threads. It is empty.
    pub after: Block,
    pub linear: Value,
    ids: [Value; 3],
    header: Block,
    latch: Block,
}

impl ThreadLoop {
    /// With a `gate`, only the threads whose element of that array has that value run.
    pub fn new(
        function: Value,
        params: &BlockParams,
        width: Value,
        threads: Value,
        gate: Option<(Value, u32)>,
    ) -> Self {
        let [before, row, header, body, latch, next_row, after] = [(); 7].map(|()| function.append_block());
        let height = params.block_dim[1];
        let b = Builder::at_end(before);
        let int = b.int_type(32);
        let [zero, one] = [0, 1].map(|number| b.i32(number));
        b.jump(row);

        b.move_to(row);
        let [first, y, z] = [(); 3].map(|()| b.phi(int));
        b.jump(header);

        b.move_to(header);
        let x = b.phi(int);
        let linear = b.add_exact(first, x);
        match gate {
            Some((states, chosen)) => {
                let state = b.load(int, b.element(int, states, linear));
                loop_marks::set_gate(state);
                b.branch(b.compare(Predicate::LLVMIntEQ, state, b.i32(chosen)), body, latch)
            }
            None => b.jump(body),
        };

        b.move_to(latch);
        let next_x = b.add_exact(x, one);
        b.branch(b.compare(Predicate::LLVMIntULT, next_x, width), header, next_row);
        x.add_incoming(zero, row);
        x.add_incoming(next_x, latch);

        b.move_to(next_row);
        let (next_first, next_y) = (b.add_exact(first, width), b.add_exact(y, one));
        // A flat block's y is a plain counter, which the analysis of bounds checks can follow.
        let is_flat = params.shape.bounds("block_dim", 2).1 == 1;
        let wraps = if is_flat { b.bool(false) } else { b.compare(Predicate::LLVMIntEQ, next_y, height) };
        let onwards = [
            next_first,
            if is_flat { next_y } else { b.select(wraps, zero, next_y) },
            b.add(z, b.resize(wraps, int, false)),
        ];
        b.branch(b.compare(Predicate::LLVMIntULT, next_first, threads), row, after);
        for (phi, next) in [first, y, z].into_iter().zip(onwards) {
            phi.add_incoming(zero, before);
            phi.add_incoming(next, next_row);
        }
        Self { before, body, after, linear, ids: [x, y, z], header, latch }
    }

    /// What a call of one of the thread's indices stands for in this loop.
    pub fn index(&self, call: Value) -> Option<Value> {
        match &*call.callee_name() {
            LINEAR_ID => Some(self.linear),
            THREAD_ID => self.ids.get(call.operand(0).as_int()? as usize).copied(),
            _ => None,
        }
    }

    /// Copies `blocks` into the loop. For each, `ends_turn` may add to the copy and say that the next thread follows.
    pub fn fill(&self, blocks: &[Block], is_parallel: bool, mut ends_turn: impl FnMut(Block, &Builder) -> bool) {
        let copy = clone_blocks(blocks, |_| false);
        Builder::at_end(self.body).jump(copy.block(blocks[0]));
        for &block in blocks {
            let end = copy.block(block).terminator();
            let builder = Builder::before(end);
            if ends_turn(block, &builder) {
                builder.jump(self.latch);
                end.erase();
            }
        }
        let inside = blocks.iter().map(|&block| copy.block(block)).chain([self.header, self.body]);
        let back_edge = self.latch.terminator();
        // Threads that touch one place between two stops have a race, whose result is unspecified anyway.
        let group = is_parallel.then(|| back_edge.new_access_group());
        for instruction in inside.flat_map(Block::instructions) {
            if let Some(index) = self.index(instruction) {
                instruction.replace(index);
            } else if let Some(group) = group
                && (instruction.is(Opcode::LLVMLoad) || instruction.is(Opcode::LLVMStore))
                && instruction.is_plain_access()
                && instruction.metadata(ORDERED).is_none()
            {
                instruction.set_metadata("llvm.access.group", group);
            }
        }
        let parallel = group.map(|group| back_edge.named_node("llvm.loop.parallel_accesses", &[group]));
        let over_threads = back_edge.named_node(loop_marks::OVER_THREADS, &[]);
        back_edge.set_loop_properties(&Vec::from_iter(parallel.into_iter().chain([over_threads])));
    }
}
