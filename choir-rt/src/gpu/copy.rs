//! Copies from global to shared memory that run while the thread goes on: `cp.async` on sm_80 and later, and plain
//! copies elsewhere.
//!
//! A thread starts copies, [`commit`]s them as a group, and later [`wait`]s. Until then the destination's values are
//! unspecified. Other threads need a [`barrier`](super::barrier) after that wait.
//!
//! ```no_run
//! # use choir_rt::{Shared, Vector, gpu};
//! # fn example(tile: Shared<Vector<f32, 4>>, x: &[Vector<f32, 4>]) {
//! let t = gpu::thread_idx().x;
//! gpu::copy::element(tile, t, x, gpu::global_idx().x);
//! gpu::copy::commit();
//! gpu::copy::wait::<0>();
//! gpu::barrier();
//! # }
//! ```

use crate::Shared;
use bytemuck::Pod;

mod op {
    operations! {
        unsafe fn copy_start_4(to: *mut u8, from: *const u8, length: u32);
        unsafe fn copy_start_8(to: *mut u8, from: *const u8, length: u32);
        unsafe fn copy_start_16(to: *mut u8, from: *const u8, length: u32);
        safe fn pure_target_copies_from(from: *const u8) -> u32;
        safe fn prefetch(address: *const u8);
        safe fn copy_commit();
        safe fn copy_wait_0();
        safe fn copy_wait_1();
        safe fn copy_wait_2();
        safe fn copy_wait_3();
        safe fn copy_wait_4();
        safe fn copy_wait_5();
        safe fn copy_wait_6();
        safe fn copy_wait_7();
    }
}

/// Starts copying `from[source]` to element `index` of `to`, or zeros if `source` is out of bounds.
///
/// `T` has 4, 8 or 16 bytes and is aligned to its size, as a [`Vector`](crate::Vector) is. It panics if `index` is
/// out of bounds.
#[track_caller]
pub fn element<T: Pod>(to: Shared<'_, T>, index: usize, from: &[T], source: usize) {
    const {
        let fits = matches!(size_of::<T>(), 4 | 8 | 16) && align_of::<T>() == size_of::<T>();
        assert!(fits, "an asynchronous copy moves 4, 8 or 16 aligned bytes: use a `Vector`, or `copy::chunk`");
    }
    let (to, inside) = (to.element(index), source < from.len());
    // SAFETY: both addresses are aligned, and in bounds wherever they are read or written.
    unsafe {
        if op::pure_target_copies_from(from.as_ptr().cast()) == 0 {
            return to.write(if inside { from[source] } else { T::zeroed() });
        }
        let (from, length) =
            (from.as_ptr().add(if inside { source } else { 0 }), if inside { size_of::<T>() } else { 0 });
        start(size_of::<T>(), to.cast(), from.cast(), length);
    }
}

/// Starts copying 16 bytes' worth of elements, from `from[source..]` to `to` at `index`. Zeros stand in for those past
/// the end of `from`.
///
/// It is asynchronous only where both ends are aligned to 16 bytes. It panics if the destination is out of bounds.
#[track_caller]
pub fn chunk<T: Pod>(to: Shared<'_, T>, index: usize, from: &[T], source: usize) {
    const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8 | 16), "whole elements must fill 16 bytes") };
    let count = 16 / size_of::<T>();
    let to = to.slice(index..index.wrapping_add(count)).as_ptr();
    let present = from.len().saturating_sub(source).min(count);
    let first = from.as_ptr().wrapping_add(if present > 0 { source } else { 0 });
    // SAFETY: `count` elements fit at `to`, and `present` of them lie at `first`.
    unsafe {
        if op::pure_target_copies_from(from.as_ptr().cast()) != 0 && (to.addr() | first.addr()).is_multiple_of(16) {
            return start(16, to.cast(), first.cast(), present * size_of::<T>());
        }
        for offset in 0..count {
            to.add(offset).write(if offset < present { first.add(offset).read() } else { T::zeroed() });
        }
    }
}

/// Starts copying the first `length` of `BYTES` bytes (4, 8 or 16), and zeroing the rest, with no checks.
///
/// # Safety
/// `to` has `BYTES` bytes of shared memory. `from` has `length` bytes of a buffer, and `length` is `BYTES` at most.
/// Both addresses are aligned to `BYTES`.
pub unsafe fn unchecked<const BYTES: usize, T>(to: *mut T, from: *const T, length: usize) {
    const { assert!(matches!(BYTES, 4 | 8 | 16), "an asynchronous copy moves 4, 8 or 16 bytes") };
    // SAFETY: the caller's promise.
    unsafe { start(BYTES, to.cast(), from.cast(), length) }
}

/// # Safety
/// As for [`unchecked`].
unsafe fn start(bytes: usize, to: *mut u8, from: *const u8, length: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            4 => op::copy_start_4(to, from, length as u32),
            8 => op::copy_start_8(to, from, length as u32),
            _ => op::copy_start_16(to, from, length as u32),
        }
    }
}

/// Makes a group of the copies that this thread has started since its last group. A group may be empty.
pub fn commit() {
    op::copy_commit();
}

/// Waits until all but the latest `PENDING` of this thread's groups are done. `PENDING` is 7 at most.
pub fn wait<const PENDING: usize>() {
    const { assert!(PENDING <= 7, "at most 7 groups can be left pending") };
    match PENDING {
        0 => op::copy_wait_0(),
        1 => op::copy_wait_1(),
        2 => op::copy_wait_2(),
        3 => op::copy_wait_3(),
        4 => op::copy_wait_4(),
        5 => op::copy_wait_5(),
        6 => op::copy_wait_6(),
        _ => op::copy_wait_7(),
    }
}

/// Starts bringing the memory at `address` into a CPU's caches. Any address will do, and on a GPU nothing happens.
pub fn prefetch<T>(address: *const T) {
    op::prefetch(address.cast());
}
