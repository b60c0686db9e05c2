//! The machine code of the kernel set for `sm_90`, beside nvcc's.
//!
//! The listings stay in the folder `sass` beside this program, as `KERNEL.ours.sass` and `KERNEL.nvcc.sass`.

use crate::harness::{Outcome, Report, cuda_tool};
use crate::kernel_set::{self, Pair};
use crate::sass;
use crate::thread_cost::{Counts, ThreadCost};
use std::fs;
use std::path::Path;
use std::process::Command;

/// What is compared: our kernels, and the way in which nvcc compiles their peers.
struct Setting {
    pairs: Vec<Pair>,
    nvcc_flags: &'static str,
    /// It ends the names of this setting's files.
    suffix: &'static str,
}

fn checked() -> Setting {
    Setting { pairs: kernel_set::checked(), nvcc_flags: "", suffix: "" }
}

struct Figures {
    cost: ThreadCost,
    registers: usize,
    local_bytes: usize,
}

struct Compared {
    name: &'static str,
    ours: Figures,
    peer: Figures,
    /// The elements that a thread of ours takes, where the peer's takes one.
    elements: usize,
}

/// Runs a command of NVIDIA's in `folder`, and gives what it prints.
fn run(folder: &Path, command: &str) -> Outcome<String> {
    let mut words = command.split_whitespace();
    let tool = words.next().unwrap_or_default();
    let output = Command::new(cuda_tool(tool)?).args(words).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{tool} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The resources and the disassembly of the kernels in a file. They are kept for as long as nothing changes.
pub fn compile(folder: &Path, compiler: &str, file: &str, source: &str) -> Outcome<String> {
    let source = format!("// {compiler}, beside {}\n{source}", cuda_tool("ptxas")?.canonicalize()?.display());
    let kept = folder.join(format!("{file}.txt"));
    if kept.exists() && fs::read_to_string(folder.join(file)).is_ok_and(|before| before == source) {
        return Ok(fs::read_to_string(kept)?);
    }
    if kept.exists() {
        fs::remove_file(&kept)?;
    }
    fs::write(folder.join(file), source)?;
    run(folder, &format!("{compiler} -arch=sm_90 {file} -o out.cubin"))?;
    let text = run(folder, "cuobjdump -res-usage out.cubin")? + &run(folder, "nvdisasm -c out.cubin")?;
    fs::write(kept, &text)?;
    Ok(text)
}

fn figures(compiled: &str, entry: &str, elements: usize, listing: &Path) -> Outcome<Figures> {
    let code = sass::kernel(compiled, entry).ok_or_else(|| format!("there is no code for {entry}"))?;
    fs::write(listing, code)?;
    let read = || {
        let (_, resources) = compiled.split_once(&format!("Function {entry}:"))?;
        let field = |name| resources.split_whitespace().find_map(|word| word.strip_prefix(name))?.parse().ok();
        let code = sass::parse(code);
        let cost = if elements > 1 { ThreadCost::of_chunk(code) } else { ThreadCost::of(&code) }?;
        Some(Figures { cost, registers: field("REG:")?, local_bytes: field("STACK:")? })
    };
    Ok(read().ok_or_else(|| format!("cannot find a path through {entry}, or its resources"))?)
}

fn compare(report: &mut Report, setting: Setting, row: fn(&mut Report, Compared)) -> Outcome {
    let Setting { pairs, nvcc_flags, suffix } = setting;
    let folder = std::env::current_exe()?.with_file_name("sass");
    fs::create_dir_all(&folder)?;
    for pair in pairs {
        let Pair { name, ref peer, .. } = pair;
        if !report.wants(name) {
            continue;
        }
        let code = pair.code("sm_90")?;
        let ptx = str::from_utf8(code.bytes)?.trim_end_matches('\0');
        // An ordinary launch takes the last entry.
        let entry = ptx.rsplit_once(".entry ").and_then(|(_, rest)| rest.split('(').next()).ok_or("it has no entry")?;
        let ours = compile(&folder, &format!("ptxas --entry {entry}"), &format!("{name}{suffix}.ptx"), ptx)?;
        let nvcc = format!("nvcc -cubin -DWARP=32 {nvcc_flags}");
        let peers = compile(&folder, &nvcc, &format!("{}{suffix}.cu", peer.file), peer.source)?;
        let elements = code.fast.as_ref().map_or(1, |fast| fast.chunk.max(1) as usize);
        let compared = Compared {
            name,
            ours: figures(&ours, entry, elements, &folder.join(format!("{name}{suffix}.ours.sass")))?,
            peer: figures(&peers, peer.entry, 1, &folder.join(format!("{name}{suffix}.nvcc.sass")))?,
            elements,
        };
        row(report, compared);
    }
    Ok(())
}

fn thread_row(report: &mut Report, Compared { name, ours, peer, elements }: Compared) {
    let Counts { ours, peer } = ours.cost.whole_threads(&peer.cost, elements);
    // The peer could take several elements too, so that gain must not make up for other kernels.
    let gains_by_elements = elements > 1 && ours < peer;
    report.row(name, if gains_by_elements { peer } else { ours }, peer, "instructions");
    if gains_by_elements {
        report.note(format_args!("    counted as even: {ours:.2} for each of a thread's {elements} elements"));
    }
}

pub fn whole_threads(report: &mut Report) -> Outcome {
    compare(report, checked(), thread_row)
}

/// Ours without bounds checks, and nvcc's without the fused arithmetic that Rust does not allow.
#[cfg(feature = "unchecked")]
pub fn unchecked(report: &mut Report) -> Outcome {
    let setting = Setting { pairs: kernel_set::unchecked(), nvcc_flags: "-fmad=false", suffix: "-unchecked" };
    compare(report, setting, thread_row)
}

pub fn hot_loops(report: &mut Report) -> Outcome {
    compare(report, checked(), |report, Compared { name, ours, peer, .. }| {
        if let Some(Counts { ours, peer }) = ours.cost.hot_loops(&peer.cost) {
            report.row(name, ours, peer, "instructions");
        }
    })
}

pub fn registers(report: &mut Report) -> Outcome {
    compare(report, checked(), |report, Compared { name, ours, peer, .. }| {
        report.row(name, ours.registers as f64, peer.registers as f64, "registers");
        if ours.local_bytes + peer.local_bytes > 0 {
            report.note(format_args!("    local memory: {} bytes against {}", ours.local_bytes, peer.local_bytes));
        }
    })
}
