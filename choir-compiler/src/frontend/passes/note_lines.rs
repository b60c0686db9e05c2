//! Names the line of each operation at which threads wait, so that the CPU can report those that never meet.

use super::lower_asserts::site;
use crate::frontend::op::Op;
use crate::frontend::template::Template;
use crate::symbols::{LINE, MISMATCH};
use crate::{Result, mlir};
use choir_abi::{Piece, Site};

const WAITS: [&str; 6] =
    ["gpu.barrier", "gpu.shuffle", "gpu.rotate", "gpu.all_reduce", "gpu.subgroup_reduce", "gpu.subgroup_mma_"];

pub(crate) fn run(module: Op<'_>, sites: &mut Vec<Site>) -> Result<()> {
    let declaration = format!("llvm.func @{LINE}(i32)");
    let waits: Vec<_> =
        module.walk().into_iter().filter(|op| WAITS.iter().any(|name| op.name().starts_with(name))).collect();
    for op in &waits {
        sites.push(site(mlir::frames(op.location()), vec![Piece::Text(MISMATCH.into())]));
        let body = format!("%site = arith.constant {} : i32\nllvm.call @{LINE}(%site) : (i32) -> ()", sites.len());
        Template { body: &body, symbols: &declaration, ..Template::default() }.insert(*op)?;
    }
    if waits.is_empty() { Ok(()) } else { Template::declare(&declaration, module.children()[0]) }
}
