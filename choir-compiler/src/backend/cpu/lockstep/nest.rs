//! A loop over threads as a tree of blocks that can run one after the other.

use crate::analysis::{Flow, Loop, closure};
use crate::backend::cpu::buffers::Buffers;
use crate::ir::{Block, Module, Opcode, Predicate, Value};
use crate::symbols::is_failing;
use std::collections::{HashMap, HashSet};

/// Longer code would not fit its vectors in registers, and costs too much compile time.
const MOST_INSTRUCTIONS: usize = 2500;

pub(super) struct Nest<'a> {
    pub threads: &'a Loop,
    pub preheader: Block,
    pub latch: Block,
    pub exit: Block,
    /// The thread's index along x, which counts from zero to `width`.
    pub index: Value,
    pub width: Value,
    pub known_width: Option<i64>,
    /// The loop's blocks and those in which a thread panics, in reverse post-order.
    pub blocks: Vec<Block>,
    /// Outer ones first.
    pub inner: Vec<&'a Loop>,
    pub places: HashMap<Block, Approach>,
    /// By the block that each ends. Their failing sides are no part of the nest.
    pub checks: HashMap<Block, Check>,
}

/// A branch to a panic, at which the threads that run beside the failing one can be stopped too.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub condition: Value,
    pub passing: bool,
    pub failing: Block,
}

/// How threads come to a block other than the first.
pub(super) struct Approach {
    /// Its immediate dominator, or else the header of the outermost loop that is left on the way from there.
    pub parent: Block,
    /// The conditions by which threads may come from the parent in different ways, or at different times.
    pub forks: Vec<Value>,
    /// Whether every thread that runs the parent comes here.
    pub gets_all: bool,
}

impl<'a> Nest<'a> {
    pub fn of(
        module: &Module<'_>,
        flow: &Flow,
        loops: &'a [Loop],
        threads: &'a Loop,
        buffers: &Buffers,
    ) -> Option<Self> {
        let inner: Vec<&Loop> = loops.iter().filter(|it| threads.encloses(it)).collect();
        let &[latch] = &threads.latches[..] else { return None };
        if !latch.terminator().has_loop_property("llvm.loop.parallel_accesses") {
            return None;
        }
        let (test, again, exit) = latch.terminator().as_branch()?;
        let &[index] = &threads.header.phis()[..] else { return None };
        let [(start, preheader), (next, _)] = ordered(index, latch)?;
        let counts = start.as_int() == Some(0)
            && next.is(Opcode::LLVMAdd)
            && (next.operand(0), next.operand(1).as_int()) == (index, Some(1));
        let is_below = test.is(Opcode::LLVMICmp) && test.predicate() == Predicate::LLVMIntULT;
        if !counts || !is_below || again != threads.header || flow.predecessors(exit) != [latch] {
            return None;
        }
        let width = match (test.operand(0), test.operand(1)) {
            (tested, bound) if tested == next && !threads.defines(bound) => bound,
            (tested, bound) if tested == index => bound.ty().constant(bound.as_int()? + 1),
            _ => return None,
        };

        let is_ours = |block: Block| {
            flow.dominators(block).find(|&it| it == exit || it == threads.header) == Some(threads.header)
        };
        let blocks: Vec<Block> = flow.order.iter().copied().filter(|&it| is_ours(it) && !only_returns(it)).collect();
        let known_width = width.as_int();
        let (places, checks) = (HashMap::new(), HashMap::new());
        let mut this =
            Self { threads, preheader, latch, exit, index, width, known_width, blocks, inner, places, checks };
        this.checks = threads.blocks.iter().filter_map(|&block| Some((block, this.check_in(block)?))).collect();
        if !this.keeps_values_whole(module, flow, buffers) {
            this.checks.clear();
        }
        let reached =
            closure([threads.header], |block| if block == latch { Vec::new() } else { this.successors(block) });
        this.blocks.retain(|block| reached.contains(block));
        if this.instructions().count() > MOST_INSTRUCTIONS || !this.is_structured() {
            return None;
        }
        this.places = this.blocks[1..].iter().filter_map(|&block| Some((block, this.place(flow, block)?))).collect();
        Some(this)
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// Whether the value is there before the loop over threads.
    pub fn is_given(&self, value: Value) -> bool {
        !value.is_instruction() || !self.threads.defines(value) && !self.blocks.contains(&value.block())
    }

    /// Where threads go on from `block`, unless they fail one of the [`Self::checks`].
    pub fn successors(&self, block: Block) -> Vec<Block> {
        let failing = self.checks.get(&block).map(|check| check.failing);
        block.successors().into_iter().filter(|&to| Some(to) != failing).collect()
    }

    /// What the choice among [`Self::successors`] depends on.
    pub fn condition(&self, block: Block) -> Option<Value> {
        let end = block.terminator();
        let condition = if end.is(Opcode::LLVMSwitch) { Some(end.operand(0)) } else { end.as_branch().map(|it| it.0) };
        condition.filter(|_| !self.checks.contains_key(&block))
    }

    fn check_in(&self, block: Block) -> Option<Check> {
        let (condition, then, otherwise) = block.terminator().as_branch().filter(|_| block != self.latch)?;
        let passing = self.threads.contains(then);
        let failing = if passing { otherwise } else { then };
        let path = failure_path(failing);
        let is_plain = |it: Value| it.operands().into_iter().all(|it| !it.is_instruction() || !it.ty().is_struct());
        let ends =
            path.last()?.terminator().is(Opcode::LLVMRet) && path.iter().flat_map(|it| it.instructions()).all(is_plain);
        (ends && is_failing(failing)).then_some(Check { condition, passing, failing })
    }

    /// Whether no thread can have written just a part of an `Out`'s element when another fails a check.
    fn keeps_values_whole(&self, module: &Module<'_>, flow: &Flow, buffers: &Buffers) -> bool {
        let tears =
            |it: &Value| it.is(Opcode::LLVMStore) && buffers.may_tear(address(*it), module.size_of(it.operand(0).ty()));
        let tearing: HashSet<Block> = self.threads.instructions().filter(tears).map(Value::block).collect();
        tearing.into_iter().all(|store| {
            let earlier = flow
                .reaching(flow.predecessors(store).into_iter().filter(|_| store != self.threads.header), |it| {
                    it == self.latch
                });
            let later = flow.after([store], |it| it == self.latch);
            self.checks.keys().all(|&check| check != store && earlier.contains(&check) && !later.contains(&check))
        })
    }

    /// Whether `block` is `above`, or runs only after it in the same round, and in none but its lanes.
    pub fn is_under(&self, block: Block, above: Block) -> bool {
        let mut ancestors = std::iter::successors(Some(block), |it| self.places.get(it).map(|place| place.parent));
        ancestors.any(|it| it == above) && self.inner.iter().all(|it| it.contains(block) || !it.contains(above))
    }

    /// The inner loop that starts at `block`.
    pub fn loop_at(&self, block: Block) -> Option<&'a Loop> {
        self.inner.iter().copied().find(|it| it.header == block)
    }

    /// In an order in which each follows all that lead to it.
    pub fn children(&self, parent: Block) -> Vec<Block> {
        self.blocks[1..].iter().copied().filter(|block| self.places[block].parent == parent).collect()
    }

    /// Whether each edge goes forwards, to a return, or from a loop's only latch to its header.
    fn is_structured(&self) -> bool {
        let position: HashMap<Block, usize> = self.blocks.iter().copied().zip(0..).collect();
        self.blocks.iter().filter(|&&from| from != self.latch).all(|&from| {
            self.successors(from).into_iter().all(|to| match position.get(&to) {
                Some(&at) => at > position[&from] || self.loop_at(to).is_some_and(|it| it.latches == [from]),
                None => only_returns(to),
            })
        })
    }

    fn place(&self, flow: &Flow, block: Block) -> Option<Approach> {
        let dominator = flow.dominators(block).nth(1)?;
        let left = self.inner.iter().find(|it| it.contains(dominator) && !it.contains(block));
        let parent = left.map_or(dominator, |it| it.header);
        if self.loop_at(block).is_some() {
            return Some(Approach { parent, forks: Vec::new(), gets_all: false });
        }
        // What leads to the block within one round of its own loop.
        let round = self.inner.iter().rfind(|it| it.contains(block)).map_or(self.threads.header, |it| it.header);
        let leading = flow.reaching([block], |it| it == round);
        let mut between: HashSet<Block> = flow.reaching([block], |it| it == parent);
        between.extend(left.into_iter().flat_map(|it| &it.blocks));
        between.insert(parent);
        between.retain(|&it| it != block && (it == parent || leading.contains(&it)));

        let (mut forks, mut gets_all) = (Vec::new(), true);
        for from in between {
            let successors: HashSet<Block> = self.successors(from).into_iter().collect();
            let ways = successors.intersection(&leading).count();
            forks.extend(self.condition(from).filter(|_| ways > 1));
            gets_all &= ways == successors.len();
        }
        // Lanes meet again at the latch in every round, so if that is the only way out, it alone can part them.
        let is_only_exit = |this: &&&Loop| {
            let mut leaving =
                this.blocks.iter().filter(|&&it| self.successors(it).iter().any(|&to| !this.contains(to)));
            this.latches == [dominator] && leaving.all(|&it| it == dominator) && flow.predecessors(block) == [dominator]
        };
        if left.filter(is_only_exit).is_some() {
            forks = self.condition(dominator).into_iter().collect();
        }
        Some(Approach { parent, forks, gets_all })
    }
}

/// A phi's value from before its loop, and then that from `latch`.
fn ordered(phi: Value, latch: Block) -> Option<[(Value, Block); 2]> {
    let [first, second] = phi.incoming()[..] else { return None };
    Some(if first.1 == latch { [second, first] } else { [first, second] })
}

fn only_returns(block: Block) -> bool {
    matches!(block.instructions()[..], [only] if only.is(Opcode::LLVMRet))
}

/// The blocks from `failing` on, for as long as there is no choice.
pub(super) fn failure_path(failing: Block) -> Vec<Block> {
    const MOST_BLOCKS: usize = 8;
    let onwards = |block: &Block| if let [only] = block.successors()[..] { Some(only) } else { None };
    std::iter::successors(Some(failing), onwards).take(MOST_BLOCKS).collect()
}

/// Each phi of `to`, with its value on the edge.
pub(super) fn on_edge(from: Block, to: Block) -> impl Iterator<Item = (Value, Value)> {
    to.phis().into_iter().filter_map(move |phi| Some((phi, phi.coming_from(from)?)))
}

pub(super) fn writes(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMStore) || instruction.is(Opcode::LLVMAtomicRMW)
}

pub(super) fn address(access: Value) -> Value {
    access.operand(access.is(Opcode::LLVMStore).into())
}
