//! Functions that only the emulator has, for tests.

use super::{Array, Text};
use crate::counts;
use crate::driver::lock;
use crate::settings::CUDA;
use choir_driver_core::calls::control;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

pub static SKIP_LAUNCHES: LazyLock<AtomicBool> = LazyLock::new(|| CUDA.skip_launches.into());

#[unsafe(no_mangle)]
extern "C" fn choir_emulator_skip_launches(on: i32) {
    SKIP_LAUNCHES.store(on != 0, Ordering::Relaxed);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn choir_emulator_fail(name: Text, nth: u64, code: u32) {
    control::fail(name.get().unwrap_or_default(), nth, code);
}

/// Copies the text of the latest failure, and returns its length.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_emulator_last_failure(buffer: Array<u8>, capacity: usize) -> usize {
    // SAFETY: the caller passed the buffer's size.
    unsafe { buffer.write_text(capacity, &lock().last_failure) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn choir_emulator_count(what: Text) -> i64 {
    let what = what.get().unwrap_or_default();
    counts::total(what).map_or_else(|| control::count(what, "cu"), |count| count as i64)
}
