//! Instances that launches ask for, across packages.

use crate::project::{Project, fails, succeeds};
use std::fs;

const PRINT: &str = "    println!(";

/// Adds statements to the start of `main`, which is at line 10.
fn with_start<T>(project: &Project, statements: &str, run: impl FnOnce() -> T) -> T {
    let original = project.read("src/main.rs");
    project.edit("src/main.rs", PRINT, &format!("{statements}\n{PRINT}"));
    let result = run();
    project.write("src/main.rs", original);
    result
}

#[test]
fn a_program_compiles_a_librarys_kernels_at_its_own_types() {
    let project = Project::new("generics", "generics");
    let output = || succeeds(&mut project.cargo("run")).output;
    let refusal = |statements: &str| with_start(&project, statements, || fails(&mut project.cargo("run")));
    assert_eq!(output(), "[0, 1, 4] [0, 10, 20]");
    project.edit("src/main.rs", "10 * side", "11 * side");
    assert_eq!(output(), "[0, 1, 4] [0, 11, 22]");

    let closure = "let k = 5; println!(\"{:?}\", shapes::table(choir_rt::closure!([k] |i| k + i as u32))?);";
    assert_eq!(with_start(&project, closure, output), "[5, 6, 7]\n[0, 1, 4] [0, 11, 22]");

    let log = refusal("shapes::table(choir_rt::closure!(|i| vec![1; i].len() as u32))?;");
    assert!(log.contains("heap") && log.contains("--> src/main.rs:10:"), "{log}");

    let copies = "macro_rules! each { ($($k:literal)*) => {$({ const K: u32 = $k; shapes::table(choir_rt::closure!(|_| K))?; })*} } each!(1 2);";
    let log = refusal(copies);
    assert!(log.contains("two instances with different code") && log.contains("write each out"), "{log}");

    let local = |area: u32| {
        format!(
            "{{ struct S; impl shapes::Shape for S {{ fn area(_: u32) -> u32 {{ {area} }} }} shapes::areas_of::<S>()?; }}"
        )
    };
    let log = refusal(&format!("#[cfg(debug_assertions)] {} {}", local(1), local(2)));
    assert!(log.contains("has two types named `S`") && log.contains("rename one"), "{log}");

    let by_macro =
        format!("macro_rules! case {{ () => {{ {} }} }} if cfg!(debug_assertions) {{ case!(); }} case!();", local(1));
    assert!(refusal(&by_macro).contains("has two types named `S`"));

    // Neither calls a macro, and each has a `generics::Strip`.
    project.write("examples/generics.rs", project.read("src/main.rs"));
    let log = refusal("");
    assert!(log.contains("src/main.rs and examples/generics.rs are crates of one name"), "{log}");
    fs::remove_dir_all(project.folder.join("examples")).unwrap();

    fs::remove_file(project.folder.join("build.rs")).unwrap();
    let log = refusal(closure);
    assert!(log.contains("nothing compiles this closure") && log.contains("--> src/main.rs:10:"), "{log}");
    let log = refusal("let _ = choir_rt::include_kernel!(shapes::areas::<Strip>);");
    assert!(log.contains("nothing compiles this instance") && log.contains("src/main.rs:10:"), "{log}");
    let log = refusal("");
    assert!(log.contains("areas::<generics::Strip>") && log.contains("`choir_build::compile()`"), "{log}");
}

#[test]
fn a_crate_that_is_added_after_a_build_gets_its_instances() {
    let project = Project::new("generics", "generics-added");
    succeeds(&mut project.cargo("build"));
    let table = "shapes::table(choir_rt::closure!(|i| 2 * i as u32)).unwrap()";
    project.write("examples/added.rs", format!("fn main() {{ println!(\"{{:?}}\", {table}); }}"));
    assert_eq!(succeeds(&mut project.cargo("run --example added")).output, "[0, 2, 4]");
    project.write("tests/added.rs", format!("#[test] fn doubles() {{ assert_eq!({table}, [0, 2, 4]); }}"));
    assert!(succeeds(&mut project.cargo("test --test added")).output.contains("1 passed"));
}

#[test]
fn a_prebuilt_library_keeps_the_instances_that_it_launches() {
    let project = Project::with_real_builder("generics", "generics-prebuilt");
    let no_compiler = "choir-build = { version = \"0.1\", default-features = false }";
    project.edit("shapes/Cargo.toml", "choir-build = \"0.1\"", no_compiler);
    let mut prebuild = project.cargo("run");
    assert_eq!(succeeds(prebuild.env("CHOIR_PREBUILD", "shapes")).output, "[0, 1, 4] [0, 10, 20]");

    fs::remove_file(project.folder.join("build.rs")).unwrap();
    project.edit("Cargo.toml", "[build-dependencies]\nchoir-build = \"0.1\"", "");
    project.write("src/main.rs", "fn main() { println!(\"{:?}\", shapes::squares()); }");
    assert_eq!(succeeds(&mut project.cargo("run")).output, "Ok([0, 1, 4])");
}

#[test]
fn a_binary_and_its_library_may_have_one_name() {
    let project = Project::new("small", "one-name");
    let program = project.read("src/main.rs");
    project.write("src/lib.rs", program.replace("fn main", "pub fn main"));
    project.write(
        "src/main.rs",
        program.replace("fn main", "fn own").replace("+ i", "+ 2 * i") + "fn main() { drop((small::main(), own())); }",
    );
    let output = succeeds(&mut project.cargo("run")).output;
    assert!(output.starts_with("[5, 6, 7]") && output.contains("\n[5, 7, 9]"), "{output}");
}

#[test]
fn a_librarys_macro_may_write_the_closure_and_unit_tests_may_use_a_dev_dependency() {
    let project = Project::new("generics", "generics-macro");
    let wrapper =
        "#[macro_export]\nmacro_rules! table { ($($f:tt)*) => { $crate::table(choir_rt::closure!($($f)*)) } }\n";
    let library = project.read("shapes/src/lib.rs");
    project.write(
        "shapes/src/lib.rs",
        library.replace("#[kernel]\npub fn areas", "#[kernel(instances(<Square>))]\npub fn areas").replace(
            "<S: Shape>() -> Result<Vec<u32>>",
            "<S: Shape>() -> Result<Vec<u32>> where areas<S>: choir_rt::Kernel",
        ) + wrapper,
    );
    project.write("src/main.rs", "fn main() { println!(\"{:?}\", shapes::table!(|i| 2 * i as u32)); }");
    assert_eq!(succeeds(&mut project.cargo("run")).output, "Ok([0, 2, 4])");

    project.write("shapes/src/lib.rs", library);
    project.edit("Cargo.toml", "shapes = ", "[dev-dependencies]\nshapes = ");
    let launch = "let _ = choir_rt::include_kernel!(shapes::areas::<Dot>); assert_eq!(shapes::areas_of::<Dot>().unwrap(), [1; 3]);";
    let shape = "struct Dot; impl shapes::Shape for Dot { fn area(_: u32) -> u32 { 1 } }";
    project.write("src/main.rs", format!("fn main() {{}} #[test] fn launches() {{ {shape} {launch} }}"));
    assert!(succeeds(&mut project.cargo("test")).output.contains("1 passed"));
}
