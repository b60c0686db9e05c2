//! The terms of quotients and remainders, and of the shifts and masks that stand for them.

use super::atoms::{Fact, Needs, Role};
use super::expected::Aim;
use super::polynomial::{Atom, Polynomial};
use super::{LaunchProver, Reading, Term};
use crate::ir::{Block, Opcode, Predicate, Value};
use Opcode::*;
use std::rc::Rc;

#[derive(Clone)]
pub(super) struct Division {
    quotient: Term,
    remainder: Term,
    /// Where it was first made.
    pub block: Block,
}

/// The most runs of ones in a constant mask.
const MOST_RUNS: usize = 3;
const WIDTH_OF_CASTS: u32 = 24;

/// A number that is not negative, with the first block in which that is known.
type Natural = (Block, Term);

impl LaunchProver<'_> {
    pub(super) fn division(&mut self, value: Value, bits: u32) -> Option<Term> {
        let (block, opcode) = (value.block(), value.opcode()?);
        let reading =
            if matches!(opcode, LLVMUDiv | LLVMURem | LLVMLShr) { Reading::Unsigned } else { Reading::Signed };
        if matches!(opcode, LLVMLShr | LLVMAShr)
            && let Some(term) = self.shifted_back(value, bits, reading)
        {
            return Some(term);
        }
        // A division by zero is undefined, so the divisor is positive wherever the result is there.
        let divisor = match opcode {
            LLVMLShr | LLVMAShr => self.power(value, bits)?,
            _ => self.natural(block, value.operand(1), reading)?.1,
        };
        let Some(dividend) = self.natural(block, value.operand(0), reading) else {
            return (opcode == LLVMSRem).then(|| self.signed_remainder(value, &divisor))?;
        };
        let division = self.divide(value, &dividend, &divisor)?;
        let result = if matches!(opcode, LLVMURem | LLVMSRem) { division.remainder } else { division.quotient };
        Some(match reading {
            Reading::Unsigned => result,
            // With an operand that has a sign after all, it may be negative, which no atom of a division is.
            Reading::Signed => Term { needs: result.needs.and(&dividend.1.needs).and(&divisor.needs), ..result },
        })
    }

    /// A shift that drops only zeros. The optimiser writes `x as i32 as i64` as one to the left and such a one back.
    fn shifted_back(&mut self, shift: Value, bits: u32, reading: Reading) -> Option<Term> {
        let amount = u32::try_from(shift.operand(1).as_int()?).ok().filter(|amount| (1..bits).contains(amount))?;
        let shifted = self.term(shift.operand(0))?;
        let value = shifted.value.exactly_over(&(1 << amount).into())?;
        let is_in_range = self.is_in_range(shift.block(), &value, bits - amount, reading)?;
        Some(Term { value, needs: shifted.needs.and(&is_in_range) })
    }

    pub(super) fn natural(&mut self, block: Block, value: Value, reading: Reading) -> Option<Natural> {
        let (since, number) = self.number_since(block, value, reading)?;
        if reading == Reading::Unsigned {
            return Some((since, number));
        }
        let has_no_sign = |at: Block| Some((at, self.prove(at, &number.value, Aim::Sign)?));
        let (since, needs) = [since, block].into_iter().find_map(has_no_sign)?;
        Some((since, Term { needs: number.needs.and(&needs), ..number }))
    }

    fn signed_remainder(&mut self, value: Value, divisor: &Term) -> Option<Term> {
        let atom = self.new_atom(value, &[&divisor.value], Reading::Signed.range(super::bits_of(value)?))?;
        self.atoms[atom].is_data = true;
        let bounds = [&divisor.value - &atom.into(), &divisor.value + &atom.into()];
        self.atoms[atom].facts = bounds.map(|it| Fact::new(it.plus(-1), &divisor.needs, Role::Bound)).into();
        Some(atom.into())
    }

    /// The divisor is positive. A remainder's bound needs nothing of the dividend, which may be a hash that wraps.
    pub(super) fn divide(&mut self, at: Value, (since, dividend): &Natural, divisor: &Term) -> Option<Division> {
        let needs = dividend.needs.and(&divisor.needs);
        let key = (*since, dividend.value.clone(), needs.clone(), divisor.value.clone());
        if let Some(known) = self.known.divisions.get(&key) {
            // Two instructions with the same terms have the same results only if those terms are right.
            let [quotient, remainder] =
                [&known.quotient, &known.remainder].map(|it| Term { needs: needs.clone(), ..it.clone() });
            return Some(Division { quotient, remainder, ..*known });
        }
        let divisors = self.atoms.range(&divisor.value);
        if self.atoms.is_of_launch(&dividend.value) && self.atoms.is_of_launch(&divisor.value) {
            let quotient = self.atoms.quotient(&dividend.value, &divisor.value)?;
            let remainder = &dividend.value - &(&quotient * &divisor.value);
            let [quotient, remainder] = [quotient, remainder].map(|value| Term { value, needs: needs.clone() });
            let division = Division { quotient, remainder, block: at.block() };
            self.known.divisions.insert(key, division.clone());
            return Some(division);
        }
        let limit = 1 << super::bits_of(at.operand(0))?;
        let most = if dividend.needs.is_nothing() { *self.atoms.range(&dividend.value).end() } else { limit };
        let most = most.min(limit - 1);
        let least_divisor = if divisor.needs.is_nothing() { (*divisors.start()).max(1) } else { 1 };
        let most_divisor = if divisor.needs.is_nothing() { *divisors.end() } else { limit };
        let quotient = self.new_atom(at, &[&dividend.value, &divisor.value], 0..=most / least_divisor)?;
        let remainder = self.new_atom(at, &[&quotient.into()], 0..=most.min(most_divisor - 1).max(0))?;

        let rest = &dividend.value - &(&divisor.value * &quotient.into());
        self.atoms[quotient].facts = links(&dividend.value, &divisor.value, quotient, &needs);
        let is_less = Fact::new((&divisor.value - &remainder.into()).plus(-1), &divisor.needs, Role::Bound);
        self.atoms[remainder].facts = vec![is_less];
        self.atoms[remainder].facts.extend(Fact::equation(
            Role::Equation(remainder),
            &(&rest - &remainder.into()),
            &needs,
        ));

        let division = Division { quotient: quotient.into(), remainder: remainder.into(), block: at.block() };
        self.known.divisions.insert(key, division.clone());
        Some(division)
    }

    /// `div_ceil` adds one to the quotient if there is a remainder. That is the quotient of `dividend + divisor - 1`.
    pub(super) fn rounded_up(&mut self, sum: Value) -> Option<Term> {
        let tested = |flag: Value| {
            let test = flag.is(LLVMZExt).then(|| flag.operand(0)).filter(|test| test.is(LLVMICmp))?;
            (test.predicate() == Predicate::LLVMIntNE && test.operand(1).as_int() == Some(0)).then(|| test.operand(0))
        };
        let parts = |[flag, other]: [usize; 2]| Some((sum.operand(other), tested(sum.operand(flag))?));
        let (quotient, remainder) = [[0, 1], [1, 0]].into_iter().find_map(parts)?;
        let (quotient, remainder) = (self.term(quotient)?, self.number(sum.block(), remainder, Reading::Unsigned)?);
        let is_theirs = |it: &Division| it.quotient.value == quotient.value && it.remainder.value == remainder.value;
        let theirs = self.known.divisions.iter().filter(|it| is_theirs(it.1));
        let ((_, dividend, needs, divisor), _) =
            theirs.min_by_key(|(key, _)| (self.rank(key.0.as_value()), key.3.terms(), &key.2.0))?;
        let (dividend, needs, divisor) = ((dividend + divisor).plus(-1), needs.clone(), divisor.clone());
        if self.atoms.is_of_launch(&quotient.value) {
            let is_positive = self.prove(sum.block(), &divisor.plus(-1), Aim::Sign)?;
            let needs = needs.and(&quotient.needs).and(&remainder.needs).and(&is_positive);
            return Some(Term { value: self.atoms.quotient(&dividend, &divisor)?, needs });
        }
        let range = self.atoms.range(&quotient.value);
        let rounded = self.new_atom(sum, &[&dividend], 0..=range.end() + 1)?;
        self.atoms[rounded].facts = links(&dividend, &divisor, rounded, &needs);
        Some(Term { value: rounded.into(), needs: quotient.needs.and(&remainder.needs) })
    }

    /// An `and` with a mask that all threads share.
    pub(super) fn masked(&mut self, value: Value, bits: u32) -> Option<Term> {
        let (number, mask) = self.with_shared_operand(value)?;
        let Some(constant) = mask.value.as_constant() else { return self.masked_at_launch(value, &number, &mask) };
        let (mut left, mut sum) = (constant, Term { value: 0.into(), ..mask });
        for _ in 0..MOST_RUNS {
            let low = left.trailing_zeros();
            let width = left.checked_shr(low).map_or(0, i128::trailing_ones);
            if width > 0 {
                let field = self.field(value, number.clone(), low, (low + width < bits).then_some(width))?;
                sum = sum.combine(&field, |sum, field| sum + &field.scaled(1 << low));
                left = left >> (low + width) << (low + width);
            }
        }
        (left == 0).then_some(sum)
    }

    /// So many bits of a number from the bit `low` on, or else all.
    fn field(&mut self, at: Value, mut number: Natural, low: u32, width: Option<u32>) -> Option<Term> {
        if low > 0 {
            number.1 = self.divide(at, &number, &(1 << low).into())?.quotient;
        }
        // Such a mask is what is left of a cast to a narrower type, which seldom cuts anything off.
        if let Some(width @ WIDTH_OF_CASTS..) = width
            && let Some(is_whole) = self.is_below(at.block(), &number.1.value, 1 << width)
        {
            return Some(Term { needs: number.1.needs.and(&is_whole), ..number.1 });
        }
        match width {
            Some(width) => Some(self.divide(at, &number, &(1 << width).into())?.remainder),
            None => Some(number.1),
        }
    }

    /// A mask that is written as `n - 1` gives a remainder, and the host tests that `n` is a power of two.
    fn masked_at_launch(&mut self, value: Value, number: &Natural, mask: &Term) -> Option<Term> {
        if mask.value.constant_term() != -1 {
            let atom = self.new_atom(value, &[&number.1.value], Reading::Unsigned.range(super::bits_of(value)?))?;
            self.atoms[atom].facts.push(Fact::new(&mask.value - &atom.into(), &mask.needs, Role::Bound));
            return Some(atom.into());
        }
        let modulus = mask.value.plus(1);
        let shortfall = &modulus - &self.atoms.power_above(&mask.value)?;
        let needs = mask.needs.and(&self.tests.at_least_zero(&shortfall)?);
        let remainder = self.divide(value, number, &Term { value: modulus, needs: needs.clone() })?.remainder;
        Some(Term { needs: remainder.needs.and(&needs), ..remainder })
    }

    /// An `or` or an `xor` with bits that all threads share. It keeps all that lies above those.
    pub(super) fn flipped(&mut self, value: Value) -> Option<Term> {
        let (number, bits) = self.with_shared_operand(value)?;
        let power = Term { value: self.atoms.power_above(&bits.value)?, ..bits };
        let upper = self.divide(value, &number, &power)?.quotient.combine(&power, |a, b| a * b);
        let lower = self.new_atom(value, &[&upper.value], 0..=self.atoms.range(&power.value).end() - 1)?;
        let is_less = (&power.value - &lower.into()).plus(-1);
        self.atoms[lower].facts.push(Fact::new(is_less, &power.needs, Role::Bound));
        Some(upper.combine(&lower.into(), |a, b| a + b))
    }

    /// The operands of a bitwise operation, if the second, in either order, is one of the launch's.
    fn with_shared_operand(&mut self, value: Value) -> Option<(Natural, Term)> {
        let [shared, other] = [[1, 0], [0, 1]]
            .into_iter()
            .map(|order| order.map(|it| value.operand(it)))
            .find(|&[shared, _]| self.term(shared).is_some_and(|term| self.atoms.is_of_launch(&term.value)))?;
        let shared = self.proved_number(value.block(), shared, Reading::Unsigned)?.1;
        Some((self.natural(value.block(), other, Reading::Unsigned)?, shared))
    }

    /// Whether the lowest bit of `value` is set, as zero or one.
    pub(super) fn lowest_bit(&mut self, at: Value, value: Value) -> Option<Term> {
        let number = self.natural(at.block(), value, Reading::Unsigned)?;
        Some(self.divide(at, &number, &Polynomial::from(2).into())?.remainder)
    }
}

/// What ties a quotient to its operands.
fn links(dividend: &Polynomial, divisor: &Polynomial, quotient: Atom, needs: &Needs) -> Vec<Rc<Fact>> {
    let rest = dividend - &(divisor * &quotient.into());
    [(divisor - &rest).plus(-1), rest].map(|link| Fact::new(link, needs, Role::Link)).into()
}
