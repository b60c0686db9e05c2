//! A kernel for Huawei's Ascend NPUs, as the model runs it and as the C++ writer prints it.

mod conversion;
mod machine;
mod program;
mod requirement;

pub use conversion::{Conversion, Rounding};
pub use machine::{Core, Direction, FLAGS, Generation, Order, Pipe, Space, Split, Tile};
pub use program::{
    Action, Combine, Dimension, Expression, Function, LARGEST_PRODUCT, MODEL, Operation, Parameter, Program, Query,
    Statement, Unary,
};
pub use requirement::{LARGEST_ROW_STRIDE, Requirement};

/// A value of a [`Function`]: an integer, sign-extended to 64 bits; an `f32`; a pointer; or a window.
pub type Id = usize;
