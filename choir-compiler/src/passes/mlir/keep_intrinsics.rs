//! Respells LLVM's math intrinsics as plain calls of them.
//!
//! The `gpu` conversions refuse these operations, as they expect math to come from a vendor's library.

use super::rewrite;
use super::snippet::bits;
use crate::{Result, mlir};
use melior::ir::OperationRef;

const INTRINSICS: [&str; 19] = [
    "ceil",
    "copysign",
    "cos",
    "exp",
    "exp10",
    "exp2",
    "fabs",
    "floor",
    "fma",
    "log",
    "log10",
    "log2",
    "pow",
    "rint",
    "round",
    "roundeven",
    "sin",
    "sqrt",
    "trunc",
];

pub(super) fn keep_intrinsics(module: OperationRef<'_, '_>) -> Result<()> {
    rewrite(module, &["llvm.intr.", "llvm.frem"], |s, op, operands| {
        let name = mlir::name(op);
        let Some(ty) = operands.first().map(|first| s.ty(*first)) else { return Ok(None) };
        if let Some(name) = name.strip_prefix("llvm.intr.") {
            return Ok(INTRINSICS.contains(&name).then(|| vec![s.intrinsic(&ty, name, operands)]));
        }
        // `frem` is an instruction, and C's `fmod` is the same function.
        let remainder = |(left, right)| {
            let element = s.ty(left);
            let (wide, symbol) = if bits(&element) == 64 { ("f64", "@fmod") } else { ("f32", "@fmodf") };
            s.declare(format!("llvm.func {symbol}({wide}, {wide}) -> {wide}"));
            let [left, right] = [left, right].map(|value| s.cast("llvm.fpext", value, wide));
            let call = s.op(wide, format!("llvm.call {symbol}({left}, {right}) : ({wide}, {wide}) -> {wide}"));
            s.cast("llvm.fptrunc", call, &element)
        };
        let lanes: Vec<_> = s.elements(operands[0]).into_iter().zip(s.elements(operands[1])).map(remainder).collect();
        Ok(Some(if ty.starts_with("vector") { vec![s.vector(&lanes)] } else { lanes }))
    })
}
