//! Votes, matches, shuffles, reductions and scans among the lanes of a warp.
//!
//! Every lane of the warp that has not finished must make the same call; a [`Group`] narrows that to some lanes.
//! Lanes that have finished, or that a short block never had, are left out of votes, reductions and scans, and a
//! shuffle that reads one gives an unspecified value.
//!
//! ```
//! # use choir_rt::prelude::*;
//! fn add_once_for_each_warp(value: f32, total: Scatter<f32>) {
//!     let sum = gpu::warp::sum(value);
//!     if gpu::warp::lane() == 0 {
//!         total.fetch_add(0, sum);
//!     }
//! }
//! ```

use super::combine::{Add, Combine, Max, Min};
use bytemuck::Pod;
use core::cell::Cell;

mod op {
    operations! {
        safe fn pure_lane_id() -> u32;
        safe fn pure_warp_id() -> u32;
        safe fn pure_target_warp_size() -> u32;
        safe fn active_mask() -> u64;
        unsafe fn sync_warp(mask: u64);
        unsafe fn ballot(mask: u64, vote: u32) -> u64;
        unsafe fn match_any_i32(mask: u64, value: u32) -> u64;
        unsafe fn match_any_i64(mask: u64, value: u64) -> u64;
    }

    macro_rules! shuffles {
        ($($ty:ty: $($name:ident)*;)*) => {
            operations!($($(unsafe fn $name(mask: u64, value: $ty, offset: u32, width: u32) -> $ty;)*)*);
        };
    }
    shuffles! {
        u32: shuffle_idx_i32 shuffle_up_i32 shuffle_down_i32 shuffle_xor_i32;
        u64: shuffle_idx_i64 shuffle_up_i64 shuffle_down_i64 shuffle_xor_i64;
    }
}

/// The number of lanes in a warp: 64 on AMD's gfx9 chips, and otherwise 32. It is a constant for each target.
pub fn size() -> usize {
    op::pure_target_warp_size() as usize
}

/// This thread's place in its warp.
pub fn lane() -> usize {
    // The mask tells its bounds to the passes that run before the operation is linked.
    op::pure_lane_id() as usize & (size() - 1)
}

/// This warp's place in its block. Threads fill warps in order, with x fastest.
pub fn id() -> usize {
    if super::target::is_cpu() {
        return op::pure_warp_id() as usize;
    }
    // Spelled out, it has bounds, and folds with a block of known size.
    let (thread, block) = (super::thread_idx(), super::block_dim());
    ((thread.z * block.y + thread.y) * block.x + thread.x) / size()
}

/// Some lanes of a warp, this one among them. Only they need make each call, and only they take part.
///
/// ```no_run
/// # use choir_rt::gpu::{self, warp::{self, Group}};
/// # fn example(x: f32) {
/// let positive = warp::ballot(x > 0.0);
/// if x > 0.0 {
///     let total = Group::of(positive).reduce(gpu::combine::Add, x);
/// }
/// let first_of_four = Group::whole().width(4).shuffle(x, 0);
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Group {
    /// It always has this thread's bit, as the hardware requires.
    mask: u64,
    /// A power of two, up to the warp's size.
    width: u32,
}

impl Group {
    /// Every lane.
    pub fn whole() -> Self {
        Self { mask: u64::MAX, width: op::pure_target_warp_size() }
    }

    /// The lanes whose bits are set. It panics if this lane's is not.
    #[track_caller]
    pub fn of(mask: u64) -> Self {
        assert!(mask >> lane() & 1 != 0, "a lane must be in the mask of its own group");
        Self { mask, ..Self::whole() }
    }

    /// The lanes that happen to make this call together, which may be fewer than took the same branches.
    pub fn active() -> Self {
        Self { mask: op::active_mask(), ..Self::whole() }
    }

    /// A bit for each lane of the group.
    pub fn mask(self) -> u64 {
        self.mask & u64::MAX >> (64 - size())
    }

    /// Makes shuffles work within each run of `width` lanes. It panics unless that is a power of two up to [`size`].
    #[track_caller]
    pub fn width(self, width: usize) -> Self {
        assert!(
            width.is_power_of_two() && width <= size(),
            "a shuffle's width is a power of two, up to the warp's size"
        );
        Self { width: width as u32, ..self }
    }

    /// A distance of a whole warp or more reaches no lane, but the hardware would wrap it.
    fn distance(distance: usize) -> u32 {
        if distance < size() { distance as u32 } else { 0 }
    }
}

/// Sends `value` as 64-bit pieces, and then what is left as one more.
fn in_pieces<T: Pod>(mut value: T, narrow: impl Fn(u32) -> u32, wide: impl Fn(u64) -> u64) -> T {
    let bytes = (&raw mut value).cast::<u8>();
    let (whole, rest) = const { (size_of::<T>() / 8, size_of::<T>() % 8) };
    // SAFETY: every access is within `value`, which has no padding, and any bytes are a valid `T`.
    unsafe {
        let mut index = 0;
        while index < whole {
            let piece = bytes.cast::<u64>().add(index);
            piece.write_unaligned(wide(piece.read_unaligned()));
            index += 1;
        }
        if rest > 0 {
            let (last, mut piece) = (bytes.add(8 * whole), 0u64);
            last.copy_to_nonoverlapping((&raw mut piece).cast(), rest);
            piece = if rest > 4 { wide(piece) } else { narrow(piece as u32) as u64 };
            last.copy_from_nonoverlapping((&raw const piece).cast(), rest);
        }
    }
    value
}

macro_rules! shuffle {
    ($group:expr, $value:expr, $offset:expr, $narrow:ident, $wide:ident) => {{
        let (Group { mask, width }, offset) = ($group, $offset);
        // SAFETY: the mask holds this lane, and the width is a power of two up to the warp's size.
        unsafe {
            in_pieces(
                $value,
                |word| op::$narrow(mask, word, offset, width),
                |word| op::$wide(mask, word, offset, width),
            )
        }
    }};
}

/// Defines each method of `Group`, and a function that applies it to the whole warp.
macro_rules! methods {
    ($($(#[$doc:meta])* fn $name:ident[$($generics:tt)*]($group:ident $(, $argument:ident: $ty:ty)*) $(-> $result:ty)? $body:block)*) => {
        impl Group {$(
            $(#[$doc])*
            pub fn $name<$($generics)*>($group, $($argument: $ty),*) $(-> $result)? $body
        )*}
        $(
            $(#[$doc])*
            pub fn $name<$($generics)*>($($argument: $ty),*) $(-> $result)? {
                Group::whole().$name($($argument),*)
            }
        )*
    };
}

methods! {
    /// Waits for the other lanes, and makes their earlier writes visible to each other.
    fn sync[](self) {
        // SAFETY: the mask holds this lane.
        unsafe { op::sync_warp(self.mask) }
    }

    /// A bit for each lane whose `vote` is true.
    fn ballot[](self, vote: bool) -> u64 {
        // SAFETY: the mask holds this lane.
        unsafe { op::ballot(self.mask, vote as u32) }
    }

    /// Whether any lane's `vote` is true.
    fn any[](self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// Whether every lane's `vote` is true.
    fn all[](self, vote: bool) -> bool {
        self.ballot(!vote) == 0
    }

    /// A bit for each lane whose `value` has the same bits as this lane's.
    fn match_any[T: Pod](self, value: T) -> u64 {
        let equal = Cell::new(self.mask());
        let keep = |lanes: u64| equal.set(equal.get() & lanes);
        // SAFETY: the mask holds this lane.
        unsafe {
            let narrow = |word| {
                keep(op::match_any_i32(self.mask, word));
                word
            };
            let wide = |word| {
                keep(op::match_any_i64(self.mask, word));
                word
            };
            in_pieces(value, narrow, wide);
        }
        if size_of::<T>() == 0 { self.ballot(true) } else { equal.get() }
    }

    /// The `value` of lane `source`, which wraps at the width.
    fn shuffle[T: Pod](self, value: T, source: usize) -> T {
        shuffle!(self, value, source as u32, shuffle_idx_i32, shuffle_idx_i64)
    }

    /// The `value` of the lane `distance` below this one, or this lane's own if there is none.
    fn shuffle_up[T: Pod](self, value: T, distance: usize) -> T {
        shuffle!(self, value, Self::distance(distance), shuffle_up_i32, shuffle_up_i64)
    }

    /// The `value` of the lane `distance` above this one, or this lane's own if there is none.
    fn shuffle_down[T: Pod](self, value: T, distance: usize) -> T {
        shuffle!(self, value, Self::distance(distance), shuffle_down_i32, shuffle_down_i64)
    }

    /// The `value` of lane `lane() ^ bits`, or this lane's own if `bits` is the width or more.
    fn shuffle_xor[T: Pod](self, value: T, bits: usize) -> T {
        shuffle!(self, value, if bits < self.width as usize { bits as u32 } else { 0 }, shuffle_xor_i32, shuffle_xor_i64)
    }

    /// Combines every lane's `value`, and gives each lane the same result.
    fn reduce[T, C: Combine<T>](self, _operation: C, value: T) -> T {
        // SAFETY: the mask holds this lane.
        unsafe { C::warp_reduce(self.mask, value) }
    }

    /// Combines the values of the lanes up to and including this one.
    fn inclusive_scan[T, C: Combine<T>](self, _operation: C, value: T) -> T {
        // SAFETY: the mask holds this lane.
        unsafe { C::warp_inclusive(self.mask, value) }
    }

    /// Combines the values of the lanes below this one. The first lane gets the operation's identity.
    fn exclusive_scan[T, C: Combine<T>](self, _operation: C, value: T) -> T {
        // SAFETY: the mask holds this lane.
        unsafe { C::warp_exclusive(self.mask, value) }
    }
}

impl Group {
    /// The sum of every lane's `value`.
    pub fn sum<T>(self, value: T) -> T
    where
        Add: Combine<T>,
    {
        self.reduce(Add, value)
    }

    /// The least of every lane's `value`.
    pub fn min<T>(self, value: T) -> T
    where
        Min: Combine<T>,
    {
        self.reduce(Min, value)
    }

    /// The greatest of every lane's `value`.
    pub fn max<T>(self, value: T) -> T
    where
        Max: Combine<T>,
    {
        self.reduce(Max, value)
    }
}

short_reductions!("lane");
