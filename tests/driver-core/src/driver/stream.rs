//! Streams. Work runs as late as the rules allow: only once something waits for it, and the newest first. So a missing
//! dependency gives a wrong result every time, and not just when a race is lost.

use super::{Driver, Handle};
use crate::failure::{Result, violation};
use crate::global::Global;
use crate::grid::{Launch, Progress, Run};
use crate::memory::Owner;
use crate::settings::SETTINGS;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// A stream that holds this much makes the caller wait, as a real one does.
const MAX_PENDING: usize = 1024;

#[derive(Clone)]
pub enum Work {
    /// Only its dependencies matter.
    Nothing,
    Launch(Arc<dyn Launch>),
    Copy {
        to: u64,
        from: u64,
        len: u64,
    },
    /// From pageable memory, which is read when the copy is issued.
    Write {
        to: u64,
        bytes: Arc<[u8]>,
    },
    Fill {
        to: u64,
        len: u64,
        pattern: [u8; 4],
    },
    Allocate(u64),
    Free(u64),
    Stamp(Arc<OnceLock<Instant>>),
    Host(unsafe extern "C" fn(usize), usize),
}

/// The moment when a stream has finished its first `count` items.
#[derive(Clone, Copy)]
pub struct Point {
    pub stream: Handle,
    pub count: u64,
}

pub struct Stream {
    pub owner: Owner,
    /// Ordered with the null stream.
    pub blocking: bool,
    /// It lives on until its work is done.
    pub destroyed: bool,
    pub capture: Option<Handle>,
    pending: VecDeque<Item>,
    finished: u64,
    /// The first pending item, if it is a kernel that has stalled.
    running: Option<Box<dyn Run>>,
}

struct Item {
    work: Work,
    after: Vec<Point>,
    /// Grows with the time of issue.
    serial: u64,
}

pub struct Event {
    pub context: Handle,
    /// Whether a thread that waits for it sleeps.
    pub blocks: bool,
    pub timed: bool,
    pub recorded: Option<(Point, Arc<OnceLock<Instant>>)>,
    /// The capture and stream in which it was last recorded, and how much that stream had captured.
    pub captured: Option<(Handle, Point)>,
}

impl Stream {
    fn end(&self, handle: Handle) -> Point {
        Point { stream: handle, count: self.finished + self.pending.len() as u64 }
    }
}

impl Driver {
    pub fn create_stream(&mut self, owner: Owner, blocking: bool) -> Handle {
        let (handle, pending) = (self.new_handle(), VecDeque::new());
        let stream = Stream { owner, blocking, destroyed: false, capture: None, pending, finished: 0, running: None };
        self.streams.0.insert(handle, stream);
        handle
    }

    pub fn destroy_stream(&mut self, handle: Handle) -> Result {
        let stream = self.streams.get(handle)?;
        stream.destroyed = true;
        if stream.pending.is_empty() { self.streams.remove(handle) } else { Ok(()) }
    }

    /// The stream that a caller's handle means. 0, 1 and 2 all name the current context's null stream.
    pub fn resolve(&mut self, handle: Handle) -> Result<Handle> {
        let context = self.current_even_if_ruined()?.context;
        match handle {
            0..=2 => Ok(self.contexts.get(context)?.null_stream),
            _ if self.streams.get(handle)?.destroyed => Err(violation!(INVALID_HANDLE, "the stream is destroyed")),
            _ => Ok(handle),
        }
    }

    /// As [`Self::resolve`], for a stream that is about to get work.
    pub fn own_stream(&mut self, handle: Handle) -> Result<Handle> {
        let handle = self.resolve(handle)?;
        let context = self.streams.get(handle)?.owner.context;
        self.require_current(context, "stream").map(|_| handle)
    }

    /// Adds work to a resolved stream, or to the graph that it is capturing.
    pub fn enqueue(&mut self, handle: Handle, work: Work, mut after: Vec<Point>) -> Result<Point> {
        let serial = self.new_handle();
        let &mut Stream { owner, blocking, capture, .. } = self.streams.get(handle)?;
        if let Some(capture) = capture {
            return self.captures.get(capture)?.add(handle, work);
        }
        let null = self.contexts.get(owner.context)?.null_stream;
        for (&other, stream) in self.streams.0.iter().filter(|_| blocking) {
            if other != handle && (handle == null || other == null) && stream.blocking && stream.owner == owner {
                if let Some(capture) = stream.capture {
                    self.captures.get(capture)?.invalid = true;
                    return Err(violation!(STREAM_CAPTURE_IMPLICIT, "the null stream would wait for a capture"));
                }
                after.push(stream.end(other));
            }
        }
        let stream = self.streams.get(handle)?;
        stream.pending.push_back(Item { work, after, serial });
        let end = stream.end(handle);
        if SETTINGS.eager {
            self.step_towards(end, usize::MAX);
        } else if stream.pending.len() > MAX_PENDING {
            self.wait(Point { count: end.count - MAX_PENDING as u64, ..end });
        }
        Ok(end)
    }

    /// What synchronising a resolved stream waits for.
    pub fn end_of(&mut self, handle: Handle) -> Result<Point> {
        let stream = self.streams.get(handle)?;
        let (end, context) = (stream.end(handle), stream.owner.context);
        if let Some(capture) = stream.capture {
            return Err(self.captures.get(capture)?.refuse("waiting for the stream"));
        }
        let is_waited_for =
            |stream: &Stream| stream.blocking && stream.owner.context == context && !stream.pending.is_empty();
        let others_matter = self.streams.0.iter().any(|(&other, stream)| other != handle && is_waited_for(stream));
        if others_matter && self.contexts.get(context)?.null_stream == handle {
            return self.enqueue(handle, Work::Nothing, Vec::new());
        }
        Ok(end)
    }

    pub fn reached(&self, point: Point) -> bool {
        self.streams.0.get(&point.stream).is_none_or(|stream| stream.finished >= point.count)
    }

    /// Runs at most `limit` items that `goal` needs, and stops early at a kernel that stalls.
    pub fn step_towards(&mut self, goal: Point, mut limit: usize) {
        let mut goals = vec![goal];
        while let Some(&goal) = goals.last().filter(|_| limit > 0) {
            if self.reached(goal) {
                goals.pop();
            } else if let Some(earlier) = self.blocker(goal.stream) {
                goals.push(earlier);
            } else if self.step(goal.stream) == Progress::Finished {
                limit -= 1;
            } else {
                // The kernel may be waiting for work in another stream.
                for other in self.busy_streams(None).into_iter().filter(|&other| other != goal.stream) {
                    if self.blocker(other).is_none() {
                        self.step(other);
                    }
                }
                return;
            }
        }
    }

    pub fn wait(&mut self, goal: Point) {
        while !self.reached(goal) {
            self.step_towards(goal, usize::MAX);
        }
    }

    /// Finishes all work, or all of one context.
    pub fn drain(&mut self, context: Option<Handle>) {
        for handle in self.busy_streams(context) {
            if let Some(stream) = self.streams.0.get(&handle) {
                self.wait(stream.end(handle));
            }
        }
    }

    /// The one that got work last comes first.
    fn busy_streams(&self, context: Option<Handle>) -> Vec<Handle> {
        let chosen = self.streams.0.iter().filter(|(_, stream)| context.is_none_or(|c| c == stream.owner.context));
        let mut busy: Vec<_> =
            chosen.filter_map(|(&handle, stream)| Some((stream.pending.back()?.serial, handle))).collect();
        busy.sort_unstable();
        busy.into_iter().rev().map(|(_, handle)| handle).collect()
    }

    /// What the first item of a busy stream still waits for.
    fn blocker(&self, handle: Handle) -> Option<Point> {
        self.streams.0[&handle].pending[0].after.iter().copied().find(|&point| !self.reached(point))
    }

    /// Runs the first item of a busy stream.
    fn step(&mut self, handle: Handle) -> Progress {
        let stream = self.streams.0.get_mut(&handle).expect("the stream is busy");
        let (owner, work, mut running) = (stream.owner, stream.pending[0].work.clone(), stream.running.take());
        let progress = self.perform(owner, work, &mut running).unwrap_or_else(|failure| {
            self.report(&format!("device {}", owner.device), &failure, true);
            self.contexts.0.entry(owner.context).and_modify(|context| context.fault = Some(*failure));
            Progress::Finished
        });
        let stream = self.streams.0.get_mut(&handle).expect("work destroys no stream");
        if progress == Progress::Stalled {
            stream.running = running;
            return progress;
        }
        stream.pending.pop_front();
        stream.finished += 1;
        if stream.destroyed && stream.pending.is_empty() {
            self.streams.0.remove(&handle);
        }
        progress
    }

    fn perform(&mut self, owner: Owner, work: Work, running: &mut Option<Box<dyn Run>>) -> Result<Progress> {
        let context = self.contexts.get(owner.context)?;
        match work {
            Work::Free(address) => self.memory.release(address),
            _ if context.fault.is_some() => {}
            Work::Nothing => {}
            Work::Launch(launch) => {
                let global = Global::new(&mut self.memory, owner, &context.peers);
                return running.get_or_insert_with(|| launch.start()).advance(global);
            }
            Work::Copy { to, from, len } => self.memory.copy(to, from, len)?,
            Work::Write { to, bytes } => self.memory.bytes(to, bytes.len() as u64)?.copy_from_slice(&bytes),
            Work::Fill { to, len, pattern } => self.memory.fill(to, len, pattern)?,
            Work::Allocate(address) => self.memory.holding(address, 0)?.ready = true,
            Work::Stamp(time) => _ = time.set(Instant::now()),
            // SAFETY: the caller of `cuLaunchHostFunc` vouched for the function and its argument.
            Work::Host(function, argument) => unsafe { function(argument) },
        }
        Ok(Progress::Finished)
    }
}
