//! Blocks of memory, and the pool that keeps dropped ones for the next allocation.
//!
//! A block remembers the work that uses it, in the pool too. So a drop never waits, and whoever gets the block next
//! is ordered after that work like any other user.

use super::streams::StreamState;
use super::{Engine, EngineState};
use crate::host::backend::{ALIGNMENT, Memory, MemoryKind};
use crate::host::{ErrorKind, Result};
use std::collections::{BTreeMap, VecDeque};

/// Drivers hand out large blocks in pages of this size.
const LARGE_PAGE: usize = 2 << 20;
/// With this many dropped blocks of a size busy in other streams, waiting for one is better than taking more memory.
const MOST_BUSY: usize = 8;
const MOST_KEPT_ON_THE_HOST: usize = 1 << 30;

/// The last operations of one stream on a block.
#[derive(Clone, Copy)]
pub(super) struct BlockUse {
    pub stream: usize,
    /// Zero if the stream has only read the block since the last write.
    pub write: u64,
    pub last: u64,
}

impl BlockUse {
    /// The operation that must be complete before a read, or before a write.
    #[inline]
    pub fn conflict(self, writes: bool) -> u64 {
        if writes { self.last } else { self.write }
    }
}

pub(super) struct PooledBlock {
    memory: Memory,
    /// The last write, and every stream's last read since.
    pub uses: Vec<BlockUse>,
    /// Whether the program has its address, so that work on the CPU must be complete when its call returns.
    pub is_exposed: bool,
}

impl PooledBlock {
    /// Notes an operation that comes after all that it conflicts with.
    pub fn note_use(&mut self, stream: usize, number: u64, writes: bool) {
        if writes {
            self.uses.clear();
        }
        match self.uses.iter_mut().find(|used| used.stream == stream) {
            Some(used) => used.last = number,
            None => self.uses.push(BlockUse { stream, write: if writes { number } else { 0 }, last: number }),
        }
    }

    /// The streams whose work on it is not known to be complete.
    fn busy_in(&self, streams: &[StreamState]) -> impl Iterator<Item = usize> {
        self.uses.iter().filter(|used| streams[used.stream].completed < used.last).map(|used| used.stream)
    }
}

#[derive(Default)]
pub(super) struct Pool {
    /// Dropped blocks by size, oldest first.
    kept: BTreeMap<(usize, MemoryKind), VecDeque<usize>>,
    kept_bytes: usize,
    /// Entries of [`EngineState::blocks`] that have no memory.
    vacant: Vec<usize>,
    /// How many blocks the program has the address of.
    pub exposed: usize,
}

/// Rounds up by at most an eighth, so that similar sizes share blocks.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 16).clamp(ALIGNMENT, 16 * LARGE_PAGE))
}

impl Engine {
    /// A block of at least `bytes`, with unknown contents, for use in `stream` first. `bytes` is not zero.
    pub fn allocate(&self, kind: MemoryKind, bytes: usize, stream: usize) -> Result<(usize, Memory)> {
        let size = size_class(bytes);
        if let Some(found) = self.lock().take_kept(kind, size, stream) {
            return Ok(found);
        }
        let memory = match self.enter()?.allocate(kind, size) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.trim()?;
                self.enter()?.allocate(kind, bytes.next_multiple_of(ALIGNMENT))?
            }
            other => other?,
        };
        Ok((self.adopt(memory), memory))
    }

    /// Starts to track `memory` as a block.
    pub fn adopt(&self, memory: Memory) -> usize {
        let mut state = self.lock();
        let block = PooledBlock { memory, uses: Vec::with_capacity(4), is_exposed: false };
        if let Some(index) = state.pool.vacant.pop() {
            state.blocks[index] = block;
            return index;
        }
        state.blocks.push(block);
        state.blocks.len() - 1
    }

    /// Waits for the work on a foreign block, and stops tracking it.
    pub fn disown(&self, block: usize) -> Result<()> {
        let uses = self.lock().blocks[block].uses.clone();
        uses.iter().try_for_each(|used| self.wait_in_drop(used.stream, used.last))?;
        self.lock().vacate(block);
        Ok(())
    }

    /// Puts a block in the pool. Work in flight may still use it.
    pub fn release(&self, block: usize) {
        let most = self.properties.memory_bytes.map_or(MOST_KEPT_ON_THE_HOST, |bytes| bytes / 4);
        let mut state = self.lock();
        let memory = state.blocks[block].memory;
        state.set_exposed(block, false);
        state.pool.kept.entry((memory.bytes, memory.kind)).or_default().push_back(block);
        state.pool.kept_bytes += memory.bytes;
        // Work in flight may still read a failure here. The next buffer's first value heals what that has of the block.
        if !state.spoiled.is_empty() && !state.is_busy(block) {
            state.spoiled.heal_block(block);
        }
        if state.pool.kept_bytes > most {
            drop(state);
            let _ = self.shrink(most);
        }
    }

    /// Waits for all work, and frees every block in the pool.
    pub fn trim(&self) -> Result<()> {
        self.drain_where(|_| true)?;
        self.shrink(0)
    }

    fn shrink(&self, most: usize) -> Result<()> {
        let driver = self.enter()?;
        let evicted = self.lock().evict(most);
        // SAFETY: no buffer has the memory, and the work that used it is complete.
        evicted.into_iter().for_each(|memory| unsafe { driver.free(memory) });
        Ok(())
    }

    /// Blocks until the host may read the block, or write it.
    pub fn wait_for_block(&self, block: usize, writes: bool) -> Result<()> {
        if !self.is_asynchronous && !self.has_jobs() {
            return Ok(());
        }
        let uses = self.lock().blocks[block].uses.clone();
        uses.iter().try_for_each(|used| self.wait(used.stream, used.conflict(writes)))
    }

    /// Bytes that the pool holds and no buffer has.
    pub fn kept_bytes(&self) -> usize {
        self.lock().pool.kept_bytes
    }
}

impl EngineState {
    pub(super) fn is_busy(&self, block: usize) -> bool {
        self.blocks[block].busy_in(&self.streams).next().is_some()
    }

    pub(super) fn set_exposed(&mut self, block: usize, is_exposed: bool) {
        let was_exposed = std::mem::replace(&mut self.blocks[block].is_exposed, is_exposed);
        self.pool.exposed = self.pool.exposed + usize::from(is_exposed) - usize::from(was_exposed);
    }

    fn take_kept(&mut self, kind: MemoryKind, size: usize, stream: usize) -> Option<(usize, Memory)> {
        let kept = self.pool.kept.get_mut(&(size, kind))?;
        let ready = |&block: &usize| self.blocks[block].busy_in(&self.streams).all(|busy| busy == stream);
        // The newest block is the likeliest to be in a cache.
        let newest = kept.iter().rev().take(MOST_BUSY).position(ready).map(|back| kept.len() - 1 - back);
        let block = kept.remove(newest.or((kept.len() >= MOST_BUSY).then_some(0))?)?;
        self.pool.kept_bytes -= size;
        Some((block, self.blocks[block].memory))
    }

    /// Takes idle blocks out of the pool, the largest first, until it holds at most `most` bytes.
    pub(super) fn evict(&mut self, most: usize) -> Vec<Memory> {
        let mut evicted = Vec::new();
        for (&(size, _), kept) in self.pool.kept.iter_mut().rev() {
            kept.retain(|&block| {
                let idle = self.blocks[block].busy_in(&self.streams).next().is_none();
                let goes = idle && self.pool.kept_bytes > most;
                if goes {
                    self.pool.kept_bytes -= size;
                    evicted.push(block);
                }
                !goes
            });
        }
        self.pool.kept.retain(|_, kept| !kept.is_empty());
        evicted.into_iter().map(|block| self.vacate(block)).collect()
    }

    fn vacate(&mut self, index: usize) -> Memory {
        self.set_exposed(index, false);
        self.pool.vacant.push(index);
        self.spoiled.heal_block(index);
        let vacant = PooledBlock { memory: Memory::NONE, uses: Vec::new(), is_exposed: false };
        std::mem::replace(&mut self.blocks[index], vacant).memory
    }
}
