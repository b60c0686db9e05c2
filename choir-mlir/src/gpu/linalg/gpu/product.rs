//! A block computes a tile of a product. It takes the depth in stages, through shared memory, and its sums stay in registers.
//!
//! While one stage is multiplied, the next is on its way from global memory. There is room for two, so a stage needs one barrier.

use super::{barrier, block, shared, thread};
use crate::gpu::linalg::nest::Nest;
use crate::gpu::linalg::num::{Hint, Num};
use crate::gpu::linalg::product::{Product, Side};
use crate::gpu::linalg::space::{Axes, Point, Space};
use crate::ir::Value;

/// The threads form a square of this side, and a stage has this depth.
const SIDE: i64 = 16;
/// The steps of depth in a round of the innermost loop.
const STEPS: i64 = 8;
/// The most bytes that a thread reads from shared memory at once.
const WIDEST_LOAD: i64 = 16;
/// Tiles shrink until there are about as many as a large GPU has multiprocessors.
const ENOUGH_BLOCKS: i64 = 120;
/// What a dynamic size of the batch is taken to be.
const USUAL_BATCH: i64 = 32;

pub(in crate::gpu::linalg) struct TileShape {
    pub rows: i64,
    pub columns: i64,
}

impl TileShape {
    pub fn of<'c>(nest: &Nest<'c>, product: &Product<'c>) -> Self {
        let counts = [&product.rows, &product.columns].map(|side| nest.likely_count(&side.lines));
        let batch_sizes = product.batch.iter().map(|index| nest.loops[*index].size.unwrap_or(USUAL_BATCH));
        let batches = batch_sizes.fold(1, i64::saturating_mul);
        let tiles = |sides: [i64; 2], axis: usize| (counts[axis] - 1) / sides[axis] + 1;
        let blocks = |sides| batches.saturating_mul(tiles(sides, 0)).saturating_mul(tiles(sides, 1));
        let longest = 2 * SIDE * WIDEST_LOAD / product.bytes();
        let mut sides = counts.map(|count| (count.clamp(SIDE, longest) as u64).next_power_of_two() as i64);
        while blocks(sides) < ENOUGH_BLOCKS && sides != [SIDE; 2] {
            sides[usize::from(sides[1] >= sides[0])] /= 2;
        }
        Self { rows: sides[0], columns: sides[1] }
    }
}

/// A thread's dealings with one side.
struct Stager<'a, 'c> {
    space: &'a Space<'c>,
    product: &'a Product<'c>,
    side: &'a Side<'c>,
    depth: Axes<'c>,
    /// The tile's lines, and its first.
    width: i64,
    corner: Num<'c>,
    /// Two stages, each with a row of lines for each step of depth.
    memory: Value<'c>,
    pitch: i64,
    /// The lines that the thread brings in, and the step of each stage at which it does.
    lines: Vec<Point<'c>>,
    first_line: Num<'c>,
    step: Num<'c>,
    /// Where it stands in the square along this side, and how many of its lines are neighbours.
    place: Num<'c>,
    lanes: i64,
}

impl<'a, 'c> Stager<'a, 'c> {
    fn new(
        space: &'a Space<'c>,
        product: &'a Product<'c>,
        side: &'a Side<'c>,
        base: &Point<'c>,
        tile: Tile<'c>,
    ) -> Self {
        let Tile { width, corner, place } = tile;
        let [lines, depth] = product.axes(space, side);
        let thread = thread(space.code);
        let (near, far) = (thread % SIDE, thread / SIDE);
        let (step, first_line) = if side.is_along_depth { (near, far) } else { (far, near) };
        // Past the end, the last line stands in. Its sums are not stored.
        let line = |round| lines.at(base, (corner + first_line + round * SIDE).min(lines.count - 1));
        let lines = (0..width / SIDE).map(line).collect();
        // The padding spreads a warp's stores over the banks.
        let pitch = width + if side.is_along_depth { WIDEST_LOAD / product.bytes() } else { SIDE };
        let memory = shared(space.code, product.ty, 2 * SIDE * pitch);
        let lanes = (width / SIDE).min(WIDEST_LOAD / product.bytes());
        Self { space, product, side, depth, width, corner, memory, pitch, lines, first_line, step, place, lanes }
    }

    /// Its factors of a stage. Past the end of the depth they are zero.
    fn fetch(&self, stage: Num<'c>) -> Vec<Value<'c>> {
        let (space, step) = (self.space, stage * SIDE + self.step);
        let zeros = vec![self.product.zero(space.code); self.lines.len()];
        space.code.replace_if(step.is_below(self.depth.count), &zeros, || {
            let distance = self.depth.at(&space.zero(), step);
            self.lines.iter().map(|line| self.product.factor(space, self.side, &line.plus(&distance))).collect()
        })
    }

    /// Where a step of a stage starts in shared memory.
    fn row(&self, stage: Num<'c>, step: Num<'c>) -> Num<'c> {
        (stage % 2 * SIDE + step) * self.pitch
    }

    fn store(&self, stage: Num<'c>, factors: &[Value<'c>]) {
        let first = self.row(stage, self.step) + self.first_line;
        (0..)
            .zip(factors)
            .for_each(|(round, it)| self.space.code.write(*it, self.memory, &[(first + round * SIDE).value()]));
    }

    /// The first of each group of neighbouring lines for which the thread has sums.
    fn groups(&self) -> Vec<Num<'c>> {
        (0..self.width / SIDE / self.lanes).map(|group| (self.place + group * SIDE) * self.lanes).collect()
    }

    /// All those lines, as the product numbers them.
    fn own_lines(&self) -> Vec<Num<'c>> {
        self.groups()
            .into_iter()
            .flat_map(|first| (0..self.lanes).map(move |lane| self.corner + first + lane))
            .collect()
    }

    /// The factors of those lines, as a vector for each group. `first` is where a row starts, and `steps` more follow it.
    fn load(&self, first: Num<'c>, steps: i64) -> Vec<Value<'c>> {
        let code = self.space.code;
        let load = |group: Num<'c>| {
            let load = code.op("vector.load", &[self.memory, (first + group + steps * self.pitch).value()]);
            load.i64("alignment", self.lanes * self.product.bytes()).value(self.product.vector(code, self.lanes))
        };
        self.groups().into_iter().map(load).collect()
    }

    /// Runs `body` if a line is within `axes`.
    fn if_within(&self, line: Num<'c>, axes: &Axes<'c>, body: impl FnOnce()) {
        match axes.count.known() {
            Some(count) if count % self.width == 0 => body(),
            _ => self.space.code.when(line.is_below(axes.count), body),
        }
    }
}

/// A block's tile along one side, and a thread's place in the square.
struct Tile<'c> {
    width: i64,
    corner: Num<'c>,
    place: Num<'c>,
}

pub(in crate::gpu::linalg) fn emit<'c>(space: &Space<'c>, product: &Product<'c>) {
    let (code, shape) = (space.code, TileShape::of(space.nest, product));
    let [output_rows, output_columns] = product.output_axes(space);
    let (down, across) = (output_rows.count.div_ceil(shape.rows), output_columns.count.div_ceil(shape.columns));
    let (block, thread) = (block(code), thread(code));
    let base = space.axes(&product.batch).at(&space.origin, block / across / down);
    // A warp is 4 threads by 8, so that it reads no more than one line of shared memory at once.
    let rows =
        Tile { width: shape.rows, corner: block / across % down * shape.rows, place: thread / 64 * 4 + thread / 8 % 4 };
    let columns =
        Tile { width: shape.columns, corner: block % across * shape.columns, place: thread / 32 % 2 * 8 + thread % 8 };
    let rows = Stager::new(space, product, &product.rows, &base, rows);
    let columns = Stager::new(space, product, &product.columns, &base, columns);

    let zeros = code.splat(product.zero(code), columns.lanes);
    let vectors_in_row = columns.groups().len();
    let sums = vec![zeros; rows.lines.len() * vectors_in_row];
    let state = [rows.fetch(space.num(0)), columns.fetch(space.num(0)), sums].concat();
    let fetched = rows.lines.len() + columns.lines.len();
    let state = space.num(0).fold_up_to(rows.depth.count.div_ceil(SIDE), Hint::Rolled, &state, |stage, state| {
        rows.store(stage, &state[..rows.lines.len()]);
        columns.store(stage, &state[rows.lines.len()..fetched]);
        barrier(code);
        [rows.fetch(stage + 1), columns.fetch(stage + 1), multiply(&rows, &columns, stage, &state[fetched..])].concat()
    });

    let own_columns = columns.own_lines();
    for (row, sums) in rows.own_lines().into_iter().zip(state[fetched..].chunks(vectors_in_row)) {
        rows.if_within(row, &output_rows, || {
            let start = output_rows.at(&base, row);
            for (&column, sum) in own_columns.iter().zip(sums.iter().flat_map(|vector| code.lanes(*vector))) {
                columns.if_within(column, &output_columns, || {
                    product.finish(space, sum, &output_columns.at(&start, column))
                });
            }
        });
    }
}

/// Adds a stage's products to the sums.
fn multiply<'c>(rows: &Stager<'_, 'c>, columns: &Stager<'_, 'c>, stage: Num<'c>, sums: &[Value<'c>]) -> Vec<Value<'c>> {
    let Stager { space, product, .. } = rows;
    space.num(0).fold_up_to(SIDE / STEPS, Hint::Rolled, sums, |round, sums| {
        let [in_rows, in_columns] = [rows, columns].map(|side| side.row(stage, round * STEPS));
        (0..STEPS).fold(sums.to_vec(), |sums, step| {
            let scalars: Vec<_> = rows.load(in_rows, step).into_iter().flat_map(|it| space.code.lanes(it)).collect();
            let vectors = columns.load(in_columns, step);
            let pairs = scalars.iter().flat_map(|scalar| vectors.iter().map(move |vector| (*scalar, *vector)));
            pairs
                .zip(sums)
                .map(|((scalar, vector), sum)| product.multiply_add(space.code, [scalar, vector, sum], true))
                .collect()
        })
    })
}
