//! Calls a launch's entry.
//!
//! Where a kernel has clusters, a whole cluster stands for a block in all that calls this.

use super::clusters::{Clusters, Members};
use super::parked::Parked;
use super::scratch::Scratch;
use choir_abi::{Cooperation, CpuDims, CpuEntry, CpuTurn};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// A launch, whose blocks any thread can run.
pub(super) struct LaunchedGrid {
    entry: CpuEntry,
    arguments: usize,
    dims: CpuDims,
    company: Company,
    pub blocks: u64,
    pub scratch_bytes: usize,
    /// Whether a block did not run for want of memory.
    pub is_starved: AtomicBool,
}

/// Whom a block meets at barriers, beyond its own threads.
enum Company {
    Nobody,
    Cluster(Clusters),
    Grid(Parked),
}

/// A block whose threads have all paused or reached a barrier.
pub(super) struct Paused {
    pub turn: CpuTurn,
    scratch: Scratch,
    members: Members,
}

impl LaunchedGrid {
    /// `None` if there is no room to keep track of its blocks.
    ///
    /// # Safety
    /// `arguments` is the kernel's packed block, and the kernel is safe to run with it while this lives, each block
    /// once. A block needs no more scratch memory than `scratch_bytes`. `cooperation` is the kernel's, and `dims` suits it.
    pub unsafe fn new(
        entry: CpuEntry,
        arguments: *const u8,
        dims: CpuDims,
        mut scratch_bytes: usize,
        cooperation: Cooperation,
    ) -> Option<Self> {
        let mut blocks = dims.grid.iter().map(|&blocks| u64::from(blocks)).product();
        let company = match cooperation {
            Cooperation::None => Company::Nobody,
            Cooperation::Grid { .. } => Company::Grid(Parked::new(blocks)?),
            Cooperation::Cluster(size) => {
                let clusters = Clusters::new(size, dims, scratch_bytes);
                blocks /= clusters.blocks_in_each();
                scratch_bytes = clusters.scratch_bytes();
                Company::Cluster(clusters)
            }
        };
        let arguments = arguments.expose_provenance();
        Some(Self { entry, arguments, dims, company, blocks, scratch_bytes, is_starved: false.into() })
    }

    /// Runs `blocks` up to the first that pauses, which takes `scratch` with it.
    #[inline]
    pub fn start(&self, mut blocks: Range<u64>, scratch: &mut Scratch) -> Option<Paused> {
        match &self.company {
            Company::Nobody => {
                let turn = self.call(CpuTurn::new(self.dims), blocks, scratch.start(self.scratch_bytes));
                turn.has_paused.then(|| Paused { turn, scratch: std::mem::take(scratch), members: Members::default() })
            }
            Company::Grid(parked) if !parked.is_first_round => {
                blocks.find_map(|block| self.advance(block, true, parked.take(block)?, Members::default()).ok())
            }
            Company::Grid(_) | Company::Cluster(_) => blocks.find_map(|block| {
                if !scratch.grow_to(self.scratch_bytes) {
                    self.is_starved.store(true, Ordering::Relaxed);
                    return None;
                }
                let outcome = self.advance(block, false, std::mem::take(scratch), Members::default());
                outcome.map_err(|freed| *scratch = freed).ok()
            }),
        }
    }

    /// Runs a block until it pauses again. If it finishes, it gives its memory back. At the grid's barrier it keeps
    /// that, and gives an empty one.
    pub fn resume(&self, Paused { turn, scratch, members }: Paused) -> Result<Paused, Scratch> {
        self.advance(turn.block, true, scratch, members)
    }

    /// Tells whether blocks are at the grid's barrier. [`Self::start`] then takes them past it.
    pub fn next_round(&mut self) -> bool {
        if let Company::Grid(parked) = &mut self.company { parked.next_round() } else { false }
    }

    /// The number in the grid of the block that has paused.
    pub fn block_of(&self, turn: &CpuTurn) -> u64 {
        if let Company::Cluster(clusters) = &self.company {
            clusters.block(turn.block, turn.rank.into())
        } else {
            turn.block
        }
    }

    fn advance(
        &self,
        block: u64,
        resumes: bool,
        mut scratch: Scratch,
        mut members: Members,
    ) -> Result<Paused, Scratch> {
        let memory = scratch.start(self.scratch_bytes);
        let call = |turn, block: u64, offset| self.call(turn, block..block + 1, memory.wrapping_add(offset));
        let turn = match &self.company {
            Company::Cluster(clusters) => clusters.run(block, &mut members, call),
            Company::Nobody | Company::Grid(_) => {
                Some(call(CpuTurn { resumes, ..CpuTurn::new(self.dims) }, block, 0)).filter(|turn| turn.has_paused)
            }
        };
        match (turn, &self.company) {
            (Some(turn), Company::Grid(parked)) if turn.is_at_meeting => {
                parked.put(block, scratch);
                Err(Scratch::EMPTY)
            }
            (Some(turn), _) => Ok(Paused { turn, scratch, members }),
            (None, _) => Err(scratch),
        }
    }

    #[inline]
    fn call(&self, mut turn: CpuTurn, blocks: Range<u64>, memory: *mut u8) -> CpuTurn {
        let arguments = std::ptr::with_exposed_provenance(self.arguments);
        // SAFETY: the promise to `new`. The scratch is large enough, and a block that resumes has the one that it left.
        unsafe { (self.entry)(arguments, (&raw mut turn).cast(), blocks.start, blocks.end, memory) };
        turn
    }
}
