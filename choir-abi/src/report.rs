//! How a kernel tells the host that it panicked.

use crate::print::{self, Tag};

/// The record that a launch's first panic fills in. `site` must be zero at the launch, and stays zero if all goes
/// well. The kernel claims the record with a compare-and-swap on `site`, so read it only after the launch has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Fault {
    /// One more than an index into [`crate::Kernel::sites`].
    pub site: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub reserved: u32,
    /// The values in the message, in order.
    pub values: [u64; 4],
}

impl Fault {
    /// Added to `site` by a check that the compiler had proved to pass. Only builds that test the prover keep those.
    pub const WRONGLY_PROVED: u32 = 1 << 31;

    /// `None` if the record names none of the kernel's `sites`.
    pub fn place_and_message(&self, sites: &[Site]) -> Option<(String, String)> {
        let number = self.site & !Self::WRONGLY_PROVED;
        let site = sites.get((number as usize).checked_sub(1)?)?;
        let message = if number == self.site {
            site.render(&self.values)
        } else {
            "the compiler was wrong: it had proved that this check passes".into()
        };
        Some((site.place(), message))
    }
}

/// A place in a kernel that can fail.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: Vec<Piece>,
}

/// A [`Site`] that the optimiser has left in some code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct RemainingCheck {
    /// One more than an index into [`crate::Kernel::sites`].
    pub site: u32,
    /// Whether it is only in the copy of a loop that runs if the test in front of the loop fails.
    pub is_slow_only: bool,
}

/// Part of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Piece {
    Text(String),
    /// The next recorded value, and the field of a format string that shows it, such as `{:#x}`.
    Value(ValueKind, String),
    /// What is wrong with a range of a slice. The next three values are its start, its end and the slice's length.
    BadRange,
    /// An array of `usize`, such as a shape, in the next one or two values.
    Sizes(PackedSizes),
    /// It shows nothing, and says that only a checked kernel can fail here.
    Finding,
}

/// How an array of so many sizes is recorded. Each half of it fills one value, so that a message has room for two shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct PackedSizes(pub u8);

impl PackedSizes {
    pub fn values(self) -> usize {
        usize::from(self.0).min(2)
    }

    fn in_each_value(self) -> usize {
        usize::from(self.0).div_ceil(2).max(1)
    }

    fn bits(self) -> usize {
        (64 / self.in_each_value()).max(1)
    }

    /// It stands for all that are greater too.
    pub fn greatest(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Which value holds the size at `index`, and from which bit on.
    pub fn place(self, index: usize) -> (usize, u32) {
        (index / self.in_each_value(), (index % self.in_each_value() * self.bits()) as u32)
    }

    fn show(self, values: &[u64]) -> String {
        let size = |index: usize| {
            let (value, shift) = self.place(index);
            match values[value].unbounded_shr(shift) & self.greatest() {
                size if size == self.greatest() && self.bits() < 64 => format!("{size} or more"),
                size => size.to_string(),
            }
        };
        format!("[{}]", Vec::from_iter((0..self.0.into()).map(size)).join(", "))
    }
}

/// The type of a recorded value, which is extended to 64 bits with zeros. Integers have their width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum ValueKind {
    Unsigned(u8),
    Signed(u8),
    F32,
    F64,
    Bool,
    Char,
}

impl Site {
    pub fn place(&self) -> String {
        format!("{}:{}:{}", self.file, self.line, self.column)
    }

    /// The message, with the recorded `values` in their places.
    pub fn render(&self, values: &[u64]) -> String {
        let mut values = values.iter().copied();
        let mut next = || values.next().unwrap_or(0);
        let show = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Finding => String::new(),
            Piece::Value(kind, field) => print::show(field, &kind.words(next())).unwrap_or_else(|| "..".into()),
            Piece::Sizes(sizes) => sizes.show(&Vec::from_iter((0..sizes.values()).map(|_| next()))),
            Piece::BadRange => match [next(), next(), next()] {
                [start, _, len] if start > len => {
                    format!("range start index {start} out of range for slice of length {len}")
                }
                [start, end, len] if start > end && end <= len => {
                    format!("slice index starts at {start} but ends at {end}")
                }
                [_, end, len] => format!("range end index {end} out of range for slice of length {len}"),
            },
        };
        self.message.iter().map(show).collect()
    }
}

impl ValueKind {
    /// The value as a print's record holds it.
    fn words(self, bits: u64) -> [u64; 2] {
        let head = match self {
            Self::Unsigned(width) => Tag::Unsigned.with(width.into()),
            Self::Signed(width) => Tag::Signed.with(width.into()),
            Self::F32 => Tag::F32.with(bits as usize),
            Self::F64 => Tag::F64.with(0),
            Self::Bool => Tag::Bool.with(bits as usize),
            Self::Char => Tag::Char.with(bits as usize),
        };
        [head, bits]
    }
}
