//! Scans, histograms and sorts.

use crate::placed::{Placed, assert_close, assert_refused};
use crate::{device, random};
use bytemuck::{cast, cast_slice};
use choir_kernels::{Word, exclusive_scan, histogram, inclusive_scan, sort, sort_pairs};
use choir_rt::Backend;
use std::cmp::Ordering;

/// Lengths, each with an offset.
const CASES: [(usize, usize); 8] = [(0, 0), (1, 0), (5, 3), (1027, 0), (4096, 0), (4097, 1), (16_385, 0), (33_001, 2)];

/// Enough for many tiles and runs, unless the device is emulated.
fn long() -> usize {
    if device().backend() != Backend::Cpu && std::env::var_os("CHOIR_EMULATOR").is_some() { 9001 } else { 300_001 }
}

fn words(len: usize, seed: u64) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.u32(..)).collect()
}

#[test]
fn integer_scans_wrap() {
    let dev = device();
    for (len, offset) in CASES.into_iter().chain([(long(), 0)]) {
        let values: Vec<i32> = words(len, 1).into_iter().map(cast).collect();
        let mut sums = vec![0i32];
        values.iter().for_each(|&value| sums.push(sums[sums.len() - 1].wrapping_add(value)));
        let (input, mut output) = (Placed::new(&dev, offset, &values), Placed::blank(&dev, 0, len));
        inclusive_scan(&dev, input.view(), output.view_mut()).unwrap();
        assert!(output.read() == sums[1..], "{len} elements from {offset}");
        exclusive_scan(&dev, input.view(), output.view_mut()).unwrap();
        assert!(output.read() == sums[..len], "{len} elements from {offset}");
    }
}

#[test]
fn float_scan() {
    let dev = device();
    for (len, offset) in CASES {
        let (values, mut output) = (random(len, 2), Placed::blank(&dev, offset, len));
        inclusive_scan(&dev, &dev.upload(&values).unwrap(), output.view_mut()).unwrap();
        let expected = values.iter().scan(0.0, |total, &value| {
            *total += f64::from(value);
            Some(*total)
        });
        assert_close(&output.read(), expected, (len as f64).sqrt(), (len, offset));
    }
}

#[test]
fn infinities_and_nans_reach_only_later_sums() {
    let dev = device();
    let mut values = vec![1.0f32; 50_000];
    (values[5000], values[20_000]) = (f32::INFINITY, f32::NAN);
    let mut output = dev.zeros(values.len()).unwrap();
    exclusive_scan(&dev, &dev.upload(&values).unwrap(), &mut output).unwrap();
    let sums = output.to_vec().unwrap();
    assert_close(&sums[..=5000], (0..=5000).map(f64::from), 0.0, "finite");
    assert!(sums[5001..=20_000].iter().all(|&sum| sum == f32::INFINITY));
    assert!(sums[20_001..].iter().all(|sum| sum.is_nan()));
}

#[test]
fn histogram_with_few_and_many_bins() {
    let dev = device();
    for ((len, offset), bins) in
        CASES.into_iter().zip([4, 0, 1, 256, 4096, 4097, 7, 100]).chain([((long(), 2), 10_000), ((long(), 0), 5)])
    {
        let keys: Vec<u32> = words(len, 3).into_iter().map(|key| key % (bins as u32 + 2)).collect();
        let (mut counts, mut expected) = (Placed::blank(&dev, 1, bins), vec![0; bins + 2]);
        histogram(&dev, Placed::new(&dev, offset, &keys).view(), counts.view_mut()).unwrap();
        keys.iter().for_each(|&key| expected[key as usize] += 1);
        assert!(counts.read() == expected[..bins], "{len} keys in {bins} bins");
    }
}

/// Random bits make every kind of float, NaNs too.
fn check_sort<T: Word>(len: usize, offset: usize, compare: fn(&T, &T) -> Ordering) {
    let dev = device();
    let mut values: Vec<T> = words(len, 4).into_iter().map(cast).collect();
    let mut keys = Placed::new(&dev, offset, &values);
    sort(&dev, keys.view_mut()).unwrap();
    values.sort_by(compare);
    assert!(cast_slice::<T, u32>(&keys.read()) == cast_slice::<T, u32>(&values), "{len} keys from {offset}");
}

#[test]
fn sort_of_each_type() {
    CASES.into_iter().for_each(|(len, offset)| check_sort(len, offset, u32::cmp));
    check_sort(5000, 1, i32::cmp);
    check_sort(5000, 0, f32::total_cmp);
    check_sort(long(), 3, f32::total_cmp);
}

#[test]
fn sort_pairs_is_stable() {
    let shapes: [fn(u32) -> u32; 5] = [
        // The greatest key must not be taken for what fills up the last tile.
        |key| key | 0xfefe_fcfe,
        |key| key >> 15 << 3,
        |_| 7,
        // Clusters, which their highest bits do not tell apart.
        |key| key & 0xc020_00ff,
        |key| key >> (key % 32),
    ];
    for (shape, len) in shapes.into_iter().flat_map(|shape| [20, 700, long()].map(|len| (shape, len))) {
        check_pairs(&words(len, 5).into_iter().map(shape).collect::<Vec<_>>());
    }
}

fn check_pairs(values: &[u32]) {
    let dev = device();
    let mut order: Vec<u32> = (0..values.len() as u32).collect();
    let (mut keys, mut indices) = (Placed::new(&dev, 1, values), Placed::new(&dev, 2, &order));
    sort_pairs(&dev, keys.view_mut(), indices.view_mut()).unwrap();
    order.sort_by_key(|&index| values[index as usize]);
    assert!(indices.read() == order);
    assert!(keys.read().into_iter().eq(order.iter().map(|&index| values[index as usize])));
}

#[test]
fn wrong_lengths_are_refused() {
    let dev = device();
    let (mut two, mut three) = (dev.zeros::<u32>(2).unwrap(), dev.zeros::<u32>(3).unwrap());
    assert_refused(
        exclusive_scan(&dev, &two, &mut three),
        "exclusive_scan: the input has 2 elements, but the output has 3",
    );
    assert_refused(sort_pairs(&dev, &mut two, &mut three), "sort_pairs: there are 2 keys, but 3 values");
}
