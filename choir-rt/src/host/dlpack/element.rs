//! The types that DLPack has a code for.

use super::ffi::DLDataType;
use crate::gpu::float8::{F8E4M3, F8E5M2};
use crate::kernel::DeviceCopy;

/// An element of a DLPack tensor: an integer, a float or a `bool`, or with `num-complex` a complex number.
///
/// # Safety
/// Each value of `DATA_TYPE` is a valid `Self` of the same size, and the other way round.
pub unsafe trait Element: DeviceCopy {
    /// What DLPack calls it.
    const DATA_TYPE: DLDataType;
}

macro_rules! elements {
    ($($code:ident: $($ty:ty),*;)*) => {$($(
        // SAFETY: the code and the size are the type's own.
        unsafe impl Element for $ty {
            const DATA_TYPE: DLDataType =
                DLDataType { code: DLDataType::$code, bits: 8 * size_of::<Self>() as u8, lanes: 1 };
        }
    )*)*};
}

elements! {
    INT: i8, i16, i32, i64, isize;
    UINT: u8, u16, u32, u64, usize;
    FLOAT: half::f16, f32, f64;
    BFLOAT: half::bf16;
    BOOL: bool;
    FLOAT8_E4M3FN: F8E4M3;
    FLOAT8_E5M2: F8E5M2;
}

#[cfg(feature = "num-complex")]
elements! {
    COMPLEX: num_complex::Complex<f32>, num_complex::Complex<f64>;
}
