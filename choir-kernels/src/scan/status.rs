//! What a tile tells later ones. It is one word, so it needs no fence.

use bytemuck::Pod;
use choir_rt::{DeviceCopy, Scatter};

/// The low bits of a status: nothing yet, the tile's own total, or that of all tiles up to it.
const STATE: u64 = 3;
const TOTAL: u64 = 1;
const PREFIX: u64 = 2;

pub trait Summand: Pod + DeviceCopy {
    /// What the totals of tiles are added in.
    type Carry: Pod;

    fn plus(self, other: Self) -> Self;
    fn to_carry(self) -> Self::Carry;
    fn from_carry(carry: Self::Carry) -> Self;
    fn add_carries(a: Self::Carry, b: Self::Carry) -> Self::Carry;
    /// The low two bits of the result are dropped.
    fn pack(carry: Self::Carry) -> u64;
    fn unpack(bits: u64) -> Self::Carry;
}

impl Summand for u32 {
    type Carry = u32;

    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn to_carry(self) -> u32 {
        self
    }

    fn from_carry(carry: u32) -> Self {
        carry
    }

    fn add_carries(a: u32, b: u32) -> u32 {
        a.wrapping_add(b)
    }

    fn pack(carry: u32) -> u64 {
        u64::from(carry) << 32
    }

    fn unpack(bits: u64) -> u32 {
        (bits >> 32) as u32
    }
}

impl Summand for f32 {
    type Carry = f64;

    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn to_carry(self) -> f64 {
        self.into()
    }

    fn from_carry(carry: f64) -> Self {
        carry as f32
    }

    fn add_carries(a: f64, b: f64) -> f64 {
        a + b
    }

    fn pack(carry: f64) -> u64 {
        carry.to_bits()
    }

    fn unpack(bits: u64) -> f64 {
        f64::from_bits(bits)
    }
}

#[derive(Clone, Copy)]
pub struct Status(pub u64);

impl Status {
    /// That of the tiles before the first.
    pub const START: Self = Self(PREFIX);

    pub fn total<T: Summand>(total: T) -> Self {
        Self(T::pack(total.to_carry()) & !STATE | TOTAL)
    }

    /// That of a tile with `total`, after tiles that add up to `before`.
    pub fn prefix<T: Summand>(before: T::Carry, total: T) -> Self {
        Self(T::pack(T::add_carries(before, total.to_carry())) & !STATE | PREFIX)
    }

    pub fn is_known(self) -> bool {
        self.0 & STATE != 0
    }

    pub fn is_prefix(self) -> bool {
        self.0 & STATE == PREFIX
    }

    pub fn sum<T: Summand>(self) -> T::Carry {
        T::unpack(self.0 & !STATE)
    }
}

/// The status of each tile but the last, and then the counter. One tile needs neither.
#[derive(Clone, Copy)]
pub struct Board<'a>(pub Scatter<'a, u64>);

impl Board<'_> {
    pub fn take_tile(self) -> usize {
        self.0.len().checked_sub(1).map_or(0, |counter| self.0.fetch_add(counter, 1) as usize)
    }

    pub fn is_last(self, tile: usize) -> bool {
        tile + 1 >= self.0.len()
    }

    pub fn publish(self, tile: usize, status: Status) {
        if tile < self.0.len().saturating_sub(1) {
            self.0.atomic_store(tile, status.0);
        }
    }

    /// The status of the tile that is `distance` before `tile`.
    pub fn look_back(self, tile: usize, distance: usize) -> Status {
        let earlier = tile.wrapping_sub(distance);
        if earlier < self.0.len() { Status(self.0.atomic_load(earlier)) } else { Status::START }
    }
}
