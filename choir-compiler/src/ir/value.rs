//! Values: instructions, arguments, constants, globals and functions.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{
    LLVMAtomicOrdering, LLVMDLLStorageClass, LLVMFastMathNoNaNs, LLVMFastMathNoSignedZeros, LLVMRealPredicate,
    LLVMVisibility,
};

use super::{Block, Linkage, Opcode, Predicate, Type, Value, diagnostics, enums, list, text};

macro_rules! kinds {
    ($($name:ident $test:ident),* $(,)?) => {$(
        pub fn $name(self) -> bool {
            !llvm!($test(self.0)).is_null()
        }
    )*};
}

/// Any value.
impl Value {
    kinds! {
        is_instruction LLVMIsAInstruction,
        is_constant LLVMIsAConstant,
        is_expression LLVMIsAConstantExpr,
        is_function LLVMIsAFunction,
        is_variable LLVMIsAGlobalVariable,
        is_global LLVMIsAGlobalValue,
        is_inline_asm LLVMIsAInlineAsm,
        is_undefined LLVMIsAUndefValue,
    }

    pub fn is_cast(self) -> bool {
        !llvm!(LLVMIsACastInst(self.0)).is_null() && !self.is(enums::UNKNOWN)
    }

    pub fn is_binary(self) -> bool {
        !llvm!(LLVMIsABinaryOperator(self.0)).is_null() && !self.is(enums::UNKNOWN)
    }

    pub(super) fn present(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetTypeContext(self.ty().0))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        text(llvm!(LLVMGetValueName2(self.0, &mut length)), length)
    }

    /// The name as Rust spells it, with generic arguments and without hashes.
    pub fn path(self) -> String {
        format!("{:#}", rustc_demangle::demangle(&self.name()))
    }

    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    /// The value of an integer constant of at most 64 bits, sign-extended.
    pub fn as_int(self) -> Option<i64> {
        let fits = !llvm!(LLVMIsAConstantInt(self.0)).is_null() && self.ty().int_bits()? <= 64;
        fits.then(|| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// The lanes of a constant vector, or a constant scalar alone. Nothing for any other value.
    pub fn constant_lanes(self) -> Vec<Self> {
        match self.ty().lanes() {
            _ if !self.is_constant() => Vec::new(),
            Some(lanes) => (0..lanes).filter_map(|lane| self.part(lane)).collect(),
            None => vec![self],
        }
    }

    /// A field, an element or a lane of a constant.
    pub(super) fn part(self, index: u32) -> Option<Self> {
        Self::present(llvm!(LLVMGetAggregateElement(self.0, index)))
    }

    /// The opcode of an instruction or of a constant expression. One that a later LLVM has added matches no other.
    pub fn opcode(self) -> Option<Opcode> {
        let opcode = enums::opcode(if self.is_instruction() {
            llvm!(enums::LLVMGetInstructionOpcode(self.0))
        } else {
            self.is_expression().then(|| llvm!(enums::LLVMGetConstOpcode(self.0)))?
        });
        // The passes take it for a value of which nothing is known. That is wrong if it branches or touches memory.
        let takes_address = || self.operands().iter().any(|it| it.ty().element().address_space().is_some());
        if matches!(opcode, enums::UNKNOWN) && (self.ty().is_void() || takes_address()) {
            diagnostics::report(format!("choir does not know the instruction `{}`", self.spelling().trim()));
        }
        Some(opcode)
    }

    /// As LLVM prints it.
    pub(super) fn spelling(self) -> String {
        let printed = llvm!(LLVMPrintValueToString(self.0));
        let spelling = llvm!(std::ffi::CStr::from_ptr(printed)).to_string_lossy().into_owned();
        llvm!(LLVMDisposeMessage(printed));
        spelling
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn operand(self, index: usize) -> Self {
        Self(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    /// The operands of an instruction or a constant.
    pub fn operands(self) -> Vec<Self> {
        (0..llvm!(LLVMGetNumOperands(self.0)) as usize).map(|index| self.operand(index)).collect()
    }

    pub fn set_operand(self, index: usize, value: Self) {
        llvm!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// What uses it, each once.
    pub fn users(self) -> Vec<Self> {
        let mut seen = std::collections::HashSet::new();
        let uses = list(llvm!(LLVMGetFirstUse(self.0)), LLVMGetNextUse);
        uses.map(|used| Self(llvm!(LLVMGetUser(used)))).filter(|user| seen.insert(*user)).collect()
    }

    pub fn replace_uses(self, with: Self) {
        llvm!(LLVMReplaceAllUsesWith(self.0, with.0));
    }

    /// The alignment of a memory access, an `alloca` or a global; zero if none is stated.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.0))
    }

    pub fn aligned(self, bytes: u64) -> Self {
        llvm!(LLVMSetAlignment(self.0, bytes as u32));
        self
    }

    /// A constant pointer, in another address space.
    pub fn constant_cast(self, to: Type) -> Self {
        Self(llvm!(LLVMConstPointerCast(self.0, to.0)))
    }

    /// A constant pointer, some bytes further on.
    pub fn constant_offset(self, bytes: u64) -> Self {
        let [byte, long] = [8, 64].map(|bits| Type(llvm!(LLVMIntTypeInContext(self.context(), bits))));
        Self(llvm!(LLVMConstGEP2(byte.0, self.0, &mut long.constant(bytes as i64).0, 1)))
    }

    /// An integer constant, as a pointer.
    pub fn constant_address(self, to: Type) -> Self {
        Self(llvm!(LLVMConstIntToPtr(self.0, to.0)))
    }
}

/// Instructions.
impl Value {
    pub fn block(self) -> Block {
        Block(llvm!(LLVMGetInstructionParent(self.0)))
    }

    pub fn next(self) -> Option<Self> {
        Self::present(llvm!(LLVMGetNextInstruction(self.0)))
    }

    pub fn erase(self) {
        llvm!(LLVMInstructionEraseFromParent(self.0));
    }

    /// Gives its uses to `value`, and erases it.
    pub fn replace(self, value: Self) {
        self.replace_uses(value);
        self.erase();
    }

    pub fn is_phi(self) -> bool {
        self.is(Opcode::LLVMPHI)
    }

    pub fn is_call(self) -> bool {
        self.is(Opcode::LLVMCall)
    }

    /// What a call calls: a function, a pointer or inline assembly.
    pub fn called(self) -> Self {
        Self(llvm!(LLVMGetCalledValue(self.0)))
    }

    /// The function, if this is a direct call.
    pub fn callee(self) -> Option<Self> {
        self.is_call().then(|| self.called()).filter(|called| called.is_function())
    }

    /// The name of the function, if this is a direct call; else nothing.
    pub fn callee_name(self) -> String {
        self.callee().map(Self::name).unwrap_or_default()
    }

    pub fn called_type(self) -> Type {
        Type(llvm!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn arguments(self) -> Vec<Self> {
        (0..llvm!(LLVMGetNumArgOperands(self.0)) as usize).map(|index| self.operand(index)).collect()
    }

    /// The text of inline assembly.
    pub fn assembly(self) -> String {
        let mut length = 0;
        text(llvm!(LLVMGetInlineAsmAsmString(self.0, &mut length)), length)
    }

    /// Whether an `or` has operands with no bit in common.
    pub fn is_disjoint(self) -> bool {
        self.is_instruction() && llvm!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// What it does, if it is an `atomicrmw` of a kind that LLVM 22 has.
    pub fn update(self) -> Option<super::Update> {
        self.is(Opcode::LLVMAtomicRMW).then(|| enums::update(llvm!(enums::LLVMGetAtomicRMWBinOp(self.0))))?
    }

    pub fn predicate(self) -> Predicate {
        enums::predicate(llvm!(enums::LLVMGetICmpPredicate(self.0)))
    }

    pub fn float_predicate(self) -> LLVMRealPredicate {
        enums::float_predicate(llvm!(enums::LLVMGetFCmpPredicate(self.0)))
    }

    /// Lets an `add`, `sub`, `mul` or `shl` overflow as a signed number.
    pub fn allow_signed_wrap(self) {
        llvm!(LLVMSetNSW(self.0, 0));
    }

    /// Whether a float operation may give either zero for the other.
    pub fn ignores_zero_sign(self) -> bool {
        llvm!(LLVMGetFastMathFlags(self.0)) & LLVMFastMathNoSignedZeros != 0
    }

    /// Whether an operation on floats may assume that it meets no NaN.
    pub fn assumes_no_nans(self) -> bool {
        llvm!(LLVMGetFastMathFlags(self.0)) & LLVMFastMathNoNaNs != 0
    }

    /// A phi's values, each with the block that it comes from.
    pub fn incoming(self) -> Vec<(Self, Block)> {
        let edge =
            |index| llvm!((Self(LLVMGetIncomingValue(self.0, index)), Block(LLVMGetIncomingBlock(self.0, index))));
        (0..llvm!(LLVMCountIncoming(self.0))).map(edge).collect()
    }

    /// A phi's value on the edge from a block.
    pub fn coming_from(self, from: Block) -> Option<Self> {
        self.incoming().into_iter().find(|edge| edge.1 == from).map(|edge| edge.0)
    }

    pub fn add_incoming(self, mut value: Self, mut from: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// A conditional branch's condition, and where it goes if true and if false.
    pub fn as_branch(self) -> Option<(Self, Block, Block)> {
        (self.is(Opcode::LLVMBr) && llvm!(LLVMGetNumSuccessors(self.0)) == 2).then(|| {
            llvm!((
                Self(LLVMGetCondition(self.0)),
                Block(LLVMGetSuccessor(self.0, 0)),
                Block(LLVMGetSuccessor(self.0, 1))
            ))
        })
    }

    pub fn set_condition(self, condition: Self) {
        llvm!(LLVMSetCondition(self.0, condition.0));
    }

    /// A switch's values, each with where it goes. The default is not among them.
    pub fn cases(self) -> Vec<(Self, Block)> {
        let case = |(index, to)| (Self(llvm!(LLVMGetSwitchCaseValue(self.0, index))), to);
        (0..).zip(self.block().successors()).skip(1).map(case).collect()
    }

    pub fn add_case(self, value: Self, to: Block) {
        llvm!(LLVMAddCase(self.0, value.0, to.0));
    }

    /// Whether an `extractvalue` or an `insertvalue` is of the first field.
    pub fn is_of_first_field(self) -> bool {
        llvm!(*LLVMGetIndices(self.0)) == 0
    }

    /// What an `alloca` holds.
    pub fn allocated_type(self) -> Type {
        Type(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// What a `getelementptr` steps over.
    pub fn stepped_type(self) -> Type {
        Type(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// Whether a `getelementptr` promises to stay within its object.
    pub fn is_in_bounds(self) -> bool {
        llvm!(LLVMIsInBounds(self.0)) != 0
    }

    pub fn copy_offset_flags(self, from: Self) {
        llvm!(LLVMGEPSetNoWrapFlags(self.0, LLVMGEPGetNoWrapFlags(from.0)));
    }

    /// Whether a load or a store is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        let is_atomic = llvm!(enums::LLVMGetOrdering(self.0)) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic as u32;
        !is_atomic && llvm!(LLVMGetVolatile(self.0)) == 0
    }

    /// Whether a memory access or a fence has this ordering, or one that both acquires and releases.
    fn has_ordering(self, least: LLVMAtomicOrdering) -> bool {
        let is_swap = self.is(Opcode::LLVMAtomicCmpXchg);
        let own =
            llvm!(if is_swap { enums::LLVMGetCmpXchgSuccessOrdering(self.0) } else { enums::LLVMGetOrdering(self.0) });
        own == least as u32 || own >= LLVMAtomicOrdering::LLVMAtomicOrderingAcquireRelease as u32
    }

    pub fn acquires(self) -> bool {
        self.has_ordering(LLVMAtomicOrdering::LLVMAtomicOrderingAcquire)
    }

    pub fn releases(self) -> bool {
        self.has_ordering(LLVMAtomicOrdering::LLVMAtomicOrderingRelease)
    }

    /// Whether it is an atomic or a fence of the narrowest scope, which on the CPU is a block's.
    pub fn is_single_thread(self) -> bool {
        llvm!(LLVMIsAtomic(self.0) != 0 && LLVMIsAtomicSingleThread(self.0) != 0)
    }

    pub fn volatile(self) -> Self {
        llvm!(LLVMSetVolatile(self.0, 1));
        self
    }

    /// Adds fast-math flags, if it can have any.
    pub fn add_fast_math(self, flags: u32) {
        if llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0 {
            llvm!(LLVMSetFastMathFlags(self.0, LLVMGetFastMathFlags(self.0) | flags));
        }
    }
}

/// Functions and global variables.
impl Value {
    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.0)) != 0
    }

    /// Whether it is a function that this LLVM has built in. A name that starts with `llvm.` may be another version's.
    pub fn is_intrinsic(self) -> bool {
        llvm!(LLVMGetIntrinsicID(self.0)) != 0
    }

    /// A function's type, or the type of what a variable holds.
    pub fn content_type(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.0)))
    }

    pub fn linkage(self) -> Linkage {
        enums::linkage(llvm!(enums::LLVMGetLinkage(self.0)))
    }

    pub fn is_local(self) -> bool {
        matches!(self.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage)
    }

    /// Sets the linkage, and forgets what the host's linker would have been told.
    pub fn set_linkage(self, linkage: Linkage) {
        llvm!({
            LLVMSetVisibility(self.0, LLVMVisibility::LLVMDefaultVisibility);
            LLVMSetDLLStorageClass(self.0, LLVMDLLStorageClass::LLVMDefaultStorageClass);
            LLVMSetLinkage(self.0, linkage);
            if self.is_function() || self.is_variable() {
                inkwell::llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
                LLVMSetSection(self.0, c"".as_ptr());
            }
        });
    }

    pub fn set_visibility(self, visibility: LLVMVisibility) {
        llvm!(LLVMSetVisibility(self.0, visibility));
    }

    pub fn initializer(self) -> Option<Self> {
        Self::present(llvm!(LLVMGetInitializer(self.0)))
    }

    pub fn set_initializer(self, value: Self) {
        llvm!(LLVMSetInitializer(self.0, value.0));
    }

    pub fn is_read_only(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.0)) != 0
    }

    pub fn set_read_only(self) {
        llvm!(LLVMSetGlobalConstant(self.0, 1));
    }

    /// Says that the loader may write the variable.
    pub fn set_externally_initialised(self) {
        llvm!(LLVMSetExternallyInitialized(self.0, 1));
    }

    /// Whether the variable may share its address with another of the same content.
    pub fn has_no_identity(self) -> bool {
        llvm!(enums::LLVMGetUnnamedAddress(self.0)) != 0
    }

    /// Puts data in front of a function's first instruction.
    pub fn set_prefix(self, data: Self) {
        llvm!(LLVMSetPrefixData(self.0, data.0));
    }

    pub fn is_thread_local(self) -> bool {
        llvm!(LLVMIsThreadLocal(self.0)) != 0
    }

    /// Removes a function or a variable that nothing uses.
    pub fn delete(self) {
        if self.is_function() { llvm!(LLVMDeleteFunction(self.0)) } else { llvm!(LLVMDeleteGlobal(self.0)) }
    }

    pub fn params(self) -> Vec<Self> {
        list(llvm!(LLVMGetFirstParam(self.0)), LLVMGetNextParam).map(Self).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        list(llvm!(LLVMGetFirstBasicBlock(self.0)), LLVMGetNextBasicBlock).map(Block).collect()
    }

    pub fn entry_block(self) -> Block {
        Block(llvm!(LLVMGetEntryBasicBlock(self.0)))
    }

    pub fn instructions(self) -> Vec<Self> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    pub fn append_block(self) -> Block {
        Block(llvm!(LLVMAppendBasicBlockInContext(self.context(), self.0, c"".as_ptr())))
    }

    /// Moves the code of the function `from` into this one, whose first parameters are of the same types.
    pub fn take_body(self, from: Self) {
        use inkwell::llvm_sys::debuginfo::{LLVMGetSubprogram, LLVMSetSubprogram};
        for block in from.blocks() {
            llvm!(LLVMRemoveBasicBlockFromParent(block.0));
            llvm!(LLVMAppendExistingBasicBlock(self.0, block.0));
        }
        from.params().into_iter().zip(self.params()).for_each(|(old, new)| old.replace_uses(new));
        llvm!(LLVMSetSubprogram(self.0, LLVMGetSubprogram(from.0)));
    }

    /// The direct calls of a function.
    pub fn calls(self) -> Vec<Self> {
        self.users().into_iter().filter(|user| user.callee() == Some(self)).collect()
    }

    /// The function that makes each of its [`Self::calls`].
    pub fn callers(self) -> impl Iterator<Item = Self> {
        self.calls().into_iter().map(|call| call.block().function())
    }

    /// The calling convention of a function or a call.
    pub fn convention(self) -> u32 {
        if self.is_function() {
            llvm!(LLVMGetFunctionCallConv(self.0))
        } else {
            llvm!(LLVMGetInstructionCallConv(self.0))
        }
    }

    pub fn set_convention(self, convention: u32) {
        if self.is_function() {
            llvm!(LLVMSetFunctionCallConv(self.0, convention));
        } else {
            llvm!(LLVMSetInstructionCallConv(self.0, convention));
        }
    }

    pub fn drop_personality(self) {
        if llvm!(LLVMHasPersonalityFn(self.0)) != 0 {
            llvm!(LLVMSetPersonalityFn(self.0, std::ptr::null_mut()));
        }
    }
}
