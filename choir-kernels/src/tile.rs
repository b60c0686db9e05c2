//! Moves tiles of row-major matrices between buffers and shared memory.

use bytemuck::Pod;
use choir_rt::gpu::mma::{A, Accumulator, Half};
use choir_rt::prelude::*;
use choir_rt::{ErrorKind, KernelInfo, Result, Vector};
use core::array::from_fn;

/// Sixteen bytes: what one asynchronous copy moves, and one row of an 8×8 block of halves.
pub type Chunk = Vector<u32, 4>;

/// The fast kernels count rows and columns in 32 bits, with room for a tile past the end.
pub const MOST_ROWS: usize = 1 << 30;

/// Whether each row of `view` is whole, aligned chunks.
pub fn is_chunked<T>(view: &View<T>, columns: usize) -> bool {
    (view.addr() as usize | (columns * size_of::<T>())).is_multiple_of(size_of::<Chunk>())
}

/// Whether the device has loaded code for a kernel, and has room for its chunks of shared memory.
/// A failure to load code that the device should run is an error, and no reason to take a slower kernel.
pub fn can_run(info: Result<KernelInfo>, device: &Device, chunks: usize) -> Result<bool> {
    let room = device.properties().max_shared_bytes;
    match info {
        Ok(info) => Ok(info.static_shared_bytes + chunks * size_of::<Chunk>() <= room),
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(false),
        Err(error) => Err(error),
    }
}

/// The row and the column of tile number `index`. Neighbours form a compact patch, which shares its inputs in L2.
pub fn place_of(index: u32, down: u32, across: u32, patch_height: u32) -> (u32, u32) {
    let band = patch_height.saturating_mul(across).max(1);
    let (top, within) = (index / band * patch_height, index % band);
    let height = (down - top).min(patch_height).max(1);
    (top + within % height, within / height)
}

/// Rows of chunks in shared memory.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub chunks: Shared<'a, Chunk>,
    rows: usize,
    width: usize,
    /// How many neighbouring chunks trade places, by their row.
    swizzle: usize,
}

impl<'a> Tile<'a> {
    /// `rows` of `width` chunks, in order, from chunk `start` of `memory`.
    pub fn plain(memory: Shared<'a, Chunk>, start: usize, rows: usize, width: usize) -> Self {
        Self { chunks: memory.slice(start..start + rows * width), rows, width, swizzle: 1 }
    }

    /// As [`Self::plain`], but the chunks in a column of eight rows all lie in different banks. `width` is a power
    /// of two.
    pub fn swizzled(memory: Shared<'a, Chunk>, start: usize, rows: usize, width: usize) -> Self {
        Self { swizzle: width.min(8), ..Self::plain(memory, start, rows, width) }
    }

    /// The index of a chunk.
    pub fn chunk(self, row: usize, column: usize) -> usize {
        // Only the low bits are mixed, so that the others fold into an instruction's constant offset.
        let (low, high) = (column % self.swizzle, column / self.swizzle * self.swizzle);
        row * self.width + high + (low ^ (row % 8 * self.swizzle / 8))
    }

    /// The index of a half whose column is a multiple of eight.
    pub fn half(self, row: usize, column: usize) -> usize {
        8 * self.chunk(row, column / 8)
    }

    /// Rounds 16×16 sums, and stores them from `(row, column)` on, which count halves.
    pub fn store_sums<T: Half>(self, (row, column): (usize, usize), [left, right]: [Accumulator; 2]) {
        let lane = gpu::thread_idx().x % 32;
        let words = A::<T>::from_sums(left, right).to_words();
        for (index, &word) in words.iter().enumerate() {
            gpu::unroll();
            let chunk = self.chunk(row + index % 2 * 8 + lane / 4, column / 8 + index / 2);
            self.chunks.cast::<u32>().store(4 * chunk + lane % 4, word);
        }
    }
}

/// A matrix that tiles are copied from. If `S` is [`Chunk`] the copies are asynchronous. Smaller elements suit any
/// length of row and any alignment.
#[derive(Clone, Copy)]
pub struct Source<'a, S> {
    /// It holds all of the matrix.
    elements: &'a [S],
    rows: u32,
    columns: u32,
    stride: u32,
    threads: usize,
}

impl<'a, S: Pod> Source<'a, S> {
    /// A matrix for a block of `threads`, with rows `stride` elements apart. It panics if the elements are too few.
    pub fn strided(elements: &'a [S], rows: u32, columns: u32, stride: u32, threads: usize) -> Self {
        let last_row_ends = rows as usize * stride as usize + columns as usize;
        assert!(last_row_ends <= elements.len() + stride as usize, "the matrix is shorter than its shape");
        Self { elements, rows, columns, stride, threads }
    }

    /// Starts to fill `tile` from row `top` and chunk `left`, with zeros past the ends. Every thread calls it.
    pub fn copy(self, tile: Tile<'_>, (top, left): (u32, u32)) {
        if size_of::<S>() != size_of::<Chunk>() {
            return self.copy_elements(tile, top, left);
        }
        let (thread, stride) = (gpu::thread_idx().x, self.threads / tile.width);
        let (row, column) = (thread / tile.width, thread % tile.width);
        let (first_row, from_column) = (top.wrapping_add(row as u32), left.wrapping_add(column as u32));
        let rows_left = if from_column < self.columns { self.rows.saturating_sub(first_row) } else { 0 };
        let first = first_row as usize * self.stride as usize + from_column as usize;
        let mut from = self.elements.as_ptr().wrapping_add(first);
        for step in 0..tile.rows / stride {
            gpu::unroll();
            let (below, index) = (step * stride, tile.chunk(row + step * stride, column));
            let to = tile.chunks.slice(index..index + 1).as_ptr();
            let length = if (below as u32) < rows_left { size_of::<Chunk>() } else { 0 };
            // SAFETY: `to` was checked. Bytes are read only from a row and a column of the matrix, which `strided`
            // checked against a slice of chunks that is a kernel's parameter.
            unsafe { gpu::copy::unchecked::<16, Chunk>(to, from.cast(), length) };
            // With a multiple for each step, each would hold two registers through the caller's loop.
            from = from.wrapping_add(stride * self.stride as usize);
        }
    }

    /// A row of the tile has no more elements than the block has threads.
    fn copy_elements(self, tile: Tile<'_>, top: u32, left: u32) {
        const TOGETHER: usize = 8;
        let per_chunk = size_of::<Chunk>() / size_of::<S>();
        let (width, thread) = (tile.width * per_chunk, gpu::thread_idx().x);
        let (row, column, apart) = (thread / width, thread % width, self.threads / width);
        let (first_row, from_column) = (top as usize + row, left as usize * per_chunk + column);
        let has_column = from_column < self.columns as usize;
        let rows_left = if has_column { self.rows.saturating_sub(first_row as u32) } else { 0 };
        let mut index = first_row * self.stride as usize + from_column;
        for batch in 0..tile.rows / apart / TOGETHER {
            gpu::unroll();
            // A store would wait for its load, so several loads come first.
            let below = |step: usize| (batch * TOGETHER + step) * apart;
            let values: [S; TOGETHER] = from_fn(|step| {
                let is_inside = ((below(step) as u32) < rows_left) & (index < self.elements.len());
                let value = if is_inside { self.elements[index] } else { S::zeroed() };
                index += apart * self.stride as usize;
                value
            });
            for (step, &value) in values.iter().enumerate() {
                gpu::unroll();
                let chunk = tile.chunk(row + below(step), column / per_chunk);
                tile.chunks.cast::<S>().store(chunk * per_chunk + column % per_chunk, value);
            }
        }
    }
}
