//! Joining a job, and what all of its ranks do together.

use super::failures::SpoiledHeaps;
use super::link::{Call, Joined, Link, Window};
use super::reduce::Reducer;
use super::{Number, Reduction};
use crate::DeviceCopy;
use crate::host::allocation::bytes_for;
use crate::host::engine::Cause;
use crate::host::{Buffer, Device, Error, ErrorKind, Result, View, launcher, lock};
use bytemuck::{Pod, cast_slice_mut};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// One rank's handle on its job. A clone is the same handle, and the rank leaves with its last handle or buffer.
///
/// A *collective* call is one that every rank must make, in the same order and with the same sizes. If they do not,
/// it fails on all of them. If a rank dies, leaves, or is more than `CHOIR_RANK_TIMEOUT` seconds late (60 unless set),
/// the call fails with [`ErrorKind::Rank`] and names it, and so does every later one.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let world = choir_rt::ranks::World::join(&dev, 1 << 20)?;
/// let mut ranks = dev.zeros(world.size())?;
/// world.all_gather(&dev.upload(&[world.rank()])?, &mut ranks)?;
/// assert_eq!(ranks.to_vec()?, Vec::from_iter(0..world.size()));
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone)]
pub struct World(pub(super) Arc<Member>);

pub(super) struct Member {
    rank: usize,
    pub bases: Vec<Option<u64>>,
    pub heap_bytes: usize,
    /// The start and the end of each live buffer in the heap.
    pub used: Mutex<BTreeMap<usize, usize>>,
    /// The link, and the failure that has ended its use.
    pub connection: Mutex<(Box<dyn Link>, Option<Error>)>,
    pub failures: Mutex<SpoiledHeaps>,
    device: Device,
}

impl World {
    /// Joins this process's job, with a symmetric heap of `heap_bytes` on `device`. It is collective.
    ///
    /// The job is the one that `RANK` and `WORLD_SIZE` describe, or else that of `mpiexec` or `srun`, which needs the
    /// `mpi` feature. A process that no launcher started is a world of one.
    pub fn join(device: &Device, heap_bytes: usize) -> Result<Self> {
        let failed = |error: Error| error.during("join the other ranks", device.engine());
        let Joined { rank, bases, link } = connect(device, heap_bytes).map_err(failed)?;
        let (used, connection) = (Mutex::default(), Mutex::new((link, None)));
        Ok(Self(Arc::new(Member {
            rank,
            bases,
            heap_bytes,
            used,
            connection,
            failures: Mutex::default(),
            device: device.clone(),
        })))
    }

    /// This process's number, below [`World::size`].
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.bases.len()
    }

    /// The device that holds this rank's heap.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Waits for all work on the device, and then for every rank to have done so. It is collective.
    ///
    /// Whatever any rank wrote before it, every rank can read after it. It fails on all ranks if a kernel has panicked
    /// on any, unless some call has reported that.
    pub fn barrier(&self) -> Result<()> {
        self.barrier_for(Call::bare(Call::BARRIER)).map_err(|error| self.failed("pass a barrier", error))
    }

    /// Fills `target` with every rank's `source`, in the order of the ranks. It is collective.
    pub fn all_gather<T: DeviceCopy + Pod>(&self, source: &View<T>, target: &mut View<T>) -> Result<()> {
        let (len, bytes, size) = (source.len(), source.bytes(), self.size());
        let mut gather = || {
            if len.checked_mul(size) != Some(target.len()) {
                let message = format_args!("the target has {} elements, and needs {size} times {len}", target.len());
                return Err(Error::invalid(message));
            }
            let own = self.rank() * len..(self.rank() + 1) * len;
            target.slice_mut(own.clone())?.copy_from_view(source)?;
            let parts: Vec<_> = (0..size).map(|rank| rank * bytes..(rank + 1) * bytes).collect();
            let call = Call::on::<T>(Call::ALL_GATHER, len, 0);
            self.collective(call, target, own, |link, all| link.share(call, all, &parts))
        };
        gather().map_err(|error| self.failed("gather", error))
    }

    /// Replaces each element by the reduction of every rank's. It is collective, and all get the same bits.
    pub fn all_reduce<T: Number>(&self, reduction: Reduction, values: &mut View<T>) -> Result<()> {
        let reducer = Reducer::new::<T>(reduction);
        let call = Call::on::<T>(Call::ALL_REDUCE, values.len(), reducer.identity());
        let reduced =
            self.collective(call, values, 0..values.len(), |link, bytes| link.all_reduce(call, bytes, reducer));
        reduced.map_err(|error| self.failed("reduce", error))
    }

    /// The address of each rank's heap on this device, as `air.translate` takes them. It fails across machines.
    pub fn heap_bases(&self) -> Result<Buffer<usize>> {
        let bases = (0..self.size()).map(|rank| self.base(rank).map(|base| base as usize)).collect::<Result<Vec<_>>>();
        self.device().upload(&bases.map_err(|error| self.failed("list the heaps", error))?)
    }

    pub(super) fn check_rank(&self, rank: usize) -> Result<()> {
        if rank < self.size() {
            return Ok(());
        }
        Err(Error::invalid(format_args!("there is no rank {rank} in a world of {}", self.size())))
    }

    pub(super) fn base(&self, rank: usize) -> Result<u64> {
        self.check_rank(rank)?;
        self.0.bases[rank].ok_or_else(|| {
            let mend = "peer pointers cannot cross machines; copy the data with a put or a get";
            Error::unsupported(format_args!("the heap of rank {rank} is reached through MPI, and {mend}"))
        })
    }

    /// A barrier at which the ranks also compare their calls.
    pub(super) fn barrier_for(&self, call: Call) -> Result<()> {
        let engine = self.device().engine();
        self.device().destination().expect_unrecorded("a collective call")?;
        engine.drain_where(|_| true)?;
        // A rank that stayed away after a panic would meet the others' call with its next one.
        let own = match self.device().synchronize() {
            Err(error) if error.kind() != ErrorKind::Panic => return Err(error),
            own => own,
        };
        let spoiled = !engine.lock().spoiled.is_empty();
        self.linked(|link| lock(&self.0.failures).meet(link, call, self.rank(), own, spoiled))
    }

    /// As [`on_host`], for a collective call. If any rank's input is spoiled, it fails and spoils the view on all.
    fn collective<T: DeviceCopy + Pod>(
        &self,
        call: Call,
        view: &mut View<T>,
        input: Range<usize>,
        work: impl FnOnce(&mut dyn Link, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut has_met = false;
        let outcome = on_host(view, input, |bytes| {
            has_met = true;
            self.linked(|link| work(link, bytes))
        });
        let Some(panic) = outcome.as_ref().err().filter(|error| error.kind() == ErrorKind::Panic) else {
            return outcome;
        };
        if !has_met {
            // This always fails. The rank's own panic says more than that error does.
            let _ = self.linked(|link| link.meet(call.with(Call::SPOILED)));
        }
        if let Some(region) = view.region() {
            let engine = view.allocation().engine;
            let _replays = view.allocation().hold_replays();
            engine.wait_for_block(region.span.block, true)?;
            engine.lock().spoiled.spoil(region.span, Cause::new(panic.clone()));
        }
        outcome
    }

    pub(super) fn linked<R>(&self, work: impl FnOnce(&mut dyn Link) -> Result<R>) -> Result<R> {
        let (link, failure) = &mut *lock(&self.0.connection);
        failure.clone().map_or(Ok(()), Err)?;
        work(&mut **link).inspect_err(|error| *failure = (error.kind() == ErrorKind::Rank).then(|| error.clone()))
    }

    /// Calls `work` for a heap that is not mapped here.
    pub(super) fn remotely(&self, work: impl FnOnce(&mut dyn Window)) -> Result<()> {
        self.linked(|link| link.window().map(work).ok_or_else(|| Error::invalid("every heap is mapped here")))
    }

    #[cold]
    pub(super) fn failed(&self, operation: impl fmt::Display, error: Error) -> Error {
        error.during(operation, format_args!("rank {}", self.rank()))
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} on {}", self.rank(), self.size(), self.device().name())
    }
}

fn connect(device: &Device, heap_bytes: usize) -> Result<Joined> {
    let launcher = launcher::launcher()?;
    let timeout = launcher::timeout()?;
    bytes_for::<u8>(heap_bytes)?;
    #[cfg(all(target_os = "linux", not(choir_device)))]
    return super::links::join(launcher, device, heap_bytes, timeout);
    #[cfg(any(choir_device, not(target_os = "linux")))]
    {
        let _ = (launcher, device, timeout);
        Err(Error::unsupported("ranks need Linux, since they share memory by its file descriptors"))
    }
}

/// Lets `work` write all of the view's bytes, from the elements in `input`: in place on the CPU, and in a copy otherwise.
pub(super) fn on_host<T: DeviceCopy + Pod>(
    view: &mut View<T>,
    input: Range<usize>,
    work: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<()> {
    let engine = view.allocation().engine;
    let on = view.device().destination();
    on.expect_unrecorded("a collective call, or a transfer between machines")?;
    let Some(region) = view.region().filter(|region| region.start.is_on_host() && !engine.is_asynchronous) else {
        let mut values = vec![T::zeroed(); view.len()];
        view.slice(input.clone())?.copy_to(&mut values[input])?;
        return work(cast_slice_mut(&mut values)).and_then(|()| view.copy_from(&values));
    };
    on.bypass(view.allocation(), true);
    let _replays = view.allocation().hold_replays();
    engine.wait_for_block(region.span.block, true)?;
    view.slice(input)?.region().map_or(Ok(()), |input| engine.check(input.span))?;
    // SAFETY: the view is borrowed for writing, no work uses it, and any bytes are a valid `T`.
    work(unsafe { std::slice::from_raw_parts_mut(region.start.host(), region.bytes()) })?;
    engine.lock().spoiled.heal(region.span);
    Ok(())
}
