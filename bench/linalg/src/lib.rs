//! The functions of `kernels/ops.mlir`, at the sizes at which they are timed.

use choir_rt::{Buffer, Device, Result, View, include_kernel};

/// The folder that has each kernel's code, as `KERNEL.TARGET.ptx` and so on.
pub const STAGES: &str = concat!(env!("OUT_DIR"), "/stages/kernels/ops");

type Launch = Box<dyn Fn(&Device, &[Buffer<f32>], &mut View<f32>) -> Result<()>>;

pub struct Work {
    pub name: String,
    /// The function of `bench/peers/library.py` that does the same.
    pub operation: &'static str,
    /// The shape of each.
    pub inputs: Vec<Vec<usize>>,
    pub output_len: usize,
    /// The products of two elements that it sums, if it is a contraction.
    pub products: Option<usize>,
    pub launch: Launch,
}

macro_rules! work {
    ($name:expr, $operation:literal, $function:ident($($input:expr),+) -> $output:expr $(, depth $depth:expr)?) => {{
        let output: [usize; _] = $output;
        let output_len: usize = output.iter().product();
        let launch: Launch = Box::new(move |dev, inputs, into| {
            let mut inputs = inputs.iter();
            let mut next = || inputs.next().expect("there is a buffer for each input");
            let function = include_kernel!("kernels/ops.mlir", $function);
            // SAFETY: linalg ops stay within their operands.
            unsafe { function.launch(dev, $(next().memref($input)?,)+ into.memref_mut(output)?) }
        });
        let products = None$(.or(Some(output_len * $depth)))?;
        Work { name: $name.into(), operation: $operation, inputs: vec![$($input.into()),+], output_len, products, launch }
    }};
}

pub fn all() -> Vec<Work> {
    let mut all =
        vec![work!("matmul 1024×1024×1024, static", "product", square([1024; 2], [1024; 2]) -> [1024; 2], depth 1024)];
    for [m, k, n] in [[1024; 3], [256; 3], [2048; 3], [1001, 333, 777], [96, 4096, 4096], [1, 4096, 4096]] {
        all.push(work!(format!("matmul {m}×{k}×{n}"), "product", product([m, k], [k, n]) -> [m, n], depth k));
    }
    for [m, k, n] in [[1024; 3], [96, 576, 1536], [1, 576, 1536]] {
        all.push(work!(format!("matmul {m}×{k}×{n}, transposed"), "linear", linear([m, k], [n, k]) -> [m, n], depth k));
    }
    all.extend([
        work!("batch_matmul 48 of 128×64×128", "product", batched([48, 128, 64], [48, 64, 128]) -> [48, 128, 128], depth 64),
        work!("matvec 4096×4096", "product", matvec([4096; 2], [4096]) -> [4096], depth 4096),
        work!("conv 3×3, 8×56×56×64, channels last", "channels_last",
            channels_last([8, 58, 58, 64], [3, 3, 64, 64]) -> [8, 56, 56, 64], depth 576),
        work!("conv 3×3, 8×64×56×56, channels first", "channels_first",
            channels_first([8, 64, 58, 58], [64, 64, 3, 3]) -> [8, 64, 56, 56], depth 576),
    ]);
    for len in [1 << 25, 100_000] {
        all.push(work!(format!("sum {len}"), "last_sums", sum([len]) -> []));
    }
    for [rows, columns] in [[4096; 2], [1 << 18, 64]] {
        all.push(work!(format!("sums of rows {rows}×{columns}"), "last_sums", row_sums([rows, columns]) -> [rows]));
        all.push(
            work!(format!("sums of columns {rows}×{columns}"), "first_sums", column_sums([rows, columns]) -> [columns]),
        );
    }
    all.extend([
        work!("maximum 16777216", "maximum", maximum([1 << 24]) -> []),
        work!("argmax 16777216", "argmax", argmax([1 << 24]) -> []),
        work!("softmax 4096×4096", "softmax", softmax([4096; 2]) -> [4096; 2]),
        work!("add a row 4096×4096", "add", add_bias([4096; 2], [4096]) -> [4096; 2]),
        work!("transpose 4096×4096", "transpose", transpose([4096; 2]) -> [4096; 2]),
    ]);
    all
}
