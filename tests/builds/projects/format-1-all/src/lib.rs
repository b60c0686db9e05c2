use choir_rt::layout::Grid;
use choir_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
pub enum Shade {
    Flat(u8),
    Ramp { is_down: bool },
}

#[kernel]
pub fn shade(shade: Shade, image: Out<u8, Grid>) {
    for ((y, x), pixel) in image {
        *pixel = match shade {
            Shade::Flat(level) => level,
            Shade::Ramp { is_down } => (if is_down { y } else { x }) as u8,
        };
    }
}

/// Its threads part, so the CPU's code has the scheduler in it.
#[kernel(block = 4)]
pub fn count(rounds: &[u32], totals: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    for _ in 0..rounds[t] {
        totals.fetch_add(t, gpu::warp::sum(1u32));
    }
}
