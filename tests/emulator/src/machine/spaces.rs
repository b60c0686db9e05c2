//! The state spaces as a running kernel sees them, with every access checked.

use super::neighbours::{Neighbours, RANK_SHIFT};
use crate::counts::{self, Counts};
use crate::failure::{Result, violation};
use crate::ptx::Space;
use choir_driver_core::global::Global;

/// Where the other spaces appear among generic addresses.
pub const SHARED_WINDOW: u64 = 0x1000_0000_0000;
pub const LOCAL_WINDOW: u64 = 0x1100_0000_0000;
/// The address of a kernel parameter is generic from the start, which tells it from that of a function's parameter.
pub const PARAM_WINDOW: u64 = 0x1200_0000_0000;
const WINDOW_SIZE: u64 = 1 << 32;

/// The first local address, and the alignment of frames.
pub const LOCAL_START: usize = 256;
/// The first shared address.
pub const SHARED_START: u64 = 1024;
/// The gap after a shared variable, so that an overrun does not land in the next.
pub const SHARED_GAP: u64 = 256;

pub struct Spaces<'a> {
    pub global: Global<'a>,
    /// What the kernel has printed.
    pub printed: Vec<u8>,
    /// Those of the running cluster.
    pub neighbours: Neighbours,
    /// The number of the running warp.
    pub warp: u32,
    pub counts: Counts,
    /// Sectors and bank conflicts are wanted.
    pub counts_addresses: bool,
    params: &'a mut [u8],
    constant_bank: u64,
}

/// The space that a generic address is in, and its address there.
#[inline]
pub fn classify(address: u64) -> (Space, u64) {
    match address & !(WINDOW_SIZE - 1) {
        SHARED_WINDOW => (Space::Cluster, address - SHARED_WINDOW),
        LOCAL_WINDOW => (Space::Local, address - LOCAL_WINDOW),
        PARAM_WINDOW => (Space::Param, address),
        _ => (Space::Global, address),
    }
}

impl<'a> Spaces<'a> {
    pub(super) fn new(global: Global<'a>, params: &'a mut [u8], constant_bank: u64, counts: Counts) -> Self {
        let (printed, neighbours) = Default::default();
        Self {
            global,
            printed,
            neighbours,
            warp: 0,
            counts,
            counts_addresses: counts::are_wanted(),
            params,
            constant_bank,
        }
    }

    /// Counts a warp's request for `len` bytes at each address that `address_of` gives a lane.
    #[inline]
    pub fn count(&mut self, space: Space, len: usize, mask: u32, address_of: impl Fn(usize) -> u64) {
        if self.counts_addresses {
            let addresses = std::array::from_fn(|lane| (mask >> lane & 1 == 1).then(|| address_of(lane)));
            self.count_addresses(space, len, addresses);
        }
    }

    fn count_addresses(&mut self, space: Space, len: usize, addresses: [Option<u64>; 32]) {
        let places = addresses.map(|at| at.map(|at| if space == Space::Generic { classify(at) } else { (space, at) }));
        let within =
            |spaces: &[Space]| places.map(|place| place.filter(|(space, _)| spaces.contains(space)).map(|(_, at)| at));
        self.counts.global(within(&[Space::Global]).into_iter().flatten());
        self.counts.shared(&within(&[Space::Shared, Space::Cluster]), len);
    }

    /// The bytes of one access, which must be aligned to its `len`, a power of two. `local` is the thread's memory.
    #[inline]
    pub fn access<'s>(
        &'s mut self,
        local: &'s mut [u8],
        space: Space,
        address: u64,
        len: usize,
        writes: bool,
    ) -> Result<&'s mut [u8]> {
        let (space, address) = match space {
            Space::Generic => classify(address),
            Space::Const => (Space::Global, address.wrapping_add(self.constant_bank)),
            Space::Param if classify(address).0 != Space::Param => (Space::Local, address),
            _ => (space, address),
        };
        if address & (len as u64 - 1) != 0 {
            return Err(violation!(MISALIGNED_ADDRESS, "misaligned: {len} bytes at {space:?} address {address:#x}"));
        }
        let (bytes, offset) = match space {
            Space::Shared | Space::Cluster => {
                let writer = (address >> RANK_SHIFT == self.neighbours.rank as u64).then_some(self.warp);
                let (block, offset) = self.neighbours.find(address, space == Space::Cluster)?;
                return if writes {
                    block.memory.bytes_to_write(offset, len, writer)
                } else {
                    block.memory.bytes(offset, len)
                };
            }
            Space::Local if address < LOCAL_START as u64 => (&mut [][..], 0),
            Space::Local => (local, address),
            Space::Param if writes => return Err(violation!(ILLEGAL_ADDRESS, "a write to a kernel parameter")),
            Space::Param => (&mut self.params[..], address - PARAM_WINDOW),
            _ => return self.global.bytes(address, len, writes),
        };
        let found = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..len));
        found.ok_or_else(|| violation!(ILLEGAL_ADDRESS, "out of bounds: {len} bytes at {space:?} address {address:#x}"))
    }
}

/// Up to eight bytes as a number.
#[inline]
pub fn read(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn write(bytes: &mut [u8], value: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(value as u32).to_le_bytes()),
        8 => bytes.copy_from_slice(&value.to_le_bytes()),
        _ => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, part)| *byte = part),
    }
}
