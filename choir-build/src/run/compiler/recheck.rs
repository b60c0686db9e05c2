//! A second run of the build script, which a macro starts for its own crate, in a new `OUT_DIR`. It has three reasons.
//!
//! - Cargo does not run a build script again when only a dependency's features change, but it does run rustc. If cargo's
//!   command is not the one that the script saw, and the features differ too, the crate's kernels are compiled again.
//! - Nor does it when the package gains a test, an example or a binary. And a crate's text does not show the kernels and
//!   closures that other crates' macros write into it.
//! - Cargo does not tell a build script whether it builds tests. What only they have is compiled when they are.
//!
//! The other half is `choir-macros/src/built/recheck.rs`.

use super::features::{DeviceFeatures, HostFeatures};
use crate::run::{Error, Result, at, variable, write};
use choir_abi::Envelope;
use choir_abi::instances::Purpose;
use choir_cargo::Cargo;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Holds the id of cargo's process, that of the crate, and the number of a [`Purpose`], with spaces between.
pub(super) const VARIABLE: &str = "CHOIR_RECHECK";
const ENVELOPE: Envelope = Envelope { magic: *b"\x89choirf\n", version: 1 };

/// The variables that cargo sets for a build script, and not for rustc. One that ends in `_` is a prefix.
const SCRIPTS_OWN: &str = "CARGO_CFG_ CARGO_FEATURE_ CARGO_ENCODED_RUSTFLAGS CARGO_MANIFEST_LINKS DEP_ DEBUG HOST \
                           DYLD_FALLBACK_LIBRARY_PATH LD_LIBRARY_PATH NUM_JOBS OPT_LEVEL PROFILE RUSTC RUSTC_ RUSTDOC TARGET";

pub(super) type FeaturesByCrate = BTreeMap<u64, DeviceFeatures>;

pub(super) struct Recheck {
    pub cargo_process: u32,
    pub crate_id: u64,
    pub purpose: Purpose,
    /// The folder that the first run filled.
    pub first: PathBuf,
}

/// Leaves in `folder` what the macro and a second run need. There is no `invocation` if features cannot matter.
pub(super) fn prepare(folder: &Path, invocation: Option<&Cargo>, features: &FeaturesByCrate) -> Result<()> {
    let mut script = env::args_os().next().unwrap_or_default();
    let is_kept =
        |name: &str| SCRIPTS_OWN.split(' ').any(|own| name == own || (own.ends_with('_') && name.starts_with(own)));
    for (name, value) in env::vars_os().filter(|(name, _)| is_kept(&name.to_string_lossy())) {
        script.extend(["\0".into(), name, "\0".into(), value]);
    }
    write(&folder.join("script"), script.to_string_lossy().as_bytes())?;
    write(&folder.join("features"), ENVELOPE.seal(features))?;
    // A second run cannot add a folder to search, so its libraries come here.
    println!("cargo::rustc-link-search=native={}", folder.display());
    invocation.map_or(Ok(()), |it| write(&folder.join("command"), it.command()))
}

impl Recheck {
    /// `None` in a run that cargo started.
    pub fn asked_for() -> Result<Option<Self>> {
        let Ok(request) = env::var(VARIABLE) else { return Ok(None) };
        let numbers: Vec<u64> = request.split(' ').filter_map(|number| number.parse().ok()).collect();
        let [process, crate_id, purpose] = numbers[..] else { return Ok(None) };
        let Some(&purpose) = Purpose::ALL.get(purpose as usize) else { return Ok(None) };
        let first = variable("CHOIR_KERNELS")?.into();
        Ok(Some(Self { cargo_process: process as u32, crate_id, purpose, first }))
    }

    /// Whether the first run's kernels serve this command too.
    pub fn is_needless(&self, host: &HostFeatures) -> Result<bool> {
        if self.purpose != Purpose::Features {
            return Ok(false);
        }
        let path = self.first.join("features");
        let bytes = fs::read(&path).map_err(at(&path))?;
        let features = ENVELOPE.open(&bytes).and_then(|payload| payload.decode::<FeaturesByCrate>());
        let features = features.map_err(|error| Error::Setup(format!("cannot read `{}`: {error}", path.display())))?;
        Ok(features.get(&self.crate_id).is_none_or(|device| host.agrees_with(device)))
    }

    /// Makes what this run wrote in `folder` look like the first run's work.
    pub fn finish(&self, folder: &Path) -> Result<()> {
        let first_run =
            fs::metadata(self.first.join("script")).and_then(|it| it.modified()).map_err(at(&self.first))?;
        for entry in fs::read_dir(folder).map_err(at(folder))? {
            let path = entry.map_err(at(folder))?.path();
            // Cargo would take a file that is newer than rustc's start for a change, and compile again every time.
            fs::File::open(&path).and_then(|file| file.set_modified(first_run)).map_err(at(&path))?;
            let copy = self.first.join(path.file_name().unwrap_or_default());
            // A library is named after its content, and another crate's run may have put it there.
            let is_library = path.extension().is_some_and(|it| it == "a" || it == "lib");
            if is_library && fs::hard_link(&path, &copy).is_err() && !copy.exists() {
                fs::copy(&path, &copy).map_err(at(&copy))?;
            }
        }
        Ok(())
    }
}
