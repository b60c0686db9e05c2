//! One block: its waves take turns.

use super::launch::Launch;
use super::registers::lanes;
use super::spaces::Spaces;
use super::wave::{State, Wave};
use crate::assembly;
use choir_driver_core::failure::{Failure, Result};
use choir_driver_core::grid::{Progress, coordinates, timed_out};
use choir_driver_core::memory::POISON;
use std::time::Instant;

/// Rounds of polling without a change to global memory, after which a block makes way.
const PATIENCE: u32 = 16;
/// After this many it makes way in any case, since a loop that waits may also write.
const MAX_POLLING_ROUNDS: u32 = 1024;

pub struct Block {
    position: [u64; 3],
    /// Both orders of waves occur, so that a missing barrier shows whichever way the data flows.
    backwards: bool,
    waves: Vec<Wave>,
    shared: Vec<u8>,
}

impl Block {
    pub fn new(launch: &Launch) -> Self {
        Self {
            position: [0; 3],
            backwards: false,
            waves: launch.waves(),
            shared: vec![0; launch.shared_size() as usize],
        }
    }

    pub fn restart(&mut self, launch: &Launch, index: u64) {
        self.position = coordinates(index, launch.grid);
        self.backwards = index % 2 == 1;
        self.shared.fill(POISON);
        self.waves.iter_mut().for_each(|wave| launch.start_wave(wave, self.position));
    }

    pub fn advance(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        std::mem::swap(&mut self.shared, &mut spaces.shared);
        let outcome = self.take_turns(launch, spaces, deadline);
        std::mem::swap(&mut self.shared, &mut spaces.shared);
        outcome
    }

    fn take_turns(&mut self, launch: &Launch, spaces: &mut Spaces, deadline: Instant) -> Result<Progress> {
        let mut idle_rounds = 0;
        let mut polling_rounds = 0;
        while let Some(first) = self.release_barrier() {
            if Instant::now() > deadline {
                return Err(self.locate(launch, timed_out(), first));
            }
            if idle_rounds == PATIENCE || polling_rounds == MAX_POLLING_ROUNDS {
                return Ok(Progress::Stalled);
            }
            let mut polled = false;
            for turn in 0..self.waves.len() {
                let number = if self.backwards { self.waves.len() - 1 - turn } else { turn };
                if self.waves[number].state == State::Running {
                    let outcome = launch.program.code.run(&mut self.waves[number], spaces);
                    outcome.map_err(|failure| self.locate(launch, failure, number))?;
                    polled |= self.waves[number].polled;
                }
            }
            polling_rounds += u32::from(polled);
            idle_rounds = if std::mem::take(&mut spaces.global.changed) { 0 } else { idle_rounds + u32::from(polled) };
        }
        Ok(Progress::Finished)
    }

    /// Lets the waves go on whose barrier is complete, and gives the first that can run. The barrier does not count a
    /// wave that has ended, so there is one until all have.
    fn release_barrier(&mut self) -> Option<usize> {
        let complete = self.waves.iter().filter(|wave| wave.state != State::Ended).map(|wave| wave.arrivals).min()?;
        for wave in self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier && wave.departures <= complete) {
            wave.state = State::Running;
        }
        self.waves.iter().position(|wave| wave.state == State::Running)
    }

    fn locate(&self, launch: &Launch, mut failure: Box<Failure>, wave: usize) -> Box<Failure> {
        let wave = &self.waves[wave];
        let lane = failure.lane.or(lanes(wave.exec()).next()).unwrap_or(0);
        let thread = coordinates((wave.size * wave.index + lane) as u64, launch.block);
        let line =
            assembly::lines(&launch.program.code.listing).nth(wave.current).expect("each instruction has a line");
        failure.message = format!(
            "kernel `{}`, block {:?}, thread {thread:?}, address {:#x} `{}`: {}",
            launch.program.kernel.metadata.name, self.position, line.address, line.text, failure.message
        );
        failure
    }
}
