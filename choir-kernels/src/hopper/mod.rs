//! What the `wgmma` kernels have in common. Their tiles are made of panels, whose rows are the 128 bytes of a swizzle.

mod outbox;
mod ring;

pub use outbox::{OUTBOX_LEN, Outbox};
pub use ring::Ring;

use crate::tile::Chunk;
use choir_rt::gpu::hopper::Swizzle;
use choir_rt::gpu::hopper::wgmma::Descriptor;
use choir_rt::gpu::mma::Half;
use choir_rt::prelude::*;

/// The halves in a row of a panel.
pub const PANEL: usize = 64;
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
