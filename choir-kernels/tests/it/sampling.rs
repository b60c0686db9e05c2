//! Top-k and sampling.

use crate::placed::{Placed, Real, assert_refused, for_floats};
use crate::{device, random};
use bytemuck::cast_slice;
use choir_kernels::{Sampling, advance, sample, top_k};
use choir_rt::{Backend, Device, ErrorKind, Result};

const MASKED: f32 = f32::NEG_INFINITY;

/// The columns, from the greatest element's to the NaNs'.
fn ranked<T: Real>(row: &[T]) -> Vec<u32> {
    let key = |&column: &u32| Some(row[column as usize].into()).filter(|value: &f64| !value.is_nan());
    let mut order: Vec<u32> = (0..row.len() as u32).collect();
    order.sort_by(|a, b| key(b).partial_cmp(&key(a)).unwrap());
    order
}

#[track_caller]
fn check_top_of<T: Real>(values: &[T], case @ (rows, columns, k): (usize, usize, usize)) {
    let dev = device();
    let input = Placed::new(&dev, columns % 2, values);
    let (mut best, mut indices) = (Placed::blank(&dev, 1, rows * k), Placed::blank(&dev, 3, rows * k));
    let outputs = (best.view_mut().shaped_mut(rows, k).unwrap(), indices.view_mut().shaped_mut(rows, k).unwrap());
    top_k(&dev, input.view().shaped(rows, columns).unwrap(), outputs.0, outputs.1).unwrap();
    let expected: Vec<u32> = values.chunks(columns.max(1)).flat_map(|row| ranked(row).into_iter().take(k)).collect();
    assert!(indices.read() == expected, "{case:?}");
    let expected: Vec<T> = (0..rows * k).map(|at| values[at / k * columns + expected[at] as usize]).collect();
    assert!(cast_slice::<T, u8>(&best.read()) == cast_slice::<T, u8>(&expected), "{case:?}");
}

fn check_top<T: Real>() {
    // The narrow types have many equal values.
    for case @ (rows, columns, _) in
        [(0, 5, 2), (2, 0, 0), (2, 5, 0), (1, 1, 1), (5, 64, 8), (2, 77, 77), (1, 4501, 40)]
    {
        check_top_of(&T::random(rows * columns, 1, 4.0).0, case);
    }
}
for_floats!(top_k_of_random_rows, check_top);

#[test]
fn top_k_of_special_rows() {
    let mixed = [f32::NAN, -0.0, MASKED, 0.0, -f32::NAN, f32::INFINITY, MASKED, -1.0].repeat(5);
    check_top_of(&[mixed, vec![MASKED; 40], vec![f32::NAN; 40], vec![2.0; 40]].concat(), (4, 40, 35));
    check_top_of(&(0..5000).map(|value| value as f32).collect::<Vec<_>>(), (1, 5000, 700));
    check_top_of(&random(2500, 2), (1, 2500, 2100));
}

fn draws<T: Real>(dev: &Device, logits: &[T], rows: usize, sampling: Sampling) -> Result<Vec<u32>> {
    let matrix = Placed::new(dev, logits.len() % 2, &logits.repeat(rows));
    let mut states = Placed::new(dev, 1, &(0..rows as u64).collect::<Vec<_>>());
    let mut tokens = Placed::blank(dev, 1, rows);
    sample(dev, matrix.view().shaped(rows, logits.len())?, sampling, states.view_mut(), tokens.view_mut())?;
    tokens.view().to_vec().map(|_| tokens.read())
}

fn probabilities(logits: &[f32], Sampling { temperature, top_k, top_p }: Sampling) -> Vec<f64> {
    let mut kept = ranked(logits);
    kept.retain(|&column| logits[column as usize] > MASKED);
    kept.truncate(top_k.unwrap_or(usize::MAX));
    let weight = |&column: &u32| (f64::from(logits[column as usize]) / f64::from(temperature)).exp();
    let nucleus = f64::from(top_p) * kept.iter().map(weight).sum::<f64>();
    let (mut weights, mut total) = (vec![0.0; logits.len()], 0.0);
    for column in kept {
        if total == 0.0 || total < nucleus {
            weights[column as usize] = weight(&column);
            total += weight(&column);
        }
    }
    weights.iter().map(|weight| weight / total).collect()
}

const SAMPLINGS: [Sampling; 6] = [
    Sampling { temperature: 1.0, top_k: None, top_p: 1.0 },
    Sampling { temperature: 0.6, top_k: Some(9), top_p: 1.0 },
    Sampling { temperature: 2.0, top_k: None, top_p: 0.3 },
    Sampling { temperature: 0.8, top_k: Some(20), top_p: 0.7 },
    Sampling { temperature: 1.0, top_k: Some(1 << 40), top_p: 0.9 },
    Sampling { temperature: 1.0, top_k: None, top_p: 0.0 },
];

/// It runs on the CPU, which is quick. The next test holds other devices to the CPU's tokens.
#[test]
fn tokens_come_as_often_as_they_should() {
    let (cpu, rows) = (Device::open("cpu").unwrap(), 20_000);
    // Whole numbers give ties at the edges of top-k and top-p.
    let mut logits: Vec<f32> = random(71, 3).iter().map(|x| (3.0 * x).round()).collect();
    (logits[0], logits[40]) = (MASKED, f32::NAN);
    for sampling in SAMPLINGS {
        let mut counts = vec![0.0; logits.len()];
        draws(&cpu, &logits, rows, sampling).unwrap().into_iter().for_each(|token| counts[token as usize] += 1.0);
        for (token, chance) in probabilities(&logits, sampling).into_iter().enumerate() {
            let (count, mean) = (counts[token], chance * rows as f64);
            let spread = (mean * (1.0 - chance)).sqrt();
            assert!((count - mean).abs() <= 4.5 * spread, "{sampling:?}: token {token} came {count} times, not {mean}");
        }
    }
}

fn check_devices<T: Real>() {
    let (dev, cpu) = (device(), Device::open("cpu").unwrap());
    let logits = T::random(1100 + size_of::<T>() / 2, 4, 3.0).0;
    assert_eq!(draws(&dev, &logits, 1, Sampling::GREEDY).unwrap(), ranked(&logits)[..1]);
    for sampling in SAMPLINGS.into_iter().filter(|_| dev.backend() != Backend::Cpu) {
        assert_eq!(draws(&dev, &logits, 2, sampling).unwrap(), draws(&cpu, &logits, 2, sampling).unwrap());
    }
}
for_floats!(each_device_draws_the_same_tokens, check_devices);

#[test]
fn one_very_long_row() {
    let (dev, cpu) = (device(), Device::open("cpu").unwrap());
    let logits = f32::random(150_000, 5, 9.0).0;
    check_top_of(&logits, (1, 150_000, 50));
    let sampling = SAMPLINGS[4];
    let tokens = draws(&dev, &logits, 1, sampling).unwrap();
    assert!(probabilities(&logits, sampling)[tokens[0] as usize] > 0.0);
    assert_eq!(tokens, draws(&cpu, &logits, 1, sampling).unwrap());
}

#[test]
fn special_logits() {
    let dev = device();
    let mut tokens = draws(&dev, &[3e38, f32::INFINITY, f32::NAN, f32::INFINITY], 8, Sampling::default()).unwrap();
    tokens.sort();
    tokens.dedup();
    assert_eq!(tokens, [1, 3]);
    let cold = Sampling { temperature: 1e-44, ..Sampling::default() };
    assert_eq!(draws(&dev, &[-3e38, 1.0, 0.9999], 2, cold).unwrap(), [1, 1]);
    assert_eq!(draws(&dev, &[f32::NAN, -2.0, -2.0], 1, Sampling::GREEDY).unwrap(), [1]);
    assert_eq!(draws::<f32>(&dev, &[], 0, SAMPLINGS[1]).unwrap(), []);
    for sampling in [Sampling::GREEDY, Sampling { top_k: Some(2), ..Sampling::default() }] {
        let error = draws(&dev, &[MASKED, f32::NAN, MASKED], 1, sampling).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert!(error.to_string().contains("row 0 has no token to draw"), "{error}");
    }
}

#[test]
fn each_replay_draws_as_another_call_would() {
    let dev = device();
    let logits = dev.upload(&random(100, 6)).unwrap();
    let (mut state, mut token, mut position) = (dev.zeros(1).unwrap(), dev.zeros(1).unwrap(), dev.zeros(1).unwrap());
    let logits = logits.shaped(1, 100).unwrap();
    let graph = dev.record(|recorder| {
        sample(recorder, logits, SAMPLINGS[3], &mut state, &mut token)?;
        advance(recorder, &mut position, 2)
    });
    let graph = graph.unwrap();
    let replayed = [(); 4].map(|()| graph.replay(&dev).and_then(|()| token.to_vec()).unwrap());
    assert!(replayed.iter().any(|token| *token != replayed[0]));
    assert_eq!(position.to_vec().unwrap(), [8]);
    state.fill(0).unwrap();
    for expected in replayed {
        sample(&dev, logits, SAMPLINGS[3], &mut state, &mut token).unwrap();
        assert_eq!(token.to_vec().unwrap(), expected);
    }
}

#[test]
fn wrong_arguments_are_refused() {
    let dev = device();
    let refuses = |logits: &[f32], sampling, text| assert_refused(draws(&dev, logits, 1, sampling).map(drop), text);
    let plain = Sampling::default();
    refuses(&[], plain, "sample: a row must have 1 to 2^32 - 1 logits, but has 0");
    let negative = Sampling { temperature: -1.0, ..plain };
    refuses(&[0.0], negative, "sample: the temperature must be finite and not negative, but is -1");
    refuses(&[0.0], Sampling { top_k: Some(0), ..plain }, "sample: top_k must be at least 1; `None` keeps every token");
    refuses(&[0.0], Sampling { top_p: f32::NAN, ..plain }, "sample: top_p must be from 0 to 1, but is NaN");
    let (two, mut values, mut indices) = (dev.zeros::<f32>(2).unwrap(), dev.zeros(3).unwrap(), dev.zeros(3).unwrap());
    let row = two.shaped(1, 2).unwrap();
    assert_refused(
        sample(&dev, row, plain, &mut dev.zeros(1).unwrap(), &mut indices),
        "sample: logits of (1, 2) need 1 tokens, but there are 3",
    );
    assert_refused(
        top_k(&dev, row, values.shaped_mut(1, 3).unwrap(), indices.shaped_mut(3, 1).unwrap()),
        "top_k: the values' shape is (1, 3), but the indices' is (3, 1)",
    );
    assert_refused(
        top_k(&dev, row, values.shaped_mut(1, 3).unwrap(), indices.shaped_mut(1, 3).unwrap()),
        "top_k: an input of (1, 2) cannot give values of (1, 3)",
    );
}
