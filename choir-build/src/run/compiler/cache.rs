//! Remembers each kernel's code, so that an edit lowers only the kernels that it changed.

use super::project::Project;
use super::toolchain::target_system;
use crate::run::{Result, at, hash, setting};
use choir_abi::{Envelope, Target};
use choir_compiler::{Emitted, ProvedChecks, System, Tools, Unit};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

/// Its checksum refuses a file that a killed build left half written.
const ENVELOPE: Envelope = Envelope { magic: *b"\x89choirc\n", version: 1 };

#[derive(Serialize, Deserialize)]
struct Entry {
    /// For whoever looks into the folder.
    kernel: String,
    code: Vec<Emitted>,
}

pub(super) struct Cache {
    folder: PathBuf,
    tools: Tools,
    proved_checks: ProvedChecks,
    system: System,
    /// The build script holds the compiler, so it changes whenever the compiler does.
    compiler: u64,
    used: Mutex<HashSet<PathBuf>>,
}

impl Cache {
    /// Every run of one build script takes the same folder under `root`, whatever its profile. A run for the `tests`
    /// of one crate has its own, since each run drops what it did not use.
    pub fn new(root: &Path, project: &Project, tests: Option<u64>, tools: Tools) -> Result<Self> {
        let path = env::current_exe().map_err(at(Path::new("the build script")))?;
        let folder = root.join(format!("{:016x}", hash(&(&path, &project.package.manifest_path, tests))));
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        let script = fs::metadata(&path).map_err(at(&path))?;
        let traps = setting("CHOIR_INTERNAL_TRAPS").is_some_and(|value| value != "0");
        let proved_checks = if traps { ProvedChecks::Trapped } else { ProvedChecks::Removed };
        Ok(Self {
            folder,
            tools,
            proved_checks,
            system: target_system()?,
            compiler: hash(&(script.len(), script.modified().ok())),
            used: Mutex::default(),
        })
    }

    /// The code for each target of one of [`choir_compiler::families`], in no fixed order.
    pub fn emit(&self, unit: &Unit, family: &[Target]) -> choir_compiler::Result<Vec<Emitted>> {
        let unit = &Unit { proved_checks: self.proved_checks, system: self.system, ..unit.clone() };
        // Sites hold line numbers, which an edit above the kernel moves; the code knows sites only by number.
        let key = hash(&(self.compiler, Unit { sites: Vec::new(), ..unit.clone() }, family));
        let path = self.folder.join(format!("{key:016x}"));
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(path.clone());
        let stored = fs::read(&path).unwrap_or_default();
        if let Ok(Entry { code, .. }) = ENVELOPE.open(&stored).and_then(|payload| payload.decode()) {
            return Ok(code);
        }
        let entry = Entry { kernel: unit.name.clone(), code: self.compile(unit, family)? };
        // A cache that cannot be written only costs time.
        let _ = fs::write(path, ENVELOPE.seal(&entry));
        Ok(entry.code)
    }

    /// The targets that the first one's optimisation serves go on from there, and the others start again, all at once.
    fn compile(&self, unit: &Unit, family: &[Target]) -> choir_compiler::Result<Vec<Emitted>> {
        if family.is_empty() {
            return Ok(Vec::new());
        }
        let prepared = choir_bridge::prepare(unit, family)?;
        let others: Vec<Target> = family.iter().copied().filter(|it| !prepared.targets.contains(it)).collect();
        let finish = |&target: &Target| choir_bridge::finish(unit, &prepared, target, &self.tools);
        let (others, served) =
            rayon::join(|| self.compile(unit, &others), || prepared.targets.par_iter().map(finish).collect::<Vec<_>>());
        served.into_iter().chain(others?.into_iter().map(Ok)).collect()
    }

    pub fn drop_unused(&self) {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| !used.contains(path)).for_each(|path| drop(fs::remove_file(path)));
    }
}
