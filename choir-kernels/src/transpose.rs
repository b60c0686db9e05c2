//! Transposition through a tile of shared memory, so that reads and writes are both along rows.

use crate::check::require;
use crate::worker::is_cpu;
use bytemuck::Pod;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Shaped, ShapedMut};
use core::array::from_fn;

const TILE: usize = 64;
/// The rows of a tile that a block moves at once.
const ROWS: usize = 4;

/// Writes `input`'s rows as `output`'s columns. An element has 1, 2, 4 or 8 bytes, and is aligned to as many.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (input, mut output) = (dev.upload(&[1u8, 2, 3, 4, 5, 6])?, dev.zeros(6)?);
/// choir_kernels::transpose(&dev, input.shaped(2, 3)?, output.shaped_mut(3, 2)?)?;
/// assert_eq!(output.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn transpose<T: Pod + DeviceCopy>(on: impl Queue, input: Shaped<'_, T>, output: ShapedMut<'_, T>) -> Result<()> {
    let (rows, columns, shape) = (input.rows(), input.columns(), (output.rows(), output.columns()));
    let wanted = (columns, rows);
    require(shape == wanted, "transpose", format_args!("the output's shape must be {wanted:?}, but is {shape:?}"))?;
    let (tiles, output) = (rows.div_ceil(TILE) * columns.div_ceil(TILE), output.into_view());
    macro_rules! launch {
        ($ty:ty) => {{
            let (input, output) = (input.view().cast()?, output.cast_mut()?);
            if is_cpu(&on) {
                include_kernel!(transpose_tiles::<$ty>).grid(tiles).launch(on, rows, columns, input, output)
            } else {
                include_kernel!(transpose::<$ty>).grid(tiles).launch(on, rows, columns, input, output)
            }
        }};
    }
    match size_of::<T>() {
        1 => launch!(u8),
        2 => launch!(u16),
        4 => launch!(u32),
        8 => launch!(u64),
        size => require(false, "transpose", format_args!("an element must have 1, 2, 4 or 8 bytes, but has {size}")),
    }
}

/// The rows of a matrix can all fall in one set of the cache, and those of the tile cannot.
#[kernel(block = 1, targets(cpu), instances(<u8>, <u16>, <u32>, <u64>))]
fn transpose_tiles<T: Pod>(rows: usize, columns: usize, input: &[T], output: Scatter<T>) {
    let tile = shared!([[T; TILE]; TILE], align = 64);
    let across = columns.div_ceil(TILE).max(1);
    let (top, left) = (gpu::block_idx().x / across * TILE, gpu::block_idx().x % across * TILE);
    let (height, width) = (TILE.min(rows - top), TILE.min(columns - left));
    for y in 0..height {
        let row = &input[(top + y) * columns + left..][..width];
        (0..width).for_each(|x| tile.row(y).store(x, row[x]));
    }
    for x in 0..width {
        let start = (left + x) * rows + top;
        let column = output.slice(start..start + height);
        (0..height).for_each(|y| column.store(y, tile.row(y).load(x)));
    }
}

#[kernel(block = (TILE, ROWS), targets(nvidia, amd), instances(<u8>, <u16>, <u32>, <u64>))]
fn transpose<T: Pod>(rows: usize, columns: usize, input: &[T], output: Scatter<T>) {
    // The extra column spreads a column of the tile over all banks.
    let tile = shared!([T; TILE * (TILE + 1)]);
    let (x, y) = (gpu::thread_idx().x, gpu::thread_idx().y);
    let (block, across) = (gpu::block_idx().x as u32, (columns.div_ceil(TILE) as u32).max(1));
    let (top, left) = ((block / across) as usize * TILE, (block % across) as usize * TILE);

    // What lies past an edge is never written out, so any value will do for it.
    let first = (top + y) * columns + left + x;
    let values: [T; TILE / ROWS] =
        from_fn(|step| input.get(first + step * ROWS * columns).copied().unwrap_or(T::zeroed()));
    for (step, &value) in values.iter().enumerate() {
        tile.store((y + step * ROWS) * (TILE + 1) + x, value);
    }
    gpu::barrier();
    if top + x < rows {
        let first = (left + y) * rows + top + x;
        for step in 0..TILE / ROWS {
            gpu::unroll();
            let index = first + step * ROWS * rows;
            if index < output.len() {
                output.store(index, tile.load(x * (TILE + 1) + y + step * ROWS));
            }
        }
    }
}
