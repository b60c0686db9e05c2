//! The choice of a kernel by hand, for this workspace's tests and benchmarks. It is no part of the public API.

pub use crate::attention::{attend_by, attention_by};
pub use crate::matmul::{Choice, Family, matmul_by, run_as, run_by};
pub use crate::method::Method;
