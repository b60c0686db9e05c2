//! The shared memory through which a warp's 16 rows of results go to tensor stores.

use super::{PANEL, panel_len};
use crate::tile::{Chunk, Tile};
use choir_rt::gpu::hopper;
use choir_rt::gpu::mma::{A, Accumulator, Half};
use choir_rt::prelude::*;

/// Its chunks: two panels, so that one is filled while the other is read.
pub const OUTBOX_LEN: usize = 2 * panel_len(16);

pub struct Outbox<'a> {
    pub memory: Shared<'a, Chunk>,
    is_second_next: bool,
}

impl<'a> Outbox<'a> {
    /// The outbox of `warp`, among those that start at chunk `first`.
    pub fn new(memory: Shared<'a, Chunk>, first: usize, warp: usize) -> Self {
        let start = first + warp * OUTBOX_LEN;
        Self { memory: memory.slice(start..start + OUTBOX_LEN), is_second_next: false }
    }

    /// Rounds whole panels of sums, and has one lane `send(panel, column)` for each.
    ///
    /// # Safety
    /// The whole warp calls it, and the memory is aligned. `send` starts a tensor store of the panel.
    pub unsafe fn send<T: Half>(&mut self, sums: &[Accumulator], send: impl Fn(*const T, i32)) {
        for panel in 0..sums.len() * 8 / PANEL {
            gpu::unroll();
            let tile = Tile::swizzled(self.memory, usize::from(self.is_second_next) * panel_len(16), 16, PANEL / 8);
            self.is_second_next = !self.is_second_next;
            // SAFETY: the copy that last read this tile is done, and the tile is fenced before the next starts.
            unsafe {
                hopper::wait_for_store_sources::<1>();
                gpu::warp::sync();
                for block in 0..PANEL / 16 {
                    gpu::unroll();
                    let first = panel * PANEL / 8 + 2 * block;
                    let rounded = A::<T>::from_sums(sums[first], sums[first + 1]);
                    hopper::store_fragment(
                        tile.chunks.cast(),
                        |row, column| tile.half(row, 16 * block + column),
                        rounded,
                    );
                }
                hopper::fence_async();
                gpu::warp::sync();
                if hopper::elect() {
                    send(tile.chunks.as_ptr().cast(), (panel * PANEL) as i32);
                }
                hopper::commit_stores();
            }
        }
    }
}
