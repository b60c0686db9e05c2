//! Reads memory whose content is known at compile time.

use inkwell::llvm_sys::core::*;

use super::{Module, Opcode, Value};

/// An address, as an object and an offset into it.
#[derive(Clone, Copy)]
pub struct ConstAddress<'a, 'c> {
    module: &'a Module<'c>,
    object: Value,
    offset: u64,
}

impl<'a, 'c> ConstAddress<'a, 'c> {
    pub fn at(module: &'a Module<'c>, mut pointer: Value) -> Self {
        let mut offset = 0u64;
        while pointer.is(Opcode::LLVMGetElementPtr) && pointer.operands().len() == 2 {
            let Some(index) = pointer.operand(1).as_int() else { break };
            offset = offset.wrapping_add(module.size_of(pointer.stepped_type()).wrapping_mul(index as u64));
            pointer = pointer.operand(0);
        }
        Self { module, object: pointer, offset }
    }

    pub fn object_and_offset(self) -> (Value, u64) {
        (self.object, self.offset)
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// The scalar, or the array of bytes, of a constant that holds this address, and the offset into that.
    fn leaf(self) -> Option<(Value, u64)> {
        let variable = Some(self.object).filter(|it| it.is_variable() && it.is_read_only())?;
        let (mut value, mut offset) = (variable.initializer()?, self.offset);
        if offset >= self.module.size_of(value.ty()) {
            return None;
        }
        while value.ty().is_struct() {
            let (field, start) = self.module.field_at(value.ty(), offset);
            value = Value::present(llvm!(LLVMGetAggregateElement(value.0, field)))?;
            offset -= start;
        }
        Some((value, offset))
    }

    /// Bytes of a constant, laid out as rustc does: arrays of bytes between pointers.
    pub fn bytes(self, length: u64) -> Option<Vec<u8>> {
        let byte = |index| {
            let (array, offset) = self.plus(index).leaf().filter(|(leaf, _)| leaf.ty().is_array())?;
            Some(Value::present(llvm!(LLVMGetAggregateElement(array.0, offset as u32)))?.as_int()? as u8)
        };
        (0..length).map(byte).collect()
    }

    /// All of a constant.
    pub fn all_bytes(self) -> Option<Vec<u8>> {
        self.bytes(self.module.size_of(self.object.content_type()))
    }

    /// A little-endian number of `size` bytes.
    pub fn number(self, size: u64) -> Option<u64> {
        match self.bytes(size) {
            Some(bytes) => Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))),
            None => Some(self.stored()?.as_int()? as u64),
        }
    }

    /// The pointer at this address.
    pub fn pointer(self) -> Option<Value> {
        let value = self.leaf().map(|(value, _)| value).or_else(|| self.stored())?;
        value.ty().address_space().map(|_| value)
    }

    /// The text of the `&str` at this address.
    pub fn string(self) -> Option<String> {
        Self::at(self.module, self.pointer()?).text(self.plus(8).number(8)?)
    }

    pub fn text(self, length: u64) -> Option<String> {
        String::from_utf8(self.bytes(length)?).ok()
    }

    /// What the only store to this place in a local variable writes. Formatting fills its arguments so.
    fn stored(self) -> Option<Value> {
        let object = Some(self.object).filter(|it| it.is(Opcode::LLVMAlloca))?;
        let addresses = object.users().into_iter().filter(|user| user.is(Opcode::LLVMGetElementPtr)).chain([object]);
        let here = addresses.filter(|&address| {
            let place = Self::at(self.module, address);
            (place.object, place.offset) == (object, self.offset)
        });
        let stores = here.flat_map(|address| {
            address.users().into_iter().filter(move |user| user.is(Opcode::LLVMStore) && user.operand(1) == address)
        });
        match stores.collect::<Vec<_>>()[..] {
            [store] => Some(store.operand(0)),
            _ => None,
        }
    }
}
