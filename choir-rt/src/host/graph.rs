//! Work that is recorded once and replayed many times.

use super::backend::{Access, Command, Driver, Handle, Memory, MemoryKind, Pointer};
use super::destination::Destination;
use super::engine::{Dataflow, Effect, GraphStep, OpenStream};
use super::recording::RecordedWork;
use super::{Device, Error, Queue, Recorder, Result, View, lock, transfer};
use crate::kernel::DeviceCopy;
use choir_abi::Fault;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// The addresses of fault records are fixed in a driver's graph, and each replay in flight needs its own. So a graph
/// that can panic is instantiated up to this many times, and a replay beyond that waits for the oldest.
const MOST_INSTANCES: usize = 8;

/// Recorded work, from [`Device::record`]. A replay costs the host about as much as one launch.
///
/// A graph keeps its buffers' memory alive and borrows none of it, so they can be read, written and dropped between
/// replays. Arguments that were passed by value are fixed. Dropping a graph waits for its replays.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut state = dev.zeros::<u32>(2)?;
/// let reset = dev.record(|graph| graph.fill(&mut state, 7))?;
/// reset.replay(&dev)?;
/// assert_eq!(state.to_vec()?, [7, 7]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct Graph {
    work: RecordedWork,
    /// Each block that the graph uses, and whether it writes there.
    blocks: BTreeMap<usize, bool>,
    /// How many of its launches can panic.
    fallible: usize,
    /// If not, the commands are submitted one by one, as those that print or are timed must be.
    is_instantiated: bool,
    last_kernel: Option<&'static str>,
    replays: Mutex<Replays>,
    device: Device,
}

#[derive(Default)]
struct Replays {
    /// The least recently replayed comes first.
    instances: VecDeque<GraphInstance>,
    count: usize,
}

struct GraphInstance {
    /// `None` if the driver is too old for graphs. Then the commands are enqueued one by one.
    executable: Option<Handle>,
    /// A fault record for each launch that can panic.
    records: Memory,
    steps: Arc<[GraphStep]>,
    /// For each stream that has replayed it, the number of the last replay.
    replayed: Vec<(usize, u64)>,
}

impl Device {
    /// Records the work of `record` as a graph, without running it.
    ///
    /// The launches, copies, fills and replays that the closure gives to this device are all recorded, whether they go
    /// through the [`Recorder`], a stream, a view's methods or another handle. If it makes a buffer that the graph
    /// writes, each replay starts from that buffer's first value.
    ///
    /// It fails if the closure tries what no replay could repeat: a read by the host, an event, a loan, a collective
    /// call, or work on another device. Other threads' work runs at once, unless it is given the recorder, and `record`
    /// fails if that work conflicts with the graph's.
    ///
    /// ```
    /// # let dev = choir_rt::Device::open("cpu")?;
    /// let (mut x, mut y) = (dev.zeros::<u32>(2)?, dev.zeros(2)?);
    /// let graph = dev.record(|recorder| recorder.copy(&x, &mut y))?;
    /// x.copy_from(&[3, 4])?;
    /// graph.replay(&dev)?;
    /// assert_eq!(y.to_vec()?, [3, 4]);
    /// # Ok::<(), choir_rt::Error>(())
    /// ```
    pub fn record(&self, record: impl FnOnce(&Recorder) -> Result<()>) -> Result<Graph> {
        let work = Recorder::collect(self, record)?.finish();
        let graph = work.and_then(|work| Graph::new(self.clone(), work));
        graph.map_err(|error| error.during("record a graph", self.engine()))
    }
}

impl Recorder {
    /// Records a [`Stream::copy`](crate::Stream::copy).
    pub fn copy<T: DeviceCopy>(&self, source: &View<T>, target: &mut View<T>) -> Result<()> {
        let on = self.destination();
        transfer::copy(on, source, target).map_err(|error| on.failed("record a copy", error))
    }

    /// Records a [`View::fill`].
    pub fn fill<T: DeviceCopy>(&self, target: &mut View<T>, value: T) -> Result<()> {
        let on = self.destination();
        transfer::fill(on, target, value).map_err(|error| on.failed("record a fill", error))
    }
}

impl Graph {
    fn new(device: Device, work: RecordedWork) -> Result<Self> {
        let blocks = work.blocks();
        let fallible = work.commands.iter().filter(|command| command.can_panic()).count();
        let last_kernel = work.commands.iter().rev().find_map(Command::kernel).map(|last| &*last.kernel.name);
        let prints = work.commands.iter().any(Command::prints);
        let goes_one_by_one = prints || device.engine().is_profiled();
        let is_instantiated = device.engine().is_asynchronous && !work.commands.is_empty() && !goes_one_by_one;
        let graph = Self { work, blocks, fallible, is_instantiated, last_kernel, replays: Mutex::default(), device };
        let driver = graph.device.engine().enter()?;
        if is_instantiated {
            lock(&graph.replays).instances.push_back(graph.instantiate(driver)?);
        }
        Ok(graph)
    }

    /// The number of launches, copies and fills that a replay runs.
    pub fn len(&self) -> usize {
        self.work.commands.len()
    }

    /// Whether nothing was recorded.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Runs the recorded work in order, asynchronously. While a graph is recorded, it adds the work to that graph.
    ///
    /// A panic is reported as it would be if the kernel had been launched directly.
    pub fn replay(&self, on: impl Queue) -> Result<()> {
        let on = on.destination();
        self.replay_on(on).map_err(|error| on.failed("replay a graph", error))
    }

    fn replay_on(&self, on: Destination<'_>) -> Result<()> {
        if *on.device != self.device {
            return Err(Error::invalid(format_args!("it was recorded for another device, {}", self.device.name())));
        }
        if let Some(recorder) = on.recorder_for_work()? {
            recorder.push(self.work.commands.iter().cloned(), self.work.allocations());
            return Ok(());
        }
        // Its buffers are not noted: a program may well go on replaying one graph while it records a similar one.
        on.device.bypassed().note();
        let engine = self.device.engine();
        let driver = engine.enter()?;
        if self.is_instantiated {
            return self.launch_instance(driver, on.stream);
        }
        let _alone = engine.replays.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the graph keeps the memory, and every other user of it holds the lock for reading.
        let submit = || self.work.commands.iter().try_for_each(|command| unsafe { engine.submit(on.stream, command) });
        engine.timed_replay(on.stream, self.len(), submit)
    }

    fn launch_instance(&self, driver: &dyn Driver, stream: OpenStream) -> Result<()> {
        let engine = self.device.engine();
        let mut replays = lock(&self.replays);
        let Replays { instances, count } = &mut *replays;
        if self.fallible > 0 {
            let state = engine.lock();
            let busy = instances[0].replayed.iter().any(|&(index, number)| !state.is_complete(index, number));
            drop(state);
            if busy && instances.len() < MOST_INSTANCES {
                instances.push_front(self.instantiate(driver)?);
            } else if busy {
                instances[0].replayed.iter().try_for_each(|&(index, number)| engine.wait(index, number))?;
            }
        }

        let instance = &mut instances[0];
        let _alone = engine.replays.write().unwrap_or_else(PoisonError::into_inner);
        let mut submission = engine.begin(driver, stream)?;
        self.blocks.iter().try_for_each(|(&block, &writes)| submission.access(block, writes))?;
        instance.replayed.retain(|&(index, _)| index != stream.index);
        instance.replayed.push((stream.index, submission.number));
        // SAFETY: the stream is now ordered, the graph keeps the memory, and no other replay has the records.
        let enqueued = unsafe {
            let issue = |(command, fault)| driver.issue(command, stream.handle, fault);
            match instance.executable {
                Some(executable) => driver.launch_graph(executable, stream.handle),
                None => self.commands(instance.records).try_for_each(issue),
            }
        };
        // If only some commands went in, their records must still be read and cleared.
        if enqueued.is_ok() || instance.executable.is_none() {
            submission.log(Effect::Replayed(Arc::clone(&instance.steps)), &[]);
        }
        self.last_kernel.into_iter().for_each(|name| submission.ran(name));
        *count += 1;
        // The host can then wait for half of the replays while the GPU runs the rest.
        submission.wants_mark |= instances.len() == MOST_INSTANCES && count.is_multiple_of(MOST_INSTANCES / 2);
        submission.finish();
        instances.rotate_left(1);
        enqueued
    }

    /// Each command, with its fault record among `records`.
    fn commands(&self, records: Memory) -> impl Iterator<Item = (&Command<'static>, Pointer)> {
        self.work.commands.iter().scan(0, move |next, command| {
            let offset = if command.can_panic() { std::mem::replace(next, *next + size_of::<Fault>()) } else { 0 };
            Some((command, records.start.plus(offset)))
        })
    }

    fn instantiate(&self, driver: &dyn Driver) -> Result<GraphInstance> {
        let records = driver.allocate(MemoryKind::Pinned, self.fallible.max(1) * size_of::<Fault>())?;
        // SAFETY: the memory is new.
        unsafe { records.start.host().write_bytes(0, records.bytes) };
        let commands: Vec<_> = self.commands(records).collect();
        // SAFETY: no graph has the records if it could not be built.
        let executable = driver.create_graph(&commands).inspect_err(|_| unsafe { driver.free(records) })?;
        let step = |(command, fault): (&Command<'_>, Pointer)| GraphStep {
            dataflow: Dataflow::of(command, fault),
            accesses: command.with_accesses(<[Access]>::to_vec).into(),
        };
        let steps = commands.into_iter().map(step).collect();
        Ok(GraphInstance { executable, records, steps, replayed: Vec::with_capacity(4) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let engine = self.device.engine();
        let Ok(driver) = engine.enter() else { return };
        for instance in lock(&self.replays).instances.drain(..) {
            // If the wait fails, the device and the streams' logs may still use the records, so they must stay.
            if instance.replayed.iter().all(|&(index, number)| engine.wait_in_drop(index, number).is_ok()) {
                // SAFETY: every replay is complete, and its effects have been played back.
                unsafe {
                    instance.executable.into_iter().for_each(|executable| driver.destroy_graph(executable));
                    driver.free(instance.records);
                }
            }
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device.name()).field("len", &self.len()).finish_non_exhaustive()
    }
}
