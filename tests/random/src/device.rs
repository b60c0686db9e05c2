//! What the random kernels call.

// A few seeds may not use it all.
#![allow(dead_code)]

use choir_rt::gpu::{block, combine::Add, warp};
use choir_rt::prelude::*;

const MOST_THREADS: usize = 64;
pub const SLOTS: usize = 2;

#[derive(Clone, Copy)]
pub struct Place {
    /// Along the grid.
    pub x: usize,
    pub y: usize,
    /// The thread's number in its block.
    pub t: usize,
    pub threads: usize,
    /// Its number in the grid.
    pub g: usize,
}

impl Place {
    pub fn of_thread() -> Self {
        let (thread, size) = (gpu::thread_idx(), gpu::block_dim());
        let t = (thread.z * size.y + thread.y) * size.x + thread.x;
        let threads = size.x * size.y * size.z;
        Self { x: gpu::global_idx().x, y: thread.y, t, threads, g: gpu::block_idx().x * threads + t }
    }
}

pub enum Step {
    Far(usize),
    Near(u8),
    Stay,
}

impl Step {
    pub fn new(which: usize, distance: usize) -> Self {
        match which % 3 {
            0 => Self::Far(distance),
            1 => Self::Near(distance as u8),
            _ => Self::Stay,
        }
    }
}

/// It stays a call, with the address of a local array.
#[inline(never)]
pub fn stir(local: &mut [u32; 6], at: usize, value: u32) -> (u8, u32) {
    local[at % 6] ^= value;
    (local[0] as u8, local[1])
}

/// What a block's threads do together.
#[derive(Clone, Copy)]
pub struct Team {
    tile: Shared<'static, u32>,
    /// Each thread's own words, side by side.
    slots: Shared<'static, u32>,
    t: usize,
}

impl Team {
    pub fn new(t: usize) -> Self {
        let tile = shared!([u32; MOST_THREADS]);
        tile.store(t, 0);
        let team = Self { tile, slots: shared!([u32; MOST_THREADS * SLOTS]), t };
        (0..SLOTS).for_each(|slot| team.keep(slot, 0));
        team
    }

    pub fn keep(self, slot: usize, value: u32) {
        self.slots.store(self.t * SLOTS + slot % SLOTS, value);
    }

    pub fn kept(self, slot: usize) -> u32 {
        self.slots.load(self.t * SLOTS + slot % SLOTS)
    }

    #[inline(never)]
    pub fn kept_by_call(self, slot: usize) -> u32 {
        self.kept(slot)
    }

    pub fn barrier(self) {
        gpu::barrier();
    }

    /// Offers `value`, and takes the latest offer of thread `from`.
    pub fn exchange(self, value: u32, from: usize) -> u32 {
        self.tile.store(self.t, value);
        gpu::barrier();
        let taken = self.tile.load(from);
        gpu::barrier();
        taken
    }

    pub fn block_sum(self, value: u32) -> u32 {
        block::sum(value)
    }

    pub fn warp_sum(self, value: u32) -> u32 {
        warp::sum(value)
    }

    pub fn warp_scan(self, value: u32) -> u32 {
        warp::inclusive_scan(Add, value)
    }

    pub fn count_votes(self, vote: bool) -> u32 {
        warp::ballot(vote).count_ones()
    }

    pub fn shuffle_up(self, value: u32, lanes: usize) -> u32 {
        warp::shuffle_up(value, lanes)
    }
}
