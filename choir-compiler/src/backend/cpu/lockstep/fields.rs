//! Loads of a struct's fields from a slice. Each lane loads four words at once, and the group transposes them.
//!
//! It needs the four words to lie in one element, of which the lane was to load a part, and the slice to be read-only.

use super::nest::{Nest, address};
use super::row_tiles::transpose;
use super::widener::Widener;
use crate::backend::cpu::buffers::Buffers;
use crate::ir::{Module, Opcode::*, Value};

const WORD_BYTES: i64 = 4;
const WORDS: u32 = 4;
const CHUNK_BYTES: i64 = WORD_BYTES * WORDS as i64;
/// Fewer are as cheap to gather one by one.
const FEWEST_FIELDS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Field {
    /// The address of the element, and the offset of the four words in it.
    element: Value,
    chunk: i64,
    pub word: usize,
    /// The load that gets all four. It runs before the others, in all of their lanes.
    pub leader: Value,
}

/// Those of `loads` that share their words with enough others. They are in reverse post-order.
pub(super) fn find(module: &Module<'_>, nest: &Nest<'_>, buffers: &Buffers, loads: &[Value]) -> Vec<(Value, Field)> {
    let mut fields: Vec<(Value, Field)> = Vec::new();
    for (load, mut field) in loads.iter().filter_map(|&load| Some((load, field_of(module, buffers, load)?))) {
        let leads = |(other, its): &&(Value, Field)| {
            (its.element, its.chunk) == (field.element, field.chunk) && nest.is_under(load.block(), other.block())
        };
        field.leader = fields.iter().find(leads).map_or(load, |(_, earlier)| earlier.leader);
        fields.push((load, field));
    }
    let is_shared = |field: &Field| fields.iter().filter(|it| it.1.leader == field.leader).count() >= FEWEST_FIELDS;
    fields.iter().copied().filter(|it| is_shared(&it.1)).collect()
}

fn field_of(module: &Module<'_>, buffers: &Buffers, load: Value) -> Option<Field> {
    let is_step = |it: Value| it.is(LLVMGetElementPtr) && it.operands().len() == 2;
    let step_of = |it: Value| module.size_of(it.stepped_type()) as i64;
    let whole = Some(address(load)).filter(|&it| is_step(it))?;
    let (element, offset) = match whole.operand(1).as_int() {
        Some(index) => (whole.operand(0), index.checked_mul(step_of(whole))?),
        None => (whole, 0),
    };
    let slice = buffers.slice_at(element).filter(|it| is_step(element) && element.operand(0) == it.start)?;
    let (size, chunk) = (slice.element_size as i64, offset & -CHUNK_BYTES);
    let is_word = module.size_of(load.ty()) as i64 == WORD_BYTES && offset % WORD_BYTES == 0;
    let fits = step_of(element) == size && offset >= 0 && chunk + CHUNK_BYTES <= size;
    (is_word && fits).then_some(Field { element, chunk, word: ((offset - chunk) / WORD_BYTES) as usize, leader: load })
}

/// A vector for each of the four words. Idle lanes, if there is a mask, read the element of one that runs.
pub(super) fn load(lanes: &Widener<'_>, field: Field, mask: Option<Value>) -> Vec<Value> {
    let b = &lanes.b;
    let chunk = |element| b.load(b.int_type(32).vector(WORDS), b.offset(element, field.chunk as u64)).aligned(1);
    let chunks: Vec<Value> = lanes.addresses(field.element, mask).into_iter().map(chunk).collect();
    let mut parts: Vec<Vec<Value>> = chunks.chunks(2 * WORDS as usize).map(|chunks| transpose(b, chunks)).collect();
    while parts.len() > 1 {
        let join = |(&low, &high): (&Value, &Value)| b.shuffle(low, high, 0..2 * low.ty().lanes().unwrap_or(0));
        parts = parts.chunks(2).map(|pair| pair[0].iter().zip(&pair[1]).map(join).collect()).collect();
    }
    parts.remove(0)
}
