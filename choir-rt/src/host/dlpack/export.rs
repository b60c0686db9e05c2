//! An array as a tensor for another library.

use super::element::Element;
use super::ffi::{DLDevice, DLManagedTensorVersioned, DLTensor};
use super::managed::ManagedTensor;
use crate::host::{Buffer, DeviceArray, Error, Result, Stream};
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// What a consumer holds until it calls the deleter.
struct Exported<T> {
    buffer: ManuallyDrop<Buffer<T>>,
    consumer: Option<Arc<Stream>>,
    _shape: Vec<i64>,
    _strides: Vec<i64>,
}

impl<T> Drop for Exported<T> {
    /// A consumer may let go while its work is still in flight, and the memory's next user must follow that.
    fn drop(&mut self) {
        let engine = self.buffer.allocation().engine;
        let is_ordered = self.consumer.as_ref().is_some_and(|stream| self.buffer.lend_mut(stream).is_ok());
        if is_ordered || engine.enter().and_then(|driver| driver.synchronize()).is_ok() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.buffer) };
        }
    }
}

impl<T: Element> DeviceArray<T> {
    /// Where the tensor from [`DeviceArray::into_dlpack`] would be, as `__dlpack_device__` tells it.
    pub fn dlpack_device(&self) -> DLDevice {
        let memory = self.buffer.allocation().memory;
        if memory.bytes != 0 && memory.start.is_on_host() { DLDevice::HOST } else { DLDevice::of(self.device()) }
    }

    /// Hands the array to another library, with its strides and no copy. It fails while a graph has the buffer.
    ///
    /// `consumer` is the stream that will use it, from [`Stream::from_raw`]. That is made to wait for choir's work,
    /// and the host waits for nothing. After the deleter, the memory's next user follows what is in that stream then.
    ///
    /// With no stream, or if the memory is the host's, the host waits, and the call fails if a panic has spoiled the
    /// elements. The deleter then waits for the whole device.
    pub fn into_dlpack(mut self, consumer: Option<Arc<Stream>>) -> Result<ManagedTensor> {
        let device = self.dlpack_device();
        let consumer = consumer.filter(|_| device != DLDevice::HOST);
        let ready = match &consumer {
            _ if self.buffer.allocation().is_in_a_graph() => {
                Err(Error::invalid("a graph has it, and may use it at any time; drop that first"))
            }
            Some(stream) => self.buffer.lend_mut(stream).map(drop),
            None => (self.device().destination().expect_unrecorded("another library's work"))
                .and_then(|()| self.buffer.wait_and_check(true)),
        };
        ready.map_err(|error| self.buffer.failed("hand out", error))?;

        let data = match self.buffer.region() {
            None => std::ptr::null_mut(),
            Some(region) if device == DLDevice::HOST => region.start.host().cast(),
            Some(region) => std::ptr::without_provenance_mut(region.start.address as usize),
        };
        let signed = |numbers: &[usize]| numbers.iter().map(|&number| number as i64).collect::<Vec<_>>();
        let mut shape = signed(&self.shape);
        let mut strides = signed(&self.strides);
        let tensor = DLTensor {
            data,
            device,
            ndim: shape.len() as i32,
            dtype: T::DATA_TYPE,
            shape: shape.as_mut_ptr(),
            strides: strides.as_mut_ptr(),
            byte_offset: 0,
        };
        let flags = if self.is_read_only() { DLManagedTensorVersioned::READ_ONLY } else { 0 };
        let owner = Exported { buffer: ManuallyDrop::new(self.buffer), consumer, _shape: shape, _strides: strides };
        // SAFETY: the owner keeps the lists and the elements, and choir has no other way to them.
        Ok(unsafe { ManagedTensor::new(tensor, flags, Box::new(owner)) })
    }
}
