use std::path::{Path, PathBuf};
use std::{env, fs};

/// A file's kernels without their bounds checks, as a module of the same name.
fn unchecked_module(file: &Path) -> String {
    println!("cargo::rerun-if-changed={}", file.display());
    let source = fs::read_to_string(file).unwrap();
    let lines = source.lines().take_while(|&line| line != "#[cfg(test)]").filter(|line| !line.contains("include_str!"));
    let code = lines.collect::<Vec<_>>().join("\n").replace("#[kernel]", "#[kernel()]");
    let code = code.replace("#[kernel(", "#[kernel(unsafe(no_bounds_checks), targets(sm_90), ");
    format!("pub mod {} {{\n{code}\n}}\n", file.file_stem().unwrap().display())
}

fn write_unchecked_kernels() {
    let workloads = fs::read_dir("../tests/workloads/src").unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = workloads.filter(|file| !file.ends_with("lib.rs")).collect();
    files.push("src/textbook.rs".into());
    files.sort();
    let modules: String = files.iter().map(|file| unchecked_module(file)).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("unchecked.rs"), modules).unwrap();
}

fn main() {
    if cfg!(feature = "unchecked") {
        write_unchecked_kernels();
    }
    choir_build::Build::new().targets(["cpu", "sm_75", "sm_90", "gfx942", "gfx11"]).compile();
}
