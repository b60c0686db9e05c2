//! The memory behind a buffer, and the table that lets a view find it.

use super::backend::{ALIGNMENT, Memory, MemoryKind, Pointer, Region, Span};
use super::device::Bypassed;
use super::engine::{Engine, OpenStream};
use super::{Device, Error, ErrorKind, Result, lock};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLockReadGuard, Weak};

/// A view's address word holds a byte offset in this many bits, and its allocation's key in the rest.
pub(super) const OFFSET_BITS: u32 = 40;
const PAGE: usize = 1 << 12;
const KEYS: usize = 1 << (usize::BITS - 1 - OFFSET_BITS);

/// Live allocations by key. Pages never move, so a lookup takes no lock.
static TABLE: [OnceLock<Box<[AtomicPtr<Allocation>]>>; KEYS / PAGE] = [const { OnceLock::new() }; KEYS / PAGE];
/// The highest key given out, and the keys that have come back. Key 0 would make a null reference.
static FREE_KEYS: Mutex<(usize, Vec<usize>)> = Mutex::new((0, Vec::new()));

pub(crate) struct Allocation {
    pub device: Device,
    pub engine: &'static Engine,
    pub key: usize,
    /// The engine's number for the memory, unless it has no bytes.
    pub block: usize,
    pub memory: Memory,
    /// How many graphs have recorded it.
    pub graphs: AtomicUsize,
    /// When work last read it, and wrote it, while another thread was recording.
    pub(super) read: Bypassed,
    pub(super) written: Bypassed,
    pub(super) terms: Terms,
    is_exposed: AtomicBool,
    this: Weak<Self>,
    /// What frees foreign memory.
    owner: Mutex<Option<Box<dyn Send>>>,
}

/// What may not be done with foreign memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    /// Whatever has it never gives it out for writing.
    pub is_read_only: bool,
    /// It ends with a scope, so no graph may keep it.
    pub is_borrowed: bool,
    /// Only the elements of one shape are choir's, so the user never gets a flat view of it.
    pub has_gaps: bool,
    /// Other processes use it, so the host cannot borrow it.
    pub is_shared: bool,
}

impl Terms {
    pub const READ_ONLY: Self = Self { is_read_only: true, is_borrowed: false, has_gaps: false, is_shared: false };
}

/// Bytes in `len` elements, if a buffer can have so many.
pub(super) fn bytes_for<T>(len: usize) -> Result<usize> {
    if align_of::<T>() > ALIGNMENT {
        return Err(Error::invalid(format_args!("the type's alignment is over {ALIGNMENT}, that of allocations")));
    }
    let bytes = len.checked_mul(size_of::<T>()).ok_or_else(|| Error::invalid("the size in bytes overflows"))?;
    if bytes >> OFFSET_BITS != 0 {
        return Err(Error::new(ErrorKind::OutOfMemory, format_args!("{bytes} bytes is too large: the limit is 1 TiB")));
    }
    Ok(bytes)
}

impl Allocation {
    /// Memory with unknown contents. `bytes` comes from [`bytes_for`].
    pub fn new(device: &Device, stream: OpenStream, kind: MemoryKind, bytes: usize) -> Result<Arc<Self>> {
        let key = take_key()?;
        let found =
            if bytes == 0 { Ok((0, Memory::NONE)) } else { device.engine().allocate(kind, bytes, stream.index) };
        let (block, memory) = found.inspect_err(|_| return_key(key))?;
        Ok(Self::register(device, key, block, memory, Terms::default(), None))
    }

    /// Somebody else's memory. `owner` is dropped when the work that uses it is complete.
    pub(super) fn foreign(
        device: &Device,
        start: Pointer,
        bytes: usize,
        terms: Terms,
        owner: Box<dyn Send>,
    ) -> Result<Arc<Self>> {
        let (key, engine) = (take_key()?, device.engine());
        let memory = if bytes == 0 { Memory::NONE } else { Memory { kind: MemoryKind::Foreign, start, bytes } };
        Ok(Self::register(device, key, if bytes == 0 { 0 } else { engine.adopt(memory) }, memory, terms, Some(owner)))
    }

    fn register(
        device: &Device,
        key: usize,
        block: usize,
        memory: Memory,
        terms: Terms,
        owner: Option<Box<dyn Send>>,
    ) -> Arc<Self> {
        let allocation = Arc::new_cyclic(|this| Self {
            device: device.clone(),
            engine: device.engine(),
            key,
            block,
            memory,
            graphs: AtomicUsize::new(0),
            read: Bypassed::default(),
            written: Bypassed::default(),
            terms,
            is_exposed: AtomicBool::new(false),
            this: this.clone(),
            owner: Mutex::new(owner),
        });
        slot(key).store(Arc::as_ptr(&allocation).cast_mut(), Ordering::Release);
        allocation
    }

    /// # Safety
    /// The allocation with this key lives for `'a`.
    #[inline]
    pub unsafe fn find<'a>(key: usize) -> &'a Self {
        // SAFETY: a live allocation's slot points at it.
        unsafe { &*slot(key).load(Ordering::Acquire) }
    }

    pub fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("an allocation is borrowed only from one of its owners")
    }

    /// `None` if there are no bytes.
    #[inline]
    pub fn region(&self, offset: usize, bytes: usize) -> Option<Region> {
        let span = Span { block: self.block, start: offset, end: offset + bytes };
        (bytes != 0).then(|| Region { span, start: self.memory.start.plus(offset) })
    }

    /// Notes that the program has the address. On the CPU, no work on the memory then outlives its call.
    #[inline]
    pub fn expose(&self) {
        if !self.engine.is_asynchronous && self.memory.bytes != 0 && !self.is_exposed.load(Ordering::Acquire) {
            self.engine.expose(self.block);
            self.is_exposed.store(true, Ordering::Release);
        }
    }

    pub fn is_in_a_graph(&self) -> bool {
        self.graphs.load(Ordering::Acquire) != 0
    }

    /// Holds off replays, if a graph has this memory. A conflicting graph cannot be recorded during the caller's borrow.
    pub fn hold_replays(&self) -> Option<RwLockReadGuard<'static, ()>> {
        self.is_in_a_graph().then(|| self.engine.replays.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Fails unless the memory is on `engine`'s device.
    #[inline]
    pub fn expect_on(&self, engine: &Engine, what: &str) -> Result<()> {
        if self.engine == engine { Ok(()) } else { Err(self.elsewhere(what)) }
    }

    #[cold]
    pub fn elsewhere(&self, what: impl std::fmt::Display) -> Error {
        let home = &self.engine.name;
        Error::invalid(format_args!("{what} is on another device, {home}; `to_device` moves it"))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        return_key(self.key);
        match self.memory.kind {
            _ if self.memory.bytes == 0 => {}
            MemoryKind::Device | MemoryKind::Pinned => self.engine.release(self.block),
            MemoryKind::Foreign => {
                if self.engine.disown(self.block).is_err() {
                    // The device may still be using the memory, so it must not be freed.
                    std::mem::forget(lock(&self.owner).take());
                }
            }
        }
    }
}

#[inline]
fn slot(key: usize) -> &'static AtomicPtr<Allocation> {
    &TABLE[key / PAGE].get_or_init(|| (0..PAGE).map(|_| AtomicPtr::default()).collect())[key % PAGE]
}

fn take_key() -> Result<usize> {
    let (highest, returned) = &mut *lock(&FREE_KEYS);
    if let Some(key) = returned.pop() {
        return Ok(key);
    }
    if *highest + 1 == KEYS {
        let message = format_args!("{highest} buffers are alive, which is the limit");
        return Err(Error::new(ErrorKind::OutOfMemory, message));
    }
    *highest += 1;
    Ok(*highest)
}

fn return_key(key: usize) {
    lock(&FREE_KEYS).1.push(key);
}
