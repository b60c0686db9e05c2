//! The variables of the prover's polynomials, and what is known of each.

use super::polynomial::{Atom, Monomial, Polynomial};
use choir_abi::condition::Input;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

/// Tests on the launch that must all pass: indices into [`super::host_tests::Tests`], in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Needs(pub(super) Vec<u32>);

impl Needs {
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        let mut all = [&self.0[..], &other.0[..]].concat();
        if !self.0.is_empty() && !other.0.is_empty() {
            all.sort_unstable();
            all.dedup();
        }
        Self(all)
    }

    pub fn is_nothing(&self) -> bool {
        self.0.is_empty()
    }
}

/// A number that the host can compute, and that all threads share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum LaunchNumber {
    Input(Input),
    Quotient(Polynomial, Polynomial),
    Power(Polynomial),
    PowerAbove(Polynomial),
}

/// A polynomial that is not negative.
#[derive(Clone, Debug, Default)]
pub(super) struct Fact {
    pub holds: Polynomial,
    pub needs: Needs,
    /// It holds only where these are not negative, which each use must prove.
    pub provided: Vec<Polynomial>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Bound,
    /// A bound that the code seldom reaches, if it has a guard that gives another.
    LastResort,
    /// It ties a quotient to its dividend, so it also bounds the dividend once a guard bounds the quotient.
    Link,
    /// A link that is one half of this atom's equation. The other half would only undo it.
    Equation(Atom),
    /// As an equation, but it says that a counter has gone a whole number of steps, which is this atom.
    Stride(Atom),
}

impl Fact {
    pub fn new(holds: Polynomial, needs: &Needs, role: Role) -> Rc<Self> {
        Rc::new(Self { holds, needs: needs.clone(), provided: Vec::new(), role })
    }

    /// The two halves of `zero = 0`, with an equation's role.
    pub fn equation(role: Role, zero: &Polynomial, needs: &Needs) -> [Rc<Self>; 2] {
        [zero.clone(), -zero].map(|half| Self::new(half, needs, role))
    }
}

/// One of the values that an atom may have, and what holds if it does.
pub(super) struct Case {
    pub value: Polynomial,
    pub facts: Vec<Rc<Fact>>,
}

pub(super) struct AtomInfo {
    /// An atom is made of those with lower ranks. The launch's numbers have rank zero.
    pub rank: u32,
    pub range: RangeInclusive<i128>,
    /// Whether it comes from memory, or from arithmetic that the prover does not follow.
    pub is_data: bool,
    pub launch_number: Option<LaunchNumber>,
    pub facts: Vec<Rc<Fact>>,
    /// If there are any, one of them holds.
    pub cases: Rc<[Case]>,
}

/// Stands for no bound. It is past any value of 64 bits, and a few of them add up safely.
pub(super) const ENDLESS: i128 = 1 << 110;

#[derive(Default)]
pub(super) struct Atoms {
    all: Vec<AtomInfo>,
    launch_numbers: HashMap<LaunchNumber, Atom>,
}

impl std::ops::Index<Atom> for Atoms {
    type Output = AtomInfo;

    fn index(&self, atom: Atom) -> &AtomInfo {
        &self.all[usize::from(atom.0) - 1]
    }
}

impl std::ops::IndexMut<Atom> for Atoms {
    fn index_mut(&mut self, atom: Atom) -> &mut AtomInfo {
        &mut self.all[usize::from(atom.0) - 1]
    }
}

impl Atoms {
    /// `None` once their numbers have run out.
    pub fn add(&mut self, rank: u32, range: RangeInclusive<i128>) -> Option<Atom> {
        let atom = Atom(u16::try_from(self.all.len() + 1).ok()?);
        let (facts, cases) = Default::default();
        self.all.push(AtomInfo { rank, range, is_data: false, launch_number: None, facts, cases });
        Some(atom)
    }

    pub fn launch_number(&mut self, number: LaunchNumber, range: RangeInclusive<i128>) -> Option<Polynomial> {
        if let Some(&known) = self.launch_numbers.get(&number) {
            return Some(known.into());
        }
        let atom = self.add(0, range)?;
        self[atom].launch_number = Some(number.clone());
        self.launch_numbers.insert(number, atom);
        Some(atom.into())
    }

    /// The quotient of two of the launch's polynomials, rounded down, if the divisor is positive.
    pub fn quotient(&mut self, dividend: &Polynomial, divisor: &Polynomial) -> Option<Polynomial> {
        let (whole, rest) = dividend.divide(divisor);
        if rest.as_constant().is_some_and(|rest| (0..*self.range(divisor).start().max(&1)).contains(&rest)) {
            return Some(whole);
        } else if !fits_the_host(&rest) || !fits_the_host(divisor) {
            return None;
        }
        let (range, least_divisor) = (self.range(&rest), (*self.range(divisor).start()).max(1));
        let end = |end: i128| if end.abs() == ENDLESS { end } else { end.div_euclid(least_divisor) };
        let range = end(*range.start()).min(0)..=end(*range.end()).max(0);
        Some(&whole + &self.launch_number(LaunchNumber::Quotient(rest, divisor.clone()), range)?)
    }

    /// Two to the power of one of the launch's polynomials.
    pub fn power(&mut self, exponent: &Polynomial) -> Option<Polynomial> {
        match exponent.as_constant() {
            Some(exponent) => (0..64).contains(&exponent).then(|| (1 << exponent).into()),
            None if fits_the_host(exponent) => self.launch_number(LaunchNumber::Power(exponent.clone()), 1..=ENDLESS),
            None => None,
        }
    }

    /// The least power of two that is greater than one of the launch's polynomials, which is not negative.
    pub fn power_above(&mut self, number: &Polynomial) -> Option<Polynomial> {
        match number.as_constant() {
            Some(number) => Some((1 << (i128::BITS - number.max(0).leading_zeros())).into()),
            None if fits_the_host(number) => self.launch_number(LaunchNumber::PowerAbove(number.clone()), 1..=ENDLESS),
            None => None,
        }
    }

    pub fn is_of_launch(&self, polynomial: &Polynomial) -> bool {
        !polynomial.is_lost() && polynomial.atoms().all(|atom| self[atom].rank == 0)
    }

    pub fn has_data(&self, polynomial: &Polynomial) -> bool {
        polynomial.atoms().any(|atom| self[atom].is_data)
    }

    /// Bounds that hold for every launch.
    pub fn range(&self, polynomial: &Polynomial) -> RangeInclusive<i128> {
        if polynomial.is_lost() {
            return -ENDLESS..=ENDLESS;
        }
        let (mut low, mut high) = (0, 0);
        for &(monomial, coefficient) in polynomial.terms() {
            let (least, most) = self.range_of_term(monomial, coefficient);
            low = if low == -ENDLESS || least == -ENDLESS { -ENDLESS } else { (low + least).clamp(-ENDLESS, ENDLESS) };
            high = if high == ENDLESS || most == ENDLESS { ENDLESS } else { (high + most).clamp(-ENDLESS, ENDLESS) };
        }
        low..=high
    }

    fn range_of_term(&self, monomial: Monomial, coefficient: i128) -> (i128, i128) {
        let (mut least, mut most) = (coefficient, coefficient);
        for atom in monomial.atoms() {
            let (low, high) = (*self[atom].range.start(), *self[atom].range.end());
            let [a, b] = [least.saturating_mul(low), least.saturating_mul(high)];
            let [c, d] = [most.saturating_mul(low), most.saturating_mul(high)];
            least = a.min(b).min(c).min(d).clamp(-ENDLESS, MOST_KNOWN);
            most = a.max(b).max(c).max(d).clamp(-MOST_KNOWN, ENDLESS);
        }
        (least, most)
    }

    /// Whether the atoms' ranges alone show that it is not negative.
    pub fn is_plainly_natural(&self, polynomial: &Polynomial) -> bool {
        *self.range(polynomial).start() >= 0
    }
}

/// A lower bound that is greater than this is cut down to it, so that only upper ones are ever [`ENDLESS`].
const MOST_KNOWN: i128 = 1 << 102;

/// Whether a stored condition can hold the coefficients.
pub(super) fn fits_the_host(polynomial: &Polynomial) -> bool {
    !polynomial.is_lost() && polynomial.terms().iter().all(|term| i64::try_from(term.1).is_ok())
}
