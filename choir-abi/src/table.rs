//! Large constants, which a program holds once for all its kernels and targets.

/// Constants that lie together in one symbol of the program, and point only to one another.
///
/// CPU code names the symbol. A GPU gets a copy, whose address the loader writes to a variable of the kernel's module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Table {
    /// Tables of one name have one content.
    pub symbol: String,
    pub size: u64,
    pub align: u64,
    /// How many pointers it holds. After its own bytes, the symbol has the offset of each as a little-endian `u64`.
    pub pointers: u64,
}

impl Table {
    /// The variable of a GPU's module that holds the table's address.
    pub fn address_variable(&self) -> String {
        format!("{}_address", self.symbol)
    }

    /// The size of the whole symbol.
    pub fn stored_size(&self) -> u64 {
        self.size + 8 * self.pointers
    }
}
