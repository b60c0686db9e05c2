//! Widens the two sides, and lays them out for the inner loop.

use super::registers::{GROUP, MOST_ROWS, Tile, Wanted, in_panels};
use super::{DEPTH, PANELS_LEN, STRIP_LEN, WIDTH};
use crate::float::Element;
use crate::matmul::cpu::CACHE_LINE;
use crate::matmul::cpu::runs::{Memory, Run};
use crate::matmul::plan::Layout;
use choir_rt::prelude::*;
use core::array::from_fn;

/// One stage of some lines of a side.
#[derive(Clone, Copy)]
pub struct Lines {
    pub layout: Layout,
    pub start: usize,
    pub count: usize,
    pub depth: usize,
}

impl Lines {
    /// Where a line starts. Past the end, the last one stands in.
    fn start_of(self, line: usize) -> usize {
        self.start + line.min(self.count - 1) * self.layout.row
    }

    /// Copies the lines to the rows of a strip.
    #[inline(never)]
    pub fn stage<T: Element>(self, elements: &[T], strip: Shared<'_, f32>) {
        let strip = strip.slice(0..STRIP_LEN);
        if self.layout.is_row_major() {
            // A tile multiplies all its rows, and stale values might be slow subnormal ones.
            for line in 0..Tile::wide().rows {
                let run = Run { start: self.start_of(line), stride: 1, len: self.depth };
                run.copy(elements, strip.part(line * DEPTH, DEPTH));
            }
            return;
        }
        let stride = self.layout.column;
        let lines: [&[T]; MOST_ROWS] = from_fn(|line| self.span(elements, line));
        for step in 0..self.depth.min(DEPTH) {
            // The next strips are most likely beside this one.
            gpu::prefetch(lines[0].as_ptr().wrapping_add(step * stride).wrapping_byte_add(CACHE_LINE));
            for (line, elements) in lines[..Tile::wide().rows].iter().enumerate() {
                gpu::unroll();
                strip.store(line * DEPTH + step, elements.at(step * stride));
            }
        }
    }

    /// From a line's first element to its last.
    fn span<T: Element>(self, elements: &[T], line: usize) -> &[T] {
        elements.part(self.start_of(line), (self.depth - 1) * self.layout.column + 1)
    }

    /// The same stage of the lines from `first` on, if each lies together.
    pub fn bytes_from(self, halfwords: &[u16], first: usize) -> Wanted {
        let (Layout { kind, row, .. }, is_together) = (self.layout, self.layout.is_row_major());
        Wanted {
            start: halfwords.as_ptr().cast::<u8>().wrapping_add((self.start + first * row) * kind.bytes()),
            apart: row * kind.bytes(),
            len: if is_together { self.depth * kind.bytes() + CACHE_LINE / 2 } else { 0 },
        }
    }

    pub fn pack<T: Element>(self, elements: &[T], panels: Shared<'_, f32>) {
        let copied = if self.layout.row == 1 { self.count / GROUP } else { 0 };
        if copied > 0 {
            self.copy_groups(elements, panels, copied);
        }
        for group in copied..self.count.next_multiple_of(Tile::narrow().columns) / GROUP {
            self.gather_group(elements, panels, group);
        }
    }

    /// Packs the first groups of lines that lie side by side.
    #[inline(never)]
    fn copy_groups<T: Element>(self, elements: &[T], panels: Shared<'_, f32>, groups: usize) {
        const STEPS_AHEAD: usize = 8;
        let (panels, start, stride) = (panels.slice(0..PANELS_LEN), self.start, self.layout.column);
        for step in 0..self.depth.min(DEPTH) {
            let from = elements.part(start + step * stride, groups * GROUP);
            let ahead = from.as_ptr().wrapping_add(STEPS_AHEAD * stride);
            for group in 0..WIDTH / GROUP {
                gpu::unroll();
                let first = group * GROUP;
                if let Some(from) = from.get(first..first + GROUP) {
                    if (first * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                        gpu::prefetch(ahead.wrapping_add(first));
                    }
                    store_group(in_panels(panels, first, GROUP), step, from_fn(|line| from.at(line)));
                }
            }
        }
    }

    #[inline(never)]
    fn gather_group<T: Element>(self, elements: &[T], panels: Shared<'_, f32>, group: usize) {
        let (Layout { row, column, .. }, depth) = (self.layout, self.depth.min(DEPTH));
        let lines: [&[T]; GROUP] = from_fn(|line| self.span(elements, group * GROUP + line));
        let panel = in_panels(panels, group * GROUP, GROUP);
        if column != 1 {
            return (0..depth).for_each(|step| store_group(panel, step, from_fn(|line| lines[line].at(step * column))));
        }
        for line in lines {
            for offset in (0..depth).step_by(CACHE_LINE / size_of::<T>()) {
                gpu::prefetch(line.as_ptr().wrapping_add(GROUP * row + offset));
            }
        }
        let lines = lines.map(|line| &line[..depth]);
        // Each word that is gathered serves two steps of a 16-bit type.
        let pairs = if size_of::<T>() == 2 { depth / 2 } else { 0 };
        let words = lines.map(|line| &line.as_chunks::<2>().0[..pairs]);
        for pair in 0..pairs {
            let words: [u32; GROUP] = from_fn(|line| bytemuck::cast(words[line][pair]));
            let half = |shift: u32| words.map(|word| bytemuck::cast::<_, T>((word >> shift) as u16).widen());
            store_group(panel, 2 * pair, half(0));
            store_group(panel, 2 * pair + 1, half(16));
        }
        (2 * pairs..depth).for_each(|step| store_group(panel, step, from_fn(|line| lines[line].at(step))));
    }
}

fn store_group(panel: Shared<'_, f32>, step: usize, values: [f32; GROUP]) {
    let to = panel.part(step * Tile::wide().columns, GROUP);
    for (line, &value) in values.iter().enumerate() {
        gpu::unroll();
        to.store(line, value);
    }
}
