//! The host's own memory as a view, with no copy. A GPU reaches it across the bus, once it is page-locked.

mod owned;
mod scope;

pub use owned::{Wrapped, WrappedMut};
pub use scope::Scope;

use super::allocation::{Terms, bytes_for};
use super::backend::Pointer;
use super::{Buffer, Device, Result};
use crate::kernel::DeviceCopy;
use std::any::type_name;

/// Keeps host memory within a device's reach.
struct Registration {
    device: Device,
    start: Pointer,
    /// It is dropped after the device has let go.
    _owner: Box<dyn Send>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the range was registered, and an allocation drops its owner only after its work.
        let _ = self.device.engine().enter().and_then(|driver| unsafe { driver.unregister(self.start.host()) });
    }
}

/// A buffer of the `len` elements from `first` on.
///
/// # Safety
/// They are valid until `owner` is dropped, and nothing else writes them until then. Unless `terms` make
/// them read-only, they may be written, and nothing else reads them. With `terms.has_gaps`, that holds just for those that are used.
pub(super) unsafe fn wrap<T: DeviceCopy>(
    device: &Device,
    first: *const T,
    len: usize,
    terms: Terms,
    owner: Box<dyn Send>,
) -> Result<Buffer<T>> {
    let host = first.cast::<u8>().cast_mut();
    // SAFETY: the caller's promise.
    let wrapped = bytes_for::<T>(len).and_then(|bytes| unsafe {
        if bytes == 0 {
            return Buffer::foreign(device, Pointer::on_host(first), len, terms, owner);
        }
        let address = device.engine().enter()?.register(host, bytes, !terms.is_read_only).map_err(|error| {
            error.and(
                "a GPU cannot wrap memory that is pinned or wrapped already; wrap it once and slice it, or upload it",
            )
        })?;
        let start = Pointer::mapped(host, address);
        let registration = Registration { device: device.clone(), start, _owner: owner };
        Buffer::foreign(device, start, len, terms, Box::new(registration))
    });
    wrapped.map_err(|error| error.during(format_args!("wrap [{}; {len}]", type_name::<T>()), device.engine()))
}
