//! The product of halves by `wgmma`: the host's side.

mod ending;
mod kernel;
mod tiling;

use super::job::Job;
use super::operand::{Factor, Shape};
use super::plan::Plan;
use super::repack::Repacked;
use super::split::{self, Launch};
use crate::float::Kind;
use crate::hopper::{PANEL, SLACK};
use crate::tile::{Chunk, MOST_ROWS, can_run};
use choir_rt::gpu::hopper::wgmma::Sums;
use choir_rt::gpu::hopper::{Swizzle, TensorMap};
use choir_rt::gpu::mma::Accumulator;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use kernel::{CLUSTER, LEN, Map, THREADS, Work, warpgroup_product};
use tiling::Tiling;

/// A side is worth copying if each of its elements meets this many of the other's.
const REPACKING_PAYS: usize = 256;

/// Both sides are the same type of half. With a `fill` of 0, k is not split.
pub fn launch(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool> {
    let is_short = [job.m(), job.n(), job.k(), job.batches()].iter().all(|size| (1..=MOST_ROWS).contains(size));
    let can_take = |side: Factor<'_>, uses| is_mappable(side) || uses >= REPACKING_PAYS;
    if !is_short || !can_take(job.a, job.n()) || !can_take(job.b, job.m()) {
        return Ok(false);
    }
    let (info, device) = (include_kernel!(kernel::warpgroup_product<32>).info(on.device()), on.device());
    let pairs = info.as_ref().ok().map(|info| info.max_resident_blocks(THREADS, (LEN + SLACK) * size_of::<Chunk>()));
    if !can_run(info, device, LEN + SLACK)? {
        return Ok(false);
    }
    let pairs = pairs.transpose()?.unwrap_or(0) / CLUSTER;
    if pairs == 0 {
        return Ok(false);
    }

    let repack = |side: Factor<'_>| (!is_mappable(side)).then(|| Repacked::new(on, side)).transpose();
    let (new_a, new_b) = (repack(job.a)?, repack(job.b)?);
    let a = new_a.as_ref().map_or(Ok(job.a), Repacked::factor)?;
    let b = new_b.as_ref().map_or(Ok(job.b), Repacked::factor)?;
    let job = Job { a, b, ..job };
    let tiling = Tiling::fastest(&job, pairs, fill > 0);
    match tiling.columns {
        256 => launch_with::<32>(on, job, tiling, pairs),
        128 => launch_with::<16>(on, job, tiling, pairs),
        _ => launch_with::<8>(on, job, tiling, pairs),
    }
    .map(|()| true)
}

fn launch_with<const N: usize>(on: &impl Queue, job: Job<'_>, tiling: Tiling, pairs: usize) -> Result<()>
where
    warpgroup_product<N>: Kernel,
    [Accumulator; N]: Sums,
{
    let (a, b, extent) = (job.a, job.b, tiling.extent());
    let (a_map, b_map) = (map_of_side(a)?, map_of_side(b)?);
    let batches = job.batches();
    split::launch_in_parts(on, job, extent, tiling.parts, |Launch { grid: (tiles, parts), bias, c, plan, cover }| {
        let c_map = map_of_result(c, batches, plan)?;
        let work = Work {
            cover,
            extent,
            tiles: tiles as u32,
            parts: parts as u32,
            shares_a: tiling.shares_a,
            is_bf16: a.shape.kind == Kind::Bf16,
            has_result_map: c_map.is_some(),
        };
        let kernel = include_kernel!(kernel::warpgroup_product<N>).grid(CLUSTER * pairs.min(tiles * parts));
        let (c_map, a, b) = (c_map.unwrap_or(a_map), a.halfwords, b.halfwords);
        // SAFETY: the maps are as the kernel asks.
        unsafe { kernel.launch(on, a_map, b_map, c_map, a, b, bias, c, plan, work, LEN + SLACK) }
    })
}

/// The batch, with its runs as rows. A matrix that all share counts once.
fn in_runs(shape: Shape) -> ([usize; 3], [usize; 3]) {
    let Shape { batches, rows, columns, .. } = if shape.is_row_major() { shape } else { shape.transposed() };
    let count = if batches.stride == 0 { 1 } else { batches.size };
    ([count, rows.size, columns.size], [batches.stride, rows.stride, columns.stride])
}

fn is_mappable(side: Factor<'_>) -> bool {
    let (_, [batch, row, column]) = in_runs(side.shape);
    column == 1 && row > 0 && (batch | row).is_multiple_of(8) && side.halfwords.addr().is_multiple_of(16)
}

fn map_of_side(side: Factor<'_>) -> Result<Map> {
    let (sizes, strides) = in_runs(side.shape);
    TensorMap::strided(side.halfwords.strided(sizes, strides)?, [1, PANEL, PANEL], Swizzle::Bytes128)
}

/// There is one only for halves whose rows are whole, aligned chunks.
fn map_of_result(c: &View<u16>, batches: usize, Plan { m, n, ending, .. }: Plan) -> Result<Option<Map>> {
    let layout = ending.c;
    let is_chunked = (n | layout.batch | layout.row).is_multiple_of(8) && c.addr().is_multiple_of(16);
    let map = || {
        TensorMap::strided(
            c.strided([batches, m, n], [layout.batch, layout.row, 1])?,
            [1, 16, PANEL],
            Swizzle::Bytes128,
        )
    };
    (layout.kind != Kind::F32 && layout.is_row_major() && is_chunked).then(map).transpose()
}
