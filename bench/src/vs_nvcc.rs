//! The machine code of the textbook kernels for `sm_90`, with bounds checks on, beside nvcc's.

use crate::harness::{Outcome, Report, cuda_tool, ptx};
use crate::sass::{Listing, Path, width};
use crate::textbook::{self as ours, PEERS};
use choir_rt::include_kernel;
use std::fs;
use std::process::Command;

/// A module's text, and the name of an entry.
type Ptx = (&'static str, &'static str);
/// How much of the kernel's work an instruction does.
type Work = fn(&str) -> usize;

fn count(opcode: &str, start: &str) -> usize {
    opcode.starts_with(start).into()
}

fn words_loaded(opcode: &str) -> usize {
    count(opcode, "LDG") * width(opcode) / 4
}

/// The names are those of the peers.
fn cases() -> Outcome<Vec<(&'static str, Ptx, Work)>> {
    macro_rules! cases {
        ($($name:ident: $work:expr,)*) => { vec![$((stringify!($name), ptx(include_kernel!(ours::$name))?, $work),)*] };
    }
    Ok(cases! {
        saxpy: |it| count(it, "FFMA"),
        gelu: words_loaded,
        stencil: |it| count(it, "FMUL"),
        mandelbrot: |it| count(it, "FMUL"),
        matmul: |it| count(it, "FFMA"),
        spmv: |it| count(it, "FFMA"),
        block_sums: |it| count(it, "FADD") + count(it, "STG") + words_loaded(it),
        block_scan: |it| count(it, "FADD") + count(it, "STG") + words_loaded(it),
        transpose: |it| count(it, "LDS"),
        tiled_matmul: |it| count(it, "FFMA"),
        histogram: |it| count(it, "ATOMS"),
        n_body: |it| count(it, "MUFU"),
    })
}

struct Figures {
    hot: Path,
    registers: usize,
    stack_bytes: usize,
}

/// Runs a tool in `folder`, and gives what it prints.
fn run(folder: &std::path::Path, tool: &str, arguments: &str) -> Outcome<String> {
    let output = Command::new(cuda_tool(tool)?).args(arguments.split(' ')).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{tool} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// The disassembly and the resources of each kernel in a file.
struct Compiled {
    listing: String,
    resources: String,
}

impl Compiled {
    fn new(file: &str, source: &str, tool: &str) -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        let folder = folder.path();
        fs::write(folder.join(file), source)?;
        run(folder, tool, &format!("-arch=sm_90 {}{file} -o out.cubin", if tool == "nvcc" { "-cubin " } else { "" }))?;
        let (listing, resources) =
            (run(folder, "nvdisasm", "-c out.cubin")?, run(folder, "cuobjdump", "-res-usage out.cubin")?);
        Ok(Self { listing, resources })
    }

    fn figures(&self, kernel: &str, work: Work) -> Outcome<Figures> {
        let read = || {
            let (_, resources) = self.resources.split_once(&format!("Function {kernel}:"))?;
            let field = |name| resources.split_whitespace().find_map(|word| word.strip_prefix(name))?.parse().ok();
            let hot = Listing::parse(&self.listing, kernel)?.hot_path(work)?;
            Some(Figures { hot, registers: field("REG:")?, stack_bytes: field("STACK:")? })
        };
        Ok(read().ok_or_else(|| format!("cannot find the hot path and the resources of {kernel}"))?)
    }
}

fn compare(report: &mut Report, row: fn(&mut Report, &str, Figures, Figures)) -> Outcome {
    let cases: Vec<_> = cases()?.into_iter().filter(|case| report.wants(case.0)).collect();
    if cases.is_empty() {
        return Ok(());
    }
    let peers = Compiled::new("peers.cu", PEERS, "nvcc")?;
    for (name, (text, entry), work) in cases {
        row(report, name, Compiled::new("ours.ptx", text, "ptxas")?.figures(entry, work)?, peers.figures(name, work)?);
    }
    Ok(())
}

/// Instructions on the hot path, with ours scaled to the work that the peer's path does.
pub fn instructions(report: &mut Report) -> Outcome {
    compare(report, |report, name, Figures { hot: ours, .. }, Figures { hot: peer, .. }| {
        let scaled = (ours.instructions * peer.work) as f64 / ours.work as f64;
        report.row(name, scaled, peer.instructions as f64, "instructions");
        if ours.widest_load != peer.widest_load {
            report.note(format_args!("    widest load: {} bytes against {}", ours.widest_load, peer.widest_load));
        }
    })
}

pub fn registers(report: &mut Report) -> Outcome {
    compare(report, |report, name, ours, peer| {
        report.row(name, ours.registers as f64, peer.registers as f64, "registers");
        if ours.stack_bytes + peer.stack_bytes > 0 {
            report.note(format_args!("    local memory: {} bytes against {}", ours.stack_bytes, peer.stack_bytes));
        }
    })
}
