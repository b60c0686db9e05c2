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
use crate::memory::{Memory, Owner};
use crate::settings::SETTINGS;
use block::Block;
use program::Program;
use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many blocks can wait for each other.
const MAX_RESIDENT: usize = 256;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// It polls memory that something else has to change.
    Stalled,
}

/// A launch that has begun.
pub struct Run {
    launch: Arc<Launch>,
    params: Vec<u8>,
    started: u64,
    stalled: VecDeque<Block>,
    time_left: Duration,
}

impl Run {
    pub fn new(launch: Arc<Launch>) -> Self {
        Self {
            params: launch.params.clone(),
            launch,
            started: 0,
            stalled: VecDeque::new(),
            time_left: SETTINGS.timeout,
        }
    }

    /// `peers` are the other contexts whose memory the kernel may touch.
    pub fn advance(&mut self, memory: &mut Memory, owner: Owner, peers: &[u64]) -> Result<Progress> {
        let launch = self.launch.clone();
        let mut params = std::mem::take(&mut self.params);
        let mut spaces = Spaces::new(memory, owner, peers, &mut params, launch.program.constant_bank);
        let deadline = Instant::now() + self.time_left;
        let outcome = self.run_blocks(&launch, &mut spaces, deadline);
        if !spaces.printed.is_empty() {
            // A closed standard output is no fault of the kernel's.
            let _ = std::io::stdout().write_all(&spaces.printed).and_then(|()| std::io::stdout().flush());
        }
        (self.params, self.time_left) = (params, deadline.saturating_duration_since(Instant::now()));
        outcome
    }

    fn run_blocks(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        let blocks: u64 = launch.grid.iter().map(|&size| u64::from(size)).product();
        let mut waiting = self.stalled.len();
        let mut spare = None;
        loop {
            let mut block = if waiting > 0 {
                waiting -= 1;
                self.stalled.pop_front().expect("it was counted")
            } else if self.started < blocks && self.stalled.len() < MAX_RESIDENT {
                let mut block = spare.take().unwrap_or_else(|| Block::new(launch));
                block.restart(launch, self.started);
                self.started += 1;
                block
            } else {
                return Ok(if self.stalled.is_empty() { Progress::Finished } else { Progress::Stalled });
            };
            match block.advance(launch, spaces, deadline)? {
                Progress::Finished => spare = Some(block),
                Progress::Stalled => self.stalled.push_back(block),
            }
        }
    }
}
