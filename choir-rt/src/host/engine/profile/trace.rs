//! The trace file, in Chrome's trace event format. There a device is a process, and a stream is a thread.
//!
//! The file is written as the program runs, and is whole JSON after each write. So a long run takes no memory for it,
//! and a program that is killed leaves a trace that opens.

use super::work::{Category, Slice, Work};
use crate::host::backend::DeviceId;
use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write as _};
use std::path::{Path, PathBuf};
use std::time::Duration;

const HEAD: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;
const TAIL: &str = "\n]}\n";
/// Events are written when there are this many bytes of them, or when they span [`BATCH_TIME`].
const BATCH_BYTES: usize = 64 << 10;
const BATCH_TIME: Duration = Duration::from_secs(1);
/// A smaller overlap than this comes from the rounding of a GPU's times.
const ROUNDING: Duration = Duration::from_nanos(250);

pub(super) struct Trace {
    path: PathBuf,
    file: File,
    /// The process that made the file. A child from a `fork` has it open too, and must leave it alone.
    owner: u32,
    /// Nothing is written after a failure.
    failure: Option<io::Error>,
    unwritten: String,
    /// The end of the slice that last made it write.
    written_until: Duration,
    events: u64,
    devices: Vec<DeviceTracks>,
    tracks: usize,
}

struct DeviceTracks {
    device: DeviceId,
    /// By their identities.
    streams: HashMap<u64, StreamTracks>,
}

struct StreamTracks {
    /// Counts the device's streams, in the order of their first slices.
    number: usize,
    tracks: Vec<Track>,
}

/// A row of slices that do not overlap, since Perfetto drops those that do. A stream needs several if it has replays,
/// or if it is the CPU's and several threads use it at once.
struct Track {
    id: usize,
    is_for_graphs: bool,
    end: Duration,
}

/// Where a slice is drawn.
struct Position {
    process: usize,
    thread: usize,
    stream: usize,
    start: Duration,
}

impl Trace {
    pub fn create(wanted: &Path) -> io::Result<Self> {
        let (path, file) = claim(wanted)?;
        let mut trace = Self {
            path,
            file,
            owner: std::process::id(),
            failure: None,
            unwritten: HEAD.into(),
            written_until: Duration::ZERO,
            events: 0,
            devices: Vec::new(),
            tracks: 0,
        };
        trace.flush();
        trace.failure.take().map_or(Ok(trace), Err)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }

    pub fn add(&mut self, slice: &Slice) {
        let Position { process, thread, stream, start } = self.place(slice);
        let end = start.max(slice.start + slice.length);
        let (name, category) = (Quoted(slice.work.name()), slice.work.category().name());
        let (ts, dur) = (Microseconds(start), Microseconds(end - start));
        let details = Details(slice.work);
        self.event(format_args!(
            r#""name":{name},"cat":"{category}","ph":"X","ts":{ts},"dur":{dur},"pid":{process},"tid":{thread},"args":{{"device":"{}","stream":{stream},{details}}}"#,
            slice.device
        ));
        if self.unwritten.len() >= BATCH_BYTES || end >= self.written_until + BATCH_TIME {
            self.written_until = end;
            self.flush();
        }
    }

    /// Finds a track that is free at the slice's time, and names whatever is new.
    fn place(&mut self, slice: &Slice) -> Position {
        let known = self.devices.iter().position(|known| known.device == slice.device);
        let index = known.unwrap_or(self.devices.len());
        // Perfetto takes process 0 for the system's idle task.
        let process = index + 1;
        if known.is_none() {
            self.devices.push(DeviceTracks { device: slice.device, streams: HashMap::new() });
            self.name("process_name", process, 0, &slice.device.to_string());
        }
        let streams = &mut self.devices[index].streams;
        let new = StreamTracks { number: streams.len(), tracks: Vec::new() };
        let &mut StreamTracks { number: stream, ref mut tracks } = streams.entry(slice.stream).or_insert(new);
        let is_for_graphs = slice.work.category() == Category::Graph;
        let is_free = |track: &&mut Track| track.is_for_graphs == is_for_graphs && track.end <= slice.start + ROUNDING;
        let end = slice.start + slice.length;
        if let Some(track) = tracks.iter_mut().find(is_free) {
            let start = slice.start.max(track.end);
            track.end = start.max(end);
            return Position { process, thread: track.id, stream, start };
        }

        self.tracks += 1;
        // Far from the processes' numbers: Perfetto takes a thread with its process's number for the main one.
        let thread = 1000 + self.tracks;
        tracks.push(Track { id: thread, is_for_graphs, end });
        self.name(
            "thread_name",
            process,
            thread,
            &format!("stream {stream}{}", if is_for_graphs { " graphs" } else { "" }),
        );
        Position { process, thread, stream, start: slice.start }
    }

    fn name(&mut self, what: &str, process: usize, thread: usize, name: &str) {
        let name = Quoted(name);
        self.event(format_args!(r#""name":"{what}","ph":"M","pid":{process},"tid":{thread},"args":{{"name":{name}}}"#));
    }

    fn event(&mut self, fields: fmt::Arguments<'_>) {
        let separator = if self.events == 0 { "" } else { "," };
        self.events += 1;
        write!(self.unwritten, "{separator}\n{{{fields}}}").expect("a string takes any text");
    }

    /// Writes the waiting events over the file's tail, and a new tail after them.
    pub fn flush(&mut self) {
        if self.failure.is_none() && !self.unwritten.is_empty() && self.owner == std::process::id() {
            self.unwritten += TAIL;
            let written = self.file.write_all(self.unwritten.as_bytes());
            self.failure = written.and_then(|()| self.file.seek(SeekFrom::Current(-(TAIL.len() as i64)))).err();
        }
        self.unwritten.clear();
    }
}

/// Opens `trace.json`, or the first of `trace.1.json` and so on that no running program has, as each rank needs its own.
fn claim(wanted: &Path) -> io::Result<(PathBuf, File)> {
    let mut path = wanted.to_owned();
    for number in 1u64.. {
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        if !file.metadata()?.is_file() {
            return Ok((path, file));
        }
        // A file system with no locks is no reason to go without a trace.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return file.set_len(0).map(|()| (path, file));
        }
        path = wanted.with_extension(number.to_string());
        path.add_extension(wanted.extension().unwrap_or_default());
    }
    unreachable!("fewer programs run than there are numbers")
}

/// A JSON string.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for letter in self.0.chars() {
            match letter {
                '"' | '\\' => write!(f, "\\{letter}")?,
                _ if letter.is_control() => write!(f, "\\u{:04x}", u32::from(letter))?,
                _ => f.write_char(letter)?,
            }
        }
        f.write_char('"')
    }
}

struct Microseconds(Duration);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros(), self.0.subsec_nanos() % 1000)
    }
}

/// The fields that Perfetto shows for a chosen slice.
struct Details(Work);

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Work::Launch { dims, dynamic_shared, is_fast, .. } => {
                let entry = if is_fast { "fast" } else { "general" };
                write!(f, r#""grid":{:?},"block":{:?},"#, dims.grid, dims.block)?;
                write!(f, r#""dynamic_shared":{dynamic_shared},"entry":"{entry}""#)
            }
            Work::Copy { bytes, .. } | Work::Fill { bytes } => write!(f, r#""bytes":{bytes}"#),
            Work::Replay { commands } => write!(f, r#""commands":{commands}"#),
        }
    }
}
