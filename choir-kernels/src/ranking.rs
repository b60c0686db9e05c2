//! The order of a row's elements: the greater first, then the earlier, and NaNs last. The two zeros are equal.

use crate::float::{Float, Pack};
use crate::lanes::{self, LANES};
use crate::team::{Team, for_items};

/// The elements whose peak the CPU finds at a time. Only the best such piece is searched.
const PIECE: usize = 1024;

/// An element and its index, as a number that is greater for one that comes first. No element's is zero.
pub type Contender = u64;

/// `index` is below `u32::MAX`.
pub fn contender(value: f32, index: usize) -> Contender {
    // Adding zero makes the two zeros equal.
    let bits = (value + 0.0).to_bits();
    let ordered = if value.is_nan() { 0 } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) };
    u64::from(ordered) << 32 | u64::from(!(index as u32))
}

pub fn index_of(contender: Contender) -> usize {
    !(contender as u32) as usize
}

pub fn value_of(contender: Contender) -> f32 {
    let ordered = (contender >> 32) as u32;
    f32::from_bits(ordered ^ ((!ordered as i32 >> 31) as u32 | 1 << 31))
}

/// The first of `values`, or negative infinity at index 0 if nothing exceeds that. One thread of the CPU calls it.
pub fn best_alone<T: Float>(values: &[T]) -> Contender {
    let mut best = f32::NEG_INFINITY;
    let mut best_start = values.len();
    for (index, piece) in values.chunks(PIECE).enumerate() {
        let peak = lanes::peak(piece);
        if peak > best {
            best = peak;
            best_start = index * PIECE;
        }
    }
    let rest = &values[best_start..];
    let is_best = |value: &T| value.widen() == best;
    // A count has no early exit, so it runs in vectors.
    let lacks_best = |chunk: &&[T; LANES]| chunk.iter().map(|value| u32::from(is_best(value))).sum::<u32>() == 0;
    let passed = LANES * rest.as_chunks().0.iter().take_while(lacks_best).count();
    contender(best, rest[passed..].iter().position(is_best).map_or(0, |place| best_start + passed + place))
}

/// As [`best_alone`], for one member's part of `values`. The greatest of the members' results is the team's.
pub fn best_of_member<T: Float>(team: Team, values: &[T]) -> Contender {
    let (head, body, tail) = T::split(values);
    // The loop tracks only the best pack. Its lane is found afterwards.
    let (mut best, mut best_pack) = (f32::NEG_INFINITY, usize::MAX);
    team.for_batches(body, Pack::from_fn(|_| f32::NEG_INFINITY), |start, batch| {
        for_items(batch, |offset, pack| {
            let greatest = pack.fold(|x| x, f32::max);
            if greatest > best {
                (best, best_pack) = (greatest, start + offset);
            }
        });
    });
    let mut winner = contender(f32::NEG_INFINITY, 0);
    let mut consider = |value: f32, index| winner = winner.max(contender(value, index));
    if let Some(pack) = body.get(best_pack).copied() {
        (0..T::Wide::LANES).for_each(|lane| consider(pack.get(lane), head.len() + best_pack * T::Wide::LANES + lane));
    }
    if team.rank == 0 {
        (0..head.len()).chain(values.len() - tail.len()..values.len()).for_each(|at| consider(values[at].widen(), at));
    }
    winner
}
