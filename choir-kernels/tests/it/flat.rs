//! Element-wise operations and reductions.

use crate::device;
use crate::placed::{Placed, Real, assert_close, assert_refused, for_floats};
use choir_kernels::{argmax, axpby, sum, swiglu};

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
    assert_refused(sum(&dev, &two, &mut three), "sum: the total must have one element, but has 3");
    assert_refused(
        argmax(&dev, &two, &mut dev.zeros(0).unwrap()),
        "argmax: the index must have one element, but has 0",
    );
    assert_refused(argmax(&dev, two.slice(..0).unwrap(), &mut dev.zeros(1).unwrap()), "argmax: the input is empty");
}
