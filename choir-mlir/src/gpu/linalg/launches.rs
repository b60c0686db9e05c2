//! Puts a `choir.spread` into its launches.

use super::gpu::THREADS;
use super::gpu::product::TileShape;
use super::mapping::{Mapping, TILE};
use super::nest::{Nest, PARTIALS};
use super::num::Num;
use super::product::FEWEST_LINES;
use super::spread::add_operands;
use super::tree::{Reduction, Split};
use crate::ir::{Builder, DYNAMIC, Op, memref_of};
use choir_compiler::{Error, Result};

/// A sequential loop of more rounds is worth a warning.
const FEW_ROUNDS: i64 = 256;

/// It gives a warning if a long loop is left to one thread.
pub(crate) fn launch(op: Op<'_>) -> Result<Option<Error>> {
    let nest = Nest::of_spread(op).ok_or_else(|| op.error("this `choir.spread` is not as choir makes it", ""))?;
    let (code, mapping) = (Builder::before(op), Mapping::choose(&nest));
    let is_alone = matches!(&mapping, Mapping::Points(points) if points.parallel.is_empty());
    let help = "a reduction is spread if it is a sum, a product, a bitwise operation, or a choice such as a maximum";
    let is_slow = is_alone && nest.likely_count(&nest.reduced()) > FEW_ROUNDS;
    let warning = is_slow.then(|| op.error("this loop runs in one thread", help));
    launch_if(&code, &nest, mapping, Num::new(&code, 1));
    op.erase();
    Ok(warning)
}

/// `is_needed` is 1 or 0. A plan has no branches, so a launch that is not needed gets an empty grid.
fn launch_if<'c>(code: &'c Builder<'c>, nest: &Nest<'c>, mapping: Mapping<'c>, is_needed: Num<'c>) {
    let count = |loops: &[usize]| nest.count(code, loops);
    let launch = |blocks| launch_stage(code, nest.op, "first", is_needed * blocks);
    match mapping {
        Mapping::Points(points) => launch(count(&points.parallel).div_ceil(THREADS * points.rounds)),
        Mapping::Tiles(tiles) => {
            let [down, across] = [&tiles.read_along, &tiles.written_along].map(|axis| count(axis).div_ceil(TILE));
            launch(count(&tiles.others) * down * across);
        }
        Mapping::Product(product) => {
            let (shape, rows) = (TileShape::of(nest, &product), count(&product.rows.lines));
            let tiles = rows.div_ceil(shape.rows) * count(&product.columns.lines).div_ceil(shape.columns);
            if !product.may_be_thin(nest) {
                return launch(count(&product.batch) * tiles);
            }
            let has_tiles = (rows / FEWEST_LINES).min(1);
            launch(count(&product.batch) * tiles * has_tiles);
            nest.op.set("thin", "unit");
            launch_if(code, nest, Mapping::choose(nest), is_needed - has_tiles);
        }
        Mapping::Reduction(reduction) => launch_reduction(code, nest, &reduction, is_needed),
    }
}

fn launch_reduction<'c>(code: &'c Builder<'c>, nest: &Nest<'c>, reduction: &Reduction<'c>, is_needed: Num<'c>) {
    let (op, split) = (nest.op, Split::first(code, nest, reduction));
    if split.parts.known() == Some(1) {
        return launch_stage(code, op, "first", split.groups * is_needed);
    }
    let is_split = (split.parts - 1).min(is_needed);
    let outputs = nest.count(code, &reduction.parallel);
    let length = outputs * split.parts * is_split;
    let dynamic = Vec::from_iter(length.known().is_none().then(|| length.value()));
    let allocate =
        |&ty| code.allocate("memref.alloc", memref_of(ty, &[length.known().unwrap_or(DYNAMIC)], None), &dynamic);
    add_operands(op, PARTIALS, &Vec::from_iter(reduction.combiner.types.iter().map(allocate)));
    launch_stage(code, op, "first", split.groups * split.parts * is_needed);
    launch_stage(code, op, "second", split.second(outputs).groups * is_split);
}

fn launch_stage<'c>(code: &'c Builder<'c>, op: Op<'c>, stage: &str, blocks: Num<'c>) {
    let [one, threads] = [1, THREADS].map(|number| code.int("index", number));
    let launch = crate::gpu::launch::build(code, [[blocks.value(), one, one], [threads, one, one]], &[], &[]);
    op.clone_before(launch.children()[0]).set_string("stage", stage);
}
