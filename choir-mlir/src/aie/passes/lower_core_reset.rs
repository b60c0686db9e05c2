//! Turns each `aiex.core_reset` into a pulse of the core's reset bit, which leaves its enable bit alone.

use crate::aie::design::Design;
use crate::aie::registers::CORE_CONTROL;
use crate::aie::write::insert_reset;
use choir_compiler::Result;

pub fn run(design: &mut Design<'_>) -> Result<()> {
    for op in design.op.find("aiex.core_reset") {
        insert_reset(op.tile()?.address(CORE_CONTROL), op);
        op.erase();
    }
    Ok(())
}
