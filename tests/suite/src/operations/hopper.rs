//! Tensor-map copies, `mbarrier` and `wgmma`.

use super::matrix::product;
use super::small;
use choir_rt::gpu::hopper::wgmma::{self, Descriptor, Sums};
use choir_rt::gpu::hopper::{self, Barrier, Swizzle, TensorMap};
use choir_rt::gpu::mma::{A, Accumulator, Half};
use choir_rt::prelude::*;
use choir_rt::{ErrorKind, Result};
use half::{bf16, f16};

/// The device, if it is sm_90.
fn hopper() -> Option<Device> {
    let dev = crate::device();
    let is_hopper = dev.properties().architecture == "sm_90";
    if !is_hopper {
        choir_skip::skip("this needs sm_90");
    }
    is_hopper.then_some(dev)
}

/// Each tile has 64 elements in a row, which is the swizzle's 128 bytes.
const TILE: usize = 64 * 64;

/// Multiplies 64×64 by 64×N, in four steps along k. `step` starts each.
///
/// # Safety
/// The whole warpgroup calls it, and `step` starts one valid product.
unsafe fn four_steps<const TILES: usize>(mut step: impl FnMut(&mut [Accumulator; TILES], usize)) -> [Accumulator; TILES]
where
    [Accumulator; TILES]: Sums,
{
    // The first step must overwrite this.
    let mut sums = [Accumulator([f32::NAN; 4]); TILES];
    wgmma::pin(&mut sums);
    // SAFETY: the caller's promise.
    unsafe {
        wgmma::fence();
        for k in 0..4 {
            step(&mut sums, k);
        }
        wgmma::commit();
        wgmma::wait::<0>();
    }
    wgmma::pin(&mut sums);
    sums
}

fn write<const TILES: usize>(out: Scatter<f32>, start: usize, sums: [Accumulator; TILES]) {
    for (tile, sums) in sums.into_iter().enumerate() {
        let first = start + gpu::warp::id() * 16 * 8 * TILES + 8 * tile;
        sums.for_each(|row, column, sum| out.store(first + row * 8 * TILES + column, sum));
    }
    // `ptxas` would start the next product before these stores, and run out of registers.
    gpu::warp::sync();
}

/// `b` has 256 rows, each a column of the right factor. It also serves, transposed, as two row-major 64×64 tiles.
fn products<T: Half + DeviceCopy>(maps: &[TensorMap<T>], a: &[T], out: Scatter<f32>) {
    let (tiles, full) = (shared!([T; 5 * TILE], align = 1024).as_ptr(), Barrier::at(shared!([u64; 1]), 0));
    let (t, first_row) = (gpu::thread_idx().x, gpu::warp::id() % 4 * 16);
    // SAFETY: the block is three warpgroups of 168 registers. The second loads five tiles, and the first waits
    // for them and multiplies.
    unsafe {
        if t == 0 {
            full.init(1);
            hopper::fence_async();
        }
        gpu::barrier();
        if t >= 128 {
            hopper::shrink_registers::<40>();
            if gpu::warp::id() == 4 && hopper::elect() {
                maps[0].prepare();
                maps[1].prepare();
                full.arrive_expecting(5 * TILE * size_of::<T>());
                maps[0].load(tiles, [0, 0], full);
                maps[1].load(tiles.add(TILE), [0, 0], full);
            }
            return;
        }
        hopper::grow_registers::<232>();
        full.wait(0);

        let left = Descriptor::<T>::new(tiles, 16, 1024, Swizzle::Bytes128);
        let right = Descriptor::<T>::new(tiles.add(TILE), 16, 1024, Swizzle::Bytes128);
        let left_t = Descriptor::<T, true>::new(tiles, 2 * TILE, 1024, Swizzle::Bytes128);
        let right_t = Descriptor::<T, true>::new(tiles.add(TILE), 2 * TILE, 1024, Swizzle::Bytes128);
        write(
            out,
            0,
            four_steps::<32>(|sums, k| wgmma::multiply(sums, left.offset(16 * k), right.offset(16 * k), k > 0)),
        );
        let both_transposed =
            |sums: &mut _, k| wgmma::multiply(sums, left_t.offset(1024 * k), right_t.offset(1024 * k), k > 0);
        write(out, 4 * TILE, four_steps::<8>(both_transposed));

        let mut held = [0, 16, 32, 48].map(|first| A::from_fn(|row, k| a[(first_row + row) * 64 + first + k]));
        held.iter_mut().for_each(wgmma::pin_operand);
        write(
            out,
            5 * TILE,
            four_steps::<16>(|sums, k| wgmma::multiply_registers(sums, held[k], right_t.offset(1024 * k), k > 0)),
        );
    }
}

#[kernel(block = 384, min_blocks = 1, targets(sm_90a))]
fn f16_warpgroup(maps: &[TensorMap<f16>], a: &[f16], _b: &[f16], out: Scatter<f32>) {
    products(maps, a, out);
}

#[kernel(block = 384, min_blocks = 1, targets(sm_90a))]
pub fn bf16_warpgroup(maps: &[TensorMap<bf16>], a: &[bf16], _b: &[bf16], out: Scatter<f32>) {
    products(maps, a, out);
}

#[test]
fn warpgroup_products_from_tensor_copies() -> Result<()> {
    let Some(dev) = hopper() else { return Ok(()) };
    let (a, b): (Vec<i32>, Vec<i32>) = ((0..TILE).map(small).collect(), (TILE..5 * TILE).map(small).collect());
    let transpose = |matrix: &[i32]| {
        (0..matrix.len()).map(|i| matrix[i % (matrix.len() / 64) * 64 + i / (matrix.len() / 64)]).collect::<Vec<_>>()
    };
    let side_by_side: Vec<i32> = (0..2 * TILE).map(|i| b[i % 128 / 64 * TILE + i / 128 * 64 + i % 64]).collect();
    let expected =
        [product(&a, &transpose(&b), 64), product(&transpose(&a), &b[..TILE], 64), product(&a, &side_by_side, 64)];

    macro_rules! check {
        ($kernel:ident, $ty:ident) => {
            let upload =
                |values: &[i32]| dev.upload(&values.iter().map(|&x| $ty::from_f32(x as f32)).collect::<Vec<_>>());
            let (a, b, mut out) = (upload(&a)?, upload(&b)?, dev.zeros::<f32>(7 * TILE)?);
            let map = |view, rows| TensorMap::new(view, [rows, 64], [rows, 64], Swizzle::Bytes128);
            include_kernel!($kernel).grid(1).launch(
                &dev,
                &dev.upload(&[map(&a, 64)?, map(&b, 256)?])?,
                &a,
                &b,
                &mut out,
            )?;
            let out = out.to_vec()?;
            for (index, (start, expected)) in [0, 4 * TILE, 5 * TILE].into_iter().zip(&expected).enumerate() {
                let wrong = expected.iter().zip(&out[start..]).position(|(&expected, &sum)| expected as f32 != sum);
                assert_eq!(wrong, None, "product {index} of {}", stringify!($ty));
            }
        };
    }
    check!(f16_warpgroup, f16);
    check!(bf16_warpgroup, bf16);
    Ok(())
}

/// Loads a 16×16 tile that hangs over the edge of `_x`, doubles it in a second warp, and stores it in `_y`.
#[kernel(block = 64, targets(sm_90))]
pub fn doubled_tile(from: &TensorMap<f16, 3>, to: &TensorMap<f16>, _x: &[f16], _y: Scatter<f16>) {
    let (tile, doubled, words) =
        (shared!([f16; 256], align = 128), shared!([f16; 256], align = 128), shared!([u64; 2]));
    let (loaded, written, t) = (Barrier::at(words, 0), Barrier::at(words, 1), gpu::thread_idx().x);
    // SAFETY: both tiles are aligned and of the maps' size, and each step waits for the one before.
    unsafe {
        if t == 0 {
            loaded.init(1);
            written.init(32);
            hopper::fence_async();
        }
        gpu::barrier();
        if t >= 32 {
            loaded.wait(0);
            let fragment = A::from_fn(|row, column| f16::from_f32(2.0 * tile.load(row * 16 + column).to_f32()));
            hopper::store_fragment(doubled, |row, column| row * 16 + column, fragment);
            hopper::fence_async();
            written.arrive();
            hopper::named_barrier_arrive(1, 64);
            return;
        }
        if t == 0 {
            from.prepare();
            to.prepare();
            loaded.arrive_expecting(512);
            from.load(tile.as_ptr(), [1, 10, 16], loaded);
        }
        gpu::warp::sync();
        hopper::named_barrier(1, 64);
        if t == 0 {
            written.wait(0);
            to.store(doubled.as_ptr(), [2, 8]);
            hopper::commit_stores();
            hopper::wait_for_store_sources::<0>();
            hopper::wait_for_stores::<0>();
        }
    }
}

#[test]
fn tensor_copies_fill_and_clip_at_the_edges() -> Result<()> {
    let Some(dev) = hopper() else { return Ok(()) };
    let x = dev.upload(&(0..2 * 20 * 24).map(|i| f16::from_f32(i as f32)).collect::<Vec<_>>())?;
    let mut y = dev.filled(14 * 32, f16::NEG_ONE)?;
    let from = dev.upload(&[TensorMap::new(&x, [2, 20, 24], [1, 16, 16], Swizzle::None)?])?;
    let to = dev.upload(&[TensorMap::new(&y, [14, 32], [16, 16], Swizzle::None)?])?;
    include_kernel!(doubled_tile).grid(1).launch(&dev, &from, &to, &x, &mut y)?;
    for (i, value) in y.to_vec()?.into_iter().enumerate() {
        let expected = match ((i / 32).wrapping_sub(2), (i % 32).wrapping_sub(8)) {
            (row @ 0..10, column @ 0..8) => 2.0 * ((30 + row) * 24 + 16 + column) as f32,
            (0..16, 0..16) => 0.0,
            _ => -1.0,
        };
        assert_eq!(value.to_f32(), expected, "element {i}");
    }
    Ok(())
}

#[test]
fn a_tensor_map_names_what_is_wrong_with_it() -> Result<()> {
    let x = Device::open("cpu")?.zeros::<f32>(6 * 64 + 1)?;
    let (whole, shifted) = (x.slice(..6 * 64)?, x.slice(1..)?);
    for (view, shape, tile, message) in [
        (whole, [6, 60], [4, 4], "does not match"),
        (whole, [6, 64], [300, 4], "from 1 to 256"),
        (shifted, [6, 64], [4, 4], "start on a multiple of 16"),
        (whole, [64, 6], [4, 4], "pad them"),
        (whole, [6, 64], [4, 3], "tile's rows have 12 bytes"),
        (whole, [6, 64], [4, 64], "the swizzle allows 128"),
    ] {
        let error = TensorMap::new(view, shape, tile, Swizzle::Bytes128).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(message), "{error}");
    }
    for (strides, message) in [([32, 2], "must be 1"), ([18, 1], "pad them"), ([0, 1], "repeat")] {
        let error = TensorMap::strided(whole.strided([6, 16], strides)?, [4, 4], Swizzle::None).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(message), "{error}");
    }
    assert_eq!(TensorMap::new(whole, [6, 64], [4, 4], Swizzle::None).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}
