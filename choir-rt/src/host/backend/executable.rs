//! A kernel that a back end has loaded, and one launch of it.

use super::failures::FailureTexts;
use super::verdict::{LastVerdict, Obstacle};
use super::{Access, Handle, Pointer};
use crate::host::{Error, Properties, Result};
use choir_abi::{Code, Cooperation, CpuDims, CpuEntry, Kernel};
use std::any::Any;
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::panic::RefUnwindSafe;

/// What a back end makes of a kernel's code. It lasts as long as the process.
#[allow(unused_variables)]
pub(crate) trait Executable: Any + Send + Sync + RefUnwindSafe {
    /// # Safety
    /// As for `issue` of a [`Driver`](super::Driver), and the launch is of this kernel.
    unsafe fn launch(&self, launch: &KernelLaunch<'_>, stream: Handle, fault: Pointer) -> Result<()>;

    /// Corrects what the bundle and the device's properties say.
    fn tighten(&self, limits: &mut KernelLimits) {}

    /// Lets a block have `bytes` of shared memory in all.
    fn allow_shared(&self, bytes: usize) -> Result<()> {
        Ok(())
    }

    /// `None` if threads have no registers of their own.
    fn thread_resources(&self) -> Result<Option<ThreadResources>> {
        Ok(None)
    }

    /// `None` if one block of any size keeps a multiprocessor busy.
    fn resident_blocks(&self, threads: usize, shared: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The blocks that the whole device runs at once, whichever entry they take. `None` is any number.
    fn most_resident(
        &self,
        threads: usize,
        shared: usize,
        cooperation: Cooperation,
        multiprocessors: usize,
    ) -> Result<Option<usize>> {
        Ok(None)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ThreadResources {
    pub registers: usize,
    pub local_bytes: usize,
}

pub(crate) struct KernelLimits {
    pub threads_per_block: usize,
    /// The most threads along each axis of a grid.
    pub threads_per_axis: u64,
    pub static_shared: usize,
}

/// The code that suits a device, and what the program has linked for it.
pub(crate) struct LoadRequest {
    pub kernel: &'static Kernel<'static>,
    pub code: &'static Code<'static>,
    /// For each CPU target in the bundle's order, its entry and then its fast entry if it has one.
    pub cpu: &'static [CpuEntry],
    /// The symbol of each of the kernel's tables.
    pub tables: &'static [&'static [u8]],
    pub executors: Executors,
}

/// Loads code for a `D`, where [`Driver::load`](super::Driver::load) would link too much into every program.
pub(crate) struct Executor<D: 'static>(pub fn(&'static D, &LoadRequest) -> Result<Box<dyn Executable>>);

/// Each is an `Executor`.
pub type Executors = &'static [&'static (dyn Any + Sync)];

impl LoadRequest {
    pub fn pass_to_executor<D>(&self, driver: &'static D) -> Result<Box<dyn Executable>> {
        let executor = self.executors.iter().find_map(|&executor| <dyn Any>::downcast_ref::<Executor<D>>(executor));
        let Executor(load) =
            executor.ok_or_else(|| Error::unsupported("what runs it is not linked into this program"))?;
        load(driver, self)
    }

    /// Reads the code's bytes.
    pub fn decode<T>(&self, from_bytes: fn(&[u8]) -> Option<T>) -> Result<T> {
        from_bytes(self.code.bytes).ok_or_else(|| Error::unsupported("this choir cannot read its code; build it again"))
    }
}

/// A kernel on one device.
pub(crate) struct LoadedKernel {
    pub kernel: &'static Kernel<'static>,
    pub code: &'static Code<'static>,
    /// Where each slot lies in the packed block. A launch walks this, so it is kept to a cache line or so.
    pub offsets: Box<[u16]>,
    pub executable: Box<dyn Executable>,
    pub limits: KernelLimits,
    pub device_name: &'static str,
    pub properties: &'static Properties,
    pub failures: FailureTexts,
    pub verdict: LastVerdict,
}

impl KernelLimits {
    /// Gives the bytes of shared memory in a block that has `dynamic` more, unless they are over `most`.
    #[inline]
    pub fn check_shared(&self, dynamic: usize, most: usize) -> Result<usize> {
        let fixed = self.static_shared;
        if fixed.saturating_add(dynamic) <= most {
            return Ok(fixed + dynamic);
        }
        let need = format_args!("{fixed} static and {dynamic} dynamic bytes of shared memory");
        Err(Error::invalid(format_args!("a block needs {need}, and the device's limit is {most} bytes")))
    }
}

impl LoadedKernel {
    /// Whether a launch meets all that the fast entry needs. `arguments` is the packed block.
    #[inline]
    pub fn may_go_fast(
        &self,
        arguments: &mut [MaybeUninit<u8>],
        dims: &CpuDims,
        has_fast_shape: bool,
        updates_other_memory: bool,
    ) -> bool {
        let Some(fast) = &self.code.fast else { return false };
        if self.code.target.is_cpu() {
            return has_fast_shape;
        }
        let obstacle = if !has_fast_shape {
            Obstacle::Shape
        } else if fast.needs_device_memory && updates_other_memory {
            Obstacle::Memory
        } else if !self.verdict.holds(&fast.condition, arguments, dims) {
            Obstacle::Condition(&fast.condition, arguments, dims)
        } else {
            return true;
        };
        self.verdict.explain(self.kernel, obstacle);
        false
    }

    /// Checks that a block can have `dynamic` bytes of shared memory, and asks the driver for them if need be.
    #[inline]
    pub fn reserve_shared(&self, dynamic: usize) -> Result<()> {
        const WITHOUT_ASKING: usize = 48 << 10;
        let most = self.properties.max_shared_bytes;
        let total = self.limits.check_shared(dynamic, most)?;
        if total > WITHOUT_ASKING { self.executable.allow_shared(most) } else { Ok(()) }
    }
}

#[derive(Clone)]
pub(crate) struct KernelLaunch<'a> {
    pub loaded: &'static LoadedKernel,
    pub fast: bool,
    pub dims: CpuDims,
    pub shared: u32,
    /// The length of its longest view.
    pub elements: u64,
    /// The packed block. Its last slot, the address of the fault record, is left open.
    pub arguments: Cow<'a, [MaybeUninit<u8>]>,
    pub accesses: Cow<'a, [Access]>,
}
