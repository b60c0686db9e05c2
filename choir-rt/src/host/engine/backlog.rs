//! Streams on the CPU, whose work runs after the call that gives it.
//!
//! The CPU's driver has no queues, and a device's own stream does its work within each call. Any other stream keeps a
//! backlog of jobs. They have numbers and note their uses of blocks as a GPU's operations do, so the pool and the host's
//! waits serve both. A thread is started for a backlog, and whoever waits for a job runs it if that thread is late.

use super::jobs::{Action, Job};
use super::streams::IN_FLIGHT;
use super::{Dataflow, Direction, Engine, EngineState, OpenStream, Point, Work};
use crate::host::backend::{Access, Command, Mode, Pointer, Region, host_memory, workers};
use crate::host::{Error, ErrorKind, Result, threads};
use choir_abi::Fault;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

type Locked<'a> = MutexGuard<'a, EngineState>;

impl Engine {
    /// Whether any stream has unfinished jobs.
    #[inline]
    pub fn has_jobs(&self) -> bool {
        self.jobs.load(Ordering::Acquire) != 0
    }

    /// Whether the stream can take the command for later.
    ///
    /// An address that the program has, or that it has on loan in this stream, may reach a kernel as a number or in a
    /// table. Nothing would then keep the memory, or its next reader, waiting for that kernel.
    pub fn may_defer(&self, to: OpenStream, command: &Command<'_>) -> bool {
        let may_use_addresses = || {
            let state = self.lock();
            state.pool.exposed > 0 || !state.streams[to.index].loans.is_empty()
        };
        command.with_accesses(|accesses| self.may_defer_accesses(to, accesses))
            && !(command.kernel().is_some() && may_use_addresses())
    }

    /// Memory that the program has the address of may be read as soon as the call returns. A caller inside a rayon
    /// pool has chosen that pool for the work.
    fn may_defer_accesses(&self, to: OpenStream, accesses: &[Access]) -> bool {
        if !to.has_backlog || workers::is_in_a_pool() {
            return false;
        }
        let state = self.lock();
        !accesses.iter().any(|access| state.blocks[access.span.block].is_exposed)
    }

    /// Notes that the program has the block's address, and finishes the jobs that use it.
    pub fn expose(&self, block: usize) {
        self.lock().set_exposed(block, true);
        // A wait for jobs cannot fail.
        let _ = self.wait_for_block(block, true);
    }

    /// Finishes the jobs that must come before work that the caller is about to do itself.
    #[cold]
    pub fn catch_up(&self, stream: OpenStream, accesses: &[Access]) -> Result<()> {
        self.drain(stream)?;
        accesses.iter().try_for_each(|access| self.wait_for_block(access.span.block, access.writes()))
    }

    /// # Safety
    /// As for [`Self::submit`].
    #[inline(never)]
    pub(super) unsafe fn defer(&'static self, to: OpenStream, command: &Command<'_>) {
        self.add_job(to, Vec::new(), Action::Command(command.clone().into_owned()));
    }

    /// Takes a copy of an upload's bytes for later if its target is busy, and tells whether it did.
    ///
    /// # Safety
    /// `from` has as many bytes as `to`, which is borrowed for writing.
    pub unsafe fn defer_upload(&'static self, stream: OpenStream, to: Region, from: *const u8) -> bool {
        let target = Access { span: to.span, mode: Mode::Overwrite };
        let mut bytes = Vec::new();
        let defers = self.has_jobs()
            && self.may_defer_accesses(stream, &[target])
            && self.lock().is_busy(to.span.block)
            && bytes.try_reserve_exact(to.bytes()).is_ok();
        if defers {
            // SAFETY: the caller's promise.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(from.cast(), to.bytes()) });
            self.add_job(stream, Vec::new(), Action::Upload { to, bytes: bytes.into() });
        }
        defers
    }

    /// The stream's present end. `time` is set when the stream gets there, unless it is a GPU's.
    pub fn stamp(&'static self, stream: OpenStream, time: &Arc<OnceLock<Instant>>) -> Point {
        let state = self.lock();
        let end = Point { stream: stream.index, number: state.streams[stream.index].issued };
        if stream.has_backlog && !state.is_complete(end.stream, end.number) {
            drop(state);
            return self.add_job(stream, Vec::new(), Action::Stamp(Arc::clone(time)));
        }
        time.get_or_init(Instant::now);
        end
    }

    /// As [`Self::timed`], for a graph's commands. In a backlog they run after `submit` has returned.
    pub fn timed_replay(
        &'static self,
        stream: OpenStream,
        commands: usize,
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !(self.is_profiled() && stream.has_backlog) {
            return self.timed(stream, || Some(Work::Replay { commands }), submit);
        }
        let start = Arc::default();
        self.stamp(stream, &start);
        submit()?;
        self.add_job(stream, Vec::new(), Action::EndOfReplay { start, commands });
        Ok(())
    }

    /// Makes the later work of a stream on the CPU follow `point`.
    pub fn follow_job(&'static self, stream: OpenStream, point: Point) {
        if stream.has_backlog {
            self.add_job(stream, vec![point], Action::Nothing);
        } else {
            drop(self.finish_jobs(self.lock(), point));
        }
    }

    /// It blocks if the stream is very far behind.
    fn add_job(&'static self, to: OpenStream, mut after: Vec<Point>, action: Action) -> Point {
        let stream = to.index;
        let mut state = self.lock();
        let oldest = state.streams[stream].issued.saturating_sub(IN_FLIGHT - 1);
        state = self.finish_jobs(state, Point { stream, number: oldest });
        let number = state.streams[stream].issue();
        action.with_accesses(|accesses| {
            for access in accesses {
                let block = &mut state.blocks[access.span.block];
                let others = block.uses.iter().filter(|used| used.stream != stream);
                after.extend(others.map(|used| Point { stream: used.stream, number: used.conflict(access.writes()) }));
                block.note_use(stream, number, access.writes());
            }
        });
        self.jobs.fetch_add(1, Ordering::Release);
        let backlog = &mut state.streams[stream].backlog;
        backlog.jobs.push_back(Job { number, after, action });
        if !std::mem::replace(&mut backlog.has_thread, true) {
            drop(state);
            threads::spawn(Box::new(move || self.work_off(stream)));
        }
        Point { stream, number }
    }

    fn work_off(&self, stream: usize) {
        let mut state = self.lock();
        // This thread holds no session, so the streams may have been retired whenever it has let go of the lock.
        while let Some(own) = state.streams.get_mut(stream) {
            if own.backlog.jobs.is_empty() {
                own.backlog.has_thread = false;
                return;
            }
            state = self.advance(state, stream);
        }
    }

    /// Blocks until the job is complete.
    pub(super) fn finish_jobs<'a>(&'a self, mut state: Locked<'a>, point: Point) -> Locked<'a> {
        while !state.is_complete(point.stream, point.number) {
            state = self.advance(state, point.stream);
        }
        state
    }

    /// Finishes every job, unless a session is opened meanwhile.
    pub(super) fn finish_last_jobs<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while self.has_jobs()
            && state.sessions.is_empty()
            && let Some(busy) = state.streams.iter().position(|stream| stream.completed < stream.issued)
        {
            state = self.advance(state, busy);
        }
        state
    }

    /// Runs the stream's next job, or sleeps while another thread runs one.
    fn advance<'a>(&'a self, mut state: Locked<'a>, stream: usize) -> Locked<'a> {
        let backlog = &mut state.streams[stream].backlog;
        let is_free = !backlog.is_running;
        let Some(Job { number, after, action }) = backlog.jobs.pop_front_if(|_| is_free) else {
            return sleep(state, stream);
        };
        backlog.is_running = true;
        for point in after {
            while !state.is_complete(point.stream, point.number) {
                state = sleep(state, point.stream);
            }
        }
        let owner = state.streams[stream].owner;
        drop(state);

        let mut record = Fault::default();
        let fault = Pointer::on_host(&raw mut record);
        // SAFETY: the promise with which the job was added. What it conflicts with is complete, and no block is freed
        // or handed back before its uses are.
        let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { self.run(&action, owner, fault) }));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::new(ErrorKind::Driver, "the runtime panicked")));

        let mut state = self.lock();
        let dataflow =
            if let Action::Command(command) = &action { Dataflow::of(command, fault) } else { Dataflow::Compute };
        action.with_accesses(|accesses| match outcome {
            Ok(()) => state.apply(stream, dataflow, accesses),
            // Its call has returned, so the error takes the way of a panic.
            Err(error) => {
                let cause = state.note_failure(stream, self.name_job(&action, error));
                state.spoiled.follow(Dataflow::Compute, accesses.iter().copied(), Some(cause));
            }
        });
        let own = &mut state.streams[stream];
        own.completed = number;
        own.backlog.is_running = false;
        own.backlog.progress.notify_all();
        self.jobs.fetch_sub(1, Ordering::Release);
        state
    }

    /// # Safety
    /// As for the driver's `issue`.
    unsafe fn run(&self, action: &Action, stream: OpenStream, fault: Pointer) -> Result<()> {
        match action {
            Action::Command(command) => {
                // SAFETY: the caller's promise.
                let issue = || unsafe { self.driver.issue(command, stream.handle, fault) };
                return self.timed(stream, || Work::of(command), issue);
            }
            Action::Upload { to, bytes } => {
                // SAFETY: the caller's promise, and the bytes are as many as the region's.
                let copy = || unsafe { host_memory::copy(to.start.host(), bytes.as_ptr().cast(), to.bytes()) };
                self.timed_on_host(stream, Work::Copy { direction: Direction::Upload, bytes: to.bytes() }, copy);
            }
            Action::Stamp(time) => _ = time.get_or_init(Instant::now),
            Action::EndOfReplay { start, commands } => {
                self.report_since(*start.get_or_init(Instant::now), stream, Work::Replay { commands: *commands });
            }
            Action::Nothing => {}
        }
        Ok(())
    }

    fn name_job(&self, action: &Action, error: Error) -> Error {
        match action {
            Action::Command(Command::Launch(launch)) => {
                error.during(format_args!("run the kernel `{}`", launch.loaded.kernel.name), self)
            }
            _ => error.during("copy or fill", self),
        }
    }
}

/// Sleeps until the stream has finished a job, or for less.
fn sleep(state: Locked<'_>, stream: usize) -> Locked<'_> {
    Arc::clone(&state.streams[stream].backlog.progress).wait(state).unwrap_or_else(PoisonError::into_inner)
}
