//! Integer and float operations and casts, on seeded operands and edge values, against the same Rust on the host.

use choir_rt::prelude::*;

/// Room for one case's results.
const RESULTS: usize = 512;

/// Passes each expression's text and its value's bits to `put`.
macro_rules! each {
    ($put:ident, $ty:ty: $($value:expr),* $(,)?) => {
        $($put(concat!(stringify!($ty), ": ", stringify!($value)), Bits::bits($value));)*
    };
}

trait Bits {
    fn bits(self) -> u128;
}

macro_rules! bits {
    ($($($ty:ty),* => |$value:ident| $bits:expr;)*) => {$($(
        impl Bits for $ty {
            fn bits(self) -> u128 {
                let $value = self;
                $bits
            }
        }
    )*)*};
}

bits! {
    bool, u8, u16, u32, u64, i8, i16, i32, i64, i128, core::cmp::Ordering => |value| value as u128;
    u128 => |value| value;
    // Rust leaves a NaN's sign and payload open.
    f32, f64, half::f16, half::bf16 => |value| if value.is_nan() { u128::MAX } else { value.to_bits().into() };
}

impl<T: Bits> Bits for Option<T> {
    fn bits(self) -> u128 {
        self.map_or(0xdead_beef_dead_beef_dead, Bits::bits)
    }
}

impl<T: Bits> Bits for (T, bool) {
    fn bits(self) -> u128 {
        self.0.bits() ^ if self.1 { 0xdead_beef_dead_beef_dead } else { 0 }
    }
}

#[allow(clippy::unnecessary_cast, reason = "the macro casts each type to every other")]
fn integers([a, b, c]: [u128; 3], mut put: impl FnMut(&'static str, u128)) {
    let n = c as u32;
    macro_rules! of {
        ($($ty:ty),*) => {$({
            let (x, y) = (a as $ty, b as $ty);
            each!(put, $ty:
                x.overflowing_add(y), x.overflowing_sub(y), x.overflowing_mul(y), x.wrapping_mul(y), x.checked_neg(),
                x.saturating_add(y), x.saturating_sub(y), x.saturating_mul(y), x.abs_diff(y), x.midpoint(y),
                x.checked_div(y), x.checked_rem_euclid(y), x / 7, x % 10, x.wrapping_pow(n % 8),
                x.wrapping_shl(n), x.wrapping_shr(n), x.unbounded_shr(n), x.rotate_left(n), x.rotate_right(3),
                x.leading_zeros(), x.trailing_zeros(), x.count_ones(), x.reverse_bits(), x.swap_bytes(),
                x.checked_ilog2(), x & !y ^ (x | 5), x.min(y), x.max(y), x.cmp(&y), x as f32, x as f64,
            );
        })*};
    }
    of!(u8, i8, u16, i16, u32, i32, u64, i64, u128, i128);
    each!(put, u64: (a as u64).isqrt(), (a as u64).carrying_mul(b as u64, c as u64).1, (a as i64).unsigned_abs());
    each!(put, u32: (a as u32).checked_next_power_of_two(), (a as u32).checked_ilog10(), (a as i32).signum());
}

#[allow(clippy::unnecessary_cast, reason = "the macro casts each type to every other")]
fn floats(operands: [u128; 3], mut put: impl FnMut(&'static str, u128)) {
    macro_rules! of {
        ($($ty:ty: $from_bits:expr),*) => {$({
            let [x, y, z]: [$ty; 3] = operands.map($from_bits);
            // Which zero `min` gives is open, and so is what it makes of a signalling NaN.
            let [p, q] = [x, y].map(|value| if value.is_nan() { <$ty>::NAN } else { value });
            each!(put, $ty:
                x + y, x - y, x * y, x / y, x % y, -x, x * y + z, x.mul_add(y, z), (x + y) + z, x / 3.0, x.recip(),
                x.sqrt(), x.abs(), x.copysign(y), x.signum(), p.min(q) + 0.0, p.max(q) + 0.0, x.clamp(-1.0, 2.5),
                x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(), x.fract(), x.rem_euclid(y),
                x.next_up(), x.midpoint(y), x < y, x >= y, x == y, x != y, x.partial_cmp(&y), x.total_cmp(&y),
                x.is_finite(), x.is_normal(), x.classify() as u8, x as f32, x as f64,
                x as u8, x as i8, x as u16, x as i16, x as u32, x as i32, x as u64, x as i64, x as u128, x as i128,
                half::f16::from_f32(x as f32), half::bf16::from_f32(x as f32),
            );
        })*};
    }
    of!(f32: |bits| f32::from_bits(bits as u32), f64: |bits| f64::from_bits((bits >> 64) as u64));
    let [g, h, _] = operands.map(|bits| half::f16::from_bits((bits >> 16) as u16));
    each!(put, f16: g.to_f32(), g.to_f64(), g + h, g * h, g / h, g < h);
    let [g, h, _] = operands.map(|bits| half::bf16::from_bits((bits >> 16) as u16));
    each!(put, bf16: g.to_f32(), g + h, g * h, g / h, g < h);
}

/// Stores values one after another.
fn writer(results: Scatter<'_, u128>) -> impl FnMut(&'static str, u128) {
    let (start, mut at) = (gpu::global_idx().x * RESULTS, 0);
    let own = results.slice(start..start + RESULTS);
    move |_, bits| {
        own.store(at, bits);
        at += 1;
    }
}

#[kernel(block = 64)]
fn integer_operations(operands: &[[u128; 3]], results: Scatter<u128>) {
    integers(operands[gpu::global_idx().x], writer(results));
}

#[kernel(block = 64)]
fn float_operations(operands: &[[u128; 3]], results: Scatter<u128>) {
    floats(operands[gpu::global_idx().x], writer(results));
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    const BLOCKS: usize = 24;

    fn check(
        mut operand: impl FnMut(&mut Rng) -> u128,
        launch: impl FnOnce(&Device, &View<[u128; 3]>, &mut View<u128>) -> choir_rt::Result<()>,
        on_host: impl Fn([u128; 3], &mut dyn FnMut(&'static str, u128)),
    ) {
        let (dev, mut rng) = (crate::device(), Rng::with_seed(1));
        let mut cases: Vec<[u128; 3]> = (0..BLOCKS * 64).map(|_| [(); 3].map(|()| operand(&mut rng))).collect();
        cases.iter_mut().step_by(16).for_each(|case| case[1] = case[0]);
        let mut results = dev.zeros(cases.len() * RESULTS).unwrap();
        launch(&dev, &dev.upload(&cases).unwrap(), &mut results).unwrap();
        let mut wrong = std::collections::BTreeMap::new();
        for (&case, results) in cases.iter().zip(results.to_vec().unwrap().chunks(RESULTS)) {
            let mut results = results.iter();
            on_host(case, &mut |text, expected| {
                let found = *results.next().unwrap();
                if found != expected {
                    wrong.insert(text, format!("{found:#x} in place of {expected:#x}, for {case:#x?}"));
                }
            });
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    /// Mostly a number that is at the edge of some type, or next to a power of two.
    fn integer(rng: &mut Rng) -> u128 {
        let size = match rng.u8(..5) {
            0 => rng.u128(..),
            1 => rng.u128(..) >> rng.u32(..128),
            2 => rng.u128(..3),
            3 => (1 << (rng.choice([8, 16, 32, 64, 128]).unwrap() - 1)) - rng.u128(..2),
            // Those with two or three bits lie on and beside the ties of a rounding to float.
            _ => (1u128 << 127 | 1 << rng.choice([127, 103, 74]).unwrap()) >> rng.u32(..128) | rng.u128(..2),
        };
        if rng.bool() { size } else { size.wrapping_neg() }
    }

    /// An `f64` in the high half, and an `f32` in the low.
    fn float(rng: &mut Rng) -> u128 {
        let edges =
            [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 1e10, 65504.0, 65520.0, 1e-40, 1e-310, f64::MAX, f64::INFINITY, f64::NAN];
        let size = match rng.u8(..5) {
            0 => return rng.u128(..),
            1 | 2 => rng.choice(edges).unwrap(),
            3 => 2f64.powi(rng.choice([-126, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 127, 128]).unwrap()),
            _ => rng.f64() * 2f64.powi(rng.i32(-8..70)),
        };
        let value = if rng.bool() { size } else { -size };
        let nudge = rng.choice([-1, 0, 0, 0, 1]).unwrap();
        let (double, single) = (value.to_bits(), (value as f32).to_bits());
        u128::from(double.wrapping_add_signed(nudge.into())) << 64 | u128::from(single.wrapping_add_signed(nudge))
    }

    #[test]
    fn integer_operations_give_the_hosts_bits() {
        let kernel = include_kernel!(integer_operations).grid(BLOCKS);
        check(integer, |dev, cases, results| kernel.launch(dev, cases, results), |case, put| integers(case, put));
    }

    #[test]
    fn float_operations_give_the_hosts_bits() {
        let kernel = include_kernel!(float_operations).grid(BLOCKS);
        check(float, |dev, cases, results| kernel.launch(dev, cases, results), |case, put| floats(case, put));
    }
}
