//! Launches one kernel on arrays from `.npy` files.

use super::{arguments, images};
use crate::codegen::launched_by;
use crate::failure::{Failure, Result, bail, failure};
use crate::input::load;
use choir_abi::mlir::{Interface, row_major};
use choir_mlir::{Options, Source};
use choir_rt::__private::mlir::{Argument, Launchable};
use choir_rt::__private::{Arg, Config, Image};
use choir_rt::Device;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

type Extent = (usize, usize, usize);

#[derive(clap::Args)]
pub struct LaunchFlags {
    /// The kernel or function, if the file has several
    #[arg(long)]
    pub kernel: Option<String>,
    /// The next argument: a .npy file, or a number for a scalar
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
    /// Write each array afterwards, as DIR/arg0.npy, DIR/arg1.npy, ...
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
        self.launch(&export.interface, images, device)
    }

    /// `images` is called once the arguments are found to be right.
    fn launch(
        &self,
        interface: &Interface,
        images: impl FnOnce() -> Result<Vec<&'static Image>>,
        device: &Device,
    ) -> Result<()> {
        let Interface { name, params, .. } = interface;
        if params.len() != self.arguments.len() {
            let types: Vec<&str> = params.iter().map(|param| param.text.as_str()).collect();
            let (types, given) = (types.join(", "), self.arguments.len());
            bail!("`{name}({types})` needs {} `--arg`, and has {given}", params.len());
        }
        let read = |(index, param)| arguments::read(index, &self.arguments[index], param);
        let mut arrays = params.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let config = self.config(interface)?;

        let entry = Launchable::new(interface.to_bytes().leak(), images()?.leak());
        let mut buffers = arrays.iter().map(|array| device.upload(&array.bytes)).collect::<Result<Vec<_>, _>>()?;
        let bound = params.iter().zip(&arrays).zip(&mut buffers).map(|((param, array), buffer)| {
            let length = array.bytes.len() as u64 / param.element.size();
            let sizes = param.sizes_of(&array.sizes);
            match param.layout {
                Some(_) => Argument::memory(Arg::write(buffer), &sizes, &row_major(&sizes), length),
                None => Argument::value(&array.bytes),
            }
        });
        crate::crashes::blame_user_code();
        // SAFETY: the types are checked, and running the kernel without bounds checks is what the user asked for.
        unsafe { entry.launch(device, config, &bound.collect::<Vec<_>>()) }?;
        device.synchronize()?;

        let Some(folder) = &self.save else { return Ok(()) };
        std::fs::create_dir_all(folder).map_err(|why| failure!("cannot make {}: {why}", folder.display()))?;
        for (index, param) in params.iter().enumerate().filter(|(_, param)| param.layout.is_some()) {
            buffers[index].copy_to(&mut arrays[index].bytes)?;
            arrays[index].save(&folder.join(format!("arg{index}.npy")), param.element)?;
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
