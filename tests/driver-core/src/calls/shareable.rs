//! Virtual memory management, as far as sharing whole allocations between processes needs it.

use crate::driver::{Driver, Handle};
use crate::failure::{Result, refusal, violation};
use crate::memory::{Kind, Owner};
use crate::pointers::{Out, check_flags};
use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};

/// The one kind of handle that is served.
pub const FILE_DESCRIPTOR: i32 = 1;

pub fn check_size(len: u64, granule: u64) -> Result {
    let is_right = len != 0 && len.is_multiple_of(granule);
    if is_right { Ok(()) } else { Err(violation!(INVALID_VALUE, "{len} bytes are no whole number of granules")) }
}

pub fn adopt(driver: &mut Driver, handle: &Out<Handle>, file: std::io::Result<File>) -> Result {
    let (file, new) = (file.map_err(|error| refusal!(INVALID_VALUE, "{error}"))?, driver.new_handle());
    driver.shareables.0.insert(new, file);
    handle.set(new)
}

fn check_mapped(driver: &mut Driver, address: u64, len: u64) -> Result {
    let found =
        driver.memory.containing(address).filter(|it| (it.kind, it.start, it.len) == (Kind::Mapped, address, len));
    found.map(drop).ok_or_else(|| violation!(INVALID_VALUE, "{len} bytes at {address:#x} are not one mapping"))
}

pub fn create(driver: &mut Driver, handle: Out<Handle>, len: u64, device: usize) -> Result {
    if len > driver.memory.free_bytes(device) {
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

/// The ordinal of the device that descriptions of access name.
pub fn grantee(access: &[[i32; 3]]) -> Result<i32> {
    match *access {
        [[1, device, 3]] => Ok(device),
        _ => Err(violation!(INVALID_VALUE, "the emulator grants only reading and writing, to one device")),
    }
}

pub fn grant(driver: &mut Driver, address: u64, len: u64, device: usize) -> Result {
    check_mapped(driver, address, len)?;
    let mapping = driver.memory.holding(address, len)?;
    (mapping.ready, mapping.owner) = (true, Owner { device, ..mapping.owner });
    Ok(())
}

pub fn export(driver: &mut Driver, descriptor: Out<i32>, handle: Handle, kind: i32, flags: u32) -> Result {
    check_flags(flags | (kind ^ FILE_DESCRIPTOR) as u32, 0)?;
    let copy = driver.shareables.get(handle)?.try_clone().map_err(|error| refusal!(OUT_OF_MEMORY, "{error}"))?;
    descriptor.set(copy.into_raw_fd())
}

pub fn free_addresses(driver: &mut Driver, address: u64, len: u64) -> Result {
    if driver.memory.containing(address).is_some() || driver.memory.reserved.remove(&address) != Some(len) {
        return Err(violation!(INVALID_VALUE, "{address:#x} is still mapped, or is no reservation of {len} bytes"));
    }
    Ok(())
}

pub fn map(driver: &mut Driver, address: u64, len: u64, offset: u64, handle: Handle, flags: u32) -> Result {
    let owner = driver.current()?;
    let is_free = driver.memory.reserved.get(&address) == Some(&len) && driver.memory.containing(address).is_none();
    let file = driver.shareables.get(handle)?;
    if !is_free || (offset, flags) != (0, 0) || file.metadata().is_ok_and(|it| it.len() != len) {
        return Err(violation!(INVALID_VALUE, "it maps a whole allocation to a whole, unmapped reservation"));
    }
    driver.memory.map(owner, address, len, file)
}

pub fn unmap(driver: &mut Driver, address: u64, len: u64) -> Result {
    check_mapped(driver, address, len).map(|()| driver.memory.release(address))
}
