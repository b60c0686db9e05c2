//! The CUDA and HIP back ends, whose drivers differ little. `sys` has the raw functions, and `calls` wraps them.

mod calls;
mod code;
mod constants;
mod graph;
mod library;
mod module;
mod nodes;
mod open;
#[cfg(target_os = "linux")]
mod shareable;
mod sys;
mod tables;

use super::{Devices, Handle, Registration};
use library::Vendor;
use nodes::KernelCall;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use sys::Api;

macro_rules! registration {
    ($name:literal, $vendor:expr) => {
        Registration {
            name: $name,
            devices: Devices::Gpus {
                count: || open::count($vendor),
                functions: || Api::get($vendor).map(Api::symbols),
            },
            open: |ordinal| Gpu::open($vendor, ordinal),
        }
    };
}

pub(super) const CUDA: Registration = registration!("cuda", Vendor::Cuda);
pub(super) const HIP: Registration = registration!("hip", Vendor::Hip);

/// One GPU. On CUDA it holds the primary context, for the life of the process.
struct Gpu {
    api: &'static Api,
    /// The driver's number for the device.
    device: i32,
    context: Handle,
    /// As the driver reports it: 12040 for CUDA 12.4.
    driver_version: u32,
    architecture: Architecture,
    /// The GPUs that this one has tried to reach directly.
    peers: Mutex<BTreeSet<i32>>,
    /// The address of each table that it has a copy of, by its symbol.
    tables: Mutex<BTreeMap<String, u64>>,
}

enum Architecture {
    /// Such as 90.
    ComputeCapability(u32),
    /// Such as `gfx90a:sramecc+:xnack-`.
    Chip(String),
}
