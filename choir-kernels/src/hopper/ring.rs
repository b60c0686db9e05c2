//! A ring of stages in shared memory, which one thread fills by tensor copies and other warps drain.

use choir_rt::gpu::hopper::{self, Barrier};
use choir_rt::prelude::*;

/// The barriers of a ring. Turns count up from zero, and turn `t` uses stage `t % stages`.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    /// For each stage, one barrier that says it is full, and one that says it is empty.
    words: Shared<'a, u64>,
    /// How many blocks, from the cluster's first, copy into each other's stages. A stage is empty once it is in all.
    blocks: usize,
}

impl<'a> Ring<'a> {
    /// A ring with a stage for each two `words`.
    ///
    /// # Safety
    /// All the threads of `blocks` blocks call it, which are one or a whole cluster, and then pass a barrier together.
    /// Nothing else touches the words.
    /// One thread calls [`Self::fill`] for each turn in order. Each of `warps` whole warps calls [`Self::wait`] and
    /// then [`Self::release`] for each turn, both in order. Several blocks take the same turns, and [`Self::close`].
    pub unsafe fn new(words: Shared<'a, u64>, warps: usize, blocks: usize) -> Self {
        if gpu::thread_idx().x == 0 {
            for index in 0..words.len() {
                // SAFETY: one thread does this once, and the caller passes a barrier.
                unsafe { Barrier::at(words, index).init(if index % 2 == 0 { 1 } else { blocks * warps }) };
            }
            hopper::fence_async();
            if blocks > 1 {
                hopper::fence_barrier_init();
            }
        }
        Self { words, blocks }
    }

    fn stages(self) -> u32 {
        self.words.len() as u32 / 2
    }

    /// The stage that a turn uses.
    pub fn stage(self, turn: u32) -> usize {
        (turn % self.stages()) as usize
    }

    fn lap(self, turn: u32) -> usize {
        (turn / self.stages()) as usize
    }

    fn full(self, turn: u32) -> Barrier<'a> {
        Barrier::at(self.words, 2 * self.stage(turn))
    }

    fn empty(self, turn: u32) -> Barrier<'a> {
        Barrier::at(self.words, 2 * self.stage(turn) + 1)
    }

    /// Waits until the turn's stage is free, and gives the barrier that copies of exactly `bytes` must then report to.
    pub fn fill(self, turn: u32, bytes: usize) -> Barrier<'a> {
        self.wait_until_free(turn);
        // SAFETY: by the protocol of `new`, this is the phase's one arrival.
        unsafe { self.full(turn).arrive_expecting(bytes) };
        self.full(turn)
    }

    fn wait_until_free(self, turn: u32) {
        // SAFETY: by the protocol of `new`. The phase before the first counts as ended, so the first lap goes through.
        unsafe { self.empty(turn).wait(self.lap(turn) + 1) }
    }

    /// Keeps the block alive until no other will arrive at its barriers. The thread that has filled `turns` calls it.
    pub fn close(self, turns: u32) {
        (0..self.stages()).for_each(|ahead| self.wait_until_free(turns + ahead));
    }

    /// Waits until the turn's copies have arrived.
    pub fn wait(self, turn: u32) {
        // SAFETY: by the protocol of `new`, the stage cannot go a lap further until this warp releases it.
        unsafe { self.full(turn).wait(self.lap(turn)) }
    }

    /// Says that this warp has done reading the turn's stage.
    pub fn release(self, turn: u32) {
        let lane = gpu::thread_idx().x % 32;
        if lane < self.blocks {
            // SAFETY: by the protocol of `new`, each warp arrives once in a phase, and each block waits for it.
            unsafe { if self.blocks == 1 { self.empty(turn).arrive() } else { self.empty(turn).arrive_at(lane) } }
        }
    }
}
