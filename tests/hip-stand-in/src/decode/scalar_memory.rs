//! Loads into scalar registers.

use super::address::BUFFER_ADDRESS;
use super::decoder::{Decoded, Decoder, Uniform, fallible, unknown};
use super::element::Element;
use super::memory::take_cache_policy;
use crate::alu::Type;
use crate::machine::Action;
use crate::machine::spaces::{Space, Spaces};
use crate::machine::waits::{Access, Counter, Registers};
use choir_driver_core::failure::{Result, violation};
use choir_driver_core::memory::POISON;

/// Fills `to`. LLVM widens a scalar load as far as its address is aligned, since that can cross no page. So such a load
/// may run past the end of what it starts in, and gets poison there.
fn read(spaces: &mut Spaces, address: u64, to: &mut [u8]) -> Result {
    let len = to.len();
    if !address.is_multiple_of(len.min(4) as u64) {
        return Err(violation!(ILLEGAL_ADDRESS, "misaligned: a scalar load ignores the low bits of {address:#x}"));
    }
    let mut copy = |len: usize| {
        spaces.access(&mut [], Space::Global, address, len, false).map(|bytes| to[..len].copy_from_slice(bytes))
    };
    let whole = copy(len);
    let is_widened = whole.is_err()
        && address.is_multiple_of(len.next_power_of_two() as u64)
        && (1..len).rev().any(|len| copy(len).is_ok());
    if is_widened { Ok(()) } else { whole }
}

pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let is_buffer = name.starts_with("buffer_");
    let element = Element::named(name.trim_start_matches("buffer_").strip_prefix("load_").ok_or_else(unknown)?)?;
    let target = decoder.scalars(element.words(), Access::Write)?;
    let base = decoder.scalars(if is_buffer { 4 } else { 2 }, Access::Read)?;
    let offset = decoder.uniform(Type::Signed(32))?;
    let is_constant = matches!(offset, Uniform::Constant(_));
    let constant = decoder.number("offset")?.unwrap_or(0);
    let polls = take_cache_policy(decoder);
    let filled = Registers::scalars(target, element.words());
    Ok(fallible(move |wave, spaces| {
        // A register's offset has no sign, and a constant has one.
        let offset = constant + if is_constant { i64::from(offset.get(wave) as i32) } else { offset.get(wave) as i64 };
        let mut bytes = [POISON; 64];
        let bytes = &mut bytes[..element.bytes];
        if is_buffer {
            let room = (i64::from(wave.scalars[base + 2]) - offset).clamp(0, element.bytes as i64) as usize;
            let (inside, outside) = bytes.split_at_mut(room - room % element.bytes.min(4));
            outside.fill(0);
            if !inside.is_empty() {
                read(spaces, (wave.scalar(base, true) & BUFFER_ADDRESS).wrapping_add_signed(offset), inside)?;
            }
        } else {
            read(spaces, wave.scalar(base, true).wrapping_add_signed(offset), bytes)?;
        }
        wave.scalars[target] = element.extend(bytes);
        wave.scalars[target..]
            .iter_mut()
            .zip(bytes.as_chunks().0)
            .for_each(|(register, word)| *register = u32::from_le_bytes(*word));
        wave.waits.issue(Counter::Scalar, &filled);
        if polls {
            wave.poll();
        }
        Ok(())
    }))
}
