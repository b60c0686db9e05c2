//! What a kernel can ask of its device: indices, barriers, warp operations, atomics and matrix instructions.
//!
//! These functions work only inside a kernel. Called on the host, they panic.
//!
//! ```
//! # use choir_rt::prelude::*;
//! fn reverse_block(values: Scatter<u32>) {
//!     let (thread, threads) = (gpu::thread_idx().x, gpu::block_dim().x);
//!     let value = values.load(gpu::global_idx().x);
//!     gpu::barrier();
//!     values.store(gpu::block_idx().x * threads + threads - 1 - thread, value);
//! }
//! ```

/// Declares operations that the compiler lowers for each target. On the host, each panics.
macro_rules! operations {
    ($($safety:ident fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[cfg(choir_device)]
        unsafe extern "C" {$(
            #[link_name = concat!("__choir_op_", stringify!($name))]
            pub(super) $safety fn $name($($argument: $ty),*) $(-> $result)?;
        )*}
        $(operations!(@host $safety $name($($ty),*) $(-> $result)?);)*
    };
    (@host safe $name:ident($($ty:ty),*) $(-> $result:ty)?) => {
        #[cfg(not(choir_device))]
        pub(super) fn $name($(_: $ty),*) $(-> $result)? {
            $crate::gpu::on_host()
        }
    };
    (@host unsafe $name:ident($($ty:ty),*) $(-> $result:ty)?) => {
        #[cfg(not(choir_device))]
        #[allow(clippy::too_many_arguments, reason = "operations take only scalars")]
        pub(super) unsafe fn $name($(_: $ty),*) $(-> $result)? {
            $crate::gpu::on_host()
        }
    };
}

/// Declares functions that one of the compiler's passes replaces. On the host, each panics.
macro_rules! markers {
    ($(fn $name:ident($($argument:ident: $ty:ty),*);)*) => {
        #[cfg(choir_device)]
        unsafe extern "C" {
            $(pub(super) safe fn $name($($argument: $ty),*);)*
        }
        $(operations!(@host safe $name($($ty),*));)*
    };
}

/// Wraps functions of the compiler's support library. On the host, each panics.
macro_rules! library {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $symbol:literal;)*) => {$(
        $(#[$doc])*
        #[cfg_attr(not(choir_device), allow(unused_variables))]
        pub fn $name($($argument: $ty),*) -> $result {
            #[cfg(choir_device)]
            {
                unsafe extern "C" {
                    #[link_name = $symbol]
                    safe fn function($($argument: $ty),*) -> $result;
                }
                function($($argument),*)
            }
            #[cfg(not(choir_device))]
            $crate::gpu::on_host()
        }
    )*};
}

/// Calls an operation whose name a macro puts together.
macro_rules! named_operation {
    ($name:expr, ($($argument:ident: $ty:ty),*) -> $result:ty) => {{
        #[cfg(choir_device)]
        {
            unsafe extern "C" {
                #[link_name = concat!("__choir_op_", $name)]
                safe fn operation($($argument: $ty),*) -> $result;
            }
            operation($($argument),*)
        }
        #[cfg(not(choir_device))]
        {
            let _ = ($($argument,)*);
            $crate::gpu::on_host()
        }
    }};
}

/// Defines the usual reductions in terms of the module's `reduce`.
macro_rules! short_reductions {
    ($member:literal) => {
        short_reductions!($member, sum Add "sum", min Min "least", max Max "greatest");
    };
    ($member:literal, $($name:ident $operation:ident $result:literal),*) => {$(
        #[doc = concat!("The ", $result, " of every ", $member, "'s `value`.")]
        pub fn $name<T>(value: T) -> T
        where
            $operation: Combine<T>,
        {
            reduce($operation, value)
        }
    )*};
}

mod atomic;
pub mod block;
pub mod cluster;
pub mod combine;
pub(crate) mod cooperation;
pub mod copy;
pub mod fast;
pub(crate) mod float8;
mod grid;
pub mod hopper;
pub mod math;
pub mod matrix;
pub mod mma;
mod packed;
pub(crate) mod print;
pub mod target;
mod time;
pub mod warp;

pub use atomic::{Atomic, AtomicInteger, AtomicNumber, Scope, fence};
pub use choir_macros::{print, println, ptx};
pub use cooperation::grid_barrier;
pub use copy::prefetch;
pub use core::sync::atomic::Ordering;
pub use grid::{Dim3, barrier, block_dim, block_idx, global_idx, grid_dim, thread_idx};
pub use time::{clock, nanosleep};

#[cfg(not(choir_device))]
fn on_host() -> ! {
    panic!("the functions of `gpu` work only inside a `#[kernel]` that was launched on a device")
}

/// Asks that the innermost loop around this call be unrolled in full. Its trip count must be a constant.
///
/// Loops that index a small local array are unrolled without asking, and on a GPU so are other short ones. A loop that
/// would grow past some thousands of instructions stays a loop.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn dot(a: &[f32], b: &[f32]) -> f32 {
///     let mut sum = 0.0;
///     for i in 0..16 {
///         gpu::unroll();
///         sum += a[i] * b[i];
///     }
///     sum
/// }
/// ```
pub fn unroll() {
    #[cfg(choir_device)]
    {
        unsafe extern "C" {
            safe fn __choir_unroll();
        }
        __choir_unroll();
    }
}

/// Asks for the loop that it is in to be unrolled to `N` rounds a trip, as `#pragma unroll N` does. Any count of rounds
/// still works. With 1, the loop is not unrolled at all.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn total(x: &[f32], picks: &[u32]) -> f32 {
///     let mut sum = 0.0;
///     for &pick in picks {
///         gpu::unroll_by::<16>();
///         sum += x[pick as usize];
///     }
///     sum
/// }
/// ```
pub fn unroll_by<const N: usize>() {
    const { assert!(N > 0, "`unroll_by` takes the rounds of a trip, which are 1 or more") };
    #[cfg(choir_device)]
    {
        unsafe extern "C" {
            safe fn __choir_unroll_by(rounds: usize);
        }
        __choir_unroll_by(N);
    }
}
