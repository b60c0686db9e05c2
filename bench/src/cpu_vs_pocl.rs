//! The textbook kernels on the CPU, beside PoCL running the same algorithms.

use crate::harness::{Outcome, Report, race, random};
use crate::opencl::Program;
use crate::textbook::{self as ours, PEERS};
use choir_rt::Result;
use choir_rt::prelude::*;

/// Sizes that take about a millisecond, and whose data stay in the last cache: memory would hide both compilers.
const LEN: usize = 1 << 21;
const SIDE: usize = 1024;
const MATRIX: usize = 256;
const ROWS: usize = 1 << 15;
const ROUNDS: usize = 64;
const BODIES: usize = 2048;
const PIXEL: f32 = 3.0 / MATRIX as f32;

struct Case {
    name: &'static str,
    /// The peer's scalar arguments.
    values: Vec<u32>,
    /// As bits. The last is the output.
    buffers: Vec<Vec<u32>>,
    threads: [usize; 2],
    block: Option<[usize; 2]>,
    ours: Launch,
}

type Launch = fn(&Device, &[Buffer<u32>], &mut View<u32>) -> Result<()>;

fn floats(len: usize, seed: u64) -> Vec<u32> {
    random(len, seed).into_iter().map(f32::to_bits).collect()
}

fn without_barriers() -> Vec<Case> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut starts = vec![0];
    (0..ROWS).for_each(|row| starts.push(starts[row] + rng.u32(16..48)));
    let entries = starts[ROWS] as usize;
    let columns = (0..entries).map(|_| rng.u32(..ROWS as u32)).collect();
    let case = |name, values, buffers, threads, ours| Case { name, values, buffers, threads, block: None, ours };
    let (len, side, matrix) = (LEN as u32, SIDE as u32, MATRIX as u32);
    vec![
        case("saxpy", vec![len, 0.5f32.to_bits()], vec![floats(LEN, 1), floats(LEN, 2)], [LEN, 1], |dev, it, out| {
            include_kernel!(ours::saxpy).launch(dev, 0.5, it[0].cast()?, out.cast_mut()?)
        }),
        case("gelu", vec![len], vec![floats(LEN, 1), vec![0; LEN]], [LEN, 1], |dev, it, out| {
            include_kernel!(ours::gelu).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        case(
            "stencil",
            vec![side; 2],
            vec![floats(SIDE * SIDE, 1), vec![0; SIDE * SIDE]],
            [SIDE; 2],
            |dev, it, out| {
                include_kernel!(ours::stencil).launch(dev, it[0].cast()?, out.cast_mut()?.shaped_mut(SIDE, SIDE)?)
            },
        ),
        case(
            "mandelbrot",
            vec![matrix, matrix, PIXEL.to_bits()],
            vec![vec![0; MATRIX * MATRIX]],
            [MATRIX; 2],
            |dev, _, out| include_kernel!(ours::mandelbrot).launch(dev, PIXEL, out.shaped_mut(MATRIX, MATRIX)?),
        ),
        case("matmul", vec![matrix], matrices(), [MATRIX; 2], |dev, it, out| {
            let out = out.cast_mut()?.shaped_mut(MATRIX, MATRIX)?;
            include_kernel!(ours::matmul).launch(dev, it[0].cast()?, it[1].cast()?, out)
        }),
        case(
            "spmv",
            vec![ROWS as u32],
            vec![starts, columns, floats(entries, 1), floats(ROWS, 2), vec![0; ROWS]],
            [ROWS, 1],
            |dev, it, out| {
                include_kernel!(ours::spmv).launch(dev, &it[0], &it[1], it[2].cast()?, it[3].cast()?, out.cast_mut()?)
            },
        ),
    ]
}

fn matrices() -> Vec<Vec<u32>> {
    vec![floats(MATRIX * MATRIX, 1), floats(MATRIX * MATRIX, 2), vec![0; MATRIX * MATRIX]]
}

fn with_barriers() -> Vec<Case> {
    let case = |name, value: usize, buffers, threads, block, ours| Case {
        name,
        values: vec![value as u32],
        buffers,
        threads,
        block: Some(block),
        ours,
    };
    let from = |len, to| vec![floats(len, 1), vec![0; to]];
    vec![
        case("block_sums", LEN, from(LEN, LEN / 256), [LEN, 1], [256, 1], |dev, it, out| {
            include_kernel!(ours::block_sums).grid(LEN / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        case("block_scan", LEN, from(LEN, LEN), [LEN, 1], [256, 1], |dev, it, out| {
            include_kernel!(ours::block_scan).grid(LEN / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        case("transpose", SIDE, from(SIDE * SIDE, SIDE * SIDE), [SIDE, SIDE / 4], [32, 8], |dev, it, out| {
            include_kernel!(ours::transpose).grid((SIDE / 32, SIDE / 32)).launch(
                dev,
                SIDE,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        case("tiled_matmul", MATRIX, matrices(), [MATRIX; 2], [16, 16], |dev, it, out| {
            let kernel = include_kernel!(ours::tiled_matmul).grid((MATRIX / 16, MATRIX / 16));
            kernel.launch(dev, MATRIX, it[0].cast()?, it[1].cast()?, out.cast_mut()?)
        }),
        case("histogram", ROUNDS, from(LEN, 256), [LEN / ROUNDS, 1], [256, 1], |dev, it, out| {
            include_kernel!(ours::histogram).grid(LEN / ROUNDS / 256).launch(dev, ROUNDS, &it[0], out)
        }),
        case("n_body", BODIES, from(4 * BODIES, BODIES), [BODIES, 1], [256, 1], |dev, it, out| {
            include_kernel!(ours::n_body).grid(BODIES / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
    ]
}

/// Math libraries round differently. A count reads as a subnormal float, and must be equal.
fn agree(a: u32, b: u32) -> bool {
    let (x, y) = (f32::from_bits(a), f32::from_bits(b));
    a == b || x.is_normal() && y.is_normal() && (x - y).abs() <= 1e-4 * (1.0 + y.abs())
}

pub fn run(report: &mut Report) -> Outcome {
    let cases: Vec<Case> =
        without_barriers().into_iter().chain(with_barriers()).filter(|it| report.wants(it.name)).collect();
    if cases.is_empty() {
        return Ok(());
    }
    let (dev, program) = (Device::open("cpu")?, Program::build(PEERS)?);
    report.note(format_args!("  {}", program.version));
    for Case { name, values, buffers, threads, block, ours } in cases {
        let launch = program.prepare(name, &values, &buffers)?;
        let mut inputs = buffers.iter().map(|words| dev.upload(words)).collect::<Result<Vec<_>>>()?;
        let mut output = inputs.pop().ok_or("there is no output")?;
        // SAFETY: the sizes of the buffers follow from the same constants as the threads and the arguments.
        let peer = || unsafe { launch.run(threads, block) };
        let mut expected = vec![0; output.len()];
        ours(&dev, &inputs, &mut output)?;
        peer()?;
        launch.read(&mut expected)?;
        if let Some(at) = output.to_vec()?.into_iter().zip(expected).position(|(a, b)| !agree(a, b)) {
            return Err(format!("{name}: the results differ at element {at}").into());
        }
        let (our_time, peer_time) = race(|| Ok(ours(&dev, &inputs, &mut output)?), peer)?;
        report.row(&format!("{name}{}", if block.is_some() { " (barriers)" } else { "" }), our_time, peer_time, "ms");
        launch.release()?;
    }
    Ok(())
}
