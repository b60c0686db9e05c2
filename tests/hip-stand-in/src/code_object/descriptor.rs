//! The 64 bytes from which the hardware starts a kernel, as LLVM's AMDGPUUsage lays them out.

use crate::chip::Family;
use std::ops::Range;

pub struct Descriptor {
    /// The bytes of LDS, without the dynamic ones.
    pub shared: u32,
    /// The bytes of scratch memory for each lane, without a dynamic stack.
    pub private: u32,
    /// The address of the first instruction.
    pub entry: u64,
    resources_1: u32,
    resources_2: u32,
    resources_3: u32,
    properties: u32,
}

/// What a kernel can ask for in its first SGPRs, in the order in which they come.
#[derive(Clone, Copy)]
pub enum UserValue {
    ScratchBuffer,
    Packet,
    Queue,
    Arguments,
    DispatchNumber,
    FlatScratch,
    ScratchSize,
}

impl UserValue {
    pub fn words(self) -> usize {
        match self {
            Self::ScratchBuffer => 4,
            Self::ScratchSize => 1,
            _ => 2,
        }
    }
}

fn field(word: u32, bits: Range<u32>) -> usize {
    (word >> bits.start & ((1 << bits.len()) - 1)) as usize
}

impl Descriptor {
    pub fn read(bytes: &[u8; 64], address: u64) -> Self {
        let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Self {
            shared: word(0),
            private: word(4),
            entry: address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32),
            resources_3: word(44),
            resources_1: word(48),
            resources_2: word(52),
            properties: word(56),
        }
    }

    /// Refuses what cannot start here.
    pub fn check(&self, family: Family) -> Result<(), &'static str> {
        let user_words = self.user_values().map(UserValue::words).sum::<usize>() + self.preloaded_words().len();
        let has_ieee_and_clamp = field(self.resources_1, 21..22) & field(self.resources_1, 23..24) == 1;
        if user_words > self.user_registers() {
            Err("it asks for more user SGPRs than it counts")
        } else if self.mode() & 0xF != 0 {
            Err("the emulator rounds only to nearest")
        } else if family < Family::Rdna4 && !has_ieee_and_clamp {
            Err("the emulator has only the IEEE and DX10 clamp modes")
        } else if self.private > 0 && !self.has_scratch() {
            Err("it has a stack, and does not enable scratch memory")
        } else {
            Ok(())
        }
    }

    pub fn wave_size(&self) -> u32 {
        if field(self.properties, 10..11) == 1 { 32 } else { 64 }
    }

    /// The low bits of the register MODE, which say how to round and what to do with denormals.
    pub fn mode(&self) -> u32 {
        field(self.resources_1, 12..20) as u32
    }

    fn all_vector_registers(&self) -> usize {
        (field(self.resources_1, 0..6) + 1) * 8
    }

    pub fn vector_registers(&self, family: Family) -> usize {
        let before_accumulators = if family.is_cdna() { (field(self.resources_3, 0..6) + 1) * 4 } else { 256 };
        self.all_vector_registers().min(before_accumulators)
    }

    pub fn accumulators(&self, family: Family) -> usize {
        if family.is_cdna() { (self.all_vector_registers() - self.vector_registers(family)).min(256) } else { 0 }
    }

    pub fn user_values(&self) -> impl Iterator<Item = UserValue> {
        use UserValue::*;
        let all = [ScratchBuffer, Packet, Queue, Arguments, DispatchNumber, FlatScratch, ScratchSize];
        all.into_iter().filter(|&value| self.properties >> value as u32 & 1 == 1)
    }

    /// The words of the arguments that follow the user's values in SGPRs.
    pub fn preloaded_words(&self) -> Range<usize> {
        let first = field(self.properties, 23..32);
        first..first + field(self.properties, 16..23)
    }

    /// The system's values start at this SGPR.
    pub fn user_registers(&self) -> usize {
        field(self.resources_2, 1..6)
    }

    pub fn has_scratch(&self) -> bool {
        field(self.resources_2, 0..1) == 1
    }

    pub fn has_dynamic_stack(&self) -> bool {
        field(self.properties, 11..12) == 1
    }

    pub fn wants_block_index(&self, axis: usize) -> bool {
        field(self.resources_2, 7..10) >> axis & 1 == 1
    }

    pub fn wants_block_info(&self) -> bool {
        field(self.resources_2, 10..11) == 1
    }

    /// For how many axes a thread gets its index.
    pub fn thread_axes(&self) -> usize {
        field(self.resources_2, 11..13) + 1
    }
}
