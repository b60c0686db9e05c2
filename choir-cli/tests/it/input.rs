//! Files as users save them, and files that are wrong.

use crate::support::{choir, choir_in};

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
    let cases: [(String, &str); 12] = [
        (String::new(), "<stdin> is empty"),
        ("// nothing\n".into(), "<stdin> is empty"),
        ("func.func @f() { return }".into(), "has no kernel"),
        ("tt.func @f() {}".into(), "unknown dialect `tt`"),
        ("\"tt.func\"() : () -> ()".into(), "unknown dialect `tt`"),
        (kernel("%p: !tt.ptr<f32>", ""), "unknown dialect `tt`"),
        ("\x7fELF\0\0".into(), "neither MLIR text nor MLIR bytecode"),
        (kernel("%m: memref<*xf32>", ""), "cannot have the type `memref<*xf32>`"),
        (kernel("", "%m = memref.alloc() : memref<4xf32>"), "`memref.alloc` has no lowering"),
        (kernel("", "%x = rocdl.workitem.id.x : i32"), "`rocdl.workitem.id.x`"),
        (recursive.into(), "`f` is recursive"),
        (
            "func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> {
               %r = linalg.copy ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
               return %r : tensor<4xf32> }"
                .into(),
            "bufferize",
        ),
    ];
    for (file, cause) in cases {
        choir(COMPILE, file).fails(&[cause]);
    }
    let bytecode = choir("opt --emit-bytecode", SCALE).bytes;
    choir(COMPILE, &bytecode[..bytecode.len() / 2]).fails(&["bytecode"]);
    choir("compile absent.mlir --target sm_80", "").fails(&["cannot read absent.mlir"]);
    choir("compile - --target sm_81", SCALE).fails(&["sm_80, sm_86"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    choir("opt", "module {".repeat(100_000)).fails(&["more than 256 levels", "<stdin>:1:2056"]);
    choir("opt", vec![b' '; (64 << 20) + 1]).fails(&["larger than the limit of 64 MiB"]);
    let brackets_that_do_not_nest =
        "// (((\nfunc.func private @f() attributes {a = \"((\", b = affine_set<(d) : (d <= 1)>}\n";
    let many: String = (0..300).map(|index| brackets_that_do_not_nest.replace("@f", &format!("@f{index}"))).collect();
    choir("opt", many).ok();
}
