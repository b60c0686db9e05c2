//! To and from `ndarray`'s arrays, with their strides. It needs the `ndarray` feature.

use super::allocation::Terms;
use super::strides::{self, Footprint};
use super::{Device, DeviceArray, Error, MemRef, MemRefMut, Result, Scope, View};
use crate::kernel::DeviceCopy;
use ::ndarray::{Array, ArrayD, ArrayRef, ArrayView, ArrayViewMut, Dim, Dimension, IxDyn, ShapeBuilder, StrideShape};

/// The dimension of `Array0` to `Array6`.
type Fixed<const RANK: usize> = Dim<[usize; RANK]>;

impl Device {
    /// A copy of an array of any layout. One that lies forwards with no gaps keeps its strides, as a transposed one
    /// does, and any other becomes row-major.
    ///
    /// ```
    /// # let dev = choir_rt::Device::open("cpu")?;
    /// let matrix = choir_rt::ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let transposed = dev.upload_array(&matrix.t())?;
    /// assert_eq!(transposed.strides(), [1, 3]);
    /// assert_eq!(transposed.memref::<2>()?.transpose().to_ndarray()?, matrix);
    /// # Ok::<(), choir_rt::Error>(())
    /// ```
    pub fn upload_array<T: DeviceCopy, D: Dimension>(&self, array: &ArrayRef<T, D>) -> Result<DeviceArray<T>> {
        match (array.as_slice_memory_order(), strides::forwards(array.shape(), array.strides())) {
            (Some(values), Ok(strides)) => self.upload(values)?.into_strided_array(array.shape(), &strides),
            _ => self.upload(&array.iter().copied().collect::<Vec<_>>())?.into_array(array.shape()),
        }
    }
}

impl<'env> Scope<'env> {
    /// The array as the argument for a `Tensor`, with its strides and no copy. It fails if an axis runs backwards.
    pub fn wrap_array<T: DeviceCopy, const RANK: usize>(
        &self,
        array: ArrayView<'env, T, Fixed<RANK>>,
    ) -> Result<MemRef<'_, T, RANK>>
    where
        Fixed<RANK>: Dimension,
    {
        let strides = strides::forwards(array.shape(), array.strides())?;
        let Footprint { reach, has_gaps } = Footprint::of(array.shape(), &strides);
        // SAFETY: the elements are borrowed for `'env`, and a `MemRef` gives no way to the gaps between them.
        let view = unsafe { &*self.borrow(array.as_ptr(), reach, Terms { has_gaps, ..Terms::READ_ONLY })? };
        view.strided(fixed(array.shape()), fixed(&strides))
    }

    /// [`Scope::wrap_array`] for an `Out<T, Dims<RANK>>`.
    pub fn wrap_array_mut<T: DeviceCopy, const RANK: usize>(
        &self,
        mut array: ArrayViewMut<'env, T, Fixed<RANK>>,
    ) -> Result<MemRefMut<'_, T, RANK>>
    where
        Fixed<RANK>: Dimension,
    {
        let strides = strides::forwards(array.shape(), array.strides())?;
        let Footprint { reach, has_gaps } = Footprint::of(array.shape(), &strides);
        // SAFETY: as in `wrap_array`, and nothing else has the elements.
        let view = unsafe { &mut *self.borrow(array.as_mut_ptr(), reach, Terms { has_gaps, ..Terms::default() })? };
        view.strided_mut(fixed(array.shape()), fixed(&strides))
    }
}

impl<'a, T: DeviceCopy, const RANK: usize> MemRef<'a, T, RANK>
where
    Fixed<RANK>: Dimension,
{
    /// Waits for the work that writes the elements, and copies them to the host, from any device.
    pub fn to_ndarray(&self) -> Result<Array<T, Fixed<RANK>>> {
        download(self.view, &self.shape(), &self.strides())
    }

    /// The elements where they lie, with their strides. It waits, and fails, as [`View::as_slice`] does.
    pub fn as_ndarray(&self) -> Result<ArrayView<'a, T, Fixed<RANK>>> {
        borrow(self.view, &self.shape(), &self.strides())
    }
}

impl<'a, T: DeviceCopy, const RANK: usize> MemRefMut<'a, T, RANK>
where
    Fixed<RANK>: Dimension,
{
    /// [`MemRef::as_ndarray`] for writing. It also fails if the axes overlap.
    pub fn into_ndarray(self) -> Result<ArrayViewMut<'a, T, Fixed<RANK>>> {
        let (shape, strides) = (self.shape(), self.strides());
        if !strides::are_nested(&self.shape.sizes, &self.shape.strides) {
            return Err(Error::invalid(format_args!("the axes of {shape:?} overlap, with the strides {strides:?}")));
        }
        let first = self.view.slice(..Footprint::of(&shape, &strides).reach)?.on_host(true)?;
        // SAFETY: each index has an element of its own in the view, which no work can use during `'a`.
        layout(&shape, &strides).map(|layout| unsafe { ArrayViewMut::from_shape_ptr(layout, first) })
    }
}

impl<T: DeviceCopy> DeviceArray<T> {
    /// [`MemRef::to_ndarray`], for any rank.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        download::<T, IxDyn>(&self.buffer, &self.shape, &self.strides)
    }
}

fn fixed<const RANK: usize>(numbers: &[usize]) -> [usize; RANK] {
    std::array::from_fn(|axis| numbers[axis])
}

/// `D` has as many axes as `shape`.
fn layout<D: Dimension>(shape: &[usize], strides: &[usize]) -> Result<StrideShape<D>> {
    let elements = shape.iter().map(|&size| size.max(1)).fold(1, usize::saturating_mul);
    if isize::try_from(elements).is_err() {
        return Err(Error::invalid(format_args!("the shape {shape:?} has too many elements for an ndarray")));
    }
    let (mut sizes, mut steps) = (D::zeros(shape.len()), D::zeros(shape.len()));
    (0..shape.len()).for_each(|axis| sizes[axis] = shape[axis]);
    if shape.contains(&0) {
        return Ok(sizes.into());
    }
    // A stride that leads to no element may be anything here, but not in an ndarray.
    (0..shape.len()).for_each(|axis| steps[axis] = if shape[axis] > 1 { strides[axis] } else { 1 });
    Ok(sizes.strides(steps))
}

fn borrow<'a, T: DeviceCopy, D: Dimension>(
    view: &'a View<T>,
    shape: &[usize],
    strides: &[usize],
) -> Result<ArrayView<'a, T, D>> {
    let first = view.slice(..Footprint::of(shape, strides).reach)?.on_host(false)?;
    // SAFETY: each index has an element in the view, which no work can write during `'a`.
    layout(shape, strides).map(|layout| unsafe { ArrayView::from_shape_ptr(layout, first) })
}

fn download<T: DeviceCopy, D: Dimension>(view: &View<T>, shape: &[usize], strides: &[usize]) -> Result<Array<T, D>> {
    let allocation = view.allocation();
    if allocation.terms.has_gaps && allocation.memory.start.is_on_host() {
        // Another thread may be writing the gaps, so they must not be read.
        return borrow::<T, D>(view, shape, strides).map(|array| array.to_owned());
    }
    let Footprint { reach, has_gaps } = Footprint::of(shape, strides);
    let values = view.slice(..reach)?.to_vec()?;
    let layout = layout::<D>(shape, strides)?;
    let is_dense = !has_gaps && layout.size() == reach;
    let array = if is_dense {
        Array::from_shape_vec(layout, values)
    } else {
        ArrayView::from_shape(layout, &values).map(|array| array.to_owned())
    };
    array.map_err(|why| Error::invalid(format_args!("ndarray refuses the shape {shape:?}: {why}")))
}
