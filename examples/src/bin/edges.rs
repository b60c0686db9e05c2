//! Finds the edges in a picture: `edges [INPUT.png|INPUT.jpg] [OUTPUT.png]`. With no input, it draws one first.
//!
//! The kernel and the plain loop beside it call the same function.

use choir_rt::layout::Grid;
use choir_rt::prelude::*;
use image::{ImageReader, RgbImage};
use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

type Pixel = [u8; 3];

/// The Sobel filter, on each channel.
fn gradient(image: &[Pixel], (height, width): (usize, usize), (y, x): (usize, usize)) -> Pixel {
    if y == 0 || x == 0 || y >= height - 1 || x >= width - 1 {
        return [0; 3];
    }
    [0, 1, 2].map(|channel| {
        let at = |row: usize, column: usize| f32::from(image[row * width + column][channel]);
        let across = |row: usize| at(row, x + 1) - at(row, x - 1);
        let down = |column: usize| at(y + 1, column) - at(y - 1, column);
        let dx = across(y - 1) + 2.0 * across(y) + across(y + 1);
        let dy = down(x - 1) + 2.0 * down(x) + down(x + 1);
        (dx * dx + dy * dy).sqrt() as u8
    })
}

#[kernel]
fn sobel(image: &[Pixel], edges: Out<Pixel, Grid>) {
    let shape = (edges.rows(), edges.columns());
    for (place, pixel) in edges {
        *pixel = gradient(image, shape, place);
    }
}

#[kernel]
fn julia(image: Out<Pixel, Grid>) {
    let (height, width) = (image.rows() as f32, image.columns() as f32);
    for ((y, x), pixel) in image {
        let start = ((x as f32 - width / 2.0) * 2.0 / height, (y as f32 - height / 2.0) * 2.0 / height);
        let orbit =
            std::iter::successors(Some(start), |&(re, im)| Some((re * re - im * im - 0.8, 2.0 * re * im + 0.156)));
        let steps = orbit.take(200).take_while(|(re, im)| re * re + im * im < 4.0).count() as f32;
        *pixel = [0.0, 0.6, 1.2].map(|phase: f32| (127.5 - 127.5 * (steps * 0.15 + phase).cos()) as u8);
    }
}

fn fastest(mut run: impl FnMut() -> choir_rt::Result<()>) -> choir_rt::Result<Duration> {
    (0..5).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        run().map(|()| best.min(start.elapsed()))
    })
}

fn run() -> Result<(), Box<dyn Error>> {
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
            include_kernel!(julia).launch(&dev, image.shaped_mut(1080, 1920)?)?;
            (image, (1080, 1920))
        }
    };

    let mut edges = dev.zeros(image.len())?;
    let kernel = include_kernel!(sobel);
    let kernel_time = fastest(|| {
        kernel.launch(&dev, &image, edges.shaped_mut(height, width)?)?;
        dev.synchronize()
    })?;

    let (pixels, mut expected) = (image.to_vec()?, vec![[0; 3]; image.len()]);
    let plain_time = fastest(|| {
        for (y, row) in expected.chunks_mut(width).enumerate() {
            row.iter_mut().enumerate().for_each(|(x, pixel)| *pixel = gradient(&pixels, (height, width), (y, x)));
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

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
