//! Copies and fills.

use crate::driver::Handle;
use choir_driver_core::calls::copies::Side::{Device, Either, Host};
use choir_driver_core::calls::copies::{copy, copy_peer, fill};

macro_rules! copies {
    ($($plain:ident, $streamed:ident: $from_side:ident to $to_side:ident;)*) => {
        api! {$(
            fn $plain(driver, to: u64, from: u64, len: u64) {
                copy(driver, (to, $to_side), (from, $from_side), len, None)
            }

            fn $streamed(driver, to: u64, from: u64, len: u64, stream: Handle) {
                copy(driver, (to, $to_side), (from, $from_side), len, Some(stream))
            }
        )*}
    };
}

copies! {
    cuMemcpy, cuMemcpyAsync: Either to Either;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: Host to Device;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: Device to Host;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: Device to Device;
}

macro_rules! fills {
    ($($plain:ident, $streamed:ident: $element:ty;)*) => {
        api! {$(
            fn $plain(driver, to: u64, value: $element, count: u64) {
                fill(driver, to, &value.to_le_bytes(), count, None)
            }

            fn $streamed(driver, to: u64, value: $element, count: u64, stream: Handle) {
                fill(driver, to, &value.to_le_bytes(), count, Some(stream))
            }
        )*}
    };
}

fills! {
    cuMemsetD8_v2, cuMemsetD8Async: u8;
    cuMemsetD16_v2, cuMemsetD16Async: u16;
    cuMemsetD32_v2, cuMemsetD32Async: u32;
}

api! {
    fn cuMemcpyPeer(driver, to: u64, to_context: Handle, from: u64, from_context: Handle, len: u64) {
        copy_peer(driver, [(to, to_context), (from, from_context)], len, None)
    }

    fn cuMemcpyPeerAsync(driver, to: u64, to_context: Handle, from: u64, from_context: Handle, len: u64, on: Handle) {
        copy_peer(driver, [(to, to_context), (from, from_context)], len, Some(on))
    }
}
