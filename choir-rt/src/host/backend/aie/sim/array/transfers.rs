//! What a DMA channel does for one descriptor.

use super::descriptor::BufferDescriptor;
use super::history::{Access, Word};
use super::streams::{CAPACITY, header};
use super::tile::{ChannelId, MEMORY_TILE_WORDS, TileKind};
use super::{ARGUMENT_SPACING, Array, LockUse, Outcome, STEP_WORK, WORD_WORK};
use choir_abi::aie::HOST_APERTURE;

/// What a memory tile's first MM2S channel pads with. npu1 lacks the register, and pads with zeros.
const PAD_VALUE: u32 = 0xA_06E0;

pub struct Transfer {
    pub id: u32,
    pub descriptor: BufferDescriptor,
    /// Each is taken once it is done.
    pub acquire: Option<LockUse>,
    pub release: Option<LockUse>,
    pub moved: u64,
    /// How many descriptors ran before it in this pass over the chain.
    pub position: usize,
}

impl Transfer {
    /// Its words on the stream, with any header.
    pub fn total(&self, channel: ChannelId) -> u64 {
        self.descriptor.length + u64::from(channel.sends && self.descriptor.packet.is_some())
    }
}

impl ChannelId {
    /// Which of a memory tile's three windows it can use.
    fn reaches(self, window: u64) -> bool {
        window == 1 || window < 3 && self.number < 4
    }
}

impl Array<'_> {
    pub fn begin(&mut self, channel: ChannelId, id: u32, position: usize) -> Outcome<Transfer> {
        let (tile, kind) = (channel.tile, channel.tile.kind());
        if kind == TileKind::Memory && id / 24 != channel.number % 2 {
            return Err(format!("is given BD {id}, but even channels have BDs 0 to 23, and odd ones 24 to 47"));
        }
        let offset = |word: usize| tile.map().first_descriptor + 32 * id + 4 * word as u32;
        let mut words = self.descriptor_words(tile, id);
        let descriptor = BufferDescriptor::take(kind, &mut words);
        words.into_iter().enumerate().for_each(|(word, value)| self.store(tile, offset(word), value));
        if !descriptor.valid {
            return Err(format!("is given BD {id}, which is not marked valid"));
        } else if descriptor.compressed {
            return Err(format!("is given BD {id}, which asks for compression; the simulator lacks that"));
        }
        let lock = |used: Option<(u32, i64)>, acquires| {
            let Some((number, value)) = used else { return Ok(None) };
            let owner = match kind {
                TileKind::Memory if !channel.reaches((number / 64).into()) => None,
                TileKind::Memory => self.beside(tile, number as i32 / 64 - 1, 0),
                _ => Some(tile),
            };
            let beyond = || format!("is given BD {id}, whose lock {number} it cannot reach; its own are 64 to 127");
            owner.map(|tile| Some(LockUse { tile, id: number % 64, acquires, value })).ok_or_else(beyond)
        };
        let (acquire, release) = (lock(descriptor.acquire, true)?, lock(descriptor.release, false)?);
        self.work += STEP_WORK;
        Ok(Transfer { id, descriptor, acquire, release, moved: 0, position })
    }

    /// Moves as many words as the turn and the stream allow, and lists what that did to memory.
    pub fn move_words(&mut self, id: ChannelId, transfer: &mut Transfer) -> Outcome<Vec<(Word, Access)>> {
        let possible = match id.sends {
            true => CAPACITY.saturating_sub(self.streams.outbox(id.end()).len()),
            false => self.streams.inbox(id.end()).len(),
        };
        let count = (transfer.total(id) - transfer.moved).min(possible as u64).min(self.schedule.words_in_turn());
        if count == 0 {
            return Ok(Vec::new());
        }
        let accesses = if id.sends { self.send(id, transfer, count) } else { self.receive(id, transfer, count) }?;
        transfer.moved += count;
        self.work += WORD_WORK * count;
        // A ring of descriptors never ends, so it is no sign that a wait will.
        if id.tile.kind() == TileKind::Shim && transfer.position < id.tile.map().descriptors as usize {
            self.last_progress = self.work;
        }
        Ok(accesses)
    }

    fn send(&mut self, id: ChannelId, transfer: &Transfer, count: u64) -> Outcome<Vec<(Word, Access)>> {
        let (total, descriptor) = (transfer.total(id), &transfer.descriptor);
        let padding = self.register(id.tile, PAD_VALUE + 4 * id.number);
        let (mut words, mut accesses) = (Vec::with_capacity(CAPACITY), Vec::with_capacity(CAPACITY));
        for index in transfer.moved..transfer.moved + count {
            let value = match (index.checked_sub(total - descriptor.length), descriptor.packet) {
                (None, Some([kind, packet])) => header(id.tile, kind, packet),
                (index, _) => match index.and_then(|index| descriptor.word(index, true)) {
                    Some(address) => {
                        let word = self.word_at(id, address)?;
                        accesses.push((word, Access::Read));
                        // SAFETY: the word is in the array or in a buffer of the job, which its caller vouches for.
                        unsafe { self.pointer(word).read_unaligned() }
                    }
                    None => padding,
                },
            };
            words.push((value, descriptor.ends_packet && index + 1 == total));
        }
        self.streams.outbox(id.end()).extend(words);
        Ok(accesses)
    }

    fn receive(&mut self, id: ChannelId, transfer: &Transfer, count: u64) -> Outcome<Vec<(Word, Access)>> {
        let values: Vec<u32> = self.streams.inbox(id.end()).drain(..count as usize).collect();
        let mut accesses = Vec::with_capacity(CAPACITY);
        for (index, value) in (transfer.moved..).zip(values) {
            let Some(address) = transfer.descriptor.word(index, false) else { continue };
            let word = self.word_at(id, address)?;
            let pointer = self.pointer(word);
            // SAFETY: as above, and `word_at` gives a receiving channel only what may be written.
            let old = unsafe {
                let old = pointer.read_unaligned();
                pointer.write_unaligned(value);
                old
            };
            accesses.push((word, if old == value { Access::WriteAgain } else { Access::Write }));
        }
        Ok(accesses)
    }

    fn pointer(&mut self, word: Word) -> *mut u32 {
        match word {
            Word::Tile(index) => &raw mut self.memory[index],
            Word::Host { argument, index } => self.job.buffers[argument].start.wrapping_add(4 * index).cast(),
        }
    }

    fn word_at(&self, id: ChannelId, address: u64) -> Outcome<Word> {
        let window = || address / id.tile.map().memory_words as u64;
        let start = self.memory_of(id.tile);
        match id.tile.kind() {
            TileKind::Shim => self.host_word(address, !id.sends),
            TileKind::Memory if id.reaches(window()) => Ok(Word::Tile(start - MEMORY_TILE_WORDS + address as usize)),
            TileKind::Core if window() == 0 => Ok(Word::Tile(start + address as usize)),
            _ => Err(format!("reaches address {:#x}, beyond the memory that the channel sees", 4 * address)),
        }
    }

    fn host_word(&self, address: u64, writes: bool) -> Outcome<Word> {
        let place = (4 * address).checked_sub(ARGUMENT_SPACING + u64::from(HOST_APERTURE));
        let place = place.map(|place| ((place / ARGUMENT_SPACING) as usize, (place % ARGUMENT_SPACING) as usize));
        let Some((argument, offset)) = place.filter(|(argument, _)| *argument < self.job.buffers.len()) else {
            return Err(format!("reaches address {:#x}, which is in no argument", 4 * address));
        };
        let buffer = self.job.buffers[argument];
        if offset + 4 > buffer.bytes {
            Err(format!("reaches byte {} of argument {argument}, and that has {} bytes", offset + 3, buffer.bytes))
        } else if writes && !buffer.writes {
            Err(format!("writes argument {argument}, and that is read-only"))
        } else {
            Ok(Word::Host { argument, index: offset / 4 })
        }
    }
}
