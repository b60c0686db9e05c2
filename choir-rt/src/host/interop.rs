//! Raw handles in and out, for other libraries on the same device.

use super::backend::{Access, Handle, Mode};
use super::destination::Destination;
use super::{Device, Event, Queue, Result, Stream, View};
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;

impl Device {
    /// The primary `CUcontext`, on CUDA. It stays valid for the life of the process.
    pub fn raw_context(&self) -> Option<NonNull<c_void>> {
        NonNull::new(self.engine().driver.raw_context().0)
    }

    /// The `CUstream` or `hipStream_t` of the device's own stream. It is null on the CPU.
    pub fn raw_stream(&self) -> *mut c_void {
        self.destination().stream.handle.0
    }

    /// Makes this the calling thread's current GPU, as calls to the driver or to the vendor's libraries need.
    ///
    /// Any of choir's calls on a GPU may do the same, and leave it so.
    pub fn make_current(&self) -> Result<()> {
        self.engine().enter().map(drop).map_err(|error| error.during("set the current device", self.engine()))
    }

    /// The address of a function in the GPU's driver library, by its exported name, such as `cuMemAlloc_v2`.
    pub fn driver_symbol(&self, name: &str) -> Option<NonNull<c_void>> {
        self.engine().driver.symbol(name).and_then(NonNull::new)
    }
}

impl Stream {
    /// The `CUstream` or `hipStream_t`. It is null on the CPU.
    pub fn as_raw(&self) -> *mut c_void {
        self.destination().stream.handle.0
    }

    /// Takes in another library's stream. `owner` is whatever keeps it alive, or `()`, and is dropped with the result.
    ///
    /// # Safety
    /// `stream` is a `CUstream` of the device's primary context or a `hipStream_t` of the device, and stays valid
    /// until `owner` is dropped. It is not the per-thread default stream, and is not being captured.
    pub unsafe fn from_raw(device: &Device, stream: *mut c_void, owner: impl Send + Sync + 'static) -> Result<Self> {
        Self::open(device, Some((Handle(stream), Box::new(owner))))
    }
}

impl Event {
    /// The `CUevent` or `hipEvent_t`. It is null on the CPU.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle().0
    }
}

/// A view that another library is using in one stream, from [`View::lend`] or [`View::lend_mut`].
///
/// Drop it once that library's work is in the stream. choir then orders later uses, and the release of the memory,
/// after that work. If a panic has spoiled a view on loan, the views that are lent for writing in the same stream at
/// the same time fail too.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// # fn foreign_library(_address: u64, _stream: *mut std::ffi::c_void) {}
/// let mut values = dev.zeros::<f32>(8)?;
/// let loan = values.lend_mut(&dev)?;
/// foreign_library(loan.address(), loan.stream());
/// drop(loan);
/// values.to_vec()?; // It waits for that library's work.
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[must_use = "the loan ends when this is dropped"]
pub struct Loan<'a> {
    on: Destination<'a>,
    /// `None` if the view has no bytes.
    access: Option<Access>,
    writes: bool,
    address: u64,
    view: PhantomData<&'a mut ()>,
}

impl<T> View<T> {
    /// Lends the elements to another library, for reading in the stream of `on`, after the work that writes them.
    ///
    /// A graph that has this buffer must not be replayed during the loan. It fails while a graph is recorded.
    pub fn lend<'a>(&'a self, on: &'a impl Queue) -> Result<Loan<'a>> {
        Loan::new(self, on.destination(), false)
    }

    /// As [`View::lend`], for writing, and after all work that uses the elements.
    pub fn lend_mut<'a>(&'a mut self, on: &'a impl Queue) -> Result<Loan<'a>> {
        Loan::new(self, on.destination(), true)
    }
}

impl<'a> Loan<'a> {
    fn new<T>(view: &'a View<T>, on: Destination<'a>, writes: bool) -> Result<Self> {
        let engine = on.device.engine();
        let mode = if writes { Mode::Update } else { Mode::Read };
        let access = view.region().map(|region| Access { span: region.span, mode });
        let begin = || {
            on.expect_unrecorded("another library's work")?;
            view.allocation().expect_on(engine, "it")?;
            on.bypass(view.allocation(), writes);
            access.map_or(Ok(()), |access| engine.begin_loan(on.stream, access))
        };
        begin().map_err(|error| on.failed("lend a view", error))?;
        Ok(Self { on, access, writes, address: view.addr(), view: PhantomData })
    }

    /// The device's address of the first element.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The `CUstream` or `hipStream_t` that the work must go in.
    pub fn stream(&self) -> *mut c_void {
        self.on.stream.handle.0
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if let Some(access) = self.access {
            self.on.device.engine().end_loan(self.on.stream, access);
        }
    }
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").field("address", &self.address).field("writes", &self.writes).finish_non_exhaustive()
    }
}
