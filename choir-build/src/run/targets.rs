//! Which targets a build, and each kernel in it, is compiled for.

use super::{Error, Result, setting, variable};
use crate::Build;
use choir_abi::{Sm, Target};
use choir_compiler::Diagnostic;
use choir_compiler::rust::About;
use std::collections::BTreeSet;

/// PTX for `sm_90` also serves every later NVIDIA GPU.
const DEFAULT: [&str; 8] = ["cpu", "sm_75", "sm_80", "sm_90", "gfx90a", "gfx942", "gfx11", "gfx12"];

pub(super) fn of_build(build: &Build) -> Result<Vec<Target>> {
    let (source, names) = match setting("CHOIR_TARGETS") {
        Some(list) => {
            ("CHOIR_TARGETS", list.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect())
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

/// The build's targets that the kernel's `targets(..)` admits.
pub(super) fn of_kernel(about: &About, built: &[Target]) -> choir_compiler::Result<Vec<Target>> {
    if about.targets.is_empty() {
        return Ok(built.to_vec());
    }
    let mut targets = BTreeSet::new();
    for name in &about.targets {
        let named = Target::all().find(|target| target.to_string() == *name);
        if named.is_none() && !["cpu", "nvidia", "amd"].contains(&&**name) {
            return Err(choir_compiler::Error::Kernel(Diagnostic {
                message: format!("`{name}` in `targets(..)` is not a target"),
                help: "write `cpu`, `nvidia`, `amd`, or a name such as `sm_80`, `sm_90a` or `gfx942`".into(),
                frames: Vec::new(),
            }));
        }
        targets.extend(built.iter().filter_map(|&target| match (named, target) {
            // A build for `sm_90` covers that GPU, so a kernel may ask for its own instructions.
            (Some(Target::Nvptx(Sm { number, specific: true })), Target::Nvptx(sm)) => {
                named.filter(|_| sm.number == number)
            }
            (Some(Target::Nvptx(least)), Target::Nvptx(sm)) => (sm.number >= least.number).then_some(target),
            (None, Target::Cpu(_)) => (name == "cpu").then_some(target),
            (None, Target::Nvptx(_)) => (name == "nvidia").then_some(target),
            (None, Target::Amdgpu(_)) => (name == "amd").then_some(target),
            _ => named.filter(|&named| named == target),
        }));
    }
    Ok(targets.into_iter().collect())
}
