//! The cores of a block, their memories, and the pipes between them.

use crate::mlir::Scalar;
use std::ops::Range;

/// The flags that a block's pipes share.
pub const FLAGS: u64 = 16;

/// A family of chips. A2 is programmed as A3 is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Generation {
    A3,
    A5,
}

impl Generation {
    pub const ALL: [Self; 2] = [Self::A3, Self::A5];

    /// Its name as a target of `choir compile`.
    pub fn target(self) -> &'static str {
        if self == Self::A5 { "ascend-a5" } else { "ascend-a3" }
    }

    pub fn name(self) -> &'static str {
        if self == Self::A5 { "A5" } else { "A2/A3" }
    }
}

/// A kind of core. A block has one cube core and two vector cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Core {
    Cube,
    Vector,
}

impl Core {
    pub fn name(self) -> &'static str {
        if self == Self::Cube { "cube" } else { "vector" }
    }

    /// The direction in which it pushes.
    pub fn sends(self) -> Direction {
        if self == Self::Cube { Direction::ToVector } else { Direction::ToCube }
    }

    /// The direction in which it pops.
    pub fn receives(self) -> Direction {
        if self == Self::Cube { Direction::ToCube } else { Direction::ToVector }
    }
}

/// A core's local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Space {
    Vec,
    Mat,
    Left,
    Right,
    Acc,
}

impl Space {
    pub const ALL: [Self; 5] = [Self::Vec, Self::Mat, Self::Left, Self::Right, Self::Acc];

    pub fn name(self) -> &'static str {
        ["vec", "mat", "left", "right", "acc"][self as usize]
    }

    pub fn core(self) -> Core {
        if self == Self::Vec { Core::Vector } else { Core::Cube }
    }

    /// Its size in bytes.
    pub fn capacity(self, generation: Generation) -> u64 {
        let kibibytes = match generation {
            Generation::A3 => [192, 512, 64, 64, 128],
            Generation::A5 => [248, 512, 64, 64, 256],
        };
        kibibytes[self as usize] << 10
    }

    pub fn alignment(self) -> u64 {
        if matches!(self, Self::Vec | Self::Mat) { 32 } else { 512 }
    }

    /// The bytes that something at `address` takes, or why it cannot lie there.
    pub fn range(self, generation: Generation, address: i64, bytes: u64) -> Result<Range<u64>, String> {
        let (name, capacity, alignment) = (self.name(), self.capacity(generation), self.alignment());
        match u64::try_from(address).map(|start| start..start.saturating_add(bytes)) {
            Ok(range) if range.start % alignment != 0 => {
                Err(format!("the address {address} in `{name}` is not a multiple of {alignment}"))
            }
            Ok(range) if range.end <= capacity => Ok(range),
            _ => Err(format!(
                "{bytes} bytes at the address {address} do not fit in `{name}`, which has {capacity} on {}",
                generation.name()
            )),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Order {
    RowMajor,
    ColumnMajor,
}

/// The type of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Tile {
    pub space: Space,
    pub element: Scalar,
    /// Rows and columns.
    pub shape: [u64; 2],
    /// The valid region, with `None` for an extent that is set at run time.
    pub valid: [Option<u64>; 2],
    pub order: Order,
    pub box_order: Option<Order>,
    pub fractal: u64,
    pub pad: u64,
    pub compact: u64,
}

impl Tile {
    pub fn bytes(&self) -> u64 {
        self.shape[0].saturating_mul(self.shape[1]).saturating_mul(self.element.size())
    }

    /// The most that its valid region can be.
    pub fn reach(&self) -> [u64; 2] {
        [0, 1].map(|axis| self.valid[axis].unwrap_or(self.shape[axis]))
    }

    /// The shape of the entry that it is all of, on the cube core, or a vector core's half of.
    pub fn whole(&self, split: Split) -> [u64; 2] {
        let mut shape = self.shape;
        if let (Space::Vec, Some(axis)) = (self.space, split.axis()) {
            shape[axis] = shape[axis].saturating_mul(2);
        }
        shape
    }
}

/// How the two vector cores share an entry of a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Split {
    Whole,
    Rows,
    Columns,
    OddRows,
    OddColumns,
}

impl Split {
    /// In the order of their numbers in a file.
    pub const ALL: [Self; 5] = [Self::Whole, Self::Rows, Self::Columns, Self::OddRows, Self::OddColumns];

    /// The axis that is halved.
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Rows | Self::OddRows => Some(0),
            Self::Columns | Self::OddColumns => Some(1),
        }
    }

    /// Whether it halves the valid region and not the shape. The first vector core gets the larger half.
    pub fn is_odd(self) -> bool {
        matches!(self, Self::OddRows | Self::OddColumns)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Direction {
    ToVector,
    ToCube,
}

impl Direction {
    /// Those that a `dir_mask` enables.
    pub fn of_mask(mask: u8) -> impl Iterator<Item = Self> {
        [Self::ToVector, Self::ToCube].into_iter().filter(move |direction| direction.is_in(mask))
    }

    pub fn is_in(self, mask: u8) -> bool {
        mask >> self as u8 & 1 != 0
    }

    pub fn name(self) -> &'static str {
        if self == Self::ToVector { "cube to vector" } else { "vector to cube" }
    }

    /// The memory of the producer's tile.
    pub fn source(self) -> Space {
        if self == Self::ToVector { Space::Acc } else { Space::Vec }
    }

    /// The memory of the consumer's ring.
    pub fn ring(self) -> Space {
        if self == Self::ToVector { Space::Vec } else { Space::Mat }
    }
}

/// One end of a pipe.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Pipe {
    /// What messages call each direction.
    pub names: [String; 2],
    pub mask: u8,
    pub slot_size: u64,
    pub slots: u64,
    /// Slots in the consumer's memory.
    pub local_slots: u64,
    /// It is the same at both ends, and differs between the pipes of a kernel.
    pub flag_base: u64,
    pub nosplit: bool,
}

impl Pipe {
    /// How many released slots go back to the producer at a time.
    pub fn batch(&self) -> u64 {
        if self.slots <= 2 { self.slots } else { self.slots / 2 }
    }

    /// Whether the second vector core has no part in it.
    pub fn leaves_one_out(&self, generation: Generation) -> bool {
        self.nosplit && generation == Generation::A5
    }
}
