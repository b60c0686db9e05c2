//! Copies a side of halves to where its rows are aligned. In a large product that costs far less than a slow kernel.

use super::operand::{Axis, Factor, Shape};
use super::plan::Layout;
use crate::tile::Chunk;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;

const THREADS: usize = 256;
/// Rows start on lines of the cache.
const CHUNKS_IN_LINE: usize = 8;

pub struct Repacked {
    chunks: Buffer<Chunk>,
    shape: Shape,
}

impl Repacked {
    /// It keeps the order of the side, so that the copy reads along it.
    pub fn new(on: &impl Queue, side: Factor<'_>) -> Result<Self> {
        let is_flipped = side.shape.rows.stride == 1 && !side.shape.is_row_major();
        let side = if is_flipped { side.transposed() } else { side };
        let Shape { kind, batches, rows, columns } = side.shape;
        let batches = if batches.stride == 0 { 1 } else { batches.size };
        let pitch = columns.size.div_ceil(8).next_multiple_of(CHUNKS_IN_LINE);
        // SAFETY: the kernel writes every chunk, and reads none.
        let mut chunks = unsafe { on.uninit::<Chunk>(batches * rows.size * pitch) }?;
        let kernel = include_kernel!(repack).grid(chunks.len().div_ceil(THREADS));
        kernel.launch(on, side.halfwords, side.layout(), rows.size, columns.size, pitch, &mut chunks)?;
        let shape = Shape {
            kind,
            batches: Axis { size: batches, stride: 8 * pitch * rows.size },
            rows: Axis { stride: 8 * pitch, ..rows },
            columns: Axis { stride: 1, ..columns },
        };
        Ok(Self { chunks, shape: if is_flipped { shape.transposed() } else { shape.settled() } })
    }

    pub fn factor(&self) -> Result<Factor<'_>> {
        Ok(Factor { halfwords: self.chunks.cast()?, shape: self.shape })
    }
}

#[kernel(block = THREADS, targets(sm_90a))]
fn repack(side: &[u16], layout: Layout, rows: usize, columns: usize, pitch: usize, chunks: Scatter<Chunk>) {
    let index = gpu::global_idx().x;
    if index < chunks.len() {
        let (line, first) = (index / pitch, 8 * (index % pitch));
        let start = layout.index(line / rows, line % rows, first);
        let halves: [u16; 8] = from_fn(|step| {
            let at = start + step * layout.column;
            if (first + step < columns) & (at < side.len()) { side[at] } else { 0 }
        });
        chunks.store(index, bytemuck::cast(halves));
    }
}
