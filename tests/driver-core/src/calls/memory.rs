//! Allocation. No free waits for pending work: the manuals say only that some may.

use crate::driver::{Driver, Handle};
use crate::failure::{Result, refusal, violation};
use crate::memory::{Allocation, Kind};
use crate::pointers::{Out, check_flags};
use crate::settings::SETTINGS;

pub fn allocate(driver: &mut Driver, address: &Out<u64>, kind: Kind, len: u64) -> Result<u64> {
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

pub fn to_free<'a>(driver: &'a mut Driver, address: u64, kinds: &[Kind]) -> Result<&'a mut Allocation> {
    let found = driver.memory.containing(address);
    let found = found.filter(|found| found.start == address && kinds.contains(&found.kind) && !found.doomed);
    found.ok_or_else(|| violation!(INVALID_VALUE, "{address:#x} starts no live allocation of the kinds {kinds:?}"))
}

pub fn free(driver: &mut Driver, address: u64, kinds: &[Kind]) -> Result {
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

pub fn info(driver: &mut Driver, free: Out<u64>, total: Out<u64>) -> Result {
    let device = driver.current()?.device;
    free.set_if_wanted(driver.memory.free_bytes(device)).and(total.set_if_wanted(SETTINGS.memory))
}

pub fn register(driver: &mut Driver, address: u64, len: u64, flags: u32) -> Result {
    let owner = driver.current()?;
    check_flags(flags, 0xF)?;
    if address == 0 || len == 0 || address.checked_add(len).is_none() {
        return Err(violation!(INVALID_VALUE, "{len} bytes at {address:#x} cannot be registered"));
    }
    driver.memory.register(owner, address, len)
}

pub fn unregister(driver: &mut Driver, address: u64) -> Result {
    if driver.memory.containing(address).is_none() {
        return Err(refusal!(HOST_MEMORY_NOT_REGISTERED, "{address:#x} is not registered"));
    }
    free(driver, address, &[Kind::Registered])
}

pub fn device_address(driver: &mut Driver, address: Out<u64>, host: u64, flags: u32) -> Result {
    driver.current().and(check_flags(flags, 0))?;
    match driver.memory.containing(host) {
        Some(found) if found.kind.is_host() => address.set(host),
        _ => Err(refusal!(INVALID_VALUE, "{host:#x} is not pinned")),
    }
}

pub fn enable_peer(driver: &mut Driver, peer: Handle, flags: u32) -> Result {
    let owner = driver.current()?;
    check_flags(flags, 0).and(driver.require_live(peer))?;
    if driver.contexts.get(peer)?.device == owner.device {
        return Err(violation!(INVALID_DEVICE, "a device is no peer of itself"));
    }
    let peers = &mut driver.contexts.get(owner.context)?.peers;
    if peers.contains(&peer) {
        return Err(refusal!(PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"));
    }
    peers.push(peer);
    Ok(())
}
