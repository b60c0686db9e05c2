//! `hipError_t`.

use choir_driver_core::failure::code::*;
use std::ffi::{CStr, c_char};

/// CUDA's driver has no such code.
pub const INVALID_CONFIGURATION: u32 = 9;

const NAMES: &[(u32, &CStr)] = &[
    (0, c"hipSuccess"),
    (INVALID_VALUE, c"hipErrorInvalidValue"),
    (OUT_OF_MEMORY, c"hipErrorOutOfMemory"),
    (INVALID_CONFIGURATION, c"hipErrorInvalidConfiguration"),
    (NO_DEVICE, c"hipErrorNoDevice"),
    (INVALID_DEVICE, c"hipErrorInvalidDevice"),
    (INVALID_IMAGE, c"hipErrorInvalidImage"),
    (INVALID_CONTEXT, c"hipErrorInvalidContext"),
    (NO_BINARY_FOR_GPU, c"hipErrorNoBinaryForGpu"),
    (INVALID_HANDLE, c"hipErrorInvalidHandle"),
    (ILLEGAL_STATE, c"hipErrorIllegalState"),
    (NOT_FOUND, c"hipErrorNotFound"),
    (NOT_READY, c"hipErrorNotReady"),
    (ILLEGAL_ADDRESS, c"hipErrorIllegalAddress"),
    (LAUNCH_TIMEOUT, c"hipErrorLaunchTimeOut"),
    (PEER_ACCESS_ALREADY_ENABLED, c"hipErrorPeerAccessAlreadyEnabled"),
    (HOST_MEMORY_ALREADY_REGISTERED, c"hipErrorHostMemoryAlreadyRegistered"),
    (HOST_MEMORY_NOT_REGISTERED, c"hipErrorHostMemoryNotRegistered"),
    (LAUNCH_FAILED, c"hipErrorLaunchFailure"),
    (COOPERATIVE_LAUNCH_TOO_LARGE, c"hipErrorCooperativeLaunchTooLarge"),
    (NOT_SUPPORTED, c"hipErrorNotSupported"),
    (STREAM_CAPTURE_UNSUPPORTED, c"hipErrorStreamCaptureUnsupported"),
    (STREAM_CAPTURE_INVALIDATED, c"hipErrorStreamCaptureInvalidated"),
    (STREAM_CAPTURE_MERGE, c"hipErrorStreamCaptureMerge"),
    (STREAM_CAPTURE_UNMATCHED, c"hipErrorStreamCaptureUnmatched"),
    (STREAM_CAPTURE_UNJOINED, c"hipErrorStreamCaptureUnjoined"),
    (STREAM_CAPTURE_ISOLATION, c"hipErrorStreamCaptureIsolation"),
    (STREAM_CAPTURE_IMPLICIT, c"hipErrorStreamCaptureImplicit"),
    (CAPTURED_EVENT, c"hipErrorCapturedEvent"),
    (STREAM_CAPTURE_WRONG_THREAD, c"hipErrorStreamCaptureWrongThread"),
];

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(error: u32) -> *const c_char {
    NAMES.iter().find(|(code, _)| *code == error).map_or(c"hipErrorUnknown", |(_, name)| name).as_ptr()
}
