//! Passes over LLVM IR, one to a file. `rust` and `targets` put them in order.

pub(crate) mod address_spaces;
pub(crate) mod aligned_barriers;
pub(crate) mod byte_offsets;
pub(crate) mod cpu_features;
pub(crate) mod cyclic_constants;
pub(crate) mod decided_selects;
pub(crate) mod forbid;
pub(crate) mod host_attributes;
pub(crate) mod host_intrinsics;
pub(crate) mod indices;
pub(crate) mod indirect_calls;
pub(crate) mod infer_spaces;
pub(crate) mod inverse_hyperbolics;
pub(crate) mod math_calls;
pub(crate) mod native_halves;
mod panic_message;
pub(crate) mod panics;
pub(crate) mod print_log;
pub(crate) mod racy_loads;
pub(crate) mod record_panics;
pub(crate) mod shared_memory;
pub(crate) mod shared_sites;
pub(crate) mod split_borders;
pub(crate) mod tensor_maps;
pub(crate) mod thread_loops;
pub(crate) mod unroll;
pub(crate) mod version_loops;
