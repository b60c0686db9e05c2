//! Guesses whether ordinary launches pass a test.
//!
//! A proof that throws too much away is still right, but it ends in a test that fails, and then no launch takes the
//! fast entry. It is better to look for another, or to keep the check. No proof's soundness rests on this file.

use super::atoms::{Atoms, LaunchNumber};
use super::polynomial::{Atom, Monomial, Polynomial};

/// Which tests a proof may leave to the host. One that ordinary launches fail would cost them the fast entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Aim {
    /// Any that some launch passes. Each proof that is found is kept, since the host needs only one.
    Exact,
    /// The same, but the goal is no check. Only a check against a fixed array has reason to hold a size to a constant.
    Sign,
    /// As the goal is only that a number is not huge, one proof will do.
    Size,
    /// The tests of [`Self::Size`], but each proof is kept: a fact needs one number to be no less than another.
    Premise,
    /// Only those that every launch of a moderate size passes.
    Certain,
}

impl Aim {
    pub fn keeps_each_proof(self) -> bool {
        matches!(self, Self::Exact | Self::Sign | Self::Premise)
    }
}

/// Sizes to try: one that all usual tiles divide, and one that none does.
const SAMPLES: [i128; 2] = [64, 13];
/// A length that only the range of a type would ask for.
const HUGE: i128 = 1 << 27;
/// A buffer that is as long as any test may ask.
const AMPLE: i128 = 1 << 40;

/// `test` is one of the launch's polynomials, which is to be zero or more. `moderate` is as for [`super::Launches`].
pub(super) fn is_expected(atoms: &Atoms, test: &Polynomial, aim: Aim, moderate: i128) -> bool {
    if moderate == 0 && aim != Aim::Certain {
        return true;
    }
    let terms = || test.terms().iter().filter(|term| term.0 != Monomial::ONE);
    let may_lose = |term: &&(Monomial, i128)| term.1 < 0 || term.0.atoms().any(|it| *atoms[it].range.start() < 0);
    let losses = terms().filter(may_lose).map(|term| term.1.abs().saturating_mul(-moderate.max(1)));
    let always_has_room = losses.fold(test.constant_term(), i128::saturating_add) >= 0;
    let passes = |sample: &dyn Fn(Atom) -> i128| value(atoms, test, sample).is_some_and(|value| value >= 0);
    // `height - 1 >= 0` is asked of a size that is declared with a sign, where `shift >= 0` is asked of an offset.
    let is_input = |atom: Atom| matches!(atoms[atom].launch_number, Some(LaunchNumber::Input(_)));
    let has_signed_size = || test.constant_term() < 0 && terms().any(|term| term.1 > 0 && term.0.atoms().all(is_input));
    match aim {
        Aim::Certain => always_has_room,
        Aim::Size | Aim::Premise | Aim::Sign if terms().all(|term| may_lose(&term)) && !has_signed_size() => {
            always_has_room
        }
        Aim::Size | Aim::Premise => SAMPLES.iter().all(|&size| passes(&|_| size)),
        Aim::Exact | Aim::Sign if test.constant_term() < -HUGE => false,
        Aim::Exact | Aim::Sign => {
            let mut inputs = std::collections::BTreeSet::new();
            super::host_tests::add_numbers(atoms, test, &mut inputs);
            let with_one_ample =
                |size: i128| inputs.iter().any(|&ample| passes(&|it| if it == ample { AMPLE } else { size }));
            passes(&|_| 2) || SAMPLES.into_iter().any(|size| passes(&|_| size) || with_one_ample(size))
        }
    }
}

/// `sample` gives each input, which is then brought into its range.
fn value(atoms: &Atoms, polynomial: &Polynomial, sample: &dyn Fn(Atom) -> i128) -> Option<i128> {
    let of_atom = |atom: Atom| {
        let part = |part: &Polynomial| value(atoms, part, sample);
        match atoms[atom].launch_number.as_ref()? {
            LaunchNumber::Input(_) => Some(sample(atom).clamp(*atoms[atom].range.start(), *atoms[atom].range.end())),
            LaunchNumber::Quotient(dividend, divisor) => part(dividend)?.checked_div_euclid(part(divisor)?),
            LaunchNumber::Power(exponent) => Some(1 << part(exponent)?.clamp(0, 5)),
            LaunchNumber::PowerAbove(number) => Some(1 << (i128::BITS - part(number)?.clamp(0, AMPLE).leading_zeros())),
        }
    };
    polynomial.terms().iter().try_fold(0i128, |sum, &(monomial, factor)| {
        sum.checked_add(monomial.atoms().try_fold(factor, |product, atom| product.checked_mul(of_atom(atom)?))?)
    })
}
