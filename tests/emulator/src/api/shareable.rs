//! Virtual memory management, as far as sharing whole allocations between processes needs it.

use super::{Array, Out, check_flags};
use crate::driver::Handle;
use crate::failure::{Result, violation};
use crate::settings::CUDA;
use choir_driver_core::calls::shareable::{self, FILE_DESCRIPTOR, adopt, check_size};
use std::fs::File;
use std::os::fd::BorrowedFd;

const GRANULE: u64 = 2 << 20;

/// The device in a `CUmemAllocationProp`, which must ask for pinned device memory that a descriptor can share.
fn device_of(properties: &Array<i32>) -> Result<usize> {
    // SAFETY: the struct has 32 bytes.
    match *unsafe { properties.slice(8) }? {
        [1, FILE_DESCRIPTOR, 1, device, 0, 0, 0, 0] => CUDA.device(device),
        _ => Err(violation!(INVALID_VALUE, "the emulator has only pinned device memory for a file descriptor")),
    }
}

api! {
    fn cuMemGetAllocationGranularity(_, granule: Out<u64>, properties: Array<i32>, option: u32) {
        check_flags(option, 1).and(device_of(&properties)).and_then(|_| granule.set(GRANULE))
    }

    fn cuMemCreate(driver, handle: Out<Handle>, len: u64, properties: Array<i32>, flags: u32) {
        check_flags(flags, 0).and(check_size(len, GRANULE))?;
        shareable::create(driver, handle, len, device_of(&properties)?)
    }

    fn cuMemRelease(driver, handle: Handle) {
        driver.shareables.remove(handle)
    }

    fn cuMemExportToShareableHandle(driver, descriptor: Out<i32>, handle: Handle, kind: i32, flags: u32) {
        shareable::export(driver, descriptor, handle, kind, flags)
    }

    fn cuMemImportFromShareableHandle(driver, handle: Out<Handle>, descriptor: usize, kind: i32) {
        let descriptor = i32::try_from(descriptor).ok().filter(|_| kind == FILE_DESCRIPTOR);
        let descriptor = descriptor.ok_or_else(|| violation!(INVALID_VALUE, "it takes a file descriptor, by value"))?;
        // SAFETY: the caller passed an open descriptor.
        adopt(driver, &handle, unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().map(File::from))
    }

    fn cuMemAddressReserve(driver, address: Out<u64>, len: u64, _alignment: u64, _hint: u64, flags: u32) {
        check_flags(flags, 0).and(check_size(len, GRANULE))?;
        address.set(driver.memory.reserve(len))
    }

    fn cuMemAddressFree(driver, address: u64, len: u64) {
        shareable::free_addresses(driver, address, len)
    }

    fn cuMemMap(driver, address: u64, len: u64, offset: u64, handle: Handle, flags: u32) {
        shareable::map(driver, address, len, offset, handle, flags)
    }

    fn cuMemSetAccess(driver, address: u64, len: u64, access: Array<[i32; 3]>, count: usize) {
        // SAFETY: the caller passed `count` descriptions.
        let device = shareable::grantee(unsafe { access.slice(count) }?)?;
        shareable::grant(driver, address, len, CUDA.device(device)?)
    }

    fn cuMemUnmap(driver, address: u64, len: u64) {
        shareable::unmap(driver, address, len)
    }
}
