//! Short arrays that a GPU moves in one instruction.

use super::DeviceCopy;
use core::{fmt, ops};

/// `[T; N]`, aligned to its size, so that one load or store moves it: `Vector<f32, 4>` gives 128-bit accesses.
///
/// It derefs to the array. The size is a power of two up to 16 bytes.
///
/// ```
/// let v = choir_rt::Vector::new([1.0f32, 2.0, 3.0, 4.0]);
/// assert_eq!(v.map(|x| x * 2.0)[3], 8.0);
/// assert_eq!(align_of_val(&v), 16);
/// ```
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vector<T: Copy, const N: usize>
where
    [T; N]: Lanes,
{
    align: [<[T; N] as sealed::Aligned>::Unit; 0],
    lanes: [T; N],
}

/// The arrays that a [`Vector`] can hold: numbers that fill 2, 4, 8 or 16 bytes, and any single number.
pub trait Lanes: sealed::Aligned {}

mod sealed {
    pub trait Aligned {
        /// A type whose alignment is the array's size.
        type Unit: Copy + Send + Sync + 'static;
    }
}

macro_rules! lanes {
    ($($ty:ty),* => $sizes:tt) => { $(lanes!(@ $ty $sizes);)* };
    (@ $ty:ty [$($n:literal $unit:ty),*]) => {$(
        impl sealed::Aligned for [$ty; $n] {
            type Unit = $unit;
        }
        impl Lanes for [$ty; $n] {}
    )*};
}
lanes!(u8, i8, crate::F8E4M3, crate::F8E5M2 => [1 u8, 2 u16, 4 u32, 8 u64, 16 u128]);
lanes!(u16, i16, half::f16, half::bf16 => [1 u16, 2 u32, 4 u64, 8 u128]);
lanes!(u32, i32, f32 => [1 u32, 2 u64, 4 u128]);
lanes!(u64, i64, f64 => [1 u64, 2 u128]);

impl<T: Copy, const N: usize> Vector<T, N>
where
    [T; N]: Lanes,
{
    /// Wraps an array.
    pub const fn new(lanes: [T; N]) -> Self {
        Self { align: [], lanes }
    }

    /// `value` in every lane.
    pub const fn splat(value: T) -> Self {
        Self::new([value; N])
    }

    /// Splits `values` into what comes before the first aligned vector, the vectors, and what is left.
    pub fn split(values: &[T]) -> (&[T], &[Self], &[T]) {
        let misplaced = values.as_ptr().addr().wrapping_neg() % size_of::<Self>() / size_of::<T>();
        let (head, rest) = values.split_at(misplaced.min(values.len()));
        let (body, tail) = rest.as_chunks::<N>();
        if body.is_empty() {
            return (head, &[], tail);
        }
        // SAFETY: `body` starts on a multiple of the vector's size, and a vector is laid out as its array.
        (head, unsafe { core::slice::from_raw_parts(body.as_ptr().cast(), body.len()) }, tail)
    }
}

macro_rules! traits {
    ($([$($bound:path)?] $name:path { $($body:tt)* })*) => {$(
        impl<T: Copy $(+ $bound)?, const N: usize> $name for Vector<T, N> where [T; N]: Lanes { $($body)* }
    )*};
}
traits! {
    [] ops::Deref {
        type Target = [T; N];
        fn deref(&self) -> &[T; N] { &self.lanes }
    }
    [] ops::DerefMut { fn deref_mut(&mut self) -> &mut [T; N] { &mut self.lanes } }
    [] From<[T; N]> { fn from(lanes: [T; N]) -> Self { Self::new(lanes) } }
    [Default] Default { fn default() -> Self { Self::splat(T::default()) } }
    [PartialEq] PartialEq { fn eq(&self, other: &Self) -> bool { self.lanes == other.lanes } }
    [fmt::Debug] fmt::Debug { fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result { self.lanes.fmt(f) } }
}

// SAFETY: it holds only `T`s.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for Vector<T, N>
where
    [T; N]: Lanes,
{
    const IDENTITY: u64 = super::device_copy::identity_of("Vector", &[T::IDENTITY]);
}
// SAFETY: it holds only `T`s.
unsafe impl<T: bytemuck::Pod, const N: usize> bytemuck::Zeroable for Vector<T, N> where [T; N]: Lanes {}
// SAFETY: it holds only `T`s, and they fill its alignment, so there is no padding.
unsafe impl<T: bytemuck::Pod, const N: usize> bytemuck::Pod for Vector<T, N> where [T; N]: Lanes {}
