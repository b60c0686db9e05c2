//! One block: its warps take turns.

use super::barrier::Barriers;
use super::neighbours::RANK_SHIFT;
use super::program::Special;
use super::{Launch, Spaces, Warp, each_lane, lanes};
use crate::failure::{Failure, Result, violation};
use choir_driver_core::grid::{coordinates, timed_out};
use std::time::Instant;

/// Rounds of polling without a change to global memory, after which a block makes way.
const PATIENCE: u32 = 16;

pub struct Block {
    position: [u64; 3],
    /// In its cluster.
    rank: u32,
    /// Both orders of warps occur, so that a missing barrier shows whichever way the data flows.
    backwards: bool,
    warps: Vec<Warp>,
    barriers: Barriers,
}

/// Why a block has stopped running.
pub enum Halt {
    Finished,
    /// It polls memory that something else has to change.
    Polling,
    /// Each warp is at a barrier or in a wait, as this one is.
    Waiting {
        warp: usize,
    },
}

fn new_warp(launch: &Launch, rank: u32, index: u32, threads: u32) -> Warp {
    let mut warp = Warp::new(&launch.program, index, (threads - 32 * index).min(32));
    let shared_base = u64::from(rank) << RANK_SHIFT;
    for &(register, special) in &launch.program.specials {
        warp.registers[register] = std::array::from_fn(|lane| match special {
            Special::Thread(axis) => coordinates(u64::from(32 * index) + lane as u64, launch.block)[axis],
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Block(_) | Special::Cluster(_) => 0,
            Special::Clusters(axis) => launch.clusters()[axis].into(),
            Special::BlockInCluster(axis) => coordinates(rank.into(), launch.cluster_shape())[axis],
            Special::ClusterShape(axis) => launch.cluster_shape()[axis].into(),
            Special::Rank => rank.into(),
            Special::ClusterSize => launch.cluster_size().into(),
            Special::IsExplicitCluster => launch.cluster.is_some().into(),
            Special::Lane => lane as u64,
            Special::Warp => index.into(),
            Special::LaneMask(wanted) => {
                let parts = [(1u32 << lane) - 1, 1 << lane, !1 << lane];
                parts.into_iter().zip(wanted).map(|(part, wanted)| u64::from(part) * u64::from(wanted)).sum()
            }
            Special::DynamicShared => launch.dynamic_shared.into(),
            Special::TotalShared => launch.program.shared_size + u64::from(launch.dynamic_shared),
            Special::SharedBase => shared_base,
            Special::DynamicBase => shared_base + launch.program.dynamic_start(),
        });
    }
    warp
}

impl Block {
    pub fn new(launch: &Launch, rank: u32) -> Self {
        let threads: u32 = launch.block.iter().product();
        let warps = (0..threads.div_ceil(32)).map(|index| new_warp(launch, rank, index, threads)).collect();
        Self { position: [0; 3], rank, backwards: false, warps, barriers: Barriers::default() }
    }

    pub fn restart(&mut self, launch: &Launch, cluster: [u64; 3], backwards: bool) {
        let shape = launch.cluster_shape();
        let inside = coordinates(self.rank.into(), shape);
        self.position = std::array::from_fn(|axis| cluster[axis] * u64::from(shape[axis]) + inside[axis]);
        self.backwards = backwards;
        self.barriers = Barriers::default();
        for warp in &mut self.warps {
            warp.restart(&launch.program);
            for &(register, special) in &launch.program.specials {
                match special {
                    Special::Block(axis) => warp.registers[register] = [self.position[axis]; 32],
                    Special::Cluster(axis) => warp.registers[register] = [cluster[axis]; 32],
                    _ => {}
                }
            }
        }
    }

    pub fn advance(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Halt> {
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
                return Ok(Halt::Polling);
            }
            let mut polled = false;
            let mut has_worked = false;
            let mut waiting = first;
            for turn in 0..self.warps.len() {
                let number = if self.backwards { self.warps.len() - 1 - turn } else { turn };
                if self.warps[number].can_run() {
                    spaces.warp = number as u32;
                    let outcome = self.warps[number].run(&launch.program, spaces);
                    let outcome = outcome.and_then(|()| self.barriers.update(&launch.program, &mut self.warps, number));
                    outcome.map_err(|failure| self.locate(launch, failure, number))?;
                    let warp = &self.warps[number];
                    polled |= warp.polled;
                    has_worked |= warp.polled || warp.waiting == 0;
                    waiting = number;
                }
            }
            if !has_worked {
                return Ok(Halt::Waiting { warp: waiting });
            }
            spaces.neighbours.has_progressed = true;
            idle_rounds = if std::mem::take(&mut spaces.global.changed) { 0 } else { idle_rounds + u32::from(polled) };
        }
        self.finish(launch, spaces).map(|()| Halt::Finished)
    }

    fn finish(&mut self, launch: &Launch, spaces: &mut Spaces) -> Result {
        for number in (0..self.warps.len()).filter(|_| launch.program.is_asynchronous) {
            let threads = &mut self.warps[number].threads;
            let outcome = each_lane(u32::MAX, |lane| threads[lane].stores.finish(spaces));
            outcome.map_err(|failure| self.locate(launch, failure, number))?;
        }
        spaces.neighbours.own().finish().map_err(|failure| self.locate(launch, failure, 0))
    }

    /// Blames a lane of the warp that has waited in vain.
    pub fn locate_wait(&self, launch: &Launch, mut failure: Box<Failure>, warp: usize) -> Box<Failure> {
        failure.lane = lanes(self.warps[warp].waiting).next();
        self.locate(launch, failure, warp)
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
