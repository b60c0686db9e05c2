//! Splits an angle into quarter turns and a rest within `±π / 4`, without loss for any finite angle.

use crate::float::Float;
use crate::pair::Pair;
use core::f64::consts::{FRAC_2_PI, FRAC_PI_2};
use core::hint::select_unpredictable;

pub trait Angle: Float {
    /// Three parts of `π / 2`. Each is rounded down, so that a zero keeps its sign when they are taken from it.
    const QUARTER_TURN: [Self; 3];
    /// Where three parts stop being enough.
    const HUGE: Self;

    /// For an angle of at least `HUGE`: its nearest whole quarter turns, and the rest in quarter turns, as three
    /// terms that are each exact. It multiplies the significand by just those bits of `2 / π` that matter.
    fn turns(self) -> (u32, [Self; 3]);
}

pub struct Reduced<F> {
    /// Only the low two bits count.
    pub quadrant: u32,
    pub rest: F,
    /// The rest again, more precisely. Optimised away if it is not used.
    pub pair: Pair<F>,
}

#[inline(always)]
pub fn reduce<F: Angle>(x: F) -> Reduced<F> {
    let [first, second, _] = F::QUARTER_TURN;
    // This path is short, and has no loop or call, so that a loop around it can still be vectorised.
    if x.abs() >= F::HUGE {
        let (quadrant, [a, b, c]) = x.abs().turns();
        // An infinite angle gives NaN.
        let sign = x.fma(F::ZERO, F::ONE.copysign(x));
        let pair = Pair::sum(a, b).plus_low(c).times_pair(Pair { high: first * sign, low: second * sign });
        let pair = Pair::sum(pair.high, pair.low);
        return Reduced {
            quadrant: if x < F::ZERO { quadrant.wrapping_neg() } else { quadrant },
            rest: pair.high,
            pair,
        };
    }
    reduce_moderate(x)
}

/// Accurate below [`Angle::HUGE`].
#[inline(always)]
pub fn reduce_moderate<F: Angle>(x: F) -> Reduced<F> {
    let [first, second, third] = F::QUARTER_TURN;
    let rounded = x.fma(F::of(FRAC_2_PI), F::ROUNDER);
    let n = rounded - F::ROUNDER;
    let exact = n.fma(-first, x);
    let more = Pair { high: -second, low: -third }.times(n);
    let pair = Pair::sum(exact, more.high).plus_low(more.low);
    let rest = n.fma(-third, n.fma(-second, exact));
    Reduced { quadrant: rounded.low_bits(), rest, pair: Pair::sum(pair.high, pair.low) }
}

impl Angle for f32 {
    const QUARTER_TURN: [Self; 3] = [1.5707963, 7.5497894e-8, 5.3903025e-15];
    const HUGE: Self = (1 << 16) as Self;

    #[inline(always)]
    fn turns(self) -> (u32, [Self; 3]) {
        // `2 / π` after nine zero bits. The words are chosen, not indexed: a table would cost vector code a gather.
        const BITS: [u32; 7] = [0x00517cc1, 0xb727220a, 0x94fe13ab, 0xe8fa9a6e, 0xe06db14a, 0xcc9e21c8, 0x20ff28b1];
        let skip = (self.to_bits() >> 23).wrapping_sub(127 + 16);
        let choose = |bit: u32, clear: u32, set: u32| select_unpredictable(skip & bit == 0, clear, set);
        let coarse = |i: usize| choose(64, BITS[i], BITS[i + 2]);
        let word = |i: usize| choose(32, coarse(i), coarse(i + 1));
        let window = |i: usize| u64::from(word(i) << (skip & 31) | word(i + 1) >> 1 >> (!skip & 31));
        let significand = u64::from(self.to_bits() & 0x7f_ffff | 0x80_0000);
        let middle = significand * window(1) + ((significand * window(2)) >> 32);
        let (high, low) = (((significand * window(0)) as u32).wrapping_add((middle >> 32) as u32), middle as u32);
        let unit = |bits: u32| Self::from_bits((127 - bits) << 23);
        let a = ((high << 2) as i32 >> 10) as Self * unit(22);
        let b = ((high & 0xff) << 12 | low >> 20) as i32 as Self * unit(42);
        let c = (low & 0xf_ffff) as i32 as Self * unit(62);
        (high.wrapping_add(1 << 29) >> 30, [a, b, c])
    }
}

impl Angle for f64 {
    const QUARTER_TURN: [Self; 3] = [FRAC_PI_2, 6.123233995736765e-17, 1.0828566739219139e-32];
    const HUGE: Self = (1 << 30) as Self;

    #[inline(always)]
    fn turns(self) -> (u32, [Self; 3]) {
        // `2 / π` after 24 zero bits.
        static BITS: [u64; 19] = [
            0x000000a2f9836e4e,
            0x441529fc2757d1f5,
            0x34ddc0db6295993c,
            0x439041fe5163abde,
            0xbbc561b7246e3a42,
            0x4dd2e006492eea09,
            0xd1921cfe1deb1cb1,
            0x29a73ee88235f52e,
            0xbb4484e99c7026b4,
            0x5f7e413991d63983,
            0x5339f49c845f8bbd,
            0xf9283b1ff897ffde,
            0x05980fef2f118b5a,
            0x0a6d1f6d367ecf27,
            0xcb09b74f463f669e,
            0x5fea2d7527bac7eb,
            0xe5f17b3d0739f78a,
            0x5292ea6bfb5fb11f,
            0x8d5d0856033046fc,
        ];
        let skip = (self.to_bits() >> 52).wrapping_sub(1023 + 30) as usize;
        let word = |i: usize| BITS[(skip >> 6 & 15) + i];
        let window = |i: usize| u128::from(word(i) << (skip & 63) | word(i + 1) >> 1 >> (!skip & 63));
        let significand = u128::from(self.to_bits() & ((1 << 52) - 1) | 1 << 52);
        let middle = significand * window(1) + ((significand * window(2)) >> 64);
        let (high, low) = (((significand * window(0)) as u64).wrapping_add((middle >> 64) as u64), middle as u64);
        let unit = |bits: u64| Self::from_bits((1023 - bits) << 52);
        let a = ((high << 2) as i64 >> 22) as Self * unit(42);
        let b = ((high & 0xf_ffff) << 22 | low >> 42) as i64 as Self * unit(84);
        let c = (low & ((1 << 42) - 1)) as i64 as Self * unit(126);
        ((high.wrapping_add(1 << 61) >> 62) as u32, [a, b, c])
    }
}
