//! Virtual memory management, as far as sharing whole allocations between processes needs it.

use crate::settings::HIP;
use choir_driver_core::calls::shareable::{self, FILE_DESCRIPTOR, check_size};
use choir_driver_core::driver::Handle;
use choir_driver_core::failure::{Result, violation};
use choir_driver_core::pointers::{Array, Out, check_flags};
use std::fs::File;
use std::os::fd::BorrowedFd;

const GRANULE: u64 = 4096;
/// No descriptor is this large, and no address smaller.
const LEAST_ADDRESS: usize = 1 << 20;

/// The device in a `hipMemAllocationProp`, which must ask for pinned device memory that a descriptor can share.
fn device_of(properties: Option<&[i32; 7]>) -> Result<usize> {
    match properties {
        Some(&[1, FILE_DESCRIPTOR, 1, device, 0, 0, 0]) => HIP.device(device),
        _ => Err(violation!(INVALID_VALUE, "the emulator has only pinned device memory for a file descriptor")),
    }
}

api! {
    fn hipMemGetAllocationGranularity(_, granule: Out<u64>, properties: Option<&[i32; 7]>, _option: u32) {
        device_of(properties).and_then(|_| granule.set(GRANULE))
    }

    fn hipMemCreate(driver, handle: Out<Handle>, len: u64, properties: Option<&[i32; 7]>, flags: u32) {
        check_flags(flags, 0).and(check_size(len, GRANULE))?;
        shareable::create(driver, handle, len, device_of(properties)?)
    }

    fn hipMemRelease(driver, handle: Handle) {
        driver.shareables.remove(handle)
    }

    fn hipMemExportToShareableHandle(driver, descriptor: Out<i32>, handle: Handle, kind: i32, flags: u32) {
        shareable::export(driver, descriptor, handle, kind, flags)
    }

    fn hipMemImportFromShareableHandle(driver, handle: Out<Handle>, descriptor: *const i32, kind: i32) {
        // That is how it is before HIP 7.1, and this library says that it is 7.0.
        if descriptor.addr() < LEAST_ADDRESS || kind != FILE_DESCRIPTOR {
            return Err(violation!(INVALID_VALUE, "it takes a descriptor's address"));
        }
        // SAFETY: the caller passed the address of an open descriptor.
        let descriptor = unsafe { BorrowedFd::borrow_raw(*descriptor) };
        shareable::adopt(driver, &handle, descriptor.try_clone_to_owned().map(File::from))
    }

    fn hipMemAddressReserve(driver, address: Out<u64>, len: u64, _alignment: u64, _hint: u64, flags: u32) {
        check_flags(flags, 0).and(check_size(len, GRANULE))?;
        address.set(driver.memory.reserve(len))
    }

    fn hipMemAddressFree(driver, address: u64, len: u64) {
        shareable::free_addresses(driver, address, len)
    }

    fn hipMemMap(driver, address: u64, len: u64, offset: u64, handle: Handle, flags: u32) {
        shareable::map(driver, address, len, offset, handle, flags)
    }

    fn hipMemSetAccess(driver, address: u64, len: u64, access: Array<[i32; 3]>, count: usize) {
        // SAFETY: the caller passed `count` descriptions.
        let device = shareable::grantee(unsafe { access.slice(count) }?)?;
        shareable::grant(driver, address, len, HIP.device(device)?)
    }

    fn hipMemUnmap(driver, address: u64, len: u64) {
        shareable::unmap(driver, address, len)
    }
}
