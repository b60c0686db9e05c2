//! A design for a Ryzen AI NPU: the bytes that the device takes, and how the simulator calls cores built for the host.

use crate::codec;
use std::ops::Range;

/// The simulator's name as a device.
pub const SIMULATOR: &str = "aie-sim";
/// The firmware moves the addresses of so many arguments into the array's view of the host. The compiler does the rest.
pub const TRANSLATED_ARGUMENTS: usize = 5;
/// What that move adds.
pub const HOST_APERTURE: u32 = 0x8000_0000;

/// One runtime sequence, with the configuration that it starts from. In a bundle it follows its cores' host code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct StoredSequence {
    /// 1 for npu1, and 2 for npu2.
    pub generation: u32,
    pub columns: u32,
    /// For each parameter, its bytes once its sizes that are not fixed are taken as 1.
    pub param_bytes: Vec<u64>,
    /// The sequence's control packets. If there are any, they are a last argument.
    pub packets: Vec<u8>,
    /// What a core can do wrong. Any `{}` stands for [`CoreState::value`].
    pub faults: Vec<String>,
    /// Each core's program is [`HOST_PROGRAM`] and a number. The error says why there is no such form.
    pub simulated: Result<ArrayImage, String>,
    pub hardware: Result<ArrayImage, String>,
    /// For each of the simulator's instructions, an index into its kernel's sites.
    pub origins: Vec<u32>,
    /// One for each parameter that is no memref.
    pub scalars: Vec<ScalarUse>,
}

/// What a sequence does with a scalar argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum ScalarUse {
    /// The instructions were made for these bits, and serve no others.
    Fixed(u64),
    /// It is the scratchpad's next word, once it is shifted left.
    Scratchpad { shift: u32 },
}

/// What an array is loaded with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct ArrayImage {
    /// An xclbin. For the simulator only the PDI, which no NPU should be given.
    pub container: Vec<u8>,
    pub pdi: Range<usize>,
    pub instructions: Vec<u8>,
}

impl ArrayImage {
    pub fn pdi(&self) -> &[u8] {
        self.container.get(self.pdi.clone()).unwrap_or_default()
    }
}

impl StoredSequence {
    pub fn to_bytes(&self) -> Vec<u8> {
        codec::encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        // Format 1 ends before the last two lists, and an empty list is one zero.
        codec::decode(bytes).or_else(|| codec::decode(&[bytes, &[0, 0]].concat()))
    }
}

/// The first word of a core's program memory, when the second is the number of a program built for the host.
pub const HOST_PROGRAM: u32 = u32::from_le_bytes(*b"host");
/// In place of a program's number: go on from the last request.
pub const RESUME: u64 = u64::MAX;
/// How many rounds of its loops a core runs before it lets the others have a turn.
pub const ROUNDS_IN_TURN: u32 = 1 << 18;
pub const FRAME_BYTES: usize = 128 << 10;

/// A core is a coroutine. Its [`crate::CpuEntry`] takes this as its arguments and a program's number as `first`, and
/// returns at each request. It must not move while the core runs.
#[repr(C, align(4096))]
pub struct CoreState {
    pub frame: [u8; FRAME_BYTES],
    /// The southern, western, northern and own memory.
    pub memories: [*mut u8; 4],
    /// What goes to or comes from a stream or a cascade.
    pub words: [u32; 16],
    pub request: Request,
    pub number: u32,
    pub value: i64,
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// It has had its turn.
    Yield,
    Done,
    /// `number` is an index into [`StoredSequence::faults`].
    Fault,
    /// Of lock `number`, with `value`.
    Acquire,
    Release,
    /// Of `number` words.
    GetStream,
    PutStream,
    GetCascade,
    PutCascade,
    /// The core's event `number`, for a trace.
    Event,
}
