//! Reductions of a whole view. Each block reduces a range, and then one block reduces their results.

use crate::check::require;
use crate::float::{Float, Pack, with_float};
use crate::lanes;
use crate::ranking::{Contender, best_alone, best_of_member, index_of};
use crate::team::{BATCH, THREADS, Team, for_items};
use crate::worker::{self, is_cpu};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use half::{bf16, f16};

/// One block reduces this many results in a few batches.
const MOST_RANGES: usize = 8192;
/// Each range ends in a reduction, so there are only enough to keep the device evenly busy.
const RANGES_PER_MULTIPROCESSOR: usize = 32;
/// Elements that fill a batch of any type, and start on a line of the cache.
const GRAIN: usize = THREADS * BATCH * 8;
/// A core reads this many in less time than it takes to call on another.
const CPU_GRAIN: usize = 1 << 18;
/// The CPU adds this many in `f32`, so that no partial sum grows long.
const PIECE: usize = 4096;

/// The number of ranges, which is never zero, and their length.
fn ranges(on: &impl Queue, len: usize) -> (usize, usize) {
    // On the CPU the order of a sum does not depend on the number of threads.
    let filling = RANGES_PER_MULTIPROCESSOR * on.device().properties().multiprocessors;
    let (most, grain) = if is_cpu(on) { (MOST_RANGES, CPU_GRAIN) } else { (MOST_RANGES.min(filling), GRAIN) };
    let each = len.div_ceil(most).max(1).next_multiple_of(grain);
    (len.div_ceil(each).max(1), each)
}

/// Writes the sum of `input` to `total`, which has one element.
///
/// It adds in `f32` or better, in an order that is the same in every run for one device, length and alignment.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut total = dev.zeros(1)?;
/// choir_kernels::sum(&dev, &dev.upload(&[1.0f32, 2.0, 4.0])?, &mut total)?;
/// assert_eq!(total.to_vec()?, [7.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn sum<T: Float>(on: impl Queue, input: &View<T>, total: &mut View<f32>) -> Result<()> {
    require(total.len() == 1, "sum", format_args!("the total must have one element, but has {}", total.len()))?;
    let (blocks, _) = ranges(&on, input.len());
    if blocks == 1 {
        return add_ranges(&on, input, total);
    }
    let mut totals = on.zeros(blocks)?;
    add_ranges(&on, input, &mut totals)?;
    add_ranges(&on, &totals, total)
}

/// Writes the total of each range.
fn add_ranges<T: Float>(on: &impl Queue, input: &View<T>, totals: &mut View<f32>) -> Result<()> {
    let (blocks, each) = ranges(on, input.len());
    with_float!(T as E => if is_cpu(on) {
        include_kernel!(sum_runs::<E>).grid(blocks).launch(on, input.cast()?, each, totals)
    } else {
        include_kernel!(sum_ranges::<E>).grid(blocks).launch(on, input.cast()?, each, totals)
    })
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn sum_runs<T: Float>(input: &[T], each: usize, totals: Scatter<f32>) {
    let pieces = worker::part(input, each).chunks(PIECE);
    let total = pieces.fold(0.0, |total, piece| total + f64::from(lanes::sum(piece)));
    totals.store(gpu::block_idx().x, total as f32);
}

#[kernel(block = THREADS, targets(nvidia, amd), instances(<f32>, <f16>, <bf16>))]
fn sum_ranges<T: Float>(input: &[T], each: usize, totals: Scatter<f32>) {
    let Some(team) = Team::block() else { return };
    let (head, body, tail) = T::split(team.part(input, each));
    let mut total = 0.0;
    team.for_batches(body, Pack::from_fn(|_| 0.0), |_, batch| {
        let [a, b, c, d] = batch.map(|pack| pack.fold(|x| x, |a, b| a + b));
        total += (a + b) + (c + d);
    });
    if team.rank == 0 {
        head.iter().chain(tail).for_each(|value| total += value.widen());
    }
    let total = team.reduce(total, |a, b| a + b);
    if team.rank == 0 {
        totals.store(team.index, total);
    }
}

/// Writes the index of the greatest element of `input` to `index`, which has one element.
///
/// The first of equal elements wins, and NaNs are skipped. If nothing exceeds negative infinity, the index is 0.
/// An empty input is an error.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut index = dev.zeros(1)?;
/// choir_kernels::argmax(&dev, &dev.upload(&[1.0f32, 4.0, 4.0])?, &mut index)?;
/// assert_eq!(index.to_vec()?, [1]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn argmax<T: Float>(on: impl Queue, input: &View<T>, index: &mut View<u64>) -> Result<()> {
    require(index.len() == 1, "argmax", format_args!("the index must have one element, but has {}", index.len()))?;
    require(!input.is_empty(), "argmax", format_args!("the input is empty"))?;
    let (blocks, each) = ranges(&on, input.len());
    let search = |winners: &mut View<u64>| {
        with_float!(T as E => if is_cpu(&on) {
            include_kernel!(argmax_runs::<E>).grid(blocks).launch(&on, input.cast()?, each, winners)
        } else {
            include_kernel!(argmax_ranges::<E>).grid(blocks).launch(&on, input.cast()?, each, winners)
        })
    };
    if blocks == 1 && is_cpu(&on) {
        return search(index);
    }
    let mut winners = on.zeros(blocks)?;
    search(&mut winners)?;
    include_kernel!(argmax_winners).grid(1).launch(&on, &winners, each, index)
}

/// Writes each range's best contender, whose index counts from the start of the range.
#[kernel(block = THREADS, targets(nvidia, amd), instances(<f32>, <f16>, <bf16>))]
fn argmax_ranges<T: Float>(input: &[T], each: usize, winners: Scatter<Contender>) {
    let Some(team) = Team::block() else { return };
    let winner = team.reduce(best_of_member(team, team.part(input, each)), u64::max);
    if team.rank == 0 {
        winners.store(team.index, winner);
    }
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn argmax_runs<T: Float>(input: &[T], each: usize, winners: Scatter<Contender>) {
    let winner = best_alone(worker::part(input, each));
    // With one run, this is the result.
    winners.store(gpu::block_idx().x, if winners.len() == 1 { index_of(winner) as u64 } else { winner });
}

#[kernel(block = THREADS)]
fn argmax_winners(winners: &[u64], each: usize, index: Scatter<u64>) {
    let Some(team) = Team::block() else { return };
    let mut best = 0;
    team.for_batches(winners, 0, |start, batch| {
        for_items(batch, |offset, winner| {
            let range = (start + offset) as u32;
            best = u64::max(best, winner >> 32 << 32 | u64::from(!range));
        });
    });
    let range = index_of(team.reduce(best, u64::max));
    if team.rank == 0 {
        index.store(0, (range * each) as u64 + index_of(winners[range]) as u64);
    }
}
