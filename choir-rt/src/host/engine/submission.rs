//! Puts one operation in a stream, after the work in other streams that it conflicts with.

use super::streams::{IN_FLIGHT, LOG_ENTRIES, STAGING_BYTES, STAGING_OFFSET, STAGING_SLOTS};
use super::{Dataflow, Direction, Effect, Engine, EngineState, OpenStream, Work};
use crate::host::Result;
use crate::host::backend::{Access, Command, Driver, Mode, Pointer, Region};
use choir_abi::{Fault, MAX_PARAMS};
use std::sync::MutexGuard;

/// Log entries that one operation may add.
const ROOM: usize = 4 * MAX_PARAMS;
/// A stream is marked four times on its way to being full, so that the host can wait for room while the GPU stays busy.
const MARK_EVERY: usize = LOG_ENTRIES / 4;
const LEAST_WEIGHT: usize = LOG_ENTRIES / IN_FLIGHT as usize;

/// The engine's lock, and a number in one stream.
pub(crate) struct Submission<'a> {
    engine: &'a Engine,
    state: MutexGuard<'a, EngineState>,
    driver: &'a dyn Driver,
    stream: OpenStream,
    pub number: u64,
    /// The log's length before this operation.
    logged: usize,
    /// Asks for an event right after the operation.
    pub wants_mark: bool,
}

impl Engine {
    /// Puts a command in a stream, or runs it.
    ///
    /// # Safety
    /// The command's memory is this engine's, and is borrowed as the command uses it. If the device is synchronous,
    /// no graph that has it is being replayed by another thread. A kernel is safe to run with its arguments.
    #[inline]
    pub unsafe fn submit(&'static self, to: OpenStream, command: &Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if command.prints() { self.submit_and_print(to, command) } else { self.submit_with(to, command, None) }
        }
    }

    /// # Safety
    /// As for [`Self::submit`]. `own` is a zeroed record, valid until the command is complete.
    #[inline]
    pub(super) unsafe fn submit_with(
        &'static self,
        to: OpenStream,
        command: &Command<'_>,
        own: Option<Pointer>,
    ) -> Result<()> {
        let driver = self.enter()?;
        if !self.is_asynchronous {
            if to.has_backlog && own.is_none() && self.may_defer(to, command) {
                // SAFETY: the caller's promise.
                unsafe { self.defer(to, command) };
                return Ok(());
            } else if self.has_jobs() {
                command.with_accesses(|accesses| self.catch_up(to, accesses))?;
            }
            let mut record = Fault::default();
            let fault = own.unwrap_or(Pointer::on_host(&raw mut record));
            // SAFETY: the caller's borrows rule out other users, and the jobs that conflict with it are complete.
            self.timed(to, || Work::of(command), || unsafe { driver.issue(command, to.handle, fault) })?;
            command.with_accesses(|accesses| self.lock().apply(to.index, Dataflow::of(command, fault), accesses));
            return Ok(());
        }
        let mut submission = self.begin(driver, to)?;
        command.with_accesses(|accesses| -> Result<()> {
            accesses.iter().try_for_each(|access| submission.access(access.span.block, access.writes()))?;
            let fault = own.unwrap_or_else(|| submission.fault_record());
            // SAFETY: the stream is now ordered, and the pool keeps a block until its uses are complete.
            self.timed(to, || Work::of(command), || unsafe { driver.issue(command, to.handle, fault) })?;
            submission.log(Effect::Did(Dataflow::of(command, fault)), accesses);
            Ok(())
        })?;
        if let Some(loaded) = command.kernel() {
            submission.ran(&loaded.kernel.name);
        }
        submission.finish();
        Ok(())
    }

    /// Starts an operation. It blocks if the stream is very far behind.
    #[inline]
    pub fn begin<'a>(&'a self, driver: &'a dyn Driver, stream: OpenStream) -> Result<Submission<'a>> {
        loop {
            let mut state = self.lock();
            let own = &mut state.streams[stream.index];
            let logged = own.log.len();
            if own.issued - own.completed < IN_FLIGHT && logged + ROOM <= LOG_ENTRIES {
                let number = own.issue();
                return Ok(Submission { engine: self, state, driver, stream, number, logged, wants_mark: false });
            }
            let oldest = own.completed + 1;
            drop(state);
            self.wait(stream.index, oldest)?;
        }
    }
}

impl Submission<'_> {
    /// Orders the operation after the conflicting uses of `block`, and notes it as a use. That holds even if the
    /// operation then fails, since the stream has still been made to wait.
    #[inline]
    pub fn access(&mut self, block: usize, writes: bool) -> Result<()> {
        match self.state.blocks[block].uses.as_mut_slice() {
            [only] if only.stream == self.stream.index => {
                only.last = self.number;
                only.write = if writes { self.number } else { only.write };
                Ok(())
            }
            _ => self.access_across_streams(block, writes),
        }
    }

    fn access_across_streams(&mut self, block: usize, writes: bool) -> Result<()> {
        let (stream, number) = (self.stream.index, self.number);
        for index in 0..self.state.blocks[block].uses.len() {
            let used = self.state.blocks[block].uses[index];
            if used.stream != stream {
                self.follow(used.stream, used.conflict(writes))?;
            }
        }
        self.state.blocks[block].note_use(stream, number, writes);
        Ok(())
    }

    /// Makes the stream wait for operation `number` of another.
    fn follow(&mut self, other: usize, number: u64) -> Result<()> {
        if self.state.is_complete(other, number) || self.state.streams[self.stream.index].waited[other] >= number {
            return Ok(());
        }
        let mark = self.state.mark_after(self.driver, other, number)?;
        self.driver.make_wait(self.stream.handle, mark.event)?;
        self.state.streams[self.stream.index].waited[other] = mark.number;
        self.log(Effect::After { stream: other, number: mark.number }, &[]);
        // A buffer that came from another stream tends to go on to one. An event right here spares that stream from
        // waiting for whatever this one is given in between.
        self.wants_mark = true;
        Ok(())
    }

    /// This operation's zeroed fault record.
    #[inline]
    fn fault_record(&self) -> Pointer {
        let offset = (self.number % IN_FLIGHT) as usize * size_of::<Fault>();
        self.state.streams[self.stream.index].page.start.plus(offset)
    }

    /// Enqueues a small upload from a pinned copy of its bytes, and tells whether there was room for one.
    ///
    /// # Safety
    /// `from` is valid for as many bytes as `to` has, and [`Self::access`] has been called for writing `to`.
    pub unsafe fn stage(&mut self, to: Region, from: *const u8) -> Result<bool> {
        let stream = &mut self.state.streams[self.stream.index];
        let slot = stream.next_staging_slot;
        if to.bytes() > STAGING_BYTES || stream.staging_readers[slot] > stream.completed {
            return Ok(false);
        }
        stream.staging_readers[slot] = self.number;
        stream.next_staging_slot = (slot + 1) % STAGING_SLOTS;
        let staging = stream.page.start.plus(STAGING_OFFSET + slot * STAGING_BYTES);
        let upload = || Some(Work::Copy { direction: Direction::Upload, bytes: to.bytes() });
        // SAFETY: the slot is large enough, its last reader is complete, and it is left alone until this one is.
        unsafe {
            staging.host().copy_from_nonoverlapping(from, to.bytes());
            self.engine
                .timed(self.stream, upload, || self.driver.copy(to.start, staging, to.bytes(), self.stream.handle))?;
        }
        self.log(Effect::Did(Dataflow::Compute), &[Access { span: to.span, mode: Mode::Overwrite }]);
        Ok(true)
    }

    #[inline]
    pub fn log(&mut self, effect: Effect, accesses: &[Access]) {
        self.state.streams[self.stream.index].log.push(self.number, effect, accesses);
    }

    #[inline]
    pub fn ran(&mut self, kernel: &'static str) {
        self.state.streams[self.stream.index].last_kernel = Some((self.number, kernel));
    }

    /// Ends an operation that is now in the stream.
    #[inline]
    pub fn finish(mut self) {
        let stream = &mut self.state.streams[self.stream.index];
        stream.unmarked += stream.log.len().saturating_sub(self.logged).max(LEAST_WEIGHT);
        if self.wants_mark || stream.unmarked >= MARK_EVERY {
            // This event only saves time. Whoever needs one and finds none records it then, and gets the error.
            let _ = self.state.mark(self.driver, self.stream.index);
        }
    }
}
