//! A thread's place in the grid, and the block's barrier.

mod op {
    operations! {
        safe fn pure_thread_idx_x() -> u32;
        safe fn pure_thread_idx_y() -> u32;
        safe fn pure_thread_idx_z() -> u32;
        safe fn pure_block_idx_x() -> u32;
        safe fn pure_block_idx_y() -> u32;
        safe fn pure_block_idx_z() -> u32;
        safe fn pure_block_dim_x() -> u32;
        safe fn pure_block_dim_y() -> u32;
        safe fn pure_block_dim_z() -> u32;
        safe fn pure_grid_dim_x() -> u32;
        safe fn pure_grid_dim_y() -> u32;
        safe fn pure_grid_dim_z() -> u32;
        safe fn barrier();
    }
}

/// An index or a size in each of the grid's three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The dimension that varies fastest.
    pub x: usize,
    /// The middle dimension.
    pub y: usize,
    /// The dimension that varies slowest.
    pub z: usize,
}

fn dim3(x: u32, y: u32, z: u32) -> Dim3 {
    Dim3 { x: x as usize, y: y as usize, z: z as usize }
}

/// This thread's index in its block.
pub fn thread_idx() -> Dim3 {
    dim3(op::pure_thread_idx_x(), op::pure_thread_idx_y(), op::pure_thread_idx_z())
}

/// This block's index in the grid.
pub fn block_idx() -> Dim3 {
    dim3(op::pure_block_idx_x(), op::pure_block_idx_y(), op::pure_block_idx_z())
}

/// The size of a block, in threads.
pub fn block_dim() -> Dim3 {
    dim3(op::pure_block_dim_x(), op::pure_block_dim_y(), op::pure_block_dim_z())
}

/// The size of the grid, in blocks.
pub fn grid_dim() -> Dim3 {
    dim3(op::pure_grid_dim_x(), op::pure_grid_dim_y(), op::pure_grid_dim_z())
}

/// This thread's index in the whole grid: `block_idx * block_dim + thread_idx`.
pub fn global_idx() -> Dim3 {
    let (block, size, thread) = (block_idx(), block_dim(), thread_idx());
    Dim3 { x: block.x * size.x + thread.x, y: block.y * size.y + thread.y, z: block.z * size.z + thread.z }
}

/// Waits for every thread of the block, and makes their earlier writes visible to each other.
///
/// A thread that has finished counts as having arrived. [`grid_barrier`](super::grid_barrier) and
/// [`cluster::barrier`](super::cluster::barrier) wait for other blocks too.
pub fn barrier() {
    op::barrier();
}
