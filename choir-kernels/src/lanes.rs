//! Reductions on the CPU. A compiler may not reorder floats, so these keep partial results side by side, in vectors.

use crate::float::Float;
use core::array::from_fn;

/// Enough vectors to hide the time that an addition takes.
pub const LANES: usize = 32;

/// Combines `term` of each element of `count` chunks, of which `start` must change nothing.
pub fn fold(
    count: usize,
    chunk: impl Fn(usize) -> [f32; LANES],
    start: f32,
    term: impl Fn(f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let mut partials = [start; LANES];
    for index in 0..count {
        let values = chunk(index);
        partials = from_fn(|lane| combine(partials[lane], term(values[lane])));
    }
    let eight: [f32; 8] = from_fn(|lane| {
        combine(combine(partials[lane], partials[lane + 8]), combine(partials[lane + 16], partials[lane + 24]))
    });
    let four: [f32; 4] = from_fn(|lane| combine(eight[lane], eight[lane + 4]));
    combine(combine(four[0], four[2]), combine(four[1], four[3]))
}

fn fold_slice<T: Float>(values: &[T], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let most = fold(chunks.len(), |index| from_fn(|lane| chunks[index][lane].widen()), start, |x| x, &combine);
    rest.iter().fold(most, |total, value| combine(total, value.widen()))
}

/// The greater, or `peak` if `value` is a NaN. That is one instruction, where `f32::max` takes three.
pub fn higher(peak: f32, value: f32) -> f32 {
    if value > peak { value } else { peak }
}

pub fn sum<T: Float>(values: &[T]) -> f32 {
    fold_slice(values, 0.0, |a, b| a + b)
}

/// The greatest value that is no NaN, or negative infinity.
pub fn peak<T: Float>(values: &[T]) -> f32 {
    fold_slice(values, f32::NEG_INFINITY, higher)
}
