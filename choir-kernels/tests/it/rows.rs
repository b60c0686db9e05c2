//! Operations on rows and on tiles.

use crate::placed::{Placed, Real, assert_close, assert_refused, for_floats};
use crate::{device, random};
use bytemuck::Pod;
use choir_kernels::{rms_norm, rope, softmax, stencil, transpose};
use choir_rt::{DeviceCopy, ErrorKind};
use std::fmt::Debug;

fn check_rope<T: Real>() {
    let dev = device();
    for case @ (tokens, heads, head, offset) in
        [(0, 2, 8, 0), (300, 1, 2, 0), (7, 3, 10, 0), (9, 4, 64, 0), (5, 3, 80, 1), (3, 72, 128, 0)]
    {
        let (columns, half) = (heads * head, head / 2);
        let angle = |position: usize, i: usize| position as f64 * 1e4f64.powf(-(i as f64) / half as f64);
        let entry = |at: usize| {
            if at % head < half { angle(at / head, at % half).cos() } else { angle(at / head, at % half).sin() }
        };
        let table = dev.upload(&(0..50 * head).map(|at| entry(at) as f32).collect::<Vec<_>>()).unwrap();
        let positions: Vec<u32> = (0..tokens as u32).map(|token| (49 + token * 7) % 50).collect();
        let (values, exact) = T::random(tokens * columns, 3, 1.0);
        let mut values = Placed::new(&dev, offset, &values);
        let matrix = values.view_mut().shaped_mut(tokens, columns).unwrap();
        rope(&dev, &dev.upload(&positions).unwrap(), table.shaped(50, head).unwrap(), matrix).unwrap();
        let expected = (0..exact.len()).map(|at| {
            let (sin, cos) = angle(positions[at / columns] as usize, at % half).sin_cos();
            exact[at] * cos + sin * if at % head < half { -exact[at + half] } else { exact[at - half] }
        });
        assert_close(&values.read(), expected, 0.1, case);
    }
}
for_floats!(rope_turns_each_pair, check_rope);

#[test]
fn rope_reports_a_position_past_the_table() {
    let dev = device();
    let (table, mut tokens) = (dev.zeros(40).unwrap(), dev.zeros::<f32>(8).unwrap());
    rope(&dev, &dev.upload(&[5]).unwrap(), table.shaped(5, 8).unwrap(), tokens.shaped_mut(1, 8).unwrap()).unwrap();
    let error = tokens.to_vec().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert!(error.to_string().contains("is past the end of the table"), "{error}");
}

const TILES: [(usize, usize, usize); 8] =
    [(0, 5, 0), (5, 0, 0), (1, 1, 0), (1, 300, 1), (300, 1, 0), (64, 128, 0), (65, 63, 3), (19, 513, 0)];

fn check_transpose<T: Pod + DeviceCopy + PartialEq + Debug>(draw: fn(&mut fastrand::Rng) -> T) {
    let (dev, mut rng) = (device(), fastrand::Rng::with_seed(4));
    for (rows, columns, offset) in TILES {
        let values: Vec<T> = (0..rows * columns).map(|_| draw(&mut rng)).collect();
        let (input, mut output) = (Placed::new(&dev, offset, &values), Placed::blank(&dev, offset, values.len()));
        let flipped = output.view_mut().shaped_mut(columns, rows).unwrap();
        transpose(&dev, input.view().shaped(rows, columns).unwrap(), flipped).unwrap();
        let expected: Vec<T> = (0..values.len()).map(|at| values[at % rows * columns + at / rows]).collect();
        assert!(output.read() == expected, "{rows} rows of {columns}");
    }
}

#[test]
fn transpose_of_every_element_size() {
    check_transpose(|rng| rng.u8(..));
    check_transpose(|rng| rng.i16(..));
    check_transpose(fastrand::Rng::f32);
    check_transpose(fastrand::Rng::f64);
}

#[test]
fn stencil_repeats_the_edges() {
    let (dev, weights) = (device(), [[0.1, -0.2, 0.3], [0.4, 0.5, -0.6], [0.7, 0.8, 0.9]]);
    for case @ (rows, columns, offset) in TILES {
        let values = random(rows * columns, 5);
        let (input, mut output) = (Placed::new(&dev, offset, &values), Placed::blank(&dev, offset, values.len()));
        let result = output.view_mut().shaped_mut(rows, columns).unwrap();
        stencil(&dev, weights, input.view().shaped(rows, columns).unwrap(), result).unwrap();
        let near = |at: usize, by: usize, len: usize| (at + by).clamp(1, len) - 1;
        let term = |at: usize, i: usize, j: usize| {
            let value = values[near(at / columns, i, rows) * columns + near(at % columns, j, columns)];
            f64::from(weights[i][j]) * f64::from(value)
        };
        assert_close(
            &output.read(),
            (0..values.len()).map(|at| (0..9).map(|k| term(at, k / 3, k % 3)).sum()),
            0.2,
            case,
        );
    }
}

#[test]
fn wrong_shapes_are_refused() {
    let dev = device();
    let (six, mut other) = (dev.zeros::<f32>(6).unwrap(), dev.zeros::<f32>(6).unwrap());
    let (wide, positions) = (six.shaped(2, 3).unwrap(), dev.zeros(2).unwrap());
    let mismatch = |name| format!("{name}: the input's shape is (2, 3), but the output's is (3, 2)");
    let mut tall = other.shaped_mut(3, 2).unwrap();
    assert_refused(softmax(&dev, wide, tall.reborrow()), &mismatch("softmax"));
    assert_refused(stencil(&dev, [[0.0; 3]; 3], wide, tall.reborrow()), &mismatch("stencil"));
    assert_refused(rope(&dev, &positions, wide, tall), "rope: there are 2 positions for 3 tokens");
    let mut same = other.shaped_mut(2, 3).unwrap();
    assert_refused(rms_norm(&dev, wide, &six, 0.0, same.reborrow()), "rms_norm: there are 6 weights for 3 columns");
    assert_refused(
        transpose(&dev, wide, same.reborrow()),
        "transpose: the output's shape must be (3, 2), but is (2, 3)",
    );
    assert_refused(rope(&dev, &positions, wide, same.reborrow()), "rope: the table needs pairs of columns, but has 3");
    assert_refused(
        rope(&dev, &positions, six.shaped(3, 2).unwrap(), same),
        "rope: 3 columns do not divide into heads of 2",
    );
    let (triples, flipped) = (six.as_chunks::<3>().unwrap(), other.as_chunks_mut::<3>().unwrap());
    assert_refused(
        transpose(&dev, triples.shaped(1, 2).unwrap(), flipped.shaped_mut(2, 1).unwrap()),
        "transpose: an element must have 1, 2, 4 or 8 bytes, but has 12",
    );
}
