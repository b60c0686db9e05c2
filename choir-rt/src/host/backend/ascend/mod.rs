//! `ascend-sim`: a model of an Ascend NPU, which interprets the kernels of `.pto` files.
//!
//! Blocks run one after another. Within a block the three cores take turns, so a run is repeatable, and a deadlock is
//! seen at once and for certain. Every access is checked.

mod arithmetic;
mod block;
mod conversion;
mod core;
mod memory;

use super::executable::Executors;
use super::{Devices, Driver, Executable, Executor, Handle, KernelLaunch, LoadRequest, Opened, Pointer, Registration};
use crate::host::{Backend, Properties, Result};
use block::RunningBlock;
use choir_abi::ascend::{MODEL, Parameter, Program};
use choir_abi::{CodeTarget, Fault, Site};
use memory::GlobalBuffer;
use std::collections::HashMap;

pub(super) const SIMULATOR: Registration = Registration { name: MODEL, devices: Devices::One, open };

pub const EXECUTORS: Executors = &[&Executor::<Model>(|_, request| Ok(Box::new(request.decode(Program::from_bytes)?)))];

struct Model;

fn open(_: usize) -> Result<Opened> {
    let properties = Properties::of_npu(Backend::AscendSim, "a model of Ascend A2/A3 and A5", "ascend");
    Ok((Box::new(Model), Properties { max_grid: [i32::MAX as usize, 1, 1], ..properties }))
}

impl Driver for Model {
    fn runs(&self, target: CodeTarget) -> bool {
        target == CodeTarget::Ascend
    }

    fn load(&'static self, request: &LoadRequest) -> Result<Box<dyn Executable>> {
        request.pass_to_executor(self)
    }
}

/// What the blocks of a launch have in common.
struct Run<'a> {
    program: &'a Program,
    sites: &'a [Site],
    /// The first eight bytes of each parameter.
    words: Vec<u64>,
    buffers: Vec<GlobalBuffer>,
    blocks: u32,
}

impl Executable for Program {
    /// Runs blocks until one fails.
    unsafe fn launch(&self, launch: &KernelLaunch<'_>, _: Handle, fault: Pointer) -> Result<()> {
        let KernelLaunch { loaded, dims, ref arguments, .. } = *launch;
        let mut slots = loaded.offsets.iter().map(|offset| &arguments[usize::from(*offset)..]);
        let mut next = |size: u64| {
            let slot = &slots.next().expect("each parameter has its slots")[..size as usize];
            // SAFETY: a slot holds a number, which has no padding.
            unsafe { slot.assume_init_ref() }.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte))
        };
        let read = |param: &Parameter| match *param {
            Parameter::Value(scalar) => (next(scalar.size()), GlobalBuffer::NONE),
            Parameter::Pointer { element, writes } => {
                let (address, length) = (next(8), next(8));
                // SAFETY: the caller's promise, which lasts for this call, as the buffer does.
                (address, unsafe { GlobalBuffer::new(address, length * element.size(), writes) })
            }
        };
        let (words, buffers) = self.params.iter().map(read).unzip();
        let run = Run { program: self, sites: &loaded.kernel.sites, words, buffers, blocks: dims.grid[0] };

        let mut slot_owners = HashMap::new();
        let failure = (0..run.blocks).find_map(|index| RunningBlock::new(&run, index, &mut slot_owners).run().err());
        if let Some((site, why)) = failure {
            let text =
                format!("kernel `{}` failed on {MODEL} at {}: {why}", loaded.kernel.name, run.sites[site].place());
            // SAFETY: the caller's promise.
            unsafe { fault.host().cast::<Fault>().write(loaded.failures.record(site, text)) };
        }
        Ok(())
    }
}
