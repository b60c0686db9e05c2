//! Ownership of a tensor, apart from the form that it is passed in.

use super::ffi::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor};
use crate::host::{Error, Result};
use std::fmt;
use std::ptr::NonNull;

/// A DLPack tensor on its way in or out. Dropping it gives it back to its producer.
pub struct ManagedTensor {
    pub(super) tensor: DLTensor,
    pub(super) flags: u64,
    /// It keeps all that `tensor` points to.
    _owner: Box<dyn Send>,
}

// SAFETY: the pointers are to what the owner keeps, which may be dropped on any thread.
unsafe impl Send for ManagedTensor {}

/// Calls another library's deleter.
struct Deleter<M> {
    managed: NonNull<M>,
    function: Option<unsafe extern "C" fn(*mut M)>,
}

// SAFETY: whoever hands a tensor in promises that its deleter may run on any thread.
unsafe impl<M> Send for Deleter<M> {}

impl<M> Drop for Deleter<M> {
    fn drop(&mut self) {
        if let Some(function) = self.function {
            // SAFETY: it is the tensor's own deleter, and this is the one call of it.
            unsafe { function(self.managed.as_ptr()) }
        }
    }
}

/// What the consumer gets a pointer to, with what that keeps alive.
#[repr(C)]
struct Handed<M> {
    managed: M,
    source: ManagedTensor,
}

/// # Safety
/// The pointer came from [`ManagedTensor::hand_out`], and this is its last use.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: the caller's promise; `managed` is the first field.
    drop(unsafe { Box::from_raw(managed.cast::<Handed<M>>()) });
}

impl ManagedTensor {
    /// # Safety
    /// `tensor` is as [`Self::from_versioned`] needs it, until `owner` is dropped.
    pub(super) unsafe fn new(tensor: DLTensor, flags: u64, owner: Box<dyn Send>) -> Self {
        Self { tensor, flags, _owner: owner }
    }

    /// Takes over a tensor. If its major version is unknown, this calls its deleter and fails.
    ///
    /// # Safety
    /// The tensor is valid by DLPack's rules, and its deleter may be called once, on any thread. Until then, nothing
    /// else writes the elements while choir uses them, or reads them while choir writes them. The producer's earlier
    /// work on them is complete, or is ahead in the stream that
    /// [`DeviceArray::from_dlpack`](crate::DeviceArray::from_dlpack) is given. Each `bool` is 0 or 1.
    pub unsafe fn from_versioned(managed: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        let pointer = managed.as_ptr();
        // SAFETY: the caller's promise. Every version has these two fields, and the others are read only in ours.
        unsafe {
            let deleter = Deleter { managed, function: (*pointer).deleter };
            let DLPackVersion { major, minor } = (*pointer).version;
            if major != DLPackVersion::CURRENT.major {
                return Err(Error::unsupported(format_args!(
                    "the tensor is of DLPack {major}.{minor}, and choir reads version 1; ask its producer for that"
                )));
            }
            Ok(Self::new((*pointer).dl_tensor, (*pointer).flags, Box::new(deleter)))
        }
    }

    /// Takes over a tensor of the legacy form, which has no way to say that it is read-only.
    ///
    /// # Safety
    /// As for [`Self::from_versioned`], and choir is made to write it only if it may be written.
    pub unsafe fn from_legacy(managed: NonNull<DLManagedTensor>) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let DLManagedTensor { dl_tensor, deleter, .. } = *managed.as_ptr();
            Self::new(dl_tensor, 0, Box::new(Deleter { managed, function: deleter }))
        }
    }

    /// Hands it to a consumer, who calls its deleter.
    pub fn into_versioned(self) -> NonNull<DLManagedTensorVersioned> {
        let managed = DLManagedTensorVersioned {
            version: DLPackVersion::CURRENT,
            manager_ctx: std::ptr::null_mut(),
            deleter: Some(delete),
            flags: self.flags,
            dl_tensor: self.tensor,
        };
        self.hand_out(managed)
    }

    /// Hands it to a consumer of the legacy form. It fails if it is read-only, which that form cannot say.
    pub fn into_legacy(self) -> Result<NonNull<DLManagedTensor>> {
        if self.is_read_only() {
            return Err(Error::invalid("DLPack's legacy form cannot say that a tensor is read-only; use version 1"));
        }
        let managed =
            DLManagedTensor { dl_tensor: self.tensor, manager_ctx: std::ptr::null_mut(), deleter: Some(delete) };
        Ok(self.hand_out(managed))
    }

    fn hand_out<M>(self, managed: M) -> NonNull<M> {
        NonNull::from(Box::leak(Box::new(Handed { managed, source: self }))).cast()
    }

    /// Where its memory is.
    pub fn device(&self) -> DLDevice {
        self.tensor.device
    }

    /// The type of its elements, to compare with [`Element::DATA_TYPE`](super::Element::DATA_TYPE).
    pub fn data_type(&self) -> DLDataType {
        self.tensor.dtype
    }

    /// Whether its producer forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.flags & DLManagedTensorVersioned::READ_ONLY != 0
    }
}

impl fmt::Debug for ManagedTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManagedTensor").field("tensor", &self.tensor).field("flags", &self.flags).finish()
    }
}
