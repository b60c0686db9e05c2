//! Makes the [marks](crate::check) of a checked kernel into calls of the support library's tests.

pub(super) mod accesses;
mod objects;
pub(super) mod strays;
pub(super) mod warps;

use crate::ir::{Builder, Position, Type, Value};

/// Calls `__choir_check_{name}`.
pub(super) fn hook(b: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let call = b.call_named(&format!("__choir_check_{name}"), result, arguments);
    call.called().add_flags(Position::Function, &["nounwind", "willreturn"]);
    call
}
