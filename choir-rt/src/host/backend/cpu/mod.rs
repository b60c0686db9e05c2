//! The CPU back end. Its work is complete when a call returns; a stream's queue is the engine's.

#[cfg(not(choir_device))]
mod check;
mod clusters;
mod grid;
mod kernel;
mod parked;
mod scratch;
mod waiting;

use super::{Devices, Driver, Executable, LoadRequest, Registration, workers};
use crate::host::{Backend, Properties, Result};
use choir_abi::check::{Mode, VARIABLE};
use choir_abi::{CodeTarget, Target};

pub(super) const CPU: Registration =
    Registration { name: "cpu", devices: Devices::One, open: |_| Ok((Box::new(Cpu), properties())) };

struct Cpu;

impl Driver for Cpu {
    fn runs(&self, target: CodeTarget) -> bool {
        matches!(target, CodeTarget::Llvm(Target::Cpu(isa)) if isa.is_available())
    }

    fn load(&'static self, request: &LoadRequest) -> Result<Box<dyn Executable>> {
        let entries = kernel::Entries::find(request)?;
        #[cfg(not(choir_device))]
        if let Some(checked) = &request.code.check {
            return Ok(Box::new(check::CheckedEntries { entries, checked }));
        }
        Ok(Box::new(entries))
    }
}

fn properties() -> Properties {
    let best = CodeTarget::all().filter(|&target| Cpu.runs(target)).max();
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    Properties {
        backend: Backend::Cpu,
        model: model.unwrap_or("CPU").into(),
        architecture: best.map_or(std::env::consts::ARCH.into(), |target| target.to_string()),
        driver: None,
        memory_bytes: None,
        l2_bytes: None,
        multiprocessors: workers::count(),
        warp_size: warp_size(),
        // A block has the limits of the largest GPUs, so that what is tested here also launches there.
        max_threads_per_block: 1024,
        max_threads_per_multiprocessor: 1024,
        max_block: [1024, 1024, 64],
        max_grid: [i32::MAX as usize; 3],
        max_shared_bytes: 227 << 10,
    }
}

/// Host code may size its launches by it, so it follows what the checker was asked for.
fn warp_size() -> usize {
    let asked = std::env::var(VARIABLE).ok().and_then(|text| Mode::parse(&text).ok()?);
    asked.unwrap_or_default().warp_size() as usize
}
