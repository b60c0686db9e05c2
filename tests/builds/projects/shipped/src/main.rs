use choir_rt::prelude::*;

fn main() -> choir_rt::Result<()> {
    let dev = Device::best()?;
    shipped::check_model(&dev)?;
    let (mut points, mut reversed) = (dev.zeros(4)?, dev.zeros(4)?);
    include_kernel!(shipped::draw::<u32>).launch(&dev, shipped::Line { start: 1, slope: 2 }, &mut points)?;
    include_kernel!(shipped::reverse).grid(1).launch(&dev, &points, &mut reversed)?;
    let mut floats = dev.upload(&[1.0f32, 2.0])?;
    // SAFETY: each of the two threads has an element.
    unsafe { include_kernel!("kernels/scale.mlir", scale).grid(1).block(2).launch(&dev, 1.5, &mut floats)? };
    println!("{:?} {:?}", reversed.to_vec()?, floats.to_vec()?);

    include_kernel!(shipped::reverse).grid(1).launch(&dev, points.slice(..3)?, &mut reversed)?;
    let panic = dev.synchronize().unwrap_err().to_string();
    assert!(panic.contains("src/lib.rs:19") && panic.contains("the len is 3 but the index is 3"), "{panic}");
    Ok(())
}
