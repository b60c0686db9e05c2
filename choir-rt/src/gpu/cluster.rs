//! Clusters: a few blocks that run at the same time, have a barrier, and reach each other's shared memory.
//!
//! The kernel gives their size, as in `#[kernel(cluster = 2)]`. It is then compiled only for sm_90 and later, and for
//! the CPU.
//!
//! ```
//! # use choir_rt::prelude::*;
//! use gpu::cluster;
//!
//! fn from_next_block(value: f32) -> f32 {
//!     let (tile, thread) = (shared!([f32; 256]), gpu::thread_idx().x);
//!     tile.store(thread, value);
//!     cluster::barrier();
//!     cluster::shared(tile, (cluster::rank() + 1) % cluster::size()).load(thread)
//! }
//! ```

use super::{Dim3, target};
use crate::{Scatter, Shared};
use bytemuck::Pod;

mod op {
    operations! {
        safe fn pure_target_cluster_dim(axis: u32) -> u32;
        unsafe fn pure_cluster_map(at: *mut u8, rank: u32) -> *mut u8;
        safe fn pure_cluster_stride() -> usize;
    }

    markers! {
        fn __choir_meet_arrive();
        fn __choir_meet_wait();
    }
}

/// The size of a cluster, in blocks. It is a constant.
pub fn dim() -> Dim3 {
    let along = |axis| op::pure_target_cluster_dim(axis) as usize;
    Dim3 { x: along(0), y: along(1), z: along(2) }
}

/// The number of blocks in a cluster. It is a constant.
pub fn size() -> usize {
    let Dim3 { x, y, z } = dim();
    x * y * z
}

/// This block's index in its cluster.
pub fn block_idx() -> Dim3 {
    let (block, size) = (super::block_idx(), dim());
    Dim3 { x: block.x % size.x, y: block.y % size.y, z: block.z % size.z }
}

/// This block's number in its cluster, with x fastest.
pub fn rank() -> usize {
    let (block, size) = (block_idx(), dim());
    (block.z * size.y + block.y) * size.x + block.x
}

/// Waits for every thread of the cluster, and makes their earlier writes visible to each other.
///
/// A thread that has finished or panicked counts as having arrived.
pub fn barrier() {
    arrive();
    wait();
}

/// The first half of a [`barrier`]. The thread goes on, and [`wait`]s later.
pub fn arrive() {
    op::__choir_meet_arrive();
}

/// The second half of a [`barrier`]: waits until every thread of the cluster has [arrived](arrive), and sees what they
/// wrote before that. A thread that has not arrived does so now.
pub fn wait() {
    op::__choir_meet_wait();
}

/// What `own` is in block `rank` of the cluster, which may be this one. It panics if there is no such block.
///
/// A kernel that calls this starts only when all the cluster's blocks have, and keeps each block's shared memory until
/// all have ended. The atomics of `own` reach only its block, so where several blocks update one element, all use this.
#[track_caller]
pub fn shared<T: Pod>(own: Shared<'_, T>, rank: usize) -> Scatter<'_, T> {
    assert!(rank < size(), "there is no block {rank} in a cluster of {}", size());
    let start = if target::is_cpu() {
        let distance = rank.wrapping_sub(self::rank()).wrapping_mul(op::pure_cluster_stride());
        core::ptr::with_exposed_provenance_mut(own.as_ptr().expose_provenance().wrapping_add(distance))
    } else {
        // SAFETY: the address is in shared memory, and the cluster has that block.
        unsafe { op::pure_cluster_map(own.as_ptr().cast(), rank as u32).cast() }
    };
    // SAFETY: all blocks lay their shared memory out alike, and the compiler keeps each one's while any thread runs.
    unsafe { Scatter::from_raw_parts(start, own.len()) }
}
