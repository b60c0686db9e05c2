//! How far each stream has come.
//!
//! A stream's operations are numbered. An event for each would cost as much as the launch itself, so one is recorded
//! only when somebody must wait, and now and then to bound the work in flight. Numbers only grow, also when an index
//! passes to a new stream, so an old index and number stay meaningful.

use super::effects::Log;
use super::jobs::Backlog;
use super::watch::Watchers;
use super::{Engine, EngineState, OpenStream, Point};
use crate::host::backend::{Access, Driver, Handle, Memory, MemoryKind};
use crate::host::{Error, Result};
use choir_abi::Fault;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// The most operations of a stream that are not known to be complete. Drivers queue about half as many.
pub(super) const IN_FLIGHT: u64 = 2048;
/// Room for that many launches of seven buffers each.
pub(super) const LOG_ENTRIES: usize = 8 * IN_FLIGHT as usize;
/// Small uploads are copied to one of a few pinned slots, so that the host need not wait for the stream.
pub(super) const STAGING_SLOTS: usize = 32;
pub(super) const STAGING_BYTES: usize = 4096;
pub(super) const STAGING_OFFSET: usize = IN_FLIGHT as usize * size_of::<Fault>();
/// With this many events pending, look whether some can be used again.
const MARKS_BEFORE_POLL: usize = 8;

/// An event that follows operation `number`.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub number: u64,
    pub event: Handle,
}

pub(super) struct StreamState {
    /// The last stream that had this index.
    pub owner: OpenStream,
    is_open: bool,
    pub issued: u64,
    pub completed: u64,
    marks: VecDeque<Mark>,
    /// Roughly, log entries since the last mark.
    pub unmarked: usize,
    /// For each other stream, the last operation that this one has been made to wait for.
    pub waited: Vec<u64>,
    pub log: Log,
    /// What another library may be using in the stream.
    pub loans: Vec<Access>,
    /// A fault record for each operation in flight, and then the staging slots. Empty if no work is ever in flight.
    pub page: Memory,
    /// The last operation that read each staging slot.
    pub staging_readers: [u64; STAGING_SLOTS],
    pub next_staging_slot: usize,
    pub last_kernel: Option<(u64, &'static str)>,
    pub backlog: Backlog,
    pub watchers: Arc<Mutex<Watchers>>,
}

impl Engine {
    /// Opens a new stream, or adopts a `foreign` one.
    pub fn open_stream(&self, session: u64, foreign: Option<Handle>) -> Result<OpenStream> {
        let driver = self.enter()?;
        let mut state = self.lock();
        let index = state.idle_stream(driver)?;
        let handle = foreign.map_or_else(|| driver.create_stream(), Ok)?;
        let identity = state.new_identity();
        let stream = OpenStream { index, handle, session, identity, is_foreign: foreign.is_some(), has_backlog: false };
        state.streams[index].owner = stream;
        state.streams[index].is_open = true;
        Ok(stream)
    }

    /// Lets go of a stream. Its work goes on, and a last event stands in for it.
    pub fn close_stream(&self, OpenStream { index, handle, is_foreign, .. }: OpenStream) {
        // If the device cannot be entered, the stream stays open and usable for waiting.
        let Ok(driver) = self.enter() else { return };
        let mut state = self.lock();
        if self.is_asynchronous {
            let last = state.streams[index].issue();
            if state.mark(driver, index).is_err() {
                // This fails too only if the device has stopped for good.
                let _ = driver.synchronize_stream(handle).or_else(|_| driver.synchronize());
                state.complete(index, last);
            }
        }
        if !is_foreign {
            // SAFETY: its owner is going, and a closed stream's handle is never used.
            unsafe { driver.destroy_stream(handle) };
        }
        state.streams[index].is_open = false;
        state.streams[index].loans.clear();
    }

    /// Blocks until operation `number` of a stream is complete.
    pub fn wait(&self, index: usize, number: u64) -> Result<()> {
        if !self.is_asynchronous {
            drop(self.finish_jobs(self.lock(), Point { stream: index, number }));
            return Ok(());
        }
        let driver = self.enter()?;
        let mut state = self.lock();
        if state.is_complete(index, number) {
            return Ok(());
        }
        let mark = state.mark_after(driver, index, number)?;
        drop(state);
        // Another thread may see the mark pass and record its event again. Then this waits longer than it needs to.
        let waited = driver.synchronize_event(mark.event);
        self.lock().waited(index, mark.number, waited)
    }

    /// As [`Self::wait`], for a destructor, which cannot pass an error on. It fails only if the device has stopped.
    pub fn wait_in_drop(&self, index: usize, number: u64) -> Result<()> {
        self.wait(index, number).or_else(|_| {
            let waited = self.enter()?.synchronize();
            self.lock().waited(index, number, waited)
        })
    }

    /// Blocks until the stream is empty, of other libraries' work too.
    pub fn drain(&self, stream: OpenStream) -> Result<()> {
        let driver = self.enter()?;
        let last = self.lock().streams[stream.index].issued;
        if !self.is_asynchronous {
            return self.wait(stream.index, last);
        }
        let waited = driver.synchronize_stream(stream.handle);
        self.lock().waited(stream.index, last, waited)
    }

    /// Blocks until the work that is now in the chosen streams is complete.
    pub fn drain_where(&self, chosen: impl Fn(&OpenStream) -> bool) -> Result<()> {
        for index in 0.. {
            let mut state = self.lock();
            let Some(stream) = state.streams.get_mut(index).filter(|_| self.is_asynchronous || self.has_jobs()) else {
                break;
            };
            if chosen(&stream.owner) {
                // A fresh number gets a fresh event, which also follows work that came through the raw handle.
                let last = if stream.is_open && self.is_asynchronous { stream.issue() } else { stream.issued };
                drop(state);
                self.wait(index, last)?;
            }
        }
        Ok(())
    }
}

impl StreamState {
    #[inline]
    pub fn issue(&mut self) -> u64 {
        self.issued += 1;
        self.issued
    }
}

impl EngineState {
    /// An index with no open stream and no work.
    fn idle_stream(&mut self, driver: &dyn Driver) -> Result<usize> {
        for index in 0..self.streams.len() {
            if !self.streams[index].is_open {
                self.poll(driver, index)?;
                if self.streams[index].completed == self.streams[index].issued {
                    return Ok(index);
                }
            }
        }
        let mut page = Memory::NONE;
        if driver.is_asynchronous() {
            page = driver.allocate(MemoryKind::Pinned, STAGING_OFFSET + STAGING_SLOTS * STAGING_BYTES)?;
            // SAFETY: the memory is new, and at least this long.
            unsafe { page.start.host().write_bytes(0, STAGING_OFFSET) };
        }
        // All the room that a launch can need is taken now.
        let room = |entries: usize| if driver.is_asynchronous() { entries } else { 0 };
        let index = self.streams.len();
        self.spare_events.reserve(room((index + 1) * IN_FLIGHT as usize));
        self.streams.push(StreamState {
            owner: OpenStream {
                index,
                handle: Handle::NULL,
                session: 0,
                identity: 0,
                is_foreign: false,
                has_backlog: false,
            },
            is_open: false,
            issued: 0,
            completed: 0,
            marks: VecDeque::with_capacity(room(IN_FLIGHT as usize)),
            unmarked: 0,
            waited: Vec::new(),
            log: Log::with_capacity(room(LOG_ENTRIES)),
            loans: Vec::new(),
            page,
            staging_readers: [0; STAGING_SLOTS],
            next_staging_slot: 0,
            last_kernel: None,
            backlog: Backlog::default(),
            watchers: Arc::default(),
        });
        self.streams.iter_mut().for_each(|stream| stream.waited.resize(index + 1, 0));
        Ok(index)
    }

    /// Waits for every stream, and frees what they hold. No session is open.
    pub(super) fn retire_streams(&mut self, driver: &dyn Driver) -> Result<()> {
        for index in 0..self.streams.len() {
            let StreamState { issued: last, completed, ref marks, .. } = self.streams[index];
            if completed < last {
                let mark = marks.back().filter(|mark| mark.number == last);
                if mark.is_none_or(|mark| driver.synchronize_event(mark.event).is_err()) {
                    driver.synchronize()?;
                }
                self.complete(index, last);
            }
        }
        self.blocks.iter_mut().for_each(|block| block.uses.clear());
        // SAFETY: all work is over, and only a thread with a session can reach a stream or wait for a mark's event.
        unsafe {
            for stream in self.streams.drain(..) {
                if stream.page.bytes > 0 {
                    driver.free(stream.page);
                }
                if stream.is_open && !stream.owner.is_foreign {
                    driver.destroy_stream(stream.owner.handle);
                }
            }
            self.spare_events.drain(..).for_each(|event| driver.destroy_event(event));
        }
        Ok(())
    }

    /// Records an event after all that the stream has issued.
    pub(super) fn mark(&mut self, driver: &dyn Driver, index: usize) -> Result<Mark> {
        if self.spare_events.is_empty() && self.streams[index].marks.len() >= MARKS_BEFORE_POLL {
            self.poll(driver, index)?;
        }
        let event = self.spare_events.pop().map_or_else(|| driver.create_event(false), Ok)?;
        let stream = &mut self.streams[index];
        driver.record_event(event, stream.owner.handle).inspect_err(|_| self.spare_events.push(event))?;
        let mark = Mark { number: stream.issued, event };
        stream.marks.push_back(mark);
        stream.unmarked = 0;
        Ok(mark)
    }

    /// The earliest event that follows operation `number`, which is not known to be complete.
    pub(super) fn mark_after(&mut self, driver: &dyn Driver, index: usize, number: u64) -> Result<Mark> {
        let marks = &self.streams[index].marks;
        match marks.get(marks.partition_point(|mark| mark.number < number)) {
            Some(&mark) => Ok(mark),
            None => self.mark(driver, index),
        }
    }

    /// Takes note of the marks that have passed, without waiting.
    pub(super) fn poll(&mut self, driver: &dyn Driver, index: usize) -> Result<()> {
        while let Some(&mark) = self.streams[index].marks.front()
            && driver.has_happened(mark.event)?
        {
            self.complete(index, mark.number);
        }
        Ok(())
    }

    /// Takes note of how a wait for operation `number` ended.
    pub fn waited(&mut self, index: usize, number: u64, outcome: Result<()>) -> Result<()> {
        outcome.map(|()| self.complete(index, number)).map_err(|error| self.blame(index, error))
    }

    /// A driver reports a crash at some later call, so the best clue is what was running.
    fn blame(&self, index: usize, error: Error) -> Error {
        match self.streams[index].last_kernel {
            Some((number, name)) if number > self.streams[index].completed => {
                error.and(format_args!("the last kernel in the stream was `{name}`"))
            }
            _ => error,
        }
    }

    /// Takes note that the stream has come past operation `number`.
    pub(super) fn complete(&mut self, index: usize, number: u64) {
        self.play_back(index, number);
        let stream = &mut self.streams[index];
        stream.completed = stream.completed.max(number);
        while let Some(mark) = stream.marks.pop_front_if(|mark| mark.number <= number) {
            self.spare_events.push(mark.event);
        }
    }

    pub fn is_complete(&self, stream: usize, number: u64) -> bool {
        self.streams[stream].completed >= number
    }
}
