//! Launches one kernel or function on arrays from NumPy's files.

use super::arguments::{self, Array};
use super::images;
use crate::codegen::launched_by;
use crate::failure::{Failure, Result, bail, failure};
use crate::input::load;
use choir_abi::mlir::{Interface, Type};
use choir_mlir::{Options, Source};
use choir_rt::__private::mlir::{Argument, Launchable, result_sizes};
use choir_rt::__private::{Arg, Config, Image};
use choir_rt::{Buffer, Device};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

type Extent = (usize, usize, usize);

#[derive(clap::Args)]
pub struct LaunchFlags {
    /// The kernel or function, if the file has several
    #[arg(long)]
    pub kernel: Option<String>,
    /// The next argument: a .npy file, a number for a scalar, FILE.npz:KEY, or FILE.npz for its arrays in order
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
    /// Write a model's results as DIR/result0.npy, ..., or else each array afterwards as DIR/arg0.npy, ...
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Blocks in the grid of a gpu.func or a .pto kernel
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    grid: Option<Extent>,
    /// Threads in each block of a gpu.func
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    block: Option<Extent>,
    /// Dynamic shared memory for each block of a gpu.func
    #[arg(long, value_name = "BYTES")]
    shared: Option<usize>,
}

fn extent(text: &str) -> Result<Extent, String> {
    let sizes: Result<Vec<usize>, _> = text.split([',', 'x']).map(|size| size.trim().parse()).collect();
    match sizes.as_deref() {
        Ok(&[x]) => Ok((x, 1, 1)),
        Ok(&[x, y]) => Ok((x, y, 1)),
        Ok(&[x, y, z]) => Ok((x, y, z)),
        _ => Err("write one to three whole numbers, as in 16,16".into()),
    }
}

impl LaunchFlags {
    pub fn is_wanted(&self) -> bool {
        self.kernel.is_some() || !self.arguments.is_empty() || self.save.is_some() || self.is_configured()
    }

    fn is_configured(&self) -> bool {
        self.grid.is_some() || self.block.is_some() || self.shared.is_some()
    }

    pub fn run(&self, source: &Source, options: &Options, device: &Device) -> Result<()> {
        let file = load(source, options, Some(images::kind_for(device)))?;
        let export = file.exports().find(self.kernel.as_deref()).map_err(Failure::within(source))?;
        #[cfg(feature = "aie")]
        if let choir_mlir::LoadedFile::Design(design) = &file {
            let sequence = &design.sequences[export.kernels[0]];
            let form =
                if device.backend() == choir_rt::Backend::Npu { &sequence.hardware } else { &sequence.simulated };
            form.as_ref().map_err(|why| Failure::within(source)(why.clone()))?;
        }
        export.check().map_err(Failure::within(source))?;
        let images = || {
            // A kernel that is launched twice is loaded once.
            let kernels = launched_by(std::slice::from_ref(export));
            let images =
                images::load(&kernels, |&kernel, codegen| file.bundle(kernel, options, codegen), device, source)?;
            let images: HashMap<usize, _> = kernels.into_iter().zip(images).collect();
            Ok(export.kernels.iter().map(|kernel| images[kernel]).collect())
        };
        self.launch(&export.interface, file.weights().to_vec().leak(), images, device)
    }

    /// `images` is called once the arguments are found to be right.
    fn launch(
        &self,
        interface: &Interface,
        weights: &'static [u8],
        images: impl FnOnce() -> Result<Vec<&'static Image>>,
        device: &Device,
    ) -> Result<()> {
        let inputs = interface.inputs();
        let given = arguments::expand(&self.arguments, inputs.len())?;
        if inputs.len() != given.len() {
            let types: Vec<&str> = inputs.iter().map(|param| param.text.as_str()).collect();
            bail!("`{}({})` needs {} `--arg`, and has {}", interface.name, types.join(", "), inputs.len(), given.len());
        }
        let read = |(index, given)| arguments::read(index, given, &inputs[index]);
        let mut arrays = given.into_iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let config = self.config(interface)?;

        let entry = Launchable::new(interface.to_bytes().leak(), images()?.leak(), weights);
        let mut buffers = arrays.iter().map(|array| device.upload(&array.bytes)).collect::<Result<Vec<_>, _>>()?;
        let bind = |((param, array), buffer)| bind(param, array, buffer);
        let mut bound: Vec<_> = inputs.iter().zip(&arrays).zip(&mut buffers).map(bind).collect();
        let types = &interface.params[inputs.len()..];
        let shapes = result_sizes(interface, &bound)?;
        let allocate = |(r#type, sizes): (&Type, &Vec<u64>)| {
            device.zeros::<u8>(sizes.iter().copied().fold(r#type.element.size(), u64::saturating_mul) as usize)
        };
        let mut results = types.iter().zip(&shapes).map(allocate).collect::<Result<Vec<_>, _>>()?;
        bound.extend(results.iter_mut().zip(&shapes).map(|(buffer, sizes)| Argument::dense(Arg::write(buffer), sizes)));
        crate::crashes::blame_user_code();
        // SAFETY: the types are checked, and running the kernel without bounds checks is what the user asked for.
        unsafe { entry.launch(device, config, &bound) }?;
        device.synchronize()?;

        let Some(folder) = &self.save else { return Ok(()) };
        std::fs::create_dir_all(folder).map_err(|why| failure!("cannot make {}: {why}", folder.display()))?;
        let is_saved = |param: &Type| param.layout.is_some() && (param.writes || results.is_empty());
        for (index, param) in inputs.iter().enumerate().filter(|(_, param)| is_saved(param)) {
            buffers[index].copy_to(&mut arrays[index].bytes)?;
            arrays[index].save(&folder.join(format!("arg{index}.npy")), param.element)?;
        }
        for (index, (r#type, sizes)) in types.iter().zip(shapes).enumerate() {
            let result = Array::result(sizes, results[index].to_vec()?, r#type);
            result.save(&folder.join(format!("result{index}.npy")), r#type.element)?;
        }
        Ok(())
    }

    fn config(&self, interface: &Interface) -> Result<Config> {
        let name = &interface.name;
        if !interface.configurable && self.is_configured() {
            bail!("`{name}` sizes its own launches; leave out --grid, --block and --shared");
        }
        let unsized_by =
            |fixed: fn(&choir_abi::mlir::Shape) -> bool| interface.launches.iter().any(|launch| !fixed(&launch.shape));
        if (self.grid.is_none() && unsized_by(|shape| shape.grid.is_some()))
            || (self.block.is_none() && unsized_by(|shape| shape.block.is_some()))
        {
            bail!("the file does not size the launch of `{name}`; give --grid and --block");
        }
        let config = Config::NEW.dynamic_shared(self.shared.unwrap_or(0));
        let config = self.grid.map_or(config, |grid| config.grid(grid));
        Ok(self.block.map_or(config, |block| config.block(block)))
    }
}

/// `buffer` has a copy of the array.
fn bind<'a>(param: &Type, array: &'a Array, buffer: &'a mut Buffer<u8>) -> Argument<'a> {
    match param.layout {
        Some(_) => Argument::dense(Arg::write(buffer), &param.sizes_of(&array.sizes)),
        None => Argument::value(&array.bytes),
    }
}
