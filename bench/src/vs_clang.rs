//! The machine code of the kernel set and of two matrix kernels for gfx942, beside clang's.
//!
//! The listings stay in the folder `amd` beside this program, as `KERNEL.ours.s` and `KERNEL.clang.s`.

use crate::amd_listing;
use crate::harness::{NotMeasured, Outcome, Report};
use crate::kernel_set::{self, Pair};
use crate::thread_cost::{Counts, ThreadCost};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PRELUDE: &str = include_str!("../peers/cuda_as_hip.h");
const CLANG: &str = "clang -x hip --offload-arch=gfx942 --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib \
                     -O3 -DWARP=64 -D__CUDACC__ -S";

struct Figures {
    cost: ThreadCost,
    /// With the accumulator registers, which come from the same file.
    vgprs: usize,
    scratch_bytes: usize,
    /// In loops.
    permutations: usize,
}

struct Compared {
    name: &'static str,
    ours: Figures,
    peer: Figures,
    /// The elements that a thread of ours takes, where the peer's takes one.
    elements: usize,
}

/// Runs a command of LLVM's in `folder`, and gives what it prints.
fn run(folder: &Path, command: &str) -> Outcome<String> {
    let mut words = command.split_whitespace();
    let name = words.next().unwrap_or_default();
    let tool = std::env::var_os("LLVM_SYS_221_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin").join(name));
    let tool = tool.filter(|tool| tool.exists());
    let tool = tool.ok_or_else(|| NotMeasured(format!("it needs LLVM 22's {name}; run `./x bench`")))?;
    let output = Command::new(tool).args(words).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{name} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The metadata and the disassembly of a code object.
fn describe(folder: &Path, object: &str) -> Outcome<String> {
    let metadata = run(folder, &format!("llvm-readelf --notes {object}"))?;
    Ok(metadata + &run(folder, &format!("llvm-objdump -d --symbolize-operands {object}"))?)
}

/// The result is kept for as long as nothing changes.
fn compile(folder: &Path, file: &str, source: &str) -> Outcome<String> {
    let source = format!("// {CLANG}\n{PRELUDE}\n{source}");
    let [input, kept] = ["hip", "txt"].map(|extension| folder.join(format!("{file}.{extension}")));
    if kept.exists() && fs::read_to_string(&input).is_ok_and(|before| before == source) {
        return Ok(fs::read_to_string(kept)?);
    }
    if kept.exists() {
        fs::remove_file(&kept)?;
    }
    fs::write(input, source)?;
    run(folder, &format!("{CLANG} {file}.hip -o out.s"))?;
    // Clang would go on to link an object, with a linker that may not be installed.
    run(folder, "llvm-mc -triple amdgcn-amd-amdhsa -mcpu gfx942 -filetype obj out.s -o out.o")?;
    let text = describe(folder, "out.o")?;
    fs::write(kept, &text)?;
    Ok(text)
}

fn figures(described: &str, entry: &str, elements: usize, listing: &Path) -> Outcome<Figures> {
    let code = amd_listing::kernel(described, entry).ok_or_else(|| format!("there is no code for {entry}"))?;
    fs::write(listing, code)?;
    let lines = amd_listing::lines(code);
    let permutes = |&at: &usize| amd_listing::permutes(&lines[at]) && amd_listing::is_in_loop(&lines, at);
    let instructions = amd_listing::parse(&lines);
    let read = || {
        let metadata = described.split(".agpr_count:").find(|kernel| kernel.contains(&format!(" {entry}.kd\n")))?;
        let field = |name: &str| metadata.split_once(name)?.1.split_whitespace().next()?.parse().ok();
        Some(Figures {
            cost: if elements > 1 { ThreadCost::of_chunk(instructions) } else { ThreadCost::of(&instructions) }?,
            vgprs: field(".vgpr_count:")?,
            scratch_bytes: field(".private_segment_fixed_size:")?,
            permutations: (0..lines.len()).filter(permutes).count(),
        })
    };
    Ok(read().ok_or_else(|| format!("cannot find a path through {entry}, or its resources"))?)
}

fn compare(report: &mut Report, row: fn(&mut Report, Compared)) -> Outcome {
    let folder = std::env::current_exe()?.with_file_name("amd");
    fs::create_dir_all(&folder)?;
    for pair in kernel_set::checked().into_iter().chain(kernel_set::matrices()) {
        let Pair { name, ref peer, .. } = pair;
        if !report.wants(name) {
            continue;
        }
        let code = pair.code("gfx942")?;
        fs::write(folder.join("ours.hsaco"), code.bytes)?;
        let entry = code.fast.as_ref().map_or(&code.entry, |fast| &fast.entry);
        let peers = compile(&folder, peer.file, peer.source)?;
        let elements = code.fast.as_ref().map_or(1, |fast| fast.chunk.max(1) as usize);
        let compared = Compared {
            name,
            ours: figures(&describe(&folder, "ours.hsaco")?, entry, elements, &folder.join(format!("{name}.ours.s")))?,
            peer: figures(&peers, peer.entry, 1, &folder.join(format!("{name}.clang.s")))?,
            elements,
        };
        row(report, compared);
    }
    Ok(())
}

fn thread_row(report: &mut Report, Compared { name, ours, peer, elements }: Compared) {
    let Counts { ours, peer } = ours.cost.whole_threads(&peer.cost, elements);
    // The peer could take several elements too, so that gain must not make up for other kernels.
    report.row(name, if elements > 1 { ours.max(peer) } else { ours }, peer, "instructions");
}

/// A kernel that has no loop counts whole.
pub fn hot_loops(report: &mut Report) -> Outcome {
    compare(report, |report, compared| {
        let Compared { name, ref ours, ref peer, .. } = compared;
        // With several elements to a thread, our only loop is for the few at the end.
        let counts = ours.cost.hot_loops(&peer.cost).filter(|_| compared.elements == 1);
        let Some(counts) = counts else { return thread_row(report, compared) };
        report.row(name, counts.ours, counts.peer, "instructions");
        if name.starts_with("matrix") {
            report.note(format_args!("    lane permutations: {} against {}", ours.permutations, peer.permutations));
        }
    })
}

pub fn whole_threads(report: &mut Report) -> Outcome {
    compare(report, thread_row)
}

pub fn registers(report: &mut Report) -> Outcome {
    compare(report, |report, Compared { name, ours, peer, .. }| {
        report.row(name, ours.vgprs as f64, peer.vgprs as f64, "VGPRs");
        if ours.scratch_bytes + peer.scratch_bytes > 0 {
            report
                .note(format_args!("    scratch memory: {} bytes against {}", ours.scratch_bytes, peer.scratch_bytes));
        }
    })
}
