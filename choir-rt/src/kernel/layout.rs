//! How an [`Out`](crate::Out) is shared among threads, and its iterators.
//!
//! The layout is part of the type because every thread must use the same one: if threads could choose, two could own
//! one element.

pub use super::out::{Elements, GridElements, Outputs, Row, RowElements, RowIter, Zip};

/// Elements by index: iterating yields `(index, &mut T)`. The launch argument is `&mut View<T>`.
pub enum Flat {}

/// A row for each block: iterating yields `(row, Row)` to all the block's threads alike, so they may synchronise
/// inside that loop, and iterating the [`Row`] yields `(column, &mut T)`. The launch argument is
/// `view.shaped_mut(rows, columns)?`.
pub enum Rows {}

/// Elements in two dimensions: iterating yields `((row, column), &mut T)`. The launch argument is
/// `view.shaped_mut(rows, columns)?`.
pub enum Grid {}
