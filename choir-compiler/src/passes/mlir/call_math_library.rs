//! Turns the `math` operations that LLVM has no accurate intrinsic for into calls of their C names.
//!
//! The support library defines those. Upstream would call a vendor's library, or compute `expm1` as `exp(x) - 1`.

use super::rewrite;
use super::snippet::bits;
use crate::{Result, mlir};
use choir_abi::Target;
use melior::ir::OperationRef;

const OPERATIONS: [&str; 8] =
    ["math.acosh", "math.asinh", "math.atanh", "math.cbrt", "math.erf", "math.erfc", "math.expm1", "math.log1p"];

pub(super) fn call_math_library(module: OperationRef<'_, '_>, _: Target) -> Result<()> {
    rewrite(module, &OPERATIONS, |s, op, operands| {
        let (name, whole) = (mlir::name(op), s.ty(operands[0]));
        let call = |argument| {
            let ty = s.ty(argument);
            let (wide, suffix) = if bits(&ty) == 64 { ("f64", "") } else { ("f32", "f") };
            let symbol = format!("@{}{suffix}", &name["math.".len()..]);
            s.declare(format!("llvm.func {symbol}({wide}) -> {wide}"));
            let argument = s.cast("arith.extf", argument, wide);
            s.cast("arith.truncf", s.op(wide, format!("llvm.call {symbol}({argument}) : ({wide}) -> {wide}")), &ty)
        };
        let (shape, element) = whole.trim_end_matches('>').rsplit_once('x').unwrap_or(("", &whole));
        if !["f16", "bf16", "f32", "f64"].contains(&element) || whole.starts_with("tensor") || shape.contains('[') {
            return Ok(None);
        }
        if shape.is_empty() {
            return Ok(Some(vec![call(operands[0])]));
        }
        let flat = format!("vector<{}x{element}>", bits(&whole) / bits(element));
        let results: Vec<_> =
            s.elements(s.cast("vector.shape_cast", operands[0], &flat)).into_iter().map(call).collect();
        Ok(Some(vec![s.cast("vector.shape_cast", s.vector(&results), &whole)]))
    })
}
