//! Which targets a build is compiled for.

use super::{Error, Result, setting, variable};
use crate::Build;
use choir_abi::Target;
use std::collections::BTreeSet;

/// PTX for `sm_90` also serves every later NVIDIA GPU.
const DEFAULT: [&str; 10] =
    ["cpu", "sm_75", "sm_80", "sm_90", "gfx90a", "gfx942", "gfx950", "gfx10-3", "gfx11", "gfx12"];
const DEFAULT_SOURCE: &str = "the default targets";

/// Whether the build names no target, and so takes those that this release prefers.
pub(super) fn are_default(build: &Build) -> Result<bool> {
    Ok(names_with_source(build)?.1 == DEFAULT_SOURCE)
}

pub(super) fn of_build(build: &Build) -> Result<Vec<Target>> {
    let (names, source) = names_with_source(build)?;
    let arch = variable("CARGO_CFG_TARGET_ARCH")?;
    let mut targets = BTreeSet::new();
    for name in names {
        targets.extend(Target::named(&name, &arch).map_err(|reason| Error::Setup(format!("in {source}: {reason}")))?);
    }
    Ok(targets.into_iter().collect())
}

fn names_with_source(build: &Build) -> Result<(Vec<String>, String)> {
    let own = format!("CHOIR_TARGETS_{}", variable("CARGO_PKG_NAME")?.to_uppercase().replace('-', "_"));
    Ok(match [&own, "CHOIR_TARGETS"].into_iter().find_map(|name| Some((name, setting(name)?))) {
        Some((source, list)) => {
            (list.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect(), source.into())
        }
        None if build.targets.is_empty() => (DEFAULT.map(str::to_owned).to_vec(), DEFAULT_SOURCE.into()),
        None => (build.targets.clone(), "`Build::target`".into()),
    })
}
