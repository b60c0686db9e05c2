//! All threads split the keys into buckets by their highest bits that differ. One thread then sorts each, in its cache.

use super::Items;
use super::passes::{self, Digit, Run, WIDEST};
use crate::scan::exclusive_scan;
use crate::word::Order;
use crate::worker;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};

/// The keys that a block splits. One thread sorts as many with no split.
const RUN: usize = 1 << 16;
/// A split aims at buckets of 2 to this power.
const BUCKET_BITS: u32 = 9;

pub fn launch(on: impl Queue, order: Order, items: Items<'_>, spare: Items<'_>) -> Result<()> {
    let len = items.keys.len();
    let sort = |blocks: usize, starts: &View<u32>, items: Items<'_>, spare: Items<'_>| {
        let kernel = include_kernel!(sort_buckets).grid(blocks);
        kernel.launch(&on, order, starts, items.keys, items.values, spare.keys, spare.values)
    };
    if len <= RUN {
        return sort(1, &on.zeros(0)?, items, spare);
    }
    let runs = len.div_ceil(RUN);
    let bits = (len.ilog2() - BUCKET_BITS).min(WIDEST);
    let (mut differing, mut counts, mut starts) = (on.zeros(1)?, on.zeros(runs << bits)?, on.zeros(runs << bits)?);
    include_kernel!(find_differing_bits).grid(runs).launch(&on, order, items.keys, &mut differing)?;
    include_kernel!(count_buckets).grid(runs).launch(&on, order, bits, &differing, items.keys, &mut counts)?;
    exclusive_scan(&on, &counts, &mut starts)?;
    let kernel = include_kernel!(fill_buckets).grid(runs);
    kernel.launch(&on, order, bits, &differing, &starts, items.keys, items.values, spare.keys, spare.values)?;
    sort(len.div_ceil(worker::RUN), &starts, items, spare)
}

#[kernel(block = 1, targets(cpu))]
fn find_differing_bits(order: Order, keys: &[u32], differing: Scatter<u32>) {
    let first = order.encode(keys[0]);
    differing.fetch_or(0, worker::part(keys, RUN).iter().fold(0, |bits, &key| bits | order.encode(key) ^ first));
}

fn highest_digit(differing: u32, bits: u32) -> Digit {
    Digit { shift: (u32::BITS - differing.leading_zeros()).saturating_sub(bits), bits }
}

/// `counts` has a row for each bucket and a column for each run, so its scan gives where each run's keys go.
#[kernel(block = 1, targets(cpu))]
fn count_buckets(order: Order, bits: u32, differing: &u32, keys: &[u32], counts: Scatter<u32>) {
    let (keys, digit) = (worker::part(keys, RUN), highest_digit(*differing, bits));
    passes::count(keys.len(), |index| order.encode(keys[index]), digit);
    for bucket in 0..digit.values() {
        counts.store(bucket * gpu::grid_dim().x + gpu::block_idx().x, passes::counters().load(bucket));
    }
}

#[kernel(block = 1, targets(cpu))]
#[allow(clippy::too_many_arguments, reason = "each buffer is a parameter")]
fn fill_buckets(
    order: Order,
    bits: u32,
    differing: &u32,
    starts: &[u32],
    keys: &[u32],
    values: &[u32],
    spare_keys: Scatter<u32>,
    spare_values: Scatter<u32>,
) {
    let (keys, values) = (worker::part(keys, RUN), worker::part(values, RUN));
    let digit = highest_digit(*differing, bits);
    for bucket in 0..digit.values() {
        passes::counters().store(bucket, starts[bucket * gpu::grid_dim().x + gpu::block_idx().x]);
    }
    let spare = Run { keys: spare_keys, values: spare_values };
    passes::distribute(keys.len(), |index| order.encode(keys[index]), |index| values[index], digit, spare);
}

/// With no `starts`, there has been no split.
#[kernel(block = 1, targets(cpu))]
fn sort_buckets(
    order: Order,
    starts: &[u32],
    keys: Scatter<u32>,
    values: Scatter<u32>,
    spare_keys: Scatter<u32>,
    spare_values: Scatter<u32>,
) {
    let (home, spare) = (Run { keys, values }, Run { keys: spare_keys, values: spare_values });
    let len = keys.len();
    if starts.is_empty() {
        (0..len).for_each(|index| keys.store(index, order.encode(keys.load(index))));
    }
    let (from, to) = if starts.is_empty() { (home, spare) } else { (spare, home) };
    let runs = len.div_ceil(RUN);
    let start_of =
        |bucket: usize| starts.get(bucket * runs).map_or(if bucket == 0 { 0 } else { len }, |&it| it as usize);
    // Buckets differ in size, so a block takes those that start in its share of the keys.
    let share = worker::share(len, worker::RUN);
    let mut bucket = 0;
    for step in (0..=WIDEST).rev().map(|bit| 1 << bit) {
        bucket += if start_of(bucket + step - 1) < share.start { step } else { 0 };
    }
    while start_of(bucket) < share.end {
        let range = start_of(bucket)..start_of(bucket + 1);
        finish(order, passes::sort(from.slice(range.clone()), to.slice(range.clone())), home.slice(range));
        bucket += 1;
    }
}

/// `sorted` may be `home` itself.
fn finish(order: Order, sorted: Run<'_>, home: Run<'_>) {
    let len = home.keys.len();
    if sorted.keys.as_ptr() == home.keys.as_ptr() {
        return (0..len).for_each(|index| home.keys.store(index, order.decode(home.keys.load(index))));
    }
    (0..len).for_each(|index| home.keys.store(index, order.decode(sorted.keys.load(index))));
    (0..home.values.len()).for_each(|index| home.values.store(index, sorted.values.load(index)));
}
