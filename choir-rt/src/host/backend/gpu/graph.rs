//! Builds a driver's graph from nodes, each of which follows the one before.
//!
//! Capturing a stream would be shorter, but a device-wide wait on any thread of the process ruins a capture.

use super::constants::COOPERATIVE;
use super::module::Module;
use super::sys::call;
use super::{Gpu, Handle, Vendor, nodes};
use crate::host::Result;
use crate::host::backend::{Command, KernelLaunch, Pointer, Region};
use std::any::Any;

/// CUDA takes a copy or a fill as rows, whose pitch must be less than 2 GiB.
const LONGEST_ROW: usize = 1 << 30;

/// A graph that is being built.
struct Chain<'a> {
    gpu: &'a Gpu,
    graph: Handle,
    last: Option<Handle>,
}

/// The executable graph.
pub(super) fn create(gpu: &Gpu, commands: &[(&Command<'_>, Pointer)]) -> Result<Handle> {
    let (mut graph, mut executable) = (Handle::NULL, Handle::NULL);
    // SAFETY: the pointer is to a local.
    unsafe { call!(gpu.api, graph_create(&mut graph, 0))? };
    let mut chain = Chain { gpu, graph, last: None };
    for &(command, fault) in commands {
        match command {
            Command::Launch(launch) => chain.launch(launch, fault)?,
            Command::Copy { to, from } => {
                let mut rows = to.pieces(LONGEST_ROW).zip(from.pieces(LONGEST_ROW));
                rows.try_for_each(|(to, from)| chain.copy(to, from))?;
            }
            Command::Fill { to, pattern } => to.pieces(LONGEST_ROW).try_for_each(|to| chain.fill(to, pattern))?,
            Command::Discard { .. } => {}
        }
    }
    // SAFETY: the graph is live, and the pointer is to a local.
    unsafe { call!(gpu.api, graph_instantiate(&mut executable, graph, 0)).map(|()| executable) }
}

/// Adds a node after the last. The arguments are those that follow the dependencies.
macro_rules! append {
    ($chain:expr, $function:ident($($argument:expr),*)) => {{
        let mut node = Handle::NULL;
        let before = $chain.last.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        let count = usize::from($chain.last.is_some());
        call!($chain.gpu.api, $function(&mut node, $chain.graph, before, count, $($argument),*))
            .map(|()| $chain.last = Some(node))
    }};
}

impl Chain<'_> {
    fn launch(&mut self, launch: &KernelLaunch<'_>, fault: Pointer) -> Result<()> {
        let module: &Module = <dyn Any>::downcast_ref(&*launch.loaded.executable).expect("a GPU's kernel is a module");
        // SAFETY: the pointers are to the launch's slots, which the driver copies at once.
        module.as_call(launch, fault, |call| unsafe {
            match self.gpu.api.vendor {
                Vendor::Cuda => append!(self, cuda_add_kernel(&nodes::CudaKernel::new(call))),
                Vendor::Hip => append!(self, hip_add_kernel(&nodes::HipKernel::new(call))),
            }
        })?;
        match self.last.filter(|_| launch.loaded.kernel.cooperation.is_grid()) {
            // SAFETY: the node is a kernel's, and the driver copies the value at once.
            Some(node) => unsafe {
                call!(self.gpu.api, set_node_attribute(node, COOPERATIVE, &nodes::AttributeValue::COOPERATIVE))
            },
            None => Ok(()),
        }
    }

    fn copy(&mut self, to: Region, from: Region) -> Result<()> {
        // SAFETY: the handles are live, and nothing is copied until the graph is launched.
        unsafe {
            match self.gpu.api.vendor {
                Vendor::Cuda => append!(self, cuda_add_copy(&nodes::CudaCopy::new(to, from), self.gpu.context)),
                Vendor::Hip => {
                    let direction = nodes::hip_direction(to, from);
                    append!(self, hip_add_copy(nodes::pointer(to), nodes::pointer(from), to.bytes(), direction))
                }
            }
        }
    }

    fn fill(&mut self, to: Region, pattern: &[u8]) -> Result<()> {
        // SAFETY: the handles are live, and nothing is written until the graph is launched.
        unsafe {
            match self.gpu.api.vendor {
                Vendor::Cuda => append!(self, cuda_add_fill(&nodes::CudaFill::new(to, pattern), self.gpu.context)),
                Vendor::Hip => append!(self, hip_add_fill(&nodes::HipFill::new(to, pattern))),
            }
        }
    }
}

impl Drop for Chain<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use, and an executable graph is a copy.
        let _ = unsafe { call!(self.gpu.api, graph_destroy(self.graph)) };
    }
}
