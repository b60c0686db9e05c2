//! `choir inspect --emit`: a kernel's code as text.

use super::disassembler::{Disassembler, Function};
use crate::failure::{Result, bail, failure};
use choir_abi::{Code, CodeTarget, FunctionMark, Kernel, Sm, Target};
use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::BTreeSet;

/// The code of each of `kernels` that was built for the target `name`. They were found in `file`.
pub fn code_of(kernels: &[Kernel<'_>], name: &str, file: &[u8]) -> Result<String> {
    let target = choose(kernels, name)?;
    let built = kernels.iter().filter_map(|kernel| Some((kernel, kernel.code_for(CodeTarget::Llvm(target))?)));
    let texts: Vec<String> = match target {
        Target::Nvptx(sm) => built.map(|(kernel, code)| ptx(kernel, code, sm)).collect(),
        Target::Cpu(_) | Target::Amdgpu(_) => {
            let disassembler = Disassembler::new(target)?;
            let assembly = |(kernel, code): (&Kernel<'_>, &Code<'_>)| {
                let listing = disassembler.list(&functions(kernel, code, file)?);
                Ok(format!("// {} for {target}\n{listing}", kernel.name))
            };
            built.map(assembly).collect::<Result<_>>()?
        }
    };
    Ok(texts.join("\n"))
}

/// The built target that `name` stands for. `cpu` is the one that this machine would run.
fn choose(kernels: &[Kernel<'_>], name: &str) -> Result<Target> {
    let built: BTreeSet<CodeTarget> = kernels.iter().flat_map(|kernel| &kernel.code).map(|code| code.target).collect();
    let is_named = |target: Target| match target {
        _ if target.to_string() == name => true,
        Target::Cpu(isa) => name == "cpu" && isa.is_available(),
        Target::Amdgpu(gfx) => gfx.runs_on(name),
        Target::Nvptx(_) => false,
    };
    let chosen = Target::all().filter(|&it| is_named(it) && built.contains(&CodeTarget::Llvm(it))).last();
    chosen.ok_or_else(|| {
        let names = Vec::from_iter(built.iter().map(CodeTarget::to_string)).join(", ");
        if Target::all().any(is_named) {
            failure!(
                "there is no code for {name}, only for: {names}\nhelp: add {name} to CHOIR_TARGETS, and build again"
            )
        } else {
            failure!("`{name}` is not a target that has PTX or assembly; there is code for: {names}")
        }
    })
}

/// Targets whose PTX differs only in its header are stored with the earliest one's, so this puts their own back.
fn ptx(kernel: &Kernel<'_>, code: &Code<'_>, sm: Sm) -> String {
    let version = code.version.max(sm.lowest_ptx());
    let mut text = format!("// {} for {}\n", kernel.name, code.target);
    for line in String::from_utf8_lossy(code.bytes).trim_end_matches('\0').lines() {
        text += &match line.split_once(' ') {
            Some((".version", _)) => format!(".version {}.{}\n", version / 10, version % 10),
            Some((".target", rest)) => {
                let stored = rest.split(',').next().unwrap_or_default();
                let own = code.target.to_string();
                let note = if stored == own { String::new() } else { format!(" // stored once, as for {stored}") };
                format!(".target {}{note}\n", rest.replacen(stored, &own, 1))
            }
            _ => format!("{line}\n"),
        };
    }
    text
}

/// Helpers come first, and the entry that an ordinary launch takes comes last, after what only it calls.
fn functions<'a>(kernel: &Kernel<'_>, code: &Code<'a>, file: &'a [u8]) -> Result<Vec<Function<'a>>> {
    let (name, target) = (&kernel.name, code.target);
    let mut functions = if code.bytes.is_empty() {
        marked(file, &code.entry)
    } else {
        in_object(code.bytes).map_err(|why| failure!("cannot read the code of `{name}` for {target}: {why}"))?
    };
    if functions.is_empty() {
        let causes = "an earlier choir compiled it, or this file is only a part of the program";
        bail!("the code of `{name}` for {target} was linked in, and cannot be found: {causes}");
    }
    let entries: Vec<&String> = [&code.entry].into_iter().chain(code.fast.as_ref().map(|it| &it.entry)).collect();
    functions.sort_by_key(|function| {
        let owner = entries.iter().rposition(|entry| function.name.starts_with(*entry));
        (owner, entries.contains(&&function.name))
    });
    Ok(functions)
}

/// The functions that were linked into `file` with the general entry `entry`.
fn marked<'a>(file: &'a [u8], entry: &str) -> Vec<Function<'a>> {
    let function = |at: usize| {
        let (mark, start) = (FunctionMark::read(&file[at..])?, at + FunctionMark::BYTES);
        Some(Function { name: mark.name(entry), address: start as u64, code: file[start..].get(..mark.size as usize)? })
    };
    memmem::find_iter(file, &FunctionMark::key(entry)).filter_map(function).collect()
}

fn in_object(bytes: &[u8]) -> object::Result<Vec<Function<'_>>> {
    let file = object::File::parse(bytes)?;
    let mut functions = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let Some(section) = symbol.section_index() else { continue };
        let section = file.section_by_index(section)?;
        let start = symbol.address().wrapping_sub(section.address()) as usize;
        let Some((before, code)) = section.data()?.split_at_checked(start) else { continue };
        // Only ELF's symbols have sizes.
        let mark = before.last_chunk::<{ FunctionMark::BYTES }>().and_then(|mark| FunctionMark::read(mark));
        let size = Some(symbol.size() as usize).filter(|&size| size > 0).or(mark.map(|mark| mark.size as usize));
        if let Some(code) = size.and_then(|size| code.get(..size)) {
            let name = symbol.name()?;
            let name = name.strip_prefix('_').filter(|_| matches!(file, object::File::MachO64(_))).unwrap_or(name);
            functions.push(Function { name: name.into(), address: symbol.address(), code });
        }
    }
    Ok(functions)
}
