//! What the blocks of a cluster share: each other's memory, and a barrier.

use super::resident::{Life, Resident};
use crate::failure::{Result, violation};

/// As on a GPU, a shared address has its block's rank from this bit up.
pub const RANK_SHIFT: u32 = 24;

#[derive(Default)]
pub struct Neighbours {
    /// By rank.
    pub blocks: Vec<Resident>,
    /// That of the running block.
    pub rank: usize,
    pub barrier: ClusterBarrier,
    /// A wait has ended.
    pub has_progressed: bool,
}

/// The address within its block.
pub fn offset(address: u64) -> u64 {
    address & ((1 << RANK_SHIFT) - 1)
}

impl Neighbours {
    pub fn own(&mut self) -> &mut Resident {
        &mut self.blocks[self.rank]
    }

    pub fn block(&mut self, rank: usize) -> Result<&mut Resident> {
        let count = self.blocks.len();
        let Some(block) = self.blocks.get_mut(rank) else {
            return Err(violation!(
                ILLEGAL_ADDRESS,
                "out of bounds: Shared memory of block {rank}, in a cluster of {count}"
            ));
        };
        match block.life {
            Life::Running => Ok(block),
            Life::Unborn => Err(violation!(LAUNCH_FAILED, "block {rank} of the cluster may not have started")),
            Life::Finished => Err(violation!(LAUNCH_FAILED, "block {rank} of the cluster has ended")),
        }
    }

    /// The block that a shared address is in, and the address there.
    #[inline]
    pub fn find(&mut self, address: u64, may_be_remote: bool) -> Result<(&mut Resident, u64)> {
        let rank = (address >> RANK_SHIFT) as usize;
        if rank != self.rank && !may_be_remote {
            return Err(violation!(ILLEGAL_ADDRESS, "out of bounds: Shared address {address:#x} is not this block's"));
        }
        Ok((self.block(rank)?, offset(address)))
    }
}

/// `barrier.cluster`. It counts threads, and waits for none that has exited.
#[derive(Default)]
pub struct ClusterBarrier {
    /// How many phases have ended.
    phase: u64,
    live: u32,
    arrived: u32,
}

/// The phase in which a thread arrived, until it has waited.
pub type Ticket = Option<u64>;

impl ClusterBarrier {
    pub fn new(threads: u32) -> Self {
        Self { phase: 0, live: threads, arrived: 0 }
    }

    pub fn arrive(&mut self, ticket: &mut Ticket) -> Result {
        if ticket.replace(self.phase).is_some() {
            return Err(violation!(
                ILLEGAL_INSTRUCTION,
                "a second arrival at the cluster's barrier, with no wait between"
            ));
        }
        self.arrived += 1;
        self.end_phase_if_complete();
        Ok(())
    }

    /// Whether the wait is over.
    pub fn wait(&self, ticket: &mut Ticket) -> Result<bool> {
        if ticket.is_none() {
            return Err(violation!(
                LAUNCH_FAILED,
                "deadlock: a wait at the cluster's barrier, with no arrival before it"
            ));
        }
        Ok(ticket.take_if(|phase| *phase < self.phase).is_some())
    }

    pub fn exit(&mut self, ticket: &mut Ticket) {
        self.live -= 1;
        self.arrived -= u32::from(ticket.take() == Some(self.phase));
        self.end_phase_if_complete();
    }

    fn end_phase_if_complete(&mut self) {
        if self.arrived == self.live {
            self.phase += 1;
            self.arrived = 0;
        }
    }
}
