//! A condition on a launch: on its arguments, its grid and its block. The compiler derives it, and the host tests it.

mod spelling;

use crate::CpuDims;

/// Some numbers, and tests on them that must all pass. The default always holds.
///
/// The arithmetic is exact. If a number does not fit 63 bits and a sign, the condition does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Condition {
    /// The first numbers.
    pub inputs: Vec<Input>,
    /// The other numbers, each made of earlier ones.
    pub derived: Vec<Derived>,
    pub tests: Vec<Test>,
}

/// A number that a launch gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Input {
    /// An integer of 1, 2, 4 or 8 bytes in the packed block of [`crate::Slots`].
    Argument { offset: u16, size: u8, is_signed: bool },
    /// The number of blocks along an axis.
    Grid(u8),
    /// A block's number of threads along an axis.
    Block(u8),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Derived {
    Product(u32, u32),
    /// Rounded down. It is zero unless the divisor is positive.
    Quotient(Sum, Sum),
    /// Two to this power.
    Power(Sum),
    /// The least power of two that is greater.
    PowerAbove(Sum),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Sum {
    pub constant: i64,
    /// Each is a factor, and the index of a number.
    pub terms: Vec<(i64, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Test {
    AtLeastZero(Sum),
    /// All the tests of one of these lists pass.
    Either(Vec<Vec<Test>>),
}

impl Input {
    /// `None` if it lies outside `arguments`, or is too large.
    #[inline]
    pub fn read(self, arguments: &[u8], dims: &CpuDims) -> Option<i64> {
        match self {
            Self::Grid(axis) => dims.grid.get(usize::from(axis)).copied().map(i64::from),
            Self::Block(axis) => dims.block.get(usize::from(axis)).copied().map(i64::from),
            Self::Argument { offset, size, is_signed } => {
                let bytes = arguments.get(offset.into()..)?;
                Some(match (size, is_signed) {
                    (8, false) => u64::from_ne_bytes(*bytes.first_chunk()?).try_into().ok()?,
                    (8, true) => i64::from_ne_bytes(*bytes.first_chunk()?),
                    (4, false) => u32::from_ne_bytes(*bytes.first_chunk()?).into(),
                    (4, true) => i32::from_ne_bytes(*bytes.first_chunk()?).into(),
                    (2, false) => u16::from_ne_bytes(*bytes.first_chunk()?).into(),
                    (2, true) => i16::from_ne_bytes(*bytes.first_chunk()?).into(),
                    (1, false) => u8::from_ne_bytes(*bytes.first_chunk()?).into(),
                    (1, true) => i8::from_ne_bytes(*bytes.first_chunk()?).into(),
                    _ => return None,
                })
            }
        }
    }
}

impl Condition {
    /// `numbers` has the value of each input. The others are added to it.
    pub fn holds_for(&self, numbers: &mut Vec<i64>) -> bool {
        self.derive(numbers).is_some() && self.tests.iter().all(|test| test.passes(numbers))
    }

    fn derive(&self, numbers: &mut Vec<i64>) -> Option<()> {
        self.derived.iter().try_for_each(|derived| derived.value(numbers).map(|number| numbers.push(number)))
    }

    /// `arguments` is the packed block.
    pub fn holds(&self, arguments: &[u8], dims: &CpuDims) -> bool {
        let numbers: Option<Vec<i64>> = self.inputs.iter().map(|input| input.read(arguments, dims)).collect();
        numbers.is_some_and(|mut numbers| self.holds_for(&mut numbers))
    }
}

impl Derived {
    fn value(&self, numbers: &[i64]) -> Option<i64> {
        let value = |sum: &Sum| i64::try_from(sum.value(numbers)?).ok();
        let power = |exponent: u32| (exponent < 63).then(|| 1 << exponent);
        match self {
            Self::Product(left, right) => numbers.get(*left as usize)?.checked_mul(*numbers.get(*right as usize)?),
            Self::Quotient(dividend, divisor) => match value(divisor)? {
                ..=0 => Some(0),
                divisor => Some(value(dividend)?.div_euclid(divisor)),
            },
            Self::Power(exponent) => power(value(exponent)?.try_into().ok()?),
            Self::PowerAbove(number) => power(i64::BITS - value(number)?.max(0).leading_zeros()),
        }
    }
}

impl Sum {
    fn value(&self, numbers: &[i64]) -> Option<i128> {
        self.terms.iter().try_fold(i128::from(self.constant), |sum, &(factor, index)| {
            sum.checked_add(i128::from(factor) * i128::from(*numbers.get(index as usize)?))
        })
    }
}

impl Test {
    fn passes(&self, numbers: &[i64]) -> bool {
        match self {
            Self::AtLeastZero(sum) => sum.value(numbers).is_some_and(|value| value >= 0),
            Self::Either(lists) => lists.iter().any(|tests| tests.iter().all(|test| test.passes(numbers))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIMS: CpuDims = CpuDims { grid: [5, 1, 1], block: [32, 1, 1] };

    fn sum(constant: i64, terms: &[(i64, u32)]) -> Sum {
        Sum { constant, terms: terms.into() }
    }

    fn word(offset: u16) -> Input {
        Input::Argument { offset, size: 8, is_signed: false }
    }

    #[test]
    fn a_length_is_compared_with_a_product() {
        let condition = Condition {
            inputs: vec![word(0), word(8), Input::Grid(0)],
            derived: vec![Derived::Product(0, 2)],
            tests: vec![Test::AtLeastZero(sum(-1, &[(1, 1), (-2, 3)]))],
        };
        let holds = |n: u64, len: u64| condition.holds(&[n.to_ne_bytes(), len.to_ne_bytes()].concat(), &DIMS);
        assert!(holds(3, 31));
        assert!(!holds(3, 30));
        // The product would wrap to 4, and the word to -1.
        assert!(!holds(u64::MAX / 5 + 1, 31) && !holds(u64::MAX, 31));
        assert!(!condition.holds(&[0; 15], &DIMS));
    }

    #[test]
    fn derived_numbers_are_exact() {
        let value = |derived: Derived| derived.value(&[]);
        let number = |constant| sum(constant, &[]);
        assert_eq!(value(Derived::Quotient(number(-7), number(2))), Some(-4));
        assert_eq!(value(Derived::Quotient(number(7), number(0))), Some(0));
        assert_eq!([-1, 0, 62, 63].map(|it| value(Derived::Power(number(it)))), [None, Some(1), Some(1 << 62), None]);
        let above = [-3, 0, 7, 8, i64::MAX].map(|it| value(Derived::PowerAbove(number(it))));
        assert_eq!(above, [Some(1), Some(1), Some(8), Some(16), None]);
    }

    #[test]
    fn a_signed_argument_keeps_its_sign() {
        let read = |is_signed| Input::Argument { offset: 1, size: 2, is_signed }.read(&[0, 255, 255], &DIMS);
        assert_eq!([read(true), read(false)], [Some(-1), Some(65_535)]);
    }
}
