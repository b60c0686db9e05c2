//! Python's side of DLPack: `__dlpack__`, its stream numbers and its capsules.

use choir_rt::dlpack::{DLDevice, DLPackVersion, Element, ManagedTensor};
use choir_rt::{Backend, Device, DeviceArray, ErrorKind, Stream};
use pyo3::exceptions::{PyBufferError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyErr, ffi};
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

/// The consumer orders its own work.
const NO_STREAM: isize = -1;
const CUDA_LEGACY_STREAM: isize = 1;
const CUDA_PER_THREAD_STREAM: isize = 2;

pub fn failed(error: choir_rt::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidArgument => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// One handle for each device, so that its stream and its pool last from call to call.
pub fn open(name: &str) -> choir_rt::Result<Device> {
    static OPEN: Mutex<Vec<(String, Device)>> = Mutex::new(Vec::new());
    let mut open = OPEN.lock().unwrap();
    if let Some((_, dev)) = open.iter().find(|(known, _)| known == name) {
        return Ok(dev.clone());
    }
    Device::open(name).inspect(|dev| open.push((name.into(), dev.clone())))
}

/// Any library's array with no copy, ready for its device's own stream.
pub fn take<T: Element>(array: &Bound<'_, PyAny>) -> PyResult<DeviceArray<T>> {
    if !array.hasattr("__dlpack__")? {
        return Err(PyTypeError::new_err(format!("`{}` is no array with `__dlpack__`", array.get_type().name()?)));
    }
    let python = array.py();
    let (device_type, device_id) = array.call_method0("__dlpack_device__")?.extract()?;
    let dev = DLDevice { device_type, device_id }.name().and_then(|name| open(&name)).map_err(failed)?;
    let options = PyDict::new(python);
    if dev.backend() != Backend::Cpu {
        // The producer makes this stream wait for its work.
        options.set_item("stream", dev.raw_stream().addr())?;
    }
    let newer = options.copy()?;
    newer.set_item("max_version", (DLPackVersion::CURRENT.major, DLPackVersion::CURRENT.minor))?;
    newer.set_item("copy", false)?;
    let capsule = match array.call_method("__dlpack__", (), Some(&newer)) {
        Err(error) if error.is_instance_of::<PyTypeError>(python) => {
            array.call_method("__dlpack__", (), Some(&options))
        }
        other => other,
    }?;
    // SAFETY: the object is alive. As with any extension, other threads must leave the array alone during the call.
    let tensor = unsafe { claim(capsule.as_ptr()) };
    let tensor = tensor.ok_or_else(|| PyTypeError::new_err("`__dlpack__` gave no capsule of an unused tensor"))?;
    tensor.and_then(|tensor| DeviceArray::from_dlpack(tensor, &dev)).map_err(failed)
}

/// Takes the tensor out of a capsule, and renames that so that it does not delete the tensor too.
///
/// # Safety
/// The thread is attached to Python, and the object is alive. If it holds a tensor, choir may take that over.
unsafe fn claim(capsule: *mut ffi::PyObject) -> Option<choir_rt::Result<ManagedTensor>> {
    // SAFETY: the caller's promise. A capsule's name says what it holds.
    unsafe {
        let take = |name: &CStr, used: &'static CStr| {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 0 {
                return None;
            }
            let pointer = ffi::PyCapsule_GetPointer(capsule, name.as_ptr());
            ffi::PyCapsule_SetName(capsule, used.as_ptr());
            NonNull::new(pointer)
        };
        match take(VERSIONED, c"used_dltensor_versioned") {
            Some(pointer) => Some(ManagedTensor::from_versioned(pointer.cast())),
            None => take(LEGACY, c"used_dltensor").map(|pointer| Ok(ManagedTensor::from_legacy(pointer.cast()))),
        }
    }
}

/// Deletes the tensor of a capsule that no consumer took.
unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this with one of our capsules.
    drop(unsafe { claim(capsule) });
}

/// choir's memory, which one consumer can take.
#[pyclass]
pub struct Array {
    array: Option<DeviceArray<f32>>,
    home: DLDevice,
}

impl Array {
    pub fn new(array: DeviceArray<f32>) -> Self {
        Self { home: array.dlpack_device(), array: Some(array) }
    }
}

#[pymethods]
impl Array {
    fn __dlpack_device__(&self) -> (i32, i32) {
        (self.home.device_type, self.home.device_id)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &mut self,
        python: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|wanted| wanted != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err("this array is only handed over where it is, with no copy"));
        }
        let array =
            self.array.take().ok_or_else(|| PyBufferError::new_err("this array has been handed over already"))?;
        let consumer = consumer(array.device(), stream).map_err(failed)?;
        let tensor = array.into_dlpack(consumer).map_err(failed)?;
        let (pointer, name): (NonNull<c_void>, _) = match max_version {
            Some((1.., _)) => (tensor.into_versioned().cast(), VERSIONED),
            _ => (tensor.into_legacy().map_err(failed)?.cast(), LEGACY),
        };
        // SAFETY: the name is static and says what the pointer is, and the call gives a new reference or null.
        unsafe {
            Bound::from_owned_ptr_or_err(python, ffi::PyCapsule_New(pointer.as_ptr(), name.as_ptr(), Some(destroy)))
        }
    }
}

/// The stream that `__dlpack__` was given. With `None`, choir waits on the host, which suits any stream.
fn consumer(dev: &Device, stream: Option<isize>) -> choir_rt::Result<Option<Arc<Stream>>> {
    let handle = match (dev.backend(), stream) {
        (Backend::Cpu, _) | (_, Some(NO_STREAM)) | (Backend::Cuda, Some(CUDA_PER_THREAD_STREAM)) => return Ok(None),
        (Backend::Cuda, None) => CUDA_LEGACY_STREAM,
        (_, stream) => stream.unwrap_or(0),
    };
    // SAFETY: the consumer names a stream of this device, which it keeps as long as the tensor, as PyTorch does.
    unsafe { Stream::from_raw(dev, handle as *mut c_void, ()).map(|stream| Some(Arc::new(stream))) }
}
