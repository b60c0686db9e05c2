//! The kernel library on the CPU, beside numpy.

use crate::beside_numpy::{self, Case, Maker, Number, floats, input};
use crate::harness::{Outcome, Report, random};
use choir_kernels::{CachedAttention, Matmul, Word, argmax, inclusive_scan, matmul, softmax, sort};
use choir_rt::Device;

pub fn run(report: &mut Report) -> Outcome {
    beside_numpy::compare(report, all())
}

fn all() -> Vec<(String, Maker)> {
    let mut all: Vec<(String, Maker)> = Vec::new();
    for shape @ [m, k, n] in [[256; 3], [1024; 3], [2048; 3], [96, 4096, 4096], [1, 4096, 4096]] {
        all.push((format!("product {m}×{k}×{n}"), Box::new(move |dev| product(dev, shape))));
    }
    for shape @ [m, k, n] in [[96, 576, 1536], [1, 576, 1536], [1, 576, 49_152]] {
        all.push((format!("product {m}×{k}×{n}, transposed"), Box::new(move |dev| linear(dev, shape))));
    }
    for shape @ [heads, groups, queries, keys, size] in [[9, 3, 512, 512, 64], [32, 8, 1, 4096, 128]] {
        let name = format!("attention {heads}:{groups} heads of {size}, {queries}×{keys}");
        all.push((name, Box::new(move |dev| causal_attention(dev, shape))));
    }
    for (rows, columns) in [(1, 576), (1, 150_000), (1024, 1024)] {
        all.push((format!("softmax {rows}×{columns}"), Box::new(move |dev| softmax_of(dev, rows, columns))));
    }
    for len in [49_152, 4_000_000] {
        all.push((format!("argmax {len}"), Box::new(move |dev| argmax_of(dev, len))));
    }
    for len in [10_000, 4_000_000] {
        all.push((format!("scan u32 {len}"), Box::new(move |dev| scan_of(dev, words(len), 0.0))));
    }
    all.push(("scan f32 1000000".into(), Box::new(|dev| scan_of(dev, random(1_000_000, 1), 1e-4))));
    for len in [10_000, 1_000_000] {
        all.push((format!("sort u32 {len}"), Box::new(move |dev| sort_of(dev, words(len)))));
    }
    all.push(("sort f32 1000000".into(), Box::new(|dev| sort_of(dev, random(1_000_000, 1)))));
    all
}

fn words(len: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| random.u32(..)).collect()
}

fn product(dev: &Device, [m, k, n]: [usize; 3]) -> Outcome<Case> {
    let ((a, left), (b, right)) = (floats(dev, &[m, k], 1)?, floats(dev, &[k, n], 2)?);
    let case = Case::new::<f32>("product", vec![left, right], 1e-5, dev.zeros(m * n)?, move |dev, c| {
        matmul(dev, a.shaped(m, k)?, b.shaped(k, n)?, c.shaped_mut(m, n)?)
    });
    Ok(Case { uses_blas: true, ..case })
}

/// The weights are `n` by `k`, as models store them.
fn linear(dev: &Device, [m, k, n]: [usize; 3]) -> Outcome<Case> {
    let ((x, left), (weights, right)) = (floats(dev, &[m, k], 1)?, floats(dev, &[n, k], 2)?);
    let case = Case::new::<f32>("linear", vec![left, right], 1e-5, dev.zeros(m * n)?, move |dev, y| {
        Matmul::new(x.shaped(m, k)?, weights.shaped(n, k)?).transpose_b().run(dev, y.shaped_mut(m, n)?)
    });
    Ok(Case { uses_blas: true, ..case })
}

/// Each head's tokens are together, which suits the peer's products.
fn causal_attention(dev: &Device, [heads, groups, queries, keys, size]: [usize; 5]) -> Outcome<Case> {
    let (step, cache) = ([1, heads, queries, size], [1, groups, keys, size]);
    let (q, q_array) = floats(dev, &step[1..], 1)?;
    let (k, k_array) = floats(dev, &cache[1..], 2)?;
    let (v, v_array) = floats(dev, &cache[1..], 3)?;
    let inputs = vec![q_array, k_array, v_array];
    let case = Case::new::<f32>("attention", inputs, 1e-5, dev.zeros(q.len())?, move |dev, out| {
        let (k, v) = (k.memref(cache)?.swap_axes(1, 2)?, v.memref(cache)?.swap_axes(1, 2)?);
        let attention = CachedAttention::new(q.memref(step)?.swap_axes(1, 2)?, k, v).causal(true);
        attention.run(dev, out.memref_mut(step)?.swap_axes(1, 2)?)
    });
    Ok(Case { uses_blas: true, ..case })
}

fn softmax_of(dev: &Device, rows: usize, columns: usize) -> Outcome<Case> {
    let (x, array) = input(dev, random(rows * columns, 1).iter().map(|x| 8.0 * x).collect(), &[rows, columns])?;
    Ok(Case::new::<f32>("softmax", vec![array], 1e-5, dev.zeros(x.len())?, move |dev, y| {
        softmax(dev, x.shaped(rows, columns)?, y.shaped_mut(rows, columns)?)
    }))
}

fn argmax_of(dev: &Device, len: usize) -> Outcome<Case> {
    let (x, array) = floats(dev, &[len], 1)?;
    Ok(Case::new("argmax", vec![array], 0.0, dev.zeros(1)?, move |dev, index| argmax(dev, &x, index)))
}

fn scan_of<T: Number + Word>(dev: &Device, values: Vec<T>, tolerance: f64) -> Outcome<Case> {
    let len = values.len();
    let (x, array) = input(dev, values, &[len])?;
    Ok(Case::new("scan", vec![array], tolerance, dev.zeros(len)?, move |dev, y| inclusive_scan(dev, &x, y)))
}

/// Both sides copy the keys first.
fn sort_of<T: Number + Word>(dev: &Device, values: Vec<T>) -> Outcome<Case> {
    let len = values.len();
    let (x, array) = input(dev, values, &[len])?;
    let case = Case::new("sort", vec![array], 0.0, dev.zeros(len)?, move |dev, keys| {
        keys.copy_from_view(&x)?;
        sort(dev, keys)
    });
    Ok(Case { also_beside: Some("stable_sort"), ..case })
}
