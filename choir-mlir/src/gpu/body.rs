//! Wraps a lowered kernel in `__choir_body`, the form that every target starts from.

use super::passes::lower_asserts::FAILED;
use crate::lowering::BLOCK_VARIABLES;
use choir_abi::mlir::{Layout, Type};
use choir_abi::{Site, Target};
use choir_compiler::ir::{Builder, Context, Module, Position, Value};
use choir_compiler::symbols::{self, BODY, PANIC};
use choir_compiler::{Error, Result, SHARED, check};

/// The name that a kernel has once it is alone in its module, where the user's could clash with a C function's.
pub(crate) const KERNEL: &str = "__choir_kernel";
const AMD_GLOBAL: u32 = 1;

/// A kernel that is to be checked comes with its sites, and has debug information.
pub(crate) fn wrap(
    module: &Module<'_>,
    params: &[Type],
    symbol: &str,
    target: Target,
    checked_sites: Option<&mut Vec<Site>>,
) -> Result<()> {
    let ours = Vec::from_iter(module.variables().into_iter().filter(|it| it.name().starts_with(BLOCK_VARIABLES)));
    let kernel = module.function(KERNEL).ok_or_else(|| Error::internal("lowering lost the kernel"))?;
    let signature = module.void().function(&[module.pointer(0), module.int(32), module.int(64)]);
    let body = module.add_function(BODY, signature);
    let code = Builder::at_end(body.append_block());
    let (wanted, mut arguments) = (kernel.params(), Vec::new());
    for (index, param) in (0..).zip(params) {
        let slots = code.load(module.pointer(0), code.offset(body.params()[0], 8 * index));
        let r#type = wanted.get(arguments.len()).ok_or_else(|| Error::internal("lowering lost a parameter"))?.ty();
        let first = match r#type.address_space() {
            Some(_) => code.pointer_cast(code.load(module.pointer(0), slots).aligned(8), r#type),
            None if r#type.int_bits() == Some(1) => code.resize(code.load(module.int(8), slots), r#type, false),
            None => code.load(r#type, slots).aligned(param.element.lanes().0.size()),
        };
        arguments.push(first);
        if let Some(layout) = &param.layout {
            arguments.push(first);
            arguments.extend(descriptor(&code, slots, layout));
        }
    }
    if !arguments.iter().map(|argument| argument.ty()).eq(wanted.iter().map(|param| param.ty())) {
        return Err(Error::internal("the lowered kernel has other parameters than its signature"));
    }
    code.call(kernel, &arguments);
    code.ret(None);

    module
        .variables()
        .into_iter()
        .enumerate()
        .for_each(|(index, it)| place(module, it, &format!("{symbol}_global_{index}"), target));
    module.declarations().into_iter().for_each(symbols::describe);
    // The entry may be named after the C function that it calls.
    let namesake = module.function(symbol).filter(|function| function.is_declaration());
    namesake.inspect(|function| function.set_name(&format!("__choir_math_{symbol}")));
    module.internalise(|name| name == BODY);
    for function in module.definitions().into_iter().filter(|function| *function != body) {
        function.remove_attributes(&["noinline", "optnone"]);
        function.add_flags(Position::Function, &["alwaysinline"]);
    }
    module.run("always-inline,globaldce", None)?;
    if let Some(sites) = checked_sites {
        check::mark_lowered(module, body, &ours, sites)?;
    }
    module.run("function(simplifycfg)", None)?;
    if let Some(function) = module.definitions().into_iter().find(|function| *function != body) {
        let message = format!("`{}` is recursive or is called through a value", function.name());
        return Err(Error::kernel(message, "a kernel's calls must all be inlined; use a loop", Vec::new()));
    }
    // `simplifycfg` has ended each call's block right after it.
    for call in module.calls(FAILED) {
        let code = Builder::before(call);
        let arguments = [call.arguments(), vec![code.i64(0); 4]].concat();
        code.call_named(PANIC, module.void(), &arguments);
        let block = call.block();
        call.erase();
        block.return_instead(None);
    }
    module.run("globaldce", None)
}

/// The offset, sizes and strides of upstream's descriptor, from the type and from the words after the address.
fn descriptor(code: &Builder, slots: Value, layout: &Layout) -> Vec<Value> {
    let mut words = (1..).map(|word| code.load(code.int_type(64), code.offset(slots, 8 * word)).aligned(8));
    let mut fields: Vec<Value> =
        layout.fields().flat_map(|fixed| fixed.map(|fixed| code.i64(fixed)).or_else(|| words.next())).collect();
    if layout.strides.is_none() {
        let product = |inner: &[Value]| inner.iter().fold(code.i64(1), |product, size| code.mul(product, *size));
        let strides: Vec<Value> = (2..=fields.len()).map(|next| product(&fields[next..])).collect();
        fields.extend(strides);
    }
    fields
}

/// Gives a global a name that every assembler takes, and the form that the targets expect.
fn place(module: &Module<'_>, variable: Value, name: &str, target: Target) {
    let (space, content) = (variable.ty().address_space(), variable.content_type());
    let moved = if space == Some(SHARED) && module.size_of(content) == 0 {
        // Programs older than `gpu.dynamic_shared_memory` name that memory by a global of no size.
        module.add_variable(name, module.bytes(0), SHARED).aligned(variable.alignment().max(16).into())
    } else if space == Some(0) && !variable.is_read_only() && matches!(target, Target::Amdgpu(_)) {
        let moved = module.add_variable(name, content, AMD_GLOBAL).aligned(variable.alignment().into());
        moved.set_initializer(variable.initializer().unwrap_or(content.zero()));
        moved
    } else {
        if variable.is_declaration() {
            variable.set_initializer(if space == Some(SHARED) { content.undef() } else { content.zero() });
        }
        return variable.set_name(name);
    };
    variable.replace_uses(moved.constant_cast(variable.ty()));
    variable.delete();
}

pub(crate) fn llvm_text(bitcode: &[u8]) -> Result<String> {
    Ok(Module::parse(&Context::create(), bitcode)?.inner.to_string())
}
