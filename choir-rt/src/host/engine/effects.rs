//! What each operation does to memory, so that a failure can follow the data.
//!
//! Whether a launch panicked is known only when it is over. So each lane logs what its operations read and write, and
//! the log is played back as they complete: in stream order, and after whatever they waited for in other streams.

use super::State;
use super::panics::{Cause, Record};
use crate::host::image::Loaded;
use std::collections::VecDeque;
use std::sync::Arc;

/// Some bytes of one block of memory, never none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub block: usize,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// Any byte may be read, written or left as it is.
    Update,
    /// Every byte is written, and none is read.
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub span: Span,
    pub mode: Mode,
}

impl Access {
    #[inline]
    pub fn reads(self) -> bool {
        self.mode != Mode::Overwrite
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.mode != Mode::Read
    }
}

/// How the bytes that an operation writes come from those that it reads.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Each may depend on all.
    Compute,
    /// The same, by a kernel that can panic.
    Launch(Record, &'static Loaded),
    /// Its second access gets the bytes of its first.
    Copy,
}

/// One command of a graph.
pub(crate) struct Step {
    pub action: Action,
    pub accesses: Box<[Access]>,
}

pub(crate) enum Effect {
    /// The operation waited for one of another lane.
    After {
        lane: usize,
        number: u64,
    },
    Did(Action),
    Replayed(Arc<[Step]>),
}

struct Entry {
    number: u64,
    effect: Effect,
    /// How many of [`Log::accesses`] are its own.
    accesses: usize,
}

/// The effects of a lane's operations that are not known to be complete.
pub(super) struct Log {
    entries: VecDeque<Entry>,
    accesses: VecDeque<Access>,
}

impl Log {
    pub fn with_capacity(len: usize) -> Self {
        Self { entries: VecDeque::with_capacity(len), accesses: VecDeque::with_capacity(len) }
    }

    /// Entries and accesses together.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len() + self.accesses.len()
    }

    #[inline]
    pub fn push(&mut self, number: u64, effect: Effect, accesses: &[Access]) {
        self.entries.push_back(Entry { number, effect, accesses: accesses.len() });
        // For so few, a loop is quicker than `extend`, which calls `memcpy`.
        for &access in accesses {
            self.accesses.push_back(access);
        }
    }
}

impl State {
    /// Plays back the effects of the lane's operations up to `number`.
    pub(super) fn play_back(&mut self, lane: usize, number: u64) {
        while let Some(entry) = self.lanes[lane].log.entries.pop_front_if(|entry| entry.number <= number) {
            match entry.effect {
                Effect::After { lane, number } => self.complete(lane, number),
                Effect::Replayed(steps) => steps.iter().for_each(|step| self.apply(lane, step.action, &step.accesses)),
                Effect::Did(action) => {
                    let panic = self.panic_of(lane, action);
                    let accesses = &mut self.lanes[lane].log.accesses;
                    if panic.is_some() || !self.spoiled.is_empty() {
                        self.spoiled.follow(action, accesses.range(..entry.accesses).copied(), panic);
                    }
                    for _ in 0..entry.accesses {
                        accesses.pop_front();
                    }
                }
            }
        }
        let log = &mut self.lanes[lane].log;
        if log.entries.is_empty() {
            // The rings then start again at their first slots, which are in the cache.
            log.entries.clear();
            log.accesses.clear();
        }
    }

    /// Takes note of an operation that is complete, as is all work that it conflicts with.
    #[inline]
    pub(super) fn apply(&mut self, lane: usize, action: Action, accesses: &[Access]) {
        let panic = self.panic_of(lane, action);
        if panic.is_some() || !self.spoiled.is_empty() {
            self.spoiled.follow(action, accesses.iter().copied(), panic);
        }
    }

    #[inline]
    fn panic_of(&mut self, lane: usize, action: Action) -> Option<Cause> {
        let Action::Launch(record, loaded) = action else { return None };
        // SAFETY: a record is valid until its effect is played back, and its launch is over.
        let fault = unsafe { record.take()? };
        Some(self.note_panic(lane, loaded, &fault))
    }
}
