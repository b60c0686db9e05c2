//! Why a call or a kernel failed.

pub use choir_driver_core::failure::*;

/// PTX that cannot be loaded.
macro_rules! invalid {
    ($($text:tt)*) => { $crate::failure::refusal!(INVALID_PTX, $($text)*) };
}

pub(crate) use invalid;
