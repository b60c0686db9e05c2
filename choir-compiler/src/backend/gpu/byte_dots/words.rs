//! Makes a word of four bytes.

use super::Word;
use super::factors::Factor;
use super::places::Place;
use crate::ir::{Builder, Module, Predicate, Value};
use std::collections::HashMap;

pub(super) struct Bytes {
    factors: [Factor; 4],
    /// Where the first is, if the others follow it.
    start: Option<Place>,
}

impl Bytes {
    pub fn new(factors: [Factor; 4], places: [&Place; 4]) -> Self {
        let are_in_a_row = (0..).zip(places).all(|(distance, place)| place.is_after(places[0], distance));
        let holder = factors[0].holder.ty();
        let bits = holder.element().int_bits().unwrap_or(0) * holder.lanes().unwrap_or(1);
        let can_be_read = places[0].load.is_some() || (factors[0].byte.is_multiple_of(4) && bits.is_multiple_of(32));
        Self { factors, start: (are_in_a_row && can_be_read).then(|| places[0].clone()) }
    }

    pub fn is_word(&self) -> bool {
        self.start.is_some()
    }

    fn key(&self) -> [(Value, u32); 4] {
        self.factors.map(|factor| (factor.holder, factor.byte))
    }
}

/// The words of one block, which later sums use again.
pub(super) struct Words<'a, 'c> {
    module: &'a Module<'c>,
    loads_at_any_address: bool,
    made: HashMap<[(Value, u32); 4], Value>,
}

/// A word in memory whose alignment only the run can tell.
struct Doubtful<'a> {
    bytes: &'a Bytes,
    place: &'a Place,
    address: Value,
}

impl<'a, 'c> Words<'a, 'c> {
    pub fn new(module: &'a Module<'c>, loads_at_any_address: bool) -> Self {
        Self { module, loads_at_any_address, made: HashMap::new() }
    }

    /// Makes them in front of `sum`, which may then start a new block.
    pub fn make(&mut self, all: &[Bytes], sum: Value) -> Vec<Word> {
        let (b, word) = (Builder::before(sum), self.module.int(32));
        let mut doubtful: Vec<Doubtful<'_>> = Vec::new();
        for bytes in all {
            if self.made.contains_key(&bytes.key()) || doubtful.iter().any(|it| it.bytes.key() == bytes.key()) {
                continue;
            }
            let Factor { holder, byte, .. } = bytes.factors[0];
            let made = match &bytes.start {
                Some(place @ Place { load: Some(load), .. }) => {
                    let address = b.offset(load.operand(0), byte.into());
                    let align = 1 << (load.alignment() | byte).trailing_zeros();
                    if align < 4 && !self.loads_at_any_address {
                        doubtful.push(Doubtful { bytes, place, address });
                        continue;
                    }
                    b.freeze(b.load(word, address).aligned(align))
                }
                Some(_) if holder.ty() == word => holder,
                Some(_) => {
                    let words = word.vector(self.module.stored_size_of(holder.ty()) as u32 / 4);
                    // A lane that is not used may be poison.
                    b.extract_lane(b.bitcast(b.freeze(holder), words), b.i32(byte / 4))
                }
                None => pack(&b, bytes.factors.map(|factor| b.resize(factor.extended.read(&b), b.int_type(8), false))),
            };
            self.made.insert(bytes.key(), made);
        }
        if !doubtful.is_empty() {
            self.load_either_way(&doubtful, sum);
        }
        all.iter().map(|bytes| Word { bits: self.made[&bytes.key()], is_signed: bytes.factors[0].is_signed }).collect()
    }

    /// Loads words if all are aligned, and else bytes.
    fn load_either_way(&mut self, all: &[Doubtful<'_>], sum: Value) {
        let (b, word) = (Builder::before(sum), self.module.int(32));
        let is_new = |&(index, this): &(usize, &Doubtful<'_>)| {
            let tells = |other: &Doubtful<'_>| {
                other.place.area == this.place.area && (other.place.offset ^ this.place.offset) & 3 == 0
            };
            !all[..index].iter().any(tells)
        };
        let addresses = all.iter().enumerate().filter(is_new).map(|(_, it)| b.to_integer(it.address, word));
        let low_bits = b.and(addresses.reduce(|x, y| b.or(x, y)).unwrap_or(word.zero()), b.i32(3));
        let are_aligned = b.compare(Predicate::LLVMIntEQ, low_bits, word.zero());

        let after = sum.block();
        let before = after.split_off_head(sum);
        let [by_words, by_bytes] = [(); 2].map(|()| after.function().append_block());
        by_words.move_before(after);
        before.terminator().erase();
        Builder::at_end(before).branch(are_aligned, by_words, by_bytes);
        let [fast, slow] = [by_words, by_bytes].map(Builder::at_end);
        for &Doubtful { bytes, address, .. } in all {
            let either = Builder::before(sum).phi(word);
            either.add_incoming(fast.freeze(fast.load(word, address).aligned(4)), by_words);
            let each = [0, 1, 2, 3].map(|byte| slow.load(slow.int_type(8), slow.offset(address, byte)));
            either.add_incoming(slow.freeze(pack(&slow, each)), by_bytes);
            self.made.insert(bytes.key(), either);
        }
        fast.jump(after);
        slow.jump(after);
    }
}

fn pack(b: &Builder, bytes: [Value; 4]) -> Value {
    let empty = b.int_type(8).vector(4).poison();
    let vector = (0..).zip(bytes).fold(empty, |vector, (lane, byte)| b.insert_lane(vector, byte, b.i32(lane)));
    b.bitcast(vector, b.int_type(32))
}
