//! What is known of values on one path through a kernel: enough to follow flags, `Option`s and short counted loops.

use crate::ir::{Module, Opcode, Predicate, Value};
use std::collections::HashMap;

/// rustc keeps the tags of nested `Option`s in the values after a `bool`'s.
const GREATEST_TAG: u64 = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    /// An unsigned number or an address, with both ends included.
    Between(u64, u64),
    /// An address so many bytes into the output's current element.
    InElement(u64),
}

impl Known {
    pub const NOT_NULL: Self = Self::Between(1, u64::MAX);

    pub fn exactly(number: u64) -> Self {
        Self::Between(number, number)
    }

    fn bounds(self) -> (u64, u64) {
        match self {
            Self::Between(least, most) => (least, most),
            Self::InElement(_) => (1, u64::MAX),
        }
    }
}

/// Each fact is about the latest run of its instruction.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Facts(HashMap<Value, Known>);

/// Whether [`Facts::work_out`] follows an instruction. With `counts` it follows sums too, which have no end of values.
pub(super) fn is_followed(instruction: Value, counts: bool) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMICmp | LLVMSelect | LLVMFreeze | LLVMZExt | LLVMTrunc | LLVMAnd | LLVMOr | LLVMXor) => true,
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMGetElementPtr) => counts,
        _ => false,
    }
}

/// The greatest value of an integer of at most 64 bits, or of an address.
fn greatest(value: Value) -> Option<u64> {
    let bits = value.ty().int_bits().or(value.ty().address_space().map(|_| 64))?;
    Some(u64::MAX >> 64u32.checked_sub(bits)?)
}

impl Facts {
    pub fn get(&self, value: Value) -> Option<Known> {
        if !value.is_constant() {
            return self.0.get(&value).copied();
        }
        let number = if value == value.ty().zero() { 0 } else { value.as_int()? as u64 };
        Some(Known::exactly(number & greatest(value)?))
    }

    pub fn number(&self, value: Value) -> Option<u64> {
        self.bounds(value).filter(|(least, most)| least == most).map(|(number, _)| number)
    }

    pub fn bounds(&self, value: Value) -> Option<(u64, u64)> {
        self.get(value).map(Known::bounds).or_else(|| Some((0, greatest(value)?)))
    }

    pub fn set(&mut self, value: Value, known: Option<Known>) {
        let says_something = |known: &Known| greatest(value).is_some_and(|most| *known != Known::Between(0, most));
        match known.filter(says_something) {
            Some(known) => self.0.insert(value, known),
            None => self.0.remove(&value),
        };
    }

    /// Takes note of the way that a branch went.
    pub fn assume(&mut self, condition: Value, holds: bool) {
        if !condition.is_instruction() {
            return;
        }
        self.set(condition, Some(Known::exactly(holds.into())));
        let equal = if holds { Predicate::LLVMIntEQ } else { Predicate::LLVMIntNE };
        if condition.is(Opcode::LLVMICmp) && condition.predicate() == equal && condition.operand(1).is_constant() {
            self.set(condition.operand(0), self.get(condition.operand(1)));
        }
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(Value) -> bool) {
        self.0.retain(|&value, _| keeps(value));
    }

    /// Keeps what holds in `other` too. Only a tag's bounds grow to take in both; a counter's would grow for ever.
    pub fn meet(&mut self, other: &Self) {
        self.0.retain(|value, known| {
            let Some(&others) = other.0.get(value) else { return false };
            let least = known.bounds().0.min(others.bounds().0);
            let most = known.bounds().1.max(others.bounds().1);
            if *known == others {
                return true;
            } else if most <= GREATEST_TAG {
                *known = Known::Between(least, most);
            } else if least > 0 && value.ty().address_space().is_some() {
                *known = Known::NOT_NULL;
            } else {
                return false;
            }
            true
        });
    }

    /// The addresses that are known now belong to an earlier element.
    pub fn leave_element(&mut self) {
        self.0.values_mut().filter(|known| matches!(known, Known::InElement(_))).for_each(|it| *it = Known::NOT_NULL);
    }

    /// The result of an instruction that [`is_followed`].
    pub fn work_out(&self, module: &Module<'_>, instruction: Value) -> Option<Known> {
        let most = greatest(instruction)?;
        let first = instruction.operand(0);
        match instruction.opcode()? {
            Opcode::LLVMFreeze => self.get(first),
            Opcode::LLVMZExt => self.bounds(first).map(|(least, most)| Known::Between(least, most)),
            Opcode::LLVMTrunc => match self.bounds(first)? {
                (low, high) if high <= most => Some(Known::Between(low, high)),
                _ => Some(Known::exactly(self.number(first)? & most)),
            },
            Opcode::LLVMSelect => {
                let then = instruction.operand(1);
                let otherwise = instruction.operand(2);
                match self.number(first) {
                    Some(condition) => self.get(if condition == 0 { otherwise } else { then }),
                    None => {
                        let (then, otherwise) = (self.bounds(then)?, self.bounds(otherwise)?);
                        Some(Known::Between(then.0.min(otherwise.0), then.1.max(otherwise.1)))
                    }
                }
            }
            Opcode::LLVMICmp => self.compare(instruction).map(|holds| Known::exactly(holds.into())),
            Opcode::LLVMGetElementPtr => match (self.get(first)?, &instruction.operands()[1..]) {
                (Known::InElement(offset), &[index]) if index.ty().int_bits() == Some(64) => {
                    let bytes = module.size_of(instruction.stepped_type()).wrapping_mul(self.number(index)?);
                    Some(Known::InElement(offset.wrapping_add(bytes)))
                }
                _ => None,
            },
            opcode => self.combine(opcode, first, instruction.operand(1), most),
        }
    }

    fn combine(&self, opcode: Opcode, left: Value, right: Value, most: u64) -> Option<Known> {
        let number = match (opcode, self.number(left), self.number(right)) {
            (Opcode::LLVMAnd, Some(left), Some(right)) => left & right,
            (Opcode::LLVMAnd, ..) => return Some(Known::Between(0, self.bounds(left)?.1.min(self.bounds(right)?.1))),
            (Opcode::LLVMOr, left, right) if left == Some(most) || right == Some(most) => most,
            (Opcode::LLVMOr, left, right) => left? | right?,
            (Opcode::LLVMXor, left, right) => left? ^ right?,
            (Opcode::LLVMAdd, left, right) => left?.wrapping_add(right?),
            (Opcode::LLVMSub, left, right) => left?.wrapping_sub(right?),
            (Opcode::LLVMMul, left, right) => left?.wrapping_mul(right?),
            (Opcode::LLVMShl, left, right) => left?.checked_shl(right?.try_into().ok()?)?,
            (Opcode::LLVMLShr, left, right) => left?.checked_shr(right?.try_into().ok()?)?,
            _ => return None,
        };
        Some(Known::exactly(number & most))
    }

    fn compare(&self, comparison: Value) -> Option<bool> {
        use Predicate::*;
        let (left, right) = (comparison.operand(0), comparison.operand(1));
        let sign = greatest(left)? / 2 + 1;
        let (left, right) = match (self.get(left), self.get(right)) {
            (Some(Known::InElement(left)), Some(Known::InElement(right))) => ((left, left), (right, right)),
            _ => (self.bounds(left)?, self.bounds(right)?),
        };
        // With the sign bit turned over, signed numbers are in unsigned order.
        let signed = |(least, most): (u64, u64)| (least & sign == most & sign).then_some((least ^ sign, most ^ sign));
        let is_less = |a: (u64, u64), b: (u64, u64)| (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0);
        let are_apart = left.1 < right.0 || right.1 < left.0;
        let differs = (are_apart || (left == right && left.0 == left.1)).then_some(are_apart);
        match comparison.predicate() {
            LLVMIntNE => differs,
            LLVMIntEQ => differs.map(|it| !it),
            LLVMIntULT => is_less(left, right),
            LLVMIntUGT => is_less(right, left),
            LLVMIntUGE => is_less(left, right).map(|it| !it),
            LLVMIntULE => is_less(right, left).map(|it| !it),
            LLVMIntSLT => is_less(signed(left)?, signed(right)?),
            LLVMIntSGT => is_less(signed(right)?, signed(left)?),
            LLVMIntSGE => is_less(signed(left)?, signed(right)?).map(|it| !it),
            LLVMIntSLE => is_less(signed(right)?, signed(left)?).map(|it| !it),
        }
    }
}
