//! An op's loops in a kernel: where each access is at a point of them, and ways through the points.

use super::body::Body;
use super::nest::{Access, Nest};
use super::num::{Hint, Num};
use crate::ir::{Builder, DYNAMIC, Value};

pub(super) struct Space<'c> {
    pub code: &'c Builder<'c>,
    pub nest: &'c Nest<'c>,
    pub body: Body<'c>,
    /// Where all indices are zero.
    pub origin: Point<'c>,
    /// For each access, the stride of each of its dimensions.
    strides: Vec<Vec<Num<'c>>>,
    /// For each access that has one, its memory as one row.
    memories: Vec<Option<Value<'c>>>,
}

/// The offset of each access, or a distance between such.
#[derive(Clone)]
pub(super) struct Point<'c>(Vec<Num<'c>>);

impl<'c> Point<'c> {
    pub fn plus(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| *own + *other).collect())
    }

    /// The point that is `count` times `step` further on.
    pub fn after(&self, count: Num<'c>, step: &Self) -> Self {
        Self(self.0.iter().zip(&step.0).map(|(own, step)| *own + count * *step).collect())
    }
}

impl<'c> Space<'c> {
    pub fn new(code: &'c Builder<'c>, nest: &'c Nest<'c>) -> Self {
        let (mut origin, mut strides, mut memories) = (Vec::new(), Vec::new(), Vec::new());
        for Access { memref, dims, .. } in &nest.accesses {
            let parts = memref.map(|memref| code.take_apart(memref));
            let stride = |dim: usize| match (dims[dim].stride, &parts) {
                (None, Some(parts)) => Num::new(code, parts.strides[dim]),
                (stride, _) => Num::new(code, stride.unwrap_or(1)),
            };
            let own: Vec<_> = (0..dims.len()).map(stride).collect();
            let offset = parts.as_ref().map_or(Num::new(code, 0), |parts| Num::new(code, parts.offset));
            origin.push(dims.iter().zip(&own).fold(offset, |offset, (dim, stride)| offset + *stride * dim.constant));
            strides.push(own);
            memories.push(parts.map(|parts| code.flatten(parts.base, DYNAMIC, Some(code.int("index", i64::MAX)))));
        }
        Self { code, nest, body: nest.body(), origin: Point(origin), strides, memories }
    }

    pub fn num(&self, number: i64) -> Num<'c> {
        Num::new(self.code, number)
    }

    /// No distance at all.
    pub fn zero(&self) -> Point<'c> {
        Point(vec![self.num(0); self.strides.len()])
    }

    pub fn axes(&self, loops: &[usize]) -> Axes<'c> {
        self.axes_for(loops, &self.nest.used())
    }

    /// The points of `loops`, as only these accesses see them. The fewer those are, the more loops merge.
    pub fn axes_for(&self, loops: &[usize], accesses: &[usize]) -> Axes<'c> {
        let axis = |run: &[usize]| {
            let (innermost, mut step) = (run[run.len() - 1], self.zero());
            for &at in accesses {
                let moves = self.nest.accesses[at].dims.iter().zip(&self.strides[at]);
                step.0[at] = moves.fold(self.num(0), |step, (dim, stride)| step + *stride * dim.multiples[innermost]);
            }
            Axis { size: self.nest.count(self.code, run), step }
        };
        let mut outer: Vec<_> = self.nest.merge(loops, accesses).into_iter().map(axis).collect();
        let inner = outer.pop().unwrap_or_else(|| Axis { size: self.num(1), step: self.zero() });
        let count = outer.iter().fold(inner.size, |count, axis| count * axis.size);
        Axes { code: self.code, outer, inner, count }
    }

    /// One axis of this size, along which nothing moves.
    pub fn standing(&self, count: Num<'c>) -> Axes<'c> {
        Axes { code: self.code, outer: Vec::new(), inner: Axis { size: count, step: self.zero() }, count }
    }

    /// The body's values `wanted` at a point, if the outputs have `held` so far.
    pub fn evaluate(&self, wanted: &[Value<'c>], point: &Point<'c>, held: &[Value<'c>]) -> Vec<Value<'c>> {
        let outputs = &self.nest.outputs;
        let argument = |at| if outputs.contains(&at) { held[at - outputs.start] } else { self.read(at, point) };
        self.body.copy(self.code, wanted, argument)
    }

    /// Whether [`Self::evaluate_lanes`] can give these values: they are plain, and read only neighbours along `step`.
    pub fn has_lanes(&self, wanted: &[Value<'c>], step: &Point<'c>) -> bool {
        let are_neighbours = |at: &usize| matches!(step.0[*at].known(), Some(0 | 1));
        self.body.sources_of_plain(wanted).is_some_and(|sources| sources.iter().all(are_neighbours))
    }

    /// The same values at so many points from `point` on, as vectors.
    pub fn evaluate_lanes(
        &self,
        wanted: &[Value<'c>],
        point: &Point<'c>,
        step: &Point<'c>,
        lanes: i64,
    ) -> Vec<Value<'c>> {
        let code = self.code;
        self.body.copy_in_lanes(code, wanted, lanes, |at| match (step.0[at].known(), self.memories[at]) {
            (Some(0), _) => code.splat(self.read(at, point), lanes),
            (_, Some(memory)) => code.read_vector(memory, point.0[at].value(), lanes),
            (_, None) => code.arith("addi", code.splat(point.0[at].value(), lanes), code.lane_numbers("index", lanes)),
        })
    }

    fn read(&self, access: usize, point: &Point<'c>) -> Value<'c> {
        let offset = point.0[access].value();
        self.memories[access].map_or(offset, |memory| self.code.read(memory, &[offset]))
    }

    /// What each output is before the op.
    pub fn initial(&self, point: &Point<'c>) -> Vec<Value<'c>> {
        let outputs = self.nest.outputs.clone().enumerate();
        outputs.map(|(output, at)| self.nest.fill_of(output).unwrap_or_else(|| self.read(at, point))).collect()
    }

    /// Stores an element of each output.
    pub fn write(&self, values: &[Value<'c>], point: &Point<'c>) {
        for (at, value) in self.nest.outputs.clone().zip(values) {
            self.memories[at].inspect(|memory| self.code.write(*value, *memory, &[point.0[at].value()]));
        }
    }
}

pub(super) struct Axis<'c> {
    pub size: Num<'c>,
    pub step: Point<'c>,
}

/// The points of some loops, numbered in the order of those loops.
pub(super) struct Axes<'c> {
    code: &'c Builder<'c>,
    outer: Vec<Axis<'c>>,
    pub inner: Axis<'c>,
    pub count: Num<'c>,
}

/// Points that follow each other along the innermost axis.
pub(super) struct Run<'c> {
    pub start: Point<'c>,
    /// The number of the first.
    pub first: Num<'c>,
    pub length: Num<'c>,
}

impl<'c> Axes<'c> {
    /// The point of a number, which is below the count.
    pub fn at(&self, base: &Point<'c>, number: Num<'c>) -> Point<'c> {
        let (mut point, mut rest, mut axis) = (base.clone(), number, &self.inner);
        for next in self.outer.iter().rev() {
            point = point.after(rest % axis.size, &axis.step);
            rest = rest / axis.size;
            axis = next;
        }
        point.after(rest, &axis.step)
    }

    /// Cuts the points from one number up to another into runs.
    pub fn runs(&self, base: &Point<'c>, [from, to]: [Num<'c>; 2], body: impl FnOnce(Run<'c>)) {
        if self.outer.is_empty() {
            return body(Run { start: self.at(base, from), first: from, length: to - from });
        }
        let next = |[first]: [Value<'c>; 1]| {
            let first = from.like(first);
            let length = (self.inner.size - first % self.inner.size).min(to - first);
            body(Run { start: self.at(base, first), first, length });
            [(first + length).value()]
        };
        self.code.repeat([from.value()], |[first]| from.like(first).is_below(to), next);
    }

    /// Visits the same points, each with its number, in loops that LLVM can vectorise.
    pub fn walk(&self, base: &Point<'c>, range: [Num<'c>; 2], body: impl FnOnce(&Point<'c>, Num<'c>)) {
        self.runs(base, range, |run| self.along(&run, Hint::Free, |point, lane| body(point, run.first + lane)));
    }

    /// Visits a run's points, each with its place in the run.
    pub fn along(&self, run: &Run<'c>, hint: Hint, body: impl FnOnce(&Point<'c>, Num<'c>)) {
        run.length.like(0).up_to(run.length, hint, |lane| body(&run.start.after(lane, &self.inner.step), lane));
    }

    /// Takes a state through all points, in a loop for each axis.
    pub fn fold(&self, base: &Point<'c>, state: &[Value<'c>], step: &Step<'_, 'c>) -> Vec<Value<'c>> {
        let axes: Vec<_> = self.outer.iter().chain([&self.inner]).filter(|axis| axis.size.known() != Some(1)).collect();
        fold_axes(&axes, base, state, step)
    }
}

type Step<'a, 'c> = dyn Fn(&Point<'c>, &[Value<'c>]) -> Vec<Value<'c>> + 'a;

fn fold_axes<'c>(axes: &[&Axis<'c>], base: &Point<'c>, state: &[Value<'c>], step: &Step<'_, 'c>) -> Vec<Value<'c>> {
    let Some((axis, inner)) = axes.split_first() else { return step(base, state) };
    let round = |index, state: &[Value<'c>]| fold_axes(inner, &base.after(index, &axis.step), state, step);
    axis.size.like(0).fold_up_to(axis.size, Hint::Free, state, round)
}
