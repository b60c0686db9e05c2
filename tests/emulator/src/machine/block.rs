//! One block: its warps take turns.

use super::barrier::Barriers;
use super::program::Special;
use super::spaces::{DYNAMIC_SHARED, SharedMemory};
use super::{Launch, Spaces, Warp, lanes};
use crate::failure::{Failure, Result, violation};
use crate::memory::POISON;
use choir_driver_core::grid::{Progress, coordinates, timed_out};
use std::time::Instant;

/// Rounds of polling without a change to global memory, after which a block makes way.
const PATIENCE: u32 = 16;

pub struct Block {
    position: [u64; 3],
    /// Both orders of warps occur, so that a missing barrier shows whichever way the data flows.
    backwards: bool,
    warps: Vec<Warp>,
    barriers: Barriers,
    shared: SharedMemory,
}

fn new_warp(launch: &Launch, index: u32, threads: u32) -> Warp {
    let mut warp = Warp::new(&launch.program, index, (threads - 32 * index).min(32));
    for &(register, special) in &launch.program.specials {
        warp.registers[register] = std::array::from_fn(|lane| match special {
            Special::Thread(axis) => coordinates(u64::from(32 * index) + lane as u64, launch.block)[axis],
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Block(_) => 0,
            Special::Lane => lane as u64,
            Special::Warp => index.into(),
            Special::LaneMask(wanted) => {
                let parts = [(1u32 << lane) - 1, 1 << lane, !1 << lane];
                parts.into_iter().zip(wanted).map(|(part, wanted)| u64::from(part) * u64::from(wanted)).sum()
            }
            Special::DynamicShared => launch.dynamic_shared.into(),
            Special::TotalShared => launch.program.shared_size + u64::from(launch.dynamic_shared),
        });
    }
    warp
}

impl Block {
    pub fn new(launch: &Launch) -> Self {
        let threads: u32 = launch.block.iter().product();
        let warps = (0..threads.div_ceil(32)).map(|index| new_warp(launch, index, threads)).collect();
        let dynamic = DYNAMIC_SHARED..DYNAMIC_SHARED + u64::from(launch.dynamic_shared);
        let ranges = launch.program.shared.iter().cloned().chain([dynamic]);
        let shared = ranges.map(|range| (range.clone(), vec![0; (range.end - range.start) as usize])).collect();
        Self { position: [0; 3], backwards: false, warps, barriers: Barriers::default(), shared }
    }

    pub fn restart(&mut self, launch: &Launch, index: u64) {
        (self.position, self.backwards) = (coordinates(index, launch.grid), index % 2 == 1);
        self.barriers = Barriers::default();
        self.shared.iter_mut().for_each(|(_, bytes)| bytes.fill(POISON));
        for warp in &mut self.warps {
            warp.restart(&launch.program);
            for &(register, special) in &launch.program.specials {
                if let Special::Block(axis) = special {
                    warp.registers[register] = [self.position[axis]; 32];
                }
            }
        }
    }

    pub fn advance(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        std::mem::swap(&mut self.shared, &mut spaces.shared);
        let outcome = self.take_turns(launch, spaces, deadline);
        std::mem::swap(&mut self.shared, &mut spaces.shared);
        outcome
    }

    fn take_turns(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        let mut idle_rounds = 0;
        while let Some(first) = self.warps.iter().position(|warp| warp.live != 0) {
            if !self.warps.iter().any(Warp::can_run) {
                let failure = violation!(LAUNCH_FAILED, "deadlock: a barrier waits for threads that never arrive");
                return Err(self.locate(launch, failure, first));
            }
            if Instant::now() > deadline {
                return Err(self.locate(launch, timed_out(), first));
            }
            if idle_rounds == PATIENCE {
                return Ok(Progress::Stalled);
            }
            let mut polled = false;
            for turn in 0..self.warps.len() {
                let number = if self.backwards { self.warps.len() - 1 - turn } else { turn };
                if self.warps[number].can_run() {
                    let outcome = self.warps[number].run(&launch.program, spaces);
                    let outcome = outcome.and_then(|()| self.barriers.update(&launch.program, &mut self.warps, number));
                    outcome.map_err(|failure| self.locate(launch, failure, number))?;
                    polled |= self.warps[number].polled;
                }
            }
            idle_rounds = if std::mem::take(&mut spaces.global.changed) { 0 } else { idle_rounds + u32::from(polled) };
        }
        Ok(Progress::Finished)
    }

    fn locate(&self, launch: &Launch, mut failure: Box<Failure>, warp: usize) -> Box<Failure> {
        let (program, block, warp) = (&launch.program, self.position, &self.warps[warp]);
        let lane = failure.lane.or(lanes(warp.live).next()).unwrap_or(0);
        let thread = coordinates(u64::from(32 * warp.index) + lane as u64, launch.block);
        let line = program.code[warp.pc[lane]].line;
        let text = program.source.lines().nth(line as usize - 1).unwrap_or("");
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (kernel, cause) = (&program.name, &failure.message);
        failure.message =
            format!("kernel `{kernel}`, block {block:?}, thread {thread:?}, line {line} `{text}`: {cause}");
        failure
    }
}
