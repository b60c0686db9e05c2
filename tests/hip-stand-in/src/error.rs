//! `hipError_t`.

use std::ffi::{CStr, c_char};

pub type Result<T = ()> = std::result::Result<T, Error>;

pub enum Error {
    /// One that a correct program may meet.
    Refusal(u32),
    /// A bug in the caller, which is printed and counted.
    Violation(u32, String),
}

macro_rules! codes {
    ($($constant:ident = $value:literal $name:literal,)*) => {
        $(pub const $constant: u32 = $value;)*
        const NAMES: &[(u32, &CStr)] = &[(0, c"hipSuccess"), $(($constant, $name),)*];
    };
}

codes! {
    INVALID_VALUE = 1 c"hipErrorInvalidValue",
    OUT_OF_MEMORY = 2 c"hipErrorOutOfMemory",
    INVALID_CONFIGURATION = 9 c"hipErrorInvalidConfiguration",
    NO_DEVICE = 100 c"hipErrorNoDevice",
    INVALID_DEVICE = 101 c"hipErrorInvalidDevice",
    INVALID_IMAGE = 200 c"hipErrorInvalidImage",
    NO_BINARY = 209 c"hipErrorNoBinaryForGpu",
    INVALID_HANDLE = 400 c"hipErrorInvalidHandle",
    ILLEGAL_STATE = 401 c"hipErrorIllegalState",
    NOT_FOUND = 500 c"hipErrorNotFound",
    ILLEGAL_ADDRESS = 700 c"hipErrorIllegalAddress",
    PEER_ALREADY_ENABLED = 704 c"hipErrorPeerAccessAlreadyEnabled",
    ALREADY_REGISTERED = 712 c"hipErrorHostMemoryAlreadyRegistered",
    LAUNCH_FAILURE = 719 c"hipErrorLaunchFailure",
    CAPTURE_UNSUPPORTED = 900 c"hipErrorStreamCaptureUnsupported",
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(error: u32) -> *const c_char {
    NAMES.iter().find(|(code, _)| *code == error).map_or(c"hipErrorUnknown", |(_, name)| name).as_ptr()
}
