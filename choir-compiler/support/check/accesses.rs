//! The tests in front of an access. Each gives 1 if the thread may go on.

use super::watch::{Access, Header, Object, Watch, kind};
use core::ptr::with_exposed_provenance_mut;

/// For an object that threads cannot race on.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_bounds(
    header: *mut Header,
    thread: u32,
    object: u32,
    address: usize,
    bytes: usize,
    label: u32,
) -> u32 {
    unsafe {
        if (*(*header).objects.add(object as usize)).holds(address, bytes) {
            return 1;
        }
        ask((*header).watch, thread, object, address, bytes, label, 0, 0);
        0
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_access(
    header: *mut Header,
    thread: u32,
    object: u32,
    address: usize,
    bytes: usize,
    label: u32,
    low: u64,
    high: u64,
) -> u32 {
    unsafe { u32::from(visit_apart((*header).watch, thread, object, address, bytes, label, low, high)) }
}

/// For an address that is derived from `root`, whose object the compiler does not know.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_check_anywhere(
    header: *mut Header,
    thread: u32,
    root: usize,
    address: usize,
    bytes: usize,
    label: u32,
    low: u64,
    high: u64,
) -> u32 {
    unsafe {
        let watch = (*header).watch;
        let object = find(watch, root, address, bytes);
        u32::from(object == NOWHERE || visit_apart(watch, thread, object, address, bytes, label, low, high))
    }
}

/// Local memory, a constant, or memory that is no argument.
const NOWHERE: u32 = u32::MAX;

#[inline(never)]
unsafe fn find(watch: *mut Watch, root: usize, address: usize, bytes: usize) -> u32 {
    let mut blamed = NOWHERE;
    for index in 0..unsafe { (*watch).object_count } {
        let object = unsafe { object_of(watch, index) };
        let offset = root.wrapping_sub(object.start);
        // An iterator may hold the end of an object, which may be the start of another.
        if offset <= object.bytes && object.holds(address, bytes) {
            return index;
        } else if offset < object.bytes {
            blamed = index;
        }
    }
    blamed
}

#[inline(always)]
unsafe fn object_of<'a>(watch: *mut Watch, object: u32) -> &'a Object {
    unsafe { &*(*watch).objects.add(object as usize) }
}

#[inline(always)]
pub(super) fn quiet_mark(plane: usize, address: usize, shift: u32) -> *mut u32 {
    // The address is a cell's first, so for cells of four bytes this is one addition.
    with_exposed_provenance_mut(plane.wrapping_add(if shift <= 2 {
        address << (2 - shift)
    } else {
        address >> (shift - 2)
    }))
}

#[inline(never)]
unsafe fn visit_apart(
    watch: *mut Watch,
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

#[inline(always)]
pub(super) unsafe fn visit(
    watch: *mut Watch,
    thread: u32,
    index: u32,
    address: usize,
    bytes: usize,
    label: u32,
    low: u64,
    high: u64,
) -> bool {
    unsafe {
        let (object, kind) = (object_of(watch, index), kind::of(label.into()));
        let is_settled = object.holds(address, bytes)
            && match kind {
                _ if !object.is_tracked => !(object.is_read_only && kind::writes(kind)),
                kind::WRITE => write(&mut *watch, thread, object, address, bytes, label),
                kind::COPY => false,
                _ => {
                    (kind == kind::READ || !object.carries_news)
                        && share(&mut *watch, thread, object, address, bytes, label)
                }
            };
        is_settled || ask(watch, thread, index, address, bytes, label, low, high)
    }
}

#[inline(never)]
#[cold]
unsafe fn ask(
    watch: *mut Watch,
    thread: u32,
    object: u32,
    address: usize,
    bytes: usize,
    label: u32,
    low: u64,
    high: u64,
) -> bool {
    unsafe { ((*watch).on_access)(watch, &Access { thread, object, label, address, bytes, value: [low, high] }) }
}

/// Stamps a write, if all that the cells have seen is plainly before it.
#[inline(always)]
unsafe fn write(watch: &mut Watch, thread: u32, object: &Object, address: usize, bytes: usize, label: u32) -> bool {
    unsafe {
        let lane = &*watch.lane(thread);
        let stamp = watch.stamp(thread, lane, label);
        for cell in object.cells(address, bytes) {
            if !watch.try_own(object, cell) || !watch.orders(object.get(0, cell), stamp, lane) {
                return false;
            }
            if object.is_read && object.get(1, cell) != 0 {
                let second = object.get(2, cell);
                if !watch.orders(object.get(1, cell), stamp, lane) || !watch.orders(second, stamp, lane) {
                    return false;
                }
                object.set(1, cell, 0);
                if second != 0 {
                    object.set(2, cell, 0);
                }
            }
            object.set(0, cell, stamp);
        }
        true
    }
}

/// Stamps a read or an atomic, if the cells' last writes are plainly before it and all since then is of its own kind.
#[inline(always)]
unsafe fn share(watch: &mut Watch, thread: u32, object: &Object, address: usize, bytes: usize, label: u32) -> bool {
    unsafe {
        let lane = &*watch.lane(thread);
        let (stamp, own) = (watch.stamp(thread, lane, label), kind::of(label.into()));
        let horizon = watch.horizon(object.is_shared);
        for cell in object.cells(address, bytes) {
            if !watch.try_own(object, cell) {
                return false;
            }
            let written = object.get(0, cell);
            if !watch.orders(written, stamp, lane) || (written == 0 && object.is_shared) {
                return false;
            }
            let first = object.get(1, cell);
            if first == 0 {
                object.set(1, cell, stamp);
                continue;
            }
            let second = object.get(2, cell);
            let is_past = |other: u64| other == 0 || other < horizon;
            let is_alike = |other: u64| {
                kind::of(other) == own && (own < kind::BLOCK_READ || (other ^ stamp) & watch.block_mask == 0)
            };
            if !(is_past(first) || is_alike(first)) || !(is_past(second) || is_alike(second)) {
                return false;
            }
            if is_past(first) || watch.orders(first, stamp, lane) {
                object.set(1, cell, stamp);
                continue;
            }
            let distance = watch.distance(first, stamp);
            if is_past(second) || watch.orders(second, stamp, lane) {
                object.set(2, cell, stamp);
            } else if object.is_exact {
                return false;
            } else if distance > watch.distance(first, second) {
                object.set(2, cell, stamp);
            }
            if object.is_shared && !object.is_exact && own == kind::READ && distance == 2 {
                *quiet_mark(watch.quiet, cell << object.shift, watch.quiet_shift) = watch.interval;
            }
        }
        true
    }
}
