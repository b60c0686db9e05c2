//! Stream capture. A graph is its work in the order of issue, which respects every dependency.

use super::{Driver, Graph, Handle, Node, Point, Work};
use crate::failure::{Failure, Result, refusal, violation};
use std::collections::BTreeMap;

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

pub struct Capture {
    pub invalid: bool,
    origin: Handle,
    mode: u32,
    thread: libc::pthread_t,
    work: Vec<Work>,
    /// For each stream in the capture, how much it has captured, and how much of that another stream has waited for.
    streams: BTreeMap<Handle, (u64, u64)>,
}

/// Unlike `std::thread::current`, this works while the thread ends.
fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

impl Capture {
    pub fn refuse(&mut self, what: &str) -> Box<Failure> {
        self.invalid = true;
        violation!(STREAM_CAPTURE_UNSUPPORTED, "{what} is not allowed during a capture")
    }

    pub fn add(&mut self, stream: Handle, work: Work) -> Result<Point> {
        if self.invalid {
            return Err(refusal!(STREAM_CAPTURE_INVALIDATED, "an earlier call spoilt the capture"));
        }
        let (count, _) = self.streams.entry(stream).or_default();
        if !matches!(work, Work::Stamp(_) | Work::Nothing) {
            *count += 1;
            self.work.push(work);
        }
        Ok(Point { stream, count: *count })
    }
}

impl Driver {
    pub fn begin_capture(&mut self, origin: Handle, mode: u32) -> Result {
        let (handle, context) = (self.new_handle(), self.current()?.context);
        if self.contexts.get(context)?.null_stream == origin {
            return Err(violation!(STREAM_CAPTURE_UNSUPPORTED, "the null stream cannot be captured"));
        }
        if mode > RELAXED {
            return Err(violation!(INVALID_VALUE, "there is no capture mode {mode}"));
        }
        let stream = self.streams.get(origin)?;
        if stream.capture.is_some() {
            return Err(violation!(ILLEGAL_STATE, "the stream is already being captured"));
        }
        stream.capture = Some(handle);
        let (work, streams) = Default::default();
        self.captures.0.insert(handle, Capture { invalid: false, origin, mode, thread: this_thread(), work, streams });
        Ok(())
    }

    /// Makes `waiter` wait for a point of a capture, and so join that capture.
    pub fn join_capture(&mut self, waiter: Handle, handle: Handle, point: Point) -> Result {
        let Some(capture) = self.captures.0.get_mut(&handle) else {
            return Err(violation!(INVALID_VALUE, "the event was recorded in a capture that has ended"));
        };
        if *self.streams.get(waiter)?.capture.get_or_insert(handle) != handle {
            capture.invalid = true;
            return Err(violation!(STREAM_CAPTURE_MERGE, "the stream and the event are in different captures"));
        }
        if waiter != point.stream {
            let (_, joined) = capture.streams.entry(point.stream).or_default();
            *joined = point.count.max(*joined);
        }
        Ok(())
    }

    pub fn end_capture(&mut self, origin: Handle) -> Result<Handle> {
        let stream = self.streams.get(origin)?;
        let handle = stream.capture.ok_or_else(|| violation!(ILLEGAL_STATE, "the stream is not being captured"))?;
        let context = stream.owner.context;
        if self.captures.get(handle)?.origin != origin {
            return Err(violation!(STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"));
        }
        let capture = self.captures.0.remove(&handle).expect("it was just looked up");
        self.streams.0.values_mut().for_each(|stream| _ = stream.capture.take_if(|own| *own == handle));
        if capture.mode != RELAXED && capture.thread != this_thread() {
            return Err(violation!(STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"));
        }
        if capture.invalid {
            return Err(refusal!(STREAM_CAPTURE_INVALIDATED, "an earlier call spoilt the capture"));
        }
        if capture.streams.iter().any(|(&stream, (count, joined))| stream != origin && joined < count) {
            return Err(violation!(STREAM_CAPTURE_UNJOINED, "nothing waited for a stream that joined the capture"));
        }
        let graph = self.new_handle();
        let node = |(index, work): (usize, Work)| Node {
            handle: self.new_handle(),
            after: Vec::from_iter(index.checked_sub(1)),
            work,
        };
        let nodes = capture.work.into_iter().enumerate().map(node).collect();
        self.graphs.0.insert(graph, Graph { context, executable: false, nodes });
        Ok(graph)
    }

    /// For the calls that a capture's mode may forbid.
    pub fn unsafe_during_capture(&mut self, what: &str) -> Result {
        let forbids = |capture: &&mut Capture| {
            capture.mode == GLOBAL || capture.mode != RELAXED && capture.thread == this_thread()
        };
        self.captures.0.values_mut().find(forbids).map_or(Ok(()), |capture| Err(capture.refuse(what)))
    }
}
