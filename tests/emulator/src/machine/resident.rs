//! What a running block has beside its warps, and what other blocks and the asynchronous units can reach of it.

use super::mbarrier::Mbarrier;
use super::shared::SharedMemory;
use crate::failure::{Result, violation};
use crate::memory::POISON;
use crate::tensor_map::PIECE;

pub struct Resident {
    pub life: Life,
    pub memory: SharedMemory,
    pub warpgroups: [Warpgroup; 8],
    /// What `setmaxnreg` has given up, in registers for each lane of one warp.
    pub spare_registers: u32,
    /// The oldest first.
    incoming: Vec<Incoming>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Unborn,
    Running,
    Finished,
}

/// A bulk copy whose data has not arrived.
struct Incoming {
    barrier: u64,
    pieces: Vec<(u64, [u8; PIECE])>,
}

#[derive(Default)]
pub struct Warpgroup {
    /// How many products each of its warps has started.
    pub started: [u64; 4],
    /// The number of a product that nobody has waited for, and the pieces that one warp's part of it reads.
    pub reads: Vec<(u64, Vec<u64>)>,
}

impl Resident {
    pub fn new(memory: SharedMemory) -> Self {
        Self { life: Life::Unborn, memory, warpgroups: Default::default(), spare_registers: 0, incoming: Vec::new() }
    }

    pub fn restart(&mut self) {
        self.life = Life::Unborn;
        self.memory.restart();
        self.warpgroups = Default::default();
        self.spare_registers = 0;
    }

    pub fn finish(&mut self) -> Result {
        self.life = Life::Finished;
        if self.warpgroups.iter().any(|group| group.started != [group.started[0]; 4]) {
            return Err(violation!(ILLEGAL_INSTRUCTION, "a `wgmma` was not run by all four warps of its warpgroup"));
        }
        if !self.incoming.is_empty() {
            return Err(violation!(LAUNCH_FAILED, "the block ends before the wait for a bulk copy into its memory"));
        }
        Ok(())
    }

    fn word(&mut self, address: u64) -> Result<&mut [u8; 8]> {
        if !address.is_multiple_of(8) {
            return Err(violation!(MISALIGNED_ADDRESS, "misaligned: an mbarrier at {address:#x}"));
        }
        Ok(self.memory.bytes(address, 8)?.try_into().expect("that is its length"))
    }

    /// `None` leaves no valid barrier there.
    pub fn set_barrier(&mut self, address: u64, barrier: Option<Mbarrier>) -> Result {
        *self.word(address)? = barrier.map_or([POISON; 8], |barrier| barrier.encode().to_le_bytes());
        Ok(())
    }

    pub fn barrier(&mut self, address: u64) -> Result<Mbarrier> {
        Mbarrier::decode(u64::from_le_bytes(*self.word(address)?))
    }

    /// Gives the barrier as it was.
    pub fn change_barrier(&mut self, address: u64, change: impl FnOnce(&mut Mbarrier) -> Result) -> Result<Mbarrier> {
        let before = self.barrier(address)?;
        let mut after = before;
        change(&mut after)?;
        self.set_barrier(address, Some(after)).map(|()| before)
    }

    /// Starts a bulk copy into this block. Its target holds poison until [`Self::deliver`].
    pub fn expect_copy(&mut self, barrier: u64, pieces: Vec<(u64, [u8; PIECE])>) -> Result {
        self.barrier(barrier)?;
        for &(address, _) in &pieces {
            self.memory.bytes_to_write(address, PIECE, None)?.fill(POISON);
        }
        self.incoming.push(Incoming { barrier, pieces });
        Ok(())
    }

    /// Completes copies for as long as nothing else keeps the barrier's phase from ending. That is as late as can be.
    pub fn deliver(&mut self, barrier: u64) -> Result {
        while self.barrier(barrier)?.pending == 0
            && let Some(index) = self.incoming.iter().position(|copy| copy.barrier == barrier)
        {
            let Incoming { pieces, .. } = self.incoming.remove(index);
            for (address, data) in &pieces {
                self.memory.bytes_to_write(*address, PIECE, None)?.copy_from_slice(data);
            }
            self.change_barrier(barrier, |barrier| barrier.expect(-((pieces.len() * PIECE) as i64)))?;
        }
        Ok(())
    }
}
