//! Makes `cp.async` a plain copy where the target has none. There is then nothing to commit or wait for.

use super::cpu;
use crate::ir::{Builder, Op, Value, rewrite};
use choir_abi::Target;
use choir_compiler::Result;
use choir_compiler::operations::Requirement;

const OPERATIONS: [&str; 3] = ["nvvm.cp.async.shared.global", "nvvm.cp.async.commit.group", "nvvm.cp.async.wait.group"];

pub(super) fn emulate_async_copy<'c>(module: Op<'c>, target: Target) -> Result<()> {
    if Requirement::AMPERE.is_met(target) {
        return Ok(());
    }
    rewrite(module, &OPERATIONS, |s, op, operands| {
        if cpu::is_checked(op) {
            call_operation(s, op, operands);
            return Ok(Some(Vec::new()));
        }
        let &[to, from, ref length @ ..] = operands else { return Ok(Some(Vec::new())) };
        let size = op.integer("size").unwrap_or(4);
        let (ty, align) = (format!("vector<{}xi32>", size / 4), size as u32);
        let whole = || s.store(to, s.load(from, &ty, align), align);
        if let &[length] = length {
            s.when(s.compare_to("uge", length, size), whole);
            s.when(s.compare_to("ult", length, size), || {
                s.store(to, s.zero(&ty), align);
                let step = |[byte]: [Value<'c>; 1]| {
                    s.store(s.offset(to, "i8", byte), s.load(s.offset(from, "i8", byte), "i8", 1), 1);
                    [s.arith_by("addi", byte, 1)]
                };
                s.repeat([s.int("i32", 0)], |[byte]| s.compare("ult", byte, length), step);
            });
        } else {
            whole();
        }
        Ok(Some(Vec::new()))
    })
}

/// The checker must see where a copy starts, and where it is waited for.
fn call_operation<'c>(s: &Builder<'c>, op: Op<'c>, operands: &[Value<'c>]) {
    if let &[to, from, ref length @ ..] = operands {
        let size = op.integer("size").unwrap_or(4);
        let [to, from] = [to, from].map(|address| s.cast("llvm.addrspacecast", address, "!llvm.ptr"));
        let length = length.first().map_or_else(|| s.int("i32", size), |&length| s.resize(length, "i32"));
        cpu::operation(s, &format!("copy_start_{size}"), &[to, from, length], None);
    } else {
        let name = op.integer("n").map_or("copy_commit".into(), |pending| format!("copy_wait_{}", pending.clamp(0, 7)));
        cpu::operation(s, &name, &[], None);
    }
}
