//! The product in `f32` arithmetic, from a pipeline of asynchronous copies.
//!
//! A warp is 4 lanes down and 8 across, and each lane has 8×16 sums. Which rows and columns those are depends on the
//! order of each side, so that every load from shared memory takes four elements.

use super::epilogue::{Output, SumTile};
use super::job::Job;
use super::plan::Plan;
use super::quads::{Quad, widen};
use super::side::{self, Reach, Side};
use super::split::{self, Cover, Extent, Launch};
use crate::float::{Element, Kind};
use crate::tile::{Chunk, Tile, can_run};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

const SIDE: usize = 128;
const EXTENT: Extent = Extent { rows: SIDE, columns: SIDE, least_depth: 128 };
const THREADS: usize = 128;
const ROWS: usize = 8;
const COLUMNS: usize = 16;
const STAGES: usize = 4;
/// How much of k a stage holds, in runs of four steps.
const DEPTH: usize = 16;
/// The quads of `b` that are loaded ahead of their use.
const AHEAD: usize = 2;

const TILE_LEN: usize = SIDE * DEPTH / 4;
/// The sums take more room than the stages.
const CHUNKS: usize = SIDE * (SIDE + 16) / 4;

pub fn launch(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool> {
    if job.a.shape.kind != Kind::F32 || !side::suits(&job, size_of::<Chunk>()) {
        return Ok(false);
    }
    match (job.b.shape.kind, job.a.shape.is_row_major(), job.b.shape.is_row_major()) {
        (Kind::F32, true, true) => launch_with::<f32, true, true>(on, job, fill),
        (Kind::F32, true, false) => launch_with::<f32, true, false>(on, job, fill),
        (Kind::F32, false, true) => launch_with::<f32, false, true>(on, job, fill),
        (Kind::F32, false, false) => launch_with::<f32, false, false>(on, job, fill),
        (Kind::F16, true, true) => launch_with::<f16, true, true>(on, job, fill),
        (Kind::Bf16, true, true) => launch_with::<bf16, true, true>(on, job, fill),
        _ => Ok(false),
    }
}

fn launch_with<T, const A_ALONG_K: bool, const B_ALONG_K: bool>(
    on: &impl Queue,
    job: Job<'_>,
    fill: usize,
) -> Result<bool>
where
    T: Element,
    single_product<T, A_ALONG_K, B_ALONG_K>: Kernel,
{
    let kernel = include_kernel!(single_product<T, A_ALONG_K, B_ALONG_K>);
    if !can_run(kernel.info(on.device()), on.device(), CHUNKS)? {
        return Ok(false);
    }
    let (a, b) = (job.a.halfwords.cast()?, job.b.halfwords.cast()?);
    split::launch(on, job, EXTENT, fill, |Launch { grid, bias, c, plan, cover }| {
        kernel.grid(grid).launch(on, a, b, bias, c, plan, cover, CHUNKS)
    })?;
    Ok(true)
}

/// `b` holds `T`s.
#[kernel(
    block = THREADS,
    targets(sm_80),
    instances(
        <f32, true, true>, <f32, true, false>, <f32, false, true>, <f32, false, false>,
        <f16, true, true>, <bf16, true, true>
    )
)]
pub fn single_product<T: Element, const A_ALONG_K: bool, const B_ALONG_K: bool>(
    a: &[Chunk],
    b: &[Chunk],
    bias: &[u16],
    c: Scatter<u16>,
    plan: Plan,
    cover: Cover,
    memory: Shared<Chunk>,
) {
    let share = cover.share(EXTENT, plan.k);
    let a =
        Side::new::<f32>(a, plan.a, A_ALONG_K, Reach { lines: plan.m, first_line: share.corner.top }, share, THREADS);
    let b =
        Side::new::<T>(b, plan.b, B_ALONG_K, Reach { lines: plan.n, first_line: share.corner.left }, share, THREADS);

    let memory = memory.slice(0..CHUNKS);
    let quads_in_chunk = size_of::<Chunk>() / size_of::<[T; 4]>();
    let start = |stage: u32| stage as usize % STAGES * 2 * TILE_LEN;
    let a_tile = |stage| match A_ALONG_K {
        true => Tile::plain(memory, start(stage), SIDE, DEPTH / 4),
        false => Tile::plain(memory, start(stage), DEPTH, SIDE / 4),
    };
    let b_tile = |stage| match B_ALONG_K {
        true => Tile::swizzled(memory, start(stage) + TILE_LEN, SIDE, DEPTH / 4 / quads_in_chunk),
        false => Tile::plain(memory, start(stage) + TILE_LEN, DEPTH, SIDE / 4),
    };
    let fetch = |stage: u32| {
        a.fetch(a_tile(stage), A_ALONG_K, stage * DEPTH as u32);
        b.fetch(b_tile(stage), B_ALONG_K, stage * DEPTH as u32);
        gpu::copy::commit();
    };

    // Lanes that differ in bit 0 read the same B, and in bit 1 the same A, so half a warp's loads go at once.
    let (warp, lane) = (gpu::thread_idx().x / 32, gpu::thread_idx().x % 32);
    let (down, across) = (lane / 16 * 2 + lane % 2, lane / 2 % 8);
    let row_of = |i: usize| 4 * ROWS * warp + if A_ALONG_K { down + 4 * i } else { 4 * down + i / 4 * 16 + i % 4 };
    let column_of = |j: usize| if B_ALONG_K { across + 8 * j } else { 4 * across + j / 4 * 32 + j % 4 };
    // Four steps of each of the lane's rows.
    let load_a = |stage: u32, run: usize| -> [[f32; 4]; ROWS] {
        let tile = a_tile(stage);
        let load = |row, column| *tile.chunks.cast::<Quad>().load(tile.chunk(row, column));
        if A_ALONG_K {
            return from_fn(|i| load(row_of(i), run));
        }
        let quads: [[f32; 4]; ROWS] = from_fn(|index| load(4 * run + index / 2, ROWS * warp + down + index % 2 * 4));
        from_fn(|i| from_fn(|step| quads[2 * step + i / 4][i % 4]))
    };
    // Four steps of one column, or one step of four.
    let load_b = |stage: u32, run: usize, quad: usize| -> T::Four {
        let tile = b_tile(stage);
        let index = if B_ALONG_K {
            let chunk = tile.chunk(across, run / quads_in_chunk) + tile.chunk(8 * quad, 0);
            chunk * quads_in_chunk + run % quads_in_chunk
        } else {
            tile.chunk(4 * run + quad / 4, across + 8 * (quad % 4))
        };
        tile.chunks.cast().load(index)
    };

    for stage in 0..STAGES as u32 - 1 {
        gpu::unroll();
        fetch(stage);
    }
    gpu::copy::wait::<{ STAGES - 2 }>();
    gpu::barrier();
    let mut sums = [[0.0f32; COLUMNS]; ROWS];
    // Where each quad of `b` needs all four steps of `a`, no registers are free for the next four. A loop then keeps
    // `ptxas` from loading those ahead.
    let runs_in_trip = if B_ALONG_K { 1 } else { DEPTH / 4 };
    let mut next_a = load_a(0, 0);
    let mut next_b: [T::Four; AHEAD] = from_fn(|quad| load_b(0, 0, quad));
    for stage in 0..((share.end - share.first) as u32).div_ceil(DEPTH as u32) {
        // The next stage must be in too, since the last loads of this one are from there.
        gpu::copy::wait::<{ STAGES - 3 }>();
        gpu::barrier();
        fetch(stage + STAGES as u32 - 1);
        for trip in 0..DEPTH / 4 / runs_in_trip {
            gpu::unroll_by::<1>();
            for run in 0..runs_in_trip {
                gpu::unroll();
                let run = trip * runs_in_trip + run;
                let (next_stage, next_run) = (stage + (run + 1 == DEPTH / 4) as u32, (run + 1) % (DEPTH / 4));
                let a = if B_ALONG_K { load_a(stage, run) } else { next_a };
                for quad in 0..COLUMNS {
                    gpu::unroll();
                    let (b, ahead) = (next_b[quad % AHEAD], quad + AHEAD);
                    let (its_stage, its_run) = if ahead < COLUMNS { (stage, run) } else { (next_stage, next_run) };
                    next_b[quad % AHEAD] = load_b(its_stage, its_run, ahead % COLUMNS);
                    if ahead == COLUMNS && !B_ALONG_K {
                        next_a = load_a(next_stage, next_run);
                    }
                    add_quad::<B_ALONG_K>(&mut sums, &a, widen::<T>(b), quad);
                }
            }
        }
    }

    gpu::copy::wait::<0>();
    gpu::barrier();
    let padding = match (A_ALONG_K, B_ALONG_K) {
        (true, true) => 8,
        (true, false) => 16,
        (false, _) => 4,
    };
    let tile = SumTile::new(memory.cast(), SIDE, SIDE, padding);
    for index in 0..ROWS * COLUMNS {
        gpu::unroll();
        let (i, j) = (index / COLUMNS, index % COLUMNS);
        if B_ALONG_K {
            tile.store(row_of(i), column_of(j), [sums[i][j]]);
        } else if j % 4 == 0 {
            tile.store(
                row_of(i),
                column_of(j),
                Quad::new([sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]]),
            );
        }
    }
    gpu::barrier();
    Output { ending: plan.ending, bias, c }.write_tile(tile, share.corner, [plan.m, plan.n], THREADS);
}

/// Adds the products of one of the 16 quads of `b` that go with four steps of `a`.
fn add_quad<const ALONG_K: bool>(sums: &mut [[f32; COLUMNS]; ROWS], a: &[[f32; 4]; ROWS], b: [f32; 4], quad: usize) {
    for index in 0..4 * ROWS {
        // The sums stay in registers only if each index is a constant.
        gpu::unroll();
        // Each instruction shares an operand with the last, and reads it from no bank.
        let (lane, i) = (index / ROWS, index % ROWS);
        let i = if ALONG_K || lane % 2 == 0 { i } else { ROWS - 1 - i };
        let (step, j) = if ALONG_K { (lane, quad) } else { (quad / 4, quad % 4 * 4 + lane) };
        sums[i][j] = a[i][step].mul_add(b[lane], sums[i][j]);
    }
}
