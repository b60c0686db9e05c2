//! Arrays to and from other libraries by DLPack, with no copy: NumPy, PyTorch, JAX, CuPy and more.
//!
//! A [`ManagedTensor`] owns what DLPack passes, in its versioned or its legacy form. Both directions name a stream, in
//! which the two libraries' work is ordered. `examples/python` has the Python side.
//!
//! ```
//! # let dev = choir_rt::Device::open("cpu")?;
//! use choir_rt::{DeviceArray, dlpack::ManagedTensor};
//!
//! let pointer = dev.upload(&[1.0f32, 2.0])?.into_array(&[2, 1])?.into_dlpack(None)?.into_versioned();
//! // SAFETY: the pointer is to a tensor that nothing else has.
//! let tensor = unsafe { ManagedTensor::from_versioned(pointer)? };
//! assert_eq!(DeviceArray::<f32>::from_dlpack(tensor, &dev)?.shape(), [2, 1]);
//! # Ok::<(), choir_rt::Error>(())
//! ```

mod element;
mod export;
mod ffi;
mod import;
mod managed;

pub use element::Element;
pub use ffi::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor};
pub use managed::ManagedTensor;
