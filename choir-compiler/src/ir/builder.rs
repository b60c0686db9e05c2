//! Makes instructions.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMInlineAsmDialect, LLVMRealPredicate};
use std::ffi::c_char;

use super::{Attribute, Block, Opcode, Position, Predicate, Type, Value, diagnostics, enums};

pub(super) const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder {
    pub(super) raw: LLVMBuilderRef,
    context: LLVMContextRef,
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}

macro_rules! binary {
    ($($name:ident $build:ident),*) => {$(
        pub fn $name(&self, left: Value, right: Value) -> Value {
            Value(llvm!($build(self.raw, left.0, right.0, UNNAMED)))
        }
    )*};
}

macro_rules! casts {
    ($($name:ident $build:ident),*) => {$(
        pub fn $name(&self, value: Value, to: Type) -> Value {
            Value(llvm!($build(self.raw, value.0, to.0, UNNAMED)))
        }
    )*};
}

impl Builder {
    pub fn at_end(block: Block) -> Self {
        let context = block.as_value().context();
        let builder = Self { raw: llvm!(LLVMCreateBuilderInContext(context)), context };
        builder.move_to(block);
        builder
    }

    /// New instructions take the source location of `instruction`.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        llvm!(LLVMPositionBuilderBefore(builder.raw, instruction.0));
        builder
    }

    /// New instructions take the source location of `instruction`, wherever they go.
    pub fn locate_at(&self, instruction: Value) {
        llvm!(LLVMSetCurrentDebugLocation2(
            self.raw,
            inkwell::llvm_sys::debuginfo::LLVMInstructionGetDebugLoc(instruction.0)
        ));
    }

    pub fn move_to(&self, block: Block) {
        llvm!(LLVMPositionBuilderAtEnd(self.raw, block.0));
    }

    pub fn block(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.raw)))
    }

    pub fn int_type(&self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context, bits)))
    }

    pub fn void(&self) -> Type {
        Type(llvm!(LLVMVoidTypeInContext(self.context)))
    }

    pub fn bool(&self, value: bool) -> Value {
        self.int_type(1).constant(-i64::from(value))
    }

    pub fn i32(&self, value: u32) -> Value {
        self.int_type(32).constant((value as i32).into())
    }

    pub fn i64(&self, value: i64) -> Value {
        self.int_type(64).constant(value)
    }

    binary!(add LLVMBuildAdd, sub LLVMBuildSub, mul LLVMBuildMul, and LLVMBuildAnd, or LLVMBuildOr, shl LLVMBuildShl);
    binary!(lshr LLVMBuildLShr, udiv LLVMBuildUDiv, xor LLVMBuildXor, extract_lane LLVMBuildExtractElement);
    binary!(add_floats LLVMBuildFAdd, urem LLVMBuildURem);
    casts!(bitcast LLVMBuildBitCast, float_cast LLVMBuildFPCast, pointer_cast LLVMBuildPointerCast);
    casts!(float_to_unsigned LLVMBuildFPToUI, signed_to_float LLVMBuildSIToFP);
    casts!(float_to_signed LLVMBuildFPToSI, to_integer LLVMBuildPtrToInt, to_pointer LLVMBuildIntToPtr);

    /// An addition that overflows in neither sense.
    pub fn add_exact(&self, left: Value, right: Value) -> Value {
        let sum = Value(llvm!(LLVMBuildNUWAdd(self.raw, left.0, right.0, UNNAMED)));
        if sum.is_instruction() {
            llvm!(LLVMSetNSW(sum.0, 1));
        }
        sum
    }

    pub fn not(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildNot(self.raw, value.0, UNNAMED)))
    }

    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.raw, value.0, to.0, signed.into(), UNNAMED)))
    }

    /// Zero-extends to 64 bits.
    pub fn widen(&self, value: Value) -> Value {
        self.resize(value, self.int_type(64), false)
    }

    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn compare_floats(&self, predicate: LLVMRealPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.raw, value.0, UNNAMED)))
    }

    pub fn field(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED)))
    }

    pub fn with_field(&self, aggregate: Value, value: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildInsertValue(self.raw, aggregate.0, value.0, index, UNNAMED)))
    }

    pub fn insert_lane(&self, vector: Value, value: Value, lane: Value) -> Value {
        Value(llvm!(LLVMBuildInsertElement(self.raw, vector.0, value.0, lane.0, UNNAMED)))
    }

    pub fn alloca(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildAlloca(self.raw, ty.0, UNNAMED)))
    }

    pub fn load(&self, ty: Type, from: Value) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.raw, ty.0, from.0, UNNAMED)))
    }

    pub fn store(&self, value: Value, to: Value) -> Value {
        Value(llvm!(LLVMBuildStore(self.raw, value.0, to.0)))
    }

    pub fn copy_bytes(&self, to: Value, from: Value, size: Value, align: u32) {
        llvm!(LLVMBuildMemCpy(self.raw, to.0, align, from.0, align, size.0));
    }

    /// A relaxed compare-and-swap. Gives whether it swapped.
    pub fn swap_if(&self, address: Value, old: Value, new: Value, scope: &str) -> Value {
        let relaxed = LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic;
        let scope = llvm!(LLVMGetSyncScopeID(self.context, scope.as_ptr().cast(), scope.len()));
        self.field(
            Value(llvm!(LLVMBuildAtomicCmpXchgSyncScope(self.raw, address.0, old.0, new.0, relaxed, relaxed, scope))),
            1,
        )
    }

    /// The address of element `index`, within the same object.
    pub fn element(&self, ty: Type, start: Value, mut index: Value) -> Value {
        Value(llvm!(LLVMBuildInBoundsGEP2(self.raw, ty.0, start.0, &mut index.0, 1, UNNAMED)))
    }

    pub fn offset(&self, start: Value, bytes: u64) -> Value {
        self.element(self.int_type(8), start, self.i64(bytes as i64))
    }

    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let (ty, count) = (function.content_type().0, arguments.len() as u32);
        let call = Value(llvm!(LLVMBuildCall2(
            self.raw,
            ty,
            function.0,
            arguments.as_ptr().cast_mut().cast(),
            count,
            UNNAMED
        )));
        call.set_convention(function.convention());
        call
    }

    /// Calls a function by name, and declares it if need be.
    pub fn call_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let module = llvm!(LLVMGetGlobalParent(self.block().function().0));
        let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let function = llvm!(LLVMGetOrInsertFunction(module, name.as_ptr().cast(), name.len(), ty.0));
        self.call(Value(function), arguments)
    }

    pub fn intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        let module = llvm!(LLVMGetGlobalParent(self.block().function().0));
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        if id == 0 {
            diagnostics::give_up(&format!("it has no intrinsic `{name}`"));
        }
        let function =
            llvm!(LLVMGetIntrinsicDeclaration(module, id, overloads.as_ptr().cast_mut().cast(), overloads.len()));
        self.call(Value(function), arguments)
    }

    pub fn assembly(
        &self,
        result: Type,
        code: &[u8],
        constraints: &str,
        operands: &[Value],
        has_effects: bool,
    ) -> Value {
        let ty = result.function(&operands.iter().map(|operand| operand.ty()).collect::<Vec<_>>()).0;
        let assembly = llvm!(LLVMGetInlineAsm(
            ty,
            code.as_ptr().cast(),
            code.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            has_effects.into(),
            0,
            LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0
        ));
        let count = operands.len() as u32;
        let call =
            Value(llvm!(LLVMBuildCall2(self.raw, ty, assembly, operands.as_ptr().cast_mut().cast(), count, UNNAMED)));
        if !has_effects {
            call.add_attribute(Position::Function, Attribute::NO_MEMORY);
            call.add_flags(Position::Function, &["nounwind", "willreturn"]);
        }
        call
    }

    pub fn assume(&self, condition: Value) {
        self.intrinsic("llvm.assume", &[], &[condition]);
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildPhi(self.raw, ty.0, UNNAMED)))
    }

    pub fn jump(&self, to: Block) -> Value {
        Value(llvm!(LLVMBuildBr(self.raw, to.0)))
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0)))
    }

    pub fn switch(&self, value: Value, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildSwitch(self.raw, value.0, otherwise.0, 4)))
    }

    pub fn ret(&self, value: Option<Value>) {
        llvm!(value.map_or_else(|| LLVMBuildRetVoid(self.raw), |value| LLVMBuildRet(self.raw, value.0)));
    }

    pub fn unreachable(&self) {
        llvm!(LLVMBuildUnreachable(self.raw));
    }

    fn insert(&self, instruction: Value) {
        llvm!(LLVMInsertIntoBuilder(self.raw, instruction.0));
    }

    /// Moves an instruction here.
    pub fn take(&self, instruction: Value) {
        llvm!(LLVMInstructionRemoveFromParent(instruction.0));
        self.insert(instruction);
    }

    /// A copy of an instruction, with the same operands.
    pub fn copy(&self, instruction: Value) -> Value {
        let copy = Value(llvm!(LLVMInstructionClone(instruction.0)));
        self.insert(copy);
        copy
    }

    /// A constant expression over one pointer, as an instruction over `pointer`.
    pub fn unfold(&self, expression: Value, operands: &[Value]) -> Option<Value> {
        Some(match expression.opcode()? {
            Opcode::LLVMGetElementPtr => self.step(expression.stepped_type(), operands[0], &operands[1..]),
            enums::UNKNOWN => return None,
            opcode if operands.len() == 1 => {
                Value(llvm!(LLVMBuildCast(self.raw, opcode, operands[0].0, expression.ty().0, UNNAMED)))
            }
            opcode => Value(llvm!(LLVMBuildBinOp(self.raw, opcode, operands[0].0, operands.get(1)?.0, UNNAMED))),
        })
    }
}
