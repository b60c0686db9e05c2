//! Gives the array's parts their turns.

use super::order::Runner;
use super::{Array, Outcome};

impl Array<'_> {
    fn runners(&mut self) -> Vec<Runner> {
        let cores = self.cores.iter().filter(|(_, core)| core.is_enabled()).map(|(tile, _)| Runner::Core(*tile));
        let channels =
            self.channels.iter().filter(|(_, channel)| channel.is_busy()).map(|(id, _)| Runner::Channel(*id));
        let mut all: Vec<Runner> = cores.chain(channels).collect();
        self.schedule.shuffle(&mut all);
        all
    }

    fn run(&mut self, runner: Runner) -> Outcome {
        let before = self.work;
        match runner {
            Runner::Core(tile) => self.run_core(tile)?,
            Runner::Channel(id) => self.run_channel(id)?,
        }
        if self.work > before {
            self.history.runners.insert(runner);
        }
        Ok(())
    }

    /// Gives a turn to each runner that is due, and then to the switches. It returns the other runners.
    fn run_due(&mut self, may_run: impl Fn(&Self, Runner) -> bool) -> Outcome<Vec<Runner>> {
        self.schedule.round += 1;
        let mut others = Vec::new();
        for runner in self.runners() {
            if may_run(self, runner) && self.schedule.is_due(runner) { self.run(runner)? } else { others.push(runner) }
        }
        self.forward();
        self.run_control_ports()?;
        Ok(others)
    }

    /// One round, while the sequence waits. It tells whether anything could go on.
    pub fn round(&mut self) -> Outcome<bool> {
        let before = self.work;
        let mut others = self.run_due(|_, _| true)?;
        // If nothing that was due could go on, time passes until something else is.
        others.sort_by_key(|runner| self.schedule.slowness(*runner));
        for runner in others {
            if self.work == before {
                self.run(runner)?;
            }
        }
        self.stirred = self.work > before;
        Ok(self.stirred)
    }

    /// Runs for as long as the firmware takes over one instruction.
    pub fn run_for_an_instruction(&mut self) -> Outcome {
        // A broadcast that is half set up would lose words.
        if std::mem::take(&mut self.rerouted) {
            return Ok(());
        }
        let start = self.schedule.round;
        // A core that computed all through one turn has used up more than this time.
        let has_time = |array: &Self, runner| match runner {
            Runner::Core(tile) => array.cores[&tile].last_full_turn <= start,
            Runner::Channel(_) => true,
        };
        for _ in 0..self.schedule.rounds_for_an_instruction() {
            if !self.stirred {
                break;
            }
            let before = self.work;
            self.run_due(has_time)?;
            self.stirred = self.work > before;
        }
        Ok(())
    }

    /// Takes the words that are under way as far as they can go.
    pub fn settle_streams(&mut self) -> Outcome {
        // Control ports could answer each other for ever.
        for _ in 0..super::streams::CAPACITY {
            let before = self.work;
            self.forward();
            self.run_control_ports()?;
            if self.work == before {
                break;
            }
            self.stirred = true;
        }
        Ok(())
    }
}
