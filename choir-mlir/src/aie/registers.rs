//! Where things are in the address space of an AIE2 or AIE2P array.

use super::model::{Channel, Direction, Kind, Model, Tile};
use super::ports::{End, Port};

pub const OFFSET_MASK: u32 = 0xF_FFFF;
pub const PROGRAM_MEMORY: u32 = 0x2_0000;
pub const PROGRAM_BYTES: u32 = 16 << 10;
/// Where a core sees the first of its four data memories.
pub const CORE_WINDOWS: u32 = 0x4_0000;
pub const CORE_CONTROL: u32 = 0x3_2000;
pub const CORE_ENABLE: u32 = 1;
/// The same bit serves a core and a DMA channel.
pub const RESET: u32 = 2;
pub const CASCADE: u32 = 0x3_6060;
pub const SHIM_MUX: u32 = 0x1_F000;
pub const SHIM_DEMUX: u32 = 0x1_F004;
pub const CONTROLLER_ID_MASK: u32 = 0x1F00;
pub const RULES_PER_PORT: u32 = 4;
/// How many words the firmware's scratchpad has.
pub const SCRATCHPAD_WORDS: i64 = 32;

impl Tile {
    pub fn address(self, offset: u32) -> u32 {
        self.column << 25 | self.row << 20 | offset
    }

    pub fn holding(address: u32) -> Self {
        Self { column: address >> 25, row: address >> 20 & 0x1F }
    }
}

/// What a write to a channel's queue register holds.
pub fn task(descriptor: u32, repeats: u32, token: bool) -> u32 {
    descriptor | repeats << 16 | u32::from(token) << 31
}

impl Model {
    fn pick(&self, tile: Tile, [shim, memory, core]: [u32; 3]) -> u32 {
        tile.address([shim, memory, core][self.kind(tile) as usize])
    }

    pub fn lock_register(&self, tile: Tile, id: u32) -> u32 {
        self.pick(tile, [0x1_4000, 0xC_0000, 0x1_F000]) + 16 * id
    }

    pub fn descriptor_register(&self, tile: Tile, id: u32) -> u32 {
        self.pick(tile, [0x1_D000, 0xA_0000, 0x1_D000]) + 32 * id
    }

    pub fn control_register(&self, channel: Channel) -> u32 {
        let earlier = if channel.direction == Direction::Mm2s { self.channels(channel.tile) } else { 0 };
        self.pick(channel.tile, [0x1_D200, 0xA_0600, 0x1_DE00]) + 8 * (earlier + channel.number)
    }

    pub fn queue_register(&self, channel: Channel) -> u32 {
        self.control_register(channel) + 4
    }

    /// The word with which an MM2S channel of an AIE2P memory tile pads.
    pub fn pad_register(&self, channel: Channel) -> u32 {
        channel.tile.address(0xA_06E0) + 4 * channel.number
    }

    fn switch_registers(&self, tile: Tile) -> u32 {
        self.pick(tile, [0x3_F000, 0xB_0000, 0x3_F000])
    }

    pub fn port_register(&self, tile: Tile, end: End, port: Port) -> u32 {
        self.switch_registers(tile) + if end == End::Input { 0x100 } else { 0 } + 4 * self.port_number(tile, end, port)
    }

    /// The first of the two that pick the ports whose events can be traced.
    pub fn port_selection_register(&self, tile: Tile) -> u32 {
        self.switch_registers(tile) + 0xF00
    }

    pub fn rule_register(&self, tile: Tile, input: Port, rule: u32) -> u32 {
        self.switch_registers(tile) + 0x200 + 4 * (RULES_PER_PORT * self.port_number(tile, End::Input, input) + rule)
    }

    /// Whether a write there only stores a word, so that it can be moved or overwritten. That is so for memories,
    /// descriptors and switches. Any other register may act when written: locks, queues, resets, events and the rest.
    pub fn only_stores(&self, address: u32) -> bool {
        let tile = Tile::holding(address);
        let within = |start: u32, bytes: u32| (start..start + bytes).contains(&address);
        // A shim has no memory, and nothing else below its locks.
        let low = if self.kind(tile) == Kind::Shim { 0x1_4000 } else { self.memory_bytes(tile) };
        self.contains(tile)
            && address.is_multiple_of(4)
            && (within(tile.address(0), low)
                || within(self.descriptor_register(tile, 0), 32 * self.descriptors(tile))
                || within(self.switch_registers(tile), 0x400)
                || self.kind(tile) == Kind::Core && within(tile.address(PROGRAM_MEMORY), PROGRAM_BYTES))
    }
}
