//! The structs of `dlpack.h`, under their names there.

use crate::host::{Backend, Device, Error, Result};
use std::ffi::c_void;
use std::fmt;

/// The version of a [`DLManagedTensorVersioned`]. Only a new major version changes the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLPackVersion {
    pub major: u32,
    pub minor: u32,
}

impl DLPackVersion {
    /// What choir writes: the first version with 8-bit floats. It reads any of the same major version.
    pub const CURRENT: Self = Self { major: 1, minor: 1 };
}

/// Where a tensor's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

impl DLDevice {
    pub const CPU: i32 = 1;
    pub const CUDA: i32 = 2;
    pub const CUDA_HOST: i32 = 3;
    pub const ROCM: i32 = 10;
    pub const ROCM_HOST: i32 = 11;
    pub const CUDA_MANAGED: i32 = 13;

    pub(super) const HOST: Self = Self { device_type: Self::CPU, device_id: 0 };

    /// What stands for the buffers of `device`.
    pub fn of(device: &Device) -> Self {
        let device_id = device.engine().id.ordinal as i32;
        match device.backend() {
            Backend::Cuda => Self { device_type: Self::CUDA, device_id },
            Backend::Hip => Self { device_type: Self::ROCM, device_id },
            Backend::Cpu | Backend::Npu | Backend::AieSim | Backend::AscendSim => Self::HOST,
        }
    }

    /// The name that [`Device::open`] takes. It fails if choir has no back end for such a device.
    pub fn name(self) -> Result<String> {
        match self.device_type {
            Self::CPU | Self::CUDA_HOST | Self::ROCM_HOST => Ok("cpu".into()),
            Self::CUDA | Self::CUDA_MANAGED => Ok(format!("cuda:{}", self.device_id)),
            Self::ROCM => Ok(format!("hip:{}", self.device_id)),
            other => Err(Error::unsupported(format_args!(
                "choir has no back end for DLPack's device type {other}; move the tensor to the CPU, CUDA or ROCm"
            ))),
        }
    }
}

/// The type of a tensor's elements. It is displayed as NumPy would name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl DLDataType {
    pub const INT: u8 = 0;
    pub const UINT: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const BFLOAT: u8 = 4;
    pub const COMPLEX: u8 = 5;
    pub const BOOL: u8 = 6;
    pub const FLOAT8_E4M3FN: u8 = 10;
    pub const FLOAT8_E5M2: u8 = 12;
}

impl fmt::Display for DLDataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match code {
            Self::INT => write!(f, "int{bits}"),
            Self::UINT => write!(f, "uint{bits}"),
            Self::FLOAT => write!(f, "float{bits}"),
            Self::BFLOAT => write!(f, "bfloat{bits}"),
            Self::COMPLEX => write!(f, "complex{bits}"),
            Self::BOOL => write!(f, "bool"),
            Self::FLOAT8_E4M3FN => write!(f, "float8_e4m3fn"),
            Self::FLOAT8_E5M2 => write!(f, "float8_e5m2"),
            _ => write!(f, "type {code} of {bits} bits"),
        }?;
        if lanes == 1 { Ok(()) } else { write!(f, " in {lanes} lanes") }
    }
}

/// A tensor's description, which owns nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    /// In elements. Before version 1.2, null means row-major.
    pub strides: *mut i64,
    pub byte_offset: u64,
}

/// The legacy form, which Python passes in a capsule named `dltensor`.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensor {
    pub dl_tensor: DLTensor,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// The form since version 1.0, which Python passes in a capsule named `dltensor_versioned`.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub version: DLPackVersion,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub dl_tensor: DLTensor,
}

impl DLManagedTensorVersioned {
    /// The flag that forbids writing.
    pub const READ_ONLY: u64 = 1;
    /// The flag that says that the producer made a copy.
    pub const IS_COPIED: u64 = 2;
}
