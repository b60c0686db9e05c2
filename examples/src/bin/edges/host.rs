//! Reads the picture, runs the kernels, and compares their result with a plain loop's.

use crate::{gradient, julia, sobel};
use choir_rt::{Tensor, prelude::*};
use image::{ImageReader, RgbImage};
use std::error::Error;
use std::time::{Duration, Instant};

fn fastest(mut run: impl FnMut() -> choir_rt::Result<()>) -> choir_rt::Result<Duration> {
    (0..5).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        run().map(|()| best.min(start.elapsed()))
    })
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args_os().skip(1).map(std::path::PathBuf::from);
    let (input, output) = (paths.next(), paths.next().unwrap_or_else(|| "edges.png".into()));
    let dev = Device::best()?;
    let (image, (height, width)) = match input {
        Some(path) => {
            let read = || Ok(ImageReader::open(&path)?.with_guessed_format()?.decode()?.into_rgb8());
            let picture = read().map_err(|error: Box<dyn Error>| format!("cannot read {}: {error}", path.display()))?;
            (dev.upload(picture.as_chunks::<3>().0)?, (picture.height() as usize, picture.width() as usize))
        }
        None => {
            let mut image = dev.zeros(1080 * 1920)?;
            include_kernel!(julia).launch(&dev, image.memref_mut([1080, 1920])?)?;
            (image, (1080, 1920))
        }
    };

    let mut edges = dev.zeros(image.len())?;
    let kernel = include_kernel!(sobel);
    let kernel_time = fastest(|| {
        kernel.launch(&dev, image.memref([height, width])?, edges.memref_mut([height, width])?)?;
        dev.synchronize()
    })?;

    let (pixels, mut expected) = (image.to_vec()?, vec![[0; 3]; image.len()]);
    let pixels = Tensor::new(&pixels, [height, width]);
    let plain_time = fastest(|| {
        for (y, row) in expected.chunks_mut(width).enumerate() {
            row.iter_mut().enumerate().for_each(|(x, pixel)| *pixel = gradient(pixels, [y, x]));
        }
        Ok(())
    })?;
    if edges.to_vec()? != expected {
        return Err("the kernel and the plain loop disagree".into());
    }

    let picture =
        RgbImage::from_raw(width as u32, height as u32, expected.into_flattened()).ok_or("the picture is too large")?;
    picture.save(&output).map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!("device       {} ({})", dev.name(), dev.properties().model);
    println!("embedded     {}", kernel.targets().join(", "));
    println!("kernel       {kernel_time:.2?} for {width} x {height} pixels");
    println!("plain Rust   {plain_time:.2?} on one thread, with the same result");
    println!("wrote        {}", output.display());
    Ok(())
}
