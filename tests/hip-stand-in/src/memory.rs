//! Allocations, copies and fills.

use crate::devices::{MEMORY, device};
use crate::error::{ALREADY_REGISTERED, Error, OUT_OF_MEMORY, Result};
use crate::pointers::Out;
use crate::state::{CURRENT_DEVICE, Handle, State};
use crate::streams::Work;

/// Portable, mapped and write-combined; the user's NUMA policy, coherent and non-coherent.
const HOST_FLAGS: u32 = 0xE000_0007;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Device(usize),
    Pinned,
    Registered,
}

pub struct Allocation {
    pub kind: Kind,
    pub len: usize,
}

/// What a call says about one end of a copy.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Host,
    Device,
    DeviceNumber(usize),
    Either,
}

impl State {
    /// The kind of the allocation that holds a range; `None` if the range starts in none.
    pub fn kind(&self, address: usize, len: usize) -> Result<Option<Kind>> {
        let Some((start, found)) = self.allocations.range(..=address).next_back() else { return Ok(None) };
        let offset = address - start;
        // An empty range may stand at the very end.
        if offset > found.len || offset == found.len && len > 0 {
            return Ok(None);
        }
        require!(len <= found.len - offset, INVALID_VALUE, "{len} bytes at offset {offset} of {}", found.len);
        Ok(Some(found.kind))
    }

    pub fn check_side(&self, address: usize, len: usize, side: Side) -> Result {
        let fits = match (side, self.kind(address, len)?) {
            (Side::Host, kind) => !matches!(kind, Some(Kind::Device(_))),
            (Side::Device, kind) => kind.is_some(),
            (Side::DeviceNumber(device), kind) => kind == Some(Kind::Device(device)),
            (Side::Either, _) => true,
        };
        require!(fits && address != 0, INVALID_VALUE, "{address:#x} is no live memory of the side {side:?}");
        Ok(())
    }

    fn free_bytes(&self) -> usize {
        let own = self.allocations.values().filter(|found| found.kind == Kind::Device(CURRENT_DEVICE.get()));
        *MEMORY - own.map(|found| found.len).sum::<usize>()
    }

    fn allocate(&mut self, address: &Out<usize>, len: usize, kind: Kind) -> Result {
        address.set(0)?;
        if len == 0 {
            return Ok(());
        }
        if len > if kind == Kind::Pinned { *MEMORY } else { self.free_bytes() } {
            return Err(Error::Refusal(OUT_OF_MEMORY));
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::Refusal(OUT_OF_MEMORY));
        }
        // Fresh memory is not zero. Marking its start shows that, and leaves a huge allocation unbacked.
        // SAFETY: the range was just mapped.
        unsafe { start.cast::<u8>().write_bytes(0xCD, len.min(1 << 20)) };
        self.allocations.insert(start as usize, Allocation { kind, len });
        address.set(start as usize)
    }

    fn free(&mut self, address: usize, is_right_kind: fn(Kind) -> bool) -> Result {
        let is_live = self.allocations.get(&address).is_some_and(|found| is_right_kind(found.kind));
        require!(is_live || address == 0, INVALID_VALUE, "{address:#x} starts no live allocation of the right kind");
        if let Some(found) = self.allocations.remove(&address).filter(|found| found.kind != Kind::Registered) {
            // SAFETY: `allocate` mapped this range, and it has just been forgotten.
            unsafe { libc::munmap(address as _, found.len) };
        }
        Ok(())
    }

    fn copy(&mut self, to: (usize, Side), from: (usize, Side), len: usize, stream: Handle) -> Result {
        self.submit(stream, Work::Copy { to, from, len })
    }

    fn fill(&mut self, to: usize, element: &[u8], count: usize, stream: Handle) -> Result {
        self.submit(stream, fill_work(to, element, count)?)
    }
}

pub fn fill_work(to: usize, element: &[u8], count: usize) -> Result<Work> {
    require!(to.is_multiple_of(element.len()), INVALID_VALUE, "{to:#x} is not aligned to {}", element.len());
    Ok(Work::Fill { to, element: element.into(), len: count.saturating_mul(element.len()) })
}

/// `direction` is a `hipMemcpyKind`.
pub fn copy_work(to: usize, from: usize, len: usize, direction: u32) -> Result<Work> {
    require!(direction <= 4, INVALID_VALUE, "there is no direction {direction}");
    let side = |bit: u32| if direction == 4 { Side::Either } else { [Side::Host, Side::Device][bit as usize % 2] };
    Ok(Work::Copy { to: (to, side(direction)), from: (from, side(direction >> 1)), len })
}

api! {
    fn hipMemGetInfo(state, free: Out<usize>, total: Out<usize>) {
        free.set(state.free_bytes()).and(total.set(*MEMORY))
    }

    fn hipMalloc(state, address: Out<usize>, len: usize) {
        state.allocate(&address, len, Kind::Device(CURRENT_DEVICE.get()))
    }

    fn hipFree(state, address: usize) {
        state.free(address, |kind| matches!(kind, Kind::Device(_)))
    }

    fn hipHostMalloc(state, address: Out<usize>, len: usize, flags: u32) {
        require!(flags & !HOST_FLAGS == 0 && flags >> 30 != 3, INVALID_VALUE, "bad flags {flags:#x}");
        state.allocate(&address, len, Kind::Pinned)
    }

    fn hipHostFree(state, address: usize) {
        state.free(address, |kind| kind == Kind::Pinned)
    }

    fn hipHostRegister(state, address: usize, len: usize, flags: u32) {
        require!(address != 0 && len != 0 && flags & !0xF == 0, INVALID_VALUE, "a bad range, or bad flags");
        let previous = state.allocations.range(..address.saturating_add(len)).next_back();
        if previous.is_some_and(|(start, found)| start + found.len > address) {
            return Err(Error::Refusal(ALREADY_REGISTERED));
        }
        state.allocations.insert(address, Allocation { kind: Kind::Registered, len });
        Ok(())
    }

    fn hipHostUnregister(state, address: usize) {
        state.free(address, |kind| kind == Kind::Registered)
    }

    fn hipHostGetDevicePointer(state, address: Out<usize>, host: usize, flags: u32) {
        let is_pinned = matches!(state.kind(host, 1)?, Some(Kind::Pinned | Kind::Registered));
        require!(is_pinned && flags == 0, INVALID_VALUE, "it takes pinned memory, and no flags");
        address.set(host)
    }

    fn hipMemcpyHtoDAsync(state, to: usize, from: usize, len: usize, stream: Handle) {
        state.copy((to, Side::Device), (from, Side::Host), len, stream)
    }

    fn hipMemcpyDtoHAsync(state, to: usize, from: usize, len: usize, stream: Handle) {
        state.copy((to, Side::Host), (from, Side::Device), len, stream)
    }

    fn hipMemcpyDtoDAsync(state, to: usize, from: usize, len: usize, stream: Handle) {
        state.copy((to, Side::Device), (from, Side::Device), len, stream)
    }

    fn hipMemcpyAsync(state, to: usize, from: usize, len: usize, direction: u32, stream: Handle) {
        state.submit(stream, copy_work(to, from, len, direction)?)
    }

    fn hipMemcpyPeerAsync(state, to: usize, to_device: i32, from: usize, from_device: i32, len: usize, on: Handle) {
        let (to_side, from_side) = (Side::DeviceNumber(device(to_device)?), Side::DeviceNumber(device(from_device)?));
        state.copy((to, to_side), (from, from_side), len, on)
    }

    fn hipMemsetD8Async(state, to: usize, value: u8, count: usize, stream: Handle) {
        state.fill(to, &[value], count, stream)
    }

    fn hipMemsetD16Async(state, to: usize, value: u16, count: usize, stream: Handle) {
        state.fill(to, &value.to_le_bytes(), count, stream)
    }

    fn hipMemsetD32Async(state, to: usize, value: u32, count: usize, stream: Handle) {
        state.fill(to, &value.to_le_bytes(), count, stream)
    }
}
