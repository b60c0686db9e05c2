//! Times a GPU's work with an event on each side of it, and never waits for them.

use super::work::Slice;
use crate::host::backend::{Driver, Handle};
use crate::host::{Result, lock};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Drivers give the time between two events as an `f32`, which over this long is still good to 0.1 µs.
const LONGEST_REACH: Duration = Duration::from_secs(1);
/// To ask about an event takes a call of the driver, so it is done once in this many operations.
const COLLECT_EVERY: usize = 16;

pub(super) struct DeviceClock(Mutex<Events>);

struct Events {
    /// An event that has happened, which others are measured from.
    anchor: Handle,
    /// Since the profile began.
    anchor_time: Duration,
    /// For each stream that has any, in the order in which they end.
    pending: BTreeMap<u64, VecDeque<Pending>>,
    since_collection: usize,
    spare: Vec<Handle>,
    /// The operations whose time the driver would not tell, as after a crash.
    untimed: usize,
}

struct Pending {
    start: Handle,
    end: Handle,
    slice: Slice,
}

impl DeviceClock {
    /// Sets the device's clock by the host's, with an event in an empty stream.
    pub fn new(driver: &dyn Driver, origin: Instant) -> Result<Self> {
        driver.make_current()?;
        let anchor = driver.create_event(true)?;
        let stream = driver.create_stream()?;
        let happened = driver.record_event(anchor, stream).and_then(|()| driver.synchronize_event(anchor));
        let anchor_time = origin.elapsed();
        // SAFETY: nothing else has seen the stream.
        unsafe { driver.destroy_stream(stream) };
        happened?;
        let pending = BTreeMap::new();
        Ok(Self(Mutex::new(Events {
            anchor,
            anchor_time,
            pending,
            since_collection: 0,
            spare: Vec::new(),
            untimed: 0,
        })))
    }

    /// An event after the work that is now in the stream.
    pub fn stamp(&self, driver: &dyn Driver, stream: Handle) -> Result<Handle> {
        let spare = lock(&self.0).spare.pop();
        let event = spare.map_or_else(|| driver.create_event(true), Ok)?;
        driver.record_event(event, stream).inspect_err(|_| self.give_back(event))?;
        Ok(event)
    }

    pub fn give_back(&self, event: Handle) {
        lock(&self.0).spare.push(event);
    }

    /// Notes that the slice's work lies between `start` and the stream's present end.
    pub fn end(&self, driver: &dyn Driver, stream: Handle, start: Handle, slice: Slice) {
        let end = self.stamp(driver, stream);
        let mut events = lock(&self.0);
        events.since_collection += 1;
        if let Ok(end) = end {
            events.pending.entry(slice.stream).or_default().push_back(Pending { start, end, slice });
        } else {
            events.spare.push(start);
            events.untimed += 1;
        }
    }

    /// Now and then, gives `report` the work that is complete.
    pub fn collect(&self, driver: &dyn Driver, report: impl Fn(&Slice)) {
        let mut events = lock(&self.0);
        if events.since_collection >= COLLECT_EVERY {
            events.collect(driver, report);
        }
    }

    /// Gives `report` the work that is complete, and frees the spare events.
    pub fn collect_all(&self, driver: &dyn Driver, report: impl Fn(&Slice)) {
        let mut events = lock(&self.0);
        events.collect(driver, report);
        // SAFETY: nothing else has a spare event.
        events.spare.drain(..).for_each(|event| unsafe { driver.destroy_event(event) });
    }

    pub fn unfinished(&self) -> usize {
        lock(&self.0).pending.values().map(VecDeque::len).sum()
    }

    pub fn untimed(&self) -> usize {
        lock(&self.0).untimed
    }
}

impl Events {
    fn collect(&mut self, driver: &dyn Driver, report: impl Fn(&Slice)) {
        self.since_collection = 0;
        let mut pending = std::mem::take(&mut self.pending);
        // An event that the driver fails on will never happen.
        let is_over = |work: &mut Pending| driver.has_happened(work.end).unwrap_or(true);
        for stream in pending.values_mut() {
            while let Some(mut work) = stream.pop_front_if(is_over) {
                match self.measure(driver, &mut work) {
                    Some(()) => report(&work.slice),
                    None => self.untimed += 1,
                }
                self.spare.extend([work.start, work.end]);
            }
        }
        pending.retain(|_, stream| !stream.is_empty());
        self.pending = pending;
    }

    /// Fills in the slice's times. It may take the start as the new anchor, and leave the old one in its place.
    fn measure(&mut self, driver: &dyn Driver, work: &mut Pending) -> Option<()> {
        let elapsed = |from, to| driver.elapsed(from, to).ok().flatten();
        work.slice.length = elapsed(work.start, work.end)?;
        let after_anchor = elapsed(self.anchor, work.start)?;
        work.slice.start = if after_anchor.is_zero() {
            // The anchor may come from a stream that is further on.
            self.anchor_time.saturating_sub(elapsed(work.start, self.anchor)?)
        } else {
            self.anchor_time + after_anchor
        };
        if after_anchor > LONGEST_REACH {
            std::mem::swap(&mut self.anchor, &mut work.start);
            self.anchor_time = work.slice.start;
        }
        Some(())
    }
}
