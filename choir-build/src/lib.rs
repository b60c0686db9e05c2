//! Compiles a crate's kernels during `cargo build`.
//!
//! ```no_run
//! // build.rs, in `fn main`
//! choir_build::compile();
//! ```
//!
//! The default feature `compiler` uses the LLVM that rustc ships. Without it, the package's kernels are read from its
//! `prebuilt/` folder, which a build with the feature and with `CHOIR_PREBUILD=package-name` writes. Files under
//! `kernels/` need the feature `mlir`.

// This file uses only `std`: the device pass builds it again, over an empty `run`, for the build scripts of
// dependencies that have kernels of their own.
mod run;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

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
#[cfg_attr(not(all(feature = "compiler", feature = "mlir")), allow(dead_code))]
pub struct Build {
    targets: Vec<String>,
    line_tables: bool,
    check: bool,
    check_warp64: bool,
    check_strictly: bool,
    mlir_passes: Vec<MlirPass>,
    keep_mlir: Option<PathBuf>,
    host_features: Vec<String>,
}

type Rewrite = dyn Fn(&str) -> Result<String, String> + Send + Sync;

#[derive(Clone)]
#[cfg_attr(not(all(feature = "compiler", feature = "mlir")), allow(dead_code))]
enum MlirPass {
    Pipeline(String),
    Function(String, Arc<Rewrite>),
}

impl fmt::Debug for MlirPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Pipeline(name) | Self::Function(name, _)) = self;
        name.fmt(f)
    }
}

impl Build {
    /// The default build: for the CPU, `sm_75`, `sm_80`, `sm_90` and every AMD target.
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

    /// Builds the CPU's code for the checker, so that a launch fails at a race, a read of unwritten shared memory, an
    /// access out of bounds, an incomplete warp operation or an overflow. `CHOIR_CHECK` overrides it, and the two below.
    pub fn check(&mut self, check: bool) -> &mut Self {
        self.check = check;
        self
    }

    /// Gives checked code warps of 64 lanes, as AMD's largest GPUs have.
    pub fn check_warp64(&mut self, wide: bool) -> &mut Self {
        self.check_warp64 = wide;
        self
    }

    /// Has the checker report what is harmless on today's GPUs too, such as two threads that write the same value.
    pub fn check_strictly(&mut self, strict: bool) -> &mut Self {
        self.check_strictly = strict;
        self
    }

    /// Runs passes on each `.mlir` file before choir's own, written as for `mlir-opt --pass-pipeline`.
    pub fn mlir_pipeline(&mut self, passes: impl Into<String>) -> &mut Self {
        self.mlir_passes.push(MlirPass::Pipeline(passes.into()));
        self
    }

    /// Runs a function on each `.mlir` file before choir's own passes. It takes a module's text, with locations, and
    /// gives a module's text. `name` is for messages.
    pub fn mlir_pass<E: fmt::Display>(
        &mut self,
        name: impl Into<String>,
        pass: impl Fn(&str) -> Result<String, E> + Send + Sync + 'static,
    ) -> &mut Self {
        let pass = move |text: &str| pass(text).map_err(|error| error.to_string());
        self.mlir_passes.push(MlirPass::Function(name.into(), Arc::new(pass)));
        self
    }

    /// Keeps each stage's IR: for `kernels/x.mlir`, in `folder/kernels/x`.
    pub fn keep_mlir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.keep_mlir = Some(folder.into());
        self
    }

    /// Names features of the package that no kernel depends on, so that prebuilt kernels serve with them on or off.
    pub fn host_features(&mut self, names: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.host_features.extend(names.into_iter().map(Into::into));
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
