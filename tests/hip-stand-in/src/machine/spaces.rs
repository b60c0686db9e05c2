//! The address spaces as a running kernel sees them, with every access checked.

use choir_driver_core::failure::{Result, violation};
use choir_driver_core::global::Global;

/// Where LDS and scratch memory appear among flat addresses. Each aperture has 4 GiB.
pub const SHARED_APERTURE: u64 = 0x1000_0000_0000;
pub const PRIVATE_APERTURE: u64 = 0x1100_0000_0000;
/// The global addresses of the arguments, and of the dispatch packet.
pub const ARGUMENTS: u64 = 0x1200_0000_0000;
pub const PACKET: u64 = 0x1300_0000_0000;
/// The base of all waves' scratch memory, for a kernel that has to find its own.
pub const SCRATCH: u64 = 0x1400_FFFF_0000;

/// What such a kernel must add to that base. The sum carries into the high word.
pub fn scratch_offset(wave: usize) -> u32 {
    (wave as u32 + 1) << 24
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Space {
    Global,
    Shared,
    Private,
    /// Any of those, by the address.
    Flat,
}

pub struct Spaces<'a> {
    pub global: Global<'a>,
    /// That of the running block.
    pub(super) shared: Vec<u8>,
    pub(super) arguments: &'a mut [u8],
    pub(super) packet: &'a mut [u8],
}

impl Space {
    /// The space that an address is really in, and its address there.
    #[inline]
    pub fn resolve(self, address: u64) -> (Self, u64) {
        let offset = u64::from(address as u32);
        match (self, address - offset) {
            (Self::Shared, _) | (Self::Flat, SHARED_APERTURE) => (Self::Shared, offset),
            (Self::Private, _) | (Self::Flat, PRIVATE_APERTURE) => (Self::Private, offset),
            (Self::Global | Self::Flat, _) => (Self::Global, address),
        }
    }
}

impl Spaces<'_> {
    /// The bytes of one access. `private` is the lane's scratch memory.
    #[inline(always)]
    pub fn access<'s>(
        &'s mut self,
        private: &'s mut [u8],
        space: Space,
        address: u64,
        len: usize,
        writes: bool,
    ) -> Result<&'s mut [u8]> {
        let (space, address) = space.resolve(address);
        let (bytes, name) = match (space, address >> 32 << 32) {
            (Space::Shared, _) => (&mut self.shared[..], "LDS"),
            (Space::Private, _) => (private, "scratch memory"),
            (_, ARGUMENTS | PACKET) if writes => {
                return Err(violation!(ILLEGAL_ADDRESS, "a write to a kernel's arguments"));
            }
            (_, ARGUMENTS) => (&mut *self.arguments, "arguments"),
            (_, PACKET) => (&mut *self.packet, "the dispatch packet"),
            _ => return self.global.bytes(address, len, writes),
        };
        let offset = address as u32 as usize;
        let size = bytes.len();
        let found = bytes.get_mut(offset..offset + len);
        found.ok_or_else(|| {
            violation!(ILLEGAL_ADDRESS, "out of bounds: {len} bytes at offset {offset} of {size} of {name}")
        })
    }
}
