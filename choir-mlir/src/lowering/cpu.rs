//! Calls of the primitives from which the LLVM passes make a CPU's thread loops.

use crate::ir::{Builder, Op, Value};
use choir_abi::check::Mode;
use choir_compiler::symbols::{CPU_PEEK_EIGHT, CPU_WARP_SYNC, OP};

/// The most words that a lane can publish at one sync point.
pub(super) const SLOTS: usize = 16;

const MARKS: &[(&str, &str)] = &[("convergent", "unit"), ("no_unwind", "unit")];

/// On a `gpu.module`: it is for the checker, and its warps have 64 lanes.
const CHECKED: &str = "choir.checked";
const WIDE: &str = "choir.wide";

pub(crate) fn set_checked(module: Op<'_>, mode: Mode) {
    module.set(CHECKED, "unit");
    if mode.is_wide {
        set_wide(module);
    }
}

pub(crate) fn set_wide(module: Op<'_>) {
    module.set(WIDE, "unit");
}

pub(crate) fn is_checked(op: Op<'_>) -> bool {
    op.ancestors().any(|it| it.has(CHECKED))
}

/// The lanes of a warp, in the module that `s` adds to.
pub(crate) fn lanes(s: &Builder<'_>) -> u32 {
    if s.place().ancestors().any(|it| it.has(WIDE)) { 64 } else { 32 }
}

/// The type that has a bit for each of them.
pub(super) fn set_type(s: &Builder<'_>) -> &'static str {
    if lanes(s) == 64 { "i64" } else { "i32" }
}

/// Calls a device operation as a Rust kernel does. The checker knows them by their names.
pub(super) fn operation<'c>(s: &Builder<'c>, name: &str, arguments: &[Value<'c>], result: Option<&str>) -> Op<'c> {
    s.call(&format!("{OP}{name}"), arguments, result, MARKS)
}

/// Calls `__choir_cpu_{name}`, which gives an `i32`.
pub(super) fn ask<'c>(s: &Builder<'c>, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
    s.call(&format!("__choir_cpu_{name}"), arguments, Some("i32"), MARKS).output()
}

/// Calls `__choir_cpu_{name}`, which gives nothing.
pub(super) fn tell<'c>(s: &Builder<'c>, name: &str, arguments: &[Value<'c>]) {
    s.call(&format!("__choir_cpu_{name}"), arguments, None, MARKS);
}

/// Offers `words` to the warp and waits for the lanes of `mask`. It gives those that came, as a [`set_type`].
pub(crate) fn meet<'c>(s: &Builder<'c>, mask: Value<'c>, words: &[Value<'c>]) -> Value<'c> {
    for (slot, &word) in words.iter().enumerate() {
        tell(s, "publish", &[s.int("i32", slot as i64), word]);
    }
    s.call(CPU_WARP_SYNC, &[s.resize(mask, set_type(s))], Some(set_type(s)), MARKS).output()
}

/// The word that `lane` offered in `slot` at the last [`meet`].
pub(crate) fn peek<'c>(s: &Builder<'c>, slot: usize, lane: Value<'c>) -> Value<'c> {
    ask(s, "peek", &[s.int("i32", slot as i64), lane])
}

/// The same for eight lanes, from a multiple of eight, as a vector.
pub(crate) fn peek_eight<'c>(s: &Builder<'c>, slot: usize, first: Value<'c>) -> Value<'c> {
    s.call(CPU_PEEK_EIGHT, &[s.int("i32", slot as i64), first], Some("vector<8xi32>"), MARKS).output()
}
