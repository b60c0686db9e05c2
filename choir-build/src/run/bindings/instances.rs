//! The table of the instances that a crate launches, as an object file.
//!
//! Each macro in the crate links it. So it is compiled once, here, and not by each of them.

use super::code::{Embedded, Symbols, archive, split};
use super::kernels::{entry, error_entry};
use crate::run::products::{CrateInstances, TableFile};
use crate::run::{Error, Result, at, hash, variable, write};
use choir_abi::instances::{CrateRecord, LinkedTable, TABLE_TYPES};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Returns what the crate's macros must link, if it has any. If not, cargo is told to.
pub(super) fn write_table(
    folder: &Path,
    crate_id: u64,
    instances: &CrateInstances,
    tables: &[TableFile],
) -> Result<Option<LinkedTable>> {
    let own = CrateRecord::path(folder, crate_id).with_extension("instances");
    let bundles = || instances.kernels.iter().flat_map(|kernel| &kernel.bundle);
    let (embedded, mut objects) = split(bundles(), &own)?;
    let content = table_source(instances, &embedded);
    let symbol = format!("choir_instances_{:016x}", hash(&(&content, Vec::from_iter(bundles()))));
    let registration = if instances.has_macros { String::new() } else { registration(&symbol)? };
    let source = format!("{}{content}\n{registration}", prelude(&embedded, &symbol));
    let table = compile(&own, &symbol, &source)?;

    let refusals = || instances.kernels.iter().filter_map(|kernel| kernel.bundle.as_ref().err());
    if instances.has_macros {
        write(&own.with_extension("errors"), String::from_iter(refusals().map(error_entry)))?;
        objects.push(&table);
        return Ok(Some(LinkedTable { library: archive(folder, objects, tables)?, symbol }));
    }
    if let Some(refusal) = refusals().next() {
        return Err(Error::Setup(format!(
            "a kernel that {} launches does not compile: {}",
            instances.root, refusal.message
        )));
    }
    // Nothing refers to the table, so the linker must be told to take it.
    println!("cargo::rustc-link-lib=static:+whole-archive={}", archive(folder, vec![&table], &[])?);
    if !objects.is_empty() || !tables.is_empty() {
        println!("cargo::rustc-link-lib=static={}", archive(folder, objects, tables)?);
    }
    Ok(None)
}

/// The source up to the table's value.
fn prelude(embedded: &[Embedded], symbol: &str) -> String {
    let Symbols { entries, tables } = Symbols::of(embedded);
    let entries: String = entries.iter().map(|entry| format!("fn {entry}();\n")).collect();
    let tables: String = tables.iter().map(|(table, size)| format!("safe static {table}: [u8; {size}];\n")).collect();
    format!(
        "#![no_std]\ntype CpuEntry = unsafe extern \"C\" fn();\n{TABLE_TYPES}\nunsafe extern \"C\" {{\n{entries}{tables}}}\n\
         #[unsafe(no_mangle)]\npub static {symbol}: InstanceTable = "
    )
}

fn table_source(instances: &CrateInstances, embedded: &[Embedded]) -> String {
    let mut embedded = embedded.iter();
    let mut entries = String::new();
    for kernel in &instances.kernels {
        let code = kernel.bundle.as_ref().map(|_| embedded.next().expect("every bundle was embedded"));
        entries += &entry(kernel, code.map_err(|refusal| &*refusal.message));
    }
    let place = |(line, column, text): &(u32, u32, u64)| {
        format!("ClosurePlace {{ line: {line}, column: {column}, text: {text} }},\n")
    };
    let (closures, failure) = (String::from_iter(instances.closures.iter().map(place)), &instances.failure);
    format!("InstanceTable {{\ninstances: &[\n{entries}],\nclosures: &[\n{closures}],\nfailure: {failure:?},\n}};")
}

/// What a macro would add: an entry in the section of `choir-rt/src/host/instances/section.rs`.
fn registration(symbol: &str) -> Result<String> {
    let section = match (&*variable("CARGO_CFG_TARGET_VENDOR")?, &*variable("CARGO_CFG_TARGET_OS")?) {
        ("apple", _) => "__DATA,__choir_tables1,regular,no_dead_strip",
        (_, "windows") => ".choir1$b",
        _ => "choir_tables1",
    };
    Ok(format!(
        "#[used]\n#[unsafe(link_section = {section:?})]\nstatic ENTRY: &Registration = &Registration::PackagesTable(&{symbol});\n"
    ))
}

/// It takes the host's own rustc, whose layout of slices the program has.
fn compile(folder: &Path, name: &str, source: &str) -> Result<Vec<u8>> {
    let (path, object) = (folder.join("table.rs"), folder.join("table.o"));
    write(&path, source)?;
    let mut rustc = Command::new(variable("RUSTC")?);
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=obj", "--cap-lints=allow", "-Ccodegen-units=1"]);
    rustc.args(["-Cembed-bitcode=no", "--crate-name", name, "--target", &variable("TARGET")?]);
    let output = rustc.arg(&path).arg("-o").arg(&object).output();
    let output = output.map_err(|error| Error::Setup(format!("cannot run rustc: {error}")))?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Setup(format!("cannot compile the table of instances in `{}`:\n{log}", path.display())));
    }
    fs::read(&object).map_err(at(&object))
}
