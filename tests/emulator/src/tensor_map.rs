//! What a tensor map says, and which bytes a copy with it moves. The layout of its 128 bytes is the emulator's own.

use crate::failure::{Result, violation};
use crate::ptx::Type;

pub const MAX_RANK: usize = 5;
/// Asynchronous copies and `wgmma` move shared memory in pieces of this many bytes.
pub const PIECE: usize = 16;
/// The bytes of a map.
pub const SIZE: usize = 128;
/// By `CUtensorMapDataType`.
pub const ELEMENTS: [&str; 13] =
    ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16", "f32", "tf32", "tf32"];
/// From this type on, a copy flushes or rounds its elements.
const FIRST_CONVERTED: u8 = 10;
const MAGIC: u64 = u64::from_le_bytes(*b"tensrmap");

/// Dimensions are innermost first.
#[derive(Default)]
pub struct TensorMap {
    pub address: u64,
    pub rank: usize,
    /// An index into [`ELEMENTS`].
    pub data_type: u8,
    pub sizes: [u64; MAX_RANK],
    /// In bytes.
    pub strides: [u64; MAX_RANK],
    pub tile: [u16; MAX_RANK],
    pub steps: [u8; MAX_RANK],
    /// How many bits of an address are scrambled: 1 to 3 for rows of 32 to 128 bytes.
    pub swizzle: u8,
    pub fills_with_nan: bool,
    pub is_interleaved: bool,
}

/// A piece of a copy.
pub struct Piece {
    pub shared: u64,
    pub global: u64,
    /// How many of its bytes lie inside the array.
    pub len: usize,
}

/// Where the piece that would be at `address` is, with that many of the bits from 4 up xor-ed with those from 7 up.
pub fn swizzled(address: u64, bits: u8) -> u64 {
    address ^ (address >> 7 & ((1 << bits) - 1)) << 4
}

impl TensorMap {
    pub fn encode(&self) -> [u8; SIZE] {
        let modes =
            [self.rank as u8, self.data_type, self.swizzle, self.fills_with_nan.into(), self.is_interleaved.into()];
        let mut words = [0; 16];
        // Word 1 is unused, since programs clear a bit of it to work round a fault in drivers.
        words[..4].copy_from_slice(&[self.address, 0, MAGIC, modes.iter().rfold(0, |all, &x| all << 8 | x as u64)]);
        for axis in 0..MAX_RANK {
            words[4 + axis] = self.sizes[axis] | u64::from(self.tile[axis]) << 40 | u64::from(self.steps[axis]) << 56;
            words[4 + MAX_RANK + axis] = self.strides[axis];
        }
        std::array::from_fn(|at| words[at / 8].to_le_bytes()[at % 8])
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let words: [u64; 16] = std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        let [address, _, magic, modes, ref rest @ ..] = words;
        let [rank, data_type, swizzle, fills_with_nan, is_interleaved, ..] = modes.to_le_bytes();
        if magic != MAGIC || usize::from(data_type) >= ELEMENTS.len() || swizzle > 3 {
            return Err(violation!(ILLEGAL_INSTRUCTION, "these bytes are no tensor map"));
        }
        Ok(Self {
            address,
            rank: rank.into(),
            data_type,
            sizes: std::array::from_fn(|axis| rest[axis] & ((1 << 40) - 1)),
            tile: std::array::from_fn(|axis| (rest[axis] >> 40) as u16),
            steps: std::array::from_fn(|axis| (rest[axis] >> 56) as u8),
            strides: std::array::from_fn(|axis| rest[MAX_RANK + axis]),
            swizzle,
            fills_with_nan: fills_with_nan != 0,
            is_interleaved: is_interleaved != 0,
        })
    }

    pub fn element(&self) -> Type {
        Type::named(ELEMENTS[usize::from(self.data_type)]).expect("these are types")
    }

    /// What a load gives for a piece outside the array. The NaN is one in every format.
    pub fn filler(&self) -> [u8; PIECE] {
        std::array::from_fn(|index| if self.fills_with_nan { [0xF7, 0x7F][index % 2] } else { 0 })
    }

    /// The tile whose first element is at `corner`, and which lies in shared memory from `start` on.
    pub fn pieces(&self, corner: &[i32], start: u64) -> Result<Vec<Piece>> {
        let size = self.element().size() as i64;
        let tile_width = i64::from(self.tile[0]) * size;
        if self.is_interleaved
            || self.data_type >= FIRST_CONVERTED
            || self.swizzle != 0 && tile_width != 16 << self.swizzle
        {
            return Err(violation!(NOT_SUPPORTED, "the emulator cannot copy with this kind of tensor map"));
        }
        if corner.len() != self.rank {
            return Err(violation!(ILLEGAL_INSTRUCTION, "the tensor map has {} dimensions", self.rank));
        }
        if tile_width % PIECE as i64 != 0 || self.tile[..self.rank].contains(&0) || self.steps[..self.rank].contains(&0)
        {
            return Err(violation!(ILLEGAL_INSTRUCTION, "the tensor map's tile is incomplete, or its rows are ragged"));
        }
        let first_byte = i64::from(corner[0]) * size;
        if first_byte % PIECE as i64 != 0 {
            return Err(violation!(
                ILLEGAL_INSTRUCTION,
                "a tile starts at byte {first_byte} of a row: no multiple of 16"
            ));
        }
        if !start.is_multiple_of(128) {
            return Err(violation!(MISALIGNED_ADDRESS, "misaligned: a tile at {start:#x} in shared memory"));
        }
        // The address of each of the tile's rows that is inside the array.
        let mut rows = vec![Some(self.address)];
        for axis in (1..self.rank).rev() {
            let indices = (i64::from(corner[axis])..).take(self.tile[axis].into()).step_by(self.steps[axis].into());
            let inside = |index: i64| u64::try_from(index).ok().filter(|&index| index < self.sizes[axis]);
            let below =
                |outer: Option<u64>| indices.clone().map(move |i| Some(outer? + inside(i)? * self.strides[axis]));
            rows = rows.into_iter().flat_map(below).collect();
        }
        let offsets = (first_byte..first_byte + tile_width).step_by(PIECE);
        let row_len = self.sizes[0] as i64 * size;
        let places = rows.into_iter().flat_map(|row| offsets.clone().map(move |offset| (row, offset)));
        let piece = |((row, offset), shared): ((Option<u64>, i64), u64)| Piece {
            shared: swizzled(shared, self.swizzle),
            global: row.unwrap_or(0).wrapping_add_signed(offset),
            len: if row.is_some() && offset >= 0 { (row_len - offset).clamp(0, PIECE as i64) as usize } else { 0 },
        };
        Ok(places.zip((start..).step_by(PIECE)).map(piece).collect())
    }
}
