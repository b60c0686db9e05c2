//! Writes to the array's address space, and the operations that stand for them.

use super::design::Design;
use super::model::{Channel, Tile};
use super::read::At;
use super::registers::{OFFSET_MASK, RESET};
use crate::ir::{New, Op};
use choir_compiler::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Word {
        address: u32,
        value: u32,
    },
    /// It changes only the bits in `mask`.
    Masked {
        address: u32,
        mask: u32,
        value: u32,
    },
    Block {
        address: u32,
        words: Vec<u32>,
    },
}

impl Write {
    pub fn address(&self) -> u32 {
        let (Self::Word { address, .. } | Self::Masked { address, .. } | Self::Block { address, .. }) = self;
        *address
    }

    pub fn is_op(op: Op<'_>) -> bool {
        matches!(op.name(), "aiex.npu.write32" | "aiex.npu.maskwrite32" | "aiex.npu.blockwrite")
    }

    /// What one of the three operations writes, with any buffer or tile that it names worked into the address.
    pub fn from_op<'c>(design: &Design<'c>, op: Op<'c>) -> Result<Self> {
        op.require_settled()?;
        let words = op.is("aiex.npu.blockwrite").then(|| design.block_data(op)).transpose()?;
        let address = full_address(design, op, words.as_ref().map_or(1, Vec::len))?;
        let value = op.int("value") as u32;
        Ok(match (words, op.is("aiex.npu.maskwrite32")) {
            (Some(words), _) => Self::Block { address, words },
            (None, true) => Self::Masked { address, mask: op.int("mask") as u32, value },
            (None, false) => Self::Word { address, value },
        })
    }

    pub fn insert<'c>(&self, design: &mut Design<'c>, place: Op<'c>) {
        let new = match *self {
            Self::Word { value, .. } => New::like(place, "aiex.npu.write32").u32("value", value),
            Self::Masked { mask, value, .. } => {
                New::like(place, "aiex.npu.maskwrite32").u32("mask", mask).u32("value", value)
            }
            Self::Block { ref words, .. } => {
                New::like(place, "aiex.npu.blockwrite").operands(&[design.constant_words(words, place).output()])
            }
        };
        new.u32("address", self.address()).before(place);
    }
}

/// Where an operation writes `count` words, with any buffer or tile that it names worked in.
pub fn full_address<'c>(design: &Design<'c>, op: Op<'c>, count: usize) -> Result<u32> {
    let given = op.int("address");
    let address = if op.has("buffer") {
        let (tile, offset) = design.buffer_word(op, given, count)?;
        tile.address(offset)
    } else if let Some(tile) = named_tile(design, op)? {
        tile.address(given as u32 & OFFSET_MASK)
    } else {
        given as u32
    };
    let last = (address & OFFSET_MASK) as usize + 4 * count.saturating_sub(1);
    op.require(last <= OFFSET_MASK as usize, || format!("writes past {OFFSET_MASK:#x}, the last offset in a tile"))?;
    Ok(address)
}

/// The tile in a write's `column` and `row`.
pub fn named_tile<'c>(design: &Design<'c>, op: Op<'c>) -> Result<Option<Tile>> {
    match (op.number("column"), op.number("row")) {
        (Some(column), Some(row)) => design.model.tile(column, row).map(Some).at(op),
        (None, None) => Ok(None),
        _ => Err(op.fault("needs both `column` and `row`, or neither")),
    }
}

/// Writes one word at an offset in a tile that the operation names.
pub fn insert_in_tile(tile: Tile, address: u32, value: u32, place: Op<'_>) {
    New::like(place, "aiex.npu.write32")
        .at(tile)
        .u32("address", address & OFFSET_MASK)
        .u32("value", value)
        .before(place);
}

/// Sets the reset bit of a core's or a channel's control register, and clears it again.
pub fn insert_reset(register: u32, place: Op<'_>) {
    for value in [RESET, 0] {
        let write = New::like(place, "aiex.npu.maskwrite32").at(Tile::holding(register));
        write.u32("address", register & OFFSET_MASK).u32("mask", RESET).u32("value", value).before(place);
    }
}

/// Begins an `aiex.npu.push_queue` of BD `id`.
pub fn queue_push(channel: Channel, id: i64, repeats: i64, token: bool, source: Op<'_>) -> New<'_> {
    let push = New::like(source, "aiex.npu.push_queue").at(channel.tile);
    let push = push.i32("direction", channel.direction as i64).i32("channel", channel.number);
    push.flag("issue_token", token).i32("repeat_count", repeats).i32("bd_id", id)
}

/// Waits for a channel's token.
pub fn insert_sync(channel: Channel, place: Op<'_>) {
    let sync = New::like(place, "aiex.npu.sync").at(channel.tile).i32("column_num", 1).i32("row_num", 1);
    sync.i32("direction", channel.direction as i64).i32("channel", channel.number).before(place);
}
