//! One cluster. Each block runs for as long as it can, so that the others are as early or as late as the rules allow.
//! Without clusters, each block is one.

use super::block::{Block, Halt};
use super::neighbours::{ClusterBarrier, Neighbours};
use super::resident::{Life, Resident};
use super::shared::SharedMemory;
use super::{Launch, Spaces};
use crate::failure::{Result, violation};
use choir_driver_core::grid::{Progress, coordinates};
use std::time::Instant;

/// Rounds in which every warp waits in vain, after which that is a deadlock. A `try_wait` gives up many times in them.
const PATIENCE: u32 = 4096;

pub struct Cluster {
    /// By rank.
    blocks: Vec<Block>,
    neighbours: Neighbours,
    backwards: bool,
}

impl Cluster {
    pub fn new(launch: &Launch) -> Self {
        let program = &launch.program;
        let dynamic = program.dynamic_start()..program.dynamic_start() + u64::from(launch.dynamic_shared);
        let variables: Vec<_> = program.shared.iter().cloned().chain([dynamic]).collect();
        let resident = |_| Resident::new(SharedMemory::new(variables.clone(), program.is_asynchronous));
        let ranks = 0..launch.cluster_size();
        Self {
            blocks: ranks.clone().map(|rank| Block::new(launch, rank)).collect(),
            neighbours: Neighbours { blocks: ranks.map(resident).collect(), ..Neighbours::default() },
            backwards: false,
        }
    }

    pub fn restart(&mut self, launch: &Launch, index: u64) {
        self.backwards = index % 2 == 1;
        self.neighbours.barrier = ClusterBarrier::new(launch.cluster_size() * launch.block.iter().product::<u32>());
        self.neighbours.blocks.iter_mut().for_each(Resident::restart);
        for (block, rank) in self.blocks.iter_mut().zip(0..) {
            block.restart(launch, coordinates(index, launch.clusters()), (index + rank) % 2 == 1);
        }
    }

    pub fn advance(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        std::mem::swap(&mut self.neighbours, &mut spaces.neighbours);
        let outcome = self.take_turns(launch, spaces, deadline);
        std::mem::swap(&mut self.neighbours, &mut spaces.neighbours);
        outcome
    }

    fn take_turns(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        let mut idle_rounds = 0;
        loop {
            let mut has_stalled = false;
            let mut waiting = None;
            for turn in 0..self.blocks.len() {
                let rank = if self.backwards { self.blocks.len() - 1 - turn } else { turn };
                spaces.neighbours.rank = rank;
                if spaces.neighbours.own().life != Life::Finished {
                    spaces.neighbours.own().life = Life::Running;
                    match self.blocks[rank].advance(launch, spaces, deadline)? {
                        Halt::Finished => {}
                        Halt::Polling => has_stalled = true,
                        Halt::Waiting { warp } => waiting = waiting.or(Some((rank, warp))),
                    }
                }
            }
            if has_stalled {
                return Ok(Progress::Stalled);
            }
            let Some((rank, warp)) = waiting else { return Ok(Progress::Finished) };
            idle_rounds = if std::mem::take(&mut spaces.neighbours.has_progressed) { 0 } else { idle_rounds + 1 };
            if idle_rounds == PATIENCE {
                let failure = violation!(LAUNCH_FAILED, "deadlock: it waits here, and no thread can end the wait");
                return Err(self.blocks[rank].locate_wait(launch, failure, warp));
            }
        }
    }
}
