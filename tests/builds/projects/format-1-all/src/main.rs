use choir_rt::prelude::*;
use stored_all::Shade;

fn main() -> choir_rt::Result<()> {
    let dev = Device::best()?;
    let (mut image, mut totals, mut filled) = (dev.zeros(4)?, dev.zeros(4)?, dev.zeros::<i32>(3)?);
    include_kernel!(stored_all::shade).launch(&dev, Shade::Ramp { is_down: true }, image.shaped_mut(2, 2)?)?;
    include_kernel!(stored_all::count).grid(1).launch(&dev, &dev.upload(&[1, 2, 3, 4])?, &mut totals)?;
    // SAFETY: a linalg op stays within its operands.
    unsafe { include_kernel!("kernels/fill.mlir", fill).launch(&dev, 5, &mut filled)? };
    println!("{:?} {:?} {:?}", image.to_vec()?, totals.to_vec()?, filled.to_vec()?);
    println!("{}", include_kernel!(stored_all::shade).targets().join(" "));

    let npu = Device::open("aie-sim")?;
    let mut sums = npu.zeros::<i32>(12)?;
    // SAFETY: the simulator checks every access.
    unsafe { include_kernel!("kernels/design.mlir", scan).launch(&npu, &npu.filled(12, 2)?, &mut sums)? };
    let ascend = Device::open("ascend-sim")?;
    let mut rows = ascend.zeros::<i32>(16)?;
    // SAFETY: the model checks every access.
    unsafe { include_kernel!("kernels/fill.pto", fill).launch(&ascend, -21, &mut rows)? };
    println!("{} {}", sums.to_vec()?[11], rows.to_vec()?[15]);
    Ok(())
}
