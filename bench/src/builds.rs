//! What `cargo build` takes after an edit, in a user's project that is written under the target directory.

use crate::harness::{NotMeasured, Outcome, Report, cuda_tool, race};
use crate::textbook::PEERS;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TEXTBOOK: &str = include_str!("textbook.rs");
/// The text in `saxpy` that each edit changes.
const EDITED: &str = "a.mul_add(x[i], *y)";

struct Project {
    folder: PathBuf,
    targets: &'static str,
    edits: u32,
}

fn succeed(command: &mut Command) -> Outcome {
    let output = command.output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

impl Project {
    /// With no targets, it has no build script.
    fn new(name: &str, targets: &'static str) -> Outcome<Self> {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        if !repository.join("choir-build").exists() {
            return Err(NotMeasured("it needs choir's repository".into()).into());
        }
        let folder = std::env::current_exe()?.with_file_name("edited").join(name);
        fs::create_dir_all(folder.join("src"))?;
        let [runtime, builder] = ["choir-rt", "choir-build"].map(|name| repository.join(name));
        let mut manifest = format!("[workspace]\n[package]\nname = '{name}'\nedition = '2024'\n");
        if !targets.is_empty() {
            manifest += &format!("[dependencies]\nchoir-rt.path = {runtime:?}\n");
            manifest += &format!("[build-dependencies]\nchoir-build.path = {builder:?}\n");
            fs::write(folder.join("build.rs"), "fn main() { choir_build::compile(); }")?;
        }
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(repository.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        Ok(Self { folder, targets, edits: 0 })
    }

    /// Builds a source that differs from every earlier one, by the number that it is given.
    fn build(&mut self, source: impl Fn(u32) -> String) -> Outcome {
        self.edits += 1;
        fs::write(self.folder.join("src/main.rs"), source(self.edits))?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline"]).current_dir(&self.folder).env("CHOIR_TARGETS", self.targets);
        succeed(cargo.env("CARGO_TARGET_DIR", self.folder.with_file_name("target")).env_remove("CHOIR_KERNELS"))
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

/// Ours is the whole of `cargo build`, which also compiles and links the host's program. nvcc only makes PTX.
pub fn kernel_edits(report: &mut Report) -> Outcome {
    let only = (first_kernel(TEXTBOOK, "\n#[kernel"), first_kernel(PEERS, "\nKERNEL"));
    let cases = [
        ("one of 12 kernels, sm_90", "twelve", "sm_90", (TEXTBOOK, PEERS)),
        ("the only kernel, sm_90", "one", "sm_90", only),
        ("the only kernel, sm_90 and cpu", "one", "sm_90,cpu", only),
    ];
    for (case, name, targets, (kernels, peers)) in cases {
        if !report.wants(case) {
            continue;
        }
        let mut nvcc = Command::new(cuda_tool("nvcc")?);
        let mut project = Project::new(name, targets)?;
        fs::write(project.folder.join("peers.cu"), peers)?;
        nvcc.args(["-arch=sm_90", "-ptx", "peers.cu"]).current_dir(&project.folder);
        let edited = |number| program(&kernels.replace(EDITED, &format!("{EDITED} + {number}.0")), "");
        let (ours, peer) = race(|| project.build(edited), || succeed(&mut nvcc))?;
        report.row(case, ours, peer, "ms");
    }
    Ok(())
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
    let (mut with, mut without) = (Project::new("large", "cpu,sm_90")?, Project::new("plain", "")?);
    let (host, statement) = (host_code(), |number| format!("dbg!(all(\"edit {number}\"));"));
    let (ours, peer) = race(
        || with.build(|number| program(TEXTBOOK, &statement(number)) + &host),
        || without.build(|number| format!("fn main() {{ {} }}\n{host}", statement(number))),
    )?;
    report.row(CASE, ours, peer, "ms");
    report.note(format_args!("  choir adds {:.2} s", (ours - peer) / 1e3));
    Ok(())
}
