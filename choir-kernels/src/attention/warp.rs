//! Attention by `gpu::mma`, as in FlashAttention-2. Each warp has queries of its own, and all go through the keys
//! together: values arrive while scores are formed, and the next keys while values are summed.
//!
//! Sizes are in blocks of 16: a head has `HEAD` of them, a tile of keys `KEYS`, and a warp's queries `QUERIES`.

use super::softmax::{Softmax, mask, scale, scale_rows};
use super::{Job, Lengths};
use crate::tile::{Chunk, Source, Tile, can_run};
use bytemuck::Pod;
use choir_rt::gpu::mma::{A, Accumulator, B, Unit};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::bf16;

const SMALL_WARPS: usize = 4;

/// 16×16 sums.
type Block = [Accumulator; 2];

/// The shared memory for the queries, a tile of keys and a tile of values.
const fn chunks(head: usize, keys: usize, queries: usize) -> usize {
    16 * (queries + 2 * keys) * 2 * head
}

pub(super) fn launch<const HEAD: usize, const KEYS: usize, const QUERIES: usize, const WARPS: usize>(
    on: impl Queue,
    job: &mut Job<'_>,
) -> Result<bool>
where
    large_attention<HEAD, KEYS, QUERIES, WARPS>: Kernel,
{
    let kernel = include_kernel!(large_attention<HEAD, KEYS, QUERIES, WARPS>).grid(job.blocks(16 * QUERIES * WARPS));
    let chunks = chunks(HEAD, KEYS, QUERIES * WARPS);
    if !job.is_chunked() || !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    kernel.launch(on, job.q.cast()?, job.k.cast()?, job.v.cast()?, job.out.cast_mut()?, job.lengths, chunks)?;
    Ok(true)
}

pub(super) fn launch_small<const HEAD: usize>(on: impl Queue, job: &mut Job<'_>) -> Result<bool>
where
    small_attention<HEAD>: Kernel,
{
    let kernel = include_kernel!(small_attention<HEAD>).grid(job.blocks(16 * SMALL_WARPS));
    if !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    kernel.launch(on, job.q, job.k, job.v, job.out, job.lengths).map(|()| true)
}

#[kernel(block = 32 * WARPS, targets(sm_80), instances(<4, 4, 2, 4>, <8, 4, 2, 4>))]
pub(super) fn large_attention<const HEAD: usize, const KEYS: usize, const QUERIES: usize, const WARPS: usize>(
    q: &[Chunk],
    k: &[Chunk],
    v: &[Chunk],
    out: Scatter<Chunk>,
    lengths: Lengths,
    memory: Shared<Chunk>,
) {
    attend::<Chunk, HEAD, KEYS, QUERIES>(WARPS, [q, k, v], out, lengths, memory);
}

#[kernel(block = 32 * SMALL_WARPS, targets(sm_80), instances(<4>, <8>))]
pub(super) fn small_attention<const HEAD: usize>(
    q: &[bf16],
    k: &[bf16],
    v: &[bf16],
    out: Scatter<bf16>,
    lengths: Lengths,
) {
    attend::<bf16, HEAD, 1, 1>(SMALL_WARPS, [q, k, v], out, lengths, shared!([Chunk; chunks(HEAD, 1, SMALL_WARPS)]));
}

/// A block's whole work. The matrices hold `bf16`s, stored as `S`.
fn attend<S: Pod, const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    warps: usize,
    [q, k, v]: [&[S]; 3],
    out: Scatter<'_, S>,
    lengths: Lengths,
    memory: Shared<'_, Chunk>,
) {
    let (rows, step, width, threads) = (16 * QUERIES * warps, 16 * KEYS, 2 * HEAD, 32 * warps);
    let (head, top) = lengths.place_of_block(rows);
    let columns = 16 * HEAD * size_of::<bf16>() / size_of::<S>();
    let part = |rows: u32| head as usize * rows as usize * columns..(head as usize + 1) * rows as usize * columns;
    let q = Source::new(&q[part(lengths.queries)], lengths.queries, columns as u32, threads);
    let k = Source::new(&k[part(lengths.keys)], lengths.keys, columns as u32, threads);
    let v = Source::new(&v[part(lengths.keys)], lengths.keys, columns as u32, threads);

    let memory = memory.slice(0..chunks(HEAD, KEYS, QUERIES * warps));
    let q_tile = Tile::swizzled(memory, 0, rows, width);
    let k_tile = Tile::swizzled(memory, rows * width, step, width);
    let v_tile = Tile::swizzled(memory, (rows + step) * width, step, width);
    q.copy(q_tile, (top, 0));
    k.copy(k_tile, (0, 0));

    let row = gpu::thread_idx().x / 32 * 16 * QUERIES;
    let mut sums = [[Block::default(); HEAD]; QUERIES];
    let mut softmaxes = [Softmax::NEW; QUERIES];
    for tile in 0..lengths.seen_by(top + rows as u32 - 1).div_ceil(step as u32) {
        let key = tile * step as u32;
        wait_for_copies();
        v.copy(v_tile, (key, 0));
        let mut scores = score::<HEAD, KEYS, QUERIES>(q_tile, row, k_tile);
        wait_for_copies();
        k.copy(k_tile, (key + step as u32, 0));
        if key + step as u32 > lengths.seen_by(top) {
            for (i, scores) in scores.iter_mut().enumerate() {
                gpu::unroll();
                mask(scores.as_flattened_mut(), lengths, top + (row + 16 * i) as u32, key);
            }
        }
        for i in 0..QUERIES {
            gpu::unroll();
            let factors = softmaxes[i].weigh(scores[i].as_flattened_mut(), scale(16 * HEAD));
            scale_rows(sums[i].as_flattened_mut(), factors);
        }
        add_values(&mut sums, &scores, v_tile);
    }

    // A warp's results take the place of its queries, so that each store fills whole sectors.
    wait_for_copies();
    for (i, (sums, softmax)) in sums.iter_mut().zip(&softmaxes).enumerate() {
        gpu::unroll();
        scale_rows(sums.as_flattened_mut(), softmax.finish());
        for (j, &sums) in sums.iter().enumerate() {
            gpu::unroll();
            q_tile.store_sums::<bf16>((row + 16 * i, 16 * j), sums);
        }
    }
    gpu::barrier();
    q_tile.write(out.slice(part(lengths.queries)), [lengths.queries as usize, columns], (top as usize, 0), threads);
}

fn wait_for_copies() {
    gpu::copy::commit();
    gpu::copy::wait::<0>();
    gpu::barrier();
}

/// The products of a warp's queries, from `row` on, with a tile of keys.
fn score<const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    q: Tile<'_>,
    row: usize,
    k: Tile<'_>,
) -> [[Block; KEYS]; QUERIES] {
    let (unit, mut scores) = (Unit::new(), [[Block::default(); KEYS]; QUERIES]);
    for step in 0..HEAD {
        gpu::unroll();
        let queries = from_fn(|i| unit.load_a(q.chunks.cast(), |r, c| q.half(row + 16 * i + r, 16 * step + c)));
        for j in 0..KEYS {
            gpu::unroll();
            add_column(&mut scores, j, queries, unit.load_b(k.chunks.cast(), |r, c| k.half(16 * j + r, 16 * step + c)));
        }
    }
    scores
}

/// Adds the product of the weights and a tile of values.
fn add_values<const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    sums: &mut [[Block; HEAD]; QUERIES],
    weights: &[[Block; KEYS]; QUERIES],
    v: Tile<'_>,
) {
    for step in 0..KEYS {
        gpu::unroll();
        let weights = from_fn(|i| A::from_sums(weights[i][step][0], weights[i][step][1]));
        for j in 0..HEAD {
            gpu::unroll();
            let values = Unit::new().load_b_transposed(v.chunks.cast(), |r, c| v.half(16 * step + r, 16 * j + c));
            add_column(sums, j, weights, values);
        }
    }
}

/// Adds each `a[i] × b` to `sums[i][j]`.
fn add_column<const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [[Block; COLUMNS]; ROWS],
    j: usize,
    a: [A<bf16>; ROWS],
    b: [B<bf16>; 2],
) {
    for (sums, &a) in sums.iter_mut().zip(&a) {
        gpu::unroll();
        sums[j] = [Unit::new().multiply_add(a, b[0], sums[j][0]), Unit::new().multiply_add(a, b[1], sums[j][1])];
    }
}
