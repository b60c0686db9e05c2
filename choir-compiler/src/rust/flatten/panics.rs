//! Turns the calls of Rust's panic machinery into a record of a few numbers.

use super::panic_message::{AXIS_INDEX, AXIS_RANGE, PanicText, fixed_text};
use crate::Frame;
use crate::analysis::kept;
use crate::ir::{Attribute, Builder, ConstAddress, Module, Position, Value};
use crate::symbols::{self, BOUNDS_ATTRIBUTE, FAIL, PANIC};
use choir_abi::{Piece, Site};

/// Whether a function is one of the standard library's ways into a panic: any that does not return, unless it ends the
/// process or is about the heap. A tensor's failed checks are such ways too.
pub(crate) fn is_panic(function: Value) -> bool {
    function.has_attribute(Position::Function, "noreturn") && {
        let path = function.path();
        let is_in = |modules: &[&str]| modules.iter().any(|module| path.trim_start_matches('<').starts_with(module));
        // One that takes only a location passes a fixed message on, which inlining it brings to light.
        let holds_message = function.params().len() == 1 && path.rsplit("::").next().and_then(fixed_text).is_none();
        let is_refused = is_in(&["std::process::", "std::alloc::", "__rustc::__r"]);
        [AXIS_INDEX, AXIS_RANGE].contains(&&*path)
            || (is_in(&["core::"]) && !holds_message)
            || (is_in(&["std::", "__rustc::", "["]) && !is_refused)
    }
}

/// Keeps the entries to the machinery from being inlined: their names tell what their arguments mean.
pub(crate) fn keep_entries(module: &Module<'_>) {
    for function in module.definitions() {
        let path = function.path();
        let is_generic_entry =
            path.starts_with("core::panicking::assert_failed::<") || path.starts_with("std::panicking::begin_panic::<");
        // The others have a body only if they came along with something else from `core`.
        if is_generic_entry
            || (is_panic(function) && !path.contains("::<") && function.has_attribute(Position::Function, "noinline"))
        {
            module.drop_body(function).add_flags(Position::Function, &["noreturn", "nounwind", "cold"]);
        }
    }
}

/// Replaces the panics that `kernel` reaches, once everything is inlined. Each site is added to `sites`.
pub(crate) fn lower(module: &Module<'_>, kernel: Value, sites: &mut Vec<Site>) {
    for call in kept::parts(kernel).into_iter().flat_map(panic_calls) {
        let builder = Builder::before(call);
        let PanicText { pieces, values, is_out_of_bounds, .. } =
            PanicText::of(module, &builder, call, &call.called().path());
        let mut arguments = vec![builder.i32(add_site(sites, location(module, call), pieces))];
        arguments.extend(values.into_iter().chain(std::iter::repeat(builder.i64(0))).take(4));
        note_bounds(fail(&builder, &arguments), is_out_of_bounds);
        call.erase();
    }
}

fn panic_calls(function: Value) -> Vec<Value> {
    let mut calls = function.instructions();
    calls.retain(|call| call.callee().is_some_and(|callee| callee.is_declaration() && is_panic(callee)));
    calls
}

pub(super) fn fail(builder: &Builder, arguments: &[Value]) -> Value {
    let call = builder.call_named(FAIL, builder.void(), arguments);
    symbols::describe(call.called());
    call
}

fn note_bounds(panic: Value, is_out_of_bounds: bool) {
    if is_out_of_bounds {
        panic.add_attribute(Position::Function, Attribute::Text(BOUNDS_ATTRIBUTE, ""));
    }
}

/// Whether the call of a panic is for an index or a range that is out of bounds.
pub(crate) fn is_out_of_bounds(panic: Value) -> bool {
    panic.text_attribute(BOUNDS_ATTRIBUTE).is_some()
}

/// Makes the thread end at each panic in `kernel` itself.
pub(crate) fn end_thread(module: &Module<'_>, kernel: Value) {
    for call in kernel.instructions().into_iter().filter(|it| it.callee_name() == FAIL).collect::<Vec<_>>() {
        let panic = Builder::before(call).call_named(PANIC, module.void(), &call.arguments());
        symbols::describe(panic.called());
        note_bounds(panic, is_out_of_bounds(call));
        // It returns, so that what the thread stored before is complete, and other threads go on.
        let block = call.block();
        call.erase();
        block.return_instead(None);
    }
}

/// Whether a panic in `function` may take its line or some of its text from the caller.
pub(super) fn depend_on_caller(module: &Module<'_>, function: Value) -> bool {
    let is_pointer = |value: &Value| value.ty().address_space().is_some();
    let is_incomplete = |call: Value| {
        let is_tracked = call.arguments().last().is_some_and(|last| is_pointer(last) && !last.is_constant());
        is_tracked || PanicText::of(module, &Builder::before(call), call, &call.called().path()).has_gaps
    };
    function.params().iter().any(is_pointer) && panic_calls(function).into_iter().any(is_incomplete)
}

/// Adds a site, and gives one more than its index.
pub(crate) fn add_site(sites: &mut Vec<Site>, Frame { file, line, column, .. }: Frame, message: Vec<Piece>) -> u32 {
    sites.push(Site { file, line, column, message });
    sites.len() as u32
}

/// The `Location` that Rust passes last, or else the user's line that the call was inlined at.
fn location(module: &Module<'_>, call: Value) -> Frame {
    let passed = call.arguments().last().and_then(|&last| {
        let location = ConstAddress::at(module, last);
        let [line, column] = [16, 20].map(|offset| location.plus(offset).number(4));
        Some(Frame { function: String::new(), file: location.string()?, line: line? as u32, column: column? as u32 })
    });
    let own = passed.clone().filter(|frame| !frame.is_standard()).unwrap_or_else(|| users_line(call));
    // A function of the standard library that stays a call has no line of the user's.
    passed.filter(|_| own.file.is_empty()).unwrap_or(own)
}

/// The innermost place that an instruction came from, outside choir and the standard library.
pub(crate) fn users_line(instruction: Value) -> Frame {
    let is_library = |frame: &Frame| {
        let function = frame.function.trim_start_matches('<');
        frame.is_standard() || function.starts_with("choir_rt::") || function.contains(" as choir_rt::gpu::")
    };
    instruction.frames().into_iter().rfind(|frame| !is_library(frame) && frame.line != 0).unwrap_or_default()
}
