//! Allocations, copies and fills.

use super::context_of;
use crate::settings::HIP;
use choir_driver_core::calls::copies::Side::{self, Device, Either, Host};
use choir_driver_core::calls::copies::{copy, copy_peer, fill};
use choir_driver_core::calls::memory;
use choir_driver_core::driver::{Driver, Handle};
use choir_driver_core::failure::{Result, violation};
use choir_driver_core::memory::Kind;
use choir_driver_core::pointers::{Out, check_flags};

/// Portable, mapped and write-combined; the user's NUMA policy, coherent and non-coherent.
const HOST_FLAGS: u32 = 0xE000_0007;

/// What a `hipMemcpyKind` says about the ends of a copy.
pub struct Direction {
    pub to: Side,
    pub from: Side,
}

impl Direction {
    pub fn of(kind: u32) -> Result<Self> {
        Ok(match kind {
            0 => Self { to: Host, from: Host },
            1 => Self { to: Device, from: Host },
            2 => Self { to: Host, from: Device },
            3 => Self { to: Device, from: Device },
            4 => Self { to: Either, from: Either },
            _ => return Err(violation!(INVALID_VALUE, "there is no direction {kind}")),
        })
    }
}

/// Unlike CUDA, HIP gives null for no bytes.
fn allocate(driver: &mut Driver, address: Out<u64>, kind: Kind, len: u64) -> Result {
    if len == 0 { address.set(0) } else { memory::allocate(driver, &address, kind, len).map(drop) }
}

api! {
    fn hipMemGetInfo(driver, free: Out<u64>, total: Out<u64>) {
        memory::info(driver, free, total)
    }

    fn hipMalloc(driver, address: Out<u64>, len: u64) {
        allocate(driver, address, Kind::Device, len)
    }

    fn hipFree(driver, address: u64) {
        memory::free(driver, address, &[Kind::Device])
    }

    fn hipHostMalloc(driver, address: Out<u64>, len: u64, flags: u32) {
        check_flags(flags, HOST_FLAGS)?;
        if flags >> 30 == 3 {
            return Err(violation!(INVALID_VALUE, "memory cannot be both coherent and non-coherent"));
        }
        allocate(driver, address, Kind::Pinned, len)
    }

    fn hipHostFree(driver, address: u64) {
        memory::free(driver, address, &[Kind::Pinned])
    }

    fn hipHostRegister(driver, address: u64, len: u64, flags: u32) {
        memory::register(driver, address, len, flags)
    }

    fn hipHostUnregister(driver, address: u64) {
        memory::unregister(driver, address)
    }

    fn hipHostGetDevicePointer(driver, address: Out<u64>, host: u64, flags: u32) {
        memory::device_address(driver, address, host, flags)
    }

    fn hipMemcpyHtoDAsync(driver, to: u64, from: u64, len: u64, stream: Handle) {
        copy(driver, (to, Device), (from, Host), len, Some(stream))
    }

    fn hipMemcpyDtoHAsync(driver, to: u64, from: u64, len: u64, stream: Handle) {
        copy(driver, (to, Host), (from, Device), len, Some(stream))
    }

    fn hipMemcpyDtoDAsync(driver, to: u64, from: u64, len: u64, stream: Handle) {
        copy(driver, (to, Device), (from, Device), len, Some(stream))
    }

    fn hipMemcpyAsync(driver, to: u64, from: u64, len: u64, kind: u32, stream: Handle) {
        let direction = Direction::of(kind)?;
        copy(driver, (to, direction.to), (from, direction.from), len, Some(stream))
    }

    fn hipMemcpyPeerAsync(driver, to: u64, to_device: i32, from: u64, from_device: i32, len: u64, stream: Handle) {
        let to_context = context_of(driver, HIP.device(to_device)?);
        let from_context = context_of(driver, HIP.device(from_device)?);
        copy_peer(driver, [(to, to_context), (from, from_context)], len, Some(stream))
    }

    fn hipMemsetD8Async(driver, to: u64, value: u8, count: u64, stream: Handle) {
        fill(driver, to, &[value], count, Some(stream))
    }

    fn hipMemsetD16Async(driver, to: u64, value: u16, count: u64, stream: Handle) {
        fill(driver, to, &value.to_le_bytes(), count, Some(stream))
    }

    fn hipMemsetD32Async(driver, to: u64, value: u32, count: u64, stream: Handle) {
        fill(driver, to, &value.to_le_bytes(), count, Some(stream))
    }
}
