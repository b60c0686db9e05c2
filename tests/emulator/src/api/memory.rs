//! Allocation, and pools.

use super::{Out, check_flags};
use crate::driver::{Driver, Handle, Work};
use crate::failure::{Result, refusal, violation};
use crate::memory::Kind;
use crate::settings::CUDA;
use choir_driver_core::calls::memory::{self, allocate, free, to_free};

/// The handle of device `n`'s default pool is this plus `n`.
const POOL_BASE: Handle = 0x5000;

fn pool_stream(driver: &mut Driver, stream: Handle) -> Result<Handle> {
    let stream = driver.own_stream(stream)?;
    if CUDA.driver < 11020 {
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
    let device = i32::try_from(pool.wrapping_sub(POOL_BASE)).ok().and_then(|device| CUDA.device(device).ok());
    device.ok_or_else(|| violation!(INVALID_HANDLE, "{pool:#x} is no pool"))
}

api! {
    fn cuMemGetInfo_v2(driver, free: Out<u64>, total: Out<u64>) {
        memory::info(driver, free, total)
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
        memory::register(driver, address, len, flags)
    }

    fn cuMemHostUnregister(driver, address: u64) {
        memory::unregister(driver, address)
    }

    fn cuMemHostGetDevicePointer_v2(driver, address: Out<u64>, host: u64, flags: u32) {
        memory::device_address(driver, address, host, flags)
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
        pool.set(POOL_BASE + CUDA.device(device)? as Handle)
    }

    fn cuDeviceGetMemPool(_, pool: Out<Handle>, device: i32) {
        pool.set(POOL_BASE + CUDA.device(device)? as Handle)
    }

    /// A pool here keeps no freed memory, so its settings change nothing.
    fn cuMemPoolSetAttribute(_, pool: Handle, _attribute: u32, _value: usize) {
        pool_device(pool).map(drop)
    }

    fn cuMemPoolTrimTo(_, pool: Handle, _kept: u64) {
        pool_device(pool).map(drop)
    }
}
