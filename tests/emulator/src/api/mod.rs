//! The exported functions. Only the names that `cuda.h` maps to exist: a look-up of `cuMemAlloc` fails here, where the
//! real library would hand out its old 32-bit interface.

/// Exports functions that take the lock and return a `CUresult`. The first parameter names the locked driver.
macro_rules! api {
    ($($(#[$doc:meta])* fn $name:ident($driver:pat_param $(, $argument:ident: $ty:ty)* $(,)?) $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> u32 {
            $crate::api::call(stringify!($name), &mut |$driver| $body)
        }
    )*};
}

mod contexts;
mod control;
mod copies;
mod devices;
mod graphs;
mod kernels;
mod launches;
mod memory;
mod shareable;
mod streams;
mod tensor_map;

use crate::driver::{self, Driver};
use crate::failure::{Result, refusal};
use choir_driver_core::pointers::{Array, Out, Text, check_flags};

fn call(name: &'static str, body: &mut dyn FnMut(&mut Driver) -> Result) -> u32 {
    driver::call(name, &mut |driver| {
        if !driver.initialised && !matches!(name, "cuInit" | "cuDriverGetVersion") {
            return Err(refusal!(NOT_INITIALIZED, "cuInit has not succeeded"));
        }
        body(driver)
    })
}
