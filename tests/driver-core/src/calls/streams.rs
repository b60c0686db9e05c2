//! Streams, events and capture.

use crate::driver::{Driver, Event, Handle, Point, Work};
use crate::failure::{Result, refusal, violation};
use crate::pointers::{Out, check_flags};
use std::sync::Arc;

const NON_BLOCKING: u32 = 1;
const BLOCKING_SYNC: u32 = 1;
const DISABLE_TIMING: u32 = 2;

pub fn create_stream(driver: &mut Driver, stream: &Out<Handle>, flags: u32) -> Result {
    let owner = driver.current()?;
    check_flags(flags, NON_BLOCKING)?;
    stream.set(driver.create_stream(owner, flags & NON_BLOCKING == 0))
}

/// Waits for a point, or else tells whether it is reached. A query runs one item, so that polling ends.
fn observe(driver: &mut Driver, context: Handle, point: Option<Point>, waits: bool) -> Result {
    driver.health(context)?;
    driver.unsafe_during_capture("waiting")?;
    match point.filter(|&point| !driver.reached(point)) {
        Some(point) if waits => driver.wait(point),
        Some(point) => {
            driver.step_towards(point, 1);
            return Err(refusal!(NOT_READY, "work is pending"));
        }
        None => {}
    }
    driver.health(context)
}

pub fn observe_stream(driver: &mut Driver, stream: Handle, waits: bool) -> Result {
    let stream = driver.resolve(stream)?;
    let (context, end) = (driver.streams.get(stream)?.owner.context, driver.end_of(stream)?);
    driver.count("spinning_waits", waits.into());
    observe(driver, context, Some(end), waits)
}

pub fn observe_event(driver: &mut Driver, event: Handle, waits: bool) -> Result {
    driver.current_even_if_ruined()?;
    let event = driver.events.get(event)?;
    if event.captured.is_some() {
        return Err(violation!(CAPTURED_EVENT, "the event was last recorded in a capture"));
    }
    let (context, point) = (event.context, event.recorded.as_ref().map(|(point, _)| *point));
    let spins = waits && !event.blocks;
    driver.count("spinning_waits", spins.into());
    observe(driver, context, point, waits)
}

pub fn elapsed(driver: &mut Driver, milliseconds: &Out<f32>, events: [Handle; 2]) -> Result {
    let context = driver.current()?.context;
    let [start, end] = events.map(|event| match driver.events.get(event)? {
        Event { context: own, timed: true, recorded: Some((_, time)), .. } if *own == context => {
            time.get().copied().ok_or_else(|| refusal!(NOT_READY, "the event has not happened"))
        }
        _ => Err(refusal!(INVALID_HANDLE, "the event is untimed, unrecorded, or of another context")),
    });
    let (start, end) = (start?, end?);
    milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
}

pub fn destroy_stream(driver: &mut Driver, stream: Handle) -> Result {
    if driver.resolve(stream)? != stream {
        return Err(violation!(INVALID_HANDLE, "the null stream cannot be destroyed"));
    }
    if driver.streams.get(stream)?.capture.is_some() {
        driver.end_capture(stream).and_then(|graph| driver.graphs.remove(graph)).ok();
    }
    driver.destroy_stream(stream)
}

pub fn wait_for_event(driver: &mut Driver, stream: Handle, event: Handle, flags: u32) -> Result {
    let stream = driver.own_stream(stream)?;
    check_flags(flags, 0)?;
    match (driver.streams.get(stream)?.capture, driver.events.get(event)?) {
        (_, &mut Event { captured: Some((capture, point)), .. }) => driver.join_capture(stream, capture, point),
        (_, Event { recorded: None, .. }) => Ok(()),
        (None, &mut Event { recorded: Some((point, _)), .. }) => {
            driver.enqueue(stream, Work::Nothing, vec![point]).map(drop)
        }
        (Some(capture), _) => {
            driver.captures.get(capture)?.invalid = true;
            Err(violation!(STREAM_CAPTURE_ISOLATION, "a capture waits for an event from outside it"))
        }
    }
}

pub fn create_event(driver: &mut Driver, event: Out<Handle>, flags: u32) -> Result {
    let (context, handle, timed) = (driver.current()?.context, driver.new_handle(), flags & DISABLE_TIMING == 0);
    check_flags(flags, 3).and(event.set(handle))?;
    driver
        .events
        .0
        .insert(handle, Event { context, blocks: flags & BLOCKING_SYNC != 0, timed, recorded: None, captured: None });
    Ok(())
}

pub fn record_event(driver: &mut Driver, event: Handle, stream: Handle) -> Result {
    let (stream, time) = (driver.own_stream(stream)?, Arc::default());
    if driver.events.get(event)?.context != driver.streams.get(stream)?.owner.context {
        return Err(violation!(INVALID_HANDLE, "the event and the stream belong to different contexts"));
    }
    let point = driver.enqueue(stream, Work::Stamp(Arc::clone(&time)), Vec::new())?;
    let (capture, event) = (driver.streams.get(stream)?.capture, driver.events.get(event)?);
    event.captured = capture.map(|capture| (capture, point));
    event.recorded = capture.is_none().then_some((point, time));
    Ok(())
}

pub fn end_capture(driver: &mut Driver, stream: Handle, graph: Out<Handle>) -> Result {
    let stream = driver.resolve(stream)?;
    graph.set(0)?;
    graph.set(driver.end_capture(stream)?)
}

pub fn synchronize_context(driver: &mut Driver) -> Result {
    let context = driver.current()?.context;
    let mut own = driver.streams.0.values().filter(|stream| stream.owner.context == context);
    if let Some(capture) = own.find_map(|stream| stream.capture) {
        return Err(driver.captures.get(capture)?.refuse("waiting for the whole context"));
    }
    driver.count("spinning_waits", 1);
    driver.drain(Some(context));
    driver.health(context)
}
