//! A warm launch allocates nothing.

use choir_rt::prelude::*;
use choir_rt::{Backend, Queue, Result};
use choir_runtime_tests::{add, mix};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// The CPU's live device memory, told apart by its alignment.
pub static CPU_BLOCKS: AtomicIsize = AtomicIsize::new(0);

/// All that the program has allocated, apart from a driver's own memory.
pub static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, Ordering::Relaxed);
        CPU_BLOCKS.fetch_add((layout.align() == 256).into(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        CPU_BLOCKS.fetch_sub((layout.align() == 256).into(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn a_warm_launch_allocates_nothing() -> Result<()> {
    // Other tests' streams and timings would be mixed in with this one's.
    crate::support::alone(&[], || {
        let dev = Device::best()?;
        let (streams, one, mut y) = ([dev.stream()?, dev.stream()?], dev.upload(&[1])?, dev.zeros(8)?);
        let x = dev.zeros(8)?;
        // On the CPU, a stream keeps a copy of each launch for its thread.
        let queues: [&dyn Queue; 2] =
            if dev.backend() == Backend::Cpu { [&dev, &dev] } else { [&streams[0], &streams[1]] };
        let mut launch = |count: usize| {
            // Enough to go round a stream's fault records, first in one stream and then in two by turns.
            for i in 0..count {
                include_kernel!(mix).block(2).launch(queues[0], 0, &x, y.slice_mut(..4)?)?;
                include_kernel!(add).block(2).launch(queues[i * 2 / count], &one, y.slice_mut(4..)?)?;
            }
            Result::<usize>::Ok(ALLOCATIONS.get())
        };
        assert_eq!(launch(2)?, launch(3000)?);
        assert_eq!(y.to_vec()?, [0, 0, 0, 0, 3002, 3002, 3002, 3002]);
        Ok(())
    })
}
