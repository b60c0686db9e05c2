//! Packed instructions, which do one operation on both halves of their operands, and the FMA of mixed precision.

use super::decoder::{Decoded, Decoder, Span, Uniform, unknown};
use super::dpp::Dpp;
use super::source::{Part, Place, Source};
use super::step::{Rest, Step, Target};
use crate::alu::{self, Operation, Type};
use crate::assembly::{Kind, Operand};
use crate::machine::Action;
use crate::machine::waits::{Access, Registers};
use choir_driver_core::float::{F16, F32};

/// The modifiers that describe one half of the result. Each has a bit for each source.
struct Side {
    is_high: bool,
    takes_high: [bool; 4],
    negates: [bool; 4],
}

/// One half of a source: a part of a word for 16-bit types, and one of two words for the others.
fn source(decoder: &mut Decoder<'_>, operand: Operand<'_>, ty: Type, is_high: bool) -> Decoded<Source> {
    if ty.bits() == 16 {
        return Source::new(decoder, operand, ty, if is_high { Part::half(true) } else { Part::WHOLE });
    }
    let word = usize::from(is_high);
    let place = match (Span::of_vectors(operand.kind), operand.kind) {
        (Some(span), _) => {
            decoder.uses.push((Registers::vectors(span.first + word, 1), Access::Read));
            Place::Vector(span.expect(2)? + word)
        }
        // Such a constant is one word, in the low half.
        (None, Kind::Real(_) | Kind::Literal(_)) if is_high => Place::Uniform(Uniform::Constant(0)),
        (None, Kind::Real(_) | Kind::Literal(_)) => Place::Uniform(decoder.as_uniform(operand.kind, ty)?),
        (None, kind) => Place::Uniform(match decoder.as_uniform(kind, Type::Unsigned(64))? {
            Uniform::Register { first, .. } => Uniform::Register { first: first + word, is_wide: false },
            Uniform::Constant(value) => Uniform::Constant(value >> (32 * word)),
        }),
    };
    Ok(Source::plain(place, ty))
}

fn step(
    decoder: &mut Decoder<'_>,
    operation: Operation,
    first: usize,
    operands: &[Operand<'_>],
    side: &Side,
) -> Decoded<Step> {
    let target = match operation.result.map(Type::bits) {
        Some(16) => Target::Vector { first, part: Part::half(side.is_high), rest: Rest::Kept },
        _ => Target::Vector { first: first + usize::from(side.is_high), part: Part::WHOLE, rest: Rest::Kept },
    };
    let mut sources = Vec::new();
    for (slot, ty) in operation.sources.into_iter().flatten().enumerate() {
        let mut source = source(decoder, *operands.get(slot).ok_or_else(unknown)?, ty, side.takes_high[slot])?;
        source.flipped = u32::from(side.negates[slot]) << (ty.bits() - 1);
        sources.push(source);
    }
    Ok(Step::new(operation, sources, target))
}

pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let clamp = decoder.flag("clamp");
    let low =
        Side { is_high: false, takes_high: decoder.bits("op_sel", false), negates: decoder.bits("neg_lo", false) };
    let mut high =
        Side { is_high: true, takes_high: decoder.bits("op_sel_hi", true), negates: decoder.bits("neg_hi", false) };
    let destination = decoder.operand()?;
    let span = Span::of_vectors(destination.kind).ok_or_else(unknown)?;
    decoder.uses.push((Registers::vectors(span.first, span.count), Access::Write));
    let mut operands = (0..decoder.operands_left()).map(|_| decoder.operand()).collect::<Decoded<Vec<_>>>()?;
    // An operation that accumulates reads this too.
    operands.push(destination);
    // A move takes each half of its result from a source of its own.
    let skipped = usize::from(name == "mov_b32");
    if name == "mov_b32" {
        high.takes_high[0] = low.takes_high[1];
    }
    let mut half = |operands: &[Operand<'_>], side: &Side| {
        let mut step = step(decoder, alu::find(name, clamp).ok_or_else(unknown)?, span.first, operands, side)?;
        step.clamps = clamp;
        Decoded::Ok(step)
    };
    Ok(half(&operands, &low)?.beside(half(&operands[skipped..], &high)?))
}

/// `op_sel_hi` says which sources are f16, and `op_sel` in which half.
pub fn mixed(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let part = match name {
        "fma_mix_f32" => Part::WHOLE,
        "fma_mixlo_f16" => Part::half(false),
        "fma_mixhi_f16" => Part::half(true),
        _ => return Err(unknown()),
    };
    let first = decoder.vector_span()?.expect(1)?;
    decoder.uses.push((part.registers(first, Type::Float(F32)), Access::Write));
    let is_high = decoder.bits("op_sel", false);
    let is_half = decoder.bits("op_sel_hi", false);
    let mut sources = Vec::new();
    for slot in 0..3 {
        let operand = decoder.operand()?;
        sources.push(if is_half[slot] {
            let half = Source::new(decoder, operand, Type::Float(F16), Part::half(is_high[slot]))?;
            Source { ty: Type::Float(F32), is_widened: true, ..half }
        } else {
            Source::new(decoder, operand, Type::Float(F32), Part::WHOLE)?
        });
    }
    sources[0].dpp = Dpp::take(decoder)?;
    let mut step =
        Step::new(alu::mixed_fma(part != Part::WHOLE), sources, Target::Vector { first, part, rest: Rest::Kept });
    step.clamps = decoder.flag("clamp");
    Ok(step.alone())
}
