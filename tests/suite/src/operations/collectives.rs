//! Reductions and scans across warps and blocks.

use super::{attendances, noise, small};
use choir_rt::Result;
use choir_rt::gpu::combine::{Add, And, Max, Min, Mul, Or, Xor};
use choir_rt::gpu::{block, warp};
use choir_rt::prelude::*;

/// Which of a group's threads count towards one thread's result.
#[derive(Clone, Copy, Debug)]
enum Span {
    All,
    Inclusive,
    Exclusive,
}

/// Sums of these are exact in any order. A few are NaN, for `Min` and `Max` to ignore.
fn float(x: u64) -> f32 {
    if x.is_multiple_of(11) { f32::NAN } else { small(x as u16 as usize) as f32 * 0.5 + 0.25 }
}

fn finite(x: u64) -> f32 {
    (x % 64) as f32 - 20.0
}

/// Defines a kernel that does each row's collective, and a test that folds the same values on the host.
macro_rules! collectives {
    ($kernel:ident, $test:ident, $module:ident, $group_size:expr;
     $($function:ident $span:ident $operation:ident $value:expr, $identity:expr, $fold:expr;)*) => {
        #[test]
        fn $test() -> Result<()> {
            let dev = crate::device();
            let group_size: usize = $group_size(&dev);
            let count = [$(Span::$span),*].len();
            for stays in attendances() {
                let values: Vec<u64> = (0..stays.len()).map(noise).collect();
                let mut out = dev.zeros::<u64>(2 * stays.len() * count)?;
                let kernel = include_kernel!($kernel).grid(2).block(stays.len());
                kernel.launch(&dev, &dev.upload(&stays)?, &dev.upload(&values)?, &mut out)?;
                for (thread, results) in out.to_vec()?.chunks(count).enumerate() {
                    let t = thread % stays.len();
                    let first = t - t % group_size;
                    let members = |span| {
                        let end = match span {
                            Span::All => stays.len().min(first + group_size),
                            Span::Inclusive => t + 1,
                            Span::Exclusive => t,
                        };
                        (first..end).filter(|&other| stays[other] == 1).map(|other| values[other])
                    };
                    if stays[t] == 1 {
                        let expected = [$(members(Span::$span).map($value).reduce($fold).unwrap_or($identity).word()),*];
                        assert_eq!(results, expected, "thread {t} of {}", stays.len());
                    }
                }
            }
            Ok(())
        }

        #[kernel]
        pub fn $kernel(stays: &[u32], values: &[u64], out: Scatter<u64>) {
            let t = gpu::thread_idx().x;
            if stays[t] == 0 {
                return;
            }
            let x = values[t];
            let results = [$($module::$function($operation, apply($value, x)).word()),*];
            for (index, result) in results.into_iter().enumerate() {
                out.store(gpu::global_idx().x * results.len() + index, result);
            }
        }
    };
}

fn apply<T>(function: impl Fn(u64) -> T, x: u64) -> T {
    function(x)
}

/// A result's bits, with one form for every NaN.
trait Word {
    fn word(self) -> u64;
}

macro_rules! words {
    ($($integer:ty),*; $($float:ty),*) => {
        $(impl Word for $integer {
            fn word(self) -> u64 {
                self as u64
            }
        })*
        $(impl Word for $float {
            fn word(self) -> u64 {
                if self.is_nan() { u64::MAX } else { self.to_bits().into() }
            }
        })*
    };
}
words!(i32, u32, i64, u64, usize; f32, f64);

collectives! {
    warp_collectives, warps_combine_their_live_lanes, warp, |dev: &Device| dev.properties().warp_size;
    reduce All Add |x| x as i32, 0, i32::wrapping_add;
    reduce All Min |x| x as i32, 0, i32::min;
    reduce All Max |x| x as u32, 0, u32::max;
    reduce All And |x| x as u32 | 0xff00, 0, |a, b| a & b;
    reduce All Or |x| 1u32 << (x % 32), 0, |a, b| a | b;
    reduce All Xor |x| x as u32, 0, |a, b| a ^ b;
    reduce All Mul |x| x | 1, 0, u64::wrapping_mul;
    reduce All Min |x| x as usize, 0, usize::min;
    reduce All Add finite, 0.0, |a, b| a + b;
    reduce All Max float, 0.0, f32::max;
    reduce All Min float, 0.0, f32::min;
    reduce All Max |x| f64::from(float(x)), 0.0, f64::max;
    inclusive_scan Inclusive Add |x| x as u32, 0, u32::wrapping_add;
    inclusive_scan Inclusive Max |x| x as i64, 0, i64::max;
    inclusive_scan Inclusive Min float, 0.0, f32::min;
    exclusive_scan Exclusive Add finite, 0.0, |a, b| a + b;
    exclusive_scan Exclusive Min |x| x as i32, i32::MAX, i32::min;
    exclusive_scan Exclusive Mul |x| [0.5, 2.0, -1.0][x as usize % 3], 1.0f64, |a, b| a * b;
    exclusive_scan Exclusive And |x| x | 0xffff_0000, u64::MAX, |a, b| a & b;
}

collectives! {
    block_collectives, blocks_combine_their_live_threads, block, |_| 1024;
    reduce All Add finite, 0.0, |a, b| a + b;
    reduce All Max float, 0.0, f32::max;
    reduce All Xor |x| x, 0, |a, b| a ^ b;
    reduce All Min |x| x as i32, 0, i32::min;
    inclusive_scan Inclusive Add |x| x, 0, u64::wrapping_add;
    exclusive_scan Exclusive Add |x| x as u32, 0, u32::wrapping_add;
    exclusive_scan Exclusive Max finite, f32::NEG_INFINITY, f32::max;
}

#[kernel]
fn dwindling_sums(rounds: usize, out: Scatter<[u32; 3]>) {
    let t = gpu::thread_idx().x as u32;
    for round in 0..rounds {
        if t < 50 * round as u32 {
            return;
        }
        let totals = [block::sum(t), block::min(t), warp::max(t)];
        if t + 1 == gpu::block_dim().x as u32 {
            out.store(round, totals);
        }
    }
}

#[test]
fn threads_may_finish_between_reductions() -> Result<()> {
    let dev = crate::device();
    let mut out = dev.zeros::<[u32; 3]>(5)?;
    include_kernel!(dwindling_sums).grid(1).block(250).launch(&dev, 5, &mut out)?;
    assert_eq!(out.to_vec()?, [0, 50, 100, 150, 200].map(|first| [(first..250).sum(), first, 249]));
    Ok(())
}
