//! The kernels that linalg ops become, on the default device, against upstream's plain loops in one thread of the CPU.
//!
//! Each function under `tests/linalg` runs once for each of its `SIZES` lines, which give the shapes of its dynamic
//! arguments. The elements are small whole numbers, so every order of a sum gives the same result.

use crate::launch::Folder;
use crate::support::{choir, choir_in, tests};

const ONE_THREAD: &str = "%one = arith.constant 1 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
               threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {";

struct Array {
    element: String,
    shape: Vec<usize>,
}

/// The arguments of a function, from its first line and a `SIZES` line.
fn arrays(signature: &str, sizes: &str) -> Vec<Array> {
    let array = |parameter: &str| {
        let (name, ty) = parameter.split_once(": memref<").unwrap();
        let ty = ty.split('>').next().unwrap();
        let (shape, element) = ty.split_at(ty.find(['f', 'b', 'i']).unwrap());
        let given = sizes.split(' ').find_map(|size| size.strip_prefix(&format!("{name}=")));
        let shape = given.unwrap_or(shape).split_terminator('x').map(|size| size.parse().unwrap());
        Array { element: element.into(), shape: shape.collect() }
    };
    signature.split('%').skip(1).map(array).collect()
}

impl Array {
    fn put(&self, folder: &Folder, name: &str, mut value: impl FnMut() -> f32) {
        let (descr, encode): (_, fn(f32) -> Vec<u8>) = match &*self.element {
            "f64" => ("<f8", |value| f64::from(value).to_le_bytes().into()),
            "f32" => ("<f4", |value| value.to_le_bytes().into()),
            "f16" => ("<f2", |value| half::f16::from_f32(value).to_le_bytes().into()),
            "bf16" => ("<u2", |value| half::bf16::from_f32(value).to_le_bytes().into()),
            "i64" | "index" => ("<i8", |value| (value as i64).to_le_bytes().into()),
            "i32" => ("<i4", |value| (value as i32).to_le_bytes().into()),
            "i16" => ("<i2", |value| (value as i16).to_le_bytes().into()),
            "i8" => ("|i1", |value| (value as i8).to_le_bytes().into()),
            _ => ("|b1", |value| vec![(value > 2.0).into()]),
        };
        let bytes: Vec<u8> = (0..self.shape.iter().product()).flat_map(|_: usize| encode(value())).collect();
        folder.raw(
            name,
            descr,
            "False",
            &self.shape.iter().map(|size| format!("{size}, ")).collect::<String>(),
            &bytes,
        );
    }
}

/// Runs a function on the files `0.npy` and so on, and gives those that it saves.
fn run(folder: &Folder, function: &str, count: usize, flags: &[&str]) -> Vec<Vec<u8>> {
    let names: Vec<_> = (0..count).map(|index| format!("--arg={index}.npy")).collect();
    let line = [&["run", "-", "--save", "out"], flags, &names.iter().map(String::as_str).collect::<Vec<_>>()].concat();
    let run = choir_in(folder.0.path(), &line, function.as_bytes());
    assert_eq!(run.code, Some(0), "{function}\n{}", run.errors);
    (0..count).map(|index| std::fs::read(folder.0.path().join(format!("out/arg{index}.npy"))).unwrap()).collect()
}

/// `is_mapped` tells from the GPU's form of a function whether it has the kind of kernel that its file is about.
fn check(file: &str, is_mapped: fn(&str) -> bool) {
    let text = std::fs::read_to_string(tests().join("linalg").join(file)).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for function in text.split("\n\n").skip(1) {
        let signature = function.lines().find(|line| line.starts_with("func.func")).unwrap();
        assert!(is_mapped(&choir("opt --choir-map-to-grid", function).ok()), "{signature}");
        let plain = function.replace(signature, &format!("{signature}\n{ONE_THREAD}"));
        let plain = plain.replace("\n  return", "\ngpu.terminator } return");
        let sizes: Vec<_> = function.lines().filter_map(|line| line.strip_prefix("// SIZES: ")).collect();
        for sizes in if sizes.is_empty() { vec![""] } else { sizes } {
            let (folder, arrays) = (Folder::new(), arrays(signature, sizes));
            let mut value = || match random.u8(..60) {
                0 if signature.contains("with_nans") => f32::NAN,
                _ => random.i8(-3..=3).into(),
            };
            arrays
                .iter()
                .enumerate()
                .for_each(|(index, array)| array.put(&folder, &format!("{index}.npy"), &mut value));
            let expected = run(&folder, &plain, arrays.len(), &["--device", "cpu"]);
            let found = run(&folder, function, arrays.len(), &[]);
            let wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
            assert_eq!(wrong, None, "this argument differs, in {signature} with {sizes}");
        }
    }
}

#[test]
fn products_and_convolutions() {
    check("products.mlir", |code| code.contains("vector.load"));
}

#[test]
fn reductions() {
    check("trees.mlir", |code| code.contains("gpu.barrier") && !code.contains("vector.load"));
}

#[test]
fn elements_and_windows() {
    check("points.mlir", |code| !code.contains("gpu.barrier"));
}

/// Sums `count` ones of a type, all of which are one element in memory.
fn sum_of_ones(element: &str, count: usize, flags: &[&str]) -> Vec<u8> {
    let view = format!("memref<{count}x{element}, strided<[0]>>");
    let function = format!(
        "func.func @sum(%one: memref<{element}>, %sum: memref<{element}>) {{
           %ones = memref.reinterpret_cast %one to offset: [0], sizes: [{count}], strides: [0] : memref<{element}> to {view}
           linalg.reduce {{ arith.addf }} ins(%ones : {view}) outs(%sum : memref<{element}>) dimensions = [0]
           return
         }}"
    );
    let (folder, scalar) = (Folder::new(), Array { element: element.into(), shape: Vec::new() });
    scalar.put(&folder, "0.npy", || 1.0);
    scalar.put(&folder, "1.npy", || 0.0);
    run(&folder, &function, 2, flags).swap_remove(1)
}

#[test]
fn long_sums_do_not_stall() {
    // In one `f32` this sum would stop at 2^24. It is too long for an emulator.
    assert!(sum_of_ones("f32", 1 << 25, &["--device", "cpu"]).ends_with(&33_554_432f32.to_le_bytes()));
    // And this one at 256, in each thread.
    assert!(
        sum_of_ones("bf16", 1 << 25, &["--device", "cpu"]).ends_with(&half::bf16::from_f32(33_554_432.0).to_le_bytes())
    );
}

#[test]
fn a_long_loop_in_one_thread_gets_a_warning() {
    let warns = |operation: &str| {
        let function = format!(
            "func.func @f(%x: memref<?xf32>, %y: memref<f32>) {{
               linalg.reduce {{ {operation} }} ins(%x : memref<?xf32>) outs(%y : memref<f32>) dimensions = [0]
               return
             }}"
        );
        let run = choir("inspect -", function);
        run.ok();
        run.errors.contains("this loop runs in one thread")
    };
    assert!(warns("arith.divf"));
    assert!(!warns("arith.mulf"));
}
