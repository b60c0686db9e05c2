//! Which indices of an output belong to the calling thread.

use choir_abi::partition::{BLOCK_ROWS, CHUNK, RUNS, STRIDED, WHOLE_CHUNK};

super::supplied! {
    // Not the `gpu` module's indices: the compiler must tell whether the user's own code observes the grid.
    fn __choir_own_index(which: u32) -> u32;
}

/// A position, and how many positions there are.
#[derive(Clone, Copy)]
pub(super) struct Rank {
    pub index: usize,
    count: usize,
}

impl Rank {
    pub const ALONE: Self = Self { index: 0, count: 1 };

    fn read(index: u32, count: u32) -> Self {
        // SAFETY: it only reads an index: three each of thread, block size, block and grid size.
        unsafe { Self { index: __choir_own_index(index) as usize, count: __choir_own_index(count) as usize } }
    }

    fn thread(axis: u32) -> Self {
        Self::read(axis, 3 + axis)
    }

    fn block(axis: u32) -> Self {
        Self::read(6 + axis, 9 + axis)
    }

    fn within(self, outer: Self) -> Self {
        Self { index: outer.index * self.count + self.index, count: outer.count * self.count }
    }

    pub fn thread_in_block() -> Self {
        Self::thread(0).within(Self::thread(1).within(Self::thread(2)))
    }

    pub fn block_in_grid() -> Self {
        Self::block(0).within(Self::block(1).within(Self::block(2)))
    }

    pub fn thread_in_grid() -> Self {
        Self::thread_in_block().within(Self::block_in_grid())
    }

    pub fn along(axis: u32) -> Self {
        Self::thread(axis).within(Self::block(axis))
    }

    pub fn across() -> Self {
        Self::along(0)
    }

    pub fn down() -> Self {
        Self::thread(1).within(Self::thread(2)).within(Self::block(1).within(Self::block(2)))
    }
}

/// The indices that one thread has yet to visit.
#[derive(Clone, Copy)]
pub(super) struct Share {
    next: usize,
    end: usize,
    /// For a chunk that may be cut short, the output's length. `end` implies it, in a way that is hard to prove.
    len: Option<usize>,
    step: usize,
    /// Whether there is one index at most.
    is_single: bool,
    /// Whether that one is still to come. In this form the compiler sees that there is no loop.
    has_one: bool,
}

impl Share {
    pub fn strided(len: usize, rank: Rank) -> Self {
        Self { next: rank.index, end: len, len: None, step: rank.count, is_single: false, has_one: false }
    }

    /// The next index, if there is one.
    pub fn upcoming(&self) -> usize {
        self.next
    }

    #[inline]
    pub fn next(&mut self) -> Option<usize> {
        let index = self.next;
        if self.is_single {
            return core::mem::take(&mut self.has_one).then_some(index);
        } else if index >= self.end || self.len.is_some_and(|len| index >= len) {
            return None;
        }
        // SAFETY: the index is below a length, and the step at most a number of threads; both are below 2^63.
        self.next = unsafe { index.unchecked_add(self.step) };
        Some(index)
    }
}

/// One of [`choir_abi::partition`]. It is a constant in each entry, so only one arm of each choice here remains.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub partition: u32,
    pub chunk: usize,
}

impl Plan {
    /// The share of `0..len` for `rank`. The shares of all ranks are disjoint and cover it.
    pub fn share(self, len: usize, rank: Rank) -> Share {
        let (next, run) = match self.partition {
            STRIDED | BLOCK_ROWS => return Share::strided(len, rank),
            WHOLE_CHUNK => (rank.index * self.chunk, self.chunk),
            partition => {
                let run = if partition == CHUNK { self.chunk } else { len.div_ceil(rank.count.max(1)) };
                let first = rank.index * run;
                (first, run.min(len.saturating_sub(first)))
            }
        };
        // SAFETY: the sum is at most `len`, or the run is empty.
        let end = unsafe { next.unchecked_add(run) };
        let is_chunk = self.partition == CHUNK;
        Share {
            next,
            end,
            len: is_chunk.then_some(len),
            step: 1,
            is_single: is_chunk && self.chunk == 1,
            has_one: next < len,
        }
    }

    /// The same for the rows or the planes of an output. On a CPU, neighbours stay with one thread.
    pub fn outer_share(self, len: usize, rank: Rank) -> Share {
        if self.partition == RUNS { self.share(len, rank) } else { Share::strided(len, rank) }
    }

    /// The rows that the calling thread's block works on.
    pub fn rows_of_block(self, rows: usize) -> Share {
        let all = Share::strided(rows, Rank::block_in_grid());
        Share { is_single: self.partition == BLOCK_ROWS, has_one: all.next < rows, ..all }
    }

    /// Whether the grid has a thread for every row of an output of two or more axes.
    pub fn covers_rows(self) -> bool {
        !matches!(self.partition, STRIDED | RUNS)
    }
}
