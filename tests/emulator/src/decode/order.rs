//! Ranks instructions so that running the lowest rank first reconverges a warp, however the blocks are laid out: an
//! instruction comes after all that lead to it, and a loop's exits come after the whole loop.

use crate::machine::program::{Op, Step};

struct Graph {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// Scratch: whether a search has still to visit the node.
    open: Vec<bool>,
    order: Vec<usize>,
}

pub fn rank(code: &mut [Step]) {
    let successors: Vec<Vec<usize>> = code.iter().enumerate().map(|(pc, step)| successors(pc, step)).collect();
    let mut predecessors = vec![Vec::new(); code.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&to| predecessors[to].push(from));
    }
    for (pc, sources) in predecessors.iter().enumerate() {
        // Lanes that a guard kept out of a call or a wait stand just after it.
        let after_plain_step = |from: usize| matches!(code[from].op, Op::Compute(_) | Op::Effect(_));
        code[pc].is_join = !matches!(sources[..], [from] if after_plain_step(from));
    }
    let mut graph = Graph { successors, predecessors, open: vec![false; code.len()], order: Vec::new() };
    graph.arrange(&(0..code.len()).collect::<Vec<_>>());
    graph.order.into_iter().zip(0..).for_each(|(pc, rank)| code[pc].rank = rank);
}

fn successors(pc: usize, step: &Step) -> Vec<usize> {
    let mut targets = match &step.op {
        Op::Branch(target) => vec![*target],
        Op::BranchIndexed(_, targets) => targets.clone(),
        Op::Return | Op::Exit => Vec::new(),
        _ => return vec![pc + 1],
    };
    targets.extend(step.guard.map(|_| pc + 1));
    targets
}

/// The open nodes that `root` reaches, in post-order.
fn search(edges: &[Vec<usize>], open: &mut [bool], root: usize) -> Vec<usize> {
    let (mut finished, mut path) = (Vec::new(), Vec::new());
    if std::mem::take(&mut open[root]) {
        path.push((root, edges[root].iter()));
    }
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&&next| std::mem::take(&mut open[next])) {
            Some(&next) => path.push((next, edges[next].iter())),
            None => {
                finished.push(*node);
                path.pop();
            }
        }
    }
    finished
}

impl Graph {
    /// Kosaraju's algorithm gives the strongly connected components in topological order. Each is a loop: its header
    /// goes first, and the rest is arranged in the same way.
    fn arrange(&mut self, nodes: &[usize]) {
        nodes.iter().for_each(|&node| self.open[node] = true);
        let finished: Vec<_> = nodes.iter().flat_map(|&node| search(&self.successors, &mut self.open, node)).collect();
        nodes.iter().for_each(|&node| self.open[node] = true);
        let components = finished.iter().rev().map(|&node| search(&self.predecessors, &mut self.open, node));
        for mut component in components.collect::<Vec<_>>() {
            self.order.extend(component.pop());
            if !component.is_empty() {
                self.arrange(&component);
            }
        }
    }
}
