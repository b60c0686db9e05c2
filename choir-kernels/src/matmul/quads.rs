//! Reads a side of any type and any strides on a GPU, and converts elements, four at a time.

use super::plan::Layout;
use crate::float::{Element, Kind, Pack, with_kind};
use bytemuck::{Pod, cast_slice};
use choir_rt::Vector;
use choir_rt::gpu::mma::{A, Accumulator};
use core::array::from_fn;
use half::{bf16, f16};

pub type Quad = Vector<f32, 4>;

/// One matrix of a side. A quad lies along a row of it.
#[derive(Clone, Copy)]
pub struct Quads<'a> {
    halfwords: &'a [u16],
    layout: Layout,
    start: usize,
    rows: usize,
    columns: usize,
}

impl<'a> Quads<'a> {
    /// Its rows are the side's lines, as far as `end` along k.
    pub fn along_k(halfwords: &'a [u16], layout: Layout, batch: usize, lines: usize, end: usize) -> Self {
        let layout = Layout { is_in_quads: layout.is_in_quads && layout.is_row_major(), ..layout };
        Self { halfwords, layout, start: batch * layout.batch, rows: lines, columns: end }
    }

    /// Its columns are the side's lines. The side is not row-major.
    pub fn across_k(halfwords: &'a [u16], layout: Layout, batch: usize, lines: usize, end: usize) -> Self {
        Self { halfwords, layout: layout.transposed(), start: batch * layout.batch, rows: end, columns: lines }
    }

    /// Whichever of the two follows the order of the side.
    pub fn in_order(halfwords: &'a [u16], layout: Layout, batch: usize, lines: usize, end: usize) -> Self {
        let along = Self::along_k(halfwords, layout, batch, lines, end);
        if layout.is_row_major() { along } else { Self::across_k(halfwords, layout, batch, lines, end) }
    }

    /// The quads at these rows and columns, with zeros past the edges. Each column is a multiple of four.
    pub fn load<const N: usize>(self, places: [(usize, usize); N]) -> [[f32; 4]; N] {
        let Self { layout, start, rows, columns, .. } = self;
        with_kind!(layout.kind, T => {
            let elements = cast_slice::<u16, T>(self.halfwords);
            // All the loads come before the first conversion, which waits for its own.
            if layout.is_in_quads {
                let quads = Vector::<T, 4>::split(elements).1;
                let loaded = places.map(|(row, column)| {
                    or_zero(quads, start / 4 + row * (layout.row / 4) + column / 4, (row < rows) & (column < columns))
                });
                loaded.map(widen::<T>)
            } else {
                places.map(|(row, column)| {
                    let index = |lane| start + layout.index(0, row, column + lane);
                    let quad: [T; 4] = from_fn(|lane| or_zero(elements, index(lane), (row < rows) & (column + lane < columns)));
                    quad.map(T::widen)
                })
            }
        })
    }
}

/// A word's two `bf16` take a shift and a mask, and need not be taken apart first.
pub fn widen<T: Element>(quad: T::Four) -> [f32; 4] {
    if !matches!(T::KIND, Kind::Bf16) {
        return from_fn(|lane| quad.get(lane));
    }
    let [first, second]: [u32; 2] = bytemuck::cast(quad);
    [first << 16, first & 0xffff_0000, second << 16, second & 0xffff_0000].map(f32::from_bits)
}

/// Rounds halves in pairs, which is one instruction on recent GPUs.
pub fn narrow<T: Element>(values: [f32; 4]) -> T::Four {
    let sums = Accumulator(values);
    let [first, second, ..] = match T::KIND {
        Kind::F32 => return Pack::from_fn(|lane| values[lane]),
        Kind::F16 => A::<f16>::from_sums(sums, sums).to_words(),
        Kind::Bf16 => A::<bf16>::from_sums(sums, sums).to_words(),
    };
    bytemuck::cast([first, second])
}

fn or_zero<T: Pod>(elements: &[T], index: usize, is_inside: bool) -> T {
    if is_inside & (index < elements.len()) { elements[index] } else { T::zeroed() }
}
