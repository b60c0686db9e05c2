//! Builds that must fail, once, at the user's line, and say what to write instead.

use crate::project::{Project, fails, succeeds};

#[test]
fn wrong_launches_and_signatures() {
    trybuild::TestCases::new().compile_fail("refused/*.rs");
}

/// rustc's errors in a log, less the summary.
fn errors(log: &str) -> Vec<&str> {
    assert!(!log.contains("custom build command"), "the build script failed:\n{log}");
    log.split("\nerror").skip(1).filter(|error| !error.starts_with(": could not compile")).collect()
}

/// oxide#108 and its kind.
#[test]
fn what_no_device_can_do() {
    fails_as_marked(&Project::new("forbidden", "forbidden"));
}

#[test]
fn what_depends_on_which_thread_gets_an_element() {
    fails_as_marked(&Project::new("early-ends", "early-ends"));
}

/// A line of `src/main.rs` that ends in `//~` has an error, whose text holds each of the phrases there.
fn fails_as_marked(project: &Project) {
    let log = fails(&mut project.cargo("build"));
    let (errors, source) = (errors(&log), project.read("src/main.rs"));
    // The mark in the line that rustc quotes must not count as the message.
    let said: Vec<&str> = errors.iter().filter_map(|error| error.split("//~").next()).collect();
    let marked = (1..).zip(source.lines()).filter_map(|(number, line)| Some((number, line.split_once(" //~ ")?.1)));
    let marked: Vec<(u32, &str)> = marked.collect();
    let is_met = |&&(number, phrases): &&(u32, &str)| {
        let mut there = said.iter().filter(|error| error.contains(&format!("--> src/main.rs:{number}:")));
        there.any(|error| phrases.split(" | ").all(|phrase| error.contains(phrase)))
    };
    let unmet: Vec<_> = marked.iter().filter(|mark| !is_met(mark)).collect();
    assert!(unmet.is_empty() && errors.len() == marked.len(), "{log}\nnot among these errors: {unmet:#?}");
    assert!(!log.contains("kernel/audit.rs"), "an error leads into the runtime:\n{log}");
}

#[test]
fn rustc_reports_ordinary_errors_and_a_failed_device_pass_gives_no_program() {
    let project = Project::new("small", "ordinary-errors");
    let only_error = |from: &str, to: &str, phrases: &[&str]| {
        project.edit("src/main.rs", from, to);
        let log = fails(&mut project.cargo("build"));
        project.edit("src/main.rs", to, from);
        let is_expected = |error: &str| phrases.iter().all(|phrase| error.contains(phrase));
        assert!(matches!(errors(&log)[..], [error] if is_expected(error)), "{log}");
    };
    only_error("i as u32", "(i, 1).0 as u32 + missing", &["[E0425]", "--> src/main.rs:11:"]);
    only_error("zeros(3)", "zeros(3.5)", &["[E0308]", "--> src/main.rs:17:"]);

    let device_only = "#[cfg(choir_device)]\nconst WRONG: u32 = false;\nfn main";
    project.edit("src/main.rs", "fn main", device_only);
    let log = fails(&mut project.cargo("build"));
    assert!(errors(&log)[0].contains("does not compile for the device") && log.contains("main.rs:16:"), "{log}");
    project.edit("src/main.rs", device_only, "fn main");

    let other_layout = "#[cfg(choir_device)]\n    value: u8,\n    #[cfg(not(choir_device))]\n    value: u32,";
    project.edit("src/main.rs", "start.value", "u32::from(start.value)");
    only_error("value: u32,", other_layout, &["laid out differently on the device", "--> src/main.rs:"]);

    assert!(succeeds(&mut project.cargo("run")).output.starts_with("[5, 6, 7]"));
}

#[test]
fn a_kernel_without_a_build_script() {
    let project = Project::new("small", "no-script");
    std::fs::remove_file(project.folder.join("build.rs")).unwrap();
    let log = fails(&mut project.cargo("build"));
    assert!(matches!(errors(&log)[..], [error] if error.contains("choir_build::compile()")), "{log}");
}
