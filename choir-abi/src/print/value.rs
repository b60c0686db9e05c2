//! The values in a record.

/// The low byte of a value's first word. The rest of that word is a count, whose meaning is given here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    /// Bytes of text, which follow.
    RustFormat,
    CFormat,
    Text,
    /// The width in bits. One word follows, or two for 128, low first.
    Unsigned,
    Signed,
    /// The value's bits.
    F32,
    Bool,
    Char,
    /// Nothing; one word follows.
    F64,
    Pointer,
    /// Elements, which follow.
    List,
    /// Fields, which follow a name. The name is empty for a plain tuple.
    Tuple,
    /// Fields, which follow the name, each after its own name.
    Struct,
}

impl Tag {
    const ALL: [Self; 13] = {
        use Tag::*;
        [RustFormat, CFormat, Text, Unsigned, Signed, F32, Bool, Char, F64, Pointer, List, Tuple, Struct]
    };

    #[inline]
    pub const fn with(self, count: usize) -> u64 {
        (count as u64) << 8 | self as u64
    }
}

/// Packs text into words, padded with zeros.
#[inline]
pub fn text_words(text: &[u8]) -> impl Iterator<Item = u64> {
    text.chunks(8).map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

pub(super) enum Value {
    Integer { bits: u128, width: u32, signed: bool },
    F32(f32),
    F64(f64),
    Bool(bool),
    Char(char),
    Pointer(u64),
    Text(String),
    List(Vec<Value>),
    Tuple(String, Vec<Value>),
    Struct(String, Vec<(String, Value)>),
}

/// The words that are left of a record.
pub(super) struct Reader<'a>(pub &'a [u64]);

/// Keeps a damaged record from overflowing the stack.
const DEEPEST: u32 = 64;

impl Reader<'_> {
    fn word(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    pub fn tag(&mut self) -> Option<(Tag, usize)> {
        let word = self.word()?;
        Some((*Tag::ALL.get(word as usize & 0xff)?, (word >> 8) as usize))
    }

    pub fn text(&mut self, length: usize) -> Option<String> {
        let words = self.0.split_off(..length.div_ceil(8))?;
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take(length).collect();
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn name(&mut self) -> Option<String> {
        let (Tag::Text, length) = self.tag()? else { return None };
        self.text(length)
    }

    pub fn value(&mut self) -> Option<Value> {
        self.nested(DEEPEST)
    }

    fn nested(&mut self, depth: u32) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        let (tag, count) = self.tag()?;
        Some(match tag {
            Tag::Unsigned | Tag::Signed if (8..=128).contains(&count) => {
                let (low, high) = (self.word()?, if count > 64 { self.word()? } else { 0 });
                let bits = (u128::from(high) << 64 | u128::from(low)) & u128::MAX >> (128 - count);
                Value::Integer { bits, width: count as u32, signed: tag == Tag::Signed }
            }
            Tag::F32 => Value::F32(f32::from_bits(count as u32)),
            Tag::F64 => Value::F64(f64::from_bits(self.word()?)),
            Tag::Bool => Value::Bool(count != 0),
            Tag::Char => Value::Char(char::from_u32(count as u32)?),
            Tag::Pointer => Value::Pointer(self.word()?),
            Tag::Text => Value::Text(self.text(count)?),
            Tag::List => Value::List((0..count).map(|_| self.nested(depth)).collect::<Option<_>>()?),
            Tag::Tuple => Value::Tuple(self.name()?, (0..count).map(|_| self.nested(depth)).collect::<Option<_>>()?),
            Tag::Struct => {
                let name = self.name()?;
                Value::Struct(
                    name,
                    (0..count).map(|_| Some((self.name()?, self.nested(depth)?))).collect::<Option<_>>()?,
                )
            }
            Tag::Unsigned | Tag::Signed | Tag::RustFormat | Tag::CFormat => return None,
        })
    }
}
