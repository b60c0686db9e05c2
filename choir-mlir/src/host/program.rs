//! A file with a `@main`, whose host side runs in this process.

use crate::gpu::file::innermost_module;
use crate::gpu::kernel::GpuKernel;
use crate::gpu::launch::KERNEL_OPERANDS;
use crate::gpu::passes::{self, emulate_clusters, lower_asserts, lower_host};
use crate::ir::{Op, Symbols, Type, TypeExt, TypeLike, ValueLike, capture, new_context, symbol_path};
use crate::prepare::with_module;
use crate::{Options, Source, with_large_stack};
use choir_abi::Site;
use choir_compiler::{Error, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use melior::StringRef;
use mlir_sys::{
    mlirExecutionEngineCreate, mlirExecutionEngineInitialize, mlirExecutionEngineLookupPacked,
    mlirExecutionEngineRegisterSymbol,
};
use std::collections::HashSet;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

/// The function that the host calls, with one more than an index into [`Program::sites`], when an assertion fails.
pub const ASSERTION_FAILED: &str = lower_asserts::FAILED;
/// MLIR's own printing, timing and `async` functions.
const LIBRARIES: [&str; 3] = ["mlir_runner_utils", "mlir_c_runner_utils", "mlir_async_runtime"];

pub struct Program {
    /// The kernels that it launches.
    pub kernels: Vec<GpuKernel>,
    /// The host's assertions.
    pub sites: Vec<Site>,
    /// The host side in the `llvm` dialect, as bytecode.
    host: Vec<u8>,
}

/// The libraries that a program's host side may call, whether or not they are installed.
pub fn runner_libraries() -> Vec<PathBuf> {
    let folder = Path::new(env!("CHOIR_LLVM_LIBRARIES"));
    LIBRARIES.iter().map(|name| folder.join(libloading::library_filename(name))).collect()
}

impl Program {
    pub fn load(source: &Source, options: &Options) -> Result<Self> {
        with_module(source, options, |root| {
            let root = innermost_module(root);
            check_main(source, root)?;
            passes::outline(root)?;
            options.keep_module("outlined", root)?;

            let symbols = Symbols::new(root);
            emulate_clusters::run(&symbols, root)?;
            root.find("gpu.launch_func").into_iter().try_for_each(|launch| check_launch(&symbols, launch))?;
            let targets = root.find("gpu.launch_func").into_iter().filter_map(|op| symbols.target(op, "kernel"));
            let launched: HashSet<usize> = targets.map(Op::id).collect();
            root.find("gpu.func").into_iter().for_each(forget_known_grid);
            let kernels = GpuKernel::all(&symbols, root)?.into_iter().filter(|(op, _)| launched.contains(&op.id()));
            let kernels = kernels.map(|(_, kernel)| kernel).collect();
            let sites = lower_host::run(root)?;
            options.keep_module("host", root)?;
            Ok(Self { kernels, sites, host: root.to_bytecode() })
        })
    }

    /// Calls `@main`, and gives its result as text if it has one.
    ///
    /// # Safety
    ///
    /// Each of `functions` must have the C signature that programs call it with, and MLIR checks no bounds.
    pub unsafe fn run(&self, functions: &[(&str, usize)]) -> Result<Option<String>> {
        with_large_stack(|| {
            let context = new_context();
            let module = capture(&context, || crate::source::parse_bytes(&context, &self.host))?;
            check_calls(Op::root(&module), functions, &load_libraries()?)?;
            let result =
                Op::root(&module).children().into_iter().find_map(results_of_main).and_then(|mut all| all.pop());

            let engine = capture(&context, || {
                // SAFETY: the module is alive. melior's wrapper would hide a failure.
                let engine = unsafe { mlirExecutionEngineCreate(module.to_raw(), 2, 0, std::ptr::null(), false, true) };
                (!engine.ptr.is_null()).then_some(engine)
            })?;
            let mut bits = 0u64;
            // SAFETY: the caller vouches for the functions and the program. The packed form of `@main` takes the
            // address of its result, which `bits` can hold. The engine is never destroyed, as threads may outlive it.
            unsafe {
                for (name, address) in functions {
                    mlirExecutionEngineRegisterSymbol(engine, StringRef::new(name).to_raw(), *address as *mut c_void);
                }
                mlirExecutionEngineInitialize(engine);
                let main = mlirExecutionEngineLookupPacked(engine, StringRef::new("main").to_raw());
                let main = std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(*const *mut u64)>>(main);
                main.ok_or_else(|| Error::internal("cannot link the host's code"))?([&raw mut bits].as_ptr());
            }
            Ok(result.map(|result| match result {
                _ if result.is_f32() => f32::from_bits(bits as u32).to_string(),
                _ if result.is("i32") => (bits as i32).to_string(),
                _ => (bits as i64).to_string(),
            }))
        })
    }
}

/// Nothing compares it with a program's launches, and a wrong one would remove the code of the blocks beyond it.
fn forget_known_grid(kernel: Op<'_>) {
    for name in ["known_grid_size", "gpu.known_grid_size"] {
        kernel.unset(name);
    }
}

fn is_main(op: &Op<'_>) -> bool {
    op.symbol().as_deref() == Some("main") && !op.blocks().is_empty()
}

fn results_of_main(op: Op<'_>) -> Option<Vec<Type<'_>>> {
    let end = Some(op).filter(is_main)?.children().into_iter().find(|op| op.name().ends_with(".return"))?;
    Some(end.operands().iter().map(ValueLike::r#type).collect())
}

fn check_main(source: &Source, root: Op<'_>) -> Result<()> {
    let Some(main) = root.children().into_iter().find(is_main) else {
        let problem = if root.children().is_empty() { "is empty" } else { "has no `@main`" };
        let help = "to launch one of its kernels, give each argument with `--arg`";
        return Err(Error::kernel(format!("{} {problem}", source.name()), help, Vec::new()));
    };
    let results = results_of_main(main).unwrap_or_default();
    let is_printable = |result: &Type<'_>| ["i32", "i64", "f32"].iter().any(|known| result.is(known));
    if !main.arguments().is_empty() || results.len() > 1 || !results.iter().all(is_printable) {
        let help = "to run it as a model, give each input with `--arg`, and a folder for the results with `--save`";
        return Err(main.error("`@main` must take nothing, and return nothing, an `i32`, an `i64` or an `f32`", help));
    }
    Ok(())
}

/// The verifier compares a launch only with a `gpu.func`, and not with a kernel that is already an `llvm.func`.
fn check_launch<'c>(symbols: &Symbols<'c>, launch: Op<'c>) -> Result<()> {
    let kernel = symbols.target(launch, "kernel").filter(|kernel| kernel.is("llvm.func"));
    let given = launch.segments().swap_remove(KERNEL_OPERANDS);
    if kernel
        .is_some_and(|kernel| kernel.arguments().iter().map(ValueLike::r#type).ne(given.iter().map(ValueLike::r#type)))
    {
        return Err(
            launch.error("these arguments do not have the kernel's types", "give choir the kernel as a `gpu.func`")
        );
    }
    Ok(())
}

/// Adds the libraries' functions to this process's for good, where the engine finds them. It gives the process.
fn load_libraries() -> Result<Library> {
    for path in runner_libraries() {
        // SAFETY: these are MLIR's own libraries.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
        let missing = |error| Error::Toolchain(format!("{error}; install MLIR 22's runner libraries (libmlir-22-dev)"));
        library.map_err(missing)?.into_raw();
    }
    Ok(Library::this())
}

/// Fails at the first call of a function that nothing defines.
fn check_calls(root: Op<'_>, functions: &[(&str, usize)], process: &Library) -> Result<()> {
    let symbols = Symbols::new(root);
    for call in root.find("llvm.call") {
        let external = symbols.target(call, "callee").filter(|callee| callee.blocks().is_empty());
        let Some(name) = external.and(call.attribute("callee")).and_then(|callee| symbol_path(callee).pop()) else {
            continue;
        };
        // SAFETY: the address is not used.
        let exported = unsafe { process.get::<*const ()>(name.as_bytes()) }.is_ok();
        if !exported && !functions.iter().any(|(known, _)| *known == name) {
            let help = "a program can call the C library, MLIR's runner utilities, and the `mgpu` functions";
            return Err(call.error(format!("nothing defines the function `{name}`"), help));
        }
    }
    Ok(())
}
