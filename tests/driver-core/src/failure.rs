//! Why a call or a kernel failed.

macro_rules! codes {
    ($($name:ident = $value:literal,)*) => {
        $(pub const $name: u32 = $value;)*
        /// Each `CUresult` that has a name here, with that name as a C string.
        pub const NAMES: &[(u32, &str)] =
            &[(0, "CUDA_SUCCESS\0"), $(($name, concat!("CUDA_ERROR_", stringify!($name), "\0")),)*];
    };
}

/// The values of `CUresult`. Those that HIP has too have the same numbers there.
pub mod code {
    codes! {
        INVALID_VALUE = 1,
        OUT_OF_MEMORY = 2,
        NOT_INITIALIZED = 3,
        DEINITIALIZED = 4,
        STUB_LIBRARY = 34,
        NO_DEVICE = 100,
        INVALID_DEVICE = 101,
        INVALID_IMAGE = 200,
        INVALID_CONTEXT = 201,
        NO_BINARY_FOR_GPU = 209,
        ECC_UNCORRECTABLE = 214,
        INVALID_PTX = 218,
        UNSUPPORTED_PTX_VERSION = 222,
        FILE_NOT_FOUND = 301,
        INVALID_HANDLE = 400,
        ILLEGAL_STATE = 401,
        NOT_FOUND = 500,
        NOT_READY = 600,
        ILLEGAL_ADDRESS = 700,
        LAUNCH_OUT_OF_RESOURCES = 701,
        LAUNCH_TIMEOUT = 702,
        PEER_ACCESS_ALREADY_ENABLED = 704,
        PEER_ACCESS_NOT_ENABLED = 705,
        CONTEXT_IS_DESTROYED = 709,
        ASSERT = 710,
        HOST_MEMORY_ALREADY_REGISTERED = 712,
        HOST_MEMORY_NOT_REGISTERED = 713,
        HARDWARE_STACK_ERROR = 714,
        ILLEGAL_INSTRUCTION = 715,
        MISALIGNED_ADDRESS = 716,
        INVALID_ADDRESS_SPACE = 717,
        INVALID_PC = 718,
        LAUNCH_FAILED = 719,
        COOPERATIVE_LAUNCH_TOO_LARGE = 720,
        NOT_PERMITTED = 800,
        NOT_SUPPORTED = 801,
        STREAM_CAPTURE_UNSUPPORTED = 900,
        STREAM_CAPTURE_INVALIDATED = 901,
        STREAM_CAPTURE_MERGE = 902,
        STREAM_CAPTURE_UNMATCHED = 903,
        STREAM_CAPTURE_UNJOINED = 904,
        STREAM_CAPTURE_ISOLATION = 905,
        STREAM_CAPTURE_IMPLICIT = 906,
        CAPTURED_EVENT = 907,
        STREAM_CAPTURE_WRONG_THREAD = 908,
        INVALID_CLUSTER_SIZE = 912,
        UNKNOWN = 999,
    }
}

pub type Result<T = ()> = std::result::Result<T, Box<Failure>>;

#[derive(Clone, Debug)]
pub struct Failure {
    pub code: u32,
    pub message: String,
    /// No correct program can cause it, so it is reported even if the caller drops the code.
    pub violation: bool,
    /// In a kernel, the lane at fault.
    pub lane: Option<usize>,
}

impl Failure {
    #[cold]
    pub fn new(code: u32, violation: bool, message: std::fmt::Arguments) -> Box<Self> {
        Box::new(Self { code, message: message.to_string(), violation, lane: None })
    }
}

/// A failure that a correct program may meet.
#[macro_export]
macro_rules! refusal {
    ($code:ident, $($text:tt)*) => {
        $crate::failure::Failure::new($crate::failure::code::$code, false, format_args!($($text)*))
    };
}

/// A failure that shows a bug in the program.
#[macro_export]
macro_rules! violation {
    ($code:ident, $($text:tt)*) => {
        $crate::failure::Failure::new($crate::failure::code::$code, true, format_args!($($text)*))
    };
}

pub use {refusal, violation};
