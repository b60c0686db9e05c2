//! A source of a vector operation, and all that happens to it on the way in.

use super::decoder::{Decoded, Decoder, Span, Uniform};
use super::dpp::Dpp;
use crate::alu::{Float, Half, Type};
use crate::assembly::Operand;
use crate::machine::Wave;
use crate::machine::registers::{M0, POISON, Row, spread};
use crate::machine::waits::{Access, Registers};
use choir_driver_core::float::{F32, Format};

/// The bits of MODE that let denormals in and out, for f32 and for the other formats.
pub const ALL_DENORMALS: u32 = 0xF0;

#[derive(Clone, Copy)]
pub enum Place {
    Vector(usize),
    Uniform(Uniform),
}

/// Some of a word's bits.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub shift: u32,
    pub bits: u32,
}

impl Part {
    pub const WHOLE: Self = Self { shift: 0, bits: 32 };

    pub fn half(is_high: bool) -> Self {
        Self { shift: if is_high { 16 } else { 0 }, bits: 16 }
    }

    /// From SDWA's name for it.
    pub fn named(name: &str) -> Decoded<Self> {
        match name.split_once('_').map(|(unit, index)| (unit, index.parse::<u32>())) {
            None => Ok(Self::WHOLE),
            Some(("BYTE", Ok(index))) => Ok(Self { shift: 8 * index, bits: 8 }),
            Some(("WORD", Ok(index))) => Ok(Self::half(index == 1)),
            Some(_) => Err(format!("the emulator does not know `{name}`")),
        }
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits) << self.shift
    }

    /// The registers that hold this part of a value of some type.
    pub fn registers(self, first: usize, ty: Type) -> Registers {
        match ty.bits().min(self.bits) {
            _ if ty.is_wide() => Registers::vectors(first, 2),
            32 => Registers::vectors(first, 1),
            _ => Registers::half(first, self.shift >= 16),
        }
    }
}

pub struct Source {
    pub place: Place,
    pub ty: Type,
    pub part: Part,
    /// For a pair of 16-bit values: the halves that they come from, unless those are their own.
    pub halves: Option<[Part; 2]>,
    pub is_sign_extended: bool,
    /// The part is an f16, and the operation takes an f32.
    pub is_widened: bool,
    /// Sign bits of the top word: these are cleared, and then those flipped.
    pub cleared: u32,
    pub flipped: u32,
    pub dpp: Option<Box<Dpp>>,
}

/// Whether the mode flushes denormals of a format, in sources or else in results.
pub fn flushes(mode: u32, format: Format, in_sources: bool) -> bool {
    let bit = if format == F32 { 4 } else { 6 } + u32::from(!in_sources);
    mode >> bit & 1 == 0
}

/// Flushes the values in a low and a high row.
pub fn flush(format: Format, low: &mut Row, high: &mut Row) {
    for (low, high) in low.iter_mut().zip(high) {
        let flushed = format.flush(u64::from(*low) | u64::from(*high) << 32);
        *low = flushed as u32;
        *high = (flushed >> 32) as u32;
    }
}

/// How many registers `s_set_gpr_idx_on` adds to an operand. The destination is the fourth.
pub fn index(wave: &Wave, operand: usize) -> usize {
    let m0 = wave.scalars[M0] as usize;
    if wave.is_indexing && m0 >> (12 + operand) & 1 == 1 { m0 & 0xFF } else { 0 }
}

impl Source {
    pub fn plain(place: Place, ty: Type) -> Self {
        Self {
            place,
            ty,
            part: Part::WHOLE,
            halves: None,
            is_sign_extended: false,
            is_widened: false,
            cleared: 0,
            flipped: 0,
            dpp: None,
        }
    }

    /// A constant is read as a `ty`, and so is a register's `part`.
    pub fn new(decoder: &mut Decoder<'_>, operand: Operand<'_>, ty: Type, part: Part) -> Decoded<Self> {
        let part = if operand.is_high { Part::half(true) } else { part };
        let place = match Span::of_vectors(operand.kind) {
            Some(span) => {
                let first = span.expect(if ty.is_wide() { 2 } else { 1 })?;
                decoder.uses.push((part.registers(first, ty), Access::Read));
                Place::Vector(first)
            }
            None => Place::Uniform(
                decoder.as_uniform(operand.kind, if ty == Type::Flag { decoder.mask_type() } else { ty })?,
            ),
        };
        let sign = 1 << ((ty.bits() - 1) % 32);
        Ok(Self {
            part,
            is_sign_extended: operand.is_sign_extended,
            cleared: if operand.is_absolute { sign } else { 0 },
            flipped: if operand.is_negated { sign } else { 0 },
            ..Self::plain(place, ty)
        })
    }

    /// The register that an operation can read in place, if the source needs no change.
    pub fn in_place(&self) -> Option<usize> {
        let is_whole = self.part == Part::WHOLE && self.halves.is_none();
        let is_unchanged = is_whole && self.cleared | self.flipped == 0 && self.dpp.is_none();
        match self.place {
            Place::Vector(first) if is_unchanged => Some(first),
            _ => None,
        }
    }

    /// Puts the source in the wave's room for it, and gives the lanes of `exec` that the instruction still writes.
    pub fn stage(&self, wave: &mut Wave, slot: usize, exec: u64) -> u64 {
        let words = if self.ty.is_wide() { 2 } else { 1 };
        match self.place {
            Place::Uniform(value) if self.ty == Type::Flag => {
                let mask = value.get(wave);
                spread(&mut wave.staged[slot][0], mask);
            }
            Place::Uniform(value) => {
                let value = value.get(wave);
                (0..words).for_each(|word| wave.staged[slot][word][..wave.size].fill((value >> (32 * word)) as u32));
            }
            Place::Vector(first) => {
                let first = first + index(wave, slot);
                for word in 0..words {
                    wave.staged[slot][word] = *wave.vectors.get(first + word).unwrap_or(&[POISON; 64]);
                }
            }
        }
        let rows = &mut wave.staged[slot][..words];
        let mut written = exec;
        if let Some(dpp) = &self.dpp {
            rows.iter_mut().for_each(|row| written = dpp.permute(row, exec));
        }
        let top = &mut rows[words - 1];
        if self.part != Part::WHOLE {
            let above = 32 - self.part.bits - self.part.shift;
            let below = 32 - self.part.bits;
            if self.is_sign_extended {
                top.iter_mut().for_each(|word| *word = ((*word << above).cast_signed() >> below).cast_unsigned());
            } else {
                top.iter_mut().for_each(|word| *word = *word << above >> below);
            }
        }
        if let Some([low, high]) = self.halves {
            top.iter_mut().for_each(|word| *word = *word >> low.shift & 0xFFFF | *word >> high.shift << 16);
        }
        if self.cleared | self.flipped != 0 {
            top.iter_mut().for_each(|word| *word = *word & !self.cleared ^ self.flipped);
        }
        if self.is_widened {
            top[..wave.size].iter_mut().for_each(|word| *word = (Half(*word as u16).wide() as f32).to_bits());
        }
        written
    }

    /// The source's low word, for an instruction that is no [`super::step::Step`].
    pub fn row(&self, wave: &mut Wave) -> Row {
        self.stage(wave, 0, 0);
        wave.staged[0][0]
    }
}
