//! Puts a `choir.spread` into its launches.

use super::gpu::THREADS;
use super::gpu::product::TileShape;
use super::mapping::{Mapping, TILE};
use super::nest::{Nest, PARTIALS};
use super::num::Num;
use super::spread::add_operands;
use super::tree::{Reduction, Split};
use crate::ir::{Builder, DYNAMIC, Op, memref_of};
use choir_compiler::{Error, Result};

/// A sequential loop of more rounds is worth a warning.
const FEW_ROUNDS: i64 = 256;

/// It gives a warning if a long loop is left to one thread.
pub(crate) fn launch(op: Op<'_>) -> Result<Option<Error>> {
    let nest = Nest::of_spread(op).ok_or_else(|| op.error("this `choir.spread` is not as choir makes it", ""))?;
    let code = Builder::before(op);
    let count = |loops: &[usize]| nest.count(&code, loops);
    let mut warning = None;
    let blocks = match Mapping::choose(&nest) {
        Mapping::Points(points) => {
            if points.parallel.is_empty() && nest.likely_count(&nest.reduced()) > FEW_ROUNDS {
                let help = "a reduction is spread if it is a sum, a product, a bitwise operation, or a choice such as a maximum";
                warning = Some(op.error("this loop runs in one thread", help));
            }
            count(&points.parallel).div_ceil(THREADS * points.rounds)
        }
        Mapping::Tiles(tiles) => {
            let [down, across] = [&tiles.read_along, &tiles.written_along].map(|axis| count(axis).div_ceil(TILE));
            count(&tiles.others) * down * across
        }
        Mapping::Product(product) => {
            let TileShape { rows, columns } = TileShape::of(&nest, &product);
            count(&product.batch)
                * count(&product.rows.lines).div_ceil(rows)
                * count(&product.columns.lines).div_ceil(columns)
        }
        Mapping::Reduction(reduction) => {
            launch_reduction(&code, &nest, &reduction);
            return Ok(None);
        }
    };
    launch_stage(&code, op, "first", blocks);
    op.erase();
    Ok(warning)
}

fn launch_reduction<'c>(code: &'c Builder<'c>, nest: &Nest<'c>, reduction: &Reduction<'c>) {
    let (op, split) = (nest.op, Split::first(code, nest, reduction));
    if split.parts.known() == Some(1) {
        launch_stage(code, op, "first", split.groups);
        return op.erase();
    }
    // Where the sizes turn out to need no parts, the partials are empty, and so is the second grid.
    let is_split = (split.parts - 1).min(1);
    let outputs = nest.count(code, &reduction.parallel);
    let length = outputs * split.parts * is_split;
    let dynamic = Vec::from_iter(length.known().is_none().then(|| length.value()));
    let allocate =
        |&ty| code.allocate("memref.alloc", memref_of(ty, &[length.known().unwrap_or(DYNAMIC)], None), &dynamic);
    add_operands(op, PARTIALS, &Vec::from_iter(reduction.combiner.types.iter().map(allocate)));
    launch_stage(code, op, "first", split.groups * split.parts);
    launch_stage(code, op, "second", split.second(outputs).groups * is_split);
    op.erase();
}

fn launch_stage<'c>(code: &'c Builder<'c>, op: Op<'c>, stage: &str, blocks: Num<'c>) {
    let [one, threads] = [1, THREADS].map(|number| code.int("index", number));
    let launch = crate::gpu::launch::build(code, [[blocks.value(), one, one], [threads, one, one]], &[], &[]);
    op.clone_before(launch.children()[0]).set_string("stage", stage);
}
