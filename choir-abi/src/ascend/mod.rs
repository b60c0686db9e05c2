//! A kernel for Huawei's Ascend NPUs, as the model runs it and as the C++ writer prints it.

mod machine;
mod program;

pub use machine::{Core, Direction, FLAGS, Generation, Order, Pipe, Space, Split, Tile};
pub use program::{
    Action, Combine, Dimension, Expression, Function, Id, LARGEST_PRODUCT, MODEL, Operation, Parameter, Program, Query,
    Statement, Unary,
};
