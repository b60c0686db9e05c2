//! What the device pass makes: a crate, its dependencies and the standard library.

use crate::ir::{Context, Module, Value};
use crate::{Error, Result};
use object::read::archive::{ArchiveFile, ArchiveKind};
use object::{Object, ObjectSection};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Bitcode for Apple's systems comes in a wrapper.
fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

struct ArchivedFile<'a> {
    /// The crate and its hash, which start the file's name.
    owner: &'a [u8],
    bytes: &'a [u8],
}

pub(super) struct Archive<'a> {
    members: Vec<ArchivedFile<'a>>,
    /// The member that defines each symbol.
    symbols: HashMap<Cow<'a, [u8]>, usize>,
}

fn unreadable(error: object::Error) -> Error {
    Error::Toolchain(format!("cannot read what rustc made for the device: {error}"))
}

/// Without optimisation rustc reuses any instance that the standard library's crates have, so this code may lie in any
/// of them. A method of a primitive, such as `<[u8]>::starts_with`, names no crate.
fn is_generic_code_of_core(path: &str) -> bool {
    path.split_once("::").is_some_and(|(start, _)| {
        matches!(start.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next(), Some("core" | ""))
    })
}

impl<'a> Archive<'a> {
    /// Each file is an archive, or one crate's bitcode. The first to define a symbol counts.
    pub fn parse(files: &[&'a [u8]]) -> Result<Self> {
        let mut this = Self { members: Vec::new(), symbols: HashMap::new() };
        for &bytes in files {
            if is_bitcode(bytes) { this.add_bitcode(bytes) } else { this.add_archive(bytes) }?;
        }
        Ok(this)
    }

    fn add_bitcode(&mut self, bytes: &'a [u8]) -> Result<()> {
        for name in Module::exported_names(&Context::create(), bytes)? {
            self.symbols.entry(name.into_bytes().into()).or_insert(self.members.len());
        }
        self.members.push(ArchivedFile { owner: &[], bytes });
        Ok(())
    }

    fn add_archive(&mut self, bytes: &'a [u8]) -> Result<()> {
        let file = ArchiveFile::parse(bytes).map_err(unreadable)?;
        let symbols = file.symbols().map_err(unreadable)?.into_iter().flatten();
        let symbols = symbols.collect::<object::Result<Vec<_>>>().map_err(unreadable)?;
        self.symbols.reserve(symbols.len());
        let mut indices = BTreeMap::new();
        for symbol in symbols {
            let index = *indices.entry(symbol.offset().0).or_insert(self.members.len());
            if index == self.members.len() {
                let member = file.member(symbol.offset()).map_err(unreadable)?;
                let owner = member.name().split(|&byte| byte == b'.').next().unwrap_or_default();
                self.members.push(ArchivedFile { owner, bytes: member.data(bytes).map_err(unreadable)? });
            }
            // Mach-O puts an underscore before each name.
            let is_mach_o = matches!(file.kind(), ArchiveKind::Bsd | ArchiveKind::Bsd64);
            let name = symbol.name().strip_prefix(b"_").filter(|_| is_mach_o).unwrap_or(symbol.name());
            self.symbols.entry(name.into()).or_insert(index);
        }
        Ok(())
    }

    /// The symbols of the crates that were compiled for the device, each with its crate as `name-hash`, in no order.
    pub fn device_symbols(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let symbols = self.symbols.iter().map(|(name, &index)| (name, &self.members[index]));
        let symbols = symbols.filter(|(_, member)| is_bitcode(member.bytes));
        symbols.filter_map(|(name, member)| Some((str::from_utf8(name).ok()?, member.owner)))
    }

    /// Links the whole crate that defines `symbol`. rustc kept only what its kernels reach.
    pub fn link_crate(&self, module: &Module<'_>, symbol: &str) -> Result<()> {
        let owner = self.symbols.get(symbol.as_bytes()).map(|&index| self.members[index].owner);
        self.members
            .iter()
            .filter(|member| Some(member.owner) == owner)
            .try_for_each(|member| module.link(member.bytes))
    }

    /// Links what the module lacks from the crates that were compiled for the device, and says whether there was any.
    pub fn link_dependencies(&self, module: &Module<'_>) -> Result<bool> {
        self.link_missing(module, |_, member| is_bitcode(member.bytes))
    }

    /// As [`Self::link_dependencies`], and from `core` what `wanted` accepts. The rest of the standard library needs
    /// a heap or an operating system.
    pub fn link_core(&self, module: &Module<'_>, wanted: impl Fn(Value) -> bool) -> Result<bool> {
        self.link_missing(module, |symbol, member| {
            let is_core = member.owner.starts_with(b"core-") || is_generic_code_of_core(&symbol.path());
            is_bitcode(member.bytes) || (is_core && wanted(symbol))
        })
    }

    fn link_missing(&self, module: &Module<'_>, takes: impl Fn(Value, &ArchivedFile<'_>) -> bool) -> Result<bool> {
        let mut asked = HashSet::new();
        loop {
            let mut members = BTreeSet::new();
            for symbol in module.symbols().into_iter().filter(|symbol| symbol.is_declaration()) {
                let name = symbol.name();
                if let Some(&index) = self.symbols.get(name.as_bytes())
                    && takes(symbol, &self.members[index])
                    && asked.insert(name)
                {
                    members.insert(index);
                }
            }
            if members.is_empty() {
                return Ok(!asked.is_empty());
            }
            members.into_iter().try_for_each(|index| module.link_needed(self.bitcode(index)?))?;
        }
    }

    /// The standard library comes as machine code, with its bitcode in a section.
    fn bitcode(&self, index: usize) -> Result<&'a [u8]> {
        let bytes = self.members[index].bytes;
        if is_bitcode(bytes) {
            return Ok(bytes);
        }
        let file = object::File::parse(bytes).map_err(unreadable)?;
        let section = [".llvmbc", "__bitcode"].iter().find_map(|name| file.section_by_name(name)).map(|it| it.data());
        let missing =
            || Error::Toolchain("this Rust's standard library has no bitcode; install Rust with rustup".into());
        section.ok_or_else(missing)?.map_err(unreadable)
    }
}
