//! `aie-sim`: executes the PDI and the instruction stream that an NPU would be given.
//!
//! It shares no table with the compiler, so that a slip in one shows against the other. Its parts take turns on one
//! thread: a run is repeatable, and a deadlock is seen at once and for certain. It counts no cycles.

mod array;
mod descriptor;
mod firmware;
mod formats;
mod history;
mod order;
mod races;
mod tile;

pub use races::Orders;

use choir_abi::{CpuEntry, Site};
use order::Order;

/// The text says what went wrong in the design.
type Outcome<T = ()> = Result<T, String>;

/// The array sees argument `n` at this times `n + 1`, and beyond the aperture.
const ARGUMENT_SPACING: u64 = 1 << 36;

/// An argument of a sequence.
#[derive(Clone, Copy)]
pub struct HostBuffer {
    pub start: *mut u8,
    pub bytes: usize,
    pub writes: bool,
}

/// One launch.
#[derive(Clone, Copy, Default)]
pub struct Job<'a> {
    pub pdi: &'a [u8],
    pub instructions: &'a [u8],
    pub buffers: &'a [HostBuffer],
    pub scratchpad: &'a [u32],
    /// The cores' programs, built for the host.
    pub cores: Option<CpuEntry>,
    pub faults: &'a [String],
    pub sites: &'a [Site],
    /// For each instruction, an index into `sites`.
    pub origins: &'a [u32],
}

impl Job<'_> {
    /// Runs it on an array that is fresh from reset.
    ///
    /// # Safety
    /// Each buffer is valid for its length, and nothing else uses it in a way that conflicts. `cores` is an entry that
    /// the compiler made for the programs that the job loads.
    pub unsafe fn simulate(&self) -> Outcome {
        let Orders { seed, tries } = Orders::chosen()?;
        let order = seed.map_or(Order::Usual, Order::Seeded);
        // SAFETY: the caller's promise.
        unsafe {
            races::search(self, order, tries)?;
            firmware::run(self, order).map(drop)
        }
    }

    /// Where the instruction of this number is written. Without a number it is a write of the PDI.
    fn place(&self, instruction: Option<usize>) -> String {
        let Some(number) = instruction else { return "the design's configuration".into() };
        let site = self.origins.get(number).and_then(|site| self.sites.get(*site as usize));
        site.map_or_else(|| format!("instruction {number}"), Site::place)
    }
}
