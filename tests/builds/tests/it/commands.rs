//! Cargo's other commands, and the other places that a kernel crate may come from.

use crate::project::{CPU, Project, succeeds};
use std::process::Command;

#[test]
fn binaries_examples_and_tests_have_kernels_under_every_command() {
    let project = Project::new("everywhere", "a folder with spacés");
    for (arguments, printed) in [("run", "1"), ("run --example sample", "2"), ("test --test check", "3")] {
        assert_eq!(succeeds(&mut project.cargo(arguments)).output, printed);
    }
    for arguments in ["check --all-targets", "clippy --all-targets -- -Dwarnings", "doc --no-deps"] {
        let log = succeeds(&mut project.cargo(arguments)).log;
        assert!(!log.contains("warning"), "{log}");
    }
    succeeds(&mut project.cargo("install --debug --path . --root installed"));
    let mut installed = Command::new(project.folder.join("installed/bin/tool"));
    assert_eq!(succeeds(installed.env("CHOIR_DEVICE", "cpu")).output, "1");
}

#[test]
fn a_programs_only_kernel_may_lie_outside_its_folder() {
    let project = Project::new("small", "outside-its-folder");
    project.write("elsewhere.rs", project.read("src/main.rs").replace("fn main", "pub fn main"));
    for main in ["include!(\"../elsewhere.rs\");", "#[path = \"../elsewhere.rs\"] mod moved; use moved::main;"] {
        project.write("src/main.rs", main);
        assert!(succeeds(&mut project.cargo("run")).output.starts_with("[5, 6, 7]"));
    }
}

#[test]
fn a_kernel_crate_comes_from_git() {
    let (library, user) = (Project::new("shipped", "git-library"), Project::new("small", "git-user"));
    // A new commit each time would leave a new checkout in cargo's home.
    let commit = "-c user.name=choir -c user.email=choir@localhost commit --quiet --message=kernels";
    for arguments in ["init --quiet", "add Cargo.toml build.rs src kernels", commit] {
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00Z"));
        succeeds(Command::new("git").args(arguments.split(' ')).envs(dates).current_dir(&library.folder));
    }
    let dependency = format!("[dependencies]\nshipped.git = 'file://{}'", library.folder.display());
    user.edit("Cargo.toml", "[dependencies]", &dependency);
    let launch = "let line = shipped::Line { start: 1, slope: 2 };
        include_kernel!(shipped::draw::<u32>).launch(&dev, line, &mut numbers)?;
        println!(\"{:?}\", numbers.to_vec()?);
        Ok(())";
    user.edit("src/main.rs", "Ok(())", launch);
    succeeds(user.cargo("fetch --target=host-tuple").env("CARGO_NET_OFFLINE", "false"));
    assert_eq!(succeeds(&mut user.cargo("run")).output, format!("[5, 6, 7] [\"{CPU}\", \"sm_90\"]\n[1, 3, 5]"));
}

#[test]
fn a_slow_build_says_what_it_does_on_a_terminal() {
    let project = Project::new("small", "slow");
    let libraries = succeeds(Command::new("rustc").arg("--print=target-libdir")).output;
    project.write("lld", format!("#!/bin/sh\nsleep 4\nexec '{libraries}/../bin/rust-lld' \"$@\"\n"));
    let lld = project.folder.join("lld");
    std::fs::set_permissions(&lld, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let says_so = |flag: &str| {
        let cargo = project.cargo("check");
        let mut terminal = Command::new("script");
        terminal.args(["-qec", &format!("'{}' check {flag}", env!("CARGO")), "/dev/null"]).current_dir(&project.folder);
        terminal.env_remove("CHOIR_KERNELS").envs(cargo.get_envs().filter_map(|(name, value)| Some((name, value?))));
        // A new source each time, or the kernel would come from the cache.
        let unique = std::time::UNIX_EPOCH.elapsed().unwrap().subsec_nanos();
        project.edit("src/main.rs", "i as u32", &format!("i as u32 + {unique}"));
        let shown = succeeds(terminal.env("CHOIR_LLD", &lld).env("CHOIR_TARGETS", "gfx11,gfx942")).output;
        shown.contains("Compiling the kernels of small for 2 targets")
    };
    assert!(says_so(""));
    assert!(!says_so("--quiet"));
}
