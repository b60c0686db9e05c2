//! Another library's tensor as an array.

use super::element::Element;
use super::ffi::{DLDevice, DLTensor};
use super::managed::ManagedTensor;
use crate::host::allocation::Terms;
use crate::host::backend::Pointer;
use crate::host::strides::{self, Footprint};
use crate::host::wrap::wrap;
use crate::host::{Buffer, Device, DeviceArray, Error, Queue, Result};
use choir_abi::MAX_RANK;

/// How a device gets at a tensor's memory.
enum Route {
    /// It is the device's own.
    Own,
    /// It is the host's, and the device's driver has pinned it.
    Pinned,
    /// It is any memory of the host's.
    Host,
}

impl<T: Element> DeviceArray<T> {
    /// Takes in a tensor with its strides and no copy. A GPU also takes one that is in the host's memory.
    ///
    /// The producer has made the elements ready for the stream of `on`, as `__dlpack__(stream=…)` does. choir's work
    /// on them, in any stream, follows what is now in that one. Dropping the array waits for that work, and then calls
    /// the tensor's deleter.
    ///
    /// It fails if the elements are not `T`s, if the tensor is on another device, or if an axis runs backwards.
    pub fn from_dlpack(tensor: ManagedTensor, on: impl Queue) -> Result<Self> {
        let mut array =
            import(tensor, on.device()).map_err(|error| on.destination().failed("take in a DLPack tensor", error))?;
        // As the last write that choir knows of, this is what other streams wait for.
        drop(array.buffer.lend_mut(&on)?);
        Ok(array)
    }
}

fn import<T: Element>(tensor: ManagedTensor, device: &Device) -> Result<DeviceArray<T>> {
    let DLTensor { data, dtype, byte_offset, .. } = tensor.tensor;
    if dtype != T::DATA_TYPE {
        return Err(Error::invalid(format_args!("its elements are {dtype}, and not {}", T::DATA_TYPE)));
    }
    let route = route(tensor.device(), device)?;
    let Axes { shape, strides } = axes(&tensor)?;
    let Footprint { reach, has_gaps } = Footprint::of(&shape, &strides);
    let first = data.wrapping_byte_add(byte_offset as usize).cast::<T>();
    if reach != 0 && (data.is_null() || !first.is_aligned()) {
        return Err(Error::invalid(format_args!("its address {first:p} is null, or is misaligned for {dtype}")));
    }
    let terms = Terms { has_gaps, is_read_only: tensor.is_read_only(), ..Terms::default() };
    let owner = Box::new(tensor);
    // SAFETY: the promise with which the tensor was taken over. The array keeps it from being written if it is
    // read-only, and gives no way to its gaps.
    let buffer = unsafe {
        match route {
            Route::Own => Buffer::foreign(device, Pointer::on_device(first.addr() as u64), reach, terms, owner),
            Route::Pinned => Buffer::foreign(device, Pointer::on_host(first), reach, terms, owner),
            Route::Host => wrap(device, first, reach, terms, owner),
        }?
    };
    Ok(DeviceArray { buffer, shape, strides })
}

fn route(home: DLDevice, device: &Device) -> Result<Route> {
    let here = DLDevice::of(device);
    match (home.device_type, here.device_type) {
        (DLDevice::CUDA_HOST, DLDevice::CUDA) | (DLDevice::ROCM_HOST, DLDevice::ROCM) => Ok(Route::Pinned),
        (DLDevice::CPU | DLDevice::CUDA_HOST | DLDevice::ROCM_HOST, _) => Ok(Route::Host),
        (DLDevice::CUDA_MANAGED, DLDevice::CUDA) => Ok(Route::Own),
        _ if home == here => Ok(Route::Own),
        _ => Err(Error::invalid(format_args!("it is on another device, {}; open that one", home.name()?))),
    }
}

struct Axes {
    shape: Vec<usize>,
    strides: Vec<usize>,
}

fn axes(tensor: &ManagedTensor) -> Result<Axes> {
    let DLTensor { ndim, shape, strides, .. } = tensor.tensor;
    let rank = usize::try_from(ndim).ok().filter(|&rank| rank <= MAX_RANK);
    let rank = rank.ok_or_else(|| Error::invalid(format_args!("it has {ndim} axes, and the limit is {MAX_RANK}")))?;
    let list = |first: *mut i64| {
        // SAFETY: a valid tensor's lists are null, or have a number for each axis. Hosts have 64 bits.
        (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first.cast::<isize>(), rank) })
    };
    let sizes = list(shape).unwrap_or_default();
    let shape: Vec<usize> = sizes.iter().filter_map(|&size| size.try_into().ok()).collect();
    if shape.len() != rank {
        return Err(Error::invalid(format_args!("{sizes:?} is no shape of {rank} axes")));
    }
    let strides =
        list(strides).map_or_else(|| Ok(strides::row_major(&shape)), |given| strides::forwards(&shape, given))?;
    Ok(Axes { shape, strides })
}
