//! What `#[kernel]` reads: for each name, the list of its instances and the list of its errors.

use super::code::{Embedded, declare, embed};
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
    let (mut embedded, mut lists) = (embedded.iter(), BTreeMap::<&str, Lists<'_>>::new());
    for RustKernel { name, key, words, bundle } in kernels {
        let list = lists.entry(name).or_default();
        let fields = match bundle.as_ref().map(|_| embedded.next().expect("every bundle was embedded")) {
            _ if kernels.iter().filter(|other| other.key == *key).count() > 1 => {
                refused("two kernels have this path and line; rename one")
            }
            Ok(code) => {
                list.embedded.push(code);
                let (bundle, cpu, tables) = (&code.bytes, code.symbols.join(", "), table_list(code));
                format!("error: \"\", bundle: {bundle}, cpu: &[{cpu}], tables: {tables}")
            }
            Err(Refusal { file, line, column, message }) => {
                list.errors += &format!("{file}\0{line}\0{column}\0{}\0", message.replace('\0', ""));
                refused(message)
            }
        };
        list.entries += &format!("CompiledInstance {{ key: {key:?}, words: &{words:?}, {fields} }},\n");
    }
    for (name, Lists { embedded, entries, errors }) in lists {
        let declarations = declare(&library, embedded);
        write(&folder.join(format!("{name}.rs")), format!("{{\n{declarations}&[\n{entries}]\n}}\n"))?;
        write(&folder.join(format!("{name}.errors")), errors)?;
    }
    Ok(())
}

fn refused(message: &str) -> String {
    format!("error: {message:?}, bundle: &[], cpu: &[], tables: &[]")
}

/// An expression for the bytes of a kernel's tables. rustc does not promote a list of foreign statics by itself.
fn table_list(code: &Embedded) -> String {
    if code.tables.is_empty() {
        return "&[]".into();
    }
    let references: String = code.tables.iter().map(|table| format!("&{}, ", table.symbol)).collect();
    format!("{{ static TABLES: &[&[u8]] = &[{references}]; TABLES }}")
}
