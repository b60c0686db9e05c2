//! The arguments of exported calls. Only C callers make values of these types, and they promise what the driver's
//! manual asks of them.

use crate::failure::{Result, violation};
use std::ffi::{CStr, c_char};

/// Where a result goes.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(pub *mut T);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result {
        if self.0.is_null() {
            return Err(violation!(INVALID_VALUE, "a result pointer is null"));
        }
        // SAFETY: the caller passed a pointer to a `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }

    pub fn set_if_wanted(&self, value: T) -> Result {
        if self.0.is_null() { Ok(()) } else { self.set(value) }
    }
}

/// The start of an array whose length another argument gives.
#[repr(transparent)]
pub struct Array<T>(pub *mut T);

impl<T> Array<T> {
    /// # Safety
    /// The caller passed `len` elements.
    pub unsafe fn slice(&self, len: usize) -> Result<&[T]> {
        match len {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(violation!(INVALID_VALUE, "an array is null")),
            // SAFETY: the caller's promise.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, len) }),
        }
    }
}

impl Array<u8> {
    /// Writes as much of `text` as fits, and a NUL. Returns the length without the NUL.
    ///
    /// # Safety
    /// The caller passed room for `capacity` bytes.
    pub unsafe fn write_text(&self, capacity: usize, text: &str) -> usize {
        if self.0.is_null() || capacity == 0 {
            return 0;
        }
        let len = text.len().min(capacity - 1);
        // SAFETY: `len + 1` bytes fit.
        unsafe {
            self.0.copy_from(text.as_ptr(), len);
            self.0.add(len).write(0);
        }
        len
    }
}

/// A C string.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.0.is_null() {
            return Err(violation!(INVALID_VALUE, "a string is null"));
        }
        // SAFETY: the caller passed a C string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Result<&str> {
        str::from_utf8(self.bytes()?).map_err(|_| violation!(INVALID_VALUE, "a string is not UTF-8"))
    }
}

pub fn check_flags(flags: u32, known: u32) -> Result {
    if flags & !known == 0 { Ok(()) } else { Err(violation!(INVALID_VALUE, "unknown flags in {flags:#x}")) }
}
