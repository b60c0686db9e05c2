//! Adds tokens to a key-value cache.

use super::floats::{Floats, FloatsMut};
use super::heads::Heads;
use super::problem::Strides;
use crate::check::{no_overlap, require};
use crate::float::{Float, Kind};
use crate::team::{Division, THREADS, Team};
use choir_rt::prelude::*;
use choir_rt::{MemRef, MemRefMut, Queue, Result};

const FUNCTION: &str = "append";

/// Writes new keys or values into a cache for [`CachedAttention`](crate::CachedAttention), and rounds them to its type.
///
/// Both arrays are `[sequences, tokens, heads, head_size]`, with any strides but the last. `positions` has the place of
/// each new token in its own sequence, as [`rope`](crate::rope) takes them. The device reads it, so one graph serves
/// every step. A position past the capacity is reported as a panic of the kernel.
///
/// ```
/// # let dev = choir_rt::Device::best()?;
/// let (key, mut cache) = (dev.upload(&[1.0f32, 2.0])?, dev.zeros::<f32>(6)?);
/// choir_kernels::append(&dev, &dev.upload(&[1])?, key.memref([1, 1, 1, 2])?, cache.memref_mut([1, 3, 1, 2])?)?;
/// assert_eq!(cache.to_vec()?, [0.0, 0.0, 1.0, 2.0, 0.0, 0.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn append<T: Float, C: Float>(
    on: impl Queue,
    positions: &View<u32>,
    new: MemRef<'_, T, 4>,
    cache: MemRefMut<'_, C, 4>,
) -> Result<()> {
    let from = Heads::new(FUNCTION, "new", new.shape(), new.strides())?;
    let to = Heads::new(FUNCTION, "cache", cache.shape(), cache.strides())?;
    let fits = [from.sequences, from.heads, from.head_size] == [to.sequences, to.heads, to.head_size];
    let (shape, whole) = (new.shape(), cache.shape());
    let reason = format_args!("the new tokens are {shape:?} and the cache {whole:?}: only the second size may differ");
    require(fits, FUNCTION, reason)?;
    no_overlap(FUNCTION, "the cache", &cache)?;
    let (count, tokens) = (positions.len(), from.sequences.saturating_mul(from.tokens));
    require(count == tokens, FUNCTION, format_args!("there are {count} positions for {tokens} tokens"))?;
    if shape.contains(&0) {
        return Ok(());
    }
    let Division { blocks, log_size } = Division::of_rows(tokens * from.heads, from.head_size);
    let layout = Layout {
        from: from.strides,
        to: to.strides,
        kind: T::KIND,
        cache_kind: C::KIND,
        tokens: from.tokens,
        heads: from.heads,
        head_size: from.head_size,
        capacity: to.tokens as u32,
    };
    let kernel = include_kernel!(append).grid(blocks);
    kernel.launch(on, log_size, layout, positions, new.view().cast()?, cache.into_view().cast_mut()?)
}

#[derive(Clone, Copy, DeviceCopy)]
struct Layout {
    from: Strides,
    to: Strides,
    kind: Kind,
    cache_kind: Kind,
    /// The new tokens of each sequence.
    tokens: usize,
    heads: usize,
    head_size: usize,
    capacity: u32,
}

/// Each team copies one head.
#[kernel(block = THREADS)]
fn append(log_size: u32, layout: Layout, positions: &[u32], new: &[u16], cache: Scatter<u16>) {
    let Some(team) = Team::join(log_size) else { return };
    let Layout { tokens, heads, capacity, .. } = layout;
    let (index, head) = (team.index / heads, (team.index % heads) as u32);
    let Some(&position) = positions.get(index) else { return };
    assert!(position < capacity, "position {position} is past the end of the cache, which holds {capacity}");
    let (sequence, token) = ((index / tokens) as u32, (index % tokens) as u32);
    let from = layout.from.start(sequence, token, head);
    let to = layout.to.start(sequence, position, head);
    let new = Floats { bits: new, kind: layout.kind };
    let cache = FloatsMut { bits: cache, kind: layout.cache_kind };
    let mut column = team.rank;
    while column < layout.head_size {
        cache.set(to + column, new.get(from + column));
        column += team.size;
    }
}
