//! Puts a [`FunctionMark`] in front of each function.

use crate::ir::Module;
use choir_abi::FunctionMark;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use std::collections::BTreeSet;

/// `entry` is the name of the general entry.
pub(super) fn add(module: &Module<'_>, entry: &str) {
    for function in module.definitions() {
        function.set_prefix(module.packed_constant(&FunctionMark::write(entry, &function.name()), &[]));
    }
}

/// The object file, with the size of each marked function filled in. Only ELF's symbols have sizes, so a function goes
/// up to what follows it.
pub(super) fn with_sizes(object: &[u8]) -> object::Result<Vec<u8>> {
    let (file, mut completed) = (object::File::parse(object)?, object.to_vec());
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        let Some((offset, size)) = section.file_range() else { continue };
        let code = &mut completed[offset as usize..][..size as usize];
        let symbols = file.symbols().filter(|symbol| symbol.section_index() == Some(section.index()));
        let starts: BTreeSet<usize> = symbols.map(|symbol| (symbol.address() - section.address()) as usize).collect();
        let mut end = code.len();
        for start in starts.into_iter().rev() {
            let mark = start.checked_sub(FunctionMark::BYTES).filter(|&at| FunctionMark::read(&code[at..]).is_some());
            if let Some(mark) = mark {
                FunctionMark::set_size(&mut code[mark..], (end - start) as u32);
                end = mark;
            }
        }
    }
    Ok(completed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Context;
    use crate::{Machine, System, Tools};
    use choir_file_check::target;

    #[test]
    fn marks_give_names_and_sizes_in_each_kind_of_object() {
        let source = "
            define void @kernel(ptr %to) { call void @kernel_block(ptr %to)  store i64 1, ptr %to  ret void }
            define internal void @kernel_block(ptr %to) { store i8 2, ptr %to  ret void }";
        for (system, name) in [(System::Elf, "x86-64"), (System::WindowsMsvc, "x86-64"), (System::MacOs, "aarch64")] {
            let (context, machine) = (Context::create(), Machine::on(system, target(name), 0).unwrap());
            let module = Module::parse_text(&context, source).unwrap();
            machine.adopt(&module);
            add(&module, "kernel");
            let object = machine.assemble(&module, &Tools { lld: Default::default() }).unwrap();

            let starts = (0..object.len()).filter(|&at| object[at..].starts_with(&FunctionMark::key("kernel")));
            let [first, second] = Vec::from_iter(starts)[..] else { panic!("{system:?} has not two marks") };
            let [entry, block] = [first, second].map(|at| FunctionMark::read(&object[at..]).unwrap());
            assert_eq!([entry.name("kernel"), block.name("kernel")], ["kernel", "kernel_block"]);
            assert_eq!(first + FunctionMark::BYTES + entry.size as usize, second);
            assert!((4..=16).contains(&block.size), "{system:?}: {block:?}");
        }
    }
}
