//! How tiles must be laid out. The model keeps every tile row-major, so only the C++ depends on these rules.

use super::Refusal;
use choir_abi::ascend::{Operation, Order, Space, Tile};

/// `blayout` and `slayout`.
type Layout = (Order, Option<Order>);

const ROWS: Layout = (Order::RowMajor, None);
const COLUMNS: Layout = (Order::ColumnMajor, None);
const NZ: Layout = (Order::ColumnMajor, Some(Order::RowMajor));
const ZN: Layout = (Order::RowMajor, Some(Order::ColumnMajor));

const WRITE_NZ: &str = "`blayout=col_major, slayout=row_major` (NZ)";
const WRITE_ZN: &str = "`blayout=row_major, slayout=col_major` (ZN)";

/// The unit in which a chip addresses a tile.
const BLOCK_BYTES: u64 = 32;
const BOX_EDGE: u64 = 16;

fn layout(tile: &Tile) -> Layout {
    (tile.order, tile.box_order)
}

pub(crate) fn check_tile(tile: &Tile) -> Result<(), Refusal> {
    let wanted = match tile.space {
        Space::Left if tile.box_order != Some(Order::RowMajor) => "`slayout=row_major`",
        Space::Right if layout(tile) != ZN => "`blayout=row_major, slayout=col_major`",
        Space::Acc if layout(tile) != NZ || tile.fractal != 1024 => {
            "`blayout=col_major, slayout=row_major, fractal=1024`"
        }
        _ => return tile.box_order.map_or_else(|| check_lines(tile), |order| check_boxes(tile, order)),
    };
    let what = format!("has a layout that no chip takes in `{}`", tile.space.name());
    Err(Refusal::new(what, format!("write {wanted}")))
}

fn check_lines(tile: &Tile) -> Result<(), Refusal> {
    let (line, length) = if tile.order == Order::RowMajor { ("row", tile.shape[1]) } else { ("column", tile.shape[0]) };
    let bytes = length * tile.element.size();
    if bytes.is_multiple_of(BLOCK_BYTES) {
        return Ok(());
    }
    let padded = bytes.next_multiple_of(BLOCK_BYTES) / tile.element.size();
    Err(Refusal::new(
        format!("has {line}s of {bytes} bytes, and a chip needs a multiple of {BLOCK_BYTES}"),
        format!("give a {line} {padded} elements, and say with `valid=` that {length} are used"),
    ))
}

fn check_boxes(tile: &Tile, order: Order) -> Result<(), Refusal> {
    let in_block = BLOCK_BYTES / tile.element.size();
    let [height, width] = match (tile.fractal, order) {
        (512, Order::RowMajor) => [BOX_EDGE, in_block],
        (512, Order::ColumnMajor) => [in_block, BOX_EDGE],
        (1024, _) => [BOX_EDGE; 2],
        (other, _) => return Err(Refusal::new(format!("has `fractal={other}`"), "write 512, or 1024 in `acc`")),
    };
    let [rows, columns] = tile.shape;
    let whole_rows = if tile.space == Space::Vec || rows == 1 { rows } else { rows.next_multiple_of(height) };
    let whole_columns = columns.next_multiple_of(width);
    if [whole_rows, whole_columns] == tile.shape {
        return Ok(());
    }
    Err(Refusal::new(
        format!("has a tile of {rows}x{columns}, which is not whole boxes of {height}x{width}"),
        format!("make it {whole_rows}x{whole_columns}, with `valid={rows}x{columns}`"),
    ))
}

pub(crate) fn check_operation(operation: Operation, inputs: &[Tile], out: &Tile) -> Result<(), Refusal> {
    match operation {
        Operation::Product { .. } | Operation::Fill => Ok(()),
        Operation::Move => check_move(&inputs[0], out),
        Operation::RepeatColumn => check_plain(out),
        Operation::Reduce(_) if layout(out) == ROWS || (layout(out) == COLUMNS && out.shape[1] == 1) => {
            check_plain(&inputs[0])
        }
        Operation::Reduce(_) => Err(Refusal::new(
            "needs an output that is row-major, or column-major with one column",
            "leave its `blayout` and `slayout` out",
        )),
        _ => inputs.iter().chain([out]).try_for_each(check_plain),
    }
}

fn check_plain(tile: &Tile) -> Result<(), Refusal> {
    if layout(tile) == ROWS {
        return Ok(());
    }
    Err(Refusal::new("takes only tiles that are `row_major` and `none_box`", "leave `blayout` and `slayout` out"))
}

fn check_move(from: &Tile, out: &Tile) -> Result<(), Refusal> {
    if from.space == Space::Acc && layout(out) != NZ {
        return Err(Refusal::new("moves from `acc` only into an NZ tile", format!("write {WRITE_NZ}")));
    }
    check_source(from)?;
    if from.space == Space::Mat && from.shape != out.shape {
        let ([rows, columns], [height, width]) = (from.shape, out.shape);
        let what = format!("from `mat` needs equal shapes, and these are {rows}x{columns} and {height}x{width}");
        return Err(Refusal::new(what, "take a part with `pto.textract`"));
    }
    Ok(())
}

/// Of the input of a move or an extraction.
pub(crate) fn check_source(from: &Tile) -> Result<(), Refusal> {
    if from.space != Space::Mat || [NZ, ZN].contains(&layout(from)) {
        return Ok(());
    }
    let what = "feeds `left` and `right` only from an NZ or a ZN tile";
    Err(Refusal::new(what, format!("give the tile in `mat` {WRITE_NZ} or {WRITE_ZN}")))
}

/// Whether a load from an `nd` window must put the rows into boxes.
pub(crate) fn is_nz(tile: &Tile) -> bool {
    layout(tile) == NZ
}

/// `is_matrix` says that all but the window's last two extents are the constant 1.
pub(crate) fn check_load(tile: &Tile, is_column_major: bool, is_matrix: bool) -> Result<(), Refusal> {
    let (plain, boxed) = if is_column_major { (COLUMNS, ZN) } else { (ROWS, NZ) };
    if layout(tile) != plain && (layout(tile) != boxed || tile.space != Space::Mat) {
        let (what, help) = match is_column_major {
            true => ("a `dn` window only into a column-major tile or a ZN `mat`", ["`blayout=col_major`", WRITE_ZN]),
            false => ("an `nd` window only into a row-major tile or an NZ `mat`", ["no layout", WRITE_NZ]),
        };
        return Err(Refusal::new(
            format!("loads {what}"),
            format!("give the tile {}, or in `mat` {}", help[0], help[1]),
        ));
    }
    if is_nz(tile) && !is_matrix {
        let help = "make all its `sizes` but the last two the constant 1";
        return Err(Refusal::new("loads an NZ tile only from a window of one matrix", help));
    }
    Ok(())
}

pub(crate) fn check_print(tile: &Tile) -> Result<(), Refusal> {
    if tile.space == Space::Vec {
        return Ok(());
    }
    Err(Refusal::new("prints only tiles in `vec` on a chip", "store this one, or push it to a vector core"))
}

/// Of a push from `vec` on A5, and the tiles that pop such entries.
pub(crate) fn check_direct_push(pushed: &Tile, popped: &[Tile]) -> Result<(), Refusal> {
    if popped.is_empty() || popped.iter().any(|tile| layout(tile) == layout(pushed)) {
        return Ok(());
    }
    Err(Refusal::new(
        "does not change the layout on A5, and the cube core pops another",
        format!(
            "first `pto.tmov` it into a `vec` tile with the popped tile's layout, such as {WRITE_NZ}, and push that"
        ),
    ))
}
