//! Reductions that choose among their terms: maxima, minima, and those that also keep an index.
//!
//! Exporters spell these in many ways, so they are not matched by their form. Code that only compares and selects can
//! tell nothing of its values but their order and which are NaN. So it is run on every order of three terms and a start,
//! and is taken if parts that are reduced apart and merged always give what one loop gives.
//!
//! `arith-expand` has turned `arith.maximumf` and its like into such code.

mod trial;

use super::body::Body;
use crate::ir::{Builder, FLOAT_PREDICATES, INTEGER_PREDICATES, Op, TypeExt, Value, ValueLike, id, number};
use std::collections::{BTreeSet, HashMap};
use trial::{Agreement, Trial};

const MOST_NODES: usize = 64;

/// A value, from earlier nodes or from the output of that number.
#[derive(Clone, Copy)]
enum Node {
    Held(usize),
    Term(usize),
    Flag(bool),
    Logic(&'static str, usize, usize),
    Compare(&'static str, usize, usize),
    Select { condition: usize, then: usize, otherwise: usize },
}

#[derive(Clone, Copy)]
struct Output<'c> {
    /// Its place in the state.
    place: usize,
    term: Value<'c>,
    /// The node of its new value.
    result: usize,
}

/// A node that tells whether a term has won. The state then keeps the position of the last that has.
#[derive(Clone, Copy)]
struct Victory {
    condition: usize,
    wins_if: bool,
}

#[derive(Default)]
pub(super) struct Selection<'c> {
    nodes: Vec<Node>,
    outputs: Vec<Output<'c>>,
    /// Where ties go by the order of the terms.
    victory: Option<Victory>,
}

impl<'c> Selection<'c> {
    /// `None` unless the outputs at these places are all such reductions.
    pub fn of(body: &Body<'c>, places: &[usize]) -> Option<Self> {
        let (mut this, mut known, mut term_nodes) = (Self::default(), HashMap::new(), Vec::new());
        for (output, &place) in places.iter().enumerate() {
            let term = term_of(body, place).filter(|term| !term.r#type().is("i1"))?;
            this.outputs.push(Output { place, term, result: 0 });
            known.insert(id(body.held[place]), this.push(Node::Held(output))?);
            term_nodes.push(this.push(Node::Term(output))?);
            known.insert(id(term), term_nodes[output]);
        }
        for (output, &place) in places.iter().enumerate() {
            // A minimum and a maximum may have one term, which is not to tie them together.
            let mut own = known.clone();
            own.insert(id(this.outputs[output].term), term_nodes[output]);
            this.outputs[output].result = this.translate(body.yields[place], &mut own, 0)?;
        }
        for tied in this.tied_outputs() {
            let trial = Trial::new(&this, &tied)?;
            let victories =
                tied.iter().filter_map(|output| this.victory_of(*output)).filter(|_| this.victory.is_none());
            let ways: Vec<_> = [None].into_iter().chain(victories.map(Some)).collect();
            let first_way = |agreement| ways.iter().copied().find(|way| trial.passes(*way, agreement));
            let way = first_way(Agreement::Exact).or_else(|| first_way(Agreement::ButBesideNan))?;
            this.victory = this.victory.or(way);
        }
        Some(this)
    }

    fn push(&mut self, node: Node) -> Option<usize> {
        self.nodes.push(node);
        (self.nodes.len() <= MOST_NODES).then(|| self.nodes.len() - 1)
    }

    fn translate(&mut self, value: Value<'c>, known: &mut HashMap<usize, usize>, depth: usize) -> Option<usize> {
        if let Some(node) = known.get(&id(value)) {
            return Some(*node);
        }
        let op = Op::defining(value).filter(|op| op.dialect() == "arith" && depth < MOST_NODES)?;
        let is_flag = value.r#type().is("i1");
        let operands = op
            .operands()
            .into_iter()
            .map(|operand| self.translate(operand, known, depth + 1))
            .collect::<Option<Vec<_>>>()?;
        let predicate = op.integer("predicate").unwrap_or_default() as usize;
        let node = match (&op.name()["arith.".len()..], &operands[..]) {
            ("constant", _) if is_flag => Node::Flag(number(op.attribute("value")?)? != 0),
            ("cmpf", &[left, right]) => Node::Compare(FLOAT_PREDICATES.get(predicate)?, left, right),
            ("cmpi", &[left, right]) if !op.input(0).r#type().is("i1") => {
                Node::Compare(INTEGER_PREDICATES[predicate], left, right)
            }
            ("select", &[condition, then, otherwise]) => Node::Select { condition, then, otherwise },
            (name, &[left, right]) if is_flag => {
                Node::Logic(["andi", "ori", "xori"].into_iter().find(|known| *known == name)?, left, right)
            }
            _ => return None,
        };
        let node = self.push(node)?;
        known.insert(id(value), node);
        Some(node)
    }

    /// The outputs that a node is computed from. Through `values_only`, those that it may be a copy of.
    fn sources(&self, node: usize, values_only: bool) -> BTreeSet<usize> {
        let mut all: Vec<BTreeSet<usize>> = Vec::new();
        for node in &self.nodes[..=node] {
            all.push(match *node {
                Node::Held(output) | Node::Term(output) => [output].into(),
                Node::Flag(_) => [].into(),
                Node::Logic(_, left, right) | Node::Compare(_, left, right) => &all[left] | &all[right],
                Node::Select { then, otherwise, .. } if values_only => &all[then] | &all[otherwise],
                Node::Select { condition, then, otherwise } => &(&all[then] | &all[otherwise]) | &all[condition],
            });
        }
        all.swap_remove(node)
    }

    /// The outputs, in sets that have nothing to do with each other.
    fn tied_outputs(&self) -> Vec<Vec<usize>> {
        let mut sets: Vec<BTreeSet<usize>> = Vec::new();
        for (output, Output { result, .. }) in self.outputs.iter().enumerate() {
            let own = &self.sources(*result, false) | &[output].into();
            let joined = sets.extract_if(.., |set| !set.is_disjoint(&own)).flatten().chain(own.clone()).collect();
            sets.push(joined);
        }
        sets.into_iter().map(Vec::from_iter).collect()
    }

    fn victory_of(&self, output: usize) -> Option<Victory> {
        let Node::Select { condition, then, otherwise } = self.nodes[self.outputs[output].result] else { return None };
        match (self.nodes[then], self.nodes[otherwise]) {
            (Node::Term(_), Node::Held(_)) => Some(Victory { condition, wins_if: true }),
            (Node::Held(_), Node::Term(_)) => Some(Victory { condition, wins_if: false }),
            _ => None,
        }
    }

    pub fn needs_position(&self) -> bool {
        self.victory.is_some()
    }

    pub fn terms(&self) -> impl Iterator<Item = Value<'c>> {
        self.outputs.iter().map(|output| output.term)
    }

    /// Updates its values in `state` for one more round.
    pub fn step(
        &self,
        code: &Builder<'c>,
        state: &mut [Value<'c>],
        terms: impl Iterator<Item = Value<'c>>,
        position: Value<'c>,
    ) {
        let terms: Vec<_> = terms.collect();
        let mut values: Vec<Value<'c>> = Vec::new();
        for node in &self.nodes {
            values.push(match *node {
                Node::Held(output) => state[self.outputs[output].place],
                Node::Term(output) => terms[output],
                Node::Flag(flag) => code.int(state[0].r#type().with_element("i1"), -i64::from(flag)),
                Node::Logic(name, left, right) => code.arith(name, values[left], values[right]),
                Node::Compare(predicate, left, right) => code.compare(predicate, values[left], values[right]),
                Node::Select { condition, then, otherwise } => {
                    code.select(values[condition], values[then], values[otherwise])
                }
            });
        }
        self.outputs.iter().for_each(|output| state[output.place] = values[output.result]);
        if let (Some(Victory { condition, wins_if }), Some(last)) = (self.victory, state.last_mut()) {
            let [then, otherwise] = if wins_if { [position, *last] } else { [*last, position] };
            *last = code.select(values[condition], then, otherwise);
        }
    }

    /// Updates its values in `state` by another state's. The one whose winner came later takes the place of a term.
    pub fn merge(&self, code: &Builder<'c>, state: &mut [Value<'c>], other: &[Value<'c>]) {
        let (last, mut later) = (other.len() - 1, other.to_vec());
        if self.needs_position() {
            let is_swapped = code.compare("ult", other[last], state[last]);
            for place in self.outputs.iter().map(|output| output.place).chain([last]) {
                later[place] = code.select(is_swapped, state[place], other[place]);
                state[place] = code.select(is_swapped, other[place], state[place]);
            }
        }
        self.step(code, state, self.outputs.iter().map(|output| later[output.place]), later[last]);
    }
}

/// The one value besides its old one that an output can become.
fn term_of<'c>(body: &Body<'c>, place: usize) -> Option<Value<'c>> {
    let (mut pending, mut term) = (vec![body.yields[place]], None);
    for _ in 0..MOST_NODES {
        let Some(value) = pending.pop() else { return term };
        if !body.is_carried(value) {
            if *term.get_or_insert(value) != value {
                return None;
            }
        } else if value != body.held[place] {
            pending.extend(&Op::defining(value).filter(|op| op.is("arith.select"))?.operands()[1..]);
        }
    }
    None
}
