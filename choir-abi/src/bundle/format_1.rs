//! A bundle as version 1 stored it. The types that it shares with today's format have not changed since.

use crate::{Code, CodeTarget, Condition, FastEntry, Kernel, Param, ParamKind, Site, Target};

#[cfg_attr(feature = "codec", derive(serde::Deserialize))]
pub(super) struct KernelV1<'a> {
    name: String,
    params: Vec<ParamV1>,
    block: Option<[u32; 3]>,
    observes_grid: bool,
    prints: bool,
    sites: Vec<Site>,
    #[cfg_attr(feature = "codec", serde(borrow))]
    code: Vec<CodeV1<'a>>,
}

#[cfg_attr(feature = "codec", derive(serde::Deserialize))]
struct ParamV1 {
    name: String,
    type_name: String,
    kind: ParamKind,
    size: u64,
    align: u64,
}

#[cfg_attr(feature = "codec", derive(serde::Deserialize))]
struct CodeV1<'a> {
    target: Target,
    bytes: &'a [u8],
    entry: String,
    fast: Option<FastEntryV1>,
    version: u32,
    static_shared: u32,
    scratch: u64,
}

#[cfg_attr(feature = "codec", derive(serde::Deserialize))]
struct FastEntryV1 {
    entry: String,
    chunk: u32,
    block: [u32; 3],
}

impl<'a> From<KernelV1<'a>> for Kernel<'a> {
    fn from(KernelV1 { name, params, block, observes_grid, prints, sites, code }: KernelV1<'a>) -> Self {
        let params = params.into_iter().map(Param::from).collect();
        let code = code.into_iter().map(Code::from).collect();
        Self { name, params, block, observes_grid, prints, sites, code, ..Self::default() }
    }
}

impl From<ParamV1> for Param {
    fn from(ParamV1 { name, type_name, kind, size, align }: ParamV1) -> Self {
        Self { name, type_name, kind, size, align, overwrites: false }
    }
}

impl From<FastEntryV1> for FastEntry {
    fn from(FastEntryV1 { entry, chunk, block }: FastEntryV1) -> Self {
        Self { entry, chunk, default_block: Some(block), condition: Condition::default(), needs_device_memory: false }
    }
}

impl<'a> From<CodeV1<'a>> for Code<'a> {
    fn from(CodeV1 { target, bytes, entry, fast, version, static_shared, scratch }: CodeV1<'a>) -> Self {
        let fast = fast.map(FastEntry::from);
        // An NPU's code was stored as x86-64 code, with an entry that no symbol can be named.
        match &*entry {
            "aie-sim" => Self::for_npu(CodeTarget::Aie, bytes),
            "ascend-sim" => Self::for_npu(CodeTarget::Ascend, bytes),
            _ => Self {
                target: CodeTarget::Llvm(target),
                bytes,
                entry,
                fast,
                version,
                static_shared,
                scratch,
                checks: None,
                check: None,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{BundleError, CodeTarget, FORMAT_VERSION, Kernel, MAGIC, ParamKind, aie, ascend};

    /// The bundles inside a file that the first release wrote.
    fn released(project: &str) -> Vec<Kernel<'static>> {
        let path = format!("../tests/builds/projects/{project}/prebuilt/x86_64-unknown-linux-gnu.choir");
        let file = &*std::fs::read(path).unwrap().leak();
        let starts = (0..file.len()).filter(|&start| file[start..].starts_with(&MAGIC));
        starts.map(|start| Kernel::from_bundle(&file[start..]).unwrap()).collect()
    }

    #[test]
    fn released_npu_code_gets_its_own_targets_and_other_code_keeps_its() {
        let kernels = released("format-1-all");
        let names = |kernel: &Kernel<'_>| Vec::from_iter(kernel.code.iter().map(|code| code.target.to_string()));
        let mut targets: Vec<String> = kernels.iter().map(|kernel| names(kernel).join(" ")).collect();
        targets.sort();
        targets.dedup();
        let defaults = "x86-64 x86-64-v3 x86-64-v4 sm_75 sm_80 sm_90 gfx90a gfx942 gfx11 gfx12";
        // A design's cores are real x86-64 code, which the simulator calls.
        assert_eq!(targets, ["ascend", "x86-64 aie", defaults]);

        let bytes_for = |target| kernels.iter().find_map(|kernel| kernel.code_for(target)).unwrap().bytes;
        assert!(aie::StoredSequence::from_bytes(bytes_for(CodeTarget::Aie)).unwrap().simulated.is_ok());
        assert_eq!(ascend::Program::from_bytes(bytes_for(CodeTarget::Ascend)).unwrap().params.len(), 2);
        for kernel in &kernels {
            assert_eq!(Kernel::from_bundle(&kernel.to_bundle()).as_ref(), Ok(kernel));
        }
    }

    #[test]
    fn a_released_bundle_opens_whole_and_is_stored_again_in_todays_format() {
        let kernels = released("format-1");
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
