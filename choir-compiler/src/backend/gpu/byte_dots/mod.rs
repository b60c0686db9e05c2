//! Turns four products of bytes in one sum into one instruction, if the bytes of one side at least make a word.
//!
//! Sums wrap, so their terms may come in any order. Bytes are read again as a word only if nothing can have written
//! them since. A loop gets here once `trips` has given it several rounds a trip.

mod factors;
mod places;
mod words;

use crate::analysis::Loop;
use crate::ir::{Builder, Module, Opcode, Value};
use factors::{Factor, Lane};
use places::{Place, Writes};
use words::{Bytes, Words};

/// A sum with more terms than this is left alone.
const MOST_TERMS: usize = 1024;
/// The words of so many instructions are loaded together.
const BATCH: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub bits: Value,
    pub is_signed: bool,
}

/// What a target has.
pub(crate) struct Dot<'a> {
    /// Adds the products of two words' bytes to a sum.
    pub build: &'a dyn Fn(&Builder, [Word; 2], Value) -> Value,
    pub loads_at_any_address: bool,
}

fn products(instructions: impl IntoIterator<Item = Value>) -> impl Iterator<Item = [Factor; 2]> {
    let integers = instructions.into_iter().filter(|it| it.ty().element().int_bits() == Some(32));
    integers.flat_map(Lane::all_of).filter_map(Factor::both_in)
}

/// Whether a round of the loop multiplies a byte that it loads.
pub(super) fn is_in(this: &Loop) -> bool {
    let is_loaded = |factor: &Factor| this.defines(factor.holder) && factor.holder.ty().int_bits() == Some(8);
    products(this.instructions()).any(|factors| factors.iter().any(is_loaded))
}

pub(crate) fn has_signed(function: Value) -> bool {
    products(function.instructions()).flatten().any(|factor| factor.is_signed)
}

/// Gives whether it changed anything. It leaves the old instructions in place, unused.
pub(crate) fn run(module: &Module<'_>, function: Value, dot: &Dot<'_>) -> bool {
    let mut has_changed = false;
    for block in function.blocks() {
        if products(block.instructions()).next().is_none() {
            continue;
        }
        let writes = Writes::in_block(block);
        let mut words = Words::new(module, dot.loads_at_any_address);
        let is_whole = |&sum: &Value| is_sum(sum) && sum.ty().int_bits() == Some(32) && !is_inner(sum, &writes);
        for sum in Vec::from_iter(block.instructions().into_iter().filter(is_whole)) {
            let Some(terms) = terms_of(sum, &writes) else { continue };
            let (fours, rest) = in_fours(&terms, |factor| Place::of(module, &writes, factor, sum));
            if fours.is_empty() {
                continue;
            }
            let b = Builder::before(sum);
            let mut total = rest.iter().map(|term| term.read(&b)).reduce(|x, y| b.add(x, y)).unwrap_or(b.i32(0));
            for batch in fours.chunks(BATCH) {
                let packed = words.make(batch.as_flattened(), sum);
                let b = Builder::before(sum);
                total = packed.as_chunks().0.iter().fold(total, |total, &pair| (dot.build)(&b, pair, total));
            }
            sum.replace_uses(total);
            has_changed = true;
        }
    }
    has_changed
}

fn is_sum(value: Value) -> bool {
    value.is(Opcode::LLVMAdd) || is_sum_of_lanes(value)
}

fn is_sum_of_lanes(value: Value) -> bool {
    value.callee_name().starts_with("llvm.vector.reduce.add.")
}

/// Whether it is a sum of the block that only a larger one there uses.
fn is_inner(value: Value, writes: &Writes) -> bool {
    writes.has(value) && is_sum(value) && matches!(value.users()[..], [only] if writes.has(only) && is_sum(only))
}

fn terms_of(sum: Value, writes: &Writes) -> Option<Vec<Lane>> {
    let (mut pending, mut terms) = (vec![Lane::scalar(sum)], Vec::new());
    while let Some(lane) = pending.pop() {
        if lane.value != sum && !is_inner(lane.value, writes) {
            terms.push(lane);
        } else if is_sum_of_lanes(lane.value) {
            pending.extend(Lane::all_of(lane.value.operand(0)));
        } else {
            pending.extend([lane.operand(1), lane.operand(0)]);
        }
        if terms.len() > MOST_TERMS {
            return None;
        }
    }
    Some(terms)
}

/// A product with its factors in one of their two orders.
struct Ordered {
    term: usize,
    factors: [Factor; 2],
    places: [Place; 2],
}

/// The two sides of each four products that go together, and the other terms.
fn in_fours(terms: &[Lane], place_of: impl Fn(Factor) -> Place) -> (Vec<[Bytes; 2]>, Vec<Lane>) {
    let both_orders = |(term, &lane): (usize, &Lane)| {
        let [a, b] = Factor::both_in(lane)?;
        Some([[a, b], [b, a]].map(|factors| Ordered { term, factors, places: factors.map(&place_of) }))
    };
    let mut products: Vec<Ordered> = terms.iter().enumerate().filter_map(both_orders).flatten().collect();
    products.sort_by_key(|product| product.places[0].offset);

    let (mut fours, mut is_taken) = (Vec::new(), vec![false; terms.len()]);
    for first in &products {
        let mut four = vec![first];
        for distance in 1..4 {
            let follows = |other: &&Ordered| {
                other.places[0].is_after(&first.places[0], distance)
                    && other.factors.map(|it| it.is_signed) == first.factors.map(|it| it.is_signed)
                    && !is_taken[other.term]
                    && four.iter().all(|chosen| chosen.term != other.term)
            };
            let best =
                products.iter().filter(follows).max_by_key(|it| it.places[1].is_after(&first.places[1], distance));
            four.extend(best);
        }
        let Ok(four) = <[&Ordered; 4]>::try_from(four) else { continue };
        let sides = [0, 1].map(|side| Bytes::new(four.map(|it| it.factors[side]), four.map(|it| &it.places[side])));
        if !is_taken[first.term] && sides[0].is_word() {
            four.iter().for_each(|product| is_taken[product.term] = true);
            fours.push(sides);
        }
    }
    (fours, terms.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(&term, _)| term).collect())
}
