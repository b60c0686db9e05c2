//! The HIP back end against a stand-in library. That checks each call, and each launch's arguments against the code
//! object's metadata, and runs the kernels.

use crate::drivers::altered;
use crate::support::{emulated, fails};
use choir_rt::__private::info;
use choir_rt::ErrorKind::{Driver, InvalidArgument, Unsupported};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{add, block_size, census, coordinates, mix, saxpy, through_shared};

#[test]
fn every_kind_of_launch_suits_every_chip() -> Result<()> {
    emulated(Backend::Hip, &[("CHOIR_EMULATOR_HIP", "gfx90a,gfx942,gfx1100,gfx1201")], |driver| {
        for (ordinal, warp_size) in [64, 64, 32, 32].into_iter().enumerate() {
            let dev = Device::open(&format!("hip:{ordinal}"))?;
            assert_eq!(dev.properties().warp_size, warp_size);
            let (x, mut y, mut words, mut wide) = (dev.zeros(9)?, dev.zeros(9)?, dev.zeros(6)?, dev.zeros(3)?);
            include_kernel!(saxpy).launch(&dev, 2.0, &x, &mut y)?;
            include_kernel!(saxpy).launch(&dev, 2.0, x.slice(1..)?, y.slice_mut(1..)?)?;
            include_kernel!(add).launch(&dev, &dev.zeros(1)?, &mut words)?;
            include_kernel!(coordinates).launch(&dev, words.shaped_mut(3, 2)?)?;
            include_kernel!(census).grid((2, 3, 4)).block(1024).launch(&dev, &mut words)?;
            include_kernel!(block_size).grid(1).launch(dev.stream()?, &mut words)?;
            include_kernel!(through_shared).grid(1).launch(&dev, 3, 7000, &mut wide)?;
            assert!(include_kernel!(saxpy).info(&dev)?.occupancy(256, 0)?.blocks_per_multiprocessor > 0);
            dev.synchronize()?;
        }
        assert_eq!(driver.count("hipModuleLaunchKernel"), 28);
        driver.assert_clean();
        Ok(())
    })
}

#[test]
fn data_moves_through_streams_graphs_peers_and_to_cuda() -> Result<()> {
    emulated(Backend::Hip, &[("CHOIR_EMULATOR_HIP", "gfx942,gfx942")], |driver| {
        let [dev, peer, cuda] = ["hip:0", "hip:1", "cuda:0"].map(|name| Device::open(name).unwrap());
        let (stream, start) = (dev.stream()?, dev.event()?);
        let (mut x, mut y, mut pinned) = (dev.upload(&[7u32; 2000])?, stream.filled(2000, 1)?, dev.pinned(2000)?);
        let mut unused = dev.zeros(1)?;
        let graph = dev.record(|recorder| {
            include_kernel!(mix).launch(recorder, 0, &x, &mut unused)?;
            recorder.copy(&x, &mut y)
        })?;
        x.cast_mut::<u16>()?.slice_mut(..2)?.fill(0x0102)?;
        graph.replay(&stream)?;
        dev.stream()?.copy(&y, &mut pinned)?;
        assert_eq!(pinned.as_slice()?[..2], [0x0102_0102, 7]);
        assert_eq!(y.to_device(&peer)?.to_device(&cuda)?.to_device(&dev)?.to_vec()?, pinned.to_vec()?);
        cuda.wait(&start)?;
        stream.event()?.elapsed_since(&start)?;
        let functions = ["hipGraphLaunch", "hipGraphAddKernelNode", "hipMemcpyPeerAsync", "hipStreamBeginCapture"];
        assert_eq!(functions.map(|function| driver.count(function)), [1, 1, 1, 0]);
        crate::graphs::every_copy_and_fill(&dev)?;
        drop((graph, start, stream, x, y, pinned, unused, dev, peer));
        driver.assert_clean();
        Ok(())
    })
}

#[test]
fn code_for_a_family_of_chips_needs_rocm_6_4() -> Result<()> {
    let rocm_6_3 = [("CHOIR_EMULATOR_HIP", "gfx1100,gfx942"), ("CHOIR_EMULATOR_HIP_DRIVER", "60342134")];
    emulated(Backend::Hip, &[&rocm_6_3[..], &[("CHOIR_EMULATOR_DEVICES", ""), ("CHOIR_DEVICE", "")]].concat(), |_| {
        fails(include_kernel!(mix).info(&Device::open("hip:0")?), Unsupported, &["gfx11", "ROCm 6.4", "HIP 6.3"]);
        assert_eq!(include_kernel!(mix).info(&Device::best()?)?.target, "gfx942");
        Ok(())
    })
}

#[test]
fn hips_own_limits_and_failures_are_errors() -> Result<()> {
    emulated(Backend::Hip, &[("CHOIR_EMULATOR_HIP", "gfx942,gfx908")], |driver| {
        let dev = Device::open("hip:0")?;
        let (kernel, mut count) = (include_kernel!(census).block(256), dev.zeros(1)?);
        fails(kernel.grid(1 << 24).launch(&dev, &mut count), InvalidArgument, &["16777216", "16777215"]);
        let shared = include_kernel!(through_shared).grid(1).launch(&dev, 1, 8192, &mut dev.zeros(3)?);
        fails(shared, InvalidArgument, &["65536"]);
        driver.fail("hipModuleLaunchKernel", 1, 719);
        fails(kernel.grid(1).launch(&dev, &mut count), Driver, &["census", "hip:0", "hipErrorLaunchFailure"]);
        fails(info(altered(|_| ())?, &Device::open("hip:1")?), Unsupported, &["mix", "gfx908", "gfx942"]);
        assert_eq!(driver.count("violations"), 0);
        Ok(())
    })
}
