//! Virtual memory management, as far as sharing whole allocations between processes needs it.

use crate::devices::device;
use crate::error::{Error, OUT_OF_MEMORY, Result};
use crate::memory::{Allocation, Kind};
use crate::pointers::Out;
use crate::state::{Handle, Object, State};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};

const GRANULE: usize = 4096;
const FILE_DESCRIPTOR: i32 = 1;

/// A `hipMemAllocationProp` must ask for pinned device memory that a descriptor can share.
fn check(properties: Option<&[i32; 7]>) -> Result {
    let ordinal = properties.and_then(|it| matches!(it, [1, FILE_DESCRIPTOR, 1, _, 0, 0, 0]).then_some(it[3]));
    require!(ordinal.is_some(), INVALID_VALUE, "only pinned device memory for a file descriptor is served");
    device(ordinal.unwrap_or_default()).map(drop)
}

fn adopt(state: &mut State, handle: &Out<Handle>, file: std::io::Result<File>) -> Result {
    handle.set(state.create(Object::Shareable(file.map_err(|_| Error::Refusal(OUT_OF_MEMORY))?)))
}

fn file(state: &mut State, handle: Handle) -> Result<&mut File> {
    state.find(handle, |object| if let Object::Shareable(file) = object { Some(file) } else { None })
}

/// Maps `descriptor`, or nothing that can be touched for -1, at `address` if that is not zero.
fn map(address: usize, len: usize, descriptor: i32) -> Result<usize> {
    let (protection, flags) = match descriptor {
        -1 => (libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS),
        _ => (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED),
    };
    let flags = flags | if address == 0 { 0 } else { libc::MAP_FIXED };
    // SAFETY: a fixed address is that of one of this library's reservations.
    let start = unsafe { libc::mmap(address as _, len, protection, flags, descriptor, 0) };
    if start == libc::MAP_FAILED { Err(Error::Refusal(OUT_OF_MEMORY)) } else { Ok(start as usize) }
}

fn check_reserved(state: &State, address: usize, len: usize) -> Result {
    require!(
        state.reserved.get(&address) == Some(&len),
        INVALID_VALUE,
        "{address:#x} is no reservation of {len} bytes"
    );
    Ok(())
}

api! {
    fn hipMemGetAllocationGranularity(_, granule: Out<usize>, properties: Option<&[i32; 7]>, _option: u32) {
        check(properties).and_then(|()| granule.set(GRANULE))
    }

    fn hipMemCreate(state, handle: Out<Handle>, len: usize, properties: Option<&[i32; 7]>, flags: u64) {
        require!(len != 0 && len.is_multiple_of(GRANULE) && flags == 0, INVALID_VALUE, "a bad size, or bad flags");
        check(properties)?;
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"choir-hip-stand-in".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(Error::Refusal(OUT_OF_MEMORY));
        }
        // SAFETY: the descriptor is new.
        let file = unsafe { File::from_raw_fd(descriptor) };
        adopt(state, &handle, file.set_len(len as u64).map(|()| file))
    }

    fn hipMemRelease(state, handle: Handle) {
        state.destroy(handle, |object| matches!(object, Object::Shareable(_)))
    }

    fn hipMemExportToShareableHandle(state, descriptor: Out<i32>, handle: Handle, kind: i32, flags: u64) {
        require!((kind, flags) == (FILE_DESCRIPTOR, 0), INVALID_VALUE, "it exports a file descriptor, with no flags");
        descriptor.set(file(state, handle)?.try_clone().map_err(|_| Error::Refusal(OUT_OF_MEMORY))?.into_raw_fd())
    }

    fn hipMemImportFromShareableHandle(state, handle: Out<Handle>, descriptor: *const i32, kind: i32) {
        // That is how it is before HIP 7.1, and this library says that it is 7.0.
        require!(descriptor.addr() > 1 << 20 && kind == FILE_DESCRIPTOR, INVALID_VALUE, "it takes a descriptor's address");
        // SAFETY: the caller passed the address of an open descriptor.
        adopt(state, &handle, unsafe { BorrowedFd::borrow_raw(*descriptor) }.try_clone_to_owned().map(File::from))
    }

    fn hipMemAddressReserve(state, address: Out<usize>, len: usize, _alignment: usize, _hint: usize, flags: u64) {
        require!(len != 0 && len.is_multiple_of(GRANULE) && flags == 0, INVALID_VALUE, "a bad size, or bad flags");
        let start = map(0, len, -1)?;
        state.reserved.insert(start, len);
        address.set(start)
    }

    fn hipMemAddressFree(state, address: usize, len: usize) {
        check_reserved(state, address, len)?;
        require!(!state.allocations.contains_key(&address), INVALID_VALUE, "{address:#x} is still mapped");
        state.reserved.remove(&address);
        // SAFETY: the range is a reservation, which has just been forgotten.
        unsafe { libc::munmap(address as _, len) };
        Ok(())
    }

    fn hipMemMap(state, address: usize, len: usize, offset: usize, handle: Handle, flags: u64) {
        check_reserved(state, address, len)?;
        let file = file(state, handle)?;
        let is_whole = file.metadata().is_ok_and(|it| it.len() == len as u64);
        require!(is_whole && (offset, flags) == (0, 0), INVALID_VALUE, "it maps a whole allocation, with no flags");
        map(address, len, file.as_raw_fd()).map(drop)
    }

    fn hipMemSetAccess(state, address: usize, len: usize, access: Option<&[i32; 3]>, count: usize) {
        check_reserved(state, address, len)?;
        require!(matches!((access, count), (Some([1, _, 3]), 1)), INVALID_VALUE, "it lets one device read and write");
        let kind = Kind::Device(device(access.map_or(0, |access| access[1]))?);
        state.allocations.insert(address, Allocation { kind, len });
        Ok(())
    }

    fn hipMemUnmap(state, address: usize, len: usize) {
        check_reserved(state, address, len)?;
        state.allocations.remove(&address);
        map(address, len, -1).map(drop)
    }
}
