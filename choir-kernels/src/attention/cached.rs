//! Attention on a key-value cache: its options, and their checks.

use super::choice;
use super::heads::Heads;
use super::problem::{MOST_COLUMNS, Problem, UNLIMITED};
use super::task::{Splits, Task};
use crate::check::{no_overlap, require};
use crate::float::Float;
use crate::method::{FASTEST_FIRST, Method};
use choir_rt::{MemRef, MemRefMut, Queue, Result, View};
use std::fmt::Arguments;

const FUNCTION: &str = "attention";

/// `out = softmax(scale × q × kᵀ) × v` for each head, on a cache of keys and values that need not be full.
///
/// Every array is `[sequences, tokens, heads, head_size]`, which is the order that a linear layer and
/// [`rope`](crate::rope) leave. The strides of the first three axes are free, so queries can stay in a fused
/// projection's result, and a cache that keeps each head's keys together needs only [`MemRef::swap_axes`]. A head has
/// up to 256 elements.
///
/// The cache may have fewer heads than the queries: each then serves a group of neighbouring heads. Its type `C` may
/// differ from theirs. Many queries take tensor cores if both are `f16` or both `bf16`, and on NVIDIA if each head is
/// aligned to 16 bytes too. A few queries against a long cache are split over blocks.
///
/// ```
/// # use choir_kernels::{CachedAttention, append};
/// # let dev = choir_rt::Device::best()?;
/// // One sequence, with room for 100 tokens. Four heads of queries share two of the cache.
/// let (step, cache) = ([1, 1, 4, 32], [1, 100, 2, 32]);
/// let (mut keys, mut values) = (dev.filled(6400, f32::NAN)?, dev.filled(6400, f32::NAN)?);
/// let (q, new, mut out) = (dev.filled(128, 1.0f32)?, dev.filled(64, 2.0f32)?, dev.zeros(128)?);
/// let (positions, lengths) = (dev.upload(&[0])?, dev.upload(&[1])?);
///
/// append(&dev, &positions, new.memref([1, 1, 2, 32])?, keys.memref_mut(cache)?)?;
/// append(&dev, &positions, new.memref([1, 1, 2, 32])?, values.memref_mut(cache)?)?;
/// CachedAttention::new(q.memref(step)?, keys.memref(cache)?, values.memref(cache)?)
///     .lengths(&lengths)
///     .causal(true)
///     .run(&dev, out.memref_mut(step)?)?;
/// assert!(out.to_vec()?.iter().all(|value| (value - 2.0).abs() < 1e-5));
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing happens until `run`"]
pub struct CachedAttention<'a, T, C> {
    q: MemRef<'a, T, 4>,
    k: MemRef<'a, C, 4>,
    v: MemRef<'a, C, 4>,
    lengths: Option<&'a View<u32>>,
    scale: Option<f32>,
    window: Option<usize>,
    causal: bool,
}

impl<'a, T: Float, C: Float> CachedAttention<'a, T, C> {
    /// Every query sees all the keys of its sequence, and the scale is `1 / √head_size`.
    pub fn new(queries: MemRef<'a, T, 4>, keys: MemRef<'a, C, 4>, values: MemRef<'a, C, 4>) -> Self {
        Self { q: queries, k: keys, v: values, lengths: None, scale: None, window: None, causal: false }
    }

    /// How many tokens of each sequence are in the cache, counting those of the queries. The rest is never read.
    ///
    /// The device reads the lengths, so one graph serves every step. A length past the capacity is reported as a panic
    /// of the kernel. A query that sees no key, as in a sequence of length 0, gives zeros.
    pub fn lengths(self, lengths: &'a View<u32>) -> Self {
        Self { lengths: Some(lengths), ..self }
    }

    /// Whether to hide the keys after a query's own position. The queries are the last tokens of their sequence, so
    /// query `i` is at `length - queries + i`.
    pub fn causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// Hides the keys that are `window` or more positions from a query's own. A causal query then sees `window` keys,
    /// with its own.
    pub fn window(self, window: impl Into<Option<usize>>) -> Self {
        Self { window: window.into(), ..self }
    }

    /// What the scores are multiplied by. It must be positive.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Queues the work. `out` has the shape of the queries.
    ///
    /// It fails if the shapes do not fit each other, or if a query would see no key even in a full cache.
    pub fn run(self, on: impl Queue, out: MemRefMut<'_, T, 4>) -> Result<()> {
        attend_by(FASTEST_FIRST, None, self, on, out)
    }

    fn check_shapes(&self, out: &MemRefMut<'_, T, 4>) -> Result<(Heads, Heads)> {
        let needs = |holds, reason: Arguments<'_>| require(holds, FUNCTION, reason);
        let [q, k, v] = [self.q.shape(), self.k.shape(), self.v.shape()];
        needs(k == v, format_args!("the keys are {k:?}, but the values are {v:?}"))?;
        needs(q == out.shape(), format_args!("the queries are {q:?}, but the output is {:?}", out.shape()))?;
        no_overlap(FUNCTION, "the output", out)?;

        let queries = Heads::new(FUNCTION, "queries", q, self.q.strides())?;
        let cache = Heads::new(FUNCTION, "keys", k, self.k.strides())?;
        let fits = |holds, rule: &str| needs(holds, format_args!("the queries are {q:?} and the keys {k:?}: {rule}"));
        fits(queries.sequences == cache.sequences, "they need the same number of sequences")?;
        fits(queries.head_size == cache.head_size, "their heads need the same size")?;
        fits(queries.heads.is_multiple_of(cache.heads), "the keys' heads must divide the queries' into groups")?;
        let fewest_keys = if self.causal { queries.tokens } else { queries.tokens.min(1) };
        fits(cache.tokens >= fewest_keys, "the first query would see no key")?;

        let Heads { sequences, head_size, .. } = queries;
        let reason = format_args!("the head size is {head_size}, and must be from 1 to {MOST_COLUMNS}");
        needs((1..=MOST_COLUMNS).contains(&head_size), reason)?;
        let count = self.lengths.map_or(sequences, View::len);
        needs(count == sequences, format_args!("there are {count} lengths for {sequences} sequences"))?;
        Ok((queries, cache))
    }

    fn problem(&self, out: &MemRefMut<'_, T, 4>) -> Result<Problem> {
        let (queries, cache) = self.check_shapes(out)?;
        let scale = self.scale.unwrap_or((queries.head_size as f32).sqrt().recip());
        let binary_scale = scale * core::f32::consts::LOG2_E;
        let reason = format_args!("the scale is {scale}, and must be positive and finite");
        require(binary_scale > 0.0 && binary_scale.is_finite(), FUNCTION, reason)?;
        require(self.window != Some(0), FUNCTION, format_args!("the window is 0, so no query would see a key"))?;
        let reach = self.window.map_or(UNLIMITED, |window| (window - 1).min(UNLIMITED as usize) as u32);
        Ok(Problem {
            q: queries.strides,
            k: cache.strides,
            v: Heads::new(FUNCTION, "values", self.v.shape(), self.v.strides())?.strides,
            out: Heads::new(FUNCTION, "out", out.shape(), out.strides())?.strides,
            kind: T::KIND,
            cache_kind: C::KIND,
            sequences: queries.sequences as u32,
            queries: queries.tokens as u32,
            capacity: cache.tokens as u32,
            cache_heads: cache.heads as u32,
            group: (queries.heads / cache.heads.max(1)) as u32,
            head_size: queries.head_size as u32,
            before: reach,
            after: if self.causal { 0 } else { reach },
            scale: binary_scale,
            splits: 1,
        })
    }
}

/// As [`CachedAttention::run`], by the first of `methods` that suits, and with a row's keys in `splits` parts.
pub fn attend_by<T: Float, C: Float>(
    methods: &[Method],
    splits: Option<usize>,
    attention: CachedAttention<'_, T, C>,
    on: impl Queue,
    out: MemRefMut<'_, T, 4>,
) -> Result<()> {
    let problem = attention.problem(&out)?;
    if out.shape().contains(&0) {
        return Ok(());
    }
    let mut task = Task {
        problem,
        q: attention.q.view().cast()?,
        k: attention.k.view().cast()?,
        v: attention.v.view().cast()?,
        out: out.into_view().cast_mut()?,
        lengths: attention.lengths,
        splits: Splits::Exactly(1),
    };
    choice::run(methods, splits, on, &mut task)
}
