//! The dialect's syntax, each pass on its own, and the commands around them.

use super::{edited, file, kernels};
use crate::support::{choir, file_check, tests};

#[test]
fn each_pass_does_what_its_file_says() {
    let passes = [
        ("syntax", ""),
        ("lowering", " --pto-lower-frontend-pipe-ops"),
        ("pairing", " --pto-pair-pipes"),
        ("planning", " --pto-plan-memory --pto-resolve-buffers"),
    ];
    for (name, flags) in passes {
        let printed = choir(&format!("opt pto/{name}.pto --mlir-print-local-scope{flags}"), "").ok();
        file_check(&tests().join(format!("pto/{name}.pto")), &printed, name);
        for form in ["opt", "opt --mlir-print-op-generic", "opt --emit-bytecode"] {
            let written = choir(form, &printed);
            assert_eq!(
                choir("opt --mlir-print-local-scope", &written.bytes).ok(),
                printed,
                "{name}: {}",
                written.errors
            );
        }
    }
}

#[test]
fn every_stage_and_every_way_of_saving_compiles_to_the_same_code() {
    let compile = |input: &[u8]| {
        let code = choir("compile - --target ascend-a3", input).ok();
        let calls = code.lines().filter_map(|line| line.split(" // line").next()?.split('(').next());
        calls.filter(|call| !call.contains(" v")).map(String::from).collect::<Vec<_>>()
    };
    let mut text = kernels::two_way(1);
    let expected = compile(text.as_bytes());
    assert_eq!(compile(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()), expected);
    for pass in ["lower-frontend-pipe-ops", "pair-pipes", "plan-memory", "resolve-buffers"] {
        text = choir(&format!("opt --pto-{pass}"), &text).ok();
        assert_eq!(compile(text.as_bytes()), expected, "{pass}");
    }
}

#[test]
fn the_generation_can_be_overridden_before_pipes_are_lowered() {
    let lower = |flags: &str| choir(&format!("opt pto/pair.pto {flags}"), "");
    assert!(lower("--pto-lower-frontend-pipe-ops").ok().contains("initialize_l2l_pipe"));
    assert!(lower("--pto-arch=a2 --pto-lower-frontend-pipe-ops").ok().contains("initialize_l2g2l_pipe"));
    lower("--pto-lower-frontend-pipe-ops --pto-arch=a3").fails(&["A2/A3 has no `pto.initialize_l2l_pipe`", "first"]);
    lower("--pto-arch").fails(&["needs one generation"]);
    lower("--pto-resolve-buffers").fails(&["no address yet"]);

    let kernel = "func.func @f() attributes {pto.entry} { return }";
    let both = format!("module {{ {kernel} }} module attributes {{pto.target_arch = \"a5\"}} {{ {kernel} }}");
    choir("translate --pto-to-cpp", &both).fails(&["both generations"]);
    assert_eq!(choir("compile - --target ascend-a5", &both).ok().matches("void launch_f").count(), 2);
}

#[test]
fn the_commands_know_pto_files() {
    assert_eq!(choir("inspect pto/pair.pto", "").ok(), "kernel(arg0: mut !pto.ptr<f32>, arg1: index, arg2: index)\n");
    let bundle = tempfile::NamedTempFile::new().unwrap();
    let path = bundle.path().display();
    choir(&format!("compile pto/vector.pto --target ascend-a5 --bundle -o {path}"), "").ok();
    let listed = choir(&format!("inspect {path}"), "").ok();
    assert!(
        listed.contains("arg1: !pto.ptr<f32>, arg2: mut !pto.ptr<f32>") && listed.contains("ascend-a5"),
        "{listed}"
    );

    choir("compile pto/pair.pto --target sm_90", "").fails(&["for Ascend alone", "`ascend-a3`"]);
    choir("run pto/pair.pto --device cpu --arg 1", "").fails(&["for Ascend alone", "`ascend-sim`"]);
    choir("compile pto/pair.pto --target ascend-a4", "").fails(&["`ascend-a4` is not a target"]);
    choir("compile pto/pair.pto --target ascend-a3 --kernel cube", "").fails(&["no kernel `cube`", "it has `kernel`"]);
    choir("compile kernels/scale.mlir --target ascend-a3", "").fails(&["no kernel for Ascend"]);
    choir("compile - --target ascend-a3", "").fails(&["no kernel for Ascend"]);
}

#[test]
fn the_ends_of_a_pipe_compile_without_an_entry_but_do_not_launch() {
    let text = edited(&file("pair.pto"), &[(" attributes {pto.entry}", "")]);
    let code = choir("compile - --target ascend-a5", &text).ok();
    assert!(code.contains("void kernel_cube(") && code.contains("void kernel_vector("));
    choir("run - --device ascend-sim", &text).fails(&["several kernels"]);
    choir("run - --device ascend-sim --kernel cube", &text).fails(&["no peer when `cube` runs alone", "`pto.entry`"]);
}
