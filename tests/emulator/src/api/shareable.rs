//! Virtual memory management, as far as sharing whole allocations between processes needs it.

use super::{Array, Out, check_flags};
use crate::driver::{Driver, Handle};
use crate::failure::{Result, refusal, violation};
use crate::memory::{Kind, Owner};
use std::fs::File;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd};

const GRANULE: u64 = 2 << 20;
const FILE_DESCRIPTOR: i32 = 1;

/// The device in a `CUmemAllocationProp`, which must ask for pinned device memory that a descriptor can share.
fn device_of(properties: &Array<i32>) -> Result<usize> {
    // SAFETY: the struct has 32 bytes.
    match *unsafe { properties.slice(8) }? {
        [1, FILE_DESCRIPTOR, 1, device, 0, 0, 0, 0] => Driver::device(device),
        _ => Err(violation!(INVALID_VALUE, "the emulator has only pinned device memory for a file descriptor")),
    }
}

fn check_size(len: u64) -> Result {
    let is_right = len != 0 && len.is_multiple_of(GRANULE);
    if is_right { Ok(()) } else { Err(violation!(INVALID_VALUE, "{len} bytes are no whole number of granules")) }
}

fn adopt(driver: &mut Driver, handle: &Out<Handle>, file: std::io::Result<File>) -> Result {
    let (file, new) = (file.map_err(|error| refusal!(INVALID_VALUE, "{error}"))?, driver.new_handle());
    driver.shareables.0.insert(new, file);
    handle.set(new)
}

fn check_mapped(driver: &mut Driver, address: u64, len: u64) -> Result {
    let found =
        driver.memory.containing(address).filter(|it| (it.kind, it.start, it.len) == (Kind::Mapped, address, len));
    found.map(drop).ok_or_else(|| violation!(INVALID_VALUE, "{len} bytes at {address:#x} are not one mapping"))
}

api! {
    fn cuMemGetAllocationGranularity(_, granule: Out<u64>, properties: Array<i32>, option: u32) {
        check_flags(option, 1).and(device_of(&properties)).and_then(|_| granule.set(GRANULE))
    }

    fn cuMemCreate(driver, handle: Out<Handle>, len: u64, properties: Array<i32>, flags: u32) {
        check_flags(flags, 0).and(check_size(len))?;
        if len > driver.memory.free_bytes(device_of(&properties)?) {
            return Err(refusal!(OUT_OF_MEMORY, "{len} bytes asked for"));
        }
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"choir-emulator".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(refusal!(OUT_OF_MEMORY, "the host has no descriptor left"));
        }
        // SAFETY: the descriptor is new.
        let file = unsafe { File::from_raw_fd(descriptor) };
        adopt(driver, &handle, file.set_len(len).map(|()| file))
    }

    fn cuMemRelease(driver, handle: Handle) {
        driver.shareables.remove(handle)
    }

    fn cuMemExportToShareableHandle(driver, descriptor: Out<i32>, handle: Handle, kind: i32, flags: u32) {
        check_flags(flags | (kind ^ FILE_DESCRIPTOR) as u32, 0)?;
        let copy = driver.shareables.get(handle)?.try_clone().map_err(|error| refusal!(OUT_OF_MEMORY, "{error}"))?;
        descriptor.set(copy.into_raw_fd())
    }

    fn cuMemImportFromShareableHandle(driver, handle: Out<Handle>, descriptor: usize, kind: i32) {
        let descriptor = i32::try_from(descriptor).ok().filter(|_| kind == FILE_DESCRIPTOR);
        let descriptor = descriptor.ok_or_else(|| violation!(INVALID_VALUE, "it takes a file descriptor, by value"))?;
        // SAFETY: the caller passed an open descriptor.
        adopt(driver, &handle, unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().map(File::from))
    }

    fn cuMemAddressReserve(driver, address: Out<u64>, len: u64, _alignment: u64, _hint: u64, flags: u32) {
        check_flags(flags, 0).and(check_size(len))?;
        address.set(driver.memory.reserve(len))
    }

    fn cuMemAddressFree(driver, address: u64, len: u64) {
        if driver.memory.containing(address).is_some() || driver.memory.reserved.remove(&address) != Some(len) {
            return Err(violation!(INVALID_VALUE, "{address:#x} is still mapped, or is no reservation of {len} bytes"));
        }
        Ok(())
    }

    fn cuMemMap(driver, address: u64, len: u64, offset: u64, handle: Handle, flags: u32) {
        let owner = driver.current()?;
        let is_free = driver.memory.reserved.get(&address) == Some(&len) && driver.memory.containing(address).is_none();
        let file = driver.shareables.get(handle)?;
        if !is_free || (offset, flags) != (0, 0) || file.metadata().is_ok_and(|it| it.len() != len) {
            return Err(violation!(INVALID_VALUE, "it maps a whole allocation to a whole, unmapped reservation"));
        }
        driver.memory.map(owner, address, len, file)
    }

    fn cuMemSetAccess(driver, address: u64, len: u64, access: Array<[i32; 3]>, count: usize) {
        check_mapped(driver, address, len)?;
        // SAFETY: the caller passed `count` descriptions.
        let &[[1, device, 3]] = (unsafe { access.slice(count) })? else {
            return Err(violation!(INVALID_VALUE, "the emulator grants only reading and writing, to one device"));
        };
        let (device, mapping) = (Driver::device(device)?, driver.memory.holding(address, len)?);
        (mapping.ready, mapping.owner) = (true, Owner { device, ..mapping.owner });
        Ok(())
    }

    fn cuMemUnmap(driver, address: u64, len: u64) {
        check_mapped(driver, address, len).map(|()| driver.memory.release(address))
    }
}
