//! The product of halves by `wgmma`. Each block stays on its multiprocessor and works through many tiles: one thread
//! brings operands by tensor copies, and two warpgroups multiply 64 rows each. The two blocks of a cluster
//! have one tile above the other, so each brings half of B for both.

use super::Product;
use crate::hopper::{OUTBOX_LEN, PANEL, Ring, SLACK, aligned, operand, panel_len, store_panels, warp};
use crate::tile::{Chunk, can_run, place_of};
use choir_rt::gpu::hopper::{self, Swizzle, TensorMap, wgmma};
use choir_rt::gpu::mma::{Accumulator, Half};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use half::{bf16, f16};

const ROWS: usize = 128;
const COLUMNS: usize = 256;
const STAGES: usize = 4;
const MULTIPLYING_WARPS: usize = ROWS / 16;
const THREADS: usize = 32 * (4 + MULTIPLYING_WARPS);
const CLUSTER: usize = 2;

// Lengths in chunks. A stage holds one panel's width of k.
const A_LEN: usize = panel_len(ROWS);
const STAGE_LEN: usize = A_LEN + COLUMNS / PANEL * panel_len(PANEL);
const OUTBOXES: usize = STAGES * STAGE_LEN;
const LEN: usize = OUTBOXES + MULTIPLYING_WARPS * OUTBOX_LEN;

type Sums = [Accumulator; COLUMNS / 8];

pub fn launch<T: Half + DeviceCopy>(on: impl Queue, product: &mut Product<'_, T>) -> Result<bool>
where
    warpgroup_product<T>: Kernel,
{
    let (kernel, device) = (include_kernel!(warpgroup_product<T>), on.device());
    let Some(sizes) = product.chunked_sizes() else { return Ok(false) };
    if !can_run(kernel.info(device), device, LEN + SLACK)? {
        return Ok(false);
    }
    let resident = kernel.info(device)?.max_resident_blocks(THREADS, (LEN + SLACK) * size_of::<Chunk>())?;
    if resident < CLUSTER {
        return Ok(false);
    }
    let kernel = kernel.grid(resident.min(CLUSTER * product.tiles(CLUSTER * ROWS, COLUMNS)));
    let Product { a, b, ref mut c, m, n, k } = *product;
    let a_map = TensorMap::new(a, [m, k], [ROWS, PANEL], Swizzle::Bytes128)?;
    let b_map = TensorMap::new(b, [k, n], [PANEL, PANEL], Swizzle::Bytes128)?;
    let c_map = TensorMap::new(c, [m, n], [16, PANEL], Swizzle::Bytes128)?;
    // SAFETY: the maps are as the kernel asks.
    unsafe { kernel.launch(on, a_map, b_map, c_map, a, b, c, sizes, LEN + SLACK) }.map(|()| true)
}

/// # Safety
/// The maps describe the three matrices, whose sizes are not zero, with the tiles that [`launch`] gives them.
#[kernel(block = THREADS, cluster = CLUSTER, min_blocks = 1, targets(sm_90a), instances(<f16>, <bf16>))]
pub unsafe fn warpgroup_product<T: Half>(
    a: TensorMap<T>,
    b: TensorMap<T>,
    c: TensorMap<T>,
    _a_memory: &[T],
    _b_memory: &[T],
    _c_memory: Scatter<T>,
    sizes: [u32; 3],
    memory: Shared<Chunk>,
) {
    let [m, n, k] = sizes;
    let memory = aligned(memory, LEN);
    // SAFETY: both branches below take the same turns in both blocks, as the ring asks.
    let ring = unsafe { Ring::new(shared!([u64; 2 * STAGES]), MULTIPLYING_WARPS, CLUSTER) };
    gpu::cluster::barrier();

    // Tiles are numbered down bands of an even height, so a cluster's are in one column. One may lie below C.
    let down = m.div_ceil((CLUSTER * ROWS) as u32) * CLUSTER as u32;
    let (across, turns) = (n.div_ceil(COLUMNS as u32), k.div_ceil(PANEL as u32));
    let tiles = (gpu::block_idx().x as u32..down * across).step_by(gpu::grid_dim().x.max(1));
    let corners = tiles.map(|tile| place_of(tile, down, across));
    let corners = corners.map(|(row, column)| [row as i32 * ROWS as i32, column as i32 * COLUMNS as i32]);
    let (warp, mut turn) = (warp(), 0);
    // SAFETY: each warpgroup takes one branch whole, and 40 + 2 × 232 registers are what the three start with.
    unsafe {
        if warp >= MULTIPLYING_WARPS {
            hopper::shrink_registers::<40>();
            if warp == MULTIPLYING_WARPS && hopper::elect() {
                for [top, left] in corners {
                    for step in 0..turns {
                        fetch(&a, &b, memory, ring, turn, [top, left, (step * PANEL as u32) as i32]);
                        turn += 1;
                    }
                }
                ring.close(turn);
            }
        } else {
            hopper::grow_registers::<232>();
            let outbox = memory.slice(OUTBOXES + warp * OUTBOX_LEN..OUTBOXES + (warp + 1) * OUTBOX_LEN);
            let mut sums = [Accumulator::default(); COLUMNS / 8];
            for [top, left] in corners {
                multiply::<T>(&mut sums, memory, ring, warp / 4, turn, turns);
                store_panels(&sums, outbox, |panel, column| c.store(panel, [top + 16 * warp as i32, left + column]));
                turn += turns;
            }
            hopper::wait_for_stores::<0>();
        }
    }
}

/// Fills one turn's stage.
///
/// # Safety
/// The maps and the memory are the kernel's, and this is the thread that fills the ring.
unsafe fn fetch<T: Half + DeviceCopy>(
    a: &TensorMap<T>,
    b: &TensorMap<T>,
    memory: Shared<'_, Chunk>,
    ring: Ring<'_>,
    turn: u32,
    [top, left, k]: [i32; 3],
) {
    let full = ring.fill(turn, STAGE_LEN * size_of::<Chunk>());
    // SAFETY: the stage is free in both blocks, and their tiles fill it exactly, each from a multiple of 1024 bytes.
    unsafe {
        let stage = memory.as_ptr().add(ring.stage(turn) * STAGE_LEN);
        a.load(stage.cast(), [top, k], full);
        for own in 0..COLUMNS / PANEL / CLUSTER {
            gpu::unroll();
            let panel = own * CLUSTER + gpu::cluster::rank();
            let to = stage.add(A_LEN + panel * panel_len(PANEL));
            b.load_multicast(to.cast(), [k, left + (panel * PANEL) as i32], full, (1 << CLUSTER) - 1);
        }
    }
}

/// Sets `sums` to warpgroup `group`'s part of the product of `turns` stages.
///
/// # Safety
/// The whole warpgroup calls it, with the kernel's memory and its next turns, of which there is at least one.
unsafe fn multiply<T: Half>(
    sums: &mut Sums,
    memory: Shared<'_, Chunk>,
    ring: Ring<'_>,
    group: usize,
    first: u32,
    turns: u32,
) {
    let (a, b) = (operand::<T, false>(memory, group * panel_len(64), ROWS), operand::<T, true>(memory, A_LEN, PANEL));
    let start = |sums: &mut Sums, turn: u32, accumulates: bool| {
        let stage = 8 * STAGE_LEN * ring.stage(turn);
        ring.wait(turn);
        wgmma::pin(sums);
        // SAFETY: the stage's copies have arrived.
        unsafe {
            wgmma::fence();
            for step in 0..PANEL / 16 {
                gpu::unroll();
                let (a, b) = (a.offset(stage).offset(16 * step), b.offset(stage).offset(16 * step * PANEL));
                wgmma::multiply(sums, a, b, accumulates || step > 0);
            }
            wgmma::commit();
        }
    };
    start(sums, first, false);
    // SAFETY: a stage is released only after its products are done.
    unsafe {
        for last in first..first + turns - 1 {
            start(sums, last + 1, true);
            // This turn's products keep the tensor cores busy while the last turn's stage goes back.
            wgmma::wait::<1>();
            ring.release(last);
        }
        wgmma::wait::<0>();
        wgmma::pin(sums);
        ring.release(first + turns - 1);
    }
}
