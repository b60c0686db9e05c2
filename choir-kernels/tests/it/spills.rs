//! No kernel of the library keeps values in a GPU's local memory. The kernels are found among the build's files.

use choir_abi::{Code, CodeTarget, Kernel, Target};
use choir_rt::Backend;
use object::{Object, ObjectSection};
use rayon::prelude::*;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// What one entry takes.
struct Usage {
    entry: String,
    registers: u64,
    local_bytes: u64,
    spills: u64,
}

pub fn kernels() -> Vec<Kernel<'static>> {
    let files = fs::read_dir(env!("CHOIR_KERNELS")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "bundle"));
    files.map(|path| Kernel::from_bundle(fs::read(path).unwrap().leak()).unwrap()).collect()
}

fn by_ptxas(code: &Code<'_>) -> Vec<Usage> {
    let tools = PathBuf::from(env::var_os("CHOIR_CUDA_TOOLS").unwrap());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.ptx"), code.bytes.strip_suffix(b"\0").unwrap()).unwrap();
    let arguments = ["-v", "-arch", &code.target.to_string(), "kernel.ptx"];
    let output = Command::new(tools.join("bin/ptxas")).args(arguments).current_dir(&folder).output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}");
    // A function that stays a call has lines of its own, which count for the entry before them.
    let of_entry = |lines: &str| {
        let total = |unit: &str| {
            let number = |(at, _)| lines[..at].rsplit(' ').next().unwrap().parse::<u64>().unwrap();
            lines
                .match_indices(unit)
                .map(number)
                .reduce(|x, y| x + y)
                .unwrap_or_else(|| panic!("no `{unit}` in {lines}"))
        };
        Usage {
            entry: lines.split('\'').next().unwrap().into(),
            registers: total(" registers"),
            local_bytes: total(" bytes stack frame"),
            spills: total(" bytes spill stores"),
        }
    };
    report.split("Compiling entry function '").skip(1).map(of_entry).collect()
}

fn of_code_object(code: &Code<'_>) -> Vec<Usage> {
    let file = object::File::parse(code.bytes).unwrap();
    // The MessagePack follows three words and the name `AMDGPU`.
    let metadata =
        rmpv::decode::read_value(&mut &file.section_by_name(".note").unwrap().data().unwrap()[20..]).unwrap();
    let of_entry = |about: &rmpv::Value| Usage {
        entry: about[".name"].as_str().unwrap().into(),
        registers: about[".vgpr_count"].as_u64().unwrap(),
        local_bytes: about[".private_segment_fixed_size"].as_u64().unwrap(),
        spills: about[".vgpr_spill_count"].as_u64().unwrap(),
    };
    metadata["amdhsa.kernels"].as_array().unwrap().iter().map(of_entry).collect()
}

/// With `--nocapture` it prints each entry's registers. `CHOIR_SPILLS_OF` limits it to the names that hold some text.
fn check(is_wanted: fn(Target) -> bool, measure: fn(&Code<'_>) -> Vec<Usage>) {
    if crate::device().backend() != Backend::Cpu {
        return choir_skip::skip("the run on the CPU reads the library's code");
    }
    let mut kernels = kernels();
    assert!(!kernels.is_empty(), "the build has no bundles");
    let part = env::var("CHOIR_SPILLS_OF").unwrap_or_default();
    kernels.retain(|kernel| kernel.name.contains(&part));
    let mut all: Vec<_> =
        kernels.iter().flat_map(|kernel| kernel.code.iter().map(move |code| (kernel, code))).collect();
    all.retain(|(_, code)| matches!(code.target, CodeTarget::Llvm(target) if is_wanted(target)));
    if all.is_empty() {
        return choir_skip::skip("CHOIR_TARGETS names no GPU of this kind");
    }
    let faults_of = |(kernel, code): (&Kernel<'_>, &Code<'_>)| {
        let usages = measure(code);
        assert_eq!(usages.len(), 1 + usize::from(code.fast.is_some()), "the entries of {}", kernel.name);
        let fault = |Usage { entry, registers, local_bytes, spills }| {
            let entry = if entry == code.entry { "general" } else { "fast" };
            let usage = format!("{registers} registers, {local_bytes} bytes of local memory, {spills} spilled");
            let line = format!("{} for {}, {entry} entry: {usage}", kernel.name, code.target);
            println!("{line}");
            (local_bytes > 0 || spills > 0).then_some(line)
        };
        usages.into_iter().filter_map(fault).collect::<Vec<_>>()
    };
    let faults: Vec<String> = all.into_par_iter().flat_map(faults_of).collect();
    assert!(faults.is_empty(), "these use local memory:\n{}", faults.join("\n"));
}

#[test]
fn none_on_nvidia() {
    if env::var_os("CHOIR_CUDA_TOOLS").is_none() {
        return choir_skip::skip("this needs ptxas; run ./x test");
    }
    check(|target| matches!(target, Target::Nvptx(_)), by_ptxas);
}

#[test]
fn none_on_amd() {
    check(|target| matches!(target, Target::Amdgpu(_)), of_code_object);
}
