//! A copy of one of the `projects`, and the cargo commands that run in it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub struct Project {
    pub folder: PathBuf,
    /// Cargo takes copies of one project for the same package, so they take turns.
    _turn: fs::File,
}

/// What a command printed.
pub struct Printed {
    pub output: String,
    pub log: String,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn projects() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("projects")
}

pub fn forwarder() -> PathBuf {
    projects().join("forwarder")
}

fn patches(choir_build: &Path) -> String {
    format!("choir-rt = {{ path = {:?} }}\nchoir-build = {{ path = {choir_build:?} }}\n", repository().join("choir-rt"))
}

/// All projects share the repository's own.
pub fn target_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

impl Project {
    /// A project whose `choir-build` is the forwarder. `copy` names its folder.
    pub fn new(name: &str, copy: &str) -> Self {
        let this = Self::copy(&projects().join(name), copy);
        let (mut manifest, table) = (this.read("Cargo.toml"), "[patch.crates-io]\n");
        manifest += if manifest.contains(table) { "" } else { table };
        this.write("Cargo.toml", manifest + &patches(&forwarder()));
        this
    }

    /// Its manifest may not change once it is prebuilt, so the patches go beside that.
    pub fn with_real_builder(name: &str, copy: &str) -> Self {
        let this = Self::copy(&projects().join(name), copy);
        let patches = patches(&repository().join("choir-build"));
        this.write(".cargo/config.toml", format!("[patch.crates-io]\n{patches}"));
        this
    }

    fn copy(original: &Path, copy: &str) -> Self {
        // The same place every time, or each run would leave more in the target directory.
        let checkout = BuildHasherDefault::<DefaultHasher>::new().hash_one(env!("CARGO_TARGET_TMPDIR"));
        let turn = Path::new(env!("CARGO_TARGET_TMPDIR")).join(original.file_name().unwrap()).with_extension("lock");
        let turn = fs::File::create(turn).unwrap();
        turn.lock().unwrap();
        let this = Self { folder: env::temp_dir().join(format!("choir-builds-{checkout:x}")).join(copy), _turn: turn };
        let _ = fs::remove_dir_all(&this.folder);
        fs::create_dir_all(&this.folder).unwrap();
        succeeds(Command::new("cp").arg("-R").arg(original.join(".")).arg(&this.folder));
        fs::copy(repository().join("Cargo.lock"), this.folder.join("Cargo.lock")).unwrap();
        this
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let text = self.read(file);
        assert!(text.contains(from), "{file} has no `{from}`");
        fs::write(self.folder.join(file), text.replace(from, to)).unwrap();
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = cargo(arguments);
        cargo.current_dir(&self.folder);
        cargo
    }
}

/// The CPU target that every machine of this architecture can run.
pub const CPU: &str = if cfg!(target_arch = "x86_64") { "x86-64" } else { "aarch64" };

pub fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' ')).env("CARGO_NET_OFFLINE", "true").env("CARGO_TERM_COLOR", "never");
    cargo.env("CARGO_TARGET_DIR", target_folder());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env_remove("CHOIR_KERNELS").env("FORWARD_TO", env!("FORWARD_TO"));
    cargo.env("CHOIR_TARGETS", format!("{CPU},sm_90")).env("CHOIR_DEVICE", "cpu");
    cargo
}

/// Makes the variables that lead to an installed MLIR lead nowhere.
pub fn without_mlir(command: &mut Command) -> &mut Command {
    command.envs(["MLIR_SYS_220_PREFIX", "TABLEGEN_220_PREFIX", "LIBCLANG_PATH"].map(|prefix| (prefix, "/nowhere")))
}

/// LLVM's too. It is not for cargo: `llvm-sys` watches that variable, so the workspace would build all its kernels again.
/// `scripts/check-packages` builds with no LLVM.
pub fn without_llvm(command: &mut Command) -> &mut Command {
    without_mlir(command).env("LLVM_SYS_221_PREFIX", "/nowhere")
}

#[track_caller]
fn run(command: &mut Command, should_succeed: bool) -> Printed {
    let ran = command.output().unwrap();
    let [output, log] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
    assert_eq!(ran.status.success(), should_succeed, "{command:?}\n{output}\n{log}");
    Printed { output, log }
}

#[track_caller]
pub fn succeeds(command: &mut Command) -> Printed {
    run(command, true)
}

/// Returns the log.
#[track_caller]
pub fn fails(command: &mut Command) -> String {
    run(command, false).log
}
