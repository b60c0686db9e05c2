//! The product of halves by `gpu::mma`, from a pipeline of asynchronous copies.

use super::Product;
use crate::tile::{Chunk, Source, Tile, can_run, place_of};
use bytemuck::Pod;
use choir_rt::gpu::mma::{A, Accumulator, B, Half, Unit};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

/// How a block shares out its tile. Each warp has a square of it.
#[derive(Clone, Copy)]
struct Tiling {
    /// The side of a warp's square.
    side: usize,
    warps_down: usize,
    warps_across: usize,
    /// How much of k a stage holds: 32 or more.
    depth: usize,
    stages: usize,
}

impl Tiling {
    const SMALL: Self = Self { side: 32, warps_down: 2, warps_across: 2, depth: 32, stages: 2 };

    const fn large(warps_down: usize, warps_across: usize, depth: usize, stages: usize) -> Self {
        Self { side: 64, warps_down, warps_across, depth, stages }
    }

    const fn threads(self) -> usize {
        32 * self.warps_down * self.warps_across
    }

    const fn rows(self) -> usize {
        self.side * self.warps_down
    }

    const fn columns(self) -> usize {
        self.side * self.warps_across
    }

    const fn stage_len(self) -> usize {
        (self.rows() + self.columns()) * self.depth / 8
    }

    const fn chunks(self) -> usize {
        self.stages * self.stage_len()
    }
}

pub fn launch<T: Half + DeviceCopy, const DOWN: usize, const ACROSS: usize, const DEPTH: usize, const STAGES: usize>(
    on: impl Queue,
    product: &mut Product<'_, T>,
) -> Result<bool>
where
    large_product<T, DOWN, ACROSS, DEPTH, STAGES>: Kernel,
{
    let tiling = Tiling::large(DOWN, ACROSS, DEPTH, STAGES);
    let kernel = include_kernel!(large_product<T, DOWN, ACROSS, DEPTH, STAGES>);
    let Some(sizes) = product.chunked_sizes() else { return Ok(false) };
    if !can_run(kernel.info(on.device()), on.device(), tiling.chunks())? {
        return Ok(false);
    }
    let kernel = kernel.grid(product.tiles(tiling.rows(), tiling.columns()));
    kernel.launch(on, product.a.cast()?, product.b.cast()?, product.c.cast_mut()?, sizes, tiling.chunks())?;
    Ok(true)
}

pub fn launch_small<T: Half + DeviceCopy>(on: impl Queue, product: &mut Product<'_, T>) -> Result<bool>
where
    small_product<T>: Kernel,
{
    let kernel = include_kernel!(small_product<T>);
    let Some(sizes) = product.short_sizes() else { return Ok(false) };
    if !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    let kernel = kernel.grid(product.tiles(Tiling::SMALL.rows(), Tiling::SMALL.columns()));
    kernel.launch(on, product.a, product.b, product.c, sizes).map(|()| true)
}

#[kernel(block = 32 * DOWN * ACROSS, targets(sm_80), instances(<f16, 2, 2, 64, 3>, <bf16, 2, 2, 64, 3>))]
pub fn large_product<T: Half, const DOWN: usize, const ACROSS: usize, const DEPTH: usize, const STAGES: usize>(
    a: &[Chunk],
    b: &[Chunk],
    c: Scatter<Chunk>,
    sizes: [u32; 3],
    memory: Shared<Chunk>,
) {
    multiply::<T, Chunk, 4>(Tiling::large(DOWN, ACROSS, DEPTH, STAGES), a, b, c, sizes, memory);
}

#[kernel(block = Tiling::SMALL.threads(), targets(sm_80), instances(<f16>, <bf16>))]
pub fn small_product<T: Half>(a: &[T], b: &[T], c: Scatter<T>, sizes: [u32; 3]) {
    multiply::<T, T, 2>(Tiling::SMALL, a, b, c, sizes, shared!([Chunk; Tiling::SMALL.chunks()]));
}

/// A block's whole work. The matrices hold `T`s, stored as `S`. `BLOCKS` is a sixteenth of the tiling's side.
fn multiply<T: Half, S: Pod, const BLOCKS: usize>(
    tiling: Tiling,
    a: &[S],
    b: &[S],
    c: Scatter<'_, S>,
    [m, n, k]: [u32; 3],
    memory: Shared<'_, Chunk>,
) {
    let (rows, columns, depth, threads) = (tiling.rows(), tiling.columns(), tiling.depth, tiling.threads());
    let packed = (size_of::<S>() / size_of::<T>()) as u32;
    let (a, b) = (Source::new(a, m, k / packed, threads), Source::new(b, k, n / packed, threads));
    let place = place_of(gpu::block_idx().x as u32, m.div_ceil(rows as u32), n.div_ceil(columns as u32));
    let (top, left) = (place.0 * rows as u32, place.1 * columns as u32 / 8);

    let memory = memory.slice(0..tiling.chunks());
    let tiles = |stage: u32| {
        let start = (stage % tiling.stages as u32) as usize * tiling.stage_len();
        let a_tile = Tile::swizzled(memory, start, rows, depth / 8);
        (a_tile, Tile::swizzled(memory, start + rows * depth / 8, depth, columns / 8))
    };
    let fetch = |stage: u32, part: usize, parts: usize| {
        let (a_tile, b_tile) = tiles(stage);
        a.copy_part(a_tile, (top, stage * (depth / 8) as u32), part, parts);
        b.copy_part(b_tile, (stage * depth as u32, left), part, parts);
    };

    let (unit, warp) = (Unit::new(), gpu::thread_idx().x / 32);
    let (row, column) = (warp / tiling.warps_across * tiling.side, warp % tiling.warps_across * tiling.side);
    let operands = |stage: u32, step: usize| -> ([A<T>; BLOCKS], [[B<T>; 2]; BLOCKS]) {
        let (a, b) = tiles(stage);
        let load_a = |i| unit.load_a(a.chunks.cast(), |r, k| a.half(row + 16 * i + r, 16 * step + k));
        let load_b = |j| unit.load_b_transposed(b.chunks.cast(), |k, c| b.half(16 * step + k, column + 16 * j + c));
        (from_fn(load_a), from_fn(load_b))
    };

    for stage in 0..tiling.stages as u32 - 1 {
        gpu::unroll();
        fetch(stage, 0, 1);
        gpu::copy::commit();
    }
    wait_for_oldest(tiling.stages);
    let mut sums = [[[Accumulator::default(); 2]; BLOCKS]; BLOCKS];
    let mut next = operands(0, 0);
    let last = depth / 16 - 1;
    for stage in 0..k.div_ceil(depth as u32) {
        for step in 0..last + 1 {
            gpu::unroll();
            let (a, b) = next;
            if step < last {
                next = operands(stage, step + 1);
                fetch(stage + tiling.stages as u32 - 1, step, last);
            } else {
                gpu::copy::commit();
                wait_for_oldest(tiling.stages);
                next = operands(stage + 1, 0);
            }
            for (sums, &a) in sums.iter_mut().zip(&a) {
                for (sums, b) in sums.iter_mut().zip(&b) {
                    *sums = [unit.multiply_add(a, b[0], sums[0]), unit.multiply_add(a, b[1], sums[1])];
                }
            }
        }
    }

    // By way of shared memory, so that each store fills whole sectors.
    gpu::copy::wait::<0>();
    gpu::barrier();
    let result = Tile::swizzled(memory, 0, rows, columns / 8);
    for (i, sums) in sums.iter().enumerate() {
        for (j, &sums) in sums.iter().enumerate() {
            result.store_sums::<T>((row + 16 * i, column + 16 * j), sums);
        }
    }
    gpu::barrier();
    result.write(c, [m as usize, (n / packed) as usize], (top as usize, left as usize), threads);
}

/// Waits for the oldest stage in flight, and for all warps to be done with the one before it.
fn wait_for_oldest(stages: usize) {
    match stages {
        2 => gpu::copy::wait::<0>(),
        3 => gpu::copy::wait::<1>(),
        4 => gpu::copy::wait::<2>(),
        _ => gpu::copy::wait::<3>(),
    }
    gpu::barrier();
}
