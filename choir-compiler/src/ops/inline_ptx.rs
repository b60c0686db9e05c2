//! The statements of `gpu::ptx!`. Each is spelled out in its symbol: `ptx_VERSION_OPERANDS_TEMPLATE`.
//!
//! An operand is two letters: `i`n, `o`ut or `b`oth, then its register's constraint. The template is in hexadecimal,
//! and numbers the outputs first. The function takes a pointer to each operand.

use super::Function;
use crate::passes::mlir::Requirement;
use crate::passes::mlir::snippet::{bits, join};

const REGISTERS: [(u8, &str); 5] = [(b'h', "i16"), (b'r', "i32"), (b'l', "i64"), (b'f', "f32"), (b'd', "f64")];

pub(super) fn define(f: &mut Function, name: &[&str]) -> Option<()> {
    let ["ptx", version, operands, template] = *name else { return None };
    f.requirement = Some((Requirement::Since(70, version.parse().ok()?), "gpu::ptx!"));
    let (mut outputs, mut inputs, mut tied) = (Vec::new(), Vec::new(), Vec::new());
    for &[direction, register] in operands.as_bytes().as_chunks().0 {
        let ty = REGISTERS.iter().find(|row| row.0 == register)?.1;
        let [pointer] = f.takes(["!llvm.ptr"]);
        let load = || f.snippet.load(pointer, ty, bits(ty) / 8);
        let register = char::from(register);
        match direction {
            b'i' => inputs.push((register.to_string(), load())),
            b'b' => tied.push((outputs.len().to_string(), load())),
            _ => {}
        }
        if direction != b'i' {
            outputs.push((format!("={register}"), pointer, ty));
        }
    }
    inputs.append(&mut tied);

    let constraints = outputs.iter().map(|output| output.0.as_str()).chain(inputs.iter().map(|input| input.0.as_str()));
    let constraints = constraints.chain(["~{memory}"]).collect::<Vec<_>>().join(",");
    // MLIR reads a backslash and two digits as a byte, so no byte of the template can end the string.
    let escape =
        |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok().map(|byte| format!("\\{byte:02x}"));
    let template: String = template.as_bytes().chunks(2).map(escape).collect::<Option<_>>()?;
    let s = &f.snippet;
    let values: Vec<_> = inputs.iter().map(|input| input.1).collect();
    let (list, types) = (join(&values), s.types_of(&values));
    let statement = format!("llvm.inline_asm has_side_effects \"{template}\", \"{constraints}\" {list} : ({types}) ->");
    match outputs[..] {
        [] => s.line(format!("{statement} ()")),
        [(_, pointer, ty)] => s.store(pointer, s.op(ty, format!("{statement} {ty}")), bits(ty) / 8),
        _ => {
            let whole = format!("!llvm.struct<({})>", join(outputs.iter().map(|output| output.2)));
            let results = s.op(&whole, format!("{statement} {whole}"));
            for (index, &(_, pointer, ty)) in outputs.iter().enumerate() {
                s.store(pointer, s.op(ty, format!("llvm.extractvalue {results}[{index}] : {whole}")), bits(ty) / 8);
            }
        }
    }
    Some(())
}
