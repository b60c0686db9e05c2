//! The cases of the textbook kernels.

use super::case::{Case, Maker, Results, Size, floats, sizes};
use super::plain_rust as peer;
use crate::textbook as ours;
use bytemuck::{cast_slice, cast_slice_mut};
use choir_rt::Result;
use choir_rt::prelude::*;
use std::rc::Rc;

const LEN: Size = Size { cpu: 1 << 20, gpu: 1 << 25 };
const SIDE: Size = Size { cpu: 1024, gpu: 8192 };
const MATRIX: Size = Size { cpu: 256, gpu: 2048 };
const ROWS: Size = Size { cpu: 1 << 14, gpu: 1 << 20 };
const ROUNDS: usize = 64;
const BODIES: Size = Size { cpu: 2048, gpu: 1 << 16 };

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

fn saxpy(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    Ok(Case {
        values: vec![len as u32, 0.5f32.to_bits()],
        inputs: vec![floats(len, 1)],
        output: floats(len, 2),
        threads: [len, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::saxpy).launch(dev, 0.5, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::saxpy(0.5, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn gelu(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![floats(len, 1)],
        output: vec![0; len],
        threads: [len, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| include_kernel!(ours::gelu).launch(dev, it[0].cast()?, out.cast_mut()?)),
        rayon: Rc::new(move |it, out| peer::gelu(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn stencil(dev: &Device) -> Result<Case> {
    let side = SIDE.on(dev);
    Ok(Case {
        values: sizes(&[side, side]),
        inputs: vec![floats(side * side, 1)],
        output: vec![0; side * side],
        threads: [side, side, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::stencil).launch(dev, it[0].cast()?, out.cast_mut()?.shaped_mut(side, side)?)
        }),
        rayon: Rc::new(move |it, out| peer::stencil(side, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn mandelbrot(dev: &Device) -> Result<Case> {
    let side = MATRIX.on(dev);
    let pixel = 3.0 / side as f32;
    Ok(Case {
        values: vec![side as u32, side as u32, pixel.to_bits()],
        inputs: vec![],
        output: vec![0; side * side],
        threads: [side, side, 1],
        block: None,
        results: Results::Chaotic,
        ours: Box::new(move |dev, _, out| {
            include_kernel!(ours::mandelbrot).launch(dev, pixel, out.shaped_mut(side, side)?)
        }),
        rayon: Rc::new(move |_, out| peer::mandelbrot(side, pixel, out)),
    })
}

fn matmul(dev: &Device) -> Result<Case> {
    let side = MATRIX.on(dev);
    Ok(Case {
        values: sizes(&[side]),
        inputs: vec![floats(side * side, 1), floats(side * side, 2)],
        output: vec![0; side * side],
        threads: [side, side, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::matmul).launch(
                dev,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?.shaped_mut(side, side)?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::matmul(side, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn spmv(dev: &Device) -> Result<Case> {
    let rows = ROWS.on(dev);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut starts = vec![0];
    (0..rows).for_each(|row| starts.push(starts[row] + rng.u32(16..48)));
    let entries = starts[rows] as usize;
    let columns = (0..entries).map(|_| rng.u32(..rows as u32)).collect();
    Ok(Case {
        values: sizes(&[rows]),
        inputs: vec![starts, columns, floats(entries, 1), floats(rows, 2)],
        output: vec![0; rows],
        threads: [rows, 1, 1],
        block: None,
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::spmv).launch(dev, &it[0], &it[1], it[2].cast()?, it[3].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| {
            peer::spmv(&it[0], &it[1], cast_slice(&it[2]), cast_slice(&it[3]), cast_slice_mut(out))
        }),
    })
}

fn block_sums(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![floats(len, 1)],
        output: vec![0; len / 256],
        threads: [len, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::block_sums).grid(len / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::block_sums(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn block_scan(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![floats(len, 1)],
        output: vec![0; len],
        threads: [len, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::block_scan).grid(len / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::block_scan(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn transpose(dev: &Device) -> Result<Case> {
    let side = SIDE.on(dev);
    Ok(Case {
        values: sizes(&[side]),
        inputs: vec![floats(side * side, 1)],
        output: vec![0; side * side],
        threads: [side, side / 4, 1],
        block: Some([32, 8, 1]),
        results: Results::Integers,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::transpose).grid((side / 32, side / 32)).launch(
                dev,
                side,
                it[0].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::transpose(side, cast_slice(&it[0]), cast_slice_mut(out))),
    })
}

fn tiled_matmul(dev: &Device) -> Result<Case> {
    let side = MATRIX.on(dev);
    Ok(Case {
        values: sizes(&[side]),
        inputs: vec![floats(side * side, 1), floats(side * side, 2)],
        output: vec![0; side * side],
        threads: [side, side, 1],
        block: Some([16, 16, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::tiled_matmul).grid((side / 16, side / 16)).launch(
                dev,
                side,
                it[0].cast()?,
                it[1].cast()?,
                out.cast_mut()?,
            )
        }),
        rayon: Rc::new(move |it, out| peer::matmul(side, cast_slice(&it[0]), cast_slice(&it[1]), cast_slice_mut(out))),
    })
}

fn histogram(dev: &Device) -> Result<Case> {
    let len = LEN.on(dev);
    Ok(Case {
        values: sizes(&[ROUNDS]),
        inputs: vec![floats(len, 1)],
        output: vec![0; 256],
        threads: [len / ROUNDS, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Integers,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::histogram).grid(len / ROUNDS / 256).launch(dev, ROUNDS, &it[0], out)
        }),
        rayon: Rc::new(move |it, out| peer::histogram(&it[0], out)),
    })
}

fn n_body(dev: &Device) -> Result<Case> {
    let len = BODIES.on(dev);
    Ok(Case {
        values: sizes(&[len]),
        inputs: vec![floats(4 * len, 1).into_iter().map(|bits| f32::from_bits(bits).abs().to_bits()).collect()],
        output: vec![0; len],
        threads: [len, 1, 1],
        block: Some([256, 1, 1]),
        results: Results::Floats,
        ours: Box::new(move |dev, it, out| {
            include_kernel!(ours::n_body).grid(len / 256).launch(dev, it[0].cast()?, out.cast_mut()?)
        }),
        rayon: Rc::new(move |it, out| peer::n_body(cast_slice(&it[0]), cast_slice_mut(out))),
    })
}
