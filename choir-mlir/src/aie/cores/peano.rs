//! Hands a core to Peano, AMD's fork of an older LLVM.

use super::linker_script::{self, buffer_name, function_name};
use super::{Core, Programs, Stand};
use crate::Options;
use crate::aie::design::{Design, Names, beside_design};
use crate::aie::model::{Architecture, Model};
use crate::ir::Op;
use choir_abi::aie::Request;
use choir_compiler::ir::{Builder, Context, Module, Opcode, Value};
use choir_compiler::{Error, Result};
use inkwell::targets::TargetTriple;
use melior::ir::attribute::StringAttribute;
use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

/// Words that LLVM 19 cannot read, and none of which changes a meaning.
const TOO_NEW: [&str; 5] = [" nocreateundeforpoison", " captures(none)", " inbounds nuw", " samesign", " convergent"];

fn architecture(model: Model) -> &'static str {
    if model.architecture == Architecture::Aie2p { "aie2p" } else { "aie2" }
}

/// The core's LLVM IR, as text.
fn source(model: Model, programs: &Programs<'_>, core: &Core<'_>) -> Result<String> {
    let context = Context::create();
    let module = Module::parse(&context, &programs.bitcode)?;
    module.inner.set_triple(&TargetTriple::create(architecture(model)));
    module.internalise(|name| name == core.symbol());
    module.run("globaldce", None)?;
    module
        .function(&core.symbol())
        .ok_or_else(|| Error::internal("lowering lost a core"))?
        .set_name(&function_name(core));
    module.definitions().into_iter().for_each(hoist_allocas);
    for (call, stand) in Stand::all(&module) {
        let result = match stand {
            Stand::Buffer(index) => {
                let (name, bytes) = (buffer_name(&programs.buffers[index]), programs.buffers[index].bytes);
                Some(module.variable(&name).unwrap_or_else(|| module.add_variable(&name, module.bytes(bytes), 0)))
            }
            Stand::Request(request) => intrinsics(&module, model, call, request),
        };
        result.inspect(|result| call.replace_uses(*result));
        call.erase();
    }
    module.run("globaldce", None)?;
    let text = module.inner.to_string();
    // Between quotes is the user's text, and LLVM escapes any quote within it.
    let older = |(index, part): (usize, &str)| match index % 2 {
        0 => TOO_NEW
            .iter()
            .fold(part.to_owned(), |part, word| part.replace(word, ""))
            .replace("getelementptr nuw", "getelementptr"),
        _ => part.into(),
    };
    let text = text.split('"').enumerate().map(older).collect::<Vec<_>>().join("\"");
    // An attribute group may not be empty, and a core has no unwinder anyway.
    Ok(text.replace(" = { }\n", " = { nounwind }\n"))
}

/// An `alloca` in a loop would take more of the stack in each round.
fn hoist_allocas(function: Value) {
    let is_fixed = |it: &Value| it.is(Opcode::LLVMAlloca) && it.operand(0).as_int().is_some();
    let entry = function.entry_block();
    let code = Builder::before(entry.terminator());
    let late = function.instructions().into_iter().filter(|it| is_fixed(it) && it.block() != entry);
    late.for_each(|alloca| code.take(alloca));
}

/// Calls Peano's intrinsics before `call`, and gives what takes the place of its result.
fn intrinsics(module: &Module<'_>, model: Model, call: Value, request: Request) -> Option<Value> {
    let (code, arguments, word) = (Builder::before(call), call.arguments(), module.int(32));
    let intrinsic = |name: &str, result, arguments: &[Value]| {
        code.call_named(&format!("llvm.{}.{name}", architecture(model)), result, arguments)
    };
    let lanes = |value: Value| module.size_of(value.ty()) as u32 / 4;
    match request {
        Request::Acquire => _ = intrinsic("acquire", module.void(), &arguments),
        Request::Release => _ = intrinsic("release", module.void(), &arguments),
        Request::Event => _ = intrinsic("event", module.void(), &arguments[..1]),
        Request::PutStream => {
            let words = code.bitcast(arguments[0], word.vector(lanes(arguments[0])));
            for lane in 0..lanes(arguments[0]) {
                intrinsic("put.ms", module.void(), &[code.extract_lane(words, code.i32(lane)), code.i32(0)]);
            }
        }
        Request::GetStream => {
            // The word, and the stream's status.
            let mut fields = [word.0; 2];
            // SAFETY: the context and both types are live, and the array has the length given.
            let pair = unsafe {
                inkwell::llvm_sys::core::LLVMStructTypeInContext(
                    module.inner.get_context().raw(),
                    fields.as_mut_ptr(),
                    2,
                    0,
                )
            };
            let next = |words, lane| {
                code.insert_lane(
                    words,
                    code.field(intrinsic("get.ss", choir_compiler::ir::Type(pair), &[]), 0),
                    code.i32(lane),
                )
            };
            return Some(code.bitcast((0..lanes(call)).fold(word.vector(lanes(call)).undef(), next), call.ty()));
        }
        Request::PutCascade => {
            intrinsic("mcd.write.vec", module.void(), &[code.bitcast(arguments[0], word.vector(16)), code.i32(1)]);
        }
        _ => return Some(code.bitcast(intrinsic("scd.read.vec", word.vector(16), &[code.i32(1)]), call.ty())),
    }
    None
}

/// The files that a core names itself, and those of the functions that it comes to call.
fn linked_files<'c>(design: &Design<'c>, core: Op<'c>) -> Vec<String> {
    let lists = ["link_files", "link_merge_files"].into_iter().flat_map(|name| core.array(name));
    let mut files: Vec<_> =
        lists.filter_map(|file| Some(StringAttribute::try_from(file).ok()?.value().into())).collect();
    let outer = Names::new(design.op.parent().expect("a device is in a module"));
    let mut called = HashSet::new();
    let mut pending = vec![core];
    while let Some(user) = pending.pop() {
        files.extend(user.string("link_with"));
        let names = user.find("func.call").into_iter().filter_map(|call| call.reference("callee"));
        let new = names.filter(|name| called.insert(name.clone()));
        pending.extend(new.filter_map(|name| design.names.get(&name).or_else(|| outer.get(&name))));
    }
    files.sort();
    files.dedup();
    files
}

/// The core's ELF file, if there is a Peano. What it would be given is kept either way.
pub fn compile(
    design: &Design<'_>,
    programs: &Programs<'_>,
    core: &Core<'_>,
    peano: Option<&Path>,
    (options, stem): (&Options, &str),
) -> Result<Option<Vec<u8>>> {
    if peano.is_none() && options.keep.is_none() {
        return Ok(None);
    }
    let inputs = [("ll", source(design.model, programs, core)?), ("ld", linker_script::write(design, programs, core)?)];
    for (extension, text) in &inputs {
        options.keep(&format!("{stem}_{}.{extension}", function_name(core)), || Ok(text))?;
    }
    let Some(peano) = peano else { return Ok(None) };
    let failed = |error: std::io::Error| Error::Toolchain(format!("cannot run Peano in {}: {error}", peano.display()));
    let (folder, peano) = (tempfile::tempdir().map_err(failed)?, std::path::absolute(peano).map_err(failed)?);
    for (extension, text) in &inputs {
        std::fs::write(folder.path().join("core").with_extension(extension), text).map_err(failed)?;
    }
    let objects = linked_files(design, core.op).into_iter().map(|name| beside_design(core.op, &name));
    let objects = objects.map(std::path::absolute).collect::<Result<Vec<_>, _>>().map_err(failed)?;
    let arch = architecture(design.model);
    let link = "-Wl,--gc-sections -Wl,--orphan-handling=error -Wl,-T,core.ld -o core.elf";
    let steps = [
        ("opt", "--passes=default<O2>,strip -S core.ll -o opt.ll".into(), Vec::new()),
        ("llc", format!("opt.ll -O2 --march={arch} --function-sections --filetype=obj -o core.o"), Vec::new()),
        ("clang", format!("-O2 --target={arch}-none-unknown-elf core.o {link}"), objects),
    ];
    for (tool, arguments, objects) in steps {
        let mut command = Command::new(peano.join("bin").join(tool));
        let output =
            command.args(arguments.split(' ')).args(objects).current_dir(&folder).output().map_err(|error| {
                Error::Toolchain(format!(
                    "cannot run {}: {error}; mend or unset {}",
                    peano.join("bin").join(tool).display(),
                    crate::PEANO
                ))
            })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(core.op.fault_with(format!("is refused by Peano's {tool}"), said.trim()));
        }
    }
    std::fs::read(folder.path().join("core.elf")).map(Some).map_err(failed)
}
