//! A constant as it lies in memory.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::target::{LLVMOffsetOfElement, LLVMSizeOfTypeInBits};

use super::{Builder, Module, Value};

pub struct ByteImage<'a, 'c> {
    module: &'a Module<'c>,
    /// The C API reads no more than 64 bits of a constant, but a builder folds shifts of any width.
    folder: Builder,
    /// Padding, undefined parts and addresses are zeros here.
    pub bytes: Vec<u8>,
    /// The parts that only the loader knows, each with its offset, in order.
    pub addresses: Vec<(u64, Value)>,
}

impl<'a, 'c> ByteImage<'a, 'c> {
    pub fn of(module: &'a Module<'c>, constant: Value) -> Self {
        let bytes = vec![0; module.size_of(constant.ty()) as usize];
        // From LLVM 24 a builder must be somewhere, even to fold.
        let scratch = module.add_function("", module.void().function(&[]));
        let mut image = Self { module, folder: Builder::at_end(scratch.append_block()), bytes, addresses: Vec::new() };
        image.write(constant, 0);
        scratch.delete();
        image
    }

    /// Positions count bits, as a vector's lanes are packed.
    fn write(&mut self, constant: Value, position: u64) {
        if constant.is_undefined() || llvm!(LLVMIsNull(constant.0)) != 0 {
            return;
        }
        let ty = constant.ty();
        let layout = self.module.layout();
        if constant.is_expression() || constant.is_global() {
            self.addresses.push((position / 8, constant));
        } else if !llvm!(LLVMIsAConstantDataArray(constant.0)).is_null() && llvm!(LLVMIsConstantString(constant.0)) != 0
        {
            let mut length = 0;
            let start = llvm!(LLVMGetAsString(constant.0, &mut length));
            let string = llvm!(std::slice::from_raw_parts(start.cast(), length));
            self.bytes[position as usize / 8..][..length].copy_from_slice(string);
        } else if ty.is_struct() || ty.is_array() || ty.lanes().is_some() {
            for (index, part) in (0..).map_while(|index| Some((index, constant.part(index)?))) {
                let offset = match ty.lanes() {
                    Some(_) => u64::from(index) * llvm!(LLVMSizeOfTypeInBits(layout, part.ty().0)),
                    None if ty.is_array() => 8 * u64::from(index) * self.module.size_of(part.ty()),
                    None => 8 * llvm!(LLVMOffsetOfElement(layout, ty.0, index)),
                };
                self.write(part, position + offset);
            }
        } else {
            let width = llvm!(LLVMSizeOfTypeInBits(layout, ty.0));
            self.write_integer(Value(llvm!(LLVMConstBitCast(constant.0, self.module.int(width as u32).0))), position);
        }
    }

    fn write_integer(&mut self, integer: Value, position: u64) {
        let ty = integer.ty();
        let width = ty.int_bits().unwrap_or(0);
        for start in (0..width).step_by(64) {
            let shifted = self.folder.lshr(integer, ty.constant(start.into()));
            let word = self.folder.widen(shifted).as_int().unwrap_or(0);
            for bit in (0..64).filter(|bit| word >> bit & 1 == 1) {
                let at = position + u64::from(start) + bit;
                self.bytes[at as usize / 8] |= 1 << (at % 8);
            }
        }
    }

    /// A packed struct with the same content.
    pub fn to_constant(&self) -> Value {
        self.module.packed_constant(&self.bytes, &self.addresses)
    }
}

impl Module<'_> {
    /// A packed struct: `addresses`, which are in the order of their offsets, and arrays of `bytes` between them.
    pub fn packed_constant(&self, bytes: &[u8], addresses: &[(u64, Value)]) -> Value {
        let context = llvm!(LLVMGetTypeContext(self.void().0));
        let array = |bytes: &[u8]| llvm!(LLVMConstStringInContext2(context, bytes.as_ptr().cast(), bytes.len(), 1));
        let mut fields = Vec::new();
        let mut done = 0;
        for &(offset, address) in addresses {
            fields.extend([array(&bytes[done..offset as usize]), address.0]);
            done = (offset + self.size_of(address.ty())) as usize;
        }
        fields.push(array(&bytes[done..]));
        Value(llvm!(LLVMConstStructInContext(context, fields.as_mut_ptr(), fields.len() as u32, 1)))
    }
}
