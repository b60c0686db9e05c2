//! Matrix products beside cuBLAS, and the 4-bit matrix-vector product beside a copy of as many bytes.

use crate::cublas::{Cublas, DataType};
use crate::gpu_timing::{check_equal, gpus_with, medians};
use crate::harness::{Outcome, Report, gpu, random};
use choir_kernels::tuning::{Method, matmul_by};
use choir_kernels::{MatmulElement, matvec_int4};
use choir_rt::{Device, DeviceCopy};
use half::{bf16, f16};

pub fn run(report: &mut Report) -> Outcome {
    let dev = gpu()?;
    matvec(report, &dev)?;
    let mut squares = Squares { report, dev: &dev, cublas: None };
    for side in [4096, 8192] {
        squares.race(side, "f32", Method::Pipelined, |value| value, 1e-5)?;
        squares.race(side, "bf16 mma.sync", Method::Pipelined, bf16::from_f32, 4e-3)?;
        squares.race(side, "bf16 wgmma", Method::Warpgroup, bf16::from_f32, 4e-3)?;
        squares.race(side, "f16 wgmma", Method::Warpgroup, f16::from_f32, 5e-4)?;
    }
    Ok(())
}

struct Squares<'a> {
    report: &'a mut Report,
    dev: &'a Device,
    /// It is opened for the first row that needs it.
    cublas: Option<Cublas>,
}

impl Squares<'_> {
    fn race<T>(&mut self, side: usize, name: &str, method: Method, round: fn(f32) -> T, allowed: f64) -> Outcome
    where
        T: MatmulElement + DeviceCopy + DataType + Into<f32>,
    {
        let dev = self.dev;
        let case = format!("{name}, {side}³");
        if !self.report.wants_if(&case, gpus_with(method, dev)) {
            return Ok(());
        }
        let cublas = match &mut self.cublas {
            Some(cublas) => cublas,
            absent => absent.insert(Cublas::open(dev)?),
        };
        let matrix = |seed| dev.upload(&random(side * side, seed).into_iter().map(round).collect::<Vec<T>>());
        let (a, b, mut peer) = (matrix(1)?, matrix(2)?, dev.filled(side * side, round(f32::NAN))?);
        cublas.multiply(side, &a, &b, &mut peer)?;
        let expected = peer.to_vec()?;
        let mut ours = dev.filled(side * side, round(f32::NAN))?;
        let mut multiply =
            || matmul_by(&[method], dev, a.shaped(side, side)?, b.shaped(side, side)?, ours.shaped_mut(side, side)?);
        let times = medians(dev, [&mut || Ok(multiply()?), &mut || cublas.multiply(side, &a, &b, &mut peer)])?;
        check_equal(&case, &ours.to_vec()?, &expected, allowed)?;
        self.report.row(&case, times[0], times[1], "ms");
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
    report.row(CASE, times[0], times[1], "ms");
    Ok(())
}
