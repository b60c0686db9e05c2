//! Matrix products: the checks, and the choice of a kernel.

mod plain;
mod single;
mod warp;
mod warpgroup;
mod wave;

use crate::check::require;
use crate::method::{FASTEST_FIRST, Method};
use crate::tile::{MOST_ROWS, is_chunked};
use bytemuck::Pod;
use choir_rt::{Backend, DeviceCopy, Error, ErrorKind, Queue, Result, Shaped, ShapedMut, View};
use half::{bf16, f16};

/// The elements that [`matmul`] takes: `f32`, `f16` and `bf16`.
pub trait MatmulElement: sealed::Element {}

/// The matrix product `c = a × b`. Sums are kept in `f32`, and rounded once.
///
/// `f16` and `bf16` use tensor cores where the device has them. `f32` never does, so it keeps all its bits. The fastest
/// kernels need each row of each matrix to start on a multiple of 16 bytes.
///
/// It fails unless the shapes are m×k, k×n and m×n.
///
/// ```
/// # let dev = choir_rt::Device::best()?;
/// let (a, b) = (dev.upload(&[1.0f32, 2.0, 3.0, 4.0])?, dev.upload(&[10.0f32, 1.0])?);
/// let mut c = dev.zeros(2)?;
/// choir_kernels::matmul(&dev, a.shaped(2, 2)?, b.shaped(2, 1)?, c.shaped_mut(2, 1)?)?;
/// assert_eq!(c.to_vec()?, [12.0, 34.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn matmul<T: MatmulElement>(on: impl Queue, a: Shaped<'_, T>, b: Shaped<'_, T>, c: ShapedMut<'_, T>) -> Result<()> {
    // A large tile would be mostly padding.
    let is_thin = c.rows() < 32 || c.columns() < 32;
    matmul_by(if is_thin { &[Method::SmallTiles, Method::Plain] } else { FASTEST_FIRST }, on, a, b, c)
}

/// As [`matmul`], by the first of `methods` that suits the device and the matrices.
pub fn matmul_by<T: MatmulElement>(
    methods: &[Method],
    on: impl Queue,
    a: Shaped<'_, T>,
    b: Shaped<'_, T>,
    c: ShapedMut<'_, T>,
) -> Result<()> {
    let [m, k, b_rows, n, c_rows, c_columns] = [a.rows(), a.columns(), b.rows(), b.columns(), c.rows(), c.columns()];
    require(k == b_rows, "matmul", format_args!("`a` is {m}×{k}, so `b` must have {k} rows, but it is {b_rows}×{n}"))?;
    let reason = format_args!("the product is {m}×{n}, but `c` is {c_rows}×{c_columns}");
    require((m, n) == (c_rows, c_columns), "matmul", reason)?;
    if m == 0 || n == 0 {
        return Ok(());
    }
    let mut product = Product { a: a.view(), b: b.view(), c: c.into_view(), m, n, k };
    for &method in methods {
        if T::launch(method, &on, &mut product)? {
            return Ok(());
        }
    }
    let reason = format_args!("matmul: none of {methods:?} runs on {} for these matrices", on.device().name());
    Err(Error::new(ErrorKind::Unsupported, reason))
}

/// Matrices whose shapes agree, and whose product is not empty.
pub struct Product<'a, T> {
    a: &'a View<T>,
    b: &'a View<T>,
    c: &'a mut View<T>,
    m: usize,
    n: usize,
    k: usize,
}

impl<T> Product<'_, T> {
    /// m, n and k, if they suit the kernels that count in 32 bits.
    fn short_sizes(&self) -> Option<[u32; 3]> {
        let sizes = [self.m, self.n, self.k];
        sizes.iter().all(|size| (1..=MOST_ROWS).contains(size)).then(|| sizes.map(|size| size as u32))
    }

    /// As [`Self::short_sizes`], if every row is whole chunks too.
    fn chunked_sizes(&self) -> Option<[u32; 3]> {
        self.short_sizes()
            .filter(|_| is_chunked(self.a, self.k) && is_chunked(self.b, self.n) && is_chunked(self.c, self.n))
    }

    fn tiles(&self, rows: usize, columns: usize) -> usize {
        self.m.div_ceil(rows) * self.n.div_ceil(columns)
    }
}

mod sealed {
    use super::*;

    pub trait Element: DeviceCopy + Pod {
        fn widen(self) -> f32;
        fn round(sum: f32) -> Self;

        /// Queues the product, or gives `false` if the method does not suit it.
        fn launch(method: Method, on: impl Queue, product: &mut Product<'_, Self>) -> Result<bool>;
    }
}

impl MatmulElement for f32 {}

impl sealed::Element for f32 {
    fn widen(self) -> f32 {
        self
    }

    fn round(sum: f32) -> Self {
        sum
    }

    fn launch(method: Method, on: impl Queue, product: &mut Product<'_, Self>) -> Result<bool> {
        match method {
            Method::Plain => plain::launch(on, product),
            Method::Pipelined => single::launch::<8, 4, 4, 1, 4>(on, product),
            _ => Ok(false),
        }
    }
}

macro_rules! halves {
    ($($half:ty),*) => {$(
        impl MatmulElement for $half {}

        impl sealed::Element for $half {
            fn widen(self) -> f32 {
                self.to_f32()
            }

            fn round(sum: f32) -> Self {
                Self::from_f32(sum)
            }

            fn launch(method: Method, on: impl Queue, product: &mut Product<'_, Self>) -> Result<bool> {
                match method {
                    Method::Plain => plain::launch(on, product),
                    Method::SmallTiles if on.device().backend() == Backend::Hip => wave::launch(on, product),
                    Method::SmallTiles => warp::launch_small(on, product),
                    Method::Pipelined => warp::launch::<Self, 2, 2, 64, 3>(on, product),
                    Method::Warpgroup => warpgroup::launch(on, product),
                }
            }
        }
    )*};
}
halves!(f16, bf16);
