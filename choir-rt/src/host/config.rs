//! The grid and the block that a user asks for, and their limits.

use super::backend::{LoadedKernel, workers};
use super::cooperation::{self, Wanted};
use super::{Error, Result};
use choir_abi::{Cooperation, CpuDims, Geometry, GridRequest, OutputExtent};

/// The size of a grid or a block: a `usize`, a pair or a triple.
///
/// ```
/// fn grid(blocks: impl choir_rt::Extent) {}
/// grid(64);
/// grid((8, 8));
/// grid((4, 4, 4));
/// ```
pub trait Extent: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        fn sizes(self) -> [usize; 3];
    }
}

macro_rules! extents {
    ($($extent:ty: $pattern:pat => $sizes:expr;)*) => {$(
        impl Extent for $extent {}

        impl sealed::Sealed for $extent {
            #[inline]
            fn sizes(self) -> [usize; 3] {
                let $pattern = self;
                $sizes
            }
        }
    )*};
}

extents! {
    usize: x => [x, 1, 1];
    (usize, usize): (x, y) => [x, y, 1];
    (usize, usize, usize): (x, y, z) => [x, y, z];
}

/// What a kernel's handle says of its launch.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub(super) grid: Option<[u64; 3]>,
    pub(super) block: Option<[u64; 3]>,
    pub(super) shared: usize,
}

impl Config {
    pub const NEW: Self = Self { grid: None, block: None, shared: 0 };

    #[inline]
    #[must_use]
    pub fn grid(self, blocks: impl Extent) -> Self {
        Self { grid: Some(blocks.sizes().map(|size| size as u64)), ..self }
    }

    #[inline]
    #[must_use]
    pub fn block(self, threads: impl Extent) -> Self {
        Self { block: Some(threads.sizes().map(|size| size as u64)), ..self }
    }

    /// Bytes of dynamic shared memory that belong to no parameter, as MLIR's kernels take it. They come first.
    #[must_use]
    pub fn dynamic_shared(self, bytes: usize) -> Self {
        Self { shared: bytes, ..self }
    }

    /// The launch's sizes, and whether the fast entry serves them. `None` is an empty grid. A block has `shared`
    /// bytes of dynamic shared memory.
    #[inline]
    pub(super) fn resolve(
        &self,
        loaded: &LoadedKernel,
        outputs: OutputExtent,
        shared: usize,
    ) -> Result<Option<(CpuDims, bool)>> {
        let fixed = loaded.kernel.block.map(|block| block.map(u64::from));
        if let (Some(asked), Some(fixed)) = (self.block, fixed)
            && asked != fixed
        {
            return Err(contradiction(asked, fixed));
        }
        let request = GridRequest {
            grid: self.grid,
            block: self.block.or(fixed),
            outputs,
            max_block: loaded.limits.threads_per_block as u64,
            workers: if loaded.code.target.is_cpu() { workers::count() as u64 } else { 0 },
        };
        let Some(Geometry { grid, block, fast }) = Geometry::choose(loaded.kernel, loaded.code, &request) else {
            return Err(Error::invalid("it has no `Out` parameter to take a grid from; give one with `.grid(..)`"));
        };

        let limits = loaded.properties;
        let within =
            |sizes: [u64; 3], most: [usize; 3]| (0..3).all(|axis| sizes[axis].wrapping_sub(1) < most[axis] as u64);
        if !within(block, limits.max_block) || block.iter().product::<u64>() > loaded.limits.threads_per_block as u64 {
            return Err(bad_block(loaded, block));
        }
        if !within(grid, limits.max_grid) {
            return if grid.contains(&0) { Ok(None) } else { Err(bad_grid(grid, limits.max_grid)) };
        }
        let per_axis = loaded.limits.threads_per_axis;
        if (0..3).any(|axis| grid[axis] * block[axis] > per_axis) {
            return Err(bad_grid(grid, block.map(|threads| (per_axis / threads) as usize)));
        }
        if (grid[0] * grid[1]).checked_mul(grid[2]).is_none() {
            return Err(Error::invalid(format_args!("the number of blocks in the grid {} overflows", show(grid))));
        }
        if loaded.kernel.cooperation != Cooperation::None {
            let threads = block.iter().product::<u64>() as usize;
            let fitted = cooperation::fit(loaded, &Wanted { grid, is_default: self.grid.is_none(), threads, shared })?;
            if fitted != grid {
                return Self { grid: Some(fitted), block: Some(block), ..*self }.resolve(loaded, outputs, shared);
            }
        }
        Ok(Some((CpuDims { grid: grid.map(|size| size as u32), block: block.map(|size| size as u32) }, fast)))
    }
}

fn show<T: std::fmt::Display>([x, y, z]: [T; 3]) -> String {
    format!("({x}, {y}, {z})")
}

#[cold]
fn contradiction(asked: [u64; 3], fixed: [u64; 3]) -> Error {
    let (asked, fixed) = (show(asked), show(fixed));
    Error::invalid(format_args!("the block {asked} contradicts the kernel's `block = {fixed}`; leave `.block(..)` out"))
}

#[cold]
fn bad_block(loaded: &LoadedKernel, block: [u64; 3]) -> Error {
    let (limits, most) = (loaded.properties, loaded.limits.threads_per_block);
    let reason = if block.contains(&0) {
        "has no threads".into()
    } else if block.into_iter().fold(1, u64::saturating_mul) <= most as u64 {
        format!("is past the device's limit of {}", show(limits.max_block))
    } else if most < limits.max_threads_per_block {
        format!("is past this kernel's limit of {most} threads; `#[kernel(block = ..)]` compiles it for a larger one")
    } else {
        format!("is past the device's limit of {most} threads")
    };
    Error::invalid(format_args!("the block {} {reason}", show(block)))
}

#[cold]
fn bad_grid(grid: [u64; 3], most: [usize; 3]) -> Error {
    Error::invalid(format_args!("the grid {} is past the device's limit of {} blocks", show(grid), show(most)))
}
