//! Expands warp reductions and scans.
//!
//! A butterfly needs every lane as a relay. So a warp that has lost lanes, or never had them, takes a loop instead.

use super::lanes::{Combiner, all_lanes, below, lane_id, live_lanes, lowest, shuffle, warp_size, without_lowest};
use super::{amd_rows, cpu};
use crate::ir::{Builder, Op, Type, TypeExt, Value, ValueLike, rewrite};
use choir_abi::Target;
use choir_compiler::Result;

pub(super) fn expand_warp_collectives(module: Op<'_>, target: Target) -> Result<()> {
    rewrite(module, &["choir.warp_reduce", "choir.warp_scan"], |s, op, operands| {
        let (mask, value) = (operands[0], operands[1]);
        let combiner = &named_combiner(op, value.r#type())?;
        let warp = Warp { s, target, combiner, mask };
        Ok(Some(vec![match op.name() {
            "choir.warp_reduce" => warp.reduce(value).0,
            _ => warp.scan(value, op.has("exclusive")).0,
        }]))
    })
}

pub(super) fn named_combiner(op: Op<'_>, ty: Type<'_>) -> Result<Combiner> {
    let name = op.word("op").unwrap_or_default();
    let combiner = Combiner::Named(name.clone());
    if combiner.suits(ty) {
        return Ok(combiner);
    }
    let help = "integers take add, mul, minsi, minui, maxsi, maxui, and, or and xor; \
                floats take add, mul, minnumf, maxnumf, minimumf and maximumf";
    Err(op.error(format!("`{name}` cannot combine values of type {ty}"), help))
}

pub(super) struct Warp<'a, 'c> {
    pub s: &'a Builder<'c>,
    pub target: Target,
    pub combiner: &'a Combiner,
    pub mask: Value<'c>,
}

impl<'c> Warp<'_, 'c> {
    /// Gives the total, and the lanes that took part if it had to find them.
    pub fn reduce(&self, value: Value<'c>) -> (Value<'c>, Option<Value<'c>>) {
        let Self { s, target, combiner, mask } = *self;
        if let Target::Cpu(_) = target {
            let came = cpu::meet(s, mask, &s.words(value));
            return (self.fold_published(value, came), Some(s.resize(came, "i64")));
        }
        if let Some(total) = self.redux(value) {
            return (total, None);
        }
        let members = live_lanes(s, mask);
        let total = s.either(
            s.compare("eq", members, all_lanes(s, target)),
            value.r#type(),
            || self.reduce_whole(value),
            || combiner.fold_set(s, self.narrow(members), |lane| self.read(value, lane)),
        );
        (total, Some(members))
    }

    /// The total of a GPU's warp, every lane of which is there.
    pub fn reduce_whole(&self, value: Value<'c>) -> Value<'c> {
        let steps = (0..self.target.warp_size().ilog2()).rev().map(|bit| 1 << bit);
        match self.target {
            Target::Amdgpu(gfx) => amd_rows::reduce(self.s, gfx, self.combiner, value),
            Target::Nvptx(_) | Target::Cpu(_) => self.redux(value).unwrap_or_else(|| self.butterfly(value, steps)),
        }
    }

    /// Combines across each of the distances `steps`. Every lane of the warp must be there.
    pub fn butterfly(&self, value: Value<'c>, steps: impl Iterator<Item = i64>) -> Value<'c> {
        let Self { s, target, combiner, .. } = *self;
        steps.fold(value, |total, step| {
            let other = shuffle(s, "xor", all_lanes(s, target), total, s.int("i32", step), warp_size(s, target));
            combiner.apply(s, total, other)
        })
    }

    /// Gives the running total, and the lanes that took part. The combiner must be a named one.
    pub fn scan(&self, value: Value<'c>, exclusive: bool) -> (Value<'c>, Value<'c>) {
        let Self { s, target, combiner, mask } = *self;
        let ty = value.r#type();
        let start = if exclusive { combiner.identity(s, ty) } else { combiner.neutral(s, ty) };
        let start = start.expect("a named combiner has an identity");
        if let Target::Cpu(_) = target {
            let came = cpu::meet(s, mask, &s.words(value));
            let earlier = s.arith("andi", came, below(s, s.resize(lane_id(s), cpu::set_type(s)), !exclusive));
            let total = s.select(s.compare_to("eq", earlier, 0), start, self.fold_published(value, earlier));
            return (total, s.resize(came, "i64"));
        }

        let (members, lane, whole) = (live_lanes(s, mask), lane_id(s), all_lanes(s, target));
        let up = |total, step| shuffle(s, "up", whole, total, s.int("i32", step), target.warp_size());
        let by_doubling = || {
            let double = |total, step| {
                s.select(s.compare_to("uge", lane, step), combiner.apply(s, up(total, step), total), total)
            };
            let total = match target {
                Target::Amdgpu(gfx) => amd_rows::scan(s, gfx, combiner, value),
                Target::Nvptx(_) | Target::Cpu(_) => {
                    (0..target.warp_size().ilog2()).map(|bit| 1 << bit).fold(value, double)
                }
            };
            if exclusive { s.select(s.compare_to("eq", lane, 0), start, up(total, 1)) } else { total }
        };
        let one_by_one = || {
            let step = |[rest, total]: [Value<'c>; 2]| {
                let source = lowest(s, rest);
                let counts = s.compare(if exclusive { "ult" } else { "ule" }, source, lane);
                [without_lowest(s, rest), s.select(counts, combiner.apply(s, total, self.read(value, source)), total)]
            };
            s.repeat([self.narrow(members), start], |[rest, _]| s.compare_to("ne", rest, 0), step)[1]
        };
        (s.either(s.compare("eq", members, whole), ty, by_doubling, one_by_one), members)
    }

    fn narrow(&self, lanes: Value<'c>) -> Value<'c> {
        self.s.resize(lanes, &format!("i{}", self.target.warp_size()))
    }

    fn read(&self, value: Value<'c>, lane: Value<'c>) -> Value<'c> {
        shuffle(self.s, "idx", self.mask, value, lane, self.target.warp_size())
    }

    /// Combines what the lanes of `set` published on a CPU, each a value like `like`.
    pub fn fold_published(&self, like: Value<'c>, set: Value<'c>) -> Value<'c> {
        let (s, ty) = (self.s, like.r#type());
        let count = ty.bits().div_ceil(32) as usize;
        let read = |lane| s.join_words(&(0..count).map(|slot| cpu::peek(s, slot, lane)).collect::<Vec<_>>(), ty);
        let Some(neutral) = self.combiner.neutral(s, ty) else { return self.combiner.fold_set(s, set, read) };
        let values: Vec<_> = (0..cpu::lanes(s)).map(|lane| read(s.int("i32", lane.into()))).collect();
        self.combiner.fold_vector(s, s.vector(&values), set, neutral)
    }

    /// One `redux.sync`, where the target has it. It skips absent lanes by itself.
    fn redux(&self, value: Value<'c>) -> Option<Value<'c>> {
        let s = self.s;
        let (Target::Nvptx(choir_abi::Sm { number: 80.., .. }), Combiner::Named(name)) = (self.target, self.combiner)
        else {
            return None;
        };
        let redux = |kind: &str, word: Value<'c>| {
            let redux = s.op("nvvm.redux.sync", &[word, s.resize(self.mask, "i32")]);
            redux.set("kind", &format!("#nvvm<redux_kind {kind}>")).value("i32")
        };
        let ty = ["i32", "f32"].into_iter().find(|ty| value.r#type().is(ty))?;
        match (ty, name.as_str()) {
            ("i32", "add" | "and" | "or" | "xor") => Some(redux(name, value)),
            ("i32", "minsi" | "maxsi") => Some(redux(&name[..3], value)),
            ("i32", "minui" | "maxui") => Some(redux(&format!("u{}", &name[..3]), value)),
            ("f32", "minnumf" | "maxnumf") => {
                // Flipping the magnitude of negative floats orders them as integers. A NaN becomes the one that loses.
                let flip = |word| s.arith("xori", word, s.arith_by("shrui", s.arith_by("shrsi", word, 31), 1));
                let is_nan = s.compare("uno", value, value);
                let loser = s.int("i32", if name == "minnumf" { i32::MAX } else { i32::MIN }.into());
                let key = s.select(is_nan, loser, flip(s.bitcast(value, "i32")));
                Some(s.bitcast(flip(redux(&name[..3], key)), "f32"))
            }
            _ => None,
        }
    }
}
