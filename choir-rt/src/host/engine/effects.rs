//! What each operation does to memory, so that a failure can follow the data.
//!
//! Whether a launch panicked is known only when it is over. So each stream logs what its operations read and write, and
//! the log is played back as they complete: in stream order, and after whatever they waited for in other streams.

use super::{Cause, EngineState};
use crate::host::backend::{Access, Command, LoadedKernel, Pointer};
use choir_abi::Fault;
use std::collections::VecDeque;
use std::sync::Arc;

/// How the bytes that an operation writes come from those that it reads.
#[derive(Clone, Copy)]
pub(crate) enum Dataflow {
    /// Each may depend on all.
    Compute,
    /// The same, by a kernel that can panic. Its fault record stays valid until this is played back.
    Launch(Pointer, &'static LoadedKernel),
    /// Its second access gets the bytes of its first.
    Copy,
}

impl Dataflow {
    /// `fault` is where a launch leaves its fault.
    #[inline]
    pub fn of(command: &Command<'_>, fault: Pointer) -> Self {
        match command {
            Command::Launch(launch) if command.can_panic() => Self::Launch(fault, launch.loaded),
            Command::Launch(_) | Command::Fill { .. } | Command::Discard { .. } => Self::Compute,
            Command::Copy { .. } => Self::Copy,
        }
    }
}

/// One command of a graph.
pub(crate) struct GraphStep {
    pub dataflow: Dataflow,
    pub accesses: Box<[Access]>,
}

pub(crate) enum Effect {
    /// The operation waited for one of another stream.
    After {
        stream: usize,
        number: u64,
    },
    Did(Dataflow),
    Replayed(Arc<[GraphStep]>),
}

struct Logged {
    number: u64,
    effect: Effect,
    /// How many of [`Log::accesses`] are its own.
    accesses: usize,
}

/// The effects of a stream's operations that are not known to be complete.
pub(super) struct Log {
    entries: VecDeque<Logged>,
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
        self.entries.push_back(Logged { number, effect, accesses: accesses.len() });
        // For so few, a loop is quicker than `extend`, which calls `memcpy`.
        for &access in accesses {
            self.accesses.push_back(access);
        }
    }
}

impl EngineState {
    /// Plays back the effects of the stream's operations up to `number`.
    pub(super) fn play_back(&mut self, stream: usize, number: u64) {
        while let Some(entry) = self.streams[stream].log.entries.pop_front_if(|entry| entry.number <= number) {
            match entry.effect {
                Effect::After { stream, number } => self.complete(stream, number),
                Effect::Replayed(steps) => {
                    steps.iter().for_each(|step| self.apply(stream, step.dataflow, &step.accesses))
                }
                Effect::Did(dataflow) => {
                    let panic = self.panic_of(stream, dataflow);
                    let accesses = &mut self.streams[stream].log.accesses;
                    if panic.is_some() || !self.spoiled.is_empty() {
                        self.spoiled.follow(dataflow, accesses.range(..entry.accesses).copied(), panic);
                    }
                    for _ in 0..entry.accesses {
                        accesses.pop_front();
                    }
                }
            }
        }
        let log = &mut self.streams[stream].log;
        if log.entries.is_empty() {
            // The rings then start again at their first slots, which are in the cache.
            log.entries.clear();
            log.accesses.clear();
        }
    }

    /// Takes note of an operation that is complete, as is all work that it conflicts with.
    #[inline]
    pub(super) fn apply(&mut self, stream: usize, dataflow: Dataflow, accesses: &[Access]) {
        let panic = self.panic_of(stream, dataflow);
        if panic.is_some() || !self.spoiled.is_empty() {
            self.spoiled.follow(dataflow, accesses.iter().copied(), panic);
        }
    }

    #[inline]
    fn panic_of(&mut self, stream: usize, dataflow: Dataflow) -> Option<Cause> {
        let Dataflow::Launch(record, loaded) = dataflow else { return None };
        let record = record.host().cast::<Fault>();
        // SAFETY: the record is still valid, and its launch is over. It is left zeroed for the next.
        let fault = unsafe { ((*record).site != 0).then(|| record.replace(Fault::default()))? };
        Some(self.note_panic(stream, loaded, &fault))
    }
}
