//! Which kernels a crate must compile, by its symbols, and how they get into a module.

use super::about::{self, About, Exports, InstanceName};
use super::archive::Archive;
use crate::ir::{ConstAddress, Module, Value};
use crate::{Error, Result, Unit};
use choir_abi::instances::{DESCRIBER, MacroCall};
use std::collections::{BTreeMap, BTreeSet};

const ENTRY: &str = "choir.entry:";
/// What `#[kernel]` exports beside each listed instance's entry.
const WORDS: &str = "choir.words:";
const TEXT: &str = "choir.about:";
const PARAMS: &str = "choir.params:";

/// Where the fields of `choir-rt`'s `OpenInstance` are.
mod field {
    pub const KERNEL: u64 = 0;
    pub const TYPE_NAME: u64 = 16;
    pub const WORDS: u64 = 24;
    pub const TEXT: u64 = 40;
    pub const PARAMS: u64 = 56;
    pub const ENTRY: u64 = 72;
}

pub(super) struct Roots<'a> {
    /// The keys of the instances that attributes list, and of the kernels that are not generic.
    listed: BTreeSet<&'a str>,
    /// The function that describes each instance which a launch asks for.
    describers: Vec<&'a str>,
}

pub(super) fn macro_calls(archive: &Archive<'_>) -> Vec<MacroCall> {
    let symbols: BTreeSet<&str> =
        archive.device_symbols().filter_map(|(it, _)| it.strip_prefix(MacroCall::PREFIX)).collect();
    symbols.into_iter().filter_map(MacroCall::parse).collect()
}

impl<'a> Roots<'a> {
    /// It leaves out what the crates `self_compiled` have, and the listed instances `known`.
    pub fn find(archive: &'a Archive<'_>, crate_name: &str, self_compiled: &[String], known: &[String]) -> Self {
        let is_ours = |owner: &[u8]| self_compiled.iter().all(|other| other.as_bytes() != owner);
        let own_keys =
            archive.device_symbols().filter_map(|(it, owner)| it.strip_prefix(ENTRY).filter(|_| is_ours(owner)));
        let prefix = format!("{crate_name}::");
        // A crate whose name is a keyword, as a program `async.rs` is, has a raw identifier in its paths.
        let is_in_crate = |key: &str| key.strip_prefix("r#").unwrap_or(key).starts_with(&prefix);
        let listed = own_keys.filter(|key| is_in_crate(key) && known.iter().all(|it| it != key)).collect();

        // By the type's path, and then by that with its crates' hashes: a symbol, and whether any crate has compiled it.
        let mut by_path = BTreeMap::<String, BTreeMap<String, (&str, bool)>>::new();
        for (symbol, owner) in archive.device_symbols().filter(|(symbol, _)| symbol.contains(DESCRIBER)) {
            let name = rustc_demangle::demangle(symbol);
            let path = format!("{name:#}");
            if path.starts_with(&format!("choir_rt::kernel::open::{DESCRIBER}::<")) && path.ends_with('>') {
                let (first, is_compiled) =
                    by_path.entry(path).or_default().entry(name.to_string()).or_insert((symbol, false));
                (*first, *is_compiled) = (symbol.min(first), *is_compiled || !is_ours(owner));
            }
        }
        // Two types with one path must be compared, wherever they are from.
        let wanted = |types: BTreeMap<String, (&'a str, bool)>| {
            let is_ambiguous = types.len() > 1;
            types.into_values().filter(move |(_, is_compiled)| is_ambiguous || !is_compiled).map(|(symbol, _)| symbol)
        };
        Self { listed, describers: by_path.into_values().flat_map(wanted).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.describers.is_empty()
    }

    /// Links the kernels, each as [`ENTRY`] and its key, and describes them.
    pub fn link(&self, module: &Module<'_>, archive: &Archive<'_>, has_host_code: bool) -> Result<Vec<(About, Unit)>> {
        if let Some(key) = self.listed.first().filter(|_| !has_host_code) {
            archive.link_crate(module, &format!("{ENTRY}{key}"))?;
        }
        if has_host_code || !self.describers.is_empty() {
            self.declare(module);
            archive.link_dependencies(module)?;
        }
        let listed = self.listed.iter().map(|key| about::read(module, key, listed_exports(module, key)));
        let open = self.describers.iter().enumerate().map(|(index, symbol)| {
            let (key, exports) = open_exports(module, symbol, index).unzip();
            about::read(module, key.as_deref().unwrap_or(symbol), exports)
        });
        listed.chain(open).collect()
    }

    /// The linker takes only what is declared. A declaration's type does not matter to it.
    fn declare(&self, module: &Module<'_>) {
        let entries = self.listed.iter().map(|key| format!("{ENTRY}{key}"));
        for name in entries.chain(self.describers.iter().map(|&symbol| symbol.to_owned())) {
            module.function(&name).unwrap_or_else(|| module.add_function(&name, module.void().function(&[])));
        }
        for name in self.listed.iter().flat_map(|key| [WORDS, TEXT, PARAMS].map(|prefix| format!("{prefix}{key}"))) {
            module.variable(&name).unwrap_or_else(|| module.add_variable(&name, module.bytes(0), 0));
        }
    }
}

pub(super) fn entry(module: &Module<'_>, key: &str) -> Result<Value> {
    module.function(&format!("{ENTRY}{key}")).ok_or_else(|| Error::internal("a kernel's entry is missing"))
}

fn listed_exports<'a, 'c>(module: &'a Module<'c>, key: &str) -> Option<Exports<'a, 'c>> {
    let exported = |prefix: &str| Some(ConstAddress::at(module, module.variable(&format!("{prefix}{key}"))?));
    let text = String::from_utf8(exported(TEXT)?.all_bytes()?).ok()?;
    Some(Exports { words: exported(WORDS)?.all_bytes()?, text, params: exported(PARAMS)?, instance: None })
}

/// Gives the instance a key, and names its entry after that.
fn open_exports<'a, 'c>(module: &'a Module<'c>, describer: &str, index: usize) -> Option<(String, Exports<'a, 'c>)> {
    let instance = ConstAddress::at(module, constant_of(module.function(describer)?)?);
    let kernel = instance.plus(field::KERNEL).string()?;
    let name = ConstAddress::at(module, constant_of(instance.plus(field::TYPE_NAME).pointer()?)?).all_bytes()?;
    let type_name = String::from_utf8(name).ok()?.trim_end_matches('\0').to_owned();
    let (words, count) = (instance.plus(field::WORDS).pointer()?, instance.plus(field::WORDS + 8).number(8)?);

    let key = format!("{}#launched {index}", kernel.rsplit_once('#')?.0);
    instance.plus(field::ENTRY).pointer()?.set_name(&format!("{ENTRY}{key}"));
    let exports = Exports {
        words: ConstAddress::at(module, words).bytes(8 * count)?,
        text: instance.plus(field::TEXT).string()?,
        params: instance.plus(field::PARAMS),
        instance: Some(InstanceName { kernel, type_name }),
    };
    Some((key, exports))
}

/// The constant whose address a function returns, alone or in a slice. It does nothing else.
fn constant_of(function: Value) -> Option<Value> {
    let mut waiting: Vec<Value> = function.instructions().into_iter().flat_map(Value::operands).collect();
    while let Some(value) = waiting.pop() {
        if value.is_variable() {
            return Some(value);
        }
        waiting.extend(value.ty().is_struct().then(|| value.operands()).into_iter().flatten());
    }
    None
}
