//! Streams, events and capture.

use super::Out;
use crate::driver::{Handle, Work};
use crate::failure::violation;
use choir_driver_core::calls::streams::{self, create_stream, elapsed, observe_event, observe_stream};

api! {
    fn cuStreamCreate(driver, stream: Out<Handle>, flags: u32) {
        create_stream(driver, &stream, flags)
    }

    fn cuStreamCreateWithPriority(driver, stream: Out<Handle>, flags: u32, _priority: i32) {
        create_stream(driver, &stream, flags)
    }

    fn cuStreamDestroy_v2(driver, stream: Handle) {
        streams::destroy_stream(driver, stream)
    }

    fn cuStreamGetCtx(driver, stream: Handle, context: Out<Handle>) {
        let stream = driver.resolve(stream)?;
        context.set(driver.streams.get(stream)?.owner.context)
    }

    fn cuStreamSynchronize(driver, stream: Handle) {
        observe_stream(driver, stream, true)
    }

    fn cuStreamQuery(driver, stream: Handle) {
        observe_stream(driver, stream, false)
    }

    fn cuStreamWaitEvent(driver, stream: Handle, event: Handle, flags: u32) {
        streams::wait_for_event(driver, stream, event, flags)
    }

    fn cuLaunchHostFunc(driver, stream: Handle, function: Option<unsafe extern "C" fn(usize)>, argument: usize) {
        let stream = driver.own_stream(stream)?;
        let function = function.ok_or_else(|| violation!(INVALID_VALUE, "the function is null"))?;
        driver.enqueue(stream, Work::Host(function, argument), Vec::new()).map(drop)
    }

    fn cuEventCreate(driver, event: Out<Handle>, flags: u32) {
        streams::create_event(driver, event, flags)
    }

    fn cuEventDestroy_v2(driver, event: Handle) {
        driver.current_even_if_ruined()?;
        driver.events.remove(event)
    }

    fn cuEventRecord(driver, event: Handle, stream: Handle) {
        streams::record_event(driver, event, stream)
    }

    fn cuEventSynchronize(driver, event: Handle) {
        observe_event(driver, event, true)
    }

    fn cuEventQuery(driver, event: Handle) {
        observe_event(driver, event, false)
    }

    fn cuEventElapsedTime(driver, milliseconds: Out<f32>, start: Handle, end: Handle) {
        elapsed(driver, &milliseconds, [start, end])
    }

    fn cuEventElapsedTime_v2(driver, milliseconds: Out<f32>, start: Handle, end: Handle) {
        elapsed(driver, &milliseconds, [start, end])
    }

    fn cuStreamBeginCapture_v2(driver, stream: Handle, mode: u32) {
        let stream = driver.own_stream(stream)?;
        driver.begin_capture(stream, mode)
    }

    fn cuStreamEndCapture(driver, stream: Handle, graph: Out<Handle>) {
        streams::end_capture(driver, stream, graph)
    }

    fn cuStreamIsCapturing(driver, stream: Handle, status: Out<u32>) {
        let stream = driver.resolve(stream)?;
        match driver.streams.get(stream)?.capture {
            Some(capture) => status.set(1 + u32::from(driver.captures.get(capture)?.invalid)),
            None => status.set(0),
        }
    }
}
