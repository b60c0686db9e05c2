//! Graphs: building them from nodes, and launching them. Capture is among the streams' calls.

use super::kernels::{Arguments, launch_work};
use super::memory::Direction;
use choir_driver_core::calls::cooperative::{self, AttributeValue};
use choir_driver_core::calls::copies::inspect;
use choir_driver_core::calls::graphs::{self, Params, Place, expect_one_row};
use choir_driver_core::driver::{Driver, Handle, Work};
use choir_driver_core::failure::{Result, violation};
use choir_driver_core::pointers::{Array, Out};

/// `hipKernelNodeParams`.
#[repr(C)]
struct KernelParams {
    block: [u32; 3],
    extra: Array<usize>,
    function: Handle,
    grid: [u32; 3],
    params: Array<Array<u8>>,
    shared: u32,
}

/// `hipMemsetParams`.
#[repr(C)]
struct FillParams {
    to: u64,
    element_size: u32,
    height: u64,
    pitch: u64,
    value: u32,
    width: u64,
}

fn add(driver: &mut Driver, place: &Place<'_>, work: Work) -> Result {
    let context = driver.current()?.context;
    graphs::add(driver, place, context, work)
}

api! {
    fn hipGraphCreate(driver, graph: Out<Handle>, flags: u32) {
        graphs::create(driver, graph, flags)
    }

    fn hipGraphAddKernelNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: Array<Handle>,
        count: usize,
        params: Params<KernelParams>,
    ) {
        let KernelParams { block, extra, function, grid, params, shared } = params.get()?;
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, *function, [*grid, *block], *shared, &Arguments { params, extra })? };
        add(driver, &Place { node: &node, graph, after: &after, count }, work)
    }

    fn hipGraphKernelNodeSetAttribute(driver, node: Handle, attribute: u32, value: Params<AttributeValue>) {
        cooperative::set_node_attribute(driver, node, attribute, &value)
    }

    fn hipGraphAddMemcpyNode1D(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: Array<Handle>,
        count: usize,
        to: u64,
        from: u64,
        len: u64,
        kind: u32,
    ) {
        let direction = Direction::of(kind)?;
        expect_one_row(len, [1, 1])?;
        if inspect(driver, to, len, direction.to)?.and(inspect(driver, from, len, direction.from)?).is_none() {
            return Err(violation!(INVALID_VALUE, "the emulator's graphs take no pageable memory"));
        }
        add(driver, &Place { node: &node, graph, after: &after, count }, Work::Copy { to, from, len })
    }

    fn hipGraphAddMemsetNode(
        driver,
        node: Out<Handle>,
        graph: Handle,
        after: Array<Handle>,
        count: usize,
        params: Params<FillParams>,
    ) {
        let &FillParams { to, element_size, height, pitch, value, width } = params.get()?;
        expect_one_row(width, [height, 1])?;
        // HIP wants room for the pitch even after the only row.
        driver.memory.holding(to, pitch)?;
        let work = graphs::fill_node(driver, to, value, element_size, width)?;
        add(driver, &Place { node: &node, graph, after: &after, count }, work)
    }

    fn hipGraphInstantiateWithFlags(driver, executable: Out<Handle>, graph: Handle, flags: u64) {
        graphs::instantiate(driver, executable, graph, flags)
    }

    fn hipGraphLaunch(driver, executable: Handle, stream: Handle) {
        graphs::launch(driver, executable, stream)
    }

    fn hipGraphDestroy(driver, graph: Handle) {
        graphs::destroy(driver, graph)
    }

    fn hipGraphExecDestroy(driver, executable: Handle) {
        graphs::destroy_executable(driver, executable)
    }
}
