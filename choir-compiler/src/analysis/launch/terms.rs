//! Integers as polynomials.
//!
//! A term is right modulo two to the integer's width, so sums and products need no proof. Where the bits are read as
//! a number, it takes one that the polynomial lies within the type's range.

use super::atoms::{Fact, Needs, Role};
use super::expected::Aim;
use super::polynomial::Polynomial;
use super::{LaunchProver, Reading, Term, bits_of};
use crate::analysis::{closure, is_arithmetic};
use crate::ir::{Block, Opcode, Value};
use Opcode::*;
use std::rc::Rc;

/// Bounds the recursion. What lies deeper is opaque.
const MOST_DEPTH: u32 = 48;

impl Term {
    pub(super) fn combine(&self, other: &Self, operation: impl Fn(&Polynomial, &Polynomial) -> Polynomial) -> Self {
        Self { value: operation(&self.value, &other.value), needs: self.needs.and(&other.needs) }
    }
}

impl LaunchProver<'_> {
    /// `None` unless it is an integer of at most 64 bits.
    pub(super) fn term(&mut self, value: Value) -> Option<Term> {
        let bits = bits_of(value)?;
        if let Some(number) = value.as_int() {
            return Some(i128::from(number).into());
        }
        let key = (self.home(value), value);
        if let Some(known) = self.known.terms.get(&key) {
            return Some(known.clone());
        }
        self.depth += 1;
        let modelled = if self.depth > MOST_DEPTH { None } else { self.model(value, bits) };
        self.depth -= 1;
        let term = match modelled.filter(|term| !term.value.is_lost()) {
            Some(term) => term,
            None => self.data(value, Reading::Unsigned)?,
        };
        // Each use of `undef` is another number.
        if !value.is_constant() {
            self.known.terms.insert(key, term.clone());
        }
        Some(term)
    }

    /// A new atom, of which only the type is known.
    fn data(&mut self, value: Value, reading: Reading) -> Option<Term> {
        let atom = self.new_atom(value, &[], reading.range(bits_of(value)?))?;
        self.atoms[atom].is_data = true;
        Some(atom.into())
    }

    fn model(&mut self, value: Value, bits: u32) -> Option<Term> {
        if !value.is_instruction() {
            return self.argument(value);
        }
        let (block, operand) = (value.block(), |index| value.operand(index));
        match value.opcode()? {
            LLVMAdd => self.rounded_up(value).or_else(|| self.arithmetic(value, |a, b| a + b)),
            LLVMOr if value.is_disjoint() => self.arithmetic(value, |a, b| a + b),
            LLVMSub => self.arithmetic(value, |a, b| a - b),
            LLVMMul => self.arithmetic(value, |a, b| a * b),
            LLVMXor if operand(1).as_int() == Some(-1) => self.arithmetic(value, |a, ones| ones - a),
            LLVMShl => Some(self.power(value, bits)?.combine(&self.term(operand(0))?, |a, b| a * b)),
            LLVMZExt | LLVMSExt if bits_of(operand(0))? == 1 => self.flag(value),
            LLVMZExt => self.number(block, operand(0), Reading::Unsigned),
            LLVMSExt => self.number(block, operand(0), Reading::Signed),
            LLVMTrunc => self.term(operand(0)),
            // The optimiser freezes arithmetic only where any number would do for poison, so the wrapped one does.
            LLVMFreeze if is_arithmetic(operand(0)) || !operand(0).is_instruction() => self.term(operand(0)),
            LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem | LLVMLShr | LLVMAShr => self.division(value, bits),
            LLVMAnd => self.masked(value, bits),
            LLVMOr | LLVMXor => self.flipped(value),
            LLVMSelect => self.select(value),
            LLVMPHI => self.join(value),
            LLVMLoad => self.argument(value),
            LLVMCall if value.arguments().is_empty() => self.place(value),
            LLVMCall => self.extreme(value),
            _ => None,
        }
    }

    fn arithmetic(&mut self, value: Value, operation: fn(&Polynomial, &Polynomial) -> Polynomial) -> Option<Term> {
        Some(self.term(value.operand(0))?.combine(&self.term(value.operand(1))?, operation))
    }

    /// Two to the power of a shift's amount, if all threads share that.
    pub(super) fn power(&mut self, shift: Value, bits: u32) -> Option<Term> {
        let amount = self.number(shift.block(), shift.operand(1), Reading::Unsigned)?;
        if !self.atoms.is_of_launch(&amount.value) {
            return None;
        }
        let is_short = self.prove(shift.block(), &(-&amount.value).plus(i128::from(bits) - 1), Aim::Exact)?;
        Some(Term { value: self.atoms.power(&amount.value)?, needs: amount.needs.and(&is_short) })
    }

    /// The number that `value` is whenever `block` runs.
    pub(super) fn number(&mut self, block: Block, value: Value, reading: Reading) -> Option<Term> {
        Some(self.number_since(block, value, reading)?.1)
    }

    /// The same, after the first block in which that is right.
    pub(super) fn number_since(&mut self, block: Block, value: Value, reading: Reading) -> Option<(Block, Term)> {
        let home = self.home(value);
        self.proved_number(block, value, reading).or_else(|| Some((home, self.opaque_number(value, reading)?)))
    }

    /// The same, if it is the value's own term.
    pub(super) fn proved_number(&mut self, block: Block, value: Value, reading: Reading) -> Option<(Block, Term)> {
        [self.home(value), block].into_iter().find_map(|at| {
            let key = (at, value, reading);
            if !self.known.numbers.contains_key(&key) || value.is_undefined() {
                let number = self.prove_in_range(at, value, reading);
                self.known.numbers.insert(key, number);
            }
            Some((at, self.known.numbers[&key].clone()?))
        })
    }

    fn prove_in_range(&mut self, block: Block, value: Value, reading: Reading) -> Option<Term> {
        let (term, bits) = (self.term(value)?, bits_of(value)?);
        if let Some(constant) = term.value.as_constant() {
            let least = *reading.range(bits).start();
            return Some(Term { value: ((constant - least).rem_euclid(1 << bits) + least).into(), ..term });
        }
        let is_in_range = self.is_in_range(block, &term.value, bits, reading)?;
        Some(Term { needs: term.needs.and(&is_in_range), ..term })
    }

    /// What a launch must meet for `value` to be a number of `bits` whenever `block` runs.
    pub(super) fn is_in_range(
        &mut self,
        block: Block,
        value: &Polynomial,
        bits: u32,
        reading: Reading,
    ) -> Option<Needs> {
        match reading {
            Reading::Signed => self.is_small(block, value, bits),
            Reading::Unsigned => {
                Some(self.is_below(block, value, 1 << bits)?.and(&self.prove(block, value, Aim::Sign)?))
            }
        }
    }

    /// A new atom for the number. It equals the value's term wherever that can be shown to lie in the range.
    fn opaque_number(&mut self, value: Value, reading: Reading) -> Option<Term> {
        let key = (self.home(value), value, reading);
        if let Some(known) = self.known.opaque.get(&key).filter(|_| !value.is_undefined()) {
            return Some(known.clone());
        }
        let (term, range) = (self.term(value)?, reading.range(bits_of(value)?));
        let provided = vec![term.value.plus(-range.start()), (-&term.value).plus(*range.end())];
        let atom = self.new_atom(value, &[&term.value], range)?;
        let zero = &term.value - &atom.into();
        let half =
            |holds| Fact { holds, needs: term.needs.clone(), provided: provided.clone(), role: Role::Equation(atom) };
        self.atoms[atom].facts = vec![Rc::new(half(-&zero)), Rc::new(half(zero))];
        self.known.opaque.insert(key, atom.into());
        // Only a guard can bound data, and that speaks of this atom. It too is the value, modulo two to the width.
        if self.atoms[atom].is_data && !value.is_constant() {
            self.known.terms.insert((key.0, value), atom.into());
        }
        Some(atom.into())
    }

    /// How far `to` lies past `from`, modulo 2⁶⁴, if it is made from that by offsets.
    pub(super) fn bytes_between(&mut self, from: Value, mut to: Value) -> Option<Term> {
        let mut bytes = Term::from(0);
        while to != from {
            match (to.opcode()?, &to.operands()[..]) {
                (LLVMAddrSpaceCast, _) => {}
                (LLVMGetElementPtr, &[_, index]) if bits_of(index)? == 64 => {
                    let size = i128::from((self.launches.size_of)(to.stepped_type()));
                    bytes = bytes.combine(&self.term(index)?, |bytes, index| bytes + &index.scaled(size));
                }
                _ => return None,
            }
            to = to.operand(0);
        }
        Some(bytes)
    }

    pub(super) fn depends_on_data(&mut self, condition: Value) -> bool {
        let is_logic = |value: Value| value.is_instruction() && bits_of(value) == Some(1) && is_arithmetic(value);
        let parts = closure([condition], |value| if is_logic(value) { value.operands() } else { Vec::new() });
        let mut numbers: Vec<Value> = parts.into_iter().filter(|&part| !is_logic(part)).collect();
        numbers.sort_by_key(|&number| self.rank(number));
        numbers.into_iter().any(|number| self.term(number).is_none_or(|term| self.atoms.has_data(&term.value)))
    }
}
