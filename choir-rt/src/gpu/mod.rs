//! What a kernel can ask of its device: indices, barriers, warp operations, atomics and matrix instructions.
//!
//! These functions work only inside a kernel. Called on the host, they panic.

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

mod atomic;
pub mod fast;
mod grid;
pub mod math;
mod packed;
pub(crate) mod print;
pub mod target;

pub use atomic::{Atomic, AtomicInteger, AtomicNumber, Scope, fence};
pub use core::sync::atomic::Ordering;
pub use grid::{Dim3, barrier, block_dim, block_idx, global_idx, grid_dim, thread_idx};

#[cfg(not(choir_device))]
fn on_host() -> ! {
    panic!("the functions of `gpu` work only inside a `#[kernel]` that was launched on a device")
}
