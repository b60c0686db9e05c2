//! The pretended GPUs.

use super::{context_of, make_current};
use crate::chip::Chip;
use crate::settings::HIP;
use choir_driver_core::calls::memory;
use choir_driver_core::driver::MULTIPROCESSORS;
use choir_driver_core::failure::{Result, violation};
use choir_driver_core::pointers::{Array, Out, check_flags};
use choir_driver_core::settings::SETTINGS;

pub const MAX_RESIDENT_THREADS: u32 = 2048;

/// The size of `hipDeviceProp_tR0600`, and the offset of its `gcnArchName`.
const PROPERTIES_SIZE: usize = 1472;
const ARCHITECTURE_OFFSET: usize = 1160;
const MODEL: &str = "choir HIP stand-in";

/// By `hipDeviceAttribute_t`, whose numbers are not CUDA's.
fn attribute(chip: &Chip, attribute: u32) -> Result<u32> {
    Ok(match attribute {
        19 => 4 << 20,              // L2 cache
        26..=28 | 56 => 1024,       // threads along each axis, and in all
        29 => i32::MAX as u32,      // blocks along x
        30 | 31 => 65536,           // along y and z
        57 => MAX_RESIDENT_THREADS, // on a compute unit
        63 => MULTIPROCESSORS,
        74 => chip.max_shared() as u32,
        87 => chip.wave_size(),
        _ => return Err(violation!(INVALID_VALUE, "unknown attribute {attribute}")),
    })
}

api! {
    fn hipInit(_, flags: u32) {
        check_flags(flags, 0)
    }

    fn hipDriverGetVersion(_, version: Out<u32>) {
        version.set(HIP.driver)
    }

    fn hipGetDeviceCount(_, count: Out<u32>) {
        count.set(HIP.devices.len() as u32)
    }

    fn hipDeviceGet(_, result: Out<u32>, ordinal: i32) {
        result.set(HIP.device(ordinal)? as u32)
    }

    fn hipSetDevice(driver, ordinal: i32) {
        HIP.device(ordinal).map(|device| make_current(driver, device))
    }

    fn hipGetDevice(driver, result: Out<u32>) {
        result.set(driver.current_even_if_ruined()?.device as u32)
    }

    fn hipDeviceReset(driver) {
        let owner = driver.current_even_if_ruined()?;
        driver.destroy_context(owner.context).map(|()| driver.create_context(owner.context, owner.device))
    }

    fn hipDeviceGetName(_, name: Array<u8>, capacity: i32, ordinal: i32) {
        HIP.device(ordinal)?;
        // SAFETY: the caller passed the buffer's size.
        unsafe { name.write_text(capacity.max(0) as usize, MODEL) };
        Ok(())
    }

    fn hipDeviceTotalMem(_, bytes: Out<u64>, ordinal: i32) {
        HIP.device(ordinal).and_then(|_| bytes.set(SETTINGS.memory))
    }

    fn hipDeviceGetAttribute(_, value: Out<u32>, which: u32, ordinal: i32) {
        value.set(attribute(&HIP.devices[HIP.device(ordinal)?], which)?)
    }

    fn hipGetDevicePropertiesR0600(_, properties: Out<[u8; PROPERTIES_SIZE]>, ordinal: i32) {
        let chip = &HIP.devices[HIP.device(ordinal)?];
        let mut bytes = [0; PROPERTIES_SIZE];
        // A real device's name carries its settings.
        let settings = if chip.wave_size() == 64 { ":sramecc+:xnack-" } else { "" };
        for (offset, text) in [(0, MODEL), (ARCHITECTURE_OFFSET, &format!("{}{settings}", chip.name))] {
            bytes[offset..][..text.len()].copy_from_slice(text.as_bytes());
        }
        properties.set(bytes)
    }

    fn hipDeviceCanAccessPeer(_, possible: Out<u32>, ordinal: i32, peer: i32) {
        possible.set((HIP.device(ordinal)? != HIP.device(peer)?).into())
    }

    fn hipDeviceEnablePeerAccess(driver, peer: i32, flags: u32) {
        let peer = context_of(driver, HIP.device(peer)?);
        memory::enable_peer(driver, peer, flags)
    }
}
