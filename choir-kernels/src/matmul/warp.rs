//! The product of halves by `gpu::mma`, from a pipeline of asynchronous copies.

use super::epilogue::{Output, SumTile};
use super::job::Job;
use super::plan::Plan;
use super::side::{self, Reach, Side};
use super::split::{self, Cover, Extent, Launch};
use crate::float::Kind;
use crate::tile::{Chunk, Tile, can_run};
use bytemuck::Pod;
use choir_rt::gpu::mma::{A, Accumulator, B, Half, Unit, positions};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result, Vector};
use core::array::from_fn;
use half::{bf16, f16};

/// Four warps stand in a square.
const THREADS: usize = 128;
/// With it, the four rows of sums that half a warp stores lie in different banks.
const PADDING: usize = 8;

#[derive(Clone, Copy)]
struct Tiling {
    /// The side of a block's square.
    side: usize,
    /// How much of k a stage holds: 32 or more.
    depth: usize,
    stages: usize,
}

impl Tiling {
    const SMALL: Self = Self { side: 64, depth: 32, stages: 2 };
    const LARGE: Self = Self { side: 128, depth: 64, stages: 3 };

    const fn extent(self) -> Extent {
        Extent { rows: self.side, columns: self.side, least_depth: 256 }
    }

    const fn tile_len(self) -> usize {
        self.side * self.depth / 8
    }

    /// The room for the stages, and later for the sums.
    const fn chunks(self) -> usize {
        let (stages, sums) = (self.stages * 2 * self.tile_len(), self.side * (self.side + PADDING) / 4);
        if stages > sums { stages } else { sums }
    }

    /// Where the stage after the one at `slot` starts. A remainder of the stage's number would cost each address a register.
    fn after(self, slot: u32) -> u32 {
        let next = slot + 2 * self.tile_len() as u32;
        if next < (2 * self.stages * self.tile_len()) as u32 { next } else { 0 }
    }

    /// The tile of side 0 or 1 of the stage at `slot`. Its rows are those of the side as it is stored.
    fn tile(self, memory: Shared<'_, Chunk>, slot: u32, side: usize, is_along_k: bool) -> Tile<'_> {
        // The bound changes nothing, and tells the compiler that the checks pass.
        let start = (slot as usize).min(2 * (self.stages - 1) * self.tile_len()) + side * self.tile_len();
        let (rows, columns) = if is_along_k { (self.side, self.depth) } else { (self.depth, self.side) };
        Tile::swizzled(memory, start, rows, columns / 8)
    }
}

/// Both sides have the same type of half.
pub fn launch_large(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool> {
    if !side::suits(&job, size_of::<Chunk>()) {
        return Ok(false);
    }
    macro_rules! by_order {
        ($half:ty) => {
            match (job.a.shape.is_row_major(), job.b.shape.is_row_major()) {
                (true, true) => launch_with::<$half, true, true>(on, job, fill),
                (true, false) => launch_with::<$half, true, false>(on, job, fill),
                (false, true) => launch_with::<$half, false, true>(on, job, fill),
                (false, false) => launch_with::<$half, false, false>(on, job, fill),
            }
        };
    }
    if job.a.shape.kind == Kind::F16 { by_order!(f16) } else { by_order!(bf16) }
}

fn launch_with<T: Half, const A_ALONG_K: bool, const B_ALONG_K: bool>(
    on: &impl Queue,
    job: Job<'_>,
    fill: usize,
) -> Result<bool>
where
    large_product<T, A_ALONG_K, B_ALONG_K>: Kernel,
{
    let (kernel, chunks) = (include_kernel!(large_product<T, A_ALONG_K, B_ALONG_K>), Tiling::LARGE.chunks());
    if !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    let (a, b) = (job.a.halfwords.cast()?, job.b.halfwords.cast()?);
    split::launch(on, job, Tiling::LARGE.extent(), fill, |Launch { grid, bias, c, plan, cover }| {
        kernel.grid(grid).launch(on, a, b, bias, c, plan, cover, chunks)
    })?;
    Ok(true)
}

/// Both sides hold `T`s.
pub fn launch_small<T: Half>(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool>
where
    small_product<T>: Kernel,
{
    let kernel = include_kernel!(small_product<T>);
    if !side::suits(&job, 0) || !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    let (a, b) = (job.a.halfwords, job.b.halfwords);
    split::launch(on, job, Tiling::SMALL.extent(), fill, |Launch { grid, bias, c, plan, cover }| {
        kernel.grid(grid).launch(on, a, b, bias, c, plan, cover)
    })?;
    Ok(true)
}

#[kernel(
    block = THREADS,
    targets(sm_80),
    instances(
        <f16, true, true>, <f16, true, false>, <f16, false, true>, <f16, false, false>,
        <bf16, true, true>, <bf16, true, false>, <bf16, false, true>, <bf16, false, false>
    )
)]
pub fn large_product<T: Half, const A_ALONG_K: bool, const B_ALONG_K: bool>(
    a: &[Chunk],
    b: &[Chunk],
    bias: &[u16],
    c: Scatter<u16>,
    plan: Plan,
    cover: Cover,
    memory: Shared<Chunk>,
) {
    let sides = Sides { a, b, is_a_along_k: A_ALONG_K, is_b_along_k: B_ALONG_K };
    multiply::<T, Chunk, 4>(Tiling::LARGE, sides, Output { ending: plan.ending, bias, c }, plan, cover, memory);
}

#[kernel(block = THREADS, targets(sm_80), instances(<f16>, <bf16>))]
pub fn small_product<T: Half>(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, cover: Cover) {
    let sides = Sides { a, b, is_a_along_k: plan.a.is_row_major(), is_b_along_k: plan.b.is_row_major() };
    let memory = shared!([Chunk; Tiling::SMALL.chunks()]);
    multiply::<T, u16, 2>(Tiling::SMALL, sides, Output { ending: plan.ending, bias, c }, plan, cover, memory);
}

struct Sides<'a, S> {
    a: &'a [S],
    b: &'a [S],
    is_a_along_k: bool,
    is_b_along_k: bool,
}

/// A block's whole work. The sides hold `T`s, stored as `S`. `BLOCKS` is a sixteenth of the side of a warp's square.
fn multiply<T: Half, S: Pod, const BLOCKS: usize>(
    tiling: Tiling,
    Sides { a, b, is_a_along_k, is_b_along_k }: Sides<'_, S>,
    output: Output<'_>,
    plan: Plan,
    cover: Cover,
    memory: Shared<'_, Chunk>,
) {
    let share = cover.share(tiling.extent(), plan.k);
    let a =
        Side::new::<T>(a, plan.a, is_a_along_k, Reach { lines: plan.m, first_line: share.corner.top }, share, THREADS);
    let b =
        Side::new::<T>(b, plan.b, is_b_along_k, Reach { lines: plan.n, first_line: share.corner.left }, share, THREADS);

    let memory = memory.slice(0..tiling.chunks());
    let fetch = |stage: u32, slot: u32, part: usize, parts: usize| {
        let copy = |from: Side<'_, S>, side: usize, is_along_k: bool| {
            from.fetch(
                tiling.tile(memory, slot, side, is_along_k),
                is_along_k,
                stage * tiling.depth as u32,
                part,
                parts,
            );
        };
        // In each arm the tile's shape is a constant.
        if is_a_along_k {
            copy(a, 0, true)
        } else {
            copy(a, 0, false)
        }
        if is_b_along_k { copy(b, 1, true) } else { copy(b, 1, false) }
    };

    let (unit, warp) = (Unit::new(), gpu::thread_idx().x / 32);
    let (row, column) = (warp / 2 * 16 * BLOCKS, warp % 2 * 16 * BLOCKS);
    let operands = |slot: u32, step: usize| -> ([A<T>; BLOCKS], [[u32; 4]; BLOCKS]) {
        let a = if is_a_along_k {
            let tile = tiling.tile(memory, slot, 0, true);
            from_fn(|i| unit.load_a(tile.chunks.cast(), |r, k| tile.half(row + 16 * i + r, 16 * step + k)))
        } else {
            let tile = tiling.tile(memory, slot, 0, false);
            from_fn(|i| unit.load_a_transposed(tile.chunks.cast(), |k, r| tile.half(16 * step + k, row + 16 * i + r)))
        };
        let b: [[B<T>; 2]; BLOCKS] = if is_b_along_k {
            let tile = tiling.tile(memory, slot, 1, true);
            from_fn(|j| unit.load_b(tile.chunks.cast(), |c, k| tile.half(column + 16 * j + c, 16 * step + k)))
        } else {
            let tile = tiling.tile(memory, slot, 1, false);
            from_fn(|j| {
                unit.load_b_transposed(tile.chunks.cast(), |k, c| tile.half(16 * step + k, column + 16 * j + c))
            })
        };
        // Pairs of words would go round the loop as 64-bit numbers.
        (a, b.map(|b| from_fn(|word| b[word / 2].to_words()[word % 2])))
    };

    let (mut read_slot, mut free_slot) = (0, 0);
    for stage in 0..tiling.stages as u32 - 1 {
        gpu::unroll();
        fetch(stage, free_slot, 0, 1);
        free_slot = tiling.after(free_slot);
        gpu::copy::commit();
    }
    wait_for_oldest(tiling.stages);
    let mut sums = [[[Accumulator::default(); 2]; BLOCKS]; BLOCKS];
    let mut next = operands(0, 0);
    let last = tiling.depth / 16 - 1;
    for stage in 0..((share.end - share.first) as u32).div_ceil(tiling.depth as u32) {
        for step in 0..last + 1 {
            gpu::unroll();
            let (a, b) = next;
            if step < last {
                next = operands(read_slot, step + 1);
                fetch(stage + tiling.stages as u32 - 1, free_slot, step, last);
            } else {
                gpu::copy::commit();
                wait_for_oldest(tiling.stages);
                (free_slot, read_slot) = (read_slot, tiling.after(read_slot));
                next = operands(read_slot, 0);
            }
            for (sums, &a) in sums.iter_mut().zip(&a) {
                for (sums, b) in sums.iter_mut().zip(&b) {
                    let [left, right] = [B::from_words([b[0], b[1]]), B::from_words([b[2], b[3]])];
                    *sums = [unit.multiply_add(a, left, sums[0]), unit.multiply_add(a, right, sums[1])];
                }
            }
        }
    }

    gpu::copy::wait::<0>();
    gpu::barrier();
    let tile = SumTile::new(memory.cast(), tiling.side, tiling.side, PADDING);
    let (own_row, own_column) = positions()[0];
    for (index, sums) in sums.as_flattened().as_flattened().iter().enumerate() {
        gpu::unroll();
        let (row, column) = (row + index / (2 * BLOCKS) * 16 + own_row, column + index % (2 * BLOCKS) * 8 + own_column);
        tile.store(row, column, Vector::new([sums[0], sums[1]]));
        tile.store(row + 8, column, Vector::new([sums[2], sums[3]]));
    }
    gpu::barrier();
    output.write_tile(tile, share.corner, [plan.m, plan.n], THREADS);
}

/// Waits for the oldest stage in flight, and for all warps to be done with the one before it.
fn wait_for_oldest(stages: usize) {
    match stages {
        2 => gpu::copy::wait::<0>(),
        _ => gpu::copy::wait::<1>(),
    }
    gpu::barrier();
}
