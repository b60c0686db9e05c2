//! The cases of the textbook kernels.

use super::case::{Case, Maker, Results, floats, sizes};
use super::plain_rust as peer;
use crate::textbook as ours;
use bytemuck::{cast_slice, cast_slice_mut};
use choir_rt::Result;
use choir_rt::prelude::*;
use std::rc::Rc;

const LEN: usize = 1 << 20;
const SIDE: usize = 1024;
const MATRIX: usize = 256;
const ROWS: usize = 1 << 14;
const ROUNDS: usize = 64;
const BODIES: usize = 2048;
const PIXEL: f32 = 3.0 / MATRIX as f32;

pub const CASES: &[(&str, Maker)] = &[
    ("saxpy", saxpy),
    ("gelu", gelu),
    ("stencil", stencil),
    ("mandelbrot", mandelbrot),
    ("matmul", matmul),
    ("spmv", spmv),
    ("block_sums", block_sums),
    ("block_scan", block_scan),
    ("transpose", transpose),
    ("tiled_matmul", tiled_matmul),
    ("histogram", histogram),
    ("n_body", n_body),
];

fn saxpy(_: &Device) -> Result<Case> {
    Ok(Case {
        values: vec![LEN as u32, 0.5f32.to_bits()],
        inputs: vec![floats(LEN, 1)],
        output: floats(LEN, 2),
        threads: [LEN, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| include_kernel!(ours::saxpy).launch(dev, 0.5, it[0].cast()?, out.cast_mut()?)),
        rayon: Rc::new(|it, out| peer::saxpy(0.5, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn gelu(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[LEN]),
        inputs: vec![floats(LEN, 1)],
        output: vec![0; LEN],
        threads: [LEN, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| include_kernel!(ours::gelu).launch(dev, it[0].cast()?, out.cast_mut()?)),
        rayon: Rc::new(|it, out| peer::gelu(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn stencil(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[SIDE, SIDE]),
        inputs: vec![floats(SIDE * SIDE, 1)],
        output: vec![0; SIDE * SIDE],
        threads: [SIDE, SIDE, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::stencil).launch(dev, it[0].cast()?, out.cast_mut()?.shaped_mut(SIDE, SIDE)?)
        }),
        rayon: Rc::new(|it, out| peer::stencil(SIDE, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn mandelbrot(_: &Device) -> Result<Case> {
    Ok(Case {
        values: vec![MATRIX as u32, MATRIX as u32, PIXEL.to_bits()],
        inputs: vec![],
        output: vec![0; MATRIX * MATRIX],
        threads: [MATRIX, MATRIX, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(|dev, _, out| {
            include_kernel!(ours::mandelbrot).launch(dev, PIXEL, out.shaped_mut(MATRIX, MATRIX)?)
        }),
        rayon: Rc::new(|_, out| peer::mandelbrot(MATRIX, PIXEL, out)),
    })
}

fn matmul(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[MATRIX]),
        inputs: vec![floats(MATRIX * MATRIX, 1), floats(MATRIX * MATRIX, 2)],
        output: vec![0; MATRIX * MATRIX],
        threads: [MATRIX, MATRIX, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::matmul).launch(
                dev,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?.shaped_mut(MATRIX, MATRIX)?,
            )
        }),
        rayon: Rc::new(|it, out| peer::matmul(MATRIX, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn spmv(_: &Device) -> Result<Case> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut starts = vec![0];
    (0..ROWS).for_each(|row| starts.push(starts[row] + rng.u32(16..48)));
    let entries = starts[ROWS] as usize;
    let columns = (0..entries).map(|_| rng.u32(..ROWS as u32)).collect();
    Ok(Case {
        values: sizes(&[ROWS]),
        inputs: vec![starts, columns, floats(entries, 1), floats(ROWS, 2)],
        output: vec![0; ROWS],
        threads: [ROWS, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::spmv).launch(dev, &it[0], &it[1], it[2].cast()?, it[3].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| {
            peer::spmv(&it[0], &it[1], cast_slice(&it[2]), cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn block_sums(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[LEN]),
        inputs: vec![floats(LEN, 1)],
        output: vec![0; LEN / 256],
        threads: [LEN, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::block_sums).grid(LEN / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::block_sums(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn block_scan(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[LEN]),
        inputs: vec![floats(LEN, 1)],
        output: vec![0; LEN],
        threads: [LEN, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::block_scan).grid(LEN / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::block_scan(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn transpose(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[SIDE]),
        inputs: vec![floats(SIDE * SIDE, 1)],
        output: vec![0; SIDE * SIDE],
        threads: [SIDE, SIDE / 4, 1],
        block: Some([32, 8, 1]),
        results: Results::Integers,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::transpose).grid((SIDE / 32, SIDE / 32)).launch(
                dev,
                SIDE,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| peer::transpose(SIDE, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn tiled_matmul(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[MATRIX]),
        inputs: vec![floats(MATRIX * MATRIX, 1), floats(MATRIX * MATRIX, 2)],
        output: vec![0; MATRIX * MATRIX],
        threads: [MATRIX, MATRIX, 1],
        block: Some([16, 16, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::tiled_matmul).grid((MATRIX / 16, MATRIX / 16)).launch(
                dev,
                MATRIX,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(|it, out| peer::matmul(MATRIX, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn histogram(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[ROUNDS]),
        inputs: vec![floats(LEN, 1)],
        output: vec![0; 256],
        threads: [LEN / ROUNDS, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Integers,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::histogram).grid(LEN / ROUNDS / 256).launch(dev, ROUNDS, &it[0], out)
        }),
        rayon: Rc::new(|it, out| peer::histogram(&it[0], out)),
    })
}

fn n_body(_: &Device) -> Result<Case> {
    Ok(Case {
        values: sizes(&[BODIES]),
        inputs: vec![floats(4 * BODIES, 1).into_iter().map(|bits| f32::from_bits(bits).abs().to_bits()).collect()],
        output: vec![0; BODIES],
        threads: [BODIES, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(|dev, it, out| {
            include_kernel!(ours::n_body).grid(BODIES / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(|it, out| peer::n_body(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}
