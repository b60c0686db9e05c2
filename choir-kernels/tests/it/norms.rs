//! Softmax and the norms.

use crate::device;
use crate::placed::{Placed, Real, assert_close, assert_refused, for_floats};
use choir_kernels::{
    layer_norm, layer_norm_in_place, rms_norm, rms_norm_in_place, rms_norm_mixed, softmax, softmax_in_place,
};
use choir_rt::{Result, Shaped, ShapedMut};
use half::{bf16, f16};

/// Rows, columns and an offset: every size of team, whole and ragged rows, and rows of several batches.
const ROWS: [(usize, usize, usize); 14] = [
    (0, 8, 0),
    (3, 0, 0),
    (300, 1, 0),
    (70, 8, 0),
    (40, 16, 0),
    (33, 31, 0),
    (17, 256, 8),
    (9, 512, 0),
    (5, 1000, 0),
    (3, 1024, 1),
    (3, 2048, 0),
    (2, 4096, 0),
    (2, 5003, 0),
    (2, 9000, 0),
];

fn exact_softmax(row: &[f64]) -> Vec<f64> {
    let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = row.iter().map(|x| (x - peak).exp()).sum();
    row.iter().map(|x| (x - peak).exp() / total).collect()
}

fn exact_norm(row: &[f64], is_centred: bool, weights: &[f64], bias: &[f64]) -> Vec<f64> {
    let mean = if is_centred { row.iter().sum::<f64>() / row.len() as f64 } else { 0.0 };
    let root = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64 + f64::from(EPSILON)).sqrt();
    (0..row.len()).map(|at| (row[at] - mean) / root * weights[at] + bias.get(at).unwrap_or(&0.0)).collect()
}

const EPSILON: f32 = 0.01;

/// Checks a function and its form in place against `exact`, on each row of `values`.
#[track_caller]
fn check_rows<T: Real>(
    values: &[T],
    case @ (rows, columns, offset): (usize, usize, usize),
    floor: f64,
    exact: impl Fn(&[f64]) -> Vec<f64>,
    apart: impl Fn(Shaped<'_, T>, ShapedMut<'_, T>) -> Result<()>,
    in_place: impl Fn(ShapedMut<'_, T>) -> Result<()>,
) {
    let dev = device();
    let wide: Vec<f64> = values.iter().map(|&value| value.into()).collect();
    let expected: Vec<f64> = wide.chunks(columns.max(1)).flat_map(exact).collect();
    let (mut input, mut output) = (Placed::new(&dev, offset, values), Placed::blank(&dev, 0, values.len()));
    apart(input.view().shaped(rows, columns).unwrap(), output.view_mut().shaped_mut(rows, columns).unwrap()).unwrap();
    assert_close(&output.read(), expected.clone(), floor, case);
    in_place(input.view_mut().shaped_mut(rows, columns).unwrap()).unwrap();
    assert_close(&input.read(), expected, floor, ("in place", case));
}

fn check_softmax_of<T: Real>(values: &[T], case: (usize, usize, usize), floor: f64) {
    let dev = device();
    check_rows(values, case, floor, exact_softmax, |x, y| softmax(&dev, x, y), |x| softmax_in_place(&dev, x));
}

fn check_softmax<T: Real>() {
    for case @ (rows, columns, _) in ROWS {
        check_softmax_of(&T::random(rows * columns, 1, 6.0).0, case, 1e-4);
    }
}
for_floats!(softmax_of_random_rows, check_softmax);

#[test]
fn softmax_of_masked_and_extreme_rows() {
    let masked = f32::NEG_INFINITY;
    let rows = [[masked, 1.0], [masked, masked], [0.0, f32::NAN], [0.0, f32::INFINITY], [-3e38, 3e38], [-1e30, -1e30]];
    for columns in [100, 4100] {
        let row = |&[most, last]: &[f32; 2]| [vec![most; columns - 1], vec![last]].concat();
        check_softmax_of(&rows.iter().flat_map(row).collect::<Vec<_>>(), (6, columns, 0), 1e-9);
    }
}

/// Both norms, with the weights at `offset`.
fn check_norms_of<T: Real, W: Real>(values: &[T], case @ (_, columns, _): (usize, usize, usize), offset: usize) {
    let dev = device();
    let (weights, exact_weights) = W::random(columns, 2, 2.0);
    let (bias, exact_bias) = W::random(if columns % 3 == 2 { 0 } else { columns }, 3, 1.0);
    let (weights, bias) = (Placed::new(&dev, offset, &weights), Placed::new(&dev, 0, &bias));
    let (weights, bias) = (weights.view(), Some(bias.view()).filter(|bias| bias.len() == columns));
    check_rows(
        values,
        case,
        1e-3,
        |row| exact_norm(row, false, &exact_weights, &[]),
        |x, y| rms_norm_mixed(&dev, x, weights, EPSILON, y),
        |x| rms_norm_in_place(&dev, x, weights, EPSILON),
    );
    check_rows(
        values,
        case,
        1.0,
        |row| exact_norm(row, true, &exact_weights, &exact_bias),
        |x, y| layer_norm(&dev, x, weights, bias, EPSILON, y),
        |x| layer_norm_in_place(&dev, x, weights, bias, EPSILON),
    );
}

fn check_norms<T: Real>() {
    for (index, case @ (rows, columns, _)) in ROWS.into_iter().enumerate() {
        let check = [check_norms_of::<T, f32>, check_norms_of::<T, f16>, check_norms_of::<T, bf16>][index % 3];
        check(&T::random(rows * columns, 1, 6.0).0, case, usize::from(columns == 512));
    }
}
for_floats!(norms_with_each_type_of_weight, check_norms);

#[test]
fn norms_of_special_rows() {
    for columns in [100, 4101] {
        let noise = crate::random(columns, 4);
        let far: Vec<f32> = noise.iter().map(|x| x + 10_000.0).collect();
        let with_last = |last| [&noise[1..], &[last]].concat();
        let rows = [far, vec![1000.1; columns], vec![0.0; columns], with_last(f32::NAN), with_last(f32::INFINITY)];
        check_norms_of::<f32, f32>(&rows.concat(), (5, columns, 0), 0);
    }
}

#[test]
fn one_very_long_row() {
    let values = f32::random(150_000, 5, 6.0).0;
    check_softmax_of(&values, (1, 150_000, 0), 1e-9);
    check_norms_of::<f32, bf16>(&values, (1, 150_000, 0), 0);
}

#[test]
fn weights_of_the_rows_own_type_and_wrong_counts() {
    let dev = device();
    let (row, mut output) = (dev.upload(&[3.0f32, -3.0]).unwrap(), dev.zeros(2).unwrap());
    let (input, mut rows) = (row.shaped(1, 2).unwrap(), output.shaped_mut(1, 2).unwrap());
    rms_norm(&dev, input, &row, 0.0, rows.reborrow()).unwrap();
    let one = row.slice(1..).unwrap();
    let refused = layer_norm(&dev, input, &row, Some(one), 0.0, rows.reborrow());
    assert_refused(refused, "layer_norm: there are 1 biases for 2 columns");
    assert_refused(rms_norm_in_place(&dev, rows, one, 0.0), "rms_norm_in_place: there are 1 weights for 2 columns");
    assert_close(&output.to_vec().unwrap(), [3.0, 3.0], 0.0, "own type");
}
