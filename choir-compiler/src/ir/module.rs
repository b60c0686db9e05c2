//! Modules: reading, linking, optimising and writing them.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target::*;
use inkwell::llvm_sys::transforms::pass_builder::*;
use inkwell::llvm_sys::{bit_reader, linker};
use inkwell::targets::TargetMachine;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use super::diagnostics::{llvm_version, mismatch, note_error, take_errors};
use super::{Context, Linkage, Type, Value, list};
use crate::{Error, Result};

/// Passes and their options as LLVM 22 spells them, and as LLVM does from some later version.
const RENAMED: [(&str, u32, &str); 1] = [("gvn<no-pre", 23, "gvn<no-scalar-pre")];

pub struct Module<'c> {
    pub inner: inkwell::module::Module<'c>,
    context: &'c Context,
}

fn unreadable() -> Error {
    Error::Toolchain(format!("cannot read LLVM bitcode: {}", take_errors().unwrap_or_default()))
}

impl<'c> Module<'c> {
    pub fn new(context: &'c Context) -> Self {
        // Without a handler, an error ends the process.
        llvm!(LLVMContextSetDiagnosticHandler(context.raw(), Some(note_error), null_mut()));
        Self { inner: context.create_module("choir"), context }
    }

    pub fn parse(context: &'c Context, bitcode: &[u8]) -> Result<Self> {
        let module = Self::new(context);
        module.link(bitcode)?;
        Ok(module)
    }

    /// Exactly the module that wrote `bitcode`. [`Self::parse`] leaves out what nothing uses.
    pub fn read(context: &'c Context, bitcode: &[u8]) -> Result<Self> {
        let (empty, mut raw) = (Self::new(context), null_mut());
        let buffer =
            llvm!(LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0));
        let has_failed = llvm!(bit_reader::LLVMParseBitcodeInContext2(context.raw(), buffer, &mut raw)) != 0;
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        if has_failed {
            return Err(unreadable());
        }
        Ok(Self { inner: llvm!(inkwell::module::Module::new(raw)), ..empty })
    }

    #[cfg(test)]
    pub fn parse_text(context: &'c Context, text: &str) -> Result<Self> {
        let terminated = [text.as_bytes(), &[0]].concat();
        let buffer = inkwell::memory_buffer::MemoryBuffer::create_from_memory_range_copy(&terminated, "text");
        Ok(Self { inner: context.create_module_from_ir(buffer).map_err(Error::internal)?, ..Self::new(context) })
    }

    fn raw(&self) -> LLVMModuleRef {
        self.inner.as_mut_ptr()
    }

    /// Fails if LLVM has reported errors.
    pub fn check(&self) -> Result<()> {
        take_errors().map_or(Ok(()), |errors| Err(mismatch(llvm_version(), format!("LLVM: {errors}"))))
    }

    pub fn verify(&self) -> Result<()> {
        self.inner.verify().map_err(|fault| mismatch(llvm_version(), fault.to_string()))
    }

    /// Adds all that `bitcode` defines.
    pub fn link(&self, bitcode: &[u8]) -> Result<()> {
        self.link_as(bitcode, |_| None)
    }

    /// Adds what `bitcode` defines of this module's declarations, and what that needs in turn. The rest is not read.
    pub fn link_needed(&self, bitcode: &[u8]) -> Result<()> {
        // The linker takes a `linkonce` definition only when something refers to it.
        self.link_as(bitcode, |symbol| (!symbol.is_local()).then_some(Linkage::LLVMLinkOnceODRLinkage))
    }

    /// As [`Self::link_needed`], but only globals keep their names.
    pub fn link_needed_unnamed(&self, bitcode: &[u8]) -> Result<()> {
        llvm!(LLVMContextSetDiscardValueNames(self.context.raw(), 1));
        let linked = self.link_needed(bitcode);
        // LLVM parses no text otherwise.
        llvm!(LLVMContextSetDiscardValueNames(self.context.raw(), 0));
        linked
    }

    /// What `bitcode` defines for other modules. No function's body is read.
    pub fn exported_names(context: &'c Context, bitcode: &[u8]) -> Result<Vec<String>> {
        let module = Self::new(context).read_lazily(bitcode)?;
        Ok(module.symbols().into_iter().filter(|it| !it.is_declaration() && !it.is_local()).map(Value::name).collect())
    }

    /// Another module in this one's context. It reads bodies from `bitcode` later, so it must not outlive that.
    fn read_lazily(&self, bitcode: &[u8]) -> Result<Self> {
        let mut raw = null_mut();
        let buffer =
            llvm!(LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0));
        if llvm!(bit_reader::LLVMGetBitcodeModuleInContext2(self.context.raw(), buffer, &mut raw)) != 0 {
            return Err(unreadable());
        }
        Ok(Self { inner: llvm!(inkwell::module::Module::new(raw)), context: self.context })
    }

    /// Links `bitcode`, once `linkage` has said which of its definitions are to change theirs.
    pub fn link_as(&self, bitcode: &[u8], linkage: impl Fn(Value) -> Option<Linkage>) -> Result<()> {
        let source = self.read_lazily(bitcode)?;
        for symbol in source.symbols().into_iter().filter(|it| !it.is_declaration()) {
            if let Some(linkage) = linkage(symbol).filter(|_| !symbol.name().starts_with("llvm.")) {
                symbol.set_linkage(linkage);
            }
        }
        // The source keeps its own data layout: bodies are read only now, and AMD's would change the type of `alloca`.
        if !self.inner.get_triple().as_str().is_empty() {
            source.inner.set_triple(&self.inner.get_triple());
        }
        // The linker consumes the source, and with it the last use of `bitcode`.
        let source = std::mem::ManuallyDrop::new(source);
        llvm!(linker::LLVMLinkModules2(self.raw(), source.raw()));
        for alias in self.aliases() {
            alias.replace_uses(Value(llvm!(LLVMAliasGetAliasee(alias.0))));
        }
        self.check()
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        let buffer = llvm!(inkwell::llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.raw()));
        let bytes =
            llvm!(std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer))).to_vec();
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        bytes
    }

    /// Runs a pipeline in the syntax of LLVM 22's `opt`.
    pub fn run(&self, passes: &str, machine: Option<&TargetMachine>) -> Result<()> {
        let renamed = RENAMED.iter().filter(|(_, since, _)| llvm_version() >= *since);
        let pipeline = renamed.fold(passes.to_owned(), |pipeline, (old, _, new)| pipeline.replace(old, new));
        let pipeline = CString::new(pipeline).map_err(Error::internal)?;
        let options = llvm!(LLVMCreatePassBuilderOptions());
        llvm!(LLVMPassBuilderOptionsSetSLPVectorization(options, 1));
        // AMD's vectors of two are for the SLP vectoriser. A loop's second copy would only cost registers.
        let is_amd = machine.is_some_and(|it| it.get_triple().as_str().to_bytes().starts_with(b"amdgcn"));
        llvm!(LLVMPassBuilderOptionsSetLoopVectorization(options, (!is_amd).into()));
        llvm!(LLVMPassBuilderOptionsSetLoopInterleaving(options, (!is_amd).into()));
        let machine = machine.map_or(null_mut(), TargetMachine::as_mut_ptr);
        let error = llvm!(LLVMRunPasses(self.raw(), pipeline.as_ptr(), machine, options));
        llvm!(LLVMDisposePassBuilderOptions(options));
        if error.is_null() {
            return self.check();
        }
        let message = llvm!(LLVMGetErrorMessage(error));
        let error = mismatch(llvm_version(), llvm!(CStr::from_ptr(message)).to_string_lossy());
        llvm!(LLVMDisposeErrorMessage(message));
        Err(error)
    }

    pub fn functions(&self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstFunction(self.raw())), LLVMGetNextFunction).map(Value).collect()
    }

    pub fn definitions(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> + use<> {
        self.definitions().into_iter().flat_map(Value::instructions)
    }

    pub fn declarations(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| function.is_declaration()).collect()
    }

    pub fn variables(&self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstGlobal(self.raw())), LLVMGetNextGlobal).map(Value).collect()
    }

    fn aliases(&self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstGlobalAlias(self.raw())), LLVMGetNextGlobalAlias).map(Value).collect()
    }

    pub fn symbols(&self) -> Vec<Value> {
        [self.functions(), self.variables(), self.aliases()].concat()
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::present(llvm!(LLVMGetNamedFunctionWithLength(self.raw(), name.as_ptr().cast(), name.len())))
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        Value::present(llvm!(LLVMGetNamedGlobalWithLength(self.raw(), name.as_ptr().cast(), name.len())))
    }

    /// The direct calls of the function `name`.
    pub fn calls(&self, name: &str) -> Vec<Value> {
        self.function(name).map(Value::calls).unwrap_or_default()
    }

    /// The direct calls of the function `name` that `caller` makes.
    pub fn calls_in(&self, caller: Value, name: &str) -> Vec<Value> {
        self.calls(name).into_iter().filter(|call| call.block().function() == caller).collect()
    }

    pub fn add_function(&self, name: &str, ty: Type) -> Value {
        let function = Value(llvm!(LLVMAddFunction(self.raw(), c"".as_ptr(), ty.0)));
        function.set_name(name);
        function
    }

    pub fn add_variable(&self, name: &str, ty: Type, address_space: u32) -> Value {
        let variable = Value(llvm!(LLVMAddGlobalInAddressSpace(self.raw(), ty.0, c"".as_ptr(), address_space)));
        variable.set_name(name);
        variable
    }

    /// Replaces a function by a bare declaration of the same name and type, and returns that.
    pub fn drop_body(&self, function: Value) -> Value {
        let (name, declaration) = (function.name(), self.add_function("", function.content_type()));
        declaration.set_convention(function.convention());
        function.replace_uses(declaration);
        function.delete();
        declaration.set_name(&name);
        declaration
    }

    /// Gives a function a COMDAT group of its own name.
    pub fn put_in_own_group(&self, function: Value) {
        let group = self.inner.get_or_insert_comdat(&function.name());
        llvm!(inkwell::llvm_sys::comdat::LLVMSetComdat(function.0, group.as_mut_ptr()));
    }

    /// Makes every definition private to the module, but those that `keeps` accepts.
    pub fn internalise(&self, keeps: impl Fn(&str) -> bool) {
        for symbol in self.symbols().into_iter().filter(|symbol| !symbol.is_declaration()) {
            let name = symbol.name();
            if name.starts_with("llvm.") {
                // Lists such as `llvm.used` would keep host code alive.
                symbol.delete();
            } else {
                symbol.set_linkage(if keeps(&name) {
                    Linkage::LLVMExternalLinkage
                } else {
                    Linkage::LLVMInternalLinkage
                });
            }
        }
    }

    /// A lifetime marker must name an `alloca` itself, so it goes before one is replaced.
    pub fn remove_lifetimes(&self) {
        let markers = self.declarations().into_iter().filter(|function| function.name().starts_with("llvm.lifetime."));
        markers.flat_map(Value::calls).for_each(Value::erase);
    }

    pub fn void(&self) -> Type {
        Type(llvm!(LLVMVoidTypeInContext(self.context.raw())))
    }

    pub fn int(&self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context.raw(), bits)))
    }

    pub fn f32(&self) -> Type {
        Type(llvm!(LLVMFloatTypeInContext(self.context.raw())))
    }

    pub fn f64(&self) -> Type {
        Type(llvm!(LLVMDoubleTypeInContext(self.context.raw())))
    }

    pub fn bytes(&self, count: u64) -> Type {
        self.int(8).array(count)
    }

    pub fn structure(&self, fields: &[Type]) -> Type {
        let count = fields.len() as u32;
        Type(llvm!(LLVMStructTypeInContext(self.context.raw(), fields.as_ptr().cast_mut().cast(), count, 0)))
    }

    pub fn pointer(&self, address_space: u32) -> Type {
        Type(llvm!(LLVMPointerTypeInContext(self.context.raw(), address_space)))
    }

    pub(super) fn layout(&self) -> LLVMTargetDataRef {
        llvm!(LLVMGetModuleDataLayout(self.raw()))
    }

    pub fn size_of(&self, ty: Type) -> u64 {
        llvm!(LLVMABISizeOfType(self.layout(), ty.0))
    }

    /// The bytes that a load or a store touches. [`Self::size_of`] rounds that up to the alignment.
    pub fn stored_size_of(&self, ty: Type) -> u64 {
        llvm!(LLVMStoreSizeOfType(self.layout(), ty.0))
    }

    pub fn align_of(&self, ty: Type) -> u64 {
        llvm!(LLVMABIAlignmentOfType(self.layout(), ty.0)).into()
    }

    /// The field of a struct that holds byte `offset`, and where that field starts.
    pub(super) fn field_at(&self, ty: Type, offset: u64) -> (u32, u64) {
        let field = llvm!(LLVMElementAtOffset(self.layout(), ty.0, offset));
        (field, llvm!(LLVMOffsetOfElement(self.layout(), ty.0, field)))
    }
}
