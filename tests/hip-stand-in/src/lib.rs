//! A stand-in for `libamdhip64.so`. It checks every call, and each launch against the code object's metadata. Memory
//! calls work on host memory and take effect at once. Kernels do not run. See `docs/emulator.md`.

/// Exports functions that take the lock and return a `hipError_t`. The first parameter names the locked state.
macro_rules! api {
    ($(fn $name:ident($state:pat_param $(, $argument:ident: $ty:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> u32 {
            $crate::state::call(stringify!($name), |$state| $body)
        }
    )*};
}

/// Returns from the call unless a rule holds. Only a bug in the caller breaks one.
macro_rules! require {
    ($holds:expr, $code:ident, $($text:tt)*) => {
        if !$holds {
            return Err($crate::error::Error::Violation($crate::error::$code, format!($($text)*)));
        }
    };
}

mod code_object;
mod devices;
mod error;
mod graphs;
mod kernels;
mod memory;
mod pointers;
mod shareable;
mod state;
mod streams;
