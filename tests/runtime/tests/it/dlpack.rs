//! DLPack in and out. `examples/python` tries it with NumPy and PyTorch.

use crate::support::{fails, slow_rounds};
use choir_rt::__private::raw::{self, RawMemory};
use choir_rt::ErrorKind::{InvalidArgument, Panic, Unsupported};
use choir_rt::dlpack::{DLDevice, DLManagedTensorVersioned, DLPackVersion, DLTensor, Element, ManagedTensor};
use choir_rt::prelude::*;
use choir_rt::{Backend, DeviceArray, Result};
use choir_runtime_tests::{add_matrix, churn, gather, slow_copy};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Another library, with six numbers on the host. Its tensor is two rows of two, from the second number on.
struct Producer {
    values: Vec<u32>,
    shape: [i64; 2],
    strides: [i64; 2],
    deleted: AtomicUsize,
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: `Producer::tensor` made both pointers.
    unsafe { (*Box::from_raw(managed).manager_ctx.cast::<AtomicUsize>()).fetch_add(1, Ordering::Relaxed) };
}

impl Producer {
    fn new() -> Self {
        Self { values: (0..6).collect(), shape: [2, 2], strides: [3, 1], deleted: 0.into() }
    }

    fn tensor(&mut self, change: impl FnOnce(&mut DLManagedTensorVersioned)) -> Result<ManagedTensor> {
        let dl_tensor = DLTensor {
            data: self.values.as_mut_ptr().cast(),
            device: DLDevice { device_type: DLDevice::CPU, device_id: 0 },
            ndim: 2,
            dtype: u32::DATA_TYPE,
            shape: self.shape.as_mut_ptr(),
            strides: self.strides.as_mut_ptr(),
            byte_offset: 4,
        };
        let version = DLPackVersion { major: 1, minor: 99 };
        let manager_ctx = self.deleted.as_ptr().cast();
        let mut managed = DLManagedTensorVersioned { version, manager_ctx, deleter: Some(delete), flags: 0, dl_tensor };
        change(&mut managed);
        // SAFETY: each test drops the tensor before the producer, and leaves the numbers alone until then.
        unsafe { ManagedTensor::from_versioned(NonNull::from(Box::leak(Box::new(managed)))) }
    }
}

#[test]
fn a_tensor_is_changed_in_place_and_deleted_after_its_work() -> Result<()> {
    let (dev, mut producer) = (Device::best()?, Producer::new());
    let mut array = DeviceArray::<u32>::from_dlpack(producer.tensor(|_| ())?, &dev)?;
    assert_eq!((array.shape(), array.strides()), (&[2, 2][..], &[3, 1][..]));
    include_kernel!(add_matrix).launch(&dev.stream()?, dev.filled(4, 10)?.memref([2, 2])?, array.memref_mut()?)?;
    assert_eq!(producer.deleted.load(Ordering::Relaxed), 0);
    fails(array.into_buffer(), InvalidArgument, &["between"]);
    assert_eq!((producer.values, producer.deleted.into_inner()), (vec![0, 11, 12, 3, 14, 15], 1));
    Ok(())
}

#[test]
fn a_tensor_that_does_not_fit_is_refused_and_deleted() -> Result<()> {
    let (dev, mut producer) = (Device::best()?, Producer::new());
    let (mut backwards, mut negative) = ([3, -1], [2, -2]);
    let mut refused = |change: &mut dyn FnMut(&mut DLManagedTensorVersioned), kind, words: &[&str]| {
        let tensor = producer.tensor(change);
        fails(tensor.and_then(|tensor| DeviceArray::<u32>::from_dlpack(tensor, &dev)), kind, words);
        assert_eq!(producer.deleted.swap(0, Ordering::Relaxed), 1);
    };
    refused(&mut |it| it.version.major = 2, Unsupported, &["DLPack 2.99"]);
    refused(&mut |it| it.dl_tensor.dtype = f64::DATA_TYPE, InvalidArgument, &["float64, and not uint32"]);
    refused(&mut |it| it.dl_tensor.dtype.lanes = 4, InvalidArgument, &["uint32 in 4 lanes"]);
    refused(&mut |it| it.dl_tensor.device.device_type = 8, Unsupported, &["device type 8"]);
    let elsewhere = DLDevice { device_type: DLDevice::CUDA, device_id: 77 };
    refused(&mut |it| it.dl_tensor.device = elsewhere, InvalidArgument, &["another device, cuda:77"]);
    refused(&mut |it| it.dl_tensor.byte_offset = 2, InvalidArgument, &["misaligned"]);
    refused(&mut |it| it.dl_tensor.data = null_mut(), InvalidArgument, &["null"]);
    refused(&mut |it| it.dl_tensor.ndim = -1, InvalidArgument, &["-1 axes"]);
    refused(&mut |it| it.dl_tensor.shape = negative.as_mut_ptr(), InvalidArgument, &["[2, -2] is no shape"]);
    refused(&mut |it| it.dl_tensor.strides = backwards.as_mut_ptr(), InvalidArgument, &["axis 1", "backwards"]);
    Ok(())
}

#[test]
fn a_read_only_tensor_stays_so() -> Result<()> {
    let (dev, mut producer) = (Device::best()?, Producer::new());
    let tensor = producer.tensor(|it| {
        it.flags = DLManagedTensorVersioned::READ_ONLY;
        it.dl_tensor.strides = null_mut();
    })?;
    let mut array = DeviceArray::<u32>::from_dlpack(tensor, &dev)?;
    assert_eq!(array.memref::<2>()?.view().to_vec()?, [1, 2, 3, 4]);
    fails(array.memref_mut::<2>(), InvalidArgument, &["read-only"]);
    let tensor = array.into_dlpack(None)?;
    assert!(tensor.is_read_only() && tensor.device().name()? == "cpu");
    fails(tensor.into_legacy(), InvalidArgument, &["read-only"]);
    assert_eq!(producer.deleted.into_inner(), 1);
    Ok(())
}

#[test]
fn a_consumers_stream_follows_choirs_work_and_the_next_user_follows_it() -> Result<()> {
    let dev = Device::best()?;
    let (ours, theirs, rounds) = (dev.stream()?, Arc::new(dev.stream()?), slow_rounds(&dev));
    let (mut y, seen) = (dev.zeros::<u32>(777)?, RawMemory::new(&dev, 4)?);
    include_kernel!(slow_copy).launch(&ours, rounds, &dev.zeros(777)?, &mut y)?;
    let managed = y.into_array(&[7, 111])?.into_dlpack(Some(Arc::clone(&theirs)))?.into_legacy()?.as_ptr();
    // SAFETY: this is what a consumer does, and the word that it writes is then the buffer's alone.
    let seen = unsafe {
        let tensor = (*managed).dl_tensor;
        assert_eq!((tensor.device, tensor.ndim, *tensor.shape, *tensor.strides), (DLDevice::of(&dev), 2, 7, 111));
        raw::copy(&theirs, seen.address(), tensor.data as u64, 4)?;
        (*managed).deleter.unwrap()(managed);
        // The pool hands the memory out again once the size has a few blocks that are busy.
        (0..10).try_for_each(|_| dev.stream()?.zeros::<u32>(777).and_then(|zeros| zeros.to_vec()).map(drop))?;
        theirs.synchronize()?;
        Buffer::<u32>::from_raw(&dev, seen.address(), 1, seen)?
    };
    assert_eq!(seen.to_vec()?, [churn(rounds)]);
    Ok(())
}

#[test]
fn work_in_any_stream_follows_the_producers() -> Result<()> {
    let dev = Device::best()?;
    let theirs = dev.stream()?;
    let managed = dev.zeros::<u32>(2)?.into_array(&[2])?.into_dlpack(None)?.into_legacy()?;
    // SAFETY: the tensor has two words, whose fill is ahead in the stream that it is taken in with.
    let tensor = unsafe {
        raw::fill(&theirs, managed.as_ref().dl_tensor.data as u64, &5u32.to_le_bytes(), 2)?;
        ManagedTensor::from_legacy(managed)
    };
    assert_eq!(DeviceArray::<u32>::from_dlpack(tensor, &theirs)?.into_buffer()?.to_vec()?, [5, 5]);
    Ok(())
}

#[test]
fn what_is_spoiled_or_in_a_graph_is_not_handed_out() -> Result<()> {
    let dev = Device::best()?;
    let (table, mut found) = (dev.upload(&[1])?, dev.zeros(1)?);
    include_kernel!(gather).launch(&dev.stream()?, &table, &table, &mut found)?;
    fails(found.into_array(&[])?.into_dlpack(None), Panic, &["gather"]);
    let _graph = dev.record(|graph| graph.copy(&table, &mut *dev.zeros(1)?))?;
    fails(table.into_array(&[1])?.into_dlpack(None), InvalidArgument, &["a graph has it"]);
    let empty = dev.zeros::<f32>(0)?.into_array(&[0, 3])?.into_dlpack(None)?;
    assert_eq!(empty.device().name()? == "cpu", dev.backend() == Backend::Cpu);
    assert_eq!(DeviceArray::<f32>::from_dlpack(empty, &dev)?.shape(), [0, 3]);
    Ok(())
}
