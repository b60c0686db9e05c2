//! The three kinds of tile, their channels, and where each has its registers.

use std::fmt;

pub const ROWS: u32 = 6;
pub const MEMORY_TILE_WORDS: usize = 128 << 10;
pub const CORE_TILE_WORDS: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TileId {
    pub column: u32,
    pub row: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChannelId {
    pub tile: TileId,
    pub sends: bool,
    pub number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TileKind {
    Shim,
    Memory,
    Core,
}

/// The offsets of a kind's registers, and how many of each thing it has.
pub struct Map {
    pub memory_words: usize,
    pub first_lock: u32,
    pub locks: u32,
    pub first_descriptor: u32,
    pub descriptors: u32,
    pub first_channel: u32,
    /// In each direction.
    pub channels: u32,
    pub switch: u32,
}

const SHIM: Map = Map {
    memory_words: 0,
    first_lock: 0x1_4000,
    locks: 16,
    first_descriptor: 0x1_D000,
    descriptors: 16,
    first_channel: 0x1_D200,
    channels: 2,
    switch: 0x3_F000,
};
const MEMORY: Map = Map {
    memory_words: MEMORY_TILE_WORDS,
    first_lock: 0xC_0000,
    locks: 64,
    first_descriptor: 0xA_0000,
    descriptors: 48,
    first_channel: 0xA_0600,
    channels: 6,
    switch: 0xB_0000,
};
const CORE: Map = Map { memory_words: CORE_TILE_WORDS, first_lock: 0x1_F000, first_channel: 0x1_DE00, ..SHIM };

impl TileId {
    pub fn kind(self) -> TileKind {
        match self.row {
            0 => TileKind::Shim,
            1 => TileKind::Memory,
            _ => TileKind::Core,
        }
    }

    pub fn map(self) -> &'static Map {
        [&SHIM, &MEMORY, &CORE][self.kind() as usize]
    }

    pub fn address(self, offset: u32) -> u32 {
        self.column << 25 | self.row << 20 | offset
    }
}

impl fmt::Display for TileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile ({}, {})", self.column, self.row)
    }
}

impl fmt::Display for ChannelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} channel {} of {}", if self.sends { "MM2S" } else { "S2MM" }, self.number, self.tile)
    }
}
