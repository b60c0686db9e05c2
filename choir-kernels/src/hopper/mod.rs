//! What the `wgmma` kernels have in common. Their tiles are made of panels, whose rows are the 128 bytes of a swizzle.

mod ring;

pub use ring::Ring;

use crate::tile::{Chunk, Tile};
use choir_rt::gpu::hopper::wgmma::Descriptor;
use choir_rt::gpu::hopper::{self, Swizzle};
use choir_rt::gpu::mma::{A, Accumulator, Half};
use choir_rt::prelude::*;

/// The halves in a row of a panel.
pub const PANEL: usize = 64;
/// The chunks that a warp's results go through: two panels of 16 rows.
pub const OUTBOX_LEN: usize = 2 * panel_len(16);
/// How many more chunks [`aligned`] may need.
pub const SLACK: usize = 1024 / size_of::<Chunk>();

/// The chunks in a panel.
pub const fn panel_len(rows: usize) -> usize {
    rows * PANEL / 8
}

/// `len` chunks, from the first that is aligned as a panel must be.
pub fn aligned(memory: Shared<'_, Chunk>, len: usize) -> Shared<'_, Chunk> {
    let start = memory.as_ptr().addr().wrapping_neg() / size_of::<Chunk>() % SLACK;
    memory.slice(0..len + SLACK).slice(start..start + len)
}

/// This thread's warp. The shuffle shows the assembler that all lanes agree, so descriptors stay in uniform registers.
pub fn warp() -> usize {
    gpu::warp::shuffle(gpu::thread_idx().x as u32 / 32, 0) as usize % 32
}

/// The operand at chunk `start`, in panels of `rows`.
pub fn operand<T: Half, const TRANSPOSED: bool>(
    memory: Shared<'_, Chunk>,
    start: usize,
    rows: usize,
) -> Descriptor<T, TRANSPOSED> {
    let next_panel = if TRANSPOSED { panel_len(rows) } else { 1 } * size_of::<Chunk>();
    // SAFETY: the memory is shared.
    let first = unsafe { Descriptor::new(memory.as_ptr().cast(), next_panel, 1024, Swizzle::Bytes128) };
    first.offset(8 * start)
}

/// Rounds a warp's 16 rows of sums, an even number of panels or a last one, and has one lane `send(panel, column)`.
///
/// # Safety
/// The whole warp calls it, with aligned memory of its own. `send` starts a tensor store of the panel.
pub unsafe fn store_panels<T: Half>(sums: &[Accumulator], outbox: Shared<'_, Chunk>, send: impl Fn(*const T, i32)) {
    for panel in 0..sums.len() * 8 / PANEL {
        gpu::unroll();
        let tile = Tile::swizzled(outbox, panel % 2 * panel_len(16), 16, PANEL / 8);
        // SAFETY: the copy that last read this tile is done, and the tile is fenced before the next starts.
        unsafe {
            hopper::wait_for_store_sources::<1>();
            gpu::warp::sync();
            for block in 0..PANEL / 16 {
                gpu::unroll();
                let first = panel * PANEL / 8 + 2 * block;
                let rounded = A::<T>::from_sums(sums[first], sums[first + 1]);
                hopper::store_fragment(tile.chunks.cast(), |row, column| tile.half(row, 16 * block + column), rounded);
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
