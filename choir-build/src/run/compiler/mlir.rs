//! Compiles the files under `kernels/`.

use super::cache::Cache;
use crate::run::products::{FileEntry, KernelFile, TableFile, Weights};
use crate::run::{Error, Result, bindings, checking, hash, kernel_files, package_folder, setting, variable, watch};
use crate::{Build, MlirPass};
use choir_abi::Target;
use choir_bridge::mlir::{Codegen, Export, LoadError, LoadedFile, Message, Options, PEANO, Pipeline, Source, UserPass};
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub(super) struct Loaded {
    source: Source,
    options: Options,
    file: LoadedFile,
}

/// Reads the package's files, and writes their bare handles into `folder`.
pub(super) fn load_all(build: &Build, folder: &Path) -> Result<Vec<Loaded>> {
    let (root, paths) = (package_folder()?, kernel_files::find()?);
    if paths.is_empty() && root.join("src").is_dir() && folder.join("skipped").exists() {
        // Such a build watches no source, and the first `include_kernel!` of a new folder will be in one.
        watch(&root.join("src"));
    }
    let passes = build.mlir_passes.iter().map(|pass| match pass {
        MlirPass::Pipeline(text) => Ok(UserPass::Pipeline(Pipeline::parse(text)?)),
        MlirPass::Function(name, function) => Ok(UserPass::Function(name.clone(), function.clone())),
    });
    let passes = passes.collect::<Result<Vec<_>>>()?;
    let load_one = |path: &PathBuf| {
        let name = path.strip_prefix(&root).unwrap_or(path);
        let keep = build.keep_mlir.as_ref().map(|keep| keep.join(name.with_extension("")));
        let name = name.to_string_lossy();
        let owner = hash(&(variable("CARGO_PKG_NAME")?, variable("CARGO_PKG_VERSION")?, &*name));
        let options = Options {
            passes: passes.clone(),
            keep,
            cpu_suffix: format!("_{owner:016x}"),
            host_arch: Some(variable("CARGO_CFG_TARGET_ARCH")?),
            host_system: super::toolchain::target_system()?,
            peano: setting(PEANO).map(PathBuf::from),
            check: checking::of_build(build)?,
            ..Options::default()
        };
        Loaded::new(Source::open(path, &name)?, options)
    };
    let loaded = paths.par_iter().map(load_one).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    for file in &loaded {
        bindings::write_signatures(&bindings::folder_of(folder, file.source.name()), &file.entries())?;
        file.warn(&file.file.exports().warnings);
    }
    Ok(loaded)
}

/// What can be launched in a file of another package.
pub(super) fn entries_of(path: &Path) -> Result<Vec<FileEntry>> {
    let options = Options { peano: setting(PEANO).map(PathBuf::from), ..Options::default() };
    Ok(Loaded::new(Source::open(path, &path.to_string_lossy())?, options)?.entries())
}

impl Loaded {
    fn new(source: Source, options: Options) -> Result<Self> {
        match choir_bridge::mlir::load(&source, &options, None) {
            Ok(file) => Ok(Self { source, options, file }),
            Err(LoadError::Failed(error)) => Err(Error::Setup(render(&source, &error))),
            Err(LoadError::NeedsFeature(feature)) => {
                let mend = format!("give it `features = [\"{feature}\"]` under `[build-dependencies]`");
                Err(Error::Setup(format!("{} needs choir-build's feature `{feature}`; {mend}", source.name())))
            }
        }
    }

    fn entries(&self) -> Vec<FileEntry> {
        let exports = self.file.exports();
        let named = exports.all.iter().map(|export| {
            let faults: Vec<String> = export.faults.iter().map(|why| render(&self.source, why)).collect();
            let launches = faults.is_empty().then(|| (export.interface.clone(), export.kernels.clone()));
            FileEntry { spellings: export.names.clone(), launches: launches.ok_or_else(|| faults.join("\n")) }
        });
        let refused = (exports.refused.iter())
            .map(|(name, why)| FileEntry { spellings: vec![name.clone()], launches: Err(render(&self.source, why)) });
        named.chain(refused).collect()
    }

    pub fn compile(self, targets: &[Target], cache: &Cache) -> Result<KernelFile> {
        let codegen = Codegen {
            targets: targets.to_vec(),
            spares: Target::all().filter(|spare| !targets.contains(spare)).collect(),
            // A file's kernel has another unit for each target.
            emit: Box::new(|unit, target| Ok(cache.emit(unit, &[target])?.remove(0))),
        };
        let bundle = |kernel: &Export| {
            self.file.bundle(kernel.kernels[0], &self.options, &codegen).map_err(|error| match error {
                choir_compiler::Error::Kernel(_) => Error::Setup(render(&self.source, &error)),
                _ => Error::Setup(format!("cannot compile `{}`: {error}", kernel.interface.name)),
            })
        };
        let kernels = self.file.exports().all.par_iter().filter(|export| !export.is_function);
        let bundles = kernels.map(bundle).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        // The sequences of one design lack a form for the same reason.
        let mut told = HashSet::new();
        self.warn(bundles.iter().flat_map(|bundle| &bundle.left_out).filter(|why| told.insert(why.to_string())));
        let bundles = bundles.into_iter().map(|bundle| bundle.bytes.into()).collect();
        Ok(KernelFile {
            name: self.source.name().to_owned(),
            entries: self.entries(),
            bundles,
            weights: self.weights()?,
        })
    }

    /// The file's weights in an object of their own, which rustc never has to read.
    fn weights(&self) -> Result<Option<Weights>> {
        let bytes = self.file.weights();
        if bytes.is_empty() {
            return Ok(None);
        }
        let symbol = format!("__choir_weights_{:016x}", hash(&(&self.options.cpu_suffix, bytes)));
        let object = choir_bridge::mlir::weights_object(&symbol, bytes, &self.options)?.into();
        Ok(Some(Weights { file: TableFile { symbol, object }, size: bytes.len() as u64 }))
    }

    fn warn<'a>(&self, warnings: impl IntoIterator<Item = &'a choir_compiler::Error>) {
        for warning in warnings {
            render(&self.source, warning).lines().for_each(|line| println!("cargo::warning={line}"));
        }
    }
}

/// The message without its severity, which cargo or rustc puts in front.
fn render(source: &Source, error: &choir_compiler::Error) -> String {
    Message::from(error.clone()).render(source).trim_start_matches("error: ").into()
}
