//! The `CHOIR_EMULATOR_…` environment variables that only CUDA has, read once.

use crate::failure::{Result, refusal};
use choir_driver_core::settings::{setting, switch};
use std::sync::LazyLock;

pub static CUDA: LazyLock<Settings> = LazyLock::new(Settings::read);

pub struct Settings {
    /// The compute capability of each device, times ten.
    pub devices: Vec<u32>,
    /// As `cuDriverGetVersion` gives it.
    pub driver: u32,
    pub skip_launches: bool,
    pub print_counts: bool,
}

impl Settings {
    fn read() -> Self {
        let devices = |text: &str| text.split_terminator(',').map(|sm| sm.parse().ok()).collect();
        Self {
            devices: setting("DEVICES", "a list such as `90,80`", devices).unwrap_or(vec![90, 90]),
            driver: setting("DRIVER", "a version such as `12040`", |text| text.parse().ok()).unwrap_or(13000),
            skip_launches: switch("LAUNCH", "run", "skip"),
            print_counts: switch("COUNTS", "0", "1"),
        }
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let device = usize::try_from(ordinal).ok().filter(|&device| device < self.devices.len());
        device.ok_or_else(|| refusal!(INVALID_DEVICE, "there is no device {ordinal}"))
    }

    /// The newest PTX that the pretended driver reads, times ten.
    pub fn newest_ptx(&self) -> u32 {
        match (self.driver / 1000, self.driver % 1000 / 10) {
            (12, 6) => 85,
            (12, minor @ 7..) => 79 + minor,
            (10, minor) => 63 + minor,
            (major @ 11.., minor) => (major - 4) * 10 + minor,
            (_, minor) => 60 + minor,
        }
    }
}
