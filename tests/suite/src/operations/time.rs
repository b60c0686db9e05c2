//! The clock, and sleeping.

use choir_rt::Result;
use choir_rt::prelude::*;

#[kernel]
fn ticks(nanoseconds: u32, y: Out<u64>) {
    for (_, y) in y {
        let start = gpu::clock();
        gpu::prefetch(core::ptr::null::<u32>());
        while gpu::clock() == start {
            gpu::nanosleep(nanoseconds);
        }
        *y = gpu::clock().wrapping_sub(start);
    }
}

#[test]
fn the_clock_rises_while_a_thread_sleeps() -> Result<()> {
    let dev = crate::device();
    for nanoseconds in [0, 500, u32::MAX] {
        let mut y = dev.zeros(70)?;
        include_kernel!(ticks).launch(&dev, nanoseconds, &mut y)?;
        assert!(y.to_vec()?.iter().all(|ticks| (1..1 << 63).contains(ticks)));
    }
    Ok(())
}
