//! Ordinary Rust that LLVM 22 gets wrong on AMD's GPUs, unless the back end's workarounds rewrite it.

use choir_rt::prelude::*;
use glam::Vec4;
use half::f16;

/// Three paths meet at its end, and two of them bring a value that costs no instruction.
#[expect(clippy::manual_checked_ops, reason = "the fault needs these very branches")]
fn pick(wide: u64, keys: &[u32; 4], table: &[u32; 8]) -> u32 {
    if keys[0] != 0 {
        if keys[1] != 0 {
            return table[keys[3] as usize % 8] / keys[1];
        }
        if keys[2] != 0 {
            return table[keys[3] as usize % 4] % keys[2];
        }
    }
    wide as u32
}

#[kernel]
fn picks(roots: &[u64], keys: &[[u32; 4]], table: &[u32; 8], results: Out<[u32; 2]>) {
    for (i, result) in results {
        let wide = roots[i].wrapping_mul(roots[i]);
        *result = [pick(wide, &keys[i], table), (wide >> 32) as u32];
    }
}

#[test]
fn a_value_survives_where_branches_meet() {
    let dev = crate::device();
    let keys: Vec<_> = (0..8u32).map(|i| [i & 1, i & 2, i & 4, i]).collect();
    let table = [11, 12, 13, 14, 15, 16, 17, 18];
    let roots = dev.upload(&[100u64; 8]).unwrap();
    let mut results = dev.zeros(8).unwrap();
    include_kernel!(picks)
        .launch(&dev, &roots, &dev.upload(&keys).unwrap(), &dev.upload(&[table]).unwrap(), &mut results)
        .unwrap();
    assert_eq!(results.to_vec().unwrap(), Vec::from_iter(keys.iter().map(|keys| [pick(10_000, keys, &table), 0])));
}

/// It negates a vector whose lanes come from selects of words.
#[kernel]
fn steps_away(points: &[[f32; 4]], sums: Out<[f32; 4]>) {
    for (i, result) in sums {
        let direction = Vec4::from(points[i]) * 2.0;
        let mut sum = Vec4::ZERO;
        for &point in points {
            sum += Vec4::select(Vec4::from(point).cmpgt(sum), -direction.signum(), Vec4::ZERO);
        }
        *result = sum.to_array();
    }
}

#[test]
fn every_lane_of_a_vector_is_negated() {
    let dev = crate::device();
    let mut sums = dev.zeros(1).unwrap();
    include_kernel!(steps_away).launch(&dev, &dev.upload(&[[4.0, 3.0, 2.0, 1.0]]).unwrap(), &mut sums).unwrap();
    assert_eq!(sums.to_vec().unwrap(), [[-1.0; 4]]);
}

/// Each expression has words of its own, so that none hides another's pattern.
fn patterns(words: &[[u32; 4]; 7]) -> [u64; 7] {
    let bytes = words[0].map(|word| word & 0xFF);
    let [dividend, divisor, ..] = words[1].map(|word| i32::from(word as i16));
    let [factor, other_factor, addend, _] = words[2].map(u64::from);
    let [signed, unsigned, ..] = words[3];
    let [x, y, low, other_low] = words[4];
    let (sum, has_carried) = x.wrapping_add(y).overflowing_add(low.overflowing_add(other_low).1.into());
    let [subtracted, scale, ..] = words[5].map(|word| f32::from(word as i8));
    let [left, right, ..] = words[6].map(|word| f32::from(word as i8));
    [
        (bytes[0] * bytes[1] + ((bytes[2] * bytes[3]) >> 8)).into(),
        dividend.checked_div(divisor).unwrap_or(0) as u64,
        (factor & 0xFF_FFFF) * (other_factor >> 16) + addend,
        unsigned.wrapping_add(u32::from((signed as i16 >> 8) as u16)).into(),
        u64::from(sum) << 1 | u64::from(has_carried),
        ((0.0 - subtracted) * scale).to_bits().into(),
        f16::from_f32(left * right).to_bits().into(),
    ]
}

#[kernel]
fn all_patterns(inputs: &[[[u32; 4]; 7]], results: Out<[u64; 7]>) {
    for (i, result) in results {
        *result = patterns(&inputs[i]);
    }
}

#[test]
fn what_llvm_would_fold_wrongly_equals_the_hosts() {
    let dev = crate::device();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut word = |_| [0, 1, 0x8000, u32::MAX, rng.u32(..), rng.u32(..)][rng.usize(..6)];
    let inputs: Vec<_> = (0..1024).map(|_| std::array::from_fn(|_| std::array::from_fn(&mut word))).collect();
    let mut results = dev.zeros(inputs.len()).unwrap();
    include_kernel!(all_patterns).launch(&dev, &dev.upload(&inputs).unwrap(), &mut results).unwrap();
    for (input, result) in inputs.iter().zip(results.to_vec().unwrap()) {
        assert_eq!(result, patterns(input), "{input:x?}");
    }
}

fn extremes([a, b, c]: [f32; 3]) -> [f32; 3] {
    [a.max(b).max(c), a.min(b.min(c)), (-a.min(c)).max(b)]
}

#[kernel]
fn all_extremes(inputs: &[[f32; 3]], results: Out<[f32; 3]>) {
    for (i, result) in results {
        *result = extremes(inputs[i]);
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "this host's own `max` may give a NaN for a signalling one")]
fn a_signalling_nan_hides_no_number_from_nested_extremes() {
    let dev = crate::device();
    let nan = f32::from_bits(0x7F80_0001);
    let inputs = [[nan, 2.0, 1.0], [2.0, nan, 1.0], [1.0, nan, 2.0], [2.0, 1.0, nan], [-2.0, 1.0, nan]];
    let mut results = dev.zeros(inputs.len()).unwrap();
    include_kernel!(all_extremes).launch(&dev, &dev.upload(&inputs).unwrap(), &mut results).unwrap();
    let expected = [[2.0, 1.0, 2.0], [2.0, 1.0, -1.0], [2.0, 1.0, -1.0], [2.0, 1.0, 1.0], [1.0, -2.0, 2.0]];
    assert_eq!(results.to_vec().unwrap(), expected);
}
