//! Shares a product among a GPU's blocks. Where there are too few tiles to fill the device, k is split too: each part
//! writes its sums apart, and a second kernel adds them in a fixed order.

use super::epilogue::Output;
use super::job::Job;
use super::operand::Target;
use super::plan::{Corner, Ending, Plan, Scaling};
use crate::tile::place_of;
use choir_rt::prelude::*;
use choir_rt::{Error, ErrorKind, Queue, Result};

/// Each part of k starts on a multiple of this, and so with a whole stage of any kernel.
const PART_STEP: usize = 64;
const MOST_PARTS: usize = 64;

/// What a block of some kernel makes.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Extent {
    pub rows: usize,
    pub columns: usize,
    /// A shorter part of k would cost more to add up than it gains.
    pub least_depth: usize,
}

impl Extent {
    pub fn tiles(self, job: &Job<'_>) -> usize {
        job.m().div_ceil(self.rows) * job.n().div_ceil(self.columns) * job.batches()
    }
}

/// How the grid covers the product: tiles and batches along x, and the parts of k along y.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Cover {
    down: u32,
    across: u32,
    batches: u32,
    depth: usize,
}

/// A block's work.
#[derive(Clone, Copy)]
pub struct Share {
    /// The batch of the two sides.
    pub batch: usize,
    pub corner: Corner,
    /// Its part of k.
    pub first: usize,
    pub end: usize,
}

impl Cover {
    pub fn share(self, extent: Extent, k: usize) -> Share {
        self.share_at(gpu::block_idx().x as u32, gpu::block_idx().y, extent, k)
    }

    /// The work at one place in the grid.
    pub fn share_at(self, block: u32, part: usize, extent: Extent, k: usize) -> Share {
        let tiles = (self.down * self.across).max(1);
        let batch = (block / tiles) as usize;
        let (row, column) = place_of(block % tiles, self.down, self.across, if extent.rows > 128 { 8 } else { 16 });
        let corner = Corner {
            batch: part * self.batches as usize + batch,
            top: row as usize * extent.rows,
            left: column as usize * extent.columns,
        };
        let first = part * self.depth;
        Share { batch, corner, first, end: k.min(first + self.depth) }
    }
}

/// The arguments that every kernel takes, apart from the two sides.
pub struct Launch<'a> {
    pub grid: (usize, usize),
    pub bias: &'a View<u16>,
    pub c: &'a mut View<u16>,
    pub plan: Plan,
    pub cover: Cover,
}

/// Calls `multiply` to queue the kernel. It splits k to give each multiprocessor up to `fill` blocks.
pub fn launch(
    on: &impl Queue,
    job: Job<'_>,
    extent: Extent,
    fill: usize,
    multiply: impl FnOnce(Launch<'_>) -> Result<()>,
) -> Result<()> {
    let parts = fill * on.device().properties().multiprocessors / extent.tiles(&job);
    launch_in_parts(on, job, extent, parts, multiply)
}

/// As [`launch`], with k in as many parts as are `wanted`, if it is long enough.
pub fn launch_in_parts(
    on: &impl Queue,
    job: Job<'_>,
    extent: Extent,
    wanted: usize,
    multiply: impl FnOnce(Launch<'_>) -> Result<()>,
) -> Result<()> {
    let (m, n, k, batches) = (job.m(), job.n(), job.k(), job.batches());
    let (down, across) = (m.div_ceil(extent.rows), n.div_ceil(extent.columns));
    let tiles = down * across * batches;
    if tiles > i32::MAX as usize {
        let reason = format_args!("matmul: {batches} results of {m}×{n} need more blocks than a grid has");
        return Err(Error::new(ErrorKind::Unsupported, reason));
    }
    let depth = k.div_ceil(wanted.min(k / extent.least_depth).clamp(1, MOST_PARTS)).max(1).next_multiple_of(PART_STEP);
    let parts = k.div_ceil(depth).max(1);
    let cover = Cover { down: down as u32, across: across as u32, batches: batches as u32, depth };
    let (grid, bias, plan) = ((tiles, parts), job.bias_view()?, job.plan());
    if parts == 1 {
        return multiply(Launch { grid, bias, c: job.c.halfwords, plan, cover });
    }

    let results = batches * m * n;
    // SAFETY: each part writes all its sums, and reads none, before `add_parts` runs.
    let mut sums = unsafe { on.uninit::<f32>(parts * results) }?;
    let c = Target::new(sums.memref_mut([parts * batches, m, n])?);
    let ending = Ending { c: c.layout(), has_bias: false, scaling: Scaling::NONE, is_bare: true, ..plan.ending };
    multiply(Launch { grid, bias, c: c.halfwords, plan: Plan { ending, ..plan }, cover })?;
    let kernel = include_kernel!(add_parts).grid(results.div_ceil(THREADS));
    kernel.launch(on, &sums, bias, job.c.halfwords, plan.ending, [batches, m, n].map(|size| size as u32), parts)
}

const THREADS: usize = 128;

/// The results are few, or k would not have been split.
#[kernel(block = THREADS, targets(nvidia, amd))]
fn add_parts(sums: &[f32], bias: &[u16], c: Scatter<u16>, ending: Ending, sizes: [u32; 3], parts: usize) {
    let [batches, m, n] = sizes;
    let (index, results) = (gpu::global_idx().x as u32, batches * m * n);
    if index < results {
        let sum = (0..parts).map(|part| sums[part * results as usize + index as usize]).sum();
        let [batch, row, column] = [index / n / m, index / n % m, index % n].map(|at| at as usize);
        Output { ending, bias, c }.write(batch, row, column, sum);
    }
}
