//! Kernels that a package ships compiled: a file in `prebuilt/` for each host and set of features.
//!
//! A file is an [`Envelope`] around a [`Prebuilt`].

use super::format_1::ProductsV1;
use super::products::Products;
use super::{Error, Result, enabled_features, kernel_files, package_folder, setting, targets, variable, watch};
use crate::Build;
use choir_abi::{BundleError, Envelope};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const ENVELOPE: Envelope = Envelope { magic: *b"\x89choir+\n", version: 2 };
/// Features that say how to build, and not what.
const NEUTRAL_FEATURES: [&str; 2] = ["default", "from-source"];
const MANIFEST: &str = "Cargo.toml";
/// `cargo package` rewrites the manifest, and keeps the author's under this name.
const ORIGINAL_MANIFEST: &str = "Cargo.toml.orig";

#[derive(Serialize, Deserialize)]
struct Prebuilt<P = Products> {
    targets: Vec<String>,
    /// The checksum of each source, by its path from the package's folder.
    sources: BTreeMap<String, u32>,
    products: P,
}

fn open(bytes: &[u8]) -> std::result::Result<Prebuilt, BundleError> {
    let payload = ENVELOPE.open(bytes)?;
    if payload.version > 1 {
        return payload.decode();
    }
    let Prebuilt::<ProductsV1> { targets, sources, products } = payload.decode()?;
    Ok(Prebuilt { targets, sources, products: products.into() })
}

/// Whether this build is to write the package's file.
pub(super) fn is_asked_for() -> Result<bool> {
    let package = variable("CARGO_PKG_NAME")?;
    Ok(setting("CHOIR_PREBUILD").is_some_and(|names| names.split(',').any(|name| name.trim() == package)))
}

pub(super) fn is_packaged() -> Result<bool> {
    Ok(package_folder()?.join(ORIGINAL_MANIFEST).exists())
}

/// The package's kernels, if its file for this build is whole, up to date, and has every target that is named.
pub(super) fn load(build: &Build) -> Result<Products> {
    let (root, name, package) = (package_folder()?, file_name(build)?, variable("CARGO_PKG_NAME")?);
    let unusable = |why: String| {
        Error::Setup(format!(
            "cannot use the prebuilt kernels of `{package}` in {name}: {why}\n\
             help: to compile them, turn on choir-build's feature `compiler`; most packages have `from-source` for that\n\
             help: to write that file, build with that feature and CHOIR_PREBUILD={package}"
        ))
    };
    let bytes = fs::read(root.join(&name)).map_err(|error| unusable(error.to_string()))?;
    watch(&root.join(&name));
    let Prebuilt { targets, sources, products } = open(&bytes).map_err(|error| unusable(error.to_string()))?;
    let (served, lacking): (Vec<_>, Vec<_>) = target_names(build)?.into_iter().partition(|it| targets.contains(it));
    // The defaults grow from one release to the next, and a published package cannot follow them.
    let can_do_without = targets::are_default(build)? && !served.is_empty();
    let lacking = lacking.join(", ");
    if !lacking.is_empty() && !can_do_without {
        return Err(unusable(format!("they are for {}, and this build asks for {lacking}", targets.join(", "))));
    }
    let is_packaged = is_packaged()?;
    for (name, expected) in &sources {
        let path = root.join(if is_packaged && name == MANIFEST { ORIGINAL_MANIFEST } else { name });
        // A path dependency's sources do not travel with the package.
        if name.starts_with("..") && (is_packaged || !path.exists()) {
            continue;
        }
        watch(&path);
        if checksum(&path).map_err(|error| unusable(error.to_string()))? != *expected {
            return Err(unusable(format!("they are stale, since {name} has changed")));
        }
    }
    let files = kernel_files::find()?;
    if let Some(name) = files.iter().map(|path| relative(path, &root)).find(|name| !sources.contains_key(name)) {
        return Err(unusable(format!("they are stale, since {name} is new")));
    }
    // Cargo shows this only for a local package, which is to say to its author.
    if !lacking.is_empty() {
        println!("cargo::warning={name} has no code for {lacking}; write it again with CHOIR_PREBUILD={package}");
    }
    Ok(products)
}

/// What can be launched in another package's `file`, if that was prebuilt as it is now, for whichever host.
#[cfg(feature = "compiler")]
pub(super) fn entries_of(package: &Path, file: &Path) -> Option<Vec<super::products::FileEntry>> {
    let current = checksum(file).ok()?;
    fs::read_dir(package.join("prebuilt")).ok()?.flatten().find_map(|stored| {
        let bytes = fs::read(stored.path()).ok()?;
        let Prebuilt { sources, products, .. } = open(&bytes).ok()?;
        let built = products.files.into_iter().find(|built| package.join(&built.name) == file)?;
        (sources.get(&built.name) == Some(&current)).then_some(built.entries)
    })
}

#[cfg(feature = "compiler")]
pub(super) fn store(build: &Build, products: &Products, rust_sources: &[PathBuf]) -> Result<()> {
    let root = package_folder()?;
    let others = kernel_files::find()?.into_iter().chain([root.join(MANIFEST)]);
    let sources = rust_sources.iter().cloned().chain(others).filter(|path| path.is_file());
    let sources = sources.map(|path| Ok((relative(&path, &root), checksum(&path)?))).collect::<Result<_>>()?;
    let (prebuilt, path) =
        (Prebuilt { targets: target_names(build)?, sources, products }, root.join(file_name(build)?));
    // If the file is deleted, the same command must write it again.
    watch(&path);
    super::write(&path, ENVELOPE.seal(&prebuilt))
}

fn file_name(build: &Build) -> Result<String> {
    let matters = |name: &String| !NEUTRAL_FEATURES.contains(&name.as_str()) && !build.host_features.contains(name);
    let mut features: Vec<_> = enabled_features().into_iter().filter(matters).map(|name| format!("+{name}")).collect();
    features.sort();
    Ok(format!("prebuilt/{}{}.choir", variable("TARGET")?, features.concat()))
}

fn target_names(build: &Build) -> Result<Vec<String>> {
    Ok(targets::of_build(build)?.iter().map(ToString::to_string).collect())
}

/// With `/` between its parts, since another system may read it.
pub(super) fn relative(path: &Path, root: &Path) -> String {
    let path: PathBuf = pathdiff::diff_paths(path, root).unwrap_or_else(|| path.into());
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Git may change the ends of lines. That means nothing to a compiler, but changes data that a kernel includes.
fn checksum(path: &Path) -> Result<u32> {
    let bytes = fs::read(path).map_err(super::at(path))?;
    let is_code =
        path.extension().is_some_and(|it| ["rs", "toml", "orig", "mlir", "pto"].iter().any(|code| it == *code));
    let text = str::from_utf8(&bytes).ok().filter(|_| is_code).map(|text| text.replace("\r\n", "\n"));
    Ok(crc32fast::hash(text.as_ref().map_or(&bytes, |text| text.as_bytes())))
}
