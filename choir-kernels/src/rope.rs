//! Rotary position embedding.

use crate::check::{no_overlap, require};
use crate::float::{Float, Pack, with_float};
use crate::team::{Division, THREADS, Team};
use bytemuck::cast_slice;
use choir_rt::prelude::*;
use choir_rt::{MemRefMut, Queue, Result, Shaped, ShapedMut};
use half::{bf16, f16};
use std::fmt::Arguments;

/// Rotates queries or keys in place. `tokens` has a row for each of `positions`, with its heads side by side.
///
/// `table` has a row for each possible position, as long as a head: the cosines of its angles, and then their sines.
/// Angle `i` turns elements `i` and `i + head / 2` of every head, as in GPT-NeoX and Llama. A position past the
/// table is reported as a panic of the kernel.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// // Position 0 leaves a head of two as it is, and position 1 gives it a quarter turn.
/// let (table, positions) = (dev.upload(&[1.0, 0.0, 0.0, 1.0])?, dev.upload(&[1])?);
/// let mut token = dev.upload(&[3.0f32, 4.0])?;
/// choir_kernels::rope(&dev, &positions, table.shaped(2, 2)?, token.shaped_mut(1, 2)?)?;
/// assert_eq!(token.to_vec()?, [-4.0, 3.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn rope<T: Float>(
    on: impl Queue,
    positions: &View<u32>,
    table: Shaped<'_, f32>,
    tokens: ShapedMut<'_, T>,
) -> Result<()> {
    let (rows, columns, head) = (tokens.rows(), tokens.columns(), table.columns());
    check_table(positions, table, rows)?;
    require(columns % head == 0, "rope", format_args!("{columns} columns do not divide into heads of {head}"))?;
    let heads = tokens.into_view().memref_mut([rows, columns / head, head])?;
    rope_heads(on, Pairing::Halves, positions, table, heads)
}

/// Which two elements of a head an angle turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Of `n` angles, number `i` turns elements `i` and `i + n`, as in GPT-NeoX and the hub's Llama models.
    Halves,
    /// Angle `i` turns elements `2i` and `2i + 1`, as in GPT-J and Meta's own Llama files.
    Neighbours,
}

/// As [`rope`], for either pairing, on an array `[tokens, heads, head_size]` with any strides but the last.
///
/// So it can turn the queries and keys in a fused projection's result, and leave the values. If the heads are longer
/// than the table's rows, the rest of each stays as it is.
///
/// ```
/// # use choir_kernels::{Pairing, rope_heads};
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (quarter_turn, positions) = (dev.upload(&[0.0, 1.0])?, dev.upload(&[0])?);
/// let mut token = dev.upload(&[3.0f32, 4.0, 5.0])?;
/// rope_heads(&dev, Pairing::Neighbours, &positions, quarter_turn.shaped(1, 2)?, token.memref_mut([1, 1, 3])?)?;
/// assert_eq!(token.to_vec()?, [-4.0, 3.0, 5.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn rope_heads<T: Float>(
    on: impl Queue,
    pairing: Pairing,
    positions: &View<u32>,
    table: Shaped<'_, f32>,
    heads: MemRefMut<'_, T, 3>,
) -> Result<()> {
    let shape @ [tokens, count, head_size] = heads.shape();
    let strides @ [token_stride, head_stride, element_stride] = heads.strides();
    let turned = table.columns();
    check_table(positions, table, tokens)?;
    let needs = |holds, reason: Arguments<'_>| require(holds, "rope", reason);
    needs(turned <= head_size, format_args!("the table has {turned} columns, but the heads are {shape:?}"))?;
    if shape.contains(&0) {
        return Ok(());
    }
    needs(element_stride == 1, format_args!("a head's elements must be adjacent, but the strides are {strides:?}"))?;
    no_overlap("rope", "the array of heads", &heads)?;
    let columns = count * turned;
    needs(u32::try_from(columns).is_ok(), format_args!("rows must be shorter than 2^32, but have {columns}"))?;

    let Division { blocks, log_size } = Division::of_rows(tokens, columns.div_ceil(T::Wide::LANES));
    let layout = Layout {
        token_stride,
        head_stride,
        heads: count as u32,
        turned: turned as u32,
        pairs_neighbours: pairing == Pairing::Neighbours,
    };
    let heads = heads.into_view();
    with_float!(T as E => {
        include_kernel!(rope::<E>).grid(blocks).launch(on, log_size, positions, table.view(), layout, heads.cast_mut()?)
    })
}

fn check_table(positions: &View<u32>, table: Shaped<'_, f32>, tokens: usize) -> Result<()> {
    let (count, head) = (positions.len(), table.columns());
    require(count == tokens, "rope", format_args!("there are {count} positions for {tokens} tokens"))?;
    require(head > 0 && head % 2 == 0, "rope", format_args!("the table needs pairs of columns, but has {head}"))
}

#[derive(Clone, Copy, DeviceCopy)]
struct Layout {
    token_stride: usize,
    head_stride: usize,
    heads: u32,
    /// The elements of a head that turn.
    turned: u32,
    pairs_neighbours: bool,
}

#[kernel(block = THREADS, instances(<f32>, <f16>, <bf16>))]
fn rope<T: Float>(log_size: u32, positions: &[u32], table: &[f32], layout: Layout, tokens: Scatter<T>) {
    let Some(team) = Team::join(log_size) else { return };
    let Some(&position) = positions.get(team.index) else { return };
    let turned = layout.turned as usize;
    let first = position as usize * turned;
    assert!(first + turned <= table.len(), "position {position} is past the end of the table");
    let angles = &table[first..first + turned];
    let token = tokens.slice(team.index * layout.token_stride..tokens.len());
    let is_wide = T::Wide::suits(token.as_ptr(), (turned / 2) | layout.head_stride);
    if is_wide & T::Widened::suits(table.as_ptr(), turned / 2) {
        rotate::<T::Wide, T::Widened>(team, cast_slice(angles), layout, token.cast());
    } else {
        rotate::<[T; 1], [f32; 1]>(team, cast_slice(angles), layout, token.cast());
    }
}

/// Each step turns two packs of a head by one pack of angles.
fn rotate<P: Pack, A: Pack>(team: Team, angles: &[A], layout: Layout, token: Scatter<P>) {
    let half = angles.len() / 2;
    let mut pair = team.rank;
    while pair < layout.heads as usize * half {
        let start = (pair as u32 / half as u32) as usize * (layout.head_stride / P::LANES);
        let angle = (pair as u32 % half as u32) as usize;
        let (cos, sin) = (angles[angle], angles[half + angle]);
        let turn =
            |lane, x: f32, y: f32| [x * cos.get(lane) - y * sin.get(lane), y * cos.get(lane) + x * sin.get(lane)];
        if layout.pairs_neighbours {
            let low = start + 2 * angle;
            let packs = [token.load(low), token.load(low + 1)];
            let old = |index: usize| packs[index / P::LANES].get(index % P::LANES);
            let new = |index: usize| turn(index / 2, old(index & !1), old(index | 1))[index % 2];
            token.store(low, P::from_fn(new));
            token.store(low + 1, P::from_fn(|lane| new(P::LANES + lane)));
        } else {
            let low = start + angle;
            let (x, y) = (token.load(low), token.load(low + half));
            token.store(low, P::from_fn(|lane| turn(lane, x.get(lane), y.get(lane))[0]));
            token.store(low + half, P::from_fn(|lane| turn(lane, x.get(lane), y.get(lane))[1]));
        }
        pair += team.size;
    }
}
