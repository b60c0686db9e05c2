//! `CHOIR_PROFILE`: times each launch, copy and fill, for a trace file and for a table at the program's exit.
//!
//! Without the variable an engine has no profiler, and an operation pays for one test of that.

mod device_clock;
mod report;
mod table;
mod trace;
mod work;

pub(crate) use work::{Direction, Work};

use super::{Engine, OpenStream};
use crate::host::backend::Driver;
use crate::host::{Result, lock};
use device_clock::DeviceClock;
use report::Report;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use work::Slice;

/// How long an exit waits for unfinished work, which may never end.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);

/// The engines whose handler has yet to run at the exit, in the order of their opening.
static PROFILED: Mutex<Vec<&Engine>> = Mutex::new(Vec::new());

/// What one device needs for its work to be timed.
pub(super) struct Profiler {
    report: &'static Report,
    /// `None` if work ends within its call, so that the host's clock tells.
    clock: Option<DeviceClock>,
}

impl Profiler {
    /// `None` unless the variable is set.
    pub fn start(driver: &dyn Driver) -> Result<Option<Box<Self>>> {
        let Some(report) = Report::get()? else { return Ok(None) };
        let clock = driver.is_asynchronous().then(|| DeviceClock::new(driver, report.origin)).transpose()?;
        Ok(Some(Box::new(Self { report, clock })))
    }
}

impl Engine {
    pub fn is_profiled(&self) -> bool {
        self.profiler.is_some()
    }

    /// Calls `issue`, which puts `work` in the stream or runs it. The device is current.
    #[inline]
    pub fn timed(
        &self,
        stream: OpenStream,
        work: impl FnOnce() -> Option<Work>,
        issue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(profiler) = &self.profiler else { return issue() };
        self.time(profiler, stream, work(), issue)
    }

    /// As [`Self::timed`], for work that the host does itself, whatever the device.
    #[inline]
    pub fn timed_on_host(&self, stream: OpenStream, work: Work, run: impl FnOnce()) {
        let start = self.is_profiled().then(Instant::now);
        run();
        start.inspect(|&start| self.report_since(start, stream, work));
    }

    /// Reports work that began at `start` by the host's clock, and has just ended.
    pub(super) fn report_since(&self, start: Instant, stream: OpenStream, work: Work) {
        if let Some(profiler) = &self.profiler {
            profiler.report.add_since(start, Slice::new(self.id, stream.identity, work));
        }
    }

    #[cold]
    #[inline(never)]
    fn time(
        &self,
        Profiler { report, clock }: &Profiler,
        stream: OpenStream,
        work: Option<Work>,
        issue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(work) = work else { return issue() };
        let slice = Slice::new(self.id, stream.identity, work);
        let Some(clock) = clock else {
            let start = Instant::now();
            return issue().map(|()| report.add_since(start, slice));
        };
        let start = clock.stamp(&*self.driver, stream.handle)?;
        issue().inspect_err(|_| clock.give_back(start))?;
        // The work is in the stream, so the engine must hear of no failure from here on.
        clock.end(&*self.driver, stream.handle, start, slice);
        clock.collect(&*self.driver, |slice| report.add(slice));
        Ok(())
    }

    /// Has the profile completed at the exit.
    ///
    /// Each device has a handler of its own. Handlers run last first, so it precedes any that its driver has set.
    pub(super) fn report_at_exit(&'static self) {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> i32;
        }
        if self.is_profiled() {
            lock(&PROFILED).push(self);
            atexit(finish_one_engine);
        }
    }

    /// Reports the work that is complete, and frees the events that are not in use. The device is current.
    pub(super) fn flush_profile(&self) {
        if let Some(Profiler { report, clock }) = self.profiler.as_deref() {
            if let Some(clock) = clock {
                clock.collect_all(&*self.driver, |slice| report.add(slice));
            }
            report.flush();
        }
    }

    fn clock(&self) -> Option<&DeviceClock> {
        self.profiler.as_ref()?.clock.as_ref()
    }

    /// The operations that a GPU's streams, or the CPU's, have yet to complete.
    fn unfinished(&self) -> usize {
        self.clock().map_or_else(|| self.jobs.load(Ordering::Acquire), DeviceClock::unfinished)
    }

    fn wait_for_timed_work(&self) {
        let start = Instant::now();
        while self.unfinished() > 0 && start.elapsed() < PATIENCE_AT_EXIT && self.enter().is_ok() {
            self.flush_profile();
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

extern "C" fn finish_one_engine() {
    // A forked child has the handlers too, and neither the devices nor a right to the file.
    let Some(report) = Report::of_this_process() else { return };
    let mut engines = lock(&PROFILED);
    let Some(engine) = engines.pop() else { return };
    if engine.unfinished() > 0 {
        // This thread's thread-locals are gone by now, and drivers need theirs.
        let waiter = std::thread::Builder::new().spawn(|| engine.wait_for_timed_work());
        let _ = waiter.map(std::thread::JoinHandle::join);
    }
    report.note_untimed(engine.unfinished() + engine.clock().map_or(0, DeviceClock::untimed));
    if engines.is_empty() {
        report.finish();
    }
}
