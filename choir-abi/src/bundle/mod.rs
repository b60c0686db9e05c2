//! A bundle is one compiled kernel as it is stored: an [`Envelope`] around a [`Kernel`].

mod format_1;
mod stored;

use crate::check::Checked;
use crate::{BundleError, CodeTarget, Condition, Cooperation, Envelope, Param, RemainingCheck, Site, Table};
use stored::Stored;

/// The first bytes of every bundle.
pub const MAGIC: [u8; 8] = *b"\x89choir\r\n";
/// The version that this release writes.
pub const FORMAT_VERSION: u32 = 2;
const ENVELOPE: Envelope = Envelope { magic: MAGIC, version: FORMAT_VERSION };

/// One instance of a kernel, compiled for some targets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Kernel<'a> {
    /// The path that users know it by, such as `physics::step::<f32>`.
    pub name: String,
    pub params: Vec<Param>,
    /// The block size that the kernel was compiled for.
    pub block: Option<[u32; 3]>,
    pub cooperation: Cooperation,
    /// Whether it reads thread or block indices, shares memory or synchronises. If not, the grid cannot be observed.
    pub observes_grid: bool,
    /// Whether it prints. If so, a [`crate::print`] log must follow its [`crate::Fault`].
    pub prints: bool,
    pub sites: Vec<Site>,
    pub tables: Vec<Table>,
    #[cfg_attr(feature = "codec", serde(borrow))]
    pub code: Vec<Code<'a>>,
}

/// A kernel's code for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Code<'a> {
    pub target: CodeTarget,
    /// PTX that ends in a NUL, or an HSACO. For the CPU an object file, or nothing once that is linked into a program.
    /// The PTX may be that of an earlier target.
    #[cfg_attr(feature = "codec", serde(serialize_with = "as_bytes"))]
    pub bytes: &'a [u8],
    /// The entry that serves every launch. Code for an NPU has none.
    pub entry: String,
    pub fast: Option<FastEntry>,
    /// The PTX version times ten, or the code object version.
    pub version: u32,
    /// Bytes of shared memory that `shared!` takes.
    pub static_shared: u32,
    /// CPU only: bytes that a worker needs for static shared memory and threads' state. A multiple of 128.
    pub scratch: u64,
    /// What can fail in the entry that an ordinary launch takes, if that was noted.
    pub checks: Option<Vec<RemainingCheck>>,
    /// CPU only: it was built for the checker, and cannot run without.
    pub check: Option<Checked>,
}

/// An entry for ordinary launches. It needs the grid and the alignment that [`crate::Geometry::choose`] checks for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct FastEntry {
    pub entry: String,
    /// Consecutive elements of an `Out` for each thread. Zero says that a CPU thread takes a run of any length.
    pub chunk: u32,
    /// If it serves only an output's default grid, the block size of that.
    pub default_block: Option<[u32; 3]>,
    /// What else it needs of a launch. It lacks the checks that pass under this, and its indices may have 32 bits.
    pub condition: Condition,
    /// Whether its atomics work only in the device's own memory: not in pinned memory, a peer's or another library's.
    pub needs_device_memory: bool,
}

#[cfg(feature = "codec")]
fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> Code<'a> {
    pub fn for_npu(target: CodeTarget, bytes: &'a [u8]) -> Self {
        Self {
            target,
            bytes,
            entry: String::new(),
            fast: None,
            version: 0,
            static_shared: 0,
            scratch: 0,
            checks: None,
            check: None,
        }
    }
}

impl<'a> Kernel<'a> {
    pub fn code_for(&self, target: CodeTarget) -> Option<&Code<'a>> {
        self.code.iter().find(|code| code.target == target)
    }

    /// The stored form.
    pub fn to_bundle(&self) -> Vec<u8> {
        ENVELOPE.seal(&Stored::of(self))
    }

    /// Reads the bundle that `bytes` starts with.
    pub fn from_bundle(bytes: &'a [u8]) -> Result<Self, BundleError> {
        let payload = ENVELOPE.open(bytes)?;
        match payload.version {
            1 => payload.decode::<format_1::KernelV1<'a>>().map(Self::from),
            _ => payload.decode::<Stored<'a>>()?.restore().ok_or(BundleError::Damaged),
        }
    }
}
