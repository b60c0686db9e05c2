//! The error of each math function, in ulps. `--nocapture` shows the table.

#[cfg(test)]
use crate::ulps::{Float, between, sample_count, samples};
use choir_rt::prelude::*;

/// A table of functions of `x` and `y`, and a function that calls the one with a given index.
macro_rules! table {
    ($names:ident: $about:ty, $call:ident: $float:ty, |$x:ident, $y:ident| $($name:literal $facts:tt $value:expr,)*) => {
        const $names: &[(&str, $about)] = &[$(($name, $facts)),*];

        fn $call(mut which: usize, $x: $float, $y: $float) -> $float {
            $(
                if which == 0 {
                    return $value;
                }
                which -= 1;
            )*
            which as $float
        }
    };
}

/// Each function's name in C, and the greatest error that it may have.
macro_rules! functions {
    ($names:ident, $call:ident, $float:ty, $exp10:path, $erf:path, $erfc:path) => {
        table! { $names: f64, $call: $float, |x, y|
            "exp" 2.0 x.exp(),
            "exp2" 2.0 x.exp2(),
            "exp10" 2.0 $exp10(x),
            "expm1" 2.0 x.exp_m1(),
            "log" 2.0 x.ln(),
            "log2" 2.0 x.log2(),
            "log10" 2.0 x.log10(),
            "log1p" 2.0 x.ln_1p(),
            "pow" 2.0 x.powf(y),
            "cbrt" 2.0 x.cbrt(),
            "hypot" 2.0 x.hypot(y),
            "sin" 2.0 x.sin(),
            "cos" 2.0 x.cos(),
            "tan" 2.0 x.tan(),
            "asin" 2.0 x.asin(),
            "acos" 2.0 x.acos(),
            "atan" 2.0 x.atan(),
            "atan2" 2.0 x.atan2(y),
            "sinh" 2.0 x.sinh(),
            "cosh" 2.0 x.cosh(),
            "tanh" 2.0 x.tanh(),
            "asinh" 2.0 x.asinh(),
            "acosh" 2.0 x.acosh(),
            "atanh" 2.0 x.atanh(),
            "erf" 2.0 $erf(x),
            "erfc" 2.0 $erfc(x),
            "fmod" 0.0 x % y,
            "sqrt" 0.5 x.sqrt(),
            "floor" 0.0 x.floor(),
            "ceil" 0.0 x.ceil(),
            "trunc" 0.0 x.trunc(),
            "round" 0.0 x.round(),
            "roundeven" 0.0 x.round_ties_even(),
        }
    };
}
functions!(SINGLES, single, f32, gpu::math::exp10f, gpu::math::erff, gpu::math::erfcf);
functions!(DOUBLES, double, f64, gpu::math::exp10, gpu::math::erf, gpu::math::erfc);

#[kernel]
fn singles(which: usize, x: &[f32], y: &[f32], results: Out<f32>) {
    for (i, result) in results {
        *result = single(which, x[i], y[i]);
    }
}

#[kernel]
fn doubles(which: usize, x: &[f64], y: &[f64], results: Out<f64>) {
    for (i, result) in results {
        *result = double(which, x[i], y[i]);
    }
}

type Launch<F> = fn(&Device, usize, &View<F>, &View<F>, &mut View<F>) -> choir_rt::Result<()>;

#[cfg(test)]
fn run<F: Float>(device: &Device, launch: Launch<F>, which: usize, x: &[F], y: &[F]) -> Vec<F> {
    let mut results = device.zeros(x.len()).unwrap();
    launch(device, which, &device.upload(x).unwrap(), &device.upload(y).unwrap(), &mut results).unwrap();
    results.to_vec().unwrap()
}

/// The greatest of the errors, and its index.
fn worst(errors: impl Iterator<Item = f64>) -> (f64, usize) {
    errors.zip(0..).max_by(|a, b| a.0.abs().total_cmp(&b.0.abs())).unwrap()
}

#[cfg(test)]
fn measure<F: Float>(functions: &[(&str, f64)], launch: Launch<F>) {
    let (device, cpu) = (crate::device(), Device::open("cpu").unwrap());
    let (x, y) = samples::<F>();
    let bits = |&result: &F| Some(result.into()).filter(|wide: &f64| !wide.is_nan()).map(f64::to_bits);
    for (which, &(name, limit)) in functions.iter().enumerate() {
        let (results, error_of) = (run(&device, launch, which, &x, &y), F::error(name));
        let (error, at) = worst((0..x.len()).map(|i| error_of(x[i], y[i], results[i])));
        println!("{} {name:9} {error:.2} ulps", std::any::type_name::<F>());
        assert!(error <= limit, "{name}({:e}, {:e}) gave {:e}, which is {error} ulps out", x[at], y[at], results[at]);
        if device.name() != cpu.name() {
            let on_cpu = run(&cpu, launch, which, &x, &y);
            let differing = (0..x.len()).find(|&i| bits(&results[i]) != bits(&on_cpu[i]));
            assert_eq!(differing.map(|i| (x[i].into(), y[i].into())), None, "{name} differs from the CPU's");
        }
    }
}

#[test]
fn f32_functions_are_within_two_ulps_and_the_same_on_every_device() {
    measure(SINGLES, |device, which, x, y, results| include_kernel!(singles).launch(device, which, x, y, results));
}

#[test]
fn f64_functions_are_within_two_ulps_and_the_same_on_every_device() {
    measure(DOUBLES, |device, which, x, y, results| include_kernel!(doubles).launch(device, which, x, y, results));
}

/// A range of `x`, the exact function, and the error allowed: so many bits of the result, or of `floor` if that is more.
struct Approximation {
    range: (f64, f64),
    exact: fn(f64, f64) -> f64,
    bits: f64,
    floor: f64,
}

const fn relative(range: (f64, f64), exact: fn(f64, f64) -> f64, bits: f64) -> Approximation {
    Approximation { range, exact, bits, floor: 0.0 }
}

const fn absolute(range: (f64, f64), exact: fn(f64, f64) -> f64, bits: f64) -> Approximation {
    Approximation { range, exact, bits, floor: 1.0 }
}

const TURN: (f64, f64) = (-std::f64::consts::PI, std::f64::consts::PI);

table! { FAST: Approximation, fast: f32, |x, y|
    "exp2" { relative((-120.0, 127.9), |x, _| x.exp2(), 21.0) } gpu::fast::exp2(x),
    "exp" { relative((-10.0, 10.0), |x, _| x.exp(), 19.0) } gpu::fast::exp(x),
    "exp10" { relative((-4.0, 4.0), |x, _| 10f64.powf(x), 19.0) } gpu::fast::exp10(x),
    "log2" { absolute((0.01, 100.0), |x, _| x.log2(), 21.0) } gpu::fast::log2(x),
    "ln" { absolute((0.01, 100.0), |x, _| x.ln(), 21.0) } gpu::fast::ln(x),
    "log10" { absolute((0.01, 100.0), |x, _| x.log10(), 21.0) } gpu::fast::log10(x),
    "powf" { relative((0.01, 10.0), f64::powf, 18.0) } gpu::fast::powf(x, y),
    "sin" { absolute(TURN, |x, _| x.sin(), 20.0) } gpu::fast::sin(x),
    "cos" { absolute(TURN, |x, _| x.cos(), 20.0) } gpu::fast::cos(x),
    "tan" { absolute((-1.0, 1.0), |x, _| x.tan(), 19.0) } gpu::fast::tan(x),
    "tanh" { relative((-10.0, 10.0), |x, _| x.tanh(), 10.0) } gpu::fast::tanh(x),
    "recip" { relative((-100.0, 100.0), |x, _| 1.0 / x, 22.0) } gpu::fast::recip(x),
    "div" { relative((-100.0, 100.0), |x, y| x / y, 22.0) } gpu::fast::div(x, y),
    "sqrt" { relative((0.0, 100.0), |x, _| x.sqrt(), 22.0) } gpu::fast::sqrt(x),
    "rsqrt" { relative((0.01, 100.0), |x, _| 1.0 / x.sqrt(), 22.0) } gpu::fast::rsqrt(x),
    "f32::exp" { relative((-10.0, 10.0), |x, _| x.exp(), 19.0) } x.exp(),
    "f32::asinh" { relative((-10.0, 10.0), |x, _| x.asinh(), 22.0) } x.asinh(),
    "f32::powf" { relative((-10.0, -1.0), |x, y| x.powf(y.round()), 18.0) } x.powf(y.round()),
}

#[kernel(fast_math)]
fn approximations(which: usize, x: &[f32], y: &[f32], results: Out<f32>) {
    for (i, result) in results {
        *result = fast(which, x[i], y[i]);
    }
}

const APPROXIMATE: Launch<f32> =
    |device, which, x, y, results| include_kernel!(approximations).launch(device, which, x, y, results);

#[test]
fn fast_forms_keep_their_stated_bits() {
    let (device, mut random) = (crate::device(), fastrand::Rng::with_seed(2));
    for (which, (name, Approximation { range, exact, bits, floor })) in FAST.iter().enumerate() {
        let [x, y] = [*range, (-3.0, 3.0)]
            .map(|range| (0..sample_count()).map(|_| between(&mut random, range) as f32).collect::<Vec<_>>());
        let results = run(&device, APPROXIMATE, which, &x, &y);
        let (error, at) = worst((0..x.len()).map(|i| {
            let exact = exact(x[i].into(), y[i].into());
            (f64::from(results[i]) - exact).abs() / exact.abs().max(*floor)
        }));
        println!("fast {name:10} {:.1} bits", -error.log2());
        assert!(-error.log2() >= *bits, "{name}({}, {}) gave {}", x[at], y[at], results[at]);
    }
}

/// A masked softmax depends on these.
#[test]
fn fast_exponentials_and_tanh_reach_their_limits() {
    let x = [f32::NEG_INFINITY, -1e30, 0.0, 1e30, f32::INFINITY];
    let growth = [0.0, 0.0, 1.0, f32::INFINITY, f32::INFINITY];
    for (name, expected) in [("exp", growth), ("exp2", growth), ("tanh", [-1.0, -1.0, 0.0, 1.0, 1.0])] {
        let which = FAST.iter().position(|row| row.0 == name).unwrap();
        assert_eq!(run(&crate::device(), APPROXIMATE, which, &x, &x), expected, "{name}");
    }
}

/// What must equal the host's result exactly.
fn exact(wide: u128, x: f64, power: i32) -> [u128; 10] {
    let floats = [wide as f64, wide as i128 as f64, (wide as f32).into(), (wide as i128 as f32).into()];
    let powers = [x.powi(power), (x as f32).powi(power).into()];
    let [a, b, c, d] = floats.map(f64::to_bits).map(u128::from);
    let [e, f] = powers.map(|power| if power.is_nan() { 0 } else { power.to_bits().into() });
    [a, b, c, d, e, f, x as u128, x as i128 as u128, x as f32 as u128, x as f32 as i128 as u128]
}

#[kernel]
fn exacts(inputs: &[(u128, f64, i32)], results: Out<[u128; 10]>) {
    for (i, result) in results {
        let (wide, x, power) = inputs[i];
        *result = exact(wide, x, power);
    }
}

#[test]
fn wide_casts_and_integer_powers_equal_the_hosts() {
    let mut random = fastrand::Rng::with_seed(3);
    let edges = [0.0, 0.99, 2f64.powi(127), 2f64.powi(128), f64::INFINITY, f64::NAN].into_iter().flat_map(|x| [x, -x]);
    let mut inputs: Vec<_> =
        edges.zip([0, 1 << 127, u128::MAX].into_iter().cycle()).map(|(x, wide)| (wide, x, i32::MIN)).collect();
    for shift in 0..128 {
        let x = between(&mut random, (-2.0, 2.0)) * 2f64.powi(shift);
        let any = u128::from(random.u64(..)) << 64 | u128::from(random.u64(..));
        // Ties, and values that only their lowest bit lifts above one.
        let ties = [1 << 127 | 1 << 103, 1 << 127 | 1 << 74]
            .into_iter()
            .flat_map(|tie: u128| [tie >> shift, tie >> shift | 1]);
        inputs.extend(ties.chain([any >> shift]).map(|wide| (wide, x, (random.u64(..) % 19) as i32 - 9)));
    }
    let device = crate::device();
    let mut results = device.zeros(inputs.len()).unwrap();
    include_kernel!(exacts).launch(&device, &device.upload(&inputs).unwrap(), &mut results).unwrap();
    for (&(wide, x, power), result) in inputs.iter().zip(results.to_vec().unwrap()) {
        assert_eq!(result, exact(wide, x, power), "{wide:#x}, {x:e}, {power}");
    }
}

#[kernel(fast_math, targets(sm_90))]
fn common_and_fast(x: &[f32], results: Out<f32>) {
    for (i, result) in results {
        *result = x[i].exp().ln().tanh().sin().cos();
    }
}

#[test]
fn code_for_f32_has_no_f64_call_or_stack() {
    let ptx = crate::ptx(include_kernel!(singles), "sm_90");
    assert!(ptx.contains("fma.rn.f32"));
    for absent in [".f64", "call", ".local", ".approx"] {
        assert!(!ptx.contains(absent), "{absent} in {ptx}");
    }
}

#[test]
fn code_under_fast_math_uses_the_special_function_unit() {
    let ptx = crate::ptx(include_kernel!(common_and_fast), "sm_90");
    for instruction in ["ex2.approx", "lg2.approx", "tanh.approx", "sin.approx", "cos.approx"] {
        assert!(ptx.contains(instruction), "no {instruction} in {ptx}");
    }
}
