//! The driver's state, behind one lock.

mod capture;
mod graph;
mod module;
mod stream;

pub use capture::Capture;
pub use graph::{Graph, Node};
pub use module::{Function, Module, Variables};
pub use stream::{Event, Point, Stream, Work};

use crate::failure::{Failure, Result, violation};
use crate::memory::{Kind, Memory, Owner};
use crate::settings::{Injection, SETTINGS};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const MULTIPROCESSORS: u32 = 4;

/// Names any object. No value is used twice, so a stale handle is always caught.
pub type Handle = u64;

/// The live objects of one kind.
pub struct Table<T>(pub BTreeMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        let kind = || std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        self.0.get_mut(&handle).ok_or_else(|| violation!(INVALID_HANDLE, "{handle:#x} is no live {}", kind()))
    }

    pub fn remove(&mut self, handle: Handle) -> Result {
        self.get(handle)?;
        self.0.remove(&handle);
        Ok(())
    }
}

pub struct Context {
    pub device: usize,
    pub null_stream: Handle,
    /// What a kernel did to ruin the context.
    pub fault: Option<Failure>,
    pub peers: Vec<Handle>,
}

#[derive(Default)]
pub struct Driver {
    pub initialised: bool,
    pub memory: Memory,
    pub contexts: Table<Context>,
    /// For each device, the handle of its primary context and how often that is retained.
    pub primaries: BTreeMap<usize, (Handle, u32)>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub captures: Table<Capture>,
    pub graphs: Table<Graph>,
    /// Physical allocations, each as the file that backs it.
    pub shareables: Table<std::fs::File>,
    pub injection: Option<Injection>,
    /// By the name of a call, and for `violations`, `injected`, `abandoned` and `spinning_waits`.
    pub counts: BTreeMap<&'static str, u64>,
    pub last_failure: String,
    last_handle: Handle,
}

thread_local! {
    // These have no destructors, so that calls from other thread-locals' destructors work.
    /// The thread's contexts, the current one first; 0 past the bottom.
    pub static CONTEXT_STACK: Cell<[Handle; 16]> = const { Cell::new([0; 16]) };
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub fn lock() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> =
        LazyLock::new(|| Mutex::new(Driver { injection: SETTINGS.fail.clone(), ..Driver::default() }));
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the body of the exported call `name`, and gives its code.
pub fn call(name: &'static str, body: &mut dyn FnMut(&mut Driver) -> Result) -> u32 {
    if IN_CALL.replace(true) {
        eprintln!("choir-emulator: {name}: a host function may not call the driver");
        return crate::failure::code::NOT_PERMITTED;
    }
    let mut driver = lock();
    let outcome = driver.admit(name).and_then(|()| body(&mut driver));
    IN_CALL.set(false);
    match &outcome {
        Err(failure) => driver.report(name, failure, false),
        Ok(()) if SETTINGS.trace => eprintln!("choir-emulator: {name}"),
        Ok(()) => {}
    }
    outcome.map_or_else(|failure| failure.code, |()| 0)
}

impl Driver {
    fn admit(&mut self, name: &'static str) -> Result {
        self.count(name, 1);
        if let Some(injection) =
            self.injection.as_mut().filter(|injection| injection.name == name || injection.name == "*")
        {
            injection.nth -= 1;
            if let Some(Injection { code, .. }) = self.injection.take_if(|injection| injection.nth == 0) {
                self.count("injected", 1);
                return Err(Failure::new(code, false, format_args!("an injected failure")));
            }
        }
        Ok(())
    }

    fn report(&mut self, place: &str, failure: &Failure, always_print: bool) {
        self.last_failure = format!("{place}: {} ({})", failure.message, failure.code);
        if failure.violation || always_print || SETTINGS.trace {
            eprintln!("choir-emulator: {}", self.last_failure);
        }
        if failure.violation {
            self.count("violations", 1);
            if SETTINGS.abort_on_violation {
                std::process::abort();
            }
        }
    }

    pub(crate) fn count(&mut self, name: &'static str, more: usize) {
        *self.counts.entry(name).or_default() += more as u64;
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        0x4000_0000_0000 + self.last_handle
    }

    /// The calling thread's context, whether or not a kernel has ruined it.
    pub fn current_even_if_ruined(&mut self) -> Result<Owner> {
        let context = CONTEXT_STACK.get()[0];
        match self.contexts.0.get(&context) {
            Some(found) => Ok(Owner { context, device: found.device }),
            None if context == 0 => Err(violation!(INVALID_CONTEXT, "this thread has no current context")),
            None => Err(violation!(CONTEXT_IS_DESTROYED, "the current context has been destroyed")),
        }
    }

    pub fn current(&mut self) -> Result<Owner> {
        let owner = self.current_even_if_ruined()?;
        self.health(owner.context).map(|()| owner)
    }

    /// Requires that an object of `context` is used with that context current.
    pub fn require_current(&mut self, context: Handle, what: &str) -> Result<Owner> {
        let owner = self.current()?;
        if owner.context != context {
            return Err(violation!(INVALID_CONTEXT, "the {what} belongs to another context than the current one"));
        }
        Ok(owner)
    }

    pub fn require_live(&self, context: Handle) -> Result {
        let is_live = self.contexts.0.contains_key(&context);
        if is_live { Ok(()) } else { Err(violation!(INVALID_CONTEXT, "{context:#x} is no live context")) }
    }

    pub fn health(&self, context: Handle) -> Result {
        match self.contexts.0.get(&context).and_then(|context| context.fault.as_ref()) {
            Some(fault) => Err(Box::new(Failure { violation: false, ..fault.clone() })),
            None => Ok(()),
        }
    }

    pub fn create_context(&mut self, handle: Handle, device: usize) {
        let null_stream = self.create_stream(Owner { context: handle, device }, true);
        self.contexts.0.insert(handle, Context { device, null_stream, fault: None, peers: Vec::new() });
    }

    /// Takes everything in the context with it. What the program should have freed is counted as abandoned.
    pub fn destroy_context(&mut self, context: Handle) -> Result {
        let null_stream = self.contexts.get(context)?.null_stream;
        self.drain(Some(context));
        self.contexts.remove(context)?;
        self.streams.remove(null_stream)?;
        let owned = self.memory.all().filter(|allocation| allocation.owner.context == context);
        let owned: Vec<_> = owned.map(|allocation| (allocation.start, allocation.kind)).collect();
        owned.iter().for_each(|&(start, _)| self.memory.release(start));
        let abandoned = owned.iter().filter(|(_, kind)| !matches!(kind, Kind::Variable | Kind::Constants)).count()
            + self.streams.0.extract_if(.., |_, stream| stream.owner.context == context).count()
            + self.events.0.extract_if(.., |_, event| event.context == context).count();
        self.count("abandoned", abandoned);
        self.modules.0.retain(|_, module| module.context != context);
        self.functions.0.retain(|_, function| function.context != context);
        Ok(())
    }
}
