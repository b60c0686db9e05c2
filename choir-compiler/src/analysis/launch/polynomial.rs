//! Polynomials with integer coefficients.

use std::ops::{Add, Mul, Neg, Sub};

/// A variable. None has the number zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Atom(pub u16);

/// A product of atoms: their numbers in order, in 16 bits each. This form is quick in a build script, which cargo does
/// not optimise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Monomial(u128);

const MOST_DEGREE: usize = 8;
const MOST_TERMS: usize = 48;
/// Leaves room to add any number of coefficients up.
const MOST_COEFFICIENT: u128 = 1 << 100;

impl Monomial {
    pub const ONE: Self = Self(0);

    pub fn of(atom: Atom) -> Self {
        Self(atom.0.into())
    }

    /// The atom with the highest number, and the product of the others.
    pub fn split(self) -> Option<(Atom, Self)> {
        (self != Self::ONE).then_some((Atom(self.0 as u16), Self(self.0 >> 16)))
    }

    pub fn atoms(self) -> impl Iterator<Item = Atom> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let atom = rest as u16;
            rest >>= 16;
            (atom != 0).then_some(Atom(atom))
        })
    }

    fn from_atoms(mut atoms: Vec<Atom>) -> Option<Self> {
        atoms.sort_unstable();
        (atoms.len() <= MOST_DEGREE).then(|| Self(atoms.iter().fold(0, |rest, atom| rest << 16 | u128::from(atom.0))))
    }

    fn times(self, other: Self) -> Option<Self> {
        if self == Self::ONE || other == Self::ONE {
            return Some(Self(self.0 | other.0));
        }
        Self::from_atoms(self.atoms().chain(other.atoms()).collect())
    }

    fn without(self, atom: Atom) -> Option<Self> {
        let mut shift = 0;
        while shift < 128 && (self.0 >> shift) as u16 != atom.0 {
            shift = if self.0 >> shift == 0 { 128 } else { shift + 16 };
        }
        (shift < 128).then(|| Self((self.0 >> shift >> 16) << shift | self.0 & ((1 << shift) - 1)))
    }

    fn over(self, divisor: Self) -> Option<Self> {
        divisor.atoms().try_fold(self, Self::without)
    }

    /// The greatest common divisor, of those atoms that `keeps` accepts.
    pub fn shared_with(self, mut other: Self, keeps: impl Fn(Atom) -> bool) -> Self {
        let is_shared = |&atom: &Atom| keeps(atom) && other.without(atom).map(|rest| other = rest).is_some();
        Self::from_atoms(self.atoms().filter(is_shared).collect()).unwrap_or(Self::ONE)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Polynomial {
    /// In order, and with no coefficient of zero.
    terms: Vec<(Monomial, i128)>,
    /// It has grown too large, and stands for no known number. So does all that is made of it.
    is_lost: bool,
}

impl Polynomial {
    const LOST: Self = Self { terms: Vec::new(), is_lost: true };

    pub fn term(monomial: Monomial, coefficient: i128) -> Self {
        Self::from_terms(vec![(monomial, coefficient)])
    }

    fn from_terms(mut terms: Vec<(Monomial, i128)>) -> Self {
        terms.sort_unstable_by_key(|term| term.0.0);
        terms.dedup_by(|next, kept| {
            let is_alike = next.0 == kept.0;
            kept.1 += if is_alike { next.1 } else { 0 };
            is_alike
        });
        terms.retain(|term| term.1 != 0);
        let is_small = terms.len() <= MOST_TERMS && terms.iter().all(|term| term.1.unsigned_abs() <= MOST_COEFFICIENT);
        if is_small { Self { terms, is_lost: false } } else { Self::LOST }
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.terms
    }

    pub fn constant_term(&self) -> i128 {
        self.terms.first().filter(|term| term.0 == Monomial::ONE).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        (!self.is_lost && self.terms.iter().all(|term| term.0 == Monomial::ONE)).then(|| self.constant_term())
    }

    pub fn is_unit(&self) -> bool {
        matches!(self.as_constant(), Some(1 | -1))
    }

    /// Each atom, as often as it is written.
    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().flat_map(|term| term.0.atoms())
    }

    pub fn mentions(&self, atom: Atom) -> bool {
        self.terms.iter().any(|term| term.0.without(atom).is_some())
    }

    /// The `a` of `a × atom + rest`, where `rest` does not mention the atom.
    pub fn coefficient(&self, atom: Atom) -> Self {
        let terms = self.terms.iter().filter_map(|&(monomial, factor)| Some((monomial.without(atom)?, factor)));
        if self.is_lost { Self::LOST } else { Self::from_terms(terms.collect()) }
    }

    /// Puts `value` for one factor `atom` in each term.
    pub fn substitute(&self, atom: Atom, value: &Self) -> Self {
        self + &(&self.coefficient(atom) * &(value - &Self::from(atom)))
    }

    /// The terms that `keeps` accepts.
    pub fn filter(&self, keeps: impl Fn(Monomial) -> bool) -> Self {
        Self { terms: self.terms.iter().copied().filter(|term| keeps(term.0)).collect(), is_lost: self.is_lost }
    }

    /// A quotient and a rest, such that it is `quotient × divisor + rest`. The rest is zero if the divisor has one
    /// term, which divides each of these, or if the quotient has.
    pub fn divide(&self, divisor: &Self) -> (Self, Self) {
        let term_over = |&(monomial, factor): &(Monomial, i128), &(by, amount): &(Monomial, i128)| {
            let is_whole = factor % amount == 0 || monomial == Monomial::ONE;
            Some((monomial.over(by).filter(|_| is_whole)?, factor.div_euclid(amount)))
        };
        let quotient = match &divisor.terms[..] {
            [only] => Self::from_terms(self.terms.iter().filter_map(|term| term_over(term, only)).collect()),
            [.., last] => {
                let mut guesses = self.terms.iter().filter_map(|term| term_over(term, last));
                let exact = guesses.find(|&(monomial, factor)| &Self::term(monomial, factor) * divisor == *self);
                Self::from_terms(exact.into_iter().collect())
            }
            [] => Self::default(),
        };
        let rest = self - &(&quotient * divisor);
        (quotient, rest)
    }

    pub fn exactly_over(&self, divisor: &Self) -> Option<Self> {
        let (quotient, rest) = self.divide(divisor);
        (rest.as_constant() == Some(0)).then_some(quotient)
    }

    pub fn plus(&self, number: i128) -> Self {
        self + &Self::from(number)
    }

    pub fn scaled(&self, factor: i128) -> Self {
        self * &Self::from(factor)
    }
}

impl From<i128> for Polynomial {
    fn from(number: i128) -> Self {
        Self::term(Monomial::ONE, number)
    }
}

impl From<Atom> for Polynomial {
    fn from(atom: Atom) -> Self {
        Self::term(Monomial::of(atom), 1)
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        if self.is_lost || other.is_lost {
            return Polynomial::LOST;
        }
        Polynomial::from_terms([&self.terms[..], &other.terms[..]].concat())
    }
}

impl Neg for &Polynomial {
    type Output = Polynomial;

    fn neg(self) -> Polynomial {
        let mut negated = self.clone();
        negated.terms.iter_mut().for_each(|term| term.1 = -term.1);
        negated
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: Self) -> Polynomial {
        self.add(&-other)
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        let mut terms = Vec::with_capacity(self.terms.len() * other.terms.len());
        for &(left, a) in &self.terms {
            for &(right, b) in &other.terms {
                let coefficient = a.checked_mul(b).filter(|product| product.unsigned_abs() <= MOST_COEFFICIENT);
                let Some(term) = left.times(right).zip(coefficient) else { return Polynomial::LOST };
                terms.push(term);
            }
        }
        if self.is_lost || other.is_lost { Polynomial::LOST } else { Polynomial::from_terms(terms) }
    }
}
