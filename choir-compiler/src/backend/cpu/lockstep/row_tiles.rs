//! Loads by which each lane walks along its own row, as in a matrix times a vector.
//!
//! The group reads ahead in all its rows with whole vectors, and transposes them into a tile on the stack. The rounds
//! that follow each find their lanes side by side there, and each thread's sum keeps its order.
//!
//! A tile is a cache, which is looked up by the first lane's address. It needs all lanes to run, their distance to stay
//! the same, and the slice to be read-only. It reads ahead only within that slice.

use super::nest::address;
use super::strides::Stride;
use super::widener::Widener;
use crate::backend::cpu::buffers::Buffer;
use crate::backend::cpu::loop_marks;
use crate::ir::{Builder, Module, Predicate::*, Type, Value};

/// The most bytes of each row that a tile holds.
const ROW_BYTES: i64 = 128;
/// The bytes of a row that one load takes. AVX2 shuffles cheaply only within as many.
const CHUNK_BYTES: i64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// A vector of words, with one for each lane, for each word of the rows.
    words: Value,
    word: Type,
    word_bytes: i64,
    /// Variables: the first lane's address at which the tile starts, and the bytes of each row that it holds.
    start: Value,
    filled: Value,
}

impl Tile {
    /// An empty one. `setup` is in the entry block.
    pub fn new(module: &Module<'_>, setup: &Builder, load: Value, lanes: u32) -> Self {
        let word_bytes = module.size_of(load.ty()).max(4) as i64;
        let words = setup.alloca(module.bytes(ROW_BYTES as u64 * u64::from(lanes))).aligned(64);
        let [start, filled] = [(); 2].map(|()| setup.alloca(module.int(64)));
        Self { words, word: module.int(word_bytes as u32 * 8), word_bytes, start, filled }
    }

    pub fn empty(&self, b: &Builder) {
        b.store(b.i64(0), self.start);
        b.store(b.i64(0), self.filled);
    }

    pub fn load(&self, module: &Module<'_>, lanes: &Widener<'_>, load: Value, slice: Buffer, across: Stride) -> Value {
        let (b, count) = (&lanes.b, lanes.strides.lanes);
        let long = b.int_type(64);
        let (first, size) = (lanes.get(address(load)), module.size_of(load.ty()) as i64);
        let place = b.pointer_cast(first, long);
        let offset = || b.sub(place, b.load(long, self.start));
        let missing = lanes.new_block();
        lanes.expect(b.compare(LLVMIntULT, offset(), b.load(long, self.filled)), missing);
        let found = b.block();

        b.move_to(missing);
        b.store(place, self.start);
        self.fill(lanes, load, slice, lanes.step(across, long), size);
        b.jump(found);

        b.move_to(found);
        let offset = offset();
        let word_offset = if size < self.word_bytes { b.and(offset, b.i64(-self.word_bytes)) } else { offset };
        let at = b.element(module.bytes(count.into()), self.words, word_offset);
        let words = b.load(self.word.vector(count), at).aligned(32);
        if size == self.word_bytes {
            return b.bitcast(words, load.ty().vector(count));
        }
        let bits = b.mul(b.resize(b.sub(offset, word_offset), self.word, false), self.word.constant(8));
        b.resize(b.lshr(words, b.splat(bits, count)), load.ty().vector(count), false)
    }

    /// `across` is the bytes from each lane's address to the next one's.
    fn fill(&self, lanes: &Widener<'_>, load: Value, slice: Buffer, across: Value, size: i64) {
        let (b, count) = (&lanes.b, i64::from(lanes.strides.lanes));
        let (byte, long) = (b.int_type(8), b.int_type(64));
        let least = |x: Value, y: Value| b.intrinsic("llvm.umin", &[long], &[x, y]);
        let first = lanes.get(address(load));
        let row = |lane: Value| b.step(byte, first, &[b.mul(lane, across)]);
        let end = b.add(b.pointer_cast(slice.start, long), b.mul(slice.length, b.i64(slice.element_size as i64)));
        let [after_first, after_last] = [0, count - 1].map(|lane| b.sub(end, b.pointer_cast(row(b.i64(lane)), long)));
        // What lies past a short row is the next lane's.
        let wanted =
            least(b.add(least(across, b.i64(ROW_BYTES)), b.i64(CHUNK_BYTES - 1)), least(after_first, after_last));
        let filled = b.and(wanted, b.i64(-CHUNK_BYTES));
        let [by_chunks, singly, done] = [(); 3].map(|()| lanes.new_block());
        b.branch(b.compare(LLVMIntEQ, filled, b.i64(0)), singly, by_chunks);

        b.move_to(singly);
        repeat(b, b.i64(count), 1, |lane| {
            let element = b.load(b.int_type(size as u32 * 8), row(lane)).aligned(1);
            b.store(b.resize(element, self.word, false), b.element(self.word, self.words, lane));
        });
        b.store(b.i64(size), self.filled);
        b.jump(done);

        b.move_to(by_chunks);
        let per_chunk = CHUNK_BYTES / self.word_bytes;
        repeat(b, b.i64(count), 2 * per_chunk, |first_lane| {
            let rows: Vec<Value> = (0..2 * per_chunk).map(|lane| row(b.add(first_lane, b.i64(lane)))).collect();
            let column = b.element(self.word, self.words, first_lane);
            repeat(b, filled, CHUNK_BYTES, |offset| {
                let chunk =
                    |&row: &Value| b.load(self.word.vector(per_chunk as u32), b.step(byte, row, &[offset])).aligned(1);
                for (word, vector) in (0..).zip(transpose(b, &rows.iter().map(chunk).collect::<Vec<_>>())) {
                    let word_offset = b.add(offset, b.i64(word * self.word_bytes));
                    b.store(vector, b.element(byte.array(count as u64), column, word_offset)).aligned(32);
                }
            });
        });
        b.store(filled, self.filled);
        b.jump(done);
        b.move_to(done);
    }
}

/// Runs `body` for 0, `step`, and so on below `end`, which is a positive multiple of `step`.
fn repeat(b: &Builder, end: Value, step: i64, body: impl FnOnce(Value)) {
    let before = b.block();
    let [top, after] = [(); 2].map(|()| before.function().append_block());
    b.jump(top);
    b.move_to(top);
    let counter = b.phi(end.ty());
    body(counter);
    let next = b.add_exact(counter, b.i64(step));
    counter.add_incoming(b.i64(0), before);
    counter.add_incoming(next, b.block());
    loop_marks::set_fallback(b.branch(b.compare(LLVMIntULT, next, end), top, after));
    b.move_to(after);
}

/// Of `2 × n` chunks of `n` words, `n` vectors that each have one word of every chunk.
pub(super) fn transpose(b: &Builder, chunks: &[Value]) -> Vec<Value> {
    let (lower, upper) = chunks.split_at(chunks.len() / 2);
    let n = lower.len() as u32;
    let mut vectors: Vec<Value> = lower.iter().zip(upper).map(|(&low, &high)| b.shuffle(low, high, 0..2 * n)).collect();
    let interleave = |x: Value, y: Value, from: u32| {
        let words = [0, n].into_iter().flat_map(|half| (0..n / 2).map(move |word| half + from + word));
        b.shuffle(x, y, words.flat_map(|word| [word, word + 2 * n]))
    };
    for _ in 0..n.ilog2() {
        let (front, back) = vectors.split_at(lower.len() / 2);
        vectors = front.iter().zip(back).flat_map(|(&x, &y)| [interleave(x, y, 0), interleave(x, y, n / 2)]).collect();
    }
    vectors
}
