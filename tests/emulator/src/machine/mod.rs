//! Runs a launch: cluster after cluster, and within a cluster one warp at a time.

mod barrier;
mod block;
mod calls;
mod cluster;
mod collective;
pub mod mbarrier;
pub mod neighbours;
mod products;
pub mod program;
pub mod resident;
pub mod shared;
pub mod spaces;
pub mod stores;
mod warp;

pub use spaces::Spaces;
pub use warp::{PendingCopy, Warp};

use crate::counts::Counts;
use crate::failure::Result;
use choir_driver_core::global::Global;
use choir_driver_core::grid::{self, Grid, Progress};
use cluster::Cluster;
use program::Program;
use std::io::Write;
use std::sync::Arc;

pub struct Launch {
    pub program: Arc<Program>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Its shape in blocks, if the launch or the kernel gives one.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u32,
    pub params: Vec<u8>,
    pub room: u32,
}

impl Launch {
    fn cluster_shape(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    fn cluster_size(&self) -> u32 {
        self.cluster_shape().iter().product()
    }

    /// The grid, in clusters.
    fn clusters(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis] / self.cluster_shape()[axis])
    }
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
    fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).product()
    }

    fn room(&self) -> u32 {
        self.room
    }

    fn start(self: Arc<Self>) -> Box<dyn grid::Run> {
        Box::new(Run {
            params: self.params.clone(),
            grid: Grid::new(self.clusters()),
            counts: Counts::default(),
            launch: self,
        })
    }
}

struct Run {
    launch: Arc<Launch>,
    params: Vec<u8>,
    grid: Grid<Cluster>,
    counts: Counts,
}

impl grid::Run for Run {
    fn advance(&mut self, global: Global<'_>) -> Result<Progress> {
        let launch = &self.launch;
        let mut spaces = Spaces::new(global, &mut self.params, launch.program.constant_bank, self.counts);
        let start = |spare: Option<Cluster>, index| {
            let mut cluster = spare.unwrap_or_else(|| Cluster::new(launch));
            cluster.restart(launch, index);
            cluster
        };
        let outcome = self.grid.advance(start, |cluster, deadline| cluster.advance(launch, &mut spaces, deadline));
        self.counts = spaces.counts;
        if matches!(outcome, Ok(Progress::Finished)) {
            self.counts.report(&launch.program.name);
        }
        if !spaces.printed.is_empty() {
            // A closed standard output is no fault of the kernel's.
            let _ = std::io::stdout().write_all(&spaces.printed).and_then(|()| std::io::stdout().flush());
        }
        outcome
    }
}
