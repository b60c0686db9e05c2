//! How a tile is spread over the warp, as far as the target tells.
//!
//! A tile has 16 lines: the rows of A and of the sums, and the columns of B.

use super::{SIZE, op};
use crate::gpu::warp;

/// The most words that a lane holds of a tile, on any target.
pub(super) const WORDS: usize = 8;

/// The order is that of the operations' `kind`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Kind {
    HalvesOfA,
    HalvesOfB,
    BytesOfA,
    BytesOfB,
    Sums,
}

pub(super) struct Place {
    pub line: usize,
    pub depth: usize,
}

impl Kind {
    /// The elements in a line.
    pub const fn depth(self) -> usize {
        match self {
            Self::HalvesOfA | Self::HalvesOfB | Self::Sums => 16,
            Self::BytesOfA | Self::BytesOfB => 32,
        }
    }

    /// How many elements each lane holds.
    pub fn held(self) -> usize {
        op::pure_target_matrix_elements(self as u32) as usize
    }

    /// Where one of this lane's elements belongs.
    pub fn place(self, element: usize) -> Place {
        let packed = op::pure_matrix_place(self as u32, element as u32) as usize;
        // The masks change nothing, but tell the bounds to the passes that run before the operation is linked.
        Place { line: packed >> 8 & (SIZE - 1), depth: packed & (self.depth() - 1) }
    }
}

#[track_caller]
pub(super) fn expect_whole_warp() {
    let is_whole = if warp::size() == 32 { op::whole_warp() != 0 } else { warp::ballot(true) == u64::MAX };
    assert!(is_whole, "a matrix operation needs every lane of the warp, and some are missing");
}
