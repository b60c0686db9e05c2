//! The kernels of a `.pto` file.

use super::passes::{self, set_arch};
use super::syntax::{generation, is_entry, is_pipe, kind};
use super::{AscendKernel, cpp, extract, signature};
use crate::Options;
use crate::export::{Export, Exports};
use crate::ir::{Op, Symbols};
use choir_abi::ascend::{Core, Generation, Program};
use choir_abi::{Code, CodeTarget};
use choir_compiler::{Error, Note, Result, Severity};

pub struct AscendFile {
    pub exports: Exports,
    kernels: Vec<AscendKernel>,
    /// The first layout that a chip refuses. The model has no layouts, and runs the file all the same.
    misfit: Option<Error>,
}

impl AscendFile {
    /// `wanted` names a chip to compile for, and overrides the file's generation.
    pub(crate) fn new(root: Op<'_>, options: &Options, wanted: Option<Generation>) -> Result<Self> {
        wanted.map_or(Ok(()), |generation| set_arch::set(root, generation))?;
        let mut functions = root.find("func.func");
        functions.retain(|function| !function.blocks().is_empty());
        let has_entry = functions.iter().any(|function| is_entry(*function));
        let first = functions.first().copied().unwrap_or(root);
        functions.retain(|function| if has_entry { is_entry(*function) } else { kind(*function).is_some() });
        if functions.is_empty() {
            let help = "a kernel is a `func.func` with the attribute `pto.entry`, or with `pto.kernel_kind`";
            return Err(first.error("this file has no kernel for Ascend", help));
        }

        let symbols = Symbols::new(root);
        let signatures =
            functions.iter().map(|function| signature::of(&symbols, *function)).collect::<Result<Vec<_>>>()?;
        let misfits_in_pipes = passes::lower(root, options)?;
        let (mut misfits, mut warnings) = (Vec::new(), Vec::new());
        let (mut all, mut kernels) = (Vec::new(), Vec::new());
        for (function, (params, interface)) in functions.into_iter().zip(signatures) {
            let mut found = extract::Findings::default();
            let cube = extract::run(&symbols, function, Core::Cube, &mut found)?;
            let vector = extract::run(&symbols, function, Core::Vector, &mut found)?;
            // It cannot be launched if it is one end of a pipe, and no entry joins it to the other.
            let alone = function.walk().into_iter().find(is_pipe).map(|pipe| {
                let help = "launch a function with the attribute `pto.entry` that calls both ends";
                pipe.error(format!("this pipe has no peer when `{}` runs alone", interface.name), help)
            });
            let program = Program { generation: generation(function), params, cube, vector };
            let export = Export::of_kernel(kernels.len(), vec![interface.name.clone()], interface.clone());
            all.push(Export { faults: Vec::from_iter(alone), ..export });
            kernels.push(AscendKernel { interface, program, sites: found.sites, sets_signals: found.sets_signals });
            misfits.extend(found.misfits);
            warnings.extend(found.warnings);
        }
        misfits.extend(misfits_in_pipes);
        let misfit = misfits.first().cloned();
        if let (Some(misfit), Some(_)) = (&misfit, wanted) {
            return Err(misfit.clone());
        }
        let text = "the model runs this, but no C++ is written for it";
        let note = Note { severity: Severity::Note, text: text.into(), frame: None };
        warnings.extend(misfits.into_iter().map(|misfit| misfit.with(note.clone())));
        let default = if all.len() == 1 { Ok(0) } else { Err("kernels") };
        Ok(Self { exports: Exports { all, refused: Vec::new(), warnings, default }, kernels, misfit })
    }

    /// C++ for the kernel of that name, or else for all of them.
    pub fn to_cpp(&self, name: Option<&str>) -> Result<String> {
        self.misfit.clone().map_or(Ok(()), Err)?;
        let chosen = self.exports.chosen(name)?;
        let kernels = &self.kernels[chosen[0].kernels[0]..][..chosen.len()];
        if kernels.iter().any(|kernel| kernel.program.generation != kernels[0].program.generation) {
            let help = "one file of C++ is for one; choose it with `choir compile --target`";
            return Err(Error::kernel("this file has kernels for both generations", help, Vec::new()));
        }
        Ok(cpp::write(kernels))
    }

    pub(crate) fn bundle(&self, number: usize) -> Vec<u8> {
        let kernel = &self.kernels[number];
        let program = kernel.program.to_bytes();
        self.exports.all[number].npu_bundle(kernel.sites.clone(), vec![Code::for_npu(CodeTarget::Ascend, &program)])
    }
}
