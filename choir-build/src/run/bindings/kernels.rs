//! What `#[kernel]` reads: for each name, the list of its instances and the list of its errors.

use super::code::{Embedded, Symbols, embed};
use crate::run::products::{Refusal, RustKernel, TableFile};
use crate::run::{Result, write};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Default)]
struct Lists<'a> {
    embedded: Vec<&'a Embedded>,
    entries: String,
    errors: String,
}

pub(super) fn write_lists(folder: &Path, kernels: &[RustKernel], tables: &[TableFile]) -> Result<()> {
    let (embedded, library) = embed(kernels.iter().flat_map(|kernel| &kernel.bundle), tables, folder, folder)?;
    let (mut embedded, mut lists) = (embedded.iter(), BTreeMap::<String, Lists<'_>>::new());
    for kernel in kernels {
        // A binary and its library may have one name and one module. Each crate then has lists of its own.
        let has_twin = |one: &RustKernel| kernels.iter().any(|it| it.key == one.key && it.crate_id != one.crate_id);
        let is_shared = kernels.iter().filter(|it| it.name == kernel.name).any(has_twin);
        let own = kernel.crate_id.filter(|_| is_shared).map(|id| format!("{}-{id:x}", kernel.name));
        let list = lists.entry(own.unwrap_or_else(|| kernel.name.clone())).or_default();
        let code = kernel.bundle.as_ref().map(|_| embedded.next().expect("every bundle was embedded"));
        if kernels.iter().filter(|other| other.key == kernel.key && other.crate_id == kernel.crate_id).count() > 1 {
            list.entries += &entry(kernel, Err("two kernels have this path and line; rename one"));
            continue;
        }
        list.embedded.extend(code);
        list.errors.extend(code.err().map(error_entry));
        list.entries += &entry(kernel, code.map_err(|refusal| &*refusal.message));
    }
    for (name, Lists { embedded, entries, errors }) in lists {
        let declarations = Symbols::of(embedded).declare(&library);
        write(&folder.join(format!("{name}.rs")), format!("{{\n{declarations}&[\n{entries}]\n}}\n"))?;
        write(&folder.join(format!("{name}.errors")), errors)?;
    }
    Ok(())
}

/// An expression for an instance, with a comma after it.
pub(super) fn entry(RustKernel { key, words, .. }: &RustKernel, code: std::result::Result<&Embedded, &str>) -> String {
    let fields = match code {
        Ok(code) => {
            let (bundle, cpu, tables) = (&code.bytes, code.symbols.join(", "), table_list(code));
            format!("error: \"\", bundle: {bundle}, cpu: &[{cpu}], tables: {tables}")
        }
        Err(message) => format!("error: {message:?}, bundle: &[], cpu: &[], tables: &[]"),
    };
    format!("CompiledInstance {{ key: {key:?}, words: &{words:?}, {fields} }},\n")
}

/// A refusal as the macros read it.
pub(super) fn error_entry(Refusal { file, line, column, message }: &Refusal) -> String {
    format!("{file}\0{line}\0{column}\0{}\0", message.replace('\0', ""))
}

/// An expression for the bytes of a kernel's tables. rustc does not promote a list of foreign statics by itself.
fn table_list(code: &Embedded) -> String {
    if code.tables.is_empty() {
        return "&[]".into();
    }
    let references: String = code.tables.iter().map(|table| format!("&{}, ", table.symbol)).collect();
    format!("{{ static TABLES: &[&[u8]] = &[{references}]; TABLES }}")
}
