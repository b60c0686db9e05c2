//! Whether a build is for the checker.

use super::{Error, Result, setting, variable};
use crate::Build;
use choir_abi::check::{Mode, VARIABLE};

pub(super) fn of_build(build: &Build) -> Result<Option<Mode>> {
    let own = format!("{VARIABLE}_{}", variable("CARGO_PKG_NAME")?.to_uppercase().replace('-', "_"));
    match [&own, VARIABLE].into_iter().find_map(|name| Some((name, setting(name)?))) {
        Some((name, text)) => Mode::parse(&text).map_err(|reason| Error::Setup(format!("in {name}: {reason}"))),
        None => Ok(build.check.then_some(Mode { is_wide: build.check_warp64, is_strict: build.check_strictly })),
    }
}

/// Says so, if the build was to be checked but has taken prebuilt code.
pub(super) fn warn_if_asked_for(build: &Build) -> Result<()> {
    if of_build(build)?.is_some() {
        let package = variable("CARGO_PKG_NAME")?;
        println!("cargo::warning=the kernels of `{package}` are not checked: this build can only take them prebuilt");
    }
    Ok(())
}
