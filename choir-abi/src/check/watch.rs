// What checked code and the runtime share while a block runs. The compiler's support library includes this file, so
// it uses only `core`.
//
// An access leaves a *stamp* in each cell of memory that it touches. From the top bits down, that has a time, the
// block, the thread, the site and the kind. A thread's time moves on when it synchronises. Times are kept shifted as
// they are in a stamp, so that a stamp can be compared with one.

use core::ops::Range;
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use core::sync::atomic::{AtomicU32, Ordering};

/// What an access is. It is the lowest bits of a stamp and of a label.
pub mod kind {
    pub const WRITE: u32 = 0;
    /// An asynchronous copy that is under way. It comes before nothing, so its stamp has the latest time of all.
    pub const COPY: u32 = 1;
    /// A write whose value another thread has written too.
    pub const ECHO: u32 = 2;
    pub const READ: u32 = 3;
    pub const ATOMIC_READ: u32 = 4;
    pub const ATOMIC_WRITE: u32 = 5;
    /// These two are atomic only within a block.
    pub const BLOCK_READ: u32 = 6;
    pub const BLOCK_WRITE: u32 = 7;
    pub const COUNT: u32 = 8;
    pub const BITS: u32 = 3;

    #[inline(always)]
    pub const fn of(stamp: u64) -> u32 {
        stamp as u32 & (COUNT - 1)
    }

    pub const fn is_atomic(kind: u32) -> bool {
        kind >= ATOMIC_READ
    }

    pub const fn writes(kind: u32) -> bool {
        !matches!(kind, READ | ATOMIC_READ | BLOCK_READ)
    }
}

/// A label is an access's site and kind, as in a stamp, and these flags.
pub mod flag {
    /// The language has checked the bounds.
    pub const IS_WITHIN: u32 = 1 << 27;
    /// The access tells what it writes.
    pub const HAS_VALUE: u32 = 1 << 28;
    /// It is an atomic store, and no update.
    pub const REPLACES: u32 = 1 << 29;
    /// What it does depends on the old value.
    pub const READS: u32 = 1 << 30;
    /// The thread uses what an atomic gives it.
    pub const OBSERVES: u32 = 1 << 31;
    pub const NONE: u32 = IS_WITHIN - 1;
}

/// What checked code tells the runtime of, beside accesses. Each comes with a site and a number.
pub mod event {
    /// The number has the bits below.
    pub const FENCE: u32 = 0;
    pub const ACQUIRES: u64 = 1;
    pub const RELEASES: u64 = 2;
    pub const SPANS_BLOCKS: u64 = 4;

    pub const COMMIT_COPIES: u32 = 1;
    /// The number of groups that may stay under way.
    pub const WAIT_FOR_COPIES: u32 = 2;
    pub const ARRIVE_IN_CLUSTER: u32 = 3;
    pub const BARRIER: u32 = 4;
    /// The lanes that have synchronised.
    pub const SYNC_LANES: u32 = 5;
    /// A lane that a warp operation lacks.
    pub const ABSENT_LANE: u32 = 6;
    /// The [`super::Lane::offered`] of a value that is stored.
    pub const STRAY_VALUE: u32 = 7;
    /// The address of a [`super::Deadlock`].
    pub const DEADLOCK: u32 = 8;
}

/// What the compiler knows of an access that it tests in place.
pub mod known {
    pub const IS_SHARED: u32 = 1;
    /// Its stamps have 64 bits.
    pub const IS_WIDE: u32 = 2;
    /// Only barriers move a thread's time on.
    pub const TIMES_ARE_THE_BLOCKS: u32 = 4;
    /// Its object overlaps no other, so it is tracked just as the kernel's own use of it asks.
    pub const IS_ALONE: u32 = 8;
    /// If so, whether it has all its planes.
    pub const IS_READ: u32 = 16;
}

/// In place of a cell's last write: the runtime has the cell's stamps. It looks like a copy, so no quick test passes.
pub const SPILLED: u64 = !(kind::COUNT as u64 - 1) | kind::COPY as u64;
/// In place of a cell's last write: only atomics have written it. No stamp has site zero.
pub const INITIALISED: u64 = kind::ECHO as u64;
/// A block owns so many cells of a buffer at a time, as a power of two.
pub const CHUNK_SHIFT: u32 = 6;
const MOST_OWNED: usize = 64;

/// The start of a checked block's scratch memory.
#[repr(C)]
pub struct Header {
    /// The entry's own.
    pub turn: usize,
    pub watch: *mut Watch,
    /// The block's shared memory, which the runtime provides.
    pub shared: *mut u8,
    /// The runtime's own.
    pub team: *mut (),
    /// The rest are copies of the watch's fields, which can stay in registers.
    pub objects: *const Object,
    pub lanes: *mut Lane,
    pub quiet: usize,
    pub identity: u64,
    pub warp_mask: u64,
    pub floor: u64,
    pub settled: u64,
    pub shared_horizon: u64,
    pub interval: u32,
    pub owner: u32,
}

impl Header {
    /// # Safety
    /// `watch` is valid.
    pub unsafe fn new(watch: *mut Watch, shared: *mut u8, team: *mut ()) -> Self {
        // SAFETY: the caller's promise.
        let own = unsafe { &*watch };
        let Watch { objects, lanes, quiet, identity, warp_mask, floor, settled, interval, owner, .. } = *own;
        let shared_horizon = own.horizon(true);
        Self {
            turn: 0,
            watch,
            shared,
            team,
            objects,
            lanes,
            quiet,
            identity,
            warp_mask,
            floor,
            settled,
            shared_horizon,
            interval,
            owner,
        }
    }
}

/// A buffer or a shared array, and its stamps.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Object {
    pub start: usize,
    pub bytes: usize,
    /// A cell's number is its address shifted by this.
    pub shift: u32,
    /// Whether it has stamps.
    pub is_tracked: bool,
    pub is_read_only: bool,
    pub is_shared: bool,
    /// Whether its stamps have 32 bits, of which the highest is set only in [`SPILLED`].
    pub is_narrow: bool,
    /// Whether it has all three planes, or only the first.
    pub is_read: bool,
    /// Whether a third reader must be kept too. Where only barriers order threads, the two that are furthest apart
    /// stand for all.
    pub is_exact: bool,
    /// Whether its atomics may pass on what a fence has released.
    pub carries_news: bool,
    /// Where cell zero would be in each plane: the last write, and two later accesses.
    pub planes: [usize; 3],
    /// Likewise for the owner of each chunk. It is zero for shared memory.
    pub owners: usize,
}

impl Object {
    #[inline(always)]
    pub fn holds(&self, address: usize, bytes: usize) -> bool {
        bytes == 0 || address.wrapping_sub(self.start) < self.bytes.saturating_sub(bytes - 1)
    }

    #[inline(always)]
    pub fn cells(&self, address: usize, bytes: usize) -> Range<usize> {
        let first = address >> self.shift;
        first..if bytes == 0 { first } else { ((address + bytes - 1) >> self.shift) + 1 }
    }

    /// # Safety
    /// The object has this plane and this cell, and the caller owns the cell.
    #[inline(always)]
    pub unsafe fn get(&self, plane: usize, cell: usize) -> u64 {
        let plane = with_exposed_provenance::<u64>(self.planes[plane]);
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_narrow { *plane.cast::<i32>().wrapping_add(cell) as u64 } else { *plane.wrapping_add(cell) }
        }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline(always)]
    pub unsafe fn set(&self, plane: usize, cell: usize, stamp: u64) {
        let plane = with_exposed_provenance_mut::<u64>(self.planes[plane]);
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_narrow {
                *plane.cast::<u32>().wrapping_add(cell) = stamp as u32;
            } else {
                *plane.wrapping_add(cell) = stamp;
            }
        }
    }
}

/// One thread's part in its warp. It starts as zeros.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Lane {
    /// The thread's time, unless the block's floor is later.
    pub time: u64,
    /// When the whole warp last synchronised.
    pub synced: u64,
    /// When it last took part in any other warp operation, and with whom. What they read before that is read.
    pub met: u64,
    pub came: u64,
    /// A bit for each warp operation that it has gone past, and where it last did so.
    pub passed: u64,
    pub passed_site: u32,
    /// Of the value that it gives to a shuffle: zero, or the site of a shuffle, times 256, plus the absent lane that
    /// this read.
    pub offered: u32,
    /// That, as it was at the last warp operation.
    pub delivered: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Access {
    pub thread: u32,
    pub object: u32,
    pub label: u32,
    pub address: usize,
    pub bytes: usize,
    /// The bytes that it writes. A longer write repeats them.
    pub value: [u64; 2],
}

/// The scheduler's tables, when no thread can run.
#[repr(C)]
pub struct Deadlock {
    /// For each thread, the number of its stop, or zero if it has finished.
    pub states: *const u32,
    /// The site of each stop, from number one.
    pub sites: *const u32,
}

/// A block that is being checked.
#[repr(C)]
pub struct Watch {
    /// When the block last met at a barrier.
    pub floor: u64,
    /// The latest time of any of its threads.
    pub latest: u64,
    /// When the whole grid last met.
    pub settled: u64,
    pub tick: u64,
    /// The block, as in a stamp.
    pub identity: u64,
    /// The bits in which two stamps agree if they are of one block, of one warp, and of one thread. In a kernel with no
    /// warp operation, each thread is a warp.
    pub block_mask: u64,
    pub warp_mask: u64,
    pub thread_mask: u64,
    pub thread_shift: u32,
    pub threads: u32,
    pub warp_size: u32,
    /// One more than the barriers that it has passed.
    pub interval: u32,
    /// Where address zero would be in a plane of `u32`, for cells of `1 << quiet_shift` bytes of shared memory. A cell
    /// has the interval there if a further read in that interval would change nothing.
    pub quiet: usize,
    pub quiet_shift: u32,
    pub is_strict: bool,
    /// Whether other blocks reach its shared memory.
    pub is_clustered: bool,
    pub follows_fences: bool,
    /// Whether a thread knows something of others that the next barrier must pass on.
    pub has_news: bool,
    /// Whether the times have run out of bits.
    pub is_exhausted: bool,
    pub lanes: *mut Lane,
    pub objects: *const Object,
    pub object_count: u32,
    /// Not zero, and unlike that of any other block which is under way.
    pub owner: u32,
    pub owned: Owned,
    /// For all that the quick tests cannot settle. It tells whether the thread may go on.
    pub on_access: unsafe extern "C" fn(*mut Watch, &Access) -> bool,
    /// It takes the thread, the [`event`], the site and the number.
    pub on_event: unsafe extern "C" fn(*mut Watch, u32, u32, u32, u64),
}

/// The chunks that a block has to itself, so that their stamps need no atomics.
#[repr(C)]
pub struct Owned {
    count: usize,
    owners: [usize; MOST_OWNED],
}

impl Owned {
    pub const NONE: Self = Self { count: 0, owners: [0; MOST_OWNED] };
}

impl Watch {
    /// # Safety
    /// The block has this thread.
    #[inline(always)]
    pub unsafe fn lane<'a>(&self, thread: u32) -> &'a mut Lane {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.lanes.add(thread as usize) }
    }

    #[inline(always)]
    pub fn time(&self, lane: &Lane) -> u64 {
        if lane.time > self.floor { lane.time } else { self.floor }
    }

    #[inline(always)]
    pub fn stamp(&self, thread: u32, lane: &Lane, label: u32) -> u64 {
        self.time(lane) | self.identity | u64::from(thread) << self.thread_shift | u64::from(label & flag::NONE)
    }

    /// The time that follows `time`, for a thread that synchronises.
    #[inline(always)]
    pub fn after(&mut self, time: u64) -> u64 {
        let (next, wraps) = time.overflowing_add(self.tick);
        self.is_exhausted |= wraps;
        if next > self.latest {
            self.latest = next;
        }
        next
    }

    #[inline(always)]
    pub fn pass_barrier(&mut self) {
        self.floor = self.after(self.latest);
        self.interval = self.interval.wrapping_add(1);
    }

    /// Whether barriers, warp operations or the thread's own order put `earlier` before `stamp`, which is `lane`'s.
    #[inline(always)]
    pub fn orders(&self, earlier: u64, stamp: u64, lane: &Lane) -> bool {
        let differing = earlier ^ stamp;
        if earlier & !INITIALISED == 0 {
            true
        } else if kind::of(earlier) == kind::COPY {
            false
        } else if differing & self.block_mask != 0 {
            earlier < self.settled
        } else if earlier < self.floor || differing & self.thread_mask == 0 {
            true
        } else if differing & self.warp_mask != 0 {
            false
        } else {
            let other = (earlier >> self.thread_shift) as u32 & (self.warp_size - 1);
            let has_met = earlier < lane.met && lane.came >> other & 1 != 0;
            earlier < lane.synced || (has_met && kind::of(earlier) == kind::READ)
        }
    }

    /// The time before which no access to shared memory, or to a buffer, can race with any that is to come.
    #[inline(always)]
    pub fn horizon(&self, is_shared: bool) -> u64 {
        if is_shared && !self.is_clustered { self.floor } else { self.settled }
    }

    /// 0 for stamps of one thread, 1 within a warp, 2 within a block, and else 3.
    #[inline(always)]
    pub fn distance(&self, one: u64, other: u64) -> u32 {
        let differs = |mask: u64| u32::from((one ^ other) & mask != 0);
        differs(self.thread_mask) + differs(self.warp_mask) + differs(self.block_mask)
    }

    /// Takes the cell's chunk, unless another block has it. It may give others up.
    ///
    /// # Safety
    /// The object is tracked, and has this cell.
    #[inline(always)]
    pub unsafe fn try_own(&mut self, object: &Object, cell: usize) -> bool {
        if object.owners == 0 {
            return true;
        }
        let address = object.owners.wrapping_add((cell >> CHUNK_SHIFT) * size_of::<AtomicU32>());
        // SAFETY: the caller's promise.
        let owner = unsafe { &*with_exposed_provenance::<AtomicU32>(address) };
        let found = owner.load(Ordering::Relaxed);
        if found != 0 {
            return found == self.owner;
        }
        if owner.compare_exchange(0, self.owner, Ordering::Acquire, Ordering::Relaxed).is_err() {
            return false;
        }
        if self.owned.count == MOST_OWNED {
            self.disown();
        }
        self.owned.owners[self.owned.count] = address;
        self.owned.count += 1;
        true
    }

    #[inline(never)]
    pub fn disown(&mut self) {
        while self.owned.count > 0 {
            self.owned.count -= 1;
            // SAFETY: `try_own` put it there, and the planes last as long as the launch.
            unsafe { &*with_exposed_provenance::<AtomicU32>(self.owned.owners[self.owned.count]) }
                .store(0, Ordering::Release);
        }
    }
}
