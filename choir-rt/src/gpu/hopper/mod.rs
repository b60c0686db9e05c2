//! The asynchronous units of NVIDIA's Hopper GPUs, as a thin `unsafe` layer over PTX.
//!
//! [`wgmma`] and the register functions need `sm_90a`, the named barriers any NVIDIA target, and the rest `sm_90`.
//! Branch on [`target::has_wgmma`](super::target::has_wgmma), or build the kernel for those targets alone.
//!
//! ```
//! # use choir_rt::prelude::*;
//! use gpu::hopper::{self, Barrier, TensorMap};
//!
//! /// The map's tile is 32×32, without a swizzle.
//! fn load_tile(map: &TensorMap<f32>, at: [i32; 2]) -> Shared<'static, f32> {
//!     let (tile, arrived) = (shared!([f32; 1024], align = 128), Barrier::at(shared!([u64; 1]), 0));
//!     // SAFETY: one thread starts the barrier and the copy, which fills the tile and is waited for.
//!     unsafe {
//!         if gpu::thread_idx().x == 0 {
//!             arrived.init(1);
//!             hopper::fence_async();
//!         }
//!         gpu::barrier();
//!         if gpu::thread_idx().x == 0 {
//!             map.prepare();
//!             arrived.arrive_expecting(4096);
//!             map.load(tile.as_ptr(), at, arrived);
//!         }
//!         arrived.wait(0);
//!     }
//!     tile
//! }
//! ```

mod barrier;
pub(crate) mod tensor_map;
pub mod wgmma;

pub use barrier::Barrier;
pub use tensor_map::{Swizzle, TensorMap, commit_stores, wait_for_store_sources, wait_for_stores};

use super::mma::{A, Half, address_bits};
use crate::Shared;

mod op {
    operations! {
        unsafe fn named_barrier_sync(id: u32, threads: u32);
        unsafe fn named_barrier_arrive(id: u32, threads: u32);
        unsafe fn elect() -> u32;
        unsafe fn registers_grow(count: u32);
        unsafe fn registers_shrink(count: u32);
        safe fn fence_async();
        safe fn mbarrier_fence();
        unsafe fn stmatrix(row: *mut u8, a: u32, b: u32, c: u32, d: u32);
    }
}

/// Waits until `threads` threads have arrived at barrier `id`: `bar.sync`.
///
/// # Safety
/// `id` is from 1 to 15, and `threads` is a multiple of 32 on which all who arrive agree. The whole warp calls it together.
pub unsafe fn named_barrier(id: usize, threads: usize) {
    // SAFETY: the caller's promise.
    unsafe { op::named_barrier_sync(id as u32, threads as u32) }
}

/// Arrives at barrier `id` and goes on: `bar.arrive`.
///
/// # Safety
/// As for [`named_barrier`].
pub unsafe fn named_barrier_arrive(id: usize, threads: usize) {
    // SAFETY: the caller's promise.
    unsafe { op::named_barrier_arrive(id as u32, threads as u32) }
}

/// Is true in one lane of the warp, always the same one: `elect.sync`.
///
/// # Safety
/// The whole warp calls it together.
pub unsafe fn elect() -> bool {
    // SAFETY: the caller's promise.
    unsafe { op::elect() != 0 }
}

const fn check_register_count(count: u32) {
    assert!(
        matches!(count, 24..=256) && count.is_multiple_of(8),
        "a register count is a multiple of 8, from 24 to 256"
    );
}

/// Raises each thread's registers to `COUNT`, waiting for others to give them up: `setmaxnreg.inc`.
///
/// # Safety
/// All 128 threads of the warpgroup call it together, and have no more than `COUNT` now. The kernel's attribute fixes
/// its block size, and the block's total stays within what it was launched with.
pub unsafe fn grow_registers<const COUNT: u32>() {
    const { check_register_count(COUNT) };
    // SAFETY: the caller's promise.
    unsafe { op::registers_grow(COUNT) }
}

/// Lowers each thread's registers to `COUNT`: `setmaxnreg.dec`.
///
/// # Safety
/// All 128 threads of the warpgroup call it together, and have at least `COUNT` now. The kernel's attribute fixes its
/// block size.
pub unsafe fn shrink_registers<const COUNT: u32>() {
    const { check_register_count(COUNT) };
    // SAFETY: the caller's promise.
    unsafe { op::registers_shrink(COUNT) }
}

/// Shows this thread's writes to shared memory to later tensor copies and `wgmma`s: `fence.proxy.async`.
///
/// Call it after the writes, and before the barrier that tells another thread of them.
pub fn fence_async() {
    op::fence_async();
}

/// Shows the [`Barrier`]s that this thread has started to the cluster's other blocks: `fence.mbarrier_init`.
///
/// Call it after [`Barrier::init`], and before the cluster's barrier.
pub fn fence_barrier_init() {
    op::mbarrier_fence();
}

/// Stores 16×16 elements, such as two rounded accumulators: `stmatrix`. `index` takes the row and the column, as in
/// [`Unit::load_a`](super::mma::Unit::load_a).
///
/// # Safety
/// The whole warp calls it together. The 16 bytes at each index are in bounds and aligned to 16.
pub unsafe fn store_fragment<T: Half>(tile: Shared<'_, T>, index: impl FnOnce(usize, usize) -> usize, fragment: A<T>) {
    let ((row, first, second), [a, b, c, d]) = (address_bits(), fragment.to_words());
    // SAFETY: the caller's promise.
    unsafe { op::stmatrix(tile.as_ptr().add(index(row + 8 * first, 8 * second)).cast(), a, b, c, d) }
}
