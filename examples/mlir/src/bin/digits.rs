//! Reads seven-segment displays with a network that PyTorch trained, and torch-mlir exported as `kernels/digits.mlir`.

use choir_rt::prelude::*;

fn main() -> choir_rt::Result<()> {
    let dev = Device::best()?;
    // How bright each segment is: clockwise from the top, and then the middle one.
    let displays: [[f32; 7]; 4] = [
        [0.9, 1.0, 0.8, 1.0, 0.1, 0.0, 0.9],
        [0.1, 0.8, 1.0, 0.0, 0.2, 0.0, 0.1],
        [0.0, 0.9, 0.9, 0.2, 0.0, 1.0, 0.8],
        [1.0, 0.2, 0.8, 0.9, 0.0, 0.9, 1.0],
    ];
    let batch = displays.len();
    let segments = dev.upload(displays.as_flattened())?;
    let mut digits = dev.zeros::<i64>(batch)?;
    let mut chances = dev.zeros::<f32>(batch * 10)?;

    // @main(tensor<?x7xf32>) -> (tensor<?xi64>, tensor<?x10xf32>). Its weights are in this program.
    let read = include_kernel!("kernels/digits.mlir", main);
    // SAFETY: the launch checks the shapes, and this model has no index that comes from data.
    unsafe { read.launch(&dev, segments.memref([batch, 7])?, &mut digits, chances.memref_mut([batch, 10])?) }?;

    let digits = digits.to_vec()?;
    assert_eq!(digits, [3, 1, 4, 5]);
    for (digit, chances) in digits.into_iter().zip(chances.to_vec()?.chunks(10)) {
        println!("{digit}, with a chance of {:.3}, on {}", chances[digit as usize], dev.name());
    }
    Ok(())
}
