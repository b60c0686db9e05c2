//! Keeps the blocks of a cooperative launch that have reached the grid's barrier.
//!
//! The launch runs in rounds. Each takes every block that has not finished on to its next barrier, once.

use super::scratch::Scratch;
use crate::host::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) struct Parked {
    /// For each block, its memory.
    blocks: Vec<Mutex<Option<Scratch>>>,
    /// Whether one has come in this round.
    has_any: AtomicBool,
    pub is_first_round: bool,
}

impl Parked {
    /// `None` if there is no room.
    pub fn new(count: u64) -> Option<Self> {
        let mut blocks = Vec::new();
        blocks.try_reserve_exact(count as usize).ok()?;
        blocks.resize_with(count as usize, Mutex::default);
        Some(Self { blocks, has_any: false.into(), is_first_round: true })
    }

    pub fn put(&self, block: u64, scratch: Scratch) {
        *lock(&self.blocks[block as usize]) = Some(scratch);
        // A store from every worker for every block would keep the line moving.
        if !self.has_any.load(Ordering::Relaxed) {
            self.has_any.store(true, Ordering::Relaxed);
        }
    }

    pub fn take(&self, block: u64) -> Option<Scratch> {
        lock(&self.blocks[block as usize]).take()
    }

    /// Tells whether any block is left.
    pub fn next_round(&mut self) -> bool {
        self.is_first_round = false;
        std::mem::take(self.has_any.get_mut())
    }
}
