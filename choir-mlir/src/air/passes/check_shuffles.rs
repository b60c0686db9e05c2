//! AIR programs often assume waves of 64 lanes. On narrower hardware that must fail, and not read the wrong lane.

use crate::air::build::Number;
use crate::ir::{Builder, Op, constant};
use choir_compiler::Result;

/// No target has fewer lanes.
const NARROWEST: i64 = 32;

pub(crate) fn run(module: Op<'_>) -> Result<()> {
    for shuffle in module.find("gpu.shuffle") {
        let Some(width) = constant(shuffle.input(2)).filter(|&width| width > NARROWEST) else { continue };
        let code = Builder::before(shuffle);
        let lanes = Number::Named(code.ask("gpu.subgroup_size"));
        let message = "this shuffle needs waves of {left} lanes, which the device lacks";
        code.require(Number::Fixed(width), "ule", lanes, message)?;
    }
    Ok(())
}
