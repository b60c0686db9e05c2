//! The `aie` and `aiex` dialects. Most cases are files under `tests/aie`, named after their pass.

mod coalescing;
mod configuration;
pub mod corpus;
mod herds;
mod stream;

use crate::support::{Run, mlir_files, run, tests};
use std::path::Path;

/// Runs a command line with `choir` and `FileCheck` on the path.
fn shell(line: &str, folder: &Path) -> Run {
    let choir = Path::new(env!("CARGO_BIN_EXE_choir")).parent().unwrap();
    let path = format!("PATH=$PATH:'{}/bin'; PATH='{}':$PATH", env!("MLIR_SYS_220_PREFIX"), choir.display());
    run("bash", folder, &["-eo", "pipefail", "-c", &format!("{path}; {line}")], b"")
}

#[test]
fn each_file_passes_its_run_lines() {
    let (folder, mut failures) = (tests().join("aie"), String::new());
    for file in mlir_files(&folder) {
        let (text, name) =
            (std::fs::read_to_string(&file).unwrap(), file.strip_prefix(&folder).unwrap().to_str().unwrap());
        let lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("// RUN: ")).collect();
        assert!(!lines.is_empty(), "{name} has no RUN line");
        for line in lines {
            let outcome = shell(&line.replace("%s", name), &folder);
            if outcome.code != Some(0) {
                failures += &format!("{name}: {line}\n{}\n", outcome.errors);
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn a_file_saved_on_windows_gives_the_same_stream() {
    let clean = std::fs::read_to_string(tests().join("aie/npu-to-binary.mlir")).unwrap();
    let saved = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    assert_eq!(stream::translate(&saved), stream::translate(&clean));
}
