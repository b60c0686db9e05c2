//! Compiles the files under `kernels/`, and writes what `include_kernel!("kernels/x.mlir", name)` reads.
//!
//! Each file gets a folder. `names` has a line for each name, then a tab, then a number `N`. `N.rs` is its handle,
//! `N.bare.rs` the same with no code, and `N.error` the reason if there is neither.

mod handle;

use super::cache::Cache;
use super::{Error, Result, at, bindings, hash, variable, watch, write};
use crate::{Build, MlirPass};
use choir_abi::{Sm, Target};
use choir_compiler::frontend::{File, Kernel, Message, Options, Pipeline, Source, UserPass};
use choir_compiler::{Emitted, Unit};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

const FOLDER: &str = "kernels";
/// What the macro reports in the device pass, for a file of a dependency: then that file, an arrow, and a folder.
const REQUEST: &str = "choir needs the signatures in: ";

pub(super) struct Loaded {
    source: Source,
    options: Options,
    file: File,
    folder: PathBuf,
}

/// Reads the package's files, and writes their bare handles into `folder`.
pub(super) fn load_all(build: &Build, folder: &Path) -> Result<Vec<Loaded>> {
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")?);
    let mut paths = Vec::new();
    if root.join(FOLDER).is_dir() {
        watch(&root.join(FOLDER));
        find_files(&root.join(FOLDER), &mut paths)?;
    } else if root.join("src").is_dir() && folder.join("skipped").exists() {
        // Such a build watches no source, and the first `include_kernel!` of a new folder will be in one.
        watch(&root.join("src"));
    }
    paths.sort();
    let passes = build.mlir_passes.iter().map(|pass| match pass {
        MlirPass::Pipeline(text) => Ok(UserPass::Pipeline(Pipeline::parse(text)?)),
        MlirPass::Function(name, function) => Ok(UserPass::Function(name.clone(), function.clone())),
    });
    let passes = passes.collect::<Result<Vec<_>>>()?;
    let load_one = |path: &PathBuf| {
        let name = path.strip_prefix(&root).unwrap_or(path);
        let keep = build.keep_mlir.as_ref().map(|keep| keep.join(name.with_extension("")));
        load(path, &name.to_string_lossy(), Options { passes: passes.clone(), keep }, folder.join("mlir").join(name))
    };
    let loaded = paths.par_iter().map(load_one).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    for Loaded { source, file, .. } in &loaded {
        file.warnings.iter().for_each(|warning| warn(source, warning.clone()));
    }
    Ok(loaded)
}

/// Writes the bare handles that a failed device pass asked for, and tells whether it asked for any.
///
/// The build scripts of dependencies have no compiler in that pass, but their host code must still type-check.
pub(super) fn answer_requests(errors: &str) -> Result<bool> {
    let mut answered = false;
    for (path, folder) in errors.lines().filter_map(|line| line.split_once(REQUEST)?.1.split_once(" => ")) {
        if !Path::new(folder).join("names").exists() {
            load(path.as_ref(), path, Options::default(), folder.into())?;
            answered = true;
        }
    }
    Ok(answered)
}

fn find_files(folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    for entry in std::fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry.map_err(at(folder))?;
        let path = entry.path();
        // Editors and macOS leave hidden files beside the real ones.
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if path.is_dir() {
            find_files(&path, paths)?;
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mlir")) {
            paths.push(path);
        }
    }
    Ok(())
}

fn load(path: &Path, name: &str, options: Options, folder: PathBuf) -> Result<Loaded> {
    let source = Source::open(path, name)?;
    let file = File::load(&source, &options).map_err(|error| refuse(&source, error))?;
    let mut names = String::new();
    for (number, entry) in file.entries.iter().enumerate() {
        let images = vec!["Image::new(&[], &[])".to_owned(); entry.kernels.len()];
        write(&folder.join(format!("{number}.bare.rs")), handle::handle(&entry.interface, "", &images))?;
        let mut spellings: Vec<_> = [&entry.interface.name].into_iter().chain(&entry.path).collect();
        spellings.dedup();
        names.extend(spellings.into_iter().map(|name| format!("{}\t{number}\n", name.escape_debug())));
    }
    for (number, (name, why)) in (file.entries.len()..).zip(&file.refused) {
        write(&folder.join(format!("{number}.error")), render(&source, why.clone()))?;
        names += &format!("{}\t{number}\n", name.escape_debug());
    }
    write(&folder.join("names"), names)?;
    Ok(Loaded { source, options, file, folder })
}

impl Loaded {
    /// Compiles each kernel, and writes the handles. The library of CPU code goes in `libraries`.
    pub fn compile(&self, targets: &[Target], cache: &Cache, libraries: &Path) -> Result<()> {
        let owner = hash(&(variable("CARGO_PKG_NAME")?, variable("CARGO_PKG_VERSION")?, self.source.name()));
        let compile = |kernel| self.compile_kernel(kernel, owner, targets, cache);
        let compiled = self.file.kernels.par_iter().map(compile).collect::<Vec<_>>();
        let compiled = compiled.into_iter().collect::<Result<Vec<_>>>()?;
        let library = bindings::archive(libraries, compiled.iter().flat_map(|(_, code)| code))?;
        let embed = |(index, (unit, code)): (usize, &(Unit, Vec<Emitted>))| {
            bindings::embed(&self.folder.join(format!("{index}.bundle")), unit, code)
        };
        let embedded = compiled.iter().enumerate().map(embed).collect::<Result<Vec<_>>>()?;
        for (number, entry) in self.file.entries.iter().enumerate() {
            let launched = || entry.kernels.iter().map(|kernel| &embedded[*kernel]);
            let symbols: std::collections::BTreeSet<_> = launched().flat_map(|(_, symbols)| symbols).collect();
            let declarations: String = symbols.into_iter().map(|symbol| bindings::declaration(symbol)).collect();
            let image =
                |(bundle, symbols): &(String, Vec<String>)| format!("Image::new({bundle}, &[{}])", symbols.join(", "));
            let images: Vec<_> = launched().map(image).collect();
            let code = handle::handle(&entry.interface, &bindings::external(&library, &declarations), &images);
            write(&self.folder.join(format!("{number}.rs")), code)?;
        }
        Ok(())
    }

    /// A file cannot say which targets it is for, so a kernel with one vendor's operations leaves the others out.
    fn compile_kernel(
        &self,
        kernel: &Kernel,
        owner: u64,
        targets: &[Target],
        cache: &Cache,
    ) -> Result<(Unit, Vec<Emitted>)> {
        // CPU objects share the program's one table of symbols.
        let linked = format!("{}_{owner:016x}", kernel.entry);
        let compile = |target| {
            let symbol = if matches!(target, Target::Cpu(_)) { &linked } else { &kernel.entry };
            kernel.compile(target, symbol, &self.options, |unit| cache.emit(unit, target))
        };
        let compile_or_specialise = |&target: &Target| {
            let specific = |other: &Target| matches!((target, *other), (Target::Nvptx(Sm { number, specific: false }), Target::Nvptx(sm)) if sm == Sm { number, specific: true });
            let specific = Target::all().find(specific).filter(|specific| !targets.contains(specific));
            compile(target).or_else(|error| specific.map_or(Err(error), compile))
        };
        let (mut built, mut left_out, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for (target, result) in targets.iter().zip(targets.par_iter().map(compile_or_specialise).collect::<Vec<_>>()) {
            match result {
                Ok(code) => built.push(code),
                Err(choir_compiler::Error::Kernel(diagnostic)) => {
                    left_out.push(target.to_string());
                    errors.push(diagnostic);
                }
                Err(error) => return Err(Error::Setup(format!("cannot compile `{}`: {error}", kernel.name))),
            }
        }
        // A fault in the kernel says more than a target's lack of an operation.
        let reason = errors.into_iter().min_by_key(|error| error.message.contains("the target is"));
        let (units, code): (Vec<_>, Vec<_>) = built.into_iter().unzip();
        match (units.into_iter().next(), reason) {
            (Some(unit), None) => Ok((unit, code)),
            (Some(unit), Some(mut reason)) => {
                reason.help = format!("`{}` is not built for {}", kernel.name, left_out.join(", "));
                warn(&self.source, choir_compiler::Error::Kernel(reason));
                Ok((unit, code))
            }
            (None, Some(reason)) => Err(refuse(&self.source, choir_compiler::Error::Kernel(reason))),
            (None, None) => Err(Error::Setup("the build has no targets".into())),
        }
    }
}

/// The message without its severity, which cargo or rustc puts in front.
fn render(source: &Source, error: choir_compiler::Error) -> String {
    Message::from(error).render(source).trim_start_matches("error: ").into()
}

fn refuse(source: &Source, error: choir_compiler::Error) -> Error {
    Error::Setup(render(source, error))
}

fn warn(source: &Source, warning: choir_compiler::Error) {
    print!("{}", render(source, warning).lines().map(|line| format!("cargo::warning={line}\n")).collect::<String>());
}
