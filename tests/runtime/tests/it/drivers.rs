//! Drivers that are missing or old, GPUs that no code serves, and bundles that are damaged.

use crate::graphs::decode_loop;
use crate::support::{alone, alone_saying, emulated, fails, is_emulated, skip};
use choir_rt::__private::Compiled;
use choir_rt::__private::{Image, info};
use choir_rt::ErrorKind::{Driver, NoDevice, Unsupported};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::mix;

/// The kernel `mix`, with its bundle changed.
pub fn altered(change: impl FnOnce(&mut choir_abi::Kernel<'static>)) -> Result<&'static Image> {
    let mut kernel = mix::__image().kernel()?.clone();
    change(&mut kernel);
    Ok(Image::leak(kernel.to_bundle(), Vec::new()))
}

#[test]
fn a_missing_driver_is_an_error_and_the_cpu_takes_over() -> Result<()> {
    alone(&[("LD_LIBRARY_PATH", ""), ("CHOIR_DEVICE", "")], || {
        // SAFETY: the runtime is about to load the same libraries.
        if ["libcuda.so.1", "libamdhip64.so"].iter().any(|name| unsafe { libloading::Library::new(name) }.is_ok()) {
            return skip("this machine has a driver");
        }
        fails(Device::open("cuda:0"), NoDevice, &["libcuda.so.1", "install"]);
        fails(Device::open("hip:0"), NoDevice, &["libamdhip64.so.6", "ROCm"]);
        assert_eq!((Device::best()?.name(), Device::list()), ("cpu", vec!["cpu".to_owned()]));
        Ok(())
    })
}

#[test]
fn a_driver_without_newer_symbols_works() -> Result<()> {
    let old = std::env::var("CHOIR_EMULATOR_OLD").unwrap_or_default();
    emulated(Backend::Cuda, &[("LD_LIBRARY_PATH", &old)], |driver| {
        let dev = Device::open("cuda:0")?;
        assert!(dev.driver_symbol("cuGraphInstantiateWithFlags").is_none());
        decode_loop(&dev)?;
        drop(dev);
        driver.assert_clean();
        Ok(())
    })
}

#[test]
fn an_old_driver_gets_older_ptx_or_an_error_that_names_both() -> Result<()> {
    emulated(Backend::Cuda, &[("CHOIR_EMULATOR_DRIVER", "11040")], |_| {
        let dev = Device::open("cuda:0")?;
        decode_loop(&dev)?;
        let too_new = altered(|kernel| kernel.code.iter_mut().for_each(|code| code.version = 78))?;
        fails(info(too_new, &dev), Unsupported, &["mix", "PTX 7.8", "CUDA 11.4", "PTX 7.4", "upgrade"]);
        Ok(())
    })
}

#[test]
fn a_gpu_that_no_target_serves_is_an_error_that_names_them() -> Result<()> {
    emulated(Backend::Cuda, &[("CHOIR_EMULATOR_DEVICES", "70")], |_| {
        let dev = Device::open("cuda:0")?;
        let launched = include_kernel!(mix).launch(&dev, 0, &dev.zeros(1)?, &mut dev.zeros(1)?);
        fails(launched, Unsupported, &["mix", "cuda:0", "add sm_70", &include_kernel!(mix).targets().join(", ")]);
        Ok(())
    })
}

/// Requires that `Device::best` takes `chosen` among these GPUs, and says `words`.
fn best_of(cuda: &str, hip: &str, chosen: &str, words: &[&str]) -> Result<()> {
    if !is_emulated() {
        return skip("this needs tests/emulator/run");
    }
    alone_saying(&[("CHOIR_DEVICE", ""), ("CHOIR_EMULATOR_DEVICES", cuda), ("CHOIR_EMULATOR_HIP", hip)], words, || {
        let dev = Device::best()?;
        assert_eq!(dev.name(), chosen);
        decode_loop(&dev)
    })
}

#[test]
fn the_best_device_is_the_first_gpu_that_the_program_has_code_for() -> Result<()> {
    best_of("70,90", "", "cuda:1", &["uses cuda:1, and not cuda:0", "add sm_70"])
}

#[test]
fn the_cpu_takes_over_from_gpus_that_no_target_serves_and_says_so() -> Result<()> {
    best_of("70", "gfx1010", "cpu", &["uses cpu, and not cuda:0", "not hip:0", "gfx1010", "no target for it"])
}

#[test]
fn a_build_without_the_devices_target_says_how_to_add_it() -> Result<()> {
    let dev = Device::best()?;
    let on_cpu = dev.backend() == Backend::Cpu;
    let image = altered(|kernel| kernel.code.retain(|code| code.target.is_cpu() != on_cpu))?;
    fails(info(image, &dev), Unsupported, &["mix", &dev.properties().architecture, "CHOIR_TARGETS"]);
    Ok(())
}

#[test]
fn refused_ptx_comes_with_the_drivers_log() -> Result<()> {
    let dev = Device::best()?;
    if dev.backend() != Backend::Cuda {
        return skip("this needs CUDA");
    }
    let ptx = b".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { frobnicate.u32; }\n\0";
    let image = altered(|kernel| kernel.code.iter_mut().for_each(|code| code.bytes = ptx))?;
    fails(info(image, &dev), Driver, &["mix", "cuModuleLoadDataEx", "218", "frobnicate"]);
    Ok(())
}

#[test]
fn damaged_bundles_are_errors() -> Result<()> {
    let dev = Device::best()?;
    let (whole, mut random) = (mix::__image().kernel()?.to_bundle(), fastrand::Rng::with_seed(1));
    // Each byte of the header, and then others.
    for at in (0..24).chain((0..100).map(|_| random.usize(..whole.len()))).collect::<Vec<_>>() {
        let mut altered = whole.clone();
        altered[at] ^= random.u8(1..);
        for damaged in [altered, whole[..at.max(1)].to_vec()] {
            fails(info(Image::leak(damaged, Vec::new()), &dev), Unsupported, &["bundle"]);
        }
    }
    fails(info(Image::leak(Vec::new(), Vec::new()), &dev), Unsupported, &["no kernel code"]);
    fails(info(altered(|_| ())?, &Device::open("cpu")?), Unsupported, &["not linked"]);
    Ok(())
}
