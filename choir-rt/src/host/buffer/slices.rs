//! Lends the host a view's elements where they lie.

use crate::host::{Error, Result, View};
use crate::kernel::DeviceCopy;

impl<T: DeviceCopy> View<T> {
    /// Waits for the work that writes the elements, and gives them with no copy.
    ///
    /// It needs memory of the host's: a buffer on the CPU, or pinned or wrapped memory. It fails if a panic has
    /// spoiled the elements. It also fails while a graph has the buffer, since a replay could change it under the
    /// slice: use [`View::copy_to`] then.
    ///
    /// ```
    /// let mut values = choir_rt::Device::open("cpu")?.upload(&[3, 1, 2])?;
    /// values.as_mut_slice()?.sort();
    /// assert_eq!(values.as_slice()?, [1, 2, 3]);
    /// # Ok::<(), choir_rt::Error>(())
    /// ```
    pub fn as_slice(&self) -> Result<&[T]> {
        // SAFETY: no work writes the elements, and none can start while they are borrowed.
        self.on_host(false).map(|first| unsafe { std::slice::from_raw_parts(first, self.len()) })
    }

    /// Waits for all work that uses the elements, and gives them. It fails as [`View::as_slice`] does.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        // SAFETY: no work uses the elements, and none can start while they are borrowed.
        self.on_host(true).map(|first| unsafe { std::slice::from_raw_parts_mut(first, self.len()) })
    }

    /// The first element, once the host may read them all, or write them, for as long as the view is borrowed.
    pub(in crate::host) fn on_host(&self, writes: bool) -> Result<*mut T> {
        let Some(region) = self.region() else { return Ok(std::ptr::dangling_mut()) };
        let allocation = self.allocation();
        let ready = match self.device().destination().find_recorder() {
            _ if !region.start.is_on_host() => {
                Err(Error::invalid("it is in the device's own memory; use `to_vec`, or copy it to `Pinned` memory"))
            }
            // The host may give a new buffer its first value, but nothing that it does comes again at a replay.
            Some(recorder) if allocation.is_in_a_graph() || !recorder.has_made(allocation) => {
                Err(recorder.refuse("the host's use of pinned memory, or of any buffer's slice"))
            }
            _ if allocation.is_in_a_graph() => {
                Err(Error::invalid("a graph has it, and may use it at any time; use `copy_from` and `copy_to`"))
            }
            _ if allocation.terms.is_shared => {
                Err(Error::invalid("other ranks may use it at any time; use `copy_from` and `copy_to`"))
            }
            _ => self.wait_and_check(writes),
        };
        ready.map(|()| region.start.host().cast()).map_err(|error| self.failed("borrow", error))
    }
}

impl<T> View<T> {
    /// Waits for the work that conflicts with the host's reading, or writing. It fails if the elements are spoiled.
    pub(in crate::host) fn wait_and_check(&self, writes: bool) -> Result<()> {
        let (Some(region), engine) = (self.region(), self.allocation().engine) else { return Ok(()) };
        engine.wait_for_block(region.span.block, writes).and_then(|()| engine.check(region.span))
    }
}
