//! Errors in units of the last place, against the C library at a greater precision, and the inputs to try.

use fastrand::Rng;
use libloading::Library;
use std::sync::LazyLock;

static LIBM: LazyLock<Library> = LazyLock::new(|| open("libm.so.6"));
static LIBGCC: LazyLock<Library> = LazyLock::new(|| open("libgcc_s.so.1"));

fn open(name: &str) -> Library {
    // SAFETY: these are the system's own libraries.
    unsafe { Library::new(name) }.unwrap()
}

/// # Safety
/// `F` is the function's type. It may have arguments that the function does not take.
unsafe fn find<F: Copy>(library: &Library, name: &str) -> F {
    // SAFETY: the caller's promise.
    *unsafe { library.get(name.as_bytes()) }.unwrap()
}

/// `None` if both are numbers of one sign.
fn special_error(found: f64, exact: f64) -> Option<f64> {
    if found.is_nan() || exact.is_nan() {
        return Some(if found.is_nan() && exact.is_nan() { 0.0 } else { f64::INFINITY });
    }
    (found.is_sign_negative() != exact.is_sign_negative()).then_some(f64::INFINITY)
}

pub trait Float: choir_rt::DeviceCopy + bytemuck::Pod + Into<f64> + std::fmt::LowerExp {
    /// The powers of two that a positive value spans.
    const RANGE: (f64, f64);
    const LIMITS: [f64; 3];

    fn of(value: f64) -> Self;
    fn of_bits(bits: u64) -> Self;
    /// Given `x`, `y` and a result, the error of that result as the function `name`.
    fn error(name: &str) -> impl Fn(Self, Self, Self) -> f64;
}

impl Float for f32 {
    const RANGE: (f64, f64) = (-150.0, 128.0);
    const LIMITS: [f64; 3] = [Self::MAX as f64, Self::MIN_POSITIVE as f64, Self::from_bits(1) as f64];

    fn of(value: f64) -> Self {
        value as Self
    }

    fn of_bits(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    fn error(name: &str) -> impl Fn(Self, Self, Self) -> f64 {
        // SAFETY: C's math functions take one double or two.
        let function: extern "C" fn(f64, f64) -> f64 = unsafe { find(&LIBM, name) };
        move |x, y, found| {
            let (found, exact) = (f64::from(found), function(x.into(), y.into()));
            special_error(found, exact).unwrap_or_else(|| {
                let [found, exact] = [found.abs().min(2f64.powi(128)), exact.abs().min(2f64.powi(128))];
                let exponent = ((exact.to_bits() >> 52) as i32 - 1023).clamp(-126, 127);
                (found - exact).abs() * 2f64.powi(23 - exponent)
            })
        }
    }
}

/// C's `_Float128` travels in a vector register, as these do.
#[cfg(target_arch = "x86_64")]
type Quad = std::arch::x86_64::__m128;
#[cfg(target_arch = "aarch64")]
type Quad = std::arch::aarch64::float32x4_t;

impl Float for f64 {
    const RANGE: (f64, f64) = (-1075.0, 1024.0);
    const LIMITS: [f64; 3] = [Self::MAX, Self::MIN_POSITIVE, Self::from_bits(1)];

    fn of(value: f64) -> Self {
        value
    }

    fn of_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[allow(improper_ctypes_definitions)]
    fn error(name: &str) -> impl Fn(Self, Self, Self) -> f64 {
        type Binary = extern "C" fn(Quad, Quad) -> Quad;
        // SAFETY: these are the functions' types in C.
        let (function, subtract, divide, widen, narrow) = unsafe {
            (
                find::<Binary>(&LIBM, &format!("{name}f128")),
                find::<Binary>(&LIBGCC, "__subtf3"),
                find::<Binary>(&LIBGCC, "__divtf3"),
                find::<extern "C" fn(f64) -> Quad>(&LIBGCC, "__extenddftf2"),
                find::<extern "C" fn(Quad) -> f64>(&LIBGCC, "__trunctfdf2"),
            )
        };
        move |x, y, found| {
            let exact = function(widen(x), widen(y));
            let near = narrow(exact);
            special_error(found, near).unwrap_or_else(|| {
                if found == near && near.is_infinite() {
                    return 0.0;
                }
                let size = near.abs().min(Self::MAX.next_down());
                narrow(divide(subtract(widen(found), exact), widen(size.next_up() - size))).abs()
            })
        }
    }
}

pub fn between(random: &mut Rng, (low, high): (f64, f64)) -> f64 {
    low + (high - low) * random.f64()
}

/// Any bit pattern, or a value from one of the ranges where functions change most.
fn argument<F: Float>(random: &mut Rng) -> F {
    let unit = between(random, (-1.0, 1.0));
    F::of(match random.u8(..7) {
        0 | 1 => return F::of_bits(random.u64(..)),
        2 => 2.0 * unit,
        3 => 1.0 + unit * between(random, (-20.0, 0.0)).exp2(),
        4 => unit * between(random, (-12.0, 18.0)).exp2(),
        // As the base of a huge power.
        5 => (1.0 + unit * between(random, (-30.0, -18.0)).exp2()).copysign(between(random, (-1.0, 3.0))),
        _ => between(random, F::RANGE) * std::f64::consts::LN_2,
    })
}

/// How many random inputs each function gets. `CHOIR_MATH_SAMPLES` widens the sweep.
pub fn sample_count() -> usize {
    std::env::var("CHOIR_MATH_SAMPLES").map_or(2048, |count| count.parse().expect("CHOIR_MATH_SAMPLES is a count"))
}

/// Every pair of special values, and then random pairs. For half of those, `x^y` is within the type's range.
pub fn samples<F: Float>() -> (Vec<F>, Vec<F>) {
    // The last two are the floats nearest to a multiple of π / 2.
    let sizes = [0.0, 0.5, 1.0, 2.0, 3.0, 16777215.0, f64::INFINITY, 16367173.0 * 2f64.powi(72), 5.319372648326541e255];
    let special: Vec<F> = sizes.iter().chain(&F::LIMITS).flat_map(|&x| [x, -x]).chain([f64::NAN]).map(F::of).collect();
    let mut random = Rng::with_seed(1);
    let random = (0..sample_count()).map(|index| {
        let x: F = argument(&mut random);
        (
            x,
            if index % 2 == 0 {
                argument(&mut random)
            } else {
                F::of(between(&mut random, F::RANGE) / x.into().abs().log2())
            },
        )
    });
    special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).chain(random).unzip()
}
