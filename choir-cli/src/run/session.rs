//! The state behind the `mgpu` functions: one device, a program's kernels, its memory, and launches not yet run.
//!
//! A launch is only queued. The next call that waits for anything runs all that are queued, each stream's on a thread
//! of its own, so kernels on different streams run at the same time on every device, the CPU included.

use crate::failure::{Failure, Result, failure};
use choir_abi::Site;
use choir_abi::mlir::Type;
use choir_mlir::Program;
use choir_rt::__private::raw::{self, RawMemory};
use choir_rt::__private::{Arg, Config, Image, launch};
use choir_rt::{Device, Queue};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

static SESSION: OnceLock<Session> = OnceLock::new();

pub struct Session {
    pub device: Device,
    /// By the names of the `gpu.module` and of the kernel.
    pub modules: HashMap<String, HashMap<String, Function>>,
    pub sites: Vec<Site>,
    queued: Mutex<BTreeMap<usize, Vec<QueuedLaunch>>>,
    allocations: Mutex<HashMap<u64, RawMemory>>,
    /// For each registered range of the host's, by its start: its length and the device's address for it.
    registered: Mutex<BTreeMap<u64, (u64, u64)>>,
    /// When each recorded event happened. One that follows queued launches has no time yet.
    events: Mutex<HashMap<usize, Option<Instant>>>,
}

pub struct Function {
    image: &'static Image,
    pub params: Vec<Type>,
}

pub enum Argument {
    Value(Vec<u8>),
    MemRef(u64, Vec<u64>),
}

pub struct QueuedLaunch {
    pub function: &'static Function,
    pub config: Config,
    pub arguments: Vec<Argument>,
}

/// The C functions have no way to return an error, so one ends the program.
pub fn or_exit<T>(work: impl FnOnce(&'static Session) -> Result<T>) -> T {
    work(Session::get()).unwrap_or_else(|failure| {
        flush_c_output();
        failure.report();
        // SAFETY: it only ends the process. `exit` would run destructors that wait for the program's other threads.
        unsafe { libc::_exit(1) }
    })
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    pub fn start(device: Device, program: &Program, images: Vec<&'static Image>) -> &'static Self {
        let mut modules: HashMap<_, HashMap<_, _>> = HashMap::new();
        for (kernel, image) in program.kernels.iter().zip(images) {
            let function = Function { image, params: kernel.params.clone() };
            modules.entry(kernel.module.clone()).or_default().insert(kernel.symbol.clone(), function);
        }
        let (queued, allocations, registered, events) = Default::default();
        let sites = program.sites.clone();
        SESSION.get_or_init(|| Self { device, modules, sites, queued, allocations, registered, events })
    }

    pub fn get() -> &'static Self {
        SESSION.get().expect("a program runs only after its session has started")
    }

    pub fn queue(&self, stream: usize, launch: QueuedLaunch) {
        lock(&self.queued).entry(stream).or_default().push(launch);
    }

    pub fn finish_launches(&self) -> Result<()> {
        // The lock is held to the end, as another thread of the program may be about to wait for these launches.
        let mut queued = lock(&self.queued);
        let mut queues = std::mem::take(&mut *queued).into_values();
        flush_c_output();
        let Some(first) = queues.next() else { return Ok(()) };
        let others = queues.map(|launches| Ok((self.device.stream()?, launches))).collect::<Result<Vec<_>>>()?;
        // On the CPU a launch on untracked memory returns only when it has ended, so each stream needs a thread.
        std::thread::scope(|scope| -> Result<()> {
            let threads: Vec<_> =
                others.iter().map(|(stream, launches)| scope.spawn(move || submit(stream, launches))).collect();
            submit(&self.device, &first)?;
            threads.into_iter().try_for_each(|thread| Ok(thread.join().map_err(|_| Failure::REPORTED)??))
        })?;
        // Nothing waits before all is submitted: a driver may hold back other calls while one waits.
        others.iter().try_for_each(|(stream, _)| stream.synchronize())?;
        self.device.synchronize()?;
        lock(&self.events).values_mut().for_each(|time| _ = time.get_or_insert_with(Instant::now));
        Ok(())
    }

    pub fn record(&self, event: usize) {
        let time = lock(&self.queued).is_empty().then(Instant::now);
        lock(&self.events).insert(event, time);
    }

    pub fn forget(&self, event: usize) {
        lock(&self.events).remove(&event);
    }

    pub fn elapsed(&self, start: usize, end: usize) -> Result<Duration> {
        self.finish_launches()?;
        let time = |event| lock(&self.events).get(&event).copied().flatten();
        let times = time(start).zip(time(end)).ok_or_else(|| failure!("an event is timed before it is recorded"));
        times.map(|(start, end)| end - start)
    }

    pub fn allocate(&self, bytes: usize, host_shared: bool) -> Result<u64> {
        let memory = if host_shared { RawMemory::host_shared } else { RawMemory::new }(&self.device, bytes)?;
        let address = if host_shared { memory.host() as u64 } else { memory.address() };
        if address != memory.address() {
            lock(&self.registered).insert(address, (bytes as u64, memory.address()));
        }
        lock(&self.allocations).insert(address, memory);
        Ok(address)
    }

    pub fn free(&self, address: u64) -> Result<()> {
        self.finish_launches()?;
        lock(&self.registered).remove(&address);
        let unknown = || failure!("`gpu.dealloc` was given memory that is not from `gpu.alloc`, or is free");
        lock(&self.allocations).remove(&address).map(drop).ok_or_else(unknown)
    }

    /// # Safety
    /// The range is the program's, and stays allocated for as long as kernels use it.
    pub unsafe fn register(&self, start: u64, bytes: u64) -> Result<()> {
        // An old entry at this address is of the same memory, or of memory that the program has since freed.
        // SAFETY: the caller's promise.
        unsafe { self.unregister(start) }?;
        if bytes > 0 {
            // SAFETY: the caller's promise.
            let address = unsafe { raw::register(&self.device, start as *mut u8, bytes as usize) }?;
            lock(&self.registered).insert(start, (bytes, address));
        }
        Ok(())
    }

    /// # Safety
    /// No later launch uses the range.
    pub unsafe fn unregister(&self, start: u64) -> Result<()> {
        self.finish_launches()?;
        // SAFETY: it was registered, and the launches have ended.
        let unregister = |_| unsafe { raw::unregister(&self.device, start as *mut u8) };
        Ok(lock(&self.registered).remove(&start).map_or(Ok(()), unregister)?)
    }

    /// The address by which the device knows `address`. They differ only for registered memory, on some drivers.
    pub fn on_device(&self, address: u64) -> u64 {
        let registered = lock(&self.registered);
        let range = registered.range(..=address).next_back().filter(|(start, (bytes, _))| address - *start < *bytes);
        range.map_or(address, |(start, (_, mapped))| mapped + (address - start))
    }
}

fn submit(on: impl Queue, launches: &[QueuedLaunch]) -> choir_rt::Result<()> {
    launches.iter().try_for_each(|QueuedLaunch { function, config, arguments }| {
        let args = arguments.iter().map(|argument| match argument {
            Argument::Value(bytes) => Arg::value(&bytes[..]),
            Argument::MemRef(address, words) => Arg::address(*address).with_words(words),
        });
        // SAFETY: the verifier has matched the arguments to the kernel, and the program answers for its memory.
        unsafe { launch(&on, function.image, config, &args.collect::<Vec<_>>()) }
    })
}

/// The program prints through C's buffers and kernels through Rust's, and the order must be kept.
pub fn flush_c_output() {
    // SAFETY: a null stream stands for every open one.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
