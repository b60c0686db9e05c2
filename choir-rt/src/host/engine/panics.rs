//! Kernels' panics, and which of them the user has yet to hear of.

use super::{Engine, EngineState, OpenStream};
use crate::host::backend::{LoadedKernel, Span};
use crate::host::{Error, ErrorKind, Result};
use choir_abi::Fault;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Past this many unreported panics, a stream's latest stands for its last few, so that a failing loop takes no memory.
const MOST_UNREPORTED: usize = 64;

/// One panic. A clone is the same panic, and equal to no other.
#[derive(Clone)]
pub(crate) struct Cause(Arc<Panic>);

struct Panic {
    error: Error,
    reported: AtomicBool,
}

impl Cause {
    pub fn new(error: Error) -> Self {
        Self(Arc::new(Panic { error, reported: false.into() }))
    }

    pub(super) fn is_reported(&self) -> bool {
        self.0.reported.load(Ordering::Relaxed)
    }

    /// The error, which `synchronize` then no longer owes to the user.
    pub fn report(&self) -> Error {
        self.0.reported.store(true, Ordering::Relaxed);
        self.0.error.clone()
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Cause {}

/// A panic that `synchronize` must report, unless a read does so first.
#[derive(Clone)]
pub(super) struct Pending {
    cause: Cause,
    pub stream: OpenStream,
    /// The earlier ones that it stands for.
    earlier: usize,
}

impl Pending {
    fn unreported(&self) -> usize {
        self.earlier + usize::from(!self.cause.is_reported())
    }
}

impl Engine {
    /// Fails if the chosen streams have had a panic that no call has reported yet.
    pub fn report_panics(&self, chosen: impl Fn(&OpenStream) -> bool) -> Result<()> {
        let found = self.lock().panics.extract_if(.., |panic| chosen(&panic.stream)).collect();
        report(found)
    }

    /// [`Self::report_panics`] for the panics so far, as a call that may never be made. Until then they stay unreported.
    pub fn report_panics_later<F: Fn(&OpenStream) -> bool>(
        &'static self,
        chosen: F,
    ) -> impl FnOnce() -> Result<()> + use<F> {
        let found: Vec<_> = self.lock().panics.iter().filter(|panic| chosen(&panic.stream)).cloned().collect();
        move || {
            if !found.is_empty() {
                self.lock().panics.retain(|panic| found.iter().all(|own| own.cause != panic.cause));
            }
            report(found)
        }
    }

    /// Fails if a panic has spoiled any of these bytes. The work that wrote them must be complete.
    pub fn check(&self, span: Span) -> Result<()> {
        self.lock().spoiled.cause(span).map_or(Ok(()), |cause| Err(cause.report()))
    }
}

impl EngineState {
    #[cold]
    pub(super) fn note_panic(&mut self, index: usize, loaded: &LoadedKernel, fault: &Fault) -> Cause {
        self.note_failure(index, Error::new(ErrorKind::Panic, describe(loaded, fault)))
    }

    /// Keeps the error for the stream's next `synchronize`.
    pub(super) fn note_failure(&mut self, index: usize, error: Error) -> Cause {
        let cause = Cause::new(error);
        let stream = self.streams[index].owner;
        if self.sessions.contains(&stream.session) {
            self.panics.retain(|panic| panic.unreported() > 0);
            let is_full = self.panics.len() >= MOST_UNREPORTED;
            let is_alike = |panic: &Pending| panic.stream.index == index && panic.stream.session == stream.session;
            let replaced = self.panics.iter().rposition(is_alike).filter(|_| is_full);
            let earlier = replaced.map_or(0, |at| self.panics.remove(at).unreported());
            self.panics.push(Pending { cause: cause.clone(), stream, earlier });
        }
        cause
    }
}

fn report(mut found: Vec<Pending>) -> Result<()> {
    found.retain(|panic| panic.unreported() > 0);
    let count: usize = found.iter().map(Pending::unreported).sum();
    let errors: Vec<_> = found.iter().map(|panic| panic.cause.report()).collect();
    match errors.into_iter().next() {
        None => Ok(()),
        Some(first) if count > 1 => Err(first.and(format_args!("{} more launch(es) panicked", count - 1))),
        Some(only) => Err(only),
    }
}

fn describe(loaded: &LoadedKernel, fault: &Fault) -> String {
    loaded.failures.take(fault).unwrap_or_else(|| {
        let [block, thread] = [fault.block, fault.thread].map(|[x, y, z]| format!("({x}, {y}, {z})"));
        let unknown = || ("an unknown place".into(), "its fault record was overwritten".into());
        let (place, message) = fault.place_and_message(&loaded.kernel.sites).unwrap_or_else(unknown);
        let name = &loaded.kernel.name;
        let device = loaded.device_name;
        format!("kernel `{name}` panicked at {place}: {message} (thread {thread} of block {block} on {device})")
    })
}
