//! Runs a kernel that was built for the checker.
//!
//! Each access is held against the earlier ones to the same cell, and is a race unless barriers, warp operations or fences
//! put those before it. So what is found does not depend on the order in which the threads ran.
//!
//! The blocks are shared out as those of any launch are. An entry of our own stands in front of the kernel's, and gives
//! each block its state.

mod block;
mod finding;
mod history;
mod knowledge;
mod memory;
mod order;
mod stamps;
mod zeroed;

use super::kernel::{Entries, pack};
use crate::host::backend::{Executable, Handle, KernelLaunch, Pointer};
use crate::host::{Error, ErrorKind, Result, lock};
use block::{Block, Common};
use choir_abi::check::{Checked, Header, Object};
use choir_abi::{Cooperation, CpuDims, CpuEntry, CpuTurn, Fault, MAX_ARGUMENT_BYTES, Piece};
use finding::{Finding, Reporter};
use history::Spills;
use knowledge::Knowledge;
use memory::{Argument, Buffers, SharedMemory};
use stamps::Stamps;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// What cells with many readers may take at least, beyond their planes.
const LEAST_SPILL_BYTES: usize = 4 << 20;

pub(super) struct CheckedEntries {
    pub entries: Entries,
    pub checked: &'static Checked,
}

impl Executable for CheckedEntries {
    unsafe fn launch(&self, launch: &KernelLaunch<'_>, _: Handle, fault: Pointer) -> Result<()> {
        let (checked, fault) = (self.checked, fault.host().cast::<Fault>());
        let arguments = Argument::all(launch, checked);
        let mut packed = [MaybeUninit::uninit(); MAX_ARGUMENT_BYTES];
        pack(launch, fault, &mut packed);
        let run = Run::new(launch, checked, &arguments, self.entries.general, packed.as_ptr().cast(), fault)?;
        // SAFETY: the caller's promise. `run_blocks` takes a `Run`, and the checker has the shared memory.
        unsafe { self.entries.run_grid(launch, run_blocks, (&raw const run).cast(), 0, fault)? };

        let reporter = Reporter { launch, checked, arguments: &arguments };
        // SAFETY: no block is running.
        let recorded = unsafe { fault.read() };
        let site = launch.loaded.kernel.sites.get((recorded.site as usize).wrapping_sub(1));
        let is_ours = site.is_some_and(|site| site.message.contains(&Piece::Finding));
        let text = run.into_finding().map(|finding| reporter.describe(finding));
        match text.or_else(|| reporter.describe_fault(&recorded).filter(|_| is_ours)) {
            Some(text) => Err(Error::new(ErrorKind::Panic, text)),
            None => Ok(()),
        }
    }
}

/// One launch.
struct Run {
    /// The blocks point to it, and to the buffers' planes.
    common: Box<Common>,
    buffers: Buffers,
    entry: CpuEntry,
    packed: *const u8,
    cooperation: Cooperation,
    dynamic_shared: usize,
    /// The latest time at the grid's even barriers, and at its odd ones. A block may reach one before others have left the last.
    grid_times: [AtomicU64; 2],
    teams: Mutex<Teams>,
}

/// Each is a leaked `Box`, which the scratch memory of its blocks points to while they are under way.
#[derive(Default)]
struct Teams {
    all: Vec<*mut Team>,
    idle: Vec<*mut Team>,
}

/// A block, or a cluster of them. One worker has it at a time.
struct Team {
    blocks: Vec<Block>,
    shared: SharedMemory,
    unfinished: usize,
    /// For each block, how often it has come to a barrier of the grid or the cluster, or left one.
    meetings: Vec<usize>,
    /// What the blocks have brought to the cluster's even barriers, and to its odd ones.
    brought: [Knowledge; 2],
}

impl Run {
    fn new(
        launch: &KernelLaunch<'_>,
        checked: &'static Checked,
        arguments: &[Argument],
        entry: CpuEntry,
        packed: *const u8,
        fault: *mut Fault,
    ) -> Result<Self> {
        let (kernel, ways) = (launch.loaded.kernel, checked.synchronisation);
        let lanes = if ways.warp_operations { checked.mode.warp_size() } else { 1 };
        let stamps = Stamps::new(launch.dims, checked.thread_shift, lanes)?;
        let is_narrow = ways.is_none() && stamps.time_shift < u32::BITS;
        let buffers = Buffers::new(launch, checked, arguments, is_narrow)?;
        let tracked: usize = buffers.objects.iter().filter(|object| object.is_tracked).map(|object| object.bytes).sum();
        let common = Common {
            checked,
            stamps,
            threads: launch.dims.block.iter().product(),
            spills: Spills::new(LEAST_SPILL_BYTES.max(tracked / 2)),
            flags: Mutex::default(),
            finding: Default::default(),
            fault: fault.expose_provenance(),
        };
        let (cooperation, dynamic_shared) = (kernel.cooperation, launch.shared as usize);
        let (grid_times, teams) = Default::default();
        Ok(Self { common: Box::new(common), buffers, entry, packed, cooperation, dynamic_shared, grid_times, teams })
    }

    /// An unwritten value may be the cause of anything but a race.
    fn into_finding(self) -> Option<Finding> {
        let teams = lock(&self.teams);
        // SAFETY: no block is running.
        let doubt = teams.all.iter().flat_map(|&team| unsafe { &(*team).blocks }).find_map(|block| block.doubt);
        match self.common.finding.get().copied() {
            race @ Some(Finding::Race { .. }) => race,
            other => doubt.or(other),
        }
    }

    /// A team whose shared memory is as new.
    fn take_team(&self) -> Result<*mut Team> {
        let mut teams = lock(&self.teams);
        if let Some(team) = teams.idle.pop() {
            drop(teams);
            // SAFETY: an idle team is nobody's.
            let own = unsafe { &mut *team };
            own.shared.all.clear();
            own.unfinished = own.blocks.len();
            own.meetings.fill(0);
            own.brought = Default::default();
            return Ok(team);
        }
        let size =
            if let Cooperation::Cluster(size) = self.cooperation { size.iter().product::<u32>() as usize } else { 1 };
        let shared = SharedMemory::new(self.common.checked, self.dynamic_shared, size)?;
        let block = |rank: usize| {
            let peers = (0..size).filter(|&peer| peer != rank).flat_map(|peer| &shared.parts[peer].objects);
            // Its quiet plane does not cover them.
            let peers = peers.map(|object| Object { is_exact: true, ..*object });
            let objects = self.buffers.objects.iter().chain(&shared.parts[rank].objects).copied().chain(peers);
            Block::new(
                &self.common,
                objects.collect(),
                &shared.parts[rank],
                shared.quiet_shift,
                teams.all.len() as u32 + 1,
            )
        };
        let blocks = (0..size).map(block).collect();
        let team = Team { blocks, shared, unfinished: size, meetings: vec![0; size], brought: Default::default() };
        let team = Box::into_raw(Box::new(team));
        teams.all.push(team);
        Ok(team)
    }

    /// Runs a block until it finishes or pauses.
    ///
    /// # Safety
    /// As for a [`CpuEntry`]. A cluster's blocks start in the order of their ranks.
    unsafe fn run_block(&self, turn: &mut CpuTurn, number: u64, scratch: *mut u8) -> Result<()> {
        let (header, rank, scratch_stride) = (scratch.cast::<Header>(), turn.rank as usize, turn.cluster_stride);
        // SAFETY: the scratch memory starts with a header, which an earlier call has filled in for the first rank.
        let pointer = unsafe {
            let first = scratch.sub(rank * scratch_stride as usize).cast::<Header>();
            if turn.resumes || rank > 0 { (*first).team.cast() } else { self.take_team()? }
        };
        // SAFETY: the team is this worker's until its blocks have finished or paused.
        let team = unsafe { &mut *pointer };
        if !turn.resumes {
            team.blocks[rank].start(number);
        } else if team.meetings[rank] % 2 == 1 {
            self.leave_meeting(team, rank);
        }
        let watch = (&raw mut team.blocks[rank]).cast::<choir_abi::check::Watch>();
        turn.cluster_stride = team.shared.stride as u64;
        // SAFETY: the header is as the entry needs it, and the rest is the caller's promise.
        unsafe {
            let shared = std::ptr::with_exposed_provenance_mut(team.shared.parts[rank].start);
            header.write(Header::new(watch, shared, pointer.cast()));
            (self.entry)(self.packed, std::ptr::from_mut(turn).cast(), number, number + 1, scratch);
        }
        turn.cluster_stride = scratch_stride;
        team.blocks[rank].watch.disown();
        if (turn.is_at_meeting || !turn.has_paused) && self.cooperation != Cooperation::None {
            self.enter_meeting(team, rank);
        }
        if !turn.has_paused {
            team.unfinished -= 1;
            if team.blocks[rank].watch.is_exhausted {
                self.common.fail(Finding::OutOfTimes);
            } else if team.unfinished == 0 {
                match team.blocks.iter().find_map(|block| block.doubt) {
                    Some(doubt) => self.common.fail(doubt),
                    None if !self.common.has_failed() => lock(&self.teams).idle.push(pointer),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// A block's count of meetings is odd while it is at one. A block that has finished counts as being there.
    fn enter_meeting(&self, team: &mut Team, rank: usize) {
        let (Block { watch, order, .. }, parity) = (&mut team.blocks[rank], team.meetings[rank] / 2 % 2);
        team.meetings[rank] += 1;
        watch.pass_barrier();
        order.pool(watch);
        if self.cooperation.is_grid() {
            self.grid_times[parity].fetch_max(watch.floor, Ordering::Relaxed);
        } else {
            team.brought[parity].learn(&order.for_cluster(watch));
        }
    }

    fn leave_meeting(&self, team: &mut Team, rank: usize) {
        let (Block { watch, order, .. }, parity) = (&mut team.blocks[rank], team.meetings[rank] / 2 % 2);
        team.meetings[rank] += 1;
        if self.cooperation.is_grid() {
            let time = self.grid_times[parity].load(Ordering::Relaxed);
            (watch.floor, watch.latest, watch.settled) = (time, time, time);
        } else {
            order.learn(&team.brought[parity]);
        }
    }
}

impl Drop for Teams {
    fn drop(&mut self) {
        // SAFETY: each was a `Box`, and the launch is over.
        self.all.iter().for_each(|&team| drop(unsafe { Box::from_raw(team) }));
    }
}

/// # Safety
/// As for a [`CpuEntry`], whose arguments are a [`Run`].
unsafe extern "C" fn run_blocks(run: *const u8, turn: *const CpuDims, first: u64, end: u64, scratch: *mut u8) {
    // SAFETY: the caller's promise.
    let (run, turn) = unsafe { (&*run.cast::<Run>(), &mut *turn.cast::<CpuTurn>().cast_mut()) };
    for number in (first..end).take_while(|_| !run.common.has_failed()) {
        // SAFETY: the caller's promise.
        if unsafe { run.run_block(turn, number, scratch) }.is_err() {
            run.common.fail(Finding::OutOfMemory);
        } else if turn.has_paused {
            return;
        }
    }
}
