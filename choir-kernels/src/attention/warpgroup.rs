//! Attention by `wgmma`, as in FlashAttention-3. One thread brings keys and values by tensor copies. Two warpgroups
//! have 64 queries each, and take the softmax of one tile while the values of the last are being summed.
//!
//! A head is `HEAD` accumulators wide, with the zeros that the copies pad it with.

use super::problem::{Problem, Share, Strides};
use super::softmax::{Softmax, scale_rows};
use super::task::{Splits, Task};
use crate::float::Kind;
use crate::hopper::{OUTBOX_LEN, Outbox, PANEL, Ring, SLACK, aligned, operand, panel_len, warp};
use crate::tile::{Chunk, can_run};
use choir_rt::gpu::hopper::wgmma::{self, Sums};
use choir_rt::gpu::hopper::{self, Swizzle, TensorMap};
use choir_rt::gpu::mma::{A, Accumulator, Half, positions};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use core::ops::Range;
use half::{bf16, f16};

/// The queries, keys or values in a tile.
const ROWS: usize = 128;
const STAGES: usize = 2;
const ATTENDING_WARPS: usize = ROWS / 16;

/// Its axes are the sequences, the heads, the tokens and a head's elements.
type Map = TensorMap<u16, 4>;
type Scores = [Accumulator; ROWS / 8];
type Weights<T> = [A<T>; ROWS / 16];

const fn tile_len(head: usize) -> usize {
    ROWS * head
}

/// The outboxes follow a tile of queries, and the stages of keys and of values.
const fn outboxes(head: usize) -> usize {
    (1 + 2 * STAGES) * tile_len(head)
}

const fn chunks(head: usize) -> usize {
    outboxes(head) + ATTENDING_WARPS * OUTBOX_LEN
}

/// Whether its tiles would be well filled, and enough. It neither splits the keys nor puts several heads in a tile.
pub(super) fn gains(device: &Device, task: &Task<'_>) -> bool {
    let is_busy = 2 * blocks(task.problem) >= device.properties().multiprocessors || task.most_keys() <= 8 * ROWS;
    task.problem.queries as usize > ROWS / 2 && is_busy
}

fn blocks(problem: Problem) -> usize {
    problem.all_heads() * problem.group as usize * (problem.queries as usize).div_ceil(ROWS)
}

pub(super) fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<bool> {
    if !task.is_in_halves() || !task.is_chunked() || matches!(task.splits, Splits::Exactly(2..)) {
        return Ok(false);
    }
    match (task.problem.kind == Kind::F16, task.problem.head_size) {
        (true, ..=64) => launch_as::<f16, 8>(on, task),
        (true, ..=128) => launch_as::<f16, 16>(on, task),
        (false, ..=64) => launch_as::<bf16, 8>(on, task),
        (false, ..=128) => launch_as::<bf16, 16>(on, task),
        _ => Ok(false),
    }
}

fn launch_as<T: Half, const HEAD: usize>(on: impl Queue, task: &mut Task<'_>) -> Result<bool>
where
    warpgroup_attention<T, HEAD>: Kernel,
    [Accumulator; HEAD]: Sums,
{
    let Task { problem, q, k, v, ref mut out, lengths, .. } = *task;
    let (kernel, chunks) = (include_kernel!(warpgroup_attention<T, HEAD>), chunks(HEAD) + SLACK);
    if !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    let Problem { sequences, cache_heads, group, queries, capacity, head_size, .. } = problem;
    let own = [sequences, cache_heads * group, queries, head_size];
    let cache = [sequences, cache_heads, capacity, head_size];
    let (Some(q_map), Some(k_map), Some(v_map), Some(out_map)) = (
        map(q, own, problem.q, ROWS)?,
        map(k, cache, problem.k, ROWS)?,
        map(v, cache, problem.v, ROWS)?,
        map(out, own, problem.out, 16)?,
    ) else {
        return Ok(false);
    };
    let lengths = lengths.map_or_else(|| q.slice(..0)?.cast(), Ok)?;
    let kernel = kernel.grid(blocks(problem));
    // SAFETY: the maps are as the kernel asks.
    unsafe { kernel.launch(on, q_map, k_map, v_map, out_map, q, k, v, out, lengths, problem, chunks) }.map(|()| true)
}

/// No map describes an array that repeats its elements.
fn map(view: &View<u16>, sizes: [u32; 4], strides: Strides, tile_rows: usize) -> Result<Option<Map>> {
    let (sizes, strides) = (sizes.map(|size| size as usize), [strides.sequence, strides.head, strides.token, 1]);
    let repeats = sizes.iter().zip(strides).any(|(&size, stride)| size > 1 && stride == 0);
    let map = || Map::strided(view.strided(sizes, strides)?, [1, 1, tile_rows, PANEL], Swizzle::Bytes128);
    (!repeats).then(map).transpose()
}

/// # Safety
/// The maps describe the problem's four arrays, with the tiles that [`launch_as`] gives them.
#[kernel(
    block = 32 * (4 + ATTENDING_WARPS),
    min_blocks = 1,
    targets(sm_90a),
    instances(<f16, 8>, <f16, 16>, <bf16, 8>, <bf16, 16>)
)]
pub(super) unsafe fn warpgroup_attention<T: Half, const HEAD: usize>(
    q: Map,
    k: Map,
    v: Map,
    out: Map,
    _q_memory: &[u16],
    _k_memory: &[u16],
    _v_memory: &[u16],
    _out_memory: Scatter<u16>,
    lengths: &[u32],
    problem: Problem,
    memory: Shared<Chunk>,
) where
    [Accumulator; HEAD]: Sums,
{
    let memory = aligned(memory, chunks(HEAD));
    // The work is shared out as if each head of queries had its own head of the cache.
    let heads = (problem.cache_heads * problem.group).max(1);
    let ungrouped = Problem { cache_heads: heads, group: 1, splits: 1, ..problem };
    let Some(share) = Share::of_block(ungrouped, lengths, ROWS) else { return };
    let (sequence, head) = (share.head / heads, share.head % heads);
    let tiles = share.keys.div_ceil(ROWS as u32).max(1);
    // SAFETY: both branches below take one turn of the queries, and `tiles` turns of the others.
    let ring = |words| unsafe { Ring::new(words, ATTENDING_WARPS, 1) };
    let inbox = |words, first_tile| Inbox::<HEAD> { ring: ring(words), memory, first_tile };
    let queries = inbox(shared!([u64; 2]), 0);
    let (keys, values) = (inbox(shared!([u64; 2 * STAGES]), 1), inbox(shared!([u64; 2 * STAGES]), 1 + STAGES));
    gpu::barrier();

    let warp = warp();
    // SAFETY: each warpgroup takes one branch whole, and 24 + 2 × 240 registers are what the three start with.
    unsafe {
        if warp >= ATTENDING_WARPS {
            hopper::shrink_registers::<24>();
            if warp == ATTENDING_WARPS && hopper::elect() {
                queries.fetch(&q, 0, [sequence, head, share.top]);
                let cache_head = head / problem.group.max(1);
                for tile in 0..tiles {
                    gpu::unroll_by::<1>();
                    let place = [sequence, cache_head, share.first_key + tile * ROWS as u32];
                    keys.fetch(&k, tile, place);
                    values.fetch(&v, tile, place);
                }
            }
        } else {
            hopper::grow_registers::<240>();
            let sums = attend::<T, HEAD>([queries, keys, values], warp, share, tiles);
            let [sequence, head, top] = [sequence, head, share.top + 16 * warp as u32].map(|at| at as i32);
            let send = |panel: *const T, column| out.store(panel.cast(), [sequence, head, top, column]);
            Outbox::new(memory, outboxes(HEAD), warp).send(&sums, send);
            hopper::wait_for_store_sources::<0>();
        }
    }
}

/// A ring, with its tiles.
#[derive(Clone, Copy)]
struct Inbox<'a, const HEAD: usize> {
    ring: Ring<'a>,
    memory: Shared<'a, Chunk>,
    first_tile: usize,
}

impl<const HEAD: usize> Inbox<'_, HEAD> {
    /// The first chunk of a turn's tile.
    fn start(self, turn: u32) -> usize {
        (self.first_tile + self.ring.stage(turn)) * tile_len(HEAD)
    }

    /// Fills a turn's tile, from a sequence, a head and a token on.
    ///
    /// # Safety
    /// The map is the kernel's, and this is the thread that fills the ring.
    unsafe fn fetch(self, map: &Map, turn: u32, place: [u32; 3]) {
        let [sequence, head, top] = place.map(|at| at as i32);
        let full = self.ring.fill(turn, tile_len(HEAD) * size_of::<Chunk>());
        for panel in 0..8 * HEAD / PANEL {
            gpu::unroll();
            // SAFETY: the tile is free, and the panels fill it exactly.
            unsafe {
                let to = self.memory.as_ptr().add(self.start(turn) + panel * panel_len(ROWS));
                map.load(to.cast(), [sequence, head, top, (panel * PANEL) as i32], full);
            }
        }
    }

    /// Zeroes a turn's rows from `first` on. They may hold NaNs, which a weight of zero would not hide.
    ///
    /// # Safety
    /// All the attending warps call it, once the tile has arrived, and before any multiplies by it.
    unsafe fn clear_from(self, turn: u32, first: usize) {
        for chunk in (gpu::thread_idx().x..tile_len(HEAD)).step_by(32 * ATTENDING_WARPS) {
            gpu::unroll_by::<1>();
            let index = self.start(turn) + chunk;
            if chunk % panel_len(ROWS) >= panel_len(first) && index < self.memory.len() {
                self.memory.store(index, Chunk::splat(0));
            }
        }
        hopper::fence_async();
        // SAFETY: the caller's promise. Nothing else uses this barrier.
        unsafe { hopper::named_barrier(1, 32 * ATTENDING_WARPS) };
    }
}

/// Hides the keys that a lane's two rows do not see, in the scores of the keys from `key` on.
fn mask(scores: &mut Scores, seen: &[Range<u32>; 2], key: u32) {
    let own_key = key + positions()[0].1 as u32;
    let firsts = seen.each_ref().map(|seen| own_key.wrapping_sub(seen.start));
    let counts = seen.each_ref().map(|seen| seen.end.saturating_sub(seen.start));
    for (block, scores) in scores.iter_mut().enumerate() {
        gpu::unroll();
        for (index, score) in scores.0.iter_mut().enumerate() {
            gpu::unroll();
            let is_seen = firsts[index / 2].wrapping_add((8 * block + index % 2) as u32) < counts[index / 2];
            *score = if is_seen { *score } else { f32::NEG_INFINITY };
        }
    }
}

/// This warp's rows of the result.
///
/// # Safety
/// All the attending warps call it, once. `tiles` is not zero.
unsafe fn attend<T: Half, const HEAD: usize>(
    [queries, keys, values]: [Inbox<'_, HEAD>; 3],
    warp: usize,
    share: Share,
    tiles: u32,
) -> [Accumulator; HEAD]
where
    [Accumulator; HEAD]: Sums,
{
    let (mut sums, mut scores) = ([Accumulator::default(); HEAD], Scores::default());
    let mut softmax = Softmax::NEW;
    let open = share.seen_by_all(0..share.rows);
    let seen = [0, 8].map(|below| share.seen_by((16 * warp + below + positions()[0].0) as u32));
    let mut weigh = |scores: &mut Scores, tile: u32| {
        keys.ring.release(tile);
        wgmma::pin(scores);
        let key = tile * ROWS as u32;
        if key < open.start || key + ROWS as u32 > open.end {
            mask(scores, &seen, key);
        }
        let factors = softmax.weigh(scores, share.problem.scale);
        // LLVM would put off the totals and the factors until they are used, when no product runs beside them.
        let [mut upper, mut lower] = softmax.totals;
        // SAFETY: it is only a comment.
        unsafe { gpu::ptx!("/* {} {} */", inout(f32) upper, inout(f32) lower) };
        softmax.totals = [upper, lower];
        factors
    };
    let round = |scores: &Scores| -> Weights<T> { from_fn(|i| A::from_sums(scores[2 * i], scores[2 * i + 1])) };

    // SAFETY: scores, sums and weights are touched only once the products that use them have been waited for.
    unsafe {
        queries.ring.wait(0);
        start_scores::<T, HEAD>(&mut scores, queries, warp / 4, keys, 0);
        wgmma::wait::<0>();
        weigh(&mut scores, 0);
        let mut weights = round(&scores);
        values.ring.wait(0);
        for tile in 1..tiles {
            start_scores::<T, HEAD>(&mut scores, queries, warp / 4, keys, tile);
            start_sums(&mut sums, &mut weights, values, tile - 1);
            wgmma::wait::<1>();
            let factors = weigh(&mut scores, tile);
            wgmma::pin(&mut scores);
            // `ptxas` would hoist the next wait above all the exponentials, but moves nothing across this one's loop.
            values.ring.wait(tile);
            wgmma::wait::<0>();
            wgmma::pin(&mut sums);
            wgmma::pin(&mut scores);
            values.ring.release(tile - 1);
            scale_rows(&mut sums, factors);
            weights = round(&scores);
        }
        let last_keys = (share.keys - (tiles - 1) * ROWS as u32) as usize;
        if last_keys < ROWS {
            values.clear_from(tiles - 1, last_keys);
        }
        start_sums(&mut sums, &mut weights, values, tiles - 1);
        wgmma::wait::<0>();
        wgmma::pin(&mut sums);
    }
    scale_rows(&mut sums, softmax.finish());
    sums
}

/// Starts a group of products: a warpgroup's queries by a tile of keys.
///
/// # Safety
/// The whole warpgroup calls it, and the queries have arrived.
unsafe fn start_scores<T: Half, const HEAD: usize>(
    scores: &mut Scores,
    queries: Inbox<'_, HEAD>,
    group: usize,
    keys: Inbox<'_, HEAD>,
    tile: u32,
) {
    let q = operand::<T, false>(queries.memory, queries.start(0) + group * panel_len(64), ROWS);
    let k = operand::<T, false>(keys.memory, keys.start(tile), ROWS);
    keys.ring.wait(tile);
    // SAFETY: both operands have arrived.
    unsafe {
        wgmma::fence();
        for step in 0..HEAD / 2 {
            gpu::unroll();
            let offset = 16 * step / PANEL * ROWS * PANEL + 16 * step % PANEL;
            wgmma::multiply(scores, q.offset(offset), k.offset(offset), step > 0);
        }
        wgmma::commit();
    }
}

/// Starts a group of products that add the weights by a tile of values.
///
/// # Safety
/// The whole warpgroup calls it, and the values have arrived.
unsafe fn start_sums<T: Half, const HEAD: usize>(
    sums: &mut [Accumulator; HEAD],
    weights: &mut Weights<T>,
    values: Inbox<'_, HEAD>,
    tile: u32,
) where
    [Accumulator; HEAD]: Sums,
{
    let v = operand::<T, true>(values.memory, values.start(tile), ROWS);
    weights.iter_mut().for_each(wgmma::pin_operand);
    wgmma::pin(sums);
    // SAFETY: the values have arrived, and the registers are pinned.
    unsafe {
        wgmma::fence();
        for (step, &weights) in weights.iter().enumerate() {
            gpu::unroll();
            wgmma::multiply_registers(sums, weights, v.offset(16 * step * PANEL), true);
        }
        wgmma::commit();
    }
}
