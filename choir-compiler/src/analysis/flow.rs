//! A function's control flow: order, dominators and loops.

use crate::ir::{Block, Value};
use petgraph::Direction::Incoming;
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, EdgeFiltered, EdgeRef, Walker};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

pub(crate) struct Flow {
    /// The reachable blocks, in reverse post-order.
    pub order: Vec<Block>,
    graph: DiGraph<Block, ()>,
    nodes: HashMap<Block, NodeIndex>,
    dominators: Dominators<NodeIndex>,
}

/// A natural loop.
pub(crate) struct Loop {
    pub header: Block,
    pub latches: Vec<Block>,
    /// In reverse post-order.
    pub blocks: Vec<Block>,
    members: HashSet<Block>,
}

impl Loop {
    pub fn contains(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    /// Whether `other` is a loop inside this one.
    pub fn encloses(&self, other: &Self) -> bool {
        other.header != self.header && self.contains(other.header)
    }

    /// Whether it ends on a flag that the round before has set, as a loop over `a..=b` does.
    pub fn ends_by_flag(&self) -> bool {
        let Some((flag, then, otherwise)) = self.header.terminator().as_branch() else { return false };
        self.header.phis().contains(&flag) && self.contains(then) != self.contains(otherwise)
    }

    pub fn defines(&self, value: Value) -> bool {
        value.is_instruction() && self.contains(value.block())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }
}

impl Flow {
    pub fn of(function: Value) -> Self {
        let mut graph = DiGraph::new();
        let blocks = function.blocks();
        let nodes: HashMap<Block, NodeIndex> = blocks.iter().map(|&block| (block, graph.add_node(block))).collect();
        let (mut pending, mut seen) = (vec![blocks[0]], HashSet::from([blocks[0]]));
        while let Some(block) = pending.pop() {
            for successor in block.successors() {
                graph.update_edge(nodes[&block], nodes[&successor], ());
                pending.extend(seen.insert(successor).then_some(successor));
            }
        }
        let entry = nodes[&blocks[0]];
        let mut walk = DfsPostOrder::new(&graph, entry);
        let mut order: Vec<Block> = std::iter::from_fn(|| walk.next(&graph)).map(|node| graph[node]).collect();
        order.reverse();
        Self { order, dominators: simple_fast(&graph, entry), graph, nodes }
    }

    /// What `start` reaches without entering a block that `stops` accepts, in reverse post-order.
    pub fn order_from(&self, start: Block, stops: impl Fn(Block) -> bool) -> Vec<Block> {
        let graph = EdgeFiltered::from_fn(&self.graph, |edge| !stops(self.graph[edge.target()]));
        let nodes = DfsPostOrder::new(&graph, self.nodes[&start]).iter(&graph);
        let mut order: Vec<Block> = nodes.map(|node| self.graph[node]).collect();
        order.reverse();
        order
    }

    pub fn predecessors(&self, block: Block) -> Vec<Block> {
        self.graph.neighbors_directed(self.nodes[&block], Incoming).map(|node| self.graph[node]).collect()
    }

    /// `block`, and the blocks that every path to it passes, nearest first.
    pub fn dominators(&self, block: Block) -> impl Iterator<Item = Block> {
        self.dominators.dominators(self.nodes[&block]).into_iter().flatten().map(|node| self.graph[node])
    }

    /// The blocks that reach one of `ends` without passing a block that `stops` accepts; those are not included.
    pub fn reaching(&self, ends: impl IntoIterator<Item = Block>, stops: impl Fn(Block) -> bool) -> HashSet<Block> {
        let passed = |blocks: Vec<Block>| blocks.into_iter().filter(|&block| !stops(block));
        closure(passed(Vec::from_iter(ends)), |block| passed(self.predecessors(block)))
    }

    /// The blocks that can follow one of `starts`, by a path that leaves no block which `stops` accepts.
    pub fn after(&self, starts: impl IntoIterator<Item = Block>, stops: impl Fn(Block) -> bool) -> HashSet<Block> {
        let onwards = |block: Block| if stops(block) { Vec::new() } else { block.successors() };
        closure(starts.into_iter().flat_map(onwards), onwards)
    }

    /// Every loop, outer ones before those inside them.
    pub fn loops(&self) -> Vec<Loop> {
        let position: HashMap<Block, usize> = self.order.iter().enumerate().map(|(at, &block)| (block, at)).collect();
        let at_header = |&header: &Block| {
            let mut latches = self.predecessors(header);
            latches.retain(|&latch| {
                position[&latch] >= position[&header] && self.dominators(latch).any(|it| it == header)
            });
            (!latches.is_empty()).then(|| {
                let mut members = self.reaching(latches.iter().copied(), |block| block == header);
                members.insert(header);
                let mut blocks: Vec<Block> = members.iter().copied().collect();
                blocks.sort_by_key(|block| position[block]);
                Loop { header, latches, blocks, members }
            })
        };
        self.order.iter().filter_map(at_header).collect()
    }

    /// The conditions that hold whenever `block` runs, each with its value.
    pub fn guards(&self, block: Block) -> Vec<(Value, bool)> {
        let guard = |block: Block| match self.predecessors(block)[..] {
            [only] => edge_condition(only, block),
            _ => None,
        };
        self.dominators(block).filter_map(guard).collect()
    }
}

/// The condition of the branch from `from` to `to`, with the value that takes it there.
pub(crate) fn edge_condition(from: Block, to: Block) -> Option<(Value, bool)> {
    let (condition, then, otherwise) = from.terminator().as_branch()?;
    (then != otherwise).then_some((condition, then == to))
}

/// `starts`, and all that `next` leads to from them.
pub(crate) fn closure<T: Copy + Eq + Hash, Next: IntoIterator<Item = T>>(
    starts: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Next,
) -> HashSet<T> {
    let (mut pending, mut found) = (Vec::from_iter(starts), HashSet::new());
    while let Some(item) = pending.pop() {
        if found.insert(item) {
            pending.extend(next(item));
        }
    }
    found
}

/// For each of `blocks`, the first at which all its paths along `edges` meet, if there is one among them.
pub(crate) fn post_dominators(blocks: &[Block], edges: impl Fn(Block) -> Vec<Block>) -> HashMap<Block, Block> {
    let mut reversed = DiGraph::<Option<Block>, ()>::new();
    let exit = reversed.add_node(None);
    let nodes: HashMap<Block, NodeIndex> = blocks.iter().map(|&it| (it, reversed.add_node(Some(it)))).collect();
    for &block in blocks {
        let next: Vec<NodeIndex> = edges(block).iter().map(|next| nodes.get(next).copied().unwrap_or(exit)).collect();
        let next = next.iter().chain(next.is_empty().then_some(&exit));
        reversed.extend_with_edges(next.map(|&next| (next, nodes[&block])));
    }
    let tree = simple_fast(&reversed, exit);
    nodes.into_iter().filter_map(|(block, node)| Some((block, reversed[tree.immediate_dominator(node)?]?))).collect()
}
