//! Drawing a token from each row of logits.

mod draw;

use crate::check::require;
use crate::float::{Float, with_float};
use crate::ranking::{Contender, best_alone, best_of_member};
use crate::team::Team;
use crate::top_k::top_k;
use crate::worker::is_cpu;
use choir_rt::gpu::{block, warp};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Shaped};
use core::array::from_fn;
use core::ops::Range;
use draw::{Job, PARTS, Reader, Scales, draw};
use half::{bf16, f16};

/// A GPU gives each row one block. A larger one would leave a thread too few registers.
const THREADS: usize = 512;
/// The loads that one of its threads starts before it uses the first.
const BATCH: usize = 8;
/// The CPU adds this many weights at a time.
const PIECE: usize = 1 << 16;

/// How [`sample`] chooses. The default draws from the softmax of the logits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// What the logits are divided by. Zero takes the first of the greatest.
    pub temperature: f32,
    /// Keeps only this many of the likeliest tokens, as [`top_k`] orders them. It is at least 1.
    pub top_k: Option<usize>,
    /// Of those, keeps the fewest of the likeliest that have this share of their probability. It is from 0 to 1.
    pub top_p: f32,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self { temperature: 0.0, top_k: None, top_p: 1.0 };
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 1.0, ..Self::GREEDY }
    }
}

/// Draws a column of each row of `logits`, and writes it to that row's element of `tokens`.
///
/// `states` has a random state for each row. Any number is a good seed, and each call moves it on, so each replay of a
/// graph draws anew. A row's token depends only on its logits, its state and `sampling`, and is the same on every
/// device: the probabilities are rounded to multiples of 2⁻³⁰ of the greatest, and added exactly.
///
/// Negative infinity and NaNs are never drawn, and positive infinities share all the probability. A row with nothing to
/// draw is a [panic](choir_rt::ErrorKind::Panic) that names it, so reading `tokens` fails. A row has at least one
/// element, and fewer than 2³².
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// use choir_kernels::{Sampling, sample};
///
/// let (logits, mut state, mut token) = (dev.upload(&[0.0f32, 2.0, 1.9])?, dev.upload(&[42])?, dev.zeros(1)?);
/// let sampling = Sampling { temperature: 0.8, top_k: Some(2), ..Sampling::default() };
/// sample(&dev, logits.shaped(1, 3)?, sampling, &mut state, &mut token)?;
/// assert_ne!(token.to_vec()?, [0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn sample<T: Float>(
    on: impl Queue,
    logits: Shaped<'_, T>,
    sampling: Sampling,
    states: &mut View<u64>,
    tokens: &mut View<u32>,
) -> Result<()> {
    let shape @ (rows, columns) = (logits.rows(), logits.columns());
    let Sampling { temperature, top_k: k, top_p } = sampling;
    let require = |holds, reason: core::fmt::Arguments<'_>| require(holds, "sample", reason);
    for (name, count) in [("states", states.len()), ("tokens", tokens.len())] {
        require(count == rows, format_args!("logits of {shape:?} need {rows} {name}, but there are {count}"))?;
    }
    let has_columns = u32::try_from(columns).is_ok_and(|columns| columns > 0);
    require(has_columns || rows == 0, format_args!("a row must have 1 to 2^32 - 1 logits, but has {columns}"))?;
    let is_temperature = temperature >= 0.0 && temperature.is_finite();
    require(is_temperature, format_args!("the temperature must be finite and not negative, but is {temperature}"))?;
    require(k != Some(0), format_args!("top_k must be at least 1; `None` keeps every token"))?;
    require((0.0..=1.0).contains(&top_p), format_args!("top_p must be from 0 to 1, but is {top_p}"))?;

    let mut launch = |logits: Shaped<'_, T>, names: &View<u32>| {
        let job = Job::new(logits.columns(), temperature, top_p);
        with_float!(T as E => if is_cpu(&on) {
            include_kernel!(sample_alone::<E>).grid(rows).launch(&on, job, logits.view().cast()?, names, states, tokens)
        } else {
            include_kernel!(sample::<E>).grid(rows).launch(&on, job, logits.view().cast()?, names, states, tokens)
        })
    };
    let Some(k) = k.filter(|&k| k < columns && temperature > 0.0) else {
        return launch(logits, &on.zeros(0)?);
    };
    let (mut values, mut indices) = (on.zeros(rows * k)?, on.zeros(rows * k)?);
    top_k(&on, logits, values.shaped_mut(rows, k)?, indices.shaped_mut(rows, k)?)?;
    launch(values.shaped(rows, k)?, &indices)
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn sample_alone<T: Float>(job: Job, logits: &[T], names: &[u32], states: Scatter<u64>, tokens: Scatter<u32>) {
    draw(Alone, job, logits, names, states, tokens);
}

/// Without `min_blocks`, `ptxas` spills to fit a second block.
#[kernel(block = THREADS, min_blocks = 1, targets(nvidia, amd), instances(<f32>, <f16>, <bf16>))]
fn sample<T: Float>(job: Job, logits: &[T], names: &[u32], states: Scatter<u64>, tokens: Scatter<u32>) {
    draw(Block, job, logits, names, states, tokens);
}

/// One thread of the CPU.
struct Alone;

impl Reader for Alone {
    fn best<T: Float>(&self, row: &[T]) -> Contender {
        best_alone(row)
    }

    fn weigh<T: Float>(&self, row: &[T], scales: Scales, part: impl Fn(usize) -> Range<usize>, masses: Shared<u64>) {
        for index in 0..PARTS {
            let mut mass = 0;
            // Halves of weights add up in 32 bits, which fill twice as many lanes.
            for (logits, start) in row[part(index)].chunks(PIECE).zip(part(index).step_by(PIECE)) {
                let weights = (0..logits.len()).map(|at| scales.weight(logits[at].widen(), start + at));
                let (high, low) = weights.fold((0, 0), |(high, low), it| (high + (it >> 16), low + (it & 0xffff)));
                mass += (u64::from(high) << 16) + u64::from(low);
            }
            masses.store(index, mass);
        }
    }
}

/// A block of a GPU, whose warps take whole parts.
struct Block;

impl Reader for Block {
    fn best<T: Float>(&self, row: &[T]) -> Contender {
        block::max(best_of_member(Team { index: gpu::block_idx().x, rank: gpu::thread_idx().x, size: THREADS }, row))
    }

    fn weigh<T: Float>(&self, row: &[T], scales: Scales, part: impl Fn(usize) -> Range<usize>, masses: Shared<u64>) {
        gpu::barrier();
        for index in (warp::id()..PARTS).step_by(THREADS / warp::size()) {
            let Range { start, end } = part(index);
            let mut mass = 0;
            for first in (start + warp::lane()..end).step_by(BATCH * warp::size()) {
                let places: [usize; BATCH] = from_fn(|step| first + step * warp::size());
                let logits = places.map(|at| if at < end { row[at].widen() } else { f32::NEG_INFINITY });
                mass += (0..BATCH).map(|step| u64::from(scales.weight(logits[step], places[step]))).sum::<u64>();
            }
            let mass = warp::sum(mass);
            if warp::lane() == 0 {
                masses.store(index, mass);
            }
        }
        gpu::barrier();
    }
}
