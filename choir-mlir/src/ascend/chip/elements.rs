//! The element types that each operation takes.

use super::Refusal;
use choir_abi::ascend::{Combine, Generation, Operation, Rounding, Space, Tile, Unary};
use choir_abi::mlir::Scalar::{self, Bf16, F16, F32};

const I8: Scalar = Scalar::Signed(1);
const I16: Scalar = Scalar::Signed(2);
const I32: Scalar = Scalar::Signed(4);
const U8: Scalar = Scalar::Unsigned(1);
const U16: Scalar = Scalar::Unsigned(2);
const U32: Scalar = Scalar::Unsigned(4);

const ALL: &[Scalar] = &[F32, F16, Bf16, I32, I16, I8, U32, U16, U8];

/// The operation has one element type throughout, unless it converts or multiplies matrices.
pub(crate) fn check(operation: Operation, inputs: &[Tile], out: &Tile, generation: Generation) -> Result<(), Refusal> {
    if let Some(conversion) = operation.conversion() {
        if conversion.rounding == Rounding::ToOdd && !out.element.is_real() {
            return Err(Refusal::new("rounds only floats to odd", "choose another `rmode` for an integer"));
        }
        return check_conversion(inputs[0].element, out.element, generation);
    }
    if operation == Operation::Move && inputs[0].space == Space::Acc {
        return check_move_from_acc(inputs[0].element, out.element, generation);
    }
    if let (Operation::RepeatColumn, Generation::A5) = (operation, generation)
        && let Some(columns) = inputs[0].valid[1].filter(|columns| *columns != 1)
    {
        let what = format!("cannot take an input of {columns} valid columns on A5");
        return Err(Refusal::new(what, "give it 1 valid column, or `?`"));
    }
    let taken = taken_by(operation, generation);
    if taken.contains(&out.element) {
        return Ok(());
    }
    let what = format!("cannot take {} on {}", name(out.element), generation.name());
    Err(Refusal::new(what, format!("there it takes {}; convert with `pto.tcvt`", list(taken))))
}

/// Whether a chip multiplies by a factor of its own as it converts.
pub(crate) fn is_scaled(from: Scalar, to: Scalar) -> bool {
    (from, to) == (I32, F16)
}

fn taken_by(operation: Operation, generation: Generation) -> &'static [Scalar] {
    use Generation::{A3, A5};
    use Operation::{Binary, Reduce, WithNumber};
    match (operation, generation) {
        (Operation::Unary(Unary::Exp | Unary::Log | Unary::Sqrt | Unary::Rsqrt), _) => &[F32, F16],
        (Operation::Unary(Unary::Relu), _) => &[F32, F16, I32],
        (Binary(Combine::Div) | WithNumber(Combine::Div) | Operation::Unary(Unary::Recip), A3) => &[F32, F16],
        (Binary(Combine::Div), A5) => &[F32, F16, I32, I16, U32, U16],
        (WithNumber(Combine::Div) | Operation::Unary(Unary::Recip), A5) => &[F32, F16, Bf16],
        (Binary(Combine::Mul), A5) => &[F32, F16, Bf16, I32, I16, U32, U16],
        // Of these we know only that A2/A3 has no arithmetic in bf16.
        (Binary(Combine::Min) | Operation::Unary(Unary::Neg | Unary::Abs), A3) => {
            &[F32, F16, I32, I16, I8, U32, U16, U8]
        }
        (Binary(_) | WithNumber(_) | Reduce(_), A3) => &[F32, F16, I32, I16],
        _ => ALL,
    }
}

fn check_conversion(from: Scalar, to: Scalar, generation: Generation) -> Result<(), Refusal> {
    let targets: &[Scalar] = match (from, generation) {
        (F32, _) => &[F32, F16, Bf16, I16, I32],
        (F16, _) => &[F32, I32, I16, I8, U8],
        (Bf16, Generation::A3) => &[F32, I32],
        (Bf16, Generation::A5) => &[F32, I32, F16],
        (I32, Generation::A3) => &[F32, I16, F16],
        (I32, Generation::A5) => &[F32, I16, U16, U8],
        (I16, Generation::A3) => &[F16, F32],
        (I16, Generation::A5) => &[F16, F32, U8, I32, U32],
        (I8 | U8, Generation::A3) => &[F16],
        (I8, Generation::A5) => &[F16, I16, I32],
        (U8, Generation::A5) => &[F16, U16],
        (U32, Generation::A5) => &[U8, U16, I16],
        _ => &[],
    };
    if targets.contains(&to) {
        return Ok(());
    }
    let what = format!("cannot convert {} to {} on {}", name(from), name(to), generation.name());
    let help = match targets {
        [] => format!("nothing converts from {} there; use a signed type", name(from)),
        _ => format!("there {} converts to {}; go through one of those", name(from), list(targets)),
    };
    Err(Refusal::new(what, help))
}

fn check_move_from_acc(from: Scalar, to: Scalar, generation: Generation) -> Result<(), Refusal> {
    let is_narrowed = from == F32 && matches!(to, F16 | Bf16);
    if is_narrowed || (from == to && generation == Generation::A5) {
        return Ok(());
    }
    let what = format!("cannot move {} in `acc` to {} in `mat` on {}", name(from), name(to), generation.name());
    Err(Refusal::new(what, "it turns f32 into f16 or bf16; for anything else, `pto.tstore` the tile and load it again"))
}

fn name(element: Scalar) -> String {
    match element {
        Scalar::Signed(bytes) => format!("i{}", 8 * bytes),
        Scalar::Unsigned(bytes) => format!("ui{}", 8 * bytes),
        _ => format!("{element:?}").to_lowercase(),
    }
}

fn list(elements: &[Scalar]) -> String {
    crate::ir::join(elements.iter().copied().map(name))
}
