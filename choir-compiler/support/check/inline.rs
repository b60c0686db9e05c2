//! The tests that stand in a kernel's own code, for an access whose cells have seen only what is long past, or the
//! thread's own work. With their constants folded they are some ten instructions.
//!
//! They leave old stamps where they are. A cell's second access is past whenever its first is.

use super::accesses::{quiet_mark, visit};
use super::watch::{CHUNK_SHIFT, Header, Object, flag, kind, known};
use core::ptr::with_exposed_provenance;
use core::sync::atomic::{AtomicU32, Ordering};

/// Whether a plain read of shared memory would change nothing. The shifts are constants.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_is_quiet(
    header: *mut Header,
    _thread: u32,
    index: u32,
    address: usize,
    bytes: usize,
    label: u32,
    shift: u32,
    quiet_shift: u32,
) -> u32 {
    unsafe {
        let header = &*header;
        let mut is_quiet = label & flag::IS_WITHIN != 0 || (*header.objects.add(index as usize)).holds(address, bytes);
        let mut offset = 0;
        while is_quiet && offset < bytes {
            is_quiet = *quiet_mark(header.quiet, address + offset, quiet_shift) == header.interval;
            offset += 1 << shift;
        }
        is_quiet.into()
    }
}

/// For a plain read or write of a few cells. The arguments from `shift` on are constants.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_inline(
    header: *mut Header,
    thread: u32,
    index: u32,
    address: usize,
    bytes: usize,
    label: u32,
    low: u64,
    high: u64,
    shift: u32,
    quiet_shift: u32,
    thread_shift: u32,
    facts: u32,
) -> u32 {
    unsafe {
        let test = Test {
            header,
            object: (*header).objects.add(index as usize),
            label,
            shift,
            quiet_shift,
            thread_shift,
            facts,
        };
        let is_within = label & flag::IS_WITHIN != 0 || (*test.object).holds(address, bytes);
        let is_settled = is_within && test.all(thread, address, bytes);
        u32::from(is_settled || otherwise((*header).watch, thread, index, address, bytes, label, low, high))
    }
}

#[inline(never)]
#[cold]
unsafe fn otherwise(
    watch: *mut super::watch::Watch,
    thread: u32,
    index: u32,
    address: usize,
    bytes: usize,
    label: u32,
    low: u64,
    high: u64,
) -> bool {
    unsafe { visit(watch, thread, index, address, bytes, label, low, high) }
}

#[derive(Clone, Copy)]
struct Test {
    header: *mut Header,
    object: *const Object,
    label: u32,
    shift: u32,
    quiet_shift: u32,
    thread_shift: u32,
    facts: u32,
}

impl Test {
    #[inline(always)]
    fn knows(self, fact: u32) -> bool {
        self.facts & fact != 0
    }

    #[inline(always)]
    unsafe fn all(self, thread: u32, address: usize, bytes: usize) -> bool {
        unsafe {
            if !self.knows(known::IS_ALONE) {
                if !(*self.object).is_tracked {
                    return true;
                } else if (*self.object).shift != self.shift {
                    return false;
                }
            }
            let mut offset = 0;
            while offset < bytes {
                if !self.stamp(thread, address + offset) {
                    return false;
                }
                offset += 1 << self.shift;
            }
            true
        }
    }

    #[inline(always)]
    unsafe fn stamp(self, thread: u32, address: usize) -> bool {
        unsafe {
            let (header, is_shared, cell) = (&*self.header, self.knows(known::IS_SHARED), address >> self.shift);
            let mut time = header.floor;
            if !self.knows(known::TIMES_ARE_THE_BLOCKS) {
                time = time.max((*header.lanes.add(thread as usize)).time);
            }
            let stamp =
                time | header.identity | u64::from(thread) << self.thread_shift | u64::from(self.label & flag::NONE);
            let is_narrow = !self.knows(known::IS_WIDE) && (*self.object).is_narrow;
            let object = Object { is_narrow, ..*self.object };
            if !is_shared {
                let owner = with_exposed_provenance::<AtomicU32>(object.owners).wrapping_add(cell >> CHUNK_SHIFT);
                if (*owner).load(Ordering::Relaxed) != header.owner {
                    return false;
                }
            }
            let horizon = if is_shared { header.shared_horizon } else { header.settled };
            let is_own = |other: u64| (other ^ stamp) >> self.thread_shift == 0;
            let is_plain = |other: u64| other <= horizon || is_own(other);
            let written = object.get(0, cell);
            if !is_plain(written) {
                return false;
            }
            if kind::of(self.label.into()) == kind::WRITE {
                let is_read = if self.knows(known::IS_ALONE) { self.knows(known::IS_READ) } else { object.is_read };
                let first = if is_read { object.get(1, cell) } else { 0 };
                if first > horizon && !(is_own(first) && is_plain(object.get(2, cell))) {
                    return false;
                }
                object.set(0, cell, stamp);
                return true;
            }
            if is_shared && written == 0 {
                return false;
            }
            let first = object.get(1, cell);
            if first <= horizon {
                object.set(1, cell, stamp);
                return true;
            } else if kind::of(first) != kind::READ || object.get(2, cell) > horizon {
                return false;
            } else if is_own(first) {
                return true;
            }
            object.set(2, cell, stamp);
            if is_shared && !object.is_exact && (first ^ stamp) & header.warp_mask != 0 {
                *quiet_mark(header.quiet, address, self.quiet_shift) = header.interval;
            }
            true
        }
    }
}
