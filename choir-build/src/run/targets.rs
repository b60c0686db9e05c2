//! Which targets a build is compiled for.

use super::{Error, Result, setting, variable};
use crate::Build;
use choir_abi::Target;
use std::collections::BTreeSet;

/// PTX for `sm_90` also serves every later NVIDIA GPU.
const DEFAULT: [&str; 8] = ["cpu", "sm_75", "sm_80", "sm_90", "gfx90a", "gfx942", "gfx11", "gfx12"];

pub(super) fn of_build(build: &Build) -> Result<Vec<Target>> {
    let own = format!("CHOIR_TARGETS_{}", variable("CARGO_PKG_NAME")?.to_uppercase().replace('-', "_"));
    let (source, names) = match [&own, "CHOIR_TARGETS"].into_iter().find_map(|name| Some((name, setting(name)?))) {
        Some((source, list)) => {
            (source, list.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect())
        }
        None if build.targets.is_empty() => ("the default targets", DEFAULT.map(str::to_owned).to_vec()),
        None => ("`Build::target`", build.targets.clone()),
    };
    let arch = variable("CARGO_CFG_TARGET_ARCH")?;
    let mut targets = BTreeSet::new();
    for name in names {
        targets.extend(Target::named(&name, &arch).map_err(|reason| Error::Setup(format!("in {source}: {reason}")))?);
    }
    Ok(targets.into_iter().collect())
}
