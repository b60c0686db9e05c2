//! The device operations that `choir_rt::gpu` calls, each written once as an MLIR function.
//!
//! A symbol's name says what it does, so only the functions that a kernel asks for are written and lowered.

mod approximate;
mod atomics;
mod copies;
mod grid;
mod halves;
mod hopper;
mod inline_ptx;
mod matrix;
#[cfg(test)]
mod tests;
mod warp;

use crate::passes::mlir::snippet::{Snippet, Value};
use crate::passes::mlir::{self as passes, Requirement};
use crate::{Error, Result, mlir};
use choir_abi::Target;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

const PREFIX: &str = "__choir_op_";

#[derive(Clone, Default)]
pub(crate) struct Lowered {
    /// Defines every requested operation that the target has.
    pub bitcode: Vec<u8>,
    /// Each other symbol, and why the target lacks it.
    pub unsupported: Vec<(String, String)>,
    /// The symbols that need a later PTX version than the target does, and that version, times ten.
    pub ptx_versions: Vec<(String, u32)>,
}

/// A function as it is being written. Its body comes first, and its parameters as the body asks for them.
struct Function {
    snippet: Snippet,
    target: Target,
    parameters: Vec<Value>,
    result: Option<Value>,
    /// What the function needs of a target, and the name that users know it by.
    requirement: Option<(Requirement, &'static str)>,
}

impl Function {
    fn takes<const N: usize>(&mut self, types: [&str; N]) -> [Value; N] {
        let values = types.map(|ty| self.snippet.fresh(ty));
        self.parameters.extend(values);
        values
    }
}

/// Writes the function whose name is cut into these words, or gives `None` if it is not one of its own.
type Group = fn(&mut Function, &[&str]) -> Option<()>;

const GROUPS: &[Group] = &[
    grid::define,
    atomics::define,
    approximate::define,
    halves::define,
    inline_ptx::define,
    warp::define,
    copies::define,
    matrix::define,
    hopper::define,
];

fn define(symbol: &str, target: Target) -> Option<Function> {
    let words: Vec<&str> = symbol.strip_prefix(PREFIX)?.split('_').collect();
    GROUPS.iter().find_map(|group| {
        let mut function =
            Function { snippet: Snippet::default(), target, parameters: Vec::new(), result: None, requirement: None };
        group(&mut function, &words).map(|()| function)
    })
}

/// Lowers the operations named `symbols`. Kernels that use the same ones share the work.
pub(crate) fn lower(target: Target, symbols: &[String]) -> Result<Lowered> {
    type Cache = HashMap<(Target, BTreeSet<String>), Arc<OnceLock<Result<Vec<u8>>>>>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

    // MLIR is told nothing of a CPU's instruction set.
    let class = if let Target::Cpu(_) = target { Target::Cpu(choir_abi::Isa::X86_64) } else { target };
    let symbols: BTreeSet<String> = symbols.iter().cloned().collect();
    let mut lowered = Lowered::default();
    let mut functions = Vec::new();
    for symbol in &symbols {
        let Some(function) = define(symbol, target) else {
            let reason =
                format!("`{symbol}` is not a device operation: choir-rt and choir-build must be of one version");
            lowered.unsupported.push((symbol.clone(), reason));
            continue;
        };
        match function.requirement.map_or(Ok(0), |(requirement, name)| requirement.check(name, target)) {
            Err(reason) => lowered.unsupported.push((symbol.clone(), reason)),
            Ok(version) => {
                if matches!(target, Target::Nvptx(sm) if version > sm.lowest_ptx()) {
                    lowered.ptx_versions.push((symbol.clone(), version));
                }
                functions.push((symbol.as_str(), function));
            }
        }
    }
    let entry =
        CACHE.lock().unwrap_or_else(PoisonError::into_inner).entry((class, symbols.clone())).or_default().clone();
    lowered.bitcode = entry.get_or_init(|| compile(target, functions)).clone()?;
    Ok(lowered)
}

fn compile(target: Target, functions: Vec<(&str, Function)>) -> Result<Vec<u8>> {
    thread_local! {
        /// Loading the dialects takes longer than lowering a kernel's operations does.
        static CONTEXT: &'static melior::Context = Box::leak(Box::new(mlir::context()));
    }
    let mut text = String::from("gpu.module @operations {\n");
    for (symbol, Function { snippet, parameters, result, .. }) in functions {
        text += &snippet.into_function(symbol, &parameters, result.as_slice());
    }
    text.push('}');
    let module = mlir::parse_own(CONTEXT.with(|&context| context), &text)?;
    let operations = mlir::children(module.as_operation())[0];
    passes::lower(operations, target).and_then(|_| mlir::to_bitcode(operations)).map_err(Error::internal)
}
