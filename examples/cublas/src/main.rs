//! A dense layer, `relu(x · w + bias)`: choir makes the inputs, cuBLAS multiplies, and choir finishes. Nothing is
//! copied in between, and the host waits only at the end.
//!
//! `cargo run -p choir-example-cublas --features cudarc` needs an NVIDIA GPU and `libcublas`.

use choir_rt::cudarc::Bridge;
use choir_rt::layout::Grid;
use choir_rt::prelude::*;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};

const BATCH: usize = 64;
const INPUTS: usize = 256;
const OUTPUTS: usize = 128;

/// Small whole numbers, whose sums are exact in any order.
fn sample(period: usize, index: usize) -> f32 {
    (index % period) as f32 - (period / 2) as f32
}

#[kernel]
fn generate(period: usize, values: Out<f32>) {
    for (i, value) in values {
        *value = sample(period, i);
    }
}

#[kernel]
fn add_bias_and_clamp(bias: &[f32], y: Out<f32, Grid>) {
    for ((_, column), y) in y {
        *y = (*y + bias[column]).max(0.0);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dev = Device::open("cuda:0")?;
    // SAFETY: this only tries to load NVIDIA's library. Without it, cudarc would panic.
    if !unsafe { cudarc::cublas::sys::is_culib_present() } {
        return Err("libcublas is missing; install it, or add its folder to LD_LIBRARY_PATH".into());
    }
    let bridge = Bridge::new(&dev)?;
    let blas = CudaBlas::new(bridge.cudarc_stream().clone())?;

    let (mut x, mut w, mut bias) = (dev.zeros(BATCH * INPUTS)?, dev.zeros(INPUTS * OUTPUTS)?, dev.zeros(OUTPUTS)?);
    let mut y = dev.zeros(BATCH * OUTPUTS)?;
    for (period, values) in [(7, &mut x), (5, &mut w), (3, &mut bias)] {
        include_kernel!(generate).launch(&dev, period, values)?;
    }

    // cuBLAS is column-major, so it is asked for the transposed product.
    let (m, n, k) = (OUTPUTS as i32, BATCH as i32, INPUTS as i32);
    let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
    let product = GemmConfig { transa, transb, m, n, k, alpha: 1.0, lda: m, ldb: k, beta: 0.0, ldc: m };
    // SAFETY: the sizes are those of the three buffers.
    unsafe { blas.gemm(product, &bridge.lend(&w)?, &bridge.lend(&x)?, &mut bridge.lend_mut(&mut y)?)? };
    include_kernel!(add_bias_and_clamp).launch(bridge.stream(), &bias, y.shaped_mut(BATCH, OUTPUTS)?)?;

    for (index, found) in y.to_vec()?.into_iter().enumerate() {
        let (row, column) = (index / OUTPUTS, index % OUTPUTS);
        let sum: f32 = (0..INPUTS).map(|i| sample(7, row * INPUTS + i) * sample(5, i * OUTPUTS + column)).sum();
        assert_eq!(found, (sum + sample(3, column)).max(0.0), "at row {row}, column {column}");
    }
    println!("a {BATCH} x {INPUTS} x {OUTPUTS} layer on {dev} matches the host");
    Ok(())
}
