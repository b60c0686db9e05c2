//! RMSNorm and layer normalisation, which differ in whether a row's mean is taken away.
//!
//! The mean is found as a distance from the row's first element, and the variance in a pass of its own. So a large
//! mean costs no accuracy, and a constant row has no variance.

use crate::check::require;
use crate::float::{Element, Float, Kind, Matched, Pack, with_float, with_kind};
use crate::row::{self, Rows, cpu::Piece};
use crate::team::{Division, THREADS, Team};
use crate::worker::is_cpu;
use bytemuck::cast_slice;
use choir_rt::gpu::fast;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Shaped, ShapedMut};
use half::{bf16, f16};

/// `output = input * weights / sqrt(mean(input²) + epsilon)` in each row.
///
/// There is a weight for each column, and `output` has the shape of `input`. A row with a NaN gives NaNs.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (row, weights, mut output) = (dev.upload(&[2.0f32, -2.0])?, dev.upload(&[1.0, 3.0])?, dev.zeros(2)?);
/// choir_kernels::rms_norm(&dev, row.shaped(1, 2)?, &weights, 1e-6, output.shaped_mut(1, 2)?)?;
/// assert!((output.to_vec()?[1] + 3.0).abs() < 1e-3);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn rms_norm<T: Float>(
    on: impl Queue,
    input: Shaped<'_, T>,
    weights: &View<T>,
    epsilon: f32,
    output: ShapedMut<'_, T>,
) -> Result<()> {
    Norm::rms("rms_norm", weights, epsilon).launch(on, Rows::apart("rms_norm", input, output)?)
}

/// [`rms_norm`] with weights of any float type, such as `bf16` weights on `f32` rows.
pub fn rms_norm_mixed<T: Float, W: Float>(
    on: impl Queue,
    input: Shaped<'_, T>,
    weights: &View<W>,
    epsilon: f32,
    output: ShapedMut<'_, T>,
) -> Result<()> {
    Norm::rms("rms_norm_mixed", weights, epsilon).launch(on, Rows::apart("rms_norm_mixed", input, output)?)
}

/// Replaces each row by its [`rms_norm`], with weights of any float type.
pub fn rms_norm_in_place<T: Float, W: Float>(
    on: impl Queue,
    rows: ShapedMut<'_, T>,
    weights: &View<W>,
    epsilon: f32,
) -> Result<()> {
    Norm::rms("rms_norm_in_place", weights, epsilon).launch(on, Rows::in_place(rows)?)
}

/// `output = (input - mean) / sqrt(variance + epsilon) * weights + bias` in each row.
///
/// The variance is the mean of the squared distances from the mean. There is a weight and a bias for each column, of
/// any float type, and `output` has the shape of `input`. A row with a NaN or an infinity gives NaNs.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (row, mut output) = (dev.upload(&[1.0f32, 5.0])?, dev.zeros(2)?);
/// let (weights, bias) = (dev.upload(&[1.0f32, 3.0])?, dev.upload(&[0.0, 10.0])?);
/// choir_kernels::layer_norm(&dev, row.shaped(1, 2)?, &weights, Some(&bias), 1e-6, output.shaped_mut(1, 2)?)?;
/// assert!((output.to_vec()?[1] - 13.0).abs() < 1e-3);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn layer_norm<T: Float, W: Float>(
    on: impl Queue,
    input: Shaped<'_, T>,
    weights: &View<W>,
    bias: Option<&View<W>>,
    epsilon: f32,
    output: ShapedMut<'_, T>,
) -> Result<()> {
    let function = "layer_norm";
    Norm { function, weights, bias, epsilon, is_centred: true }.launch(on, Rows::apart(function, input, output)?)
}

/// Replaces each row by its [`layer_norm`].
pub fn layer_norm_in_place<T: Float, W: Float>(
    on: impl Queue,
    rows: ShapedMut<'_, T>,
    weights: &View<W>,
    bias: Option<&View<W>>,
    epsilon: f32,
) -> Result<()> {
    Norm { function: "layer_norm_in_place", weights, bias, epsilon, is_centred: true }.launch(on, Rows::in_place(rows)?)
}

struct Norm<'a, W> {
    function: &'a str,
    weights: &'a View<W>,
    bias: Option<&'a View<W>>,
    epsilon: f32,
    is_centred: bool,
}

/// A kernel's numbers. Its weights and its bias are the bits of elements of `kind`, and the bias may be empty.
#[derive(Clone, Copy, DeviceCopy)]
struct Job {
    columns: usize,
    kind: Kind,
    epsilon: f32,
    is_centred: bool,
}

impl<'a, W: Float> Norm<'a, W> {
    fn rms(function: &'a str, weights: &'a View<W>, epsilon: f32) -> Self {
        Self { function, weights, bias: None, epsilon, is_centred: false }
    }

    fn launch<T: Float>(self, on: impl Queue, rows: Rows<'_, T>) -> Result<()> {
        let Self { function, weights, bias, epsilon, is_centred } = self;
        let columns = rows.columns;
        for (name, count) in [("weights", weights.len()), ("biases", bias.map_or(columns, View::len))] {
            require(count == columns, function, format_args!("there are {count} {name} for {columns} columns"))?;
        }
        let job = Job { columns, kind: W::KIND, epsilon, is_centred };
        let bias = bias.map_or(weights.slice(..0), Ok)?.cast()?;
        let weights = weights.cast()?;
        with_float!(T as E => if is_cpu(&on) {
            let kernel = include_kernel!(normalise_runs::<E>).grid(rows.runs());
            kernel.launch(on, rows.count(), job, rows.input.cast()?, weights, bias, rows.output.cast_mut()?)
        } else {
            let Division { blocks, log_size } = rows.teams();
            let (input, output) = (rows.input.cast()?, rows.output.cast_mut()?);
            if is_centred {
                include_kernel!(normalise::<E, true>).grid(blocks).launch(on, log_size, job, input, weights, bias, output)
            } else {
                include_kernel!(normalise::<E, false>).grid(blocks).launch(on, log_size, job, input, weights, bias, output)
            }
        })
    }
}

/// What takes an element to its normal form.
#[derive(Clone, Copy, Default)]
struct Moments {
    origin: f32,
    /// The mean's distance from the origin.
    mean: f32,
    scale: f32,
}

impl Moments {
    fn centre(self, x: f32) -> f32 {
        x - self.origin - self.mean
    }
}

/// RMSNorm has instances of its own, which need far fewer registers.
#[kernel(
    block = THREADS,
    // Left to itself, `ptxas` spills before sm_90.
    min_blocks = 2,
    targets(nvidia, amd),
    instances(<f32, false>, <f16, false>, <bf16, false>, <f32, true>, <f16, true>, <bf16, true>)
)]
fn normalise<T: Float, const IS_CENTRED: bool>(
    log_size: u32,
    job: Job,
    input: &[T],
    weights: &[u16],
    bias: &[u16],
    output: Scatter<T>,
) {
    let job = Job { is_centred: IS_CENTRED, ..job };
    let Some(team) = Team::join(log_size) else { return };
    let suits = |start| T::Wide::suits(start, job.columns);
    if suits(input.as_ptr()) & suits(output.as_ptr()) & suits(weights.as_ptr().cast()) & suits(bias.as_ptr().cast()) {
        normalise_row::<T::Wide>(team, job, row::gpu::Row::new(team, job.columns, input, output), weights, bias);
    } else {
        normalise_row::<[T; 1]>(team, job, row::gpu::Row::new(team, job.columns, input, output), weights, bias);
    }
}

fn normalise_row<P: Matched>(team: Team, job: Job, mut row: row::gpu::Row<'_, P>, weights: &[u16], bias: &[u16]) {
    let add = |a, b| a + b;
    let mut moments = Moments { origin: if job.is_centred { row.first() } else { 0.0 }, ..Moments::default() };
    let mut total = 0.0;
    row.read(moments.origin, |batch| {
        let term = |x: f32| if job.is_centred { x - moments.origin } else { x * x };
        let [a, b, c, d] = batch.map(|pack| pack.fold(term, add));
        total += (a + b) + (c + d);
    });
    if job.is_centred {
        moments.mean = team.reduce(total, |a, b| a + b) / job.columns as f32;
        total = 0.0;
        row.read_again(|pack, _| total += pack.fold(|x| moments.centre(x) * moments.centre(x), add));
    }
    moments.scale = fast::rsqrt(fast::div(team.reduce(total, |a, b| a + b), job.columns as f32) + job.epsilon);
    with_kind!(job.kind, W => {
        let (weights, bias) = (cast_slice::<_, P::Of<W>>(weights), cast_slice::<_, P::Of<W>>(bias));
        row.rewrite(|pack, index| {
            let weights = weights[index];
            // Adding negative zero changes nothing, not even the sign of a zero.
            let bias = bias.get(index).filter(|_| job.is_centred).copied().unwrap_or(Pack::from_fn(|_| -0.0));
            P::from_fn(|lane| (moments.centre(pack.get(lane)) * moments.scale).mul_add(weights.get(lane), bias.get(lane)))
        });
    });
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn normalise_runs<T: Float>(rows: usize, job: Job, input: &[T], weights: &[u16], bias: &[u16], output: Scatter<T>) {
    row::cpu::for_rows(rows, job.columns, input, output, |row| {
        let mut moments = Moments::default();
        if job.is_centred {
            moments.origin = row.first();
            let total = |columns| row.load(columns, moments.origin).sum(|x| x - moments.origin);
            moments.mean = row.pieces().map(total).sum::<f32>() / job.columns as f32;
        }
        let mut squares = 0.0;
        for columns in row.pieces() {
            let len = columns.len();
            let piece = if job.is_centred && row.is_short() { Piece::held(len) } else { row.load(columns, 0.0) };
            if job.is_centred {
                piece.update(|x| moments.centre(x));
                piece.pad(len, 0.0);
            }
            squares += piece.sum(|x| x * x);
        }
        moments.scale = 1.0 / (squares / job.columns as f32 + job.epsilon).sqrt();
        for columns in row.pieces().rev() {
            let piece = if row.is_short() { Piece::held(columns.len()) } else { row.load(columns.clone(), 0.0) };
            if job.is_centred && !row.is_short() {
                piece.update(|x| moments.centre(x));
            }
            with_kind!(job.kind, W => {
                let weights = &cast_slice::<_, W>(weights)[columns.clone()];
                let weighted = |x: f32, index: usize| x * moments.scale * weights[index].widen();
                match cast_slice::<_, W>(bias).get(columns.clone()) {
                    Some(bias) => row.store(columns, piece, |x, index| weighted(x, index) + bias[index].widen()),
                    None => row.store(columns, piece, weighted),
                }
            });
        }
    });
}
