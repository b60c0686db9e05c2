//! Turns a *model*, which is a function on tensors, into a function on memrefs that can be mapped to launches.
//!
//! Its parameters are then its inputs, its results, and its weights.

mod boundary;
mod carried;
mod check_views;
mod fold_transposes;
mod fuse;
mod generics;
mod globals;
mod initial_values;
mod outside;
mod repeat;
mod reshape;
mod spill;
mod to_linalg;

pub(crate) use boundary::Spelling;

use super::MODEL;
use super::kernel::entry_name;
use super::weights::Weights;
use crate::Options;
use crate::ir::{Op, Symbols, TypeLike, ValueLike, parse_own};
use choir_compiler::{Error, Result};
use std::collections::HashSet;

const BUFFERIZE: &str = "one-shot-bufferize{bufferize-function-boundaries allow-unknown-ops allow-return-allocs-from-loops \
                         function-boundary-type-conversion=identity-layout-map}";

pub(crate) struct Model {
    /// How the file wrote each input and each result.
    pub spellings: Vec<Spelling>,
    /// Where each parameter after those starts in the file's weights.
    pub weights: Vec<usize>,
}

/// Converts each model of `root`, and gives them by name. One that fails is removed.
pub(crate) fn run(root: Op<'_>, weights: &mut Weights, options: &Options) -> Result<Vec<(String, Result<Model>)>> {
    if root.children().into_iter().any(is_model) && !root.find("func.call").is_empty() {
        root.run_passes("inline")?;
    }
    let symbols = Symbols::new(root);
    let functions: Vec<_> = root.children().into_iter().filter(|op| is_model(*op)).collect();
    let mut replace = |function| {
        let model = convert_apart(&symbols, function, weights, options);
        (function.symbol().unwrap_or_default(), model)
    };
    let models = functions.iter().copied().map(&mut replace).collect();
    functions.into_iter().for_each(Op::erase);
    Ok(models)
}

fn is_model(function: Op<'_>) -> bool {
    let is_public = function.string("sym_visibility").is_none_or(|visibility| visibility == "public");
    if !function.is("func.func") || !is_public {
        return false;
    }
    let ops = function.walk();
    let returns_tensor = |op: &Op<'_>| op.is("func.return") && op.operands().iter().any(|it| it.r#type().is_tensor());
    let is_program = function.symbol().as_deref() == Some("main")
        && function.arguments().is_empty()
        && !ops.iter().any(returns_tensor);
    !is_program
        && ops.iter().flat_map(|op| op.values()).any(|value| value.r#type().is_tensor())
        && !ops.iter().any(|op| op.dialect() == "gpu")
}

/// Puts the converted function before the old one. It is made in a module of its own, so a failure spoils no other.
fn convert_apart<'c>(symbols: &Symbols<'c>, old: Op<'c>, weights: &mut Weights, options: &Options) -> Result<Model> {
    if let Some(call) = old.find("func.call").first() {
        return Err(
            call.error("a function on tensors cannot make this call", "the callee must have a body, and not recurse")
        );
    }
    globals::run(symbols, old)?;
    let context = old.context();
    let module = parse_own(&context, "func.func private @__choir_end()")?;
    let apart = Op::root(&module);
    let end = apart.children()[0];
    let copies: Vec<_> = symbols.reachable(old).into_iter().map(|op| op.clone_before(end)).collect();
    end.erase();
    let locate = |error| match error {
        Error::Kernel(diagnostic) if diagnostic.frames.is_empty() => old.error(diagnostic.message, diagnostic.help),
        located => located,
    };
    let model = convert(apart, copies[0], weights, options).map_err(locate)?;
    copies[0].clone_before(old);
    Ok(model)
}

fn convert<'c>(module: Op<'c>, function: Op<'c>, weights: &mut Weights, options: &Options) -> Result<Model> {
    let name = entry_name(&function.symbol().unwrap_or_default(), &mut HashSet::new());
    to_linalg::run(module, function)?;
    let spellings = boundary::read(function)?;
    carried::refuse_memrefs(function)?;
    reshape::run(function)?;
    fuse::run(function)?;
    initial_values::run(function);
    options.keep_module(&format!("{name}.fused"), function)?;

    boundary::protect_inputs(function);
    module.run_passes(BUFFERIZE)?;
    function.run_passes("canonicalize")?;
    refuse_tensors(function)?;
    carried::run(function)?;
    repeat::run(function)?;
    check_views::run(function);
    boundary::pass_results(function);
    let symbols = Symbols::new(module);
    let weights = weights.hoist_all(&symbols, function)?;
    spill::run(&symbols, function);
    function.set(MODEL, "unit");
    options.keep_module(&format!("{name}.bufferized"), function)?;
    Ok(Model { spellings, weights })
}

/// Fails at the first operation that bufferization has left on tensors.
fn refuse_tensors(function: Op<'_>) -> Result<()> {
    let is_on_tensors = |op: &Op<'_>| op.operands().into_iter().chain(op.results()).any(|it| it.r#type().is_tensor());
    let first = function.walk().into_iter().filter(|op| op.dialect() != "bufferization").find(is_on_tensors);
    let help = "write it as a `linalg.generic`, which can `tensor.extract` any element, or as slices and reshapes";
    first.map_or(Ok(()), |op| Err(op.error(format!("choir does not implement `{}` on tensors", op.name()), help)))
}
