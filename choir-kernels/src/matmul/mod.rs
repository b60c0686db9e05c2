//! Matrix products: what a caller asks for, and its checks.

mod choice;
mod cpu;
mod epilogue;
mod job;
mod operand;
mod plain;
mod plan;
mod quads;
mod repack;
mod side;
mod single;
mod split;
mod thin;
mod warp;
mod warpgroup;
mod wave;

pub use choice::{Choice, Family};
pub use operand::{Factor, Target};
pub use plan::Activation;

use crate::check::require;
use crate::float::Float;
use crate::method::Method;
use choir_rt::{Queue, Result, Shaped, ShapedMut, View};
use half::{bf16, f16};
use job::Job;
use plan::Scaling;

/// The elements that [`matmul`] takes: `f32`, `f16` and `bf16`.
pub trait MatmulElement: Float {}

impl MatmulElement for f32 {}
impl MatmulElement for f16 {}
impl MatmulElement for bf16 {}

/// The matrix product `c = a × b`. It is short for `Matmul::new(a, b).run(on, c)`: see [`Matmul`].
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
    Matmul::new(a, b).run(on, c)
}

/// The general product `c = activation(alpha · a × b + beta · c + bias)`.
///
/// Each matrix is a [`Shaped`], or a [`MemRef`](choir_rt::MemRef) with any strides. One of rank 3 is a batch of matrices,
/// and a side that has only one matrix is shared by the whole batch. Each of `a`, `b`, `c` and the bias is `f32`, `f16`
/// or `bf16`, in any mix. Sums are kept in `f32` and rounded once, and equal calls on one device give equal bits.
///
/// Two sides of the same 16-bit type use tensor cores where the device has them. `f32` never does, so it keeps all its
/// bits. A GPU's fastest kernels need the rows, or else the columns, of each side to be whole and aligned runs of 16 bytes.
///
/// ```
/// use choir_kernels::{Activation, Matmul};
/// # let dev = choir_rt::Device::best()?;
/// // A layer with two inputs and three outputs, whose weights are stored as `[outputs, inputs]`.
/// let weights = dev.upload(&[1.0, 0.0, 0.0, 1.0, -1.0, -1.0].map(half::bf16::from_f32))?;
/// let (x, bias) = (dev.upload(&[2.0f32, 3.0])?, dev.upload(&[0.5f32; 3])?);
/// let mut y = dev.zeros::<f32>(3)?;
/// Matmul::new(x.shaped(1, 2)?, weights.shaped(3, 2)?)
///     .transpose_b()
///     .bias(&bias)
///     .activation(Activation::Relu)
///     .run(&dev, y.shaped_mut(1, 3)?)?;
/// assert_eq!(y.to_vec()?, [2.5, 3.5, 0.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "it does nothing until it is run"]
pub struct Matmul<'a> {
    a: Factor<'a>,
    b: Factor<'a>,
    bias: Option<Factor<'a>>,
    scaling: Scaling,
}

impl<'a> Matmul<'a> {
    /// The plain product `a × b`.
    pub fn new(a: impl Into<Factor<'a>>, b: impl Into<Factor<'a>>) -> Self {
        Self { a: a.into(), b: b.into(), bias: None, scaling: Scaling::NONE }
    }

    /// Takes the transpose of each matrix of `a`. Nothing is copied.
    pub fn transpose_a(self) -> Self {
        Self { a: self.a.transposed(), ..self }
    }

    /// Takes the transpose of each matrix of `b`, as for weights that are stored as `[outputs, inputs]`.
    pub fn transpose_b(self) -> Self {
        Self { b: self.b.transposed(), ..self }
    }

    /// Scales the product. The default is 1. With 0, neither side is read.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { scaling: Scaling { alpha, ..self.scaling }, ..self }
    }

    /// Adds `beta` times what `c` holds. With 0, the default, `c` is not read.
    pub fn beta(self, beta: f32) -> Self {
        Self { scaling: Scaling { beta, ..self.scaling }, ..self }
    }

    /// Adds `bias` to each row of the result. It has an element for each column.
    pub fn bias<T: Float>(self, bias: &'a View<T>) -> Self {
        Self { bias: Some(Factor::row(bias)), ..self }
    }

    /// Applies a function to each element, last of all.
    pub fn activation(self, activation: Activation) -> Self {
        Self { scaling: Scaling { activation, ..self.scaling }, ..self }
    }

    /// Queues the product.
    ///
    /// It fails unless the matrices, once transposed, are m×k, k×n and m×n, the bias has n elements, and each side has
    /// one matrix or as many as `c`. It also fails if the strides of `c` interleave or repeat its elements.
    pub fn run<'c>(self, on: impl Queue, c: impl Into<Target<'c>>) -> Result<()> {
        self.check(c.into())?.map_or(Ok(()), |mut job| choice::launch_best(&on, &mut job))
    }

    /// Gives `None` if there is nothing to compute.
    fn check<'c: 'job, 'job>(self, c: Target<'c>) -> Result<Option<Job<'job>>>
    where
        'a: 'job,
    {
        let (a, b, out) = (self.a.shape, self.b.shape, c.shape);
        let (m, n, k) = (a.rows.size, b.columns.size, a.columns.size);
        let expect = |holds, reason: std::fmt::Arguments<'_>| require(holds, "matmul", reason);
        expect(b.rows.size == k, format_args!("`a` is {a}, so `b` must have {k} rows, but it is {b}"))?;
        expect((out.rows.size, out.columns.size) == (m, n), format_args!("the product is {m}×{n}, but `c` is {out}"))?;
        for (name, side) in [("a", a), ("b", b)] {
            let reason =
                format_args!("`{name}` is {side} and `c` is {out}, but a side has one matrix or as many as `c`");
            expect([1, out.batches.size].contains(&side.batches.size), reason)?;
        }
        let biases = self.bias.map_or(n, |bias| bias.shape.columns.size);
        expect(biases == n, format_args!("`c` is {out}, so the bias must have {n} elements, but it has {biases}"))?;
        if out.reach() == 0 {
            return Ok(None);
        }
        let strides = out.axes().map(|axis| axis.stride);
        let reason = format_args!("`c` is {out}, and its elements could overlap with the strides {strides:?}");
        expect(out.is_nested(), reason)?;
        Job::new(self.a, self.b, self.bias, c, self.scaling).map(Some)
    }
}

/// As [`matmul`], by the first of `methods` that suits the device and the matrices.
pub fn matmul_by<T: MatmulElement>(
    methods: &[Method],
    on: impl Queue,
    a: Shaped<'_, T>,
    b: Shaped<'_, T>,
    c: ShapedMut<'_, T>,
) -> Result<()> {
    run_by(methods, Matmul::new(a, b), on, c)
}

/// As [`Matmul::run`], by the first of `methods` that suits the device and the matrices.
pub fn run_by<'c>(methods: &[Method], product: Matmul<'_>, on: impl Queue, c: impl Into<Target<'c>>) -> Result<()> {
    product.check(c.into())?.map_or(Ok(()), |mut job| choice::launch_by(methods, &on, &mut job))
}

/// As [`Matmul::run`], in one way. It gives `false` if that does not suit the device and the matrices.
pub fn run_as<'c>(choice: Choice, product: Matmul<'_>, on: impl Queue, c: impl Into<Target<'c>>) -> Result<bool> {
    product.check(c.into())?.map_or(Ok(true), |mut job| choice.launch(&on, &mut job))
}
