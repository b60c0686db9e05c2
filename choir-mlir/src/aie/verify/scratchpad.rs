//! The scratchpad, through which a host gives numbers to a sequence.

use super::{Scopes, siblings};
use crate::aie::design::Design;
use crate::aie::registers::SCRATCHPAD_WORDS;
use crate::ir::{Op, Type, TypeExt, TypeLike, ValueLike};
use choir_compiler::Result;

/// The type of the parameter that one of `user`'s attributes names.
fn declared<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, user: Op<'c>, attribute: &str) -> Result<Type<'c>> {
    let parameter = siblings(design, scopes).and_then(|names| names.find(user, attribute, "aiex.scratchpad_parameter"));
    parameter.and_then(|parameter| parameter.type_attribute("type")).ok_or_else(|| {
        let message = format!("references unknown parameter '{}'", user.reference(attribute).unwrap_or_default());
        user.fault_with(message, "declare it beside the device, with `aiex.scratchpad_parameter`")
    })
}

pub fn read<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, op: Op<'c>) -> Result<()> {
    op.require(op.inside("aie.core").is_some(), || "must be inside an aie.core".into())?;
    let declared = declared(design, scopes, op, "parameter")?;
    let read = op.output().r#type();
    let fits =
        read.is_bf16() || read.is_f16() || (1..=32).contains(&read.bits()) && read.is(&format!("i{}", read.bits()));
    if !fits {
        let help = "only 30 bits reach a core; use an integer of up to 32 bits, bf16 or f16";
        return Err(op.fault_with(format!("{read} parameters are not supported"), help));
    }
    op.require(read == declared, || format!("reads {read}, but the parameter is {declared}"))
}

/// For a transfer that has an `offset_parameter`, or its number.
pub fn offset<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, op: Op<'c>) -> Result<()> {
    let is_run = op.inside("aie.runtime_sequence").or(op.inside("aie.bd_chain")).is_some();
    op.require(is_run, || "has an `offset_parameter`, which only a sequence can apply".into())?;
    op.at_most("offset_state_table_idx", SCRATCHPAD_WORDS - 1)?;
    if !op.has("offset_parameter") {
        return Ok(());
    }
    let declared = declared(design, scopes, op, "offset_parameter")?;
    op.require(declared.is("i32"), || format!("has an `offset_parameter` that must have type i32, got {declared}"))
}

pub fn create(op: Op<'_>) -> Result<()> {
    let size = op.int("size");
    let most = 4 * SCRATCHPAD_WORDS;
    op.require(!op.flag("usage_type"), || "usage_type must be 0, the only layout that the firmware has".into())?;
    op.require((4..=most).contains(&size) && size % 4 == 0, || {
        format!("has a size of {size} bytes, which must be a multiple of 4 from 4 to {most}")
    })
}

pub fn update(op: Op<'_>) -> Result<()> {
    op.at_most("state_table_idx", SCRATCHPAD_WORDS - 1)
}
