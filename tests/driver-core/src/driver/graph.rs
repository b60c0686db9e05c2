//! Graphs. Each node runs as late as its dependencies allow, so a missing one gives a wrong result every time.

use super::{Handle, Work};

pub struct Graph {
    pub context: Handle,
    pub executable: bool,
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    /// The indices of earlier nodes.
    pub after: Vec<usize>,
    pub work: Work,
}

impl Graph {
    /// The work in an order that respects the dependencies, and otherwise puts the newest first.
    pub fn schedule(&self) -> Vec<Work> {
        let mut done = vec![false; self.nodes.len()];
        let mut goals: Vec<usize> = (0..self.nodes.len()).collect();
        let mut order = Vec::new();
        while let Some(&goal) = goals.last() {
            let node = &self.nodes[goal];
            if let Some(&earlier) = node.after.iter().find(|&&earlier| !done[earlier]) {
                goals.push(earlier);
                continue;
            }
            goals.pop();
            if !std::mem::replace(&mut done[goal], true) {
                order.push(node.work.clone());
            }
        }
        order
    }
}
