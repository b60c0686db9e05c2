//! Flash attention. This file has its simplest form, on dense heads.

mod append;
mod cached;
mod choice;
mod cpu;
mod floats;
mod heads;
mod plain;
mod problem;
mod results;
mod softmax;
mod task;
mod warp;
mod warpgroup;
mod wave;

pub use append::append;
pub use cached::{CachedAttention, attend_by};

use crate::check::require;
use crate::method::{FASTEST_FIRST, Method};
use crate::tile::MOST_ROWS;
use choir_rt::{Queue, Result, View};
use half::bf16;

/// The shape of an [`attention`], and which keys each query sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attention {
    heads: usize,
    queries: usize,
    keys: usize,
    head_size: usize,
    causal: bool,
}

impl Attention {
    /// `heads` independent heads, counted over the whole batch. Each has `queries` queries that see all its `keys`
    /// keys. `head_size` is 256 at most.
    pub const fn new(heads: usize, queries: usize, keys: usize, head_size: usize) -> Self {
        Self { heads, queries, keys, head_size, causal: false }
    }

    /// Whether to hide later keys. The queries are then the last of the sequence: query `i` sees the keys up to
    /// `i + keys - queries`.
    #[must_use]
    pub const fn causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }
}

/// `out = softmax(q × kᵀ / √head_size) × v` for each head, without ever storing the scores.
///
/// `q` and `out` are laid out as `[heads, queries, head_size]`, and `k` and `v` as `[heads, keys, head_size]`. The
/// fastest kernels need each to start on a multiple of 16 bytes. [`CachedAttention`] has other types and layouts.
///
/// It fails if a length does not match the shape, or if some query would see no key.
///
/// ```
/// # use choir_kernels::{Attention, attention};
/// # use half::bf16;
/// # let dev = choir_rt::Device::best()?;
/// let x = dev.filled(2 * 10 * 64, bf16::ONE)?;
/// let mut out = dev.zeros(x.len())?;
/// attention(&dev, Attention::new(2, 10, 10, 64).causal(true), &x, &x, &x, &mut out)?;
/// assert_eq!(out.to_vec()?, x.to_vec()?);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn attention(
    on: impl Queue,
    shape: Attention,
    q: &View<bf16>,
    k: &View<bf16>,
    v: &View<bf16>,
    out: &mut View<bf16>,
) -> Result<()> {
    attention_by(FASTEST_FIRST, on, shape, [q, k, v], out)
}

/// As [`attention`], by the first of `methods` that suits the device and the views.
pub fn attention_by(
    methods: &[Method],
    on: impl Queue,
    shape: Attention,
    [q, k, v]: [&View<bf16>; 3],
    out: &mut View<bf16>,
) -> Result<()> {
    check(shape, [q.len(), k.len(), v.len(), out.len()])?;
    if out.is_empty() {
        return Ok(());
    }
    let Attention { heads, queries, keys, head_size, causal } = shape;
    // Each head is a sequence of its own.
    let (own, cache) = ([heads, queries, 1, head_size], [heads, keys, 1, head_size]);
    let attention = CachedAttention::new(q.memref(own)?, k.memref(cache)?, v.memref(cache)?).causal(causal);
    attend_by(methods, None, attention, on, out.memref_mut(own)?)
}

fn check(shape: Attention, lens: [usize; 4]) -> Result<()> {
    let Attention { heads, queries, keys, head_size, causal } = shape;
    let needs = |holds, reason: std::fmt::Arguments<'_>| require(holds, "attention", reason);
    for ((name, rows), len) in [("q", queries), ("k", keys), ("v", keys), ("out", queries)].into_iter().zip(lens) {
        let expected = heads.checked_mul(rows).and_then(|rows| rows.checked_mul(head_size));
        let reason = format_args!("`{name}` has {len} elements, but its shape is {heads}×{rows}×{head_size}");
        needs(expected == Some(len), reason)?;
    }
    let is_short = [heads, queries, keys].iter().all(|&size| size <= MOST_ROWS);
    needs(is_short, format_args!("there can be 2^30 heads, queries and keys at most"))?;
    let fewest_keys = if causal { queries } else { queries.min(1) };
    needs(keys >= fewest_keys, format_args!("with {queries} queries and {keys} keys, the first query would see no key"))
}
