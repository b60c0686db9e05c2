//! Tries a selection on every order of a start and three terms.

use super::{Node, Selection, Victory};
use crate::ir::{TypeLike, ValueLike};
use std::collections::BTreeSet;

/// In a trial, a value is one of these many. The last stands for NaN among floats.
const VALUES: usize = 4;
const NAN: usize = VALUES - 1;
/// The most outputs that depend on each other, and the most of those that are compared.
const MOST_TIED: usize = 3;
const MOST_KEYS: usize = 2;
/// For each way that is tried, the part that each of three terms goes to. The parts are merged in turn.
const DIVISIONS: [[usize; 3]; 8] =
    [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0], [0, 1, 0], [1, 0, 1]];

/// Runs some outputs that depend on each other. A state of theirs is a number with a digit for each.
pub(super) struct Trial<'a, 'c> {
    selection: &'a Selection<'c>,
    outputs: &'a [usize],
    /// For each output that is compared, how many values it can have.
    keys: Vec<Option<usize>>,
}

/// How near merged parts must come to one loop.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Agreement {
    Exact,
    /// As torch-mlir writes an argmax, the index beside a NaN depends on the order, and means nothing.
    ButBesideNan,
}

/// A state, and the position of its winner.
#[derive(Clone, Copy)]
struct Part {
    state: usize,
    position: usize,
}

fn digit(state: usize, place: usize) -> usize {
    state / VALUES.pow(place as u32) % VALUES
}

impl<'a, 'c> Trial<'a, 'c> {
    pub fn new(selection: &'a Selection<'c>, outputs: &'a [usize]) -> Option<Self> {
        let mut keys = vec![None; outputs.len()];
        let mut orders = vec![BTreeSet::new(); outputs.len()];
        for node in &selection.nodes {
            let Node::Compare(predicate, left, right) = *node else { continue };
            let compared = Vec::from_iter(&selection.sources(left, true) | &selection.sources(right, true));
            // Three values could not show every order of two outputs' values among each other.
            let [output] = compared[..] else { return None };
            let Some(place) = outputs.iter().position(|own| *own == output) else { continue };
            let is_float = selection.outputs[output].term.r#type().is_float();
            keys[place] = Some(if is_float { VALUES } else { NAN });
            orders[place].extend(predicate.chars().next().filter(|sign| !is_float && "su".contains(*sign)));
        }
        let is_small = outputs.len() <= MOST_TIED && keys.iter().flatten().count() <= MOST_KEYS;
        // Nor do they tell a signed order from an unsigned one.
        (is_small && orders.iter().all(|signs| signs.len() <= 1)).then_some(Self { selection, outputs, keys })
    }

    /// The value of each node.
    fn run(&self, held: usize, term: usize) -> Vec<usize> {
        let place = |output| self.outputs.iter().position(|own| *own == output).unwrap_or_default();
        let mut values: Vec<usize> = Vec::with_capacity(self.selection.nodes.len());
        for node in &self.selection.nodes {
            values.push(match *node {
                Node::Held(output) => digit(held, place(output)),
                Node::Term(output) => digit(term, place(output)),
                Node::Flag(flag) => flag.into(),
                Node::Logic("andi", left, right) => values[left] & values[right],
                Node::Logic("ori", left, right) => values[left] | values[right],
                Node::Logic(_, left, right) => values[left] ^ values[right],
                Node::Compare(predicate, left, right) => compare(predicate, values[left], values[right]).into(),
                Node::Select { condition, then, otherwise } => {
                    values[if values[condition] != 0 { then } else { otherwise }]
                }
            });
        }
        values
    }

    /// The states that the start or a term can be. An output that is never compared has the `position` as a tag.
    fn candidates(&self, position: usize) -> Vec<usize> {
        let fits = |state, (place, key): (usize, &Option<usize>)| {
            key.map_or(digit(state, place) == position, |values| digit(state, place) < values)
        };
        let states = 0..VALUES.pow(self.outputs.len() as u32);
        states.filter(|state| self.keys.iter().enumerate().all(|key| fits(*state, key))).collect()
    }

    fn agree(&self, expected: usize, found: usize, agreement: Agreement) -> bool {
        let mut floats = (0..self.keys.len()).filter(|place| self.keys[*place] == Some(VALUES));
        expected == found
            || agreement == Agreement::ButBesideNan
                && floats.clone().any(|place| digit(expected, place) == NAN)
                && floats.all(|place| digit(expected, place) == digit(found, place))
    }

    /// Whether parts can be merged, in any order or else by the positions that `victory` gives.
    pub fn passes(&self, victory: Option<Victory>, agreement: Agreement) -> bool {
        let states = VALUES.pow(self.outputs.len() as u32);
        let outcome = |pair: usize| {
            let values = self.run(pair / states, pair % states);
            let results = self.outputs.iter().map(|output| values[self.selection.outputs[*output].result]);
            let has_won = victory.is_some_and(|victory| (values[victory.condition] != 0) == victory.wins_if);
            (results.rfold(0, |state, value| state * VALUES + value), has_won)
        };
        let outcomes: Vec<_> = (0..states * states).map(outcome).collect();
        let step = |held: Part, term: Part| {
            let (state, has_won) = outcomes[held.state * states + term.state];
            Part { state, position: if has_won { term.position } else { held.position } }
        };
        let merge =
            |one: Part, other: Part| if other.position < one.position { step(other, one) } else { step(one, other) };
        let passes = |start: Part, terms: [Part; 3]| {
            let expected = step(step(step(start, terms[0]), terms[1]), terms[2]);
            DIVISIONS.iter().all(|division| {
                let mut parts = [start; 3];
                (0..3).for_each(|term| parts[division[term]] = step(parts[division[term]], terms[term]));
                self.agree(expected.state, merge(merge(parts[0], parts[1]), parts[2]).state, agreement)
            })
        };
        let [starts, firsts, seconds, thirds] = [0, 1, 2, 3].map(|position| {
            Vec::from_iter(self.candidates(position).into_iter().map(|state| Part { state, position }))
        });
        let all_after = |start, first| {
            seconds.iter().all(|&second| thirds.iter().all(|&third| passes(start, [first, second, third])))
        };
        starts.iter().all(|&start| firsts.iter().all(|&first| all_after(start, first)))
    }
}

/// Integers are never [`NAN`].
fn compare(predicate: &str, left: usize, right: usize) -> bool {
    let is_unordered = left == NAN || right == NAN;
    match (predicate, predicate.get(predicate.len() - 2..)) {
        ("false", _) => false,
        _ if is_unordered => predicate.starts_with('u'),
        ("ord", _) => true,
        (_, Some("eq")) => left == right,
        (_, Some("ne")) => left != right,
        (_, Some("lt")) => left < right,
        (_, Some("le")) => left <= right,
        (_, Some("gt")) => left > right,
        (_, Some("ge")) => left >= right,
        _ => false,
    }
}
