//! What the engine asks of a device.

#[cfg(all(target_os = "linux", not(choir_device)))]
use super::shareable::{self, BorrowedFd, Mapping, OwnedFd};
use super::{Command, Executable, Handle, LoadRequest, Memory, MemoryKind, Pointer, host_memory};
use crate::host::Result;
use choir_abi::CodeTarget;
use std::any::Any;
use std::ffi::c_void;
use std::panic::RefUnwindSafe;
use std::time::Duration;

/// One device, which stays open as long as the process. It is made current before any call that gives it work.
///
/// The provided methods are those of a device that uses the host's memory, and finishes work within the call that
/// gives it. One with memory or streams of its own replaces all of that group. Handles are plain values: the engine
/// owns them, and passes only live ones. What frees or destroys has no error, since a destructor could not use one.
#[allow(unused_variables)]
pub(crate) trait Driver: Any + Send + Sync + RefUnwindSafe {
    fn runs(&self, target: CodeTarget) -> bool;

    /// Why the driver cannot read this version of code that the device runs, if it cannot.
    fn refuses_version(&self, target: CodeTarget, version: u32) -> Option<String> {
        None
    }

    fn load(&'static self, request: &LoadRequest) -> Result<Box<dyn Executable>>;

    /// Makes it the calling thread's current device, and leaves it so, as the vendors' own runtimes do.
    fn make_current(&self) -> Result<()> {
        Ok(())
    }

    fn raw_context(&self) -> Handle {
        Handle::NULL
    }

    /// The address of a function in the driver's library.
    fn symbol(&self, name: &str) -> Option<*mut c_void> {
        None
    }

    // Memory.

    fn has_own_memory(&self) -> bool {
        false
    }

    fn free_bytes(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// `bytes` is not zero, and the kind is not `Foreign`.
    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Memory> {
        Ok(Memory { kind, start: Pointer::on_host(host_memory::allocate(bytes)?), bytes })
    }

    /// # Safety
    /// The memory came from [`Self::allocate`], and nothing uses it any more.
    unsafe fn free(&self, memory: Memory) {
        // SAFETY: the caller's promise.
        unsafe { host_memory::free(memory.start.host(), memory.bytes) }
    }

    /// Lets the device use the host's memory, and gives the device's address for it.
    ///
    /// # Safety
    /// The range is allocated, and stays so until [`Self::unregister`].
    unsafe fn register(&self, host: *mut u8, bytes: usize, writes: bool) -> Result<u64> {
        Ok(Pointer::on_host(host).address)
    }

    /// # Safety
    /// `host` was registered, and the device no longer uses it.
    unsafe fn unregister(&self, host: *mut u8) -> Result<()> {
        Ok(())
    }

    /// # Safety
    /// The ranges are valid, do not overlap, and are free of races until the stream is done.
    unsafe fn copy(&self, to: Pointer, from: Pointer, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { host_memory::copy(to.host(), from.host(), bytes) };
        Ok(())
    }

    /// # Safety
    /// As for [`Self::copy`]. `from` is on `peer`, another device of this back end.
    unsafe fn copy_peer(&self, to: u64, peer: &dyn Driver, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(Pointer::on_both(to), Pointer::on_both(from), bytes, stream) }
    }

    /// # Safety
    /// As for [`Self::copy`]. The pattern is as in [`Command::Fill`], and the range holds one or more whole ones.
    unsafe fn fill(&self, to: Pointer, pattern: &[u8], bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { host_memory::fill(to.host(), pattern, bytes) };
        Ok(())
    }

    /// Memory that another process can [`Self::import`] by the descriptor.
    #[cfg(all(target_os = "linux", not(choir_device)))]
    fn create_shareable(&'static self, bytes: usize) -> Result<(Mapping, OwnedFd)> {
        Mapping::create_on_host(bytes)
    }

    #[cfg(all(target_os = "linux", not(choir_device)))]
    fn import(&'static self, descriptor: BorrowedFd<'_>, bytes: usize) -> Result<Mapping> {
        shareable::map_on_host(descriptor, bytes).map(Mapping::from)
    }

    // Streams, events and graphs.

    /// Whether work goes on after the call that gives it.
    fn is_asynchronous(&self) -> bool {
        false
    }

    fn create_stream(&self) -> Result<Handle> {
        Ok(Handle::NULL)
    }

    /// # Safety
    /// Nothing uses the handle afterwards. Work in the stream still runs.
    unsafe fn destroy_stream(&self, stream: Handle) {}

    fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        Ok(())
    }

    /// Waits for every stream of the process on this device.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// A thread that waits for a timed event sleeps, since futures do that. One that waits for any other may spin.
    fn create_event(&self, is_timed: bool) -> Result<Handle> {
        Ok(Handle::NULL)
    }

    /// # Safety
    /// Nothing uses the handle afterwards.
    unsafe fn destroy_event(&self, event: Handle) {}

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        Ok(())
    }

    fn make_wait(&self, stream: Handle, event: Handle) -> Result<()> {
        Ok(())
    }

    fn has_happened(&self, event: Handle) -> Result<bool> {
        Ok(true)
    }

    fn synchronize_event(&self, event: Handle) -> Result<()> {
        Ok(())
    }

    /// Zero if `end` came first, and `None` if the host's clock tells.
    fn elapsed(&self, start: Handle, end: Handle) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// An executable graph of the commands, each with its fault record. `None` if the driver has no graphs.
    fn create_graph(&self, commands: &[(&Command<'_>, Pointer)]) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// # Safety
    /// The work in the graph is safe to run at this point of the stream.
    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        unreachable!("the driver has made no graph")
    }

    /// # Safety
    /// The graph is not running, and nothing uses the handle afterwards.
    unsafe fn destroy_graph(&self, graph: Handle) {}
}

impl dyn Driver {
    /// Puts the command in a stream, or runs it.
    ///
    /// # Safety
    /// It comes after every conflicting use of the command's memory, which lives until it is complete. A kernel is
    /// safe to run with its arguments, and `fault` is a zeroed record that lives as long.
    #[inline]
    pub unsafe fn issue(&self, command: &Command<'_>, stream: Handle, fault: Pointer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match command {
                Command::Launch(launch) => launch.loaded.executable.launch(launch, stream, fault),
                Command::Copy { to, from } => self.copy(to.start, from.start, to.bytes(), stream),
                Command::Fill { to, pattern } => self.fill(to.start, pattern, to.bytes(), stream),
                Command::Discard { .. } => Ok(()),
            }
        }
    }
}
