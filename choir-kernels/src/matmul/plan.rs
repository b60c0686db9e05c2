//! What a kernel is told of a product. Types and strides are run-time values, so that few kernels serve every mix:
//! they take each matrix as halfwords.

use crate::activation::{gelu_exact, gelu_tanh, silu};
use crate::float::Kind;
use choir_rt::prelude::*;

/// A function that a [`Matmul`](super::Matmul) applies to each element of its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, DeviceCopy)]
#[non_exhaustive]
pub enum Activation {
    /// `x` itself.
    #[default]
    Identity,
    /// `max(x, 0)`. A NaN stays a NaN.
    Relu,
    /// `x · Φ(x)`, by the error function.
    Gelu,
    /// The approximation of [`Activation::Gelu`] by `tanh`.
    GeluTanh,
    /// `x / (1 + e⁻ˣ)`.
    Silu,
}

impl Activation {
    pub(super) fn apply(self, x: f32) -> f32 {
        match self {
            Self::Identity => x,
            Self::Relu if x < 0.0 => 0.0,
            Self::Relu => x,
            Self::Gelu => gelu_exact(x),
            Self::GeluTanh => gelu_tanh(x),
            Self::Silu => silu(x),
        }
    }

    /// It looks only once at which function this is.
    pub(super) fn apply_to_each<const N: usize>(self, values: [f32; N]) -> [f32; N] {
        match self {
            Self::Identity => values,
            Self::Relu => values.map(|x| Self::Relu.apply(x)),
            Self::Gelu => values.map(gelu_exact),
            Self::GeluTanh => values.map(gelu_tanh),
            Self::Silu => values.map(silu),
        }
    }
}

/// Where a batch of matrices has its elements.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Layout {
    pub kind: Kind,
    /// Whether its rows, or else its columns, are whole and aligned runs of four elements.
    pub is_in_quads: bool,
    /// The strides, in elements.
    pub batch: usize,
    pub row: usize,
    pub column: usize,
}

impl Layout {
    pub fn index(self, batch: usize, row: usize, column: usize) -> usize {
        batch * self.batch + row * self.row + column * self.column
    }

    pub fn is_row_major(self) -> bool {
        self.column == 1
    }

    pub fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}

/// What becomes of a sum, apart from its bias.
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
pub struct Scaling {
    pub alpha: f32,
    pub beta: f32,
    pub activation: Activation,
}

impl Scaling {
    pub const NONE: Self = Self { alpha: 1.0, beta: 0.0, activation: Activation::Identity };
}

/// How sums become results.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Ending {
    pub c: Layout,
    /// A matrix of the shape of `c`, which repeats one row or one column.
    pub bias: Layout,
    pub has_bias: bool,
    pub scaling: Scaling,
    /// Whether the sums are only rounded.
    pub is_bare: bool,
}

/// The product of `a`, which is m×k, and the transpose of `b`, which is n×k. A row of either is called a line.
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Plan {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Layout,
    pub b: Layout,
    pub ending: Ending,
}

/// The corner of a block's part of the result.
#[derive(Clone, Copy)]
pub struct Corner {
    pub batch: usize,
    pub top: usize,
    pub left: usize,
}
