//! One side of a product on its way to tiles in shared memory, in whichever order it lies.

use super::job::Job;
use super::operand::Factor;
use super::plan::Layout;
use super::split::Share;
use crate::tile::{Chunk, MOST_ROWS, Source, Tile};
use bytemuck::Pod;

/// Whether the kernels that count in 32 bits can take the product, and each side lies in whole runs of `bytes`.
/// With 0, any row-major or column-major side will do.
pub fn suits(job: &Job<'_>, bytes: usize) -> bool {
    let is_apt = |Factor { halfwords, shape }: Factor<'_>| {
        let is_short = [shape.rows, shape.columns].iter().all(|axis| axis.size.max(axis.stride) <= MOST_ROWS);
        is_short && shape.is_in_runs((bytes / shape.kind.bytes()).max(1), halfwords.addr())
    };
    job.k() > 0 && is_apt(job.a) && is_apt(job.b)
}

/// What a block reads of a side, which is stored as `S`s.
#[derive(Clone, Copy)]
pub struct Side<'a, S> {
    source: Source<'a, S>,
    first_line: u32,
    first_step: u32,
    /// The elements in a chunk.
    per_chunk: u32,
}

/// The lines of a side: how many there are, and the first that the block takes.
#[derive(Clone, Copy)]
pub struct Reach {
    pub lines: usize,
    pub first_line: usize,
}

impl<'a, S: Pod> Side<'a, S> {
    /// The elements are `T`s. They lie together along k, or else across the lines.
    pub fn new<T>(
        stored: &'a [S],
        layout: Layout,
        is_along_k: bool,
        reach: Reach,
        share: Share,
        threads: usize,
    ) -> Self {
        let packed = size_of::<S>() / size_of::<T>();
        let (rows, columns, stride) =
            if is_along_k { (reach.lines, share.end, layout.row) } else { (share.end, reach.lines, layout.column) };
        let matrix = &stored[share.batch * (layout.batch / packed)..];
        Self {
            source: Source::strided(matrix, rows as u32, (columns / packed) as u32, (stride / packed) as u32, threads),
            first_line: reach.first_line as u32,
            first_step: share.first as u32,
            per_chunk: (size_of::<Chunk>() / size_of::<T>()) as u32,
        }
    }

    /// Starts the copy of a tile, from `step` steps into the block's share of k.
    pub fn fetch(self, tile: Tile<'_>, is_along_k: bool, step: u32) {
        let (line, step) = (self.first_line, self.first_step + step);
        let corner = if is_along_k { (line, step / self.per_chunk) } else { (step, line / self.per_chunk) };
        self.source.copy(tile, corner);
    }
}
