//! Finishes a launch whose blocks wait for one another, or finds that it never will finish.
//!
//! Paused blocks take turns on the workers. When all have had a turn and none has finished, more of the grid starts,
//! since they may be waiting for it. When all only repeat themselves and no more can start, the launch is stuck.

use super::grid::{LaunchedGrid, Paused};
use super::scratch::Scratch;
use crate::host::backend::workers::{count, share};
use crate::host::{launcher, lock};
use choir_abi::CpuTurn;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

/// How long a block keeps its worker once it has paused. Most waits for another worker's block are shorter.
const TURN: Duration = Duration::from_micros(100);
/// How long every block must repeat itself for the launch to be stuck, unless it may hear from outside.
const PATIENCE: Duration = Duration::from_secs(2);
/// When nothing has happened for this long, workers sleep as long between their rounds of the blocks.
const NAP: Duration = Duration::from_micros(200);
/// The most blocks that are under way at once, and the most scratch memory that they take.
const MOST_RESIDENT: usize = 1 << 14;
const MOST_BYTES: usize = 1 << 31;
/// A block that goes round a longer circle than this is taken to be at work.
const MOST_DIGESTS: usize = 256;

/// The blocks that the workers have put off.
#[derive(Default)]
pub(super) struct Waiting {
    has_any: AtomicBool,
    /// It is made when it is first needed, which for most launches is never.
    state: OnceLock<Mutex<Schedule>>,
}

#[derive(Default)]
struct Schedule {
    /// The start and the end of each range.
    unstarted: BTreeMap<u64, u64>,
    queue: VecDeque<Resident>,
    /// The blocks in the queue, and those that workers have in hand.
    residents: usize,
    /// How many more may start, beyond one for each worker.
    admitted: usize,
    spare: Vec<Scratch>,
    /// The blocks that have had a turn since one finished or was admitted.
    stayed: Roll,
    /// The blocks that still repeated themselves when patience had run out.
    hopeless: Roll,
    last_news: Option<Instant>,
    turns_since_nap: usize,
    looks_outside: bool,
    failure: Option<Failure>,
}

#[derive(Clone, Copy)]
pub(super) enum Failure {
    /// The last pause of the first block that waits.
    Stuck(CpuTurn),
    OutOfMemory,
}

struct Resident {
    paused: Paused,
    /// Those of its pauses since it last did any work.
    digests: HashSet<u64>,
}

/// Some blocks, by their indices.
type Roll = HashSet<u64>;

enum Task {
    Start(u64, Scratch),
    Resume(Resident),
}

impl Waiting {
    /// Runs `blocks`, but puts off one that waits for long, and from then on all others.
    #[inline]
    pub fn run(&self, grid: &LaunchedGrid, mut blocks: Range<u64>, scratch: &mut Scratch) {
        while !blocks.is_empty() && !self.has_any.load(Ordering::Relaxed) {
            let Some(paused) = grid.start(blocks.clone(), scratch) else { return };
            blocks.start = paused.turn.block + 1;
            match keep_on(grid, paused, |_| true) {
                Ok(paused) => self.put_off(paused),
                Err(freed) => *scratch = freed,
            }
        }
        if !blocks.is_empty() {
            self.lock().unstarted.insert(blocks.start, blocks.end);
        }
    }

    fn put_off(&self, paused: Paused) {
        self.has_any.store(true, Ordering::Relaxed);
        let mut state = self.lock();
        state.residents += 1;
        state.queue.push_back(Resident { paused, digests: HashSet::new() });
    }

    /// Runs all that was put off. No call of [`Self::run`] is under way.
    #[inline]
    pub fn finish(self, grid: &LaunchedGrid) -> Result<(), Failure> {
        if !self.has_any.load(Ordering::Relaxed) {
            return Ok(());
        }
        share(0..count() as u64, &|_| self.work(grid));
        self.lock().failure.map_or(Ok(()), Err)
    }

    fn lock(&self) -> MutexGuard<'_, Schedule> {
        lock(self.state.get_or_init(Mutex::default))
    }

    /// Takes turns until every block that is left is in another worker's hands.
    fn work(&self, grid: &LaunchedGrid) {
        let mut state = self.lock();
        while let Some(task) = state.next_task(grid) {
            drop(state);
            let outcome = task.take_turn(grid);
            state = self.lock();
            match outcome {
                Ok((resident, has_news)) => state.requeue(grid, resident, has_news),
                Err(freed) => state.retire(freed),
            }
            if state.wants_nap() {
                drop(state);
                std::thread::sleep(NAP);
                state = self.lock();
            }
        }
    }
}

/// Resumes a block for a turn, or as long as `is_worthwhile` accepts its pauses.
fn keep_on(
    grid: &LaunchedGrid,
    mut paused: Paused,
    mut is_worthwhile: impl FnMut(&CpuTurn) -> bool,
) -> Result<Paused, Scratch> {
    let start = Instant::now();
    loop {
        paused = grid.resume(paused)?;
        if !is_worthwhile(&paused.turn) || start.elapsed() > TURN {
            return Ok(paused);
        }
    }
}

impl Task {
    /// Gives the block and whether it did anything new, or its memory if it finished.
    fn take_turn(self, grid: &LaunchedGrid) -> Result<(Resident, bool), Scratch> {
        let mut has_news = matches!(self, Self::Start(..));
        let Resident { paused, mut digests } = match self {
            Self::Start(block, mut scratch) => {
                let paused = grid.start(block..block + 1, &mut scratch).ok_or(scratch)?;
                Resident { paused, digests: HashSet::new() }
            }
            Self::Resume(resident) => resident,
        };
        let paused = keep_on(grid, paused, |turn| {
            if turn.has_worked || digests.len() == MOST_DIGESTS {
                digests.clear();
            }
            let is_new = digests.insert(turn.digest);
            has_news |= is_new;
            is_new
        })?;
        Ok((Resident { paused, digests }, has_news))
    }
}

impl Schedule {
    fn next_task(&mut self, grid: &LaunchedGrid) -> Option<Task> {
        if self.failure.is_some() {
            return None;
        }
        if !self.can_start(grid) || (self.admitted == 0 && self.residents >= count()) {
            return self.queue.pop_front().map(Task::Resume);
        }
        let mut scratch = self.spare.pop().unwrap_or_default();
        if !scratch.grow_to(grid.scratch_bytes) {
            self.failure = Some(Failure::OutOfMemory);
            return None;
        }
        let (block, end) = self.unstarted.pop_first()?;
        if block + 1 < end {
            self.unstarted.insert(block + 1, end);
        }
        self.admitted = self.admitted.saturating_sub(1);
        self.residents += 1;
        Some(Task::Start(block, scratch))
    }

    fn can_start(&self, grid: &LaunchedGrid) -> bool {
        let most = (MOST_BYTES / grid.scratch_bytes.max(1)).min(MOST_RESIDENT).max(count());
        !self.unstarted.is_empty() && self.residents < most
    }

    fn retire(&mut self, freed: Scratch) {
        self.residents -= 1;
        self.spare.push(freed);
        self.stayed.clear();
        self.note_news();
    }

    fn requeue(&mut self, grid: &LaunchedGrid, resident: Resident, has_news: bool) {
        let turn = resident.paused.turn;
        self.queue.push_back(resident);
        self.looks_outside |= turn.looks_outside;
        self.stayed.insert(turn.block);
        if self.stayed.len() == self.residents {
            // Doubling keeps the turns of a barrier across the grid in proportion to its size.
            self.admitted = self.residents;
            self.stayed.clear();
        }
        if has_news {
            return self.note_news();
        }
        self.turns_since_nap += 1;
        if self.quiet_for() > PATIENCE && self.quiet_for() > self.patience() && !self.can_start(grid) {
            self.hopeless.insert(turn.block);
            if self.hopeless.len() == self.residents {
                let waits = self.queue.iter().map(|resident| resident.paused.turn);
                self.failure = waits.min_by_key(|turn| turn.block).map(Failure::Stuck);
            }
        }
    }

    fn patience(&self) -> Duration {
        if self.looks_outside || launcher::has_peers() { launcher::patience() } else { PATIENCE }
    }

    fn note_news(&mut self) {
        self.last_news = Some(Instant::now());
        self.turns_since_nap = 0;
        self.hopeless.clear();
    }

    fn quiet_for(&self) -> Duration {
        self.last_news.map_or(Duration::ZERO, |time| time.elapsed())
    }

    fn wants_nap(&mut self) -> bool {
        let is_due = self.turns_since_nap >= self.residents && self.quiet_for() > NAP;
        if is_due {
            self.turns_since_nap = 0;
        }
        is_due
    }
}
