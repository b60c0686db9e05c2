//! Memory that choir does not track, for programs that order their own work, as MLIR's host code does.

use super::backend::{self, Devices, Driver, DriverFunctions, Memory, MemoryKind, Pointer};
use super::destination::Destination;
use super::engine::{Direction, Work};
use super::{Backend, Device, Error, Queue, Result};

/// Uninitialised memory, aligned to 256 bytes. Dropping it waits for all of choir's streams on the device.
pub struct RawMemory {
    device: Device,
    memory: Memory,
}

impl RawMemory {
    /// Memory of the device.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        Self::allocate(device, MemoryKind::Device, bytes)
    }

    /// Memory that both the host and the device can use, at [`Self::host`] and at [`Self::address`].
    pub fn host_shared(device: &Device, bytes: usize) -> Result<Self> {
        Self::allocate(device, MemoryKind::Pinned, bytes)
    }

    fn allocate(device: &Device, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let engine = device.engine();
        let memory = engine.enter().and_then(|driver| driver.allocate(kind, bytes.max(1)));
        let memory = memory.map_err(|error| error.during(format_args!("allocate {bytes} bytes"), engine))?;
        Ok(Self { device: device.clone(), memory })
    }

    pub fn address(&self) -> u64 {
        self.memory.start.address
    }

    /// Null if only the device can reach it.
    pub fn host(&self) -> *mut u8 {
        self.memory.start.host()
    }
}

impl Drop for RawMemory {
    fn drop(&mut self) {
        let engine = self.device.engine();
        if let Ok(driver) = engine.drain_where(|_| true).and_then(|()| engine.enter()) {
            // SAFETY: the work that could use it is complete.
            unsafe { driver.free(self.memory) };
        }
    }
}

fn with_driver<R>(on: Destination<'_>, operation: &str, call: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
    let driver = on.expect_unrecorded("work on untracked memory").and_then(|()| on.device.engine().enter());
    driver.and_then(call).map_err(|error| on.failed(operation, error))
}

/// Lets the device use host memory, and gives the device's address for it.
///
/// # Safety
/// The range is allocated and not empty, and stays so until [`unregister`] or the end of the process.
pub unsafe fn register(device: &Device, host: *mut u8, bytes: usize) -> Result<u64> {
    // SAFETY: the caller's promise.
    with_driver(device.destination(), "register host memory", |driver| unsafe { driver.register(host, bytes, true) })
}

/// # Safety
/// `host` was given to [`register`], and the work that uses it is complete.
pub unsafe fn unregister(device: &Device, host: *mut u8) -> Result<()> {
    // SAFETY: the caller's promise.
    with_driver(device.destination(), "unregister host memory", |driver| unsafe { driver.unregister(host) })
}

/// Copies between any two addresses, of the host or of the device, in the stream of `on`.
///
/// # Safety
/// The ranges do not overlap. They are valid, and free of races, until the copy is complete.
pub unsafe fn copy(on: impl Queue, to: u64, from: u64, bytes: usize) -> Result<()> {
    let on = on.destination();
    if bytes == 0 {
        return Ok(());
    }
    let [to, from] = [to, from].map(Pointer::on_both);
    let work = || Some(Work::Copy { direction: Direction::Within, bytes });
    with_driver(on, "copy", |driver| {
        // SAFETY: the caller's promise.
        on.device.engine().timed(on.stream, work, || unsafe { driver.copy(to, from, bytes, on.stream.handle) })
    })
}

/// Writes `count` copies of a pattern of 1, 2 or 4 bytes, in the stream of `on`.
///
/// # Safety
/// The range is aligned for the pattern. It is valid, and free of races, until the fill is complete.
pub unsafe fn fill(on: impl Queue, to: u64, pattern: &[u8], count: usize) -> Result<()> {
    let on = on.destination();
    let (1 | 2 | 4, Some(bytes)) = (pattern.len(), count.checked_mul(pattern.len())) else {
        return Err(on.failed("fill", Error::invalid("the pattern must have 1, 2 or 4 bytes, and the size must fit")));
    };
    if bytes == 0 {
        return Ok(());
    }
    with_driver(on, "fill", |driver| {
        // SAFETY: the caller's promise.
        let fill = || unsafe { driver.fill(Pointer::on_both(to), pattern, bytes, on.stream.handle) };
        on.device.engine().timed(on.stream, || Some(Work::Fill { bytes }), fill)
    })
}

/// Nothing for a back end that loads no library.
pub fn driver_symbols(backend: Backend) -> Result<DriverFunctions> {
    match backend::registration(backend).devices {
        Devices::Gpus { functions, .. } => functions(),
        Devices::One | Devices::Numbered => Ok(Vec::new()),
    }
}
