//! Instructions that move values between lanes, or between registers that they find at run time.

use super::decoder::{Decoded, Decoder, Span, on_wave, unknown};
use super::source::{Part, Place, Source};
use crate::alu::Type;
use crate::machine::registers::{M0, POISON, Row, blend, lanes};
use crate::machine::waits::{Access, Counter, Registers};
use crate::machine::{Action, Wave};

const WORD: Type = Type::Unsigned(32);

fn word(decoder: &mut Decoder<'_>) -> Decoded<Source> {
    let operand = decoder.operand()?;
    Source::new(decoder, operand, WORD, Part::WHOLE)
}

fn is_active(exec: u64, lane: usize) -> bool {
    exec >> lane & 1 == 1
}

/// `None` if it is another kind of instruction.
pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Option<Action>> {
    Ok(Some(match name {
        "readlane_b32" | "readfirstlane_b32" => {
            let target = decoder.scalar_target(WORD)?;
            let source = decoder.vectors(1, Access::Read)?;
            let lane = (name == "readlane_b32").then(|| decoder.uniform(WORD)).transpose()?;
            on_wave(move |wave| {
                let lane = lane.map_or(wave.exec().trailing_zeros().into(), |lane| lane.get(wave));
                wave.scalars[target] = wave.vectors[source][lane as usize % wave.size];
            })
        }
        "writelane_b32" => {
            let target = decoder.vectors(1, Access::Write)?;
            let value = decoder.uniform(WORD)?;
            let lane = decoder.uniform(WORD)?;
            on_wave(move |wave| {
                let lane = lane.get(wave) as usize % wave.size;
                wave.vectors[target][lane] = value.get(wave) as u32;
            })
        }
        "mbcnt_lo_u32_b32" => count_lower_lanes(decoder, 0)?,
        "mbcnt_hi_u32_b32" => count_lower_lanes(decoder, 32)?,
        "permlane16_b32" | "permlanex16_b32" | "permlane16_var_b32" | "permlanex16_var_b32" => {
            permute_rows(decoder, name)?
        }
        "permlane16_swap_b32" => swap_lanes(decoder, 16)?,
        "permlane32_swap_b32" => swap_lanes(decoder, 32)?,
        // It does nothing to a wave of 32, which is all that the chips that have it run here.
        "permlane64_b32" => {
            decoder.rest();
            on_wave(|_| {})
        }
        "swap_b32" | "swap_b16" => swap(decoder, name == "swap_b16")?,
        "movrels_b32" | "movreld_b32" | "movrelsd_b32" => move_relative(decoder, name)?,
        _ => return Ok(None),
    }))
}

/// Counts the bits of a mask's word that stand for lanes below each lane. `first` is the lane of its lowest bit.
fn count_lower_lanes(decoder: &mut Decoder<'_>, first: u32) -> Decoded<Action> {
    let target = decoder.vectors(1, Access::Write)?;
    let mask = word(decoder)?;
    let addend = word(decoder)?;
    Ok(on_wave(move |wave| {
        let mask = mask.row(wave);
        let addend = addend.row(wave);
        for lane in lanes(wave.exec()) {
            let lower = (((1u64 << lane) - 1) >> first) as u32;
            wave.vectors[target][lane] = addend[lane].wrapping_add((mask[lane] & lower).count_ones());
        }
    }))
}

/// Each lane reads one of its own row of 16, or of the neighbouring row.
fn permute_rows(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let target = decoder.vectors(1, Access::Write)?;
    let source = decoder.vectors(1, Access::Read)?;
    let low = word(decoder)?;
    let high = (!name.contains("_var_")).then(|| word(decoder)).transpose()?;
    let crossing = if name.contains("x16") { 16 } else { 0 };
    let [reads_inactive, fills_with_zero, ..] = decoder.bits("op_sel", false);
    Ok(on_wave(move |wave| {
        let exec = wave.exec();
        let old = wave.vectors[source];
        let low = low.row(wave);
        let high = high.as_ref().map(|high| high.row(wave));
        for lane in lanes(exec) {
            let selector = match high {
                Some(high) => (if lane % 16 < 8 { low[lane] } else { high[lane] }) >> (lane % 8 * 4),
                None => low[lane],
            };
            let from = (lane & !15 ^ crossing) + selector as usize % 16;
            if reads_inactive || is_active(exec, from) {
                wave.vectors[target][lane] = old[from];
            } else if fills_with_zero {
                wave.vectors[target][lane] = 0;
            }
        }
    }))
}

/// Swaps the odd groups of the first register with the even groups of the second.
fn swap_lanes(decoder: &mut Decoder<'_>, group: usize) -> Decoded<Action> {
    let first = decoder.vectors(1, Access::Read)?;
    let second = decoder.vectors(1, Access::Read)?;
    let reads_inactive = decoder.flag("fi");
    let fills_with_zero = decoder.flag("bound_ctrl");
    Ok(on_wave(move |wave| {
        let exec = wave.exec();
        let old = [wave.vectors[first], wave.vectors[second]];
        for lane in lanes(exec) {
            let (target, source) = if lane & group == 0 { (second, &old[0]) } else { (first, &old[1]) };
            if reads_inactive || is_active(exec, lane ^ group) {
                wave.vectors[target][lane] = source[lane ^ group];
            } else if fills_with_zero {
                wave.vectors[target][lane] = 0;
            }
        }
    }))
}

fn swap(decoder: &mut Decoder<'_>, is_half: bool) -> Decoded<Action> {
    let mut end = || {
        let operand = decoder.operand()?;
        let row = Span::of_vectors(operand.kind).ok_or_else(unknown)?.expect(1)?;
        let part = if is_half { Part::half(operand.is_high) } else { Part::WHOLE };
        decoder.uses.push((part.registers(row, WORD), Access::Read));
        Decoded::Ok((row, part))
    };
    let ends = [end()?, end()?];
    Ok(on_wave(move |wave| {
        for lane in lanes(wave.exec()) {
            let values = ends.map(|(row, part)| (wave.vectors[row][lane] & part.mask()) >> part.shift);
            for ((row, part), value) in ends.into_iter().zip(values.into_iter().rev()) {
                wave.vectors[row][lane] = wave.vectors[row][lane] & !part.mask() | value << part.shift;
            }
        }
    }))
}

/// A move whose source or destination is M0 registers further on. Past the last register there is nothing.
fn move_relative(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let target = decoder.vectors(1, Access::Write)?;
    let source = word(decoder)?;
    let indexes_source = name != "movreld_b32";
    let indexes_target = name != "movrels_b32";
    decoder.note_scalars(M0, WORD, Access::Read);
    Ok(on_wave(move |wave| {
        let index = wave.scalars[M0] as usize;
        let values = match source.place {
            Place::Vector(row) if indexes_source => *wave.vectors.get(row + index).unwrap_or(&[POISON; 64]),
            _ => source.row(wave),
        };
        let exec = wave.exec();
        if let Some(row) = wave.vectors.get_mut(target + if indexes_target { index } else { 0 }) {
            blend(row, &values, exec);
        }
    }))
}

/// The lane that `lane` reads in a `ds_swizzle`, whose pattern repeats in each 32 lanes.
fn swizzle(pattern: usize, lane: usize) -> usize {
    let field = |index: usize| pattern >> (5 * index) & 31;
    let within = match pattern {
        0xE000.. => usize::from((lane as u8).reverse_bits() >> 3) >> field(0).count_ones() | lane & field(0),
        0xC000.. => {
            let rotation = if pattern >> 10 & 1 == 1 { 32 - field(1) } else { field(1) };
            lane & field(0) | (lane + rotation) & !field(0)
        }
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & field(0) | field(1)) ^ field(2),
    };
    lane & 32 | within & 31
}

/// The instructions that use the LDS unit's crossbar, and none of its memory. `None` for the others.
pub fn through_lds(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Option<Action>> {
    if !matches!(name, "swizzle_b32" | "permute_b32" | "bpermute_b32" | "bpermute_fi_b32") {
        return Ok(None);
    }
    let target = decoder.vectors(1, Access::Load(&[Counter::Shared]))?;
    let addresses = (name != "swizzle_b32").then(|| decoder.vectors(1, Access::Read)).transpose()?;
    let source = decoder.vectors(1, Access::Read)?;
    decoder.flag("offset");
    let offset = usize::from(decoder.immediate());
    let pushes = name == "permute_b32";
    let reads_inactive = name == "bpermute_fi_b32";
    let partner = move |wave: &Wave, lane: usize| match addresses {
        Some(addresses) => ((wave.vectors[addresses][lane] as usize + offset) / 4) & (wave.size - 1),
        None => swizzle(offset, lane),
    };
    Ok(Some(on_wave(move |wave| {
        let exec = wave.exec();
        let mut moved: Row = [0; 64];
        for lane in lanes(exec) {
            let partner = partner(wave, lane);
            if pushes {
                moved[partner] = wave.vectors[source][lane];
            } else if reads_inactive || is_active(exec, partner) {
                moved[lane] = wave.vectors[source][partner];
            }
        }
        blend(&mut wave.vectors[target], &moved, exec);
        wave.waits.issue(Counter::Shared, &Registers::vectors(target, 1));
    })))
}
