//! Runs a kernel's blocks on the CPU.

use super::grid::LaunchedGrid;
use super::scratch::Scratch;
use super::waiting::{Failure, Waiting};
use crate::host::backend::workers::share;
use crate::host::backend::{Executable, Handle, KernelLaunch, LoadRequest, Pointer};
use crate::host::{Error, ErrorKind, Result};
use choir_abi::{Code, CpuEntry, CpuTurn, Fault, MAX_ARGUMENT_BYTES};
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

/// Work of fewer nanoseconds than this is over before a sleeping worker could join in.
const WORTH_SHARING: f32 = 20_000.0;
/// A launch that is expected to be short runs this fraction of its blocks before it looks at the clock.
const PROBE: u64 = 16;
/// A probe has cold caches and the clock's own cost in it, so it overestimates.
const PROBE_TOLERANCE: f32 = 2.0;
/// The cost before any launch has been timed. It sends all but the smallest launches to the pool.
const FIRST_GUESS: f32 = 8.0;

thread_local! {
    static SCRATCH: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) };
}

/// A kernel's entries for the best instruction set that the CPU has.
pub(crate) struct Entries {
    pub(super) general: CpuEntry,
    fast: Option<CpuEntry>,
    scratch: usize,
    /// The bits of an `f32`: the last launch's nanoseconds of work for each unit of its size.
    cost: AtomicU32,
}

impl Executable for Entries {
    unsafe fn launch(&self, launch: &KernelLaunch<'_>, _: Handle, fault: Pointer) -> Result<()> {
        let entry = self.fast.filter(|_| launch.fast).unwrap_or(self.general);
        let fault = fault.host().cast::<Fault>();
        let mut block = [MaybeUninit::uninit(); MAX_ARGUMENT_BYTES];
        pack(launch, fault, &mut block);
        // SAFETY: the caller's promise.
        unsafe { self.run_grid(launch, entry, block.as_ptr().cast(), launch.shared as usize, fault) }
    }
}

/// Copies the launch's packed block, and fills in its last slot.
#[inline]
pub(super) fn pack(launch: &KernelLaunch<'_>, fault: *mut Fault, block: &mut [MaybeUninit<u8>; MAX_ARGUMENT_BYTES]) {
    let block = &mut block[..launch.arguments.len()];
    block.copy_from_slice(&launch.arguments);
    block[launch.arguments.len() - 8..].write_copy_of_slice(&fault.expose_provenance().to_ne_bytes());
}

impl Entries {
    /// Runs all the launch's blocks. Each has `shared` bytes after the scratch memory that the kernel asks for.
    ///
    /// # Safety
    /// `entry` is safe to run with `arguments` for each block, and `fault` is the launch's record.
    #[inline]
    pub(super) unsafe fn run_grid(
        &self,
        &KernelLaunch { loaded, dims, elements, .. }: &KernelLaunch<'_>,
        entry: CpuEntry,
        arguments: *const u8,
        shared: usize,
        fault: *mut Fault,
    ) -> Result<()> {
        let threads = dims.grid.iter().chain(&dims.block).fold(1, |all: u64, &size| all.saturating_mul(size.into()));
        // SAFETY: the caller's promise.
        unsafe {
            let grid = LaunchedGrid::new(entry, arguments, dims, self.scratch + shared, loaded.kernel.cooperation);
            let mut grid =
                grid.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "there is no room for all its blocks"))?;
            loop {
                if let Some(stuck) = self.run(&grid, threads.max(elements))? {
                    fault.write(stuck);
                    return Ok(());
                } else if !grid.next_round() {
                    return Ok(());
                }
            }
        }
    }

    pub fn find(&LoadRequest { kernel, code, cpu, .. }: &LoadRequest) -> Result<Self> {
        let count = |code: &Code<'_>| 1 + usize::from(code.fast.is_some());
        let earlier = kernel.code.iter().take_while(|other| other.target != code.target);
        let first = earlier.filter(|other| other.target.is_cpu()).map(count).sum();
        let Some([general, fast @ ..]) = cpu.get(first..first + count(code)) else {
            return Err(Error::unsupported("its CPU code is not linked into this program"));
        };
        let cost = AtomicU32::new(FIRST_GUESS.to_bits());
        Ok(Self { general: *general, fast: fast.first().copied(), scratch: code.scratch as usize, cost })
    }

    /// Runs the blocks for one round, and gives the fault of a wait that never ends. `size` is any measure that grows with the work.
    fn run(&self, grid: &LaunchedGrid, size: u64) -> Result<Option<Fault>> {
        let waiting = Waiting::default();
        let run = |blocks: Range<u64>| {
            if !with_scratch(grid.scratch_bytes, |scratch| waiting.run(grid, blocks.clone(), scratch)) {
                grid.is_starved.store(true, Ordering::Relaxed);
            }
        };
        match grid.blocks {
            1 => run(0..1),
            blocks => self.spread(blocks, size.max(blocks) as f32, &run),
        }
        let is_fed = || if grid.is_starved.load(Ordering::Relaxed) { Err(Failure::OutOfMemory) } else { Ok(()) };
        match is_fed().and_then(|()| waiting.finish(grid)).and_then(|()| is_fed()) {
            Ok(()) => Ok(None),
            Err(Failure::Stuck(turn)) => endless_wait(&CpuTurn { block: grid.block_of(&turn), ..turn }).map(Some),
            Err(Failure::OutOfMemory) => {
                let message = format_args!("a worker has no room for a block's {} bytes", grid.scratch_bytes);
                Err(Error::new(ErrorKind::OutOfMemory, message))
            }
        }
    }

    /// Stays on this thread if the last launch says that this one is short, unless its first blocks say otherwise.
    fn spread(&self, blocks: u64, size: f32, run: &(dyn Fn(Range<u64>) + Sync)) {
        let timed = |range| {
            let start = Instant::now();
            run(range);
            start.elapsed().as_nanos() as u64
        };
        let expected = f32::from_bits(self.cost.load(Ordering::Relaxed));
        let (mut done, mut busy) = (0, 0);
        // One slow probe may only mean that the thread was interrupted, so it takes two to call for help.
        for _ in 0..if expected * size < WORTH_SHARING { 2 } else { 0 } {
            let probe = blocks.div_ceil(PROBE);
            let nanoseconds = timed(done..done + probe);
            (done, busy) = (done + probe, busy + nanoseconds);
            let cost = nanoseconds as f32 * (blocks as f32 / probe as f32);
            if cost < PROBE_TOLERANCE * WORTH_SHARING {
                // The same goes for one slow launch.
                let measured = (busy + timed(done..blocks)) as f32 / size;
                let most = (2.0 * expected).max(WORTH_SHARING / 8.0 / size);
                return self.cost.store(measured.min(most).to_bits(), Ordering::Relaxed);
            }
        }
        // The hand-off is left out of the cost, or a short kernel would never find its way back to one thread.
        let busy = AtomicU64::new(busy);
        share(done..blocks, &|range| _ = busy.fetch_add(timed(range), Ordering::Relaxed));
        self.cost.store((busy.into_inner() as f32 / size).to_bits(), Ordering::Relaxed);
    }
}

#[cold]
fn endless_wait(turn: &CpuTurn) -> Result<Fault> {
    if turn.site == 0 {
        return Err(Error::new(ErrorKind::Panic, "the kernel's threads wait in a loop that none of them will end"));
    }
    let [width, height, _] = turn.dims.grid.map(u64::from);
    let block = [turn.block % width, turn.block / width % height, turn.block / width / height];
    Ok(Fault { site: turn.site, block: block.map(|index| index as u32), thread: turn.thread, ..Fault::default() })
}

/// Calls `work` with this thread's scratch memory, unless there is no room for it.
fn with_scratch(bytes: usize, work: impl Fn(&mut Scratch)) -> bool {
    let with = |scratch: &mut Scratch| scratch.grow_to(bytes).then(|| work(scratch)).is_some();
    // A launch from another thread-local's destructor may find this one gone.
    SCRATCH.try_with(|scratch| with(&mut scratch.borrow_mut())).unwrap_or_else(|_| with(&mut Scratch::default()))
}
