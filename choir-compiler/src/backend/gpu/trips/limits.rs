//! Turns the checks of a gathered index into one comparison of 32 bits, with a limit that is computed in front of the loop.
//!
//! An index below its limit passes its checks. One above may pass them too, in a huge buffer, and is left to the loop.

use super::super::check::{Check, all_hold};
use crate::analysis::Loop;
use crate::ir::{Builder, Opcode, Predicate, Value};

/// One test that stands for checks of a stage, in terms of the original loop.
pub(super) enum Test {
    Below { root: Value, limit: Value, indices: Vec<Index> },
    Passes(Check),
}

/// `value` is `root * scale + offset`, in its own width and wrapping. The loop changes only the root.
#[derive(Clone, Copy)]
pub(super) struct Index {
    value: Value,
    /// It has at most 32 bits. Below any limit it has no sign, so either extension is the same.
    root: Value,
    scale: Value,
    offset: Value,
}

impl Test {
    /// The tests for a stage. `before` is in front of the loop.
    pub fn all_for(this: &Loop, stage: &[Check], before: &Builder) -> Vec<Self> {
        let mut tests = Vec::new();
        for &check in stage {
            let comparison = check.comparison().filter(|&(_, length)| !this.defines(length));
            let parts = comparison.and_then(|(index, length)| Some((Index::of(this, index, before)?, length)));
            let Some((index, length)) = parts else {
                tests.push(Self::Passes(check));
                continue;
            };
            let own = index.limit(before, length);
            match tests.iter_mut().find(|test| matches!(test, Self::Below { root, .. } if *root == index.root)) {
                Some(Self::Below { limit, indices, .. }) => {
                    *limit = before.intrinsic("llvm.umin", &[own.ty()], &[*limit, own]);
                    indices.push(index);
                }
                _ => tests.push(Self::Below { root: index.root, limit: own, indices: vec![index] }),
            }
        }
        tests
    }

    /// The value of the loop that it tests.
    pub fn subject(&self) -> Value {
        match self {
            Self::Below { root, .. } => *root,
            Self::Passes(check) => check.condition,
        }
    }

    /// Whether all hold, each for one round's copy of its subject.
    pub fn all_hold(builder: &Builder, tests: &[(&Self, Value)]) -> Value {
        let holds = |&(test, subject): &(&Self, Value)| match *test {
            Self::Below { limit, .. } => builder.compare(Predicate::LLVMIntULT, word(builder, subject), limit),
            Self::Passes(check) => check.verdict(builder, subject),
        };
        all_hold(builder, tests.iter().map(holds))
    }

    /// Once it has held, its indices fit 32 bits, and the addresses that are still ahead take them so.
    pub fn narrow(&self, builder: &Builder, in_round: impl Fn(Value) -> Value, is_ahead: impl Fn(Value) -> bool) {
        let Self::Below { root, indices, .. } = self else { return };
        // A constant scale is folded into the address as it is.
        for index in indices.iter().filter(|index| !index.scale.is_constant()) {
            let wide = in_round(index.value);
            let product = builder.mul(word(builder, in_round(*root)), word(builder, index.scale));
            let narrow = builder.widen(builder.add_exact(product, word(builder, index.offset)));
            let is_address = |it: &Value| it.is(Opcode::LLVMGetElementPtr) && it.operand(1) == wide && is_ahead(*it);
            wide.users().into_iter().filter(is_address).for_each(|address| address.set_operand(1, narrow));
        }
    }
}

fn word(builder: &Builder, number: Value) -> Value {
    builder.resize(number, builder.int_type(32), false)
}

impl Index {
    fn of(this: &Loop, value: Value, before: &Builder) -> Option<Self> {
        use Opcode::*;
        let plain = |root: Value| Self { value, root, scale: before.i64(1), offset: before.i64(0) };
        match value.ty().int_bits()? {
            ..=32 => return Some(plain(value)),
            64 if this.defines(value) => {}
            _ => return None,
        }
        let opcode = value.opcode()?;
        if matches!(opcode, LLVMZExt | LLVMSExt) {
            let bits = value.operand(0).ty().int_bits()?;
            return (bits == 32 || (bits < 32 && opcode == LLVMZExt)).then(|| plain(value.operand(0)));
        }
        let (varying, fixed) = match value.operands()[..] {
            [varying, fixed] if value.is_binary() && !this.defines(fixed) => (varying, fixed),
            [fixed, varying] if value.is_binary() && !this.defines(fixed) && opcode != LLVMShl => (varying, fixed),
            _ => return None,
        };
        let inner = Self { value, ..Self::of(this, varying, before)? };
        let times =
            |factor| Self { scale: before.mul(inner.scale, factor), offset: before.mul(inner.offset, factor), ..inner };
        Some(match opcode {
            LLVMAdd => Self { offset: before.add(inner.offset, fixed), ..inner },
            LLVMOr if value.is_disjoint() => Self { offset: before.add(inner.offset, fixed), ..inner },
            LLVMMul => times(fixed),
            LLVMShl => times(before.i64(1i64.checked_shl(fixed.as_int()?.try_into().ok()?)?)),
            _ => return None,
        })
    }

    /// Each root below this gives an index below both `length` and 2³¹, with no wrapping.
    fn limit(self, builder: &Builder, length: Value) -> Value {
        let (most, narrow) = (builder.i64(i32::MAX.into()), builder.int_type(32));
        let call = |name, left: Value, right| builder.intrinsic(name, &[left.ty()], &[left, right]);
        let length = word(builder, call("llvm.umin", builder.widen(length), most));
        let room = call("llvm.usub.sat", length, word(builder, self.offset));
        // The scale may be poison, if a check that precedes this one is sure to fail.
        let scale = call("llvm.umax", builder.freeze(word(builder, self.scale)), narrow.constant(1));
        let limit = builder.udiv(builder.add(room, builder.sub(scale, narrow.constant(1))), scale);
        let is_small = builder.compare(Predicate::LLVMIntULE, builder.or(self.scale, self.offset), most);
        builder.select(is_small, limit, narrow.zero())
    }
}
