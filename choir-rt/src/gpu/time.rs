//! The clock, and sleeping.

mod op {
    operations! {
        safe fn clock() -> u64;
        safe fn sleep(nanoseconds: u32);
    }
}

/// A counter that rises with time. Only the difference between two readings of one thread means anything.
///
/// It counts the multiprocessor's cycles on NVIDIA, and runs at a fixed rate on AMD and on the CPU.
pub fn clock() -> u64 {
    op::clock()
}

/// Lets other threads run for about that long, and for a millisecond at most. It may return sooner.
///
/// It is for a loop that waits, and includes [`spin_loop`](core::hint::spin_loop). On the CPU, where one worker runs a
/// block's threads in turn, that is all it does.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn wait_for(flag: Scatter<u32>) {
///     while flag.atomic_load(0) == 0 {
///         gpu::nanosleep(200);
///     }
/// }
/// ```
pub fn nanosleep(nanoseconds: u32) {
    op::sleep(nanoseconds);
    core::hint::spin_loop();
}
