//! Shares a range of work between the calling thread and rayon's pool.
//!
//! The caller works too, and waits only for ranges that a helper has begun. So it starts without a hand-off, and
//! finishes even if the pool is busy. Unlike `rayon::join` it runs no foreign job while it waits, which could need a
//! lock that the caller holds.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// The last ranges are short, so their end is usually nearer than a sleep and a wake-up.
const SPIN: Duration = Duration::from_micros(50);

type RangeWork<'a> = dyn Fn(Range<u64>) + Sync + 'a;

struct SharedRange {
    /// It dangles once `unfinished` is zero.
    work: *const RangeWork<'static>,
    next: AtomicU64,
    end: u64,
    unfinished: AtomicU64,
    threads: u64,
    shortest: u64,
    caller: Thread,
}

// SAFETY: `work` is `Sync`, and is called only while its owner waits in `share`.
unsafe impl Send for SharedRange {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedRange {}

impl SharedRange {
    /// A share of what is left: long ranges first for little overhead, short ones last for balance.
    fn claim(&self) -> Option<Range<u64>> {
        let after =
            |first: u64| first + ((self.end - first) / (4 * self.threads)).max(self.shortest).min(self.end - first);
        let advance = |first| (first < self.end).then(|| after(first));
        self.next.try_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok().map(|first| first..after(first))
    }

    /// Works until every range is claimed, and tells whether this thread finished the last.
    fn work(&self) -> bool {
        let mut done = 0;
        while let Some(range) = self.claim() {
            done += range.end - range.start;
            // SAFETY: `share` does not return while a claimed range is unfinished.
            unsafe { (*self.work)(range) };
        }
        done > 0 && self.unfinished.fetch_sub(done, Ordering::AcqRel) == done
    }
}

/// Calls `work` on disjoint ranges that cover `all`, from many threads. `work` must not unwind.
pub(super) fn share(all: Range<u64>, work: &RangeWork<'_>) {
    let length = all.end - all.start;
    let threads = length.min(count() as u64);
    match threads {
        0 => return,
        1 => return work(all),
        _ => {}
    }
    let job = Arc::new(SharedRange {
        // SAFETY: only the lifetime changes; see `SharedRange::work`.
        work: unsafe { std::mem::transmute::<*const RangeWork<'_>, *const RangeWork<'static>>(work) },
        next: AtomicU64::new(all.start),
        end: all.end,
        unfinished: AtomicU64::new(length),
        threads,
        shortest: (length / (64 * threads)).max(1),
        caller: std::thread::current(),
    });
    for _ in 1..threads {
        let job = Arc::clone(&job);
        spawn(move || {
            if job.work() {
                job.caller.unpark();
            }
        });
    }
    job.work();
    let waiting = Instant::now();
    while job.unfinished.load(Ordering::Acquire) != 0 {
        if waiting.elapsed() < SPIN { std::hint::spin_loop() } else { std::thread::park() }
    }
}

#[cfg(not(choir_device))]
pub(crate) use rayon::{current_num_threads as count, spawn};

/// Whether this thread is one of a rayon pool's.
pub(crate) fn is_in_a_pool() -> bool {
    #[cfg(not(choir_device))]
    return rayon::current_thread_index().is_some();
    #[cfg(choir_device)]
    false
}

/// Host code is only type-checked in the device pass, which is quicker without rayon.
#[cfg(choir_device)]
pub(crate) fn count() -> usize {
    1
}

#[cfg(choir_device)]
fn spawn(job: impl FnOnce()) {
    job();
}
