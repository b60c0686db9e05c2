//! An `mbarrier`. All its state is in its eight bytes, so whatever overwrites those destroys it.

use crate::failure::{Result, violation};

/// Each count is below this.
const LIMIT: i64 = 1 << 20;
/// The top two bits, which neither zeros nor poison have.
const MARK: u64 = 0b10;

#[derive(Clone, Copy)]
pub struct Mbarrier {
    /// The parity of the phase that has not ended.
    pub is_odd: bool,
    /// The arrivals that each phase needs.
    expected: i64,
    /// Those that this one still needs.
    pub pending: i64,
    /// The bytes that it still needs.
    bytes: i64,
}

impl Mbarrier {
    pub fn new(arrivals: u32) -> Result<Self> {
        match i64::from(arrivals) {
            expected @ 1..LIMIT => Ok(Self { is_odd: false, expected, pending: expected, bytes: 0 }),
            _ => Err(violation!(ILLEGAL_INSTRUCTION, "an mbarrier cannot count {arrivals} arrivals")),
        }
    }

    pub fn decode(word: u64) -> Result<Self> {
        if word >> 62 != MARK {
            return Err(violation!(ILLEGAL_INSTRUCTION, "the mbarrier is not initialised, or has been overwritten"));
        }
        let field = |shift: u32, limit: i64| (word >> shift) as i64 & (limit - 1);
        Ok(Self {
            is_odd: word >> 61 & 1 == 1,
            expected: field(0, LIMIT),
            pending: field(20, LIMIT),
            bytes: field(40, 2 * LIMIT) - LIMIT,
        })
    }

    pub fn encode(self) -> u64 {
        MARK << 62
            | u64::from(self.is_odd) << 61
            | ((self.bytes + LIMIT) << 40 | self.pending << 20 | self.expected) as u64
    }

    /// Takes `count` from the arrivals that later phases need.
    pub fn drop_out(&mut self, count: u32) {
        self.expected = (self.expected - i64::from(count)).max(0);
    }

    pub fn arrive(&mut self, count: u32) -> Result {
        if i64::from(count) > self.pending {
            let Self { pending, bytes, .. } = self;
            return Err(violation!(
                LAUNCH_FAILED,
                "too many arrivals: the mbarrier's phase lacks {pending} arrivals and {bytes} bytes"
            ));
        }
        self.pending -= i64::from(count);
        self.end_phase_if_complete();
        Ok(())
    }

    /// Bytes that have come are negative.
    pub fn expect(&mut self, bytes: i64) -> Result {
        self.bytes += bytes;
        if self.bytes.abs() >= LIMIT {
            return Err(violation!(LAUNCH_FAILED, "an mbarrier cannot count {} bytes", self.bytes));
        }
        self.end_phase_if_complete();
        Ok(())
    }

    fn end_phase_if_complete(&mut self) {
        if self.pending == 0 && self.bytes == 0 {
            self.is_odd = !self.is_odd;
            self.pending = self.expected;
        }
    }
}
