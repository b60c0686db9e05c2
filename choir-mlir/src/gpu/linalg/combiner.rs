//! Finds how a reduction combines its terms, where parts of it can be reduced apart and then combined in turn.

use super::body::{Body, is_number};
use super::selection::Selection;
use crate::ir::{Builder, Op, Type, TypeLike, Value, ValueLike};

/// Each takes shared memory on a GPU, and a temporary.
const MOST_OUTPUTS: usize = 8;
/// Each takes local memory on the CPU.
const MOST_TERMS: usize = 24;

/// A reduction's state has a value for each output, and last a position if its [`Selection`] needs one.
pub(super) struct Combiner<'c> {
    /// For each output. Those that have none are the selection's.
    pub chains: Vec<Option<Chain<'c>>>,
    pub selection: Selection<'c>,
    pub types: Vec<Type<'c>>,
}

/// An output that meets its terms in one operation, which is associative and commutative.
pub(super) struct Chain<'c> {
    /// Its name in `arith`.
    pub operation: &'static str,
    pub terms: Vec<Term<'c>>,
}

#[derive(Clone, Copy)]
pub(super) enum Term<'c> {
    Plain(Value<'c>),
    Subtracted(Value<'c>),
    /// The factors of a `math.fma`.
    Fused([Value<'c>; 2]),
}

impl<'c> Term<'c> {
    pub fn values(&self) -> &[Value<'c>] {
        match self {
            Self::Plain(value) | Self::Subtracted(value) => std::slice::from_ref(value),
            Self::Fused(factors) => factors,
        }
    }
}

impl<'c> Chain<'c> {
    /// Follows an output's new value back to its old one.
    fn of(body: &Body<'c>, output: usize) -> Option<Self> {
        let (mut value, mut terms, mut operations) = (body.yields[output], Vec::new(), Vec::new());
        let is_half = is_half(value.r#type());
        while value != body.held[output] {
            let op = Op::defining(value)?;
            let (carried, others): (Vec<_>, Vec<_>) = op.operands().into_iter().partition(|it| body.is_carried(*it));
            let [earlier] = carried[..] else { return None };
            value = earlier;
            let name = op.name().strip_prefix("arith.").unwrap_or(op.name());
            let (operation, term) = match name {
                // They stand around a sum of halves, which is kept in `f32` anyway.
                "extf" | "truncf" if is_half && (earlier.r#type().is_f32() || op.output().r#type().is_f32()) => {
                    continue;
                }
                "subf" if earlier == op.input(0) => ("addf", Term::Subtracted(others[0])),
                "subi" if earlier == op.input(0) => ("addi", Term::Subtracted(others[0])),
                "math.fma" if earlier == op.input(2) => ("addf", Term::Fused([others[0], others[1]])),
                _ => {
                    let known = ["addf", "addi", "mulf", "muli", "andi", "ori", "xori"];
                    (known.into_iter().find(|known| *known == name)?, Term::Plain(others[0]))
                }
            };
            operations.push(operation);
            terms.insert(0, term);
        }
        let operation = *operations.first()?;
        operations.iter().all(|other| *other == operation).then_some(Self { operation, terms })
    }

    /// The value that changes nothing. For a sum of floats that is negative zero.
    pub fn identity(&self, code: &Builder<'c>, ty: Type<'c>) -> Value<'c> {
        let float = if ty.is_f64() { "f64" } else { "f32" };
        match self.operation {
            "addf" => code.float(float, "-0.0"),
            "mulf" => code.float(float, "1.0"),
            "muli" => code.int(ty, 1),
            "andi" => code.int(ty, -1),
            _ => code.int(ty, 0),
        }
    }

    /// Adds the terms to `total`. `values` gives what each of theirs has become.
    fn add(&self, code: &Builder<'c>, total: Value<'c>, values: &mut impl Iterator<Item = Value<'c>>) -> Value<'c> {
        let ty = total.r#type();
        self.terms.iter().fold(total, |total, term| {
            let own: Vec<_> = values.take(term.values().len()).map(|value| code.cast_float(value, ty)).collect();
            match term {
                Term::Plain(_) => code.arith(self.operation, total, own[0]),
                Term::Subtracted(_) => code.arith(if ty.is_float() { "subf" } else { "subi" }, total, own[0]),
                Term::Fused(_) => code.op("math.fma", &[own[0], own[1], total]).value(ty),
            }
        })
    }
}

pub(super) fn is_half(ty: Type<'_>) -> bool {
    ty.is_f16() || ty.is_bf16()
}

impl<'c> Combiner<'c> {
    pub fn of(code: &Builder<'c>, body: &Body<'c>) -> Option<Self> {
        if body.held.len() > MOST_OUTPUTS || !body.held.iter().all(|it| is_number(it.r#type())) || !body.can_reorder() {
            return None;
        }
        let chains: Vec<_> = (0..body.held.len()).map(|output| Chain::of(body, output)).collect();
        let selected: Vec<_> = (0..chains.len()).filter(|output| chains[*output].is_none()).collect();
        let selection = Selection::of(body, &selected)?;
        let state_type = |(held, chain): (&Value<'c>, &Option<_>)| {
            if chain.is_some() && is_half(held.r#type()) { code.ty("f32") } else { held.r#type() }
        };
        let mut types: Vec<_> = body.held.iter().zip(&chains).map(state_type).collect();
        types.extend(selection.needs_position().then(|| code.ty("index")));
        Some(Self { chains, selection, types }).filter(|this| this.terms().len() <= MOST_TERMS)
    }

    /// The body's values that a step takes: the chains' in turn, and then the selection's.
    pub fn terms(&self) -> Vec<Value<'c>> {
        let of_chains = self.chains.iter().flatten().flat_map(|chain| &chain.terms).flat_map(Term::values);
        of_chains.copied().chain(self.selection.terms()).collect()
    }

    /// The state after one more round, which has these [`Self::terms`]. Positions count from 1.
    pub fn step(
        &self,
        code: &Builder<'c>,
        state: &[Value<'c>],
        terms: &[Value<'c>],
        position: Value<'c>,
    ) -> Vec<Value<'c>> {
        let (mut next, mut terms) = (state.to_vec(), terms.iter().copied());
        for (total, chain) in next.iter_mut().zip(&self.chains) {
            chain.as_ref().inspect(|chain| *total = chain.add(code, *total, &mut terms));
        }
        self.selection.step(code, &mut next, terms, position);
        next
    }

    /// Combines two states, or two vectors of them.
    pub fn merge(&self, code: &Builder<'c>, one: &[Value<'c>], other: &[Value<'c>]) -> Vec<Value<'c>> {
        let mut merged = one.to_vec();
        for ((total, other), chain) in merged.iter_mut().zip(other).zip(&self.chains) {
            chain.as_ref().inspect(|chain| *total = code.arith(chain.operation, *total, *other));
        }
        self.selection.merge(code, &mut merged, other);
        merged
    }
}
