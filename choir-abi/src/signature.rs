//! A kernel's parameters, and the machine-level arguments that carry them.

/// The most parameters that a kernel may have, with each field of a struct of buffers as one.
pub const MAX_PARAMS: usize = 32;
/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 32;
/// The most elements that a tensor may span. No memory is as large, and sums of its strides cannot overflow.
pub const MAX_REACH: u64 = 1 << 56;
/// The most bytes of arguments that every driver takes.
pub const MAX_ARGUMENT_BYTES: usize = 4096;

/// How a parameter is passed. New kinds go last: the order is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum ParamKind {
    /// The value's bytes.
    Value,
    /// `&[T]`: address, length.
    Slice,
    /// `&T`: address. The view has exactly one element.
    Ref,
    /// `Out<T>`: address, length.
    Out,
    /// `Out<T, Rows>`: address, rows, columns.
    OutRows,
    /// `Out<T, Grid>`: address, rows, columns.
    OutGrid,
    /// `Scatter<T>`: address, length.
    Scatter,
    /// `Shared<T>`: byte offset into dynamic shared memory (a multiple of 16 and of `T`'s alignment), length.
    Shared,
    /// An MLIR memref: address, then `words` 64-bit numbers (its dynamic sizes and strides).
    MemRef { words: u8, writes: bool },
    /// `Tensor<T, N>`: address, each axis's size, and then each axis's stride in elements.
    Tensor { rank: u8 },
    /// `Out<T, Dims<N>>`: as for a tensor. No two indices give one element.
    OutDims { rank: u8 },
}

impl ParamKind {
    /// Whether the first slot is a device address.
    pub fn is_buffer(self) -> bool {
        !matches!(self, Self::Value | Self::Shared)
    }

    /// Whether the kernel may write the buffer.
    pub fn writes(self) -> bool {
        self.is_out() || matches!(self, Self::Scatter | Self::MemRef { writes: true, .. })
    }

    /// Whether it is any form of `Out`.
    pub fn is_out(self) -> bool {
        matches!(self, Self::Out | Self::OutRows | Self::OutGrid | Self::OutDims { .. })
    }

    /// The number of axes, if each has a size and a stride.
    pub fn rank(self) -> Option<usize> {
        if let Self::Tensor { rank } | Self::OutDims { rank } = self { Some(rank.into()) } else { None }
    }

    /// Along how many axes the default grid of such an output spreads.
    pub fn grid_axes(self) -> usize {
        match self {
            Self::OutGrid => 2,
            Self::OutDims { rank } => usize::from(rank).clamp(1, 3),
            _ => 1,
        }
    }

    /// How many 64-bit numbers follow the address, if there is one.
    pub fn lengths(self) -> usize {
        match self {
            Self::Value | Self::Ref => 0,
            Self::Slice | Self::Out | Self::Scatter => 1,
            Self::OutRows | Self::OutGrid | Self::Shared => 2,
            Self::MemRef { words, .. } => words.into(),
            Self::Tensor { rank } | Self::OutDims { rank } => 2 * usize::from(rank),
        }
    }

    /// How [`words`] give it. A rank is in the second byte.
    pub const fn to_word(self) -> u64 {
        match self {
            Self::Value => 0,
            Self::Slice => 1,
            Self::Ref => 2,
            Self::Out => 3,
            Self::OutRows => 4,
            Self::OutGrid => 5,
            Self::Scatter => 6,
            Self::Shared => 7,
            Self::Tensor { rank } => 8 | (rank as u64) << 8,
            Self::OutDims { rank } => 9 | (rank as u64) << 8,
            Self::MemRef { .. } => panic!("no Rust kernel takes a memref"),
        }
    }

    pub fn from_word(word: u64) -> Option<Self> {
        use ParamKind::*;
        let rank = (word >> 8) as u8;
        let all = [Value, Slice, Ref, Out, OutRows, OutGrid, Scatter, Shared, Tensor { rank }, OutDims { rank }];
        all.into_iter().find(|kind| kind.to_word() == word)
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Param {
    pub name: String,
    /// The type as the user wrote it.
    pub type_name: String,
    pub kind: ParamKind,
    /// Bytes in the value, or in one element.
    pub size: u64,
    /// Alignment of the value, or of one element.
    pub align: u64,
    /// Whether it is an `Out` whose old content the kernel never reads, and of which it writes every element whole
    /// unless it panics. What the buffer held before such a launch cannot matter.
    pub overwrites: bool,
}

/// What one machine-level argument holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Bytes,
    Address,
    Length,
}

/// One machine-level argument: a PTX `.param`, or an explicit argument of a code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The parameter that it belongs to; `None` for the address of the launch's [`crate::Fault`].
    pub param: Option<usize>,
    pub kind: SlotKind,
    /// Where it lies in the packed block that a CPU entry takes.
    pub offset: usize,
    pub size: usize,
    pub align: usize,
}

/// A kernel's machine-level arguments, in order. The last is always the address of the launch's [`crate::Fault`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots {
    pub slots: Vec<Slot>,
    /// Bytes in the packed block.
    pub size: usize,
}

impl Slots {
    /// Lays the arguments out as a C struct would be. A value of no size takes no slot.
    pub fn of(params: &[Param]) -> Self {
        let mut all = Self { slots: Vec::new(), size: 0 };
        for (index, param) in params.iter().enumerate() {
            if param.kind.is_buffer() {
                all.push(Some(index), SlotKind::Address, 8, 8);
            } else if param.kind == ParamKind::Value && param.size > 0 {
                all.push(Some(index), SlotKind::Bytes, param.size as usize, param.align as usize);
            }
            for _ in 0..param.kind.lengths() {
                all.push(Some(index), SlotKind::Length, 8, 8);
            }
        }
        all.push(None, SlotKind::Address, 8, 8);
        all
    }

    fn push(&mut self, param: Option<usize>, kind: SlotKind, size: usize, align: usize) {
        let offset = self.size.next_multiple_of(align);
        self.slots.push(Slot { param, kind, offset, size, align });
        self.size = offset + size;
    }
}

/// What each byte of an `Out`'s element is for. It tells the compiler when a kernel has written an element whole.
pub mod roles {
    /// How many of an element's bytes are described. Any others are [`DATA`].
    pub const DESCRIBED: usize = 256;
    pub const DATA: u8 = 0;
    pub const PADDING: u8 = 1;
    /// A byte, other than the first, of an enum whose fields can be reached only by reading its tag.
    pub const REST_OF_ENUM: u8 = 2;
}

/// A Rust kernel's signature as an array of numbers. Both the host and the device pass evaluate it at compile time:
/// the compiler reads the device's, and the host's must equal it.
///
/// After the parameters comes one hash of which types they all have. Prebuilt files of version 1 lack it.
pub mod words {
    /// Numbers before the first parameter: the fixed block size, or three zeros.
    pub const HEADER: usize = 3;
    /// Numbers for each parameter: [`super::ParamKind::to_word`], size, alignment, and a hash of the field layout.
    pub const PER_PARAM: usize = 4;
    /// In place of a kind: a parameter that is passed as several. Its size is their number.
    pub const GROUP: u64 = 255;
}
