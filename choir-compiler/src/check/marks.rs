//! The calls by which the checker's first passes speak to its last. The first argument of each is its site.

use crate::ir::{Attribute, Builder, Module, Position, Type, Value};
use crate::symbols::{self, MARK};
use choir_abi::check::kind;

/// See [`Access`]. It gives whether the thread may go on.
pub(crate) const ACCESS: &str = "__choir_mark_access";
/// `void (i32 site, ptr header, i32 thread, i32 event, i64 number)`: see [`choir_abi::check::event`].
pub(crate) const EVENT: &str = "__choir_mark_event";
/// `void (i32 rule, i1 holds, i64, i64, i64)`: see [`super::Rule`]. It has no site, as it becomes a panic.
pub const REQUIRE: &str = "__choir_mark_require";
/// `void (i32 site, i64 bit, i32 is_sync)`: a warp operation follows.
pub(crate) const STOP: &str = "__choir_mark_stop";
/// `void (i32 site, i64 bits)`: the thread goes on with its work, past the warp operations that have these bits.
pub(crate) const PASSED: &str = "__choir_mark_passed";
/// `void (i32 site, ptr)`: a shared array is declared here.
pub(crate) const DECLARED: &str = "__choir_mark_declared";
/// `ptr ()` and `i32 ()`. As operations, they are passed to the functions that stay calls.
pub(crate) const HEADER: &str = "__choir_op_pure_check_header";
pub(crate) const THREAD: &str = "__choir_op_pure_check_thread";

/// The arguments of [`ACCESS`].
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub site: Value,
    pub header: Value,
    pub thread: Value,
    pub address: Value,
    pub bytes: Value,
    /// A kind and its flags.
    pub label: Value,
    /// The alignment of the address.
    pub align: Value,
    /// 128 bits of what it writes.
    pub value: Value,
}

impl Access {
    pub fn of(instruction: Value) -> Option<Self> {
        let arguments = (instruction.callee_name() == ACCESS).then(|| instruction.arguments())?;
        let [site, header, thread, address, bytes, label, align, value] = arguments[..] else { return None };
        Some(Self { site, header, thread, address, bytes, label, align, value })
    }

    pub fn may_write(self) -> bool {
        self.label.as_int().is_none_or(|label| kind::writes(kind::of(label as u64)))
    }
}

/// Adds a mark that has no site yet.
pub(super) fn add(b: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    call(b, name, result, &[&[b.i32(0)], arguments].concat())
}

pub(crate) fn call(b: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let call = b.call_named(name, result, arguments);
    symbols::describe(call.called());
    if name == ACCESS {
        // Or no local variable that a mark has named would be optimised.
        call.called().add_attribute(Position::Param(3), Attribute::Number("captures", 0));
    }
    call
}

/// The header and the thread.
pub(super) fn context(module: &Module<'_>, b: &Builder) -> [Value; 2] {
    [call(b, HEADER, module.pointer(0), &[]), call(b, THREAD, module.int(32), &[])]
}

pub(crate) fn is_mark(instruction: Value) -> bool {
    instruction.callee_name().starts_with(MARK)
}
