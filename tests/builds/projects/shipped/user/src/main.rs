use choir_rt::prelude::*;

#[kernel]
fn negate(values: Out<f32>) {
    for (_, value) in values {
        *value = -*value;
    }
}

fn main() -> choir_rt::Result<()> {
    let dev = Device::best()?;
    shipped::check_model(&dev)?;
    let mut values = dev.upload(&[1.0, 2.0])?;
    shipped::scale_pair(&dev, &mut values)?;
    include_kernel!(negate).launch(&dev, &mut values)?;
    println!("{:?}", values.to_vec()?);
    Ok(())
}
