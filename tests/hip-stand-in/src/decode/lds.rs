//! Loads, stores and atomics in LDS.

use super::address::{Address, vector_part};
use super::atomic::{Atomic, Update};
use super::decoder::{Decoded, Decoder, Span, fallible, unknown};
use super::element::{Data, Element};
use super::memory::{load, store};
use crate::machine::Action;
use crate::machine::waits::{Access, Counter, Registers};

const LOAD: Access = Access::Load(&[Counter::Shared]);

/// What a mnemonic such as `read2st64_b32` or `load_2addr_stride64_b32` says.
struct Transfer {
    is_load: bool,
    element: Element,
    /// For those with two addresses: the bytes in one unit of their offsets.
    pair_unit: Option<usize>,
}

impl Transfer {
    fn named(name: &str) -> Option<Decoded<Self>> {
        let verbs = [("read", true), ("load", true), ("write", false), ("store_", false)];
        let (rest, is_load) =
            verbs.into_iter().find_map(|(verb, is_load)| Some((name.strip_prefix(verb)?, is_load)))?;
        let rest = rest.trim_start_matches('_');
        let pairs = [("2st64_", 64), ("2addr_stride64_", 64), ("2_", 1), ("2addr_", 1)];
        let pair = pairs.into_iter().find_map(|(form, elements)| Some((rest.strip_prefix(form)?, elements)));
        Some(Element::named(pair.map_or(rest, |(element, _)| element)).map(|element| Self {
            is_load,
            element,
            pair_unit: pair.map(|(_, elements)| elements * element.bytes),
        }))
    }

    fn addresses(&self, decoder: &mut Decoder<'_>, vector: Option<Span>) -> Decoded<Vec<Address>> {
        let names: &[&str] = if self.pair_unit.is_some() { &["offset0", "offset1"] } else { &["offset"] };
        let address = |name: &&str| {
            let offset = decoder.number(name)?.unwrap_or(0) * self.pair_unit.unwrap_or(1) as i64;
            Ok(Address::in_lds(decoder, vector, offset))
        };
        names.iter().map(address).collect()
    }
}

pub fn decode(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    match Transfer::named(name).transpose()? {
        Some(transfer) if transfer.is_load => loads(decoder, &transfer),
        Some(transfer) => stores(decoder, &transfer),
        None => atomic(decoder, name),
    }
}

fn loads(decoder: &mut Decoder<'_>, transfer: &Transfer) -> Decoded<Action> {
    let element = transfer.element;
    let (data, second, filled) = if transfer.pair_unit.is_some() {
        let first = decoder.vectors(2 * element.words(), LOAD)?;
        let second = Data::new(element, first + element.words());
        (Data::new(element, first), Some(second), Registers::vectors(first, 2 * element.words()))
    } else {
        let data = Data::loaded(decoder, element, LOAD)?;
        (data, None, data.filled())
    };
    let vector = vector_part(decoder)?;
    let addresses = transfer.addresses(decoder, vector)?;
    Ok(fallible(move |wave, spaces| {
        let targets = addresses[0].targets(wave)?;
        if let Some(second) = second {
            let targets = addresses[1].targets(wave)?;
            load(wave, spaces, &targets, second)?;
        }
        load(wave, spaces, &targets, data)?;
        wave.waits.issue(Counter::Shared, &filled);
        Ok(())
    }))
}

fn stores(decoder: &mut Decoder<'_>, transfer: &Transfer) -> Decoded<Action> {
    let vector = vector_part(decoder)?;
    let addresses = transfer.addresses(decoder, vector)?;
    let part = |address| Ok((address, Data::stored(decoder, transfer.element)?));
    let parts = addresses.into_iter().map(part).collect::<Decoded<Vec<_>>>()?;
    Ok(fallible(move |wave, spaces| {
        for (address, data) in &parts {
            let targets = address.targets(wave)?;
            store(wave, spaces, &targets, *data)?;
        }
        wave.waits.issue(Counter::Shared, &Registers::default());
        Ok(())
    }))
}

fn atomic(decoder: &mut Decoder<'_>, name: &str) -> Decoded<Action> {
    let update = Update::named(&name.replace("_rtn", "")).ok_or_else(unknown)?;
    let words = update.bytes / 4;
    let result = name.contains("_rtn").then(|| decoder.vectors(words, LOAD)).transpose()?;
    let vector = vector_part(decoder)?;
    let first = decoder.vectors(words, Access::Read)?;
    let second = if update.operands() == 2 { decoder.vectors(words, Access::Read)? } else { first };
    // Before gfx11, the value to compare with came first.
    let operands = if name.starts_with("cmpst_") { [second, first] } else { [first, second] };
    let offset = decoder.number("offset")?.unwrap_or(0);
    let address = Address::in_lds(decoder, vector, offset);
    let filled = result.map(|first| Registers::vectors(first, words));
    Ok(Atomic { update, address, operands, result, filled, family: decoder.site.family }.action())
}
