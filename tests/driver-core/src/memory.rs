//! The unified address space. A device address is no host address and is never used twice, so that a stale or stray
//! pointer is always caught.

use crate::failure::{Result, refusal, violation};
use crate::settings::SETTINGS;
use std::collections::BTreeMap;
use std::os::fd::AsRawFd;

/// What memory and registers hold before anything writes them.
pub const POISON: u8 = 0xCD;
const DEVICE_BASE: u64 = 0x2000_0000_0000;
const GUARD: u64 = 1 << 16;
/// Large allocations are filled a chunk at a time, when the chunk is first touched.
const CHUNK: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Device,
    Pooled,
    /// A module's `.global` variable.
    Variable,
    /// A module's `.const` variables.
    Constants,
    Pinned,
    Managed,
    /// The caller's own memory, from `cuMemHostRegister`.
    Registered,
    /// From `cuMemMap`. Other processes may have it too.
    Mapped,
}

impl Kind {
    /// Whether the host can use its addresses too.
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed | Self::Registered)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner {
    pub context: u64,
    pub device: usize,
}

pub struct Allocation {
    pub kind: Kind,
    pub owner: Owner,
    pub start: u64,
    pub len: u64,
    /// False until the stream reaches a stream-ordered allocation, or access to a mapping is granted.
    pub ready: bool,
    /// A stream-ordered free has been issued.
    pub doomed: bool,
    host: usize,
    /// For each chunk, the pattern that it holds but that has not been written yet.
    fills: Vec<Option<[u8; 4]>>,
}

impl Allocation {
    fn is_mapped(kind: Kind, len: u64) -> bool {
        kind.is_host() || kind == Kind::Mapped || len > CHUNK
    }

    fn write_pattern(&mut self, from: u64, to: u64, pattern: [u8; 4]) {
        // SAFETY: callers pass offsets within the allocation, whose backing lives as long as `self`.
        let bytes = unsafe { std::slice::from_raw_parts_mut((self.host as u64 + from) as _, (to - from) as usize) };
        if pattern == [pattern[0]; 4] {
            return bytes.fill(pattern[0]);
        }
        for (offset, byte) in (from..).zip(bytes) {
            *byte = pattern[((self.start + offset) % 4) as usize];
        }
    }

    /// Makes the bytes at these offsets real, and returns the wider range that now is.
    fn touch(&mut self, from: u64, to: u64) -> (u64, u64) {
        if self.fills.is_empty() {
            return (0, self.len);
        }
        for chunk in from / CHUNK..to.div_ceil(CHUNK) {
            if let Some(pattern) = self.fills[chunk as usize].take() {
                self.write_pattern(chunk * CHUNK, self.len.min((chunk + 1) * CHUNK), pattern);
            }
        }
        (from / CHUNK * CHUNK, self.len.min(to.next_multiple_of(CHUNK)))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        match self.kind {
            Kind::Registered => {}
            // SAFETY: `Memory::allocate` mapped this range, and nothing else unmaps it.
            kind if Self::is_mapped(kind, self.len) => _ = unsafe { libc::munmap(self.host as _, self.len as usize) },
            // SAFETY: `Memory::allocate` got it from `malloc`, and nothing else frees it.
            _ => unsafe { libc::free(self.host as _) },
        }
    }
}

/// A run of addresses whose bytes are at `host`, until the next allocation, free or fill.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: u64,
    pub len: u64,
    pub host: *mut u8,
    pub kind: Kind,
    pub owner: Owner,
}

#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    next: u64,
    used: BTreeMap<usize, u64>,
    /// The length of each range of addresses from `cuMemAddressReserve`.
    pub reserved: BTreeMap<u64, u64>,
}

impl Memory {
    pub fn allocate(&mut self, kind: Kind, owner: Owner, len: u64) -> Result<u64> {
        let free = if kind.is_host() { SETTINGS.memory } else { self.free_bytes(owner.device) };
        if len > free {
            return Err(refusal!(OUT_OF_MEMORY, "{len} bytes asked for, {free} free"));
        }
        let host = if Allocation::is_mapped(kind, len) {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: a new anonymous mapping touches no existing memory.
            unsafe { libc::mmap(std::ptr::null_mut(), len as usize, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) }
        } else {
            // SAFETY: `malloc` has no preconditions.
            unsafe { libc::malloc(len.max(1) as usize) }
        };
        if host.is_null() || host == libc::MAP_FAILED {
            return Err(refusal!(OUT_OF_MEMORY, "the host cannot back {len} bytes"));
        }
        let mut start = host as u64;
        if !kind.is_host() {
            // The driver promises 256-byte alignment, so an allocation gets no more. Variables may ask for more.
            start = DEVICE_BASE + self.next + if matches!(kind, Kind::Device | Kind::Pooled) { 256 } else { 0 };
            self.next += len.next_multiple_of(GUARD) + GUARD;
            *self.used.entry(owner.device).or_default() += len;
        }
        let chunks = if len > CHUNK && !kind.is_host() { len.div_ceil(CHUNK) } else { 0 };
        let fills = vec![None; chunks as usize];
        let allocation = Allocation { kind, owner, start, len, ready: true, doomed: false, host: host as usize, fills };
        self.allocations.insert(start, allocation);
        self.fill(start, len, [POISON; 4])?;
        Ok(start)
    }

    pub fn register(&mut self, owner: Owner, start: u64, len: u64) -> Result {
        if self.allocations.range(..start + len).next_back().is_some_and(|(_, other)| other.start + other.len > start) {
            return Err(refusal!(HOST_MEMORY_ALREADY_REGISTERED, "{start:#x} overlaps pinned memory"));
        }
        let (kind, host) = (Kind::Registered, start as usize);
        let allocation = Allocation { kind, owner, start, len, ready: true, doomed: false, host, fills: Vec::new() };
        self.allocations.insert(start, allocation);
        Ok(())
    }

    pub fn reserve(&mut self, len: u64) -> u64 {
        let start = DEVICE_BASE + self.next;
        self.next += len.next_multiple_of(GUARD) + GUARD;
        self.reserved.insert(start, len);
        start
    }

    pub fn map(&mut self, owner: Owner, start: u64, len: u64, file: &std::fs::File) -> Result {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping touches no existing memory.
        let host =
            unsafe { libc::mmap(std::ptr::null_mut(), len as usize, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if host == libc::MAP_FAILED {
            return Err(refusal!(OUT_OF_MEMORY, "the host cannot map {len} bytes"));
        }
        let (kind, host, fills) = (Kind::Mapped, host as usize, Vec::new());
        self.allocations
            .insert(start, Allocation { kind, owner, start, len, ready: false, doomed: false, host, fills });
        Ok(())
    }

    pub fn release(&mut self, start: u64) {
        let is_counted = |allocation: &Allocation| !allocation.kind.is_host() && allocation.kind != Kind::Mapped;
        if let Some(allocation) = self.allocations.remove(&start).filter(is_counted) {
            *self.used.entry(allocation.owner.device).or_default() -= allocation.len;
        }
    }

    pub fn free_bytes(&self, device: usize) -> u64 {
        SETTINGS.memory - self.used.get(&device).unwrap_or(&0)
    }

    pub fn all(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values()
    }

    pub fn is_device_address(address: u64) -> bool {
        (DEVICE_BASE..2 * DEVICE_BASE).contains(&address)
    }

    pub fn containing(&mut self, address: u64) -> Option<&mut Allocation> {
        let (_, allocation) = self.allocations.range_mut(..=address).next_back()?;
        (address - allocation.start < allocation.len).then_some(allocation)
    }

    /// The allocation that holds all of a range.
    pub fn holding(&mut self, address: u64, len: u64) -> Result<&mut Allocation> {
        let was_allocated = (DEVICE_BASE..DEVICE_BASE + self.next).contains(&address);
        match self.allocations.range_mut(..=address).next_back() {
            Some((&start, found)) if address - start < found.len + GUARD / 2 => {
                let (offset, size) = (address - start, found.len);
                if offset.saturating_add(len) <= size {
                    return Ok(found);
                }
                Err(violation!(
                    ILLEGAL_ADDRESS,
                    "out of bounds: {len} bytes at offset {offset} of {size} at {start:#x}"
                ))
            }
            _ if was_allocated => Err(violation!(ILLEGAL_ADDRESS, "{address:#x} is freed, or out of bounds")),
            _ => Err(violation!(ILLEGAL_ADDRESS, "{address:#x} is neither device memory nor pinned host memory")),
        }
    }

    fn usable(&mut self, address: u64, len: u64) -> Result<&mut Allocation> {
        let allocation = self.holding(address, len)?;
        if !allocation.ready {
            return Err(violation!(ILLEGAL_ADDRESS, "{address:#x} is used before it is allocated, or without access"));
        }
        Ok(allocation)
    }

    /// A window that covers the range.
    pub fn window(&mut self, address: u64, len: u64) -> Result<Window> {
        let allocation = self.usable(address, len)?;
        let offset = address - allocation.start;
        let (from, to) = allocation.touch(offset, offset + len);
        let Allocation { kind, owner, start, host, .. } = *allocation;
        Ok(Window { start: start + from, len: to - from, host: (host as u64 + from) as *mut u8, kind, owner })
    }

    pub fn bytes(&mut self, address: u64, len: u64) -> Result<&mut [u8]> {
        let window = self.window(address, len)?;
        // SAFETY: the window covers the range, and the borrow of `self` keeps its allocation alive.
        Ok(unsafe { std::slice::from_raw_parts_mut(window.host.add((address - window.start) as usize), len as usize) })
    }

    pub fn copy(&mut self, to: u64, from: u64, len: u64) -> Result {
        let source = self.bytes(from, len)?.as_ptr();
        let target = self.bytes(to, len)?.as_mut_ptr();
        // SAFETY: both ranges were just checked, and looking up the second frees nothing.
        unsafe { std::ptr::copy(source, target, len as usize) };
        Ok(())
    }

    /// Sets the byte at each address `a` of the range to `pattern[a % 4]`.
    pub fn fill(&mut self, address: u64, len: u64, pattern: [u8; 4]) -> Result {
        let allocation = self.usable(address, len)?;
        let mut from = address - allocation.start;
        let end = from + len;
        while from < end {
            let chunk_end = allocation.len.min((from + 1).next_multiple_of(CHUNK));
            let to = end.min(chunk_end);
            match allocation.fills.get_mut((from / CHUNK) as usize) {
                Some(fill) if from.is_multiple_of(CHUNK) && to == chunk_end => *fill = Some(pattern),
                _ => {
                    allocation.touch(from, to);
                    allocation.write_pattern(from, to, pattern);
                }
            }
            from = to;
        }
        Ok(())
    }
}
