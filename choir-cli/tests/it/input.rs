//! Files as users save them, and files that are wrong.

use crate::support::{choir, choir_in};
use std::io::Write;
use std::process::{Command, Stdio};

const SCALE: &str = include_str!("../kernels/scale.mlir");
const COMPILE: &str = "compile - --target sm_80";

#[test]
fn every_spelling_of_a_file_gives_the_same_code() {
    let clean = choir(COMPILE, SCALE).ok();
    let utf16 = format!("\u{feff}{SCALE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings: [Vec<u8>; 7] = [
        SCALE.replace('\n', "\r\n").into(),
        SCALE.replace('\n', "\r").into(),
        format!("\u{feff}{SCALE}").into(),
        utf16,
        [b"// caf\xe9\n", SCALE.as_bytes()].concat(),
        choir("opt --mlir-print-op-generic", SCALE).bytes,
        choir("opt --emit-bytecode", SCALE).bytes,
    ];
    let folder = tempfile::tempdir().unwrap();
    for bytes in spellings {
        std::fs::write(folder.path().join("mon noyau é.mlir"), bytes).unwrap();
        assert_eq!(choir_in(folder.path(), &["compile", "mon noyau é.mlir", "--target", "sm_80"], b"").ok(), clean);
    }
}

/// The bytecode was saved before these operations gained attributes, so it must not be made anew.
#[test]
fn saved_files_outlast_changes_to_their_operations() {
    for name in ["design", "pipes"] {
        let text = choir(&format!("opt saved/{name}.mlir"), "").ok();
        assert_eq!(choir(&format!("opt saved/{name}.mlirbc"), "").ok(), text);
        assert_eq!(choir("opt", choir("opt --emit-bytecode", &text).bytes).ok(), text);
    }
    let pipes = choir("opt saved/pipes.mlir", "").ok();
    assert!(pipes.contains("(gm_slot_buffer = %arg0 : !pto.ptr<f32>, c2v_consumer_buf = %arg1 : i32, v2c"), "{pipes}");
    assert!(pipes.contains("(c2v_consumer_buf = %arg0 : i32, v2c_consumer_buf = %arg1 : i32)"), "{pipes}");
}

#[test]
fn an_error_shows_its_line() {
    let broken = format!("\u{feff}{}", SCALE.replace("%a, %value", "%a, %valeu").replace('\n', "\r\n"));
    let expected = "error: use of undeclared SSA value name
 --> <stdin>:7:30
  |
7 |     %scaled = arith.mulf %a, %valeu : f32
  |                              ^^^^^^
";
    choir(COMPILE, broken).fails(&[expected]);
}

#[test]
fn each_unusable_file_gets_its_cause() {
    let kernel = |params: &str, body: &str| {
        format!("gpu.module @m {{ gpu.func @k({params}) kernel {{\n{body}\ngpu.return }} }}")
    };
    let recursive =
        "gpu.module @m { func.func @f(%m: memref<i8>) { call @f(%m) : (memref<i8>) -> ()\ngpu.barrier\nreturn }
                     gpu.func @k(%m: memref<i8>) kernel { func.call @f(%m) : (memref<i8>) -> ()\ngpu.return } }";
    let sharing = "gpu.module @m { memref.global @g : memref<i8>
                   func.func @set(%x: i8) { %g = memref.get_global @g : memref<i8>\nmemref.store %x, %g[] : memref<i8>\nreturn }
                   gpu.func @a(%x: i8) kernel { func.call @set(%x) : (i8) -> ()\ngpu.return }
                   gpu.func @b(%x: i8) kernel { func.call @set(%x) : (i8) -> ()\ngpu.return } }";
    let widening = r#"%m = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<16x16xf16, "COp">
        %w = gpu.subgroup_mma_elementwise extf %m : (!gpu.mma_matrix<16x16xf16, "COp">) -> !gpu.mma_matrix<16x16xf32, "COp">"#;
    let cases: [(String, &str); _] = [
        (String::new(), "<stdin> is empty"),
        ("// nothing\n".into(), "<stdin> is empty"),
        ("func.func @f() { return }".into(), "has no kernel"),
        ("tt.func @f() {}".into(), "unknown dialect `tt`"),
        ("\"tt.func\"() : () -> ()".into(), "unknown dialect `tt`"),
        (kernel("%p: !tt.ptr<f32>", ""), "unknown dialect `tt`"),
        ("\x7fELF\0\0".into(), "neither MLIR text nor MLIR bytecode"),
        (kernel("%m: memref<*xf32>", ""), "cannot have the type `memref<*xf32>`"),
        (kernel("%n: index", "%m = memref.alloc(%n) : memref<?xf32>"), "give it a static shape"),
        (kernel("", "%m = memref.alloc() : memref<16385xf32>"), "the limit is 64 KiB"),
        (kernel("%x: f32", "vector.print %x : f32"), "use `gpu.printf`"),
        (kernel("%x: f32", "%v = vector.broadcast %x : f32 to vector<[4]xf32>"), "scalable"),
        (kernel("%x: f32", "%v = vector.broadcast %x : f32 to vector<256x256xf32>"), "more than 16384 elements"),
        (kernel("", "").replace("kernel", "kernel attributes {known_block_size = array<i32: 64, 64, 1>}"), "1 to 1024"),
        (kernel("%x: f16", widening), "cannot apply `extf`"),
        (kernel("%x: f16", &widening.replace("extf", "negates")), "`negates` cannot be applied to a matrix of `f16`"),
        (sharing.into(), "two kernels use this mutable global"),
        (kernel("", "%x = rocdl.workitem.id.x : i32"), "`rocdl.workitem.id.x`"),
        (recursive.into(), "`f` is recursive"),
        (kernel("%t: tensor<4xf32>", ""), "take memrefs"),
    ];
    for (file, cause) in cases {
        choir(COMPILE, file).fails(&[cause]);
    }
    let ptx = kernel("", "llvm.inline_asm has_side_effects \"membar.gl;\", \"\" : () -> ()");
    choir("compile - --target cpu", ptx).fails(&["inline assembly is not for this target", "<stdin>:1"]);
    let empty = kernel("%x: f16", r#"%m = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<16x0xf16, "COp">"#);
    choir("compile - --target cpu", empty).fails(&["does not divide among 32 lanes"]);
    let bytecode = choir("opt --emit-bytecode", SCALE).bytes;
    choir(COMPILE, &bytecode[..bytecode.len() / 2]).fails(&["bytecode"]);
    choir("compile absent.mlir --target sm_80", "").fails(&["cannot read absent.mlir"]);
    choir("compile - --target sm_81", SCALE).fails(&["sm_80, sm_86"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    choir("opt", "module {".repeat(100_000)).fails(&["more than 256 levels", "<stdin>:1:2056"]);
    let folder = tempfile::tempdir().unwrap();
    std::fs::File::create(folder.path().join("huge.mlir")).unwrap().set_len((2 << 30) + 1).unwrap();
    choir_in(folder.path(), &["opt", "huge.mlir"], b"").fails(&["larger than the limit of 2 GiB"]);
    let brackets_that_do_not_nest =
        "// (((\nfunc.func private @f() attributes {a = \"((\", b = affine_set<(d) : (d <= 1)>}\n";
    let many: String = (0..300).map(|index| brackets_that_do_not_nest.replace("@f", &format!("@f{index}"))).collect();
    choir("opt", many).ok();
}

#[test]
fn strings_need_not_be_utf8() {
    let kernel = r#"gpu.module @m { gpu.func @"k\FF"() kernel { gpu.printf "caf\E9\n"
                    gpu.printf ""
                    gpu.return } }"#;
    assert!(choir("run - --device cpu --grid 1 --block 1", kernel).ok().starts_with("caf"));
}

#[test]
fn a_crash_of_the_compiler_gets_a_message() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_choir"));
    let mut child = command.arg("opt").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the command has started once it is written.
    child.stdin.as_mut().unwrap().write_all(&vec![b' '; 2 << 20]).unwrap();
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id() as i32, libc::SIGTRAP) };
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the compiler crashed"));
}

#[test]
fn an_error_that_nobody_reads_is_still_status_1() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = Command::new(env!("CARGO_BIN_EXE_choir")).args(["opt", "absent.mlir"]).stderr(writer).status();
    assert_eq!(status.unwrap().code(), Some(1));
}
