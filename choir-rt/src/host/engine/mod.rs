//! What the process knows of one physical device: its memory, its streams, and the order of the work in them.
//!
//! An engine lives as long as the process, and every [`Device`](super::Device) opened by its name shares it. All of
//! its bookkeeping is behind one lock, which is held while work is put in a stream but not while the host waits.

mod backlog;
mod effects;
mod jobs;
mod loans;
mod panics;
mod pool;
mod printing;
mod profile;
mod spoiled;
mod streams;
mod submission;
mod watch;

pub(crate) use effects::{Dataflow, Effect, GraphStep};
pub(crate) use jobs::Point;
pub(crate) use panics::Cause;
pub(crate) use profile::{Direction, Work};

use super::backend::{self, DeviceId, Driver, Handle};
use super::{Properties, Result, lock};
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard, RwLock};

pub(crate) struct Engine {
    pub id: DeviceId,
    pub name: String,
    pub properties: Properties,
    /// Calls that need the device to be current go through [`Self::enter`].
    pub driver: Box<dyn Driver>,
    /// What the driver says, kept where a launch finds it at no cost.
    pub is_asynchronous: bool,
    /// A graph borrows nothing, so the borrow checker cannot keep its replay apart from what the host does to its
    /// buffers. A replay takes this for writing; unqueued work on a graph's buffer takes it for reading.
    pub replays: RwLock<()>,
    /// The unfinished jobs in all backlogs. With none, work on the CPU need not ask what it must follow.
    jobs: AtomicUsize,
    state: Mutex<EngineState>,
    profiler: Option<Box<profile::Profiler>>,
}

#[derive(Default)]
pub(crate) struct EngineState {
    streams: Vec<streams::StreamState>,
    spare_events: Vec<Handle>,
    blocks: Vec<pool::PooledBlock>,
    pool: pool::Pool,
    pub spoiled: spoiled::Spoiled,
    panics: Vec<panics::Pending>,
    /// The identities of the open `Device`s.
    sessions: Vec<u64>,
    last_identity: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OpenStream {
    /// Where the engine keeps its state. That passes to another stream once this one is closed and idle.
    pub index: usize,
    pub handle: Handle,
    pub session: u64,
    pub identity: u64,
    /// Whether the stream is another library's.
    pub is_foreign: bool,
    /// Whether it is a stream on the CPU whose work may run after the call that gives it.
    pub has_backlog: bool,
}

impl Engine {
    /// The first call for a device opens it.
    pub fn get(id: DeviceId) -> Result<&'static Self> {
        static ENGINES: Mutex<Vec<&Engine>> = Mutex::new(Vec::new());
        let mut engines = lock(&ENGINES);
        if let Some(engine) = engines.iter().find(|engine| engine.id == id) {
            return Ok(engine);
        }
        let (driver, properties) = (backend::registration(id.backend).open)(id.ordinal)?;
        let engine = Box::leak(Box::new(Self {
            id,
            name: id.to_string(),
            properties,
            is_asynchronous: driver.is_asynchronous(),
            profiler: profile::Profiler::start(&*driver)?,
            driver,
            replays: RwLock::new(()),
            jobs: AtomicUsize::new(0),
            state: Mutex::default(),
        }));
        engines.push(engine);
        engine.report_at_exit();
        Ok(engine)
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, EngineState> {
        lock(&self.state)
    }

    /// Makes the device current, until this thread enters another.
    #[inline]
    pub fn enter(&self) -> Result<&dyn Driver> {
        self.driver.make_current().map(|()| &*self.driver)
    }

    /// Starts a session, and gives its own stream.
    pub fn open_session(&self) -> Result<OpenStream> {
        let mut state = self.lock();
        let session = state.new_identity();
        state.sessions.push(session);
        drop(state);
        self.open_stream(session, None).inspect_err(|_| self.close_session(session))
    }

    /// Ends a session. The last one waits for all work, and gives everything back to the driver.
    pub fn close_session(&self, session: u64) {
        let driver = self.enter();
        let mut state = self.lock();
        state.sessions.retain(|&open| open != session);
        state.panics.retain(|panic| panic.stream.session != session);
        state = self.finish_last_jobs(state);
        // If the driver cannot tell that the work is over, its memory must stay. The next last session tries again.
        if let Ok(driver) = driver
            && state.sessions.is_empty()
            && state.retire_streams(driver).is_ok()
        {
            // SAFETY: no buffer has the memory, and the work that used it is over.
            state.evict(0).into_iter().for_each(|memory| unsafe { driver.free(memory) });
            self.flush_profile();
        }
    }
}

impl EngineState {
    fn new_identity(&mut self) -> u64 {
        self.last_identity += 1;
        self.last_identity
    }
}

impl PartialEq for Engine {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.properties.model)
    }
}
