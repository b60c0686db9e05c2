//! The threads that share a row or a range.
//!
//! A GPU needs many threads on neighbouring elements, and a CPU is fastest with one thread in a plain loop. A kernel
//! that is written for a team gets each.

use choir_rt::gpu::{self, target::is_cpu, warp};
use choir_rt::shared;
use core::array::from_fn;

/// The block size of every kernel that uses a team.
pub const THREADS: usize = 256;
/// The loads that a thread starts before it uses the first.
pub const BATCH: usize = 4;
/// This many threads fill a line of the cache with one access, and take the next lines for the rest of their batches.
/// So a batch's offsets are constants, whatever the size of the team.
const RUN: usize = 8;

#[derive(Clone, Copy)]
pub struct Team {
    /// Which team of the grid this is.
    pub index: usize,
    /// This thread's place in it.
    pub rank: usize,
    /// Its threads: a power of two from [`RUN`] to [`THREADS`], or one on the CPU.
    pub size: usize,
}

/// How a launch divides its blocks into teams.
#[derive(Clone, Copy)]
pub struct Division {
    pub blocks: usize,
    /// The argument of [`Team::join`].
    pub log_size: u32,
}

impl Division {
    /// A team for each of `rows`, which is just large enough to take `packs` in one batch.
    pub fn of_rows(rows: usize, packs: usize) -> Self {
        let size = packs.div_ceil(BATCH).clamp(RUN, THREADS).next_power_of_two();
        Self { blocks: rows.div_ceil(THREADS / size), log_size: size.ilog2() }
    }
}

impl Team {
    /// This thread's team of `1 << log_size`. On the CPU its first thread does it all, and the others get `None`.
    pub fn join(log_size: u32) -> Option<Self> {
        let log_size = log_size.clamp(RUN.ilog2(), THREADS.ilog2());
        let size = 1 << log_size;
        let (index, rank) = (gpu::global_idx().x >> log_size, gpu::thread_idx().x & (size - 1));
        if is_cpu() {
            (rank == 0).then_some(Self { index, rank: 0, size: 1 })
        } else {
            Some(Self { index, rank, size })
        }
    }

    /// The whole block as a team.
    pub fn block() -> Option<Self> {
        let (index, rank) = (gpu::block_idx().x, gpu::thread_idx().x);
        if is_cpu() {
            (rank == 0).then_some(Self { index, rank: 0, size: 1 })
        } else {
            Some(Self { index, rank, size: THREADS })
        }
    }

    /// The team's `len` elements of `all`: fewer at the end, and none past it.
    pub fn part<T>(self, all: &[T], len: usize) -> &[T] {
        let rest = &all[(self.index * len).min(all.len())..];
        &rest[..len.min(rest.len())]
    }

    /// Where this thread's first batch starts.
    pub fn first(self) -> usize {
        self.rank / RUN * RUN * BATCH + self.rank % RUN
    }

    /// How far apart a thread's batches start.
    pub fn stride(self) -> usize {
        BATCH * self.size
    }

    /// Calls `visit` with each of this thread's batches and its start, in order.
    pub fn for_batches<T: Copy>(self, items: &[T], padding: T, mut visit: impl FnMut(usize, [T; BATCH])) {
        let mut start = self.first();
        while start < items.len() {
            visit(start, load(&items[start..], padding));
            start += self.stride();
        }
    }

    /// Waits for the other members. The whole block must call it.
    pub fn barrier(self) {
        if self.size > 1 {
            gpu::barrier();
        }
    }

    /// Combines every member's `value`, and gives each the same result.
    ///
    /// The whole block must call it. It has one barrier, so a kernel may call it only once with each type of `combine`.
    pub fn reduce<T: bytemuck::Pod, F: Fn(T, T) -> T>(self, mut value: T, combine: F) -> T {
        if is_cpu() {
            return value;
        }
        for distance in [16, 8, 4, 2, 1] {
            let other = warp::shuffle_xor(value, distance);
            if distance < self.size {
                value = combine(value, other);
            }
        }
        if self.size > 32 {
            let (partials, thread) = (shared!([T; THREADS / 32]), gpu::thread_idx().x);
            if thread % 32 == 0 {
                partials.store(thread / 32, value);
            }
            gpu::barrier();
            value = partials.load(thread % (THREADS / 32));
            for distance in [4, 2, 1] {
                let other = warp::shuffle_xor(value, distance);
                if 32 * distance < self.size {
                    value = combine(value, other);
                }
            }
            value = warp::Group::whole().width(32).shuffle(value, thread / 32);
        }
        value
    }
}

/// How far item `step` of a batch lies from its start.
pub fn offset(step: usize) -> usize {
    if is_cpu() { step } else { step * RUN }
}

/// The batch at the start of `items`, with `padding` past their end.
pub fn load<T: Copy>(items: &[T], padding: T) -> [T; BATCH] {
    from_fn(|step| if offset(step) < items.len() { items[offset(step)] } else { padding })
}

/// Calls `visit` with each item of a batch, and its offset.
pub fn for_items<T>([a, b, c, d]: [T; BATCH], mut visit: impl FnMut(usize, T)) {
    visit(offset(0), a);
    visit(offset(1), b);
    visit(offset(2), c);
    visit(offset(3), d);
}
