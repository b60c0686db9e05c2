//! Chooses the width of the tiles and the parts of k, by a model of the time that they take.

use super::kernel::{CLUSTER, ROWS};
use crate::hopper::PANEL;
use crate::matmul::job::Job;
use crate::matmul::split::Extent;

/// A width of tile, with the nanoseconds that a multiprocessor takes for it. They are estimates, from an H100's peak rates.
struct Width {
    columns: usize,
    /// For one stage of k.
    stage: usize,
    /// To write the results, and to start again.
    ending: usize,
}

const WIDTHS: [Width; 3] = [
    Width { columns: 256, stage: 650, ending: 1500 },
    Width { columns: 128, stage: 370, ending: 900 },
    Width { columns: 64, stage: 250, ending: 600 },
];
/// The launch that adds the parts up.
const ADDING_NANOSECONDS: usize = 3000;
/// How many of the parts' sums are written and read back in a nanosecond.
const SUMS_PER_NANOSECOND: usize = 200;
const LEAST_DEPTH: usize = 4 * PANEL;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub columns: usize,
    /// Whether a cluster's tiles lie side by side, and not one above the other.
    pub shares_a: bool,
    pub parts: usize,
}

impl Tiling {
    /// What a cluster makes.
    pub fn extent(self) -> Extent {
        let (down, across) = if self.shares_a { (1, CLUSTER) } else { (CLUSTER, 1) };
        Extent { rows: down * ROWS, columns: across * self.columns, least_depth: LEAST_DEPTH }
    }

    /// For a device that runs so many `clusters` at once.
    pub fn fastest(job: &Job<'_>, clusters: usize, may_split: bool) -> Self {
        let mut best = (usize::MAX, Self { columns: WIDTHS[0].columns, shares_a: false, parts: 1 });
        for Width { columns, stage, ending } in WIDTHS {
            // One panel of `b` cannot be shared out.
            for shares_a in [false, true].into_iter().filter(|&shares_a| shares_a || columns > PANEL) {
                let whole = Self { columns, shares_a, parts: 1 };
                let tiles = whole.extent().tiles(job);
                let most_parts = if may_split { (clusters / tiles).min(job.k() / LEAST_DEPTH).max(1) } else { 1 };
                for parts in [1, most_parts] {
                    let multiplying =
                        (tiles * parts).div_ceil(clusters) * (job.k().div_ceil(parts * PANEL) * stage + ending);
                    let sums = parts * job.batches() * job.m() * job.n();
                    let time =
                        multiplying + if parts > 1 { ADDING_NANOSECONDS + sums / SUMS_PER_NANOSECOND } else { 0 };
                    if time < best.0 {
                        best = (time, Self { parts, ..whole });
                    }
                }
            }
        }
        best.1
    }
}
