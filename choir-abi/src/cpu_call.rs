//! How the runtime calls a CPU entry.

/// The sizes that a CPU entry takes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CpuDims {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

/// One call of a CPU entry. Code whose threads never wait for one another reads only `dims`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CpuTurn {
    pub dims: CpuDims,
    /// Whether the only block goes on from its pause, with the scratch memory as it left it.
    pub resumes: bool,
    /// Whether the entry stopped at `block`, none of whose threads can go on without another round of a wait.
    /// The fields below tell of that block's last round.
    pub has_paused: bool,
    /// Whether a thread has begun a new wait, or done work of which the digest does not tell.
    pub has_worked: bool,
    /// Whether a thread polls at the scope of the system.
    pub looks_outside: bool,
    /// Where `thread` waits, as in a [`crate::Fault`], or zero.
    pub site: u32,
    pub thread: [u32; 3],
    pub block: u64,
    /// Of what the waiting threads have counted, read and written. It repeats if they get nowhere.
    pub digest: u64,
    /// Whether it stopped not in a wait but at the barrier of its grid or cluster. It goes past that when it resumes.
    pub is_at_meeting: bool,
    /// The block's rank in its cluster, and the bytes from one rank's scratch memory to the next's.
    pub rank: u32,
    pub cluster_stride: u64,
}

impl CpuTurn {
    #[inline]
    pub fn new(dims: CpuDims) -> Self {
        Self {
            dims,
            resumes: false,
            has_paused: false,
            has_worked: false,
            looks_outside: false,
            site: 0,
            thread: [0; 3],
            block: 0,
            digest: 0,
            is_at_meeting: false,
            rank: 0,
            cluster_stride: 0,
        }
    }
}

/// Runs the blocks `first..end` of a grid, counted with x fastest, and stops early at a panic or a pause.
///
/// `dims` is the start of a [`CpuTurn`], which the entry may write.
/// `arguments` is the packed block of [`crate::Slots`], at any alignment. `scratch` is this worker's own, aligned to
/// 128: [`crate::Code::scratch`] bytes, and then the dynamic shared memory. It needs no clearing between calls.
pub type CpuEntry =
    unsafe extern "C" fn(arguments: *const u8, dims: *const CpuDims, first: u64, end: u64, scratch: *mut u8);
