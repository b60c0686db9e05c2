//! What the runtime and the hardware give a kernel to start with: hidden arguments, a packet and registers.

use super::program::Program;
use super::registers::{EXEC, TEMPORARIES};
use super::spaces::{ARGUMENTS, PACKET, PRIVATE_APERTURE, SCRATCH, SHARED_APERTURE, scratch_offset};
use super::wave::Wave;
use crate::chip::Family;
use crate::code_object::UserValue;
use choir_driver_core::grid::coordinates;
use std::sync::Arc;

/// The room that a lane gets for a stack whose size the compiler does not know.
const DYNAMIC_STACK: u32 = 16 << 10;
/// The segment of arguments is whole units of this size, and LLVM may load all of the last.
const SEGMENT_UNIT: usize = 16;
/// In the high half of a buffer's address: lanes take turns in the buffer, as they do in scratch memory.
pub const SWIZZLED: u64 = 1 << 63;

pub struct Launch {
    pub program: Arc<Program>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// With zeros for the hidden ones.
    pub arguments: Vec<u8>,
    pub room: u32,
}

impl Launch {
    fn threads(&self) -> usize {
        self.block.iter().product::<u32>() as usize
    }

    pub(super) fn shared_size(&self) -> u32 {
        self.program.kernel.descriptor.shared + self.dynamic_shared
    }

    fn scratch_size(&self) -> u32 {
        let descriptor = &self.program.kernel.descriptor;
        descriptor.private.next_multiple_of(4) + if descriptor.has_dynamic_stack() { DYNAMIC_STACK } else { 0 }
    }

    fn axes(&self) -> u32 {
        (0..3).rfind(|&axis| self.grid[axis] * self.block[axis] > 1).map_or(1, |last| last as u32 + 1)
    }

    /// The arguments, with the hidden ones filled. Those for services that the stand-in lacks stay null.
    pub(super) fn segment(&self) -> Vec<u8> {
        let mut segment = self.arguments.clone();
        for argument in &self.program.kernel.metadata.arguments {
            let value = match argument.kind.as_str() {
                "hidden_block_count_x" => self.grid[0],
                "hidden_block_count_y" => self.grid[1],
                "hidden_block_count_z" => self.grid[2],
                "hidden_group_size_x" => self.block[0],
                "hidden_group_size_y" => self.block[1],
                "hidden_group_size_z" => self.block[2],
                "hidden_grid_dims" => self.axes(),
                "hidden_dynamic_lds_size" => self.dynamic_shared,
                "hidden_private_base" => (PRIVATE_APERTURE >> 32) as u32,
                "hidden_shared_base" => (SHARED_APERTURE >> 32) as u32,
                _ => continue,
            };
            segment[argument.bytes.clone()].iter_mut().zip(value.to_le_bytes()).for_each(|(byte, part)| *byte = part);
        }
        segment.resize(segment.len().next_multiple_of(SEGMENT_UNIT), 0);
        segment
    }

    /// An `hsa_kernel_dispatch_packet_t`.
    pub(super) fn packet(&self) -> Vec<u8> {
        const KERNEL_DISPATCH: u32 = 2;
        let [x, y, z] = self.block;
        let mut words = vec![KERNEL_DISPATCH | self.axes() << 16, x | y << 16, z];
        words.extend((0..3).map(|axis| self.grid[axis] * self.block[axis]));
        words.extend([self.scratch_size(), self.shared_size()]);
        let kernel_object = 0;
        let pointers = [kernel_object, ARGUMENTS, 0, 0];
        words.into_iter().flat_map(u32::to_le_bytes).chain(pointers.into_iter().flat_map(u64::to_le_bytes)).collect()
    }

    pub(super) fn waves(&self) -> Vec<Wave> {
        let Program { kernel, family, .. } = &*self.program;
        let size = kernel.descriptor.wave_size() as usize;
        let vectors = kernel.descriptor.vector_registers(*family);
        let accumulators = kernel.descriptor.accumulators(*family);
        let wave = |index| Wave::new(index, size, vectors, accumulators, self.scratch_size() as usize);
        (0..self.threads().div_ceil(size)).map(wave).collect()
    }

    /// Readies a wave for the block at `position`.
    pub(super) fn start_wave(&self, wave: &mut Wave, position: [u64; 3]) {
        wave.restart(self.program.entry, self.program.kernel.descriptor.mode());
        let threads = (self.threads() - wave.index * wave.size).min(wave.size);
        wave.set_scalar(EXEC, true, u64::MAX >> (64 - threads));
        self.set_user_values(wave);
        self.set_system_values(wave, position.map(|index| index as u32));
        self.set_thread_indices(wave, threads);
    }

    fn set_user_values(&self, wave: &mut Wave) {
        let descriptor = &self.program.kernel.descriptor;
        let mut next = 0;
        for value in descriptor.user_values() {
            let bits = match value {
                UserValue::ScratchBuffer => SCRATCH | SWIZZLED,
                UserValue::Packet => PACKET,
                UserValue::Queue | UserValue::DispatchNumber => 0,
                UserValue::Arguments => ARGUMENTS,
                UserValue::FlatScratch => SCRATCH,
                UserValue::ScratchSize => self.scratch_size().into(),
            };
            wave.set_scalar(next, value.words() > 1, bits);
            next += value.words();
        }
        let words = self.arguments.as_chunks().0;
        for (register, word) in wave.scalars[next..].iter_mut().zip(descriptor.preloaded_words()) {
            *register = words.get(word).copied().map_or(0, u32::from_le_bytes);
        }
    }

    fn set_system_values(&self, wave: &mut Wave, position: [u32; 3]) {
        let Program { kernel, family, .. } = &*self.program;
        let descriptor = &kernel.descriptor;
        let index = wave.index as u32;
        if *family == Family::Rdna4 {
            let [x, y, z] = position;
            wave.scalars[TEMPORARIES + 7] = y | if descriptor.wants_block_index(2) { z << 16 } else { 0 };
            wave.scalars[TEMPORARIES + 8] = index << 25;
            wave.scalars[TEMPORARIES + 9] = x;
            return;
        }
        let indices = (0..3).filter(|&axis| descriptor.wants_block_index(axis)).map(|axis| position[axis]);
        let waves = self.threads().div_ceil(wave.size) as u32;
        let info = descriptor.wants_block_info().then_some(u32::from(index == 0) << 31 | index << 20 | waves);
        let offset = (descriptor.has_scratch() && !family.places_scratch()).then_some(scratch_offset(wave.index));
        let registers = wave.scalars[descriptor.user_registers()..].iter_mut();
        registers.zip(indices.chain(info).chain(offset)).for_each(|(register, value)| *register = value);
    }

    fn set_thread_indices(&self, wave: &mut Wave, threads: usize) {
        let axes = self.program.kernel.descriptor.thread_axes().min(3);
        let mut thread = coordinates((wave.index * wave.size) as u64, self.block).map(|index| index as u32);
        for lane in 0..threads {
            if self.program.family == Family::Rdna2 {
                (0..axes).for_each(|axis| wave.vectors[axis][lane] = thread[axis]);
            } else {
                wave.vectors[0][lane] = (0..axes).map(|axis| thread[axis] << (10 * axis)).sum();
            }
            // Counting is much faster than dividing for each lane.
            for (index, size) in thread.iter_mut().zip(self.block) {
                *index += 1;
                if *index < size {
                    break;
                }
                *index = 0;
            }
        }
    }
}
