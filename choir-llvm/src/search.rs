//! Where to find a shared LLVM that can read a rustc's bitcode. The build script has this file too.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

/// The first LLVM that reads the device operations' bitcode. No later one is refused.
pub const OLDEST: u32 = 22;

const CHOSEN: &str = "CHOIR_LLVM";
const PREFIX: &str = "LLVM_SYS_221_PREFIX";

/// The compiler of the device pass and of the support library.
#[derive(Clone, Debug)]
pub struct Rustc {
    pub program: PathBuf,
    pub sysroot: PathBuf,
    /// The major version of its LLVM.
    pub llvm: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    /// With no symbolic link in it.
    pub path: PathBuf,
    /// The major version, if the file's name or rustc tells it.
    pub version: Option<u32>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Chosen,
    Toolchain,
    System,
    Prefix,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chosen => write!(f, "named by {CHOSEN}"),
            Self::Toolchain => f.write_str("shipped with rustc"),
            Self::System => f.write_str("the system's, which rustc links"),
            Self::Prefix => write!(f, "found through {PREFIX}"),
        }
    }
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn output(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run `{program}`: {error}"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Rustc {
    /// The one that `CHOIR_RUSTC` names, or else cargo's.
    pub fn find() -> Result<Self, String> {
        Self::at(setting("CHOIR_RUSTC").or_else(|| setting("RUSTC")).unwrap_or_else(|| "rustc".into()))
    }

    fn at(program: PathBuf) -> Result<Self, String> {
        // Every build waits for both answers, and rustc takes a while to start.
        let ask = |flag: &str| output(Command::new(&program).arg(flag));
        let (about, sysroot) = std::thread::scope(|scope| {
            let sysroot = scope.spawn(|| ask("--print=sysroot"));
            (ask("-vV"), sysroot.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let about = about?;
        let llvm = about.lines().find_map(|line| line.strip_prefix("LLVM version: ")?.split('.').next()?.parse().ok());
        let llvm = llvm.ok_or_else(|| {
            format!("`{} -vV` names no LLVM\nhelp: set CHOIR_RUSTC to a rustc from rustup", program.display())
        })?;
        let sysroot = sysroot?.trim_end().into();
        Ok(Self { program, sysroot, llvm })
    }

    fn libraries(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.sysroot.join("lib")).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    fn shipped_library(&self) -> Option<PathBuf> {
        // Beside it lies a linker script, whose name has no version after `.so`.
        let versioned = format!("libLLVM.so.{}.", self.llvm);
        self.libraries().find(|path| file_name(path).starts_with(&versioned) || file_name(path) == "libLLVM.dylib")
    }

    /// What a distribution's rustc links.
    fn system_library(&self) -> Option<PathBuf> {
        let listed = if cfg!(target_os = "macos") {
            let driver = self.libraries().find(|path| file_name(path).starts_with("librustc_driver"))?;
            output(Command::new("otool").arg("-L").arg(driver))
        } else {
            output(Command::new("ldd").arg(self.sysroot.join("bin/rustc")))
        };
        let listed = listed.ok()?;
        let paths = listed.lines().filter_map(|line| line[line.find('/')?..].rsplit_once(" (")).map(|(path, _)| path);
        paths.map(PathBuf::from).find(|path| file_name(path).starts_with("libLLVM"))
    }
}

impl Library {
    /// The variables that bear on [`Rustc::find`] and [`Self::find`].
    pub const VARIABLES: [&str; 3] = ["CHOIR_RUSTC", CHOSEN, PREFIX];

    /// The library that serves `rustc`, or what to install.
    pub fn find(rustc: &Rustc) -> Result<Self, String> {
        Self::choose(rustc, setting(CHOSEN), setting(PREFIX))
    }

    fn choose(rustc: &Rustc, chosen: Option<PathBuf>, prefix: Option<PathBuf>) -> Result<Self, String> {
        let needed = rustc.llvm.max(OLDEST);
        if let Some(path) = chosen {
            let help =
                format!("help: name a file such as libLLVM.so.{needed}.1, of LLVM {needed} or later, or unset it");
            return Self::at(&path, Origin::Chosen, needed)
                .map_err(|why| format!("{CHOSEN} is of no use: {why}\n{help}"));
        }
        let lent = || {
            let shipped = rustc.shipped_library().map(|path| (path, Origin::Toolchain));
            shipped.or_else(|| Some((rustc.system_library()?, Origin::System)))
        };
        if let Some((path, origin)) = (rustc.llvm >= OLDEST).then(lent).flatten() {
            return Ok(Self { version: Some(rustc.llvm), ..Self::at(&path, origin, 0)? });
        }
        let name = format!("lib/libLLVM.{}", env::consts::DLL_EXTENSION);
        let installed = prefix.map(|prefix| Self::at(&prefix.join(name), Origin::Prefix, needed));
        installed.unwrap_or_else(|| Err("it is not set".into())).map_err(|why| nothing_serves(rustc, &why))
    }

    fn at(path: &Path, origin: Origin, needed: u32) -> Result<Self, String> {
        let path = fs::canonicalize(path).map_err(|error| format!("cannot use `{}`: {error}", path.display()))?;
        let version = file_name(&path).split(|letter: char| !letter.is_ascii_digit()).find_map(|it| it.parse().ok());
        match version {
            _ if !is_shared_llvm(&path) => Err(format!("`{}` is not a shared libLLVM", path.display())),
            Some(version) if version < needed => Err(format!("`{}` is LLVM {version}", path.display())),
            _ => Ok(Self { path, version, origin }),
        }
    }
}

/// A linker script or an archive may have such a name too, but the loader takes only ELF and Mach-O, thin or fat.
fn is_shared_llvm(path: &Path) -> bool {
    let mut magic = [0; 4];
    file_name(path).starts_with("libLLVM")
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(&magic, b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"\xca\xfe\xba\xbe")
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn nothing_serves(rustc: &Rustc, why_not_prefix: &str) -> String {
    let program = rustc.program.display();
    let needed = rustc.llvm.max(OLDEST);
    let lack = if rustc.llvm < OLDEST { format!("has LLVM {}", rustc.llvm) } else { "has none to lend".into() };
    let help = if cfg!(windows) {
        "kernels cannot be compiled on Windows: build in WSL, or prebuild them there for this target".into()
    } else {
        format!(
            "install Rust with rustup (for glibc on Linux, and 1.98 or later on macOS), \
             or install LLVM {needed} and set {PREFIX} to its folder"
        )
    };
    format!(
        "choir needs LLVM {needed} or later as a shared library, and `{program}` {lack}\n\
         note: {PREFIX} leads to none either: {why_not_prefix}\nhelp: {help}"
    )
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// A toolchain with these files in its `lib`.
    fn toolchain(llvm: u32, files: &[&str]) -> (tempfile::TempDir, Rustc) {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("lib")).unwrap();
        files.iter().for_each(|file| fs::write(folder.path().join("lib").join(file), "\x7fELF").unwrap());
        let rustc = Rustc { program: "rustc".into(), sysroot: folder.path().into(), llvm };
        (folder, rustc)
    }

    fn installation(version: u32) -> tempfile::TempDir {
        let name = format!("libLLVM.so.{version}.1");
        let (folder, _) = toolchain(version, &[&name]);
        std::os::unix::fs::symlink(name, folder.path().join("lib/libLLVM.so")).unwrap();
        folder
    }

    #[test]
    fn rustcs_own_library_wins_whatever_its_version() {
        for version in [22, 23, 31] {
            let real = format!("libLLVM.so.{version}.1-rust-1.99.0-stable");
            let script = format!("libLLVM-{version}-rust-1.99.0-stable.so");
            let (_folder, rustc) = toolchain(version, &[&script, "libLLVM.so.20.1", &real]);
            let found = Library::choose(&rustc, None, Some(installation(22).path().into())).unwrap();
            assert_eq!(
                (file_name(&found.path), found.version, found.origin),
                (&*real, Some(version), Origin::Toolchain)
            );
        }
    }

    #[test]
    fn an_installation_serves_where_rustc_has_none_or_too_old_a_one() {
        let installed = installation(22);
        for (llvm, files) in [(22, &[][..]), (21, &["libLLVM.so.21.1"])] {
            let (_folder, rustc) = toolchain(llvm, files);
            let found = Library::choose(&rustc, None, Some(installed.path().into())).unwrap();
            assert_eq!((found.version, found.origin), (Some(22), Origin::Prefix));
            let error = Library::choose(&rustc, None, None).unwrap_err();
            assert!(error.contains("install LLVM 22 and set LLVM_SYS_221_PREFIX"), "{error}");
        }
    }

    #[test]
    fn a_library_older_than_rustcs_is_refused() {
        let (installed, (_folder, rustc)) = (installation(22), toolchain(23, &[]));
        let error = Library::choose(&rustc, None, Some(installed.path().into())).unwrap_err();
        assert!(error.contains("is LLVM 22") && error.contains("install LLVM 23"), "{error}");
        let error = Library::choose(&rustc, Some(installed.path().join("lib/libLLVM.so")), None).unwrap_err();
        assert!(error.contains("CHOIR_LLVM is of no use") && error.contains("is LLVM 22"), "{error}");
    }

    #[test]
    fn a_file_that_is_no_shared_llvm_is_refused() {
        let (folder, rustc) = toolchain(22, &["llvm-config"]);
        let lib = folder.path().join("lib");
        fs::write(lib.join("libLLVM-22-rust.so"), "INPUT(libLLVM.so.22.1-rust)").unwrap();
        fs::write(lib.join("libLLVMCore.a"), "!<arch>\n").unwrap();
        for name in ["llvm-config", "libLLVM-22-rust.so", "libLLVMCore.a", "."] {
            let error = Library::choose(&rustc, Some(lib.join(name)), None).unwrap_err();
            assert!(error.contains("CHOIR_LLVM is of no use") && error.contains("not a shared libLLVM"), "{error}");
        }
    }

    #[test]
    fn this_machines_rustc_is_served() {
        let rustc = Rustc::find().unwrap();
        assert!(Library::find(&rustc).unwrap().version.is_none_or(|version| version >= rustc.llvm));
        assert!(Rustc::at("true".into()).unwrap_err().contains("names no LLVM"));
    }
}
