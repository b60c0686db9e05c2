//! What stands in front of each function of a kernel's CPU code, so that it can be found in a stripped program.

const MAGIC: [u8; 4] = *b"\x89chf";
const NAME_BYTES: usize = 20;

/// It is stored as [`FunctionMark::key`], the size, and the name with NULs after it.
#[derive(Debug, PartialEq, Eq)]
pub struct FunctionMark {
    /// Of the function, with any padding after it.
    pub size: u32,
    /// With `*` in the place of the general entry's name. A long one is cut short.
    name: String,
}

impl FunctionMark {
    /// A multiple of a function's alignment.
    pub const BYTES: usize = 32;
    const SIZE_AT: usize = 8;

    /// The start of each mark in the code whose general entry is `entry`.
    pub fn key(entry: &str) -> Vec<u8> {
        [MAGIC, crc32fast::hash(entry.as_bytes()).to_le_bytes()].concat()
    }

    /// The mark of `function`, whose size is not yet known.
    pub fn write(entry: &str, function: &str) -> Vec<u8> {
        let name = function.strip_prefix(entry).map_or(function.into(), |rest| format!("*{rest}"));
        // The end tells functions apart, and the start which entry they serve.
        let cut = if name.starts_with('*') { 0 } else { name.len().saturating_sub(NAME_BYTES) };
        let mut bytes = [&Self::key(entry), &0u32.to_le_bytes()[..], &name.as_bytes()[cut..]].concat();
        bytes.resize(Self::BYTES, 0);
        bytes
    }

    /// The mark that `bytes` starts with.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let mark = bytes.get(..Self::BYTES).filter(|mark| mark.starts_with(&MAGIC))?;
        let (size, name) = mark[Self::SIZE_AT..].split_first_chunk()?;
        Some(Self { size: u32::from_le_bytes(*size), name: str::from_utf8(name).ok()?.trim_end_matches('\0').into() })
    }

    /// Completes the mark that `bytes` starts with.
    pub fn set_size(bytes: &mut [u8], size: u32) {
        bytes[Self::SIZE_AT..][..size_of::<u32>()].copy_from_slice(&size.to_le_bytes());
    }

    pub fn name(&self, entry: &str) -> String {
        self.name.replacen('*', entry, 1)
    }
}
