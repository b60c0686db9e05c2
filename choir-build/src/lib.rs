//! Compiles a crate's kernels during `cargo build`.
//!
//! ```no_run
//! // build.rs, in `fn main`
//! choir_build::compile();
//! ```

// This file uses only `std`: the device pass builds it again, over an empty `run`, for the build scripts of
// dependencies that have kernels of their own.
mod run;

/// Compiles every kernel of the package for the default targets. It is `Build::new().compile()`.
pub fn compile() {
    Build::new().compile();
}

/// The configurable form of [`compile`].
///
/// ```no_run
/// choir_build::Build::new().targets(["cpu", "sm_90"]).line_tables(true).compile();
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    targets: Vec<String>,
    line_tables: bool,
}

impl Build {
    /// The default build: for the CPU, `sm_75`, `sm_80`, `sm_90`, `gfx90a`, `gfx942`, `gfx11` and `gfx12`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles for this target. Naming any replaces the default ones; `CHOIR_TARGETS` overrides them all.
    pub fn target(&mut self, name: impl Into<String>) -> &mut Self {
        self.targets.push(name.into());
        self
    }

    /// Calls [`target`](Self::target) for each name.
    pub fn targets(&mut self, names: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.targets.extend(names.into_iter().map(Into::into));
        self
    }

    /// Keeps source lines in the compiled kernels, for profilers and sanitizers.
    pub fn line_tables(&mut self, keep: bool) -> &mut Self {
        self.line_tables = keep;
        self
    }

    /// Compiles the kernels. Call it once, from a build script.
    ///
    /// rustc reports what is wrong with a kernel, at its line. Anything else, such as a missing tool, is printed and
    /// ends the script with a failure.
    pub fn compile(&self) {
        run::run(self);
    }
}
