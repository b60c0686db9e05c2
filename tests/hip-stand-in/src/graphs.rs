//! Graphs that are built from nodes. The stand-in takes only chains, in which each node follows the one before.

use crate::error::Result;
use crate::kernels::launch_work;
use crate::memory::{Side, copy_work, fill_work};
use crate::pointers::Out;
use crate::state::{Handle, Object, State};
use crate::streams::Work;

#[derive(Default)]
pub struct Graph {
    pub work: Vec<Work>,
    pub last_node: Option<Handle>,
}

/// `hipKernelNodeParams`.
#[repr(C)]
struct KernelParams {
    block: [u32; 3],
    extra: *const usize,
    function: Handle,
    grid: [u32; 3],
    params: *const *const u8,
    shared: u32,
}

/// `hipMemsetParams`.
#[repr(C)]
struct FillParams {
    to: usize,
    element_size: u32,
    height: usize,
    pitch: usize,
    value: u32,
    width: usize,
}

impl State {
    fn graph(&mut self, graph: Handle) -> Result<&mut Graph> {
        self.require_current(graph)?;
        self.find(graph, |found| if let Object::Graph(graph) = found { Some(graph) } else { None })
    }

    /// `first` is the first of `count` dependencies.
    fn add(&mut self, node: &Out<Handle>, graph: Handle, first: Option<&Handle>, count: usize, work: Work) -> Result {
        let handle = self.new_handle();
        let graph = self.graph(graph)?;
        let follows_the_last = count <= 1 && first.filter(|_| count == 1) == graph.last_node.as_ref();
        require!(follows_the_last, INVALID_VALUE, "a node must depend on the one before it, and on no other");
        node.set(handle)?;
        graph.last_node = Some(handle);
        graph.work.push(work);
        Ok(())
    }
}

api! {
    fn hipGraphCreate(state, graph: Out<Handle>, flags: u32) {
        require!(flags == 0, INVALID_VALUE, "bad flags {flags:#x}");
        graph.set(state.create(Object::Graph(Graph::default())))
    }

    fn hipGraphAddKernelNode(
        state,
        node: Out<Handle>,
        graph: Handle,
        after: Option<&Handle>,
        count: usize,
        params: &KernelParams,
    ) {
        let KernelParams { block, extra, function, grid, params, shared } = *params;
        // SAFETY: these are the caller's arguments for this kernel.
        let work = unsafe { launch_work(state, function, [grid, block], shared, params, extra)? };
        state.add(&node, graph, after, count, work)
    }

    fn hipGraphAddMemcpyNode1D(
        state,
        node: Out<Handle>,
        graph: Handle,
        after: Option<&Handle>,
        count: usize,
        to: usize,
        from: usize,
        len: usize,
        direction: u32,
    ) {
        require!(len != 0, INVALID_VALUE, "a copy of no bytes");
        state.add(&node, graph, after, count, copy_work(to, from, len, direction)?)
    }

    fn hipGraphAddMemsetNode(
        state,
        node: Out<Handle>,
        graph: Handle,
        after: Option<&Handle>,
        count: usize,
        params: &FillParams,
    ) {
        let FillParams { to, element_size, height, pitch, value, width } = *params;
        require!(matches!(element_size, 1 | 2 | 4), INVALID_VALUE, "an element of {element_size} bytes");
        require!(width != 0 && height == 1, INVALID_VALUE, "the stand-in takes only one row, which is not empty");
        state.check_side(to, pitch.max(width * element_size as usize), Side::Device)?;
        state.add(&node, graph, after, count, fill_work(to, &value.to_le_bytes()[..element_size as usize], width)?)
    }

    fn hipGraphInstantiateWithFlags(state, executable: Out<Handle>, graph: Handle, flags: u64) {
        require!(flags <= 0xF, INVALID_VALUE, "bad flags {flags:#x}");
        let work = state.graph(graph)?.work.clone();
        executable.set(state.create(Object::Executable(work)))
    }

    fn hipGraphLaunch(state, executable: Handle, stream: Handle) {
        state.require_current(executable)?;
        let read = |found: &mut Object| if let Object::Executable(work) = found { Some(work.clone()) } else { None };
        state.find(executable, read)?.into_iter().try_for_each(|work| state.submit(stream, work))
    }

    fn hipGraphDestroy(state, graph: Handle) {
        state.destroy(graph, |object| matches!(object, Object::Graph(_)))
    }

    fn hipGraphExecDestroy(state, executable: Handle) {
        state.destroy(executable, |object| matches!(object, Object::Executable(_)))
    }
}
