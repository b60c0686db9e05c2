//! Reductions by a closure. Each block reduces a range, and the last one to finish reduces their results.

use crate::check::require;
use bytemuck::Pod;
use choir_rt::gpu::{Ordering, Scope};
use choir_rt::prelude::*;
use choir_rt::{Backend, Buffer, Captures, Closure, KernelArgs, Queue, Result};

/// A GPU's block reduces this many results with a few loads for each thread.
const MOST_RANGES: usize = 1024;
/// The fewest elements that are worth a block.
const GRAIN: usize = 8192;
const MOST_THREADS: usize = 256;
/// What a block may take of the shared memory that every device has.
const SHARED_BYTES: usize = 32 << 10;
/// The CPU keeps this many totals apart, so that they fill its vectors.
const CPU_TOTALS: usize = 32;

/// Writes to `total`, which has one element, all of `input` combined into one value, in one launch.
///
/// `combine` must be associative and commutative, up to rounding, and `identity` must leave any value as it is. The order
/// is the same in every run for one device and length.
///
/// ```no_run
/// # use choir_rt::closure;
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut least = dev.zeros(1)?;
/// choir_kernels::reduce(&dev, &dev.upload(&[4, 2, 7])?, &mut least, i32::MAX, closure!(|a, b| a.min(b)))?;
/// assert_eq!(least.to_vec()?, [2]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn reduce<T: DeviceCopy + Pod>(
    on: impl Queue,
    input: &View<T>,
    total: &mut View<T>,
    identity: T,
    combine: Closure<impl Fn(T, T) -> T, impl Captures>,
) -> Result<()> {
    let mut plan = Plan::new("reduce", &on, input.len(), total.len())?;
    let kernel = include_kernel!(reduce_elements).grid(plan.results.len()).block(plan.threads);
    kernel.launch(&on, input, plan.arguments(total, identity), combine)
}

/// As [`reduce`], on `f(x)` for each `x` of `input`. Those are never stored.
pub fn map_reduce<S: DeviceCopy, T: DeviceCopy + Pod>(
    on: impl Queue,
    input: &View<S>,
    total: &mut View<T>,
    f: Closure<impl Fn(S) -> T, impl Captures>,
    identity: T,
    combine: Closure<impl Fn(T, T) -> T, impl Captures>,
) -> Result<()> {
    let mut plan = Plan::new("map_reduce", &on, input.len(), total.len())?;
    let kernel = include_kernel!(reduce_mapped).grid(plan.results.len()).block(plan.threads);
    kernel.launch(&on, input, plan.arguments(total, identity), f, combine)
}

struct Plan<T> {
    /// A power of two.
    threads: usize,
    each: usize,
    results: Buffer<T>,
    finished: Buffer<u32>,
}

impl<T: DeviceCopy + Pod> Plan<T> {
    fn new(function: &str, on: &impl Queue, len: usize, totals: usize) -> Result<Self> {
        require(totals == 1, function, format_args!("the total must have one element, but has {totals}"))?;
        let is_cpu = on.device().backend() == Backend::Cpu;
        let fitting = (SHARED_BYTES / size_of::<T>().max(1)).clamp(1, MOST_THREADS);
        let threads = if is_cpu { 1 } else { 1 << fitting.ilog2() };
        let each = len.div_ceil(MOST_RANGES).max(1).next_multiple_of(GRAIN);
        Ok(Self { threads, each, results: on.zeros(len.div_ceil(each).max(1))?, finished: on.zeros(1)? })
    }

    fn arguments<'a>(&'a mut self, total: &'a mut View<T>, identity: T) -> ReductionArgs<'a, T> {
        let Self { threads, each, results, finished } = self;
        ReductionArgs { each: *each, identity, partial: *threads, results, finished, total }
    }
}

#[derive(KernelArgs)]
struct Reduction<'a, T: DeviceCopy + Pod> {
    /// The length of a block's range.
    each: usize,
    identity: T,
    /// One for each thread.
    partial: Shared<'a, T>,
    /// One for each block.
    results: Scatter<'a, T>,
    finished: Scatter<'a, u32>,
    total: Scatter<'a, T>,
}

#[kernel]
fn reduce_elements<T: Pod>(input: &[T], reduction: Reduction<T>, combine: impl Fn(T, T) -> T) {
    reduction.run(input, |value| value, combine);
}

#[kernel]
fn reduce_mapped<S, T: Pod>(input: &[S], reduction: Reduction<T>, f: impl Fn(S) -> T, combine: impl Fn(T, T) -> T) {
    reduction.run(input, f, combine);
}

impl<T: DeviceCopy + Pod> Reduction<'_, T> {
    fn run<S: Copy>(&self, input: &[S], f: impl Fn(S) -> T, combine: impl Fn(T, T) -> T) {
        let (rank, block) = (gpu::thread_idx().x, gpu::block_idx().x);
        let start = input.len().min(block * self.each);
        let range = &input[start..input.len().min(start + self.each)];
        let own = if gpu::target::is_cpu() {
            self.in_lanes(range, f, &combine)
        } else {
            self.strided(range.len(), |index| f(range[index]), &combine)
        };
        let result = self.across_block(own, &combine);

        let is_last = shared!([u32; 1]);
        if rank == 0 {
            self.results.store(block, result);
            let before = self.finished.atomic(0).ordering(Ordering::AcqRel).fetch_add(1);
            is_last.store(0, u32::from(before as usize + 1 == self.results.len()));
        }
        gpu::barrier();
        if is_last.load(0) != 0 {
            gpu::fence(Ordering::Acquire, Scope::Device);
            let own = self.strided(self.results.len(), |index| self.results.load(index), &combine);
            let total = self.across_block(own, &combine);
            if rank == 0 {
                self.total.store(0, total);
            }
        }
    }

    /// This thread's share of `len` values.
    fn strided(&self, len: usize, value: impl Fn(usize) -> T, combine: impl Fn(T, T) -> T) -> T {
        let (mut total, mut index) = (self.identity, gpu::thread_idx().x);
        while index < len {
            total = combine(total, value(index));
            index += gpu::block_dim().x;
        }
        total
    }

    /// All of `range`, for a block of one thread.
    fn in_lanes<S: Copy>(&self, range: &[S], f: impl Fn(S) -> T, combine: impl Fn(T, T) -> T) -> T {
        let (chunks, rest) = range.as_chunks::<CPU_TOTALS>();
        let mut totals = [self.identity; CPU_TOTALS];
        for chunk in chunks {
            for lane in 0..CPU_TOTALS {
                totals[lane] = combine(totals[lane], f(chunk[lane]));
            }
        }
        totals.into_iter().chain(rest.iter().map(|&value| f(value))).fold(self.identity, combine)
    }

    /// Thread 0 gets all the threads' values combined.
    fn across_block(&self, mut own: T, combine: impl Fn(T, T) -> T) -> T {
        let (rank, mut half) = (gpu::thread_idx().x, gpu::block_dim().x / 2);
        while half > 0 {
            if (half..2 * half).contains(&rank) {
                self.partial.store(rank, own);
            }
            gpu::barrier();
            if rank < half {
                own = combine(own, self.partial.load(rank + half));
            }
            half /= 2;
        }
        own
    }
}
