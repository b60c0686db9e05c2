//! The compilers, and what they have made.

use crate::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Tools {
    pub(crate) packages: PathBuf,
    pub(crate) cuda: PathBuf,
}

pub(crate) fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(name)
}

impl Tools {
    /// `None` if they are not installed.
    pub fn find() -> Option<Self> {
        let folder = |variable| std::env::var_os(variable).map(PathBuf::from);
        Some(Self { packages: folder("CHOIR_PEERS")?, cuda: folder("CHOIR_CUDA_TOOLS")? })
    }

    /// A folder in which `command` has run. CUTLASS takes over a minute, so it is kept beside the packages.
    pub(crate) fn build(&self, sources: &[&str], command: &mut Command) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        for name in sources {
            std::fs::read(source(name))?.hash(&mut hasher);
        }
        // All checkouts share the results.
        let arguments = command.get_args().filter(|argument| !Path::new(argument).starts_with(source("")));
        arguments.for_each(|argument| argument.hash(&mut hasher));
        let built = self.packages.join("built");
        let folder = built.join(format!("{}-{:016x}", sources[0], hasher.finish()));
        if !folder.exists() {
            std::fs::create_dir_all(&built)?;
            let scratch = tempfile::tempdir_in(&built)?;
            let output = command.current_dir(&scratch).output()?;
            if !output.status.success() {
                return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
            }
            // Another process may have been quicker.
            std::fs::rename(&scratch, &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
    }
}
