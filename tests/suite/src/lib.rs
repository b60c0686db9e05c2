//! The kernel suite. Each test launches kernels on the device that `CHOIR_DEVICE` names, and compares with plain Rust.
//! Those under `code` read the compiled code instead, and need the tools that `./x test` installs.
//!
//! A kernel costs build time for every target, so one kernel tries many things.

#![cfg(any(test, choir_device))]

mod arithmetic;
mod barriers;
mod basics;
mod bounds_checks;
mod clusters;
#[cfg(test)]
mod code;
mod cooperative;
mod copies;
mod counters;
mod crates;
mod foreign_types;
mod growth;
mod halves;
mod inline_ptx;
mod language;
mod layouts;
mod loops;
mod math;
mod operations;
mod panics;
mod parameters;
mod printing;
mod reduction;
mod regular;
mod reports;
mod rows;
mod spellings;
mod stencils;
mod structs;
mod survivors;
mod tables;
mod tensors;
#[cfg(test)]
mod ulps;
mod unchecked;
mod unrolling;
mod waits;
mod walks;
mod workarounds;

use choir_rt::Device;

fn device() -> Device {
    Device::best().unwrap()
}

#[cfg(test)]
use choir_abi::{CodeTarget, Target};

/// Whether a kernel was built for the checker.
#[cfg(test)]
fn is_checked<K: choir_rt::Kernel>(_: K) -> bool {
    K::__image().kernel().unwrap().code.iter().any(|code| code.check.is_some())
}

/// The same, for a test that then has to skip, since the checker rightly refuses what it does on purpose.
#[cfg(test)]
fn skips_if_checked<K: choir_rt::Kernel>(kernel: K) -> bool {
    is_checked(kernel).then(|| choir_skip::skip("the checker does not allow what this tests")).is_some()
}

/// The bundles of all kernels.
#[cfg(test)]
fn bundles() -> Vec<choir_abi::Kernel<'static>> {
    let files = std::fs::read_dir(env!("CHOIR_KERNELS")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "bundle"));
    files.map(|path| choir_abi::Kernel::from_bundle(std::fs::read(path).unwrap().leak()).unwrap()).collect()
}

/// A kernel's PTX for a target such as `sm_90`.
#[cfg(test)]
fn ptx<K: choir_rt::Kernel>(_: K, target: &str) -> &'static str {
    let kernel = K::__image().kernel().unwrap();
    let code = kernel
        .code
        .iter()
        .find(|code| matches!(code.target, CodeTarget::Llvm(Target::Nvptx(_))) && code.target.to_string() == target);
    str::from_utf8(code.unwrap_or_else(|| panic!("not built for {target}")).bytes).unwrap().trim_end_matches('\0')
}

/// The same, for each of the kernel's entries. The general one is first.
#[cfg(test)]
fn ptx_entries<K: choir_rt::Kernel>(kernel: K, target: &str) -> Vec<&'static str> {
    ptx(kernel, target).split(".entry ").skip(1).collect()
}
