//! Runs a launch: block after block, and within a block one wave at a time.

mod block;
mod launch;
mod program;
pub mod registers;
pub mod spaces;
pub mod waits;
mod wave;

pub use launch::{Launch, SWIZZLED};
pub use program::{Action, Code, Instruction, Program};
pub use wave::{Results, State, Wave};

use block::Block;
use choir_driver_core::failure::Result;
use choir_driver_core::global::Global;
use choir_driver_core::grid::{self, Grid, Progress};
use spaces::Spaces;
use std::sync::Arc;

impl grid::Launch for Launch {
    fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).product()
    }

    fn room(&self) -> u32 {
        self.room
    }

    fn start(self: Arc<Self>) -> Box<dyn grid::Run> {
        Box::new(Run { arguments: self.segment(), packet: self.packet(), grid: Grid::new(self.grid), launch: self })
    }
}

struct Run {
    launch: Arc<Launch>,
    arguments: Vec<u8>,
    packet: Vec<u8>,
    grid: Grid<Block>,
}

impl grid::Run for Run {
    fn advance(&mut self, global: Global<'_>) -> Result<Progress> {
        let launch = &self.launch;
        let mut spaces =
            Spaces { global, shared: Vec::new(), arguments: &mut self.arguments, packet: &mut self.packet };
        let start = |spare: Option<Block>, index| {
            let mut block = spare.unwrap_or_else(|| Block::new(launch));
            block.restart(launch, index);
            block
        };
        self.grid.advance(start, |block, deadline| block.advance(launch, &mut spaces, deadline))
    }
}
