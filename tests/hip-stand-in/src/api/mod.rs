//! The exported functions. HIP has no contexts, so each device gets one here, which `hipSetDevice` makes current.

/// Exports functions that take the lock and return a `hipError_t`. The first parameter names the locked driver.
macro_rules! api {
    ($(fn $name:ident($driver:pat_param $(, $argument:ident: $ty:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> u32 {
            $crate::api::call(stringify!($name), &mut |$driver| $body)
        }
    )*};
}

mod control;
mod devices;
mod error;
mod graphs;
mod kernels;
mod memory;
mod shareable;
mod streams;

use crate::settings::HIP;
use choir_driver_core::driver::{self, CONTEXT_STACK, Driver, Handle};
use choir_driver_core::failure::{Result, refusal};

fn call(name: &'static str, body: &mut dyn FnMut(&mut Driver) -> Result) -> u32 {
    driver::call(name, &mut |driver| {
        if HIP.devices.is_empty() && name != "hipDriverGetVersion" {
            return Err(refusal!(NO_DEVICE, "CHOIR_EMULATOR_HIP is empty"));
        }
        if CONTEXT_STACK.get()[0] == 0 {
            make_current(driver, 0);
        }
        body(driver)
    })
}

fn context_of(driver: &mut Driver, device: usize) -> Handle {
    if let Some(&(context, _)) = driver.primaries.get(&device) {
        return context;
    }
    let context = driver.new_handle();
    driver.create_context(context, device);
    driver.primaries.insert(device, (context, 1));
    context
}

fn make_current(driver: &mut Driver, device: usize) {
    let mut stack = CONTEXT_STACK.get();
    stack[0] = context_of(driver, device);
    CONTEXT_STACK.set(stack);
}
