//! The back ends. Each is a folder that implements [`Driver`], and a line in the `register!` below.
//!
//! The files beside the folders are what they share. Nothing here knows of the engine, which orders the work.
//! The device pass runs no host code, so it leaves the folders out, and is the quicker for it.

#[cfg(not(choir_device))]
pub mod aie;
#[cfg(not(choir_device))]
mod ascend;
mod command;
#[cfg(not(choir_device))]
mod cpu;
mod driver;
mod executable;
mod failures;
#[cfg(not(choir_device))]
mod gpu;
pub(super) mod host_memory;
mod memory;
#[cfg(all(target_os = "linux", not(choir_device)))]
pub(super) mod shareable;
mod verdict;
pub(super) mod workers;

pub(super) use command::Command;
pub(super) use driver::Driver;
pub(super) use executable::{KernelLaunch, KernelLimits, LoadRequest, LoadedKernel};
pub(super) use memory::{ALIGNMENT, Access, Memory, MemoryKind, Mode, Pointer, Region, Span};

use super::{Backend, Error, Properties, Result};
use executable::{Executable, Executor};
use std::ffi::c_void;
use std::fmt;

macro_rules! register {
    ($($backend:ident => $registration:path,)*) => {
        /// In the order in which GPUs are listed.
        pub(super) const ALL: &[Backend] = &[$(Backend::$backend),*];

        #[cfg(choir_device)]
        pub(super) fn registration(_: Backend) -> Registration {
            unreachable!("no kernel opens a device")
        }

        #[cfg(not(choir_device))]
        pub(super) fn registration(backend: Backend) -> Registration {
            match backend {
                $(Backend::$backend => $registration,)*
            }
        }
    };
}

register! {
    Cpu => cpu::CPU,
    Cuda => gpu::CUDA,
    Hip => gpu::HIP,
    Npu => aie::NPU,
    AieSim => aie::SIMULATOR,
    AscendSim => ascend::SIMULATOR,
}

/// What runs NPUs' code. Only an [`Image`](super::Image) names these, so a program that has no such image lacks them.
pub mod executors {
    pub use super::executable::Executors;
    #[cfg(not(choir_device))]
    pub use super::{aie::EXECUTORS as AIE, ascend::EXECUTORS as ASCEND};

    pub(crate) const ALL: &[Executors] = &[
        #[cfg(not(choir_device))]
        AIE,
        #[cfg(not(choir_device))]
        ASCEND,
    ];
}

/// How a back end's devices are named, found and opened.
pub(crate) struct Registration {
    pub name: &'static str,
    pub devices: Devices,
    /// It is called until it succeeds, for each number.
    pub open: fn(usize) -> Result<Opened>,
}

pub(crate) type Opened = (Box<dyn Driver>, Properties);

pub(crate) enum Devices {
    /// Its name has no number.
    One,
    Numbered,
    /// Numbered ones that are also listed, and that `Device::best` chooses from.
    Gpus {
        count: fn() -> Result<usize>,
        functions: fn() -> Result<DriverFunctions>,
    },
}

/// Every function that the runtime may call in a driver, and whether the installed library has it.
pub type DriverFunctions = Vec<(&'static str, bool)>;

impl Registration {
    fn is_numbered(&self) -> bool {
        !matches!(self.devices, Devices::One)
    }

    fn device_name(&self, number: impl fmt::Display) -> String {
        if self.is_numbered() { format!("{}:{number}", self.name) } else { self.name.into() }
    }
}

/// One physical device. It is displayed as its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct DeviceId {
    pub backend: Backend,
    pub ordinal: usize,
}

impl DeviceId {
    pub const CPU: Self = Self { backend: Backend::Cpu, ordinal: 0 };

    /// Reads a name that the user gave.
    pub fn parse(name: &str) -> Result<Self> {
        let (kind, digits) = name.split_once(':').unwrap_or((name, "0"));
        let ordinal = digits.parse().ok().filter(|_| digits.bytes().all(|digit| digit.is_ascii_digit()));
        let is_named =
            |registration: Registration| registration.name == if registration.is_numbered() { kind } else { name };
        let backend = ALL.iter().copied().find(|&backend| is_named(registration(backend)));
        let (Some(backend), Some(ordinal)) = (backend, ordinal) else {
            let names: Vec<_> = ALL.iter().map(|&backend| registration(backend).device_name("N")).collect();
            return Err(Error::invalid(format_args!("that is no device's name; use one of {}", names.join(", "))));
        };
        Ok(Self { backend, ordinal })
    }

    /// A back end's GPUs. This loads its driver.
    pub fn gpus_of(&backend: &Backend) -> Vec<Self> {
        let Devices::Gpus { count, .. } = registration(backend).devices else { return Vec::new() };
        (0..count().unwrap_or(0)).map(|ordinal| Self { backend, ordinal }).collect()
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&registration(self.backend).device_name(self.ordinal))
    }
}

/// A context, stream, event, module, function or graph. Drivers let any thread use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub *mut c_void);

// SAFETY: the pointer is opaque, and both drivers are thread-safe.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}
