//! The pretended GPUs.

use crate::error::{Error, INVALID_DEVICE, PEER_ALREADY_ENABLED, Result};
use crate::pointers::{Out, write_text};
use crate::state::CURRENT_DEVICE;
use std::sync::LazyLock;

/// The architecture of each device, such as `gfx942`.
pub static DEVICES: LazyLock<Vec<String>> = LazyLock::new(|| {
    std::env::var("CHOIR_EMULATOR_HIP").unwrap_or_default().split_terminator(',').map(String::from).collect()
});

pub static MEMORY: LazyLock<usize> = LazyLock::new(|| {
    std::env::var("CHOIR_EMULATOR_MEMORY").ok().and_then(|text| text.parse().ok()).unwrap_or(16 << 30)
});

pub const MAX_SHARED: u64 = 64 << 10;
pub const MAX_RESIDENT_THREADS: u64 = 2048;

/// The size of `hipDeviceProp_tR0600`, and the offset of its `gcnArchName`.
const PROPERTIES_SIZE: usize = 1472;
const ARCHITECTURE_OFFSET: usize = 1160;
const MODEL: &str = "choir HIP stand-in";

pub fn device(ordinal: i32) -> Result<usize> {
    usize::try_from(ordinal).ok().filter(|&device| device < DEVICES.len()).ok_or(Error::Refusal(INVALID_DEVICE))
}

pub fn warp_size(device: usize) -> u64 {
    if DEVICES[device].starts_with("gfx9") { 64 } else { 32 }
}

/// By `hipDeviceAttribute_t`, whose numbers are not CUDA's.
fn attribute(device: usize, attribute: u32) -> Result<u64> {
    Ok(match attribute {
        19 => 4 << 20,              // L2 cache
        26..=28 | 56 => 1024,       // threads along each axis, and in all
        29 => i32::MAX as u64,      // blocks along x
        30 | 31 => 65536,           // along y and z
        57 => MAX_RESIDENT_THREADS, // on a compute unit
        63 => 4,                    // compute units
        74 => MAX_SHARED,
        87 => warp_size(device),
        _ => {
            return Err(Error::Violation(crate::error::INVALID_VALUE, format!("unknown attribute {attribute}")));
        }
    })
}

api! {
    fn hipInit(_, flags: u32) {
        require!(flags == 0, INVALID_VALUE, "the flags must be 0");
        Ok(())
    }

    fn hipDriverGetVersion(_, version: Out<u32>) {
        let chosen = std::env::var("CHOIR_EMULATOR_HIP_DRIVER").ok().and_then(|text| text.parse().ok());
        version.set(chosen.unwrap_or(70_000_000))
    }

    fn hipGetDeviceCount(_, count: Out<u32>) {
        count.set(DEVICES.len() as u32)
    }

    fn hipDeviceGet(_, result: Out<u32>, ordinal: i32) {
        result.set(device(ordinal)? as u32)
    }

    fn hipSetDevice(_, ordinal: i32) {
        device(ordinal).map(|device| CURRENT_DEVICE.set(device))
    }

    fn hipGetDevice(_, result: Out<u32>) {
        result.set(CURRENT_DEVICE.get() as u32)
    }

    fn hipDeviceGetName(_, name: *mut u8, capacity: i32, ordinal: i32) {
        device(ordinal)?;
        // SAFETY: the caller passed the buffer's size.
        unsafe { write_text(name, capacity.max(0) as usize, MODEL) };
        Ok(())
    }

    fn hipDeviceTotalMem(_, bytes: Out<usize>, ordinal: i32) {
        device(ordinal).and_then(|_| bytes.set(*MEMORY))
    }

    fn hipDeviceGetAttribute(_, value: Out<u32>, which: u32, ordinal: i32) {
        value.set(attribute(device(ordinal)?, which)? as u32)
    }

    fn hipGetDevicePropertiesR0600(_, properties: Out<[u8; PROPERTIES_SIZE]>, ordinal: i32) {
        let (device, mut bytes) = (device(ordinal)?, [0; PROPERTIES_SIZE]);
        // A real device's name carries its settings.
        let settings = if warp_size(device) == 64 { ":sramecc+:xnack-" } else { "" };
        for (offset, text) in [(0, MODEL), (ARCHITECTURE_OFFSET, &format!("{}{settings}", DEVICES[device]))] {
            bytes[offset..].iter_mut().zip(text.bytes().take(255)).for_each(|(byte, letter)| *byte = letter);
        }
        properties.set(bytes)
    }

    fn hipDeviceCanAccessPeer(_, possible: Out<u32>, ordinal: i32, peer: i32) {
        possible.set((device(ordinal)? != device(peer)?).into())
    }

    fn hipDeviceEnablePeerAccess(state, peer: i32, flags: u32) {
        let pair = (CURRENT_DEVICE.get(), device(peer)?);
        require!(flags == 0 && pair.0 != pair.1, INVALID_VALUE, "it takes another device, and no flags");
        if state.peers.insert(pair) { Ok(()) } else { Err(Error::Refusal(PEER_ALREADY_ENABLED)) }
    }
}
