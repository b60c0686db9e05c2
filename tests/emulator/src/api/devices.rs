//! Start-up, error names and device properties.

use super::{Array, Out, check_flags};
use crate::driver::MULTIPROCESSORS;
use crate::failure::{Result, code, refusal};
use crate::settings::CUDA;
use choir_driver_core::settings::SETTINGS;

/// The most shared memory that a block can opt in to.
pub fn max_shared(device: usize) -> u32 {
    let kib = match CUDA.devices[device] {
        ..70 => 48,
        70..75 => 96,
        75..80 => 64,
        80 | 87 => 163,
        90..120 => 227,
        _ => 99,
    };
    kib << 10
}

/// What the system takes of each block's shared memory.
pub fn reserved_shared(device: usize) -> u32 {
    if CUDA.devices[device] >= 80 { 1024 } else { 0 }
}

/// The most threads and blocks on a multiprocessor.
pub fn max_resident(device: usize) -> (u32, u32) {
    match CUDA.devices[device] {
        75 => (1024, 16),
        86..=88 => (1536, 16),
        89 | 110.. => (1536, 24),
        _ => (2048, 32),
    }
}

fn attribute(device: usize, attribute: u32) -> Result<u32> {
    Ok(match attribute {
        1..=3 => 1024,          // threads in a block, and along x and y
        4 => 64,                // along z
        5 => i32::MAX as u32,   // blocks along x
        6 | 7 => 65535,         // along y and z
        8 => 48 << 10,          // shared memory without opting in
        9 | 12 | 82 => 1 << 16, // constant memory; registers in a block and a multiprocessor
        10 => 32,               // warp size
        13 | 36 => 1_000_000,   // core and memory clocks, in kHz
        16 => MULTIPROCESSORS,
        17 | 18 | 20 | 32 | 34 | 50 | 86 | 88 => 0, // a watchdog, ECC and the like
        19 | 31 | 40 | 41 | 83 | 89 | 91 | 95 | 99 => 1, // mapped, managed and registered memory; concurrency
        33 => device as u32,                        // PCI bus
        37 => 64,                                   // memory bus width
        38 => 1 << 20,                              // L2 cache
        39 => max_resident(device).0,
        75 => CUDA.devices[device] / 10,
        76 => CUDA.devices[device] % 10,
        81 => max_shared(device) + reserved_shared(device),
        97 => max_shared(device),
        106 => max_resident(device).1,
        111 => reserved_shared(device),
        115 => (CUDA.driver >= 11020).into(),             // memory pools
        120 | 127 => (CUDA.devices[device] >= 90).into(), // clusters, tensor maps
        _ => return Err(refusal!(INVALID_VALUE, "the emulator does not know device attribute {attribute}")),
    })
}

fn error_name(error: u32, name: Out<*const u8>) -> u32 {
    let found = code::NAMES.iter().find(|(code, _)| *code == error).map(|(_, name)| name.as_ptr());
    if name.set(found.unwrap_or(std::ptr::null())).is_ok() && found.is_some() { 0 } else { code::INVALID_VALUE }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(error: u32, name: Out<*const u8>) -> u32 {
    error_name(error, name)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(error: u32, text: Out<*const u8>) -> u32 {
    error_name(error, text)
}

api! {
    fn cuInit(driver, flags: u32) {
        check_flags(flags, 0)?;
        driver.initialised = !CUDA.devices.is_empty();
        if driver.initialised { Ok(()) } else { Err(refusal!(NO_DEVICE, "CHOIR_EMULATOR_DEVICES is empty")) }
    }

    fn cuDriverGetVersion(_, version: Out<u32>) {
        version.set(CUDA.driver)
    }

    fn cuDeviceGetCount(_, count: Out<u32>) {
        count.set(CUDA.devices.len() as u32)
    }

    fn cuDeviceGet(_, device: Out<u32>, ordinal: i32) {
        device.set(CUDA.device(ordinal)? as u32)
    }

    fn cuDeviceGetName(_, name: Array<u8>, capacity: i32, device: i32) {
        let text = format!("choir emulator (sm_{})", CUDA.devices[CUDA.device(device)?]);
        // SAFETY: the caller passed the buffer's size.
        unsafe { name.write_text(capacity.max(0) as usize, &text) };
        Ok(())
    }

    fn cuDeviceGetUuid_v2(_, uuid: Out<[u8; 16]>, device: i32) {
        uuid.set([CUDA.device(device)? as u8 + 1; 16])
    }

    fn cuDeviceTotalMem_v2(_, bytes: Out<u64>, device: i32) {
        CUDA.device(device).and_then(|_| bytes.set(SETTINGS.memory))
    }

    fn cuDeviceGetAttribute(_, value: Out<u32>, which: u32, device: i32) {
        value.set(attribute(CUDA.device(device)?, which)?)
    }

    fn cuDeviceCanAccessPeer(_, possible: Out<u32>, device: i32, peer: i32) {
        possible.set((CUDA.device(device)? != CUDA.device(peer)?).into())
    }
}
