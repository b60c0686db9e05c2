//! What one lane loads or stores, and how that lies in registers.

use super::decoder::{Decoded, Decoder, unknown};
use crate::machine::registers::Row;
use crate::machine::waits::{Access, Registers};

#[derive(Clone, Copy)]
pub struct Element {
    pub bytes: usize,
    pub is_signed: bool,
    /// For the `d16` forms: whether it is in the high half of its register.
    half: Option<bool>,
}

impl Element {
    /// From the end of a mnemonic, such as `dwordx2`, `d16_hi_u8` or `sbyte_d16`.
    pub fn named(name: &str) -> Decoded<Self> {
        let mut element = Self { bytes: 0, is_signed: false, half: None };
        for word in name.split('_') {
            element.is_signed |= matches!(word, "sbyte" | "i8" | "sshort" | "i16");
            match word {
                "d16" => element.half = Some(false),
                "hi" => element.half = Some(true),
                "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => element.bytes = 1,
                "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => element.bytes = 2,
                "dword" | "b32" => element.bytes = 4,
                "dwordx2" | "b64" => element.bytes = 8,
                "dwordx3" | "b96" => element.bytes = 12,
                "dwordx4" | "b128" => element.bytes = 16,
                "dwordx8" | "b256" => element.bytes = 32,
                "dwordx16" | "b512" => element.bytes = 64,
                _ => return Err(unknown()),
            }
        }
        Ok(element)
    }

    pub fn words(self) -> usize {
        self.bytes.div_ceil(4)
    }

    /// A byte or a half, as a word.
    pub fn extend(self, bytes: &[u8]) -> u32 {
        match (bytes, self.is_signed) {
            (&[byte], true) => byte.cast_signed() as u32,
            (&[byte], false) => byte.into(),
            (&[low, high], true) => i16::from_le_bytes([low, high]) as u32,
            (&[low, high], false) => u16::from_le_bytes([low, high]).into(),
            _ => 0,
        }
    }
}

/// An element in vector registers.
#[derive(Clone, Copy)]
pub struct Data {
    pub element: Element,
    pub first: usize,
    /// The bits of the register that a `d16` load leaves alone.
    kept: u32,
}

impl Data {
    pub fn new(element: Element, first: usize) -> Self {
        Self { element, first, kept: 0 }
    }

    /// Takes the registers that a store reads.
    pub fn stored(decoder: &mut Decoder<'_>, element: Element) -> Decoded<Self> {
        let first = decoder.vector_span()?.expect(element.words())?;
        let registers = match element.bytes {
            ..4 => Registers::half(first, element.half == Some(true)),
            _ => Registers::vectors(first, element.words()),
        };
        decoder.uses.push((registers, Access::Read));
        Ok(Self::new(element, first))
    }

    /// Takes the registers that a load fills.
    pub fn loaded(decoder: &mut Decoder<'_>, element: Element, access: Access) -> Decoded<Self> {
        let first = decoder.vector_span()?.expect(element.words())?;
        let kept = match element.half {
            // With ECC on its registers, CDNA writes whole words.
            Some(_) if decoder.site.family.is_cdna() => 0,
            Some(true) => 0xFFFF,
            Some(false) => 0xFFFF_0000,
            None => 0,
        };
        let data = Self { element, first, kept };
        decoder.uses.push((data.filled(), access));
        Ok(data)
    }

    pub fn filled(self) -> Registers {
        match self.kept {
            0 => Registers::vectors(self.first, self.element.words()),
            _ => Registers::half(self.first, self.element.half == Some(true)),
        }
    }

    /// Puts what a lane has loaded in its registers. Words past the end of `bytes` become zero.
    #[inline(always)]
    pub fn set(self, vectors: &mut [Row], lane: usize, bytes: &[u8]) {
        if self.element.bytes >= 4 {
            let mut words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
            vectors[self.first..][..self.element.bytes / 4]
                .iter_mut()
                .for_each(|row| row[lane] = words.next().unwrap_or(0));
            return;
        }
        let value = self.element.extend(bytes);
        let register = &mut vectors[self.first][lane];
        *register = *register & self.kept
            | match self.element.half {
                None => value,
                Some(false) => value & 0xFFFF,
                Some(true) => value << 16,
            };
    }

    /// Fills `bytes` with what a lane stores.
    #[inline(always)]
    pub fn get(self, vectors: &[Row], lane: usize, bytes: &mut [u8]) {
        if self.element.bytes >= 4 {
            let words = bytes.as_chunks_mut().0.iter_mut();
            words.zip(&vectors[self.first..]).for_each(|(word, row)| *word = row[lane].to_le_bytes());
            return;
        }
        let value = vectors[self.first][lane] >> if self.element.half == Some(true) { 16 } else { 0 };
        bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, part)| *byte = part);
    }
}
