//! Moves data: between the host and a view, between views, and from one value to a whole view.

use crate::host::backend::{Command, Driver, MemoryKind, Pointer, Region, host_memory};
use crate::host::destination::Destination;
use crate::host::engine::{Direction, Engine, Work};
use crate::host::{Buffer, Device, Error, ErrorKind, Result, View};
use crate::kernel::DeviceCopy;
use bytemuck::Zeroable;
use std::mem::MaybeUninit;

/// How much of a fill is uploaded, when the driver has no call for its pattern. Copies on the device double that.
const SEED_BYTES: usize = 4096;

impl<T: DeviceCopy> View<T> {
    /// Waits for the work that writes the elements, and copies them to the host.
    ///
    /// It fails if they come from a kernel that panicked, directly or through other work, until they are overwritten.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = Vec::<T>::new();
        let room = values.try_reserve_exact(self.len());
        let room = room.map_err(|_| Error::new(ErrorKind::OutOfMemory, "the host has no room for it"));
        // SAFETY: the vector has room for the elements, and has them all once the read succeeds.
        let read = room.and_then(|()| unsafe { read(self, values.as_mut_ptr()).map(|()| values.set_len(self.len())) });
        read.map(|()| values).map_err(|error| self.failed("read", error))
    }

    /// As [`View::to_vec`], into a slice of the same length.
    pub fn copy_to(&self, values: &mut [T]) -> Result<()> {
        // SAFETY: the slice has room for the elements.
        let read = same_length(self.len(), values.len()).and_then(|()| unsafe { read(self, values.as_mut_ptr()) });
        read.map_err(|error| self.failed("read", error))
    }

    /// Overwrites the elements with a slice of the same length.
    pub fn copy_from(&mut self, values: &[T]) -> Result<()> {
        let device = self.device().clone();
        write(device.destination(), self, values).map_err(|error| self.failed("write", error))
    }

    /// Overwrites the elements with those of a view of the same length, which may be on any device.
    ///
    /// Within a device the copy is asynchronous. Between devices it is complete when the call returns.
    pub fn copy_from_view(&mut self, source: &Self) -> Result<()> {
        let device = self.device().clone();
        copy_anywhere(device.destination(), source, self).map_err(|error| self.failed("copy to", error))
    }

    /// Sets every element to `value`, asynchronously.
    pub fn fill(&mut self, value: T) -> Result<()> {
        let device = self.device().clone();
        fill(device.destination(), self, value).map_err(|error| self.failed("fill", error))
    }

    /// A copy in a new buffer on `device`, which may be its own.
    pub fn to_device(&self, device: &Device) -> Result<Buffer<T>> {
        let on = device.destination();
        let mut copy = Buffer::new(on, MemoryKind::Device, self.len(), None, |on, copy| copy_anywhere(on, self, copy))?;
        if on.find_recorder().is_some() {
            // The source may have changed by the time of a replay.
            copy.copy_from_view(self)?;
        }
        Ok(copy)
    }

    #[cold]
    pub(in crate::host) fn failed(&self, verb: &str, error: Error) -> Error {
        error.during(format_args!("{verb} [{}; {}]", std::any::type_name::<T>(), self.len()), self.allocation().engine)
    }
}

fn same_length(source: usize, target: usize) -> Result<()> {
    if source == target {
        return Ok(());
    }
    Err(Error::invalid(format_args!("the source has {source} elements and the target has {target}; slice the longer")))
}

/// Makes a copy that the host waits for, with the engine unlocked: drivers block in a copy of pageable memory.
fn copy_and_wait(
    on: Destination<'_>,
    region: Region,
    direction: Direction,
    copy: impl FnOnce(&dyn Driver) -> Result<()>,
) -> Result<()> {
    let engine = on.device.engine();
    let driver = engine.enter()?;
    let mut submission = engine.begin(driver, on.stream)?;
    submission.access(region.span.block, !matches!(direction, Direction::Download))?;
    let number = submission.number;
    drop(submission);
    engine.timed(on.stream, || Some(Work::Copy { direction, bytes: region.bytes() }), || copy(driver))?;
    // The copy must not outlive the caller's borrow, so a failed wait is followed by the widest one there is.
    let waited = driver.synchronize_stream(on.stream.handle).inspect_err(|_| drop(driver.synchronize()));
    engine.lock().waited(on.stream.index, number, waited)
}

/// # Safety
/// `to` has room for the view's elements.
unsafe fn read<T>(view: &View<T>, to: *mut T) -> Result<()> {
    let Some(from) = view.region() else { return Ok(()) };
    let on = view.device().destination();
    on.expect_unrecorded("a read by the host")?;
    on.bypass(view.allocation(), false);
    let _replays = view.allocation().hold_replays();
    // SAFETY: the caller's promise, and the view is borrowed.
    unsafe { read_region(on, from, to.cast())? };
    view.allocation().engine.check(from.span)
}

/// # Safety
/// `to` has room for the region, which is borrowed, and replays are held off.
unsafe fn read_region(on: Destination<'_>, from: Region, to: *mut u8) -> Result<()> {
    let engine = on.device.engine();
    let (stream, bytes) = (on.stream.handle, from.bytes());
    // SAFETY: the caller's promise, and either way the copy follows the last write and ends within this call.
    unsafe {
        if from.start.is_on_host() {
            engine.wait_for_block(from.span.block, false)?;
            let work = Work::Copy { direction: Direction::Download, bytes };
            engine.timed_on_host(on.stream, work, || host_memory::copy(to, from.start.host(), bytes));
            return Ok(());
        }
        copy_and_wait(on, from, Direction::Download, |driver| {
            driver.copy(Pointer::on_host(to), from.start, bytes, stream)
        })
    }
}

/// Copies `values` to the view, and is done with them when it returns.
pub(in crate::host) fn write<T: DeviceCopy>(on: Destination<'_>, view: &mut View<T>, values: &[T]) -> Result<()> {
    let engine = on.device.engine();
    same_length(values.len(), view.len())?;
    view.allocation().expect_on(engine, "the target")?;
    let Some(to) = view.region() else { return Ok(()) };
    if on.recorder_for_work()?.is_some() {
        return copy(on, &*Buffer::upload(on, values)?, view);
    }
    on.bypass(view.allocation(), true);
    let from = values.as_ptr().cast();
    if engine.is_asynchronous && !to.start.is_on_host() {
        let mut submission = engine.begin(engine.enter()?, on.stream)?;
        submission.access(to.span.block, true)?;
        // SAFETY: the lengths are equal, and the submission has ordered the write.
        if unsafe { submission.stage(to, from)? } {
            submission.finish();
            return Ok(());
        }
    }
    let _replays = view.allocation().hold_replays();
    // SAFETY: the lengths are equal, and the view is borrowed for writing.
    if unsafe { engine.defer_upload(on.stream, to, from) } {
        return Ok(());
    }
    // SAFETY: the same.
    unsafe { write_region(on, to, from)? };
    engine.lock().spoiled.heal(to.span);
    Ok(())
}

/// # Safety
/// `from` has as many bytes as the region, which is borrowed for writing, and replays are held off.
unsafe fn write_region(on: Destination<'_>, to: Region, from: *const u8) -> Result<()> {
    let engine = on.device.engine();
    let (stream, bytes) = (on.stream.handle, to.bytes());
    // SAFETY: the caller's promise, and either way the copy follows every use and ends within this call.
    unsafe {
        if to.start.is_on_host() {
            engine.wait_for_block(to.span.block, true)?;
            let work = Work::Copy { direction: Direction::Upload, bytes };
            engine.timed_on_host(on.stream, work, || host_memory::copy(to.start.host(), from, bytes));
            return Ok(());
        }
        copy_and_wait(on, to, Direction::Upload, |driver| driver.copy(to.start, Pointer::on_host(from), bytes, stream))
    }
}

/// An asynchronous copy within the destination's device.
pub(in crate::host) fn copy<T>(on: Destination<'_>, source: &View<T>, target: &mut View<T>) -> Result<()> {
    same_length(source.len(), target.len())?;
    source.allocation().expect_on(on.device.engine(), "the source")?;
    target.allocation().expect_on(on.device.engine(), "the target")?;
    let (Some(from), Some(to)) = (source.region(), target.region()) else { return Ok(()) };
    // SAFETY: both views are on the device, and are borrowed as the copy uses them.
    unsafe { on.submit(Command::Copy { to, from }, [source.allocation(), target.allocation()].into_iter()) }
}

/// A copy to the destination's device from any.
fn copy_anywhere<T>(on: Destination<'_>, source: &View<T>, target: &mut View<T>) -> Result<()> {
    let (there, here) = (source.allocation().engine, target.allocation().engine);
    if there == here {
        return copy(on, source, target);
    }
    same_length(source.len(), target.len())?;
    let (Some(from), Some(to)) = (source.region(), target.region()) else { return Ok(()) };
    on.expect_unrecorded("a copy between devices")?;
    on.bypass(source.allocation(), false);
    on.bypass(target.allocation(), true);
    let mut both = [source.allocation(), target.allocation()];
    both.sort_by_key(|allocation| &allocation.engine.name);
    let _replays = both.map(|allocation| allocation.hold_replays());

    there.wait_for_block(from.span.block, false)?;
    // SAFETY: the lengths are equal, both views are borrowed, and the source's last write is complete. Host memory
    // of the target is written only after its uses.
    unsafe {
        if from.start.is_on_host() {
            write_region(on, to, from.start.host())?;
        } else if to.start.is_on_host() {
            here.wait_for_block(to.span.block, true)?;
            read_region(source.device().destination(), from, to.start.host())?;
        } else if there.id.backend == here.id.backend {
            copy_and_wait(on, to, Direction::BetweenDevices, |driver| {
                driver.copy_peer(to.start.address, &*there.driver, from.start.address, to.bytes(), on.stream.handle)
            })?;
        } else {
            let between = host_memory::allocate(to.bytes())?;
            let read = read_region(source.device().destination(), from, between);
            let written = read.and_then(|()| write_region(on, to, between));
            host_memory::free(between, to.bytes());
            written?;
        }
    }
    let spoiled = there.lock().spoiled.parts(from.span);
    here.lock().spoiled.replace(to.span, spoiled);
    Ok(())
}

pub(in crate::host) fn zero<T: Zeroable>(on: Destination<'_>, view: &mut View<T>) -> Result<()> {
    let Some(to) = view.region() else { return Ok(()) };
    // SAFETY: the view is on the device and is borrowed for writing, and zeros are a valid `T`.
    unsafe { on.submit(Command::Fill { to, pattern: [0].as_slice().into() }, [view.allocation()].into_iter()) }
}

/// Forgets what the view holds, and any failure there, without writing it.
pub(in crate::host) fn discard<T>(on: Destination<'_>, view: &mut View<T>) -> Result<()> {
    let Some(to) = view.region() else { return Ok(()) };
    // SAFETY: the view is on the device and is borrowed for writing.
    unsafe { on.submit(Command::Discard { to }, [view.allocation()].into_iter()) }
}

/// Zeroes new pinned memory from the host, which is quicker than a GPU's writes across the bus.
///
/// # Safety
/// The view is of memory that the host can write.
pub(in crate::host) unsafe fn zero_from_host<T: Zeroable>(view: &mut View<T>) -> Result<()> {
    let Some(to) = view.region() else { return Ok(()) };
    let engine = view.allocation().engine;
    engine.wait_for_block(to.span.block, true)?;
    // SAFETY: the view is borrowed for writing, no work uses it, and zeros are a valid `T`.
    unsafe { host_memory::fill(to.start.host(), &[0], to.bytes()) };
    engine.lock().spoiled.heal(to.span);
    Ok(())
}

pub(in crate::host) fn fill<T: DeviceCopy>(on: Destination<'_>, view: &mut View<T>, value: T) -> Result<()> {
    let engine = on.device.engine();
    view.allocation().expect_on(engine, "the target")?;
    let Some(to) = view.region() else { return Ok(()) };
    let mut frozen = MaybeUninit::new(value);
    if let Some(pattern) = pattern(engine, to.start.address, &mut frozen) {
        // SAFETY: the view is on the device and is borrowed for writing, and the pattern repeats to whole values.
        return unsafe { on.submit(Command::Fill { to, pattern: pattern.into() }, [view.allocation()].into_iter()) };
    }

    // Each copy moves whole elements, so the view stays valid if one of them fails.
    let mut done = view.len().min(SEED_BYTES / size_of::<T>()).max(1);
    let (seed, start) = (vec![value; done], view.slice_mut(..done)?);
    if !to.start.is_on_host() {
        write(on, start, &seed)?;
    } else {
        copy(on, &*Buffer::upload(on, &seed)?, start)?;
    }
    while done < view.len() {
        let (filled, rest) = view.split_at_mut(done)?;
        let more = done.min(rest.len());
        copy(on, filled.slice(..more)?, rest.slice_mut(..more)?)?;
        done += more;
    }
    Ok(())
}

/// The pattern with which one command fills memory at `address` with `value`, if the device has such a command.
pub(in crate::host) fn pattern<'a, T>(
    engine: &Engine,
    address: u64,
    value: &'a mut MaybeUninit<T>,
) -> Option<&'a [u8]> {
    let bytes = freeze(value);
    let repeats = |&width: &usize| {
        address.is_multiple_of(width as u64) && bytes.chunks(width).all(|word| Some(word) == bytes.get(..width))
    };
    let short = [1, 2, 4].into_iter().find(repeats).and_then(|width| bytes.get(..width));
    if engine.driver.has_own_memory() { short } else { short.or(Some(bytes)) }
}

/// A value's bytes, with some fixed value in place of its padding.
fn freeze<T>(value: &mut MaybeUninit<T>) -> &[u8] {
    let bytes = value.as_mut_ptr().cast::<u8>();
    // SAFETY: the compiler must assume that the assembly has written every byte, and it changes none.
    unsafe {
        std::arch::asm!("/* {} */", in(reg) bytes, options(nostack, preserves_flags));
        std::slice::from_raw_parts(bytes, size_of::<T>())
    }
}
