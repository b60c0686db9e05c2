//! What the vector unit computes for each lane. An operation is found by its mnemonic without `v_`, whatever the chip:
//! where AMD has renamed one, both names are here.

mod bits;
mod compare;
mod convert;
mod division;
mod dot;
mod extrema;
mod integer;
mod lane;
mod operation;
mod real;

pub use bits::truth_table;
pub use compare::relation;
pub use dot::dot_product;
pub use extrema::{Nans, extremum};
pub use lane::{Brain, Float, Half, Lane, Type};
pub use operation::{Inputs, Operation};
pub use real::mixed_fma;

/// With `clamp`, an integer operation that can saturate does.
pub fn find(name: &str, clamp: bool) -> Option<Operation> {
    let saturating = || integer::saturating(name).filter(|_| clamp).map(Operation::saturating);
    saturating()
        .or_else(|| integer::find(name))
        .or_else(|| bits::find(name))
        .or_else(|| convert::find(name))
        .or_else(|| compare::find(name))
        .or_else(|| extrema::find(name))
        .or_else(|| division::find(name))
        .or_else(|| real::find(name))
}
