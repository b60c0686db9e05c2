//! Graphs: building them from nodes, and launching them. Capture is among the streams' calls.

use super::copies::{Side, fill_work, inspect};
use super::kernels::launch_work;
use super::{Array, Out, check_flags};
use crate::driver::{Driver, Graph, Handle, Node, Work};
use crate::failure::{Result, violation};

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

/// A pointer to one node's parameters.
#[repr(transparent)]
struct Params<T>(*const T);

impl<T> Params<T> {
    fn get(&self) -> Result<&T> {
        // SAFETY: the caller passed null, or a pointer to a `T`.
        unsafe { self.0.as_ref() }.ok_or_else(|| violation!(INVALID_VALUE, "the node's parameters are null"))
    }
}

fn graph(driver: &mut Driver, handle: Handle, executable: bool) -> Result<&mut Graph> {
    driver.current_even_if_ruined()?;
    match driver.graphs.get(handle)? {
        graph if graph.executable == executable => Ok(graph),
        _ => Err(violation!(INVALID_HANDLE, "a graph and an executable graph are mixed up")),
    }
}

/// Where a new node goes: the arguments that every call for one starts with.
struct Place<'a> {
    node: &'a Out<Handle>,
    graph: Handle,
    after: &'a Array<Handle>,
    count: usize,
}

fn add(driver: &mut Driver, place: &Place<'_>, context: Handle, work: Work) -> Result {
    driver.require_current(context, "node")?;
    let handle = driver.new_handle();
    let graph = graph(driver, place.graph, false)?;
    if graph.context != context {
        return Err(violation!(INVALID_CONTEXT, "the emulator keeps a graph within one context"));
    }
    let mut after = Vec::new();
    // SAFETY: the caller passed that many dependencies.
    for &dependency in unsafe { place.after.slice(place.count)? } {
        match graph.nodes.iter().rposition(|node| node.handle == dependency) {
            Some(index) if !after.contains(&index) => after.push(index),
            _ => return Err(violation!(INVALID_VALUE, "{dependency:#x} is repeated, or no node of this graph")),
        }
    }
    place.node.set(handle)?;
    graph.nodes.push(Node { handle, after, work });
    Ok(())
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

fn expect_one_row(width: u64, other_sizes: [u64; 2]) -> Result {
    if width != 0 && other_sizes == [1, 1] {
        return Ok(());
    }
    Err(violation!(INVALID_VALUE, "the emulator takes only one row, which is not empty"))
}

api! {
    fn cuGraphCreate(driver, graph: Out<Handle>, flags: u32) {
        let (context, handle) = (driver.current()?.context, driver.new_handle());
        check_flags(flags, 0).and_then(|()| graph.set(handle))?;
        driver.graphs.0.insert(handle, Graph { context, executable: false, nodes: Vec::new() });
        Ok(())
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
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(driver, *function, [*grid, *block], *shared, params, extra)? };
        let context = driver.current()?.context;
        add(driver, &Place { node: &node, graph, after: &after, count }, context, work)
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
        if !matches!(element_size, 1 | 2 | 4) || u64::from(value) >> (8 * element_size) != 0 {
            return Err(violation!(INVALID_VALUE, "{value:#x} in {element_size} bytes; an element has 1, 2 or 4"));
        }
        let (work, _) = fill_work(driver, to, &value.to_le_bytes()[..element_size as usize], width)?;
        add(driver, &Place { node: &node, graph, after: &after, count }, context, work)
    }

    fn cuGraphInstantiateWithFlags(driver, executable: Out<Handle>, source: Handle, flags: u64) {
        driver.current().and(check_flags(flags as u32, 0xF))?;
        let (handle, source) = (driver.new_handle(), graph(driver, source, false)?);
        let copy = Graph { context: source.context, executable: true, nodes: source.nodes.clone() };
        executable.set(handle)?;
        driver.graphs.0.insert(handle, copy);
        Ok(())
    }

    fn cuGraphUpload(driver, executable: Handle, stream: Handle) {
        driver.own_stream(stream)?;
        graph(driver, executable, true).map(drop)
    }

    fn cuGraphLaunch(driver, executable: Handle, stream: Handle) {
        let (stream, graph) = (driver.own_stream(stream)?, graph(driver, executable, true)?);
        let (context, work) = (graph.context, graph.schedule());
        driver.require_current(context, "graph")?;
        work.into_iter().try_for_each(|work| driver.enqueue(stream, work, Vec::new()).map(drop))
    }

    fn cuGraphDestroy(driver, source: Handle) {
        graph(driver, source, false)?;
        driver.graphs.remove(source)
    }

    fn cuGraphExecDestroy(driver, executable: Handle) {
        graph(driver, executable, true)?;
        driver.graphs.remove(executable)
    }
}
