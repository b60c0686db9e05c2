//! Loads PTX for the current device.

use crate::decode::{self, Globals};
use crate::driver::{Driver, Function, Handle};
use crate::failure::{Result, invalid, refusal};
use crate::machine::program::Program;
use crate::ptx;
use crate::settings::CUDA;
use std::sync::Arc;

/// Without opting in, a block gets this much shared memory.
const DEFAULT_SHARED: u64 = 48 << 10;

/// The first PTX version that knows a target.
fn first_version(target: u32, suffix: &str) -> Option<u32> {
    let plain = match target {
        50 | 52 | 53 | 60 | 61 | 62 => 40,
        70 | 72 => 60,
        75 => 63,
        80 => 70,
        86 => 71,
        87 => 74,
        89 | 90 => 78,
        100 | 101 => 86,
        120 => 87,
        103 | 121 => 88,
        88 | 110 => 90,
        _ => return None,
    };
    match suffix {
        "" => Some(plain),
        "a" if target >= 90 => Some(plain.max(80)),
        "f" if target >= 100 => Some(plain.max(88)),
        _ => None,
    }
}

/// The number of the module's target, if this driver can run it on a device of this capability.
fn check_header(module: &ptx::Module, capability: u32) -> Result<u32> {
    let (version, name) = (module.version, module.target);
    let dotted = |version: u32| format!("{}.{}", version / 10, version % 10);
    if version > CUDA.newest_ptx() {
        let (version, newest) = (dotted(version), dotted(CUDA.newest_ptx()));
        return Err(refusal!(UNSUPPORTED_PTX_VERSION, "Unsupported .version {version}; current version is '{newest}'"));
    }
    let stem = name.trim_end_matches(['a', 'f']);
    let (target, suffix) =
        (stem.strip_prefix("sm_").and_then(|number| number.parse().ok()).unwrap_or(0), &name[stem.len()..]);
    if version < first_version(target, suffix).ok_or_else(|| invalid!("unknown .target {name}"))? {
        return Err(invalid!("PTX .version {} does not support .target {name}", dotted(version)));
    }
    let fits = match suffix {
        "a" => capability == target,
        "f" => capability >= target && capability / 10 == target / 10,
        _ => capability >= target,
    };
    if fits { Ok(target) } else { Err(invalid!(".target {name} does not run on sm_{capability}")) }
}

pub fn load(driver: &mut Driver, text: &str) -> Result<Handle> {
    let owner = driver.current()?;
    let source = Arc::from(text);
    let syntax = ptx::parse(text)?;
    let target = check_header(&syntax, CUDA.devices[owner.device])?;
    let mut globals = Globals::default();
    let programs: Result<Vec<_>> = globals.place(&syntax, &mut driver.memory, owner).and_then(|()| {
        let entries = syntax.functions.iter().enumerate().filter(|(_, f)| f.is_entry && f.is_defined);
        entries.map(|(index, _)| decode::kernel(&syntax, &source, &globals, index, target)).collect()
    });
    let programs =
        programs.inspect_err(|_| globals.allocations.iter().for_each(|&start| driver.memory.release(start)))?;
    let function = |program: Program| Function {
        context: owner.context,
        name: program.name.clone(),
        max_dynamic_shared: DEFAULT_SHARED - program.shared_size,
        program: Arc::new(program),
    };
    let variables = syntax.variables.iter().filter_map(|it| Some((it.name.into(), globals.find(it.name)?))).collect();
    driver.add_module(programs.into_iter().map(function).collect(), globals.allocations, variables)
}
