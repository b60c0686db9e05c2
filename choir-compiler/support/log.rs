//! Room in the log that a launch prints into. `choir_abi::print` describes it.

use core::sync::atomic::{AtomicUsize, Ordering};

/// Starts a record, and gives the place for its `words` words, or null if `room` words do not hold it.
///
/// # Safety
/// `counts` is a log's header, and the room for its records follows.
#[unsafe(no_mangle)]
unsafe extern "C" fn __choir_reserve_record(counts: *mut [AtomicUsize; 2], room: usize, words: usize) -> *mut usize {
    // SAFETY: the caller's promise. No other thread is given these words.
    unsafe {
        let [used, dropped] = &*counts;
        // A bounded step keeps the count from wrapping round.
        let start = used.fetch_add(words.min(room) + 1, Ordering::Relaxed);
        if words >= room.saturating_sub(start) {
            dropped.fetch_add(1, Ordering::Relaxed);
            return core::ptr::null_mut();
        }
        let record = counts.add(1).cast::<usize>().add(start);
        record.write(words);
        record.add(1)
    }
}
