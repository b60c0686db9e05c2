//! Turns object FIFOs into buffers, locks, DMA programs and flows.
//!
//! Each end keeps its objects in a pool, which one party writes and another reads. Two neighbouring cores share one
//! pool, and so do the FIFOs that meet in a link. Any other pools are joined by a stream.

mod accesses;
mod plan;
mod pool;
mod rearm;
mod streams;

pub use streams::taken_channels;

use crate::aie::design::Design;
use crate::aie::fifo::Fifo;
use crate::ir::Op;
use choir_compiler::Result;
use plan::Plan;

pub fn run(design: &mut Design<'_>, in_packets: bool) -> Result<()> {
    let fifos = design.op.children_named("aie.objectfifo").into_iter().map(Fifo::read).collect::<Result<Vec<_>>>()?;
    if fifos.is_empty() {
        return Ok(());
    } else if let Some(process) = design.op.find("aie.objectfifo.register_process").first() {
        return Err(process.fault_with("has no code yet", "run `aie-register-objectFifos` first"));
    }
    // What is made here goes right after these, and so before all that may use it.
    let (declared, rest): (Vec<_>, Vec<_>) =
        design.op.children().into_iter().partition(|op| op.is("aie.tile") || op.is("aie.external_buffer"));
    declared.into_iter().for_each(|op| op.move_before(rest[0]));

    let plan = Plan::new(design, &fifos)?;
    let pools = pool::build_all(design, &plan.pools, rest[0])?;
    accesses::lower(design, &plan, &pools)?;
    let channels = streams::connect(design, &fifos, &plan, &pools, in_packets)?;
    fifos.iter().try_for_each(|fifo| rearm::bind(design, fifo, &plan, &pools, &channels))?;
    rest.into_iter().filter(|op| op.name().starts_with("aie.objectfifo.")).for_each(Op::erase);
    fifos.into_iter().for_each(|fifo| design.names.erase(fifo.op));
    Ok(())
}
