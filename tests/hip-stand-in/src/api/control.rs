//! Functions that only the stand-in has, for tests.

use choir_driver_core::calls::control;
use choir_driver_core::driver::lock;
use choir_driver_core::pointers::{Array, Text};

#[unsafe(no_mangle)]
unsafe extern "C" fn choir_hip_fail(name: Text, nth: u64, code: u32) {
    control::fail(name.get().unwrap_or_default(), nth, code);
}

/// Copies the text of the latest failure, and returns its length.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_hip_last_failure(buffer: Array<u8>, capacity: usize) -> usize {
    // SAFETY: the caller passed the buffer's size.
    unsafe { buffer.write_text(capacity, &lock().last_failure) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn choir_hip_count(what: Text) -> i64 {
    control::count(what.get().unwrap_or_default(), "hip")
}
