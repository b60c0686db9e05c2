//! Barriers in shared memory that count bytes as well as threads.

use crate::Shared;
use core::marker::PhantomData;

mod op {
    operations! {
        unsafe fn mbarrier_init(at: *mut u64, count: u32);
        unsafe fn mbarrier_arrive(at: *mut u64);
        unsafe fn mbarrier_arrive_at(at: *mut u64, rank: u32);
        unsafe fn mbarrier_expect(at: *mut u64, bytes: u32);
        unsafe fn mbarrier_try_wait(at: *mut u64, parity: u32) -> u32;
    }
}

/// An `mbarrier`. A phase ends when its arrivals and its expected bytes are all in, and the next then starts.
#[derive(Clone, Copy, Debug)]
pub struct Barrier<'a> {
    pub(super) at: *mut u64,
    launch: PhantomData<&'a ()>,
}

impl<'a> Barrier<'a> {
    /// The barrier that lives in element `index` of `words`. It panics if that is out of bounds.
    #[track_caller]
    pub fn at(words: Shared<'a, u64>, index: usize) -> Self {
        Self { at: words.element(index), launch: PhantomData }
    }

    /// Starts phase 0, with `arrivals` arrivals to each phase.
    ///
    /// # Safety
    /// One thread calls it, once, and `arrivals` is from 1 to 2²⁰ − 1. [`fence_async`](super::fence_async) and a block
    /// barrier follow before any other use, and nothing else touches the word from then on.
    pub unsafe fn init(self, arrivals: usize) {
        // SAFETY: the caller's promise.
        unsafe { op::mbarrier_init(self.at, arrivals as u32) }
    }

    /// Arrives, and releases this thread's earlier accesses to those who wait.
    ///
    /// # Safety
    /// The barrier is initialised, and its phase still lacks an arrival.
    pub unsafe fn arrive(self) {
        // SAFETY: the caller's promise.
        unsafe { op::mbarrier_arrive(self.at) }
    }

    /// Arrives at the same barrier in block `rank` of the cluster. That shows none of this thread's writes to the other
    /// block, so it suits telling that a tile has been read.
    ///
    /// # Safety
    /// As for [`Self::arrive`], of that block's barrier. A [cluster barrier](crate::gpu::cluster::barrier) has followed
    /// its start, and the block does not end before this has arrived.
    pub unsafe fn arrive_at(self, rank: usize) {
        // SAFETY: the caller's promise.
        unsafe { op::mbarrier_arrive_at(self.at, rank as u32) }
    }

    /// Arrives, and makes the phase wait for `bytes` more bytes of tensor copies.
    ///
    /// # Safety
    /// As for [`Self::arrive`], and the phase expects fewer than 2²⁰ bytes.
    pub unsafe fn arrive_expecting(self, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { op::mbarrier_expect(self.at, bytes as u32) }
    }

    /// Waits for the end of phase `phase`, of which only the parity counts. So on a new barrier an odd one has ended.
    ///
    /// # Safety
    /// The barrier is initialised, and is in that phase or the next.
    pub unsafe fn wait(self, phase: usize) {
        // SAFETY: the caller's promise.
        while unsafe { op::mbarrier_try_wait(self.at, phase as u32 & 1) } == 0 {}
    }
}
