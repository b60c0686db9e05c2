//! Runs PTX that nvcc makes from the CUDA C in `tests/cuda`, so that the emulator cannot merely share our compiler's
//! mistakes.

use crate::harness::{Gpu, edge_values, open, rerun};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Compiles a source with `command`, which gets the CUDA tools' folder. A folder named by `CHOIR_CHECK_BUILT` keeps
/// the result for a machine that has a GPU and no compilers.
fn build(source: &str, product: &str, command: fn(&Path) -> Command) -> PathBuf {
    let kept = std::env::var_os("CHOIR_CHECK_BUILT").map(|folder| Path::new(&folder).join(product));
    let product = kept.clone().unwrap_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join(product));
    if !kept.is_some_and(|kept| kept.exists()) {
        let tools = std::env::var_os("CHOIR_CUDA_TOOLS").expect("CHOIR_CUDA_TOOLS is unset: run ./x test");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cuda").join(source);
        let output = command(tools.as_ref()).arg("-w").arg(source).arg("-o").arg(&product).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    product
}

fn ptx(name: &str) -> String {
    let nvcc = |tools: &Path| {
        let mut command = Command::new(tools.join("bin/nvcc"));
        command.args(["-ptx", "-arch=sm_90", "-lineinfo"]);
        command
    };
    // A driver as old as CUDA 12.0 can then read it.
    let text = std::fs::read_to_string(build(&format!("{name}.cu"), &format!("{name}.ptx"), nvcc)).unwrap();
    text.lines()
        .map(|line| if line.starts_with(".version") { ".version 8.0" } else { line })
        .collect::<Vec<_>>()
        .join("\n")
}

static CHECKS: LazyLock<String> = LazyLock::new(|| ptx("checks"));

fn check(ptx: &str, name: &str, shape: [usize; 3], finishers: u32) {
    let gpu = Gpu::hardware_or_emulated();
    let buffer = gpu.upload(&[0u32; 256]);
    assert_eq!(gpu.launch(gpu.kernel(ptx, name), shape, 0, &[buffer, 10, 11, 12]), 0);
    assert_eq!(gpu.download::<u32>(buffer, 2), [0, finishers], "the line that failed, and the threads that finished");
}

macro_rules! checks {
    ($($name:ident: $shape:expr => $finishers:expr,)*) => {$(
        #[test]
        fn $name() {
            check(&CHECKS, stringify!($name), $shape, $finishers);
        }
    )*};
}

checks! {
    calls: [2, 64, 0] => 128,
    barriers: [2, 160, 400] => 200,
    warps: [2, 48, 0] => 40,
    atomics: [3, 64, 0] => 192,
    copies: [1, 32, 0] => 32,
    mma_f16: [1, 32, 0] => 32,
    mma_bf16: [1, 32, 0] => 32,
    mma_tf32: [1, 32, 0] => 32,
    mma_s8: [1, 32, 0] => 32,
    transposes: [1, 32, 0] => 32,
    wmma: [1, 32, 0] => 32,
}

#[test]
fn prints() {
    const PTX_FILE: &str = "CHOIR_CHECK_PRINTS";
    if let Ok(file) = std::env::var(PTX_FILE) {
        return check(&std::fs::read_to_string(file).unwrap(), "prints", [1, 1, 0], 1);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*CHECKS).unwrap();
    let printed = String::from_utf8(rerun(&[(PTX_FILE, file.path().to_str().unwrap())]).unwrap().stdout).unwrap();
    assert!(printed.contains("[one  2.50 -4 | 1099511627776 0xff z 100%]\n"), "{printed}");
}

/// Triples of edge values, and of random ones. A third of those are close together, so that sums cancel.
fn twin_inputs() -> Vec<[u64; 3]> {
    let edges: Vec<_> = [16, 32, 64].into_iter().map(edge_values).collect();
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state ^ state >> 32
    };
    let triple = |index: usize| match (index % 6, random()) {
        (width @ 0..3, _) => [(); 3].map(|()| edges[width][random() as usize % edges[width].len()]),
        (3, base) => [(); 3].map(|()| base ^ random() & 0x8000_0000_8000_80FF),
        (4, _) => [(); 3].map(|()| random() & 0x803F_FFFF_81FF_FFFF | 0x3FC0_0000_3E00_0000),
        _ => [(); 3].map(|()| random()),
    };
    (0..4096).map(triple).collect()
}

#[test]
fn arithmetic_matches_the_host() {
    let host = open(build("twins.cu", "twins.so", |tools| {
        let mut command = Command::new("c++");
        command.args(["-x", "c++", "-shared", "-fPIC", "-frounding-math", "-I"]).arg(tools.join("include"));
        command
    }));
    // SAFETY: this is the signature in `twins.cu`.
    let twin = unsafe { host.get::<extern "C" fn(&mut u64, &[u64; 3], u32) -> bool>(b"twin").unwrap() };
    let (gpu, inputs) = (Gpu::hardware_or_emulated(), twin_inputs());
    let (kernel, results, uploaded) = (gpu.kernel(&ptx("twins"), "twins"), gpu.upload(&inputs), gpu.upload(&inputs));
    let cases = (0..).take_while(|&case| twin(&mut 0, &[0; 3], case)).count() as u32;
    assert!(cases > 64);
    for case in 0..cases {
        assert_eq!(gpu.launch(kernel, [inputs.len() / 128, 128, 0], 0, &[results, uploaded, case.into()]), 0);
        for (input, result) in inputs.iter().zip(gpu.download::<u64>(results, inputs.len())) {
            let mut expected = 0;
            twin(&mut expected, input, case);
            assert!(result == expected, "case {case} of {input:#x?} gave {result:#x}, not {expected:#x}");
        }
    }
}
