//! What the build script tells the macros about one crate.

use std::fmt;
use std::path::{Path, PathBuf};

/// Why a macro runs the build script again, for its own crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Cargo's command has changed, and perhaps a dependency's features with it.
    Features,
    /// The script did not know that the crate has code for devices.
    Crate,
    /// The crate is built as a test.
    Tests,
}

impl Purpose {
    /// Each at the index that is its number.
    pub const ALL: [Self; 3] = [Self::Features, Self::Crate, Self::Tests];
}

/// An [`super::InstanceTable`] in a static library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedTable {
    pub library: String,
    pub symbol: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CrateRecord {
    /// Whether a device pass compiled the crate just now. `texts` and `keys` mean nothing otherwise.
    pub was_compiled: bool,
    /// The `text` of each [`super::MacroCall`] that the pass saw.
    pub texts: Vec<u64>,
    /// Those of its kernels' listed instances.
    pub keys: Vec<String>,
    /// Whether the crate's tests may launch instances that this pass did not see.
    pub tests_may_launch: bool,
    pub table: Option<LinkedTable>,
}

impl CrateRecord {
    /// Its file, in the folder that the macros read.
    pub fn path(folder: &Path, crate_id: u64) -> PathBuf {
        folder.join(format!("crate-{crate_id:x}"))
    }

    pub fn read(folder: &Path, crate_id: u64) -> Option<Self> {
        let mut record = Self::default();
        for line in std::fs::read_to_string(Self::path(folder, crate_id)).ok()?.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["compiled", value] => record.was_compiled = value.parse().ok()?,
                ["tests", value] => record.tests_may_launch = value.parse().ok()?,
                ["text", text] => record.texts.push(text.parse().ok()?),
                ["key", key] => record.keys.push(key.into()),
                ["table", library, symbol] => {
                    record.table = Some(LinkedTable { library: library.into(), symbol: symbol.into() });
                }
                _ => return None,
            }
        }
        Some(record)
    }
}

/// The text of its file.
impl fmt::Display for CrateRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "compiled\t{}\ntests\t{}", self.was_compiled, self.tests_may_launch)?;
        self.texts.iter().try_for_each(|text| writeln!(f, "text\t{text}"))?;
        self.keys.iter().try_for_each(|key| writeln!(f, "key\t{key}"))?;
        self.table.iter().try_for_each(|table| writeln!(f, "table\t{}\t{}", table.library, table.symbol))
    }
}
