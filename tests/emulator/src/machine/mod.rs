//! Runs a launch: block after block, and within a block one warp at a time.

mod barrier;
mod block;
mod calls;
mod collective;
pub mod program;
pub mod spaces;
mod warp;

pub use spaces::Spaces;
pub use warp::{PendingCopy, Warp};

use crate::failure::Result;
use block::Block;
use choir_driver_core::global::Global;
use choir_driver_core::grid::{self, Grid, Progress};
use program::Program;
use std::io::Write;
use std::sync::Arc;

pub struct Launch {
    pub program: Arc<Program>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub params: Vec<u8>,
}

/// The numbers of the set bits.
#[inline]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 32)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Runs `action` for each lane, and blames a failure on its lane.
#[inline]
pub fn each_lane(mask: u32, mut action: impl FnMut(usize) -> Result) -> Result {
    lanes(mask).try_for_each(|lane| {
        action(lane).map_err(|mut failure| {
            failure.lane = Some(lane);
            failure
        })
    })
}

impl grid::Launch for Launch {
    fn start(self: Arc<Self>) -> Box<dyn grid::Run> {
        Box::new(Run { params: self.params.clone(), grid: Grid::new(self.grid), launch: self })
    }
}

struct Run {
    launch: Arc<Launch>,
    params: Vec<u8>,
    grid: Grid<Block>,
}

impl grid::Run for Run {
    fn advance(&mut self, global: Global<'_>) -> Result<Progress> {
        let launch = &self.launch;
        let mut spaces = Spaces::new(global, &mut self.params, launch.program.constant_bank);
        let start = |spare: Option<Block>, index| {
            let mut block = spare.unwrap_or_else(|| Block::new(launch));
            block.restart(launch, index);
            block
        };
        let outcome = self.grid.advance(start, |block, deadline| block.advance(launch, &mut spaces, deadline));
        if !spaces.printed.is_empty() {
            // A closed standard output is no fault of the kernel's.
            let _ = std::io::stdout().write_all(&spaces.printed).and_then(|()| std::io::stdout().flush());
        }
        outcome
    }
}
