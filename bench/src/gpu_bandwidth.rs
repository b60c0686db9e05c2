//! The library's memory-bound kernels, beside a device-to-device copy.
//!
//! The peer's figure is the time in which the copy moves as many bytes, read and written, as the operation must.
//! Each result is first compared with the CPU's.

use crate::harness::{Outcome, Report, gpu, random};
use choir_kernels as kernels;
use choir_kernels::Float;
use choir_rt::{Buffer, Device, Result, View};
use half::bf16;

/// Of each buffer: ten times a large GPU's cache.
const BYTES: usize = 512 << 20;
const WORDS: usize = BYTES / 4;
const HEAD: usize = 128;

/// The same data on the GPU and on the CPU.
struct Inputs {
    dev: Device,
    floats: Buffer<f32>,
    halves: Buffer<bf16>,
    /// Below 256.
    keys: Buffer<u32>,
}

/// It writes to the start of the view, and gives the bytes that it must move.
type Operation = fn(&Inputs, &mut View<u32>) -> Result<usize>;

/// The type of the result.
#[derive(Clone, Copy)]
enum Output {
    F32,
    Bf16,
    Exact,
}
use Output::{Bf16, Exact, F32};

const CASES: &[(&str, Output, Operation)] = &[
    ("axpby f32", F32, |it, out| axpby(&it.dev, &it.floats, out)),
    ("axpby bf16", Bf16, |it, out| axpby(&it.dev, &it.halves, out)),
    ("swiglu f32", F32, |it, out| swiglu(&it.dev, &it.floats, out)),
    ("swiglu bf16", Bf16, |it, out| swiglu(&it.dev, &it.halves, out)),
    ("sum f32", F32, |it, out| sum(&it.dev, &it.floats, out)),
    ("sum bf16", F32, |it, out| sum(&it.dev, &it.halves, out)),
    ("argmax f32", Exact, |it, out| argmax(&it.dev, &it.floats, out)),
    ("argmax bf16", Exact, |it, out| argmax(&it.dev, &it.halves, out)),
    ("softmax f32, rows of 128", F32, |it, out| softmax(&it.dev, &it.floats, 128, out)),
    ("softmax f32, rows of 4096", F32, |it, out| softmax(&it.dev, &it.floats, 4096, out)),
    ("softmax bf16, rows of 1024", Bf16, |it, out| softmax(&it.dev, &it.halves, 1024, out)),
    ("softmax bf16, rows of 8192", Bf16, |it, out| softmax(&it.dev, &it.halves, 8192, out)),
    ("softmax bf16, rows of 32768", Bf16, |it, out| softmax(&it.dev, &it.halves, 32768, out)),
    ("rms_norm f32, rows of 4096", F32, |it, out| rms_norm(&it.dev, &it.floats, 4096, out)),
    ("rms_norm f32, rows of 8192", F32, |it, out| rms_norm(&it.dev, &it.floats, 8192, out)),
    ("rms_norm bf16, rows of 4096", Bf16, |it, out| rms_norm(&it.dev, &it.halves, 4096, out)),
    ("rope bf16, 32 heads of 128", Bf16, rope),
    ("transpose f32", Exact, |it, out| transpose(&it.dev, &it.floats, out)),
    ("transpose bf16", Exact, |it, out| transpose(&it.dev, &it.halves, out)),
    ("stencil f32", F32, stencil),
    ("histogram, 256 bins", Exact, |it, out| {
        kernels::histogram(&it.dev, &it.keys, out.slice_mut(..256)?).map(|()| BYTES)
    }),
    ("scan u32 (reads twice)", Exact, |it, out| kernels::inclusive_scan(&it.dev, &it.keys, out).map(|()| 2 * BYTES)),
    ("sort f32 (four passes)", Exact, sort),
];

fn axpby<T: Float>(dev: &Device, x: &View<T>, y: &mut View<u32>) -> Result<usize> {
    kernels::axpby(dev, 0.5, x, 0.25, y.cast_mut()?).map(|()| 3 * BYTES)
}

fn swiglu<T: Float>(dev: &Device, input: &View<T>, out: &mut View<u32>) -> Result<usize> {
    let (gate, up) = input.split_at(input.len() / 2)?;
    kernels::swiglu(dev, gate, up, out.cast_mut()?.slice_mut(..up.len())?).map(|()| 3 * BYTES / 2)
}

fn sum<T: Float>(dev: &Device, input: &View<T>, out: &mut View<u32>) -> Result<usize> {
    kernels::sum(dev, input, out.slice_mut(..1)?.cast_mut()?).map(|()| BYTES)
}

fn argmax<T: Float>(dev: &Device, input: &View<T>, out: &mut View<u32>) -> Result<usize> {
    kernels::argmax(dev, input, out.slice_mut(..2)?.cast_mut()?).map(|()| BYTES)
}

fn softmax<T: Float>(dev: &Device, input: &View<T>, columns: usize, out: &mut View<u32>) -> Result<usize> {
    let rows = input.len() / columns;
    kernels::softmax(dev, input.shaped(rows, columns)?, out.cast_mut()?.shaped_mut(rows, columns)?).map(|()| 2 * BYTES)
}

fn rms_norm<T: Float>(dev: &Device, input: &View<T>, columns: usize, out: &mut View<u32>) -> Result<usize> {
    let (rows, weights) = (input.len() / columns, input.slice(..columns)?);
    let out = out.cast_mut()?.shaped_mut(rows, columns)?;
    kernels::rms_norm(dev, input.shaped(rows, columns)?, weights, 1e-5, out).map(|()| 2 * BYTES)
}

fn rope(it: &Inputs, tokens: &mut View<u32>) -> Result<usize> {
    let (rows, table) = (it.halves.len() / (32 * HEAD), it.floats.slice(..256 * HEAD)?.shaped(256, HEAD)?);
    let tokens = tokens.cast_mut::<bf16>()?.shaped_mut(rows, 32 * HEAD)?;
    kernels::rope(&it.dev, it.keys.slice(..rows)?, table, tokens).map(|()| 2 * BYTES)
}

fn transpose<T: Float>(dev: &Device, input: &View<T>, out: &mut View<u32>) -> Result<usize> {
    let (rows, columns) = (input.len() / 16384, 16384);
    let out = out.cast_mut()?.shaped_mut(columns, rows)?;
    kernels::transpose(dev, input.shaped(rows, columns)?, out).map(|()| 2 * BYTES)
}

fn stencil(it: &Inputs, out: &mut View<u32>) -> Result<usize> {
    let (rows, columns, weights) = (WORDS / 16384, 16384, [[0.05, 0.1, 0.05], [0.1, 0.4, 0.1], [0.05, 0.1, 0.05]]);
    let out = out.cast_mut()?.shaped_mut(rows, columns)?;
    kernels::stencil(&it.dev, weights, it.floats.shaped(rows, columns)?, out).map(|()| 2 * BYTES)
}

/// Sorted keys would sort faster, so each run starts with a copy, whose bytes count too.
fn sort(it: &Inputs, out: &mut View<u32>) -> Result<usize> {
    let keys = out.slice_mut(..WORDS / 4)?.cast_mut::<f32>()?;
    keys.copy_from_view(it.floats.slice(..WORDS / 4)?)?;
    kernels::sort(&it.dev, keys).map(|()| (1 + 4) * 2 * BYTES / 4)
}

pub fn run(report: &mut Report) -> Outcome {
    let cases: Vec<_> = CASES.iter().filter(|case| report.wants(case.0)).collect();
    if cases.is_empty() {
        return Ok(());
    }
    let devices = [gpu()?, Device::open("cpu")?];
    let floats = random(WORDS, 1);
    let halves: Vec<bf16> = floats.iter().flat_map(|&x| [x, 0.5 - x]).map(bf16::from_f32).collect();
    let keys: Vec<u32> = floats.iter().map(|x| (x.abs() * 255.9) as u32).collect();
    let [on_gpu, on_cpu] = devices.map(|dev| -> Result<_> {
        let (floats, halves, keys) = (dev.upload(&floats)?, dev.upload(&halves)?, dev.upload(&keys)?);
        Ok((dev.zeros::<u32>(WORDS)?, Inputs { dev, floats, halves, keys }))
    });
    let ((mut out, inputs), (mut expected, on_cpu)) = (on_gpu?, on_cpu?);

    for &(name, output, operation) in cases {
        for (inputs, out) in [(&inputs, &mut out), (&on_cpu, &mut expected)] {
            // Some operations read their output. These bits are sound numbers of either type.
            out.copy_from_view(inputs.halves.cast()?)?;
            operation(inputs, out)?;
        }
        if let Some(at) = first_difference(output, &out.to_vec()?, &expected.to_vec()?) {
            return Err(format!("{name}: the GPU and the CPU differ at word {at}").into());
        }
        let (mut ours, mut copy, mut bytes) = (Vec::new(), Vec::new(), 0);
        for _ in 0..7 {
            copy.push(time(&inputs.dev, || out.copy_from_view(inputs.halves.cast()?))?);
            ours.push(time(&inputs.dev, || operation(&inputs, &mut out).map(|moved| bytes = moved))?);
        }
        report.row(name, median(ours), median(copy) * bytes as f64 / (2 * BYTES) as f64, "us");
    }
    Ok(())
}

fn first_difference(output: Output, found: &[u32], expected: &[u32]) -> Option<usize> {
    let close = |a: u32, b: u32, tolerance: f32| {
        let (a, b) = (f32::from_bits(a), f32::from_bits(b));
        (a - b).abs() <= tolerance * b.abs() + 1e-6
    };
    found.iter().zip(expected).position(|(&a, &b)| {
        a != b
            && !match output {
                F32 => close(a, b, 1e-4),
                Bf16 => close(a << 16, b << 16, 1e-2) && close(a & !0xffff, b & !0xffff, 1e-2),
                Exact => false,
            }
    })
}

/// Microseconds for one of several runs in a row. An untimed run goes first, so that the queue is never empty.
fn time(dev: &Device, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    const RUNS: u32 = 5;
    run()?;
    let start = dev.event()?;
    (0..RUNS).try_for_each(|_| run())?;
    Ok((dev.event()?.elapsed_since(&start)? / RUNS).as_secs_f64() * 1e6)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
