//! Which bytes a panicked kernel has spoiled.
//!
//! Whether a launch panicked is known only when it is over. So each lane logs what its operations do to memory, and
//! the log is played back as they complete: in stream order, and after whatever they waited for in other streams.

use super::{Engine, Port, State};
use crate::host::image::{Loaded, Program};
use crate::host::{Error, ErrorKind, Result};
use choir_abi::Fault;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Some bytes of one block of memory, never none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub block: usize,
    pub start: usize,
    pub end: usize,
}

/// The host's address of a launch's fault record. It stays valid until the effect that holds it is played back.
#[derive(Clone, Copy)]
pub(crate) struct Record(pub *mut Fault);

// SAFETY: the host touches a record only under the engine's lock, and after its launch is over.
unsafe impl Send for Record {}
// SAFETY: as for `Send`.
unsafe impl Sync for Record {}

pub(crate) enum Effect {
    /// The operation waited for one of another lane.
    After {
        lane: usize,
        number: u64,
    },
    /// A kernel that can panic ran, and could write these bytes.
    Ran(Record, &'static Loaded, Option<Span>),
    /// That kernel could write these too.
    Wrote(Span),
    /// A kernel had these bytes as an `Out`. It may have read them first, so this mends them only for a user who had
    /// already heard of the panic.
    Rewrote(Span),
    Overwrote(Span),
    Copied {
        from: Span,
        to: Span,
    },
    /// All the effects of a graph.
    Replayed(Arc<[Effect]>),
}

pub(super) struct Entry {
    pub number: u64,
    /// [`Panics::reports`] when the operation was issued.
    pub reports: u64,
    pub effect: Effect,
}

pub(crate) struct Panic {
    error: Error,
    port: Port,
    /// The first report that told of it.
    reported: AtomicU64,
}

/// Bytes that a panic has spoiled.
#[derive(Clone)]
pub(crate) struct Taint {
    start: usize,
    end: usize,
    panic: Arc<Panic>,
}

#[derive(Default)]
pub(super) struct Panics {
    unreported: Vec<Arc<Panic>>,
    /// How many times the user has been told of a panic.
    pub reports: u64,
}

impl Panics {
    pub fn forget(&mut self, session: u64) {
        self.unreported.retain(|panic| panic.port.session != session);
    }

    fn report(&mut self, panic: &Panic) -> Error {
        self.reports += 1;
        panic.reported.fetch_min(self.reports, Ordering::Relaxed);
        panic.error.clone()
    }
}

impl Engine {
    /// Fails if the chosen streams have had a panic that no call has reported yet.
    pub fn report_panics(&self, chosen: impl Fn(&Port) -> bool) -> Result<()> {
        let panics = &mut self.lock().panics;
        let found: Vec<_> = panics.unreported.extract_if(.., |panic| chosen(&panic.port)).collect();
        let errors: Vec<_> = found.iter().map(|panic| panics.report(panic)).collect();
        match errors.as_slice() {
            [] => Ok(()),
            [only] => Err(only.clone()),
            [first, others @ ..] => Err(first.clone().and(format_args!("{} more launch(es) panicked", others.len()))),
        }
    }
}

impl State {
    /// Plays back the effects of the lane's operations up to `number`.
    pub(super) fn replay_log(&mut self, lane: usize, number: u64) {
        let mut panic = None;
        while let Some(entry) = self.lanes[lane].log.pop_front_if(|entry| entry.number <= number) {
            self.apply(lane, &entry.effect, entry.reports, &mut panic);
        }
    }

    /// `panic` is that of the last [`Effect::Ran`].
    #[inline]
    pub(super) fn apply(&mut self, lane: usize, effect: &Effect, reports: u64, panic: &mut Option<Arc<Panic>>) {
        match *effect {
            Effect::After { lane, number } => self.complete(lane, number),
            Effect::Ran(Record(record), kernel, written) => {
                // SAFETY: the record is valid, and its launch is over.
                *panic = unsafe { ((*record).site != 0).then(|| record.replace(Fault::default())) }
                    .map(|fault| self.note_panic(lane, kernel, &fault));
                if let (Some(panic), Some(span)) = (panic, written) {
                    self.spoil(span, panic);
                }
            }
            Effect::Wrote(span) => {
                if let Some(panic) = panic {
                    self.spoil(span, panic);
                }
            }
            Effect::Rewrote(span) => self.mend_where(span, |panic| panic.reported.load(Ordering::Relaxed) <= reports),
            Effect::Overwrote(span) => self.mend_where(span, |_| true),
            Effect::Copied { from, to } => {
                let taints = self.taints(from);
                self.set_taints(to, taints);
            }
            Effect::Replayed(ref effects) => effects.iter().for_each(|effect| self.apply(lane, effect, reports, panic)),
        }
    }

    #[cold]
    fn note_panic(&mut self, lane: usize, loaded: &Loaded, fault: &Fault) -> Arc<Panic> {
        let [block, thread] = [fault.block, fault.thread].map(|[x, y, z]| format!("({x}, {y}, {z})"));
        let unknown = || ("an unknown place".into(), "its fault record was overwritten".into());
        let (place, message) = fault.place_and_message(&loaded.kernel.sites).unwrap_or_else(unknown);
        let (name, device) = (&loaded.kernel.name, &loaded.engine.name);
        let own = match &loaded.program {
            Program::Ascend(model) => model.take_failure(fault),
            Program::Aie(design) => design.failures.take(fault),
            Program::Cpu(_) | Program::Gpu(_) => None,
        };
        let text = own.unwrap_or_else(|| {
            format!("kernel `{name}` panicked at {place}: {message} (thread {thread} of block {block} on {device})")
        });
        let port = self.lanes[lane].port;
        let panic = Arc::new(Panic { error: Error::new(ErrorKind::Panic, text), port, reported: u64::MAX.into() });
        if self.sessions.contains(&port.session) {
            self.panics.unreported.push(Arc::clone(&panic));
        }
        panic
    }

    #[cold]
    fn spoil(&mut self, span: Span, panic: &Arc<Panic>) {
        let taints = &mut self.blocks[span.block].taints;
        // The first panic is the one to tell of, so a loop of failing launches adds nothing.
        let unreported = |taint: &Taint| taint.panic.reported.load(Ordering::Relaxed) == u64::MAX;
        if !taints.iter().any(|taint| taint.start <= span.start && span.end <= taint.end && unreported(taint)) {
            self.mend_where(span, |old| old.reported.load(Ordering::Relaxed) != u64::MAX);
            self.blocks[span.block].taints.push(Taint { start: span.start, end: span.end, panic: Arc::clone(panic) });
        }
    }

    /// Cuts `span` out of the taints whose panic is `chosen`.
    #[inline]
    fn mend_where(&mut self, span: Span, chosen: impl Fn(&Panic) -> bool) {
        let taints = &mut self.blocks[span.block].taints;
        if taints.is_empty() {
            return;
        }
        for taint in std::mem::take(taints) {
            if taint.end <= span.start || span.end <= taint.start || !chosen(&taint.panic) {
                taints.push(taint);
                continue;
            }
            let sides = [Taint { end: span.start, ..taint.clone() }, Taint { start: span.end, ..taint }];
            taints.extend(sides.into_iter().filter(|side| side.start < side.end));
        }
    }

    /// The taints within `span`, counted from its start.
    pub fn taints(&self, span: Span) -> Vec<Taint> {
        let within = |taint: &Taint| {
            let (start, end) = (taint.start.max(span.start), taint.end.min(span.end));
            let panic = &taint.panic;
            (start < end).then(|| Taint { start: start - span.start, end: end - span.start, panic: Arc::clone(panic) })
        };
        self.blocks[span.block].taints.iter().filter_map(within).collect()
    }

    /// Replaces the taints within `span` by ones that are counted from its start.
    pub fn set_taints(&mut self, span: Span, taints: Vec<Taint>) {
        self.mend_where(span, |_| true);
        let moved = |taint: Taint| Taint { start: taint.start + span.start, end: taint.end + span.start, ..taint };
        self.blocks[span.block].taints.extend(taints.into_iter().map(moved));
    }

    /// Fails if a panic has spoiled any of these bytes. The work that wrote them must be complete.
    pub fn check(&mut self, span: Span) -> Result<()> {
        let Some(taint) = self.taints(span).into_iter().next() else { return Ok(()) };
        let error = self.panics.report(&taint.panic);
        self.panics.unreported.retain(|panic| panic.reported.load(Ordering::Relaxed) == u64::MAX);
        Err(error)
    }
}
