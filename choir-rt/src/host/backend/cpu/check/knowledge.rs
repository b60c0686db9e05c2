//! What a thread has learnt of others through fences and flags: a vector clock that is cheap to hand on.
//!
//! In a scan each block hands on all that it has learnt, so a copy for each would take the square of the grid. This is
//! a Patricia trie whose versions share all that they agree on.

use std::sync::Arc;

/// Some threads of one block.
#[derive(Clone, Copy)]
pub(super) enum Whom {
    Thread(u32),
    Warp(u32),
    Block,
}

/// For some threads, warps and blocks, the time before which all their accesses are known.
#[derive(Clone, Default)]
pub(super) struct Knowledge(Option<Arc<Node>>);

struct Node {
    /// The bits above `bit` that its keys share.
    prefix: u64,
    /// The one that tells its halves apart, or zero in a leaf.
    bit: u64,
    content: Content,
}

enum Content {
    Time(u64),
    Halves([Arc<Node>; 2]),
}

fn key(block: u64, whom: Whom) -> u64 {
    block << 11
        | match whom {
            Whom::Thread(thread) => u64::from(thread),
            Whom::Warp(warp) => 1024 + u64::from(warp),
            Whom::Block => 2047,
        }
}

impl Knowledge {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Zero if nothing is known.
    pub fn time_of(&self, block: u64, whom: Whom) -> u64 {
        let (key, Some(mut node)) = (key(block, whom), self.0.as_deref()) else { return 0 };
        loop {
            match &node.content {
                Content::Time(time) => return if node.prefix == key { *time } else { 0 },
                Content::Halves(halves) => node = &halves[usize::from(key & node.bit != 0)],
            }
        }
    }

    pub fn note(&mut self, block: u64, whom: Whom, time: u64) {
        if time > self.time_of(block, whom) {
            self.learn(&Self(Some(Arc::new(Node { prefix: key(block, whom), bit: 0, content: Content::Time(time) }))));
        }
    }

    pub fn learn(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| other.clone(), |own| union(own, other)));
        }
    }
}

fn above(bit: u64) -> u64 {
    !(bit << 1).saturating_sub(1)
}

/// It is one of the two wherever it can be, so that the next union finds more to skip.
fn union(one: &Arc<Node>, other: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(one, other) {
        return one.clone();
    }
    let (wide, narrow) = if one.bit >= other.bit { (one, other) } else { (other, one) };
    let branch =
        |bit, halves| Arc::new(Node { prefix: wide.prefix & above(bit), bit, content: Content::Halves(halves) });
    let differing = (wide.prefix ^ narrow.prefix) & above(wide.bit);
    if differing != 0 {
        let bit = 1 << differing.ilog2();
        return branch(bit, if wide.prefix & bit == 0 { [wide, narrow] } else { [narrow, wide] }.map(Arc::clone));
    }
    let halves = match (&wide.content, &narrow.content) {
        (Content::Time(own), Content::Time(theirs)) => return if own >= theirs { wide } else { narrow }.clone(),
        (Content::Time(_), Content::Halves(_)) => unreachable!("a leaf is never the wider"),
        (Content::Halves(own), Content::Halves(theirs)) if wide.bit == narrow.bit => {
            [0, 1].map(|half| union(&own[half], &theirs[half]))
        }
        (Content::Halves([low, high]), _) if narrow.prefix & wide.bit == 0 => [union(low, narrow), high.clone()],
        (Content::Halves([low, high]), _) => [low.clone(), union(high, narrow)],
    };
    let is_same = |node: &&Arc<Node>| match &node.content {
        Content::Halves(own) => Arc::ptr_eq(&own[0], &halves[0]) && Arc::ptr_eq(&own[1], &halves[1]),
        Content::Time(_) => false,
    };
    [wide, narrow].into_iter().find(is_same).cloned().unwrap_or_else(|| branch(wide.bit, halves))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_table() {
        const BLOCKS: usize = 40;
        let mut state = 1u64;
        let mut random = |below: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % below
        };
        let whom = [Whom::Thread(0), Whom::Thread(1023), Whom::Warp(0), Whom::Block];
        let mut all = vec![(Knowledge::default(), [[0; 4]; BLOCKS]); 6];
        for _ in 0..400 {
            let (other, table) = all[random(6)].clone();
            let own = &mut all[random(6)];
            let (block, who, time) = (random(BLOCKS), random(4), random(100) as u64);
            own.0.learn(&other);
            own.0.note(block as u64, whom[who], time);
            own.1.as_flattened_mut().iter_mut().zip(table.as_flattened()).for_each(|(own, it)| *own = *it.max(own));
            own.1[block][who] = own.1[block][who].max(time);
            let found = (0..BLOCKS as u64).map(|block| whom.map(|whom| own.0.time_of(block, whom)));
            assert_eq!(Vec::from_iter(found), own.1);
        }
    }
}
