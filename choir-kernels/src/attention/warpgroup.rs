//! Attention by `wgmma`, as in FlashAttention-3. One thread brings keys and values by tensor copies. Two warpgroups
//! have 64 queries each, and take the softmax of one tile while the values of the last are being summed.
//!
//! A head is `HEAD` accumulators wide.

use super::softmax::{Softmax, mask, scale, scale_rows};
use super::{Job, Lengths};
use crate::hopper::{OUTBOX_LEN, PANEL, Ring, SLACK, aligned, operand, panel_len, store_panels, warp};
use crate::tile::{Chunk, can_run};
use choir_rt::gpu::hopper::wgmma::{self, Sums};
use choir_rt::gpu::hopper::{self, Swizzle, TensorMap};
use choir_rt::gpu::mma::{A, Accumulator};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::bf16;

/// The queries, keys or values in a tile.
const ROWS: usize = 128;
const STAGES: usize = 2;
const ATTENDING_WARPS: usize = ROWS / 16;

type Map = TensorMap<bf16, 3>;
type Scores = [Accumulator; ROWS / 8];
type Weights = [A<bf16>; ROWS / 16];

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

pub(super) fn launch<const HEAD: usize>(on: impl Queue, job: &mut Job<'_>) -> Result<bool>
where
    warpgroup_attention<HEAD>: Kernel,
    [Accumulator; HEAD]: Sums,
{
    let (kernel, chunks) = (include_kernel!(warpgroup_attention<HEAD>).grid(job.blocks(ROWS)), chunks(HEAD) + SLACK);
    if !job.is_chunked() || !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    let Job { q, k, v, ref mut out, heads, lengths } = *job;
    let map = |view: &View<bf16>, rows: u32, tile_rows| {
        Map::new(view, [heads, rows as usize, 8 * HEAD], [1, tile_rows, PANEL], Swizzle::Bytes128)
    };
    let (q_map, out_map) = (map(q, lengths.queries, ROWS)?, map(out, lengths.queries, 16)?);
    let (k_map, v_map) = (map(k, lengths.keys, ROWS)?, map(v, lengths.keys, ROWS)?);
    // SAFETY: the maps are as the kernel asks.
    unsafe { kernel.launch(on, q_map, k_map, v_map, out_map, q, k, v, out, lengths, chunks) }.map(|()| true)
}

/// # Safety
/// The maps describe the four views, which are not empty, with the tiles that [`launch`] gives them.
#[kernel(block = 32 * (4 + ATTENDING_WARPS), min_blocks = 1, targets(sm_90a), instances(<8>, <16>))]
pub(super) unsafe fn warpgroup_attention<const HEAD: usize>(
    q: Map,
    k: Map,
    v: Map,
    out: Map,
    _q_memory: &[bf16],
    _k_memory: &[bf16],
    _v_memory: &[bf16],
    _out_memory: Scatter<bf16>,
    lengths: Lengths,
    memory: Shared<Chunk>,
) where
    [Accumulator; HEAD]: Sums,
{
    let memory = aligned(memory, chunks(HEAD));
    let (head, top) = lengths.place_of_block(ROWS);
    let tiles = lengths.seen_by(top + ROWS as u32 - 1).div_ceil(ROWS as u32);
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
                queries.fetch(&q, 0, head, top);
                for tile in 0..tiles {
                    keys.fetch(&k, tile, head, tile * ROWS as u32);
                    values.fetch(&v, tile, head, tile * ROWS as u32);
                }
            }
        } else {
            hopper::grow_registers::<240>();
            let sums = attend([queries, keys, values], warp, lengths, top, tiles);
            let outbox = outboxes(HEAD) + warp * OUTBOX_LEN;
            let send = |panel, column| out.store(panel, [head as i32, top as i32 + 16 * warp as i32, column]);
            store_panels(&sums, memory.slice(outbox..outbox + OUTBOX_LEN), send);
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

    /// Fills a turn's tile, from a head's rows from `top` on.
    ///
    /// # Safety
    /// The map is the kernel's, and this is the thread that fills the ring.
    unsafe fn fetch(self, map: &Map, turn: u32, head: u32, top: u32) {
        let full = self.ring.fill(turn, tile_len(HEAD) * size_of::<Chunk>());
        for panel in 0..8 * HEAD / PANEL {
            gpu::unroll();
            // SAFETY: the tile is free, and the panels fill it exactly.
            unsafe {
                let to = self.memory.as_ptr().add(self.start(turn) + panel * panel_len(ROWS));
                map.load(to.cast(), [head as i32, top as i32, (panel * PANEL) as i32], full);
            }
        }
    }
}

/// This warp's rows of the result.
///
/// # Safety
/// The whole warpgroup calls it, once. `tiles` is not zero.
unsafe fn attend<const HEAD: usize>(
    [queries, keys, values]: [Inbox<'_, HEAD>; 3],
    warp: usize,
    lengths: Lengths,
    top: u32,
    tiles: u32,
) -> [Accumulator; HEAD]
where
    [Accumulator; HEAD]: Sums,
{
    let (mut sums, mut scores) = ([Accumulator::default(); HEAD], Scores::default());
    let mut softmax = Softmax::NEW;
    let mut weigh = |scores: &mut Scores, tile: u32| {
        keys.ring.release(tile);
        wgmma::pin(scores);
        if (tile + 1) * ROWS as u32 > lengths.seen_by(top) {
            mask(scores, lengths, top + 16 * warp as u32, tile * ROWS as u32);
        }
        let factors = softmax.weigh(scores, scale(8 * HEAD));
        // LLVM would put off the totals and the factors until they are used, when no product runs beside them.
        let [mut upper, mut lower] = softmax.totals;
        // SAFETY: it is only a comment.
        unsafe { gpu::ptx!("/* {} {} */", inout(f32) upper, inout(f32) lower) };
        softmax.totals = [upper, lower];
        factors
    };
    let round = |scores: &Scores| -> Weights { from_fn(|i| A::from_sums(scores[2 * i], scores[2 * i + 1])) };

    // SAFETY: scores, sums and weights are touched only once the products that use them have been waited for.
    unsafe {
        queries.ring.wait(0);
        start_scores(&mut scores, queries, warp / 4, keys, 0);
        wgmma::wait::<0>();
        weigh(&mut scores, 0);
        let mut weights = round(&scores);
        values.ring.wait(0);
        for tile in 1..tiles {
            start_scores(&mut scores, queries, warp / 4, keys, tile);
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
unsafe fn start_scores<const HEAD: usize>(
    scores: &mut Scores,
    queries: Inbox<'_, HEAD>,
    group: usize,
    keys: Inbox<'_, HEAD>,
    tile: u32,
) {
    let q = operand::<bf16, false>(queries.memory, queries.start(0) + group * panel_len(64), ROWS);
    let k = operand::<bf16, false>(keys.memory, keys.start(tile), ROWS);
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
unsafe fn start_sums<const HEAD: usize>(
    sums: &mut [Accumulator; HEAD],
    weights: &mut Weights,
    values: Inbox<'_, HEAD>,
    tile: u32,
) where
    [Accumulator; HEAD]: Sums,
{
    let v = operand::<bf16, true>(values.memory, values.start(tile), ROWS);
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
