//! The vendor's names for types and operations.

use crate::ascend::modes::ROUNDINGS;
use crate::ascend::tile_ops::OPERATIONS;
use choir_abi::ascend::{Conversion, Generation, Operation, Order, Pipe, Split, Tile};
use choir_abi::mlir::Scalar;

/// The template argument for an extent that a constructor gives.
pub(super) const DYNAMIC: &str = "-1";

pub(super) fn element(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "bool".into(),
        Scalar::Signed(bytes) => format!("int{}_t", 8 * bytes),
        Scalar::Unsigned(bytes) => format!("uint{}_t", 8 * bytes),
        Scalar::Index | Scalar::Pointer => "int64_t".into(),
        Scalar::F16 => "half".into(),
        Scalar::Bf16 => "bfloat16_t".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
    }
}

/// The type in which a kernel takes a number.
pub(super) fn argument(scalar: Scalar) -> String {
    element(if scalar.is_real() { Scalar::F32 } else { scalar })
}

pub(super) fn tile(tile: &Tile) -> String {
    let order = |order| match order {
        Some(Order::RowMajor) => "RowMajor",
        Some(Order::ColumnMajor) => "ColMajor",
        None => "NoneBox",
    };
    let Tile { space, shape: [rows, columns], fractal, pad, compact, .. } = *tile;
    let [valid_rows, valid_columns] =
        tile.valid.map(|extent| extent.map_or(DYNAMIC.into(), |extent| extent.to_string()));
    let compact = if compact == 0 { String::new() } else { format!(", CompactMode({compact})") };
    format!(
        "Tile<TileType::{space:?}, {}, {rows}, {columns}, BLayout::{}, {valid_rows}, {valid_columns}, SLayout::{}, \
         {fractal}, PadValue({pad}){compact}>",
        element(tile.element),
        order(Some(tile.order)),
        order(tile.box_order)
    )
}

pub(super) fn pipe(pipe: &Pipe, generation: Generation) -> String {
    let Pipe { flag_base, slot_size, slots, nosplit, .. } = pipe;
    let direction = ["C2V", "V2C", "BOTH"][usize::from(pipe.mask) - 1];
    // A local pipe stages nothing, and the template takes 2 for it.
    let local_slots = if generation == Generation::A5 { 2 } else { pipe.local_slots };
    format!("TPipe<{flag_base}, Direction::DIR_{direction}, {slot_size}, {slots}, {local_slots}, {nosplit}>")
}

pub(super) fn split(split: Split) -> String {
    match split {
        Split::Whole => "TileSplitAxis::TILE_NO_SPLIT".into(),
        Split::Rows => "TileSplitAxis::TILE_UP_DOWN".into(),
        Split::Columns => "TileSplitAxis::TILE_LEFT_RIGHT".into(),
        // We do not know their names.
        Split::OddRows | Split::OddColumns => format!("TileSplitAxis({})", split as u8),
    }
}

pub(super) fn operation(operation: Operation) -> String {
    let operation = operation.conversion().map_or(operation, |_| Operation::Convert);
    let (name, _) = OPERATIONS.iter().find(|row| row.1 == operation).expect("each operation came from the table");
    name.to_uppercase().replace('.', "_")
}

/// The last arguments of a conversion to `element`.
pub(super) fn modes(conversion: Conversion, element: Scalar) -> String {
    let (name, _) = ROUNDINGS.iter().find(|row| row.1 == conversion.rounding).expect("the table has them all");
    let saturation = if conversion.saturates && !element.is_real() { ", SaturationMode::ON" } else { "" };
    format!("RoundMode::CAST_{name}{saturation}")
}
