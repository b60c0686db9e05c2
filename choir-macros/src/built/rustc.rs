//! The rustc that is running a macro.

use choir_abi::instances::crate_id;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs};

pub struct Rustc {
    /// The name of the crate's first file.
    pub root_name: String,
    pub crate_id: u64,
    pub builds_tests: bool,
    /// Its `-C metadata`, which tells apart the rustcs that run at once.
    pub unit: Vec<OsString>,
}

impl Rustc {
    /// `None` in an editor and in rustdoc. They make no program, and one such process may serve many crates.
    pub fn current() -> Option<&'static Self> {
        static CURRENT: OnceLock<Option<Rustc>> = OnceLock::new();
        CURRENT.get_or_init(Self::read).as_ref()
    }

    fn read() -> Option<Self> {
        env::current_exe().ok().filter(|program| program.file_stem().is_some_and(|name| name == "rustc"))?;
        let arguments: Vec<OsString> = env::args_os().flat_map(expand).collect();
        let root = arguments.iter().map(PathBuf::from).find(|it| it.extension().is_some_and(|it| it == "rs"))?;
        Some(Self {
            root_name: root.file_name()?.to_string_lossy().into_owned(),
            crate_id: crate_id(&root),
            // With `harness = false` there is only `--cfg test`.
            builds_tests: arguments.windows(2).any(|pair| pair[1] == "--test" || pair == ["--cfg", "test"]),
            unit: arguments.into_iter().filter(|it| it.as_encoded_bytes().starts_with(b"metadata=")).collect(),
        })
    }
}

/// Cargo puts a long command in a file.
fn expand(argument: OsString) -> Vec<OsString> {
    let listed = argument.to_str().and_then(|it| fs::read_to_string(it.strip_prefix('@')?).ok());
    listed.map_or_else(|| vec![argument], |text| text.lines().map(OsString::from).collect())
}
