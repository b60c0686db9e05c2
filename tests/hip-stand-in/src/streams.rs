//! Streams, events and capture.

use crate::error::{Error, ILLEGAL_STATE, INVALID_HANDLE, Result};
use crate::graphs::Graph;
use crate::memory::{Kind, Side};
use crate::pointers::Out;
use crate::state::{CURRENT_DEVICE, Handle, Object, State};
use std::time::Instant;

const DISABLE_TIMING: u32 = 2;

#[derive(Clone)]
pub enum Work {
    Copy { to: (usize, Side), from: (usize, Side), len: usize },
    Fill { to: usize, element: Vec<u8>, len: usize },
    Launch { description: String, buffers: Vec<usize> },
}

impl State {
    /// What the stream has captured, if it is capturing.
    fn capture(&mut self, stream: Handle) -> Result<&mut Option<Vec<Work>>> {
        self.find(stream, |object| if let Object::Stream { captured } = object { Some(captured) } else { None })
    }

    fn event(&mut self, event: Handle) -> Result<(bool, &mut Option<Instant>)> {
        self.find(event, |object| if let Object::Event { timed, time } = object { Some((*timed, time)) } else { None })
    }

    fn require_not_capturing(&mut self, stream: Handle) -> Result {
        require!(stream == 0 || self.capture(stream)?.is_none(), CAPTURE_UNSUPPORTED, "the stream is being captured");
        Ok(())
    }

    /// Does the work now, unless the stream is capturing.
    pub fn submit(&mut self, stream: Handle, work: Work) -> Result {
        self.require_current(stream)?;
        if stream != 0
            && let Some(captured) = self.capture(stream)?
        {
            captured.push(work);
            return Ok(());
        }
        match work {
            Work::Copy { len: 0, .. } | Work::Fill { len: 0, .. } => {}
            Work::Copy { to, from, len } => {
                self.check_side(to.0, len, to.1).and(self.check_side(from.0, len, from.1))?;
                // SAFETY: each range is a live allocation's, or else the caller's own memory.
                unsafe { std::ptr::copy(from.0 as *const u8, to.0 as *mut u8, len) };
            }
            Work::Fill { to, element, len } => {
                self.check_side(to, len, Side::Device)?;
                // SAFETY: the range lies in a live allocation.
                let bytes = unsafe { std::slice::from_raw_parts_mut(to as *mut u8, len) };
                let page = element.repeat(4096);
                bytes.chunks_mut(page.len()).for_each(|chunk| chunk.copy_from_slice(&page[..chunk.len()]));
            }
            Work::Launch { description, buffers } => {
                buffers.into_iter().try_for_each(|address| self.check_buffer(address))?;
                self.last_launch = description;
            }
        }
        Ok(())
    }

    fn check_buffer(&self, address: usize) -> Result {
        let current = CURRENT_DEVICE.get();
        let is_reachable = match self.kind(address, 0)? {
            Some(Kind::Device(owner)) => owner == current || self.peers.contains(&(current, owner)),
            Some(_) => true,
            // Null, or the dangling pointer of an empty slice.
            None => address <= 4096,
        };
        require!(is_reachable, ILLEGAL_ADDRESS, "the argument {address:#x} is no memory that this device can reach");
        Ok(())
    }
}

api! {
    fn hipDeviceSynchronize(_) {
        Ok(())
    }

    fn hipStreamCreateWithFlags(state, stream: Out<Handle>, flags: u32) {
        require!(flags <= 1, INVALID_VALUE, "bad flags {flags:#x}");
        stream.set(state.create(Object::Stream { captured: None }))
    }

    fn hipStreamDestroy(state, stream: Handle) {
        state.destroy(stream, |object| matches!(object, Object::Stream { .. }))
    }

    fn hipStreamSynchronize(state, stream: Handle) {
        state.require_not_capturing(stream)
    }

    fn hipStreamQuery(state, stream: Handle) {
        state.require_not_capturing(stream)
    }

    fn hipStreamWaitEvent(state, stream: Handle, event: Handle, flags: u32) {
        require!(flags == 0, INVALID_VALUE, "bad flags {flags:#x}");
        state.event(event)?;
        state.require_not_capturing(stream)
    }

    fn hipEventCreateWithFlags(state, event: Out<Handle>, flags: u32) {
        require!(flags & !0xE000_0007 == 0, INVALID_VALUE, "bad flags {flags:#x}");
        event.set(state.create(Object::Event { timed: flags & DISABLE_TIMING == 0, time: None }))
    }

    fn hipEventDestroy(state, event: Handle) {
        state.destroy(event, |object| matches!(object, Object::Event { .. }))
    }

    fn hipEventRecord(state, event: Handle, stream: Handle) {
        state.require_current(event).and(state.require_current(stream)).and(state.require_not_capturing(stream))?;
        *state.event(event)?.1 = Some(Instant::now());
        Ok(())
    }

    fn hipEventQuery(state, event: Handle) {
        state.event(event).map(drop)
    }

    fn hipEventSynchronize(state, event: Handle) {
        state.event(event).map(drop)
    }

    fn hipEventElapsedTime(state, milliseconds: Out<f32>, start: Handle, end: Handle) {
        let mut time = |event| match state.event(event)? {
            (true, Some(time)) => Ok(*time),
            _ => Err(Error::Refusal(INVALID_HANDLE)),
        };
        let (start, end) = (time(start)?, time(end)?);
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }

    fn hipStreamBeginCapture(state, stream: Handle, mode: u32) {
        require!(mode <= 2, INVALID_VALUE, "there is no capture mode {mode}");
        require!(state.capture(stream)?.is_none(), ILLEGAL_STATE, "the stream is already being captured");
        *state.capture(stream)? = Some(Vec::new());
        Ok(())
    }

    fn hipStreamEndCapture(state, stream: Handle, graph: Out<Handle>) {
        let work = state.capture(stream)?.take();
        let work = work.ok_or_else(|| Error::Violation(ILLEGAL_STATE, "the stream is not being captured".into()))?;
        graph.set(state.create(Object::Graph(Graph { work, last_node: None })))
    }
}
