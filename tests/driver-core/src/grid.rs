//! Runs a launch block after block. One that waits for another makes way for it.

use crate::failure::{Failure, Result, violation};
use crate::global::Global;
use crate::settings::SETTINGS;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many blocks can wait for each other.
const MAX_RESIDENT: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// It polls memory that something else has to change.
    Stalled,
}

/// A kernel with its grid and its arguments.
pub trait Launch: Send + Sync {
    fn start(self: Arc<Self>) -> Box<dyn Run>;

    fn blocks(&self) -> u64;

    /// How many of its blocks the pretended device holds at once.
    fn room(&self) -> u32;
}

/// A launch that has begun.
pub trait Run: Send {
    fn advance(&mut self, global: Global<'_>) -> Result<Progress>;
}

/// The blocks of a launch that has begun.
pub struct Grid<B> {
    blocks: u64,
    started: u64,
    stalled: VecDeque<B>,
    time_left: Duration,
}

/// Where a block is in its grid, or a thread in its block.
pub fn coordinates(index: u64, size: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

/// For a block that is past its deadline.
pub fn timed_out() -> Box<Failure> {
    violation!(LAUNCH_TIMEOUT, "still running after {:?}", SETTINGS.timeout)
}

impl<B> Grid<B> {
    pub fn new(size: [u32; 3]) -> Self {
        let blocks = size.into_iter().map(u64::from).product();
        Self { blocks, started: 0, stalled: VecDeque::new(), time_left: SETTINGS.timeout }
    }

    /// `start` makes the block of an index, from one that has finished if there is any. `run` gets a deadline.
    pub fn advance(
        &mut self,
        mut start: impl FnMut(Option<B>, u64) -> B,
        mut run: impl FnMut(&mut B, Instant) -> Result<Progress>,
    ) -> Result<Progress> {
        let deadline = Instant::now() + self.time_left;
        let mut waiting = self.stalled.len();
        let mut spare = None;
        loop {
            let mut block = if waiting > 0 {
                waiting -= 1;
                self.stalled.pop_front().expect("it was counted")
            } else if self.started < self.blocks && self.stalled.len() < MAX_RESIDENT {
                self.started += 1;
                start(spare.take(), self.started - 1)
            } else {
                self.time_left = deadline.saturating_duration_since(Instant::now());
                return Ok(if self.stalled.is_empty() { Progress::Finished } else { Progress::Stalled });
            };
            match run(&mut block, deadline)? {
                Progress::Finished => spare = Some(block),
                Progress::Stalled => self.stalled.push_back(block),
            }
        }
    }
}
