//! The array's state, its address space and its locks.

mod control;
mod cores;
mod queues;
mod report;
mod rounds;
mod streams;
mod trace;
mod transfers;

use super::history::{self, History, Party};
use super::order::{self, Order, Schedule};
use super::tile::{self, CORE_TILE_WORDS, ChannelId, MEMORY_TILE_WORDS, ROWS, TileId, TileKind};
use super::{ARGUMENT_SPACING, Job, Outcome, descriptor};
use cores::SimulatedCore;
use queues::DmaChannel;
use std::collections::BTreeMap;
use streams::Streams;
use trace::{EventModule, TraceUnit};

const CORE_CONTROL: u32 = 0x3_2000;
const CORE_STATUS: u32 = 0x3_2004;
const MAX_LOCK_VALUE: i64 = 63;

/// What one step of a DMA, a switch or a lock counts for, so that all work takes about as long to simulate.
const STEP_WORK: u64 = 4096;
/// What it counts for to move one word.
const WORD_WORK: u64 = STEP_WORK / streams::CAPACITY as u64;

pub struct Array<'a> {
    pub job: &'a Job<'a>,
    columns: u32,
    /// The memory tiles, and then the core tiles. There is one more memory tile at either end, as a partition has its
    /// neighbours: designs that write their own descriptors do keep data there.
    pub memory: Vec<u32>,
    /// Whatever else was written.
    registers: BTreeMap<u32, u32>,
    /// The instruction that last wrote each descriptor.
    descriptor_writers: BTreeMap<(TileId, u32), usize>,
    channels: BTreeMap<ChannelId, DmaChannel>,
    cores: BTreeMap<TileId, SimulatedCore>,
    streams: Streams,
    traces: BTreeMap<EventModule, TraceUnit>,
    schedule: Schedule,
    pub history: History,
    /// The number of the instruction that is being executed, once the sequence has begun.
    pub instruction: Option<usize>,
    pub work: u64,
    /// The work done when a word last went to or came from the host.
    pub last_progress: u64,
    /// Whether something may be able to go on.
    stirred: bool,
    /// Whether the last write was to a switch.
    rerouted: bool,
}

/// An acquire or a release.
#[derive(Clone, Copy)]
pub struct LockUse {
    pub tile: TileId,
    pub id: u32,
    pub acquires: bool,
    pub value: i64,
}

impl<'a> Array<'a> {
    pub fn new(job: &'a Job<'a>, columns: u32, order: Order) -> Self {
        let words = (columns as usize + 2) * MEMORY_TILE_WORDS + (columns * (ROWS - 2)) as usize * CORE_TILE_WORDS;
        Self {
            job,
            columns,
            memory: vec![0; words],
            registers: BTreeMap::new(),
            descriptor_writers: BTreeMap::new(),
            channels: BTreeMap::new(),
            cores: BTreeMap::new(),
            streams: Streams::default(),
            traces: BTreeMap::new(),
            schedule: Schedule::new(order),
            history: History::new(job, words),
            instruction: None,
            work: 0,
            last_progress: 0,
            stirred: false,
            rerouted: false,
        }
    }

    pub fn beside(&self, tile: TileId, right: i32, up: i32) -> Option<TileId> {
        let (column, row) = (tile.column.checked_add_signed(right)?, tile.row.checked_add_signed(up)?);
        (column < self.columns && row < ROWS).then_some(TileId { column, row })
    }

    /// Where a tile's memory starts in [`Self::memory`].
    pub fn memory_of(&self, tile: TileId) -> usize {
        let (column, columns) = (tile.column as usize, self.columns as usize);
        match tile.kind() {
            TileKind::Core => {
                (columns + 2) * MEMORY_TILE_WORDS + ((tile.row as usize - 2) * columns + column) * CORE_TILE_WORDS
            }
            _ => (column + 1) * MEMORY_TILE_WORDS,
        }
    }

    fn locate(&self, address: u32) -> Outcome<(TileId, u32)> {
        let tile = self.beside(TileId { column: address >> 25, row: address >> 20 & 0x1F }, 0, 0);
        let outside = || {
            let (place, columns) = (self.job.place(self.instruction), self.columns);
            format!(
                "{address:#x} is not the address of a word in an array of {columns} columns\n  it is used at {place}"
            )
        };
        Ok((tile.filter(|_| address.is_multiple_of(4)).ok_or_else(outside)?, address & 0xF_FFFF))
    }

    pub fn register(&self, tile: TileId, offset: u32) -> u32 {
        self.registers.get(&tile.address(offset)).copied().unwrap_or(0)
    }

    /// Changes a register with no other effect.
    pub fn store(&mut self, tile: TileId, offset: u32, value: u32) {
        self.registers.insert(tile.address(offset), value);
    }

    pub fn read(&self, address: u32) -> Outcome<u32> {
        let (tile, offset) = self.locate(address)?;
        Ok(match offset as usize / 4 {
            word if word < tile.map().memory_words => self.memory[self.memory_of(tile) + word],
            _ if offset == CORE_STATUS => u32::from(self.cores.get(&tile).is_some_and(SimulatedCore::is_done)) << 20,
            _ => self.register(tile, offset),
        })
    }

    pub fn write(&mut self, address: u32, value: u32) -> Outcome {
        let (tile, offset) = self.locate(address)?;
        let (map, word) = (tile.map(), offset as usize / 4);
        if word < map.memory_words {
            let index = self.memory_of(tile) + word;
            self.memory[index] = value;
            return Ok(());
        }
        let old = self.register(tile, offset);
        self.store(tile, offset, value);
        let within = |start: u32, bytes: u32| offset.checked_sub(start).filter(|past| *past < bytes);
        self.rerouted = within(map.switch, 0x400).is_some();
        if let Some(past) = within(map.first_channel, 16 * map.channels) {
            let channel = ChannelId { tile, sends: past / 8 >= map.channels, number: past / 8 % map.channels };
            if past % 8 == 0 { self.control_channel(channel, old, value) } else { self.push_task(channel, value) }?;
        } else if let Some(past) = within(map.first_descriptor, 32 * map.descriptors) {
            self.descriptor_writers.extend(self.instruction.map(|instruction| ((tile, past / 32), instruction)));
            return Ok(());
        } else if within(map.first_lock, 16 * map.locks).is_some() {
            self.store(tile, offset, value & MAX_LOCK_VALUE as u32);
        } else if offset == CORE_CONTROL && tile.kind() == TileKind::Core {
            self.control_core(tile, value);
        } else if self.rerouted {
            self.streams.forget_circuits();
        } else if !self.control_events(tile, offset, value) {
            return Ok(());
        }
        self.stirred = true;
        Ok(())
    }

    fn lock_value(&self, lock: LockUse) -> i64 {
        self.register(lock.tile, lock.tile.map().first_lock + 16 * lock.id).into()
    }

    /// Does it, unless it must wait.
    pub fn use_lock(&mut self, lock: LockUse, user: Party) -> bool {
        let held = self.lock_value(lock);
        let new = if lock.acquires && lock.value >= 0 {
            (held == lock.value).then_some(held)
        } else {
            Some(held + lock.value)
        };
        let Some(new) = new.filter(|new| (0..=MAX_LOCK_VALUE).contains(new)) else { return false };
        self.store(lock.tile, lock.tile.map().first_lock + 16 * lock.id, new as u32);
        let party = Party::Lock(lock.tile, lock.id);
        if lock.acquires {
            self.history.tell(party, user)
        } else {
            self.history.tell(user, party)
        }
        true
    }

    pub fn describe_wait(&self, lock: LockUse) -> String {
        let LockUse { tile, id, value, .. } = lock;
        let wanted = match lock.acquires {
            true if value < 0 => format!("be at least {}", -value),
            true => format!("be {value}"),
            false => format!("have room for {value}, within 0 to {MAX_LOCK_VALUE}"),
        };
        format!("waits for lock {id} of {tile} to {wanted}; it is {}", self.lock_value(lock))
    }
}
