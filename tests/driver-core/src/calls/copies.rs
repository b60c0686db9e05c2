//! Copies and fills. Each returns as early as the manual allows.

use crate::driver::{Driver, Handle, Work};
use crate::failure::{Result, code, violation};
use crate::memory::{Kind, Memory};

/// What the name of a call says about one of its addresses.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    Either,
}

use Side::{Device, Host};

/// The kind of a checked range; `None` for pageable host memory.
pub fn inspect(driver: &mut Driver, address: u64, len: u64, side: Side) -> Result<Option<Kind>> {
    let is_on_device = Memory::is_device_address(address);
    if address == 0 || side == Host && is_on_device {
        return Err(violation!(
            INVALID_VALUE,
            "{address:#x} is no {} address",
            if side == Host { "host" } else { "valid" }
        ));
    }
    if side != Device && !is_on_device && driver.memory.containing(address).is_none() {
        return Ok(None);
    }
    let found = driver.memory.holding(address, len).map_err(|mut failure| {
        failure.code = code::INVALID_VALUE;
        failure
    })?;
    Ok(Some(found.kind))
}

/// `stream` is `None` for the calls without `Async`.
pub fn copy(
    driver: &mut Driver,
    (to, to_side): (u64, Side),
    (from, from_side): (u64, Side),
    len: u64,
    stream: Option<Handle>,
) -> Result {
    let (queue, context) = (driver.own_stream(stream.unwrap_or(0))?, driver.current()?.context);
    if len == 0 {
        return Ok(());
    }
    let (target, source) = (inspect(driver, to, len, to_side)?, inspect(driver, from, len, from_side)?);
    let is_pageable = target.is_none() || source.is_none();
    if let Some(capture) = driver.streams.get(queue)?.capture.filter(|_| is_pageable) {
        return Err(driver.captures.get(capture)?.refuse("a copy with pageable memory"));
    }
    if target.is_none() || source.is_none() && stream.is_none() {
        let end = driver.end_of(queue)?;
        driver.wait(end);
        driver.health(context)?;
    }
    if target.is_none() {
        let from = if source.is_some() { driver.memory.bytes(from, len)?.as_ptr() } else { from as *const u8 };
        // SAFETY: the caller passed `len` bytes of its own memory, and the source is checked or the caller's too.
        unsafe { std::ptr::copy(from, to as *mut u8, len as usize) };
        return Ok(());
    }
    let work = match source {
        None => {
            // SAFETY: the caller passed `len` bytes of its own memory.
            let bytes = unsafe { std::slice::from_raw_parts(from as *const u8, len as usize) };
            Work::Write { to, bytes: bytes.into() }
        }
        Some(_) => Work::Copy { to, from, len },
    };
    let end = driver.enqueue(queue, work, Vec::new())?;
    if stream.is_none() && [target, source].into_iter().flatten().any(Kind::is_host) {
        driver.wait(end);
    }
    driver.health(context)
}

pub fn copy_peer(driver: &mut Driver, ends: [(u64, Handle); 2], len: u64, stream: Option<Handle>) -> Result {
    for (address, context) in ends {
        driver.contexts.get(context)?;
        if driver.memory.containing(address).is_some_and(|found| found.owner.context != context) {
            return Err(violation!(INVALID_VALUE, "{address:#x} does not belong to the context given for it"));
        }
    }
    copy(driver, (ends[0].0, Device), (ends[1].0, Device), len, stream)
}

/// A checked fill that is not empty, and the kind of its memory.
pub fn fill_work(driver: &mut Driver, to: u64, element: &[u8], count: u64) -> Result<(Work, Option<Kind>)> {
    let len = count.saturating_mul(element.len() as u64);
    let kind = inspect(driver, to, len, Device)?;
    if !to.is_multiple_of(element.len() as u64) {
        return Err(violation!(INVALID_VALUE, "{to:#x} is not aligned to {} bytes", element.len()));
    }
    let pattern = std::array::from_fn(|index| element[index % element.len()]);
    Ok((Work::Fill { to, len, pattern }, kind))
}

pub fn fill(driver: &mut Driver, to: u64, element: &[u8], count: u64, stream: Option<Handle>) -> Result {
    let queue = driver.own_stream(stream.unwrap_or(0))?;
    if count == 0 {
        return Ok(());
    }
    let (work, kind) = fill_work(driver, to, element, count)?;
    let end = driver.enqueue(queue, work, Vec::new())?;
    if stream.is_none() && kind.is_some_and(Kind::is_host) {
        driver.wait(end);
    }
    Ok(())
}
