//! What `cargo build` takes after an edit, in a user's project that is written under the target directory.

use crate::harness::{NotMeasured, Outcome, Report, cuda_tool, race};
use crate::textbook::PEERS;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TEXTBOOK: &str = include_str!("textbook.rs");
/// The text in `saxpy` that each edit changes.
const EDITED: &str = "a.mul_add(x[i], *y)";

const NVCC_SCRIPT: &str = include_str!("../peers/nvcc_script.rs");
const CUDARC_PROGRAM: &str = include_str!("../peers/cudarc_program.rs");
const CUDARC: &str = "[dependencies.cudarc]\nversion = '0.19'\ndefault-features = false\n\
                      features = ['cuda-13000', 'driver', 'dynamic-loading', 'nvrtc', 'std']\n";
/// An empty variable leaves the choice to choir.
const DEFAULT_TARGETS: &str = "";
const DEFAULT_NVIDIA: &str = "sm_75,sm_80,sm_90";

struct Workload {
    name: &'static str,
    kernels: &'static str,
    peers: &'static str,
}

macro_rules! workloads {
    ($($name:literal),*) => {
        [$(Workload {
            name: $name,
            kernels: include_str!(concat!("../../tests/workloads/src/", $name, ".rs")),
            peers: include_str!(concat!("../peers/cuda/", $name, ".cu")),
        }),*]
    };
}

/// Nine more kernels, which need no other crate.
const WORKLOADS: [Workload; 3] = workloads!("cg", "kmeans", "stencil3d");

/// What a project launches its kernels with.
#[derive(Clone, Copy)]
enum Library {
    Choir { targets: &'static str },
    Cudarc,
    None,
}

struct Project {
    folder: PathBuf,
    targets: &'static str,
    edits: u32,
}

impl Project {
    fn new(name: &str, library: Library) -> Outcome<Self> {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        if !repository.join("choir-build").exists() {
            return Err(NotMeasured("it needs choir's repository".into()).into());
        }
        let folder = std::env::current_exe()?.with_file_name("edited").join(name);
        let (targets, dependencies) = match library {
            Library::Choir { targets } => {
                let [runtime, builder] = ["choir-rt", "choir-build"].map(|name| repository.join(name));
                let runtime = format!("[dependencies]\nchoir-rt.path = {runtime:?}\n");
                (targets, format!("{runtime}[build-dependencies]\nchoir-build.path = {builder:?}\n"))
            }
            Library::Cudarc => ("", CUDARC.into()),
            Library::None => ("", String::new()),
        };
        let this = Self { folder, targets, edits: 0 };
        if let Library::Choir { .. } = library {
            this.write("build.rs", "fn main() { choir_build::compile(); }")?;
        }
        this.write(
            "Cargo.toml",
            &format!("[workspace]\n[package]\nname = '{name}'\nedition = '2024'\n{dependencies}"),
        )?;
        fs::copy(repository.join("Cargo.lock"), this.folder.join("Cargo.lock"))?;
        Ok(this)
    }

    /// A file that is so already keeps its time.
    fn write(&self, file: &str, text: &str) -> Outcome {
        let path = self.folder.join(file);
        if fs::read_to_string(&path).is_ok_and(|old| old == text) {
            return Ok(());
        }
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        Ok(fs::write(path, text)?)
    }

    fn target_folder(&self) -> PathBuf {
        self.folder.with_file_name("target")
    }

    /// A number that makes a source differ from every earlier one.
    fn next_edit(&mut self) -> u32 {
        self.edits += 1;
        self.edits
    }

    fn build(&self, main: &str) -> Outcome {
        self.write("src/main.rs", main)?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline"]).current_dir(&self.folder).env("CHOIR_TARGETS", self.targets);
        let output = cargo.env("CARGO_TARGET_DIR", self.target_folder()).env_remove("CHOIR_KERNELS").output()?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }
}

/// `text` up to the line that starts its second kernel.
fn first_kernel<'a>(text: &'a str, start: &str) -> &'a str {
    text.match_indices(start).nth(1).map_or(text, |(end, _)| &text[..end])
}

/// A program with these kernels, which launches `saxpy`.
fn program(kernels: &str, statement: &str) -> String {
    let kernels = kernels.lines().filter(|line| !line.contains("include_str!")).collect::<Vec<_>>().join("\n");
    format!(
        "{kernels}
        fn main() -> choir_rt::Result<()> {{
            {statement}
            let dev = Device::best()?;
            let (x, mut y) = (dev.zeros(3)?, dev.zeros(3)?);
            include_kernel!(saxpy).launch(&dev, 2.0, &x, &mut y)
        }}"
    )
}

/// The same kernels for choir and for nvcc.
#[derive(Clone, Copy)]
struct Sources {
    name: &'static str,
    textbook: (&'static str, &'static str),
    has_workloads: bool,
}

/// Ours and the peer's are both the whole of `cargo build`, which also compiles and links a program that launches one
/// kernel.
pub fn kernel_edits(report: &mut Report) -> Outcome {
    let only = (first_kernel(TEXTBOOK, "\n#[kernel"), first_kernel(PEERS, "\nKERNEL"));
    let one = Sources { name: "one", textbook: only, has_workloads: false };
    let twelve = Sources { name: "twelve", textbook: (TEXTBOOK, PEERS), has_workloads: false };
    let all = Sources { name: "all", has_workloads: true, ..twelve };
    let cases = [
        ("the only kernel, sm_90", one, "sm_90", Change::OneKernel),
        ("one of 12 kernels, sm_90", twelve, "sm_90", Change::OneKernel),
        ("one of 21 kernels, 3 sm_ targets", all, DEFAULT_NVIDIA, Change::OneKernel),
        ("one of 21 kernels, default targets", all, DEFAULT_TARGETS, Change::OneKernel),
        ("all 21 kernels, 3 sm_ targets", all, DEFAULT_NVIDIA, Change::AllKernels),
        ("all 21 kernels, default targets", all, DEFAULT_TARGETS, Change::AllKernels),
    ];
    for (case, sources, targets, change) in cases {
        if report.wants(case) {
            let (ours, peer) = race_builds(sources, targets, change)?;
            report.row(case, ours, peer, "ms");
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// An edit that also moves the lines of the kernels below it.
    OneKernel,
    /// The same, with nothing kept of any kernel's code.
    AllKernels,
}

fn race_builds(sources: Sources, targets: &'static str, change: Change) -> Outcome<(f64, f64)> {
    let nvidia = if targets == DEFAULT_TARGETS { DEFAULT_NVIDIA } else { targets };
    let script =
        NVCC_SCRIPT.replace("NVCC_PATH", &cuda_tool("nvcc")?.to_string_lossy()).replace("NVCC_TARGETS", nvidia);
    let mut ours = Project::new(sources.name, Library::Choir { targets })?;
    let mut peer = Project::new(&format!("{}-nvcc", sources.name), Library::Cudarc)?;
    peer.write("build.rs", &script)?;
    let workloads = if sources.has_workloads { &WORKLOADS[..] } else { &[] };
    let mut modules = String::new();
    for Workload { name, kernels, peers } in workloads {
        modules += &format!("pub mod {name};\n");
        ours.write(&format!("src/{name}.rs"), kernels)?;
        peer.write(&format!("cuda/{name}.cu"), peers)?;
    }

    let (kernels, peers) = sources.textbook;
    let build_ours = || {
        if change == Change::AllKernels {
            let _ = fs::remove_dir_all(ours.target_folder().join("choir/cache"));
        }
        let number = ours.next_edit();
        let edited = kernels.replace(EDITED, &format!("{EDITED}{} + {number}.0", "\n".repeat(number as usize)));
        ours.build(&(program(&edited, "") + &modules))
    };
    let build_peer = || {
        let number = peer.next_edit();
        peer.write("cuda/textbook.cu", &format!("{peers}\n// {number}"))?;
        for Workload { name, peers, .. } in workloads.iter().filter(|_| change == Change::AllKernels) {
            peer.write(&format!("cuda/{name}.cu"), &format!("{peers}\n// {number}"))?;
        }
        peer.build(CUDARC_PROGRAM)
    };
    race(build_ours, build_peer)
}

/// 500 functions of 15 lines, with the collections and formatting of ordinary host code, and one that calls them.
fn host_code() -> String {
    let function = |number| {
        format!(
            "#[derive(Clone, Debug, Default, PartialEq)]
            struct Record{number} {{
                name: String,
                values: Vec<u32>,
            }}
            fn step{number}(text: &str) -> usize {{
                let mut records = Vec::<Record{number}>::new();
                for word in text.split(' ') {{
                    let values = word.bytes().map(|byte| u32::from(byte) + {number}).collect();
                    records.push(Record{number} {{ name: word.to_uppercase(), values }});
                }}
                records.dedup();
                format!(\"{{records:?}}\").len()
            }}\n\n"
        )
    };
    let calls: Vec<String> = (0..500).map(|number| format!("step{number}")).collect();
    let all = format!("fn all(text: &str) -> usize {{ [{}].iter().map(|step| step(text)).sum() }}", calls.join(", "));
    (0..500).map(function).chain([all]).collect()
}

pub fn host_edit(report: &mut Report) -> Outcome {
    const CASE: &str = "7,500 lines, vs the same without choir";
    if !report.wants(CASE) {
        return Ok(());
    }
    let (mut with, mut without) =
        (Project::new("large", Library::Choir { targets: "cpu,sm_90" })?, Project::new("plain", Library::None)?);
    let (host, statement) = (host_code(), |number| format!("dbg!(all(\"edit {number}\"));"));
    let (ours, peer) = race(
        || {
            let edited = statement(with.next_edit());
            with.build(&(program(TEXTBOOK, &edited) + &host))
        },
        || {
            let edited = statement(without.next_edit());
            without.build(&format!("fn main() {{ {edited} }}\n{host}"))
        },
    )?;
    report.row(CASE, ours, peer, "ms");
    report.note(format_args!("  choir adds {:.2} s", (ours - peer) / 1e3));
    Ok(())
}
