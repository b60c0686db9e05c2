mod helper;

use choir_rt::prelude::*;

include!(concat!(env!("OUT_DIR"), "/generated.rs"));

fn values() -> [u32; 5] {
    let data = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/data.txt"));
    let feature = if cfg!(feature = "two") { 2 } else { 1 };
    [helper::value(), feature, cfg!(from_script).into(), GENERATED, (data[0] - b'0').into()]
}

/// `physics` has a kernel and a shared array of the same names.
#[kernel(block = 1)]
fn report(out: Scatter<[u32; 5]>) {
    let tile = shared!([[u32; 5]; 1]);
    tile.store(0, values());
    gpu::barrier();
    out.store(0, tile.load(0));
}

#[kernel]
fn pull(spring: physics::Spring, forces: Out<f32>) {
    forces.into_iter().for_each(|(i, force)| *force = spring.stiffness * spring.lengths[i]);
}

fn main() -> choir_rt::Result<()> {
    let dev = Device::best()?;
    let (mut own, mut theirs) = (dev.zeros(1)?, dev.zeros(1)?);
    include_kernel!(report).grid(1).launch(&dev, &mut own)?;
    include_kernel!(physics::report).grid(1).launch(&dev, &mut theirs)?;
    let (own, theirs) = (own.to_vec()?[0], theirs.to_vec()?[0]);
    assert_eq!((own, theirs), (values(), physics::values()), "the device and the host disagree");

    let (mut reals, mut bytes) = (dev.zeros(1)?, dev.filled(1, 21u8)?);
    let lengths = dev.upload(&[0.5])?;
    include_kernel!(pull).launch(&dev, physics::SpringArgs { lengths: &lengths, stiffness: 3.0 }, &mut reals)?;
    include_kernel!(physics::double::<f32>).launch(&dev, &mut reals)?;
    include_kernel!(physics::double::<u8>).launch(&dev, &mut bytes)?;
    println!("{own:?} {theirs:?} {:?} {:?}", reals.to_vec()?, bytes.to_vec()?);
    Ok(())
}
