//! Collects the work of a graph.
//!
//! A graph must do what its closure would have done if it had been run at once. So while the closure runs, its thread
//! has no other way to a device: each piece of work is recorded or refused, whatever queue it is given to.

mod work;

pub(super) use work::{RecordedBuffer, RecordedWork};

use super::allocation::Allocation;
use super::backend::Command;
use super::device::Bypassed;
use super::{Device, Error, Result, lock};
use std::cell::RefCell;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

/// The recordings that are open in the process. With none, work need not ask what its thread is doing.
static OPEN: AtomicUsize = AtomicUsize::new(0);
/// The recordings that have begun so far.
static CLOCK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static ROLE: RefCell<ThreadRole> = const { RefCell::new(ThreadRole::Bystander) };
}

enum ThreadRole {
    Bystander,
    /// The thread is in this recorder's closure, and in no later one's.
    Recording(Recorder),
    /// The thread is giving a new buffer its first value, which cannot wait for a replay.
    Initialising,
}

/// Gives the thread a role until it is dropped, as it also is at a panic.
struct RoleGuard {
    previous: ThreadRole,
}

impl RoleGuard {
    fn new(role: ThreadRole) -> Self {
        OPEN.fetch_add(1, Ordering::Relaxed);
        Self { previous: ROLE.try_with(|current| current.replace(role)).unwrap_or(ThreadRole::Bystander) }
    }
}

impl Drop for RoleGuard {
    fn drop(&mut self) {
        let _ = ROLE.try_with(|current| current.replace(std::mem::replace(&mut self.previous, ThreadRole::Bystander)));
        OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}

#[inline]
pub(super) fn any_is_open() -> bool {
    OPEN.load(Ordering::Relaxed) != 0
}

/// The recorder whose closure this thread is in.
#[inline]
pub(super) fn of_this_thread() -> Option<Recorder> {
    let find = |role: &RefCell<ThreadRole>| match &*role.borrow() {
        ThreadRole::Recording(recorder) => Some(recorder.share()),
        ThreadRole::Bystander | ThreadRole::Initialising => None,
    };
    if any_is_open() { ROLE.try_with(find).ok().flatten() } else { None }
}

impl Bypassed {
    #[inline]
    pub(super) fn note(&self) {
        let is_initialising = || ROLE.try_with(|role| matches!(*role.borrow(), ThreadRole::Initialising)) == Ok(true);
        if any_is_open() && !is_initialising() {
            self.0.fetch_max(CLOCK.load(Ordering::Relaxed), Ordering::Relaxed);
        }
    }

    fn since(&self, time: u64) -> bool {
        self.0.load(Ordering::Relaxed) >= time
    }
}

/// Takes launches, copies and fills in place of a stream, and runs none of them. See [`Device::record`].
pub struct Recorder(Arc<Recording>);

struct Recording {
    device: Device,
    began: u64,
    draft: Mutex<Draft>,
}

#[derive(Default)]
struct Draft {
    work: RecordedWork,
    temporaries: Vec<RecordedBuffer>,
    /// The first thing that could not be recorded. The graph would lack it, even if the closure ignores the error.
    refusal: Option<Error>,
}

impl Recorder {
    /// Collects the work that `record` gives to the device.
    pub(super) fn collect(device: &Device, record: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        let began = CLOCK.fetch_add(1, Ordering::Relaxed) + 1;
        let recorder = Self(Arc::new(Recording { device: device.clone(), began, draft: Mutex::default() }));
        let _role = RoleGuard::new(ThreadRole::Recording(recorder.share()));
        record(&recorder).map(|()| recorder)
    }

    /// The device that the graph is for.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub(super) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    fn draft(&self) -> MutexGuard<'_, Draft> {
        lock(&self.0.draft)
    }

    pub(super) fn push<'a>(
        &self,
        commands: impl IntoIterator<Item = Command<'static>>,
        allocations: impl Iterator<Item = &'a Allocation>,
    ) {
        let allocations: Vec<_> = allocations.collect();
        if allocations.iter().any(|allocation| allocation.terms.is_borrowed) {
            // The recording then fails as a whole.
            self.refuse("work on a slice that a scope has borrowed");
            return;
        }
        let work = &mut self.draft().work;
        work.commands.extend(commands);
        allocations.into_iter().for_each(|allocation| work.keep(allocation));
    }

    /// The error that says that `what` cannot be recorded. The recording fails with it too.
    #[cold]
    pub(super) fn refuse(&self, what: impl fmt::Display) -> Error {
        let error = Error::invalid(format_args!("a graph cannot record {what}; move that out of `record`'s closure"));
        self.draft().refusal.get_or_insert_with(|| error.clone());
        error
    }

    /// Runs the work that gives a new buffer its first value, so that it holds valid elements before any replay.
    pub(super) fn initialise(&self, work: impl FnOnce() -> Result<()>, made: Option<RecordedBuffer>) -> Result<()> {
        let _role = RoleGuard::new(ThreadRole::Initialising);
        work()?;
        self.draft().temporaries.extend(made);
        Ok(())
    }

    pub(super) fn has_made(&self, allocation: &Allocation) -> bool {
        self.draft().temporaries.iter().any(|temporary| temporary.allocation.key == allocation.key)
    }

    pub(super) fn finish(&self) -> Result<RecordedWork> {
        let Draft { mut work, temporaries, refusal } = std::mem::take(&mut *self.draft());
        refusal.map_or(Ok(()), Err)?;
        self.check_other_threads(&work)?;
        work.reset_first(self.device(), temporaries)?;
        Ok(work)
    }

    /// Threads that the closure starts cannot be told from the program's others, except by what they touch.
    fn check_other_threads(&self, work: &RecordedWork) -> Result<()> {
        let began = self.0.began;
        let blocks = work.blocks();
        let conflicts = |allocation: &Allocation| {
            let is_written = blocks.get(&allocation.block) == Some(&true);
            allocation.written.since(began) || (is_written && allocation.read.since(began))
        };
        let what = if work.allocations().any(conflicts) {
            "used one of the graph's buffers"
        } else if work.commands.is_empty() && self.device().bypassed().since(began) {
            "did all the work"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format_args!(
            "another thread {what} while the closure ran, and no replay would repeat that; give the thread the \
             recorder, or keep it from the graph's buffers until `record` returns"
        )))
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("device", &self.device().name()).finish_non_exhaustive()
    }
}
