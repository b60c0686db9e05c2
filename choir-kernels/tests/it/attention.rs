//! Attention, by each family of kernels that the device has.

use crate::matrices::{Placed, is_large_gpu, methods, wgmma_methods};
use crate::{device, random};
use choir_kernels::tuning::{Method, attention_by};
use choir_kernels::{Attention, attention};
use choir_rt::{Backend, Device};
use half::bf16;

/// One query's result, and the same with the values' magnitudes, which bounds what rounding the weights can do.
fn reference(query: &[f64], keys: &[f64], values: &[f64]) -> Vec<(f64, f64)> {
    let size = query.len();
    let score = |key: &[f64]| key.iter().zip(query).map(|(k, q)| k * q).sum::<f64>() / (size as f64).sqrt();
    let weights: Vec<f64> = keys.chunks(size).map(|key| score(key).exp()).collect();
    let total: f64 = weights.iter().sum();
    let column = |column: usize| {
        let terms = weights.iter().zip(values.chunks(size)).map(|(weight, value)| weight / total * value[column]);
        terms.fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()))
    };
    (0..size).map(column).collect()
}

fn check(dev: &Device, method: Option<Method>, [heads, queries, keys, size]: [usize; 4], causal: bool, offset: usize) {
    // Large queries make a few keys dominate, so that a wrong key or a missed rescaling shows.
    let input = |rows: usize, seed, gain: f32| -> Vec<bf16> {
        random(heads * rows * size, seed).into_iter().map(|value| bf16::from_f32(gain * value)).collect()
    };
    let inputs = [input(queries, 1, 10.0), input(keys, 2, 1.0), input(keys, 3, 1.0)];
    let placed = inputs.each_ref().map(|values| Placed::new(dev, values, offset, bf16::NAN));
    let mut out = Placed::new(dev, &vec![bf16::NAN; inputs[0].len()], offset, bf16::NAN);
    let (shape, [q, k, v]) =
        (Attention::new(heads, queries, keys, size).causal(causal), placed.each_ref().map(Placed::view));
    match method {
        Some(method) => attention_by(&[method], dev, shape, [q, k, v], out.view_mut()).unwrap(),
        None => attention(dev, shape, q, k, v, out.view_mut()).unwrap(),
    }

    let ([q, k, v], out) = (inputs.map(|values| values.into_iter().map(f64::from).collect::<Vec<_>>()), out.read());
    assert!(out.iter().all(|value| value.is_finite()), "{shape:?} by {method:?}: an element was not written");
    let stride = [1, 7, 53].into_iter().find(|stride| out.len() * keys / stride < 3_000_000).unwrap();
    for row in (0..heads * queries).step_by(stride) {
        let seen = if causal { row % queries + keys - queries + 1 } else { keys };
        let seen = row / queries * keys * size..(row / queries * keys + seen) * size;
        let expected = reference(&q[row * size..][..size], &k[seen.clone()], &v[seen]);
        for (column, (exact, magnitude)) in expected.into_iter().enumerate() {
            let found = out[row * size + column].to_f64();
            let is_near = (found - exact).abs() <= (magnitude + exact.abs()) / 250.0;
            assert!(is_near, "{shape:?} by {method:?}: [{row}, {column}] is {found}, not {exact}");
        }
    }
}

fn check_method(dev: &Device, method: Method) {
    let small = [([2, 3, 70, 64], false), ([1, 131, 135, 64], true), ([2, 20, 81, 128], true), ([1, 1, 1, 128], false)];
    small.into_iter().for_each(|(sizes, causal)| check(dev, Some(method), sizes, causal, 8));
    if is_large_gpu(dev) {
        for sizes in [[3, 512, 512, 64], [2, 300, 1001, 64], [2, 640, 640, 128], [3, 333, 777, 128]] {
            check(dev, Some(method), sizes, false, 0);
            check(dev, Some(method), sizes, true, 0);
        }
    }
}

/// NVIDIA's tensor cores have one kernel, which leaves views that are not aligned to the plain one.
pub fn attention_methods(dev: &Device) -> Vec<Method> {
    let is_absent = |method: &Method| *method == Method::SmallTiles && dev.backend() == Backend::Cuda;
    methods(dev).into_iter().filter(|method| !is_absent(method)).collect()
}

#[test]
fn any_size_and_alignment() {
    let dev = device();
    check(&dev, None, [0, 4, 4, 64], false, 0);
    check(&dev, None, [2, 0, 0, 128], true, 0);
    check(&dev, None, [2, 9, 5, 64], false, 1);
    check(&dev, None, [1, 18, 18, 128], true, 3);
    check(&dev, None, [2, 10, 12, 40], true, 0);
}

#[test]
fn each_method() {
    let dev = device();
    attention_methods(&dev).into_iter().for_each(|method| check_method(&dev, method));
}

#[test]
fn by_wgmma() {
    let dev = device();
    if let Some(method) = wgmma_methods(&dev) {
        check_method(&dev, method);
        // The keys and the values go twice round their rings of stages.
        check(&dev, Some(method), [2, 40, 600, 64], false, 0);
        check(&dev, Some(method), [1, 140, 560, 128], true, 0);
    }
}

#[test]
fn bad_shapes_are_errors() {
    let dev = device();
    let (q, mut out) = (dev.zeros::<bf16>(128).unwrap(), dev.zeros::<bf16>(128).unwrap());
    let mut error = |shape, keys: usize| {
        let k = q.slice(..keys).unwrap();
        attention(&dev, shape, &q, k, k, &mut out).unwrap_err().to_string()
    };
    assert_eq!(error(Attention::new(1, 2, 2, 64), 64), "attention: `k` has 64 elements, but its shape is 1×2×64");
    assert!(error(Attention::new(usize::MAX, 2, 2, 64), 128).contains("`q` has 128 elements"));
    assert!(error(Attention::new(1, 2, 1, 64).causal(true), 64).ends_with("the first query would see no key"));
    assert!(error(Attention::new(1, 2, 0, 64), 0).ends_with("the first query would see no key"));
}
