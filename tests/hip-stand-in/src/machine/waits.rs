//! Which registers a wave may not touch: those that a load has yet to fill, and those that the kernel does not have.
//!
//! A load happens at once here. It counts as pending until a wait proves that it is done on any schedule.

use super::registers::{ACCUMULATORS, ROWS, SCALARS};
use choir_driver_core::failure::{Result, violation};
use std::collections::VecDeque;
use std::ops::Range;

/// The hardware stalls a wave before any counter gets this high.
const MAX_PENDING: usize = 64;
const WORDS: usize = (2 * ROWS + SCALARS).div_ceil(64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    /// Vector memory, which answers in order.
    Vector,
    /// LDS, which does too.
    Shared,
    /// Scalar memory, which answers in any order.
    Scalar,
}

const COUNTERS: [Counter; 3] = [Counter::Vector, Counter::Shared, Counter::Scalar];

/// Neighbouring registers. A vector register counts as two halves, since a load can fill just one.
#[derive(Clone, Default)]
pub struct Registers(Range<usize>);

impl Registers {
    pub fn vectors(first: usize, count: usize) -> Self {
        Self(2 * first..2 * (first + count))
    }

    pub fn half(row: usize, is_high: bool) -> Self {
        let start = 2 * row + usize::from(is_high);
        Self(start..start + 1)
    }

    pub fn scalars(first: usize, count: usize) -> Self {
        Self(2 * ROWS + first..2 * ROWS + first + count)
    }

    /// The name of the first register that both have.
    fn first_shared(&self, other: &Self) -> Option<String> {
        Some(match (self.0.start.max(other.0.start)..self.0.end.min(other.0.end)).next()? {
            index if index >= 2 * ROWS => format!("s{}", index - 2 * ROWS),
            index if index >= 2 * ACCUMULATORS => format!("a{}", index / 2 - ACCUMULATORS),
            index => format!("v{}", index / 2),
        })
    }

    fn add_to(&self, set: &mut [u64; WORDS]) {
        self.0.clone().for_each(|index| set[index / 64] |= 1 << (index % 64));
    }
}

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
    /// A load's write, which may follow the pending ones of these counters.
    Load(&'static [Counter]),
}

/// The registers of one instruction.
pub struct Uses {
    each: Box<[(Registers, Access)]>,
    /// The same as a set: the index and the bits of each word that is not zero.
    words: Box<[(usize, u64)]>,
}

impl Uses {
    pub fn new(each: Vec<(Registers, Access)>) -> Self {
        let mut set = [0; WORDS];
        each.iter().for_each(|(registers, _)| registers.add_to(&mut set));
        Self { each: each.into(), words: set.into_iter().enumerate().filter(|&(_, bits)| bits != 0).collect() }
    }
}

pub struct Waits {
    /// For each counter, what its operations fill, the oldest first.
    pending: [VecDeque<Registers>; 3],
    /// The VGPRs and the AGPRs past the kernel's own.
    absent: [Registers; 2],
    absent_set: [u64; WORDS],
    /// All that are pending or absent.
    barred: [u64; WORDS],
}

impl Waits {
    pub fn new(vectors: usize, accumulators: usize) -> Self {
        let absent = [
            Registers::vectors(vectors, ACCUMULATORS - vectors),
            Registers::vectors(ACCUMULATORS + accumulators, ROWS - ACCUMULATORS - accumulators),
        ];
        let mut absent_set = [0; WORDS];
        absent.iter().for_each(|registers| registers.add_to(&mut absent_set));
        Self { pending: Default::default(), absent, absent_set, barred: absent_set }
    }

    pub fn issue(&mut self, counter: Counter, filled: &Registers) {
        filled.add_to(&mut self.barred);
        self.pending[counter as usize].push_back(filled.clone());
        if self.pending[counter as usize].len() > 2 * MAX_PENDING {
            self.retire(counter, MAX_PENDING);
        }
    }

    /// Waits until the counter is at most `left`.
    pub fn wait(&mut self, counter: Counter, left: usize) {
        if counter != Counter::Scalar || left == 0 {
            self.retire(counter, left);
        }
    }

    pub fn wait_for_all(&mut self) {
        COUNTERS.into_iter().for_each(|counter| self.retire(counter, 0));
    }

    fn retire(&mut self, counter: Counter, left: usize) {
        let pending = &mut self.pending[counter as usize];
        if pending.len() > left {
            pending.drain(..pending.len() - left);
            self.barred = self.absent_set;
            self.pending.iter().flatten().for_each(|registers| registers.add_to(&mut self.barred));
        }
    }

    #[inline]
    pub fn check(&self, uses: &Uses) -> Result {
        if uses.words.iter().all(|&(index, bits)| self.barred[index] & bits == 0) { Ok(()) } else { self.explain(uses) }
    }

    #[cold]
    fn explain(&self, uses: &Uses) -> Result {
        for (registers, access) in &uses.each {
            if let Some(name) = self.absent.iter().find_map(|absent| registers.first_shared(absent)) {
                return Err(violation!(
                    LAUNCH_FAILED,
                    "{name} is past the registers that the kernel's descriptor asks for"
                ));
            }
            for counter in COUNTERS {
                let verb = match access {
                    Access::Load(in_order) if in_order.contains(&counter) => continue,
                    Access::Read => "read",
                    Access::Write | Access::Load(_) => "overwritten",
                };
                if let Some(name) = self.pending[counter as usize].iter().find_map(|it| registers.first_shared(it)) {
                    let wait = match counter {
                        Counter::Vector => "s_waitcnt vmcnt or s_wait_loadcnt",
                        Counter::Shared => "s_waitcnt lgkmcnt or s_wait_dscnt",
                        Counter::Scalar => "s_waitcnt lgkmcnt(0) or s_wait_kmcnt 0",
                    };
                    return Err(violation!(LAUNCH_FAILED, "{name} is {verb} before the wait for its load ({wait})"));
                }
            }
        }
        Ok(())
    }
}
