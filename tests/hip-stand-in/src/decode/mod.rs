//! Turns the text of each instruction into a closure, and notes the registers that it uses.

mod address;
mod atomic;
mod control;
mod decoder;
mod dpp;
mod element;
mod lanes;
mod lds;
mod matrix;
mod memory;
mod packed;
mod scalar;
mod scalar_memory;
mod source;
mod step;
mod vector;

use crate::assembly::{self, Line};
use crate::chip::Family;
use crate::machine::waits::Uses;
use crate::machine::{Action, Code, Instruction};
use choir_driver_core::failure::{Result, violation};
use decoder::{Decoded, Decoder, Site, unknown};
use std::sync::Arc;

/// `base` is where the module lies in the device's memory.
pub fn module(listing: String, family: Family, base: u64) -> Result<Code> {
    let lines: Vec<_> = assembly::lines(&listing).collect();
    let addresses: Arc<[u64]> = lines.iter().map(|line| base + line.address).collect();
    let decode = |line: &Line<'_>| {
        let site = Site { family, address: base + line.address, encoding: line.encoding, addresses: &addresses };
        instruction(line.text, site).map_err(|cause| {
            let Line { function, address, text, .. } = line;
            violation!(INVALID_IMAGE, "kernel `{function}`, address {address:#x} `{text}`: {cause}")
        })
    };
    Ok(Code { instructions: lines.iter().map(decode).collect::<Result<_>>()?, addresses, listing })
}

fn instruction(text: &str, site: Site<'_>) -> Decoded<Instruction> {
    let (text, second) = text.split_once(" :: ").map_or((text, None), |(first, second)| (first, Some(second)));
    let mut decoder = Decoder::new(text, site);
    let action = match second {
        Some(second) => vector::dual(&mut decoder, second)?,
        None => single(&mut decoder)?,
    };
    decoder.expect_end()?;
    Ok(Instruction { action, uses: Uses::new(decoder.uses) })
}

fn single(decoder: &mut Decoder<'_>) -> Decoded<Action> {
    if let Some(action) = control::decode(decoder)? {
        return Ok(action);
    }
    let (unit, name) = decoder.name.split_once('_').ok_or_else(unknown)?;
    match (unit, name.split('_').next().unwrap_or_default()) {
        ("s", "load" | "buffer") => scalar_memory::decode(decoder, name),
        ("s", _) if name.contains("f16") || name.contains("f32") => vector::on_scalars(decoder, name),
        ("s", _) => scalar::decode(decoder, name),
        ("v", "s") => vector::on_scalars(decoder, &name["s_".len()..]),
        ("v", "mfma" | "wmma") => matrix::decode(decoder, name),
        ("v", "pk") => packed::decode(decoder, &name["pk_".len()..]),
        ("v", _) if name.starts_with("fma_mix") => packed::mixed(decoder, name),
        ("v", _) => lanes::decode(decoder, name)?.map_or_else(|| vector::decode(decoder, name), Ok),
        ("ds", _) => lanes::through_lds(decoder, name)?.map_or_else(|| lds::decode(decoder, name), Ok),
        ("global" | "flat" | "scratch" | "buffer", _) => memory::decode(decoder, unit, name),
        _ => Err(unknown()),
    }
}
