//! What is known of an op's loops at compile time, and of how each operand follows them.

use super::body::Body;
use super::num::Num;
use crate::gpu::types;
use crate::ir::{Builder, Op, TypeLike, Value, ValueLike, map_results, uses};
use melior::ir::AffineExpr;
use std::cmp::Reverse;

/// What a size that only the launch knows is taken to be, where code must be chosen.
const USUAL_SIZE: i64 = 1024;

/// The groups of a `choir.spread`'s operands. A `linalg.generic` has the first two.
pub(super) const INPUTS: usize = 0;
pub(super) const OUTPUTS: usize = 1;
pub(super) const FILLS: usize = 2;
pub(super) const PARTIALS: usize = 3;

pub(super) struct Nest<'c> {
    pub op: Op<'c>,
    pub loops: Vec<Loop<'c>>,
    /// One for each argument of a `choir.spread`'s body: the inputs, the outputs, and the loops' own indices.
    pub accesses: Vec<Access<'c>>,
    pub outputs: std::ops::Range<usize>,
}

pub(super) struct Loop<'c> {
    pub size: Option<i64>,
    pub is_reduction: bool,
    /// A memref, and its dimension that has the loop's size.
    measure: (Value<'c>, usize),
}

/// How an offset follows the loops.
pub(super) struct Access<'c> {
    /// `None` for a scalar, and for a loop's index, which is its own offset.
    pub memref: Option<Value<'c>>,
    pub dims: Vec<Dimension>,
    /// Whether the strides follow from the sizes.
    is_dense: bool,
}

pub(super) struct Dimension {
    /// The index is `constant` and a multiple of each loop's.
    pub multiples: Vec<i64>,
    pub constant: i64,
    pub stride: Option<i64>,
    size: Option<i64>,
    likely_stride: i64,
}

impl Dimension {
    /// The loop whose index it is, if it is nothing more.
    fn only_loop(&self) -> Option<usize> {
        let mut used = self.multiples.iter().enumerate().filter(|(_, multiple)| **multiple != 0);
        used.next()
            .filter(|(_, multiple)| **multiple == 1 && self.constant == 0 && used.next().is_none())
            .map(|it| it.0)
    }

    /// Adds `factor` times `index` to its own. `None` if that is not linear.
    fn add(&mut self, index: AffineExpr<'_>, factor: i64) -> Option<()> {
        if index.is_add() {
            self.add(index.lhs(), factor)?;
            return self.add(index.rhs(), factor);
        }
        if index.is_mul() && index.rhs().is_constant() {
            return self.add(index.lhs(), factor.checked_mul(index.rhs().constant_value())?);
        }
        if index.is_constant() {
            self.constant = self.constant.checked_add(factor.checked_mul(index.constant_value())?)?;
            return Some(());
        }
        let multiple = self.multiples.get_mut(index.is_dim().then(|| index.dim_position())?)?;
        *multiple = multiple.checked_add(factor)?;
        Some(())
    }
}

impl<'c> Access<'c> {
    fn of_operand(operand: Value<'c>, indices: &[AffineExpr<'c>], loops: usize) -> Option<Self> {
        if !operand.r#type().is_shaped() {
            return indices.is_empty().then_some(Self { memref: None, dims: Vec::new(), is_dense: false });
        }
        let layout = types::parts(operand.r#type())?.1.filter(|layout| layout.sizes.len() == indices.len())?;
        let mut dims = Vec::new();
        let (mut dense_stride, mut likely_dense_stride) = (Some(1), 1i64);
        for (dim, (&index, &size)) in indices.iter().zip(&layout.sizes).enumerate().rev() {
            let stride = layout.strides.as_ref().map_or(dense_stride, |strides| strides[dim]);
            let likely_stride = stride.unwrap_or(likely_dense_stride);
            let mut dimension = Dimension { multiples: vec![0; loops], constant: 0, stride, size, likely_stride };
            dimension.add(index, 1)?;
            dims.insert(0, dimension);
            dense_stride = dense_stride.zip(size).and_then(|(stride, size)| i64::checked_mul(stride, size));
            likely_dense_stride = likely_dense_stride.saturating_mul(size.unwrap_or(USUAL_SIZE));
        }
        Some(Self { memref: Some(operand), dims, is_dense: layout.strides.is_none() })
    }

    fn of_index(own: usize, loops: usize) -> Self {
        let multiples = (0..loops).map(|other| i64::from(other == own)).collect();
        let dimension = Dimension { multiples, constant: 0, stride: Some(1), size: None, likely_stride: 1 };
        Self { memref: None, dims: vec![dimension], is_dense: false }
    }

    pub fn follows(&self, index: usize) -> bool {
        self.dims.iter().any(|dim| dim.multiples[index] != 0)
    }

    /// How far a round of a loop is likely to move it.
    pub fn likely_step(&self, index: usize) -> i64 {
        let steps = self.dims.iter().map(|dim| dim.multiples[index].saturating_mul(dim.likely_stride));
        steps.fold(0, i64::saturating_add).saturating_abs()
    }

    fn static_step(&self, index: usize) -> Option<i64> {
        let mut moved = self.dims.iter().filter(|dim| dim.multiples[index] != 0);
        moved.try_fold(0i64, |step, dim| step.checked_add(dim.multiples[index].checked_mul(dim.stride?)?))
    }

    /// The one dimension that follows a loop, if that is indexed by the loop alone.
    fn only_dimension(&self, index: usize) -> Option<usize> {
        let mut moved = (0..self.dims.len()).filter(|dim| self.dims[*dim].multiples[index] != 0);
        moved.next().filter(|dim| moved.next().is_none() && self.dims[*dim].only_loop() == Some(index))
    }

    /// Whether a round of `outer` moves it as far as all rounds of `inner`, which has this size.
    fn continues(&self, outer: usize, inner: usize, size: Option<i64>) -> bool {
        let whole_inner =
            self.static_step(inner).and_then(|step| if step == 0 { Some(0) } else { step.checked_mul(size?) });
        let are_neighbours = |(outer, inner): (usize, usize)| {
            outer < inner && self.dims[outer + 1..inner].iter().all(|between| between.size == Some(1))
        };
        whole_inner.is_some_and(|whole| self.static_step(outer) == Some(whole))
            || self.is_dense && self.only_dimension(outer).zip(self.only_dimension(inner)).is_some_and(are_neighbours)
    }

    /// Whether the loops reach all of its elements.
    pub fn is_covered(&self) -> bool {
        let is_covered = |dim: &Dimension| dim.only_loop().and_then(|index| self.only_dimension(index)).is_some();
        self.dims.iter().all(|dim| dim.size == Some(1) || is_covered(dim))
    }
}

impl<'c> Nest<'c> {
    /// `None` unless all indices are linear, and each point of the parallel loops has its own element of each output.
    pub fn of(op: Op<'c>) -> Option<Self> {
        let (groups, kinds, maps) = (op.segments(), op.array("iterator_types"), op.array("indexing_maps"));
        let operands = groups.get(..=OUTPUTS)?.concat();
        let access = |(&operand, &map)| Access::of_operand(operand, &map_results(map), kinds.len());
        let mut accesses = operands.iter().zip(&maps).map(access).collect::<Option<Vec<_>>>()?;
        let parallel = op.parse_attribute("#linalg.iterator_type<parallel>");
        let describe = |(index, &kind)| {
            let dims = accesses.iter().flat_map(|access| access.dims.iter().enumerate().map(move |dim| (access, dim)));
            let measures = dims.filter(|(_, (_, dim))| dim.only_loop() == Some(index));
            let (access, (number, dim)) = measures.min_by_key(|(_, (_, dim))| dim.size.is_none())?;
            Some(Loop { size: dim.size, is_reduction: kind != parallel, measure: (access.memref?, number) })
        };
        let loops = kinds.iter().enumerate().map(describe).collect::<Option<Vec<_>>>()?;
        accesses.extend((0..loops.len()).map(|index| Access::of_index(index, loops.len())));
        let nest = Self { op, loops, accesses, outputs: groups[INPUTS].len()..operands.len() };

        let is_own = |output: &Access<'_>| {
            let has_dimension = |index| output.dims.iter().any(|dim| dim.only_loop() == Some(index));
            output.memref.is_some()
                && nest.parallel().into_iter().all(has_dimension)
                && !nest.reduced().into_iter().any(|index| output.follows(index))
        };
        let has_work = !nest.outputs.is_empty() && nest.loops.iter().all(|it| it.size != Some(0));
        (maps.len() == operands.len() && has_work && nest.accesses[nest.outputs.clone()].iter().all(is_own))
            .then_some(nest)
    }

    /// The same for a `choir.spread`, whose verifier checks little.
    pub fn of_spread(op: Op<'c>) -> Option<Self> {
        let nest = Self::of(op)?;
        let yields = op.children().last()?.operands();
        let is_whole = op.arguments().len() == nest.accesses.len() && yields.len() == nest.outputs.len();
        is_whole.then_some(nest)
    }

    pub fn body(&self) -> Body<'c> {
        Body::of(self.op, self.outputs.clone())
    }

    /// The value that an output starts as, unless that is what it holds.
    pub fn fill_of(&self, output: usize) -> Option<Value<'c>> {
        let place = self.op.integers("filled")?.iter().position(|filled| *filled == output as i64)?;
        self.op.segments()[FILLS].get(place).copied()
    }

    /// The accesses that count: the outputs, and those that the body uses.
    pub fn used(&self) -> Vec<usize> {
        let arguments = self.op.arguments();
        (0..arguments.len()).filter(|at| self.outputs.contains(at) || !uses(arguments[*at]).is_empty()).collect()
    }

    /// The memrefs that the body reads, and not through an output.
    pub fn read_inputs(&self) -> impl Iterator<Item = &Access<'c>> {
        let inputs = self.used().into_iter().filter(|at| *at < self.outputs.start);
        inputs.map(|at| &self.accesses[at]).filter(|access| access.memref.is_some())
    }

    pub fn first_output(&self) -> &Access<'c> {
        &self.accesses[self.outputs.start]
    }

    /// The parallel loops, but for those of one round.
    pub fn parallel(&self) -> Vec<usize> {
        self.longer_loops().filter(|index| !self.loops[*index].is_reduction).collect()
    }

    /// The others, but for those of one round.
    pub fn reduced(&self) -> Vec<usize> {
        self.longer_loops().filter(|index| self.loops[*index].is_reduction).collect()
    }

    pub fn longer_loops(&self) -> impl Iterator<Item = usize> {
        (0..self.loops.len()).filter(|index| self.loops[*index].size != Some(1))
    }

    /// The loop along which an access moves least. A parallel one wins a tie.
    pub fn nearest_loop(&self, access: &Access<'_>) -> Option<usize> {
        let followed = self.longer_loops().filter(|index| access.follows(*index));
        followed.min_by_key(|index| (access.likely_step(*index), self.loops[*index].is_reduction))
    }

    /// The loops in the order that takes an access through its memory. Those that it ignores come first.
    pub fn in_memory_order(&self, access: &Access<'_>, mut loops: Vec<usize>) -> Vec<usize> {
        loops.sort_by_key(|index| (access.follows(*index), Reverse(access.likely_step(*index))));
        loops
    }

    /// Cuts `loops` into runs, each of which these accesses cannot tell from one loop.
    pub fn merge<'a>(&self, loops: &'a [usize], accesses: &[usize]) -> Vec<&'a [usize]> {
        let continues = |&outer: &usize, &inner: &usize| {
            accesses.iter().all(|at| self.accesses[*at].continues(outer, inner, self.loops[inner].size))
        };
        loops.chunk_by(continues).collect()
    }

    /// The points of these loops, if their number is static.
    pub fn static_count(&self, loops: &[usize]) -> Option<i64> {
        loops.iter().try_fold(1i64, |count, index| Some(count.saturating_mul(self.loops[*index].size?)))
    }

    pub fn likely_count(&self, loops: &[usize]) -> i64 {
        loops.iter().map(|index| self.loops[*index].size.unwrap_or(USUAL_SIZE)).fold(1, i64::saturating_mul)
    }

    /// The number of their points, on the host or in a kernel.
    pub fn count(&self, code: &'c Builder<'c>, loops: &[usize]) -> Num<'c> {
        let size = |index: &usize| {
            let Loop { size, measure: (memref, dim), .. } = self.loops[*index];
            size.map_or_else(
                || Num::new(code, code.size(memref, code.int("index", dim as i64))),
                |it| Num::new(code, it),
            )
        };
        loops.iter().map(size).fold(Num::new(code, 1), |count, size| count * size)
    }
}
