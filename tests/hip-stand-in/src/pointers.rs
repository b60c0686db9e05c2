//! Pointer arguments. Only C callers make these, and they promise what HIP's manual asks of them.

use crate::error::Result;
use std::ffi::{CStr, c_char};

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result {
        require!(!self.0.is_null(), INVALID_VALUE, "a result pointer is null");
        // SAFETY: the caller passed a pointer to a `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// A C string.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// Empty if it is null or not UTF-8.
    pub fn get(&self) -> &str {
        // SAFETY: the caller passed a C string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_str().ok()).flatten().unwrap_or_default()
    }
}

/// Writes as much of `text` as fits, and a NUL. Returns the length without the NUL.
///
/// # Safety
/// `buffer` has room for `capacity` bytes.
pub unsafe fn write_text(buffer: *mut u8, capacity: usize, text: &str) -> usize {
    let Some(room) = capacity.checked_sub(1).filter(|_| !buffer.is_null()) else { return 0 };
    let len = text.len().min(room);
    // SAFETY: `len + 1` bytes fit.
    unsafe {
        buffer.copy_from(text.as_ptr(), len);
        buffer.add(len).write(0);
    }
    len
}
