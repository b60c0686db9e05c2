//! Attributes of functions and calls, and the metadata of loops.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use inkwell::llvm_sys::ir_reader::LLVMParseIRInContext2;
use inkwell::llvm_sys::prelude::*;

use super::{Type, Value, diagnostics, text};

/// What an attribute describes.
#[derive(Clone, Copy)]
pub enum Position {
    Function,
    Result,
    Param(usize),
}

impl Position {
    fn index(self) -> u32 {
        match self {
            Self::Function => u32::MAX,
            Self::Result => 0,
            Self::Param(index) => index as u32 + 1,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Attribute<'a> {
    Flag(&'a str),
    Number(&'a str, u64),
    /// A name, and what follows it in brackets. LLVM packs that into a number as its version pleases.
    Spelled(&'a str, &'a str),
    Typed(&'a str, Type),
    Text(&'a str, &'a str),
    /// An integer of so many bits lies in `start..end`.
    Range {
        bits: u32,
        start: u64,
        end: u64,
    },
}

impl Attribute<'_> {
    pub const NO_MEMORY: Self = Self::Spelled("memory", "none");
    /// Reads and writes only memory that the module cannot reach.
    pub const HIDDEN_MEMORY: Self = Self::Spelled("memory", "inaccessiblemem: readwrite");
}

fn kind(name: &str) -> u32 {
    llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

fn known_kind(name: &str) -> u32 {
    match kind(name) {
        0 => diagnostics::give_up(&format!("it has no attribute `{name}`")),
        kind => kind,
    }
}

/// Parses a module, and takes from it an attribute or a node. Those belong to the context, and outlive the module.
fn parse<T>(context: LLVMContextRef, source: &str, take: impl FnOnce(LLVMModuleRef) -> T) -> T {
    let buffer = llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(source.as_ptr().cast(), source.len(), c"".as_ptr()));
    let mut module = std::ptr::null_mut();
    if llvm!(LLVMParseIRInContext2(context, buffer, &mut module, std::ptr::null_mut())) != 0 {
        diagnostics::give_up(&format!("it cannot parse `{source}`"));
    }
    let taken = take(module);
    llvm!(LLVMDisposeModule(module));
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    taken
}

/// Functions and calls.
impl Value {
    pub fn add_attribute(self, position: Position, attribute: Attribute<'_>) {
        let context = self.context();
        let attribute = llvm!(match attribute {
            Attribute::Flag(name) => LLVMCreateEnumAttribute(context, known_kind(name), 0),
            Attribute::Number(name, value) => LLVMCreateEnumAttribute(context, known_kind(name), value),
            Attribute::Spelled(name, value) =>
                parse(context, &format!("declare void @f() {name}({value})"), |module| {
                    LLVMGetEnumAttributeAtIndex(LLVMGetFirstFunction(module), Position::Function.index(), kind(name))
                }),
            Attribute::Typed(name, ty) => LLVMCreateTypeAttribute(context, known_kind(name), ty.0),
            Attribute::Range { bits, start, end } =>
                LLVMCreateConstantRangeAttribute(context, known_kind("range"), bits, &start, &end),
            Attribute::Text(key, value) => LLVMCreateStringAttribute(
                context,
                key.as_ptr().cast(),
                key.len() as u32,
                value.as_ptr().cast(),
                value.len() as u32
            ),
        });
        let add = if self.is_function() { LLVMAddAttributeAtIndex } else { LLVMAddCallSiteAttribute };
        llvm!(add(self.0, position.index(), attribute));
    }

    /// Where `value` is among a function's parameters, if it is one.
    pub fn position_of(self, value: Self) -> Option<Position> {
        self.params().iter().position(|&param| param == value).map(Position::Param)
    }

    pub fn add_flags(self, position: Position, names: &[&str]) {
        names.iter().for_each(|name| self.add_attribute(position, Attribute::Flag(name)));
    }

    pub fn has_attribute(self, position: Position, name: &str) -> bool {
        let get = if self.is_function() { LLVMGetEnumAttributeAtIndex } else { LLVMGetCallSiteEnumAttribute };
        !llvm!(get(self.0, position.index(), kind(name))).is_null()
    }

    /// The alignment that a call states for an argument, or one.
    pub fn argument_alignment(self, index: usize) -> u64 {
        let found = llvm!(LLVMGetCallSiteEnumAttribute(self.0, Position::Param(index).index(), kind("align")));
        if found.is_null() { 1 } else { llvm!(LLVMGetEnumAttributeValue(found)) }
    }

    /// Removes attributes of the whole function or call. A name that LLVM does not know is a text attribute's.
    pub fn remove_attributes(self, names: &[&str]) {
        self.remove_attributes_at(Position::Function, names);
    }

    pub fn remove_attributes_at(self, position: Position, names: &[&str]) {
        let (index, is_function) = (position.index(), self.is_function());
        for name in names {
            let (key, length) = (name.as_ptr().cast(), name.len() as u32);
            llvm!(match (kind(name), is_function) {
                (0, true) => LLVMRemoveStringAttributeAtIndex(self.0, index, key, length),
                (0, false) => LLVMRemoveCallSiteStringAttribute(self.0, index, key, length),
                (kind, true) => LLVMRemoveEnumAttributeAtIndex(self.0, index, kind),
                (kind, false) => LLVMRemoveCallSiteEnumAttribute(self.0, index, kind),
            });
        }
    }

    /// Whether a function has a text attribute.
    pub fn has_text_attribute(self, position: Position, key: &str) -> bool {
        !llvm!(LLVMGetStringAttributeAtIndex(self.0, position.index(), key.as_ptr().cast(), key.len() as u32)).is_null()
    }

    /// A call's text attribute.
    pub fn text_attribute(self, key: &str) -> Option<String> {
        let index = Position::Function.index();
        let found = llvm!(LLVMGetCallSiteStringAttribute(self.0, index, key.as_ptr().cast(), key.len() as u32));
        let mut length = 0;
        (!found.is_null()).then(|| text(llvm!(LLVMGetStringAttributeValue(found, &mut length)), length as usize))
    }

    /// Whether it is a call that must not be made to depend on more conditions.
    pub fn is_convergent(self) -> bool {
        let marked = |value: Self| value.has_attribute(Position::Function, "convergent");
        self.is_call() && (marked(self) || self.callee().is_some_and(marked))
    }
}

/// A metadata node.
#[derive(Clone, Copy)]
pub struct Metadata(LLVMMetadataRef);

/// Instructions.
impl Value {
    fn node(self, items: &mut [LLVMMetadataRef]) -> Metadata {
        Metadata(llvm!(LLVMMDNodeInContext2(self.context(), items.as_mut_ptr(), items.len())))
    }

    fn metadata_kind(self, name: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as u32))
    }

    pub fn metadata(self, name: &str) -> Option<Self> {
        Self::present(llvm!(LLVMGetMetadata(self.0, self.metadata_kind(name))))
    }

    pub fn set_metadata(self, name: &str, node: Metadata) {
        llvm!(LLVMSetMetadata(self.0, self.metadata_kind(name), LLVMMetadataAsValue(self.context(), node.0)));
    }

    pub fn remove_metadata(self, name: &str) {
        llvm!(LLVMSetMetadata(self.0, self.metadata_kind(name), std::ptr::null_mut()));
    }

    /// Says of a load that nothing ever changes what it reads.
    pub fn invariant(self) -> Self {
        self.set_metadata("invariant.load", self.empty_node());
        self
    }

    pub fn empty_node(self) -> Metadata {
        self.node(&mut [])
    }

    /// `!{!"name", items…}`.
    pub fn named_node(self, name: &str, items: &[Metadata]) -> Metadata {
        let name = llvm!(LLVMMDStringInContext2(self.context(), name.as_ptr().cast(), name.len()));
        self.node(&mut [name].into_iter().chain(items.iter().map(|item| item.0)).collect::<Vec<_>>())
    }

    /// `!{!"name", i32 number}`.
    pub fn numbered_node(self, name: &str, number: u32) -> Metadata {
        let number = llvm!(LLVMConstInt(LLVMInt32TypeInContext(self.context()), number.into(), 0));
        self.named_node(name, &[Metadata(llvm!(LLVMValueAsMetadata(number)))])
    }

    /// Gives a loop's back edge these properties.
    pub fn set_loop_properties(self, properties: &[Metadata]) {
        // A loop's node starts with itself, which also makes it distinct.
        let placeholder = llvm!(LLVMTemporaryMDNode(self.context(), std::ptr::null_mut(), 0));
        let node =
            self.node(&mut [placeholder].into_iter().chain(properties.iter().map(|it| it.0)).collect::<Vec<_>>());
        self.set_metadata("llvm.loop", node);
        llvm!(LLVMMetadataReplaceAllUsesWith(placeholder, node.0));
    }

    /// Whether a loop's back edge has the property.
    pub fn has_loop_property(self, name: &str) -> bool {
        self.loop_property(name).is_some()
    }

    /// The number that a loop's back edge has for the property.
    pub fn loop_number(self, name: &str) -> Option<u32> {
        Some(self.loop_property(name)?.operands().get(1)?.as_int()? as u32)
    }

    fn loop_property(self, name: &str) -> Option<Self> {
        let items = |node: Self| node.operands().into_iter().filter(|item| !item.0.is_null());
        let is_named = |item: Self| {
            let mut length = 0;
            text(llvm!(LLVMGetMDString(item.0, &mut length)), length as usize) == name
        };
        self.metadata("llvm.loop").into_iter().flat_map(items).find(|&node| items(node).any(is_named))
    }

    /// A new access group: a distinct, empty node.
    pub fn new_access_group(self) -> Metadata {
        // The C API makes no distinct node, but the parser does.
        parse(self.context(), "!group = !{!0}\n!0 = distinct !{}", |module| {
            let mut node = std::ptr::null_mut();
            llvm!(LLVMGetNamedMetadataOperands(module, c"group".as_ptr(), &mut node));
            Metadata(llvm!(LLVMValueAsMetadata(node)))
        })
    }
}
