//! Arrays of heads, as the functions take them.

use super::problem::Strides;
use crate::check::require;
use crate::tile::MOST_ROWS;
use choir_rt::Result;

/// The shape of an array `[sequences, tokens, heads, head_size]` whose heads are contiguous.
#[derive(Clone, Copy)]
pub struct Heads {
    pub sequences: usize,
    pub tokens: usize,
    pub heads: usize,
    pub head_size: usize,
    pub strides: Strides,
}

impl Heads {
    /// Checks the argument `name` of `function`.
    pub fn new(function: &str, name: &str, shape: [usize; 4], strides: [usize; 4]) -> Result<Self> {
        let [sequences, tokens, heads, head_size] = shape;
        // The stride of an axis with one element means nothing, and must not spoil a test of alignment.
        let [sequence, token, head, element] = [0, 1, 2, 3].map(|axis| if shape[axis] > 1 { strides[axis] } else { 0 });
        let reason = format_args!("a head's elements must be adjacent, but `{name}` has the strides {strides:?}");
        require(element == 1 || head_size <= 1 || shape.contains(&0), function, reason)?;
        let is_short = [sequences, tokens].iter().all(|size| size.saturating_mul(heads) <= MOST_ROWS);
        let reason =
            format_args!("`{name}` is {shape:?}, but its heads times its tokens or its sequences are over 2^30");
        require(is_short && head_size <= MOST_ROWS, function, reason)?;
        Ok(Self { sequences, tokens, heads, head_size, strides: Strides { sequence, token, head } })
    }
}
