//! Matrix products beside cuBLAS, and the 4-bit matrix-vector product beside a copy of as many bytes.

use crate::cublas::{Cublas, DataType, Shape};
use crate::gpu_timing::{check_equal, gpus_with, medians};
use crate::harness::{Outcome, Report, gpu, random};
use choir_kernels::tuning::{Choice, Family, Method, run_as};
use choir_kernels::{Matmul, MatmulElement, matvec_int4};
use choir_rt::{Device, DeviceCopy};
use half::{bf16, f16};
use rayon::prelude::*;

/// As a layer of a network has it, with the weights stored as `[outputs, inputs]`.
const fn layer(m: usize, n: usize, k: usize) -> Shape {
    Shape { m, n, k, is_b_transposed: true }
}

const SINGLES: &[Shape] = &[
    Shape::square(1024),
    Shape::square(4096),
    Shape::square(8192),
    Shape::square(4095),
    layer(4096, 4096, 4096),
    layer(1, 14336, 4096),
];
const HALVES: &[Shape] = &[
    Shape::square(512),
    Shape::square(1024),
    Shape::square(2048),
    Shape::square(4096),
    Shape::square(8192),
    Shape::square(4095),
    layer(4096, 4096, 4096),
    layer(8192, 3072, 768),
    layer(3000, 5000, 1000),
    layer(512, 14336, 4096),
    layer(512, 4096, 14336),
    layer(128, 14336, 4096),
    layer(16, 14336, 4096),
    layer(1, 14336, 4096),
];

pub fn run(report: &mut Report) -> Outcome {
    let dev = gpu()?;
    matvec(report, &dev)?;
    let mut products = Products { report, dev: &dev, cublas: None };
    for &shape in SINGLES {
        products.race(shape, "f32", None, |value| value, 1e-5)?;
    }
    for &shape in HALVES {
        products.race(shape, "bf16", None, bf16::from_f32, 4e-3)?;
    }
    for &shape in HALVES.iter().filter(|shape| shape.m > 1) {
        products.race(shape, "bf16 by wgmma", Some(Method::Warpgroup), bf16::from_f32, 4e-3)?;
    }
    products.race(Shape::square(4096), "f16", None, f16::from_f32, 5e-4)?;
    products.race(Shape::square(4096), "bf16 by mma.sync", Some(Method::Pipelined), bf16::from_f32, 4e-3)
}

struct Products<'a> {
    report: &'a mut Report,
    dev: &'a Device,
    /// It is opened for the first row that needs it.
    cublas: Option<Cublas>,
}

impl Products<'_> {
    /// With no `method`, the library chooses as it does for any caller.
    fn race<T>(
        &mut self,
        shape: Shape,
        name: &str,
        method: Option<Method>,
        round: fn(f32) -> T,
        allowed: f64,
    ) -> Outcome
    where
        T: MatmulElement + DeviceCopy + DataType + Into<f32>,
    {
        let (dev, Shape { m, n, k, is_b_transposed }) = (self.dev, shape);
        let case = format!("{name}, {m}×{n}×{k}{}", if is_b_transposed { ", transposed" } else { "" });
        if !self.report.wants_if(&case, gpus_with(method.unwrap_or(Method::Pipelined), dev)) {
            return Ok(());
        }
        let cublas = match &mut self.cublas {
            Some(cublas) => cublas,
            absent => absent.insert(Cublas::open(dev)?),
        };
        let matrix = |len, seed| dev.upload(&random(len, seed).into_par_iter().map(round).collect::<Vec<T>>());
        let (a, b) = (matrix(m * k, 1)?, matrix(k * n, 2)?);
        let (mut ours, mut peer) = (dev.filled(m * n, round(f32::NAN))?, dev.filled(m * n, round(f32::NAN))?);
        let product = if is_b_transposed {
            Matmul::new(a.shaped(m, k)?, b.shaped(n, k)?).transpose_b()
        } else {
            Matmul::new(a.shaped(m, k)?, b.shaped(k, n)?)
        };
        let mut multiply = || {
            let Some(method) = method else { return Ok(product.run(dev, ours.shaped_mut(m, n)?)?) };
            let choice = Choice { family: Family::Tiled(method), is_swapped: false, fill: 1 };
            run_as(choice, product, dev, ours.shaped_mut(m, n)?)?.then_some(()).ok_or("the method refused it".into())
        };
        let times = medians(dev, [&mut multiply, &mut || cublas.multiply(shape, &a, &b, &mut peer)])?;
        check_equal(&case, &ours.to_vec()?, &peer.to_vec()?, allowed)?;
        self.report.row(&case, times[0] * 1e3, times[1] * 1e3, "us");
        Ok(())
    }
}

/// The weights are several times the size of L2. The copy reads half as many bytes, and writes them.
fn matvec(report: &mut Report, dev: &Device) -> Outcome {
    const CASE: &str = "int4 matvec, 65536×8192, vs a copy";
    let (rows, columns, group) = (65536, 8192, 128);
    if !report.wants(CASE) {
        return Ok(());
    }
    let halves = |len, seed| random(len, seed).into_iter().map(f16::from_f32).collect::<Vec<_>>();
    let (scales, x, mut weights) = (halves(rows * columns / group, 1), halves(columns, 2), vec![0; rows * columns / 2]);
    fastrand::Rng::with_seed(3).fill(&mut weights);
    let term = |at: usize| {
        let weight = f32::from(weights[at / 2] >> (at % 2 * 4) & 0xf) - 8.0;
        f64::from(weight * scales[at / group].to_f32() * x[at % columns].to_f32())
    };
    let sampled = (0..rows).step_by(101).map(|row| f16::from_f64((row * columns..(row + 1) * columns).map(term).sum()));
    let expected: Vec<f16> = sampled.collect();

    let copied = (weights.len() + 2 * scales.len()) / 2;
    let (weights, scales, x) = (dev.upload(&weights)?, dev.upload(&scales)?, dev.upload(&x)?);
    let (mut y, mut copy) = (dev.filled(rows, f16::NAN)?, dev.zeros::<u8>(copied)?);
    let matrix = (weights.shaped(rows, columns / 2)?, scales.shaped(rows, columns / group)?);
    let mut ours = || Ok(matvec_int4(dev, matrix.0, matrix.1, group, &x, &mut y)?);
    let times = medians(dev, [&mut ours, &mut || Ok(copy.copy_from_view(weights.slice(..copied)?)?)])?;
    check_equal(CASE, &y.to_vec()?.into_iter().step_by(101).collect::<Vec<_>>(), &expected, 5e-4)?;
    report.row(CASE, times[0] * 1e3, times[1] * 1e3, "us");
    Ok(())
}
