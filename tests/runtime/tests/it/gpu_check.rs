//! The script that `./x gpu-check` packs, with small fakes as its programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

const SCRIPT: &str = include_str!("../../../../scripts/gpu-check");

/// Lists its tests as Rust's harness does. `BAD` is the command for its ordinary tests together, and for `plain::b`.
const TESTS: &str = r#"
case "$*" in
"--skip code:: wgmma hopper:: --list"*) printf '%s: test\n' operations::hopper::copies matmul::by_wgmma ;;
*--list*) printf '%s: test\n' plain::a plain::b ;;
*--skip* | *plain::b) [[ $0 != *suite* ]] || ${BAD:-true} ;;
esac"#;

struct Run {
    passed: bool,
    steps: Vec<String>,
    failures: Vec<String>,
}

fn run(parts: &[&str], variables: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let programs = [
        ("tests/choir-suite-lib", TESTS),
        ("tests/choir-workloads-it", TESTS),
        ("choir-bench", r#"[[ $1 == --all-rows && $2 != "${MISSING:-}" ]]"#),
        ("edges", "true"),
    ];
    fs::create_dir(folder.path().join("tests")).unwrap();
    for (name, body) in programs {
        let path = folder.path().join(name);
        fs::write(&path, format!("#!/usr/bin/env bash\n{body}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(folder.path().join("run"), SCRIPT).unwrap();
    let pack = ["-czf", "programs.tar.gz", "tests", "choir-bench", "edges"];
    assert!(Command::new("tar").args(pack).current_dir(&folder).status().unwrap().success());

    let mut command = Command::new("bash");
    let output = command.arg("run").args(parts).envs(variables.iter().copied()).current_dir(&folder).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = |start| text.lines().filter_map(|line| line.strip_prefix(start)).map(String::from).collect();
    Run { passed: output.status.success(), steps: lines("== "), failures: lines("FAILED: ") }
}

const SUITE: &str = "tests/choir-suite-lib --quiet --skip code:: --skip wgmma --skip hopper::";

#[test]
fn hoppers_tests_get_a_process_each() {
    let Run { passed, steps, .. } = run(&["demo", "tests"], &[]);
    assert!(passed && steps.len() == 7, "{steps:#?}");
    assert_eq!(steps[..3], ["./edges", SUITE, &SUITE.replace("suite-lib", "workloads-it")]);
    assert_eq!(steps[3], "tests/choir-suite-lib --quiet --exact operations::hopper::copies");
    assert_eq!(steps[4], "tests/choir-suite-lib --quiet --exact matmul::by_wgmma");
}

#[test]
fn a_failed_program_runs_again_test_by_test() {
    let Run { passed, steps, failures } = run(&["tests"], &[("BAD", "false")]);
    assert!(!passed && steps.len() == 8 && steps[6].ends_with("plain::a"), "{steps:#?}");
    assert_eq!(failures, [SUITE, "tests/choir-suite-lib --quiet --exact plain::b"]);
}

#[test]
fn a_hang_ends_with_its_part_and_what_it_kept_from_running_is_named() {
    let Run { passed, steps, failures } =
        run(&["tests", "demo"], &[("BAD", "sleep 600"), ("CHOIR_CHECK_SECONDS", "2")]);
    assert!(!passed && failures[0].contains("stopped"), "{failures:#?}");
    assert!(failures[1].contains("workloads") && failures[1].contains("no time"), "{failures:#?}");
    assert_eq!(steps, [SUITE, "./edges"]);
}

#[test]
fn a_missing_row_or_an_unknown_part_is_a_failure() {
    let Run { passed, steps, failures } = run(&["bench"], &[("MISSING", "gpu-gemm/-wgmma")]);
    assert!(!passed && steps.len() == 7, "{steps:#?}");
    assert_eq!(failures, ["./choir-bench --all-rows gpu-gemm/-wgmma"]);
    let Run { passed, steps, .. } = run(&["demo", "test"], &[]);
    assert!(!passed && steps.is_empty());
}
