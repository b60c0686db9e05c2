//! Chooses the kind of kernel for an op. It looks only at the op, so the host and each target choose alike.

use super::combiner::Combiner;
use super::nest::{Access, Nest};
use super::product::Product;
use super::tree::Reduction;
use crate::ir::Builder;

/// A row of up to so many terms is left to one thread, and so is a window of up to so many.
const SHORT_ROW: i64 = 16;
const SMALL_WINDOW: i64 = 128;
/// From so many points on, a GPU is full, and gains by having several loads under way in each thread.
const MANY_POINTS: i64 = 1 << 18;
const ROUNDS_OF_MANY: i64 = 4;
/// The side of a tile of a transposition.
pub(super) const TILE: i64 = 32;

pub(super) enum Mapping<'c> {
    Points(Points),
    Tiles(Tiles),
    Product(Product<'c>),
    Reduction(Reduction<'c>),
}

/// Each point of the parallel loops goes to one thread, which takes its terms in their order.
pub(super) struct Points {
    /// The loops, outermost first.
    pub parallel: Vec<usize>,
    /// The points of each of a GPU's threads. It is 1 if there is a reduction.
    pub rounds: i64,
}

/// Element-wise work that reads along one axis and writes along another goes in square tiles.
pub(super) struct Tiles {
    pub others: Vec<usize>,
    pub read_along: Vec<usize>,
    pub written_along: Vec<usize>,
}

impl<'c> Mapping<'c> {
    pub fn choose(nest: &Nest<'c>) -> Self {
        let (code, body, reduced) = (Builder::before(nest.op), nest.body(), nest.reduced());
        let parallel = nest.in_memory_order(nest.first_output(), nest.parallel());
        if reduced.is_empty() {
            let is_plenty = nest.likely_count(&parallel) >= MANY_POINTS || nest.static_count(&parallel).is_none();
            let rounds = if is_plenty && body.is_light() { ROUNDS_OF_MANY } else { 1 };
            return Tiles::of(nest, &parallel).map_or(Self::Points(Points { parallel, rounds }), Self::Tiles);
        }
        let combiner = Combiner::of(&code, &body);
        let inputs: Vec<_> = match combiner.as_ref().and_then(|combiner| Product::of(&code, nest, combiner)) {
            Some(product) if !nest.op.has("thin") => return Self::Product(product),
            Some(product) => product.columns.accesses.iter().map(|at| &nest.accesses[*at]).collect(),
            None => nest.read_inputs().collect(),
        };

        let largest = inputs.into_iter().max_by_key(|input| elements(nest, input)).unwrap_or(nest.first_output());
        let parallel = nest.in_memory_order(largest, parallel);
        let is_along_rows = nest.nearest_loop(largest).is_none_or(|index| nest.loops[index].is_reduction);
        let longest_alone = if is_along_rows { SHORT_ROW } else { SMALL_WINDOW };
        let is_short = nest.static_count(&reduced).is_some_and(|terms| terms <= longest_alone);
        let Some(combiner) = combiner.filter(|_| !is_short) else {
            return Self::Points(Points { parallel, rounds: 1 });
        };
        let reduced =
            if combiner.selection.needs_position() { reduced } else { nest.in_memory_order(largest, reduced) };
        Self::Reduction(Reduction { combiner, parallel, reduced, is_along_rows })
    }
}

/// About how many reads of an access differ.
fn elements(nest: &Nest<'_>, access: &Access<'_>) -> i64 {
    nest.likely_count(&Vec::from_iter(nest.longer_loops().filter(|index| access.follows(*index))))
}

impl Tiles {
    fn of(nest: &Nest<'_>, parallel: &[usize]) -> Option<Self> {
        let mut axes = nest.merge(parallel, &nest.used());
        let written_along = axes.pop()?.to_vec();
        let crossing = nest.read_inputs().filter(|input| input.follows(written_along[written_along.len() - 1]));
        let mut nearest = crossing.filter_map(|input| nest.nearest_loop(input));
        let place = nearest.find_map(|index| axes.iter().position(|axis| axis.contains(&index)))?;
        let read_along = axes.remove(place).to_vec();
        let is_wide = [&read_along, &written_along].iter().all(|axis| nest.likely_count(axis) >= TILE / 2);
        is_wide.then(|| Self { others: axes.concat(), read_along, written_along })
    }
}
