//! Attention by `gpu::mma`, as in FlashAttention-2. Each warp has rows of its own, and all go through the keys
//! together: values arrive while scores are formed, and the next keys while values are summed.
//!
//! Sizes are in blocks of 16: a head has `HEAD` of them with its padding, a tile of keys `KEYS`, and a warp's rows
//! `QUERIES`.

use super::problem::{Problem, Share, Strides};
use super::results::{Quad, Results};
use super::softmax::{Softmax, scale_rows};
use super::task::{Launch, Task, whole};
use crate::float::Kind;
use crate::tile::{Chunk, Source, Tile, can_run};
use bytemuck::Pod;
use choir_rt::gpu::mma::{A, Accumulator, B, Half, Unit};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result, Vector};
use core::array::from_fn;
use half::{bf16, f16};

const WARPS: usize = 4;
const THREADS: usize = 32 * WARPS;
/// The elements of a chunk.
const RUN: usize = 8;

/// A weight may reach 2 to this power, which `f16` holds. So the sums seldom have to shrink after the first tile.
const SLACK: f32 = 8.0;

/// 16×16 sums.
type Block = [Accumulator; 2];

/// The shared memory for the queries, a tile of keys and a tile of values.
const fn chunks(head: usize, keys: usize, queries: usize) -> usize {
    16 * (queries * WARPS + 2 * keys) * 2 * head
}

pub(super) fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<bool> {
    let Problem { k, v, kind, head_size, .. } = task.problem;
    if !task.is_in_halves() || !task.is_chunked() || u32::try_from(k.token.max(v.token) / RUN).is_err() {
        return Ok(false);
    }
    match (kind == Kind::F16, head_size) {
        (true, ..=64) => launch_as::<f16, 4, 4, 2>(on, task),
        (true, ..=128) => launch_as::<f16, 8, 3, 2>(on, task),
        (true, _) => launch_as::<f16, 16, 2, 1>(on, task),
        (false, ..=64) => launch_as::<bf16, 4, 4, 2>(on, task),
        (false, ..=128) => launch_as::<bf16, 8, 3, 2>(on, task),
        (false, _) => launch_as::<bf16, 16, 2, 1>(on, task),
    }
}

fn launch_as<T: Half + Pod, const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    on: impl Queue,
    task: &mut Task<'_>,
) -> Result<bool>
where
    warp_attention<T, HEAD, KEYS, QUERIES>: Kernel,
{
    let kernel = include_kernel!(warp_attention<T, HEAD, KEYS, QUERIES>);
    let chunks = chunks(HEAD, KEYS, QUERIES);
    if !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    task.launch(&on, 16 * QUERIES * WARPS, |Launch { blocks, problem, q, k, v, lengths, out, partials }| {
        let [q, k, v] = [whole(q)?, whole(k)?, whole(v)?];
        kernel.grid(blocks).launch(&on, problem, q, k, v, lengths, out, partials, chunks)
    })?;
    Ok(true)
}

#[kernel(
    block = THREADS,
    targets(sm_80),
    instances(
        <f16, 4, 4, 2>, <f16, 8, 3, 2>, <f16, 16, 2, 1>,
        <bf16, 4, 4, 2>, <bf16, 8, 3, 2>, <bf16, 16, 2, 1>
    )
)]
pub(super) fn warp_attention<T: Half + Pod, const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    problem: Problem,
    q: &[Chunk],
    k: &[Chunk],
    v: &[Chunk],
    lengths: &[u32],
    out: Scatter<u16>,
    partials: Scatter<Quad>,
    memory: Shared<Chunk>,
) {
    let (height, step, width) = (16 * QUERIES * WARPS, 16 * KEYS, 2 * HEAD);
    let Some(share) = Share::of_block(problem, lengths, height) else { return };
    let k = source(k, share, problem.k);
    let v = source(v, share, problem.v);

    let memory = memory.slice(0..chunks(HEAD, KEYS, QUERIES));
    let q_tile = Tile::swizzled(memory, 0, height, width);
    let k_tile = Tile::swizzled(memory, height * width, step, width);
    let v_tile = Tile::swizzled(memory, (height + step) * width, step, width);
    let rows = RowTable::new(share);
    for_chunks(height, width, |row, column| {
        let place = rows.place(rows.queries, row, column).unwrap_or(usize::MAX);
        gpu::copy::element(q_tile.chunks, q_tile.chunk(row, column), q, place);
    });
    k.copy(k_tile, (0, 0));

    let row = gpu::thread_idx().x / 32 * 16 * QUERIES;
    let open = share.seen_by_all(0..share.rows);
    let mut sums = [[Block::default(); HEAD]; QUERIES];
    let mut softmaxes = [Softmax::NEW; QUERIES];
    for tile in 0..share.keys.div_ceil(step as u32) {
        let key = tile * step as u32;
        wait_for_copies();
        v.copy(v_tile, (key, 0));
        let mut scores = score::<T, HEAD, KEYS, QUERIES>(q_tile, row, k_tile);
        wait_for_copies();
        k.copy(k_tile, (key + step as u32, 0));
        if key < open.start || key + step as u32 > open.end {
            for (i, scores) in scores.iter_mut().enumerate() {
                gpu::unroll();
                mask(scores.as_flattened_mut(), rows, row + 16 * i, key);
            }
        }
        for i in 0..QUERIES {
            gpu::unroll();
            let factors = softmaxes[i].weigh_within(scores[i].as_flattened_mut(), problem.scale, SLACK);
            if factors != [1.0; 2] {
                scale_rows(sums[i].as_flattened_mut(), factors);
            }
        }
        add_values::<T, HEAD, KEYS, QUERIES>(&mut sums, &scores, v_tile);
    }
    wait_for_copies();

    if problem.splits > 1 {
        for (i, (sums, softmax)) in sums.iter().zip(softmaxes).enumerate() {
            gpu::unroll();
            store_partials(Results { share, out, partials }, (row + 16 * i) as u32, sums.as_flattened(), softmax);
        }
        return;
    }
    // A warp's results take the place of its queries, so that each store fills whole sectors.
    for (i, (sums, softmax)) in sums.iter_mut().zip(&softmaxes).enumerate() {
        gpu::unroll();
        scale_rows(sums.as_flattened_mut(), softmax.finish());
        for (j, &sums) in sums.iter().enumerate() {
            gpu::unroll();
            q_tile.store_sums::<T>((row + 16 * i, 16 * j), sums);
        }
    }
    gpu::barrier();
    let out = out.cast::<Chunk>();
    for_chunks(height, width, |row, column| {
        if let Some(place) = rows.place(rows.results, row, column) {
            out.store(place, q_tile.chunks.load(q_tile.chunk(row, column)));
        }
    });
}

/// The share's keys or values.
fn source(cache: &[Chunk], share: Share, strides: Strides) -> Source<'_, Chunk> {
    let chunks = &cache[share.cache_start(strides) / RUN..];
    Source::strided(chunks, share.keys, share.problem.head_size / RUN as u32, (strides.token / RUN) as u32, THREADS)
}

/// Calls `visit` with the row and the column of each of this thread's chunks in a tile.
fn for_chunks(height: usize, width: usize, visit: impl Fn(usize, usize)) {
    let thread = gpu::thread_idx().x;
    // Four threads share a row, which is enough for whole sectors.
    for pass in 0..height / (THREADS / 4) {
        gpu::unroll_by::<1>();
        for quarter in 0..width / 4 {
            gpu::unroll();
            visit(pass * (THREADS / 4) + thread / 32 * 8 + thread % 8, 4 * quarter + thread / 8 % 4);
        }
    }
}

/// What a block knows of each of its rows. In shared memory it holds no registers through the loop over the keys.
#[derive(Clone, Copy)]
struct RowTable {
    /// The chunk at which each row's query starts.
    queries: Shared<'static, usize>,
    results: Shared<'static, usize>,
    /// The first key that each row sees, and how many it sees.
    seen: Shared<'static, Vector<u32, 2>>,
    rows: usize,
    chunks_in_head: usize,
}

impl RowTable {
    /// The whole block calls it.
    fn new(share: Share) -> Self {
        let Share { problem, head, top, .. } = share;
        let table = Self {
            queries: shared!([usize; THREADS]),
            results: shared!([usize; THREADS]),
            seen: shared!([Vector<u32, 2>; THREADS]),
            rows: share.rows as usize,
            chunks_in_head: problem.head_size as usize / RUN,
        };
        let row = gpu::thread_idx().x;
        let seen = share.seen_by(row as u32);
        table.queries.store(row, share.query_start(row as u32) / RUN);
        table.results.store(row, problem.row_start(problem.out, head, top + row as u32) / RUN);
        table.seen.store(row, Vector::new([seen.start, seen.end - seen.start]));
        gpu::barrier();
        table
    }

    /// Where a chunk of a row is, by one of the lists of starts, unless it is padding.
    fn place(self, starts: Shared<'_, usize>, row: usize, column: usize) -> Option<usize> {
        ((row < self.rows) & (column < self.chunks_in_head)).then_some(starts.load(row) + column)
    }
}

/// Hides the keys that rows do not see, in the scores of 16 rows from `top` and of the keys from `key`.
fn mask(scores: &mut [Accumulator], rows: RowTable, top: usize, key: u32) {
    let lane = gpu::thread_idx().x % 32;
    for half in 0..2 {
        gpu::unroll();
        let [first, count] = *rows.seen.load(top + 8 * half + lane / 4);
        let offset = (key + lane as u32 % 4 * 2).wrapping_sub(first);
        for (block, scores) in scores.iter_mut().enumerate() {
            gpu::unroll();
            for (column, score) in scores.0[2 * half..][..2].iter_mut().enumerate() {
                gpu::unroll();
                let is_seen = offset.wrapping_add((8 * block + column) as u32) < count;
                *score = if is_seen { *score } else { f32::NEG_INFINITY };
            }
        }
    }
}

/// Stores the sums of the 16 rows from `top` on, for the merge.
fn store_partials(results: Results<'_>, top: u32, sums: &[Accumulator], softmax: Softmax) {
    let lane = gpu::thread_idx().x % 32;
    for (half, &weights) in softmax.weights().iter().enumerate() {
        gpu::unroll();
        let row = top + (8 * half + lane / 4) as u32;
        if row >= results.share.rows {
            continue;
        }
        let result = results.row(row);
        if lane.is_multiple_of(4) {
            result.store_weights(weights);
        }
        for (block, sums) in sums.iter().enumerate() {
            gpu::unroll();
            if RUN * block < results.share.problem.head_size as usize {
                let pair = [sums[2 * half], sums[2 * half + 1]].map(|sum| sum * weights.factor());
                result.store_partial_pair(RUN * block + lane % 4 * 2, pair);
            }
        }
    }
}

fn wait_for_copies() {
    gpu::copy::commit();
    gpu::copy::wait::<0>();
    gpu::barrier();
}

/// The products of a warp's queries, from `row` on, with a tile of keys.
fn score<T: Half + Pod, const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    q: Tile<'_>,
    row: usize,
    k: Tile<'_>,
) -> [[Block; KEYS]; QUERIES] {
    let (unit, mut scores) = (Unit::new(), [[Block::default(); KEYS]; QUERIES]);
    for step in 0..HEAD {
        gpu::unroll();
        let queries: [A<T>; QUERIES] = from_fn(|i| {
            let (corner, left) = corner(q, i, step);
            unit.load_a(corner, |r, c| q.half(row + r, left + c))
        });
        for j in 0..KEYS {
            gpu::unroll();
            let (corner, left) = corner(k, j, step);
            add_column(&mut scores, j, queries, unit.load_b(corner, |r, c| k.half(r, left + c)));
        }
    }
    scores
}

/// Adds the product of the weights and a tile of values.
fn add_values<T: Half + Pod, const HEAD: usize, const KEYS: usize, const QUERIES: usize>(
    sums: &mut [[Block; HEAD]; QUERIES],
    weights: &[[Block; KEYS]; QUERIES],
    v: Tile<'_>,
) {
    for step in 0..KEYS {
        gpu::unroll();
        let weights: [A<T>; QUERIES] = from_fn(|i| A::from_sums(weights[i][step][0], weights[i][step][1]));
        for j in 0..HEAD {
            gpu::unroll();
            let (corner, left) = corner(v, step, j);
            let values = Unit::new().load_b_transposed(corner, |r, c| v.half(r, left + c));
            add_column(sums, j, weights, values);
        }
    }
}

/// A tile's memory from a corner at which its swizzle repeats, and the column from there at which a block starts.
///
/// A lane then needs only four addresses in a tile, to which each load adds a constant.
fn corner<T: Pod>(tile: Tile<'_>, down: usize, across: usize) -> (Shared<'_, T>, usize) {
    let start = tile.chunk(16 * down, across / 4 * 8);
    (tile.chunks.slice(start..tile.chunks.len()).cast(), 16 * (across % 4))
}

/// Adds each `a[i] × b` to `sums[i][j]`.
fn add_column<T: Half, const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [[Block; COLUMNS]; ROWS],
    j: usize,
    a: [A<T>; ROWS],
    b: [B<T>; 2],
) {
    for (sums, &a) in sums.iter_mut().zip(&a) {
        gpu::unroll();
        sums[j] = [Unit::new().multiply_add(a, b[0], sums[j][0]), Unit::new().multiply_add(a, b[1], sums[j][1])];
    }
}
