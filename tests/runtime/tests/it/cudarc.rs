//! The `cudarc` feature.

use crate::support::{fails, skip};
use choir_rt::ErrorKind::InvalidArgument;
use choir_rt::cudarc::Bridge;
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::mix;

#[test]
fn buffers_and_streams_cross_in_both_directions() -> Result<()> {
    fails(Bridge::new(&Device::open("cpu")?), InvalidArgument, &["CUDA device"]);
    let dev = Device::best()?;
    if dev.backend() != Backend::Cuda {
        return skip("this needs CUDA");
    }
    let bridge = Bridge::new(&dev)?;
    let (theirs, another) = (bridge.cudarc_stream(), bridge.cudarc_stream().fork().unwrap());
    fails(Bridge::from_cudarc(&dev, theirs.context().per_thread_stream()), InvalidArgument, &["per-thread"]);

    let x = bridge.adopt(theirs.clone_htod(&[1u32, 2]).unwrap())?;
    let (mut y, mut z) = (dev.upload(&[10, 20])?, dev.zeros(2)?);
    include_kernel!(mix).launch(&dev, 0, &x, &mut y)?;
    theirs.memcpy_dtod(&bridge.lend(&y)?, &mut bridge.lend_mut(&mut z)?).unwrap();
    include_kernel!(mix).launch(bridge.stream(), 0, &x, &mut z)?;
    another.memcpy_dtod(&bridge.lend(&z)?, &mut bridge.lend_mut(&mut y)?).unwrap();
    assert_eq!(y.to_vec()?, [94, 188]);
    Ok(())
}
