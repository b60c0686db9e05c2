//! Splits bundles into the bytes that a program embeds and the CPU objects that it links.

use crate::run::products::{Bundle, TableFile};
use crate::run::{Error, Result, hash, variable, write};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use choir_abi::{CodeTarget, Kernel, Table};
use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;

pub(super) struct Embedded {
    /// An expression for the bundle's bytes.
    pub bytes: String,
    /// The CPU entries, in the bundle's order.
    pub symbols: Vec<String>,
    pub tables: Vec<Table>,
    /// An expression for what runs its code. The runtime has what LLVM's targets need in any case.
    pub executors: &'static str,
}

/// Writes the bundles into `folder`, and their CPU objects and `tables` into a library in `libraries`. Returns its name
/// too.
pub(super) fn embed<'a>(
    bundles: impl IntoIterator<Item = &'a Bundle>,
    tables: &[TableFile],
    folder: &Path,
    libraries: &Path,
) -> Result<(Vec<Embedded>, String)> {
    let (embedded, objects) = split(bundles, folder)?;
    Ok((embedded, archive(libraries, objects, tables)?))
}

/// Writes the bundles into `folder`, without their CPU objects, and returns those.
pub(super) fn split<'a>(
    bundles: impl IntoIterator<Item = &'a Bundle>,
    folder: &Path,
) -> Result<(Vec<Embedded>, Vec<&'a [u8]>)> {
    let (mut embedded, mut objects) = (Vec::new(), Vec::new());
    for (index, bundle) in bundles.into_iter().enumerate() {
        let mut kernel = Kernel::from_bundle(bundle).map_err(|error| Error::Setup(error.to_string()))?;
        let mut symbols = Vec::new();
        for code in kernel.code.iter_mut().filter(|code| code.target.is_cpu()) {
            objects.push(std::mem::take(&mut code.bytes));
            symbols.push(code.entry.clone());
            symbols.extend(code.fast.as_ref().map(|fast| fast.entry.clone()));
        }
        let path = folder.join(format!("{index}.bundle"));
        write(&path, kernel.to_bundle())?;
        let bytes = format!("::core::include_bytes!({:?})", path.to_string_lossy());
        let executors = kernel.code.iter().find_map(|code| match code.target {
            CodeTarget::Llvm(_) => None,
            CodeTarget::Aie => Some("::choir_rt::__private::executors::AIE"),
            CodeTarget::Ascend => Some("::choir_rt::__private::executors::ASCEND"),
        });
        embedded.push(Embedded { bytes, symbols, tables: kernel.tables, executors: executors.unwrap_or("&[]") });
    }
    // The sequences of one design have the same cores.
    objects.dedup();
    Ok((embedded, objects))
}

/// What some kernels need of their library.
#[derive(Default)]
pub(super) struct Symbols<'a> {
    pub entries: BTreeSet<&'a str>,
    /// With their sizes.
    pub tables: BTreeSet<(&'a str, u64)>,
}

impl<'a> Symbols<'a> {
    pub fn of(kernels: impl IntoIterator<Item = &'a Embedded>) -> Self {
        let mut all = Self::default();
        for kernel in kernels {
            all.entries.extend(kernel.symbols.iter().map(String::as_str));
            all.tables.extend(kernel.tables.iter().map(|table| (&*table.symbol, table.stored_size())));
        }
        all
    }

    /// The macro links the library into whichever crate has the kernel; a build script could name only the first.
    pub fn declare(self, library: &str) -> String {
        let tables: Vec<String> = self.tables.iter().map(|(symbol, size)| format!("{symbol} {size}")).collect();
        if self.entries.is_empty() && tables.is_empty() {
            return String::new();
        }
        let (entries, tables) = (Vec::from_iter(self.entries).join(" "), tables.join(" "));
        format!("::choir_rt::__linked_symbols!({library:?} [{entries}] [{tables}]);\n")
    }
}

/// Returns the library's name.
pub(super) fn archive<'a>(folder: &Path, mut objects: Vec<&'a [u8]>, tables: &'a [TableFile]) -> Result<String> {
    let symbols: Vec<&String> = tables.iter().map(|table| &table.symbol).collect();
    let name = format!("choir_{:016x}", hash(&(&objects, symbols)));
    objects.extend(tables.iter().map(|table| &table.object[..]));
    if objects.is_empty() {
        return Ok(name);
    }
    let is_msvc = variable("CARGO_CFG_TARGET_ENV").is_ok_and(|environment| environment == "msvc");
    let kind = match &*variable("CARGO_CFG_TARGET_VENDOR")? {
        "apple" => ArchiveKind::Darwin,
        _ if is_msvc => ArchiveKind::Coff,
        _ => ArchiveKind::Gnu,
    };
    let member = |(index, object)| NewArchiveMember::new(object, &DEFAULT_OBJECT_READER, format!("{index}.o"));
    let members: Vec<_> = objects.iter().copied().enumerate().map(member).collect();
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, kind, false, None)
        .map_err(|error| Error::Setup(format!("cannot archive the kernels' CPU code: {error}")))?;
    write(&folder.join(if is_msvc { format!("{name}.lib") } else { format!("lib{name}.a") }), archive.into_inner())?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    Ok(name)
}
