//! Refuses what no device can do, at the line that asks for it.

use super::{cooperation, indirect_calls, inlining};
use crate::analysis::{Waits, kept};
use crate::ir::Value;
use crate::optimise::math_calls;
use crate::{Error, Frame, Result};
use std::collections::HashSet;

/// Checks a kernel and the functions that it still calls.
pub(crate) fn check(waits: &Waits, kernel: Value) -> Result<()> {
    check_function(waits, kernel, &mut Vec::new(), &mut HashSet::new())
}

/// `calls` lead from the kernel to `function`.
fn check_function(waits: &Waits, function: Value, calls: &mut Vec<Value>, checked: &mut HashSet<Value>) -> Result<()> {
    for instruction in function.instructions() {
        let is_running =
            |callee: Value| callee == function || calls.iter().any(|call| call.block().function() == callee);
        let kept = instruction.callee().filter(|&callee| kept::is_kept(callee) && !is_running(callee));
        let unchecked = kept.filter(|&callee| checked.insert(callee));
        let operands = if instruction.is_call() { instruction.arguments() } else { instruction.operands() };
        let of_call = if kept.is_some() { None } else { refuse_call(instruction) };
        let kernel = calls.first().map_or(function, |call| call.block().function());
        let of_call = of_call.or_else(|| cooperation::refuse(kernel, instruction));
        let of_static = refuse_statics(operands, checked);
        let of_growth = || Some(refuse_growth(unchecked?, inlining::obstacle(waits, unchecked?)?));
        calls.push(instruction);
        if let Some((message, help)) = of_call.or(of_static).or_else(of_growth) {
            return Err(Error::kernel(message, help, calls.iter().copied().flat_map(frames_near).collect()));
        }
        unchecked.map_or(Ok(()), |callee| check_function(waits, callee, calls, checked))?;
        calls.pop();
    }
    Ok(())
}

/// An instruction that the optimiser made up has no line, but one of its neighbours has.
fn frames_near(instruction: Value) -> Vec<Frame> {
    let mut nearby = std::iter::successors(Some(instruction), |it| it.next()).map(Value::frames);
    nearby.find(|frames| !frames.is_empty()).unwrap_or_default()
}

fn refuse_growth(function: Value, obstacle: &str) -> Refusal {
    let message = format!(
        "the kernel is too large to compile: `{}` leads to {obstacle}, so each of its many calls must be inlined",
        function.path()
    );
    (message, "call it from a loop, or from fewer places")
}

/// A message and its help.
type Refusal = (String, &'static str);

const LOOP_INSTEAD: &str = "write it as a loop, with a fixed-size array if it needs a stack";
const PORTABLE_PATH: &str = "turn on the crate's portable form, or put the code under `#[cfg(not(choir_device))]`";

fn refuse_call(call: Value) -> Option<Refusal> {
    if indirect_calls::is_indirect(call) {
        return Some(("calls through `dyn` or function pointers nest too deeply, or recurse".into(), LOOP_INSTEAD));
    }
    if call.is_call() && call.called().is_inline_asm() {
        return Some(("a kernel cannot run the host's inline assembly".into(), PORTABLE_PATH));
    }
    let callee = call.callee()?;
    let (name, path) = (callee.name(), callee.path());
    let is_in = |modules: &[&str]| modules.iter().any(|module| path.trim_start_matches('<').starts_with(module));
    Some(if !callee.is_declaration() {
        (format!("`{path}` is recursive, and a device has no stack to grow"), LOOP_INSTEAD)
    } else if name.starts_with("llvm.x86.") || name.starts_with("llvm.aarch64.") {
        (format!("a kernel cannot run the host's instruction `{name}`"), PORTABLE_PATH)
    } else if name.starts_with("llvm.") || name.starts_with("__choir_") || math_calls::is_supported(&name) {
        return None;
    } else if is_in(&["alloc::", "__rustc::__r", "__rust_", "std::alloc::", "hashbrown::"]) {
        let help = "use a fixed-size array, `shared!`, or a buffer that is passed as a parameter";
        ("a kernel cannot allocate: a device has no heap".into(), help)
    } else if is_in(&["std::io::stdio::"]) {
        ("a kernel cannot use the host's standard streams".into(), "write `gpu::println!`")
    } else if is_in(&["std::", "core::"]) {
        (
            format!("a kernel cannot call `{path}`, which needs the operating system"),
            "do this on the host, and pass the result",
        )
    } else {
        (format!("a kernel cannot call `{path}`, which is not written in Rust"), "call a Rust implementation of it")
    })
}

/// Follows constants into one another, but for those that were `checked`; they may form a cycle.
fn refuse_statics(mut pending: Vec<Value>, checked: &mut HashSet<Value>) -> Option<Refusal> {
    while let Some(value) = pending.pop() {
        if value.is_constant() && !value.is_function() {
            if let Some(refusal) = refuse_static(value) {
                return Some(refusal);
            }
            let parts = value.operands();
            if !parts.is_empty() && checked.insert(value) {
                pending.extend(parts);
            }
        }
    }
    None
}

fn refuse_static(value: Value) -> Option<Refusal> {
    if value.is_variable() && value.ty().address_space() == Some(0) {
        let path = value.path();
        if value.is_thread_local() {
            // `thread_local!` hides the variable in a closure.
            let path = path.split("::{").next().unwrap_or_default();
            return Some((format!("a kernel cannot use the thread-local `{path}`"), "use a local variable"));
        } else if value.is_declaration() || !value.is_read_only() {
            let help = "pass its value as a parameter, or keep it in a buffer and take `Scatter<T>`";
            return Some((format!("a kernel cannot use `{path}`, a static that can change"), help));
        }
    }
    None
}
