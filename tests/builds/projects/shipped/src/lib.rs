use choir_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
pub struct Line {
    pub start: u8,
    pub slope: u32,
}

#[kernel(instances(<u32>, <u64>))]
pub fn draw<T: DeviceCopy + From<u32>>(line: Line, points: Out<T>) {
    for (i, point) in points {
        *point = T::from(u32::from(line.start) + line.slope * i as u32 * if cfg!(feature = "doubled") { 2 } else { 1 });
    }
}

#[kernel(block = 4)]
pub fn reverse(from: &[u32], to: Scatter<u32>) {
    let (tile, t) = (shared!([u32; 4]), gpu::thread_idx().x);
    tile.store(t, from[t]);
    gpu::barrier();
    to.store(t, tile.load(3 - t));
}

/// The device pass of `user` compiles this too.
pub fn scale_pair(dev: &Device, pair: &mut View<f32>) -> choir_rt::Result<()> {
    assert_eq!(pair.len(), 2);
    // SAFETY: each of the two threads has an element.
    unsafe { include_kernel!("kernels/scale.mlir", scale).grid(1).block(2).launch(dev, 1.5, pair) }
}

/// Its weights must reach whichever program calls this.
pub fn check_model(dev: &Device) -> choir_rt::Result<()> {
    let (x, mut y, mut squares) = (dev.upload(&[1.0f32, 2.0])?, dev.zeros(2)?, dev.zeros(2)?);
    // SAFETY: linalg ops stay within their operands.
    unsafe {
        include_kernel!("kernels/model.mlir", main).launch(dev, x.memref([1, 2])?, y.memref_mut([1, 2])?)?;
        include_kernel!("kernels/model.mlir", square).launch(dev, &y, &mut squares)?;
    }
    assert_eq!(squares.to_vec()?, [64.0, 16.0]);
    Ok(())
}
