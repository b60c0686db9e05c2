//! How the kernels that are shaped for the CPU divide their work. Each block is one thread, which takes a long run.

use choir_rt::{Backend, Queue, gpu};
use core::ops::Range;

/// The elements of a run. They take some microseconds, and fit the second cache.
pub const RUN: usize = 1 << 14;

pub fn is_cpu(on: &impl Queue) -> bool {
    on.device().backend() == Backend::Cpu
}

/// The rows that make up a run.
pub fn rows_in_run(columns: usize) -> usize {
    (RUN / columns.max(1)).max(1)
}

/// This block's `each` of `count` things: fewer at the end, and none past it.
pub fn share(count: usize, each: usize) -> Range<usize> {
    let start = (gpu::block_idx().x * each).min(count);
    start..start + each.min(count - start)
}

/// This block's `each` elements of `all`.
pub fn part<T>(all: &[T], each: usize) -> &[T] {
    &all[share(all.len(), each)]
}
