//! A product that has been checked, in the form that all kernels start from.

use super::operand::{Axis, Factor, Shape, Target};
use super::plan::{Ending, Plan, Scaling};
use choir_rt::{Result, View};

/// Matrices whose shapes agree, and whose product is not empty. Each view ends with its last element.
pub struct Job<'a> {
    /// It is m×k.
    pub a: Factor<'a>,
    /// It is n×k, so that the two sides can trade places.
    pub b: Factor<'a>,
    /// It is 1×n or m×1.
    pub bias: Option<Factor<'a>>,
    pub c: Target<'a>,
    pub scaling: Scaling,
}

impl<'a> Job<'a> {
    /// Here `b` is k×n.
    pub fn new(
        mut a: Factor<'a>,
        b: Factor<'a>,
        bias: Option<Factor<'a>>,
        mut c: Target<'a>,
        mut scaling: Scaling,
    ) -> Result<Self> {
        let mut b = b.transposed();
        if scaling.alpha == 0.0 || a.shape.columns.size == 0 {
            // As in BLAS, there is then no product to be a NaN.
            scaling.alpha = 1.0;
            for side in [&mut a, &mut b] {
                side.shape.batches = Axis::SINGLE;
                side.shape.rows.stride = 0;
                side.shape.columns = Axis { size: 0, stride: 1 };
            }
        }
        if b.shape.batches.stride == 0
            && a.shape.batches.size == c.shape.batches.size
            && let (Some(tall_a), Some(tall_c)) = (stacked(a.shape), stacked(c.shape))
        {
            a.shape = tall_a;
            b.shape.batches = Axis::SINGLE;
            c.shape = tall_c;
        }
        let length = |shape: Shape| shape.reach() * shape.kind.bytes() / 2;
        a.halfwords = a.halfwords.slice(..length(a.shape))?;
        b.halfwords = b.halfwords.slice(..length(b.shape))?;
        let c = Target { halfwords: c.halfwords.slice_mut(..length(c.shape))?, shape: c.shape };
        Ok(Self { a, b, bias, c, scaling })
    }

    pub fn batches(&self) -> usize {
        self.c.shape.batches.size
    }

    pub fn m(&self) -> usize {
        self.c.shape.rows.size
    }

    pub fn n(&self) -> usize {
        self.c.shape.columns.size
    }

    pub fn k(&self) -> usize {
        self.a.shape.columns.size
    }

    /// The same work for a shorter time, as it is or as the product of the transposes.
    pub fn oriented(&mut self, is_swapped: bool) -> Job<'_> {
        let Self { a, b, bias, scaling, .. } = *self;
        let Target { ref mut halfwords, shape } = self.c;
        if is_swapped {
            let c = Target { halfwords, shape: shape.transposed() };
            Job { a: b, b: a, bias: bias.map(Factor::transposed), c, scaling }
        } else {
            Job { a, b, bias, c: Target { halfwords, shape }, scaling }
        }
    }

    /// Whether the sums are only rounded.
    pub fn is_bare(&self) -> bool {
        self.bias.is_none() && self.scaling == Scaling::NONE
    }

    /// A kernel's argument for the bias, which is empty if there is none.
    pub fn bias_view(&self) -> Result<&'a View<u16>> {
        self.bias.map_or_else(|| self.a.halfwords.slice(..0), |bias| Ok(bias.halfwords))
    }

    pub fn plan(&self) -> Plan {
        let mut bias = self.bias.unwrap_or(self.a);
        for axis in [&mut bias.shape.rows, &mut bias.shape.columns].into_iter().filter(|axis| axis.size == 1) {
            axis.stride = 0;
        }
        let ending = Ending {
            c: self.c.layout(),
            bias: bias.layout(),
            has_bias: self.bias.is_some(),
            scaling: self.scaling,
            is_bare: self.is_bare(),
        };
        Plan { m: self.m(), n: self.n(), k: self.k(), a: self.a.layout(), b: self.b.layout(), ending }
    }
}

/// The batch as one tall matrix, if its rows are evenly spaced.
fn stacked(shape: Shape) -> Option<Shape> {
    let Shape { batches, rows, .. } = shape;
    let stride = if rows.size == 1 { batches.stride } else { rows.stride };
    let rows = Axis { size: batches.size.checked_mul(rows.size)?, stride };
    let is_even = batches.size > 1 && shape.rows.size.checked_mul(stride) == Some(batches.stride);
    is_even.then_some(Shape { batches: Axis::SINGLE, rows, ..shape })
}
