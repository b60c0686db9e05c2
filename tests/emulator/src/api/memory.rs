//! Allocation. No free waits for pending work: the manual says only that some may.

use super::{Out, check_flags};
use crate::driver::{Driver, Handle, Work};
use crate::failure::{Result, refusal, violation};
use crate::memory::{Allocation, Kind};
use crate::settings::SETTINGS;

/// The handle of device `n`'s default pool is this plus `n`.
const POOL_BASE: Handle = 0x5000;

fn allocate(driver: &mut Driver, address: &Out<u64>, kind: Kind, len: u64) -> Result<u64> {
    let owner = driver.current()?;
    if kind != Kind::Pooled {
        driver.unsafe_during_capture("allocating")?;
    }
    if len == 0 {
        return Err(violation!(INVALID_VALUE, "an allocation of 0 bytes"));
    }
    address.set(0)?;
    if len > driver.memory.free_bytes(owner.device) && driver.memory.all().any(|allocation| allocation.doomed) {
        driver.drain(None);
    }
    let start = driver.memory.allocate(kind, owner, len)?;
    address.set(start).map(|()| start)
}

fn to_free<'a>(driver: &'a mut Driver, address: u64, kinds: &[Kind]) -> Result<&'a mut Allocation> {
    let found = driver.memory.containing(address);
    let found = found.filter(|found| found.start == address && kinds.contains(&found.kind) && !found.doomed);
    found.ok_or_else(|| violation!(INVALID_VALUE, "{address:#x} starts no live allocation of the kinds {kinds:?}"))
}

fn free(driver: &mut Driver, address: u64, kinds: &[Kind]) -> Result {
    let context = driver.current_even_if_ruined()?.context;
    driver.unsafe_during_capture("freeing")?;
    if address != 0 {
        if !to_free(driver, address, kinds)?.ready {
            return Err(violation!(INVALID_VALUE, "{address:#x} is freed before its stream has allocated it"));
        }
        driver.memory.release(address);
    }
    driver.health(context)
}

fn pool_stream(driver: &mut Driver, stream: Handle) -> Result<Handle> {
    let stream = driver.own_stream(stream)?;
    if SETTINGS.driver < 11020 {
        return Err(refusal!(NOT_SUPPORTED, "memory pools need CUDA 11.2"));
    }
    if driver.streams.get(stream)?.capture.is_some() {
        return Err(violation!(NOT_SUPPORTED, "the emulator has no allocation nodes in graphs"));
    }
    Ok(stream)
}

fn allocate_async(driver: &mut Driver, address: &Out<u64>, len: u64, stream: Handle) -> Result {
    let stream = pool_stream(driver, stream)?;
    if len == 0 {
        return address.set(0);
    }
    let start = allocate(driver, address, Kind::Pooled, len)?;
    driver.memory.holding(start, len)?.ready = false;
    driver.enqueue(stream, Work::Allocate(start), Vec::new()).map(drop)
}

fn pool_device(pool: Handle) -> Result<usize> {
    let device = i32::try_from(pool.wrapping_sub(POOL_BASE)).ok().and_then(|device| Driver::device(device).ok());
    device.ok_or_else(|| violation!(INVALID_HANDLE, "{pool:#x} is no pool"))
}

api! {
    fn cuMemGetInfo_v2(driver, free: Out<u64>, total: Out<u64>) {
        let device = driver.current()?.device;
        free.set_if_wanted(driver.memory.free_bytes(device)).and(total.set_if_wanted(SETTINGS.memory))
    }

    fn cuMemAlloc_v2(driver, address: Out<u64>, len: u64) {
        allocate(driver, &address, Kind::Device, len).map(drop)
    }

    fn cuMemAllocManaged(driver, address: Out<u64>, len: u64, flags: u32) {
        if !matches!(flags, 1 | 2) {
            return Err(violation!(INVALID_VALUE, "managed memory attaches globally (1) or to the host (2)"));
        }
        allocate(driver, &address, Kind::Managed, len).map(drop)
    }

    fn cuMemFree_v2(driver, address: u64) {
        free(driver, address, &[Kind::Device, Kind::Pooled, Kind::Managed])
    }

    fn cuMemAllocHost_v2(driver, address: Out<u64>, len: u64) {
        allocate(driver, &address, Kind::Pinned, len).map(drop)
    }

    fn cuMemHostAlloc(driver, address: Out<u64>, len: u64, flags: u32) {
        check_flags(flags, 7)?;
        allocate(driver, &address, Kind::Pinned, len).map(drop)
    }

    fn cuMemFreeHost(driver, address: u64) {
        free(driver, address, &[Kind::Pinned])
    }

    fn cuMemHostRegister_v2(driver, address: u64, len: u64, flags: u32) {
        let owner = driver.current()?;
        check_flags(flags, 0xF)?;
        if address == 0 || len == 0 || address.checked_add(len).is_none() {
            return Err(violation!(INVALID_VALUE, "{len} bytes at {address:#x} cannot be registered"));
        }
        driver.memory.register(owner, address, len)
    }

    fn cuMemHostUnregister(driver, address: u64) {
        if driver.memory.containing(address).is_none() {
            return Err(refusal!(HOST_MEMORY_NOT_REGISTERED, "{address:#x} is not registered"));
        }
        free(driver, address, &[Kind::Registered])
    }

    fn cuMemHostGetDevicePointer_v2(driver, address: Out<u64>, host: u64, flags: u32) {
        driver.current().and(check_flags(flags, 0))?;
        match driver.memory.containing(host) {
            Some(found) if found.kind.is_host() => address.set(host),
            _ => Err(refusal!(INVALID_VALUE, "{host:#x} is not pinned")),
        }
    }

    fn cuMemGetAddressRange_v2(driver, start: Out<u64>, len: Out<u64>, address: u64) {
        driver.current()?;
        let found = driver.memory.containing(address).ok_or_else(|| refusal!(NOT_FOUND, "{address:#x} is unknown"))?;
        start.set_if_wanted(found.start).and(len.set_if_wanted(found.len))
    }

    fn cuPointerGetAttribute(driver, value: Out<u64>, attribute: u32, address: u64) {
        let found = driver.memory.containing(address);
        let found = found.ok_or_else(|| refusal!(INVALID_VALUE, "{address:#x} is unknown"))?;
        let word = Out(value.0.cast::<u32>());
        match attribute {
            1 => value.set(found.owner.context),
            2 => word.set(if matches!(found.kind, Kind::Pinned | Kind::Registered) { 1 } else { 2 }),
            3 => value.set(address),
            4 if found.kind.is_host() => value.set(address),
            8 => word.set((found.kind == Kind::Managed).into()),
            9 => word.set(found.owner.device as u32),
            11 => value.set(found.start),
            12 => value.set(found.len),
            _ => Err(refusal!(INVALID_VALUE, "the emulator has no pointer attribute {attribute} here")),
        }
    }

    fn cuMemAllocAsync(driver, address: Out<u64>, len: u64, stream: Handle) {
        allocate_async(driver, &address, len, stream)
    }

    fn cuMemAllocFromPoolAsync(driver, address: Out<u64>, len: u64, pool: Handle, stream: Handle) {
        if pool_device(pool)? != driver.current()?.device {
            return Err(violation!(NOT_SUPPORTED, "the pool belongs to another device"));
        }
        allocate_async(driver, &address, len, stream)
    }

    fn cuMemFreeAsync(driver, address: u64, stream: Handle) {
        let stream = pool_stream(driver, stream)?;
        if address != 0 {
            to_free(driver, address, &[Kind::Device, Kind::Pooled])?.doomed = true;
            driver.enqueue(stream, Work::Free(address), Vec::new())?;
        }
        Ok(())
    }

    fn cuDeviceGetDefaultMemPool(_, pool: Out<Handle>, device: i32) {
        pool.set(POOL_BASE + Driver::device(device)? as Handle)
    }

    fn cuDeviceGetMemPool(_, pool: Out<Handle>, device: i32) {
        pool.set(POOL_BASE + Driver::device(device)? as Handle)
    }

    /// A pool here keeps no freed memory, so its settings change nothing.
    fn cuMemPoolSetAttribute(_, pool: Handle, _attribute: u32, _value: usize) {
        pool_device(pool).map(drop)
    }

    fn cuMemPoolTrimTo(_, pool: Handle, _kept: u64) {
        pool_device(pool).map(drop)
    }
}
