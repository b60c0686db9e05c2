//! What the functions that reduce each row and then rewrite it have in common.

pub mod cpu;
pub mod gpu;

use crate::check::same_shape;
use crate::float::{Float, Pack};
use crate::team::Division;
use crate::worker::rows_in_run;
use choir_rt::{Result, Shaped, ShapedMut, View};

/// An input and an output of one shape. In place the input is empty, and a kernel reads the output.
pub struct Rows<'a, T> {
    pub input: &'a View<T>,
    pub output: &'a mut View<T>,
    pub columns: usize,
}

impl<'a, T: Float> Rows<'a, T> {
    pub fn apart(function: &str, input: Shaped<'a, T>, output: ShapedMut<'a, T>) -> Result<Self> {
        same_shape(function, input, &output)?;
        Ok(Self { input: input.view(), output: output.into_view(), columns: input.columns() })
    }

    pub fn in_place(rows: ShapedMut<'a, T>) -> Result<Self> {
        let columns = rows.columns();
        let (input, output) = rows.into_view().split_at_mut(0)?;
        Ok(Self { input, output, columns })
    }

    /// How many have any elements.
    pub fn count(&self) -> usize {
        self.output.len().checked_div(self.columns).unwrap_or(0)
    }

    /// The CPU's grid.
    pub fn runs(&self) -> usize {
        self.count().div_ceil(rows_in_run(self.columns))
    }

    /// A GPU's grid.
    pub fn teams(&self) -> Division {
        Division::of_rows(self.count(), self.columns.div_ceil(T::Wide::LANES))
    }
}
