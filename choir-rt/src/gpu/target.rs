//! Questions about the target that the kernel is being compiled for.
//!
//! Each answer is a constant, so the other arm of an `if` is dropped, and may use what this target lacks.
//!
//! ```
//! # use choir_rt::prelude::*;
//! fn pipeline_stages() -> usize {
//!     if gpu::target::is_cpu() { 1 } else if gpu::target::has_wgmma() { 4 } else { 2 }
//! }
//! ```

mod op {
    operations! {
        safe fn pure_target_is_cpu() -> u32;
        safe fn pure_target_is_amd() -> u32;
        safe fn pure_target_sm() -> u32;
        safe fn pure_target_has_wgmma() -> u32;
        safe fn pure_target_has_fma() -> u32;
        safe fn pure_target_vector_bytes() -> u32;
    }
}

/// Whether the target is a CPU.
pub fn is_cpu() -> bool {
    op::pure_target_is_cpu() != 0
}

/// Whether the target is an NVIDIA GPU.
pub fn is_nvidia() -> bool {
    sm() != 0
}

/// Whether the target is an AMD GPU.
pub fn is_amd() -> bool {
    op::pure_target_is_amd() != 0
}

/// The NVIDIA compute capability being compiled for, such as 90, or 0 for other targets. The device may be newer.
pub fn sm() -> u32 {
    op::pure_target_sm()
}

/// Whether the target is `sm_90a`, which has all of `gpu::hopper`.
pub fn has_wgmma() -> bool {
    op::pure_target_has_wgmma() != 0
}

/// Whether `mul_add` is one instruction, as it is on every target but plain `x86-64`.
pub fn has_fma() -> bool {
    op::pure_target_has_fma() != 0
}

/// The bytes in a CPU's widest vector register: 16, 32 or 64. On a GPU it is 4.
///
/// Only a kernel that asks gets AVX-512's 64 bytes. The others' vectors have 32 at most.
pub fn vector_bytes() -> usize {
    op::pure_target_vector_bytes() as usize
}
