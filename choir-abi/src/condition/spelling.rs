//! A condition as text.

use super::{Condition, Derived, Input, Sum, Test};
use crate::{CpuDims, Param, ParamKind, Slots};

struct Spelling<'a> {
    condition: &'a Condition,
    params: &'a [Param],
}

impl Condition {
    /// Why a launch does not meet it, if it does not. `arguments` is the packed block for `params`.
    pub fn objection(&self, params: &[Param], arguments: &[u8], dims: &CpuDims) -> Option<String> {
        let numbers: Option<Vec<i64>> = self.inputs.iter().map(|input| input.read(arguments, dims)).collect();
        let Some(numbers) = numbers.and_then(|mut numbers| self.derive(&mut numbers).map(|()| numbers)) else {
            return Some("its numbers are too large".into());
        };
        let failed = self.tests.iter().find(|test| !test.passes(&numbers))?;
        Some(format!("`{}` is false", Spelling { condition: self, params }.test(failed)))
    }
}

impl Spelling<'_> {
    fn test(&self, test: &Test) -> String {
        match test {
            Test::AtLeastZero(sum) => format!("{} <= {}", self.side(sum, -1), self.side(sum, 1)),
            Test::Either(lists) => {
                let all = |tests: &Vec<Test>| Vec::from_iter(tests.iter().map(|it| self.test(it))).join(" && ");
                format!("({})", Vec::from_iter(lists.iter().map(all)).join(" || "))
            }
        }
    }

    /// The parts of `sum` that have this sign.
    fn side(&self, sum: &Sum, sign: i64) -> String {
        let terms = sum.terms.iter().filter(|term| term.0.signum() == sign);
        let terms = terms.map(|&(factor, index)| match factor.unsigned_abs() {
            1 => self.number(index),
            factor => format!("{factor} * {}", self.number(index)),
        });
        let constant = (sum.constant.signum() == sign).then(|| sum.constant.unsigned_abs().to_string());
        let parts: Vec<String> = terms.chain(constant).collect();
        if parts.is_empty() { "0".into() } else { parts.join(" + ") }
    }

    fn sum(&self, sum: &Sum) -> String {
        let (added, taken) = (self.side(sum, 1), self.side(sum, -1));
        let whole = if taken == "0" { added } else { format!("{added} - {}", taken.replace(" + ", " - ")) };
        if whole.contains(' ') { format!("({whole})") } else { whole }
    }

    fn argument(&self, offset: usize) -> Option<String> {
        let slots = Slots::of(self.params).slots;
        let slot = slots.iter().rfind(|slot| slot.offset <= offset)?;
        let Param { name, kind, .. } = &self.params[slot.param?];
        let is_last = slots.iter().rfind(|other| other.param == slot.param) == Some(slot);
        Some(match kind {
            ParamKind::Value if offset == slot.offset => name.clone(),
            ParamKind::Value => format!("{name}[byte {}]", offset - slot.offset),
            ParamKind::OutRows | ParamKind::OutGrid => format!("{name}.{}()", if is_last { "columns" } else { "rows" }),
            &(ParamKind::Tensor { rank } | ParamKind::OutDims { rank }) => {
                let address = slots.iter().find(|other| other.param == slot.param)?;
                let word = ((slot.offset - address.offset) / 8).checked_sub(1)?;
                match word.checked_sub(rank.into()) {
                    None => format!("{name}.shape()[{word}]"),
                    Some(axis) => format!("{name}.strides()[{axis}]"),
                }
            }
            _ => format!("{name}.len()"),
        })
    }

    fn number(&self, index: u32) -> String {
        let Condition { inputs, derived, .. } = self.condition;
        let axis = |axis: u8| ["x", "y", "z"][usize::from(axis) % 3];
        match inputs.get(index as usize) {
            Some(&Input::Argument { offset, .. }) => self.argument(offset.into()).unwrap_or_default(),
            Some(&Input::Grid(index)) => format!("grid.{}", axis(index)),
            Some(&Input::Block(index)) => format!("block.{}", axis(index)),
            None => match &derived[index as usize - inputs.len()] {
                Derived::Product(left, right) => format!("{} * {}", self.number(*left), self.number(*right)),
                Derived::Quotient(dividend, divisor) => format!("({} / {})", self.sum(dividend), self.sum(divisor)),
                Derived::Power(exponent) => format!("(1 << {})", self.sum(exponent)),
                Derived::PowerAbove(number) => format!("({} + 1).next_power_of_two()", self.sum(number)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_that_fails_is_given_in_the_kernels_names() {
        let param = |name: &str, kind| Param {
            name: name.into(),
            type_name: String::new(),
            kind,
            size: 8,
            align: 8,
            overwrites: false,
        };
        let params = [param("n", ParamKind::Value), param("x", ParamKind::Slice)];
        let word = |offset| Input::Argument { offset, size: 8, is_signed: false };
        let condition = Condition {
            inputs: vec![word(0), word(16), Input::Grid(0)],
            derived: vec![Derived::Product(0, 2)],
            tests: vec![Test::AtLeastZero(Sum { constant: -1, terms: vec![(1, 1), (-2, 3)] })],
        };
        let dims = CpuDims { grid: [5, 1, 1], block: [1; 3] };
        let objection = |n: u64, len| condition.objection(&params, &[n, 0, len].map(u64::to_ne_bytes).concat(), &dims);
        assert_eq!(objection(3, 31), None);
        assert_eq!(objection(3, 30).unwrap(), "`2 * n * grid.x + 1 <= x.len()` is false");
        assert_eq!(objection(1 << 62, 30).unwrap(), "its numbers are too large");
    }
}
