//! A decoded kernel, with the functions that it reaches.

use super::spaces::{SHARED_GAP, SHARED_START};
use super::{Spaces, Warp};
use crate::counts::Tally;
use crate::failure::Result;
use crate::ptx::Clusters;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// One register of a warp.
pub type Lanes = [u64; 32];
/// An index into a warp's registers. Constants and special registers have one too.
pub type Reg = usize;

/// Takes results that nothing wants.
pub const SINK: Reg = 0;
/// The local address of the running function's frame.
pub const FRAME: Reg = 1;
pub const CARRY: Reg = 2;
pub const FIXED_REGISTERS: usize = 3;

/// The address of a module's function `n` is this plus `n`.
pub const FUNCTION_BASE: u64 = 0x1300_0000_0000;

/// Works on the lanes of a mask.
pub type Compute = Box<dyn Fn(&mut [Lanes], u32) + Send + Sync>;
pub type Effect = Box<dyn Fn(&mut Warp, &mut Spaces, u32) -> Result + Send + Sync>;

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub source: Arc<str>,
    pub code: Vec<Step>,
    /// By index in the module; `None` for a function that the kernel cannot reach.
    pub routines: Vec<Option<Routine>>,
    pub entry: usize,
    pub registers: usize,
    pub constants: Vec<(Reg, u64)>,
    pub specials: Vec<(Reg, Special)>,
    pub params: Vec<Range<usize>>,
    /// The addresses of each static shared variable.
    pub shared: Vec<Range<u64>>,
    /// The bytes that they would take without the gaps between them.
    pub shared_size: u64,
    /// The alignment that the kernel asks of dynamic shared memory.
    pub dynamic_align: u64,
    /// The generic address of constant address 0.
    pub constant_bank: u64,
    pub required_block: Option<[u32; 3]>,
    pub max_threads: u32,
    pub max_registers: Option<u32>,
    /// What each thread starts with, if the kernel bounds that.
    pub register_count: Option<u32>,
    pub clusters: Clusters,
    /// The host has opted in to more than a portable number of blocks.
    pub allows_large_clusters: AtomicBool,
    /// It has a `wgmma` or a bulk copy.
    pub is_asynchronous: bool,
    /// The registers of `wgmma`'s sums, and all that those are moved to or from.
    pub accumulators: Vec<Reg>,
    /// The `.target`'s number.
    pub target: u32,
}

impl Program {
    pub fn entry(&self) -> &Routine {
        self.routines[self.entry].as_ref().expect("the entry is decoded first")
    }

    /// As on a GPU, dynamic shared memory follows the static variables, and is aligned no more than it must be.
    pub fn dynamic_start(&self) -> u64 {
        self.shared
            .last()
            .map_or(SHARED_START, |last| last.end + SHARED_GAP)
            .next_multiple_of(self.dynamic_align.max(16))
    }

    pub fn param_size(&self) -> usize {
        self.params.last().map_or(0, |last| last.end)
    }
}

pub struct Routine {
    pub start: usize,
    pub frame_size: usize,
    /// Saved when the function calls itself.
    pub registers: Range<Reg>,
    /// Offsets in the frame.
    pub params: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

pub struct Step {
    pub op: Op,
    pub guard: Option<(Reg, bool)>,
    pub line: u32,
    pub tally: Tally,
    /// Of diverged lanes, those at the lowest rank run first.
    pub rank: u32,
    /// Other lanes may be waiting to reconverge here.
    pub is_join: bool,
}

pub enum Op {
    Compute(Compute),
    Effect(Effect),
    /// Needs all 32 lanes at this very instruction.
    WholeWarp(Effect),
    Branch(usize),
    BranchIndexed(Reg, Vec<usize>),
    Call(Call),
    Return,
    Exit,
    Barrier(Barrier),
    Collective(Collective),
}

pub struct Call {
    /// Holds the function's address.
    pub target: Reg,
    /// Offsets in the caller's frame.
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

pub struct Barrier {
    pub id: Reg,
    pub threads: Option<Reg>,
    pub aligned: bool,
    pub waits: bool,
    /// The operation, the result and the predicate.
    pub reduction: Option<(&'static str, Reg, Reg)>,
}

/// An instruction at which the lanes of a mask meet.
pub struct Collective {
    pub kind: Meeting,
    pub mask: Reg,
    pub results: [Reg; 2],
    pub sources: [Reg; 3],
}

/// Lanes at different instructions meet if these are equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meeting {
    Sync,
    Shuffle(&'static str),
    Vote(&'static str),
    Match(&'static str, crate::ptx::Type),
    Reduce(&'static str, crate::ptx::Type),
    Elect,
}

/// A special register that stays the same while a block runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    /// The grid's size, in clusters.
    Clusters(usize),
    BlockInCluster(usize),
    ClusterShape(usize),
    /// Of the block in its cluster.
    Rank,
    ClusterSize,
    IsExplicitCluster,
    Lane,
    Warp,
    /// The lanes that are below, equal to and above this one, where true.
    LaneMask([bool; 3]),
    DynamicShared,
    TotalShared,
    /// What the addresses of this block's static shared variables are counted from.
    SharedBase,
    /// The address of its dynamic shared memory.
    DynamicBase,
}
