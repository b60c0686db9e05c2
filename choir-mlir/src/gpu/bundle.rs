//! Compiles one kernel for several targets.

use super::kernel::GpuKernel;
use crate::Options;
use choir_abi::{Kernel, Sm, Target};
use choir_compiler::{CodeFormat, DiagnosticKind, Emitted, Error, Result, Unit};
use rayon::prelude::*;

type Emit<'a> = dyn Fn(&Unit, Target) -> Result<Emitted> + Sync + 'a;

/// What to compile for, and how.
pub struct Codegen<'a> {
    pub targets: Vec<Target>,
    /// If one of these is the specific form of a target, such as `sm_90a`, it stands in where that fails.
    pub spares: Vec<Target>,
    pub emit: Box<Emit<'a>>,
}

pub struct Bundled {
    pub bytes: Vec<u8>,
    /// Why it lacks code for some devices, if it does.
    pub left_out: Option<Error>,
}

impl Codegen<'_> {
    /// A file cannot say which targets it is for, so a kernel with one vendor's operations leaves the others out.
    pub fn bundle(&self, kernel: &GpuKernel, options: &Options) -> Result<Bundled> {
        let compile = |target| self.compile(kernel, target, options);
        let compile_or_specialise =
            |&target: &Target| compile(target).or_else(|error| self.spare_for(target).map_or(Err(error), compile));
        let results: Vec<_> = self.targets.par_iter().map(compile_or_specialise).collect();

        let (mut built, mut left_out, mut reasons) = (Vec::new(), Vec::new(), Vec::new());
        for (target, result) in self.targets.iter().zip(results) {
            match result {
                Ok(compiled) => built.push(compiled),
                Err(Error::Kernel(reason)) => {
                    left_out.push(target.to_string());
                    reasons.push(reason);
                }
                Err(error) => return Err(error),
            }
        }
        // A fault in the kernel says more than a target's lack of an operation.
        let mut reason = reasons.into_iter().min_by_key(|reason| reason.kind == DiagnosticKind::TargetLacksOperation);
        // A checked unit has further sites.
        let Some((unit, _)) = built.iter().find(|(unit, _)| unit.check.is_some()).or(built.first()) else {
            return Err(reason.map_or_else(|| Error::Toolchain("the build has no targets".into()), Error::Kernel));
        };
        if let Some(reason) = &mut reason {
            reason.help = format!("`{}` is not built for {}", kernel.name, left_out.join(", "));
        }
        let code = built.iter().map(|(_, emitted)| emitted.code()).collect();
        // The CPU's unit may have a block of one thread, which then stands for all that are launched.
        let described = Kernel { block: kernel.block, ..unit.kernel(code) };
        Ok(Bundled { bytes: described.to_bundle(), left_out: reason.map(Error::Kernel) })
    }

    fn spare_for(&self, target: Target) -> Option<Target> {
        let Target::Nvptx(Sm { number, specific: false }) = target else { return None };
        Some(Target::Nvptx(Sm { number, specific: true })).filter(|specific| self.spares.contains(specific))
    }

    /// The kernel's unit, which has the same description for every target, and its code.
    fn compile(&self, kernel: &GpuKernel, target: Target, options: &Options) -> Result<(Unit, Emitted)> {
        let unit = kernel.unit(target, options)?;
        let emitted = (self.emit)(&unit, target).map_err(|error| kernel.locate(error))?;
        let format = CodeFormat::of(target);
        let file = format!("{}.{target}.{}", kernel.entry, format.extension);
        options.keep(&file, || Ok(format.in_file(&emitted.bytes)))?;
        Ok((unit, emitted))
    }
}
