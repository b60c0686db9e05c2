//! What users can launch by name, in a file of any kind.

use choir_abi::Param;
use choir_abi::mlir::Interface;
use choir_compiler::{Error, Result};

/// A kernel, a function that launches kernels, or a design's runtime sequence.
pub struct Export {
    /// Each way to spell it. The first is its interface's name.
    pub names: Vec<String>,
    pub interface: Interface,
    /// For each launch, the number of its kernel in the file.
    pub kernels: Vec<usize>,
    /// Each kernel has one export that is no function, and those are in the kernels' order.
    pub is_function: bool,
    /// Why no device can run it, if none can.
    pub faults: Vec<Error>,
}

pub struct Exports {
    /// Never empty.
    pub all: Vec<Export>,
    /// Functions that hold launches, but cannot themselves be launched.
    pub refused: Vec<(String, Error)>,
    pub warnings: Vec<Error>,
    /// The one that needs no name, or what the file has several of.
    pub(crate) default: Result<usize, &'static str>,
}

impl Export {
    pub(crate) fn of_kernel(number: usize, names: Vec<String>, interface: Interface) -> Self {
        Self { names, interface, kernels: vec![number], is_function: false, faults: Vec::new() }
    }

    pub fn params(&self) -> Vec<Param> {
        self.interface.params.iter().enumerate().map(|(index, param)| param.param(index)).collect()
    }

    /// Fails if no device can run it.
    pub fn check(&self) -> Result<()> {
        self.faults.first().cloned().map_or(Ok(()), Err)
    }

    /// What the runtime loads for an NPU, whose blocks are not made of threads.
    #[cfg(any(feature = "aie", feature = "pto"))]
    pub(crate) fn npu_bundle(&self, sites: Vec<choir_abi::Site>, code: Vec<choir_abi::Code<'_>>) -> Vec<u8> {
        let (name, params) = (self.interface.name.clone(), self.params());
        choir_abi::Kernel { name, params, block: Some([1; 3]), observes_grid: true, sites, code, ..Default::default() }
            .to_bundle()
    }
}

impl Exports {
    /// The one of that name, or with no name the file's default.
    pub fn find(&self, name: Option<&str>) -> Result<&Export> {
        let wrong = |message| {
            let names: Vec<String> = self.all.iter().map(|export| format!("`{}`", export.interface.name)).collect();
            Error::kernel(message, format!("it has {}", names.join(", ")), Vec::new())
        };
        // A `@main` is the default even if it cannot run.
        let refused_main = self.refused.iter().map(|(refused, _)| refused.as_str()).find(|refused| *refused == "main");
        let Some(name) = name.or(refused_main) else {
            let several = |what| wrong(format!("the file has several {what}; choose one with `--kernel`"));
            return self.default.map(|index| &self.all[index]).map_err(several);
        };
        let found = self.all.iter().find(|export| export.names.iter().any(|its| its == name));
        found.ok_or_else(|| match self.refused.iter().find(|(refused, _)| refused == name) {
            Some((_, why)) => why.clone(),
            None => wrong(format!("the file has no kernel `{name}`")),
        })
    }

    /// The one of that name, or else all of them.
    pub fn chosen(&self, name: Option<&str>) -> Result<&[Export]> {
        name.map_or(Ok(&self.all[..]), |name| self.find(Some(name)).map(std::slice::from_ref))
    }
}
