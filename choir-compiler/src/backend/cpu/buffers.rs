//! What a block's function knows of the buffers among its parameters.

use crate::Unit;
use crate::analysis::{base_object, closure};
use crate::ir::{Opcode, Value};
use choir_abi::{ParamKind, SlotKind, Slots};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub start: Value,
    /// In elements, if it is a slice.
    pub length: Value,
    pub element_size: u64,
    pub kind: ParamKind,
}

pub(super) struct Buffers(HashMap<Value, Buffer>);

impl Buffers {
    pub fn of(unit: &Unit, function: Value) -> Self {
        let (slots, params) = (Slots::of(&unit.params).slots, function.params());
        let addresses = slots.iter().zip(params.windows(2)).filter(|(slot, _)| slot.kind == SlotKind::Address);
        let buffers = addresses.filter_map(|(slot, params)| {
            let param = &unit.params[slot.param?];
            Some((
                params[0],
                Buffer { start: params[0], length: params[1], element_size: param.size, kind: param.kind },
            ))
        });
        Self(buffers.collect())
    }

    /// The slice that an address lies in. Nothing writes to it during the launch.
    pub fn slice_at(&self, address: Value) -> Option<Buffer> {
        self.0.get(&only_object(address)?).copied().filter(|buffer| buffer.kind == ParamKind::Slice)
    }

    /// Whether a store of `size` bytes might write only a part of an `Out`'s element.
    pub fn may_tear(&self, address: Value, size: u64) -> bool {
        let Some(object) = only_object(address).filter(|object| !object.is_instruction()) else { return true };
        self.0.get(&object).is_some_and(|buffer| buffer.kind.is_out() && buffer.element_size != size)
    }
}

/// What an address points into, if that is the same on all paths.
fn only_object(address: Value) -> Option<Value> {
    let is_choice = |value: Value| value.is_phi() || value.is(Opcode::LLVMSelect);
    let sources = |value: Value| {
        let operands = if is_choice(value) { value.operands() } else { Vec::new() };
        operands.into_iter().filter(|it| it.ty().address_space().is_some()).map(base_object)
    };
    let mut objects = closure([base_object(address)], sources).into_iter().filter(|&it| !is_choice(it));
    objects.next().filter(|_| objects.next().is_none())
}
