//! The product of halves by `gpu::mma`, from a pipeline of asynchronous copies.

use super::epilogue::{Output, SumTile};
use super::job::Job;
use super::plan::{Corner, Plan};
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

/// With it, the four rows of sums that half a warp stores lie in different banks.
const PADDING: usize = 8;
/// How much of k a stage holds. With more, the large tiling would not fit the shared memory of every chip.
const DEPTH: usize = 32;

/// How a block shares out its tile, which is a row of squares. Four warps make each square.
#[derive(Clone, Copy)]
struct Tiling {
    side: usize,
    squares: usize,
    stages: usize,
}

impl Tiling {
    const SMALL: Self = Self { side: 64, squares: 1, stages: 2 };
    const LARGE: Self = Self { side: 128, squares: 2, stages: 4 };

    const fn threads(self) -> usize {
        4 * 32 * self.squares
    }

    const fn extent(self) -> Extent {
        Extent { rows: self.side, columns: self.squares * self.side, least_depth: 256 }
    }

    const fn stage_len(self) -> usize {
        (1 + self.squares) * self.side * DEPTH / 8
    }

    /// The room for the stages, and later for a square of sums.
    const fn chunks(self) -> usize {
        let (stages, sums) = (self.stages * self.stage_len(), self.side * (self.side + PADDING) / 4);
        if stages > sums { stages } else { sums }
    }

    /// Where the stage after the one at `slot` starts. A remainder of the stage's number would cost each address a register.
    fn after(self, slot: u32) -> u32 {
        let next = slot + self.stage_len() as u32;
        if next < (self.stages * self.stage_len()) as u32 { next } else { 0 }
    }

    /// One side's tile of the stage at `slot`. Its rows are those of the side as it is stored.
    fn tile(self, memory: Shared<'_, Chunk>, slot: u32, is_b: bool, is_along_k: bool) -> Tile<'_> {
        // The bound changes nothing, and tells the compiler that the checks pass.
        let stage = (slot as usize).min((self.stages - 1) * self.stage_len());
        let (start, lines) =
            if is_b { (stage + self.side * DEPTH / 8, self.extent().columns) } else { (stage, self.side) };
        let (rows, columns) = if is_along_k { (lines, DEPTH) } else { (DEPTH, lines) };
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
    block = Tiling::LARGE.threads(),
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

#[kernel(block = Tiling::SMALL.threads(), targets(sm_80), instances(<f16>, <bf16>))]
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
    let (share, threads) = (cover.share(tiling.extent(), plan.k), tiling.threads());
    let a =
        Side::new::<T>(a, plan.a, is_a_along_k, Reach { lines: plan.m, first_line: share.corner.top }, share, threads);
    let b =
        Side::new::<T>(b, plan.b, is_b_along_k, Reach { lines: plan.n, first_line: share.corner.left }, share, threads);

    let memory = memory.slice(0..tiling.chunks());
    let fetch = |stage: u32, slot: u32| {
        let copy = |from: Side<'_, S>, is_b: bool, is_along_k: bool| {
            from.fetch(tiling.tile(memory, slot, is_b, is_along_k), is_along_k, stage * DEPTH as u32);
        };
        // In each arm the tile's shape is a constant.
        if is_a_along_k {
            copy(a, false, true)
        } else {
            copy(a, false, false)
        }
        if is_b_along_k {
            copy(b, true, true)
        } else {
            copy(b, true, false)
        }
        gpu::copy::commit();
    };

    let (unit, warp) = (Unit::new(), gpu::thread_idx().x / 32);
    let (square, row, column) = (warp / 4, warp / 2 % 2 * 16 * BLOCKS, warp % 2 * 16 * BLOCKS);
    let line = square * tiling.side + column;
    // Sixteen rows further down, a tile is swizzled alike. So those loads share an address, and differ by a constant.
    let operands = |slot: u32, step: usize| -> ([A<T>; BLOCKS], [[u32; 4]; BLOCKS]) {
        let a = if is_a_along_k {
            let tile = tiling.tile(memory, slot, false, true);
            from_fn(|i| unit.load_a(below(tile, 16 * i), |r, k| tile.half(row + r, 16 * step + k)))
        } else {
            let tile = tiling.tile(memory, slot, false, false);
            from_fn(|i| unit.load_a_transposed(below(tile, 16 * step), |k, r| in_band(tile, k, row + 16 * i + r)))
        };
        let b: [[B<T>; 2]; BLOCKS] = if is_b_along_k {
            let tile = tiling.tile(memory, slot, true, true);
            from_fn(|j| unit.load_b(below(tile, 16 * j), |c, k| tile.half(line + c, 16 * step + k)))
        } else {
            let tile = tiling.tile(memory, slot, true, false);
            from_fn(|j| unit.load_b_transposed(below(tile, 16 * step), |k, c| in_band(tile, k, line + 16 * j + c)))
        };
        // Pairs of words would go round the loop as 64-bit numbers.
        (a, b.map(|b| from_fn(|word| b[word / 2].to_words()[word % 2])))
    };

    let (mut read_slot, mut free_slot) = (0, 0);
    for stage in 0..tiling.stages as u32 - 1 {
        gpu::unroll();
        fetch(stage, free_slot);
        free_slot = tiling.after(free_slot);
    }
    wait_for_oldest(tiling.stages);
    let mut sums = [[[Accumulator::default(); 2]; BLOCKS]; BLOCKS];
    let mut next = operands(0, 0);
    for stage in 0..((share.end - share.first) as u32).div_ceil(DEPTH as u32) {
        gpu::unroll_by::<1>();
        let first = next;
        let second = operands(read_slot, 1);
        fetch(stage + tiling.stages as u32 - 1, free_slot);
        add_products(unit, &mut sums, first);
        wait_for_oldest(tiling.stages);
        (free_slot, read_slot) = (read_slot, tiling.after(read_slot));
        next = operands(read_slot, 0);
        add_products(unit, &mut sums, second);
    }

    gpu::copy::wait::<0>();
    let tile = SumTile::new(memory.cast(), tiling.side, tiling.side, PADDING);
    let (row, column) = (row + positions()[0].0, column + positions()[0].1);
    for turn in 0..tiling.squares {
        gpu::unroll_by::<1>();
        gpu::barrier();
        if turn == square {
            for (index, sums) in sums.as_flattened().as_flattened().iter().enumerate() {
                gpu::unroll();
                let (row, column) = (row + index / (2 * BLOCKS) * 16, column + index % (2 * BLOCKS) * 8);
                tile.store(row, column, Vector::new([sums[0], sums[1]]));
                tile.store(row + 8, column, Vector::new([sums[2], sums[3]]));
            }
        }
        gpu::barrier();
        let corner = Corner { left: share.corner.left + turn * tiling.side, ..share.corner };
        output.write_tile(tile, corner, [plan.m, plan.n], threads);
    }
}

/// A tile's halves, from a row on.
fn below<T: Half>(tile: Tile<'_>, row: usize) -> Shared<'_, T> {
    tile.chunks.slice(tile.chunk(row, 0)..tile.chunks.len()).cast()
}

/// The index of a half in a tile's first 16 rows. The remainder changes nothing, and shows that the checks pass.
fn in_band(tile: Tile<'_>, row: usize, column: usize) -> usize {
    tile.half(row, column) % tile.half(16, 0)
}

fn add_products<T: Half, const BLOCKS: usize>(
    unit: Unit,
    sums: &mut [[[Accumulator; 2]; BLOCKS]; BLOCKS],
    (a, b): ([A<T>; BLOCKS], [[u32; 4]; BLOCKS]),
) {
    for index in 0..BLOCKS * BLOCKS * 2 {
        gpu::unroll();
        let (i, j, half) = (index / 2 / BLOCKS, index / 2 % BLOCKS, index % 2);
        sums[i][j][half] =
            unit.multiply_add(a[i], B::from_words([b[j][2 * half], b[j][2 * half + 1]]), sums[i][j][half]);
    }
}

/// Waits for the oldest stage in flight, and for all warps to be done with the one before it.
fn wait_for_oldest(stages: usize) {
    match stages {
        2 => gpu::copy::wait::<0>(),
        _ => gpu::copy::wait::<2>(),
    }
    gpu::barrier();
}
