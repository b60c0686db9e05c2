//! Launches of kernels that print. Each has a log in pinned memory, right after its fault record.
//!
//! Such a launch is waited for. So its lines come out in order with the host's, no launch overwrites another's log,
//! and nothing is printed under the engine's lock.

use super::{Engine, OpenStream};
use crate::host::backend::{Command, MemoryKind};
use crate::host::{ErrorKind, Result};
use choir_abi::Fault;
use choir_abi::print::{self, HEADER, LOG_WORDS};

const BYTES: usize = size_of::<Fault>() + LOG_WORDS * size_of::<u64>();

impl Engine {
    /// # Safety
    /// As for [`Self::submit`].
    #[cold]
    pub(super) unsafe fn submit_and_print(&'static self, stream: OpenStream, command: &Command<'_>) -> Result<()> {
        let (block, memory) = self.allocate(MemoryKind::Pinned, BYTES, stream.index)?;
        // SAFETY: the block is this long, and its earlier work is complete. The rest is the caller's promise.
        let submitted = self.wait_for_block(block, true).and_then(|()| unsafe {
            memory.start.host().write_bytes(0, BYTES);
            self.submit_with(stream, command, Some(memory.start))
        });
        // A launch that the checker has failed did run.
        if submitted.as_ref().is_err_and(|error| error.kind() != ErrorKind::Panic) {
            self.release(block);
            return submitted;
        }

        // After a crash the log is printed too, since that is when it is wanted most.
        let finished = self.drain(stream);
        let log = memory.start.plus(size_of::<Fault>()).host().cast::<u64>();
        // SAFETY: the log lies within the block, which stays allocated.
        let word = |index: usize| unsafe { log.add(index).read_volatile() };
        let used = (word(0) as usize).saturating_add(HEADER).min(LOG_WORDS);
        print!("{}", print::render(&(0..used).map(word).collect::<Vec<_>>()));
        // If the wait failed, the device and the stream's log may still use the block, so it must stay.
        finished.map(|()| self.release(block)).and(submitted)
    }
}
