//! The device pass: a nested cargo compiles one of the package's crates, and its dependencies, to unoptimised bitcode.

use super::features::{self, DeviceFeatures, HostFeatures};
use super::project::{Project, is_library, is_shipped};
use super::report::{Dependency, Report};
use super::signatures::SignatureServer;
use super::toolchain::Toolchain;
use super::{manifest, recheck};
use crate::run::{Error, REPLAY, Result, at, hash, variable, watch, write};
use cargo_metadata::Target;
use choir_abi::check::Mode;
use choir_abi::mlir::SIGNATURE_SOCKET;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// At any level but 0, rustc's own jump threading copies a barrier into both arms of a branch.
const RUSTFLAGS: &[&str] = &[
    "--cfg=choir_device",
    "--cap-lints=allow",
    "-Copt-level=0",
    "-Cdebug-assertions=off",
    "-Cpanic=abort",
    "-Clinker-plugin-lto",
    "-Cembed-bitcode=yes",
    "-Cno-prepopulate-passes",
    "-Cdebuginfo=line-tables-only",
    "-Csymbol-mangling-version=v0",
    "-Ccodegen-units=8",
];

/// What the outer cargo set for this build script, and must not reach those of the dependencies.
const LEAKS: &[&str] = &[
    "CARGO_FEATURE_",
    "CARGO_CFG_",
    "DEP_",
    "CARGO_PROFILE_",
    "CARGO_MANIFEST_",
    "OUT_DIR",
    "RUSTC_WORKSPACE_WRAPPER",
    recheck::VARIABLE,
];

/// The folder of a `choir-build` that does nothing, for the build scripts of dependencies.
const STUB: &str = concat!("choir-build-", env!("CARGO_PKG_VERSION"));

/// What that one sets, to show which packages call it.
const HAS_SCRIPT: &str = "CHOIR_HAS_SCRIPT";

/// How much of a crate is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// What its kernels reach.
    Kernels,
    /// The host's code too, whose launches name the instances of generic kernels.
    Launches,
    /// That, with `cfg(test)` and the tests.
    Tests,
}

pub(super) enum Outcome {
    Library(Library),
    /// rustc's errors. It will most likely report them again, in place, when it compiles for the host.
    Failed(String),
    /// Cargo's log, if it did not get as far as rustc.
    NotStarted(String),
}

pub(super) struct Library {
    /// The crate's own file, and then archives of what it may need.
    pub files: Vec<Vec<u8>>,
    /// The dependencies that compile their own instances, each as `name-hash`.
    pub self_compiled: Vec<String>,
    pub sources: Vec<PathBuf>,
}

pub(super) struct DevicePass<'a> {
    project: &'a Project,
    toolchain: &'a Toolchain,
    /// Holds the generated packages.
    packages: PathBuf,
    /// The nested cargo's target directory, which all kernel crates and profiles of one build share.
    shared: PathBuf,
    /// The generated packages' build script.
    script: String,
    /// Few builds ask it anything, so where it cannot start only those fail.
    signatures: Option<SignatureServer>,
    pub check: Option<Mode>,
}

impl<'a> DevicePass<'a> {
    pub fn prepare(
        project: &'a Project,
        toolchain: &'a Toolchain,
        out: &Path,
        shared: PathBuf,
        check: Option<Mode>,
    ) -> Result<Self> {
        let stub = shared.join(STUB);
        write(&stub.join("Cargo.toml"), manifest::stub().to_string())?;
        write(&stub.join("kernels/skipped"), "")?;
        write(&stub.join("src/lib.rs"), include_str!("../../lib.rs"))?;
        let run = format!("pub(crate) fn run(_: &crate::Build) {{ println!(\"cargo::rustc-env={HAS_SCRIPT}=1\"); }}\n");
        write(&stub.join("src/run.rs"), run)?;
        for file in [
            project.consumer.join("Cargo.lock"),
            project.consumer.join("Cargo.toml"),
            project.package.manifest_path.clone().into(),
        ] {
            file.exists().then(|| watch(&file));
        }
        let signatures = SignatureServer::start(stub.join("kernels")).ok();
        Ok(Self {
            project,
            toolchain,
            packages: out.join("device"),
            shared,
            script: replaying_script()?,
            signatures,
            check,
        })
    }

    /// Writes the packages that [`Self::compile`] builds, with the host's features.
    pub fn configure(&self, target: &Target, reach: Reach, host: &HostFeatures) -> Result<DeviceFeatures> {
        let for_development = is_for_development(target, reach);
        if !features::can_matter(self.project) {
            return self
                .write_packages(target, for_development, toml::Table::new())
                .map(|()| DeviceFeatures::default());
        }
        host.impose(target, for_development, |additions| {
            self.write_packages(target, for_development, additions.to_tables())?;
            self.cargo("tree", target)
        })
    }

    /// A file that outlasts this run, for what is known of `target`.
    pub fn note_path(&self, target: &Target, name: &str) -> PathBuf {
        self.packages.join(self.package_name(target)).join(name)
    }

    pub fn compile(&self, target: &Target, reach: Reach) -> Result<Outcome> {
        // Cargo reports paths without `..`, which the target folder's may have.
        let manifest = Path::new(&self.package_name(target)).join("Cargo.toml");
        // Two packages may have crates of one name, and cargo would put both libraries in one place.
        let lock = self.shared.join("library.lock");
        let _turn = fs::File::create(&lock).and_then(|file| file.lock().map(|()| file)).map_err(at(&lock))?;
        let mut cargo = self.cargo("rustc", target)?;
        cargo.args(["--lib", "--message-format=json", "--color=never"]);
        if reach != Reach::Kernels {
            cargo.args(["--", "-Clink-dead-code"]);
        }
        if reach == Reach::Tests {
            // A cache of rustc's results would not know what the wrapper does.
            cargo.env("RUSTC_WORKSPACE_WRAPPER", self.tests_wrapper()?).env("RUSTC_WRAPPER", "");
        }
        cargo.envs(self.signatures.iter().map(|server| (SIGNATURE_SOCKET, server.socket())));
        let output = cargo.output().map_err(|error| Error::Setup(format!("cannot run cargo: {error}")))?;

        let report = Report::read(&output.stdout, &manifest, HAS_SCRIPT);
        match &report.library {
            Some(library) => self.collect(library, &report, reach).map(Outcome::Library),
            None if !report.errors.is_empty() => Ok(Outcome::Failed(report.errors)),
            None => Ok(Outcome::NotStarted(String::from_utf8_lossy(&output.stderr).into_owned())),
        }
    }

    fn collect(&self, library: &Path, report: &Report, reach: Reach) -> Result<Library> {
        let self_compiled = || report.dependencies.iter().filter(|it| it.has_script);
        let mut paths = vec![library.to_owned()];
        if reach == Reach::Tests {
            paths.extend(report.dependencies.iter().map(|it| it.archive.clone()));
            paths.extend(self.toolchain.standard_library()?);
        } else {
            // A static library has only the crates that are used, and other crates of the package may use more.
            paths.extend(self_compiled().map(|it| it.archive.clone()));
        }
        Ok(Library {
            files: paths.iter().map(|path| fs::read(path).map_err(at(path))).collect::<Result<_>>()?,
            self_compiled: self_compiled().map(Dependency::owner).collect(),
            sources: self.sources(&library.with_extension("d"))?,
        })
    }

    fn tests_wrapper(&self) -> Result<PathBuf> {
        let path = self.shared.join(STUB).join("as-tests");
        write(&path, include_str!("as_tests.sh"))?;
        #[cfg(unix)]
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).map_err(at(&path))?;
        Ok(path)
    }

    /// The package that stands for `target`, and its folder.
    fn package_name(&self, target: &Target) -> String {
        format!("choir-device-{:016x}", hash(&(&self.packages, target.src_path.as_str())))
    }

    /// `additions` are tables of dependencies, which turn features on.
    fn write_packages(&self, target: &Target, for_development: bool, additions: toml::Table) -> Result<()> {
        let project = self.project;
        let name = self.package_name(target);
        let folder = self.packages.join(&name);
        let mut library = None;
        if let Some(own) = project.crates().into_iter().find(|own| is_library(own) && !is_library(target)) {
            let folder = library.insert(self.packages.join("library"));
            let manifest = manifest::package(project, own, false, &project.package.name, "rlib", None);
            write(&folder.join("Cargo.toml"), manifest.to_string())?;
            write(&folder.join("build.rs"), &self.script)?;
        }
        // As a static library, the crate keeps only what its kernels reach.
        let mut root = manifest::package(project, target, for_development, &name, "staticlib", library.as_deref());
        if !additions.is_empty() {
            manifest::add_indirectly(&mut root, &folder.join("features"), additions)?;
        }
        manifest::make_root(&mut root, &project.consumer)?;
        write(&folder.join("Cargo.toml"), root.to_string())?;
        write(&folder.join("build.rs"), &self.script)?;
        if let Ok(lock) = fs::read(project.consumer.join("Cargo.lock")) {
            write(&folder.join("Cargo.lock"), lock)?;
        }
        Ok(())
    }

    fn cargo(&self, command: &str, target: &Target) -> Result<Command> {
        let folder = self.packages.join(self.package_name(target));
        let stub = self.shared.join(STUB);
        let mut cargo = Command::new(variable("CARGO")?);
        // The consumer's folder has its `.cargo/config.toml`, which may name vendored sources.
        cargo.current_dir(&self.project.consumer);
        cargo.args([command, "--offline", "--no-default-features"]);
        cargo.arg("--manifest-path").arg(folder.join("Cargo.toml"));
        cargo.args(["--features", &self.project.features.join(","), "--target", &variable("TARGET")?]);
        cargo.arg("--config").arg(format!("paths = [{}]", toml::Value::from(&*stub.to_string_lossy())));
        // Without both, it may wait for ever for the outer build's lock.
        cargo.env("CARGO_TARGET_DIR", &self.shared).env("CARGO_BUILD_BUILD_DIR", &self.shared);
        // From Rust 1.97 the user's settings may name a lock file, which this must not write, and deny warnings.
        cargo.env("CARGO_RESOLVER_LOCKFILE_PATH", folder.join("Cargo.lock")).env("CARGO_BUILD_WARNINGS", "warn");
        for (name, _) in
            env::vars_os().filter(|(name, _)| LEAKS.iter().any(|leak| name.to_string_lossy().starts_with(leak)))
        {
            cargo.env_remove(name);
        }
        let outer = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().replace("--cfg\x1f", "--cfg=");
        let mut flags: Vec<&str> =
            outer.split('\x1f').filter(|flag| flag.starts_with("--cfg=")).chain(RUSTFLAGS.iter().copied()).collect();
        flags.push(if self.check.is_some() { "-Coverflow-checks=on" } else { "-Coverflow-checks=off" });
        if variable("CARGO_CFG_TARGET_ARCH")? == "aarch64" {
            // Apple's chips have it by default, and the `half` crate then computes in inline assembly.
            flags.push("-Ctarget-feature=-fp16");
        }
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env("RUSTC", &self.toolchain.rustc);
        cargo.env("CHOIR_KERNELS", stub.join("kernels"));
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_PROFILE_DEV_LTO", "false");
        Ok(cargo)
    }

    /// The files in cargo's list for a library, less those that the build itself writes.
    fn sources(&self, list: &Path) -> Result<Vec<PathBuf>> {
        let text = fs::read_to_string(list).map_err(at(list))?.replace("\\ ", "\0");
        let files = text.split_once(": ").map_or("", |(_, files)| files).split_whitespace();
        let out = PathBuf::from(variable("OUT_DIR")?);
        let files = files.map(|file| PathBuf::from(file.replace('\0', " ")));
        Ok(files.filter(|file| !file.starts_with(&out) && !file.starts_with(&self.shared)).collect())
    }
}

/// Whether the crate is built with the package's dev-dependencies.
pub(super) fn is_for_development(target: &Target, reach: Reach) -> bool {
    !is_shipped(target) || reach == Reach::Tests
}

/// A build script that tells rustc what the user's does. That may set a `cfg` or generate code, before or after it
/// calls us, so it runs once more with us switched off.
fn replaying_script() -> Result<String> {
    let output = env::current_exe().and_then(|script| Command::new(script).env(REPLAY, "1").output());
    let output = output.map_err(|error| Error::Setup(format!("cannot run the build script again: {error}")))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let instructions = printed.lines().filter_map(|line| line.strip_prefix("cargo::").or(line.strip_prefix("cargo:")));
    let mut lines: Vec<String> = instructions
        .filter(|line| line.starts_with("rustc-cfg=") || line.starts_with("rustc-env="))
        .map(str::to_owned)
        .collect();
    let is_packages =
        |name: &str| name == "OUT_DIR" || name.starts_with("CARGO_MANIFEST_") || name.starts_with("CARGO_PKG_");
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let variables = variables.filter(|(name, value)| is_packages(name) && !value.contains('\n'));
    lines.extend(variables.map(|(name, value)| format!("rustc-env={name}={value}")));
    lines.push(format!("rustc-env={HAS_SCRIPT}=1"));
    lines.sort();
    lines.push("rerun-if-changed=build.rs".into());
    let text: String = lines.iter().map(|line| format!("cargo::{line}\n")).collect();
    Ok(format!("fn main() {{ print!(\"{{}}\", {text:?}); }}\n"))
}
