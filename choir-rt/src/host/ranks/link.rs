//! What connects the ranks, and what they tell each other at each meeting.

use super::reduce::Reducer;
use crate::host::{Error, ErrorKind, Result};
use std::ops::Range;
use std::time::{Duration, Instant};

/// Each method that takes a [`Call`] is collective, and fails unless all ranks make the same call.
pub(super) trait Link: Send {
    /// Waits for all ranks, and gives each one's call.
    fn meet(&mut self, call: Call) -> Result<Vec<Call>>;
    /// Copies `parts[r]` of rank `r`'s bytes to the same place in every other rank's.
    fn share(&mut self, call: Call, bytes: &mut [u8], parts: &[Range<usize>]) -> Result<()>;
    fn all_reduce(&mut self, call: Call, bytes: &mut [u8], reducer: Reducer) -> Result<()>;
    /// The ranks that are known to have gone.
    fn departed(&self) -> Vec<usize>;
    /// The way to heaps that are not mapped here, if there are any.
    fn window(&mut self) -> Option<&mut dyn Window>;
}

/// Ranges are within the heap, and a transfer is complete when it returns.
pub(super) trait Window {
    fn read(&mut self, rank: usize, offset: usize, bytes: &mut [u8]);
    fn write(&mut self, rank: usize, offset: usize, bytes: &[u8]);
}

pub(super) struct Joined {
    pub rank: usize,
    /// The device's address for each rank's heap, if it has one.
    pub bases: Vec<Option<u64>>,
    pub link: Box<dyn Link>,
}

/// A kind of collective operation, and its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Call(pub [u64; 5]);

impl Call {
    pub const BARRIER: u64 = 1;
    /// With the heap's size.
    pub const JOIN: u64 = 2;
    pub const LEAVE: u64 = 3;
    /// The next four have a length, an element's size and its layout. This one then has the offset in the heap.
    pub const ALLOCATE: u64 = 4;
    pub const ALL_GATHER: u64 = 5;
    /// Then the operation.
    pub const ALL_REDUCE: u64 = 6;
    /// Then the rank that sends.
    pub const BROADCAST: u64 = 7;
    /// Its words are the caller's own, and may differ between ranks.
    pub const EXCHANGE: u64 = 8;

    /// Flags in the kind, which may differ between ranks. This one says that the rank has failures to tell of.
    pub const HAS_NEWS: u64 = 1 << 62;
    /// A panic has spoiled the rank's input, so the call fails on all.
    pub const SPOILED: u64 = 1 << 63;

    pub fn with(mut self, flag: u64) -> Self {
        self.0[0] |= flag;
        self
    }

    pub fn has(self, flag: u64) -> bool {
        self.0[0] & flag != 0
    }

    fn without_flags(mut self) -> Self {
        self.0[0] &= !(Self::HAS_NEWS | Self::SPOILED);
        self
    }

    pub fn bare(kind: u64) -> Self {
        Self([kind, 0, 0, 0, 0])
    }

    pub fn on<T: crate::DeviceCopy>(kind: u64, len: usize, last: u64) -> Self {
        Self([kind, len as u64, size_of::<T>() as u64, T::LAYOUT, last])
    }

    fn describe(self) -> String {
        let [kind, len, size, ..] = self.0;
        let elements = if size == 1 { format!("{len} bytes") } else { format!("{len} elements of {size} bytes") };
        match kind {
            Self::BARRIER => "is at a barrier".into(),
            Self::JOIN => format!("asks for a heap of {len} bytes"),
            Self::ALLOCATE => format!("allocates {elements}"),
            Self::ALL_GATHER => format!("gathers {elements}"),
            Self::ALL_REDUCE => format!("reduces {elements}"),
            _ => "is at another collective operation".into(),
        }
    }

    /// Fails unless all of `calls`, one for each rank, agree and have good input. Every rank comes to the same verdict.
    pub fn check(calls: &[Self]) -> Result<()> {
        if !calls.iter().any(|call| call.has(Self::HAS_NEWS | Self::SPOILED)) {
            return Self::compare(calls);
        }
        Self::compare(&calls.iter().map(|call| call.without_flags()).collect::<Vec<_>>())?;
        let spoiled: Vec<usize> = (0..calls.len()).filter(|&rank| calls[rank].has(Self::SPOILED)).collect();
        if spoiled.is_empty() {
            return Ok(());
        }
        let message = format_args!("the input of {} comes from a kernel that panicked", named(&spoiled));
        Err(Error::new(ErrorKind::Panic, message))
    }

    fn compare(calls: &[Self]) -> Result<()> {
        let first = calls[0];
        let agrees = |call: &Self| *call == first || (call.0[0], first.0[0]) == (Self::EXCHANGE, Self::EXCHANGE);
        let Some(rank) = calls.iter().position(|call| !agrees(call)) else { return Ok(()) };
        let leaving: Vec<usize> = (0..calls.len()).filter(|&rank| calls[rank].0[0] == Self::LEAVE).collect();
        if !leaving.is_empty() {
            return Err(departure(&leaving));
        }
        let (other, ours, theirs) = (calls[rank], first.describe(), calls[rank].describe());
        let remark = match first.0[0] {
            _ if ours != theirs => "",
            Self::ALLOCATE if first.0[3] == other.0[3] => ", but has other buffers alive",
            Self::ALL_REDUCE => ", but of another type or with another operation",
            _ => ", but of another type",
        };
        let what = if [first, other].iter().any(|call| call.0[0] == Self::ALLOCATE) { "allocations" } else { "calls" };
        Err(Error::invalid(format_args!(
            "the ranks' {what} differ: rank 0 {ours}, and rank {rank} {theirs}{remark}; \
             all must make the same ones, in the same order"
        )))
    }
}

fn named(ranks: &[usize]) -> String {
    let numbers: Vec<String> = ranks.iter().map(usize::to_string).collect();
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, numbers.join(", "))
}

pub(super) fn departure(ranks: &[usize]) -> Error {
    Error::new(ErrorKind::Rank, format_args!("{} died or left the job", named(ranks)))
}

pub(super) fn lateness(what: impl std::fmt::Display, limit: Duration) -> Error {
    let seconds = limit.as_secs_f64();
    Error::new(ErrorKind::Rank, format_args!("{what} within {seconds} s, the limit that CHOIR_RANK_TIMEOUT sets"))
}

/// Paces a wait for other ranks: it spins, then yields, and then sleeps.
pub(super) struct Patience {
    limit: Duration,
    spins: u32,
    start: Option<Instant>,
}

impl Patience {
    const SPINS: u32 = 200;
    const YIELDING: Duration = Duration::from_millis(2);
    const NAP: Duration = Duration::from_micros(200);

    pub fn new(limit: Duration) -> Self {
        Self { limit, spins: 0, start: None }
    }

    /// Waits a little, and tells whether it slept. Past the limit it fails, naming the ranks that `missing` gives.
    pub fn pause(&mut self, missing: impl FnOnce() -> Vec<usize>) -> Result<bool> {
        if self.spins < Self::SPINS {
            self.spins += 1;
            std::hint::spin_loop();
            return Ok(false);
        }
        let waited = self.start.get_or_insert_with(Instant::now).elapsed();
        if waited < Self::YIELDING {
            std::thread::yield_now();
            return Ok(false);
        }
        let late = if waited < self.limit { Vec::new() } else { missing() };
        if late.is_empty() {
            std::thread::sleep(Self::NAP);
            return Ok(true);
        }
        Err(lateness(format_args!("{} did not arrive", named(&late)), self.limit))
    }
}
