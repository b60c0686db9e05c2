//! The body of a `choir.spread`: what each value in it depends on, and copies of it.

use crate::gpu::effects::{is_load, is_pure};
use crate::ir::{Builder, Op, Type, TypeExt, TypeLike, Value, ValueLike, id};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub(super) struct Body<'c> {
    /// All but the terminator.
    ops: Vec<Op<'c>>,
    arguments: Vec<Value<'c>>,
    /// What the outputs hold so far.
    pub held: Vec<Value<'c>>,
    pub yields: Vec<Value<'c>>,
    /// The values that depend on `held`.
    carried: HashSet<usize>,
}

/// The values that it takes, in its regions too.
fn all_operands(op: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    op.walk().into_iter().flat_map(Op::operands)
}

/// Whether every target computes with it, and with vectors of it.
pub(super) fn is_number(ty: Type<'_>) -> bool {
    ty.is_common_float() || ty.is_integer() || ty.is_index()
}

fn has_effects(op: Op<'_>) -> bool {
    !is_pure(op) && !is_load(op)
}

impl<'c> Body<'c> {
    pub fn of(spread: Op<'c>, outputs: Range<usize>) -> Self {
        let (mut ops, arguments) = (spread.children(), spread.arguments());
        let yields = ops.pop().map(Op::operands).unwrap_or_default();
        let held = arguments[outputs].to_vec();
        let mut carried: HashSet<usize> = held.iter().copied().map(id).collect();
        for &op in &ops {
            if all_operands(op).any(|operand| carried.contains(&id(operand))) {
                carried.extend(op.results().into_iter().map(id));
            }
        }
        Self { ops, arguments, held, yields, carried }
    }

    /// Whether it depends on what the outputs hold so far.
    pub fn is_carried(&self, value: Value<'c>) -> bool {
        self.carried.contains(&id(value))
    }

    /// Whether it only computes its results, so that it may run any number of times.
    pub fn is_pure(&self) -> bool {
        !self.ops.iter().copied().any(has_effects)
    }

    /// Whether its rounds may run in any order, as far as anything but the outputs can tell.
    pub fn can_reorder(&self) -> bool {
        let is_harmless =
            |op: Op<'c>| !has_effects(op) || matches!(op.name(), "cf.assert" | "scf.if" | "scf.for" | "scf.yield");
        let mut effects = self.ops.iter().copied().filter(|op| has_effects(*op));
        effects.all(|op| op.walk().into_iter().all(is_harmless) && !all_operands(op).any(|it| self.is_carried(it)))
    }

    /// Whether it is a few instructions, of which a kernel can afford several copies.
    pub fn is_light(&self) -> bool {
        self.ops.len() <= 24 && self.ops.iter().all(|op| op.dialect() == "arith")
    }

    /// The value that it yields, if it does nothing else and that comes from outside.
    pub fn only_constant(&self) -> Option<Value<'c>> {
        let [value] = self.yields[..] else { return None };
        (self.ops.is_empty() && !self.arguments.contains(&value)).then_some(value)
    }

    /// The operations that `wanted` and the body's effects need, and the numbers of the arguments that those take.
    fn slice(&self, wanted: &[Value<'c>]) -> (Vec<Op<'c>>, Vec<usize>) {
        let mut needed: HashSet<usize> = wanted.iter().copied().map(id).collect();
        let mut ops = Vec::new();
        for &op in self.ops.iter().rev() {
            if has_effects(op) || op.results().into_iter().any(|result| needed.contains(&id(result))) {
                needed.extend(all_operands(op).map(id));
                ops.push(op);
            }
        }
        ops.reverse();
        (ops, (0..self.arguments.len()).filter(|at| needed.contains(&id(self.arguments[*at]))).collect())
    }

    /// The numbers of the arguments that a value is computed from.
    pub fn sources(&self, value: Value<'c>) -> Vec<usize> {
        self.slice(&[value]).1
    }

    /// Computes `wanted` again, with the body's effects. `argument` gives an argument by its number.
    pub fn copy(
        &self,
        code: &Builder<'c>,
        wanted: &[Value<'c>],
        argument: impl Fn(usize) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let (ops, arguments) = self.slice(wanted);
        let mut copies: HashMap<usize, Value<'c>> =
            arguments.into_iter().map(|at| (id(self.arguments[at]), argument(at))).collect();
        for op in ops {
            let copy = op.clone_before(code.place());
            for user in copy.walk() {
                for (place, operand) in user.operands().into_iter().enumerate() {
                    copies.get(&id(operand)).inspect(|new| user.set_operand(place, **new));
                }
            }
            copies.extend(op.results().into_iter().map(id).zip(copy.results()));
        }
        wanted.iter().map(|value| copies.get(&id(*value)).copied().unwrap_or(*value)).collect()
    }

    /// The arguments that `wanted` are computed from, if that takes only operations that work on vectors too.
    pub fn sources_of_plain(&self, wanted: &[Value<'c>]) -> Option<Vec<usize>> {
        let (ops, arguments) = self.slice(wanted);
        let is_number = |value: &Value<'c>| is_number(value.r#type());
        let is_plain = |op: &Op<'c>| {
            let is_known = op.dialect() == "arith" && !op.is("arith.constant") || op.is("math.absf");
            is_known && op.operands().iter().chain(&op.results()).all(is_number)
        };
        ops.iter().all(is_plain).then_some(arguments)
    }

    /// As [`Self::copy`], for such values, in vectors of so many lanes. `argument` gives vectors.
    pub fn copy_in_lanes(
        &self,
        code: &Builder<'c>,
        wanted: &[Value<'c>],
        lanes: i64,
        argument: impl Fn(usize) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let (ops, arguments) = self.slice(wanted);
        let mut copies: HashMap<usize, Value<'c>> =
            arguments.into_iter().map(|at| (id(self.arguments[at]), argument(at))).collect();
        let vector =
            |copies: &HashMap<_, _>, value| copies.get(&id(value)).copied().unwrap_or_else(|| code.splat(value, lanes));
        for op in ops {
            let operands: Vec<_> = op.operands().into_iter().map(|operand| vector(&copies, operand)).collect();
            let copy = op.clone_before(code.place());
            copy.set_operands(&operands);
            for (old, new) in op.results().into_iter().zip(copy.results()) {
                new.set_type(code.ty(&format!("vector<{lanes}x{}>", old.r#type())));
                copies.insert(id(old), new);
            }
        }
        wanted.iter().map(|value| vector(&copies, *value)).collect()
    }
}
