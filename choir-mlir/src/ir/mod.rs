//! The view of MLIR that all passes share: [`Op`] reads and edits operations, and [`Builder`] makes them.
#![cfg_attr(not(all(feature = "aie", feature = "air", feature = "pto")), allow(dead_code, unused_imports))]

mod attribute;
mod bitcode;
mod build;
mod context;
mod op;
mod rewrite;
mod symbols;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use attribute::{integers, map_results, number, quoted, stored_elements, symbol_path, text};
pub(crate) use bitcode::to_bitcode;
pub(crate) use build::{
    ATOMIC_OPERATIONS, Builder, FLOAT_PREDICATES, INTEGER_PREDICATES, New, Ordering, dynamic_sizes,
};
pub(crate) use context::{capture, frames, new_context, parse_own};
pub(crate) use melior::ir::{Attribute, Type, TypeLike, ValueLike};
pub(crate) use op::{Block, Op, Value, arguments, constant, id, last_in, ops_in, replace_uses, set_type, types, uses};
pub(crate) use rewrite::{retype, rewrite};
pub(crate) use symbols::Symbols;
pub(crate) use types::{DYNAMIC, ToType, TypeExt, function_type, join, memref_of, shape_numbers};
