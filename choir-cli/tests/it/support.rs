use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Run {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub errors: String,
}

pub fn run(program: impl AsRef<OsStr>, folder: &Path, arguments: &[&str], input: &[u8]) -> Run {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    // A command that fails early has closed its end.
    drop(child.stdin.take().unwrap().write_all(input));
    let output = child.wait_with_output().unwrap();
    Run { code: output.status.code(), bytes: output.stdout, errors: String::from_utf8_lossy(&output.stderr).into() }
}

/// Runs `choir` in the `tests` folder. `line` is split at spaces.
pub fn choir(line: &str, input: impl AsRef<[u8]>) -> Run {
    choir_in(&tests(), &line.split(' ').collect::<Vec<_>>(), input.as_ref())
}

pub fn choir_in(folder: &Path, arguments: &[&str], input: &[u8]) -> Run {
    run(env!("CARGO_BIN_EXE_choir"), folder, arguments, input)
}

impl Run {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    /// Its output, once it has succeeded.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.errors);
        self.text()
    }

    /// Checks that it failed in the ordinary way, with each of `parts` in its message.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) {
        assert_eq!(self.code, Some(1), "{}", self.errors);
        for part in parts {
            assert!(self.errors.contains(part), "no `{part}` in:\n{}", self.errors);
        }
    }
}

pub fn tests() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

pub fn has_cuda() -> bool {
    choir_rt::Device::list().iter().any(|name| name == "cuda:0")
}

pub fn devices() -> Vec<&'static str> {
    if has_cuda() { vec!["cpu", "cuda:0"] } else { vec!["cpu"] }
}

pub fn mlir_files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.flat_map(|path| if path.is_dir() { mlir_files(&path) } else { vec![path] }).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "mlir"));
    files.sort();
    files
}

/// Checks `output` against the CHECK lines of `file`, if it has any.
pub fn file_check(file: &Path, output: &str, what: &str) {
    if std::fs::read_to_string(file).unwrap().contains("// CHECK") {
        let tool = Path::new(env!("MLIR_SYS_220_PREFIX")).join("bin/FileCheck");
        let checked = run(tool, &tests(), &[file.to_str().unwrap()], output.as_bytes());
        assert_eq!(checked.code, Some(0), "{what}: {}", checked.errors);
    }
}

pub fn assemble(ptx: &str, target: &str) {
    let tools = std::env::var_os("CHOIR_CUDA_TOOLS").expect("CHOIR_CUDA_TOOLS is unset; run ./x test");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    run(Path::new(&tools).join("bin/ptxas"), folder.path(), &["-arch", target, "kernel.ptx"], b"").ok();
}
