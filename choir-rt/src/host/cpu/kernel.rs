//! Runs a kernel's blocks on the CPU.

use super::workers::share;
use crate::host::{Error, ErrorKind, Result};
use choir_abi::{CpuDims, CpuEntry};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

/// Work of fewer nanoseconds than this is over before a sleeping worker could join in.
const WORTH_SHARING: f32 = 20_000.0;
/// A launch that is expected to be short runs this fraction of its blocks before it looks at the clock.
const PROBE: u64 = 16;
/// A probe has cold caches and the clock's own cost in it, so it overestimates.
const PROBE_TOLERANCE: f32 = 2.0;
/// The cost before any launch has been timed. It sends all but the smallest launches to the pool.
const FIRST_GUESS: f32 = 8.0;

#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line {
    _bytes: [u8; 128],
}

thread_local! {
    static SCRATCH: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

/// A kernel's entries for the best instruction set that the CPU has.
pub(crate) struct Entries {
    general: CpuEntry,
    fast: Option<CpuEntry>,
    scratch: usize,
    /// The bits of an `f32`: the last launch's nanoseconds of work for each unit of its size.
    cost: AtomicU32,
}

impl Entries {
    pub fn new(general: CpuEntry, fast: Option<CpuEntry>, scratch: usize) -> Self {
        Self { general, fast, scratch, cost: AtomicU32::new(FIRST_GUESS.to_bits()) }
    }

    /// Runs every block, even after one has panicked. `size` is any measure that grows with the work.
    ///
    /// # Safety
    /// `arguments` is the kernel's packed block, and the kernel is safe to run with it. The grid is not empty.
    pub unsafe fn run(&self, fast: bool, arguments: *const u8, dims: &CpuDims, shared: usize, size: u64) -> Result<()> {
        let entry = self.fast.filter(|_| fast).unwrap_or(self.general);
        let lines = (self.scratch + shared).div_ceil(size_of::<Line>());
        let arguments = arguments.expose_provenance();
        let starved = AtomicBool::new(false);
        let run = |blocks: Range<u64>| {
            let arguments = std::ptr::with_exposed_provenance(arguments);
            // SAFETY: the caller's promise; the scratch is this thread's own, and as large as the entry asks.
            let call = |scratch| unsafe { entry(arguments, dims, blocks.start, blocks.end, scratch) };
            if !with_scratch(lines, call) {
                starved.store(true, Ordering::Relaxed);
            }
        };
        match dims.grid.iter().map(|&blocks| u64::from(blocks)).product() {
            1 => run(0..1),
            blocks => self.spread(blocks, size.max(blocks) as f32, &run),
        }
        if starved.into_inner() {
            let message = format_args!("a worker has no room for a block's {} bytes", self.scratch + shared);
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(())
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

/// Calls `work` with this thread's scratch memory, unless there is no room for it.
fn with_scratch(lines: usize, work: impl Fn(*mut u8)) -> bool {
    let with = |scratch: &mut Vec<Line>| {
        if scratch.len() < lines {
            if scratch.try_reserve_exact(lines - scratch.len()).is_err() {
                return false;
            }
            scratch.resize(lines, Line { _bytes: [0; 128] });
        }
        work(scratch.as_mut_ptr().cast());
        true
    };
    // A launch from another thread-local's destructor may find this one gone.
    SCRATCH.try_with(|scratch| with(&mut scratch.borrow_mut())).unwrap_or_else(|_| with(&mut Vec::new()))
}
