//! The `choir` command without its default features, built and run where there is no MLIR.

use crate::project::{CPU, Project, cargo, fails, repository, succeeds, target_folder, without_llvm, without_mlir};
use std::path::Path;
use std::process::Command;

#[test]
fn the_light_command_doctors_and_inspects_and_says_what_the_rest_needs() {
    let project = Project::with_real_builder("format-1", "light-command");
    // With a target, cargo leaves alone the whole command, which other tests run.
    let mut install =
        cargo("install --locked --debug --path choir-cli --no-default-features --target=host-tuple --root");
    succeeds(without_mlir(install.arg(&project.folder).current_dir(repository())));
    let program = project.folder.join("bin/choir");
    if cfg!(target_os = "linux") {
        let libraries = succeeds(Command::new("ldd").arg(&program)).output;
        assert!(
            libraries.contains("libc.") && !libraries.contains("LLVM") && !libraries.contains("MLIR"),
            "{libraries}"
        );
    }
    let choir = |line: &str| {
        let mut choir = Command::new(&program);
        without_llvm(choir.args(line.split(' ')).current_dir(&project.folder));
        choir
    };

    let report = succeeds(&mut choir("doctor")).output;
    for row in ["ok       LLVM", "for Rust kernels: /", "missing  MLIR", "libmlir-22-dev", "ok       cpu"] {
        assert!(report.contains(row), "{report}");
    }
    let report = succeeds(choir("doctor").env("CHOIR_LLVM", "/nowhere")).output;
    assert!(report.contains("missing  LLVM      CHOIR_LLVM is of no use"), "{report}");

    let kernels = succeeds(&mut choir("inspect prebuilt/x86_64-unknown-linux-gnu.choir")).output;
    assert!(kernels.contains("reverse(from: ") && kernels.contains("sm_90"), "{kernels}");
    for (target, instruction) in [("sm_90", ".entry"), ("x86-64", "retq")] {
        let line = format!("inspect prebuilt/x86_64-unknown-linux-gnu.choir --kernel reverse --emit {target}");
        assert!(succeeds(&mut choir(&line)).output.contains(instruction));
    }
    assert!(fails(&mut choir("inspect absent")).contains("cannot read absent"));

    for line in ["inspect kernels/scale.mlir", "opt --cse x.mlir", "translate", "compile --help", "run - --device cpu"]
    {
        let log = fails(&mut choir(line));
        assert!(log.contains("needs MLIR") && log.contains("`cargo install --path choir-cli`"), "{line}: {log}");
    }
    inspects_a_stripped_program(&program);
}

fn inspects_a_stripped_program(choir: &Path) {
    let project = Project::new("inspected", "inspected");
    succeeds(project.cargo("build").env("CHOIR_TARGETS", format!("{CPU},sm_75,sm_90,gfx942")));
    let inspect = |options: &str| {
        let mut command = Command::new(choir);
        without_llvm(command.arg("inspect").arg(target_folder().join("debug/inspected")).args(options.split(' ')));
        command
    };
    let printed = |options: &str| succeeds(&mut inspect(options)).output;

    let checks = |kernel: &str| {
        let listing = printed(&format!("--kernel {kernel}"));
        listing.split_once("checks that stay:").expect(&listing).1.trim().to_owned()
    };
    assert_eq!(checks("gather"), "src/main.rs:7:15: index out of bounds (on all targets)");
    assert_eq!(checks("inspected::clear"), "none");
    let in_loop = checks("add_up::<2>");
    assert!(in_loop.starts_with("src/main.rs:15:32: ") && in_loop.contains("slow copy"), "{in_loop}");

    assert!(printed("--kernel clear").contains("sm_90      the code of sm_75"));
    let ptx = printed("--emit sm_90 --kernel clear");
    assert!(ptx.contains("\n.version 7.8\n.target sm_90"), "{ptx}");
    assert!(ptx.rsplit_once(".entry ").unwrap().1.starts_with("_ZN9inspected5clearE6kernel4fast("), "{ptx}");
    assert_eq!(printed("--emit sm_90 --kernel add_up").matches("\n.target ").count(), 2);
    for (target, instruction) in [("gfx942", "v_mul_f32"), (CPU, "mul")] {
        let assembly = printed(&format!("--emit {target} --kernel gather"));
        assert!(
            assembly.contains(instruction) && assembly.contains("\n.L0:") && !assembly.contains(".byte"),
            "{assembly}"
        );
        let last = assembly.lines().rfind(|line| line.starts_with("_ZN9inspected6gatherE")).unwrap();
        assert_eq!(last.ends_with("4fast:"), assembly.contains("4fast:"), "{assembly}");
    }

    for (options, phrases) in [
        ("--emit gfx12", ["no code for gfx12", "sm_75, sm_90, gfx942"]),
        ("--emit ptx", ["`ptx` is not a target", "sm_75, sm_90, gfx942"]),
        ("--emit sm_90 --kernel ather", ["no kernel is named `ather`", "\n  inspected::gather"]),
    ] {
        let log = fails(&mut inspect(options));
        assert!(phrases.iter().all(|phrase| log.contains(phrase)), "{log}");
    }
}
