//! Carries masks from block to block as vectors of words, which is what comparisons give and blends take.
//!
//! Without AVX-512's mask registers, the code generator would pack a vector of bits into bytes at the end of each block,
//! and unpack it in the next. The optimiser would undo this pass, so it comes after.

use crate::analysis::uses;
use crate::ir::{Builder, Predicate, Value};
use std::collections::HashMap;

pub(super) fn run(function: Value) {
    let is_mask =
        |it: &Value| it.ty().lanes().is_some_and(|lanes| lanes >= 8) && it.ty().element().int_bits() == Some(1);
    let masks: Vec<Value> = function.instructions().into_iter().filter(is_mask).collect();
    let wide_type = |b: &Builder, mask: Value| mask.ty().with_element(b.int_type(32));
    let narrow = |b: &Builder, wide: Value| b.compare(Predicate::LLVMIntSLT, wide, wide.ty().zero());
    let users: Vec<Vec<Value>> = masks.iter().map(|mask| mask.users()).collect();

    let mut wide: HashMap<Value, Value> = HashMap::new();
    for (&mask, users) in masks.iter().zip(&users) {
        if mask.is_phi() {
            let b = Builder::before(mask);
            wide.insert(mask, b.phi(wide_type(&b, mask)));
        } else if users.iter().any(|user| user.is_phi() || user.block() != mask.block()) && !is_of_narrow_lanes(mask) {
            let b = Builder::before(mask.block().terminator());
            wide.insert(mask, b.resize(mask, wide_type(&b, mask), true));
        }
    }
    for (&mask, users) in masks.iter().zip(&users).filter(|(mask, _)| wide.contains_key(mask)) {
        let elsewhere = users.iter().filter(|user| !user.is_phi() && (mask.is_phi() || user.block() != mask.block()));
        for &user in elsewhere {
            uses(user, mask)
                .into_iter()
                .for_each(|(at, _)| user.set_operand(at, narrow(&Builder::before(user), wide[&mask])));
        }
    }
    let phis: Vec<Value> = masks.into_iter().filter(|mask| mask.is_phi()).collect();
    for &phi in &phis {
        // A phi may name one block twice, and must then name one value.
        let mut widened = HashMap::new();
        for (value, from) in phi.incoming() {
            let b = Builder::before(from.terminator());
            let widen = || wide.get(&value).copied().unwrap_or_else(|| b.resize(value, wide_type(&b, phi), true));
            wide[&phi].add_incoming(*widened.entry(from).or_insert_with(widen), from);
        }
    }
    phis.into_iter().for_each(|phi| phi.replace(phi.ty().poison()));
}

/// A mask that comes from bytes or halfwords is best left so.
fn is_of_narrow_lanes(mask: Value) -> bool {
    mask.operands().first().is_some_and(|it| matches!(it.ty().element().int_bits(), Some(8 | 16)))
}
