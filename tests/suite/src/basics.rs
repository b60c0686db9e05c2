//! The first kernels that anyone writes.

use crate::device;
use choir_rt::prelude::*;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

#[kernel(block = 256)]
pub fn block_sums(x: &[f32], sums: Scatter<f32>) {
    let tile = shared!([f32; 256]);
    let t = gpu::thread_idx().x;
    tile.store(t, x.get(gpu::global_idx().x).copied().unwrap_or(0.0));
    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
        gpu::barrier();
        if t < step {
            tile.store(t, tile.load(t) + tile.load(t + step));
        }
    }
    if t == 0 {
        sums.store(gpu::block_idx().x, tile.load(0));
    }
}

#[test]
fn saxpy_at_every_length_and_alignment() {
    let dev = device();
    let all: Vec<f32> = (0..5000).map(|i| i as f32).collect();
    let x = dev.upload(&all).unwrap();
    for (start, len) in
        [(0, 0), (0, 1), (0, 3), (0, 1023), (0, 1024), (0, 1025), (0, 4099), (1, 4099), (4, 2048), (3, 7)]
    {
        let mut y = dev.filled(5000, 1.0f32).unwrap();
        let (input, output) = (x.slice(start..start + len).unwrap(), y.slice_mut(start..start + len).unwrap());
        include_kernel!(saxpy).launch(&dev, 2.0, input, output).unwrap();
        let expected: Vec<f32> =
            (0..5000).map(|i| if (start..start + len).contains(&i) { 1.0 + 2.0 * all[i] } else { 1.0 }).collect();
        assert_eq!(y.to_vec().unwrap(), expected, "{len} elements from {start}");
    }
}

#[test]
fn block_sums_with_a_short_last_block() {
    let dev = device();
    let values: Vec<f32> = (0..1000).map(|i| (i % 17) as f32).collect();
    let mut sums = dev.zeros::<f32>(4).unwrap();
    include_kernel!(block_sums).grid(4).launch(&dev, &dev.upload(&values).unwrap(), &mut sums).unwrap();
    assert_eq!(sums.to_vec().unwrap(), values.chunks(256).map(|chunk| chunk.iter().sum()).collect::<Vec<f32>>());
}
