//! Each block stays on its multiprocessor and works through many tiles: one thread brings operands by tensor copies,
//! and two warpgroups multiply 64 rows each. The tiles of a cluster's two blocks are neighbours, so each block brings half
//! of the side that they share for both.
//!
//! A tile is `N` accumulators wide. A stage has panels of 64 lines by 64 steps of k, in the order of their side.

use super::ending::Writer;
use crate::hopper::{OUTBOX_LEN, Outbox, PANEL, Ring, aligned, operand, panel_len, warp};
use crate::matmul::epilogue::Output;
use crate::matmul::plan::{Corner, Layout, Plan};
use crate::matmul::split::{Cover, Extent, Share};
use crate::tile::Chunk;
use choir_rt::gpu::hopper::wgmma::{self, Sums};
use choir_rt::gpu::hopper::{self, Barrier, TensorMap};
use choir_rt::gpu::mma::{Accumulator, Half};
use choir_rt::prelude::*;
use half::{bf16, f16};

pub const ROWS: usize = 128;
pub const CLUSTER: usize = 2;
pub const THREADS: usize = 32 * (4 + MULTIPLYING_WARPS);
const MULTIPLYING_WARPS: usize = ROWS / 16;

// Lengths in chunks.
const PANEL_LEN: usize = panel_len(PANEL);
const A_LEN: usize = panel_len(ROWS);
/// Four stages of the widest tile.
const STAGES_LEN: usize = 4 * stage_len(32);
pub const LEN: usize = STAGES_LEN + MULTIPLYING_WARPS * OUTBOX_LEN;

const fn stage_len(accumulators: usize) -> usize {
    A_LEN + panel_len(8 * accumulators)
}

pub type Map = TensorMap<u16, 3>;

/// What the clusters share out among themselves: `tiles` times `parts` pieces of work.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Work {
    pub cover: Cover,
    pub extent: Extent,
    pub tiles: u32,
    pub parts: u32,
    pub shares_a: bool,
    pub is_bf16: bool,
    pub has_result_map: bool,
}

impl Work {
    /// This block's shares, in order. One may lie outside `c`.
    fn shares(self, columns: usize, k: usize) -> impl Iterator<Item = Share> {
        let (first, clusters) = (gpu::block_idx().x / CLUSTER, gpu::grid_dim().x / CLUSTER);
        let (rank, tiles) = (gpu::cluster::rank(), self.tiles.max(1));
        let (down, across) = if self.shares_a { (0, rank * columns) } else { (rank * ROWS, 0) };
        (first as u32..tiles * self.parts).step_by(clusters.max(1)).map(move |piece| {
            let share = self.cover.share_at(piece % tiles, (piece / tiles) as usize, self.extent, k);
            Share {
                corner: Corner { top: share.corner.top + down, left: share.corner.left + across, ..share.corner },
                ..share
            }
        })
    }
}

fn turns_of(share: Share) -> u32 {
    ((share.end - share.first) as u32).div_ceil(PANEL as u32)
}

/// # Safety
/// The maps of the sides describe the matrices in `plan`, whose sizes are not zero, with their runs as rows and a panel as
/// their tile. That of `c` has a tile of 16 rows, if `work` says that there is one. Narrow tiles share `a`.
#[kernel(block = THREADS, cluster = CLUSTER, min_blocks = 1, targets(sm_90a), instances(<8>, <16>, <32>))]
pub unsafe fn warpgroup_product<const N: usize>(
    a: Map,
    b: Map,
    c_map: Map,
    _a_memory: &[u16],
    _b_memory: &[u16],
    bias: &[u16],
    c: Scatter<u16>,
    plan: Plan,
    work: Work,
    memory: Shared<Chunk>,
) where
    [Accumulator; N]: Sums,
{
    let memory = aligned(memory, LEN);
    // SAFETY: both branches below take the same turns in both blocks, as the ring asks.
    let ring = unsafe { Ring::new(shared!([u64; 2 * (STAGES_LEN / stage_len(N))]), MULTIPLYING_WARPS, CLUSTER) };
    gpu::cluster::barrier();

    let (warp, mut turn) = (warp(), 0);
    // SAFETY: each warpgroup takes one branch whole, and 40 + 2 × 232 registers are what the three start with.
    unsafe {
        if warp >= MULTIPLYING_WARPS {
            hopper::shrink_registers::<40>();
            if warp == MULTIPLYING_WARPS && hopper::elect() {
                for share in work.shares(8 * N, plan.k) {
                    let a = Lines::new(&a, plan.a, share.batch, share.corner.top, work.shares_a);
                    let b = Lines::new(&b, plan.b, share.batch, share.corner.left, !work.shares_a && 8 * N > PANEL);
                    for step in 0..turns_of(share) {
                        gpu::unroll_by::<1>();
                        let full = ring.fill(turn, stage_len(N) * size_of::<Chunk>());
                        let stage = memory.as_ptr().add(ring.stage(turn) * stage_len(N));
                        let step = share.first as i32 + step as i32 * PANEL as i32;
                        a.fetch(stage, ROWS / PANEL, step, full);
                        b.fetch(stage.add(A_LEN), 8 * N / PANEL, step, full);
                        turn += 1;
                    }
                }
                ring.close(turn);
            }
        } else {
            hopper::grow_registers::<232>();
            let mut writer = Writer {
                output: Output { ending: plan.ending, bias, c },
                map: work.has_result_map.then_some(&c_map),
                outbox: Outbox::new(memory, STAGES_LEN, warp),
                sizes: [plan.m, plan.n],
            };
            let mut sums = [Accumulator::default(); N];
            for share in work.shares(8 * N, plan.k) {
                let corner = Corner { top: share.corner.top + 16 * warp, ..share.corner };
                let biases = writer.start::<N>(corner);
                let stages = Stages { memory, ring, group: warp / 4, first: turn, turns: turns_of(share) };
                if work.is_bf16 {
                    stages.multiply::<bf16, N>(&mut sums, plan);
                } else {
                    stages.multiply::<f16, N>(&mut sums, plan);
                }
                writer.write(&sums, biases, corner);
                turn += stages.turns;
            }
            hopper::wait_for_store_sources::<0>();
        }
    }
}

/// The lines of a side that a tile needs.
struct Lines<'a> {
    map: &'a Map,
    is_along_k: bool,
    batch: i32,
    first: i32,
    /// Whether the cluster's other block needs the same.
    is_shared: bool,
}

impl<'a> Lines<'a> {
    fn new(map: &'a Map, layout: Layout, batch: usize, first: usize, is_shared: bool) -> Self {
        let batch = if layout.batch == 0 { 0 } else { batch as i32 };
        Self { map, is_along_k: layout.is_row_major(), batch, first: first as i32, is_shared }
    }

    /// Starts this block's copies of so many `panels`, from `step` along k.
    ///
    /// # Safety
    /// This is the thread that fills the ring. The panels are free in both blocks, and `full` expects their bytes.
    unsafe fn fetch(&self, to: *mut Chunk, panels: usize, step: i32, full: Barrier<'_>) {
        let place = |panel: usize| {
            let line = self.first + (panel * PANEL) as i32;
            if self.is_along_k { [self.batch, line, step] } else { [self.batch, step, line] }
        };
        // SAFETY: the caller's promise. Each panel starts on a multiple of 1024 bytes.
        unsafe {
            if self.is_shared {
                for own in 0..panels / CLUSTER {
                    gpu::unroll();
                    let panel = own * CLUSTER + gpu::cluster::rank();
                    self.map.load_multicast(to.add(panel * PANEL_LEN).cast(), place(panel), full, (1 << CLUSTER) - 1);
                }
            } else {
                for panel in 0..panels {
                    gpu::unroll();
                    self.map.load(to.add(panel * PANEL_LEN).cast(), place(panel), full);
                }
            }
        }
    }
}

/// The turns that make one tile, as one warpgroup sees them. There is at least one.
#[derive(Clone, Copy)]
struct Stages<'a> {
    memory: Shared<'a, Chunk>,
    ring: Ring<'a>,
    group: usize,
    first: u32,
    turns: u32,
}

impl Stages<'_> {
    /// Sets `sums` to the warpgroup's part of the product.
    ///
    /// # Safety
    /// The whole warpgroup calls it, with the kernel's memory and its next turns.
    unsafe fn multiply<T: Half, const N: usize>(self, sums: &mut [Accumulator; N], plan: Plan)
    where
        [Accumulator; N]: Sums,
    {
        // SAFETY: the caller's promise.
        unsafe {
            match (plan.a.is_row_major(), plan.b.is_row_major()) {
                (true, true) => self.multiply_as::<T, N, false, false>(sums),
                (true, false) => self.multiply_as::<T, N, false, true>(sums),
                (false, true) => self.multiply_as::<T, N, true, false>(sums),
                (false, false) => self.multiply_as::<T, N, true, true>(sums),
            }
        }
    }

    /// # Safety
    /// As for [`Self::multiply`].
    unsafe fn multiply_as<T: Half, const N: usize, const A_ACROSS: bool, const B_ACROSS: bool>(
        self,
        sums: &mut [Accumulator; N],
    ) where
        [Accumulator; N]: Sums,
    {
        let Self { memory, ring, group, first, turns } = self;
        let a = operand::<T, A_ACROSS>(memory, group * PANEL_LEN, PANEL);
        let b = operand::<T, B_ACROSS>(memory, A_LEN, PANEL);
        let step_len = |is_across_k| if is_across_k { 16 * PANEL } else { 16 };
        let start = |sums: &mut [Accumulator; N], turn: u32, accumulates: bool| {
            let stage = 8 * stage_len(N) * ring.stage(turn);
            ring.wait(turn);
            wgmma::pin(sums);
            // SAFETY: the stage's copies have arrived.
            unsafe {
                wgmma::fence();
                for step in 0..PANEL / 16 {
                    gpu::unroll();
                    let a = a.offset(stage).offset(step * step_len(A_ACROSS));
                    let b = b.offset(stage).offset(step * step_len(B_ACROSS));
                    wgmma::multiply(sums, a, b, accumulates || step > 0);
                }
                wgmma::commit();
            }
        };
        start(sums, first, false);
        // SAFETY: a stage is released only after its products are done.
        unsafe {
            for last in first..first + turns - 1 {
                gpu::unroll_by::<1>();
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
}
