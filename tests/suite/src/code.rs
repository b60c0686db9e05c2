//! The compiled code of every kernel in the suite, for the GPUs that may not be here to run it.

use crate::{basics, bundles, ptx, reports};
use choir_abi::{Code, CodeTarget, Kernel, SlotKind, Slots, Target};
use choir_rt::include_kernel;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use rayon::prelude::*;
use rmpv::Value;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Each kernel with its code for each target that `wanted` accepts.
fn code_for(wanted: fn(CodeTarget) -> bool) -> Vec<(Kernel<'static>, Code<'static>)> {
    let of_kernel = |kernel: Kernel<'static>| kernel.code.clone().into_iter().map(move |code| (kernel.clone(), code));
    bundles().into_iter().flat_map(of_kernel).filter(|(_, code)| wanted(code.target)).collect()
}

fn all_ptx() -> Vec<(Kernel<'static>, Code<'static>)> {
    let found = code_for(|target| matches!(target, CodeTarget::Llvm(Target::Nvptx(_))));
    assert!(!found.is_empty(), "CHOIR_TARGETS names no NVIDIA GPU");
    found
}

fn text<'a>(code: &Code<'a>) -> &'a str {
    str::from_utf8(code.bytes).unwrap().strip_suffix('\0').unwrap()
}

fn entries(code: &Code<'_>) -> Vec<String> {
    [code.entry.clone()].into_iter().chain(code.fast.iter().map(|fast| fast.entry.clone())).collect()
}

/// What `ptxas` has against the text.
fn assemble(ptx: &str, target: CodeTarget) -> Result<(), String> {
    let tools = PathBuf::from(env::var_os("CHOIR_CUDA_TOOLS").expect("CHOIR_CUDA_TOOLS is not set; run ./x test"));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    // Optimising takes ten times as long, and refuses nothing more.
    let arguments = ["-O0", "-arch", &target.to_string(), "kernel.ptx"];
    let output = Command::new(tools.join("bin/ptxas")).args(arguments).current_dir(&folder).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[test]
fn ptxas_accepts_every_kernel() {
    let refusal = |(kernel, code): (Kernel<'_>, Code<'_>)| {
        Some(format!("{} for {}: {}", kernel.name, code.target, assemble(text(&code), code.target).err()?))
    };
    let refusals: Vec<String> = all_ptx().into_par_iter().filter_map(refusal).collect();
    assert!(refusals.is_empty(), "{}", refusals.join("\n"));
}

/// candle#2237: an older driver runs whatever does not need a newer one.
#[test]
fn ptx_has_the_lowest_version_that_serves() {
    let line = |version: u32| format!("\n.version {}.{}\n", version / 10, version % 10);
    let mut tried = std::collections::HashSet::new();
    for (kernel, code) in all_ptx() {
        let (ptx, name) = (text(&code), format!("{} for {}", kernel.name, code.target));
        assert!(ptx.contains(&line(code.version)), "{name} is not at the version that its bundle gives");
        if kernel.name.ends_with("::with_ptx") {
            assert!(code.version >= 70, "{name} is below the version that its inline PTX asks for");
        } else if tried.insert((code.target, code.version)) {
            let earlier = match code.version {
                70 => 65,
                version if version % 10 == 0 => version - 2,
                version => version - 1,
            };
            let older = ptx.replace(&line(code.version), &line(earlier));
            assert!(assemble(&older, code.target).is_err(), "{name} would do with version {earlier}");
        }
    }
}

#[test]
fn ptx_entries_take_the_slots_and_call_nothing() {
    for (kernel, code) in all_ptx() {
        let (ptx, name) = (text(&code), format!("{} for {}", kernel.name, code.target));
        let keeps_calls = ["::growth::", "::tables::", "::unchecked::"].iter().any(|it| kernel.name.contains(it));
        assert!(keeps_calls || !ptx.contains(".func"), "{name} has a function beside its entries");
        let expected: Vec<_> = Slots::of(&kernel.params).slots.iter().map(|slot| (slot.size, slot.align)).collect();
        for entry in entries(&code) {
            let list = ptx.split_once(&format!(".entry {entry}(")).unwrap().1.split_once(')').unwrap().0;
            // `.param .u32 name`, or `.param .align 8 .b8 name[24]`.
            let layout = |param: &str| match param.split([' ', '[', ']']).collect::<Vec<_>>()[1..] {
                [".align", align, ".b8", _, size, _] => (size.parse().unwrap(), align.parse().unwrap()),
                [ty, ..] => [ty[2..].parse::<usize>().unwrap() / 8; 2].into(),
                [] => panic!("`{param}` in {name}"),
            };
            assert_eq!(list.split(',').map(str::trim).map(layout).collect::<Vec<_>>(), expected, "{name}");
        }
    }
}

/// The MessagePack in the one note, which follows three words and the name `AMDGPU`.
fn metadata(file: &ElfFile64<'_, Endianness>) -> Value {
    rmpv::decode::read_value(&mut &file.section_by_name(".note").unwrap().data().unwrap()[20..]).unwrap()
}

#[test]
fn code_objects_are_whole_and_take_the_slots() {
    for (kernel, code) in code_for(|target| matches!(target, CodeTarget::Llvm(Target::Amdgpu(_)))) {
        let (file, name) = (ElfFile64::parse(code.bytes).unwrap(), format!("{} for {}", kernel.name, code.target));
        let undefined = file.symbols().chain(file.dynamic_symbols()).find(ObjectSymbol::is_undefined);
        assert_eq!(undefined.map(|symbol| symbol.name()), None, "{name}");

        let slots = Slots::of(&kernel.params).slots;
        let expected: Vec<_> = slots.iter().map(|it| (it.offset, it.size, it.kind == SlotKind::Address)).collect();
        let (metadata, number) = (metadata(&file), |value: &Value| value.as_u64().unwrap() as usize);
        assert!(metadata["amdhsa.target"].as_str().unwrap().contains(&code.target.to_string()), "{name}");
        for entry in entries(&code) {
            let mut listed = metadata["amdhsa.kernels"].as_array().unwrap().iter();
            let about = listed.find(|about| about[".name"].as_str() == Some(&entry)).expect(&name);
            let explicit = about[".args"].as_array().unwrap().iter().filter_map(|it| {
                let kind = it[".value_kind"].as_str().filter(|kind| !kind.starts_with("hidden_"))?;
                Some((number(&it[".offset"]), number(&it[".size"]), kind == "global_buffer"))
            });
            assert_eq!(explicit.collect::<Vec<_>>(), expected, "{name}");
            let CodeTarget::Llvm(target) = code.target else { panic!("{name} is no code object") };
            assert_eq!(number(&about[".wavefront_size"]), target.warp_size() as usize, "{name}");
            assert_eq!(about[".uses_dynamic_stack"].as_bool(), Some(false), "{name}");
        }
    }
}

#[test]
fn saxpy_moves_128_bits_at_a_time_and_has_no_local_memory_or_call() {
    let ptx = ptx(include_kernel!(basics::saxpy), "sm_90");
    let count = |operation: &str| {
        let words = ptx.split_whitespace().filter(|word| word.starts_with(operation));
        words.filter(|word| word.ends_with(".v4.b32") || word.ends_with(".v2.b64")).count()
    };
    assert!(count("ld.global") >= 2 && count("st.global") >= 1, "{ptx}");
    assert!(!ptx.contains(".local") && !ptx.contains("call"), "{ptx}");
}

/// rust#137086: a barrier that is copied into both arms of a branch hangs.
#[test]
fn a_test_on_both_sides_of_a_barrier_leaves_one_barrier() {
    for ptx in crate::ptx_entries(include_kernel!(reports::guarded_copy), "sm_90") {
        assert_eq!(ptx.matches("\tbar.sync").count() + ptx.matches("\tbarrier.sync").count(), 1, "{ptx}");
    }
}

/// The instructions and labels of a code object, one to a line.
fn disassemble(code: &Code<'_>) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, code.bytes).unwrap();
    let llvm = env::var_os("MLIR_SYS_220_PREFIX").expect("MLIR_SYS_220_PREFIX is not set; run ./x test");
    let objdump = PathBuf::from(llvm).join("bin/llvm-objdump");
    let output = Command::new(objdump).args(["-d", "--symbolize-operands"]).arg(file.path()).output().unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    listing.lines().map(|line| line.split("//").next().unwrap().trim().to_owned()).collect()
}

/// The machine instructions in a GPU's fast entry, less padding.
fn instructions_in_fast_entry(code: &Code<'_>) -> usize {
    let entry = &code.fast.as_ref().unwrap().entry;
    if let CodeTarget::Llvm(Target::Amdgpu(_)) = code.target {
        let lines = disassemble(code).into_iter().skip_while(|line| !line.ends_with(&format!("<{entry}>:")));
        return lines
            .take_while(|line| line != "s_endpgm")
            .filter(|line| !line.is_empty() && !line.ends_with(':'))
            .count();
    }
    let tools = PathBuf::from(env::var_os("CHOIR_CUDA_TOOLS").expect("CHOIR_CUDA_TOOLS is not set; run ./x test"));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.ptx"), text(code)).unwrap();
    let run = |tool: &str, arguments: &[&str]| {
        let output = Command::new(tools.join("bin").join(tool)).args(arguments).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run("ptxas", &["-arch", &code.target.to_string(), "--entry", entry, "-o", "kernel.cubin", "kernel.ptx"]);
    let listing = run("nvdisasm", &["--print-code", "kernel.cubin"]);
    listing
        .lines()
        .filter(|line| line.trim_start().starts_with("/*") && line.contains(';') && !line.contains("NOP"))
        .count()
}

/// Neither has a loop or a check there, so a thread inside the volume runs every instruction once.
#[test]
fn a_stencil_on_tensors_has_no_more_instructions_than_one_on_slices() {
    let on_gpus = code_for(|target| !target.is_cpu());
    let of = |name: &'static str| on_gpus.iter().filter(move |(kernel, _)| kernel.name.ends_with(name)).map(|it| &it.1);
    let pairs = Vec::from_iter(of("::stencils::on_tensors").zip(of("::stencils::on_slices")));
    assert!(!pairs.is_empty(), "CHOIR_TARGETS names no GPU");
    pairs.into_par_iter().for_each(|(on_tensors, on_slices)| {
        assert_eq!(on_tensors.checks.as_deref(), Some(&[][..]));
        let [ours, by_hand] = [on_tensors, on_slices].map(instructions_in_fast_entry);
        println!("{}: {ours} against {by_hand}", on_tensors.target);
        assert!((40..=by_hand).contains(&ours), "{}: {ours} against {by_hand}", on_tensors.target);
    });
}

/// Whether a wave can come back to the instruction at `start`.
fn is_in_loop(lines: &[String], start: usize) -> bool {
    let (mut pending, mut seen) = (vec![start + 1], std::collections::HashSet::new());
    while let Some(at) = pending.pop() {
        let Some(line) = lines.get(at).filter(|_| seen.insert(at)) else { continue };
        let (mnemonic, operand) = line.split_once(' ').unwrap_or((line, ""));
        if mnemonic.contains("branch") {
            pending.extend(lines.iter().position(|other| other.ends_with(&format!("<{operand}>:"))));
        }
        pending.extend((!["s_branch", "s_endpgm"].contains(&mnemonic)).then_some(at + 1));
    }
    seen.contains(&start)
}

/// The lanes of a wave leave a loop together, so a lock that is released after its loop is never released.
#[test]
fn on_amd_what_a_lock_guards_stays_in_its_loop() {
    let mut locks = code_for(|target| matches!(target, CodeTarget::Llvm(Target::Amdgpu(_))));
    locks.retain(|(kernel, _)| kernel.name.contains("::waits::") && kernel.name.ends_with("locked"));
    assert!(!locks.is_empty(), "CHOIR_TARGETS names no AMD GPU");
    for (kernel, code) in locks {
        let lines = disassemble(&code);
        let is_guarded = |&at: &usize| lines[at].starts_with("global_atomic_add");
        let guarded: Vec<usize> = (0..lines.len()).filter(is_guarded).collect();
        let is_enclosed = !guarded.is_empty() && guarded.iter().all(|&at| is_in_loop(&lines, at));
        assert!(is_enclosed, "{} for {}:\n{}", kernel.name, code.target, lines.join("\n"));
    }
}

/// For each AMD target, its name and the mnemonics of the entry that an ordinary launch of this kernel takes.
fn amd_mnemonics(kernel: &str) -> Vec<(String, Vec<String>)> {
    let mut found = code_for(|target| matches!(target, CodeTarget::Llvm(Target::Amdgpu(_))));
    found.retain(|(it, _)| it.name.ends_with(kernel));
    assert!(!found.is_empty(), "CHOIR_TARGETS names no AMD GPU");
    let of_code = |(_, code): (Kernel<'_>, Code<'_>)| {
        let label = format!("<{}>:", entries(&code).pop().unwrap());
        let lines = disassemble(&code).into_iter().skip_while(|line| !line.ends_with(&label)).skip(1);
        let own = lines.take_while(|line| !line.ends_with(">:") || line.contains(" <L"));
        (code.target.to_string(), own.filter_map(|line| line.split(' ').next().map(str::to_owned)).collect())
    };
    found.into_iter().map(of_code).collect()
}

fn count(mnemonics: &[String], part: &str) -> usize {
    mnemonics.iter().filter(|mnemonic| mnemonic.contains(part)).count()
}

#[test]
fn on_amd_tiles_are_multiplied_where_they_lie() {
    for (target, code) in amd_mnemonics("::tiles::tiled") {
        let product = match &*target {
            "gfx10-3" => "v_fma",
            "gfx11" | "gfx12" => "v_wmma",
            _ => "v_mfma",
        };
        assert!(count(&code, product) >= 8, "{target}");
        assert_eq!(count(&code, "permute") + count(&code, "swizzle") + count(&code, "permlane"), 0, "{target}");
    }
}

#[test]
fn on_amd_shuffles_by_constants_take_no_address() {
    for (target, code) in amd_mnemonics("::fixed_exchanges") {
        // A wave of 64 has nothing for the one that multiplies the lane's number.
        assert_eq!(count(&code, "ds_bpermute"), usize::from(target.starts_with("gfx9")), "{target}");
        assert!(count(&code, "_dpp") >= 8, "{target}");
    }
}

#[test]
fn on_amd_maxima_and_float_sums_are_instructions() {
    for (target, code) in amd_mnemonics("::extremes") {
        let has = |parts: [&str; 2]| parts.iter().any(|part| count(&code, part) > 0);
        assert!(has(["global_atomic_smax", "global_atomic_max_i32"]), "{target}");
        assert_eq!(count(&code, "global_atomic_add_f32") > 0, target != "gfx10-3", "{target}");
    }
}
