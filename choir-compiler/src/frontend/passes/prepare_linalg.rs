//! Readies a function's `linalg.generic` ops for a grid: parallel loops go outermost, and shapes are checked.

use crate::Result;
use crate::frontend::op::{Op, quoted};
use crate::frontend::template::Template;
use crate::frontend::types::sizes;
use crate::passes::mlir::snippet::join;
use melior::ir::ValueLike;
use std::collections::HashMap;

pub(crate) fn run<'c>(function: Op<'c>) -> Result<()> {
    for op in function.children().into_iter().filter(|op| op.name() == "linalg.generic") {
        // MLIR prints a map as `affine_map<(d0, d1) -> (d1, d0 + 1)>`.
        let results = |map: String| Some(map.split_once("-> (")?.1.strip_suffix(")>")?.to_owned());
        let maps: Vec<String> = op.array("indexing_maps").iter().filter_map(|map| results(map.to_string())).collect();
        check_shapes(op, &maps)?;
        move_reductions_inwards(op, &maps)?;
    }
    Ok(())
}

/// The verifier compares static sizes. Dynamic ones that disagree would make the loops run out of bounds.
fn check_shapes<'c>(op: Op<'c>, maps: &[String]) -> Result<()> {
    let (operands, mut first, mut body) = (op.operands(), HashMap::new(), String::new());
    for (operand, map) in maps.iter().enumerate() {
        let r#type = operands[operand].r#type();
        for (dim, (expression, size)) in map.split(", ").zip(sizes(r#type)).enumerate() {
            if expression.strip_prefix('d').is_none_or(|number| number.parse::<u32>().is_err()) {
                continue;
            }
            let here = format!("{operand}_{dim}");
            body += &format!("%c{here} = arith.constant {dim} : index\n");
            body += &format!("%d{here} = memref.dim %in{operand}, %c{here} : {type}\n");
            let &mut (other, other_dim, other_size) = first.entry(expression).or_insert((operand, dim, size));
            if (other, other_dim) != (operand, dim) && (size.is_none() || other_size.is_none()) {
                let message = format!(
                    "dimension {dim} of operand {operand} must have the size of dimension {other_dim} of operand {other}"
                );
                body += &format!("%same{here} = arith.cmpi eq, %d{here}, %d{other}_{other_dim} : index\n");
                body += &format!("cf.assert %same{here}, {}\n", quoted(&message));
            }
        }
    }
    Template { inputs: &operands, body: &body, ..Template::default() }.insert(op).map(drop)
}

fn move_reductions_inwards<'c>(op: Op<'c>, maps: &[String]) -> Result<()> {
    let kinds: Vec<String> = op.array("iterator_types").iter().map(ToString::to_string).collect();
    let mut order: Vec<usize> = (0..kinds.len()).collect();
    order.sort_by_key(|dim| !kinds[*dim].contains("parallel"));
    if order.is_sorted() {
        return Ok(());
    }
    // Dimensions are bound by position, so listing their names in the new order permutes the loops.
    let dims = join(order.iter().map(|dim| format!("d{dim}")));
    let maps = join(maps.iter().map(|results| format!("affine_map<({dims}) -> ({results})>")));
    op.set("indexing_maps", &format!("[{maps}]"))?;
    op.set("iterator_types", &format!("[{}]", join(order.iter().map(|dim| &kinds[*dim]))))?;
    for index in op.find("linalg.index") {
        let moved = order.iter().position(|dim| Some(*dim as i64) == index.integer("dim"));
        index.set("dim", &format!("{} : i64", moved.unwrap_or_default()))?;
    }
    Ok(())
}
