use choir_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Start {
    value: u32,
}

#[kernel]
fn count(start: Start, numbers: Out<u32>) {
    for (i, number) in numbers {
        *number = start.value + i as u32;
    }
}

fn main() -> choir_rt::Result<()> {
    let dev = Device::best()?;
    let mut numbers = dev.zeros(3)?;
    include_kernel!(count).launch(&dev, Start { value: 5 }, &mut numbers)?;
    println!("{:?} {:?}", numbers.to_vec()?, include_kernel!(count).targets());
    Ok(())
}
