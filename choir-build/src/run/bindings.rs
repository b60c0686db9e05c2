//! Writes what `#[kernel]` reads on the host: the bundles, the lists that name them, and the library of CPU code.

use super::{Error, Result, hash, write};
use choir_abi::{Code, Target};
use choir_compiler::rust::About;
use choir_compiler::{Diagnostic, Emitted, Frame, Unit};
use std::collections::BTreeMap;
use std::path::Path;

/// The function that holds a kernel's own statements.
const BODY: &str = "__choir_kernel";

pub(super) struct Compiled {
    pub about: About,
    pub code: choir_compiler::Result<(Unit, Vec<Emitted>)>,
}

#[derive(Default)]
struct Lists {
    declarations: String,
    entries: String,
    errors: String,
}

pub(super) fn write_all(folder: &Path, root: &Path, kernels: &[Compiled]) -> Result<()> {
    let library =
        archive(folder, kernels.iter().filter_map(|kernel| kernel.code.as_ref().ok()).flat_map(|(_, code)| code))?;
    let mut lists: BTreeMap<&str, Lists> = BTreeMap::new();
    for (index, Compiled { about, code }) in kernels.iter().enumerate() {
        let list = lists.entry(about.name()).or_default();
        let About { key, words, .. } = about;
        let fields = match code {
            _ if kernels.iter().filter(|other| other.about.key == *key).count() > 1 => {
                refused("two kernels have this path and line; rename one")
            }
            Ok((unit, code)) => {
                let (bundle, symbols) = embed(&folder.join(format!("{index}.bundle")), unit, code)?;
                list.declarations.extend(symbols.iter().map(|symbol| declaration(symbol)));
                format!("error: \"\", bundle: {bundle}, cpu: &[{}]", symbols.join(", "))
            }
            Err(choir_compiler::Error::Kernel(diagnostic)) => {
                let (place, message) = explain(about, diagnostic, root);
                let place = place.map_or_else(
                    || format!("\0{}\0", about.line()),
                    |Frame { file, line, column, .. }| format!("{file}\0{line}\0{column}"),
                );
                list.errors += &format!("{place}\0{}\0", message.replace('\0', ""));
                refused(&message)
            }
            Err(error) => return Err(Error::Setup(format!("cannot compile the kernel `{}`: {error}", about.path()))),
        };
        list.entries += &format!("Entry {{ key: {key:?}, words: &{words:?}, {fields} }},\n");
    }
    for (name, Lists { declarations, entries, errors }) in lists {
        write(
            &folder.join(format!("{name}.rs")),
            format!("{{\n{}&[\n{entries}]\n}}\n", external(&library, &declarations)),
        )?;
        write(&folder.join(format!("{name}.errors")), errors)?;
    }
    Ok(())
}

fn refused(message: &str) -> String {
    format!("error: {message:?}, bundle: &[], cpu: &[]")
}

/// Writes a kernel's bundle. Returns an expression for its bytes, and the symbols of its CPU entries.
pub(super) fn embed(path: &Path, unit: &Unit, code: &[Emitted]) -> Result<(String, Vec<String>)> {
    let is_cpu = |emitted: &Emitted| matches!(emitted.target, Target::Cpu(_));
    let stored = code.iter().map(|it| if is_cpu(it) { Code { bytes: &[], ..it.code() } } else { it.code() });
    write(path, unit.kernel(stored.collect()).to_bundle())?;
    let entries =
        code.iter().filter(|it| is_cpu(it)).flat_map(|it| [Some(&it.entry), it.fast.as_ref().map(|fast| &fast.entry)]);
    Ok((format!("::core::include_bytes!({:?})", path.to_string_lossy()), entries.flatten().cloned().collect()))
}

pub(super) fn declaration(symbol: &str) -> String {
    format!("fn {symbol}(_: *const u8, _: *const CpuDims, _: u64, _: u64, _: *mut u8);\n")
}

/// The attribute links the library into whichever crate has the kernel; a build script could name only the first.
pub(super) fn external(library: &str, declarations: &str) -> String {
    if declarations.is_empty() {
        return String::new();
    }
    format!("#[link(name = {library:?}, kind = \"static\")]\nunsafe extern \"C\" {{\n{declarations}}}\n")
}

/// Archives the CPU objects among `code`, and returns the library's name.
pub(super) fn archive<'a>(folder: &Path, code: impl Iterator<Item = &'a Emitted>) -> Result<String> {
    let objects: Vec<&Emitted> = code.filter(|emitted| matches!(emitted.target, Target::Cpu(_))).collect();
    let name = format!("choir_{:016x}", hash(&objects.iter().map(|object| &object.bytes).collect::<Vec<_>>()));
    if objects.is_empty() {
        return Ok(name);
    }
    let mut archive = cc::Build::new();
    for (index, object) in objects.into_iter().enumerate() {
        let path = folder.join(format!("{name}_{index}.o"));
        write(&path, &object.bytes)?;
        archive.object(path);
    }
    let archived = archive.cargo_metadata(false).out_dir(folder).try_compile(&name);
    archived.map_err(|error| Error::Setup(format!("cannot archive the kernels' CPU code: {error}")))?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    Ok(name)
}

/// The place in the kernel's own text that is at fault, and a message with the calls from there.
fn explain<'a>(about: &About, diagnostic: &'a Diagnostic, root: &Path) -> (Option<&'a Frame>, String) {
    let start = diagnostic.frames.iter().position(|frame| frame.function.ends_with(BODY)).unwrap_or(0);
    let frames = &diagnostic.frames[start..];
    // The standard library's insides explain nothing; the first call into it does.
    let last = frames.iter().rposition(|frame| !frame.file.starts_with("/rustc/")).map_or(0, |last| last + 1);
    let mut message = diagnostic.message.clone();
    for (index, Frame { function, file, line, column }) in frames[..last].iter().enumerate() {
        let file = Path::new(file).strip_prefix(root).unwrap_or(Path::new(file)).display();
        let caller = if function.ends_with(BODY) || function.is_empty() { about.path() } else { function };
        message += &format!("\n  at {file}:{line}:{column}, in `{caller}`");
        if let Some(callee) = frames.get(last).filter(|_| index + 1 == last) {
            message += &format!(", which calls `{}`", callee.function);
        }
    }
    (frames.first(), format!("{message}\nhelp: {}", diagnostic.help))
}
