//! Compiles the kernels of one crate's bitcode.

use super::cache::Cache;
use crate::run::products::{Refusal, RustKernel};
use crate::run::{Error, Result, hash};
use choir_abi::instances::plain_name;
use choir_abi::{Sm, Target};
use choir_compiler::rust::About;
use choir_compiler::{CodeFormat, Diagnostic, Emitted, Frame, Unit, families};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::Path;

/// The function that holds a kernel's own statements.
const BODY: &str = "__choir_kernel";

/// Compiles each unit for each of its targets, all in parallel. `owner` tells this crate from all others.
pub(super) fn emit_all(
    units: Vec<(About, choir_compiler::Result<Unit>)>,
    owner: u64,
    targets: &[Target],
    cache: &Cache,
    root: &Path,
) -> Result<Vec<RustKernel>> {
    let names: Vec<Option<String>> =
        units.iter().map(|(_, unit)| unit.as_ref().ok().map(|unit| unit.name.clone())).collect();
    let compile = |(index, (about, unit)): (usize, (About, choir_compiler::Result<Unit>))| {
        let bundle = unit.and_then(|unit| {
            // CPU objects share the program's one table of symbols.
            let namesakes = names[..index].iter().filter(|name| **name == names[index]).count();
            let distinction = format!("h{:016x}", hash(&(owner, &unit.name, namesakes)));
            let emit = |family: &Vec<Target>| {
                let mut own = unit.for_target(family[0]);
                if CodeFormat::of(family[0]).is_linked_in {
                    own.symbol = choir_compiler::names::after(&unit.symbol, &distinction);
                }
                cache.emit(&own, family)
            };
            let mut targets = admitted(&about, targets)?;
            targets.retain(|&target| unit.cooperation.is_possible_on(target));
            let results: Vec<_> = families(&targets).par_iter().map(emit).collect();
            let by_family = results.into_iter().collect::<choir_compiler::Result<Vec<_>>>()?;
            let mut emitted: Vec<Emitted> = by_family.into_iter().flatten().collect();
            emitted.sort_by_key(|emitted| emitted.target);
            Ok(unit.kernel(emitted.iter().map(Emitted::code).collect()).to_bundle().into())
        });
        let bundle = match bundle {
            Ok(bundle) => Ok(bundle),
            Err(choir_compiler::Error::Kernel(diagnostic)) => Err(refusal(&about, &diagnostic, root)),
            Err(error) => return Err(Error::Setup(format!("cannot compile the kernel `{}`: {error}", about.path()))),
        };
        let name = about.name().to_owned();
        let key = about.instance.map_or(about.key, |it| format!("{}#{}", it.kernel, it.type_name));
        Ok(RustKernel { name, key, words: about.words, bundle, crate_id: None })
    };
    units.into_par_iter().with_max_len(1).enumerate().map(compile).collect::<Vec<_>>().into_iter().collect()
}

/// The build's targets that the kernel's `targets(..)` admits.
fn admitted(about: &About, built: &[Target]) -> choir_compiler::Result<Vec<Target>> {
    if about.targets.is_empty() {
        return Ok(built.to_vec());
    }
    let mut targets = BTreeSet::new();
    for name in &about.targets {
        let named = Target::all().find(|target| target.to_string() == *name);
        if named.is_none() && !Target::all().any(|target| family(target) == name) {
            let message = format!("`{name}` in `targets(..)` is not a target");
            let help = "write `cpu`, `nvidia`, `amd`, or a name such as `sm_80`, `sm_90a` or `gfx942`";
            return Err(choir_compiler::Error::kernel(message, help, Vec::new()));
        }
        targets.extend(built.iter().filter_map(|&target| match (named, target) {
            // A build for `sm_90` covers that GPU, so a kernel may ask for its own instructions.
            (Some(Target::Nvptx(Sm { number, specific: true })), Target::Nvptx(sm)) => {
                named.filter(|_| sm.number == number)
            }
            (Some(Target::Nvptx(least)), Target::Nvptx(sm)) => (sm.number >= least.number).then_some(target),
            (Some(named), _) => (named == target).then_some(target),
            (None, _) => (name == family(target)).then_some(target),
        }));
    }
    Ok(targets.into_iter().collect())
}

/// The word in `targets(..)` for all targets of this one's kind.
fn family(target: Target) -> &'static str {
    match target {
        Target::Cpu(_) => "cpu",
        Target::Nvptx(_) => "nvidia",
        Target::Amdgpu(_) => "amd",
    }
}

/// The place in the kernel's own text that is at fault, and a message with the calls from there.
fn refusal(about: &About, diagnostic: &Diagnostic, root: &Path) -> Refusal {
    let start = diagnostic.frames.iter().position(|frame| frame.function.ends_with(BODY)).unwrap_or(0);
    let frames = &diagnostic.frames[start..];
    // The standard library's insides explain nothing; the first call into it does.
    let last = frames.iter().rposition(|frame| !frame.is_standard()).map_or(0, |last| last + 1);
    let mut message = diagnostic.message.clone();
    for (index, Frame { function, file, line, column }) in frames[..last].iter().enumerate() {
        let file = Path::new(file).strip_prefix(root).unwrap_or(Path::new(file)).display();
        let caller = if function.ends_with(BODY) || function.is_empty() { about.path() } else { function };
        message += &format!("\n  at {file}:{line}:{column}, in `{caller}`");
        if let Some(callee) = frames.get(last).filter(|_| index + 1 == last) {
            message += &format!(", which calls `{}`", callee.function);
        }
    }
    if let Some(instance) = about.instance.as_ref().filter(|_| !frames.is_empty()) {
        message += &format!("\n  in the instance `{}`", plain_name(&instance.type_name));
    }
    // A closure is its author's business, and the kernel that calls it may be another's.
    // `closure!` makes two, of which the inner one has the user's text.
    let takes_closure = about.instance.as_ref().is_some_and(|it| it.type_name.contains("{{closure}}"));
    let in_closure = |Frame { function, file, .. }: &&Frame| {
        takes_closure && function.contains("{closure") && !function.contains(BODY) && Path::new(file).starts_with(root)
    };
    let culprit = frames.iter().skip(1).filter(in_closure).take(2).last().or(frames.first());
    let attribute = (String::new(), about.line().parse().unwrap_or(0), 0);
    let (file, line, column) = culprit.map_or(attribute, |it| (it.file.clone(), it.line, it.column));
    Refusal { file, line, column, message: format!("{message}\nhelp: {}", diagnostic.help) }
}
