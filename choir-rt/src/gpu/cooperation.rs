//! The barrier of a whole grid, and how a kernel's options say which blocks run together.

mod marker {
    markers! {
        fn __choir_cooperative();
        fn __choir_cluster(x: usize, y: usize, z: usize);
        fn __choir_meet_grid();
    }
}

/// Waits for every thread of the grid, and makes their earlier writes visible to each other. The kernel must be
/// `#[kernel(cooperative)]`.
///
/// A thread that has finished or panicked counts as having arrived.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn reverse(values: Scatter<u32>) {
///     let i = gpu::global_idx().x;
///     let value = values.load(i);
///     gpu::grid_barrier();
///     values.store(values.len() - 1 - i, value);
/// }
/// ```
pub fn grid_barrier() {
    marker::__choir_meet_grid();
}

/// What `#[kernel(cooperative)]` starts with.
pub fn declare_cooperative() {
    marker::__choir_cooperative();
}

/// What `#[kernel(cluster = ..)]` starts with.
pub fn declare_cluster(x: usize, y: usize, z: usize) {
    marker::__choir_cluster(x, y, z);
}
