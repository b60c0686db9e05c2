//! What a stream on the CPU has yet to do.

use crate::host::backend::{Access, Command, Mode, Region};
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::{Arc, Condvar, OnceLock};
use std::time::Instant;

/// An operation of a stream.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub stream: usize,
    pub number: u64,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub jobs: VecDeque<Job>,
    /// Whether some thread has taken a job and not finished it.
    pub is_running: bool,
    pub has_thread: bool,
    /// It is signalled after each job.
    pub progress: Arc<Condvar>,
}

pub(super) struct Job {
    pub number: u64,
    /// What it must follow in other streams.
    pub after: Vec<Point>,
    pub action: Action,
}

pub(super) enum Action {
    Command(Command<'static>),
    Upload {
        to: Region,
        bytes: Box<[MaybeUninit<u8>]>,
    },
    Stamp(Arc<OnceLock<Instant>>),
    /// Gives the profile a replay of so many commands, whose start an earlier job has stamped.
    EndOfReplay {
        start: Arc<OnceLock<Instant>>,
        commands: usize,
    },
    Nothing,
}

impl Action {
    pub fn with_accesses<R>(&self, visit: impl FnOnce(&[Access]) -> R) -> R {
        match self {
            Self::Command(command) => command.with_accesses(visit),
            Self::Upload { to, .. } => visit(&[Access { span: to.span, mode: Mode::Overwrite }]),
            Self::Stamp(_) | Self::EndOfReplay { .. } | Self::Nothing => visit(&[]),
        }
    }
}
