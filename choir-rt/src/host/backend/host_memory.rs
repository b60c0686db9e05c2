//! Allocation, copies and fills in host memory.

use super::ALIGNMENT;
use super::workers::share;
use crate::host::{Error, ErrorKind, Result};
use std::alloc::Layout;
use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut as pointer};

/// One core cannot fill the memory bus, or take page faults as fast as several. Work is shared in pieces of this size.
const PIECE: usize = 1 << 20;
/// A fill repeats at most this much at a time, so that its source stays in the cache.
const LONGEST_PATTERN: usize = 16 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// A buffer that starts on a huge page can have them from its first byte.
fn alignment(bytes: usize) -> usize {
    if cfg!(target_os = "linux") && bytes >= HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT }
}

/// `bytes` is not zero.
pub(crate) fn allocate(bytes: usize) -> Result<*mut u8> {
    // SAFETY: the size is not zero.
    let memory =
        Layout::from_size_align(bytes, alignment(bytes)).ok().map(|layout| unsafe { std::alloc::alloc(layout) });
    let memory = memory.filter(|memory| !memory.is_null());
    let memory = memory.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "out of memory"))?;
    #[cfg(target_os = "linux")]
    prefer_huge_pages(memory, bytes);
    Ok(memory)
}

/// Large buffers are first touched, and then streamed through, much faster in huge pages. Linux may decline.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(memory: *mut u8, bytes: usize) {
    const MADV_HUGEPAGE: i32 = 14;
    unsafe extern "C" {
        fn madvise(address: *mut std::ffi::c_void, length: usize, advice: i32) -> i32;
    }
    let whole = bytes / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range lies within the allocation, and the advice does not change its contents.
        unsafe { madvise(memory.cast(), whole, MADV_HUGEPAGE) };
    }
}

/// # Safety
/// The memory came from [`allocate`] with this size, and nothing uses it any more.
pub(crate) unsafe fn free(memory: *mut u8, bytes: usize) {
    // SAFETY: the layout is the one that `allocate` checked.
    unsafe { std::alloc::dealloc(memory, Layout::from_size_align_unchecked(bytes, alignment(bytes))) }
}

/// Calls `work` with the offset and the length of parts that cover `bytes`. Each starts at a multiple of `unit`.
fn in_parts(bytes: usize, unit: usize, work: impl Fn(usize, usize) + Sync) {
    let piece = PIECE.next_multiple_of(unit);
    if bytes <= piece {
        return work(0, bytes);
    }
    share(0..bytes.div_ceil(piece) as u64, &|pieces| {
        let start = pieces.start as usize * piece;
        work(start, bytes.min(pieces.end as usize * piece) - start);
    });
}

/// # Safety
/// As for [`copy_nonoverlapping`].
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, bytes: usize) {
    let (to, from) = (to.expose_provenance(), from.expose_provenance());
    // SAFETY: the parts lie within the caller's ranges, and do not overlap.
    in_parts(bytes, 1, |at, length| unsafe { copy_nonoverlapping(pointer::<u8>(from + at), pointer(to + at), length) });
}

/// # Safety
/// The range is valid for writes, and holds a whole number of patterns, at least one.
pub(crate) unsafe fn fill(to: *mut u8, pattern: &[u8], bytes: usize) {
    let to = to.expose_provenance();
    // SAFETY: each part is a whole number of patterns within the caller's range, and no two overlap.
    in_parts(bytes, pattern.len(), |at, length| unsafe {
        let part = pointer::<u8>(to + at);
        if let [byte] = pattern {
            return part.write_bytes(*byte, length);
        }
        copy_nonoverlapping(pattern.as_ptr(), part, pattern.len());
        let longest = LONGEST_PATTERN.next_multiple_of(pattern.len());
        let mut done = pattern.len();
        while done < length {
            let more = done.min(longest).min(length - done);
            copy_nonoverlapping(part, part.add(done), more);
            done += more;
        }
    });
}
