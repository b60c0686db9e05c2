//! The symbol that each call of a macro exports in the device pass, which tells the build script what a crate has.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum MacroKind {
    /// A `#[kernel]` that has a list of instances, needs none, or has none without a `closure!`.
    Kernel,
    /// A `#[kernel]` of which any launch may ask for a new instance.
    OpenKernel,
    Closure,
    /// `include_kernel!`.
    Launch,
}

impl MacroKind {
    const ALL: [Self; 4] = [Self::Kernel, Self::OpenKernel, Self::Closure, Self::Launch];

    /// Whether the host's code must be searched for instances, in this crate and in all that use it.
    pub fn is_open(self) -> bool {
        matches!(self, Self::OpenKernel | Self::Closure)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct MacroCall {
    pub kind: MacroKind,
    /// See [`crate_id`].
    pub crate_id: u64,
    /// As in a [`super::ClosurePlace`].
    pub line: u32,
    pub column: u32,
    pub text: u64,
}

impl MacroCall {
    pub const PREFIX: &str = "choir.macro:";

    /// The symbol up to `:LINE:COLUMN`, which only rustc can add. `serial` keeps equal calls apart.
    pub fn symbol_start(kind: MacroKind, crate_id: u64, text: u64, serial: u64) -> String {
        format!("{}{}:{crate_id}:{text}:{serial}", Self::PREFIX, kind as u8)
    }

    /// Reads what follows [`Self::PREFIX`].
    pub fn parse(symbol: &str) -> Option<Self> {
        let numbers: Vec<u64> = symbol.split(':').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [kind, crate_id, text, _, line, column] = numbers[..] else { return None };
        Some(Self {
            kind: *MacroKind::ALL.get(kind as usize)?,
            crate_id,
            line: line as u32,
            column: column as u32,
            text,
        })
    }
}

/// Tells a package's crates apart, by their first files. Their names may be the same.
pub fn crate_id(root: &Path) -> u64 {
    stable_hash(root.canonicalize().as_deref().unwrap_or(root).as_os_str().as_encoded_bytes())
}

/// FNV-1a. Prebuilt files hold such hashes, and the standard library's may change.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
