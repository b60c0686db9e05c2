//! A buffer together with its shape, as other libraries' arrays come and go.

use super::{Buffer, Device, Error, MemRef, MemRefMut, Result, strides};
use choir_abi::MAX_RANK;
use std::fmt;

/// A buffer with a shape and strides, whose rank is known only at run time.
///
/// [`Buffer::into_array`] makes one, and so do [DLPack](crate::dlpack) and the `ndarray` feature.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let matrix = dev.zeros::<f32>(6)?.into_array(&[2, 3])?;
/// assert_eq!(matrix.strides(), [3, 1]);
/// assert_eq!(matrix.memref::<2>()?.transpose().shape(), [3, 2]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct DeviceArray<T> {
    pub(super) buffer: Buffer<T>,
    pub(super) shape: Vec<usize>,
    pub(super) strides: Vec<usize>,
}

impl<T> Buffer<T> {
    /// The buffer as a row-major array. It fails unless its elements number the product of `shape`.
    pub fn into_array(self, shape: &[usize]) -> Result<DeviceArray<T>> {
        if shape.iter().copied().fold(1, usize::saturating_mul) != self.len() {
            return Err(Error::invalid(format_args!("{} elements do not make the shape {shape:?}", self.len())));
        }
        self.into_strided_array(shape, &strides::row_major(shape))
    }

    /// The buffer as an array whose `strides` count elements. It fails if that would reach past the end.
    pub fn into_strided_array(self, shape: &[usize], strides: &[usize]) -> Result<DeviceArray<T>> {
        let why = if shape.len() != strides.len() || shape.len() > MAX_RANK {
            format!("each axis needs one stride, and there are at most {MAX_RANK}")
        } else if shape.iter().chain(strides).any(|&number| isize::try_from(number).is_err()) {
            "a number is too large".into()
        } else if strides::Footprint::of(shape, strides).reach > self.len() {
            format!("it has only {} elements", self.len())
        } else {
            return Ok(DeviceArray { buffer: self, shape: shape.into(), strides: strides.into() });
        };
        Err(Error::invalid(format_args!(
            "a buffer cannot have the shape {shape:?} with the strides {strides:?}: {why}"
        )))
    }
}

impl<T> DeviceArray<T> {
    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many elements lie between neighbours along each axis.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// Whether the library that it came from forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.buffer.allocation().terms.is_read_only
    }

    /// The array as the argument for a `Tensor<T, RANK>`. One of fewer axes gets leading axes of size 1.
    ///
    /// It fails if the array has more axes.
    pub fn memref<const RANK: usize>(&self) -> Result<MemRef<'_, T, RANK>> {
        self.buffer.strided(padded(&self.shape, 1)?, padded(&self.strides, 0)?)
    }

    /// [`DeviceArray::memref`] for an `Out<T, Dims<RANK>>`. It also fails if the array is read-only.
    pub fn memref_mut<const RANK: usize>(&mut self) -> Result<MemRefMut<'_, T, RANK>> {
        self.expect_writable()?;
        self.buffer.strided_mut(padded(&self.shape, 1)?, padded(&self.strides, 0)?)
    }

    /// Its memory, from the first element on.
    ///
    /// It fails if the array is read-only, or if it came from another library with gaps between its elements.
    pub fn into_buffer(self) -> Result<Buffer<T>> {
        self.expect_writable()?;
        if self.buffer.allocation().terms.has_gaps {
            return Err(Error::invalid("the memory between the array's elements is not its own; use `memref`"));
        }
        Ok(self.buffer)
    }

    fn expect_writable(&self) -> Result<()> {
        if self.is_read_only() {
            return Err(Error::invalid("the array is read-only; pass a copy of it that may be written"));
        }
        Ok(())
    }
}

fn padded<const RANK: usize>(numbers: &[usize], leading: usize) -> Result<[usize; RANK]> {
    let refuse = || Error::invalid(format_args!("the array has {} axes, and {RANK} were asked for", numbers.len()));
    let added = RANK.checked_sub(numbers.len()).ok_or_else(refuse)?;
    Ok(std::array::from_fn(|axis| axis.checked_sub(added).map_or(leading, |own| numbers[own])))
}

impl<T> fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with the shape {:?} and the strides {:?}", self.buffer, self.shape, self.strides)
    }
}
