//! The `CHOIR_EMULATOR_…` environment variables that only HIP has, read once.

use crate::chip::Chip;
use choir_driver_core::failure::{Result, refusal};
use choir_driver_core::settings::setting;
use std::path::PathBuf;
use std::sync::LazyLock;

pub static HIP: LazyLock<Settings> = LazyLock::new(Settings::read);

pub struct Settings {
    pub devices: Vec<Chip>,
    /// As `hipDriverGetVersion` gives it.
    pub driver: u32,
    pub objdump: PathBuf,
}

impl Settings {
    fn read() -> Self {
        let chips = |text: &str| text.split_terminator(',').map(Chip::named).collect();
        let expected = "a list of chips, such as gfx90a, gfx942, gfx950, gfx1030, gfx1100 or gfx1200";
        let in_prefix =
            std::env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin/llvm-objdump"));
        Self {
            devices: setting("HIP", expected, chips).unwrap_or_default(),
            driver: setting("HIP_DRIVER", "a version such as `60342134`", |text| text.parse().ok())
                .unwrap_or(70_000_000),
            objdump: setting("OBJDUMP", "a path", |text| Some(text.into()))
                .or(in_prefix)
                .unwrap_or("llvm-objdump-22".into()),
        }
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let device = usize::try_from(ordinal).ok().filter(|&device| device < self.devices.len());
        device.ok_or_else(|| refusal!(INVALID_DEVICE, "there is no device {ordinal}"))
    }
}
