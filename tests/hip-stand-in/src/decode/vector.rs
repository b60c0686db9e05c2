//! The vector unit's ordinary instructions, in all their encodings: short, long, SDWA, DPP and dual.

use super::decoder::{Decoded, Decoder, Span, Uniform, unknown};
use super::dpp::Dpp;
use super::source::{Part, Place, Source};
use super::step::{Rest, Step, Target};
use crate::alu::{self, Operation, Type};
use crate::machine::Action;
use crate::machine::registers::{DISCARDED, VCC};
use crate::machine::waits::Access;

pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    step(decoder, name).map(Step::alone)
}

/// Two instructions in one, which gfx11 and gfx12 have.
pub fn dual<'a>(decoder: &mut Decoder<'a>, second: &'a str) -> Decoded<Action> {
    let half = |decoder: &mut Decoder<'_>| step(decoder, decoder.name.strip_prefix("v_dual_").ok_or_else(unknown)?);
    let mut other = Decoder::new(second, decoder.site);
    let action = half(decoder)?.beside(half(&mut other)?);
    other.expect_end()?;
    decoder.uses.append(&mut other.uses);
    Ok(action)
}

/// The same arithmetic, done once on scalar registers, as gfx12 can.
pub fn on_scalars(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let is_high = name == "cvt_hi_f32_f16";
    let operation = alu::find(if is_high { "cvt_f32_f16" } else { name }, false).ok_or_else(unknown)?;
    let target = operation.result.map_or(Ok(DISCARDED), |ty| decoder.scalar_target(ty))?;
    let mut sources = Vec::new();
    for ty in operation.sources.into_iter().flatten() {
        sources.push(if operation.accumulates && decoder.operands_left() == 0 {
            Source::plain(Place::Uniform(Uniform::Register { first: target, is_wide: false }), ty)
        } else {
            let operand = decoder.operand()?;
            Source::new(decoder, operand, ty, if is_high { Part::half(true) } else { Part::WHOLE })?
        });
    }
    let mut step = Step::new(operation, sources, Target::Scalar(target));
    step.clamps = decoder.flag("clamp");
    step.factor = factor(decoder)?;
    Ok(step.alone())
}

/// Some operations depend on modifiers.
fn operation(decoder: &mut Decoder<'_>, name: &str, clamp: bool) -> Decoded<Operation> {
    let found = if name.starts_with("bitop3_") {
        Some(alu::truth_table(decoder.number("bitop3")?.unwrap_or(0) as u8, name.ends_with("b16")))
    } else if name.starts_with("dot") {
        let [a, b, ..] = if name.contains("_iu") { decoder.bits("neg_lo", false) } else { [false; 4] };
        alu::dot_product(name, [a, b], clamp)
    } else {
        alu::find(name, clamp)
    };
    let operation = found.ok_or_else(unknown)?;
    if clamp && !operation.saturates && !matches!(operation.result, Some(Type::Float(_))) {
        return Err("the emulator does not know `clamp` here".into());
    }
    Ok(operation)
}

fn factor(decoder: &mut Decoder<'_>) -> Decoded<f64> {
    Ok(decoder.number("mul")?.unwrap_or(1) as f64 / decoder.number("div")?.unwrap_or(1) as f64)
}

fn target(decoder: &mut Decoder<'_>, ty: Type, is_high: bool) -> Decoded<Target> {
    let operand = decoder.operand()?;
    let span = Span::of_vectors(operand.kind).ok_or("the emulator expects a vector register")?;
    let first = span.expect(if ty.is_wide() { 2 } else { 1 })?;
    let is_high = is_high || operand.is_high;
    let (part, rest) = if let Some(selection) = decoder.modifier("dst_sel") {
        let rest = match decoder.modifier("dst_unused") {
            Some("UNUSED_PAD") => Rest::Zeroed,
            Some("UNUSED_SEXT") => Rest::SignExtended,
            _ => Rest::Kept,
        };
        (Part::named(selection)?, rest)
    } else if ty.bits() == 16 && (is_high || !zeroes_high_half(decoder)) {
        (Part::half(is_high), Rest::Kept)
    } else {
        (Part::WHOLE, Rest::Zeroed)
    };
    let written = if rest == Rest::Kept { part } else { Part::WHOLE };
    decoder.uses.push((written.registers(first, Type::Unsigned(ty.bits().max(32))), Access::Write));
    Ok(Target::Vector { first, part, rest })
}

/// On CDNA, the 16-bit instructions that are older than `op_sel` clear the rest of their destination.
fn zeroes_high_half(decoder: &Decoder<'_>) -> bool {
    let is_old = decoder.has_suffix && decoder.name != "v_mac_f16" || decoder.name.contains("_legacy_");
    decoder.site.family.is_cdna() && is_old
}

fn sources(
    decoder: &mut Decoder<'_>,
    operation: &Operation,
    target: Target,
    halves: [bool; 4],
) -> Decoded<Vec<Source>> {
    let mut sources = Vec::new();
    for (slot, ty) in operation.sources.into_iter().flatten().enumerate() {
        sources.push(match target {
            _ if decoder.operands_left() > 0 => {
                let operand = decoder.operand()?;
                let part = match ["src0_sel", "src1_sel"].get(slot).and_then(|name| decoder.modifier(name)) {
                    Some(name) => Part::named(name)?,
                    None if halves[slot] && ty.bits() == 16 => Part::half(true),
                    None if halves[slot] && ty != Type::Flag => {
                        return Err("the emulator does not know `op_sel` here".into());
                    }
                    None => Part::WHOLE,
                };
                Source::new(decoder, operand, ty, part)?
            }
            _ if ty == Type::Flag => {
                decoder.note_scalars(VCC, decoder.mask_type(), Access::Read);
                Source::plain(
                    Place::Uniform(Uniform::Register { first: VCC, is_wide: decoder.mask_type().is_wide() }),
                    ty,
                )
            }
            Target::Vector { first, part, .. } if operation.accumulates => {
                Source { part, ..Source::plain(Place::Vector(first), ty) }
            }
            _ => return Err("the emulator expects more operands".into()),
        });
    }
    sources[0].dpp = Dpp::take(decoder)?;
    if matches!(sources[0].ty, Type::Pair(_)) {
        negate_pairs(decoder, &mut sources);
    }
    Ok(sources)
}

/// A dot product of floats negates each half by itself.
fn negate_pairs(decoder: &mut Decoder<'_>, sources: &mut [Source]) {
    let low = decoder.bits("neg_lo", false);
    let high = decoder.bits("neg_hi", false);
    for (slot, source) in sources.iter_mut().enumerate() {
        source.flipped ^= match source.ty {
            Type::Pair(_) => u32::from(low[slot]) << 15 | u32::from(high[slot]) << 31,
            ty => u32::from(low[slot]) << (ty.bits() - 1),
        };
    }
}

/// A dot product of pairs picks its factors' halves as a packed instruction does.
fn pairs(decoder: &mut Decoder<'_>) -> [Option<[Part; 2]>; 2] {
    let low = decoder.bits("op_sel", false);
    let high = decoder.bits("op_sel_hi", true);
    [0, 1].map(|slot| (low[slot] || !high[slot]).then(|| [low[slot], high[slot]].map(Part::half)))
}

fn step(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Step> {
    let clamp = decoder.flag("clamp");
    let operation = operation(decoder, name, clamp)?;
    let pairs =
        (name.starts_with("dot2_") && operation.result.is_some_and(|ty| ty.bits() == 32)).then(|| pairs(decoder));
    // The list has a bit for each source, and then one for the destination.
    let selection = decoder.list("op_sel").unwrap_or_default();
    let (is_high, halves) = selection.split_last().map_or((false, &[][..]), |(&last, halves)| (last == 1, halves));
    let target = operation.result.map_or(Ok(Target::None), |ty| target(decoder, ty, is_high))?;
    let sets_exec = name.starts_with("cmpx_");
    let names_mask = operation.gives_flag && (!sets_exec || decoder.site.family.is_cdna());
    let flags = names_mask.then(|| decoder.scalar_target(decoder.mask_type())).transpose()?;
    let mut sources = sources(decoder, &operation, target, std::array::from_fn(|slot| halves.get(slot) == Some(&1)))?;
    sources.iter_mut().zip(pairs.into_iter().flatten()).for_each(|(source, halves)| source.halves = halves);
    let is_float = matches!(operation.result, Some(Type::Float(_)));
    let mut step = Step::new(operation, sources, target);
    step.flags = flags;
    step.sets_exec = sets_exec;
    step.clamps = clamp;
    if is_float {
        step.factor = factor(decoder)?;
    }
    Ok(step)
}
