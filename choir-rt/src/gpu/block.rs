//! Reductions and scans across a block, in the order of its threads, with x fastest.
//!
//! Every thread that has not finished must make the same call, and the others are left out. Each call holds two
//! barriers. A kernel's calls share 260 bytes of shared memory.
//!
//! ```
//! # use choir_rt::prelude::*;
//! /// This thread's place among those that keep their element, and how many do.
//! fn compact(keeps: bool) -> (u32, u32) {
//!     (gpu::block::exclusive_scan(gpu::combine::Add, u32::from(keeps)), gpu::block::sum(u32::from(keeps)))
//! }
//! ```

use super::combine::{Add, Combine, Max, Min};

/// Combines every thread's `value`, and gives each thread the same result.
pub fn reduce<T, C: Combine<T>>(_operation: C, value: T) -> T {
    C::block_reduce(value, 0)
}

/// Combines the values of the threads up to and including this one.
pub fn inclusive_scan<T, C: Combine<T>>(_operation: C, value: T) -> T {
    C::block_inclusive(value)
}

/// Combines the values of the threads before this one. The first thread gets the operation's identity.
pub fn exclusive_scan<T, C: Combine<T>>(_operation: C, value: T) -> T {
    C::block_exclusive(value)
}

short_reductions!("thread");
