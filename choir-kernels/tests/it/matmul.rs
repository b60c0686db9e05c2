//! Matrix products, by each family of kernels that the device has.

use crate::matrices::{Placed, is_large_gpu, product_methods, wgmma_methods};
use crate::{device, random};
use bytemuck::Pod;
use choir_kernels::tuning::{Method, matmul_by};
use choir_kernels::{MatmulElement, matmul};
use choir_rt::{Device, DeviceCopy, ErrorKind};
use half::{bf16, f16};

trait Number: MatmulElement + DeviceCopy + Pod + Into<f64> {
    /// The greatest relative error of one rounding.
    const ROUNDING: f64;
    fn of(value: f32) -> Self;
}

macro_rules! numbers {
    ($($ty:ty, $of:expr;)*) => {$(
        impl Number for $ty {
            const ROUNDING: f64 = 1.0 / (1u64 << <$ty>::MANTISSA_DIGITS) as f64;
            fn of(value: f32) -> Self {
                $of(value)
            }
        }
    )*};
}
numbers! { f32, f32::from; f16, f16::from_f32; bf16, bf16::from_f32; }

/// Multiplies random matrices that start `offset` elements into their buffers, by `method` or else as `matmul` does.
fn check<T: Number>(dev: &Device, method: Option<Method>, [m, n, k]: [usize; 3], offset: usize) {
    let [a, b] =
        [(m * k, 1), (k * n, 2)].map(|(len, seed)| random(len, seed).into_iter().map(T::of).collect::<Vec<T>>());
    let nan = T::of(f32::NAN);
    let [a_there, b_there, mut c] = [&a, &b, &vec![nan; m * n]].map(|values| Placed::new(dev, values, offset, nan));
    let (left, right) = (a_there.view().shaped(m, k).unwrap(), b_there.view().shaped(k, n).unwrap());
    let product = c.view_mut().shaped_mut(m, n).unwrap();
    match method {
        Some(method) => matmul_by(&[method], dev, left, right, product).unwrap(),
        None => matmul(dev, left, right, product).unwrap(),
    }

    let case = format!("{m}×{n}×{k} of {} at {offset} by {method:?}", std::any::type_name::<T>());
    let [a, b, c] = [a, b, c.read()].map(|values| values.into_iter().map(T::into).collect::<Vec<f64>>());
    assert!(c.iter().all(|value| value.is_finite()), "{case}: an element was not written");
    // A stride that shares no factor with the sizes meets every place in a tile.
    let stride = [1, 7, 53, 331, 1009].into_iter().find(|stride| m * n * k / stride < 10_000_000).unwrap();
    for index in (0..m * n).step_by(stride) {
        let (row, column) = (index / n, index % n);
        let exact: f64 = (0..k).map(|step| a[row * k + step] * b[step * n + column]).sum();
        let allowed = T::ROUNDING * exact.abs() + 2e-7 * k as f64;
        assert!((c[index] - exact).abs() <= allowed, "{case}: [{row}, {column}] is {}, not {exact}", c[index]);
    }
}

/// Sizes whose rows are whole chunks, with tails in each dimension and more of k than the stages hold.
fn check_tiled<T: Number>(dev: &Device, method: Method) {
    let large = [[128, 256, 64], [1024, 1024, 1024], [2500, 3000, 328], [5000, 2056, 8]];
    for sizes in
        [[1, 8, 8], [33, 24, 328], [130, 264, 24]].into_iter().chain(large.into_iter().filter(|_| is_large_gpu(dev)))
    {
        check::<T>(dev, Some(method), sizes, 8);
    }
}

#[test]
fn any_size_and_alignment() {
    let dev = device();
    for (sizes, offset) in
        [([0, 3, 2], 0), ([3, 0, 2], 0), ([3, 8, 0], 0), ([1, 1, 1], 0), ([67, 65, 35], 0), ([32, 32, 8], 1)]
    {
        check::<f32>(&dev, None, sizes, offset);
        check::<f16>(&dev, None, sizes, offset);
        check::<bf16>(&dev, None, sizes, offset);
    }
}

#[test]
fn each_method() {
    let dev = device();
    for method in product_methods(&dev) {
        if method != Method::SmallTiles {
            check_tiled::<f32>(&dev, method);
        }
        check_tiled::<bf16>(&dev, method);
        check::<f16>(&dev, Some(method), [70, 72, 40], 0);
    }
}

#[test]
fn by_wgmma() {
    let dev = device();
    if let Some(method) = wgmma_methods(&dev) {
        check_tiled::<bf16>(&dev, method);
        check_tiled::<f16>(&dev, method);
        // In the emulator each block has several tiles, and goes round its ring of stages. The last pair lacks a tile.
        check::<bf16>(&dev, Some(method), [600, 264, 200], 0);
    }
}

#[test]
fn shapes_that_disagree_are_errors() {
    let dev = device();
    let (a, mut c) = (dev.zeros::<f32>(6).unwrap(), dev.zeros::<f32>(4).unwrap());
    let (wide, tall) = (a.shaped(2, 3).unwrap(), a.shaped(3, 2).unwrap());
    let error = matmul(&dev, wide, wide, c.shaped_mut(2, 2).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_eq!(error.to_string(), "matmul: `a` is 2×3, so `b` must have 3 rows, but it is 2×3");
    let error = matmul(&dev, wide, tall, c.shaped_mut(4, 1).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "matmul: the product is 2×2, but `c` is 4×1");
}
