//! Kernels have the same features in their dependencies as the host, whatever turns them on.

use crate::project::{CPU, Project, fails, succeeds, target_folder};
use std::process::Command;

/// The program itself checks that the device and the host agree. Until the first edit only the flags change, for which
/// cargo does not run the build script again.
#[test]
fn kernels_follow_the_command_line() {
    let project = Project::new("features", "features");
    let cargo = |arguments: &str| {
        let mut cargo = project.cargo(arguments);
        cargo.env("CHOIR_TARGETS", CPU);
        cargo
    };
    let builds = |arguments: &str, expected: [bool; 3]| {
        succeeds(&mut cargo(arguments));
        let mut program = Command::new(target_folder().join("debug/featured"));
        assert_eq!(succeeds(program.env("CHOIR_DEVICE", "cpu")).output, format!("{expected:?}"), "{arguments}");
        let log = succeeds(cargo(arguments).arg("--verbose")).log;
        assert!(!log.contains("Running") && !log.contains("Dirty"), "{log}");
    };

    builds("build --features dep/precise", [true, false, false]);
    builds("build", [false, false, false]);
    builds("everything", [false, true, true]);
    succeeds(&mut cargo("test --test developed"));

    project.edit("other/Cargo.toml", "[\"loud\"]", "[]");
    builds("build -p other -p featured", [false, true, false]);
    project.edit("src/lib.rs", "for (i,", "for (mut i,");
    builds("build -p other -p featured", [false, true, false]);
    project.edit("other/Cargo.toml", "[\"wide\"]", "[]");
    builds("build -p other -p featured", [false, false, false]);

    let device_only = "[target.'cfg(choir_device)'.dependencies]\ninner = { path = 'inner', features = ['wide'] }\n";
    project.edit("Cargo.toml", "[dev-dependencies]", &format!("{device_only}[dev-dependencies]"));
    let log = fails(&mut cargo("build"));
    assert!(log.contains("has the feature `wide` in kernels and not on the host"), "{log}");
}
