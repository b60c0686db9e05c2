//! A task computes a tile of a product, a stage of the depth at a time.
//!
//! It packs the stage of its columns, which stays in the level 2 cache. Then it packs its rows a strip at a time, which
//! stays in level 1 while it meets all the columns. So one inner loop serves all types, strides and convolutions.

use super::{CACHE_LINE, local, piece, share};
use crate::gpu::linalg::num::{Hint, Num};
use crate::gpu::linalg::product::{Product, Side};
use crate::gpu::linalg::space::{Point, Space};
use crate::ir::Value;
use choir_abi::Isa;

/// The rows of a strip, whose sums are in registers at once.
const STRIP: i64 = 6;
/// The most columns of a tile.
const WIDTH: i64 = 64;
/// The most rows of a tile and steps of a stage, times the size of a factor. They fill a kernel's 128 KiB of local memory.
const HEIGHT_BYTES: i64 = 960;
const DEPTH_BYTES: i64 = 768;

/// The vectors of a row of sums. With the factors they fill the registers.
struct Registers {
    bytes: i64,
    in_row: i64,
    has_fma: bool,
}

impl Registers {
    fn of(isa: Isa) -> Self {
        match isa {
            Isa::X86_64 => Self { bytes: 16, in_row: 2, has_fma: false },
            Isa::X86_64V3 => Self { bytes: 32, in_row: 2, has_fma: true },
            Isa::X86_64V4 => Self { bytes: 64, in_row: 4, has_fma: true },
            Isa::Aarch64 => Self { bytes: 16, in_row: 4, has_fma: true },
        }
    }
}

/// A matrix in local memory.
#[derive(Clone, Copy)]
struct Packed<'c> {
    memory: Value<'c>,
    /// The distances between lines, and between steps of depth.
    line: i64,
    step: i64,
}

impl<'c> Packed<'c> {
    fn place(self, line: Num<'c>, step: Num<'c>) -> Value<'c> {
        (line * self.line + step * self.step).value()
    }
}

struct Kernel<'a, 'c> {
    space: &'a Space<'c>,
    product: &'a Product<'c>,
    registers: Registers,
    lanes: i64,
    strip: Packed<'c>,
    panel: Packed<'c>,
    /// A row of [`WIDTH`] for each of the tile's.
    sums: Value<'c>,
}

pub(in crate::gpu::linalg) fn emit<'c>(space: &Space<'c>, product: &Product<'c>, isa: Isa) {
    let (code, bytes) = (space.code, product.bytes());
    if isa == Isa::X86_64V4 {
        // Only a kernel that asks for their width gets vectors of 512 bits.
        code.call("__choir_op_pure_target_vector_bytes", &[], Some("i32"), &[]);
    }
    let (most_height, most_depth) = (HEIGHT_BYTES / bytes, DEPTH_BYTES / bytes);
    // With an odd number of cache lines from step to step, a column is spread over all the cache's sets.
    let pitch = WIDTH + CACHE_LINE / bytes;
    let registers = Registers::of(isa);
    let kernel = Kernel {
        space,
        product,
        lanes: registers.bytes / bytes,
        registers,
        strip: Packed { memory: local(code, product.ty, STRIP * most_depth), line: most_depth, step: 1 },
        panel: Packed { memory: local(code, product.ty, most_depth * pitch), line: 1, step: pitch },
        sums: local(code, product.ty, most_height * WIDTH),
    };

    let ([rows, columns], batch) = (product.output_axes(space), space.axes(&product.batch));
    let depth = space.nest.count(code, &product.depth);
    let (down, across, stages) =
        (rows.count.div_ceil(most_height), columns.count.div_ceil(WIDTH), depth.div_ceil(most_depth));
    let height = rows.count.div_ceil(down).next_multiple_of(STRIP);
    let stage_depth = depth.div_ceil(stages.max(1)).next_multiple_of(CACHE_LINE / bytes);
    share(code, batch.count * down * across, |task| {
        let base = batch.at(&space.origin, task / across / down);
        let top = (task / across % down * height).min(rows.count);
        let own_rows = [top, (top + height).min(rows.count)];
        let own_columns = piece(task % across, space.num(WIDTH), columns.count);
        let strips = (own_rows[1] - top).div_ceil(STRIP);
        space.num(0).up_to(strips * (STRIP * WIDTH), Hint::Free, |at| {
            code.write(product.zero(code), kernel.sums, &[at.value()])
        });
        space.num(0).up_to(depth.div_ceil(stage_depth.max(1)), Hint::Rolled, |stage| {
            kernel.add_stage(&base, own_rows, own_columns, piece(stage, stage_depth, depth));
        });
        rows.walk(&base, own_rows, |start, row| {
            columns.walk(start, own_columns, |point, column| {
                let place = (row - top) * WIDTH + (column - own_columns[0]);
                product.finish(space, code.read(kernel.sums, &[place.value()]), point);
            });
        });
    });
}

impl<'c> Kernel<'_, 'c> {
    fn add_stage(&self, base: &Point<'c>, [top, bottom]: [Num<'c>; 2], columns: [Num<'c>; 2], steps: [Num<'c>; 2]) {
        let Self { space, product, .. } = self;
        let group = self.lanes * self.registers.in_row;
        let groups = (columns[1] - columns[0]).div_ceil(group);
        self.pack(&product.columns, self.panel, base, [columns, steps], groups * group);
        space.num(0).up_to((bottom - top).div_ceil(STRIP), Hint::Rolled, |strip| {
            let rows = piece(strip, space.num(STRIP), bottom - top).map(|row| top + row);
            self.pack(&product.rows, self.strip, base, [rows, steps], space.num(STRIP));
            space.num(0).up_to(groups, Hint::Rolled, |number| {
                self.multiply(strip * STRIP, number * group, steps[1] - steps[0])
            });
        });
    }

    /// Packs a side's factors, and zeros for more lines up to `padded`. Stale ones might be slow to multiply.
    fn pack(
        &self,
        side: &Side<'c>,
        to: Packed<'c>,
        base: &Point<'c>,
        [lines, steps]: [[Num<'c>; 2]; 2],
        padded: Num<'c>,
    ) {
        let (space, code) = (self.space, self.space.code);
        let [line_axes, depth_axes] = self.product.axes(space, side);
        let copy = |point: &Point<'c>, line: Num<'c>, step: Num<'c>| {
            code.write(
                self.product.factor(space, side, point),
                to.memory,
                &[to.place(line - lines[0], step - steps[0])],
            );
        };
        if side.is_along_depth {
            line_axes
                .walk(base, lines, |start, line| depth_axes.walk(start, steps, |point, step| copy(point, line, step)));
        } else {
            // The runs of lines are the same at every step, so they are found only once.
            line_axes.runs(base, lines, |run| {
                depth_axes.walk(&space.zero(), steps, |distance, step| {
                    line_axes
                        .along(&run, Hint::Rolled, |point, lane| copy(&point.plus(distance), run.first + lane, step));
                });
            });
        }
        (lines[1] - lines[0]).up_to(padded, Hint::Rolled, |line| {
            let clear = |step| code.write(self.product.zero(code), to.memory, &[to.place(line, step)]);
            space.num(0).up_to(steps[1] - steps[0], Hint::Rolled, clear);
        });
    }

    /// Adds the product of the strip and a group of columns to the sums at this row and column.
    fn multiply(&self, top: Num<'c>, left: Num<'c>, depth: Num<'c>) {
        let (space, code, product) = (self.space, self.space.code, self.product);
        let vector = product.vector(code, self.lanes);
        let load = |memory, place| {
            code.op("vector.load", &[memory, place]).i64("alignment", self.registers.bytes).value(vector)
        };
        let columns: Vec<_> = (0..self.registers.in_row).map(|number| left + number * self.lanes).collect();
        let zeros = vec![code.splat(product.zero(code), self.lanes); STRIP as usize * columns.len()];
        let sums = space.num(0).fold_up_to(depth, Hint::ByFour, &zeros, |step, sums| {
            let vectors: Vec<_> =
                columns.iter().map(|column| load(self.panel.memory, self.panel.place(*column, step))).collect();
            let mut next = Vec::new();
            for (row, sums) in (0..).zip(sums.chunks(columns.len())) {
                let scalar = code.read(self.strip.memory, &[self.strip.place(space.num(row), step)]);
                let add = |(vector, sum): (&Value<'c>, &Value<'c>)| {
                    product.multiply_add(code, [scalar, *vector, *sum], self.registers.has_fma)
                };
                next.extend(vectors.iter().zip(sums).map(add));
            }
            next
        });
        for (row, sums) in (0..).zip(sums.chunks(columns.len())) {
            for (column, sum) in columns.iter().zip(sums) {
                let place = ((top + row) * WIDTH + *column).value();
                code.op("vector.store", &[product.add(code, load(self.sums, place), *sum), self.sums, place]).add();
            }
        }
    }
}
