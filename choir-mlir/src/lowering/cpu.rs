//! Calls of the primitives from which the LLVM passes make a CPU's thread loops.

use crate::ir::{Builder, Value};
use choir_compiler::symbols::CPU_PEEK_EIGHT;

/// The most words that a lane can publish at one sync point.
pub(super) const SLOTS: usize = 16;

const MARKS: &[(&str, &str)] = &[("convergent", "unit"), ("no_unwind", "unit")];

/// Calls `__choir_cpu_{name}`, which gives an `i32`.
pub(super) fn ask<'c>(s: &Builder<'c>, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
    s.call(&format!("__choir_cpu_{name}"), arguments, Some("i32"), MARKS).output()
}

/// Calls `__choir_cpu_{name}`, which gives nothing.
pub(super) fn tell<'c>(s: &Builder<'c>, name: &str, arguments: &[Value<'c>]) {
    s.call(&format!("__choir_cpu_{name}"), arguments, None, MARKS);
}

/// Offers `words` to the warp and waits for the lanes of `mask`. It gives those that came, as an `i32`.
pub(crate) fn meet<'c>(s: &Builder<'c>, mask: Value<'c>, words: &[Value<'c>]) -> Value<'c> {
    for (slot, &word) in words.iter().enumerate() {
        tell(s, "publish", &[s.int("i32", slot as i64), word]);
    }
    ask(s, "warp_sync", &[s.resize(mask, "i32")])
}

/// The word that `lane` offered in `slot` at the last [`meet`].
pub(super) fn peek<'c>(s: &Builder<'c>, slot: usize, lane: Value<'c>) -> Value<'c> {
    ask(s, "peek", &[s.int("i32", slot as i64), lane])
}

/// The same for eight lanes, from a multiple of eight, as a vector.
pub(crate) fn peek_eight<'c>(s: &Builder<'c>, slot: usize, first: Value<'c>) -> Value<'c> {
    s.call(CPU_PEEK_EIGHT, &[s.int("i32", slot as i64), first], Some("vector<8xi32>"), MARKS).output()
}
