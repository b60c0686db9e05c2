//! The operations that reductions and scans combine values with.
//!
//! The order in which floats are combined is the same in every run, but differs between targets.
//!
//! ```
//! # use choir_rt::prelude::*;
//! fn flags_of_any_lane(flags: u32) -> u32 {
//!     gpu::warp::reduce(gpu::combine::Or, flags)
//! }
//! ```

/// An operation on `T`, which is a 32- or 64-bit integer or float.
pub trait Combine<T>: sealed::Collectives<T> {}

mod sealed {
    // The unsafe methods have one obligation: the mask holds this lane.
    #[allow(clippy::missing_safety_doc)]
    pub trait Collectives<T> {
        unsafe fn warp_reduce(mask: u64, value: T) -> T;
        unsafe fn warp_inclusive(mask: u64, value: T) -> T;
        unsafe fn warp_exclusive(mask: u64, value: T) -> T;
        /// `warps` is zero. The compiler puts their count there if it knows that no thread is missing.
        fn block_reduce(value: T, warps: u32) -> T;
        fn block_inclusive(value: T) -> T;
        fn block_exclusive(value: T) -> T;
    }
}

/// A method that calls the operation `{method}_{name}_{ty}`.
macro_rules! method {
    ($name:literal $ty:ident $($unsafe:ident)?, $method:ident($($argument:ident: $argument_ty:ty),*)) => {
        $($unsafe)? fn $method($($argument: $argument_ty),*) -> $ty {
            named_operation!(concat!(stringify!($method), "_", $name, "_", stringify!($ty)), ($($argument: $argument_ty),*) -> $ty)
        }
    };
}

macro_rules! combiners {
    ($($(#[$doc:meta])* $operation:ident $name:literal: $($ty:ident)*;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $operation;
        $(
            impl Combine<$ty> for $operation {}
            impl sealed::Collectives<$ty> for $operation {
                method!($name $ty unsafe, warp_reduce(mask: u64, value: $ty));
                method!($name $ty unsafe, warp_inclusive(mask: u64, value: $ty));
                method!($name $ty unsafe, warp_exclusive(mask: u64, value: $ty));
                method!($name $ty, block_reduce(value: $ty, warps: u32));
                method!($name $ty, block_inclusive(value: $ty));
                method!($name $ty, block_exclusive(value: $ty));
            }
        )*
    )*};
}

combiners! {
    /// The sum. Integers wrap.
    Add "add": i32 u32 i64 u64 isize usize f32 f64;
    /// The product. Integers wrap.
    Mul "mul": i32 u32 i64 u64 isize usize f32 f64;
    /// The least. A NaN is ignored, as in [`f32::min`].
    Min "min": i32 u32 i64 u64 isize usize f32 f64;
    /// The greatest. A NaN is ignored, as in [`f32::max`].
    Max "max": i32 u32 i64 u64 isize usize f32 f64;
    /// Bitwise and.
    And "and": i32 u32 i64 u64 isize usize;
    /// Bitwise or.
    Or "or": i32 u32 i64 u64 isize usize;
    /// Bitwise exclusive or.
    Xor "xor": i32 u32 i64 u64 isize usize;
}
