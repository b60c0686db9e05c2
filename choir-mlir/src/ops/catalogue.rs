//! Lowers every operation for every target, and keeps one copy of the code on which targets agree.

use super::{Function, GROUPS, Group};
use crate::ir::{Op, new_context, parse_own, to_bitcode};
use crate::lowering;
use choir_abi::{Isa, Target};
use choir_compiler::ir::{Context, Module, Opcode};
use choir_compiler::operations::{Catalogue, Part, Requirement, link_chosen};
use choir_compiler::symbols::OP;
use choir_compiler::{Error, Result};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

pub fn catalogue() -> Result<Catalogue> {
    let targets: Vec<Target> = Target::all().collect();
    let lowered =
        targets.par_iter().map(|&target| Ok((target, lower(target, false)?))).collect::<Result<BTreeMap<_, _>>>()?;
    let mut catalogue = Catalogue::default();
    let mut sharers: BTreeMap<Vec<Target>, BTreeSet<String>> = BTreeMap::new();
    for (symbol, requirement) in &lowered[&targets[0]].requirements {
        let mut versions: BTreeMap<&str, Vec<Target>> = BTreeMap::new();
        for (&target, lowered) in &lowered {
            lowered.texts.get(symbol).inspect(|text| versions.entry(text).or_default().push(target));
        }
        for targets in versions.into_values() {
            sharers.entry(targets).or_default().insert(symbol.clone());
        }
        let requirement = requirement.map(|(requirement, known_as)| (symbol.clone(), (requirement, known_as.into())));
        catalogue.requirements.extend(requirement);
    }
    for (targets, symbols) in sharers {
        let context = Context::create();
        let module = Module::new(&context);
        link_chosen(&module, &lowered[&targets[0]].bitcode, |name| symbols.contains(name))?;
        catalogue.parts.push(Part::new(targets, symbols, &module.to_bitcode()));
    }
    Ok(catalogue)
}

/// The CPU's operations that are different with warps of 64. They are the same for every instruction set.
pub fn wide_operations() -> Result<Part> {
    let target = Target::Cpu(Isa::X86_64V3);
    let (usual, wide) = (lower(target, false)?, lower(target, true)?);
    let symbols = BTreeSet::from_iter(wide.texts.keys().filter(|&it| wide.texts[it] != usual.texts[it]).cloned());
    let context = Context::create();
    let module = Module::new(&context);
    link_chosen(&module, &wide.bitcode, |name| symbols.contains(name))?;
    Ok(Part::new(vec![target], symbols, &module.to_bitcode()))
}

/// All the operations that one target has.
struct Lowered {
    bitcode: Vec<u8>,
    texts: BTreeMap<String, String>,
    /// Of every operation, whether or not the target has it.
    requirements: BTreeMap<String, Option<(Requirement, &'static str)>>,
}

fn lower(target: Target, is_wide: bool) -> Result<Lowered> {
    let context = new_context();
    let module = parse_own(&context, "gpu.module @operations {}")?;
    let operations = Op::root(&module).children()[0];
    if is_wide {
        lowering::cpu::set_wide(operations);
    }
    let (mut symbols, mut requirements) = (Vec::new(), BTreeMap::new());
    for (symbol, (group, words)) in definitions() {
        let mut function = Function::new(operations, &symbol, target);
        (group.define)(&mut function, &words).ok_or_else(|| Error::internal(format!("`{symbol}` has no body")))?;
        requirements.insert(symbol.clone(), function.requirement);
        if function.requirement.is_none_or(|(requirement, _)| requirement.is_met(target)) {
            function.finish();
            symbols.push(symbol);
        } else {
            function.op.erase();
        }
    }
    lowering::lower(operations, target)?;
    let bitcode = in_fixed_order(&to_bitcode(operations)?)?;
    let texts = symbols.into_iter().map(|symbol| text_of(&symbol, &bitcode).map(|text| (symbol, text)));
    Ok(Lowered { texts: texts.collect::<Result<_>>()?, bitcode, requirements })
}

/// MLIR appends a block for each case of a switch that shares its target, in an order that depends on addresses in memory.
/// Each goes in front of that target here, so that the catalogue is the same every time.
fn in_fixed_order(bitcode: &[u8]) -> Result<Vec<u8>> {
    let context = Context::create();
    let module = Module::read(&context, bitcode)?;
    for switch in module.instructions().filter(|it| it.is(Opcode::LLVMSwitch)) {
        for case in switch.block().successors() {
            if let [target] = case.successors()[..]
                && case.start() == case.terminator()
            {
                case.move_before(target);
            }
        }
    }
    Ok(module.to_bitcode())
}

/// The IR of one operation and of all that it uses.
fn text_of(symbol: &str, bitcode: &[u8]) -> Result<String> {
    let context = Context::create();
    let module = Module::new(&context);
    link_chosen(&module, bitcode, |name| name == symbol)?;
    Ok(module.inner.to_string())
}

/// Every operation's group and the words of its name, by its symbol.
fn definitions() -> BTreeMap<String, (&'static Group, Vec<&'static str>)> {
    let names = |group: &'static Group| {
        group.names.iter().flat_map(|pattern| spell_out(pattern)).map(move |words| (group, words))
    };
    GROUPS.iter().flat_map(names).map(|(group, words)| (format!("{OP}{}", words.join("_")), (group, words))).collect()
}

/// The words of each name that `pattern` stands for.
fn spell_out(pattern: &str) -> Vec<Vec<&str>> {
    pattern.split('_').fold(vec![Vec::new()], |starts, choices| {
        starts.iter().flat_map(|start| choices.split('|').map(move |word| [start, &[word][..]].concat())).collect()
    })
}
