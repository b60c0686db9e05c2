//! The functions that take closures.

use crate::{device, random};
use choir_kernels::{map, map_in_place, map_reduce, reduce, zip_map};
use choir_rt::closure;

#[test]
fn maps_apply_closures_with_their_captures() {
    let dev = device();
    let (a, b) = (random(1003, 1), random(1003, 2));
    let (on_device_a, on_device_b) = (dev.upload(&a).unwrap(), dev.upload(&b).unwrap());
    let (scale, limit) = (100.0f32, 40i16);

    let mut whole = dev.zeros(1003).unwrap();
    let quantise = closure!([scale, limit] |x: f32| ((x * scale) as i16).min(limit));
    map(&dev, &on_device_a, &mut whole, quantise).unwrap();
    map_in_place(&dev, &mut whole, closure!(|x| x.abs())).unwrap();
    assert_eq!(whole.to_vec().unwrap(), Vec::from_iter(a.iter().map(|&x| quantise(x).abs())));

    let mut mixed = dev.zeros(1003).unwrap();
    let mix = closure!([scale] |x: f32, y: f32| [x * scale + y, x.max(y)]);
    zip_map(&dev, &on_device_a, &on_device_b, &mut mixed, mix).unwrap();
    assert_eq!(mixed.to_vec().unwrap(), Vec::from_iter(a.iter().zip(&b).map(|(&x, &y)| mix(x, y))));

    let error = zip_map(&dev, &on_device_a, &dev.zeros(5).unwrap(), &mut mixed, mix).unwrap_err().to_string();
    assert!(error.contains("1003 and 5"), "{error}");
    let error = map(&dev, &dev.zeros(5).unwrap(), &mut whole, quantise).unwrap_err().to_string();
    assert!(error.contains("5 elements") && error.contains("1003"), "{error}");
}

#[test]
fn reductions_take_every_element_once() {
    let dev = device();
    for len in [0, 1, 31, 257, 8192, 8193, 41_000] {
        let values: Vec<u32> = (0..len).map(|index: u32| index.wrapping_mul(0x9e37_79b9) >> 8).collect();
        let input = dev.upload(&values).unwrap();

        let mut sum = dev.upload(&[7]).unwrap();
        reduce(&dev, &input, &mut sum, 0, closure!(|a: u32, b| a.wrapping_add(b))).unwrap();
        assert_eq!(sum.to_vec().unwrap(), [values.iter().fold(0, |a: u32, &b| a.wrapping_add(b))], "{len}");

        let offset = 3;
        let widen = closure!([offset] |x: u32| [u64::from(x) + offset, u64::from(x), 1]);
        let combine = closure!(|a: [u64; 3], b: [u64; 3]| [a[0].min(b[0]), a[1].max(b[1]), a[2] + b[2]]);
        let (identity, mut summary) = ([u64::MAX, 0, 0], dev.zeros(1).unwrap());
        map_reduce(&dev, &input, &mut summary, widen, identity, combine).unwrap();
        assert_eq!(summary.to_vec().unwrap(), [values.iter().copied().map(*widen).fold(identity, *combine)], "{len}");
    }
}
