//! A bundle as version 1 stored it. The types that it shares with today's format have not changed since.

use crate::{Code, ParamKind, Site};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Kernel<'a> {
    name: String,
    params: Vec<Param>,
    block: Option<[u32; 3]>,
    observes_grid: bool,
    prints: bool,
    sites: Vec<Site>,
    #[serde(borrow)]
    code: Vec<Code<'a>>,
}

#[derive(Deserialize)]
struct Param {
    name: String,
    type_name: String,
    kind: ParamKind,
    size: u64,
    align: u64,
}

impl<'a> From<Kernel<'a>> for crate::Kernel<'a> {
    fn from(Kernel { name, params, block, observes_grid, prints, sites, code }: Kernel<'a>) -> Self {
        let params = params.into_iter().map(crate::Param::from).collect();
        Self { name, params, block, observes_grid, prints, sites, code }
    }
}

impl From<Param> for crate::Param {
    fn from(Param { name, type_name, kind, size, align }: Param) -> Self {
        Self { name, type_name, kind, size, align, overwrites: false }
    }
}

#[cfg(test)]
mod tests {
    use crate::{BundleError, FORMAT_VERSION, Kernel, MAGIC, ParamKind};

    /// The first release wrote this file, which has bundles inside it.
    const PREBUILT: &str = "../tests/builds/projects/format-1/prebuilt/x86_64-unknown-linux-gnu.choir";

    #[test]
    fn a_released_bundle_opens_whole_and_is_stored_again_in_todays_format() {
        let file = std::fs::read(PREBUILT).unwrap();
        let starts = (0..file.len()).filter(|&start| file[start..].starts_with(&MAGIC));
        let kernels: Vec<Kernel<'_>> = starts.map(|start| Kernel::from_bundle(&file[start..]).unwrap()).collect();
        let params = || kernels.iter().flat_map(|kernel| &kernel.params);
        assert!(params().any(|param| param.kind == ParamKind::Out));
        assert!(params().all(|param| !param.overwrites));

        for mut kernel in kernels.clone() {
            assert!(kernel.code.iter().all(|code| !code.bytes.is_empty()));
            kernel.params[0].overwrites = true;
            let mut bundle = kernel.to_bundle();
            assert_eq!(Kernel::from_bundle(&bundle).as_ref(), Ok(&kernel));

            bundle[MAGIC.len()] += 1;
            let too_new = BundleError::Version { found: FORMAT_VERSION + 1, known: FORMAT_VERSION };
            assert_eq!(Kernel::from_bundle(&bundle), Err(too_new));
        }
    }
}
