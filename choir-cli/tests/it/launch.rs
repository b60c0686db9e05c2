//! `choir run` on one kernel and `.npy` files.

use crate::support::{Run, assemble, choir, choir_in, devices, tests};
use npyz::NpyFile;

pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn raw(&self, name: &str, descr: &str, fortran: &str, shape: &str, bytes: &[u8]) {
        let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
        let file = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), bytes].concat();
        std::fs::write(self.0.path().join(name), file).unwrap();
    }

    pub fn put(&self, name: &str, shape: &str, values: impl IntoIterator<Item = f32>) {
        self.raw(name, "<f4", "False", shape, &values.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>());
    }

    pub fn run(&self, file: &str, device: &str, line: &str) -> Run {
        let file = tests().join("kernels").join(file);
        let start = ["run", file.to_str().unwrap(), "--device", device, "--save", "out"];
        choir_in(self.0.path(), &start.into_iter().chain(line.split(' ')).collect::<Vec<_>>(), b"")
    }

    pub fn saved(&self, index: usize) -> (Vec<u64>, Vec<f32>) {
        let file =
            NpyFile::new(std::fs::File::open(self.0.path().join(format!("out/arg{index}.npy"))).unwrap()).unwrap();
        (file.shape().into(), file.into_vec().unwrap())
    }
}

fn count(length: u16) -> impl Iterator<Item = f32> {
    (0..length).map(f32::from)
}

const SCALE: &str = "--arg x.npy --arg -2 --arg y.npy --grid 3 --block 5";

#[test]
fn a_kernel_takes_dynamic_sizes_and_then_a_scalar() {
    let folder = Folder::new();
    folder.put("x.npy", "3, 5", count(15));
    folder.put("y.npy", "3, 5", [0.0; 15]);
    for device in devices() {
        folder.run("scale.mlir", device, SCALE).ok();
        assert_eq!(folder.saved(2), (vec![3, 5], count(15).map(|x| -2.0 * x).collect()));
    }
}

#[test]
fn byte_order_and_column_order_are_undone() {
    let folder = Folder::new();
    let by_columns = (0..15).flat_map(|index| ((index % 3 * 5 + index / 3) as f32).to_be_bytes());
    folder.raw("x.npy", ">f4", "True", "3, 5", &by_columns.collect::<Vec<_>>());
    folder.put("y.npy", "3, 5", [0.0; 15]);
    folder.run("scale.mlir", "cpu", SCALE).ok();
    assert_eq!(folder.saved(0), (vec![3, 5], count(15).collect()));
}

#[test]
fn a_wrong_argument_names_its_cause() {
    let folder = Folder::new();
    let fails = |line: &str, parts: &[&str]| folder.run("scale.mlir", "cpu", line).fails(parts);
    folder.put("x.npy", "3, 5", count(15));
    fails(SCALE, &["argument 2", "y.npy cannot be read"]);
    folder.put("y.npy", "5, 3", count(15));
    fails(SCALE, &["`memref<3x5xf32>`", "its shape is [5, 3]"]);
    folder.raw("y.npy", "<f8", "False", "3, 5", &[0; 120]);
    fails(SCALE, &["holds float64", "astype('float32')"]);
    folder.put("y.npy", "3, 5", count(14));
    fails(SCALE, &["cut short"]);
    folder.put("y.npy", "4294967296, 4294967296, 4294967296", []);
    fails(SCALE, &["argument 2", "does not fit"]);
    std::fs::write(folder.0.path().join("y.npy"), "1,2,3").unwrap();
    fails(SCALE, &["is not a .npy file"]);
    folder.put("y.npy", "3, 5", count(15));
    fails(&SCALE.replace("-2", "two"), &["`f32`", "two is not a number"]);
    fails("--arg x.npy", &["needs 3 `--arg`, and has 1"]);
    fails("--arg x.npy --arg 1 --arg y.npy", &["--grid and --block"]);
    fails("--kernel scael", &["no kernel `scael`", "it has `scale`"]);
}

#[test]
fn linalg_ops_become_launches() {
    let folder = Folder::new();
    let (rows, inner, columns) = (19, 3, 17);
    folder.put("a.npy", "19, 3", count(57));
    folder.put("b.npy", "3, 17", count(51));
    folder.put("c.npy", "19, 17", count(323));
    let product =
        |at: usize| (0..inner).map(|k| (at / columns * inner + k) * (k * columns + at % columns)).sum::<usize>();
    for device in devices() {
        folder.run("functions.mlir", device, "--kernel matmul --arg a.npy --arg b.npy --arg 0.5 --arg c.npy").ok();
        assert_eq!(folder.saved(3).1, (0..rows * columns).map(|at| product(at) as f32 + 0.5).collect::<Vec<_>>());
    }
    let run = folder.run("functions.mlir", "cpu", "--kernel matmul --arg a.npy --arg a.npy --arg 0 --arg c.npy");
    run.fails(&["functions.mlir:4:3", "dimension 0 of operand 1 must have the size of dimension 1 of operand 0"]);
}

#[test]
fn functions_allocate_reduce_and_size_their_own_grids() {
    let folder = Folder::new();
    folder.put("m.npy", "3, 2", count(6));
    folder.put("v.npy", "6,", count(6));
    folder.put("none.npy", "0,", []);
    folder.put("total.npy", "", [0.0]);
    for device in devices() {
        let result = |line| {
            folder.run("functions.mlir", device, line).ok();
            folder.saved(0).1
        };
        assert_eq!(result("--kernel centre --arg m.npy"), [-10.0, -12.0, -8.0, -10.0, -6.0, -8.0]);
        assert_eq!(
            result("--kernel spread --arg v.npy --arg 1 --arg 2 --arg total.npy"),
            [0.0, 16.0, 2.0, 18.0, 4.0, 20.0]
        );
        assert_eq!(folder.saved(3), (vec![], vec![15.0]));
        assert_eq!(result("--kernel negate --arg v.npy"), count(6).map(|x| -x).collect::<Vec<_>>());
        assert_eq!(result("--kernel negate --arg none.npy"), []);
    }
    folder.run("functions.mlir", "cpu", "--arg v.npy").fails(&["choose one with `--kernel`"]);
}

#[test]
fn softmax_survives_large_inputs() {
    let folder = Folder::new();
    folder.put("x.npy", "2, 3", [0.0, 1000.0, f32::NEG_INFINITY, 3f32.ln(), 1000.0, -1000.0]);
    folder.put("y.npy", "2, 3", [0.0; 6]);
    folder.put("turned.npy", "3, 2", [0.0; 6]);
    for device in devices() {
        folder.run("layers.mlir", device, "--kernel softmax --arg x.npy --arg y.npy").ok();
        let shares = folder.saved(1).1;
        assert!(shares.iter().zip([0.25, 0.5, 0.0, 0.75, 0.5, 1.0]).all(|(a, b)| (a - b).abs() < 1e-6), "{shares:?}");
    }
    folder.run("layers.mlir", "cpu", "--kernel softmax --arg x.npy --arg turned.npy").fails(&["must have the size"]);
}

#[test]
fn computed_indices_and_reshaped_sizes_are_checked_at_the_launch() {
    let folder = Folder::new();
    let run = |line| folder.run("layers.mlir", "cpu", line);
    folder.put("x.npy", "4,", count(4));
    folder.put("taps.npy", "2,", [1.0, 10.0]);
    folder.put("y.npy", "3,", [0.0; 3]);
    folder.put("none.npy", "0,", []);
    run("--kernel convolve --arg x.npy --arg taps.npy --arg y.npy").ok();
    assert_eq!(folder.saved(2).1, [10.0, 21.0, 32.0]);
    run("--kernel convolve --arg none.npy --arg taps.npy --arg none.npy").ok();
    run("--kernel convolve --arg x.npy --arg taps.npy --arg x.npy").fails(&["too small for the index `d0 + d1`"]);

    folder.put("even.npy", "2, 3", count(6));
    folder.put("odd.npy", "1, 7", count(7));
    folder.put("long.npy", "2, 4", count(8));
    folder.put("pairs.npy", "3, 2", [0.0; 6]);
    run("--kernel reshape --arg even.npy --arg pairs.npy").ok();
    assert_eq!(folder.saved(1), (vec![3, 2], count(6).collect()));
    run("--kernel reshape --arg odd.npy --arg pairs.npy").fails(&["the length is odd"]);
    run("--kernel reshape --arg long.npy --arg pairs.npy").fails(&["must have the size"]);
}

/// An 8-bit float type, by its definition.
struct SmallFloat {
    name: &'static str,
    fraction_bits: i32,
    bias: i32,
    /// The code of the largest finite value.
    largest: i32,
}

impl SmallFloat {
    fn value(&self, code: i32) -> f32 {
        let (exponent, fraction) = (code >> self.fraction_bits, code % (1 << self.fraction_bits));
        let digits = fraction + (exponent.min(1) << self.fraction_bits);
        digits as f32 * 2f32.powi(exponent.max(1) - self.bias - self.fraction_bits)
    }

    /// Numbers of either sign on and beside each value and each tie, with what they round to.
    fn cases(&self) -> Vec<(f32, f32)> {
        let overflow = if self.name == "f8E5M2" { f32::INFINITY } else { f32::NAN };
        let rounded = |code| if code > self.largest { overflow } else { self.value(code) };
        let around = |code: i32| {
            let tie = (self.value(code) + self.value(code + 1)) / 2.0;
            [(self.value(code), code), (tie.next_down(), code), (tie, code + code % 2), (tie.next_up(), code + 1)]
        };
        let finite = (0..=self.largest).flat_map(around).map(|(number, code)| (number, rounded(code)));
        let all = finite.chain([(1e-42, 0.0), (f32::MAX, overflow), (f32::INFINITY, overflow), (f32::NAN, f32::NAN)]);
        let negated = |result: f32| if result == 0.0 && self.name.ends_with("UZ") { 0.0 } else { -result };
        all.flat_map(|(number, result)| [(number, result), (-number, negated(result))]).collect()
    }
}

#[test]
fn small_floats_round_to_the_nearest() {
    let formats =
        [("f8E4M3FN", 3, 7, 0x7e), ("f8E5M2", 2, 15, 0x7b), ("f8E4M3FNUZ", 3, 8, 0x7f), ("f8E5M2FNUZ", 2, 16, 0x7f)];
    let folder = Folder::new();
    let sources = [("%pair", "f32"), ("%double", "f64")].into_iter().cycle();
    for ((name, fraction_bits, bias, largest), (source, from)) in formats.into_iter().zip(sources) {
        let cases = SmallFloat { name, fraction_bits, bias, largest }.cases();
        let kernel = format!(
            "gpu.module @m {{ gpu.func @round(%x: memref<?xvector<2xf32>>) kernel {{
               %i = gpu.block_id x
               %pair = memref.load %x[%i] : memref<?xvector<2xf32>>
               %double = arith.extf %pair : vector<2xf32> to vector<2xf64>
               %small = arith.truncf {source} : vector<2x{from}> to vector<2x{name}>
               %back = arith.extf %small : vector<2x{name}> to vector<2xf32>
               memref.store %back, %x[%i] : memref<?xvector<2xf32>>
               gpu.return }} }}"
        );
        let (file, pairs) = (folder.0.path().join("round.mlir"), cases.len() / 2);
        std::fs::write(&file, kernel).unwrap();
        folder.put("x.npy", &format!("{pairs}, 2"), cases.iter().map(|case| case.0));
        for device in devices() {
            folder.run(file.to_str().unwrap(), device, &format!("--arg x.npy --grid {pairs} --block 1")).ok();
            for ((number, expected), result) in cases.iter().zip(folder.saved(0).1) {
                assert_eq!(format!("{result:?}"), format!("{expected:?}"), "{number} as {name} on {device}");
            }
        }
    }
}

#[test]
fn advice_on_a_file_s_type_keeps_its_values() {
    let folder = Folder::new();
    for (element, held, advice) in [
        ("bf16", "<f4", "`.astype(ml_dtypes.bfloat16)`"),
        ("vector<1xf8E4M3FN>", "<f4", "`.astype(ml_dtypes.float8_e4m3fn)`"),
        ("f8E4M3FN", "<f1", "holds float8_e5m2"),
        ("f8E5M2", "<V1", "`.view` them as their type in `ml_dtypes`, and then"),
        ("f32", "|V2", "`.view(ml_dtypes.bfloat16)` them if they are that, and then"),
        ("f32", "<u2", "if those are the bits of floats, first `.view` them"),
        ("i8", "<i4", "if that type can hold its values, convert it with `.astype('int8')`"),
        ("f32", "|S4", "no type of numbers"),
    ] {
        folder.raw("x.npy", held, "False", "1,", &[0; 4]);
        let kernel = format!("gpu.module @m {{ gpu.func @k(%x: memref<?x{element}>) kernel {{ gpu.return }} }}");
        let line = ["run", "-", "--device", "cpu", "--grid", "1", "--block", "1", "--arg", "x.npy"];
        choir_in(folder.0.path(), &line, kernel.as_bytes()).fails(&[advice]);
    }
}

#[test]
fn the_faults_of_llvm_s_ptx_are_avoided() {
    for device in devices() {
        Folder::new().run("miscompiled.mlir", device, "--grid 1 --block 1 --arg true --arg 1 --arg -1").ok();
    }
    assemble(&choir("compile kernels/miscompiled.mlir --target sm_75", "").ok(), "sm_75");
}

#[test]
fn a_function_may_launch_one_kernel_twice() {
    let launch = "gpu.launch_func @m::@double blocks in (%one, %one, %one) threads in (%one, %one, %one) args(%x : memref<1xf32>)";
    let file = format!(
        "module attributes {{gpu.container_module}} {{
           gpu.module @m {{ gpu.func @double(%x: memref<1xf32>) kernel {{
             %i = gpu.thread_id x
             %old = memref.load %x[%i] : memref<1xf32>
             %new = arith.addf %old, %old : f32
             memref.store %new, %x[%i] : memref<1xf32>
             gpu.return }} }}
           func.func @quadruple(%x: memref<1xf32>) {{
             %one = arith.constant 1 : index
             {launch}
             {launch}
             return }} }}"
    );
    let folder = Folder::new();
    let path = folder.0.path().join("twice.mlir");
    std::fs::write(&path, file).unwrap();
    folder.put("x.npy", "1,", [1.5]);
    for device in devices() {
        folder.run(path.to_str().unwrap(), device, "--arg x.npy").ok();
        assert_eq!(folder.saved(0).1, [6.0], "on {device}");
    }
}
