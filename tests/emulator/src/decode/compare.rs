//! Comparisons and selections.

use super::Decoder;
use super::real::Finish;
use crate::failure::{Result, invalid};
use crate::float::{F32, F64};
use crate::machine::program::SINK;
use crate::ptx::Type;
use std::cmp::Ordering;

const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

/// The outcomes for which an operator holds.
fn outcomes(operator: &str) -> Option<u64> {
    Some(match operator {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => outcomes(operator.strip_suffix('u')?)? | UNORDERED,
    })
}

fn holds(outcomes: u64, ordering: Option<Ordering>) -> u64 {
    outcomes >> ordering.map_or(3, |ordering| ordering as i8 + 1) & 1
}

impl Decoder<'_, '_> {
    pub(super) fn compare(&mut self, name: &str) -> Result {
        let outcomes = self.modifier(outcomes).ok_or_else(|| invalid!("expected a comparison"))?;
        let combination = self.choice(&["and", "or", "xor"]);
        let result_type = if name == "set" { self.ty()? } else { Type::PRED };
        let ty = self.ty()?;
        self.arity(3 + usize::from(combination.is_some()))?;
        let results = self.result_and_predicate(result_type)?;
        let sources = [self.source(1, ty)?, self.source(2, ty)?];
        let is_direct = name == "setp" && combination.is_none();
        // The second outcome is that of the upper halves, or else the complement of the first.
        let raw = if is_direct { results } else { [self.temporary(), self.temporary()] };
        match ty.format().map(|format| self.finish(format)) {
            None => self.compute(raw, sources, move |[a, b]| {
                let first = holds(outcomes, Some(ty.integer(a).cmp(&ty.integer(b))));
                [first, first ^ 1]
            }),
            Some(finish) => self.compute(raw, sources, move |[a, b]| {
                let half = |shift: u32| holds(outcomes, finish.read(a >> shift).partial_cmp(&finish.read(b >> shift)));
                let first = half(0);
                [first, if ty.packed { half(ty.bits) } else { first ^ 1 }]
            }),
        }
        if is_direct {
            return Ok(());
        }
        let other = if combination.is_some() { self.source(3, Type::PRED)? } else { SINK };
        let element_bits = if ty.packed { ty.bits } else { result_type.bits };
        let truth = result_type.format().map_or(Type::bits(element_bits).mask(), |format| format.nearest(1.0));
        let packs = ty.packed && name == "set";
        self.compute(results, [raw[0], raw[1], other], move |[first, second, other]| {
            let [first, second] = [first, second].map(|outcome| match combination {
                Some("and") => truth * (outcome & other & 1),
                Some("or") => truth * (outcome | other & 1),
                Some(_) => truth * (outcome ^ other & 1),
                None => truth * outcome,
            });
            [if packs { first | second << ty.bits } else { first }, second]
        });
        Ok(())
    }

    pub(super) fn select(&mut self, name: &str) -> Result {
        let ty = self.ty()?;
        match name {
            "selp" => self.map(ty, [ty, ty, Type::PRED], |[a, b, which]| if which & 1 == 1 { a } else { b }),
            "slct" => {
                let tested = self.ty()?;
                let finish: Option<Finish> = tested.format().map(|format| self.finish(format));
                self.map(ty, [ty, ty, tested], move |[a, b, c]| {
                    if finish.map_or(tested.integer(c) >= 0, |finish| finish.read(c) >= 0.0) { a } else { b }
                })
            }
            _ => {
                let test = self.required(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
                let format = if ty.bits == 64 { F64 } else { F32 };
                self.map(Type::PRED, [ty], move |[bits]| {
                    let value = format.value(bits);
                    let is_subnormal = value != 0.0 && bits & format.infinity() == 0;
                    u64::from(match test {
                        "finite" => value.is_finite(),
                        "infinite" => value.is_infinite(),
                        "number" => !value.is_nan(),
                        "notanumber" => value.is_nan(),
                        "normal" => value.is_finite() && !is_subnormal,
                        _ => is_subnormal,
                    })
                })
            }
        }
    }
}
