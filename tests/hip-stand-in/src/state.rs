//! The library's state, and the functions through which tests control it.

use crate::code_object::Kernel;
use crate::devices::DEVICES;
use crate::error::{Error, NO_DEVICE, Result};
use crate::graphs::Graph;
use crate::memory::{Allocation, Kind};
use crate::pointers::{Text, write_text};
use crate::streams::Work;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// No value is used twice.
pub type Handle = u64;

pub enum Object {
    Stream {
        captured: Option<Vec<Work>>,
    },
    Event {
        timed: bool,
        time: Option<Instant>,
    },
    Module(Vec<Handle>),
    Function(Kernel),
    Graph(Graph),
    Executable(Vec<Work>),
    /// A physical allocation, as the file that backs it.
    Shareable(std::fs::File),
}

#[derive(Default)]
pub struct State {
    /// Each with its device.
    pub objects: BTreeMap<Handle, (usize, Object)>,
    pub allocations: BTreeMap<usize, Allocation>,
    /// The length of each range of addresses from `hipMemAddressReserve`.
    pub reserved: BTreeMap<usize, usize>,
    /// The first device may touch the second's memory.
    pub peers: BTreeSet<(usize, usize)>,
    pub last_launch: String,
    last_handle: Handle,
    counts: BTreeMap<&'static str, u64>,
    /// The name of a call, how many of them until one fails, and its code.
    injection: Option<(String, u64, u32)>,
}

thread_local! {
    pub static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) };
}

fn injection_from_environment() -> Option<(String, u64, u32)> {
    let text = std::env::var("CHOIR_EMULATOR_FAIL").ok()?;
    let [name, nth, code] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    Some((name.into(), nth.parse().ok().filter(|&nth| nth > 0)?, code.parse().ok()?))
}

fn lock() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> =
        LazyLock::new(|| Mutex::new(State { injection: injection_from_environment(), ..State::default() }));
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn call(name: &'static str, body: impl FnOnce(&mut State) -> Result) -> u32 {
    let mut state = lock();
    match state.admit(name).and_then(|()| body(&mut state)) {
        Ok(()) => 0,
        Err(Error::Refusal(code)) => code,
        Err(Error::Violation(code, message)) => {
            eprintln!("choir-hip-stand-in: {name}: {message} ({code})");
            state.count("violations");
            if std::env::var_os("CHOIR_EMULATOR_STRICT").is_some_and(|mode| mode == "abort") {
                std::process::abort();
            }
            code
        }
    }
}

impl State {
    fn admit(&mut self, name: &'static str) -> Result {
        self.count(name);
        self.count("calls");
        if let Some((_, nth, _)) = self.injection.as_mut().filter(|(wanted, ..)| wanted == name || wanted == "*") {
            *nth -= 1;
        }
        if let Some((.., code)) = self.injection.take_if(|(_, nth, _)| *nth == 0) {
            self.count("injected");
            return Err(Error::Refusal(code));
        }
        if DEVICES.is_empty() && name != "hipDriverGetVersion" { Err(Error::Refusal(NO_DEVICE)) } else { Ok(()) }
    }

    fn count(&mut self, name: &'static str) {
        *self.counts.entry(name).or_default() += 1;
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        0x4000_0000_0000 + self.last_handle
    }

    /// Makes an object on the current device.
    pub fn create(&mut self, object: Object) -> Handle {
        let handle = self.new_handle();
        self.objects.insert(handle, (CURRENT_DEVICE.get(), object));
        handle
    }

    /// What `read` takes from an object, if it is of the right kind.
    pub fn find<'a, T>(&'a mut self, handle: Handle, read: impl FnOnce(&'a mut Object) -> Option<T>) -> Result<T> {
        let found = self.objects.get_mut(&handle).and_then(|(_, object)| read(object));
        let message = || format!("{handle:#x} is no live object of the right kind");
        found.ok_or_else(|| Error::Violation(crate::error::INVALID_HANDLE, message()))
    }

    pub fn require_current(&self, handle: Handle) -> Result {
        let (own, current) = (self.objects.get(&handle).map(|(device, _)| *device), CURRENT_DEVICE.get());
        require!(own.is_none_or(|own| own == current), INVALID_HANDLE, "{handle:#x} is not of the current device");
        Ok(())
    }

    pub fn destroy(&mut self, handle: Handle, is_right_kind: fn(&Object) -> bool) -> Result {
        self.find(handle, |object| is_right_kind(object).then_some(()))?;
        self.objects.remove(&handle);
        Ok(())
    }
}

/// Makes the `nth` next call of `name`, or of anything for `*`, give `code` and do nothing. An `nth` of 0 cancels.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_hip_fail(name: Text, nth: u64, code: u32) {
    lock().injection = (nth > 0).then(|| (name.get().into(), nth, code));
}

/// Copies a description of the latest launch, and returns its length.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_hip_last_launch(buffer: *mut u8, capacity: usize) -> usize {
    // SAFETY: the caller passed the buffer's size.
    unsafe { write_text(buffer, capacity, &lock().last_launch) }
}

/// A counter, or -1 if there is none of that name.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_hip_count(what: Text) -> i64 {
    let state = lock();
    let objects = |wanted: fn(&Object) -> bool| state.objects.values().filter(|(_, object)| wanted(object)).count();
    let on_device = || state.allocations.values().filter(|allocation| matches!(allocation.kind, Kind::Device(_)));
    let count = match what.get() {
        "allocations" => on_device().count(),
        "bytes" => on_device().map(|allocation| allocation.len).sum(),
        "pinned" => state.allocations.len() - on_device().count(),
        "streams" => objects(|object| matches!(object, Object::Stream { .. })),
        "events" => objects(|object| matches!(object, Object::Event { .. })),
        "modules" => objects(|object| matches!(object, Object::Module(_))),
        "graphs" => objects(|object| matches!(object, Object::Graph(_) | Object::Executable(_))),
        name if name.starts_with("hip") || matches!(name, "calls" | "violations" | "injected") => {
            state.counts.get(name).map_or(0, |&count| count as usize)
        }
        _ => return -1,
    };
    count as i64
}
