//! How a kernel tells the host that it panicked.

use serde::{Deserialize, Serialize};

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

/// A place in a kernel that can fail.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: Vec<Piece>,
}

/// Part of a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    /// The next recorded value.
    Value(ValueKind),
}

/// How to show a recorded value, which is extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValueKind {
    Unsigned,
    Signed,
    F32,
    F64,
    Bool,
    Char,
}

impl Site {
    /// The message, with the recorded `values` in their places.
    pub fn render(&self, values: &[u64]) -> String {
        let mut values = values.iter().copied();
        let show = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(kind) => kind.show(values.next().unwrap_or(0)),
        };
        self.message.iter().map(show).collect()
    }
}

impl ValueKind {
    fn show(self, bits: u64) -> String {
        match self {
            Self::Unsigned => bits.to_string(),
            Self::Signed => (bits as i64).to_string(),
            Self::F32 => f32::from_bits(bits as u32).to_string(),
            Self::F64 => f64::from_bits(bits).to_string(),
            Self::Bool => (bits != 0).to_string(),
            Self::Char => char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER).to_string(),
        }
    }
}
