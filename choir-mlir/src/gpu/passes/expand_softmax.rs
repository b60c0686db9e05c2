//! Expands a `linalg.softmax` that one thread runs into loops. Upstream decomposes it only on tensors.

use crate::ir::{Op, TypeExt, TypeLike, Value, ValueLike, rewrite};
use choir_compiler::Result;

pub(crate) fn run<'c>(root: Op<'c>) -> Result<()> {
    rewrite(root, &["linalg.softmax"], |code, op, operands| {
        let [from, to] = [operands[0], operands[1]];
        if ![from, to].iter().all(|it| it.r#type().is_mem_ref() && it.r#type().element().is_common_float()) {
            return Ok(None);
        }
        let along = op.integer("dimension").unwrap_or(0) as usize;
        let wide = if from.r#type().element().is_f64() { "f64" } else { "f32" };
        let (zero, one) = (code.int("index", 0), code.int("index", 1));
        let checked_size = |dim: usize| {
            let index = code.int("index", dim as i64);
            let [size, other] = [from, to].map(|memref| code.size(memref, index));
            let message = format!("dimension {dim} of operand 1 must have the size of dimension {dim} of operand 0");
            code.assert(code.compare("eq", size, other), &message);
            size
        };
        let rank = from.r#type().sizes().len();
        let mut ends: Vec<_> = (0..rank).map(checked_size).collect();
        let length = std::mem::replace(&mut ends[along], one);

        code.parallel([&vec![zero; rank], &ends, &vec![one; rank]], |row| {
            // Folds `step` over the row's indices and values.
            let fold = |first: Value<'c>, step: &dyn Fn(Value<'c>, &[Value<'c>], Value<'c>) -> Value<'c>| {
                let repeat = code.op("scf.for", &[zero, length, one, first]).gives(wide);
                let repeat = repeat.region(&[code.ty("index"), code.ty(wide)], "scf.yield").add();
                code.fill(repeat.blocks()[0], |arguments| {
                    let mut at = row.to_vec();
                    at[along] = arguments[0];
                    [step(arguments[1], &at, code.cast_float(code.read(from, &at), wide))]
                });
                repeat.output()
            };
            let lowest = if wide == "f64" { "0xFFF0000000000000" } else { "0xFF800000" };
            let largest = fold(code.float(wide, lowest), &|a, _, b| code.arith("maxnumf", a, b));
            let weight = |value| code.op("math.exp", &[code.arith("subf", value, largest)]).value(wide);
            let sum = fold(code.float(wide, "0.0"), &|sum, _, value| code.arith("addf", sum, weight(value)));
            fold(sum, &|sum, at, value| {
                code.write(code.cast_float(code.arith("divf", weight(value), sum), to.r#type().element()), to, at);
                sum
            });
        });
        Ok(Some(Vec::new()))
    })
}
