//! Gives AVX-512's full width to the kernels that ask for `gpu::target::vector_bytes`, and so are shaped for it.
//!
//! The others get vectors of 256 bits, as from LLVM's own tuning, since wider ones slow the clock of some chips.

use crate::ir::{Attribute, Module, Position, Value};

const QUERY: &str = "__choir_op_pure_target_vector_bytes";
/// On an entry: its kernel asks.
const ASKS: &str = "choir-asks-width";

/// It must precede the linking of the query.
pub(super) fn note(module: &Module<'_>, entry: Value) {
    if !module.calls(QUERY).is_empty() {
        entry.add_attribute(Position::Function, Attribute::Text(ASKS, ""));
    }
}

/// For `x86-64-v4`.
pub(super) fn choose(module: &Module<'_>) {
    let functions = module.definitions();
    let asks = functions.iter().any(|function| function.has_text_attribute(Position::Function, ASKS));
    let bits = if asks { "512" } else { "256" };
    for function in functions {
        for name in ["min-legal-vector-width", "prefer-vector-width"] {
            function.add_attribute(Position::Function, Attribute::Text(name, bits));
        }
    }
}
