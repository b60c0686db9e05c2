//! Tells the compiler what an `Out`'s iterators do, so that it can refuse a loop that ends early, and find the kernels
//! that overwrite an output. It reads a copy of the kernel with these calls; the code that runs has none.

use super::DeviceCopy;
use choir_abi::roles::DESCRIBED;

super::supplied! {
    fn __choir_is_audited() -> bool;
    fn __choir_audit_advance(param: u32, is_in_row: bool, has_item: bool) -> bool;
    fn __choir_audit_element(param: u32, address: *mut u8, roles: &[u8; DESCRIBED]) -> *mut u8;
    fn __choir_audit_walk(param: u32, is_borrowed: bool);
}

/// Which of a kernel's parameters an `Out` is.
#[derive(Clone, Copy)]
pub(super) struct Audit {
    param: u32,
    roles: &'static [u8; DESCRIBED],
}

impl Audit {
    pub fn of<T: DeviceCopy>(param: usize) -> Self {
        Self { param: param as u32, roles: &T::ROLES.0 }
    }

    /// Passes on the outcome of one step of an iterator: over the output itself, or over one of its rows.
    pub fn advance<T>(self, is_in_row: bool, item: Option<T>) -> Option<T> {
        // SAFETY: the marker returns its last argument. The compiler must see that all else follows from that result.
        unsafe {
            if !__choir_is_audited() {
                return item;
            }
            __choir_audit_advance(self.param, is_in_row, item.is_some()).then(|| item.unwrap_unchecked())
        }
    }

    /// Tells that an iterator over a row is made.
    #[inline]
    pub fn start_walk(self, is_borrowed: bool) {
        // SAFETY: the marker does nothing.
        unsafe {
            if __choir_is_audited() {
                __choir_audit_walk(self.param, is_borrowed);
            }
        }
    }

    /// Passes on the address of an element that is handed out.
    pub fn element<T>(self, address: *mut T) -> *mut T {
        // SAFETY: the marker returns the address.
        unsafe {
            if __choir_is_audited() {
                __choir_audit_element(self.param, address.cast(), self.roles).cast()
            } else {
                address
            }
        }
    }
}
