//! Tensor-core products, and the loads that feed them.

use super::{noise, small};
use choir_rt::gpu::copy;
use choir_rt::gpu::mma::{self, A, Accumulator, B, Element, Half, Unit};
use choir_rt::prelude::*;
use choir_rt::{ErrorKind, Result, Vector};
use half::{bf16, f16};

/// The product of a row-major `rows × depth` matrix and a row-major `depth × columns` one.
pub fn product(a: &[i32], b: &[i32], depth: usize) -> Vec<i32> {
    let columns = b.len() / depth;
    let element = |row: &[i32], column| (0..depth).map(|k| row[k] * b[k * columns + column]).sum::<i32>();
    a.chunks(depth).flat_map(|row| (0..columns).map(move |column| element(row, column))).collect()
}

/// The index of an element in a 16×16 tile whose odd rows have their halves swapped.
fn swizzled(row: usize, column: usize) -> usize {
    row * 16 + (column ^ (row % 2 * 8))
}

fn write(out: Scatter<f32>, matrix: usize, halves: [Accumulator; 2]) {
    for (half, sums) in halves.into_iter().enumerate() {
        sums.for_each(|row, column, sum| out.store(matrix * 256 + row * 16 + half * 8 + column, sum));
    }
}

/// Writes A × B, Aᵀ × Bᵀ and (A × B) × B, for this run of 32 threads.
fn three_products<T: Half<Sum = f32>>(a: &[i32], b: &[i32], convert: impl Fn(f32) -> T, out: Scatter<f32>) {
    let (run, lane, unit) = (gpu::thread_idx().x / 32, gpu::thread_idx().x % 32, Unit::new());
    let tiles = shared!([T; 1024]).slice(512 * run..512 * run + 512);
    let (a_tile, b_tile) = (tiles.slice(0..256), tiles.slice(256..512));
    for i in (lane..256).step_by(32) {
        a_tile.store(swizzled(i / 16, i % 16), convert(a[256 * run + i] as f32));
        b_tile.store(swizzled(i / 16, i % 16), convert(b[256 * run + i] as f32));
    }
    gpu::warp::sync();
    let multiply = |a: A<T>, b: [B<T>; 2]| {
        let mut sums = [[Accumulator::default(); 2]];
        unit.multiply_tiles(&[a], &b, &mut sums);
        sums[0]
    };
    let b = unit.load_b_transposed(b_tile, swizzled);
    let first = multiply(unit.load_a(a_tile, swizzled), b);
    write(out, 3 * run, first);
    write(out, 3 * run + 1, multiply(unit.load_a_transposed(a_tile, swizzled), unit.load_b(b_tile, swizzled)));
    write(out, 3 * run + 2, multiply(A::from_sums(first[0], first[1]), b));
}

#[kernel]
pub fn half_products(a: &[i32], b: &[i32], halves: Scatter<f32>, brains: Scatter<f32>) {
    three_products(a, b, f16::from_f32, halves);
    three_products(a, b, bf16::from_f32, brains);
}

#[test]
fn sixteen_bit_products_through_every_load() -> Result<()> {
    let dev = crate::device();
    let (a, b): (Vec<i32>, Vec<i32>) = ((0..512).map(small).collect(), (512..1024).map(small).collect());
    let (mut halves, mut brains) = (dev.zeros(6 * 256)?, dev.zeros(6 * 256)?);
    include_kernel!(half_products).grid(1).block(64).launch(
        &dev,
        &dev.upload(&a)?,
        &dev.upload(&b)?,
        &mut halves,
        &mut brains,
    )?;

    let transpose = |matrix: &[i32]| (0..256).map(|i| matrix[i % 16 * 16 + i / 16]).collect::<Vec<_>>();
    let three = |(a, b): (&[i32], &[i32])| {
        [product(a, b, 16), product(&transpose(a), &transpose(b), 16), product(&product(a, b, 16), b, 16)].concat()
    };
    let expected: Vec<f32> = a.chunks(256).zip(b.chunks(256)).flat_map(three).map(|sum| sum as f32).collect();
    assert_eq!(halves.to_vec()?, expected);
    assert_eq!(brains.to_vec()?, expected);
    Ok(())
}

fn gathered<T: Element>(
    a: &[i32],
    b: &[i32],
    convert: impl Fn(i32) -> T,
    start: Accumulator<T::Sum>,
) -> Accumulator<T::Sum> {
    let a = A::from_fn(|row, k| convert(a[row * T::K + k]));
    Unit::new().multiply_add(a, B::from_fn(|k, column| convert(b[k * 8 + column])), start)
}

#[kernel]
fn other_products(a: &[i32], b: &[i32], out: Scatter<i32>) {
    let start = Accumulator::from_fn(|row, column| (row * 8 + column) as i32);
    // The bit that is added lies below tf32's precision.
    let floats = gathered(
        a,
        b,
        |x| f32::from_bits((x as i8 as f32).to_bits() | 1 << 12),
        Accumulator(start.0.map(|x| x as f32)),
    );
    let (signed, unsigned) = (gathered(a, b, |x| x as i8, start), gathered(a, b, |x| x as u8, start));
    for (i, (row, column)) in mma::positions().into_iter().enumerate() {
        for (matrix, sum) in [floats[i] as i32, signed[i], unsigned[i]].into_iter().enumerate() {
            out.store(matrix * 128 + row * 8 + column, sum);
        }
    }
}

#[test]
fn tf32_and_byte_products() -> Result<()> {
    let dev = crate::device();
    let bytes = |range: std::ops::Range<usize>| range.map(|i| i32::from(noise(i) as u8)).collect::<Vec<_>>();
    let (a, b) = (bytes(0..512), bytes(512..768));
    let mut out = dev.zeros(3 * 128)?;
    include_kernel!(other_products).grid(1).block(32).launch(&dev, &dev.upload(&a)?, &dev.upload(&b)?, &mut out)?;

    let signed = |bytes: &[i32]| bytes.iter().map(|&x| (x as i8).into()).collect::<Vec<i32>>();
    let products =
        [product(&signed(&a[..128]), &signed(&b[..64]), 8), product(&signed(&a), &signed(&b), 32), product(&a, &b, 32)];
    let expected: Vec<i32> =
        products.into_iter().flat_map(|sums| sums.into_iter().zip(0..).map(|(sum, start)| sum + start)).collect();
    assert_eq!(out.to_vec()?, expected);
    Ok(())
}

#[kernel]
fn careless_load(threads: usize, start: usize, out: Scatter<u32>) {
    if gpu::thread_idx().x < threads {
        out.store(0, Unit::new().load_a(shared!([i8; 512]), |row, k| start + row * 32 + k).to_words()[0]);
    }
}

#[test]
fn a_checked_load_refuses_missing_lanes_and_bad_addresses() -> Result<()> {
    let dev = crate::device();
    let cases = [
        (31, 32, 0, "all 32 lanes"),
        (32, 20, 0, "all 32 lanes"),
        (32, 32, 512, "out of range"),
        (1, 1, 4, "aligned to 16"),
    ];
    for (block, threads, start, message) in cases {
        let mut out = dev.zeros::<u32>(1)?;
        include_kernel!(careless_load).grid(1).block(block).launch(&dev, threads, start, &mut out)?;
        let error = out.to_vec().unwrap_err();
        assert!(error.kind() == ErrorKind::Panic && error.to_string().contains(message), "{error}");
    }
    Ok(())
}

/// Multiplies 32×16 tiles of `a` by 16×16 tiles of `b` and sums the products, with the next tiles on their way.
#[kernel(block = 32)]
pub fn pipelined(a: &[Vector<bf16, 8>], b: &[Vector<bf16, 8>], out: Scatter<f32>) {
    let (t, stages) = (gpu::thread_idx().x, shared!([Vector<bf16, 8>; 2 * 96]));
    let fetch = |step: usize| {
        copy::element(stages, step % 2 * 96 + t, a, 64 * step + t);
        copy::element(stages, step % 2 * 96 + 32 + t, a, 64 * step + 32 + t);
        copy::element(stages, step % 2 * 96 + 64 + t, b, 32 * step + t);
        copy::commit();
    };
    // SAFETY: the block is 32 threads that stay together, and each index is a multiple of 8 within its stage.
    let unit = unsafe { Unit::unchecked() };
    let mut sums = [[Accumulator::default(); 2]; 2];
    fetch(0);
    for step in 0..b.len() / 32 {
        fetch(step + 1);
        copy::wait::<1>();
        gpu::barrier();
        let (tile, first) = (stages.cast::<bf16>(), step % 2 * 768);
        let a = [0, 256].map(|start| unit.load_a(tile, |row, k| first + start + row * 16 + k));
        unit.multiply_tiles(&a, &unit.load_b_transposed(tile, |k, column| first + 512 + k * 16 + column), &mut sums);
        gpu::barrier();
    }
    copy::wait::<0>();
    write(out, 0, sums[0]);
    write(out, 1, sums[1]);
}

#[test]
fn unchecked_products_in_a_pipelined_loop() -> Result<()> {
    let dev = crate::device();
    let (a, b): (Vec<i32>, Vec<i32>) = ((0..5 * 512).map(small).collect(), (9000..9000 + 5 * 256).map(small).collect());
    let upload = |values: &[i32]| dev.upload(&values.iter().map(|&x| bf16::from_f32(x as f32)).collect::<Vec<_>>());
    let mut out = dev.zeros(512)?;
    include_kernel!(pipelined).grid(1).launch(&dev, upload(&a)?.cast()?, upload(&b)?.cast()?, &mut out)?;
    let steps: Vec<Vec<i32>> = a.chunks(512).zip(b.chunks(256)).map(|(a, b)| product(a, b, 16)).collect();
    assert_eq!(out.to_vec()?, Vec::from_iter((0..512).map(|i| steps.iter().map(|step| step[i] as f32).sum::<f32>())));
    Ok(())
}
