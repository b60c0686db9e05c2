//! Finds GPUs and asks what they can do.

use super::constants::*;
use super::sys::{Api, HipProperties, call};
use super::{Architecture, Gpu, Handle, Vendor};
use crate::host::backend::Opened;
use crate::host::{Backend, Error, ErrorKind, Properties, Result};
use std::ffi::CStr;

/// How many GPUs the vendor's driver has.
pub(crate) fn count(vendor: Vendor) -> Result<usize> {
    let api = Api::get(vendor)?;
    let mut count = 0;
    // SAFETY: the driver may be initialised any number of times, and the pointer is to a local.
    let counted = unsafe { call!(api, init(0)).and_then(|()| call!(api, device_count(&mut count))) };
    counted
        .map_err(|error| Error::new(ErrorKind::NoDevice, format_args!("the driver finds no usable GPU: {error}")))?;
    Ok(count as usize)
}

impl Gpu {
    pub fn open(vendor: Vendor, ordinal: usize) -> Result<Opened> {
        let count = count(vendor)?;
        if ordinal >= count {
            let message = format_args!("the driver has {count} device(s), numbered from 0");
            return Err(Error::new(ErrorKind::NoDevice, message));
        }
        let api = Api::get(vendor)?;
        let (mut device, mut version) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(api, device_get(&mut device, ordinal as i32))?;
            call!(api, driver_version(&mut version))?;
        }
        let mut gpu = Self {
            api,
            device,
            context: Handle::NULL,
            driver_version: version as u32,
            architecture: architecture(api, device)?,
            peers: Default::default(),
            tables: Default::default(),
        };
        let properties = gpu.properties()?;
        if vendor == Vendor::Cuda {
            // SAFETY: the pointer is to a field of a local.
            unsafe { call!(api, cuda_retain_context(&mut gpu.context, device))? };
        }
        Ok((Box::new(gpu), properties))
    }

    /// The driver's version as its vendor writes it.
    pub fn driver_name(&self) -> String {
        let version = self.driver_version;
        match self.api.vendor {
            Vendor::Cuda => format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
            Vendor::Hip => format!("HIP {}.{}", version / 10_000_000, version / 100_000 % 100),
        }
    }

    fn properties(&self) -> Result<Properties> {
        let one = |which| attribute(self.api, self.device, which);
        let (mut model, mut memory_bytes) = ([0u8; 256], 0);
        // SAFETY: the pointers are to locals, and the name's length is passed along.
        unsafe {
            call!(self.api, device_name(model.as_mut_ptr().cast(), model.len() as i32, self.device))?;
            call!(self.api, device_memory(&mut memory_bytes, self.device))?;
        }
        Ok(Properties {
            backend: self.api.vendor.pick(Backend::Cuda, Backend::Hip),
            model: text(&model),
            architecture: match &self.architecture {
                Architecture::ComputeCapability(number) => format!("sm_{number}"),
                Architecture::Chip(chip) => chip.clone(),
            },
            driver: Some(self.driver_name()),
            memory_bytes: Some(memory_bytes),
            l2_bytes: Some(one(L2_BYTES)?),
            multiprocessors: one(MULTIPROCESSORS)?,
            warp_size: one(WARP_SIZE)?,
            max_threads_per_block: one(MAX_THREADS_PER_BLOCK)?,
            max_threads_per_multiprocessor: one(MAX_THREADS_PER_MULTIPROCESSOR)?,
            max_block: [one(MAX_BLOCK_X)?, one(MAX_BLOCK_Y)?, one(MAX_BLOCK_Z)?],
            max_grid: [one(MAX_GRID_X)?, one(MAX_GRID_Y)?, one(MAX_GRID_Z)?],
            max_shared_bytes: one(MAX_SHARED_BYTES)?,
        })
    }
}

fn attribute(api: &Api, device: i32, (cuda, hip): Attribute) -> Result<usize> {
    let mut value = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, device_attribute(&mut value, api.vendor.pick(cuda, hip), device))? };
    Ok(value as u32 as usize)
}

fn architecture(api: &Api, device: i32) -> Result<Architecture> {
    match api.vendor {
        Vendor::Cuda => {
            let major = attribute(api, device, CAPABILITY_MAJOR)?;
            let minor = attribute(api, device, CAPABILITY_MINOR)?;
            Ok(Architecture::ComputeCapability((major * 10 + minor) as u32))
        }
        Vendor::Hip => {
            let mut properties = HipProperties { _before: [0; _], gcn_arch_name: [0; _], _after: [0; _] };
            // SAFETY: the pointer is to a local.
            unsafe { call!(api, hip_properties(&mut properties, device))? };
            Ok(Architecture::Chip(text(&properties.gcn_arch_name)))
        }
    }
}

/// The C string that `bytes` starts with.
pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into()
}
