//! Views with a shape of any rank, as tensors and kernels from `.mlir` files take them.

mod parts;

use super::ranks::Symmetric;
use super::strides::Footprint;
use super::{Buffer, Error, Result, Shaped, ShapedMut, View};
use choir_abi::mlir::Layout;

/// A view as the argument for a [`Tensor`](crate::Tensor), or for a `memref` that the kernel only reads.
///
/// [`View::memref`] and [`View::strided`] make one. A `&View` or a `&Buffer` converts to rank 1 or 0, and a
/// [`Shaped`] to rank 2.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let values = dev.zeros::<f32>(6)?;
/// let (matrix, transposed) = (values.memref([2, 3])?, values.strided([3, 2], [1, 3])?);
/// assert_eq!(matrix.transpose().strides(), transposed.strides());
/// assert_eq!(matrix.slice([0..2, 1..3])?.row(1)?.broadcast([5, 2])?.shape(), [5, 2]);
/// assert!(values.memref([3, 3]).is_err());
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MemRef<'a, T, const RANK: usize> {
    pub(super) view: &'a View<T>,
    pub(super) shape: Strided<RANK>,
}

/// As [`MemRef`], for an `Out<T, Dims<N>>` or a `memref` that the kernel may write.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut values = dev.zeros::<f32>(6)?;
/// let first_column = values.strided_mut([2], [3])?;
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Debug)]
pub struct MemRefMut<'a, T, const RANK: usize> {
    pub(super) view: &'a mut View<T>,
    pub(super) shape: Strided<RANK>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Strided<const RANK: usize> {
    pub sizes: [u64; RANK],
    pub strides: [u64; RANK],
}

impl<const RANK: usize> Strided<RANK> {
    /// The sizes and then the strides.
    pub fn words(&self) -> &[u64] {
        // SAFETY: the two arrays lie one after the other.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), 2 * RANK) }
    }

    /// How much of `view`, which has this shape, the user may have as a flat view.
    fn own_len<T>(&self, view: &View<T>) -> usize {
        if !view.allocation().terms.has_gaps {
            return view.len();
        }
        let [sizes, strides] = [self.sizes, self.strides].map(|numbers| numbers.map(|number| number as usize));
        let Footprint { reach, has_gaps } = Footprint::of(&sizes, &strides);
        if has_gaps { 0 } else { reach.min(view.len()) }
    }

    fn dense(sizes: [usize; RANK]) -> Self {
        let sizes = sizes.map(|size| size as u64);
        let stride = |axis: usize| sizes[axis + 1..].iter().copied().fold(1, u64::saturating_mul);
        Self { sizes, strides: std::array::from_fn(stride) }
    }

    fn exactly(sizes: [usize; RANK], len: usize) -> Result<Self> {
        if sizes.into_iter().fold(1, usize::saturating_mul) == len {
            return Ok(Self::dense(sizes));
        }
        Err(Error::invalid(format_args!("{len} elements do not make the shape {sizes:?}")))
    }

    fn within(sizes: [usize; RANK], strides: [usize; RANK], len: usize) -> Result<Self> {
        let [sizes, strides] = [sizes, strides].map(|numbers| numbers.map(|number| number as u64));
        let any = Layout { offset: None, sizes: vec![None; RANK], strides: Some(vec![None; RANK]) };
        let refuse = |why| Error::invalid(format_args!("a view cannot have the shape {sizes:?}: {why}"));
        any.bind(&sizes, &strides, len as u64).map(|_| Self { sizes, strides }).map_err(refuse)
    }
}

impl<'a, T, const RANK: usize> MemRef<'a, T, RANK> {
    /// The size of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.shape.sizes.map(|size| size as usize)
    }

    /// How many elements lie between neighbours along each axis.
    pub fn strides(&self) -> [usize; RANK] {
        self.shape.strides.map(|stride| stride as usize)
    }

    /// The memory from the first element on. It may go on past the last.
    ///
    /// Another library's array may have gaps that are not its own. A part of it that spans one gives an empty view.
    pub fn view(&self) -> &'a View<T> {
        self.view.slice(..self.shape.own_len(self.view)).expect("a shape lies within its view")
    }
}

impl<'a, T, const RANK: usize> MemRefMut<'a, T, RANK> {
    /// The size of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.shape.sizes.map(|size| size as usize)
    }

    /// How many elements lie between neighbours along each axis.
    pub fn strides(&self) -> [usize; RANK] {
        self.shape.strides.map(|stride| stride as usize)
    }

    /// As [`MemRef::view`].
    pub fn into_view(self) -> &'a mut View<T> {
        let len = self.shape.own_len(self.view);
        self.view.slice_mut(..len).expect("a shape lies within its view")
    }
}

impl<T> View<T> {
    /// The elements as a row-major array. It fails unless they number the product of `sizes`.
    pub fn memref<const RANK: usize>(&self, sizes: [usize; RANK]) -> Result<MemRef<'_, T, RANK>> {
        Ok(MemRef { shape: Strided::exactly(sizes, self.len())?, view: self })
    }

    /// [`View::memref`] for writing.
    pub fn memref_mut<const RANK: usize>(&mut self, sizes: [usize; RANK]) -> Result<MemRefMut<'_, T, RANK>> {
        Ok(MemRefMut { shape: Strided::exactly(sizes, self.len())?, view: self })
    }

    /// An array whose `strides` count elements. It fails if it would reach past the end.
    pub fn strided<const RANK: usize>(
        &self,
        sizes: [usize; RANK],
        strides: [usize; RANK],
    ) -> Result<MemRef<'_, T, RANK>> {
        Ok(MemRef { shape: Strided::within(sizes, strides, self.len())?, view: self })
    }

    /// [`View::strided`] for writing.
    pub fn strided_mut<const RANK: usize>(
        &mut self,
        sizes: [usize; RANK],
        strides: [usize; RANK],
    ) -> Result<MemRefMut<'_, T, RANK>> {
        Ok(MemRefMut { shape: Strided::within(sizes, strides, self.len())?, view: self })
    }
}

/// Conversions of a whole view, to rank 1 and to rank 0, which is its first element.
macro_rules! from_flat {
    ($($memref:ident from $source:ty),*) => {$(
        impl<'a, T> From<$source> for $memref<'a, T, 1> {
            fn from(view: $source) -> Self {
                Self { shape: Strided::dense([view.len()]), view }
            }
        }

        impl<'a, T> From<$source> for $memref<'a, T, 0> {
            fn from(view: $source) -> Self {
                Self { shape: Strided::dense([]), view }
            }
        }
    )*};
}

from_flat!(MemRef from &'a View<T>, MemRef from &'a Buffer<T>, MemRefMut from &'a mut View<T>, MemRefMut from &'a mut Buffer<T>);
from_flat!(MemRef from &'a Symmetric<T>, MemRefMut from &'a mut Symmetric<T>);

impl<'a, T> From<Shaped<'a, T>> for MemRef<'a, T, 2> {
    fn from(matrix: Shaped<'a, T>) -> Self {
        Self { shape: Strided::dense([matrix.rows(), matrix.columns()]), view: matrix.view() }
    }
}

impl<'a, T> From<ShapedMut<'a, T>> for MemRefMut<'a, T, 2> {
    fn from(matrix: ShapedMut<'a, T>) -> Self {
        Self { shape: Strided::dense([matrix.rows(), matrix.columns()]), view: matrix.into_view() }
    }
}

/// Lends it for one launch, so that it can be used again.
impl<'a, T, const RANK: usize> From<&'a mut MemRefMut<'_, T, RANK>> for MemRefMut<'a, T, RANK> {
    fn from(memref: &'a mut MemRefMut<'_, T, RANK>) -> Self {
        Self { view: memref.view, shape: memref.shape }
    }
}

impl<'a, T, const RANK: usize> From<&'a MemRefMut<'_, T, RANK>> for MemRef<'a, T, RANK> {
    fn from(memref: &'a MemRefMut<'_, T, RANK>) -> Self {
        Self { view: memref.view, shape: memref.shape }
    }
}
