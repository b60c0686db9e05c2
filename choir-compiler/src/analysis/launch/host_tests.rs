//! The tests that proofs leave for the host, and the [`Condition`] that they add up to.

use super::atoms::{Atoms, LaunchNumber, Needs, fits_the_host};
use super::polynomial::{Atom, Monomial, Polynomial};
use choir_abi::condition::{Condition, Derived, Input, Sum, Test};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    AtLeastZero(Polynomial),
    Either(Vec<Needs>),
}

/// Each test, once.
#[derive(Default)]
pub(super) struct Tests {
    nodes: Vec<Rc<Node>>,
    indices: HashMap<Rc<Node>, u32>,
    implications: HashMap<(u32, u32), bool>,
}

impl Tests {
    fn add(&mut self, node: Node) -> Needs {
        let node = Rc::new(node);
        let index = *self.indices.entry(node.clone()).or_insert(self.nodes.len() as u32);
        self.nodes.extend((index as usize == self.nodes.len()).then_some(node));
        Needs(vec![index])
    }

    /// The test that one of the launch's polynomials is not negative.
    pub fn at_least_zero(&mut self, polynomial: &Polynomial) -> Option<Needs> {
        let excess = (polynomial.constant_term() - i128::from(i64::MAX)).max(0);
        let stricter = polynomial.plus(-excess);
        fits_the_host(&stricter).then(|| self.add(Node::AtLeastZero(stricter)))
    }

    /// What passes if one of `ways` does. `None` if there is none.
    pub fn either(&mut self, atoms: &Atoms, ways: Vec<Needs>) -> Option<Needs> {
        let mut kept: Vec<Needs> = Vec::new();
        for way in ways {
            if !kept.iter().any(|weaker| self.implies(atoms, &way, weaker)) {
                kept.retain(|stricter| !self.implies(atoms, stricter, &way));
                kept.push(way);
            }
        }
        if kept.len() < 2 {
            return kept.pop();
        }
        let mut common = kept[0].clone();
        common.0.retain(|index| kept.iter().all(|way| way.0.contains(index)));
        kept.iter_mut().for_each(|way| way.0.retain(|index| !common.0.contains(index)));
        Some(common.and(&self.add(Node::Either(kept))))
    }

    fn implies(&mut self, atoms: &Atoms, given: &Needs, wanted: &Needs) -> bool {
        wanted.0.iter().all(|&test| self.implies_test(atoms, given, test))
    }

    fn implies_test(&mut self, atoms: &Atoms, given: &Needs, wanted: u32) -> bool {
        given.0.iter().any(|&test| self.one_implies(atoms, test, wanted))
            || match &*self.nodes[wanted as usize].clone() {
                Node::Either(ways) => given.0.len() > 1 && ways.iter().any(|way| self.implies(atoms, given, way)),
                Node::AtLeastZero(_) => false,
            }
    }

    fn one_implies(&mut self, atoms: &Atoms, given: u32, wanted: u32) -> bool {
        if given == wanted {
            return true;
        } else if let Some(&known) = self.implications.get(&(given, wanted)) {
            return known;
        }
        let [first, second] = [given, wanted].map(|index| self.nodes[index as usize].clone());
        let answer = match (&*first, &*second) {
            (Node::AtLeastZero(given), Node::AtLeastZero(wanted)) => atoms.is_plainly_natural(&(wanted - given)),
            (Node::Either(ways), _) => ways.iter().all(|way| self.implies_test(atoms, way, wanted)),
            (_, Node::Either(ways)) => ways.iter().any(|way| self.implies(atoms, &Needs(vec![given]), way)),
        };
        self.implications.insert((given, wanted), answer);
        answer
    }

    /// Leaves out each test that the others imply.
    fn shorten(&mut self, atoms: &Atoms, needs: &Needs) -> Needs {
        let mut tests = needs.0.clone();
        tests.sort_by_key(|&test| matches!(*self.nodes[test as usize], Node::Either(_)));
        let mut kept = Needs::default();
        for test in tests {
            if !self.implies_test(atoms, &kept, test) {
                kept.0.retain(|&weaker| !self.one_implies(atoms, test, weaker));
                kept.0.push(test);
            }
        }
        kept
    }

    /// The launch's numbers that the tests use, and those that these are made of.
    pub fn numbers(&self, atoms: &Atoms, needs: &Needs) -> BTreeSet<Atom> {
        let (mut found, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), needs.0.clone());
        while let Some(index) = pending.pop() {
            match &*self.nodes[index as usize] {
                _ if !seen.insert(index) => {}
                Node::AtLeastZero(polynomial) => add_numbers(atoms, polynomial, &mut found),
                Node::Either(ways) => pending.extend(ways.iter().flat_map(|way| &way.0)),
            }
        }
        found
    }

    pub fn condition(&mut self, atoms: &Atoms, needs: &Needs) -> Condition {
        let needs = self.shorten(atoms, needs);
        let numbers = self.numbers(atoms, &needs);
        let inputs: Vec<(Atom, Input)> = numbers.iter().filter_map(|&it| Some((it, input(atoms, it)?))).collect();
        let mut writer = Writer {
            tests: self,
            atoms,
            indices: (0..).zip(&inputs).map(|(index, &(atom, _))| (Monomial::of(atom), index)).collect(),
            condition: Condition { inputs: inputs.iter().map(|it| it.1).collect(), ..Condition::default() },
        };
        writer.condition.tests = writer.all(&needs);
        writer.condition
    }
}

pub(super) fn input(atoms: &Atoms, atom: Atom) -> Option<Input> {
    if let Some(LaunchNumber::Input(input)) = atoms[atom].launch_number { Some(input) } else { None }
}

pub(super) fn add_numbers(atoms: &Atoms, polynomial: &Polynomial, found: &mut BTreeSet<Atom>) {
    for atom in polynomial.atoms() {
        match &atoms[atom].launch_number {
            _ if !found.insert(atom) => {}
            Some(LaunchNumber::Quotient(dividend, divisor)) => {
                add_numbers(atoms, dividend, found);
                add_numbers(atoms, divisor, found);
            }
            Some(LaunchNumber::Power(part) | LaunchNumber::PowerAbove(part)) => add_numbers(atoms, part, found),
            Some(LaunchNumber::Input(_)) | None => {}
        }
    }
}

/// Makes the stored form.
struct Writer<'a> {
    tests: &'a Tests,
    atoms: &'a Atoms,
    /// Where each monomial is among the condition's numbers.
    indices: HashMap<Monomial, u32>,
    condition: Condition,
}

impl Writer<'_> {
    fn all(&mut self, needs: &Needs) -> Vec<Test> {
        let nodes = needs.0.iter().map(|&index| &*self.tests.nodes[index as usize]);
        let test = |node: &Node| match node {
            Node::AtLeastZero(polynomial) => Test::AtLeastZero(self.sum(polynomial)),
            Node::Either(ways) => Test::Either(ways.iter().map(|way| self.all(way)).collect()),
        };
        nodes.map(test).collect()
    }

    /// The polynomial [`fits_the_host`].
    fn sum(&mut self, polynomial: &Polynomial) -> Sum {
        let terms = polynomial.terms().iter();
        let terms = terms.filter_map(|&(monomial, factor)| Some((factor as i64, self.number(monomial)?))).collect();
        Sum { constant: polynomial.constant_term() as i64, terms }
    }

    /// `None` for the monomial 1.
    fn number(&mut self, monomial: Monomial) -> Option<u32> {
        if let Some(&known) = self.indices.get(&monomial) {
            return Some(known);
        }
        let (atom, rest) = monomial.split()?;
        let derived = match (self.number(rest), &self.atoms[atom].launch_number) {
            (Some(rest), _) => Derived::Product(rest, self.number(Monomial::of(atom))?),
            (None, Some(LaunchNumber::Quotient(dividend, by))) => Derived::Quotient(self.sum(dividend), self.sum(by)),
            (None, Some(LaunchNumber::Power(exponent))) => Derived::Power(self.sum(exponent)),
            (None, Some(LaunchNumber::PowerAbove(number))) => Derived::PowerAbove(self.sum(number)),
            (None, Some(LaunchNumber::Input(_)) | None) => unreachable!("a test has only the launch's numbers"),
        };
        let index = (self.condition.inputs.len() + self.condition.derived.len()) as u32;
        self.condition.derived.push(derived);
        self.indices.insert(monomial, index);
        Some(index)
    }
}
