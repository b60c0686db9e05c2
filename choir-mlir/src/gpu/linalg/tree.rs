//! A reduction that is cut into parts, which blocks reduce at the same time. A second launch merges their states.

use super::combiner::Combiner;
use super::fold::Fold;
use super::nest::{Nest, PARTIALS};
use super::num::Num;
use super::space::{Axes, Point, Space};
use crate::ir::{Builder, Type, TypeExt, Value, ValueLike};

/// The threads of a block are 2 to this power.
pub(super) const THREADS_LOG: i64 = 8;
/// Enough to fill the largest GPUs. With that many blocks for the outputs alone, nothing is cut.
const ENOUGH_BLOCKS: i64 = 1024;
/// The terms that a thread should have before its output gets more threads, and as a power of 2 before it gets more blocks.
const TERMS_OF_THREAD: i64 = 16;
const TERMS_OF_PART_LOG: i64 = 5;
/// As powers of 2: the fewest neighbours in a row that threads read together, and the most that they need to.
const SECTOR_LOG: i64 = 3;
const LINE_LOG: i64 = 5;
/// Parts start at multiples of this.
const PART_STEP: i64 = 32;

pub(super) struct Reduction<'c> {
    pub combiner: Combiner<'c>,
    /// The loops, outermost first.
    pub parallel: Vec<usize>,
    pub reduced: Vec<usize>,
    /// Whether an output's terms are neighbours in memory, and not the terms of neighbouring outputs.
    pub is_along_rows: bool,
}

/// How a launch shares out a reduction. It follows from the sizes alone, so the host and the kernel agree on it.
#[derive(Clone, Copy)]
pub(super) struct Split<'c> {
    /// The threads of a block that share an output, as a power of 2.
    pub lanes_log: Num<'c>,
    /// The blocks that it takes to cover the outputs once.
    pub groups: Num<'c>,
    /// The blocks that share an output.
    pub parts: Num<'c>,
}

impl<'c> Split<'c> {
    fn of_blocks(outputs: Num<'c>, terms: Num<'c>, is_along_rows: bool) -> Self {
        let wanted = terms.div_ceil(TERMS_OF_THREAD).log2_ceil(THREADS_LOG);
        let threads_log = terms.like(THREADS_LOG);
        let lanes_log =
            if is_along_rows { wanted.max(SECTOR_LOG) } else { wanted.min(threads_log - outputs.log2_ceil(LINE_LOG)) };
        let groups = outputs.div_ceil(terms.like(1) << (threads_log - lanes_log));
        Self { lanes_log, groups, parts: terms.like(1) }
    }

    pub fn first(code: &'c Builder<'c>, nest: &Nest<'c>, reduction: &Reduction<'c>) -> Self {
        let (outputs, terms) = (nest.count(code, &reduction.parallel), nest.count(code, &reduction.reduced));
        let whole = Self::of_blocks(outputs, terms, reduction.is_along_rows);
        let most = terms >> (whole.lanes_log + TERMS_OF_PART_LOG);
        // That spares a second kernel where only the number of outputs is dynamic.
        let is_short = |terms| terms < 2 << (SECTOR_LOG + TERMS_OF_PART_LOG);
        if terms.known().is_some_and(is_short) || most.known().is_some_and(|most| most <= 1) {
            return whole;
        }
        Self { parts: most.min(terms.like(ENOUGH_BLOCKS) / whole.groups.max(1)).max(1), ..whole }
    }

    /// That of the launch which merges the parts of this one.
    pub fn second(self, outputs: Num<'c>) -> Self {
        Self::of_blocks(outputs, self.parts, true)
    }
}

/// One of the two launches, in its kernel.
pub(super) struct Tree<'c> {
    pub fold: Fold<'c>,
    pub outputs: Axes<'c>,
    pub terms: Axes<'c>,
    pub split: Split<'c>,
    pub is_along_rows: bool,
    /// How many outputs are likely to be neighbours.
    pub likely_run: i64,
    /// For each value of the state, a row of parts for each output.
    partials: Vec<Value<'c>>,
    pub is_second: bool,
}

impl<'c> Tree<'c> {
    /// `None` if the op has the wrong partials.
    pub fn new(space: &'c Space<'c>, reduction: Reduction<'c>) -> Option<Self> {
        let nest = space.nest;
        let partials = nest.op.segments().swap_remove(PARTIALS);
        let first = Split::first(space.code, nest, &reduction);
        let is_second = nest.op.string("stage").is_some_and(|stage| stage == "second");
        let has_partials = partials.iter().map(|it| it.r#type().element()).eq(reduction.combiner.types.iter().copied());
        if !has_partials && (is_second || first.parts.known() != Some(1)) {
            return None;
        }
        let outputs = space.axes(&reduction.parallel);
        let innermost = nest.merge(&reduction.parallel, &nest.used()).pop().unwrap_or_default();
        Some(Self {
            terms: if is_second { space.standing(first.parts) } else { space.axes(&reduction.reduced) },
            split: if is_second { first.second(outputs.count) } else { first },
            is_along_rows: is_second || reduction.is_along_rows,
            likely_run: nest.likely_count(innermost),
            fold: Fold::new(space, reduction.combiner),
            outputs,
            partials,
            is_second,
        })
    }

    /// The numbers of a part's terms: from one up to the other.
    pub fn range(&self, part: Num<'c>) -> [Num<'c>; 2] {
        let count = self.terms.count;
        if self.split.parts.known() == Some(1) {
            return [count.like(0), count];
        }
        let length = count.div_ceil(self.split.parts).next_multiple_of(PART_STEP);
        [part, part + 1].map(|part| (part * length).min(count))
    }

    /// The state that a lane of a part starts from.
    pub fn start(&self, point: &Point<'c>, part: Num<'c>, lane: Num<'c>) -> Vec<Value<'c>> {
        self.fold.start_part(point, (part + lane + i64::from(self.is_second)).is(0))
    }

    /// The values of the term of this number, which is at `point`. In the second launch they are a part's state.
    pub fn term(&self, point: &Point<'c>, output: Num<'c>, term: Num<'c>) -> Vec<Value<'c>> {
        let space = self.fold.space;
        if !self.is_second {
            return space.evaluate(&self.fold.combiner().terms(), point, &[]);
        }
        let place = (output * self.terms.count + term).value();
        self.partials.iter().map(|partial| space.code.read(*partial, &[place])).collect()
    }

    pub fn term_types(&self) -> Vec<Type<'c>> {
        if self.is_second {
            self.fold.types()
        } else {
            self.fold.combiner().terms().iter().map(ValueLike::r#type).collect()
        }
    }

    /// Takes in a term that has these values and this number. All may be vectors.
    pub fn take(&self, state: &[Value<'c>], values: &[Value<'c>], number: Value<'c>) -> Vec<Value<'c>> {
        let code = self.fold.space.code;
        if self.is_second {
            return self.merge(state, values);
        }
        self.fold.combiner().step(code, state, values, code.arith_by("addi", number, 1))
    }

    /// Takes in the term of this number, which is at `point`.
    pub fn step(&self, state: &[Value<'c>], point: &Point<'c>, output: Num<'c>, term: Num<'c>) -> Vec<Value<'c>> {
        self.take(state, &self.term(point, output, term), term.value())
    }

    pub fn merge(&self, one: &[Value<'c>], other: &[Value<'c>]) -> Vec<Value<'c>> {
        self.fold.combiner().merge(self.fold.space.code, one, other)
    }

    /// Runs `body` with what stores the state of a part: as the result if there is no other part.
    pub fn finish(&self, part: Num<'c>, body: impl Fn(&Store<'_, 'c>)) {
        let (code, parts) = (self.fold.space.code, self.split.parts);
        let as_result = || body(&|state, point, _| self.fold.finish(state, point));
        let as_partial = || {
            body(&|state, _, output| {
                let place = (output * parts + part).value();
                state.iter().zip(&self.partials).for_each(|(value, partial)| code.write(*value, *partial, &[place]));
            });
        };
        match parts.known() {
            Some(1) => as_result(),
            Some(_) => as_partial(),
            None => {
                let [alone, shared] = code.branch(parts.is(1));
                code.inside(alone, |_| as_result());
                code.inside(shared, |_| as_partial());
            }
        }
    }
}

/// Takes a state, and the point and the number of its output.
pub(super) type Store<'a, 'c> = dyn Fn(&[Value<'c>], &Point<'c>, Num<'c>) + 'a;
