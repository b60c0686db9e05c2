//! The kernels of a file for GPUs and the CPU, and the functions that launch them.

use super::kernel::GpuKernel;
use super::passes::{self, map_to_grid, merge_twins};
use super::plan;
use super::tensors::{self, Model, Spelling};
use super::weights::Weights;
use crate::export::{Export, Exports};
use crate::ir::{Op, Symbols};
use crate::{Options, Source};
use choir_abi::mlir::Interface;
use choir_compiler::{Error, Result};
use std::collections::HashMap;

/// A file, checked and outlined.
pub struct GpuFile {
    pub exports: Exports,
    pub kernels: Vec<GpuKernel>,
    pub(crate) weights: Vec<u8>,
}

impl GpuFile {
    pub(crate) fn new(source: &Source, root: Op<'_>, options: &Options) -> Result<Self> {
        let root = innermost_module(root);
        refuse_ascend(root)?;
        refuse_design(root)?;
        let mut weights = Weights::default();
        let mut refused = Vec::new();
        let mut models = HashMap::new();
        for (name, model) in tensors::run(root, &mut weights, options)? {
            match model {
                Ok(model) => drop(models.insert(name, model)),
                Err(why) => refused.push((name, why)),
            }
        }
        let has_refused_model = !refused.is_empty();
        let constants = hoist_large_constants(root, &mut weights);
        let warnings = map_to_grid::run(root)?;
        options.keep_module("mapped", root)?;
        passes::outline(root)?;

        let symbols = Symbols::new(root);
        let mut plans = Vec::new();
        for function in root.find("func.func").into_iter().filter(|op| map_to_grid::is_entry(*op)) {
            let name = function.symbol().unwrap_or_default();
            let plan = match models.remove(&name) {
                Some(model) => plan_model(&symbols, function, model),
                None => plan::of_function(&symbols, function, constants.get(&name).map_or(&[], Vec::as_slice)),
            };
            match plan {
                Ok(plan) => plans.push(plan),
                Err(why) => refused.push((name, why)),
            }
        }
        options.keep_module("outlined", root)?;

        let (ops, kernels): (Vec<_>, Vec<_>) = GpuKernel::all(&Symbols::new(root), root)?.into_iter().unzip();
        let numbers: HashMap<usize, usize> = ops.iter().map(|op| op.id()).zip(0..).collect();
        // A function comes before a kernel of the same name, which `module::kernel` still reaches.
        let mut all = Vec::new();
        for (interface, launched) in plans {
            let names = vec![interface.name.clone()];
            let kernels = launched.iter().map(|kernel| numbers[&kernel.id()]).collect();
            all.push(Export { names, interface, kernels, is_function: true, faults: Vec::new() });
        }
        for (number, (op, kernel)) in ops.into_iter().zip(&kernels).enumerate() {
            let mut names = vec![kernel.name.clone(), format!("{}::{}", kernel.module, kernel.symbol)];
            names.dedup();
            all.push(Export::of_kernel(number, names, plan::of_kernel(op, kernel.name.clone(), &kernel.params)));
        }

        let Some((first, rest)) = all.split_first() else {
            return Err(refused.pop().map_or_else(|| no_kernel(source, root), |(_, why)| why));
        };
        // The kernels that a function launches do not count beside it.
        let is_part_of_first = |other: &Export| !other.is_function && first.kernels.contains(&other.kernels[0]);
        let main = all.iter().position(|export| export.is_function && export.interface.name == "main");
        let default = main.or((!has_refused_model && rest.iter().all(is_part_of_first)).then_some(0)).ok_or("kernels");
        Ok(Self { exports: Exports { all, refused, warnings, default }, kernels, weights: weights.bytes })
    }
}

/// Where the hoisted constants of each function of linalg ops start. Those that a file launches by hand, or that other
/// functions call, keep their parameters.
fn hoist_large_constants(root: Op<'_>, weights: &mut Weights) -> HashMap<String, Vec<usize>> {
    let symbols = Symbols::new(root);
    let called: Vec<_> = root.find("func.call").into_iter().filter_map(|call| symbols.target(call, "callee")).collect();
    let is_free = |function: &Op<'_>| {
        let is_by_hand = function.walk().iter().any(|op| op.dialect() == "gpu");
        map_to_grid::is_entry(*function) && map_to_grid::is_straight(*function) && !is_by_hand
    };
    let functions = root.children().into_iter().filter(is_free).filter(|function| !called.contains(function));
    functions.map(|it| (it.symbol().unwrap_or_default(), weights.hoist_large(&symbols, it))).collect()
}

/// If it fails, the function and its kernels are removed: they are of no use one by one.
fn plan_model<'c>(symbols: &Symbols<'c>, function: Op<'c>, model: Model) -> Result<(Interface, Vec<Op<'c>>)> {
    merge_twins::run(symbols, function)?;
    let (mut interface, kernels) = plan::of_function(symbols, function, &model.weights).inspect_err(|_| {
        let used = symbols.reachable(function);
        let modules: Vec<_> = used.into_iter().filter_map(|op| op.inside("gpu.module")).collect();
        modules.into_iter().chain([function]).for_each(Op::erase);
    })?;
    let inputs = interface.inputs().len();
    for (index, (param, Spelling { text, element })) in interface.params.iter_mut().zip(model.spellings).enumerate() {
        param.text = text;
        param.element = element;
        param.writes |= index >= inputs;
    }
    Ok((interface, kernels))
}

pub(crate) fn innermost_module(root: Op<'_>) -> Op<'_> {
    match root.children()[..] {
        [inner] if inner.is("builtin.module") => innermost_module(inner),
        _ => root,
    }
}

fn refuse_ascend(root: Op<'_>) -> Result<()> {
    let help = "keep it in a `.pto` file, and use the device `ascend-sim` or the target `ascend-a3` or `ascend-a5`";
    let first = root.walk().into_iter().find(|op| op.dialect() == "pto");
    first.map_or(Ok(()), |op| Err(op.error(format!("`{}` is for Ascend alone", op.name()), help)))
}

fn refuse_design(root: Op<'_>) -> Result<()> {
    let help = "use the device `npu:N` or `aie-sim`, or the target `npu`";
    root.find("aie.device").first().map_or(Ok(()), |op| Err(op.error("an `aie.device` is for an NPU alone", help)))
}

fn no_kernel(source: &Source, root: Op<'_>) -> Error {
    let help = "a kernel is a `gpu.func` marked `kernel`, a `gpu.launch`, a public `func.func` on tensors, or one \
                of linalg ops or parallel loops on memrefs";
    let problem = if root.children().is_empty() { "is empty" } else { "has no kernel" };
    Error::kernel(format!("{} {problem}", source.name()), help, Vec::new())
}
