//! Lowers what else exporters leave in a model to `linalg`, `tensor` and `scf`.

use crate::ir::{Op, TypeExt, TypeLike, Value, ValueLike, rewrite};
use choir_compiler::Result;

/// For each dialect, the passes that lower it in a module.
const LOWERINGS: [(&str, &str); 2] = [
    ("tosa", "func.func(tosa-to-scf,tosa-to-linalg-named,canonicalize,tosa-to-linalg,tosa-to-arith,tosa-to-tensor)"),
    ("shape", "convert-shape-constraints,canonicalize,func.func(shape-to-shape-lowering),convert-shape-to-std"),
];

pub(super) fn run<'c>(module: Op<'c>, function: Op<'c>) -> Result<()> {
    if function.blocks().len() > 1 {
        function.run_passes("lift-cf-to-scf")?;
    }
    for (dialect, passes) in LOWERINGS {
        if function.walk().iter().any(|op| op.dialect() == dialect) {
            module.run_passes(passes)?;
        }
    }
    rewrite(function, &["tensor.bitcast"], |code, op, operands| {
        let is_signless = |tensor: Value<'c>| {
            let element = tensor.r#type().element();
            element.is_float() || element.is(&format!("i{}", element.bits()))
        };
        let is_arith = is_signless(operands[0]) && is_signless(op.output());
        Ok(is_arith.then(|| vec![code.cast("arith.bitcast", operands[0], op.output().r#type())]))
    })?;
    module.run_passes("convert-tensor-to-linalg")
}
