//! The state that an element of each output has during its reduction.

use super::combiner::{Combiner, is_half};
use super::space::{Point, Space};
use crate::ir::{Type, Value, ValueLike};

pub(super) struct Fold<'c> {
    pub space: &'c Space<'c>,
    /// Without it, a step is the body as it is written.
    combiner: Option<Combiner<'c>>,
}

impl<'c> Fold<'c> {
    pub fn new(space: &'c Space<'c>, combiner: Combiner<'c>) -> Self {
        Self { space, combiner: Some(combiner) }
    }

    pub fn as_written(space: &'c Space<'c>) -> Self {
        Self { space, combiner: None }
    }

    /// For terms that come one by one. It differs from what is written only by its wider sums.
    pub fn in_order(space: &'c Space<'c>) -> Self {
        let widens = |combiner: &Combiner<'c>| {
            space.body.held.iter().zip(&combiner.types).any(|(held, ty)| held.r#type() != *ty)
        };
        let has_halves = space.body.held.iter().any(|held| is_half(held.r#type()));
        let combiner = (has_halves && !space.nest.reduced().is_empty()).then(|| Combiner::of(space.code, &space.body));
        Self { space, combiner: combiner.flatten().filter(widens) }
    }

    pub fn types(&self) -> Vec<Type<'c>> {
        let written = || self.space.body.held.iter().map(ValueLike::r#type).collect();
        self.combiner.as_ref().map_or_else(written, |combiner| combiner.types.clone())
    }

    /// The state before the first term.
    pub fn start(&self, point: &Point<'c>) -> Vec<Value<'c>> {
        let (code, types) = (self.space.code, self.types());
        let initial = self.space.initial(point).into_iter().zip(&types);
        let mut state: Vec<_> = initial.map(|(value, ty)| code.cast_float(value, *ty)).collect();
        state.resize_with(types.len(), || code.int("index", 0));
        state
    }

    /// The same for one of several parts. A selection may see the start many times, but a sum must have it once.
    pub fn start_part(&self, point: &Point<'c>, is_first: Value<'c>) -> Vec<Value<'c>> {
        let (code, mut state) = (self.space.code, self.start(point));
        for (total, chain) in state.iter_mut().zip(self.combiner.iter().flat_map(|combiner| &combiner.chains)) {
            chain
                .as_ref()
                .inspect(|chain| *total = code.select(is_first, *total, chain.identity(code, total.r#type())));
        }
        state
    }

    /// Takes in the term at `point`, where all terms come in order.
    pub fn step(&self, state: &[Value<'c>], point: &Point<'c>) -> Vec<Value<'c>> {
        let space = self.space;
        let Some(combiner) = &self.combiner else { return space.evaluate(&space.body.yields, point, state) };
        combiner.step(space.code, state, &space.evaluate(&combiner.terms(), point, &[]), space.num(0).value())
    }

    pub fn combiner(&self) -> &Combiner<'c> {
        self.combiner.as_ref().expect("only a reduction that has a combiner is cut into parts")
    }

    pub fn finish(&self, state: &[Value<'c>], point: &Point<'c>) {
        let Space { code, body, .. } = self.space;
        let results = state.iter().zip(&body.held).map(|(value, held)| code.cast_float(*value, held.r#type()));
        self.space.write(&Vec::from_iter(results), point);
    }

    /// The results at a point of an op that reduces nothing.
    pub fn once(&self, point: &Point<'c>) -> Vec<Value<'c>> {
        self.step(&self.start(point), point)
    }
}
