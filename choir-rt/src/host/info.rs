//! What a kernel takes of a device.

use super::backend::LoadedKernel;
use super::engine::Engine;
use super::{Device, Error, Image, Result, cooperation};
use std::fmt;

/// A kernel's resources on one device.
///
/// ```
/// fn report(info: choir_rt::KernelInfo) -> choir_rt::Result<()> {
///     let busy = info.occupancy(256, 0)?.fraction;
///     println!("{} for {}: {:?} registers, {busy} of the threads", info.name, info.target, info.registers);
///     Ok(())
/// }
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The kernel's path, such as `physics::step::<f32>`.
    pub name: String,
    /// The target whose code the device runs, such as `sm_90`.
    pub target: String,
    /// Registers in each thread of a GPU.
    pub registers: Option<usize>,
    /// Bytes of stack and spilled registers in each thread of a GPU.
    pub local_bytes: Option<usize>,
    /// Bytes of shared memory that `shared!` takes in each block.
    pub static_shared_bytes: usize,
    /// The most threads that a block of this kernel can have.
    pub max_threads_per_block: usize,
    loaded: &'static LoadedKernel,
    engine: &'static Engine,
}

/// How well blocks of one size fill a multiprocessor, from [`KernelInfo::occupancy`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Blocks that one multiprocessor runs at a time. On the CPU, a worker runs one.
    pub blocks_per_multiprocessor: usize,
    /// The share of the multiprocessor's threads that they take, from 0 to 1.
    pub fraction: f64,
}

/// Loads the kernel on the device, and asks the driver about it.
pub fn info(image: &'static Image, device: &Device) -> Result<KernelInfo> {
    let engine = device.engine();
    let asked = image.on(engine).and_then(|loaded| {
        let resources = engine.enter().and_then(|_| loaded.executable.thread_resources())?;
        Ok(KernelInfo {
            name: loaded.kernel.name.clone(),
            target: loaded.code.target.to_string(),
            registers: resources.map(|resources| resources.registers),
            local_bytes: resources.map(|resources| resources.local_bytes),
            static_shared_bytes: loaded.limits.static_shared,
            max_threads_per_block: loaded.limits.threads_per_block,
            loaded,
            engine,
        })
    });
    asked.map_err(|error| error.during(format_args!("load {}", image.describe()), engine))
}

/// The targets that the kernel was built for.
pub fn targets(image: &'static Image) -> Vec<String> {
    image.kernel().iter().flat_map(|kernel| &kernel.code).map(|code| code.target.to_string()).collect()
}

impl KernelInfo {
    /// The occupancy of blocks of `threads` with `dynamic_shared_bytes`. It fails if no such block can be launched.
    pub fn occupancy(&self, threads: usize, dynamic_shared_bytes: usize) -> Result<Occupancy> {
        let failed = |error: Error| error.during(format_args!("find the occupancy of `{}`", self.name), self.engine);
        let Some(blocks) = self.resident_blocks(threads, dynamic_shared_bytes).map_err(failed)? else {
            return Ok(Occupancy { blocks_per_multiprocessor: 1, fraction: 1.0 });
        };
        let resident = blocks * threads.next_multiple_of(self.engine.properties.warp_size.max(1));
        let fraction = resident as f64 / self.engine.properties.max_threads_per_multiprocessor as f64;
        Ok(Occupancy { blocks_per_multiprocessor: blocks, fraction })
    }

    /// The most blocks of `threads` with `dynamic_shared_bytes` that a GPU runs at once, in whole clusters if the kernel
    /// has those. That is the largest grid of a `cooperative` kernel. The CPU takes any grid, and gives one that keeps
    /// it busy.
    pub fn max_resident_blocks(&self, threads: usize, dynamic_shared_bytes: usize) -> Result<usize> {
        let blocks = self.check_block(threads, dynamic_shared_bytes);
        let blocks = blocks.and_then(|()| cooperation::full_grid(self.loaded, threads, dynamic_shared_bytes));
        blocks.map_err(|error| error.during(format_args!("count the resident blocks of `{}`", self.name), self.engine))
    }

    fn resident_blocks(&self, threads: usize, shared: usize) -> Result<Option<usize>> {
        self.check_block(threads, shared)?;
        self.engine.enter().and_then(|_| self.loaded.executable.resident_blocks(threads, shared))
    }

    fn check_block(&self, threads: usize, shared: usize) -> Result<()> {
        let most = self.loaded.limits.threads_per_block;
        if !(1..=most).contains(&threads) {
            return Err(Error::invalid(format_args!("a block has from 1 to {most} threads, not {threads}")));
        }
        self.loaded.reserve_shared(shared)
    }
}

impl fmt::Debug for KernelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelInfo")
            .field("name", &self.name)
            .field("target", &self.target)
            .field("registers", &self.registers)
            .field("local_bytes", &self.local_bytes)
            .field("static_shared_bytes", &self.static_shared_bytes)
            .field("max_threads_per_block", &self.max_threads_per_block)
            .finish_non_exhaustive()
    }
}
