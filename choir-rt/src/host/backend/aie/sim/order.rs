//! The order of events: who has a turn when, and how much each does in it.

use super::tile::{ChannelId, TileId};
use std::fmt;

/// The words that a DMA channel moves in a turn, unless the order says otherwise.
const WORDS_IN_TURN: u64 = 32;
/// So a stream carries 512 words in the time of one instruction. That is within what mlir-aie's tests show of an NPU:
/// eight tasks of 256 words in a row do not overflow a queue, and fourteen of 2,048 do.
const ROUNDS_FOR_AN_INSTRUCTION: u64 = 16;
/// A runner of slowness `n` has a turn in one round of `2^n`.
const SLOWEST: u32 = 10;

/// What works by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runner {
    Core(TileId),
    Channel(ChannelId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Each runner has a turn in each round.
    Usual,
    /// The seed gives each runner a speed, which may change as it runs, and the sequence too.
    Seeded(u64),
    /// As usual, but the array works only while the sequence waits.
    FastSequence,
    /// As usual, but for this one.
    Slow(Runner),
}

pub struct Schedule {
    order: Order,
    draws: u64,
    pub round: u64,
}

/// SplitMix64's step, which makes neighbouring numbers unlike.
fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let number = (number ^ number >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let number = (number ^ number >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    number ^ number >> 31
}

/// One of `choices`, and always the same for the same `keys`.
fn choose<T: Copy>(keys: &[u64], choices: &[T]) -> T {
    let hash = keys.iter().fold(0, |hash, key| mix(hash ^ key));
    choices[(hash % choices.len() as u64) as usize]
}

impl Schedule {
    pub fn new(order: Order) -> Self {
        let seed = if let Order::Seeded(seed) = order { seed } else { 0 };
        Self { order, draws: mix(seed), round: 0 }
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.draws = self.draws.wrapping_add(1);
        mix(self.draws) % limit
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        if matches!(self.order, Order::Seeded(_)) {
            (1..items.len()).rev().for_each(|last| items.swap(last, self.below(last as u64 + 1) as usize));
        }
    }

    pub fn slowness(&self, runner: Runner) -> u32 {
        match self.order {
            Order::Seeded(seed) => {
                let period = self.round / choose(&[seed, 0], &[1 << 5, 1 << 10, u64::MAX]);
                choose(&[seed, period, runner.key()], &[0, 0, 0, 2, 5, SLOWEST])
            }
            Order::Slow(slow) if slow == runner => SLOWEST,
            Order::Usual | Order::FastSequence | Order::Slow(_) => 0,
        }
    }

    pub fn is_due(&mut self, runner: Runner) -> bool {
        let slowness = self.slowness(runner);
        slowness == 0 || self.below(1 << slowness) == 0
    }

    pub fn rounds_for_an_instruction(&mut self) -> u64 {
        match self.order {
            Order::Seeded(seed) => self.below(1 + choose(&[seed, 1], &[0, 4, 32, 256])),
            Order::FastSequence => 0,
            Order::Usual | Order::Slow(_) => ROUNDS_FOR_AN_INSTRUCTION,
        }
    }

    pub fn words_in_turn(&mut self) -> u64 {
        if matches!(self.order, Order::Seeded(_)) { 1 + self.below(WORDS_IN_TURN) } else { WORDS_IN_TURN }
    }

    /// Whether others may run between a core's use of a lock or a stream, and the code that follows it.
    pub fn interrupts_cores(&self) -> bool {
        matches!(self.order, Order::Seeded(_) | Order::Slow(_))
    }
}

impl Runner {
    fn key(self) -> u64 {
        match self {
            Self::Core(tile) => tile.address(0).into(),
            Self::Channel(ChannelId { tile, sends, number }) => tile.address(1 + 2 * number + u32::from(sends)).into(),
        }
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(tile) => write!(f, "the core of {tile}"),
            Self::Channel(channel) => channel.fmt(f),
        }
    }
}
