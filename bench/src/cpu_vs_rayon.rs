//! Kernels on the CPU, beside rayon loops that are compiled for the same instruction set.

use crate::harness::{Outcome, Report, race, random};
use choir_abi::Isa;
use choir_rt::layout::Grid;
use choir_rt::prelude::*;
use rayon::prelude::*;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        *y += a * x[i];
    }
}

#[kernel]
fn stencil(input: &[f32], output: Out<f32, Grid>) {
    let (height, width) = (output.rows(), output.columns());
    for ((y, x), output) in output {
        let at = y * width + x;
        *output = if y > 0 && y < height - 1 && x > 0 && x < width - 1 {
            0.2 * (input[at] + input[at - 1] + input[at + 1] + input[at - width] + input[at + width])
        } else {
            input[at]
        };
    }
}

#[inline(always)]
fn escape_time(x: usize, y: usize, side: usize) -> u32 {
    let (cx, cy) = (x as f32 * 3.0 / side as f32 - 2.0, y as f32 * 3.0 / side as f32 - 1.5);
    let (mut re, mut im, mut steps) = (0.0f32, 0.0f32, 0);
    while steps < 256 && re * re + im * im <= 4.0 {
        (re, im) = (re * re - im * im + cx, 2.0 * re * im + cy);
        steps += 1;
    }
    steps
}

#[kernel]
fn mandelbrot(image: Out<u32, Grid>) {
    let side = image.columns();
    for ((y, x), pixel) in image {
        *pixel = escape_time(x, y, side);
    }
}

/// Runs `work` as compiled for the best instruction set that the kernels have too.
#[inline(always)]
fn with_best_isa(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,f16c,lzcnt,movbe,popcnt")]
        fn v3(work: impl FnOnce()) {
            work();
        }
        #[target_feature(
            enable = "avx2,fma,bmi1,bmi2,f16c,lzcnt,movbe,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl"
        )]
        fn v4(work: impl FnOnce()) {
            work();
        }
        static BEST: std::sync::LazyLock<Option<Isa>> =
            std::sync::LazyLock::new(|| [Isa::X86_64V4, Isa::X86_64V3].into_iter().find(|isa| isa.is_available()));
        match *BEST {
            // SAFETY: the CPU has these features.
            Some(Isa::X86_64V4) => return unsafe { v4(work) },
            // SAFETY: the CPU has these features.
            Some(_) => return unsafe { v3(work) },
            None => {}
        }
    }
    work();
}

pub fn run(report: &mut Report) -> Outcome {
    let dev = Device::open("cpu")?;
    for (case, len) in [("saxpy, 2^18 (in cache)", 1 << 18), ("saxpy, 2^24", 1 << 24)] {
        if report.wants(case) {
            race_saxpy(report, &dev, case, len)?;
        }
    }
    for (case, side) in [("stencil, 512^2 (in cache)", 512), ("stencil, 4096^2", 4096)] {
        if report.wants(case) {
            race_stencil(report, &dev, case, side)?;
        }
    }
    if report.wants("mandelbrot") {
        race_mandelbrot(report, &dev, "mandelbrot, 1024^2", 1024)?;
    }
    Ok(())
}

fn row<T: DeviceCopy + PartialEq>(
    report: &mut Report,
    case: &str,
    times: (f64, f64),
    ours: &View<T>,
    peer: &[T],
) -> Outcome {
    if ours.to_vec()? != peer {
        return Err(format!("{case}: the results differ").into());
    }
    report.row(case, times.0, times.1, "ms");
    Ok(())
}

fn race_saxpy(report: &mut Report, dev: &Device, case: &str, len: usize) -> Outcome {
    const RUN: usize = 1 << 14;
    let (x, mut y) = (random(len, 1), random(len, 2));
    let (device_x, mut device_y) = (dev.upload(&x)?, dev.upload(&y)?);
    let times = race(
        || Ok(include_kernel!(saxpy).launch(dev, 0.5, &device_x, &mut device_y)?),
        || {
            let runs = y.par_chunks_mut(RUN).zip(x.par_chunks(RUN));
            runs.for_each(|(y, x)| {
                with_best_isa(
                    #[inline(always)]
                    || y.iter_mut().zip(x).for_each(|(y, x)| *y += 0.5 * x),
                )
            });
            Ok(())
        },
    )?;
    row(report, case, times, &device_y, &y)
}

#[inline(always)]
fn stencil_row(input: &[f32], y: usize, output: &mut [f32]) {
    let width = output.len();
    let line = |y: usize| &input[y * width..][..width];
    let here = line(y);
    if y == 0 || y == input.len() / width - 1 {
        return output.copy_from_slice(here);
    }
    let (above, below) = (line(y - 1), line(y + 1));
    (output[0], output[width - 1]) = (here[0], here[width - 1]);
    let neighbours = here.windows(3).zip(&above[1..]).zip(&below[1..]);
    for (output, ((row, above), below)) in output[1..].iter_mut().zip(neighbours) {
        *output = 0.2 * (row[1] + row[0] + row[2] + above + below);
    }
}

fn race_stencil(report: &mut Report, dev: &Device, case: &str, side: usize) -> Outcome {
    let (input, mut output) = (random(side * side, 3), vec![0.0; side * side]);
    let (device_input, mut device_output) = (dev.upload(&input)?, dev.zeros(side * side)?);
    let times = race(
        || Ok(include_kernel!(stencil).launch(dev, &device_input, device_output.shaped_mut(side, side)?)?),
        || {
            let rows = output.par_chunks_mut(side).enumerate();
            rows.for_each(|(y, row)| {
                with_best_isa(
                    #[inline(always)]
                    || stencil_row(&input, y, row),
                )
            });
            Ok(())
        },
    )?;
    row(report, case, times, &device_output, &output)
}

fn race_mandelbrot(report: &mut Report, dev: &Device, case: &str, side: usize) -> Outcome {
    let (mut image, mut device_image) = (vec![0; side * side], dev.zeros(side * side)?);
    let times = race(
        || Ok(include_kernel!(mandelbrot).launch(dev, device_image.shaped_mut(side, side)?)?),
        || {
            image.par_chunks_mut(side).enumerate().for_each(|(y, row)| {
                with_best_isa(
                    #[inline(always)]
                    || row.iter_mut().enumerate().for_each(|(x, it)| *it = escape_time(x, y, side)),
                );
            });
            Ok(())
        },
    )?;
    row(report, case, times, &device_image, &image)
}
