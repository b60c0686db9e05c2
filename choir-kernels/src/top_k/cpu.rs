//! A heap of the best so far. Once it is full, few elements beat its worst, and vectors pass over the others.

use super::Search;
use crate::float::{Float, with_float};
use crate::ranking::{Contender, contender, index_of, value_of};
use crate::worker::{self, rows_in_run};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use half::{bf16, f16};

/// The elements that are passed over together.
const CHUNK: usize = 32;

pub fn launch<T: Float>(on: impl Queue, Search { input, k, values, indices }: Search<'_, T>) -> Result<()> {
    let (rows, columns) = (input.rows(), input.columns());
    let blocks = rows.div_ceil(rows_in_run(columns));
    let mut heaps = on.zeros(blocks * k)?;
    with_float!(T as E => {
        let kernel = include_kernel!(top_k_runs::<E>).grid(blocks);
        kernel.launch(on, rows, columns, k, input.view().cast()?, &mut heaps, values.cast_mut()?, indices)
    })
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn top_k_runs<T: Float>(
    rows: usize,
    columns: usize,
    k: usize,
    input: &[T],
    heaps: Scatter<Contender>,
    values: Scatter<T>,
    indices: Scatter<u32>,
) {
    let heap = heaps.slice(worker::share(heaps.len(), k));
    for row in worker::share(rows, rows_in_run(columns)) {
        let input = &input[row * columns..][..columns];
        (0..k).for_each(|place| heap.store(place, 0));
        let (chunks, rest) = input.as_chunks::<CHUNK>();
        for (index, chunk) in chunks.iter().enumerate() {
            // An equal element comes later, and loses. The bar is a NaN while anything might win.
            let bar = value_of(heap.load(0));
            if chunk.iter().map(|value| u32::from(value.widen() <= bar)).sum::<u32>() != CHUNK as u32 {
                offer(heap, index * CHUNK, chunk);
            }
        }
        offer(heap, columns - rest.len(), rest);
        for place in (0..k).rev() {
            let index = index_of(heap.load(0));
            values.store(row * k + place, input[index]);
            indices.store(row * k + place, index as u32);
            replace_worst(heap.slice(0..place), heap.load(place));
        }
    }
}

fn offer<T: Float>(heap: Scatter<Contender>, start: usize, values: &[T]) {
    for (index, value) in (start..).zip(values) {
        let new = contender(value.widen(), index);
        if new > heap.load(0) {
            replace_worst(heap, new);
        }
    }
}

/// No place of the heap is better than its two children.
fn replace_worst(heap: Scatter<Contender>, new: Contender) {
    let at = |place| if place < heap.len() { heap.load(place) } else { Contender::MAX };
    let mut place = 0;
    while place < heap.len() {
        let (left, right) = (at(2 * place + 1), at(2 * place + 2));
        let worse = left.min(right);
        heap.store(place, worse.min(new));
        if new <= worse {
            return;
        }
        place = 2 * place + 1 + usize::from(right < left);
    }
}
