//! `gpu::matrix`, whose kernels are the same on warps of any size.

use super::{noise, small};
use choir_rt::gpu::matrix::Layout::{self, ColumnMajor, RowMajor};
use choir_rt::gpu::matrix::{self, A, B, Element, Rows, Sums};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use choir_rt::{ErrorKind, Result};
use half::{bf16, f16};

/// Elements of each factor's memory, and of the room for each product.
const ROOM: usize = 1600;

fn layout(by_columns: bool, stride: usize) -> Layout {
    if by_columns { ColumnMajor(stride) } else { RowMajor(stride) }
}

/// A × B from global memory, plus A × B from shared memory, plus A × B gathered. Both factors are in `values`.
fn thrice<T: Element>(
    values: &[T],
    start: usize,
    stride: usize,
    by_columns: [bool; 2],
    sums: Sums<T::Sum>,
) -> Sums<T::Sum> {
    let copy = shared!([T; 2 * ROOM]);
    for i in (gpu::thread_idx().x..2 * ROOM).step_by(64) {
        copy.store(i, values[i]);
    }
    gpu::barrier();
    let (a, b) = (layout(by_columns[0], stride), layout(by_columns[1], stride));
    let sums = sums.multiply_add(A::load(values, start, a), B::load(copy, ROOM + start, b));
    let sums = sums.multiply_add(A::load(copy, start, a), B::load(values, ROOM + start, b));
    let gather = |factor: usize, row, column| {
        copy.load((factor * ROOM + start + index(by_columns[factor], stride, row, column)) % (2 * ROOM))
    };
    sums.multiply_add(A::from_fn(|row, k| gather(0, row, k)), B::from_fn(|k, column| gather(1, k, column)))
}

fn index(by_columns: bool, stride: usize, row: usize, column: usize) -> usize {
    if by_columns { column * stride + row } else { row * stride + column }
}

/// Each warp adds to two tiles of its own, which lie as A does. Bit 0 of `order` is A's, and bit 1 is B's.
#[kernel(block = 64)]
fn every_layout(
    halves: &[f16],
    brains: &[bf16],
    bytes: &[i8],
    place: [usize; 3],
    floats: Scatter<f32>,
    words: Scatter<i32>,
) {
    let [start, stride, order] = place;
    let by_columns = [order & 1 != 0, order & 2 != 0];
    let (own, layout) = (warp::id() * ROOM + start, layout(by_columns[0], stride));
    let sums = thrice(halves, start, stride, by_columns, Sums::load(floats, own, layout));
    thrice(brains, start, stride, by_columns, sums).store(floats, own, layout);
    let places = Sums::from_fn(|row, column| (100 * row + column) as i32);
    thrice(bytes, start, stride, by_columns, places).store(words, own, layout);
}

#[test]
fn products_of_each_type_from_each_memory_in_each_layout() -> Result<()> {
    let dev = crate::device();
    let values = |seed: usize| (0..2 * ROOM).map(|i| small(seed + i)).collect::<Vec<_>>();
    let (halves, brains) = (values(0), values(10_000));
    let bytes: Vec<i8> = (0..2 * ROOM).map(|i| noise(i) as i8).collect();
    let on_device = (
        dev.upload(&halves.iter().map(|&x| f16::from_f32(x as f32)).collect::<Vec<_>>())?,
        dev.upload(&brains.iter().map(|&x| bf16::from_f32(x as f32)).collect::<Vec<_>>())?,
        dev.upload(&bytes)?,
    );
    let bytes: Vec<i32> = bytes.into_iter().map(i32::from).collect();
    for (start, stride) in [(0, 32), (16, 48), (4, 36), (3, 32), (0, 35)] {
        for order in 0..4 {
            let before: Vec<f32> = (0..2 * ROOM).map(|i| i as f32).collect();
            let (mut floats, mut words) = (dev.upload(&before)?, dev.zeros(2 * ROOM)?);
            let (place, kernel) = ([start, stride, order], include_kernel!(every_layout).grid(1));
            kernel.launch(&dev, &on_device.0, &on_device.1, &on_device.2, place, &mut floats, &mut words)?;

            let at = |factor: usize, row, column| start + index(order >> factor & 1 != 0, stride, row, column);
            let (mut expected_floats, mut expected_words) = (before, vec![0; 2 * ROOM]);
            for element in 0..64 / dev.properties().warp_size * 256 {
                let (warp, row, column) = (element / 256, element / 16 % 16, element % 16);
                let product = |values: &[i32], depth| -> i32 {
                    (0..depth).map(|k| 3 * values[at(0, row, k)] * values[ROOM + at(1, k, column)]).sum()
                };
                let own = warp * ROOM + at(0, row, column);
                expected_floats[own] += (product(&halves, 16) + product(&brains, 16)) as f32;
                expected_words[own] = (100 * row + column) as i32 + product(&bytes, 32);
            }
            assert_eq!(floats.to_vec()?, expected_floats, "{place:?}");
            assert_eq!(words.to_vec()?, expected_words, "{place:?}");
        }
    }
    Ok(())
}

/// `c = a × bᵀ`, for any sizes. A block makes 64 columns, and each of its warps makes 32 rows of them.
#[kernel(block = 128)]
pub fn tiled(a: &[f16], b: &[f16], depth: usize, c: Scatter<f32>) {
    const PITCH: usize = 24;
    let (rows, columns) = (a.len() / depth, b.len() / depth);
    let height = 32 * (128 / warp::size());
    let (top, left) = (gpu::block_idx().y * height, gpu::block_idx().x * 64);
    let (a_tile, b_tile) = (shared!([f16; 128 * PITCH]), shared!([f16; 64 * PITCH]));
    let own = 32 * warp::id();
    let mut sums = [[Sums::zero(); 4]; 2];
    for k in (0..depth).step_by(16) {
        let stage = |tile: Shared<f16>, from: &[f16], first: usize, lines: usize| {
            for i in (gpu::thread_idx().x..16 * lines).step_by(128) {
                let value = from.get((first + i / 16) * depth + k + i % 16).filter(|_| k + i % 16 < depth);
                tile.store(i / 16 * PITCH + i % 16, value.copied().unwrap_or_default());
            }
        };
        stage(a_tile, a, top, height);
        stage(b_tile, b, left, 64);
        gpu::barrier();
        let a = [0, 16].map(|row| A::load(a_tile, (own + row) * PITCH, RowMajor(PITCH)));
        let b = [0, 16, 32, 48].map(|column| B::load(b_tile, column * PITCH, ColumnMajor(PITCH)));
        matrix::multiply_tiles(&a, &b, &mut sums);
        gpu::barrier();
    }
    for (i, tile) in sums.as_flattened().iter().enumerate() {
        tile.for_each(|row, column, sum| {
            let (row, column) = (top + own + i / 4 * 16 + row, left + i % 4 * 16 + column);
            if row < rows && column < columns {
                c.store(row * columns + column, sum);
            }
        });
    }
}

#[test]
fn a_tiled_product_with_ragged_edges() -> Result<()> {
    let dev = crate::device();
    let (rows, columns, depth) = (150, 70, 41);
    let matrix = |seed, lines| (0..lines * depth).map(|i| small(seed + i)).collect::<Vec<_>>();
    let (a, b) = (matrix(0, rows), matrix(50_000, columns));
    let upload = |values: &[i32]| dev.upload(&values.iter().map(|&x| f16::from_f32(x as f32)).collect::<Vec<_>>());
    let mut c = dev.zeros(rows * columns)?;
    let grid = (columns.div_ceil(64), rows.div_ceil(32 * 128 / dev.properties().warp_size));
    include_kernel!(tiled).grid(grid).launch(&dev, &upload(&a)?, &upload(&b)?, depth, &mut c)?;
    let dot = |x: &[i32], y: &[i32]| x.iter().zip(y).map(|(x, y)| x * y).sum::<i32>() as f32;
    let expected: Vec<f32> =
        a.chunks(depth).flat_map(|row| b.chunks(depth).map(move |column| dot(row, column))).collect();
    assert_eq!(c.to_vec()?, expected);
    Ok(())
}

/// Causal attention with a running softmax, for a head of 16. Each warp takes 16 queries.
#[kernel(block = 64)]
fn attention(q: &[bf16], k: &[bf16], v: &[bf16], out: Scatter<f32>, logarithms: Scatter<f32>) {
    let first = 16 * (gpu::global_idx().x / warp::size());
    let queries = A::load(q, first * 16, RowMajor(16));
    let (mut greatest, mut total, mut sums) = (Rows::filled(f32::NEG_INFINITY), Rows::filled(0.0), Sums::zero());
    for keys in (0..=first).step_by(16) {
        let scores = Sums::zero().multiply_add(queries, B::load(k, keys * 16, ColumnMajor(16)));
        let scores = scores.map(|row, column, it| if keys + column <= first + row { it } else { f32::NEG_INFINITY });
        let raised = scores.reduce_rows(f32::max).zip(greatest, f32::max);
        let decay = greatest.zip(raised, |old, new| (old - new).exp2());
        let weights = scores.zip_rows(raised, |score, greatest| (score - greatest).exp2());
        greatest = raised;
        total = total.zip(decay, |a, b| a * b).zip(weights.reduce_rows(|a, b| a + b), |a, b| a + b);
        sums = sums.zip_rows(decay, |a, b| a * b).multiply_add(weights.round(), B::load(v, keys * 16, RowMajor(16)));
    }
    sums.zip_rows(total, |sum, total| sum / total).store(out, first * 16, RowMajor(16));
    greatest.zip(total, |greatest, total| greatest + total.log2()).for_each(|row, logarithm| {
        logarithms.fetch_add(first + row, logarithm);
    });
}

#[test]
fn attention_reduces_rows_and_feeds_its_sums_to_a_second_product() -> Result<()> {
    let dev = crate::device();
    const LEN: usize = 64;
    let [q, k, v] = [0, 5000, 9000].map(|seed| (0..LEN * 16).map(|i| small(seed + i) as f32 / 4.0).collect::<Vec<_>>());
    let upload = |values: &[f32]| dev.upload(&values.iter().map(|&x| bf16::from_f32(x)).collect::<Vec<_>>());
    let (mut out, mut logarithms) = (dev.zeros(LEN * 16)?, dev.zeros(LEN)?);
    let kernel = include_kernel!(attention).grid(LEN / 16 * dev.properties().warp_size / 64);
    kernel.launch(&dev, &upload(&q)?, &upload(&k)?, &upload(&v)?, &mut out, &mut logarithms)?;

    let (out, logarithms) = (out.to_vec()?, logarithms.to_vec()?);
    for row in 0..LEN {
        let weight = |key: usize| (0..16).map(|i| q[row * 16 + i] * k[key * 16 + i]).sum::<f32>().exp2();
        let total: f32 = (0..=row).map(weight).sum();
        assert!((logarithms[row] - total.log2()).abs() < 1e-4, "row {row}");
        for column in 0..16 {
            let expected = (0..=row).map(|key| weight(key) * v[key * 16 + column]).sum::<f32>() / total;
            // The weights are rounded to eight bits.
            assert!((out[row * 16 + column] - expected).abs() < 1.0 / 256.0, "row {row}, column {column}");
        }
    }
    Ok(())
}

#[kernel]
fn careless(threads: usize, values: &[i8], start: usize, stride: usize, out: Scatter<i32>) {
    if gpu::thread_idx().x < threads {
        let a = A::load(values, start, RowMajor(stride));
        Sums::zero().multiply_add(a, B::zero()).store(out, 0, ColumnMajor(stride));
    }
}

#[test]
fn missing_lanes_and_tiles_out_of_bounds_are_panics() -> Result<()> {
    let dev = crate::device();
    let lanes = dev.properties().warp_size;
    let run = |block: usize, threads, start, stride, room| {
        let mut out = dev.zeros::<i32>(room)?;
        include_kernel!(careless).grid(1).block(block).launch(
            &dev,
            threads,
            &dev.zeros(512)?,
            start,
            stride,
            &mut out,
        )?;
        out.to_vec()
    };
    run(lanes, lanes, 0, 32, 496)?;
    let cases = [
        (run(lanes / 2, lanes, 0, 32, 496), "every lane"),
        (run(lanes, lanes - 1, 0, 32, 496), "every lane"),
        (run(lanes, lanes, 1, 32, 496), "the len is 512 but the index is 512"),
        (run(lanes, lanes, 0, 32, 495), "the len is 495 but the index is 495"),
        // The last element's index wraps round to one that is in bounds.
        (run(lanes, lanes, usize::MAX, 32, 496), "the len is 512"),
        (run(lanes, lanes, 0, usize::MAX / 15 + 1, 496), "the len is 512"),
    ];
    for (outcome, message) in cases {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert!(error.to_string().contains(message) && error.to_string().contains("tiles.rs"), "{error}");
    }
    Ok(())
}
