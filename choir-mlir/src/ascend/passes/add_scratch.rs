//! Gives each reduction the scratch tile that A2/A3 works in, unless it has one.

use crate::ascend::syntax::{generation, shaped, tile};
use crate::ir::{Builder, Op};
use choir_abi::ascend::{Generation, Space};
use choir_compiler::Result;

/// Gives the new `pto.alloc_tile`s, which have no address.
pub(super) fn run(function: Op<'_>) -> Result<Vec<Op<'_>>> {
    let is_reduction = |op: &Op<'_>| ["pto.trowsum", "pto.trowmax", "pto.trowmin"].contains(&op.name());
    let mut added = Vec::new();
    for op in function.walk().into_iter().filter(is_reduction) {
        let [input, out] = op.operands()[..] else { continue };
        let r#type = tile(op, input)?;
        if generation(op) == Generation::A3 && r#type.space == Space::Vec {
            let [rows, columns] = r#type.shape;
            let like_input = format!("!pto.tile_buf<vec, {rows}x{columns}x{}>", shaped(input).1);
            let scratch =
                Builder::before(op).op("pto.alloc_tile", &[]).segments(&[&[], &[], &[]]).gives(&like_input).add();
            op.set_operands(&[input, scratch.output(), out]);
            added.push(scratch);
        }
    }
    Ok(added)
}
