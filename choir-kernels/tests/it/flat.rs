//! Element-wise operations and reductions.

use crate::device;
use crate::placed::{Placed, Real, assert_close, assert_refused, for_floats};
use choir_kernels::{Gelu, argmax, axpby, gelu, gelu_in_place, sum, swiglu, swiglu_packed};
use std::f64::consts::PI;

/// Lengths, each with an offset.
const CASES: [(usize, usize); 9] =
    [(0, 0), (1, 0), (3, 1), (255, 3), (2048, 0), (4099, 0), (8192, 8), (8193, 1), (30_001, 5)];

fn check_elementwise<T: Real>() {
    let dev = device();
    for (len, offset) in CASES {
        let ((x, exact_x), (y, exact_y)) = (T::random(len, 1, 8.0), T::random(len, 2, 1.0));
        let (x, mut y, mut gated) =
            (Placed::new(&dev, offset, &x), Placed::new(&dev, 0, &y), Placed::blank(&dev, offset, len));
        let pairs = || exact_x.iter().zip(&exact_y);
        swiglu(&dev, x.view(), y.view(), gated.view_mut()).unwrap();
        assert_close(&gated.read(), pairs().map(|(x, y)| x / (1.0 + (-x).exp()) * y), 1e-3, (len, offset));
        axpby(&dev, 0.25, x.view(), -3.0, y.view_mut()).unwrap();
        assert_close(&y.read(), pairs().map(|(x, y)| 0.25 * x - 3.0 * y), 0.1, (len, offset));
    }
}
for_floats!(elementwise, check_elementwise);

#[test]
fn swiglu_saturates() {
    let (dev, gates) = (device(), [-1e30f32, -200.0, 0.0, 200.0, 1e30]);
    let mut output = dev.zeros(5).unwrap();
    swiglu(&dev, &dev.upload(&gates).unwrap(), &dev.filled(5, 2.0).unwrap(), &mut output).unwrap();
    assert_close(&output.to_vec().unwrap(), [0.0, 0.0, 0.0, 400.0, 2e30], 1e-3, "large gates");
}

#[test]
fn axpby_without_b_ignores_y() {
    let dev = device();
    let mut y = Placed::new(&dev, 1, &[f32::NAN, f32::INFINITY, 5.0]);
    axpby(&dev, 2.0, &dev.upload(&[1.0, 2.0, 3.0]).unwrap(), 0.0, y.view_mut()).unwrap();
    assert_eq!(y.read(), [2.0, 4.0, 6.0]);
}

fn check_swiglu_packed<T: Real>() {
    let dev = device();
    for case @ (rows, columns, offset) in [(0, 4, 0), (3, 0, 0), (1, 1536, 0), (70, 3, 1), (5, 301, 3)] {
        let (values, exact) = T::random(2 * rows * columns, 1, 8.0);
        let (input, mut output) = (Placed::new(&dev, offset, &values), Placed::blank(&dev, offset, rows * columns));
        let input = input.view().shaped(rows, 2 * columns).unwrap();
        swiglu_packed(&dev, input, output.view_mut().shaped_mut(rows, columns).unwrap()).unwrap();
        let pairs = exact.chunks(2 * columns.max(1)).flat_map(|row| row.iter().zip(&row[columns..]));
        assert_close(&output.read(), pairs.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up), 1e-3, case);
    }
}
for_floats!(swiglu_of_packed_rows, check_swiglu_packed);

fn exact_gelu(form: Gelu, x: f64) -> f64 {
    // The normal distribution's integral from zero, by a series whose terms have one sign.
    let terms = (1..200).scan(x, |term, n| Some(std::mem::replace(term, *term * x * x / f64::from(2 * n + 1))));
    match form {
        Gelu::Exact => x * (0.5 + terms.sum::<f64>() * (-x * x / 2.0).exp() / (2.0 * PI).sqrt()),
        Gelu::Tanh => x / 2.0 * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
    }
}

fn check_gelu<T: Real>() {
    let dev = device();
    for form in [Gelu::Exact, Gelu::Tanh] {
        for &(len, offset) in &CASES[..5] {
            let (values, exact) = T::random(len, 1, 7.0);
            let (mut input, mut output) = (Placed::new(&dev, offset, &values), Placed::blank(&dev, 0, len));
            gelu(&dev, form, input.view(), output.view_mut()).unwrap();
            gelu_in_place(&dev, form, input.view_mut()).unwrap();
            for found in [output.read(), input.read()] {
                assert_close(&found, exact.iter().map(|&x| exact_gelu(form, x)), 0.1, (form, len));
            }
        }
        let special = [f32::NEG_INFINITY, -1000.0, f32::NAN, 1024.0, f32::INFINITY];
        let mut values = dev.upload(&special.map(T::round)).unwrap();
        gelu_in_place(&dev, form, &mut values).unwrap();
        let found: Vec<f64> = values.to_vec().unwrap().into_iter().map(T::into).collect();
        assert_close(&values.to_vec().unwrap()[..4], [0.0, 0.0, f64::NAN, 1024.0], 0.0, form);
        assert_eq!(found[4], f64::INFINITY);
    }
}
for_floats!(both_forms_of_gelu, check_gelu);

#[test]
fn reductions_of_several_runs() {
    let dev = device();
    let (mut values, exact) = f32::random(270_001, 6, 1.0);
    let mut total = dev.zeros(1).unwrap();
    sum(&dev, &dev.upload(&values).unwrap(), &mut total).unwrap();
    assert_close(&total.to_vec().unwrap(), [exact.iter().sum()], 500.0, "long");
    values[265_000..].fill(1.5);
    assert_eq!(argmax_of(1, &values), 265_000);
}

fn check_sum<T: Real>() {
    let dev = device();
    for (len, offset) in CASES {
        let ((values, exact), mut total) = (T::random(len, 3, 1.0), Placed::blank(&dev, 1, 1));
        sum(&dev, Placed::new(&dev, offset, &values).view(), total.view_mut()).unwrap();
        assert_close::<f32>(&total.read(), [exact.iter().sum()], (len as f64).sqrt(), (len, offset));
    }
}
for_floats!(sums, check_sum);

fn argmax_of<T: Real>(offset: usize, values: &[T]) -> usize {
    let dev = device();
    let mut index = Placed::blank(&dev, 1, 1);
    argmax(&dev, Placed::new(&dev, offset, values).view(), index.view_mut()).unwrap();
    index.read()[0] as usize
}

fn check_argmax<T: Real>() {
    for (len, offset) in CASES.into_iter().skip(1) {
        // The narrow types have many equal values.
        let (mut values, exact) = T::random(len, 4, 1.0);
        let greatest = exact.iter().copied().fold(f64::MIN, f64::max);
        assert_eq!(Some(argmax_of(offset, &values)), exact.iter().position(|&value| value == greatest));
        for at in [len - 1, len / 2, 0] {
            values[at] = T::round(2.0);
            assert_eq!(argmax_of(offset, &values), at, "{len} elements from {offset}");
        }
    }
}
for_floats!(argmax_finds_the_first_greatest, check_argmax);

#[test]
fn argmax_of_special_values() {
    for (background, planted, expected) in
        [(f32::NAN, -5.0, 9000), (-0.0, 0.0, 0), (f32::NEG_INFINITY, f32::NAN, 0), (f32::MAX, f32::INFINITY, 9000)]
    {
        let mut values = vec![background; 9010];
        values[9000] = planted;
        assert_eq!(argmax_of(1, &values), expected, "{planted} among {background}");
    }
}

#[test]
fn wrong_lengths_are_refused() {
    let dev = device();
    let (two, mut three) = (dev.zeros::<f32>(2).unwrap(), dev.zeros::<f32>(3).unwrap());
    assert_refused(axpby(&dev, 1.0, &two, 1.0, &mut three), "axpby: x has 2 elements, but y has 3");
    assert_refused(swiglu(&dev, &two, &two, &mut three), "swiglu: gate, up and output differ in length: [2, 2, 3]");
    assert_refused(gelu(&dev, Gelu::Tanh, &two, &mut three), "gelu: the input has 2 elements, but the output has 3");
    assert_refused(
        swiglu_packed(&dev, two.shaped(1, 2).unwrap(), three.shaped_mut(1, 3).unwrap()),
        "swiglu_packed: the input's shape is (1, 2), which is not twice as wide as the output's (1, 3)",
    );
    assert_refused(sum(&dev, &two, &mut three), "sum: the total must have one element, but has 3");
    assert_refused(
        argmax(&dev, &two, &mut dev.zeros(0).unwrap()),
        "argmax: the index must have one element, but has 0",
    );
    assert_refused(argmax(&dev, two.slice(..0).unwrap(), &mut dev.zeros(1).unwrap()), "argmax: the input is empty");
}
