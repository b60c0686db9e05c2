//! What one thread of the CPU does to keys that are in their [order's](crate::word::Order) code.

use choir_rt::{Scatter, Shared, shared};
use core::ops::Range;

/// A digit's counters fit the first cache up to this many bits.
pub const WIDEST: u32 = 11;
const MOST_DIGITS: usize = 1 << WIDEST;
/// Up to this many keys are sorted by insertion alone.
const FEW: usize = 32;
/// Keys are mostly told apart by this many bits more than it takes to number them.
const SPARE_BITS: u32 = 6;
/// The keys whose places are found before any is moved.
const BATCH: usize = 64;

/// Keys, and their values or none.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub keys: Scatter<'a, u32>,
    pub values: Scatter<'a, u32>,
}

impl Run<'_> {
    pub fn slice(self, range: Range<usize>) -> Self {
        let values = if self.values.is_empty() { self.values } else { self.values.slice(range.clone()) };
        Self { keys: self.keys.slice(range), values }
    }
}

#[derive(Clone, Copy)]
pub struct Digit {
    pub shift: u32,
    pub bits: u32,
}

impl Digit {
    pub fn values(self) -> usize {
        (1 << self.bits).min(MOST_DIGITS)
    }

    fn of(self, code: u32) -> usize {
        (code >> self.shift) as usize & ((self.values() - 1) % MOST_DIGITS)
    }
}

pub fn counters() -> Shared<'static, u32> {
    shared!([u32; MOST_DIGITS])
}

/// Sets the [`counters`] to the number of each digit among `len` codes.
pub fn count(len: usize, code: impl Fn(usize) -> u32, digit: Digit) {
    let counters = counters();
    (0..digit.values()).for_each(|bin| counters.store(bin, 0));
    for bin in (0..len).map(|index| digit.of(code(index))) {
        counters.store(bin, counters.load(bin) + 1);
    }
}

/// Moves `len` codes and values to the places that the [`counters`] give, and advances those.
pub fn distribute(len: usize, code: impl Fn(usize) -> u32, value: impl Fn(usize) -> u32, digit: Digit, to: Run<'_>) {
    // In one loop, each load of a counter would wait for the address of the last key's store, which takes twice as long.
    let (counters, places) = (counters(), shared!([u32; BATCH]));
    for start in (0..len).step_by(BATCH) {
        let batch = 0..BATCH.min(len - start);
        for index in batch.clone() {
            let bin = digit.of(code(start + index));
            let place = counters.load(bin);
            counters.store(bin, place + 1);
            places.store(index, place);
        }
        batch.clone().for_each(|index| to.keys.store(places.load(index) as usize, code(start + index)));
        if !to.values.is_empty() {
            batch.for_each(|index| to.values.store(places.load(index) as usize, value(start + index)));
        }
    }
}

/// Sorts `from`, and gives the one of the two runs that has the result.
///
/// Passes over the highest bits that differ mostly leave little for an insertion sort to do. If that runs long, the
/// passes are made again, over all such bits.
pub fn sort<'a>(mut from: Run<'a>, mut to: Run<'a>) -> Run<'a> {
    let len = from.keys.len();
    if len <= FEW {
        insert(from, usize::MAX);
        return from;
    }
    let first = from.keys.load(0);
    let differing = (0..len).fold(0, |bits, index| bits | from.keys.load(index) ^ first);
    if differing == 0 {
        return from;
    }
    let (lowest, end) = (differing.trailing_zeros(), differing.ilog2() + 1);
    let widest = len.ilog2().min(WIDEST);
    let wanted = len.ilog2() + SPARE_BITS;
    // Counters cost next to nothing while there are eight keys to each.
    let free = wanted.div_ceil(widest) * (len.ilog2() - 3).min(WIDEST);
    let mut span = wanted.max(free).min(end - lowest);
    loop {
        let bits = span.div_ceil(span.div_ceil(widest));
        for shift in (end - span..end).step_by(bits as usize) {
            pass(from, to, Digit { shift, bits });
            (from, to) = (to, from);
        }
        if span == end - lowest || insert(from, 2 * len) {
            return from;
        }
        span = end - lowest;
    }
}

fn pass(from: Run<'_>, to: Run<'_>, digit: Digit) {
    let (len, counters) = (from.keys.len(), counters());
    count(len, |index| from.keys.load(index), digit);
    let mut next = 0;
    for bin in 0..digit.values() {
        let count = counters.load(bin);
        counters.store(bin, next);
        next += count;
    }
    distribute(len, |index| from.keys.load(index), |index| from.values.load(index), digit, to);
}

/// An insertion sort, which tells whether it finished in about this many `moves`. Equal keys keep their order anyway.
fn insert(Run { keys, values }: Run<'_>, mut moves: usize) -> bool {
    for index in 1..keys.len() {
        let key = keys.load(index);
        if keys.load(index - 1) <= key {
            continue;
        }
        let value = (!values.is_empty()).then(|| values.load(index));
        let mut place = index;
        while place > 0 && keys.load(place - 1) > key {
            keys.store(place, keys.load(place - 1));
            value.inspect(|_| values.store(place, values.load(place - 1)));
            place -= 1;
        }
        keys.store(place, key);
        value.inspect(|&value| values.store(place, value));
        let Some(left) = moves.checked_sub(index - place) else { return false };
        moves = left;
    }
    true
}
