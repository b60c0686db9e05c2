//! An untyped view of LLVM IR, for passes that rewrite arbitrary instructions.
//!
//! inkwell owns contexts, modules and target machines. Its values are typed by what they hold, which suits a front
//! end; a pass that clones or matches any instruction wants one handle for all of them.
//!
//! Handles are copies of LLVM's pointers. As with inkwell's, one must not be used after what it names was erased,
//! its module was dropped, or passes ran (functions and globals that are not discardable outlive passes).

/// Calls LLVM's C API.
macro_rules! llvm {
    ($call:expr) => {{
        // SAFETY: the handles are live by the rule above, and each caller passes the kind of value that the function
        // takes, with buffers that outlive the call.
        unsafe { $call }
    }};
}

mod attribute;
mod block;
mod builder;
mod constant;
mod debug;
mod diagnostics;
mod enums;
mod image;
#[cfg(test)]
pub(crate) mod interpreter;
mod module;
mod substitute;
#[cfg(test)]
mod tests;
mod trace;
mod ty;
mod value;
mod widen;

pub use attribute::{Attribute, Position};
pub use block::{Cloned, clone_blocks};
pub use builder::Builder;
pub use constant::ConstAddress;
pub use diagnostics::{Subject, llvm_version};
pub use image::ByteImage;
pub use inkwell::context::Context;
pub use inkwell::llvm_sys::LLVMAtomicRMWBinOp as Update;
pub use inkwell::llvm_sys::{LLVMIntPredicate as Predicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode};
pub use module::Module;
pub(crate) use trace::Trace;
pub use widen::Wrapping;

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub LLVMValueRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub LLVMTypeRef);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub LLVMBasicBlockRef);

/// Collects one of LLVM's linked lists.
fn list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(llvm!(next(item))))
}

/// Copies a string that LLVM gives as a pointer and a length.
fn text(start: *const std::ffi::c_char, length: usize) -> String {
    if start.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(llvm!(std::slice::from_raw_parts(start.cast(), length))).into_owned()
}
