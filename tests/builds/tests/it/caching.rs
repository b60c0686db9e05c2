//! What a build keeps for the next, and what it must not depend on.

use crate::project::{CPU, Project, fails, succeeds, target_folder};
use std::fs;
use std::path::{Path, PathBuf};

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The prebuilt file holds every blob.
#[test]
fn blobs_are_the_same_from_any_folder() {
    let [first, second] = ["here", "and somewhere/else"].map(|copy| {
        let project = Project::new("shipped", copy);
        let mut prebuild = project.cargo("check --lib");
        succeeds(prebuild.env("CHOIR_PREBUILD", "shipped").env("CHOIR_TARGETS", format!("{CPU},sm_90,gfx942")));
        let bytes = fs::read(&files(&project.folder.join("prebuilt"))[0]).unwrap();
        // Before the first kernel come the sources' checksums, by paths that lead to this repository.
        let start = bytes.windows(8).position(|it| it == b"\x89choir\r\n").unwrap();
        bytes[start..].to_vec()
    });
    assert!(first == second);
}

#[test]
fn a_host_edit_lowers_nothing_and_half_written_code_is_not_trusted() {
    let project = Project::new("small", "cached");
    let trace = project.folder.join("trace");
    let lowers = |from: &str, to: &str| {
        project.edit("src/main.rs", from, to);
        let _ = fs::remove_dir_all(&trace);
        fs::create_dir(&trace).unwrap();
        let printed = succeeds(project.cargo("run").env("CHOIR_INTERNAL_TRACE", &trace)).output;
        let lowered = files(&trace).iter().any(|file| fs::read_to_string(file).unwrap().contains("nvptx64"));
        (printed.split_once(" [").unwrap().0.to_owned(), lowered)
    };
    lowers("value: 5", "value: 6");
    assert_eq!(lowers("i as u32", "2 * i as u32"), ("[6, 8, 10]".into(), true));
    assert_eq!(lowers("value: 6", "value: 7"), ("[7, 9, 11]".into(), false));
    assert_eq!(lowers("#[kernel]", "fn _more() {}\n\n#[kernel]"), ("[7, 9, 11]".into(), false));
    // An `impl` takes its number in a symbol's name from those above it.
    assert_eq!(lowers("#[kernel]", "impl Start {}\n\n#[kernel]"), ("[7, 9, 11]".into(), false));

    let is_ours = |file: &PathBuf| fs::read(file).is_ok_and(|it| it.windows(12).any(|name| name == b"small::count"));
    for file in files(&target_folder().join("choir/cache")).into_iter().filter(is_ours) {
        let _ = fs::read(&file).and_then(|bytes| fs::write(&file, &bytes[..bytes.len() / 2]));
    }
    assert_eq!(lowers("value: 7", "value: 8"), ("[8, 10, 12]".into(), true));
}

#[test]
fn the_target_folder_may_be_named_by_way_of_a_parent() {
    let project = Project::new("small", "roundabout");
    succeeds(project.cargo("run").env("CARGO_TARGET_DIR", target_folder().join("debug/..")));
}

#[test]
fn the_checker_comes_and_goes_with_its_variable() {
    let project = Project::new("small", "checked");
    project.edit("src/main.rs", "value: 5", "value: u32::MAX");
    let run = |value: &str| {
        let mut cargo = project.cargo("run");
        cargo.env("CHOIR_CHECK", value).env("CHOIR_DEVICE", "cpu");
        cargo
    };
    assert!(succeeds(&mut run("")).output.starts_with("[4294967295, 0, 1]"));
    let log = fails(&mut run("1"));
    assert!(log.contains("attempt to add with overflow") && log.contains("src/main.rs:11:"), "{log}");
    assert!(succeeds(run("1").env("CHOIR_CHECK_SMALL", "0")).output.starts_with("[4294967295, 0, 1]"));
    assert!(fails(&mut run("yes")).contains("in CHOIR_CHECK: `yes` is not 0, 1"));
    assert!(fails(run("1").env("CHOIR_PREBUILD", "small")).contains("checked kernels cannot be prebuilt"));
}
