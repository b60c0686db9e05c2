//! MFMA and WMMA, with the layouts of AMD's matrix instruction calculator. They run on all lanes whatever EXEC is,
//! unless it is empty. A sum is taken in f64, and rounded once.

use super::decoder::{Decoded, Decoder, Span, Uniform, fallible, unknown};
use crate::alu::{Brain, Float, Half, Lane, Type};
use crate::chip::Family;
use crate::machine::waits::{Access, Registers};
use crate::machine::{Action, Wave};
use choir_driver_core::failure::{Result, violation};
use choir_driver_core::float::{BF16, F16, F32, F64};

/// Where an element is: its lane, and its index among that lane's elements.
#[derive(Clone, Copy)]
struct Slot {
    lane: usize,
    index: usize,
}

/// Each block is a product of `size × depth` and `depth × size` elements.
#[derive(Clone, Copy)]
struct Shape {
    family: Family,
    size: usize,
    depth: usize,
    blocks: usize,
    input: Type,
    output: Type,
    /// On gfx11 a 16-bit sum has a register to itself, and this says in which half.
    is_high: bool,
}

impl Shape {
    /// Of element `k` in a row of A, or in a column of B.
    fn input_slot(self, block: usize, line: usize, k: usize) -> Slot {
        match self.family {
            Family::Rdna3 => Slot { lane: line, index: k },
            Family::Rdna4 if self.input.bits() == 16 => Slot { lane: k / 4 % 2 * 16 + line, index: k / 8 * 4 + k % 4 },
            _ => {
                let run = self.inputs_in_lane();
                Slot { lane: (k / run * self.blocks + block) * self.size + line, index: k % run }
            }
        }
    }

    fn inputs_in_lane(self) -> usize {
        match self.family {
            Family::Rdna3 => self.depth,
            Family::Rdna4 => self.depth / 2,
            _ => self.depth * self.size * self.blocks / 64,
        }
    }

    fn output_slot(self, block: usize, row: usize, column: usize) -> Slot {
        match self.family {
            Family::Rdna3 => {
                let index = if self.output.bits() == 16 { row / 2 * 2 + usize::from(self.is_high) } else { row / 2 };
                Slot { lane: row % 2 * 16 + column, index }
            }
            Family::Rdna4 => Slot { lane: row / 8 * 16 + column, index: row % 8 },
            _ if self.output.is_wide() => Slot { lane: row % 4 * 16 + block * 4 + column, index: row / 4 },
            _ => {
                // A lane has runs of four rows. The runs of all blocks are dealt to the groups of lanes in turn.
                let run = (block * self.size + row) / 4;
                let groups = 64 / self.size;
                Slot { lane: run % groups * self.size + column, index: run / groups * 4 + row % 4 }
            }
        }
    }
}

/// The registers of a matrix.
#[derive(Clone, Copy)]
struct Tile {
    first: usize,
    ty: Type,
    /// Whether the elements with even indices are negated, and those with odd ones.
    negates: [bool; 2],
    flushes: bool,
}

fn value(ty: Type, word: u64) -> f64 {
    match ty {
        Type::Float(F16) => Half::from_word(word).wide(),
        Type::Float(format) => format.value(word),
        Type::Signed(bits) => ((word << (64 - bits)).cast_signed() >> (64 - bits)) as f64,
        _ => (word << (64 - ty.bits()) >> (64 - ty.bits())) as f64,
    }
}

impl Tile {
    fn get(self, wave: &Wave, Slot { lane, index }: Slot) -> f64 {
        let start = index * self.ty.bits() as usize;
        let word = |offset: usize| u64::from(wave.vectors[self.first + start / 32 + offset][lane]);
        let word = if self.ty.is_wide() { word(0) | word(1) << 32 } else { word(0) >> (start % 32) };
        let value = match self.ty {
            Type::Float(format) if self.flushes => value(self.ty, format.flush(word)),
            _ => value(self.ty, word),
        };
        if self.negates[index % 2] { -value } else { value }
    }

    fn set(self, wave: &mut Wave, Slot { lane, index }: Slot, value: f64, clamps: bool) {
        let start = index * self.ty.bits() as usize;
        let row = self.first + start / 32;
        let word = match self.ty {
            Type::Float(F16) => Half::nearest(value).word(),
            Type::Float(BF16) => Brain::nearest(value).word(),
            Type::Float(F32) => (value as f32).word(),
            Type::Float(_) => value.word(),
            _ if clamps => (value as i32).word(),
            _ => (value as i64).word(),
        };
        let mask = (u64::MAX >> (64 - self.ty.bits()) << (start % 32)) as u32;
        wave.vectors[row][lane] = wave.vectors[row][lane] & !mask | (word as u32) << (start % 32);
        if self.ty.is_wide() {
            wave.vectors[row + 1][lane] = (word >> 32) as u32;
        }
    }
}

enum Addend {
    Tile(Tile),
    Uniform(Uniform),
}

struct Product {
    shape: Shape,
    a: Tile,
    b: Tile,
    c: Addend,
    d: Tile,
    takes_magnitude_of_c: bool,
    negates_c: bool,
    clamps: bool,
    /// The blocks of each group of this many all use the A of one of them.
    group: usize,
    broadcast: usize,
}

impl Product {
    /// gfx11 wants A and B twice, once in each half of the wave.
    fn check_copies(&self, wave: &Wave) -> Result {
        let words = self.shape.depth * self.shape.input.bits() as usize / 32;
        let mut rows = [self.a, self.b].into_iter().flat_map(|tile| &wave.vectors[tile.first..][..words]);
        if self.shape.family == Family::Rdna3 && rows.any(|row| row[..16] != row[16..32]) {
            return Err(violation!(LAUNCH_FAILED, "lanes 16 to 31 do not repeat the A and B of lanes 0 to 15"));
        }
        Ok(())
    }

    fn addend(&self, wave: &Wave, slot: Slot) -> f64 {
        let addend = match self.c {
            Addend::Tile(tile) => tile.get(wave, slot),
            Addend::Uniform(uniform) => value(self.shape.output, uniform.get(wave)),
        };
        let addend = if self.takes_magnitude_of_c { addend.abs() } else { addend };
        if self.negates_c { -addend } else { addend }
    }

    fn run(&self, wave: &mut Wave) {
        let shape @ Shape { size, depth, blocks, .. } = self.shape;
        let slots = || {
            (0..blocks).flat_map(move |block| {
                (0..size).flat_map(move |row| (0..size).map(move |column| shape.output_slot(block, row, column)))
            })
        };
        let mut sums = Vec::with_capacity(blocks * size * size);
        slots().for_each(|slot| sums.push(self.addend(wave, slot)));
        let mut row_of_b = vec![0.0; size];
        for (block, sums) in sums.chunks_mut(size * size).enumerate() {
            let block_of_a = block - block % self.group + self.broadcast;
            for k in 0..depth {
                (0..size).for_each(|column| row_of_b[column] = self.b.get(wave, shape.input_slot(block, column, k)));
                for (row, sums) in sums.chunks_mut(size).enumerate() {
                    let a = self.a.get(wave, shape.input_slot(block_of_a, row, k));
                    if shape.input.is_wide() {
                        sums.iter_mut().zip(&row_of_b).for_each(|(sum, b)| *sum = a.mul_add(*b, *sum));
                    } else {
                        sums.iter_mut().zip(&row_of_b).for_each(|(sum, b)| *sum += a * b);
                    }
                }
            }
        }
        slots().enumerate().for_each(|(index, slot)| self.d.set(wave, slot, sums[index], self.clamps));
    }
}

fn type_named(name: &str) -> Option<Type> {
    Some(match name {
        "f16" => Type::Float(F16),
        "bf16" | "bf16_1k" => Type::Float(BF16),
        "f32" => Type::Float(F32),
        "f64" => Type::Float(F64),
        "i32" => Type::Signed(32),
        "i8" | "iu8" => Type::Signed(8),
        "iu4" => Type::Signed(4),
        _ => return None,
    })
}

/// From a name such as `mfma_f32_16x16x4_4b_f16` or `mfma_f32_16x16x4f16`. Not all say how many blocks there are, but
/// the registers of the result do.
fn shape(name: &str, family: Family, result_words: usize, is_high: bool) -> Option<Shape> {
    let (output, rest) = name.split_once('_')?.1.split_once('_')?;
    let (sizes, input) = rest.split_at(rest.find(['_', 'f', 'b', 'i'])?);
    let input = input.trim_start_matches('_');
    let input = input.split_once("b_").map_or(input, |(_, input)| input);
    let size: usize = sizes.split_once('x')?.0.parse().ok()?;
    let depth = sizes.rsplit_once('x')?.1.parse().ok()?;
    let output = type_named(output)?;
    let blocks = if family.is_cdna() { result_words * 32 * 64 / (size * size * output.bits() as usize) } else { 1 };
    Some(Shape { family, size, depth, blocks, input: type_named(input)?, output, is_high })
}

pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let family = decoder.site.family;
    let result = decoder.vector_span()?;
    decoder.uses.push((Registers::vectors(result.first, result.count), Access::Write));
    let is_high = family == Family::Rdna3 && decoder.bits("op_sel", false)[2];
    let shape = shape(name, family, result.count, is_high).ok_or_else(unknown)?;
    let low = decoder.bits("neg_lo", false);
    let high = decoder.bits("neg_hi", false);
    let mut factor = |slot: usize| {
        let first = decoder.vectors(shape.inputs_in_lane() * shape.input.bits() as usize / 32, Access::Read)?;
        // For the kinds `iu8` and `iu4`, `neg_lo` says that a source is signed.
        let (ty, negates) = match shape.input {
            Type::Signed(bits) if name.contains("_iu") && !low[slot] => (Type::Unsigned(bits), [false; 2]),
            Type::Signed(_) => (shape.input, [false; 2]),
            _ => (shape.input, [low[slot], high[slot]]),
        };
        Decoded::Ok(Tile { first, ty, negates, flushes: family == Family::Cdna2 && ty.bits() == 16 })
    };
    let a = factor(0)?;
    let b = factor(1)?;
    let d = Tile { first: result.first, ty: shape.output, negates: [false; 2], flushes: false };
    let addend = decoder.operand()?.kind;
    let c = match Span::of_vectors(addend) {
        Some(span) => {
            decoder.uses.push((Registers::vectors(span.first, span.count), Access::Read));
            Addend::Tile(Tile { first: span.expect(result.count)?, ..d })
        }
        None => Addend::Uniform(decoder.as_uniform(addend, shape.output)?),
    };
    let group = 1 << decoder.number("cbsz")?.unwrap_or(0);
    let broadcast = decoder.number("abid")?.unwrap_or(0) as usize;
    if group > shape.blocks || broadcast >= group {
        return Err("`cbsz` and `abid` name a block that the instruction does not have".into());
    }
    let clamps = decoder.flag("clamp");
    let product =
        Product { shape, a, b, c, d, takes_magnitude_of_c: high[2], negates_c: low[2], clamps, group, broadcast };
    Ok(fallible(
        move |wave, _| if wave.exec() == 0 { Ok(()) } else { product.check_copies(wave).map(|()| product.run(wave)) },
    ))
}
