//! A 5 by 5 convolution, from a tile with a halo in shared memory. Pixels outside the image are zero.

use choir_rt::prelude::*;

pub const TILE: usize = 16;
pub const RADIUS: usize = 2;
pub const TAPS: usize = 2 * RADIUS + 1;
const SIDE: usize = TILE + 2 * RADIUS;

#[kernel(block = (TILE, TILE))]
pub fn convolution(width: usize, height: usize, weights: &[f32], input: &[f32], output: Scatter<f32>) {
    let (tile, t, block) = (shared!([[f32; SIDE]; SIDE]), gpu::thread_idx(), gpu::block_idx());
    for row in (t.y..SIDE).step_by(TILE) {
        for column in (t.x..SIDE).step_by(TILE) {
            let x = (block.x * TILE + column) as isize - RADIUS as isize;
            let y = (block.y * TILE + row) as isize - RADIUS as isize;
            let is_inside = x >= 0 && x < width as isize && y >= 0 && y < height as isize;
            let pixel = if is_inside { input[y as usize * width + x as usize] } else { 0.0 };
            tile.cast::<f32>().store(row * SIDE + column, pixel);
        }
    }
    gpu::barrier();
    let gpu::Dim3 { x, y, .. } = gpu::global_idx();
    if x < width && y < height {
        let mut sum = 0.0;
        for dy in 0..TAPS {
            for dx in 0..TAPS {
                sum += weights[dy * TAPS + dx] * tile.load(t.y + dy)[t.x + dx];
            }
        }
        output.store(y * width + x, sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_hosts_pixels() -> choir_rt::Result<()> {
        const WIDTH: usize = 35;
        const HEIGHT: usize = 19;
        let (weights, input) = (crate::floats(TAPS * TAPS, 1), crate::floats(WIDTH * HEIGHT, 2));
        let on_host = |at: usize| {
            let term = |tap: usize| {
                let x = (at % WIDTH + tap % TAPS).wrapping_sub(RADIUS);
                let y = (at / WIDTH + tap / TAPS).wrapping_sub(RADIUS);
                if x < WIDTH && y < HEIGHT { weights[tap] * input[y * WIDTH + x] } else { 0.0 }
            };
            (0..TAPS * TAPS).map(term).sum::<f32>()
        };

        let dev = Device::best()?;
        let mut output = dev.zeros(input.len())?;
        let kernel = include_kernel!(convolution).grid((WIDTH.div_ceil(TILE), HEIGHT.div_ceil(TILE)));
        kernel.launch(&dev, WIDTH, HEIGHT, &dev.upload(&weights)?, &dev.upload(&input)?, &mut output)?;
        assert!(output.to_vec()?.into_iter().eq((0..input.len()).map(on_host)));
        Ok(())
    }
}
