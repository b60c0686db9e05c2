//! The `f32` product, from a pipeline of asynchronous copies.
//!
//! A warp is 4 lanes down and 8 across. Each lane has `ROWS` rows, four apart, of `QUADS` runs of four columns.

use super::Product;
use crate::tile::{Chunk, Source, Tile, can_run, place_of};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result, Vector};
use core::array::from_fn;

type Quad = Vector<f32, 4>;

const STAGES: usize = 4;

pub fn launch<const ROWS: usize, const QUADS: usize, const DOWN: usize, const ACROSS: usize, const DEPTH: usize>(
    on: impl Queue,
    product: &mut Product<'_, f32>,
) -> Result<bool>
where
    single_product<ROWS, QUADS, DOWN, ACROSS, DEPTH>: Kernel,
{
    let (height, width) = (DOWN * 4 * ROWS, ACROSS * 8 * QUADS);
    let kernel = include_kernel!(single_product<ROWS, QUADS, DOWN, ACROSS, DEPTH>);
    let chunks = STAGES * (height + 4 * width) * DEPTH;
    let Some([m, n, k]) = product.chunked_sizes() else { return Ok(false) };
    if !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    let kernel = kernel.grid(product.tiles(height, 4 * width));
    kernel.launch(on, product.a.cast()?, product.b.cast()?, product.c.cast_mut()?, [m, n, k], chunks).map(|()| true)
}

/// A stage holds `DEPTH` runs of four along k.
#[kernel(block = 32 * DOWN * ACROSS, targets(sm_80), instances(<8, 4, 4, 1, 4>))]
pub fn single_product<
    const ROWS: usize,
    const QUADS: usize,
    const DOWN: usize,
    const ACROSS: usize,
    const DEPTH: usize,
>(
    a: &[Chunk],
    b: &[Chunk],
    c: Scatter<Quad>,
    sizes: [u32; 3],
    memory: Shared<Chunk>,
) {
    let [m, n, k] = sizes;
    let (height, width, threads) = (DOWN * 4 * ROWS, ACROSS * 8 * QUADS, 32 * DOWN * ACROSS);
    let (a, b) = (Source::new(a, m, k / 4, threads), Source::new(b, k, n / 4, threads));
    let place = place_of(gpu::block_idx().x as u32, m.div_ceil(height as u32), (n / 4).div_ceil(width as u32));
    let (top, left) = (place.0 * height as u32, place.1 * width as u32);

    let stage_len = (height + 4 * width) * DEPTH;
    let memory = memory.slice(0..STAGES * stage_len);
    let tiles = |stage: u32| {
        let start = stage as usize % STAGES * stage_len;
        (Tile::plain(memory, start, height, DEPTH), Tile::plain(memory, start + height * DEPTH, 4 * DEPTH, width))
    };
    let fetch = |stage: u32| {
        let (a_tile, b_tile) = tiles(stage);
        a.copy(a_tile, (top, stage * DEPTH as u32));
        b.copy(b_tile, (stage * 4 * DEPTH as u32, left));
        gpu::copy::commit();
    };

    // Lanes that differ in bit 0 read the same B, and in bit 1 the same A, so half a warp's loads go at once.
    let (warp, lane) = (gpu::thread_idx().x / 32, gpu::thread_idx().x % 32);
    let row = warp / ACROSS * 4 * ROWS + lane / 16 * 2 + lane % 2;
    let column = warp % ACROSS * 8 * QUADS + lane / 2 % 8;
    let load = |tile: Tile<'_>, row, column| tile.chunks.cast::<Quad>().load(tile.chunk(row, column));
    let load_a = |stage, run| -> [Quad; ROWS] { from_fn(|i| load(tiles(stage).0, row + 4 * i, run)) };
    let load_b = |stage, step| -> [Quad; QUADS] { from_fn(|j| load(tiles(stage).1, step, column + 8 * j)) };

    for stage in 0..STAGES as u32 - 1 {
        gpu::unroll();
        fetch(stage);
    }
    gpu::copy::wait::<{ STAGES - 2 }>();
    gpu::barrier();
    let mut sums = [[[0.0f32; 4]; QUADS]; ROWS];
    let (mut next_a, mut next_b) = (load_a(0, 0), load_b(0, 0));
    for stage in 0..k.div_ceil(4 * DEPTH as u32) {
        // The next stage must be in too, since each step loads the operands of the one after it.
        gpu::copy::wait::<{ STAGES - 3 }>();
        gpu::barrier();
        fetch(stage + STAGES as u32 - 1);
        for run in 0..DEPTH {
            gpu::unroll();
            let a = next_a;
            #[expect(clippy::needless_range_loop, reason = "it indexes each element of `a`")]
            for within in 0..4 {
                gpu::unroll();
                let (b, next) = (next_b, 4 * run + within + 1);
                let (next_stage, next) = (stage + (next / (4 * DEPTH)) as u32, next % (4 * DEPTH));
                next_b = load_b(next_stage, next);
                if within == 3 {
                    next_a = load_a(next_stage, next / 4);
                }
                add_outer_product(&mut sums, from_fn(|i| a[i][within]), b);
            }
        }
    }
    gpu::copy::wait::<0>();

    let (rows, columns) = (m as usize, n as usize / 4);
    for (i, sums) in sums.iter().enumerate() {
        gpu::unroll();
        for (j, &sums) in sums.iter().enumerate() {
            gpu::unroll();
            let (row, column) = (top as usize + row + 4 * i, left as usize + column + 8 * j);
            if row < rows && column < columns {
                c.store(row * columns + column, Quad::new(sums));
            }
        }
    }
}

fn add_outer_product<const ROWS: usize, const QUADS: usize>(
    sums: &mut [[[f32; 4]; QUADS]; ROWS],
    a: [f32; ROWS],
    b: [Quad; QUADS],
) {
    for (i, sums) in sums.iter_mut().enumerate() {
        // The sums stay in registers only if each index is a constant.
        gpu::unroll();
        for column in 0..4 * QUADS {
            gpu::unroll();
            // Going back and forth, each instruction shares an operand with the last, and reads it from no bank.
            let column = if i % 2 == 0 { column } else { 4 * QUADS - 1 - column };
            let sum = &mut sums[column / 4][column % 4];
            *sum = a[i].mul_add(b[column / 4][column % 4], *sum);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::single_product;
    use choir_rt::Kernel;

    #[test]
    fn the_sums_stay_in_registers() {
        let kernel = <single_product<8, 4, 4, 1, 4> as Kernel>::__image().kernel().unwrap();
        for code in kernel.code.iter().filter(|code| code.target.to_string().starts_with("sm_")) {
            let ptx = String::from_utf8_lossy(code.bytes);
            assert!(!ptx.contains(".local"), "it uses local memory on {}", code.target);
            // Each of a stage's 16 steps has 8 × 16 sums.
            let counts: Vec<usize> = ptx.split(".entry ").skip(1).map(|it| it.matches("fma.rn.f32").count()).collect();
            assert_eq!(counts, [16 * 8 * 16; 2], "on {}", code.target);
        }
    }
}
