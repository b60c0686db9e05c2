//! The types that a kernel's signature is made of, and what the macros expand to.

mod audit;
mod axes;
mod cells;
mod closure;
mod description;
mod device_copy;
mod foreign;
mod frame;
mod handle;
pub mod layout;
mod open;
mod out;
mod parameter;
mod partition;
mod plain;
mod roles;
mod tensor;
mod vector;

pub use cells::{Scatter, Shared};
pub use closure::{Captures, Closure};
pub use device_copy::DeviceCopy;
pub use handle::Kernel;
pub use out::{DimsElements, Elements, GridElements, Out, Outputs, Row, RowElements, RowIter, Zip};
pub use plain::Plain;
pub use tensor::{Tensor, TensorIter};
pub use vector::{Lanes, Vector};

/// Macro support, which `crate::__private` exports.
pub mod glue {
    pub use super::cells::shared_site;
    #[allow(deprecated)]
    pub use super::closure::closure_that_the_device_pass_does_not_see;
    pub use super::closure::{
        ClosureArgument, Listed, Pending, body_for, capture, captures_of, function_of,
        list_each_capture_in_the_brackets,
    };
    pub use super::description::{describe, describe_shared, group, signature_words};
    pub use super::device_copy::{Field, Opaque, identity_of, layout_of, mix_layout, pod_layout};
    pub use super::frame::Frame;
    pub use super::handle::{Compiled, Inferred, block_words, compiled_handle, find_image, handle};
    pub use super::open::{Open, OpenInstance, open_image};
    pub use super::parameter::Parameter;
    pub use super::roles::Roles;
    pub use bytemuck::Pod;
    pub use choir_abi::instances::{ClosurePlace, CompiledInstance, InstanceTable, Registration};
    pub use choir_abi::{CpuDims, Description, Member, ParamKind};
}

/// Declares functions that the compiler supplies. On the host, each panics.
macro_rules! supplied {
    ($(fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[cfg(choir_device)]
        unsafe extern "C" {
            $(fn $name($($argument: $ty),*) $(-> $result)?;)*
        }
        $(
            #[cfg(not(choir_device))]
            unsafe fn $name($(_: $ty),*) $(-> $result)? {
                panic!("this works only inside a `#[kernel]` that was launched on a device")
            }
        )*
    };
}
use supplied;
