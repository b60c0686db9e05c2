//! One launch counts all four bytes of every key, and then one launch for each byte moves the keys, from the lowest.
//!
//! A block takes the next tile from a counter, so each earlier tile has a block that has started. It sorts the tile in
//! shared memory, and learns from those tiles' statuses how many keys of each digit come before its own.

use super::Items;
use crate::team::{self, Team, for_items};
use crate::word::Order;
use choir_rt::gpu::{block, combine::Add, warp};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Vector};
use core::array::from_fn;

const DIGITS: usize = 256;
const PASSES: usize = 4;
const THREADS: usize = 512;
const KEYS_PER_THREAD: usize = 16;
const TILE: usize = KEYS_PER_THREAD * THREADS;

/// A status is zero at first, then this plus the tile's count of a digit...
const COUNT: u32 = 1;
/// ...and then this plus the count in all tiles up to it, if that fits.
const PREFIX: u32 = COUNT + TILE as u32 + 1;

pub fn launch<'a>(on: impl Queue, order: Order, mut from: Items<'a>, mut to: Items<'a>) -> Result<()> {
    let len = from.keys.len();
    let tiles = len.div_ceil(TILE);
    // The histograms, and a board for each pass: a row of statuses for each tile, with the counter in the last's.
    let mut scratch = on.zeros(PASSES * DIGITS * (1 + tiles))?;
    let (histograms, boards) = scratch.split_at_mut(PASSES * DIGITS)?;
    // Each block ends with an atomic for every bin, so there are only enough to fill the device.
    let each = len.div_ceil(4 * on.device().properties().multiprocessors).next_multiple_of(2 * TILE);
    include_kernel!(count_bytes).grid(len.div_ceil(each)).launch(&on, order, from.keys, each, histograms)?;
    for pass in 0..PASSES {
        let digit = Digit { order, shift: 8 * pass as u32 };
        let histogram = histograms.slice(pass * DIGITS..(pass + 1) * DIGITS)?;
        let board = boards.slice_mut(pass * tiles * DIGITS..(pass + 1) * tiles * DIGITS)?;
        if from.values.is_empty() {
            include_kernel!(move_keys).grid(tiles).launch(&on, digit, histogram, board, from.keys, to.keys)?;
        } else {
            let kernel = include_kernel!(move_pairs).grid(tiles);
            kernel.launch(&on, digit, histogram, board, from.keys, from.values, to.keys, to.values)?;
        }
        (from, to) = (to, from);
    }
    Ok(())
}

#[kernel(block = team::THREADS, targets(nvidia, amd))]
fn count_bytes(order: Order, keys: &[u32], each: usize, histograms: Scatter<u32>) {
    let Some(team) = Team::block() else { return };
    let local = shared!([u32; PASSES * DIGITS]);
    let bins = || (team.rank..PASSES * DIGITS).step_by(team.size);
    bins().for_each(|bin| local.store(bin, 0));
    team.barrier();
    let count = |&key: &u32| {
        for (pass, byte) in order.encode(key).to_le_bytes().into_iter().enumerate() {
            local.fetch_add(pass * DIGITS + usize::from(byte), 1);
        }
    };
    let (head, body, tail) = Vector::<u32, 4>::split(team.part(keys, each));
    team.for_batches(body, Vector::splat(0), |start, batch| {
        for_items(batch, |offset, keys| {
            if start + offset < body.len() {
                keys.iter().for_each(count);
            }
        });
    });
    if team.rank == 0 {
        head.iter().chain(tail).for_each(count);
    }
    team.barrier();
    bins().for_each(|bin| _ = histograms.fetch_add(bin, local.load(bin)));
}

/// The byte that a pass sorts by.
#[derive(Clone, Copy, DeviceCopy)]
struct Digit {
    order: Order,
    shift: u32,
}

impl Digit {
    fn of(self, code: u32) -> usize {
        (code >> self.shift) as usize % DIGITS
    }
}

#[kernel(block = THREADS, min_blocks = 2, targets(nvidia, amd))]
fn move_keys(digit: Digit, histogram: &[u32], board: Scatter<u32>, keys: &[u32], moved_keys: Scatter<u32>) {
    move_tile(digit, histogram, board, keys, moved_keys, None);
}

#[kernel(block = THREADS, targets(nvidia, amd))]
fn move_pairs(
    digit: Digit,
    histogram: &[u32],
    board: Scatter<u32>,
    keys: &[u32],
    values: &[u32],
    moved_keys: Scatter<u32>,
    moved_values: Scatter<u32>,
) {
    move_tile(digit, histogram, board, keys, moved_keys, Some((values, moved_values)));
}

fn move_tile(
    digit: Digit,
    histogram: &[u32],
    board: Scatter<u32>,
    keys: &[u32],
    moved_keys: Scatter<u32>,
    values: Option<(&[u32], Scatter<u32>)>,
) {
    let (sorted, distances, ticket) = (shared!([u32; TILE]), shared!([u32; DIGITS]), shared!([u32; 1]));
    // Until the tile is sorted, its first half has each warp's counters, and its second each key's rank in its warp.
    let ranks = sorted.slice(TILE / 2..TILE).cast::<u16>();
    let thread = gpu::thread_idx().x;
    let warps = THREADS / warp::size();
    (thread..warps * DIGITS).step_by(THREADS).for_each(|counter| sorted.store(counter, 0));
    if thread == 0 && !board.is_empty() {
        ticket.store(0, board.fetch_add(board.len() - 1, 1));
    }
    gpu::barrier();
    let tile = ticket.load(0) as usize;
    let own_part = |all: &'_ [u32]| (tile * TILE).min(all.len())..((tile + 1) * TILE).min(all.len());
    let keys = &keys[own_part(keys)];

    // Each warp takes a run of the tile. A short tile is filled up with keys that sort last.
    let source = |step: usize| (thread / warp::size() * KEYS_PER_THREAD + step) * warp::size() + thread % warp::size();
    let padding = digit.order.decode(u32::MAX);
    let own: [u32; KEYS_PER_THREAD] = from_fn(|step| keys.get(source(step)).copied().unwrap_or(padding));
    let own = own.map(|key| digit.order.encode(key));
    let counter_of = |code| thread / warp::size() * DIGITS + digit.of(code);
    for (step, &code) in own.iter().enumerate() {
        gpu::unroll();
        ranks.store(step * THREADS + thread, rank_in_warp(sorted, counter_of(code), digit.of(code) as u32) as u16);
    }
    gpu::barrier();

    // From here each of the first threads looks after a digit.
    let has_digit = thread < DIGITS;
    let counters = || (0..warps).map(|warp| warp * DIGITS + thread);
    let count: u32 = if has_digit { counters().map(|counter| sorted.load(counter)).sum() } else { 0 };
    let statuses = Statuses { board, tile, digit: thread };
    if has_digit {
        statuses.publish(COUNT + count);
    }
    let overall = histogram.get(thread).copied().unwrap_or(0);
    let lower = block::exclusive_scan(Add, u64::from(overall) << 32 | u64::from(count));
    let (first_overall, first_in_tile) = ((lower >> 32) as u32, lower as u32);
    if has_digit {
        let mut next = first_in_tile;
        for counter in counters() {
            let count = sorted.load(counter);
            sorted.store(counter, next);
            next += count;
        }
    }
    gpu::barrier();
    let places: [u32; KEYS_PER_THREAD] =
        from_fn(|step| sorted.load(counter_of(own[step])) + u32::from(ranks.load(step * THREADS + thread)));
    gpu::barrier();

    // Going through shared memory turns the scattered writes into runs.
    let spread = |own: [u32; KEYS_PER_THREAD]| {
        (0..KEYS_PER_THREAD).for_each(|step| sorted.store(places[step] as usize % TILE, own[step]));
    };
    spread(own);
    if has_digit {
        distances.store(thread, (first_overall + statuses.look_back(count)).wrapping_sub(first_in_tile));
    }
    gpu::barrier();
    let targets: [u32; KEYS_PER_THREAD] = from_fn(|step| {
        let place = step * THREADS + thread;
        let code = sorted.load(place);
        let target = distances.load(digit.of(code)).wrapping_add(place as u32);
        if place < keys.len() {
            moved_keys.store(target as usize, digit.order.decode(code));
        }
        target
    });
    if let Some((values, moved_values)) = values {
        let values = &values[own_part(values)];
        let own = from_fn(|step| values.get(source(step)).copied().unwrap_or(0));
        gpu::barrier();
        spread(own);
        gpu::barrier();
        for (step, &target) in targets.iter().enumerate() {
            let place = step * THREADS + thread;
            if place < keys.len() {
                moved_values.store(target as usize, sorted.load(place));
            }
        }
    }
}

/// How many keys of this digit the warp has had before this lane's. The whole warp calls it.
fn rank_in_warp(counters: Shared<u32>, counter: usize, digit: u32) -> u32 {
    let lanes = u64::MAX >> (64 - warp::size());
    let unlike = (0..DIGITS.ilog2()).fold(0, |unlike, bit| {
        gpu::unroll();
        let own = (digit << (31 - bit)) as i32;
        unlike | warp::ballot(own < 0) ^ (own >> 31) as u64
    });
    let alike = !unlike & lanes;
    let below = (alike & ((1 << warp::lane()) - 1)).count_ones();
    let last = if warp::size() == 32 { (alike as u32 | 1).ilog2() } else { (alike | 1).ilog2() } as usize;
    let earlier = if warp::lane() == last { counters.fetch_add(counter, below + 1) } else { 0 };
    warp::shuffle(earlier, last) + below
}

/// The statuses of one digit, as one tile sees them.
#[derive(Clone, Copy)]
struct Statuses<'a> {
    board: Scatter<'a, u32>,
    tile: usize,
    digit: usize,
}

impl Statuses<'_> {
    fn publish(self, status: u32) {
        // No tile looks at the last.
        if (self.tile + 1) * DIGITS < self.board.len() {
            self.board.atomic_store(self.tile * DIGITS + self.digit, status);
        }
    }

    /// The keys of the digit in earlier tiles. It waits only for other blocks, so lanes may leave the loop together.
    fn look_back(self, count: u32) -> u32 {
        let (mut before, mut uncounted) = (0, self.tile);
        while uncounted > 0 {
            match self.board.atomic_load((uncounted - 1) * DIGITS + self.digit) {
                0 => {}
                status @ PREFIX.. => (before, uncounted) = (before + (status - PREFIX), 0),
                status => (before, uncounted) = (before + (status - COUNT), uncounted - 1),
            }
        }
        if let Some(status) = before.wrapping_add(count).checked_add(PREFIX) {
            self.publish(status);
        }
        before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An emulator finishes each block before the next starts, so this board is made up: the last tile's two
    /// neighbours have only counted.
    #[test]
    fn a_tile_looks_back_past_counts() {
        let dev = Device::best().unwrap();
        if crate::worker::is_cpu(&dev) {
            return choir_skip::skip("this needs a GPU or an emulator");
        }
        let statuses = [0, PREFIX + 100, COUNT + 20, COUNT + 3, 4];
        let mut board = dev.upload(&statuses.map(|status| [status; DIGITS])).unwrap();
        let keys = dev.filled(4 * TILE + 1, 9).unwrap();
        let mut moved = dev.zeros(keys.len()).unwrap();
        let digit = Digit { order: Order::of::<u32>(), shift: 0 };
        let (histogram, board) = (dev.filled(DIGITS, 1000).unwrap(), board.as_flattened_mut().unwrap());
        let kernel = include_kernel!(move_keys).grid(1);
        kernel.launch(&dev, digit, &histogram, board, &keys, &mut moved).unwrap();
        assert_eq!(moved.to_vec().unwrap().iter().position(|&key| key == 9), Some(9123));
    }
}
