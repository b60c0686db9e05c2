//! Counting keys.

use crate::check::require;
use crate::team::{THREADS, Team};
use crate::worker::{self, is_cpu};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Vector};

/// Up to this many bins, each block counts in shared memory first.
const SHARED_BINS: usize = 4096;
/// Two cores do not fight over counts that lie this far apart.
const WORDS_APART: usize = 32;

/// Sets `counts[k]` to the number of `keys` that equal `k`. Keys past the last bin are skipped.
///
/// There are fewer than 2³² keys, and fewer than 2³² bins.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (keys, mut counts) = (dev.upload(&[2, 0, 2, 9])?, dev.zeros(3)?);
/// choir_kernels::histogram(&dev, &keys, &mut counts)?;
/// assert_eq!(counts.to_vec()?, [1, 0, 2]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn histogram(on: impl Queue, keys: &View<u32>, counts: &mut View<u32>) -> Result<()> {
    let most = keys.len().max(counts.len());
    require(u32::try_from(most).is_ok(), "histogram", format_args!("{most} keys or bins do not fit in 32 bits"))?;
    on.fill(counts, 0)?;
    if is_cpu(&on) {
        return count_on_cpu(on, keys, counts);
    }
    // Each block ends with an atomic for every bin, so there are only enough to fill the device.
    let each = keys.len().div_ceil(8 * on.device().properties().multiprocessors).max(1).next_multiple_of(4096);
    include_kernel!(histogram).grid(keys.len().div_ceil(each)).launch(&on, keys, each, counts)
}

/// Atomics are slow there, so each thread has counts of its own, if it has enough keys to pay for them.
fn count_on_cpu(on: impl Queue, keys: &View<u32>, counts: &mut View<u32>) -> Result<()> {
    let bins = counts.len();
    let blocks = (keys.len() / (4 * bins.max(worker::RUN))).min(on.device().properties().multiprocessors);
    if blocks <= 1 {
        return include_kernel!(histogram_runs).grid(1).launch(on, keys, keys.len(), bins, bins, counts);
    }
    let stride = bins.next_multiple_of(WORDS_APART);
    let mut parts = on.zeros(blocks * stride)?;
    include_kernel!(histogram_runs).grid(blocks).launch(
        &on,
        keys,
        keys.len().div_ceil(blocks),
        bins,
        stride,
        &mut parts,
    )?;
    include_kernel!(add_histograms).launch(&on, &parts, blocks, stride, counts)
}

#[kernel(block = 1, targets(cpu))]
fn histogram_runs(keys: &[u32], each: usize, bins: usize, stride: usize, parts: Scatter<u32>) {
    let start = gpu::block_idx().x * stride;
    let counts = parts.slice(start..start + bins);
    for bin in worker::part(keys, each).iter().map(|&key| key as usize).filter(|&bin| bin < bins) {
        counts.store(bin, counts.load(bin) + 1);
    }
}

#[kernel(targets(cpu))]
fn add_histograms(parts: &[u32], count: usize, stride: usize, counts: Out<u32>) {
    for (bin, total) in counts {
        *total = (0..count).map(|part| parts[part * stride + bin]).sum();
    }
}

#[kernel(block = THREADS, targets(nvidia, amd))]
fn histogram(keys: &[u32], each: usize, counts: Scatter<u32>) {
    let Some(team) = Team::block() else { return };
    let (keys, bins) = (team.part(keys, each), counts.len());
    if bins > SHARED_BINS {
        return for_keys_below(team, keys, bins, |key| _ = counts.fetch_add(key, 1));
    }
    let local = shared!([u32; SHARED_BINS]);
    (team.rank..bins).step_by(team.size).for_each(|bin| local.store(bin, 0));
    team.barrier();
    for_keys_below(team, keys, bins, |key| _ = local.fetch_add(key, 1));
    team.barrier();
    for bin in (team.rank..bins).step_by(team.size).filter(|&bin| local.load(bin) != 0) {
        counts.fetch_add(bin, local.load(bin));
    }
}

fn for_keys_below(team: Team, keys: &[u32], limit: usize, visit: impl Fn(usize)) {
    let (head, body, tail) = Vector::<u32, 4>::split(keys);
    let visit = |&key: &u32| {
        if (key as usize) < limit {
            visit(key as usize);
        }
    };
    team.for_batches(body, Vector::splat(u32::MAX), |_, batch| batch.iter().for_each(|it| it.iter().for_each(visit)));
    if team.rank == 0 {
        head.iter().chain(tail).for_each(visit);
    }
}
