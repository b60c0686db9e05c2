//! Packages that ship their kernels compiled, built where there is no LLVM.

use crate::project::{Project, fails, forwarder, repository, succeeds, target_folder, without_mlir};
use std::fs;
use std::path::Path;
use std::process::Command;

const RESULT: &str = "[7, 5, 3, 1] [1.5, 3.0]";

fn run_without_mlir(project: &Project, arguments: &str) -> Command {
    let mut cargo = project.cargo(arguments);
    without_mlir(&mut cargo);
    cargo
}

fn prebuild(shipped: &Project) {
    let forwarder = format!("patch.crates-io.choir-build.path={:?}", forwarder());
    let mut cargo = shipped.cargo("check --features from-source --config");
    succeeds(cargo.arg(forwarder).env("CHOIR_PREBUILD", "shipped"));
}

#[test]
fn prebuilt_kernels_serve_until_a_source_changes() {
    let project = Project::with_real_builder("shipped", "shipped");
    let refuses = |arguments, phrase: &str| {
        let log = fails(&mut run_without_mlir(&project, arguments));
        assert!(log.contains(phrase) && log.contains("CHOIR_PREBUILD=shipped"), "{log}");
    };
    refuses("check", "No such file");
    prebuild(&project);
    assert!(!succeeds(&mut project.cargo("tree")).output.contains("choir-compiler"));

    for file in ["src/lib.rs", "kernels/scale.mlir", "Cargo.toml"] {
        project.write(file, project.read(file).replace('\n', "\r\n"));
    }
    assert_eq!(succeeds(&mut run_without_mlir(&project, "run")).output, RESULT);

    for (file, from, to) in [("src/lib.rs", "3 - t", "2 - t"), ("kernels/scale.mlir", "mulf", "addf")] {
        project.edit(file, from, to);
        refuses("check", &format!("stale, since {file} has changed"));
        project.edit(file, to, from);
    }
    refuses("check --features doubled", "+doubled.choir");
    let log = fails(run_without_mlir(&project, "check").env("CHOIR_TARGETS", "gfx942"));
    assert!(log.contains("this build asks for gfx942"), "{log}");

    let file = fs::read_dir(project.folder.join("prebuilt")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&file, bytes).unwrap();
    refuses("check", "cut short or altered");
}

/// Whether a debug build has symbols of the AIE simulator, of the Ascend model, and of what gives an NPU its work.
fn links_npu_code(program: &Path) -> [bool; 3] {
    // Its debugging information names all of the runtime, so its bytes would not tell.
    let symbols = succeeds(Command::new("nm").arg("--demangle").arg(program)).output;
    let has = |module: &str| symbols.contains(&format!("choir_rt::host::backend::{module}::"));
    assert!(has("cpu"), "the program has no symbols");
    ["aie::sim", "ascend::block", "aie::npu::jobs"].map(has)
}

/// The user's device pass compiles the dependency's host code, which needs the signatures in its `.mlir` file.
#[test]
fn rust_kernels_compile_beside_a_prebuilt_mlir_file_with_no_mlir() {
    let project = Project::with_real_builder("shipped", "shipped-user");
    project.write("user/Cargo.lock", project.read("Cargo.lock"));
    prebuild(&project);
    let in_user = |arguments| {
        let mut cargo = run_without_mlir(&project, arguments);
        cargo.current_dir(project.folder.join("user"));
        cargo
    };
    let tree = succeeds(&mut in_user("tree")).output;
    assert!(tree.contains("choir-compiler") && !tree.contains("choir-mlir"), "{tree}");
    assert_eq!(succeeds(&mut in_user("run")).output, "[-1.5, -3.0]");

    project.edit("kernels/scale.mlir", "mulf", "addf");
    let log = fails(&mut in_user("check"));
    // One edit outdates the package's whole prebuilt file, and its first source is named.
    assert!(log.contains("kernels/model.mlir needs choir-build's feature `mlir`"), "{log}");
}

/// `projects/format-1` is never written again. It holds a package as the first release prebuilt it.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the stored package is for x86-64")]
fn a_package_of_the_first_format_still_runs() {
    let project = Project::with_real_builder("format-1", "format-1");
    assert_eq!(succeeds(&mut run_without_mlir(&project, "run")).output, RESULT);
    let program = target_folder().join("debug/stored");
    assert_eq!(links_npu_code(&program), [false; 3], "it has no NPU kernel");
    let mut emulated = Command::new(repository().join("tests/emulator/run"));
    assert_eq!(succeeds(emulated.arg(program).env("CHOIR_DEVICE", "cuda:0")).output, RESULT);
    succeeds(run_without_mlir(&project, "doc --no-deps").env("DOCS_RS", "1"));
}

/// Nor is `projects/format-1-all`, which has that release's default targets and each kind of kernel file.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the stored package is for x86-64")]
fn so_does_one_with_npu_kernels_and_the_default_targets() {
    let expected = "[0, 0, 1, 1] [4, 7, 9, 10] [5, 5, 5]\n\
                    x86-64 x86-64-v3 x86-64-v4 sm_75 sm_80 sm_90 gfx90a gfx942 gfx11 gfx12\n\
                    24 -21";
    let project = Project::with_real_builder("format-1-all", "format-1-all");
    let log = fails(run_without_mlir(&project, "check").env("CHOIR_TARGETS", "cpu,gfx950"));
    assert!(log.contains("this build asks for gfx950"), "{log}");
    // gfx950 and gfx10-3 have become defaults since.
    assert_eq!(succeeds(run_without_mlir(&project, "run").env_remove("CHOIR_TARGETS")).output, expected);
    let program = target_folder().join("debug/stored-all");
    assert_eq!(links_npu_code(&program), [true; 3]);
    let mut emulated = Command::new(repository().join("tests/emulator/run"));
    assert_eq!(succeeds(emulated.arg(program).env("CHOIR_DEVICE", "cuda:0")).output, expected);
}
