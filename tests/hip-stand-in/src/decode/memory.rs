//! Vector memory instructions: global, flat, scratch and buffer.

use super::address::{Address, Targets, vector_part};
use super::atomic::{Atomic, Update};
use super::decoder::{Decoded, Decoder, fallible, unknown};
use super::element::{Data, Element};
use crate::machine::spaces::{Space, Spaces};
use crate::machine::waits::{Access, Registers};
use crate::machine::{Action, Wave};
use choir_driver_core::failure::Result;

pub fn load(wave: &mut Wave, spaces: &mut Spaces, targets: &Targets, data: Data) -> Result {
    targets.visit(wave, spaces, data.element.bytes, false, |vectors, lane, bytes| {
        data.set(vectors, lane, bytes);
        Ok(())
    })
}

pub fn store(wave: &mut Wave, spaces: &mut Spaces, targets: &Targets, data: Data) -> Result {
    targets.visit(wave, spaces, data.element.bytes, true, |vectors, lane, bytes| {
        data.get(vectors, lane, bytes);
        Ok(())
    })
}

/// Takes the modifiers for the caches, and tells whether they ask for what others have written.
pub fn take_cache_policy(decoder: &mut Decoder<'_>) -> bool {
    for hint in ["slc", "dlc", "nt", "th"] {
        decoder.flag(hint);
    }
    ["glc", "scc", "sc0", "sc1", "scope"].map(|name| decoder.flag(name)).contains(&true)
}

fn load_access(unit: &str) -> Access {
    Access::Load(Address::counters(if unit == "flat" { Space::Flat } else { Space::Global }))
}

/// `unit` is the start of the mnemonic, and `name` the rest.
pub fn decode(decoder: &mut Decoder<'_>, unit: &str, name: &str) -> Decoded<Action> {
    let family = decoder.site.family;
    match name.split_once('_').ok_or_else(unknown)? {
        ("load", element) => {
            let data = Data::loaded(decoder, Element::named(element)?, load_access(unit))?;
            let vector = vector_part(decoder)?;
            let address = Address::take(decoder, unit, vector)?;
            let polls = take_cache_policy(decoder);
            let filled = data.filled();
            Ok(fallible(move |wave, spaces| {
                let targets = address.targets(wave)?;
                load(wave, spaces, &targets, data)?;
                targets.issue(wave, family, Some(&filled));
                if polls {
                    wave.poll();
                }
                Ok(())
            }))
        }
        ("store", element) => {
            let element = Element::named(element)?;
            let (data, vector) = if unit == "buffer" {
                (Data::stored(decoder, element)?, vector_part(decoder)?)
            } else {
                let vector = vector_part(decoder)?;
                (Data::stored(decoder, element)?, vector)
            };
            let address = Address::take(decoder, unit, vector)?;
            take_cache_policy(decoder);
            Ok(fallible(move |wave, spaces| {
                let targets = address.targets(wave)?;
                store(wave, spaces, &targets, data)?;
                targets.issue(wave, family, None);
                Ok(())
            }))
        }
        ("atomic", operation) => atomic(decoder, unit, operation),
        _ => Err(unknown()),
    }
}

fn atomic(decoder: &mut Decoder<'_>, unit: &str, name: &str) -> Decoded<Action> {
    let update = Update::named(name).ok_or_else(unknown)?;
    let words = update.bytes / 4;
    let operand_words = words * update.operands();
    let (result, first, vector) = if unit == "buffer" {
        // The old value replaces the operand.
        let returns =
            decoder.flag("glc") | decoder.flag("sc0") | decoder.modifier("th").is_some_and(|it| it.contains("RETURN"));
        let first = decoder.vectors(operand_words, Access::Read)?;
        (returns.then_some(first), first, vector_part(decoder)?)
    } else {
        let returns = decoder.operands_left() == if unit == "flat" { 3 } else { 4 };
        let result = returns.then(|| decoder.vectors(words, load_access(unit))).transpose()?;
        let vector = vector_part(decoder)?;
        (result, decoder.vectors(operand_words, Access::Read)?, vector)
    };
    let address = Address::take(decoder, unit, vector)?;
    take_cache_policy(decoder);
    let filled = result.map(|first| Registers::vectors(first, words));
    let operands = [first, first + operand_words - words];
    Ok(Atomic { update, address, operands, result, filled, family: decoder.site.family }.action())
}
