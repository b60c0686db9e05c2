//! The 32-bit types that are scanned and sorted.

use bytemuck::Pod;
use choir_rt::DeviceCopy;

/// `u32`, `i32` or `f32`.
pub trait Word: Bits {}

/// It seals [`Word`], since other crates cannot name it.
pub trait Bits: Pod + DeviceCopy {
    const IS_FLOAT: bool;
    /// What to flip in a value whose top bit is clear, and in one where it is set, so that it orders as a `u32`.
    const FLIPS: [u32; 2];
}

macro_rules! words {
    ($($ty:ty: $is_float:literal, $flips:expr;)*) => {$(
        impl Word for $ty {}

        impl Bits for $ty {
            const IS_FLOAT: bool = $is_float;
            const FLIPS: [u32; 2] = $flips;
        }
    )*};
}
words! {
    u32: false, [0, 0];
    i32: false, [1 << 31, 1 << 31];
    f32: true, [1 << 31, u32::MAX];
}

/// Takes the bits of a [`Word`] to a `u32` that has its place in the order, and back.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Order {
    flips: [u32; 2],
}

impl Order {
    pub fn of<T: Word>() -> Self {
        Self { flips: T::FLIPS }
    }

    pub fn encode(self, bits: u32) -> u32 {
        bits ^ (self.flips[0] | self.flips[1] & (bits as i32 >> 31) as u32)
    }

    pub fn decode(self, code: u32) -> u32 {
        code ^ (self.flips[0] | self.flips[1] & (!code as i32 >> 31) as u32)
    }
}
