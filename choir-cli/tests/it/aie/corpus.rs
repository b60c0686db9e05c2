//! mlir-aie's own tests, which are kept outside the repository.

use super::shell;
use crate::support::{choir, mlir_files, tests};
use std::path::PathBuf;

const FOLDERS: &str = "aie-create-{cores,locks} aie-lower-{memcpy,multicast,broadcast-packet,set-lock} aiex-* \
    aie-{transform,materialize,substitute,assign-runtime,dma,txn,legalize,expand,npu}-* aie-ctrl* syntax-and-verifiers";

/// docs/aie.md gives the reasons.
const DIFFERENCES: [&str; 5] = [
    "aie-dma-tasks-to-npu/bd-chains-and-dma-tasks__dma-tasks-to-npu__good-5.mlir",
    "aie-dma-tasks-to-npu/bd-chains-and-dma-tasks__dma-tasks-to-npu__good-7.mlir",
    "aie-dma-tasks-to-npu/bd-chains-and-dma-tasks__dma-tasks-to-npu__good-9.mlir",
    "aie-dma-to-npu/Targets__NPU__npu_blockwrite_instgen.mlir",
    "aie-npu-to-binary/Targets__NPU__npu_blockwrite_instgen.mlir",
];

pub fn folder() -> PathBuf {
    tests().join("../../../shared/corpus/aie")
}

#[choir_corpus::test]
fn upstream_s_checks_hold() {
    let folder = folder();
    let report = shell(&format!("../check \"$(command -v choir)\" {FOLDERS}"), &folder).text();
    let mut failed: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("FAIL ")?.split(':').next()).collect();
    failed.sort_unstable();
    assert_eq!(failed, DIFFERENCES, "{report}");
}

#[choir_corpus::test]
fn valid_files_print_as_they_parse() {
    let invalid = ["RUN: not ", "verify-diagnostics", "REQUIRES:", "XFAIL"];
    let read = |folder: PathBuf| mlir_files(&folder).into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    let older = read(folder()).filter(|text| !invalid.iter().any(|sign| text.contains(sign)));
    let newer = read(folder().with_file_name("aie-2026")).map(|text| text.replace("NPUDEVICE", "npu2"));
    let all = older.chain(newer).collect::<Vec<_>>().join("\n// -----\n").replace("NPUDEVICE", "npu1");
    let printed = choir("opt --split-input-file", &all).ok();
    assert!(choir("opt --split-input-file", &printed).ok() == printed);
    let generic = choir("opt --split-input-file --mlir-print-op-generic", &all).ok();
    assert!(choir("opt --split-input-file", generic).ok() == printed);
}
