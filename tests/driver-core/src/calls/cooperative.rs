//! Launches whose blocks must all be on the device at once.

use super::graphs::Params;
use crate::driver::{Driver, Handle, Work};
use crate::failure::{Result, refusal, violation};

/// The launch attribute `COOPERATIVE`.
const COOPERATIVE: u32 = 2;

/// `CUlaunchAttributeValue` and `hipLaunchAttributeValue`.
#[repr(C, align(8))]
pub struct AttributeValue([u32; 16]);

pub fn check(work: &Work) -> Result {
    let Work::Launch(launch) = work else { return Err(violation!(INVALID_VALUE, "the node is no kernel")) };
    match (launch.blocks(), launch.room()) {
        (blocks, room) if blocks <= room.into() => Ok(()),
        (blocks, room) => Err(refusal!(COOPERATIVE_LAUNCH_TOO_LARGE, "{blocks} blocks, and room for {room}")),
    }
}

pub fn set_node_attribute(driver: &mut Driver, node: Handle, attribute: u32, value: &Params<AttributeValue>) -> Result {
    driver.current()?;
    let mut nodes = driver.graphs.0.values().filter(|graph| !graph.executable).flat_map(|graph| &graph.nodes);
    let node = nodes.rfind(|it| it.handle == node).ok_or_else(|| violation!(INVALID_VALUE, "{node:#x} is no node"))?;
    match (attribute, value.get()?.0[0]) {
        (COOPERATIVE, 0) => Ok(()),
        (COOPERATIVE, _) => check(&node.work),
        _ => Err(refusal!(INVALID_VALUE, "the emulator does not know node attribute {attribute}")),
    }
}
