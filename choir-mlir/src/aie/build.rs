//! What the `aie` and `aiex` dialects add to the building of operations.

use super::model::Tile;
use super::ports::Port;
use crate::ir::{Attribute, Block, New, Op, Value, join, replace_uses};
use melior::ir::attribute::IntegerAttribute;
use melior::ir::r#type::IntegerType;
use melior::ir::{self, BlockLike, RegionLike};

pub fn packet_header(op: Op<'_>, [kind, id]: [i64; 2]) -> Attribute<'_> {
    op.parse_attribute(&format!("#aie.packet_info<pkt_type = {kind}, pkt_id = {id}>"))
}

/// Sizes and strides, outermost first. Nothing for an empty list.
pub fn layout_attribute<'c>(op: Op<'c>, dimensions: &[[i64; 2]]) -> Option<Attribute<'c>> {
    let each = dimensions.iter().map(|[size, stride]| format!("<size = {size}, stride = {stride}>"));
    (!dimensions.is_empty()).then(|| op.parse_attribute(&format!("#aie<bd_dim_layout_array[{}]>", join(each))))
}

/// Sets a `ui32`.
pub fn set_word(op: Op<'_>, name: &str, word: u32) {
    op.set(name, &format!("{word} : ui32"));
}

impl New<'_> {
    pub fn u8(self, name: &str, value: u8) -> Self {
        self.set(name, &format!("{value} : ui8"))
    }

    pub fn u32(self, name: &str, value: u32) -> Self {
        self.make(name, |context| IntegerAttribute::new(IntegerType::unsigned(context, 32).into(), value.into()).into())
    }

    pub fn at(self, tile: Tile) -> Self {
        self.i32("column", tile.column).i32("row", tile.row)
    }

    pub fn port(self, bundle: &str, channel: &str, port: Port) -> Self {
        self.i32(bundle, port.bundle as i64).i32(channel, port.channel)
    }

    pub fn source(self, port: Port) -> Self {
        self.port("source_bundle", "source_channel", port)
    }

    pub fn destination(self, port: Port) -> Self {
        self.port("dest_bundle", "dest_channel", port)
    }

    /// Tiles, locks, tasks and the like are all values of type `index`.
    pub fn gives_handle(self) -> Self {
        self.gives("index")
    }

    /// Gives it a region that holds only `aie.end`.
    pub fn body(self) -> Self {
        self.region(&[], "aie.end")
    }
}

pub fn block_before(other: Block<'_>) -> Block<'_> {
    other.parent_region().expect("the block is in a region").insert_block_before(other, ir::Block::new(&[]))
}

pub fn block_after(other: Block<'_>) -> Block<'_> {
    other.parent_region().expect("the block is in a region").insert_block_after(other, ir::Block::new(&[]))
}

/// Removes the arguments of `op`'s first block, after putting `values` in their places.
pub fn bind_arguments<'c>(op: Op<'c>, values: &[Value<'c>]) {
    for (index, argument) in op.arguments().into_iter().enumerate().rev() {
        replace_uses(argument, values[index]);
        // SAFETY: the block is alive, and its last argument has no uses left.
        unsafe { mlir_sys::mlirBlockEraseArgument(op.blocks()[0].to_raw(), index as u32) }
    }
}
