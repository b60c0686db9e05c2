//! Reads what `#[kernel]` exports of each instance beside its code.

use super::params;
use crate::ir::{ConstAddress, Module};
use crate::{Error, Result, Unit, names};
use choir_abi::instances::plain_name;
use choir_abi::words;
use serde::{Deserialize, Serialize};

/// A kernel instance, as far as its attribute and its signature tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    /// How the host's half of the macro names it: `path#line#instance`.
    pub key: String,
    /// See [`choir_abi::words`].
    pub words: Vec<u64>,
    /// The names in `targets(..)`.
    pub targets: Vec<String>,
    /// How a launch names it, if no list does. `key` is then for this run only.
    pub instance: Option<InstanceName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceName {
    /// `path#line#version`.
    pub kernel: String,
    /// That of its handle.
    pub type_name: String,
}

/// The constants that go with an entry.
pub(super) struct Exports<'a, 'c> {
    pub words: Vec<u8>,
    pub text: String,
    /// Of a `&[Description]`.
    pub params: ConstAddress<'a, 'c>,
    pub instance: Option<InstanceName>,
}

impl About {
    /// The kernel's path, without generic arguments.
    pub fn path(&self) -> &str {
        self.key.rsplitn(3, '#').last().unwrap_or_default()
    }

    /// The line of its attribute.
    pub fn line(&self) -> &str {
        self.key.rsplit('#').nth(1).unwrap_or_default()
    }

    /// The function's own name.
    pub fn name(&self) -> &str {
        self.path().rsplit("::").next().unwrap_or_default()
    }
}

/// The unit has everything but what the code tells.
pub(super) fn read(module: &Module<'_>, key: &str, exports: Option<Exports<'_, '_>>) -> Result<(About, Unit)> {
    let incomplete =
        || Error::Toolchain(format!("`{key}` is incomplete: choir-rt and choir-build must be of one version"));
    let Exports { words, text, params, instance } = exports.ok_or_else(incomplete)?;
    let words: Vec<u64> = words.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();

    let block = words
        .first_chunk::<{ words::HEADER }>()
        .filter(|block| block[0] != 0)
        .map(|block| block.map(|size| size as u32));
    let mut written = 0;
    let mut about = About { key: key.to_owned(), words: words.clone(), targets: Vec::new(), instance };
    let mut unit = Unit { block, ..Unit::default() };
    for line in text.lines() {
        match &line.split('\t').collect::<Vec<_>>()[..] {
            ["arguments", arguments] => {
                let launched = about.instance.as_ref().map(|it| plain_name(&it.type_name));
                unit.name = launched.unwrap_or_else(|| format!("{}{arguments}", about.path()));
            }
            ["min_blocks", count] => unit.min_blocks = count.parse().map_err(Error::internal)?,
            ["fast_math"] => unit.fast_math = true,
            ["no_bounds_checks"] => unit.no_bounds_checks = true,
            ["target", name] => about.targets.push((*name).to_owned()),
            ["param", name, type_name] => {
                let leaves = params::leaves(module, params, written, name, type_name);
                unit.params
                    .extend(leaves.ok_or_else(|| Error::internal(format!("`{name}` of `{key}` is not described")))?);
                written += 1;
            }
            _ => return Err(Error::internal(format!("`{line}` in the description of `{key}`"))),
        }
    }
    unit.symbol = names::of_rust_kernel(&unit.name);
    Ok((about, unit))
}
