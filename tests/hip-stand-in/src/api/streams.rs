//! Streams, events and capture.

use choir_driver_core::calls::streams;
use choir_driver_core::driver::Handle;
use choir_driver_core::pointers::{Out, check_flags};

/// The flags of an event that CUDA has too.
const COMMON_FLAGS: u32 = 3;
/// Those that say how far an event's fence reaches.
const FENCE_FLAGS: u32 = 0xE000_0000;

api! {
    fn hipDeviceSynchronize(driver) {
        streams::synchronize_context(driver)
    }

    fn hipStreamCreateWithFlags(driver, stream: Out<Handle>, flags: u32) {
        streams::create_stream(driver, &stream, flags)
    }

    fn hipStreamDestroy(driver, stream: Handle) {
        streams::destroy_stream(driver, stream)
    }

    fn hipStreamSynchronize(driver, stream: Handle) {
        streams::observe_stream(driver, stream, true)
    }

    fn hipStreamQuery(driver, stream: Handle) {
        streams::observe_stream(driver, stream, false)
    }

    fn hipStreamWaitEvent(driver, stream: Handle, event: Handle, flags: u32) {
        streams::wait_for_event(driver, stream, event, flags)
    }

    fn hipEventCreateWithFlags(driver, event: Out<Handle>, flags: u32) {
        check_flags(flags, COMMON_FLAGS | FENCE_FLAGS)?;
        streams::create_event(driver, event, flags & COMMON_FLAGS)
    }

    fn hipEventDestroy(driver, event: Handle) {
        driver.events.remove(event)
    }

    fn hipEventRecord(driver, event: Handle, stream: Handle) {
        streams::record_event(driver, event, stream)
    }

    fn hipEventQuery(driver, event: Handle) {
        streams::observe_event(driver, event, false)
    }

    fn hipEventSynchronize(driver, event: Handle) {
        streams::observe_event(driver, event, true)
    }

    fn hipEventElapsedTime(driver, milliseconds: Out<f32>, start: Handle, end: Handle) {
        streams::elapsed(driver, &milliseconds, [start, end])
    }

    fn hipStreamBeginCapture(driver, stream: Handle, mode: u32) {
        let stream = driver.own_stream(stream)?;
        driver.begin_capture(stream, mode)
    }

    fn hipStreamEndCapture(driver, stream: Handle, graph: Out<Handle>) {
        streams::end_capture(driver, stream, graph)
    }
}
