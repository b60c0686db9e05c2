//! `choir compile`.

use crate::codegen::{codegen, in_parallel, launched_by, tools};
use crate::failure::{Failure, Result, failure, write};
use crate::input::{Input, load};
use choir_abi::Target;
use choir_compiler::Optimised;
use choir_mlir::{Export, FileKind, GpuFile, LoadedFile, Options, Source};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Compile {
    #[command(flatten)]
    input: Input,
    /// The machine: sm_80, sm_90a, gfx942, x86-64-v3, cpu (this architecture's baseline), npu, ascend-a3, ascend-a5, ...
    #[arg(long)]
    target: String,
    /// Only this kernel, or the kernels of this function
    #[arg(long)]
    kernel: Option<String>,
    /// Write a bundle for each kernel, with its signature, in place of the plain code
    #[arg(long)]
    bundle: bool,
    /// Where to write, or `-` for standard output
    #[arg(short, long, default_value = "-")]
    output: PathBuf,
    #[cfg(feature = "aie")]
    #[command(flatten)]
    npu: crate::npu::Outputs,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let kind = self.file_kind()?;
        let options = self.input.options()?;
        #[cfg(feature = "aie")]
        let options = Options { sequence: self.npu.values(self.kernel.as_deref()), ..options };
        let source = self.input.read()?;
        let file = load(&source, &options, Some(kind))?;
        let name = self.kernel.as_deref();
        let chosen = file.exports().chosen(name).map_err(Failure::within(&source))?;
        let bundles = |target| {
            let codegen = codegen(target, Vec::new())?;
            chosen.iter().try_for_each(Export::check).map_err(Failure::within(&source))?;
            let bundle = |&kernel: &usize| Ok(file.bundle(kernel, &options, &codegen)?.bytes);
            in_parallel(&launched_by(chosen), bundle).map(|all| all.concat()).map_err(Failure::within(&source))
        };
        let bytes = match &file {
            LoadedFile::Gpu(_) if self.bundle => bundles(Some(self.llvm_target()?))?,
            LoadedFile::Gpu(file) => plain_code(file, &launched_by(chosen), self.llvm_target()?, &source, &options)?,
            #[cfg(feature = "aie")]
            LoadedFile::Design(file) => self.npu.write(file, &source, &self.target, name, self.bundle)?,
            #[cfg(feature = "pto")]
            LoadedFile::Ascend(_) if self.bundle => bundles(None)?,
            #[cfg(feature = "pto")]
            LoadedFile::Ascend(file) => file.to_cpp(name).map_err(Failure::within(&source))?.into_bytes(),
        };
        write(&self.output, &bytes)
    }

    /// The kind of file that the target takes.
    fn file_kind(&self) -> Result<FileKind> {
        match self.target.as_str() {
            #[cfg(feature = "aie")]
            "npu" | "npu1" | "npu2" => Ok(FileKind::Design),
            #[cfg(feature = "aie")]
            name if name.starts_with("npu") || name.starts_with("aie") || self.npu.is_wanted() => {
                Err(failure!("`{name}` is not a target for a design; use npu, npu1 or npu2"))
            }
            #[cfg(feature = "pto")]
            name if name.starts_with("ascend") => {
                let generation = choir_abi::ascend::Generation::ALL.into_iter().find(|it| it.target() == name);
                let unknown = || failure!("`{name}` is not a target; use ascend-a3 (for A2 too) or ascend-a5");
                generation.map(|generation| FileKind::Ascend(Some(generation))).ok_or_else(unknown)
            }
            _ => self.llvm_target().map(|_| FileKind::Gpu),
        }
    }

    fn llvm_target(&self) -> Result<Target> {
        let exact = Target::all().find(|target| target.to_string() == self.target);
        let named = || Target::named(&self.target, std::env::consts::ARCH).map(|targets| targets[0]);
        exact.map_or_else(named, Ok).map_err(|why| failure!("{why}"))
    }
}

/// One file of code with an entry for each of `kernels`.
fn plain_code(
    file: &GpuFile,
    kernels: &[usize],
    target: Target,
    source: &Source,
    options: &Options,
) -> Result<Vec<u8>> {
    let (tools, alone) = (tools(target)?, codegen(Some(target), Vec::new())?);
    let optimise = |&number: &usize| {
        let kernel = &file.kernels[number];
        Optimised::new(&kernel.unit(target, options)?, target).map_err(|error| kernel.locate(error))
    };
    // An error of the joined code has no place, but the kernel at fault also fails alone.
    let locate = |error| in_parallel(kernels, |&number| alone.bundle(&file.kernels[number], options)).and(Err(error));
    let linked = in_parallel(kernels, optimise).and_then(|all| Optimised::link(&all, target, &tools).or_else(locate));
    linked.map_err(Failure::within(source))
}
