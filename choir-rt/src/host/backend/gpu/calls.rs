//! The calls of a GPU's driver, as the engine wants them.

use super::constants::*;
use super::sys::call;
use super::{Gpu, Handle, Vendor, graph};
#[cfg(target_os = "linux")]
use crate::host::backend::shareable::{BorrowedFd, Mapping, OwnedFd};
use crate::host::backend::{Command, Driver, Executable, LoadRequest, Memory, MemoryKind, Pointer};
use crate::host::{Result, lock};
use choir_abi::CodeTarget;
use std::any::Any;
use std::ffi::c_void;
use std::time::Duration;

impl Gpu {
    /// Lets copies from `peer` bypass the host, where the hardware allows it. It tries once.
    fn enable_peer(&self, peer: &Self) -> Result<()> {
        let (mut tried, mut possible) = (lock(&self.peers), 0);
        // SAFETY: the pointer is to a local, and contexts are never released.
        unsafe {
            if tried.insert(peer.device) {
                call!(self.api, can_access_peer(&mut possible, self.device, peer.device))?;
            }
            match self.api.vendor {
                _ if possible == 0 => Ok(()),
                Vendor::Cuda => call!(self.api, cuda_enable_peer(peer.context, 0)),
                Vendor::Hip => call!(self.api, hip_enable_peer(peer.device, 0)),
            }
        }
    }
}

impl Driver for Gpu {
    fn runs(&self, target: CodeTarget) -> bool {
        self.architecture.runs(target)
    }

    fn refuses_version(&self, target: CodeTarget, version: u32) -> Option<String> {
        self.too_new(target, version)
    }

    fn load(&'static self, request: &LoadRequest) -> Result<Box<dyn Executable>> {
        let target = request.code.target;
        let module = self.load_module(request).map_err(|error| error.and(format_args!("its code is for {target}")));
        Ok(Box::new(module?))
    }

    fn make_current(&self) -> Result<()> {
        let (api, mut current) = (self.api, Handle::NULL);
        // SAFETY: the context is never released, and the pointer is to a local.
        unsafe {
            match api.vendor {
                // Other libraries on this thread may have changed it, so it cannot be cached.
                Vendor::Cuda if call!(api, cuda_get_context(&mut current)).is_ok() && current == self.context => Ok(()),
                Vendor::Cuda => call!(api, cuda_set_context(self.context)),
                Vendor::Hip => call!(api, hip_set_device(self.device)),
            }
        }
    }

    fn raw_context(&self) -> Handle {
        self.context
    }

    fn symbol(&self, name: &str) -> Option<*mut c_void> {
        self.api.address(name)
    }

    fn has_own_memory(&self) -> bool {
        true
    }

    fn free_bytes(&self) -> Result<Option<usize>> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(self.api, memory_info(&mut free, &mut total)).map(|()| Some(free)) }
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Memory> {
        let (mut host, mut address) = (std::ptr::null_mut(), 0);
        let flags = ALLOCATE_PORTABLE | ALLOCATE_MAPPED | self.api.vendor.pick(0, HIP_COHERENT);
        // SAFETY: the pointers are to locals, and nothing else has seen the memory when it is freed.
        unsafe {
            if kind == MemoryKind::Pinned {
                call!(self.api, host_allocate(&mut host, bytes, flags))?;
                let mapped = call!(self.api, host_address(&mut address, host, 0));
                mapped.inspect_err(|_| drop(call!(self.api, host_free(host))))?;
            } else {
                call!(self.api, allocate(&mut address, bytes))?;
            }
        }
        Ok(Memory { kind, start: Pointer::mapped(host, address), bytes })
    }

    unsafe fn free(&self, Memory { kind, start, .. }: Memory) {
        // SAFETY: the caller's promise; each kind goes back to where it came from.
        let _ = unsafe {
            match kind {
                MemoryKind::Pinned => call!(self.api, host_free(start.host())),
                _ => call!(self.api, free(start.address)),
            }
        };
    }

    unsafe fn register(&self, host: *mut u8, bytes: usize, writes: bool) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the caller's promise.
        unsafe {
            let register =
                |flags| call!(self.api, host_register(host, bytes, REGISTER_PORTABLE | REGISTER_MAPPED | flags));
            // Pages that are mapped for reading alone need the flag, which not every GPU has.
            register(0)
                .or_else(|error| if writes { Err(error) } else { register(REGISTER_READ_ONLY).map_err(|_| error) })?;
            call!(self.api, host_address(&mut address, host, 0)).inspect_err(|_| drop(self.unregister(host)))?;
        }
        Ok(address)
    }

    unsafe fn unregister(&self, host: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.api, host_unregister(host)) }
    }

    unsafe fn copy(&self, target: Pointer, source: Pointer, bytes: usize, stream: Handle) -> Result<()> {
        let (api, to, from) = (self.api, target.address, source.address);
        // SAFETY: the caller's promise.
        unsafe {
            match (target.is_on_host(), source.is_on_host(), api.vendor) {
                (false, false, _) => call!(api, copy_within(to, from, bytes, stream)),
                (false, true, _) => call!(api, copy_in(to, source.host(), bytes, stream)),
                (true, false, _) => call!(api, copy_out(target.host(), from, bytes, stream)),
                // These two tell the direction from the addresses.
                (true, true, Vendor::Cuda) => call!(api, cuda_copy_any(to, from, bytes, stream)),
                (true, true, Vendor::Hip) => call!(api, hip_copy_any(to, from, bytes, HIP_COPY_BY_ADDRESS, stream)),
            }
        }
    }

    unsafe fn copy_peer(&self, to: u64, peer: &dyn Driver, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        let peer: &Self = <dyn Any>::downcast_ref(peer).expect("a peer is of the same back end");
        // Another library may have done this already, which the driver calls an error.
        let _ = self.enable_peer(peer);
        // SAFETY: the caller's promise.
        unsafe {
            match self.api.vendor {
                Vendor::Cuda => call!(self.api, cuda_copy_peer(to, self.context, from, peer.context, bytes, stream)),
                Vendor::Hip => call!(self.api, hip_copy_peer(to, self.device, from, peer.device, bytes, stream)),
            }
        }
    }

    unsafe fn fill(&self, to: Pointer, pattern: &[u8], bytes: usize, stream: Handle) -> Result<()> {
        let word = super::nodes::word(pattern);
        // SAFETY: the caller's promise.
        unsafe {
            match pattern.len() {
                1 => call!(self.api, set_8(to.address, word as u8, bytes, stream)),
                2 => call!(self.api, set_16(to.address, word as u16, bytes / 2, stream)),
                _ => call!(self.api, set_32(to.address, word, bytes / 4, stream)),
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn create_shareable(&'static self, bytes: usize) -> Result<(Mapping, OwnedFd)> {
        super::shareable::create(self, bytes)
    }

    #[cfg(target_os = "linux")]
    fn import(&'static self, descriptor: BorrowedFd<'_>, bytes: usize) -> Result<Mapping> {
        super::shareable::import(self, descriptor, bytes)
    }

    fn is_asynchronous(&self) -> bool {
        true
    }

    fn create_stream(&self) -> Result<Handle> {
        let mut stream = Handle::NULL;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, stream_create(&mut stream, STREAM_NON_BLOCKING)).map(|()| stream) }
    }

    unsafe fn destroy_stream(&self, stream: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { call!(self.api, stream_destroy(stream)) };
    }

    fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(self.api, stream_synchronize(stream)) }
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        unsafe { call!(self.api, synchronize()) }
    }

    fn create_event(&self, is_timed: bool) -> Result<Handle> {
        let mut event = Handle::NULL;
        let flags = if is_timed { EVENT_BLOCKS } else { EVENT_WITHOUT_TIMING };
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, event_create(&mut event, flags)).map(|()| event) }
    }

    unsafe fn destroy_event(&self, event: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { call!(self.api, event_destroy(event)) };
    }

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe { call!(self.api, event_record(event, stream)) }
    }

    fn make_wait(&self, stream: Handle, event: Handle) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe { call!(self.api, stream_wait(stream, event, 0)) }
    }

    fn has_happened(&self, event: Handle) -> Result<bool> {
        // SAFETY: the handle is live.
        match self.api.event_query.function.map(|query| unsafe { query(event) }) {
            Some(0) => Ok(true),
            Some(NOT_READY) => Ok(false),
            failed => Err(self.api.error(self.api.event_query.name, failed)),
        }
    }

    fn synchronize_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(self.api, event_synchronize(event)) }
    }

    fn elapsed(&self, start: Handle, end: Handle) -> Result<Option<Duration>> {
        let mut milliseconds = 0.0;
        // SAFETY: the handles are live, and the pointer is to a local.
        unsafe { call!(self.api, event_elapsed(&mut milliseconds, start, end))? };
        Ok(Some(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default()))
    }

    fn create_graph(&self, commands: &[(&Command<'_>, Pointer)]) -> Result<Option<Handle>> {
        // Every other function that a graph needs is older than these.
        let has_graphs = self.api.graph_instantiate.function.is_some() && self.api.graph_create.function.is_some();
        has_graphs.then(|| graph::create(self, commands)).transpose()
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.api, graph_launch(graph, stream)) }
    }

    unsafe fn destroy_graph(&self, graph: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { call!(self.api, executable_destroy(graph)) };
    }
}
