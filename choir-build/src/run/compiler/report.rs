//! What the device pass's cargo says that it has built.

use cargo_metadata::Message;
use cargo_metadata::diagnostic::DiagnosticLevel;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Report {
    /// The root package's static library.
    pub library: Option<PathBuf>,
    pub dependencies: Vec<Dependency>,
    pub errors: String,
}

pub(super) struct Dependency {
    pub archive: PathBuf,
    /// Whether its build script calls choir.
    pub has_script: bool,
}

impl Dependency {
    /// What the names of its object files start with.
    pub fn owner(&self) -> String {
        let stem = self.archive.file_stem().unwrap_or_default().to_string_lossy();
        stem.strip_prefix("lib").unwrap_or(&stem).to_owned()
    }
}

impl Report {
    /// `manifest` is the end of the root package's path. A build script that calls choir sets the variable `mark`.
    pub fn read(messages: &[u8], manifest: &Path, mark: &str) -> Self {
        let (mut report, mut marked) = (Self::default(), HashSet::new());
        for message in Message::parse_stream(messages).flatten() {
            match message {
                Message::BuildScriptExecuted(script) if script.env.iter().any(|(name, _)| name == mark) => {
                    marked.insert(script.package_id);
                }
                Message::CompilerArtifact(artifact) => {
                    let file = |extensions: &[&str]| {
                        let has_it = |file: &&_| {
                            Path::new(file).extension().is_some_and(|it| extensions.iter().any(|wanted| it == *wanted))
                        };
                        artifact.filenames.iter().find(has_it).map(PathBuf::from)
                    };
                    if artifact.manifest_path.ends_with(manifest) {
                        report.library = file(&["a", "lib"]).or(report.library);
                    } else if let Some(archive) = file(&["rlib"]) {
                        let has_script = marked.contains(&artifact.package_id);
                        report.dependencies.push(Dependency { archive, has_script });
                    }
                }
                Message::CompilerMessage(said) if said.message.level == DiagnosticLevel::Error => {
                    report.errors.extend(said.message.rendered);
                }
                _ => {}
            }
        }
        // What build scripts and macros use lies outside the target's own folder.
        let for_target = report.library.as_deref().and_then(Path::parent);
        report.dependencies.retain(|it| for_target.is_some_and(|folder| it.archive.starts_with(folder)));
        // Cargo reports them as they are finished.
        report.dependencies.sort_by(|a, b| a.archive.cmp(&b.archive));
        report
    }
}
