//! One kernel of a user's file, apart from the rest, and its way to each target.

use super::effects::{is_workgroup, writers};
use super::{body, linalg, passes, plan};
use crate::ir::{Op, Symbols, capture, new_context, parse_own, to_bitcode};
use crate::lowering::cpu;
use crate::source::parse_bytes;
use crate::{Options, with_large_stack};
use choir_abi::Target;
use choir_abi::check::Checked;
use choir_abi::mlir::Type;
use choir_compiler::ir::{self, Subject};
use choir_compiler::{CodeFormat, Error, Frame, Result, Unit, is_library_function};
use std::collections::{HashMap, HashSet};

pub struct GpuKernel {
    /// Its symbol, or `module::symbol` if the file has another with that symbol.
    pub name: String,
    /// The name as an identifier, unlike that of any other kernel in the file.
    pub entry: String,
    pub module: String,
    pub symbol: String,
    pub params: Vec<Type>,
    pub(crate) block: Option<[u32; 3]>,
    frames: Vec<Frame>,
    /// A module with one `gpu.module`, which holds only what this kernel uses. So the work for each kernel does not
    /// grow with the file, and can be done on any thread.
    bytecode: Vec<u8>,
}

impl GpuKernel {
    /// Each kernel under `root`, with its operation.
    pub(crate) fn all<'c>(symbols: &Symbols<'c>, root: Op<'c>) -> Result<Vec<(Op<'c>, Self)>> {
        let is_kernel = |op: &Op<'_>| {
            let marked = ["gpu.kernel", "nvvm.kernel", "rocdl.kernel"].iter().any(|mark| op.has(mark));
            marked && matches!(op.name(), "gpu.func" | "llvm.func") && !op.blocks().is_empty()
        };
        let ops: Vec<_> = root.find("gpu.module").into_iter().flat_map(Op::children).filter(is_kernel).collect();
        let mut counts = HashMap::new();
        ops.iter().for_each(|op| *counts.entry(op.symbol()).or_insert(0) += 1);
        let plain_names = counts.keys().flatten().map(|symbol| entry_name(symbol, &mut HashSet::new())).collect();
        let (mut entries, mut globals, written) = (HashSet::new(), HashSet::new(), written_globals(symbols, root));
        let extract = |op: Op<'c>| {
            let (module, symbol) =
                (op.parent().and_then(Op::symbol).unwrap_or_default(), op.symbol().unwrap_or_default());
            let name = if counts[&op.symbol()] == 1 { symbol.clone() } else { format!("{module}::{symbol}") };
            let (params, block) = (plan::signature(symbols, op)?, plan::known_block(op)?);
            let (entry, frames, used) =
                (unreserved_name(&name, &plain_names, &mut entries), op.frames(), symbols.reachable(op));
            claim_globals(&used, &written, &mut globals)?;
            Ok((op, Self { name, entry, module, symbol, params, block, frames, bytecode: isolate(&used)? }))
        };
        ops.iter().copied().map(extract).collect()
    }

    /// Lowers it to the form that [`choir_compiler::emit`] takes.
    pub fn unit(&self, target: Target, options: &Options) -> Result<Unit> {
        let suffix = if CodeFormat::of(target).is_linked_in { &*options.cpu_suffix } else { "" };
        let symbol = format!("{}{suffix}", self.entry);
        with_large_stack(|| {
            let _subject = Subject::new(format!("the kernel `{}` for {target}", self.name));
            let context = new_context();
            let module = capture(&context, || parse_bytes(&context, &self.bytecode))?;
            let (device, mut sites) = (Op::root(&module).children()[0], Vec::new());
            let is_one_thread = matches!(target, Target::Cpu(_)) && linalg::ignores_threads_on_cpu(device);
            let mode = options.check.filter(|_| matches!(target, Target::Cpu(_)));
            mode.inspect(|&mode| cpu::set_checked(device, mode));
            let lowest_ptx = passes::lower_device(device, target, &mut sites)?;
            check_calls(device)?;
            if mode.is_some() {
                Op::root(&module).run_passes("ensure-debug-info-scope-on-llvm-func")?;
            }
            options.keep_module(&format!("{}.{target}", self.entry), device)?;

            let llvm = ir::Context::create();
            let lowered = ir::Module::parse(&llvm, &to_bitcode(device)?)?;
            body::wrap(&lowered, &self.params, &symbol, target, mode.map(|_| &mut sites))
                .map_err(|error| self.locate(error))?;
            options.keep(&format!("{}.{target}.ll", self.entry), || Ok(lowered.inner.to_string()))?;
            let layouts = self.params.iter().map(|param| param.layout.clone()).collect();
            Ok(Unit {
                check: mode.map(|mode| Checked { mode, layouts, ..Checked::default() }),
                name: self.name.clone(),
                symbol,
                params: self.params.iter().enumerate().map(|(index, param)| param.param(index)).collect(),
                block: if is_one_thread { Some([1; 3]) } else { self.block },
                lowest_ptx,
                observes_grid: true,
                prints: lowered.function("__choir_print").is_some(),
                sites,
                bitcode: lowered.to_bitcode(),
                ..Unit::default()
            })
        })
    }

    /// Points an error at the kernel, if it has no place of its own.
    pub fn locate(&self, mut error: Error) -> Error {
        if let Error::Kernel(diagnostic) = &mut error
            && diagnostic.frames.is_empty()
        {
            diagnostic.frames.clone_from(&self.frames);
        }
        error
    }
}

/// The words that `ptxas` keeps for itself.
const RESERVED: [&str; 4] = ["A7", "WARP_SZ", "function_name", "inlined_at"];

/// As [`entry_name`], with an underscore after a name that PTX cannot have beside the `kernels` of its file.
fn unreserved_name(name: &str, kernels: &HashSet<String>, taken: &mut HashSet<String>) -> String {
    let first = entry_name(name, taken);
    // LLVM names a kernel's parameters so, and `ptxas` crashes if another kernel has the same name.
    let parts = first.rsplit_once("_param_");
    let is_parameter = parts.is_some_and(|(owner, index)| kernels.contains(owner) && index.parse::<u32>().is_ok());
    if is_parameter || RESERVED.contains(&first.as_str()) { entry_name(&format!("{first}_"), taken) } else { first }
}

/// An identifier, which is not in `taken`.
pub(crate) fn entry_name(name: &str, taken: &mut HashSet<String>) -> String {
    let plain = name.replace("::", "_").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let plain = if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("k{plain}") };
    let others = (taken.len()..).map(|number| format!("{plain}_{number}"));
    [plain.clone()].into_iter().chain(others).find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// The globals that something may store to.
fn written_globals<'c>(symbols: &Symbols<'c>, root: Op<'c>) -> HashSet<usize> {
    let written = |op: Op<'c>| match op.name() {
        "memref.get_global" if !writers(symbols, op.output()).is_empty() => symbols.target(op, "name"),
        "llvm.mlir.addressof" => symbols.target(op, "global_name"),
        _ => None,
    };
    root.walk().into_iter().filter_map(written).map(Op::id).collect()
}

/// Each kernel is a module of its own, so two would not see each other's stores to a global.
fn claim_globals<'c>(used: &[Op<'c>], written: &HashSet<usize>, claimed: &mut HashSet<usize>) -> Result<()> {
    let is_shared = |op: &Op<'_>| {
        op.type_attribute("type").is_some_and(is_workgroup)
            || op.integer("addr_space") == Some(choir_compiler::SHARED.into())
    };
    let globals = used.iter().filter(|op| matches!(op.name(), "memref.global" | "llvm.mlir.global"));
    let mut mutable =
        globals.filter(|op| written.contains(&op.id()) && op.attribute("constant").is_none() && !is_shared(op));
    let help = "mark it `constant`, or pass a memref to each kernel";
    mutable
        .find(|op| !claimed.insert(op.id()))
        .map_or(Ok(()), |op| Err(op.error("two kernels use this mutable global", help)))
}

fn check_calls(module: Op<'_>) -> Result<()> {
    let symbols = Symbols::new(module);
    for call in module.find("llvm.call") {
        let declared = symbols.target(call, "callee").filter(|callee| callee.blocks().is_empty()).and_then(Op::symbol);
        let is_known =
            |name: &String| name.starts_with("__choir_") || name.starts_with("llvm.") || is_library_function(name);
        if let Some(name) = declared.filter(|name| !is_known(name)) {
            let help = "a kernel can call the functions of its `gpu.module`, and C's math functions";
            return Err(call.error(format!("nothing defines the function `{name}`"), help));
        }
    }
    Ok(())
}

/// A module of `symbols`, the first of which is the kernel.
fn isolate(symbols: &[Op<'_>]) -> Result<Vec<u8>> {
    let context = symbols[0].context();
    let module = parse_own(&context, "gpu.module @kernel { llvm.func @end() }")?;
    let end = Op::root(&module).children()[0].children()[0];
    let copies: Vec<_> = symbols.iter().map(|op| op.clone_before(end)).collect();
    copies[0].set_string("sym_name", body::KERNEL);
    end.erase();
    Ok(Op::root(&module).to_bytecode())
}
