//! Host memory that is only borrowed.
//!
//! A guard could be forgotten while a kernel still runs. So, as with `std::thread::scope`, the user only ever gets a
//! reference to what waits.

use super::wrap;
use crate::host::allocation::{Allocation, Terms};
use crate::host::{Device, Result, View, lock};
use crate::kernel::DeviceCopy;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

/// Wraps slices that outlive `'env`. See [`Device::scope`].
pub struct Scope<'env> {
    device: Device,
    /// Nothing else owns these, so dropping them waits for their work.
    borrowed: Mutex<Vec<Arc<Allocation>>>,
    /// Invariant, or a slice that ends sooner could be wrapped.
    env: PhantomData<&'env mut &'env ()>,
}

impl Device {
    /// Calls `work` with a [`Scope`], which makes views of borrowed slices with no copy, and then waits for all work on
    /// those. It waits at a panic too.
    ///
    /// It fails if a kernel's panic has spoiled a slice. A graph cannot record the views, since it would outlive them.
    ///
    /// ```
    /// # let dev = choir_rt::Device::open("cpu")?;
    /// let (x, mut y) = ([1, 2, 3], [0; 3]);
    /// dev.scope(|host| host.wrap_mut(&mut y)?.copy_from_view(host.wrap(&x)?))?;
    /// assert_eq!(y, x);
    /// # Ok::<(), choir_rt::Error>(())
    /// ```
    ///
    /// A slice must outlive the call, and a view cannot leave it:
    ///
    /// ```compile_fail,E0597
    /// # let dev = choir_rt::Device::open("cpu").unwrap();
    /// dev.scope(|host| {
    ///     let mut gone = [0; 3];
    ///     host.wrap_mut(&mut gone)?.fill(1)
    /// });
    /// ```
    /// ```compile_fail
    /// # let dev = choir_rt::Device::open("cpu").unwrap();
    /// let view = dev.scope(|host| host.wrap(&[1, 2, 3]));
    /// ```
    pub fn scope<'env, R>(&self, work: impl FnOnce(&Scope<'env>) -> Result<R>) -> Result<R> {
        let scope = Scope { device: self.clone(), borrowed: Mutex::default(), env: PhantomData };
        let result = work(&scope)?;
        let engine = self.engine();
        for region in lock(&scope.borrowed).iter().filter_map(|it| it.region(0, it.memory.bytes)) {
            let finished = engine.wait_for_block(region.span.block, true).and_then(|()| engine.check(region.span));
            finished.map_err(|error| error.during("finish the work on a borrowed slice", engine))?;
        }
        Ok(result)
    }
}

impl<'env> Scope<'env> {
    /// The slice as a view that kernels can read.
    pub fn wrap<T: DeviceCopy>(&self, values: &'env [T]) -> Result<&View<T>> {
        // SAFETY: the slice is borrowed for `'env`, and the view is shared.
        unsafe { self.borrow(values.as_ptr(), values.len(), Terms::READ_ONLY).map(|view| &*view) }
    }

    /// The slice as a view that kernels can read and write.
    #[allow(clippy::mut_from_ref, reason = "each call makes a new view")]
    pub fn wrap_mut<T: DeviceCopy>(&self, values: &'env mut [T]) -> Result<&mut View<T>> {
        // SAFETY: the slice is borrowed for `'env`, by this view alone.
        unsafe { self.borrow(values.as_mut_ptr(), values.len(), Terms::default()).map(|view| &mut *view) }
    }

    /// A view that is valid as long as the scope.
    ///
    /// # Safety
    /// As for [`wrap`], for all of `'env`.
    pub(in crate::host) unsafe fn borrow<T: DeviceCopy>(
        &self,
        first: *const T,
        len: usize,
        terms: Terms,
    ) -> Result<*mut View<T>> {
        let terms = Terms { is_borrowed: true, ..terms };
        // SAFETY: the caller's promise. The scope drops the allocation within `'env`, and no graph takes it.
        let allocation = unsafe { wrap(&self.device, first, len, terms, Box::new(()))? }.allocation().share();
        let view = View::at(allocation.key, 0, len);
        lock(&self.borrowed).push(allocation);
        Ok(view)
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("device", &self.device.name()).finish_non_exhaustive()
    }
}
