//! A compiled kernel in a program, and its code on each device.

use super::backend::executors::{self, Executors};
use super::backend::{KernelLimits, LoadRequest, LoadedKernel};
use super::engine::Engine;
use super::{Error, Result, choice};
use choir_abi::{CpuEntry, Kernel, MAX_ARGUMENT_BYTES, MAX_PARAMS, Slots};
use once_cell::sync::OnceCell;

/// One instance of a kernel. It reads its bundle once, and loads its code once for each device.
pub struct Image {
    bundle: &'static [u8],
    cpu: &'static [CpuEntry],
    tables: &'static [&'static [u8]],
    executors: Executors,
    absence: Option<&'static Absence>,
    kernel: OnceCell<Box<Kernel<'static>>>,
    /// The head of a list that only grows, so that a launch walks it without a lock.
    devices: OnceCell<Box<OnDevice>>,
}

/// Why the program has no code for an instance.
struct Absence {
    name: String,
    reason: String,
}

struct OnDevice {
    engine: &'static Engine,
    loaded: LoadedKernel,
    next: OnceCell<Box<Self>>,
}

impl Image {
    /// `cpu` has, for each CPU target in the bundle's order, its entry and then its fast entry if it has one.
    pub const fn new(bundle: &'static [u8], cpu: &'static [CpuEntry]) -> Self {
        Self::with_executors(bundle, cpu, &[])
    }

    /// An image whose code is for an NPU needs that one's executors.
    pub const fn with_executors(bundle: &'static [u8], cpu: &'static [CpuEntry], executors: Executors) -> Self {
        Self { bundle, cpu, tables: &[], executors, absence: None, kernel: OnceCell::new(), devices: OnceCell::new() }
    }

    /// Adds the symbol of each of the kernel's tables, in the bundle's order.
    pub const fn with_tables(mut self, tables: &'static [&'static [u8]]) -> Self {
        self.tables = tables;
        self
    }

    /// An image of any kind that is made at run time. Like a `static` one, it lasts as long as the process.
    pub fn leak(bundle: Vec<u8>, cpu: Vec<CpuEntry>) -> &'static Self {
        Box::leak(Box::new(Self::with_executors(bundle.leak(), cpu.leak(), executors::ALL.concat().leak())))
    }

    /// An image with no code, every use of which fails with `reason`.
    pub(super) fn missing(name: String, reason: String) -> Self {
        Self { absence: Some(Box::leak(Box::new(Absence { name, reason }))), ..Self::new(&[], &[]) }
    }

    /// What its bundle holds.
    pub fn kernel(&'static self) -> Result<&'static Kernel<'static>> {
        let read = || match (self.bundle, self.absence) {
            (_, Some(absence)) => Err(Error::unsupported(&absence.reason)),
            ([], None) => {
                Err(Error::unsupported("this build has no kernel code; is `choir_build::compile()` in its build.rs?"))
            }
            (bundle, None) => Kernel::from_bundle(bundle).map(Box::new).map_err(Error::unsupported),
        };
        Ok(self.kernel.get_or_try_init(read)?)
    }

    /// The kernel's name, for a message.
    pub(super) fn describe(&'static self) -> String {
        let name = self.kernel().map(|kernel| &*kernel.name).ok().or(self.absence.map(|it| &*it.name));
        name.map_or("a kernel".into(), |name| format!("`{name}`"))
    }

    #[inline]
    pub(super) fn on(&'static self, engine: &'static Engine) -> Result<&'static LoadedKernel> {
        let mut link = &self.devices;
        loop {
            let device = link.get_or_try_init(|| self.load(engine))?;
            if device.engine == engine {
                return Ok(&device.loaded);
            }
            link = &device.next;
        }
    }

    #[cold]
    fn load(&'static self, engine: &'static Engine) -> Result<Box<OnDevice>> {
        let (kernel, properties) = (self.kernel()?, &engine.properties);
        let slots = Slots::of(&kernel.params);
        if kernel.params.len() > MAX_PARAMS || slots.size > MAX_ARGUMENT_BYTES {
            let limits = format_args!("{MAX_PARAMS} parameters or {MAX_ARGUMENT_BYTES} bytes of them");
            return Err(Error::unsupported(format_args!("it has over {limits}; pass large values in a buffer")));
        }
        let code = choice::code(kernel, engine).map_err(Error::unsupported)?;
        let mut limits = KernelLimits {
            threads_per_block: properties.max_threads_per_block,
            threads_per_axis: u64::MAX,
            static_shared: code.static_shared as usize,
        };
        limits.check_shared(0, properties.max_shared_bytes)?;
        engine.enter()?;
        let Self { cpu, tables, executors, .. } = *self;
        let executable = engine.driver.load(&LoadRequest { kernel, code, cpu, tables, executors })?;
        executable.tighten(&mut limits);
        let offsets = slots.slots.iter().map(|slot| slot.offset as u16).collect();
        let (device_name, failures, verdict) = (&*engine.name, Default::default(), Default::default());
        let loaded =
            LoadedKernel { kernel, code, offsets, executable, limits, device_name, properties, failures, verdict };
        Ok(Box::new(OnDevice { engine, loaded, next: OnceCell::new() }))
    }
}
