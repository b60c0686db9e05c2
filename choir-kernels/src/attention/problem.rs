//! What every kernel is told, and the share of the work that a block takes.
//!
//! The queries that read one head of the cache are its *rows*: the first token's queries, for each head of the group,
//! then the second token's, and so on. So a block loads a key once for the whole group, even if there is one token.

use crate::float::Kind;
use choir_rt::{DeviceCopy, gpu};
use core::ops::Range;

/// The longest head.
pub const MOST_COLUMNS: usize = 256;
/// A distance between positions that hides no key.
pub const UNLIMITED: u32 = (1 << 30) - 1;
/// A split's keys are a multiple of this, so that a cache that is mostly empty has few splits at work.
pub const SPLIT_STEP: u32 = 128;

/// How many elements lie between neighbours, along each axis of an array of heads.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Strides {
    pub sequence: usize,
    pub token: usize,
    pub head: usize,
}

impl Strides {
    pub fn start(self, sequence: u32, token: u32, head: u32) -> usize {
        sequence as usize * self.sequence + token as usize * self.token + head as usize * self.head
    }
}

/// No count is zero, and none is over 2³⁰.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Problem {
    pub q: Strides,
    pub k: Strides,
    pub v: Strides,
    pub out: Strides,
    /// The type of the queries and the results.
    pub kind: Kind,
    pub cache_kind: Kind,
    pub sequences: u32,
    /// The tokens of a sequence that have queries.
    pub queries: u32,
    pub capacity: u32,
    pub cache_heads: u32,
    /// The heads of queries that share a head of the cache.
    pub group: u32,
    pub head_size: u32,
    /// A query sees this many keys before its own position.
    pub before: u32,
    /// And this many after it.
    pub after: u32,
    /// What a score is multiplied by before it goes to `exp2`.
    pub scale: f32,
    /// The blocks among which a row's keys are divided.
    pub splits: u32,
}

impl Problem {
    /// The rows of each head of the cache.
    pub fn rows(self) -> u32 {
        self.queries * self.group
    }

    /// The heads of the cache, over all sequences.
    pub fn all_heads(self) -> usize {
        self.sequences as usize * self.cache_heads as usize
    }

    /// Where a row starts, in `q` or `out`. `head` counts over all sequences.
    pub fn row_start(self, strides: Strides, head: u32, row: u32) -> usize {
        let group = self.group.max(1);
        let cache_heads = self.cache_heads.max(1);
        strides.start(head / cache_heads, row / group, head % cache_heads * group + row % group)
    }
}

/// Some rows of one head, and some of the keys that they see.
#[derive(Clone, Copy)]
pub struct Share {
    pub problem: Problem,
    /// The head of the cache, counted over all sequences.
    pub head: u32,
    pub split: u32,
    /// The first row.
    pub top: u32,
    /// How many rows there are, which is one at least.
    pub rows: u32,
    /// The number of keys, which may be zero. Other methods count keys from the share's first.
    pub keys: u32,
    pub first_key: u32,
    /// The position of the sequence's first query. It is negative if there are more queries than keys.
    position: i32,
}

impl Share {
    /// This block's share, of `height` rows at most. It is `None` for one of several splits that has no keys.
    ///
    /// If `lengths` is empty, the cache is full.
    pub fn of_block(problem: Problem, lengths: &[u32], height: usize) -> Option<Self> {
        let block = gpu::block_idx().x as u32;
        let height = (height as u32).max(1);
        let tiles = problem.rows().div_ceil(height).max(1);
        let splits = problem.splits.max(1);
        // Later rows may have more work, so they start first.
        let top = (tiles - 1 - block % tiles) * height;
        let split = block / tiles % splits;
        let head = block / tiles / splits;

        let capacity = problem.capacity;
        let sequence = head / problem.cache_heads.max(1);
        let length = lengths.get(sequence as usize).copied().unwrap_or(capacity);
        assert!(length <= capacity, "sequence {sequence} has the length {length}, but the cache holds {capacity}");

        let rows = height.min(problem.rows() - top);
        let position = length as i32 - problem.queries as i32;
        let whole = Self { problem, head, split, top, rows, keys: length, first_key: 0, position };
        let seen = whole.seen_by_any(0..rows);
        let part = (seen.end - seen.start).div_ceil(splits).next_multiple_of(SPLIT_STEP);
        let first_key = seen.start + split * part;
        let keys = seen.end.saturating_sub(first_key).min(part);
        let first_key = if keys == 0 { 0 } else { first_key };
        (keys > 0 || splits == 1).then_some(Self { keys, first_key, ..whole })
    }

    /// The keys that one of the share's rows sees. A row past the last sees what the last does.
    pub fn seen_by(self, row: u32) -> Range<u32> {
        let query = (self.top + row.min(self.rows - 1)) / self.problem.group.max(1);
        let position = self.position + query as i32;
        let in_share = |key: i32| (key.max(0) as u32).saturating_sub(self.first_key).min(self.keys);
        in_share(position - self.problem.before as i32)..in_share(position + self.problem.after as i32 + 1)
    }

    pub fn seen_by_any(self, rows: Range<u32>) -> Range<u32> {
        self.seen_by(rows.start).start..self.seen_by(rows.end - 1).end
    }

    /// These keys need no mask. The range may be backwards.
    pub fn seen_by_all(self, rows: Range<u32>) -> Range<u32> {
        self.seen_by(rows.end - 1).start..self.seen_by(rows.start).end
    }

    /// Where a row's query starts.
    pub fn query_start(self, row: u32) -> usize {
        self.problem.row_start(self.problem.q, self.head, self.top + row)
    }

    /// Where the first key or value starts.
    pub fn cache_start(self, strides: Strides) -> usize {
        let cache_heads = self.problem.cache_heads.max(1);
        strides.start(self.head / cache_heads, self.first_key, self.head % cache_heads)
    }
}
