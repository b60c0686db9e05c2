//! Where the parts of a stamp lie. Each is as narrow as the launch allows, and the time has the rest.

use crate::host::{Error, Result};
use choir_abi::CpuDims;
use choir_abi::check::kind;

/// With fewer, ordinary kernels would run out of times.
const LEAST_TIME_BITS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Stamps {
    pub thread_shift: u32,
    pub block_shift: u32,
    pub time_shift: u32,
}

/// One thread's access, or its place in the code.
#[derive(Clone, Copy)]
pub(super) struct Act {
    pub block: u64,
    pub thread: u32,
    pub site: u32,
    pub kind: u32,
}

impl Stamps {
    pub fn new(dims: CpuDims, thread_shift: u32, warp_size: u32) -> Result<Self> {
        let bits = |count: u64| u64::BITS - count.saturating_sub(1).leading_zeros();
        let product = |sizes: [u32; 3]| sizes.into_iter().fold(1, |all: u64, size| all.saturating_mul(size.into()));
        let block_shift = thread_shift + bits(product(dims.block).max(warp_size.into()));
        let time_shift = block_shift + bits(product(dims.grid));
        if time_shift > u64::BITS - LEAST_TIME_BITS {
            return Err(Error::unsupported("the checker cannot tell so many threads apart; check a smaller grid"));
        }
        Ok(Self { thread_shift, block_shift, time_shift })
    }

    /// The bits from `shift` up to the time.
    pub fn mask_from(self, shift: u32) -> u64 {
        (1 << self.time_shift) - (1 << shift)
    }

    pub fn read(self, stamp: u64) -> Act {
        let field = |start: u32, end: u32| (stamp & ((1 << end) - 1)) >> start;
        Act {
            block: field(self.block_shift, self.time_shift),
            thread: field(self.thread_shift, self.block_shift) as u32,
            site: field(kind::BITS, self.thread_shift) as u32,
            kind: kind::of(stamp),
        }
    }
}
