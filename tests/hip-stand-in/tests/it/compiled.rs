//! Runs what clang makes of the kernels in `tests/c`, and compares it with the same files compiled for the host.

use crate::harness::{Gpu, Shape, c_file, clang, code_object, output, wave_size};
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

/// Neither side may fuse or assume what the other does not.
const OPTIONS: [&str; 4] = ["-ffp-contract=off", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno"];
/// `INPUTS` in `check.h`.
const INPUTS: usize = 3 * 4096;

/// As in `check.h`.
#[repr(C)]
struct Check {
    name: *const c_char,
    shape: Shape,
    outputs: u32,
    /// Takes the outputs, the inputs, the line that made each output, and the wave's size.
    expect: Option<unsafe extern "C" fn(*mut u64, *const u64, *mut u32, u32)>,
}

fn on_host(file: &str) -> Library {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("host.so");
    output(clang().args(OPTIONS).args(["-O1", "-shared", "-fPIC"]).arg(c_file(file)).args(["-lm", "-o"]).arg(&path));
    // SAFETY: it has no initialisers.
    unsafe { Library::new(path) }.unwrap()
}

/// Words whose parts are often at the edge of some type.
fn inputs() -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut field = |bits: u32, fraction: u32| {
        let exponents = (1 << (bits - 1 - fraction)) - 1;
        let exponent = [
            0,
            0,
            1,
            exponents,
            exponents - 1,
            exponents / 2 + rng.u64(..12),
            rng.u64(..=exponents),
            rng.u64(..=exponents),
        ];
        let digits = [0, 1, u64::MAX, 1 << (fraction - 1), rng.u64(..40), rng.u64(..), rng.u64(..), rng.u64(..)];
        (rng.u64(..2) << (bits - 1))
            | exponent[rng.usize(..8)] << fraction
            | digits[rng.usize(..8)] & ((1 << fraction) - 1)
    };
    let word = |index: usize| match index / 3 % 3 {
        0 => field(64, 52),
        1 => field(32, 23) | field(32, 23) << 32,
        _ => (0..4).map(|half| field(16, 10) << (16 * half)).sum(),
    };
    (0..INPUTS).map(word).collect()
}

/// For each line whose outputs differ, the first of them.
fn differences(gpu: &Gpu, module: u64, check: &Check, chip: &str) -> Vec<String> {
    // SAFETY: the name is a literal.
    let name = unsafe { CStr::from_ptr(check.name) }.to_str().unwrap();
    let inputs = inputs();
    let mut expected = vec![0; check.outputs as usize];
    let mut lines = vec![0; expected.len()];
    let outputs = gpu.upload(&expected);
    // SAFETY: the arrays are as long as the check says.
    unsafe {
        check.expect.unwrap()(expected.as_mut_ptr(), inputs.as_ptr(), lines.as_mut_ptr(), wave_size(chip) as u32)
    };
    assert!(expected.iter().any(|&word| word != 0), "{name} expects nothing");
    gpu.run(gpu.kernel(module, name), check.shape, &[outputs, gpu.upload(&inputs)]).unwrap();
    let found = gpu.download::<u64>(outputs, expected.len());
    let mut wrong: Vec<_> = (0..expected.len()).filter(|&index| found[index] != expected[index]).collect();
    wrong.sort_by_key(|&index| lines[index]);
    wrong.dedup_by_key(|index| lines[*index]);
    let describe = |index: usize| {
        format!("{name}, line {}, output {index}: {:#x}, not {:#x}", lines[index], found[index], expected[index])
    };
    wrong.into_iter().map(describe).collect()
}

fn compare(host: &Library, file: &str, chip: &str, options: &[&str]) {
    let object = code_object(&c_file(file), chip, &[&OPTIONS, options].concat());
    let gpu = Gpu::new(chip);
    let module = make!(gpu, hipModuleLoadData(object.as_ptr()));
    // SAFETY: each file has this array, which ends in zeros.
    let checks = unsafe {
        let first = *host.get::<*const Check>(b"checks").unwrap();
        (0..).map(move |index| &*first.add(index)).take_while(|check| check.expect.is_some())
    };
    let wrong: Vec<_> = checks.flat_map(|check| differences(&gpu, module, check, chip)).collect();
    assert!(wrong.is_empty(), "{file} with {options:?}:\n{}", wrong.join("\n"));
}

fn arithmetic(chip: &str) {
    static HOST: LazyLock<Library> = LazyLock::new(|| on_host("arithmetic.c"));
    compare(&HOST, "arithmetic.c", chip, &["-O2"]);
}

fn programs(chip: &str) {
    static HOST: LazyLock<Library> = LazyLock::new(|| on_host("programs.c"));
    // LLVM's own scans for atomics are a check of DPP that owes nothing to our reading of the manuals.
    compare(&HOST, "programs.c", chip, &["-O2", "-mllvm", "-amdgpu-atomic-optimizer-strategy=DPP"]);
    // This spills nearly everything, and keeps every call.
    compare(&HOST, "programs.c", chip, &["-O0"]);
}

fn matrices(chip: &str) {
    static HOST: LazyLock<Library> = LazyLock::new(|| on_host("matrices.c"));
    compare(&HOST, "matrices.c", chip, &["-O2"]);
}

for_each_chip!(arithmetic_matches_the_host, arithmetic);
for_each_chip!(programs_match_the_host, programs);
for_each_chip!(matrix_products_match_the_host, matrices);
