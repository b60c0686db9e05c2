//! Where a block's sums go: to the output, or to partial results that a second kernel merges.

use super::floats::FloatsMut;
use super::problem::{Problem, Share};
use crate::float::{Float, Kind};
use choir_rt::gpu::fast;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Vector};

/// Four sums, or the header that comes before a partial result's sums: its peak, and its total.
pub type Quad = Vector<f32, 4>;

const THREADS: usize = 128;

/// The quads in a partial result.
fn pitch(problem: Problem) -> usize {
    1 + (problem.head_size as usize).div_ceil(4)
}

/// How many quads the partial results take. They must start as zeros, since a split with no keys writes nothing.
pub fn partials_len(problem: Problem) -> usize {
    if problem.splits == 1 {
        return 0;
    }
    problem.all_heads() * problem.rows() as usize * problem.splits as usize * pitch(problem)
}

/// What a row's sums are relative to.
#[derive(Clone, Copy)]
pub struct Weights {
    /// The greatest score, scaled, or a little less.
    pub peak: f32,
    /// The sum of the weights, where that of such a score is one.
    pub total: f32,
}

impl Weights {
    /// The peak is not infinite, so that scores that are all minus infinity give weights of zero.
    pub const NONE: Self = Self { peak: f32::MIN, total: 0.0 };

    /// What makes the weights add up to one. A row that saw no key stays zero.
    pub fn factor(self) -> f32 {
        if self.total == 0.0 { 0.0 } else { fast::recip(self.total) }
    }
}

#[derive(Clone, Copy)]
pub struct Results<'a> {
    pub share: Share,
    pub out: Scatter<'a, u16>,
    pub partials: Scatter<'a, Quad>,
}

impl<'a> Results<'a> {
    /// The place for one of the share's rows.
    pub fn row(self, row: u32) -> RowResult<'a> {
        let Share { problem, head, split, top, .. } = self.share;
        if problem.splits == 1 {
            let sums = FloatsMut { bits: self.out, kind: problem.kind };
            return RowResult { sums, start: problem.row_start(problem.out, head, top + row), is_partial: false };
        }
        let row = head as usize * problem.rows() as usize + (top + row) as usize;
        let header = (row * problem.splits as usize + split as usize) * pitch(problem);
        let sums = FloatsMut { bits: self.partials.cast(), kind: Kind::F32 };
        RowResult { sums, start: 4 * (header + 1), is_partial: true }
    }
}

/// Each column needs one store, and so do the peak and the total. Any thread may make them.
#[derive(Clone, Copy)]
pub struct RowResult<'a> {
    sums: FloatsMut<'a>,
    start: usize,
    is_partial: bool,
}

impl RowResult<'_> {
    /// Stores a sum of values, by weights that add up to one.
    pub fn store(self, column: usize, sum: f32) {
        self.sums.set(self.start + column, sum);
    }

    /// As [`Self::store`], for a kernel that knows the output's type.
    pub fn store_as<T: Float>(self, column: usize, sum: f32) {
        if self.is_partial {
            self.sums.bits.cast().store(self.start + column, sum);
        } else {
            self.sums.bits.cast().store(self.start + column, T::narrow(sum));
        }
    }

    /// Stores the sums of an even column and the next, if there are several splits.
    pub fn store_partial_pair(self, column: usize, sums: [f32; 2]) {
        self.sums.bits.cast().store(self.start / 2 + column / 2, Vector::new(sums));
    }

    pub fn store_peak(self, peak: f32) {
        if self.is_partial {
            self.sums.bits.cast().store(self.start - 4, peak);
        }
    }

    pub fn store_total(self, total: f32) {
        if self.is_partial {
            self.sums.bits.cast().store(self.start - 3, total);
        }
    }

    pub fn store_weights(self, weights: Weights) {
        self.store_peak(weights.peak);
        self.store_total(weights.total);
    }
}

pub fn merge(on: impl Queue, problem: Problem, partials: &View<Quad>, out: &mut View<u16>) -> Result<()> {
    let threads = problem.all_heads() * problem.rows() as usize * (pitch(problem) - 1);
    include_kernel!(merge_attention).grid(threads.div_ceil(THREADS)).launch(on, problem, partials, out)
}

/// Each thread makes four columns of a row.
#[kernel(block = THREADS)]
fn merge_attention(problem: Problem, partials: &[Quad], out: Scatter<u16>) {
    let pitch = pitch(problem);
    let splits = problem.splits as usize;
    let width = (pitch - 1).max(1);
    let (row, quad) = (gpu::global_idx().x / width, gpu::global_idx().x % width);
    let Some(partials) = partials.get(row * splits * pitch..(row + 1) * splits * pitch) else { return };

    let mut merged = Weights::NONE;
    let mut sums = [0.0; 4];
    for split in 0..splits {
        let [peak, total, ..] = *partials[split * pitch];
        let partial = partials[split * pitch + 1 + quad];
        let peak = if total == 0.0 { f32::MIN } else { peak };
        let higher = merged.peak.max(peak);
        let old = fast::exp2(merged.peak - higher);
        let new = total * fast::exp2(peak - higher);
        merged = Weights { peak: higher, total: merged.total * old + new };
        sums = core::array::from_fn(|lane| sums[lane] * old + partial[lane] * new);
    }

    let rows = problem.rows().max(1) as usize;
    let start = problem.row_start(problem.out, (row / rows) as u32, (row % rows) as u32);
    let out = FloatsMut { bits: out, kind: problem.kind };
    for (lane, sum) in sums.into_iter().enumerate() {
        gpu::unroll();
        if 4 * quad + lane < problem.head_size as usize {
            out.set(start + 4 * quad + lane, sum * merged.factor());
        }
    }
}
