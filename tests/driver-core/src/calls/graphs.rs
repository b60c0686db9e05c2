//! Graphs: building them from nodes, and launching them.

use super::copies::fill_work;
use crate::driver::{Driver, Graph, Handle, Node, Work};
use crate::failure::{Result, violation};
use crate::pointers::{Array, Out, check_flags};

/// A pointer to one node's parameters.
#[repr(transparent)]
pub struct Params<T>(*const T);

impl<T> Params<T> {
    pub fn get(&self) -> Result<&T> {
        // SAFETY: the caller passed null, or a pointer to a `T`.
        unsafe { self.0.as_ref() }.ok_or_else(|| violation!(INVALID_VALUE, "the node's parameters are null"))
    }
}

pub fn graph(driver: &mut Driver, handle: Handle, executable: bool) -> Result<&mut Graph> {
    driver.current_even_if_ruined()?;
    match driver.graphs.get(handle)? {
        graph if graph.executable == executable => Ok(graph),
        _ => Err(violation!(INVALID_HANDLE, "a graph and an executable graph are mixed up")),
    }
}

/// Where a new node goes: the arguments that every call for one starts with.
pub struct Place<'a> {
    pub node: &'a Out<Handle>,
    pub graph: Handle,
    pub after: &'a Array<Handle>,
    pub count: usize,
}

pub fn add(driver: &mut Driver, place: &Place<'_>, context: Handle, work: Work) -> Result {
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

pub fn expect_one_row(width: u64, other_sizes: [u64; 2]) -> Result {
    if width != 0 && other_sizes == [1, 1] {
        return Ok(());
    }
    Err(violation!(INVALID_VALUE, "the emulator takes only one row, which is not empty"))
}

pub fn fill_node(driver: &mut Driver, to: u64, value: u32, element_size: u32, width: u64) -> Result<Work> {
    if !matches!(element_size, 1 | 2 | 4) || u64::from(value) >> (8 * element_size) != 0 {
        return Err(violation!(INVALID_VALUE, "{value:#x} in {element_size} bytes; an element has 1, 2 or 4"));
    }
    let (work, _) = fill_work(driver, to, &value.to_le_bytes()[..element_size as usize], width)?;
    Ok(work)
}

pub fn create(driver: &mut Driver, graph: Out<Handle>, flags: u32) -> Result {
    let (context, handle) = (driver.current()?.context, driver.new_handle());
    check_flags(flags, 0).and_then(|()| graph.set(handle))?;
    driver.graphs.0.insert(handle, Graph { context, executable: false, nodes: Vec::new() });
    Ok(())
}

pub fn instantiate(driver: &mut Driver, executable: Out<Handle>, source: Handle, flags: u64) -> Result {
    driver.current().and(check_flags(flags as u32, 0xF))?;
    let (handle, source) = (driver.new_handle(), graph(driver, source, false)?);
    let copy = Graph { context: source.context, executable: true, nodes: source.nodes.clone() };
    executable.set(handle)?;
    driver.graphs.0.insert(handle, copy);
    Ok(())
}

pub fn launch(driver: &mut Driver, executable: Handle, stream: Handle) -> Result {
    let (stream, graph) = (driver.own_stream(stream)?, graph(driver, executable, true)?);
    let (context, work) = (graph.context, graph.schedule());
    driver.require_current(context, "graph")?;
    work.into_iter().try_for_each(|work| driver.enqueue(stream, work, Vec::new()).map(drop))
}

pub fn destroy(driver: &mut Driver, source: Handle) -> Result {
    graph(driver, source, false)?;
    driver.graphs.remove(source)
}

pub fn destroy_executable(driver: &mut Driver, executable: Handle) -> Result {
    graph(driver, executable, true)?;
    driver.graphs.remove(executable)
}
