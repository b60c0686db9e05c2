//! The one profile of a process, which all its devices add to.

use super::table::Table;
use super::trace::Trace;
use super::work::Slice;
use crate::host::{Error, Result, lock};
use once_cell::sync::OnceCell;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

static REPORT: OnceCell<Option<Report>> = OnceCell::new();

pub(super) struct Report {
    /// What times are counted from.
    pub origin: Instant,
    process: u32,
    contents: Mutex<Contents>,
}

struct Contents {
    trace: Trace,
    table: Table,
    untimed: usize,
}

impl Report {
    /// The first call reads the variable, and starts the file.
    pub fn get() -> Result<Option<&'static Self>> {
        let start = || {
            let path = std::env::var_os("CHOIR_PROFILE").filter(|path| !path.is_empty());
            path.map(|path| Self::start(Path::new(&path))).transpose()
        };
        REPORT.get_or_try_init(start).map(Option::as_ref)
    }

    fn start(path: &Path) -> Result<Self> {
        let trace = Trace::create(path).map_err(|why| {
            let mend = "name a plain file in a folder that exists, or unset the variable";
            Error::invalid(format_args!("cannot write `{}`, which CHOIR_PROFILE names: {why}; {mend}", path.display()))
        })?;
        let contents = Mutex::new(Contents { trace, table: Table::default(), untimed: 0 });
        Ok(Self { origin: Instant::now(), process: std::process::id(), contents })
    }

    /// `None` in a child that has the report from a `fork`.
    pub fn of_this_process() -> Option<&'static Self> {
        REPORT.get()?.as_ref().filter(|report| report.process == std::process::id())
    }

    pub fn add(&self, slice: &Slice) {
        let mut contents = lock(&self.contents);
        contents.table.add(slice);
        contents.trace.add(slice);
    }

    /// Adds work that began at `start` by the host's clock, and has just ended.
    pub fn add_since(&self, start: Instant, slice: Slice) {
        self.add(&Slice { start: start - self.origin, length: start.elapsed(), ..slice });
    }

    pub fn note_untimed(&self, operations: usize) {
        lock(&self.contents).untimed += operations;
    }

    pub fn flush(&self) {
        lock(&self.contents).trace.flush();
    }

    /// Completes the file, and prints the table.
    pub fn finish(&self) {
        let Contents { trace, table, untimed } = &mut *lock(&self.contents);
        trace.flush();
        let mut text = table.to_string();
        if *untimed > 0 {
            text += &format!("choir: {untimed} more had no time, since they did not finish or the device had failed\n");
        }
        let path = trace.path().display();
        text += &match trace.failure() {
            None if trace.path() == Path::new("/dev/null") => String::new(),
            None => format!("choir: the trace is in {path}, which Perfetto opens\n"),
            Some(why) => format!("choir: the trace in {path} is cut short: {why}\n"),
        };
        // `eprint!` would panic if the stream is closed, which in an exit's handler is an abort.
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}
