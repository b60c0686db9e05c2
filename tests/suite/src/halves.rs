//! `f16` and `bf16` give the host's results, from native instructions.

use choir_rt::Vector;
use choir_rt::prelude::*;
use half::{bf16, f16};

macro_rules! results {
    ($name:ident, $ty:ident) => {
        /// Every NaN is given as the same one, since payloads may differ.
        fn $name([a, b, c, d]: [u16; 4], wide: f32) -> [u32; 24] {
            let [a, b, c, d] = [a, b, c, d].map($ty::from_bits);
            let (p, q, r) = (Vector::new([a, c]), Vector::new([b, d]), Vector::new([c, b]));
            let [sum, difference, product, fused] = [p + q, p - q, p * q, p.mul_add(q, -r)];
            let narrow = [$ty::from_f32(wide), $ty::from_f64_const(wide.into()), a.max(b), a.min(b)];
            let plain = [a + b, a - b, a * b, a / b, a % b, a * b + c];
            let packed = [*sum, *difference, *product, *fused];
            let mut results = [0; 24];
            for (result, value) in results.iter_mut().zip(narrow.iter().chain(&plain).chain(packed.as_flattened())) {
                *result = if value.is_nan() { u32::MAX } else { value.to_bits().into() };
            }
            results[18..].copy_from_slice(&[a == b, a < b, a <= b, a > b, a >= b, a != b].map(u32::from));
            if !a.is_nan() {
                results[18] |= a.to_f32().to_bits();
                results[19] |= (a.to_f64().to_bits() >> 32) as u32;
            }
            results
        }
    };
}
results!(with_f16, f16);
results!(with_bf16, bf16);

#[kernel]
fn both_halves(inputs: &[([u16; 4], f32)], results: Out<[[u32; 24]; 2]>) {
    for (i, result) in results {
        let (bits, wide) = inputs[i];
        *result = [with_f16(bits, wide), with_bf16(bits, wide)];
    }
}

#[test]
fn halves_equal_the_hosts() {
    let sizes = [0, 1, 0x7f, 0x80, 0x3ff, 0x400, 0x3c00, 0x3f80, 0x7bff, 0x7c00, 0x7e00, 0x7f7f, 0x7f80, 0x7fc0];
    let special: Vec<u16> = sizes.into_iter().flat_map(|bits| [bits, bits | 0x8000]).collect();
    let mut random = fastrand::Rng::with_seed(4);
    let mut operands: Vec<_> = special.iter().flat_map(|&a| special.iter().map(move |&b| [a, b, b, a])).collect();
    // Half of them are of similar size, so that their sums round.
    operands.extend((0..4096).map(|i| {
        bytemuck::cast::<_, [u16; 4]>(random.u64(..)).map(|x| if i % 2 == 0 { x } else { x & 0x8fff | 0x3000 })
    }));
    // Ties of both types, and their neighbours.
    let wide = |bits: u64, i: usize| f32::from_bits(bits as u32 & [!0, !0xfff, !0xffe, !0x7fff, !0x7ffe][i % 5]);
    let mut inputs: Vec<_> = operands.into_iter().zip(0..).map(|(bits, i)| (bits, wide(random.u64(..), i))).collect();
    inputs
        .extend([f32::INFINITY, f32::MAX, 65520.0, 65519.996, -0.0, f32::from_bits(0x7f80_0001)].map(|x| ([0; 4], x)));

    let device = crate::device();
    let mut results = device.zeros(inputs.len()).unwrap();
    include_kernel!(both_halves).launch(&device, &device.upload(&inputs).unwrap(), &mut results).unwrap();
    for (&(bits, wide), result) in inputs.iter().zip(results.to_vec().unwrap()) {
        assert_eq!(result, [with_f16(bits, wide), with_bf16(bits, wide)], "{bits:x?}, {wide:e}");
    }
}

/// Each product is a tie, which an addend far below an `f32`'s last place must break.
#[test]
fn packed_mul_add_rounds_once() {
    let pair = |a: f32, b: f32| Vector::new([a, b].map(bf16::from_f32));
    let fused = pair(7.0, 7.0).mul_add(pair(37.0, 37.0), pair(1e-30, -1e-30));
    assert_eq!(fused, pair(260.0, 258.0));
    let pair = |a: f32, b: f32| Vector::new([a, b].map(f16::from_f32));
    let fused = pair(7.0, 7.0).mul_add(pair(293.0, 293.0), pair(1e-7, -1e-7));
    assert_eq!(fused, pair(2052.0, 2050.0));
}

#[test]
fn code_for_halves_is_native() {
    let ptx = crate::ptx(include_kernel!(both_halves), "sm_90");
    let forms =
        ["add.rn.T", "mul.rn.T", "add.rn.Tx2", "sub.rn.Tx2", "fma.rn.Tx2", "setp.lt.T", "cvt.rn.T", "cvt.f32.T"];
    for instruction in forms.iter().flat_map(|form| ["f16", "bf16"].map(|ty| form.replace('T', ty))) {
        assert!(ptx.contains(&instruction), "no {instruction} in {ptx}");
    }
}
