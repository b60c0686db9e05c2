//! The state of one wave.

use super::registers::{ACCUMULATORS, EXEC, POISON, Row, SCALARS, SCC};
use super::waits::Waits;

/// The instructions that a wave may run in one turn.
const TURN: u32 = 1 << 14;
/// A turn has few polls, since each may be waiting for another wave.
const POLL_COST: u32 = TURN / 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

/// What an operation has computed for each lane, and not yet written.
pub struct Results {
    pub low: Row,
    pub high: Row,
    /// All ones or zero.
    pub flag: Row,
}

pub struct Wave {
    /// Its number in its block.
    pub index: usize,
    /// 32 or 64.
    pub size: usize,
    pub state: State,
    /// The index of the running instruction, and that of the next.
    pub current: usize,
    pub next: usize,
    pub scalars: [u32; SCALARS],
    pub vectors: Vec<Row>,
    pub mode: u32,
    /// Whether `s_set_gpr_idx_on` is in force.
    pub is_indexing: bool,
    pub waits: Waits,
    /// Each lane's scratch memory, one after another.
    pub scratch: Vec<u8>,
    /// How often it has signalled the barrier, and how often waited for it.
    pub arrivals: u64,
    pub departures: u64,
    /// What is left of its turn.
    pub fuel: u32,
    /// In this turn it has looked at memory that others may change.
    pub polled: bool,
    /// Room for an operation's sources, each of two words, and for the results of two operations.
    pub staged: [[Row; 2]; 4],
    pub results: [Results; 2],
}

impl Wave {
    pub fn new(index: usize, size: usize, vectors: usize, accumulators: usize, scratch: usize) -> Self {
        let rows = if accumulators == 0 { vectors } else { ACCUMULATORS + accumulators };
        Self {
            index,
            size,
            state: State::Ended,
            current: 0,
            next: 0,
            scalars: [POISON; SCALARS],
            vectors: vec![[POISON; 64]; rows],
            mode: 0,
            is_indexing: false,
            waits: Waits::new(vectors, accumulators),
            scratch: vec![0; size * scratch],
            arrivals: 0,
            departures: 0,
            fuel: 0,
            polled: false,
            staged: [[[0; 64]; 2]; 4],
            results: [(); 2].map(|()| Results { low: [0; 64], high: [0; 64], flag: [0; 64] }),
        }
    }

    /// Forgets all that an earlier block left.
    pub fn restart(&mut self, entry: usize, mode: u32) {
        self.state = State::Running;
        self.next = entry;
        self.mode = mode;
        self.is_indexing = false;
        self.arrivals = 0;
        self.departures = 0;
        self.scalars.fill(POISON);
        self.scalars[SCC] = 1;
        self.vectors.as_flattened_mut().fill(POISON);
        self.scratch.fill(POISON as u8);
        self.waits.wait_for_all();
    }

    pub fn begin_turn(&mut self) {
        self.fuel = TURN;
        self.polled = false;
    }

    pub fn stop(&mut self, state: State) {
        self.state = state;
        self.fuel = 0;
    }

    pub fn poll(&mut self) {
        self.polled = true;
        self.fuel = self.fuel.saturating_sub(POLL_COST);
    }

    /// One or two scalar registers.
    #[inline]
    pub fn scalar(&self, first: usize, is_wide: bool) -> u64 {
        u64::from(self.scalars[first]) | if is_wide { u64::from(self.scalars[first + 1]) << 32 } else { 0 }
    }

    #[inline]
    pub fn set_scalar(&mut self, first: usize, is_wide: bool, value: u64) {
        self.scalars[first] = value as u32;
        if is_wide {
            self.scalars[first + 1] = (value >> 32) as u32;
        }
    }

    /// A bit for each lane.
    #[inline]
    pub fn mask(&self, first: usize) -> u64 {
        self.scalar(first, self.size == 64)
    }

    #[inline]
    pub fn set_mask(&mut self, first: usize, mask: u64) {
        self.set_scalar(first, self.size == 64, mask);
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }
}
