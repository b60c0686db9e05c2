//! Finds the edges in a picture: `edges [INPUT.png|INPUT.jpg] [OUTPUT.png]`. With no input, it draws one first.
//!
//! The kernel and the plain loop beside it call the same function.

// The device pass skips this, and so need not compile `image`.
#[cfg(not(choir_device))]
mod host;

use choir_rt::{Tensor, layout::Dims, prelude::*};

type Pixel = [u8; 3];

/// The Sobel filter, on each channel.
fn gradient(image: Tensor<Pixel, 2>, [y, x]: [usize; 2]) -> Pixel {
    let [height, width] = image.shape();
    if y == 0 || x == 0 || y >= height - 1 || x >= width - 1 {
        return [0; 3];
    }
    [0, 1, 2].map(|channel| {
        let at = |row: usize, column: usize| f32::from(image[[row, column]][channel]);
        let across = |row: usize| at(row, x + 1) - at(row, x - 1);
        let down = |column: usize| at(y + 1, column) - at(y - 1, column);
        let dx = across(y - 1) + 2.0 * across(y) + across(y + 1);
        let dy = down(x - 1) + 2.0 * down(x) + down(x + 1);
        (dx * dx + dy * dy).sqrt() as u8
    })
}

#[kernel]
fn sobel(image: Tensor<Pixel, 2>, edges: Out<Pixel, Dims<2>>) {
    for (place, pixel) in edges {
        *pixel = gradient(image, place);
    }
}

#[kernel]
fn julia(image: Out<Pixel, Dims<2>>) {
    let [height, width] = image.shape().map(|size| size as f32);
    for ([y, x], pixel) in image {
        let start = ((x as f32 - width / 2.0) * 2.0 / height, (y as f32 - height / 2.0) * 2.0 / height);
        let orbit =
            std::iter::successors(Some(start), |&(re, im)| Some((re * re - im * im - 0.8, 2.0 * re * im + 0.156)));
        let steps = orbit.take(200).take_while(|(re, im)| re * re + im * im < 4.0).count() as f32;
        *pixel = [0.0, 0.6, 1.2].map(|phase: f32| (127.5 - 127.5 * (steps * 0.15 + phase).cos()) as u8);
    }
}

#[cfg(not(choir_device))]
fn main() -> std::process::ExitCode {
    host::run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            std::process::ExitCode::FAILURE
        },
        |()| std::process::ExitCode::SUCCESS,
    )
}
