//! Finds missing waits, by keeping track of what each party knows to have happened.
//!
//! A transfer that the sequence starts may well have finished in time in this run, and not on an NPU. It is in time
//! for certain only if word of it has got through: along a stream, through a lock, or to the sequence as a token. So
//! the channels that run such transfers count their steps, and each party has a vector clock of those counts.

use super::order::Runner;
use super::tile::{ChannelId, TileId};
use super::{Job, Outcome};
use std::collections::{BTreeMap, BTreeSet};

const HOW_TO_WAIT: &str = "`aiex.npu.dma_wait`, or `aiex.dma_await_task` on a task with `issue_token = true`";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    Sequence,
    Runner(Runner),
    Lock(TileId, u32),
}

/// For each channel that counts, the last of its steps that is known of.
#[derive(Clone, Default)]
pub struct Clock(Vec<u32>);

/// A word that a DMA can reach.
#[derive(Clone, Copy)]
pub enum Word {
    /// An index into the array's memory.
    Tile(usize),
    Host {
        argument: usize,
        index: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// It leaves the word as it was, so its order with another write cannot matter.
    WriteAgain,
}

/// One more than an index into [`History::tasks`].
#[derive(Clone, Copy)]
pub struct TaskId(u32);

pub struct Task {
    channel: ChannelId,
    /// The channel's place in each clock.
    hand: usize,
    instruction: Option<usize>,
    /// The step of its last write to the host, and the argument.
    last_output: Option<(u32, usize)>,
    /// A trace has no end to wait for.
    pub takes_trace: bool,
}

/// A word's last write and last read, each as a [`TaskId`] or 0 above a step. These are plain numbers so that the
/// pages of words that nothing touches cost nothing.
type LastUses = [u64; 2];

pub struct History {
    /// Whatever has had a turn.
    pub runners: BTreeSet<Runner>,
    hands: BTreeMap<ChannelId, usize>,
    tasks: Vec<Task>,
    clocks: BTreeMap<Party, Clock>,
    tile_words: Vec<LastUses>,
    /// An argument that is only read has none.
    host_words: Vec<Vec<LastUses>>,
}

impl Clock {
    fn at(&self, hand: usize) -> u32 {
        self.0.get(hand).copied().unwrap_or(0)
    }

    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
    }
}

impl From<ChannelId> for Party {
    fn from(channel: ChannelId) -> Self {
        Self::Runner(Runner::Channel(channel))
    }
}

impl Task {
    pub fn describe(&self, job: &Job<'_>) -> String {
        format!("the transfer started at {}, on {}", job.place(self.instruction), self.channel)
    }
}

impl History {
    pub fn new(job: &Job<'_>, tile_words: usize) -> Self {
        let words = job.buffers.iter().map(|buffer| if buffer.writes { buffer.bytes / 4 } else { 0 });
        Self {
            runners: BTreeSet::new(),
            hands: BTreeMap::new(),
            tasks: Vec::new(),
            clocks: BTreeMap::new(),
            tile_words: vec![[0; 2]; tile_words],
            host_words: words.map(|words| vec![[0; 2]; words]).collect(),
        }
    }

    pub fn add_task(&mut self, channel: ChannelId, instruction: Option<usize>) -> TaskId {
        let next = self.hands.len();
        let hand = *self.hands.entry(channel).or_insert(next);
        self.tasks.push(Task { channel, hand, instruction, last_output: None, takes_trace: false });
        TaskId(self.tasks.len() as u32)
    }

    pub fn mark_as_trace(&mut self, task: TaskId) {
        self.tasks[task.0 as usize - 1].takes_trace = true;
    }

    pub fn clock(&self, party: Party) -> Clock {
        self.clocks.get(&party).cloned().unwrap_or_default()
    }

    pub fn learn(&mut self, party: Party, news: &Clock) {
        self.clocks.entry(party).or_default().join(news);
    }

    /// `to` now knows all that `from` does.
    pub fn tell(&mut self, from: Party, to: Party) {
        self.learn(to, &self.clock(from));
    }

    /// The task of a use, and the step.
    fn unpack(&self, stamp: u64) -> Option<(&Task, u32)> {
        Some((&self.tasks[((stamp >> 32) as usize).checked_sub(1)?], stamp as u32))
    }

    pub fn writer(&self, argument: usize, index: usize) -> Option<&Task> {
        self.unpack(self.host_words[argument][index][0]).map(|(task, _)| task)
    }

    fn last_uses(&mut self, word: Word) -> Option<&mut LastUses> {
        match word {
            Word::Tile(index) => self.tile_words.get_mut(index),
            Word::Host { argument, index } => self.host_words[argument].get_mut(index),
        }
    }

    /// Records one step of a task. It fails if nothing puts that after another task's use of the same words.
    pub fn step(&mut self, job: &Job<'_>, id: TaskId, accesses: &[(Word, Access)]) -> Outcome {
        let number = id.0 as usize - 1;
        let (party, hand) = (Party::from(self.tasks[number].channel), self.tasks[number].hand);
        let own = self.clocks.entry(party).or_default();
        own.0.resize(own.0.len().max(hand + 1), 0);
        own.0[hand] = own.0[hand].saturating_add(1);
        // The sequence has many ways to pass on what it knows, so every party is taken to know that.
        let mut known = own.clone();
        known.join(&self.clock(Party::Sequence));
        let stamp = u64::from(id.0) << 32 | u64::from(known.at(hand));

        for &(word, access) in accesses {
            let Some(uses) = self.last_uses(word) else { continue };
            let [write, read] = *uses;
            uses[usize::from(access == Access::Read)] = stamp;
            let unknown = |stamp| self.unpack(stamp).filter(|(task, step)| *step > known.at(task.hand));
            let rival = match access {
                Access::Read => unknown(write).map(|(task, _)| (task, "writing")),
                Access::WriteAgain => unknown(read).map(|(task, _)| (task, "reading")),
                Access::Write => (unknown(write).map(|(task, _)| (task, "writing")))
                    .or(unknown(read).map(|(task, _)| (task, "reading"))),
            };
            if let Some((rival, doing)) = rival {
                let verb = if access == Access::Read { "reads" } else { "writes" };
                let what = match word {
                    Word::Tile(_) => "a word of a tile's memory".into(),
                    Word::Host { argument, index } => format!("byte {} of argument {argument}", 4 * index),
                };
                return Err(format!(
                    "missing wait: {}, {verb} {what}\n  {}, may still be {doing} it\n  \
                     help: give the two a lock, or before the later one wait for the other, with {HOW_TO_WAIT}",
                    self.tasks[number].describe(job),
                    rival.describe(job)
                ));
            }
            if let (Word::Host { argument, .. }, Access::Write | Access::WriteAgain) = (word, access) {
                self.tasks[number].last_output = Some((known.at(hand), argument));
            }
        }
        Ok(())
    }

    /// The host reads its buffers as soon as the sequence ends.
    pub fn check_end(&self, job: &Job<'_>) -> Outcome {
        let known = self.clock(Party::Sequence);
        for task in self.tasks.iter().filter(|task| !task.takes_trace) {
            if let Some((_, argument)) = task.last_output.filter(|(step, _)| *step > known.at(task.hand)) {
                return Err(format!(
                    "missing wait: the sequence ends while argument {argument} may still be written\n  \
                     it does not wait for {}\n  \
                     help: add {HOW_TO_WAIT}; each wait takes one token, the channel's oldest",
                    task.describe(job)
                ));
            }
        }
        Ok(())
    }
}
