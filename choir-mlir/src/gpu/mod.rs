//! Users' files for GPUs and the CPU: finding their kernels, and lowering each to a unit.

pub(crate) mod body;
pub(crate) mod bundle;
pub(crate) mod effects;
pub(crate) mod file;
pub(crate) mod kernel;
pub(crate) mod launch;
pub(crate) mod linalg;
pub(crate) mod passes;
pub(crate) mod plan;
pub(crate) mod steps;
pub(crate) mod tensors;
pub(crate) mod types;
pub(crate) mod weights;

/// Marks the function that a model has become, which is an entry whatever it holds.
const MODEL: &str = "choir.model";
