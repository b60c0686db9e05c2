//! One block's shared memory. It keeps track of what the asynchronous units read, which are `wgmma` and bulk copies.

use crate::failure::{Result, violation};
use crate::memory::POISON;
use crate::tensor_map::PIECE;
use std::ops::Range;

pub struct SharedMemory {
    /// By address.
    bytes: Vec<u8>,
    variables: Vec<Range<u64>>,
    /// By address, divided by 16. It is empty for a kernel that uses no asynchronous unit.
    uses: Vec<Use>,
    /// Counts the fences.
    clock: u64,
    /// The time of each warp's latest `fence.proxy.async`.
    fenced_at: [u64; 32],
}

#[derive(Clone, Copy, Default)]
struct Use {
    /// The asynchronous reads that nobody has waited for.
    readers: u32,
    /// The warp and the time, if the latest write was an ordinary store.
    stored: Option<(u32, u64)>,
}

impl SharedMemory {
    pub fn new(variables: Vec<Range<u64>>, is_asynchronous: bool) -> Self {
        let len = variables.iter().map(|variable| variable.end as usize).max().unwrap_or(0);
        let uses = vec![Use::default(); if is_asynchronous { len.div_ceil(PIECE) } else { 0 }];
        Self { bytes: vec![0; len], variables, uses, clock: 0, fenced_at: [0; 32] }
    }

    pub fn restart(&mut self) {
        self.bytes.fill(POISON);
        self.uses.fill(Use::default());
    }

    /// Bytes within one variable.
    #[inline]
    pub fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        if !self.variables.iter().any(|variable| variable.start <= address && address + len as u64 <= variable.end) {
            return Err(violation!(ILLEGAL_ADDRESS, "out of bounds: {len} bytes at Shared address {address:#x}"));
        }
        Ok(&mut self.bytes[address as usize..][..len])
    }

    /// Aligned bytes that are about to be written. `warp` is that of an ordinary store, from this block.
    #[inline]
    pub fn bytes_to_write(&mut self, address: u64, len: usize, warp: Option<u32>) -> Result<&mut [u8]> {
        if let Some(piece) = self.uses.get_mut(address as usize / PIECE) {
            if piece.readers > 0 {
                return Err(violation!(
                    LAUNCH_FAILED,
                    "it writes Shared address {address:#x} before the wait for a `wgmma` or a bulk store that reads it"
                ));
            }
            piece.stored = warp.map(|warp| (warp, self.clock));
        }
        self.bytes(address, len)
    }

    pub fn fence(&mut self, warp: u32) {
        self.clock += 1;
        self.fenced_at[warp as usize] = self.clock;
    }

    /// An asynchronous read that `warp` starts. Nothing may write the piece until [`Self::finish_reading`].
    pub fn start_reading(&mut self, address: u64, warp: u32) -> Result<[u8; PIECE]> {
        let data = self.bytes(address, PIECE)?.try_into().expect("that is its length");
        let piece = &mut self.uses[address as usize / PIECE];
        if let Some((writer, time)) = piece.stored
            && self.fenced_at[writer as usize].max(self.fenced_at[warp as usize]) <= time
        {
            return Err(violation!(
                LAUNCH_FAILED,
                "warp {writer} stored to Shared address {address:#x}, and no `fence.proxy.async` has followed"
            ));
        }
        piece.readers += 1;
        Ok(data)
    }

    pub fn finish_reading(&mut self, addresses: &[u64]) {
        addresses.iter().for_each(|&address| self.uses[address as usize / PIECE].readers -= 1);
    }
}
