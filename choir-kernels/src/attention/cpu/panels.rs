//! Attention for many rows, whose speed is that of the arithmetic.
//!
//! Vectors lie across a *panel* of rows. So both products only broadcast the cache's elements, in the order that they
//! are stored, and the softmax never combines the lanes of a vector.

use super::{fused, hide, higher, store_row};
use crate::attention::floats::Floats;
use crate::attention::problem::{MOST_COLUMNS, Problem, Share, Strides};
use crate::attention::results::{Quad, Results, Weights};
use crate::attention::task::{Launch, Task};
use choir_rt::gpu::fast;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;
use core::ops::Range;

/// The rows of a panel.
const LANES: usize = 16;
/// The keys, or the columns of the values, whose sums are in registers together.
const BATCH: usize = 4;
const MOST_PANELS: usize = 8;
/// The columns of all a block's panels together.
const PANEL_ROOM: usize = 512;
const MOST_KEYS: usize = 64;
/// The elements of a tile of keys, or of values.
const TILE_ROOM: usize = 4096;

/// A number for each row of a panel.
type Lanes = [f32; LANES];

/// The columns of a head, with padding.
fn pitch(problem: Problem) -> usize {
    (problem.head_size as usize).clamp(1, MOST_COLUMNS).next_multiple_of(BATCH)
}

pub fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<()> {
    // Panels of one block share the widening of a tile, but there must be enough blocks to keep the threads even.
    let all_panels = task.problem.all_heads() * (task.problem.rows() as usize).div_ceil(LANES);
    let fair = all_panels / (4 * on.device().properties().multiprocessors);
    let height = LANES * fair.clamp(2, MOST_PANELS).min(PANEL_ROOM / pitch(task.problem));
    task.launch(&on, height, |Launch { blocks, problem, q, k, v, lengths, out, partials }| {
        include_kernel!(panel_attention).grid(blocks).launch(&on, problem, height, q, k, v, lengths, out, partials)
    })
}

#[kernel(block = 1, targets(cpu))]
fn panel_attention(
    problem: Problem,
    height: usize,
    q: &[u16],
    k: &[u16],
    v: &[u16],
    lengths: &[u32],
    out: Scatter<u16>,
    partials: Scatter<Quad>,
) {
    let Some(share) = Share::of_block(problem, lengths, height) else { return };
    let pitch = pitch(problem);
    let columns = (problem.head_size as usize).min(pitch);
    let count = (share.rows as usize).div_ceil(LANES);
    let mut queries = [Lanes::default(); PANEL_ROOM];
    let mut sums = [Lanes::default(); PANEL_ROOM];
    let mut panels = [Panel::NEW; MOST_PANELS];
    let mut keys = [0.0; TILE_ROOM];
    let mut values = [0.0; TILE_ROOM];
    let mut scores = [Lanes::default(); MOST_KEYS];

    for row in 0..share.rows as usize {
        let (panel, lane) = (row / LANES, row % LANES);
        let query = &mut keys[..columns];
        Floats { bits: q, kind: problem.kind }.read(share.query_start(row as u32), query);
        for (lanes, element) in queries[panel * pitch..][..columns].iter_mut().zip(query) {
            lanes[lane] = *element * problem.scale;
        }
        let seen = share.seen_by(row as u32);
        panels[panel].starts[lane] = seen.start;
        panels[panel].ends[lane] = seen.end;
    }

    let tile_keys = (TILE_ROOM / pitch / BATCH * BATCH).clamp(BATCH, MOST_KEYS) as u32;
    for first in (0..share.keys).step_by(tile_keys as usize) {
        let tile = first..share.keys.min(first + tile_keys);
        widen(share, k, problem.k, tile.clone(), &mut keys);
        widen(share, v, problem.v, tile.clone(), &mut values);
        for (index, panel) in panels[..count].iter_mut().enumerate() {
            let rows = (index * LANES) as u32..((index + 1) * LANES) as u32;
            let seen = share.seen_by_any(rows.clone());
            if seen.end <= tile.start || seen.start >= tile.end {
                continue;
            }
            let len = (seen.end.min(tile.end) - first) as usize;
            score(&mut scores[..len.next_multiple_of(BATCH)], &queries[index * pitch..][..pitch], &keys);
            let open = share.seen_by_all(rows);
            if first < open.start || first + len as u32 > open.end {
                panel.mask(&mut scores[..len], first);
            }
            let factors = panel.weigh(&mut scores[..len]);
            add_values(&mut sums[index * pitch..][..pitch], factors, &scores[..len], &values);
        }
    }

    for row in 0..share.rows as usize {
        let (panel, lane) = (row / LANES, row % LANES);
        let weights = Weights { peak: panels[panel].peaks[lane], total: panels[panel].totals[lane] };
        for (element, lanes) in keys.iter_mut().zip(&sums[panel * pitch..][..columns]) {
            *element = lanes[lane];
        }
        store_row(&Results { share, out, partials }, row, weights, &keys[..columns]);
    }
}

/// Copies some of the share's keys or values to a tile, whose padding stays zero.
fn widen(share: Share, cache: &[u16], strides: Strides, keys: Range<u32>, tile: &mut [f32; TILE_ROOM]) {
    let cache = Floats { bits: cache, kind: share.problem.cache_kind };
    let start = share.cache_start(strides);
    let columns = share.problem.head_size as usize;
    let pitch = pitch(share.problem);
    if strides.token == columns && columns == pitch {
        return cache.read(start + keys.start as usize * columns, &mut tile[..keys.len() * columns]);
    }
    for (key, row) in keys.zip(tile.chunks_exact_mut(pitch)) {
        cache.read(start + key as usize * strides.token, &mut row[..columns]);
    }
}

/// The state of a panel's softmax.
#[derive(Clone, Copy)]
struct Panel {
    peaks: Lanes,
    totals: Lanes,
    /// The first key that each row sees.
    starts: [u32; LANES],
    ends: [u32; LANES],
}

impl Panel {
    const NEW: Self =
        Self { peaks: [Weights::NONE.peak; LANES], totals: [0.0; LANES], starts: [0; LANES], ends: [0; LANES] };

    /// Hides what rows do not see, in the scores of the keys from `first` on.
    #[inline(never)]
    fn mask(&self, scores: &mut [Lanes], first: u32) {
        let Self { starts, ends, .. } = *self;
        for (key, scores) in (first..).zip(scores) {
            hide(scores, |lane| (key >= starts[lane]) & (key < ends[lane]));
        }
    }

    /// Turns scores into weights. It gives the factors by which the earlier weights must shrink.
    #[inline(never)]
    fn weigh(&mut self, scores: &mut [Lanes]) -> Lanes {
        let mut peaks = self.peaks;
        for scores in &*scores {
            peaks = from_fn(|lane| higher(peaks[lane], scores[lane]));
        }
        let factors: Lanes = from_fn(|lane| fast::exp2(self.peaks[lane] - peaks[lane]));
        let mut totals: Lanes = from_fn(|lane| self.totals[lane] * factors[lane]);
        for scores in scores {
            *scores = from_fn(|lane| fast::exp2(scores[lane] - peaks[lane]));
            totals = from_fn(|lane| totals[lane] + scores[lane]);
        }
        self.peaks = peaks;
        self.totals = totals;
        factors
    }
}

/// The products of a panel's queries with each key of a tile.
#[inline(never)]
fn score(scores: &mut [Lanes], queries: &[Lanes], keys: &[f32; TILE_ROOM]) {
    let pitch = queries.len();
    for (batch, scores) in scores.as_chunks_mut::<BATCH>().0.iter_mut().enumerate() {
        let keys: [&[f32]; BATCH] = from_fn(|step| &keys[(BATCH * batch + step) * pitch..][..pitch]);
        let mut products = [Lanes::default(); BATCH];
        for (column, &queries) in queries.iter().enumerate() {
            add_products(&mut products, queries, from_fn(|step| keys[step][column]));
        }
        *scores = products;
    }
}

/// Shrinks a panel's sums by `factors`, and adds a tile of values by their weights.
#[inline(never)]
fn add_values(sums: &mut [Lanes], factors: Lanes, weights: &[Lanes], values: &[f32; TILE_ROOM]) {
    let batches = sums.len() / BATCH;
    let values = values.as_chunks::<BATCH>().0;
    for (batch, sums) in sums.as_chunks_mut::<BATCH>().0.iter_mut().enumerate() {
        let mut added = sums.map(|sums| from_fn(|lane| sums[lane] * factors[lane]));
        for (key, &weights) in weights.iter().enumerate() {
            add_products(&mut added, weights, values[(key * batches + batch) % values.len()]);
        }
        *sums = added;
    }
}

fn add_products(sums: &mut [Lanes; BATCH], lanes: Lanes, factors: [f32; BATCH]) {
    *sums = from_fn(|step| from_fn(|lane| fused(lanes[lane], factors[step], sums[step][lane])));
}
