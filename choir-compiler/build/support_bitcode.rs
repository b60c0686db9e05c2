//! Turns rustc's bitcode of the support library into a small module that suits every target.

use crate::portable;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::llvm_sys::core::{
    LLVMGetCalledValue, LLVMIsACallInst, LLVMIsALoadInst, LLVMSetPersonalityFn, LLVMSetVolatile,
};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::transforms::pass_builder::LLVMRunPasses;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::values::{AsValueRef, FunctionValue};
use std::ffi::CStr;
use std::path::Path;

/// Functions that `libm` does in software and devices in an instruction or two: the `f64` name, and LLVM's.
const INSTRUCTIONS: [(&str, &str); 11] = [
    ("ceil", "llvm.ceil"),
    ("copysign", "llvm.copysign"),
    ("fabs", "llvm.fabs"),
    ("floor", "llvm.floor"),
    ("fma", "llvm.fma"),
    ("fmaximum", "llvm.maximum"),
    ("fminimum", "llvm.minimum"),
    ("rint", "llvm.rint"),
    ("round", "llvm.round"),
    ("sqrt", "llvm.sqrt"),
    ("trunc", "llvm.trunc"),
];

/// Writes `support.bc`, and `support.names` with a line for each function that it exports.
pub fn finish(raw: &Path, out: &Path) {
    let context = Context::create();
    let module = Module::parse_bitcode_from_path(raw, &context).unwrap_or_else(|cause| {
        panic!("LLVM cannot read this rustc's bitcode ({cause}); unset CHOIR_LLVM, or name a later library there")
    });
    module.strip_debug_info();
    portable::strip(&module);
    let noreturn = Attribute::get_named_enum_kind_id("noreturn");
    let diverges = |function: &FunctionValue| function.get_enum_attribute(AttributeLoc::Function, noreturn).is_some();
    let diverging: Vec<_> = module.get_functions().filter(diverges).map(|function| function.as_value_ref()).collect();
    for function in module.get_functions() {
        use_instruction(&module, function);
        if !is_exported(function) && function.count_basic_blocks() > 0 {
            function.set_linkage(Linkage::Internal);
        }
        drop_panics_and_volatility(function, &diverging);
    }
    // From O2 up the named pipelines vectorise, whatever the options say. Each kernel is optimised again anyway.
    optimise(&module, c"default<O1>");
    for function in module.get_functions() {
        // SAFETY: the function is live, and nothing that unwinds is left in it.
        unsafe { LLVMSetPersonalityFn(function.as_value_ref(), std::ptr::null_mut()) };
    }
    portable::strip(&module);
    optimise(&module, c"globaldce,strip-dead-prototypes,verify");
    for function in module.get_functions().filter(|function| function.count_basic_blocks() == 0) {
        let name = name(function);
        let provided = name.starts_with("llvm.") || name.starts_with("__choir_op_");
        assert!(provided, "the support library needs `{name}`, which no device has");
    }
    let exported = module.get_functions().filter(|it| it.count_basic_blocks() > 0 && is_exported(*it));
    let names: String = exported.map(|function| name(function) + "\n").collect();
    std::fs::write(out.join("support.names"), names).expect("OUT_DIR is writable");
    assert!(module.write_bitcode_to_path(out.join("support.bc")), "OUT_DIR is writable");
}

fn name(function: FunctionValue) -> String {
    format!("{:#}", rustc_demangle::demangle(&function.get_name().to_string_lossy()))
}

fn use_instruction<'c>(module: &Module<'c>, function: FunctionValue<'c>) {
    let path = name(function);
    let ["libm", "math", _, short] = path.split("::").collect::<Vec<_>>()[..] else { return };
    let row = INSTRUCTIONS.iter().find(|row| row.0 == short.strip_suffix('f').unwrap_or(short));
    if let Some((_, intrinsic)) = row
        && let Some(float) = function.get_type().get_return_type()
    {
        let declared = Intrinsic::find(intrinsic).and_then(|found| found.get_declaration(module, &[float]));
        function.replace_all_uses_with(declared.expect("LLVM has the intrinsic"));
    }
}

fn is_exported(function: FunctionValue) -> bool {
    let name = name(function);
    name.starts_with("__choir_") || name == "memcmp" || name == "bcmp"
}

/// No function here panics for any input, so such paths are dead. `libm`'s volatile reads only raise floating-point
/// flags, which devices lack.
fn drop_panics_and_volatility(function: FunctionValue, diverging: &[LLVMValueRef]) {
    let instructions: Vec<_> = function.get_basic_block_iter().flat_map(|block| block.get_instructions()).collect();
    for instruction in instructions {
        let raw = instruction.as_value_ref();
        // SAFETY: the instruction is live, and its kind is tested first. inkwell would read its opcode as an enum.
        unsafe {
            if !LLVMIsACallInst(raw).is_null() && diverging.contains(&LLVMGetCalledValue(raw)) {
                instruction.erase_from_basic_block();
            } else if !LLVMIsALoadInst(raw).is_null() {
                LLVMSetVolatile(raw, 0);
            }
        }
    }
}

/// Runs without a target machine, so that nothing is tuned to the host.
fn optimise(module: &Module, passes: &CStr) {
    let options = PassBuilderOptions::create();
    // SAFETY: the module and the options are live, and LLVM accepts a null target machine.
    let error =
        unsafe { LLVMRunPasses(module.as_mut_ptr(), passes.as_ptr(), std::ptr::null_mut(), options.as_mut_ptr()) };
    assert!(error.is_null(), "this LLVM lacks one of {passes:?}; update choir, or set CHOIR_RUSTC to an earlier rustc");
}
