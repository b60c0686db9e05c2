//! Graphs: building them from nodes, and launching them. Capture is among the streams' calls.

use super::launches::{Geometry, launch_work};
use super::{Array, Out};
use crate::driver::{Driver, Handle, Work};
use crate::failure::{Result, violation};
use choir_driver_core::calls::cooperative::{self, AttributeValue};
use choir_driver_core::calls::copies::{Side, inspect};
use choir_driver_core::calls::graphs::{self, Params, Place, add, expect_one_row, graph};

/// The device attribute `MAX_PITCH`.
const MAX_PITCH: u64 = i32::MAX as u64;

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
struct KernelParams {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    params: Array<Array<u8>>,
    extra: Array<usize>,
}

/// One half of `CUDA_MEMCPY3D`.
#[repr(C)]
struct CopyEnd {
    x_y_z_and_level: [u64; 4],
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
    reserved: u64,
    pitch: u64,
    height: u64,
}

#[repr(C)]
struct CopyParams {
    from: CopyEnd,
    to: CopyEnd,
    width: u64,
    height: u64,
    depth: u64,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
struct FillParams {
    to: u64,
    pitch: u64,
    value: u32,
    element_size: u32,
    width: u64,
    height: u64,
}

/// The address of a row of `width` bytes.
fn row(driver: &mut Driver, end: &CopyEnd, width: u64) -> Result<u64> {
    let (address, side) = match end.memory_type {
        1 => (end.host, Side::Host),
        2 => (end.device, Side::Device),
        4 => (end.device, Side::Either),
        other => return Err(violation!(INVALID_VALUE, "the emulator has no memory of type {other}")),
    };
    if end.x_y_z_and_level != [0; 4] || end.reserved != 0 {
        return Err(violation!(INVALID_VALUE, "the emulator takes no offsets, and the reserved fields must be 0"));
    }
    if (end.pitch != 0 && end.pitch < width) || end.pitch.max(width) > MAX_PITCH {
        return Err(violation!(INVALID_VALUE, "a pitch of {} does not suit rows of {width} bytes", end.pitch));
    }
    match inspect(driver, address, width, side)? {
        Some(_) => Ok(address),
        None => Err(violation!(INVALID_VALUE, "the emulator's graphs take no pageable memory")),
    }
}

api! {
    fn cuGraphCreate(driver, graph: Out<Handle>, flags: u32) {
        graphs::create(driver, graph, flags)
    }

    /// The header now gives this name to `_v2`, but every driver still has the first form.
    fn cuGraphAddKernelNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: Array<Handle>,
        count: usize,
        params: Params<KernelParams>,
    ) {
        let KernelParams { function, grid, block, shared, params, extra } = params.get()?;
        let geometry = Geometry { grid: *grid, block: *block, dynamic_shared: *shared, cluster: None };
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, *function, geometry, params, extra)? };
        let context = driver.current()?.context;
        add(driver, &Place { node: &node, graph, after: &after, count }, context, work)
    }

    fn cuGraphKernelNodeSetAttribute(driver, node: Handle, attribute: u32, value: Params<AttributeValue>) {
        cooperative::set_node_attribute(driver, node, attribute, &value)
    }

    fn cuGraphAddMemcpyNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: Array<Handle>,
        count: usize,
        params: Params<CopyParams>,
        context: Handle,
    ) {
        let CopyParams { from, to, width, height, depth } = params.get()?;
        expect_one_row(*width, [*height, *depth])?;
        let work = Work::Copy { to: row(driver, to, *width)?, from: row(driver, from, *width)?, len: *width };
        add(driver, &Place { node: &node, graph, after: &after, count }, context, work)
    }

    fn cuGraphAddMemsetNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: Array<Handle>,
        count: usize,
        params: Params<FillParams>,
        context: Handle,
    ) {
        let &FillParams { to, value, element_size, width, height, .. } = params.get()?;
        expect_one_row(width, [height, 1])?;
        let work = graphs::fill_node(driver, to, value, element_size, width)?;
        add(driver, &Place { node: &node, graph, after: &after, count }, context, work)
    }

    fn cuGraphInstantiateWithFlags(driver, executable: Out<Handle>, source: Handle, flags: u64) {
        graphs::instantiate(driver, executable, source, flags)
    }

    fn cuGraphUpload(driver, executable: Handle, stream: Handle) {
        driver.own_stream(stream)?;
        graph(driver, executable, true).map(drop)
    }

    fn cuGraphLaunch(driver, executable: Handle, stream: Handle) {
        graphs::launch(driver, executable, stream)
    }

    fn cuGraphDestroy(driver, source: Handle) {
        graphs::destroy(driver, source)
    }

    fn cuGraphExecDestroy(driver, executable: Handle) {
        graphs::destroy_executable(driver, executable)
    }
}
