//! Attention in a GPU's ordinary arithmetic, for any type and alignment. It is also the quickest for a few rows, whose
//! speed is that of memory.
//!
//! A block takes `ROWS` rows through tiles that have a key for each thread. Keys and values go from memory straight to
//! registers.

use super::floats::Floats;
use super::problem::{MOST_COLUMNS, Problem, Share, Strides};
use super::results::{Quad, Results, Weights};
use super::task::{Launch, Task, whole};
use crate::float::{Element, Kind};
use crate::tile::Chunk;
use bytemuck::{Pod, cast};
use choir_rt::gpu::fast;
use choir_rt::gpu::warp::Group;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

/// Four groups of 32.
const THREADS: usize = 128;
/// The loads that a thread has in flight. As many threads share that many keys, and so read whole sectors.
const BATCH: usize = 4;
const QUADS_IN_HEAD: usize = MOST_COLUMNS / 4;
/// The neighbouring columns that a thread takes.
const RUN: usize = 8;

type Run = [f32; RUN];

pub(super) fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<()> {
    match task.problem.rows() {
        _ if !task.is_cache_chunked() => launch_as::<u16, 4>(on, task),
        ..=4 => launch_as::<Chunk, 4>(on, task),
        _ => launch_as::<Chunk, 8>(on, task),
    }
}

fn launch_as<U: Unit, const ROWS: usize>(on: impl Queue, task: &mut Task<'_>) -> Result<()>
where
    plain_attention<U, ROWS>: Kernel,
{
    task.launch(&on, ROWS, |Launch { blocks, problem, q, k, v, lengths, out, partials }| {
        let kernel = include_kernel!(plain_attention<U, ROWS>).grid(blocks);
        kernel.launch(&on, problem, q, whole(k)?, whole(v)?, lengths, out, partials)
    })
}

#[kernel(block = THREADS, min_blocks = 2, targets(sm_70, amd), instances(<Chunk, 4>, <Chunk, 8>, <u16, 4>))]
pub(super) fn plain_attention<U: Unit, const ROWS: usize>(
    problem: Problem,
    q: &[u16],
    k: &[U],
    v: &[U],
    lengths: &[u32],
    out: Scatter<u16>,
    partials: Scatter<Quad>,
) {
    let Some(share) = Share::of_block(problem, lengths, ROWS) else { return };
    let keys = Cache::new(k, share, problem.k);
    let values = Cache::new(v, share, problem.v);
    let queries = shared!([Quad; ROWS * QUADS_IN_HEAD]);
    // It holds the weights of a tile's keys, and at the end each thread's sums for four rows.
    let tile = shared!([Quad; THREADS * RUN]);
    let by_group = shared!([Quad; ROWS]);
    let seen = shared!([[u32; 2]; ROWS]);

    let thread = gpu::thread_idx().x;
    load_queries::<ROWS>(share, Floats { bits: q, kind: problem.kind }, queries.cast());
    if thread < ROWS {
        let range = share.seen_by(thread as u32);
        seen.store(thread, [range.start, range.end]);
    }
    gpu::barrier();

    let mut weights = [Weights::NONE; ROWS];
    let mut sums = [Run::default(); ROWS];
    for index in 0..share.keys.div_ceil(THREADS as u32) {
        let first = index * THREADS as u32;
        let key = first + thread as u32;
        let products = score::<U, ROWS>(queries, keys, columns(share), first);
        let scores: [f32; ROWS] = from_fn(|row| {
            let [start, end] = seen.load(row);
            if (start..end).contains(&key) { products[row] * problem.scale } else { f32::NEG_INFINITY }
        });
        let peaks = across_block(scores, by_group, f32::max);
        let own: [f32; ROWS] = from_fn(|row| {
            let peak = weights[row].peak.max(peaks[row]);
            let factor = fast::exp2(weights[row].peak - peak);
            let weight = fast::exp2(scores[row] - peak);
            weights[row] = Weights { peak, total: weights[row].total.mul_add(factor, weight) };
            sums[row] = sums[row].map(|sum| sum * factor);
            weight
        });
        for quad in 0..ROWS / 4 {
            gpu::unroll();
            tile.store(quad * THREADS + thread, Quad::new(from_fn(|lane| own[4 * quad + lane])));
        }
        gpu::barrier();
        add_values(&mut sums, tile, values, team_size(columns(share)), first);
    }

    let totals = across_block(weights.map(|weights| weights.total), by_group, |a, b| a + b);
    let finals = shared!([[f32; 2]; ROWS]);
    for (row, (weights, total)) in weights.iter().zip(totals).enumerate() {
        gpu::unroll();
        finals.store(row, [weights.peak, total]);
    }
    for quad in 0..ROWS / 4 {
        gpu::unroll();
        store_rows(Results { share, out, partials }, 4 * quad, from_fn(|lane| sums[4 * quad + lane]), finals, tile);
    }
}

/// A share's keys or values, whatever their type.
///
/// Past an end it repeats the last row or column, which gets no weight. A condition on each load would keep the next
/// from starting until that had been widened.
#[derive(Clone, Copy)]
struct Cache<'a, U> {
    units: &'a [U],
    kind: Kind,
    /// In units, as is the next.
    stride: usize,
    row_len: u32,
    rows: u32,
}

impl<'a, U: Unit> Cache<'a, U> {
    fn new(all: &'a [U], share: Share, strides: Strides) -> Self {
        let kind = share.problem.cache_kind;
        let in_units = |elements: usize| elements * kind.bytes() / size_of::<U>();
        let units = &all[in_units(share.cache_start(strides))..];
        Self {
            units,
            kind,
            stride: in_units(strides.token),
            row_len: in_units(columns(share)) as u32,
            rows: share.keys,
        }
    }

    /// Run number `run` of some rows.
    fn load(self, rows: [u32; BATCH], run: u32) -> [Run; BATCH] {
        let starts = rows.map(|row| row.min(self.rows - 1) as usize * self.stride);
        let chunks = |index: u32| U::chunks(self.units, starts, index, self.row_len);
        let first = chunks(if self.kind == Kind::F32 { 2 * run } else { run });
        match self.kind {
            Kind::F16 => first.map(widen::<f16>),
            Kind::Bf16 => first.map(widen::<bf16>),
            Kind::F32 => {
                let second = chunks(2 * run + 1);
                from_fn(|step| cast([first[step], second[step]]))
            }
        }
    }
}

/// What the cache is read in: chunks if each head is whole, aligned ones, and else halves of a word.
pub(super) trait Unit: Pod + DeviceCopy {
    /// Chunk number `index` of the rows that start at `starts`.
    fn chunks(units: &[Self], starts: [usize; BATCH], index: u32, row_len: u32) -> [Chunk; BATCH];
}

impl Unit for Chunk {
    fn chunks(units: &[Self], starts: [usize; BATCH], index: u32, row_len: u32) -> [Chunk; BATCH] {
        let Some(last) = units.len().checked_sub(1) else { return Default::default() };
        // An index here would make the compiler copy the loops, to spare them a check that it later finds needless.
        let places = starts.map(|start| (start + index.min(row_len - 1) as usize).min(last));
        places.map(|place| units.get(place).copied().unwrap_or_default())
    }
}

impl Unit for u16 {
    fn chunks(units: &[Self], starts: [usize; BATCH], index: u32, row_len: u32) -> [Chunk; BATCH] {
        let mut chunks = [Chunk::default(); BATCH];
        // Each round shifts a word in, since an index would put the chunks in local memory.
        for word in 4 * index..4 * index + 4 {
            gpu::unroll_by::<1>();
            chunks = from_fn(|step| {
                let place = |half: u32| starts[step] + (2 * word + half).min(row_len - 1) as usize;
                let [low, high] = [0, 1].map(|half| units.get(place(half)).map_or(0, |&bits| u32::from(bits)));
                let [_, b, c, d] = *chunks[step];
                Chunk::new([b, c, d, low | high << 16])
            });
        }
        chunks
    }
}

fn widen<T: Element>(chunk: Chunk) -> Run {
    from_fn(|lane| cast::<_, T>((chunk[lane / 2] >> (16 * (lane % 2))) as u16).widen())
}

fn columns(share: Share) -> usize {
    (share.problem.head_size as usize).min(MOST_COLUMNS)
}

/// How many neighbouring threads share a value: one for each of its runs, rounded up to a power of two.
fn team_size(columns: usize) -> usize {
    columns.div_ceil(RUN).max(BATCH).next_power_of_two()
}

/// Widens the queries, with zeros for the rows and columns that they lack.
fn load_queries<const ROWS: usize>(share: Share, q: Floats<'_>, to: Shared<'_, f32>) {
    for step in 0..ROWS / 4 {
        gpu::unroll_by::<1>();
        let row = 4 * step + gpu::thread_idx().x / 32;
        let start = share.query_start(row as u32);
        for column in (gpu::thread_idx().x % 32..columns(share).next_multiple_of(RUN)).step_by(32) {
            gpu::unroll_by::<1>();
            let is_inside = (row as u32) < share.rows && column < columns(share);
            to.store(row * MOST_COLUMNS + column, if is_inside { q.get(start + column) } else { 0.0 });
        }
    }
}

/// The product of each query with this thread's key, in the tile that starts at key `first`.
fn score<U: Unit, const ROWS: usize>(
    queries: Shared<'_, Quad>,
    keys: Cache<'_, U>,
    columns: usize,
    first: u32,
) -> [f32; ROWS] {
    let thread = gpu::thread_idx().x;
    let rows = from_fn(|step| first + (thread / BATCH * BATCH + step) as u32);
    let mut products = [[0.0f32; BATCH]; ROWS];
    for run in (thread % BATCH..columns.div_ceil(RUN)).step_by(BATCH) {
        gpu::unroll_by::<1>();
        let runs = keys.load(rows, run as u32);
        for (row, products) in products.iter_mut().enumerate() {
            gpu::unroll();
            for quad in 0..2 {
                gpu::unroll();
                let query = queries.load(row * QUADS_IN_HEAD + (2 * run + quad) % QUADS_IN_HEAD);
                for lane in 0..4 {
                    gpu::unroll();
                    *products = from_fn(|step| runs[step][4 * quad + lane].mul_add(query[lane], products[step]));
                }
            }
        }
    }
    // Of two products, a thread keeps one and gets its partner's part of that.
    let exchange = |low: f32, high: f32, partner: usize| {
        let (kept, given) = if thread & partner == 0 { (low, high) } else { (high, low) };
        kept + Group::whole().shuffle_xor(given, partner)
    };
    products.map(|[a, b, c, d]| exchange(exchange(a, b, 1), exchange(c, d, 1), 2))
}

/// Combines each row's numbers over the block. It has one barrier, and another must come before the next call.
fn across_block<const ROWS: usize>(
    mut own: [f32; ROWS],
    by_group: Shared<'_, Quad>,
    combine: impl Fn(f32, f32) -> f32,
) -> [f32; ROWS] {
    for step in 0..5 {
        gpu::unroll();
        own = own.map(|own| combine(own, Group::whole().shuffle_xor(own, 1 << step)));
    }
    for (row, &own) in own.iter().enumerate() {
        gpu::unroll();
        by_group.cast().store(4 * row + gpu::thread_idx().x / 32, own);
    }
    gpu::barrier();
    from_fn(|row| {
        let [a, b, c, d] = *by_group.load(row);
        combine(combine(a, b), combine(c, d))
    })
}

/// Adds this thread's run of some values, by their weights in the tile from key `first` on. Teams of `size` take turns.
fn add_values<U: Unit, const ROWS: usize>(
    sums: &mut [Run; ROWS],
    tile: Shared<'_, Quad>,
    values: Cache<'_, U>,
    size: usize,
    first: u32,
) {
    let teams = THREADS >> size.trailing_zeros();
    let team = gpu::thread_idx().x >> size.trailing_zeros();
    let run = (gpu::thread_idx().x & (size - 1)) as u32;
    let mut key = team;
    while key < THREADS.min((values.rows - first) as usize) {
        gpu::unroll_by::<1>();
        let keys: [usize; BATCH] = from_fn(|step| (key + step * teams) % THREADS);
        let runs = values.load(keys.map(|key| first + key as u32), run);
        for step in 0..BATCH {
            gpu::unroll();
            for quad in 0..ROWS / 4 {
                gpu::unroll();
                let weights = tile.load(quad * THREADS + keys[step]);
                for row in 0..4 {
                    gpu::unroll();
                    let sums = &mut sums[4 * quad + row];
                    *sums = from_fn(|lane| runs[step][lane].mul_add(weights[row], sums[lane]));
                }
            }
        }
        key += BATCH * teams;
    }
}

/// Adds up the teams' sums for the four rows from `top` on, and stores them. Each group of 32 threads takes a row.
fn store_rows(results: Results<'_>, top: usize, sums: [Run; 4], finals: Shared<'_, [f32; 2]>, tile: Shared<'_, Quad>) {
    let thread = gpu::thread_idx().x;
    for (row, &sums) in sums.iter().enumerate() {
        gpu::unroll();
        tile.cast::<[Quad; 2]>().store(row * THREADS + thread, cast(sums));
    }
    gpu::barrier();
    let row = thread / 32;
    if top + row < results.share.rows as usize {
        let [peak, total] = finals.load(top + row);
        let weights = Weights { peak, total };
        let result = results.row((top + row) as u32);
        if thread.is_multiple_of(32) {
            result.store_weights(weights);
        }
        let columns = columns(results.share);
        for column in (thread % 32..columns).step_by(32) {
            gpu::unroll_by::<1>();
            let (mut place, mut sum) = (column, 0.0);
            while place < THREADS * RUN {
                gpu::unroll_by::<1>();
                sum += tile.cast::<f32>().load(row * THREADS * RUN + place);
                place += team_size(columns) * RUN;
            }
            result.store(column, sum * weights.factor());
        }
    }
    gpu::barrier();
}
