//! Finds the ops that are products of matrices, once their loops are grouped.
//!
//! A convolution is one too: the places in the image are one side's lines, the filters are the other's, and the depth is
//! the window and the channels. Nothing is copied for that, as an element's offset is its line's plus its depth's.

use super::combiner::{Combiner, Term};
use super::nest::Nest;
use super::space::{Axes, Point, Space};
use crate::ir::{Builder, Op, Type, TypeExt, TypeLike, Value, ValueLike};

/// With fewer lines on a side, or less depth, too little is used twice to pay for tiles.
pub(super) const FEWEST_LINES: i64 = 4;
const FEWEST_SUMS: i64 = 64;
const LEAST_DEPTH: i64 = 8;
/// With so few results and so great a depth, a reduction keeps more threads busy.
const FEW_RESULTS: i64 = 1024;
const GREAT_DEPTH: i64 = 2048;
/// With fewer factors in its columns, a product of one row is over too soon to be worth kernels of its own.
const MANY_FACTORS: i64 = 1 << 16;
/// A side of fewer lines does not fill a CPU's vector.
const NARROW: i64 = 8;

pub(super) struct Product<'c> {
    /// Each list of loops has the outermost first.
    pub batch: Vec<usize>,
    pub depth: Vec<usize>,
    pub rows: Side<'c>,
    /// As a rule, those along which the output is contiguous.
    pub columns: Side<'c>,
    /// The type of the factors and of their sums.
    pub ty: Type<'c>,
    is_subtracted: bool,
}

pub(super) struct Side<'c> {
    pub lines: Vec<usize>,
    /// Whether neighbours in memory differ in depth, and not in line.
    pub is_along_depth: bool,
    /// Its value in the body, and the accesses from which that is computed.
    factor: Value<'c>,
    pub accesses: Vec<usize>,
}

/// The two values whose product is a term.
fn factors<'c>(term: Term<'c>) -> Option<[Value<'c>; 2]> {
    let (Term::Plain(value) | Term::Subtracted(value)) = term else { return term.values().try_into().ok() };
    let op = Op::defining(value)?;
    let op = if op.is("arith.extf") { Op::defining(op.input(0))? } else { op };
    matches!(op.name(), "arith.mulf" | "arith.muli").then(|| [op.input(0), op.input(1)])
}

impl<'c> Product<'c> {
    /// `None` also for a product that is too thin for tiles.
    pub fn of(code: &Builder<'c>, nest: &Nest<'c>, combiner: &Combiner<'c>) -> Option<Self> {
        let body = nest.body();
        let [Some(chain)] = &combiner.chains[..] else { return None };
        let [term] = chain.terms[..] else { return None };
        let factors = factors(term).filter(|_| matches!(chain.operation, "addf" | "addi") && body.is_pure())?;
        let sources = factors.map(|factor| body.sources(factor));
        let follows = |side: usize, index| sources[side].iter().any(|at| nest.accesses[*at].follows(index));
        let parallel = nest.in_memory_order(nest.first_output(), nest.parallel());
        let side = |own: usize| {
            let lines = parallel.iter().copied().filter(|index| follows(own, *index) && !follows(1 - own, *index));
            let memref = sources[own].iter().map(|at| &nest.accesses[*at]).filter(|access| access.memref.is_some());
            let largest =
                memref.max_by_key(|access| nest.longer_loops().filter(|index| access.follows(*index)).count());
            let nearest = largest.and_then(|access| nest.nearest_loop(access));
            let is_along_depth = nearest.is_some_and(|index| nest.loops[index].is_reduction);
            Side { lines: lines.collect(), is_along_depth, factor: factors[own], accesses: sources[own].clone() }
        };
        let (mut rows, mut columns) = (side(0), side(1));
        let count = |side: &Side<'_>| nest.likely_count(&side.lines);
        let innermost = |side: &Side<'_>| parallel.iter().rposition(|index| side.lines.contains(index));
        if innermost(&rows) > innermost(&columns) {
            std::mem::swap(&mut rows, &mut columns);
        }
        if count(&columns) < NARROW && count(&rows) > count(&columns) {
            std::mem::swap(&mut rows, &mut columns);
        }

        let mut depth = nest.reduced();
        let along_depth = [&rows, &columns].into_iter().find(|side| side.is_along_depth);
        if let Some(&at) = along_depth.and_then(|side| side.accesses.first()) {
            depth = nest.in_memory_order(&nest.accesses[at], depth);
        }
        let is_thin = count(&rows).min(count(&columns)) < FEWEST_LINES
            || count(&rows).saturating_mul(count(&columns)) < FEWEST_SUMS
            || nest.likely_count(&depth) < LEAST_DEPTH;
        let is_deep = nest.static_count(&parallel).is_some_and(|results| results <= FEW_RESULTS)
            && nest.static_count(&depth).is_some_and(|depth| depth >= GREAT_DEPTH);
        let batch = parallel.iter().copied().filter(|&index| follows(0, index) == follows(1, index)).collect();
        // The low bits of a wider sum are those of a narrow one, and vectors of bytes have no multiplication.
        let sum = combiner.types[0];
        let ty = if sum.is_integer() && sum.bits() < 32 { code.ty("i32") } else { sum };
        let is_subtracted = matches!(term, Term::Subtracted(_));
        (!is_thin && !is_deep).then_some(Self { batch, depth, rows, columns, ty, is_subtracted })
    }

    /// Whether a launch may turn out to have too few rows for tiles, as one with a batch of one has.
    pub fn may_be_thin(&self, nest: &Nest<'c>) -> bool {
        let fewest_rows = self.rows.lines.iter().flat_map(|index| nest.loops[*index].size).fold(1, i64::saturating_mul);
        let factors = nest.likely_count(&[&self.batch[..], &self.columns.lines, &self.depth].concat());
        fewest_rows < FEWEST_LINES && factors >= MANY_FACTORS
    }

    /// The size of a factor.
    pub fn bytes(&self) -> i64 {
        if self.ty.bits() == 32 { 4 } else { 8 }
    }

    pub fn vector(&self, code: &Builder<'c>, lanes: i64) -> Type<'c> {
        code.ty(&format!("vector<{lanes}x{}>", self.ty))
    }

    pub fn zero(&self, code: &Builder<'c>) -> Value<'c> {
        if self.ty.is_float() { code.float(&self.ty.to_string(), "0.0") } else { code.int(self.ty, 0) }
    }

    pub fn add(&self, code: &Builder<'c>, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        code.arith(if self.ty.is_float() { "addf" } else { "addi" }, left, right)
    }

    /// `sums + scalar * vector`, with one rounding if the target `has_fma`.
    pub fn multiply_add(&self, code: &Builder<'c>, [scalar, vector, sums]: [Value<'c>; 3], has_fma: bool) -> Value<'c> {
        let repeated = code.cast("vector.broadcast", scalar, vector.r#type());
        match (self.ty.is_float(), has_fma) {
            (true, true) => code.op("math.fma", &[repeated, vector, sums]).value(sums.r#type()),
            (true, false) => self.add(code, sums, code.arith("mulf", repeated, vector)),
            (false, _) => self.add(code, sums, code.arith("muli", repeated, vector)),
        }
    }

    fn convert(&self, code: &Builder<'c>, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        if self.ty.is_float() { code.cast_float(value, to) } else { code.resize(value, to) }
    }

    /// A side's factor at a point.
    pub fn factor(&self, space: &Space<'c>, side: &Side<'c>, point: &Point<'c>) -> Value<'c> {
        self.convert(space.code, space.evaluate(&[side.factor], point, &[])[0], self.ty)
    }

    /// A side's lines, and its depth.
    pub fn axes(&self, space: &Space<'c>, side: &Side<'c>) -> [Axes<'c>; 2] {
        [&side.lines, &self.depth].map(|loops| space.axes_for(loops, &side.accesses))
    }

    /// The output's rows and columns.
    pub fn output_axes(&self, space: &Space<'c>) -> [Axes<'c>; 2] {
        [&self.rows, &self.columns].map(|side| space.axes_for(&side.lines, &[space.nest.outputs.start]))
    }

    /// Adds a sum of products to the output.
    pub fn finish(&self, space: &Space<'c>, sum: Value<'c>, point: &Point<'c>) {
        let (code, initial) = (space.code, space.initial(point)[0]);
        let start = self.convert(code, initial, self.ty);
        let total = match self.is_subtracted {
            true => code.arith(if self.ty.is_float() { "subf" } else { "subi" }, start, sum),
            false => self.add(code, start, sum),
        };
        space.write(&[self.convert(code, total, initial.r#type())], point);
    }
}
