//! Lays a nest's blocks out in a row, each under a mask. A block's children lie inside the test of whether any lane
//! has reached it, so its values dominate their uses. Masks and phis go through variables.

use super::checks;
use super::forms::{Form, Plan};
use super::loads::Loads;
use super::nest::{Nest, on_edge};
use super::widener::Widener;
use crate::ir::{Block, Builder, Module, Opcode, Predicate, Value};
use crate::symbols::is_failing;
use std::collections::HashMap;

/// The variables that say who has reached a block.
#[derive(Clone, Copy)]
struct Arrivals {
    mask: Value,
    any: Value,
}

struct Masker<'a, 'c> {
    plan: &'a Plan<'a>,
    nest: &'a Nest<'a>,
    lanes: Widener<'a>,
    arrivals: HashMap<Block, Arrivals>,
    /// The variable of each phi, those after the loop included.
    phis: HashMap<Value, Value>,
    loads: Loads<'a, 'c>,
    /// Whether a lane has panicked.
    failed: Value,
}

/// The ways into and out of a group's code.
pub(super) struct GroupEdges {
    /// It is empty.
    pub start: Block,
    pub giving_up: Block,
    pub finished: Block,
}

/// Writes the code for the threads from `first` on, and gives the block from which it goes to `edges.finished`.
/// `results` are the variables of the phis after the loop over threads.
pub(super) fn emit(
    module: &Module<'_>,
    plan: &Plan<'_>,
    first: Value,
    results: &HashMap<Value, Value>,
    edges: GroupEdges,
) -> Block {
    let (nest, strides, count) = (plan.nest, &plan.strides, plan.strides.lanes);
    let setup = Builder::before(nest.latch.function().entry_block().start());
    let (flag, mask_type) = (module.int(1), module.int(1).vector(count));
    let arrivals = |&block: &Block| (block, Arrivals { mask: setup.alloca(mask_type), any: setup.alloca(flag) });
    let variable =
        |phi: Value| (phi, setup.alloca(if strides.is_scalar(phi) { phi.ty() } else { phi.ty().vector(count) }));
    let phis = nest.blocks[1..].iter().flat_map(|block| block.phis()).map(variable);
    let values = HashMap::from([(nest.index, first)]);
    let lanes = Widener { b: Builder::at_end(edges.start), strides, values, giving_up: edges.giving_up };
    let mut layout = Masker {
        plan,
        nest,
        loads: Loads::new(module, plan, &setup, &lanes.b),
        lanes,
        arrivals: nest.blocks[1..].iter().map(arrivals).collect(),
        phis: phis.chain(results.clone()).collect(),
        failed: setup.alloca(flag),
    };
    layout.lanes.b.store(flag.zero(), layout.failed);
    layout.run_with_children(nest.threads.header, layout.lanes.all_lanes(), &nest.children(nest.threads.header));

    let (b, stop) = (&layout.lanes.b, layout.lanes.new_block());
    b.branch(b.load(flag, layout.failed), stop, edges.finished);
    Builder::at_end(stop).ret(None);
    b.block()
}

impl Masker<'_, '_> {
    fn read(&self, variable: Value) -> Value {
        self.lanes.b.load(variable.allocated_type(), variable)
    }

    fn is_join(&self, block: Block) -> bool {
        self.lanes.strides.is_join(self.nest, block)
    }

    /// Runs `body` only if `condition` holds.
    fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let [then, after] = [(); 2].map(|()| self.nest.latch.function().append_block());
        self.lanes.b.branch(condition, then, after);
        self.lanes.b.move_to(then);
        body(self);
        self.lanes.b.jump(after);
        self.lanes.b.move_to(after);
    }

    /// Notes that no lane has reached `block`.
    fn clear(&self, block: Block) {
        let (b, Arrivals { mask, any }) = (&self.lanes.b, self.arrivals[&block]);
        b.store(if self.is_join(block) { mask.allocated_type().zero() } else { mask.allocated_type().poison() }, mask);
        b.store(b.bool(false), any);
        for variable in block.phis().iter().map(|phi| self.phis[phi]) {
            b.store(variable.allocated_type().poison(), variable);
        }
    }

    fn take_phis(&mut self, block: Block) {
        for phi in block.phis() {
            self.lanes.values.insert(phi, self.read(self.phis[&phi]));
        }
    }

    fn run_with_children(&mut self, block: Block, mask: Value, children: &[Block]) {
        children.iter().for_each(|&child| self.clear(child));
        let mask = if self.lanes.strides.is_full(block) { self.lanes.all_lanes() } else { mask };
        for instruction in block.instructions() {
            match self.loads.make(&self.lanes, instruction, mask) {
                Some(loaded) => _ = self.lanes.values.insert(instruction, loaded),
                None => {
                    let form = self.plan.forms[&instruction];
                    let can_mask = matches!(form, Form::Consecutive { .. }) && !self.plan.lacks_mask(instruction);
                    self.lanes.run(instruction, form, mask, can_mask);
                }
            }
        }
        self.leave(block, mask);
        children.iter().for_each(|&child| self.visit(child, mask));
    }

    /// Runs a block and its children, if any of the lanes of its parent, `above`, has reached it.
    fn visit(&mut self, block: Block, above: Value) {
        let (arrivals, children) = (self.arrivals[&block], self.nest.children(block));
        if self.nest.places[&block].gets_all {
            self.take_phis(block);
            return self.run_with_children(block, above, &children);
        }
        self.when(self.read(arrivals.any), |this| {
            let entering = this.read(arrivals.mask);
            let Some(own_loop) = this.nest.loop_at(block) else {
                this.take_phis(block);
                return this.run_with_children(block, entering, &children);
            };
            let (inside, outside): (Vec<Block>, _) = children.iter().partition(|&&child| own_loop.contains(child));
            outside.iter().for_each(|&child| this.clear(child));
            let [top, again, after] = [(); 3].map(|()| block.function().append_block());
            this.lanes.b.jump(top);
            this.lanes.b.move_to(top);
            let mask = this.read(arrivals.mask);
            this.take_phis(block);
            this.clear(block);
            this.run_with_children(block, mask, &inside);
            this.lanes.b.branch(this.read(arrivals.any), again, after);
            // Jump threading does not thread an edge that goes straight to a loop's header.
            this.lanes.b.move_to(again);
            this.lanes.b.jump(top);
            this.lanes.b.move_to(after);
            outside.iter().for_each(|&child| this.visit(child, entering));
        });
    }

    /// Sends the lanes on as the block's terminator does.
    fn leave(&mut self, block: Block, mask: Value) {
        let (b, successors) = (&self.lanes.b, self.nest.successors(block));
        if block == self.nest.latch {
            return self.keep_last_threads_values(mask);
        } else if block.terminator().is(Opcode::LLVMRet) {
            b.store(b.bool(true), self.failed);
        } else if let Some(&check) = self.nest.checks.get(&block) {
            checks::pass(&self.lanes, block, check, mask);
        }
        let Some(tested) = self.nest.condition(block) else {
            return successors.into_iter().for_each(|to| self.enter(block, to, mask, self.lanes.b.bool(true)));
        };
        let is_uniform = self.lanes.strides.is_uniform(tested);
        let operand = |value| if is_uniform { self.lanes.get(value) } else { self.lanes.vector(value) };
        let tests = if block.terminator().is(Opcode::LLVMSwitch) {
            let matches = |(case, _)| b.compare(Predicate::LLVMIntEQ, operand(tested), operand(case));
            let cases: Vec<Value> = block.terminator().cases().into_iter().map(matches).collect();
            let listed = cases.iter().fold(operand(b.bool(false)), |others, &case| b.or(others, case));
            [b.not(listed)].into_iter().chain(cases).collect()
        } else {
            vec![operand(tested), b.not(operand(tested))]
        };

        let mut edges: Vec<(Block, Value)> = Vec::new();
        for (to, test) in successors.into_iter().zip(tests) {
            match edges.iter_mut().find(|edge| edge.0 == to) {
                Some(edge) => edge.1 = b.or(edge.1, test),
                None => edges.push((to, test)),
            }
        }
        if is_uniform {
            return self.enter_one(block, &edges, mask);
        }
        for (to, test) in edges {
            // An idle lane's test may be poison, which `and` would pass on.
            let taking = self.lanes.b.select(mask, test, mask.ty().zero());
            let any = self.lanes.any(taking);
            if is_failing(to) {
                self.when(any, |this| this.enter(block, to, taking, this.lanes.b.bool(true)));
            } else {
                self.enter(block, to, taking, any);
            }
        }
    }

    /// Sends all lanes along the one of `edges` whose test holds.
    fn enter_one(&self, from: Block, edges: &[(Block, Value)], mask: Value) {
        let (b, after) = (&self.lanes.b, from.function().append_block());
        for (at, &(to, test)) in edges.iter().enumerate() {
            let otherwise = (at + 1 < edges.len()).then(|| {
                let [then, otherwise] = [(); 2].map(|()| from.function().append_block());
                b.branch(test, then, otherwise);
                b.move_to(then);
                otherwise
            });
            self.enter(from, to, mask, b.bool(true));
            b.jump(after);
            b.move_to(otherwise.unwrap_or(after));
        }
    }

    /// Sends the lanes of `mask` from one block to another. `any` says whether there are any.
    fn enter(&self, from: Block, to: Block, mask: Value, any: Value) {
        let b = &self.lanes.b;
        let Some(&arrivals) = self.arrivals.get(&to) else {
            b.store(b.or(self.read(self.failed), any), self.failed);
            return;
        };
        let (is_join, earlier) = (self.is_join(to), self.read(arrivals.mask));
        b.store(if is_join { b.or(earlier, mask) } else { b.select(any, mask, earlier) }, arrivals.mask);
        b.store(b.or(self.read(arrivals.any), any), arrivals.any);
        for (phi, value) in on_edge(from, to) {
            let variable = self.phis[&phi];
            let is_scalar = self.lanes.strides.is_scalar(phi);
            let value = if is_scalar { self.lanes.get(value) } else { self.lanes.vector(value) };
            b.store(b.select(if is_join { mask } else { any }, value, self.read(variable)), variable);
        }
    }

    fn keep_last_threads_values(&self, mask: Value) {
        let (b, bits) = (&self.lanes.b, self.lanes.bits(mask));
        let after_last = b.intrinsic("llvm.ctlz", &[bits.ty()], &[bits, b.bool(true)]);
        let last = b.sub(bits.ty().constant(i64::from(self.lanes.strides.lanes) - 1), after_last);
        for (phi, value) in on_edge(self.nest.latch, self.nest.exit) {
            b.store(self.lanes.in_lane(value, last), self.phis[&phi]);
        }
    }
}
