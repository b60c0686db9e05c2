//! The stored form of one compiled kernel: [`MAGIC`], then the format version, the payload's length and its CRC-32
//! (each a little-endian `u32`), then the payload, a [`Kernel`] in postcard's encoding.

use crate::{Param, Site, Target};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The first bytes of every bundle.
pub const MAGIC: [u8; 8] = *b"\x89choir\r\n";
/// The version that this release writes.
pub const FORMAT_VERSION: u32 = 1;

/// One instance of a kernel, compiled for some targets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel<'a> {
    /// The path that users know it by, such as `physics::step::<f32>`.
    pub name: String,
    pub params: Vec<Param>,
    /// The block size that the kernel was compiled for.
    pub block: Option<[u32; 3]>,
    /// Whether it reads thread or block indices, shares memory or synchronises. If not, the grid cannot be observed.
    pub observes_grid: bool,
    /// Whether it prints. If so, a [`crate::print`] log must follow its [`crate::Fault`].
    pub prints: bool,
    pub sites: Vec<Site>,
    #[serde(borrow)]
    pub code: Vec<Code<'a>>,
}

/// A kernel's code for one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code<'a> {
    pub target: Target,
    /// PTX that ends in a NUL, or an HSACO. For the CPU an object file, or nothing once that is linked into a program.
    #[serde(serialize_with = "as_bytes")]
    pub bytes: &'a [u8],
    /// The entry that serves every launch.
    pub entry: String,
    pub fast: Option<FastEntry>,
    /// The PTX version times ten, or the code object version.
    pub version: u32,
    /// Bytes of shared memory that `shared!` takes.
    pub static_shared: u32,
    /// CPU only: bytes that a worker needs for static shared memory and threads' state. A multiple of 128.
    pub scratch: u64,
}

/// An entry that needs the grid and the alignment that [`crate::Geometry::choose`] checks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FastEntry {
    pub entry: String,
    /// Consecutive elements of an `Out` for each thread. Zero says that a CPU thread takes a run of any length.
    pub chunk: u32,
    /// The block size that it was compiled for.
    pub block: [u32; 3],
}

fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// Why bytes are not a usable bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BundleError {
    NotABundle,
    Version(u32),
    Damaged,
}

impl fmt::Display for BundleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotABundle => f.write_str("this is not a choir bundle"),
            Self::Version(found) => {
                write!(f, "the bundle has format {found}, and this choir reads {FORMAT_VERSION}; upgrade choir")
            }
            Self::Damaged => f.write_str("the bundle is cut short or altered; build it again"),
        }
    }
}

impl std::error::Error for BundleError {}

impl<'a> Kernel<'a> {
    /// The stored form.
    pub fn to_bundle(&self) -> Vec<u8> {
        let payload = postcard::to_allocvec(self).expect("every part of a kernel has a known length");
        let header = [FORMAT_VERSION, payload.len() as u32, crc32fast::hash(&payload)].map(u32::to_le_bytes);
        [&MAGIC, header.as_flattened(), &payload].concat()
    }

    /// Reads the bundle that `bytes` starts with.
    pub fn from_bundle(bytes: &'a [u8]) -> Result<Self, BundleError> {
        let rest = bytes.strip_prefix(&MAGIC).ok_or(BundleError::NotABundle)?;
        let (header, rest) = rest.split_at_checked(12).ok_or(BundleError::Damaged)?;
        let [version, length, checksum] = [0, 1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
        if version != FORMAT_VERSION {
            return Err(BundleError::Version(version));
        }
        let payload = rest.get(..length as usize).filter(|payload| crc32fast::hash(payload) == checksum);
        postcard::from_bytes(payload.ok_or(BundleError::Damaged)?).map_err(|_| BundleError::Damaged)
    }
}
