//! A chip's rules for extents and addresses, which may be known only at run time.
//!
//! The compiler applies one where it knows the numbers, and otherwise leaves it in the program for the model.

use super::Id;

/// The most elements from one row to the next that A2/A3 can load into boxes.
pub const LARGEST_ROW_STRIDE: i64 = 65535;

/// The numbers are tiles, but for `window` and `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Requirement {
    /// Of an element-wise operation.
    SameValidShape { input: usize, out: usize },
    /// Of a reduction.
    SameValidRows { input: usize, out: usize },
    /// The window's extents are the tile's valid ones.
    FitsWindow { tile: usize, window: Id },
    /// At most [`LARGEST_ROW_STRIDE`].
    NearRows { stride: Id },
    /// Of a product that adds.
    SameAddress { sum: usize, out: usize },
    /// Of a reciprocal on A2/A3.
    Apart { input: usize, out: usize },
}

impl Requirement {
    /// The rule and its mend, in words.
    pub fn rule(self) -> &'static str {
        match self {
            Self::SameValidShape { .. } => {
                "the inputs of an element-wise operation have the output's valid shape; give them one `valid`"
            }
            Self::SameValidRows { .. } => "a reduction's output has the input's valid rows; give both the same",
            Self::FitsWindow { .. } => "a window's extents equal the tile's valid ones; change its `sizes`",
            Self::NearRows { .. } => {
                "A2/A3 loads `nd` into NZ only with a row stride of at most 65535; store the matrix in narrower panels"
            }
            Self::SameAddress { .. } => {
                "a chip adds the product to what the output holds, and never reads the first input; use one tile for both"
            }
            Self::Apart { .. } => {
                "A2/A3 fills the output with ones before it reads the input; write the result to a tile of its own"
            }
        }
    }
}
